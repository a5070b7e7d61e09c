//! The program's own streams, events and memory.

use super::capture::LibraryStream;
use crate::backend::cuda::Cuda;
use crate::backend::cuda::driver::{Event, Stream, call, error};
use crate::backend::cuda::launch::Lane;
use crate::backend::cuda::memory::Pointee;
use crate::backend::cuda::sys;
use crate::backend::{Handle, Memory};
use crate::error::{Error, Result};

impl Cuda {
    pub fn library_stream(&self) -> Result<LibraryStream> {
        Stream::new(&self.context).map(LibraryStream)
    }

    /// Refuses `what` unless its `context` is the device's.
    pub fn check_context(&self, context: sys::CUcontext, what: &str) -> Result<()> {
        if context == self.context.raw.0 {
            return Ok(());
        }
        Err(Error::ForeignContext { what: what.to_owned(), device: self.info.name.clone() })
    }

    /// Tells a fault from a refusal in the status of one of the program's own calls.
    pub fn error(&self, call: &'static str, status: sys::CUresult) -> Error {
        error(&self.info.name, call, status)
    }

    /// Memory that the device does not own. It keeps `keeper` for as long as it is used.
    pub fn foreign_memory(&self, address: u64, bytes: usize, keeper: Option<Handle>) -> Memory {
        self.allocator.foreign(address, bytes, keeper)
    }

    /// Returns why the range is not this GPU's memory, if it is not.
    pub fn flaw_of_range(&self, address: u64, bytes: u128) -> Result<Option<String>> {
        let found = Pointee::at(&self.context.enter()?, address)?;
        let room = (found.start + found.bytes as u64).saturating_sub(address);
        Ok(if found.memory_type != sys::CU_MEMORYTYPE_DEVICE {
            Some(format!("{address:#x} is not an address in device memory"))
        } else if found.ordinal as usize != self.context.ordinal {
            Some(format!("{address:#x} is an address on cuda:{}", found.ordinal))
        } else if bytes > room.into() {
            Some(format!("it takes {bytes} bytes, and its allocation ends after {room}"))
        } else {
            None
        })
    }

    /// # Safety
    ///
    /// The stream must be alive, and of this context.
    pub unsafe fn check_not_capturing(&self, stream: sys::CUstream) -> Result<()> {
        let mut status = sys::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the caller vouches for the stream, and the call writes only to `status`.
        unsafe { call!(self.context.enter()?, cuStreamIsCapturing(stream, &mut status)) }?;
        match status {
            sys::CU_STREAM_CAPTURE_STATUS_NONE => Ok(()),
            _ => Err(Error::StreamCapturing),
        }
    }

    /// Makes the lane's later work follow the event's latest record.
    ///
    /// # Safety
    ///
    /// The event must be alive.
    pub unsafe fn follow_event(&self, lane: &Handle, event: sys::CUevent) -> Result<()> {
        let stream = lane.get::<Lane>().stream.raw.0;
        // SAFETY: the lane's stream is alive, and the caller vouches for the event.
        unsafe { call!(self.context.enter()?, cuStreamWaitEvent(stream, event, 0)) }
    }

    /// Makes the stream's later work follow `signals`, which must have reached the driver.
    ///
    /// # Safety
    ///
    /// The stream must be alive, and of this context.
    pub unsafe fn lead_stream(&self, signals: &[&Handle], stream: sys::CUstream) -> Result<()> {
        let current = self.context.enter()?;
        // SAFETY: the events are alive, and the caller vouches for the stream.
        signals.iter().try_for_each(|event| unsafe {
            call!(current, cuStreamWaitEvent(stream, event.get::<Event>().raw.0, 0))
        })
    }

    /// Records `event` so that it completes with `signals`, which must have reached the driver.
    ///
    /// # Safety
    ///
    /// The event must be alive, and of this context.
    pub unsafe fn lead_event(&self, signals: &[&Handle], event: sys::CUevent) -> Result<()> {
        let stream = Stream::new(&self.context)?;
        // SAFETY: the lane's stream is alive, and the caller vouches for the event.
        unsafe {
            self.lead_stream(signals, stream.raw.0)?;
            call!(self.context.enter()?, cuEventRecord(event, stream.raw.0))
        }
    }
}
