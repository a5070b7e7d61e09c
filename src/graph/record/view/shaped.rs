//! Buffers and scratch that keep a shape.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::{View, ViewMut, Window};
use crate::graph::{Element, Scratch, Slice, scratch};

/// A buffer or scratch that keeps its shape. It dereferences to a [`View`] of all of it.
///
/// [`Device::zeros_shaped`](crate::Device::zeros_shaped), [`scratch_shaped`] and
/// [`Buffer::shaped`](crate::Buffer::shaped) make one.
///
/// ```
/// use kernweave::prelude::*;
///
/// #[kernel]
/// fn transpose(at: Thread, from: &View<u32>, to: Out<View<u32>>) {
///     if at.y() < to.rows() && at.x() < to.columns() {
///         to[[at.y(), at.x()]] = from[[at.x(), at.y()]];
///     }
/// }
///
/// let device = Device::host()?;
/// let from = device.upload(&[1, 2, 3, 4, 5, 6])?.shaped([2, 3]);
/// let mut to = device.zeros_shaped([3, 2])?;
/// device.compile(|| transpose(&from, &mut to).over(&to))?.run()?;
/// assert_eq!(to.flat().to_vec()?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), kernweave::Error>(())
/// ```
pub struct Shaped<T: 'static, const N: usize = 2> {
    /// Its borrow is of the owner.
    whole: ViewMut<'static, T, N>,
    _owner: Box<dyn Send + Sync>,
}

/// Works like [`scratch`], with the shape `[rows, columns]` or `[planes, rows, columns]`.
#[track_caller]
pub fn scratch_shaped<T: Element, const N: usize>(shape: [usize; N]) -> Shaped<T, N> {
    scratch(Shaped::<T, N>::len_of(shape)).shaped(shape)
}

impl<T: Element> Scratch<T> {
    /// Gives it a shape, as [`Slice::view`] does.
    pub fn shaped<const N: usize>(self, shape: [usize; N]) -> Shaped<T, N> {
        Shaped::new(self, shape)
    }
}

impl<T, const N: usize> Shaped<T, N> {
    /// The `owner` must keep its slice for as long as it lives, wherever it is moved.
    pub(crate) fn new(
        owner: impl DerefMut<Target = Slice<T>> + Send + Sync + 'static,
        shape: [usize; N],
    ) -> Self {
        Self {
            whole: ViewMut(Window::new(owner.span(), shape), PhantomData),
            _owner: Box::new(owner),
        }
    }

    /// A shape that is too large gives a length that is refused.
    pub(crate) fn len_of(shape: [usize; N]) -> usize {
        shape.into_iter().fold(1, usize::saturating_mul)
    }

    /// All its elements, row after row.
    pub fn flat(&self) -> &Slice<T> {
        self.whole.0.whole.as_slice()
    }

    /// Returns what [`flat`](Self::flat) does, but writable.
    pub fn flat_mut(&mut self) -> &mut Slice<T> {
        self.whole.0.whole.as_slice()
    }

    /// Gives it a name for plans and errors.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        if let Ok(storage) = self.whole.0.whole.resolve() {
            storage.set_name(name);
        }
        self
    }
}

impl<T, const N: usize> Deref for Shaped<T, N> {
    type Target = View<T, N>;

    #[inline]
    fn deref(&self) -> &View<T, N> {
        &self.whole
    }
}

impl<T, const N: usize> DerefMut for Shaped<T, N> {
    #[inline]
    fn deref_mut(&mut self) -> &mut View<T, N> {
        &mut self.whole
    }
}

impl<T, const N: usize> fmt::Debug for Shaped<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shaped").field(&self.whole).finish()
    }
}
