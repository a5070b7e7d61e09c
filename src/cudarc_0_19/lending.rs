//! The device's slices as cudarc's views, for the length of a closure.

use std::mem::{self, ManuallyDrop};
use std::ops::Range;
use std::slice::IterMut;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtrMut};

use super::Bridge;
use crate::backend::Outcome;
use crate::error::Result;
use crate::graph::{Element, Kinds, Lender, Slices, Uses};
use crate::runtime::Part;

impl Bridge {
    /// Calls `body` with `slices` as cudarc's views, for code that has not moved over.
    ///
    /// The stream first follows the device's work that conflicts with the slices. Whatever `body`
    /// queues on the stream counts as work on them, even if it panics: it keeps their memory, and
    /// conflicting work follows it. While `body` runs, such work is refused with
    /// [`BufferBorrowed`](crate::Error::BufferBorrowed).
    ///
    /// Work on the views on another stream counts too, through cudarc's event tracking. That stream
    /// must outlive this call, since cudarc stops tracking once a context has no stream of its own.
    ///
    /// # Errors
    ///
    /// A slice is out of range, scratch memory or another device's, conflicts with another or with a
    /// loan, or conflicts with a failure that has not been reported, or is shared and failed work was to
    /// write it. `body` has then not been called.
    pub fn lend<S: Slices, R>(&self, slices: S, body: impl FnOnce(Views<'_, S>) -> R) -> Result<R> {
        self.check_usable()?;
        let parts = self.parts(slices)?;
        let loan = self.port.lend(&parts, |signals| self.lead_stream(signals))?;
        let _return = Return { bridge: self, parts: &parts, upstream: &loan.upstream };
        self.check_can_make_slices()?;
        let ranges = parts.iter().map(|part| part.address..part.address + part.bytes as u64);
        // SAFETY: the parts keep the memory, and the loan keeps conflicting work away.
        let mut aliases = unsafe { Aliases::new(&self.stream, ranges) };
        // This records each one's event, which cudarc has its other streams wait for.
        aliases.0.iter_mut().for_each(|alias| drop(alias.device_ptr_mut(&self.stream)));
        self.check_tracking()?;
        Ok(body(aliases.views::<S::Kinds>()))
    }

    pub(super) fn parts(&self, slices: impl Slices) -> Result<Vec<Part>> {
        Uses::of(slices).iter().map(|used| self.port.part(used.span()?, used.writes())).collect()
    }

    /// cudarc panics if it cannot make a slice's events, as after a fault.
    pub(super) fn check_can_make_slices(&self) -> Result<()> {
        self.checked("cuEventCreate", self.stream.context().new_event(None)).map(drop)
    }
}

/// Ends a loan when it is dropped.
struct Return<'a> {
    bridge: &'a Bridge,
    parts: &'a [Part],
    upstream: &'a [Arc<Outcome>],
}

impl Drop for Return<'_> {
    fn drop(&mut self) {
        let Self { bridge, parts, upstream } = *self;
        if let Err(error) = bridge.enter_after(parts, upstream)
            && bridge.checked("cuStreamSynchronize", bridge.stream.synchronize()).is_err()
        {
            tracing::error!(%error, "work that may still be running keeps its memory");
            parts.iter().for_each(|part| mem::forget(part.storage.clone()));
        }
    }
}

/// Slices of memory that cudarc does not own, which is the only way to its views.
pub(super) struct Aliases(Vec<ManuallyDrop<CudaSlice<u8>>>);

impl Aliases {
    /// # Safety
    ///
    /// Each range of addresses must be the stream's to use as its view allows.
    pub unsafe fn new(stream: &Arc<CudaStream>, ranges: impl Iterator<Item = Range<u64>>) -> Self {
        let alias = |Range { start, end }| {
            // SAFETY: the caller vouches for the ranges, and the slices are never dropped.
            ManuallyDrop::new(unsafe { stream.upgrade_device_ptr(start, (end - start) as usize) })
        };
        Self(ranges.map(alias).collect())
    }

    /// The ranges must have been declared by slices of these kinds.
    pub fn views<S: Kinds>(&mut self) -> S::Lent<'_, Cudarc> {
        S::take::<Cudarc>(&mut self.0.iter_mut())
    }
}

impl Drop for Aliases {
    fn drop(&mut self) {
        // Leaking one also makes its stream follow the other streams that have used it.
        self.0.drain(..).for_each(|alias| _ = ManuallyDrop::into_inner(alias).leak());
    }
}

/// [`Slices`] as cudarc takes them: a `CudaView` for a shared reference, and a `CudaViewMut` for a
/// mutable one.
pub type Views<'a, S> = <<S as Slices>::Kinds as Kinds>::Lent<'a, Cudarc>;

#[derive(Debug)]
pub struct Cudarc;

impl Lender for Cudarc {
    type Remaining<'a> = IterMut<'a, ManuallyDrop<CudaSlice<u8>>>;
    type Read<'a, T: Element> = CudaView<'a, T>;
    type Written<'a, T: Element> = CudaViewMut<'a, T>;

    fn read<'a, T: Element>(remaining: &mut Self::Remaining<'a>) -> Self::Read<'a, T> {
        Self::written(remaining).into_view()
    }

    fn written<'a, T: Element>(remaining: &mut Self::Remaining<'a>) -> Self::Written<'a, T> {
        let bytes = remaining.next().expect("each slice has an alias");
        let len = bytes.len() / size_of::<T>();
        // SAFETY: the bytes are those of a `Slice<T>`.
        unsafe { bytes.transmute_mut(len) }.expect("the elements fit their own bytes")
    }
}
