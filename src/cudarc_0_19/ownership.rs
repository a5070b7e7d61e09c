//! Memory that changes hands for good.

use std::any::Any;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, DevicePtrMut};

use super::{Bridge, cuda_in};
use crate::Buffer;
use crate::backend::cuda::{owns, set_owned};
use crate::backend::{Handle, Memory};
use crate::error::{BufferName, Error, Result};
use crate::graph::{Description, Element, Place};
use crate::runtime::Part;

/// An error, with the memory that the refused call was given. `?` makes an [`Error`] of it.
#[derive(thiserror::Error)]
#[error("{error}")]
pub struct Refused<T> {
    /// The reason for the refusal.
    pub error: Box<Error>,
    /// The memory, as it was before the call.
    pub memory: T,
}

impl<T> fmt::Debug for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refused").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<T> From<Refused<T>> for Error {
    fn from(refused: Refused<T>) -> Self {
        *refused.error
    }
}

impl Bridge {
    /// Makes a buffer of the slice's memory. Work on it follows the stream's earlier work, and what
    /// cudarc's event tracking says.
    ///
    /// # Errors
    ///
    /// [`ForeignContext`](Error::ForeignContext) for a slice of another context.
    #[track_caller]
    pub fn adopt<T: Element>(
        &self,
        mut slice: CudaSlice<T>,
    ) -> Result<Buffer<T>, Refused<CudaSlice<T>>> {
        match self.buffer_beside(&mut slice, Location::caller()) {
            Ok(buffer) => {
                slice.leak();
                // SAFETY: cudarc allocates as the device does, and has let go of the memory.
                unsafe { set_owned(buffer.memory(), true) };
                Ok(buffer)
            }
            Err(error) => Err(Refused { error: error.into(), memory: slice }),
        }
    }

    /// A buffer that does not own the slice's memory yet.
    fn buffer_beside<T: Element>(
        &self,
        slice: &mut CudaSlice<T>,
        location: &'static Location<'static>,
    ) -> Result<Buffer<T>> {
        self.check_usable()?;
        let cuda = cuda_in(self.device(), slice.context(), "the slice")?;
        // Its allocation is work of its own stream, which no event of the slice need cover.
        if *slice.stream() != self.stream {
            self.checked("cuStreamWaitEvent", self.stream.join(slice.stream()))?;
        }
        let (address, _) = slice.device_ptr_mut(&self.stream);
        self.check_tracking()?;
        let memory = cuda.foreign_memory(address, slice.num_bytes(), None);
        self.entered(self.buffer_of(memory, slice.len(), location)?)
    }

    /// Makes a slice of the buffer's memory, on the stream. That, and through cudarc's event tracking
    /// any other stream that uses the slice, follows all work that is queued on the buffer.
    ///
    /// An executable that still has the buffer refuses to run, with
    /// [`BufferReturned`](Error::BufferReturned).
    ///
    /// # Errors
    ///
    /// [`UnshareableMemory`](Error::UnshareableMemory) for a buffer of another device or from
    /// [`wrap`](Self::wrap), or the failure of work that was to write it.
    pub fn release<T: Element>(
        &self,
        buffer: Buffer<T>,
    ) -> Result<CudaSlice<T>, Refused<Buffer<T>>> {
        let part = match self.part_to_release(&buffer) {
            Ok(part) => [part],
            Err(error) => return Err(Refused { error: error.into(), memory: buffer }),
        };
        self.port.give_up(&part, |signals| self.lead_stream(signals));
        // SAFETY: the device owned the memory, which it allocated as cudarc does. It will not use it
        // again, and the stream follows its earlier use.
        let mut slice = unsafe {
            set_owned(buffer.memory(), false);
            self.stream.upgrade_device_ptr(part[0].address, buffer.len())
        };
        // This records the slice's event, which cudarc has its other streams wait for.
        drop(slice.device_ptr_mut(&self.stream));
        Ok(slice)
    }

    fn part_to_release<T: Element>(&self, buffer: &Buffer<T>) -> Result<Part> {
        self.check_usable()?;
        let part = self.port.part(buffer.span(), true)?;
        if !owns(buffer.memory()) {
            let problem =
                "it wraps a pointer, which cudarc must not free; lend it instead".to_owned();
            return Err(Error::UnshareableMemory { buffer: part.storage.name(), problem });
        }
        // Whoever gets the slice may read it as well as write it.
        self.port.check_failures(std::slice::from_ref(&part))?;
        self.port.check_failures(&[self.port.part(buffer.span(), false)?])?;
        self.check_can_make_slices().map(|()| part)
    }

    /// Makes a buffer of `len` elements at a device address from any allocator. Work on it follows
    /// the stream's earlier work.
    ///
    /// The memory is never freed here. `owner` is dropped, on any thread, once the buffer and all
    /// executables and runs that use it are gone. [`Slice::address`](crate::Slice::address) is the way out.
    ///
    /// # Safety
    ///
    /// The range must stay allocated and usable in the device's context while `owner` lives. Other
    /// code may use it only in order with the device's work, for instance through
    /// [`lend`](Self::lend), [`run`](Self::run) or [`import_event`](Self::import_event).
    ///
    /// # Errors
    ///
    /// [`UnshareableMemory`](Error::UnshareableMemory) if the address is not aligned for `T`, the
    /// range is not within one allocation on this GPU, or it overlaps a buffer of the device, which
    /// would hide dependencies. Before that last refusal, the call waits for the work in flight, in
    /// case only that keeps the other buffer.
    #[track_caller]
    pub unsafe fn wrap<T: Element>(
        &self,
        address: u64,
        len: usize,
        owner: Arc<dyn Any + Send + Sync>,
    ) -> Result<Buffer<T>> {
        self.check_usable()?;
        let description = Description::of::<T>(Place::Device, len);
        let refuse = |problem| Error::UnshareableMemory { buffer: description.unnamed(), problem };
        if len > 0 {
            let flaw =
                self.device().observe(self.cuda().flaw_of_range(address, description.bytes()))?;
            flaw.map_or(Ok(()), |problem| Err(refuse(problem)))?;
        }
        let bytes = len * size_of::<T>();
        if let Some(other) = self.device().buffer_within(address..address + bytes as u64)? {
            return Err(refuse(format!("it overlaps {}", other.name())));
        }
        let memory = self.cuda().foreign_memory(address, bytes, Some(Handle::new(owner)));
        self.entered(self.buffer_of(memory, len, description.location)?)
    }

    pub(super) fn buffer_of<T: Element>(
        &self,
        memory: Memory,
        len: usize,
        location: &'static Location<'static>,
    ) -> Result<Buffer<T>> {
        let (address, alignment) = (memory.address, align_of::<T>());
        if !address.is_multiple_of(alignment as u64) {
            let problem = format!("{address:#x} is not aligned to its elements' {alignment} bytes");
            return Err(Error::UnshareableMemory {
                buffer: BufferName { name: None, location },
                problem,
            });
        }
        self.port
            .buffer(Description { location, ..Description::of::<T>(Place::Device, len) }, memory)
    }

    fn entered<T>(&self, buffer: Buffer<T>) -> Result<Buffer<T>> {
        self.enter(&[self.port.part(buffer.span(), true)?]).map(|_| buffer)
    }
}
