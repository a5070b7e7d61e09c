//! The elements of views, and how views reach helpers.

use super::number::methods;
use super::{Load, Mode, Outcome, Stored, Trend, fail};
use crate::__kernel::syntax::Site;
use crate::__kernel::value::Slot;
use crate::{HostView, HostViewMut, Thread};

#[inline(always)]
pub fn at_in_view<'a, A, const N: usize>(
    view: HostView<'a, A, N>,
    index: [usize; N],
    mode: Mode,
    trends: [Trend; N],
    site: &'static Site,
) -> Outcome<&'a A> {
    if holds(view.shape(), index, mode, trends) {
        // SAFETY: it has just been checked, or a probe has checked it for this thread's run.
        Ok(unsafe { view.get_unchecked(index) })
    } else {
        fail(site)
    }
}

/// # Safety
///
/// The index must be in range, except in a probe.
#[inline(always)]
pub unsafe fn at_in_view_unchecked<A, const N: usize>(
    view: HostView<'_, A, N>,
    index: [usize; N],
    mode: Mode,
) -> Outcome<&A> {
    mode.expect(holds(view.shape(), index, mode, [Trend::UNKNOWN; N]))?;
    // SAFETY: the caller's promise.
    Ok(unsafe { view.get_unchecked(index) })
}

#[inline(always)]
pub fn view_atoms<'a, T: Stored, const N: usize>(
    view: &'a mut HostViewMut<'_, T, N>,
) -> HostView<'a, T::Atoms, N> {
    // SAFETY: `Stored` promises the layout and the values.
    unsafe { view.share_as() }
}

/// The view's form of [`Partitioned`](super::Partitioned): each thread can reach only the element at its own coordinates.
#[derive(Clone, Copy)]
pub struct PartitionedView<'a, T, const N: usize>(HostView<'a, T, N>);

impl<'a, T: Stored, const N: usize> PartitionedView<'a, T, N> {
    /// # Safety
    ///
    /// All the [`Thread`]s that it is used with must come from one run of one launch. With two axes, that must
    /// take its planes one after another.
    #[inline(always)]
    pub unsafe fn new(_: Slot<T>, view: HostView<'a, T::Atoms, N>) -> Self {
        // SAFETY: `Stored` promises the layout, and only cells are made of it.
        Self(unsafe { view.cast() })
    }

    /// `index` is what the kernel wrote. Only the thread is trusted.
    #[inline(always)]
    pub fn at(
        self,
        thread: Thread,
        index: [usize; N],
        mode: Mode,
        site: &'static Site,
    ) -> Outcome<&'a T::Cells> {
        let mut trends = [Trend::ACROSS; N];
        trends[N - 1] = mode.along();
        if holds(self.shape(), own_place(thread), mode, trends) {
            // SAFETY: it has just been checked, or a probe has checked it for this thread's run.
            unsafe { self.at_unchecked(thread, index, Mode::ATOMIC) }
        } else {
            fail(site)
        }
    }

    /// # Safety
    ///
    /// The thread's coordinates must be in range, except in a probe.
    #[inline(always)]
    pub unsafe fn at_unchecked(
        self,
        thread: Thread,
        index: [usize; N],
        mode: Mode,
    ) -> Outcome<&'a T::Cells> {
        debug_assert_eq!(index, own_place(thread));
        mode.expect(holds(self.shape(), own_place(thread), mode, [Trend::UNKNOWN; N]))?;
        // SAFETY: it is in range and `Stored` promises the layout. No thread that runs meanwhile has these
        // coordinates, and a reference to cells cannot leave this thread of the host.
        Ok(unsafe { &*self.0.address_of(own_place(thread)).cast() })
    }
}

/// A view as a body holds it. Checks are dropped because all threads find the same shape.
pub trait Shaped<const N: usize> {
    fn shape(self) -> [usize; N];
}

impl<A, const N: usize> Shaped<N> for HostView<'_, A, N> {
    methods!(fn shape(self) -> [usize; N] = HostView::shape(&self););
}

impl<T, const N: usize> Shaped<N> for PartitionedView<'_, T, N> {
    methods!(fn shape(self) -> [usize; N] = self.0.shape(););
}

/// The axes are spelt out, so that each trend is plainly a constant.
#[inline(always)]
fn holds<const N: usize>(
    shape: [usize; N],
    index: [usize; N],
    mode: Mode,
    trends: [Trend; N],
) -> bool {
    const { assert!(N == 2 || N == 3) };
    mode.holds(trends[0], index[0], shape[0])
        && mode.holds(trends[1], index[1], shape[1])
        && (N == 2 || mode.holds(trends[N - 1], index[N - 1], shape[N - 1]))
}

#[inline(always)]
fn own_place<const N: usize>(thread: Thread) -> [usize; N] {
    std::array::from_fn(|axis| thread.in_grid[N - 1 - axis])
}

/// A `&mut View<T>` on its way to a helper, or if it cannot be read an `Out<View<T>>`.
pub struct Written<'a, A, const N: usize, const CAN_BE_READ: bool>(pub HostView<'a, A, N>);

#[diagnostic::on_unimplemented(
    message = "the helper reads this argument, so it must be a `&View<{T}, {N}>` or a `&mut View<{T}, {N}>`",
    label = "not such a view"
)]
pub trait ReadableView<T, const N: usize> {
    type Item: Load<Value = T>;

    fn items(&self) -> HostView<'_, Self::Item, N>;
}

#[diagnostic::do_not_recommend]
impl<T, L: Load<Value = T>, const N: usize> ReadableView<T, N> for HostView<'_, L, N> {
    type Item = L;

    methods!(fn items(&self) -> HostView<'_, L, N> = *self;);
}

#[diagnostic::do_not_recommend]
impl<T, L: Load<Value = T>, const N: usize> ReadableView<T, N> for Written<'_, L, N, true> {
    type Item = L;

    methods!(fn items(&self) -> HostView<'_, L, N> = self.0;);
}

#[diagnostic::on_unimplemented(
    message = "the helper writes this argument, so it must be a `&mut View<{T}, {N}>`, or an `Out<View<{T}, {N}>>` if the helper's is",
    label = "not such a view"
)]
pub trait WritableView<T: Stored, const N: usize, const IS_READ: bool> {
    fn atoms(&self) -> HostView<'_, T::Atoms, N>;
}

#[diagnostic::do_not_recommend]
impl<T: Stored<Atoms = A>, A: Load<Value = T>, const N: usize, const IS_READ: bool>
    WritableView<T, N, IS_READ> for Written<'_, A, N, true>
{
    methods!(fn atoms(&self) -> HostView<'_, T::Atoms, N> = self.0;);
}

#[diagnostic::do_not_recommend]
impl<T: Stored<Atoms = A>, A: Load<Value = T>, const N: usize> WritableView<T, N, false>
    for Written<'_, A, N, false>
{
    methods!(fn atoms(&self) -> HostView<'_, T::Atoms, N> = self.0;);
}
