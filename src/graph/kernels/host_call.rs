//! The arguments of a host kernel.

use std::ops::Range;
use std::{fmt, ptr, slice};

use super::translation::Site;
use super::values::{Value, Values};
use crate::graph::{Access, Element, Geometry, HostView, HostViewMut, RawView, Region, Scalar};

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
pub struct HostCall<'a> {
    geometry: Geometry,
    arguments: Values<'a>,
    addresses: &'a [u64],
    pub(crate) part: Part,
    pub(crate) failure: Option<Site>,
}

// It only reads the arguments, so a panic leaves nothing half changed.
impl std::panic::RefUnwindSafe for HostCall<'_> {}

impl<'a> HostCall<'a> {
    /// # Safety
    ///
    /// The `addresses` must be those of the graph's buffers, in memory that the host can reach for `'a`. Nothing that
    /// conflicts with the part may go on meanwhile. Only a `#[kernel]`, which makes no reference to what it does not
    /// use, may be given less than its whole launch.
    pub(crate) unsafe fn new(
        geometry: Geometry,
        part: Part,
        arguments: Values<'a>,
        addresses: &'a [u64],
    ) -> Self {
        Self { geometry, arguments, addresses, part, failure: None }
    }

    #[inline(always)]
    fn next(&mut self) -> Option<Value<'a>> {
        self.arguments.next().map(|it| it.1)
    }

    #[inline(always)]
    fn region(&self, access: &Access) -> Region {
        let start = self.addresses[access.buffer as usize] as usize + access.start;
        Region { start, ..access.region() }
    }

    fn bytes(&self, access: &Access) -> *mut [u8] {
        let Region { start, width, .. } = self.region(access);
        ptr::slice_from_raw_parts_mut(ptr::with_exposed_provenance_mut(start), width)
    }

    fn read<T: Element>(&self, access: &Access) -> &'a [T] {
        // SAFETY: recording kept the range in bounds and refused arguments that alias, and `new` was promised the rest.
        bytemuck::cast_slice(unsafe { &*self.bytes(access) })
    }

    /// The launch's size.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// Takes a scalar.
    #[inline]
    pub fn scalar<T: Scalar>(&mut self) -> T {
        match self.next() {
            Some(Value::Scalar(bytes)) => T::__read(bytes),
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
        let Value::View(access, layout) = self.next()? else { return None };
        // SAFETY: as in `read`, and each argument is taken once.
        Some((unsafe { RawView::new(self.region(access), access.writes()) }, layout))
    }

    /// A `#[kernel]` gets addresses, because other parts of its launch, and of its neighbours', use the same memory meanwhile.
    #[inline]
    fn shared(&mut self) -> (Region, &'a [u8]) {
        match self.next() {
            Some(Value::Buffer(access)) => (self.region(access), &[]),
            Some(Value::View(access, layout)) => (self.region(access), layout),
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
        match self.next() {
            Some(Value::Table(slices)) => slices.iter().map(|it| self.read(it)).collect(),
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
        match self.next() {
            Some(Value::Buffer(access)) => (!access.is_absent()).then(|| self.read(access)),
            _ => panic!("the next argument is not a buffer"),
        }
    }

    /// Takes an optional buffer for writing.
    pub fn optional_slice_mut<T: Element>(&mut self) -> Option<&'a mut [T]> {
        match self.next() {
            Some(Value::Buffer(access)) if access.is_absent() => None,
            Some(Value::Buffer(access)) if access.writes() => {
                // SAFETY: as in `read`, and each argument is taken once.
                Some(bytemuck::cast_slice_mut(unsafe { &mut *self.bytes(access) }))
            }
            _ => panic!("the next argument is not a writable buffer"),
        }
    }
}

impl fmt::Debug for HostCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostCall").field("geometry", &self.geometry).finish_non_exhaustive()
    }
}
