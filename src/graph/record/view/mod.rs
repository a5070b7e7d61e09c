//! Borrowed boxes of buffers.

mod elements;
mod host;
mod lending;
mod parts;
mod shaped;
mod window;

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::{fmt, ptr};

pub use elements::{Elements, ElementsMut};
pub(crate) use host::RawView;
pub use host::{HostView, HostViewMut};
pub use parts::Ranges;
pub use shaped::{Shaped, scratch_shaped};
pub(crate) use window::Window;

use crate::graph::{Extent, Slice, Storage};

/// A box of a row-major buffer with `N` axes, which is 2 or 3: a tile, a column, a face.
///
/// A task that is given a view uses only the elements in it, so tasks on views that lie between each
/// other's rows can run at the same time. [`Slice::view`] makes one, and [`part`](Self::part) cuts
/// it.
///
/// ```
/// use kernweave::prelude::*;
///
/// let device = Device::host()?;
/// let mut grid = device.upload(&[1, 2, 3, 4, 5, 6])?;
/// let mut exe = device.compile(|| {
///     let mut grid = grid.view_mut([2, 3]);
///     let [first, mut last] = grid.parts_mut([(.., 0..1), (.., 2..3)]);
///     copy(&first, &mut last);
/// })?;
/// exe.run()?;
/// assert_eq!(grid.to_vec()?, [1, 2, 1, 4, 5, 4]);
/// # Ok::<(), kernweave::Error>(())
/// ```
///
/// A wrong shape or a cut out of range does not panic. It gives an invalid view, whose shape means
/// nothing and which fails the recording with [`Error::InvalidView`](crate::Error::InvalidView).
#[repr(transparent)]
pub struct View<T, const N: usize = 2> {
    element: PhantomData<T>,
    // Always one. Being unsized, a view cannot be swapped with one that borrows for less long.
    window: [Window],
}

/// A shared borrow of a box. It dereferences to a [`View`].
pub struct ViewRef<'a, T, const N: usize = 2>(Window, PhantomData<&'a Slice<T>>);

/// A writable borrow of a box. It dereferences to a [`View`].
///
/// Its writable parts borrow the buffer and not this value, so several can live at once. A task that
/// is given two that overlap fails the recording, as with [`View::parts_mut`].
pub struct ViewMut<'a, T, const N: usize = 2>(Window, PhantomData<&'a mut Slice<T>>);

impl<T> Slice<T> {
    /// The slice as `[rows, columns]` or `[planes, rows, columns]`, whose product must be its length.
    #[inline]
    pub fn view<const N: usize>(&self, shape: [usize; N]) -> ViewRef<'_, T, N> {
        ViewRef(Window::new(self.span(), shape), PhantomData)
    }

    /// Returns what [`view`](Self::view) does, but writable.
    #[inline]
    pub fn view_mut<const N: usize>(&mut self, shape: [usize; N]) -> ViewMut<'_, T, N> {
        ViewMut(Window::new(self.span(), shape), PhantomData)
    }
}

impl<T, const N: usize> View<T, N> {
    #[inline]
    pub(crate) fn window(&self) -> &Window {
        &self.window[0]
    }

    /// Drops the borrow, for the conditions of `kernels!`, which a launch keeps until it has its size.
    ///
    /// # Safety
    ///
    /// The result must not be dereferenced unless the buffer is known to live.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn __detach<'a>(&self) -> ViewRef<'a, T, N> {
        ViewRef(*self.window(), PhantomData)
    }

    /// The length of each axis, outermost first: `[rows, columns]` or `[planes, rows, columns]`.
    ///
    /// A launch's size has the opposite order, so give it [`extent`](Self::extent) and not this.
    #[inline]
    pub fn shape(&self) -> [usize; N] {
        std::array::from_fn(|axis| self.window().shape[3 - N + axis])
    }

    /// The size for [`over`](crate::Launch::over) that has a thread for each element: the columns
    /// along x, the rows along y and any planes along z.
    #[inline]
    pub fn extent(&self) -> Extent {
        self.window().extent()
    }

    /// The number of rows, in one plane.
    #[inline]
    pub fn rows(&self) -> usize {
        self.window().shape[1]
    }

    /// The number of elements in a row.
    #[inline]
    pub fn columns(&self) -> usize {
        self.window().shape[2]
    }

    /// The distance from one row to the next, in elements.
    #[inline]
    pub fn pitch(&self) -> usize {
        self.window().pitches[1]
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.window().len()
    }

    /// Returns whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T> View<T, 3> {
    /// The number of planes.
    #[inline]
    pub fn planes(&self) -> usize {
        self.window().shape[0]
    }

    /// The distance from one plane to the next, in elements.
    #[inline]
    pub fn plane_pitch(&self) -> usize {
        self.window().pitches[0]
    }
}

macro_rules! deref_to_view {
    ($($handle:ident),*) => {$(
        impl<T, const N: usize> Deref for $handle<'_, T, N> {
            type Target = View<T, N>;

            #[inline]
            fn deref(&self) -> &View<T, N> {
                // SAFETY: a view is a transparent slice of windows.
                unsafe { &*(ptr::slice_from_raw_parts(&self.0, 1) as *const View<T, N>) }
            }
        }

        impl<T, const N: usize> fmt::Debug for $handle<'_, T, N> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (**self).fmt(f)
            }
        }
    )*};
}
deref_to_view!(ViewRef, ViewMut);

impl<T, const N: usize> DerefMut for ViewMut<'_, T, N> {
    #[inline]
    fn deref_mut(&mut self) -> &mut View<T, N> {
        // SAFETY: a view is a transparent slice of windows.
        unsafe { &mut *(ptr::slice_from_raw_parts_mut(&mut self.0, 1) as *mut View<T, N>) }
    }
}

impl<T, const N: usize> Clone for ViewRef<'_, T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize> Copy for ViewRef<'_, T, N> {}

impl<T, const N: usize> fmt::Debug for View<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let window = self.window();
        f.debug_struct("View")
            .field("buffer", &Storage::in_slot(window.whole.slot()).map(|storage| storage.name()))
            .field("shape", &window.own_shape())
            .field("pitches", &window.own_pitches())
            .finish_non_exhaustive()
    }
}
