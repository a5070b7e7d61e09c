//! Views as the host's code sees them. Only a row ever becomes a reference, because other tasks
//! may be writing the gaps.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::ptr;

use crate::graph::{Element, Region};

/// A view's memory without its type.
#[derive(Debug)]
pub(crate) struct RawView<'a> {
    /// It starts at an address.
    region: Region,
    is_writable: bool,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> RawView<'a> {
    /// # Safety
    ///
    /// The rows must be memory that the host can reach, and for `'a` stay allocated and be written by
    /// nothing else, or if `is_writable` be used by nothing else.
    pub unsafe fn new(region: Region, is_writable: bool) -> Self {
        Self { region, is_writable, borrow: PhantomData }
    }

    pub fn empty() -> Self {
        Self { region: (0..0).into(), is_writable: true, borrow: PhantomData }
    }

    /// `layout` is the view's part of its task's scalars. Returns `None` unless the view has `N` axes
    /// and such elements.
    pub fn shared<T: Element, const N: usize>(self, layout: &[u8]) -> Option<HostView<'a, T, N>> {
        let (Region { start, width, rows, row_pitch, planes, plane_pitch }, size) =
            (self.region, size_of::<T>());
        let words = Some(layout.as_chunks().0).filter(|words| words.len() + 1 == 2 * N)?;
        let shape: [usize; N] = std::array::from_fn(|axis| usize::from_ne_bytes(words[axis]));
        let mut view = HostView {
            first: ptr::dangling_mut::<T>(),
            shape,
            pitches: [0; N],
            borrow: PhantomData,
        };
        if size == 0 || shape.contains(&0) {
            return Some(view);
        }
        view.first = ptr::with_exposed_provenance_mut(start);
        view.pitches.copy_from_slice(&[plane_pitch / size, row_pitch / size, 1][3 - N..]);
        let fits = shape[..] == [planes, rows, width / size][3 - N..]
            && [width, row_pitch].iter().all(|bytes| bytes.is_multiple_of(size));
        (fits && view.first.is_aligned()).then_some(view)
    }

    pub fn exclusive<T: Element, const N: usize>(
        self,
        layout: &[u8],
    ) -> Option<HostViewMut<'a, T, N>> {
        self.is_writable.then(|| self.shared(layout))?.map(|view| HostViewMut(view, PhantomData))
    }
}

/// The elements of a [`View`](crate::View), for a host task or a kernel's host function to read.
///
/// # Panics
///
/// Indexing, as in `view[[row, column]]`, panics if any axis is out of range, and so does `row`.
#[derive(Debug)]
pub struct HostView<'a, T, const N: usize = 2> {
    first: *mut T,
    shape: [usize; N],
    pitches: [usize; N],
    borrow: PhantomData<&'a [T]>,
}

/// As [`HostView`], writable.
#[derive(Debug)]
pub struct HostViewMut<'a, T, const N: usize = 2>(HostView<'a, T, N>, PhantomData<&'a mut [T]>);

// SAFETY: it is a shared borrow of its rows, or in a `HostViewMut` an exclusive one, whose marker
// adds the bounds for that.
unsafe impl<T: Sync, const N: usize> Send for HostView<'_, T, N> {}
// SAFETY: as above.
unsafe impl<T: Sync, const N: usize> Sync for HostView<'_, T, N> {}

impl<T, const N: usize> Clone for HostView<'_, T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize> Copy for HostView<'_, T, N> {}

impl<'a, T, const N: usize> HostView<'a, T, N> {
    /// The length of each axis, outermost first.
    #[inline(always)]
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// Its first element, and the elements from one to the next along each axis.
    pub(crate) fn raw_parts(self) -> (*const T, [usize; N]) {
        (self.first, self.pitches)
    }

    /// The row at `[row]`, or at `[plane, row]`.
    #[track_caller]
    pub fn row<const M: usize>(&self, at: [usize; M]) -> &'a [T] {
        // SAFETY: the row is one of those that it borrows.
        unsafe { &*self.raw_row(at) }
    }

    /// # Safety
    ///
    /// It must hold the row.
    #[inline(always)]
    pub(crate) unsafe fn row_unchecked<const M: usize>(self, at: [usize; M]) -> &'a [T] {
        const { assert!(M + 1 == N, "a row has an index for each axis but the last") };
        // SAFETY: the row is one of those that it borrows. An empty view has pitches of zero.
        unsafe { std::slice::from_raw_parts(self.first.add(self.offset(at)), self.shape[M]) }
    }

    #[track_caller]
    fn raw_row<const M: usize>(&self, at: [usize; M]) -> *mut [T] {
        const { assert!(M + 1 == N, "a row has an index for each axis but the last") };
        ptr::slice_from_raw_parts_mut(self.locate(at), self.shape[M])
    }

    #[track_caller]
    #[inline]
    fn locate<const M: usize>(&self, at: [usize; M]) -> *mut T {
        assert!(self.holds(at), "the index {at:?} is out of range for the shape {:?}", self.shape);
        self.first.wrapping_add(self.offset(at))
    }

    /// # Safety
    ///
    /// `U` must have the layout of `T`. It may let valid values be written only where nothing else forbids that.
    #[inline(always)]
    pub(crate) unsafe fn cast<U>(self) -> HostView<'a, U, N> {
        let Self { first, shape, pitches, .. } = self;
        HostView { first: first.cast(), shape, pitches, borrow: PhantomData }
    }

    /// `at` may leave out the innermost axis.
    #[inline(always)]
    fn holds<const M: usize>(&self, at: [usize; M]) -> bool {
        (0..M).all(|axis| at[axis] < self.shape[axis])
    }

    /// The innermost pitch is spelt out, so that loops along a row vectorise.
    #[inline(always)]
    fn offset<const M: usize>(&self, at: [usize; M]) -> usize {
        let (mut offset, mut axis) = (0, 0);
        // An iterator would not be inlined into a large kernel.
        while axis < M {
            offset += at[axis] * if axis + 1 < N { self.pitches[axis] } else { 1 };
            axis += 1;
        }
        offset
    }

    /// # Safety
    ///
    /// It must hold the index.
    #[inline(always)]
    pub(crate) unsafe fn get_unchecked(self, at: [usize; N]) -> &'a T {
        // SAFETY: the element is in one of the rows that it borrows.
        unsafe { &*self.address_of(at) }
    }

    /// # Safety
    ///
    /// It must hold the index.
    #[inline(always)]
    pub(crate) unsafe fn address_of(self, at: [usize; N]) -> *mut T {
        // SAFETY: the element is in one of its rows.
        unsafe { self.first.add(self.offset(at)) }
    }
}

impl<T, const N: usize> HostViewMut<'_, T, N> {
    /// The length of each axis, outermost first.
    pub fn shape(&self) -> [usize; N] {
        self.0.shape
    }

    /// Returns what [`HostView::raw_parts`] does, but writable.
    pub(crate) fn raw_parts_mut(&mut self) -> (*mut T, [usize; N]) {
        (self.0.first, self.0.pitches)
    }

    /// The row at `[row]`, or at `[plane, row]`.
    #[track_caller]
    pub fn row<const M: usize>(&self, at: [usize; M]) -> &[T] {
        self.0.row(at)
    }

    /// Returns what [`row`](Self::row) does, but writable.
    #[track_caller]
    pub fn row_mut<const M: usize>(&mut self, at: [usize; M]) -> &mut [T] {
        // SAFETY: the row is one of those that it borrows, and `self` stays borrowed.
        unsafe { &mut *self.0.raw_row(at) }
    }

    /// # Safety
    ///
    /// `U` must have the layout of `T`, and let only valid values of it be written.
    #[inline(always)]
    pub(crate) unsafe fn share_as<U>(&mut self) -> HostView<'_, U, N> {
        // SAFETY: the caller's promise, and `self` stays borrowed.
        unsafe { self.0.cast() }
    }
}

impl<T, const N: usize> Index<[usize; N]> for HostView<'_, T, N> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, at: [usize; N]) -> &T {
        // SAFETY: the element is in one of the rows that it borrows.
        unsafe { &*self.locate(at) }
    }
}

impl<T, const N: usize> Index<[usize; N]> for HostViewMut<'_, T, N> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, at: [usize; N]) -> &T {
        &self.0[at]
    }
}

impl<T, const N: usize> IndexMut<[usize; N]> for HostViewMut<'_, T, N> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, at: [usize; N]) -> &mut T {
        // SAFETY: the element is in one of the rows that it borrows, and `self` stays borrowed.
        unsafe { &mut *self.0.locate(at) }
    }
}
