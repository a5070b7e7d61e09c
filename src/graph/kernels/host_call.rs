//! The arguments of a host kernel.

use std::ops::Range;
use std::{ptr, slice};

use smallvec::SmallVec;

use super::translation::Site;
use crate::graph::{Element, Geometry, HostView, HostViewMut, RawView, Region, Scalar};

#[derive(Debug)]
pub(crate) enum HostArg<'a> {
    Scalar(&'a [u8]),
    Read(&'a [u8]),
    Write(&'a mut [u8]),
    /// The bytes hold its shape and pitches.
    View(RawView<'a>, &'a [u8]),
    /// A `#[kernel]` gets the addresses of a slice or a view, and a view's layout, because other parts of its
    /// launch, and of its neighbours', use the same memory meanwhile.
    Shared(Region, &'a [u8]),
    Table(Vec<&'a [u8]>),
    Absent,
}

/// The threads of a launch that one call of a `#[kernel]` runs, or for the block form the blocks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Part {
    /// These count with x the fastest.
    pub units: Range<usize>,
    /// The count leaves out the threads from this x on, and from this y on.
    pub within: [usize; 2],
    /// No part that runs meanwhile writes what this one uses, or uses what it writes.
    pub is_alone: bool,
}

/// What a function given to [`KernelBuilder::host`](crate::KernelBuilder::host) receives.
///
/// Each method takes the next argument, in the order of the kernel's parameters.
///
/// # Panics
///
/// Taking an argument as another kind or size than it was declared panics, which fails the run
/// with [`Error::TaskPanicked`](crate::Error::TaskPanicked).
#[derive(Debug)]
pub struct HostCall<'a> {
    geometry: Geometry,
    arguments: smallvec::IntoIter<[HostArg<'a>; 12]>,
    pub(crate) part: Part,
    pub(crate) failure: Option<Site>,
}

impl<'a> HostCall<'a> {
    pub(crate) fn new(
        geometry: Geometry,
        part: Part,
        arguments: impl Iterator<Item = HostArg<'a>>,
    ) -> Self {
        let arguments = arguments.collect::<SmallVec<_>>().into_iter();
        Self { geometry, arguments, part, failure: None }
    }

    /// The launch's size.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// Takes a scalar.
    pub fn scalar<T: Scalar>(&mut self) -> T {
        match self.arguments.next() {
            Some(HostArg::Scalar(bytes)) => bytemuck::checked::pod_read_unaligned(bytes),
            _ => panic!("the next argument is not a scalar"),
        }
    }

    /// Takes a buffer for reading.
    pub fn slice<T: Element>(&mut self) -> &'a [T] {
        self.optional_slice().expect("the next argument is absent")
    }

    /// Takes a buffer for writing.
    pub fn slice_mut<T: Element>(&mut self) -> &'a mut [T] {
        self.optional_slice_mut().expect("the next argument is absent")
    }

    /// Takes a view for reading.
    pub fn view<T: Element, const N: usize>(&mut self) -> HostView<'a, T, N> {
        let view = self.raw_view().and_then(|(view, layout)| view.shared(layout));
        view.expect("the next argument is not such a view")
    }

    /// Takes a view for writing.
    pub fn view_mut<T: Element, const N: usize>(&mut self) -> HostViewMut<'a, T, N> {
        let view = self.raw_view().and_then(|(view, layout)| view.exclusive(layout));
        view.expect("the next argument is not such a writable view")
    }

    fn raw_view(&mut self) -> Option<(RawView<'a>, &'a [u8])> {
        let HostArg::View(view, layout) = self.arguments.next()? else { return None };
        Some((view, layout))
    }

    fn shared(&mut self) -> (Region, &'a [u8]) {
        match self.arguments.next() {
            Some(HostArg::Shared(region, layout)) => (region, layout),
            _ => panic!("the next argument is not a `#[kernel]`'s buffer"),
        }
    }

    /// # Safety
    ///
    /// `U` must be cells or atoms with the layout of the argument's elements, which are `T`s.
    pub(crate) unsafe fn shared_slice<T: Element, U>(&mut self) -> &'a [U] {
        let region = self.shared().0;
        let first = ptr::with_exposed_provenance::<U>(region.start);
        assert!(first.is_aligned(), "the next argument is not such a slice");
        match region.width.checked_div(size_of::<T>()) {
            None | Some(0) => &[],
            // SAFETY: the run owns the memory, and a reference to cells or atoms lets others write it.
            Some(len) => unsafe { slice::from_raw_parts(first, len) },
        }
    }

    /// # Safety
    ///
    /// The view must be cast to cells or atoms before it is used.
    pub(crate) unsafe fn shared_view<T: Element, const N: usize>(&mut self) -> HostView<'a, T, N> {
        let (region, layout) = self.shared();
        // SAFETY: the run owns the memory, and the caller makes no reference that forbids others to write it.
        let view = unsafe { RawView::new(region, false) };
        view.shared(layout).expect("the next argument is not such a view")
    }

    /// Takes a table of slices, for `#[kernel]`.
    #[doc(hidden)]
    pub fn table<T: Element>(&mut self) -> Vec<&'a [T]> {
        match self.arguments.next() {
            Some(HostArg::Table(slices)) => slices.into_iter().map(bytemuck::cast_slice).collect(),
            _ => panic!("the next argument is not a table"),
        }
    }

    /// Reports that a `#[kernel]` has failed at `site`.
    #[doc(hidden)]
    pub fn __fail(&mut self, site: Site) {
        self.failure.get_or_insert(site);
    }

    /// Takes an optional buffer for reading.
    pub fn optional_slice<T: Element>(&mut self) -> Option<&'a [T]> {
        match self.arguments.next() {
            Some(HostArg::Read(bytes)) => Some(bytemuck::cast_slice(bytes)),
            Some(HostArg::Write(bytes)) => Some(bytemuck::cast_slice(bytes)),
            Some(HostArg::Absent) => None,
            _ => panic!("the next argument is not a buffer"),
        }
    }

    /// Takes an optional buffer for writing.
    pub fn optional_slice_mut<T: Element>(&mut self) -> Option<&'a mut [T]> {
        match self.arguments.next() {
            Some(HostArg::Write(bytes)) => Some(bytemuck::cast_slice_mut(bytes)),
            Some(HostArg::Absent) => None,
            _ => panic!("the next argument is not a writable buffer"),
        }
    }
}
