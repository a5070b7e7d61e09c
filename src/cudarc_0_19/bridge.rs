//! Order between a device's work and a stream's.

use std::fmt;
use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream, DriverError};
use parking_lot::Mutex;

use super::{checked, cuda_in};
use crate::backend::cuda::Cuda;
use crate::backend::{Handle, Outcome};
use crate::error::Result;
use crate::runtime::{Part, Port};
use crate::{Device, Executable, Queue, Run, Slices};

/// A device and one of the program's streams, between which memory and order pass.
///
/// Nothing here copies memory. Order is kept by events on the GPU, so no call waits for the device,
/// with one exception: the stream can follow work that has to wait for the host, such as a host
/// task, only once the host has done its part.
///
/// A stream cannot hear that a run has failed, and goes on. The run's handle reports the failure,
/// or else the bridge's first call after the run is seen to have ended.
///
/// # Errors
///
/// Each method refuses a call while this thread is recording or the stream is capturing, and
/// reports a fault.
pub struct Bridge {
    pub(super) stream: Arc<CudaStream>,
    /// Carries the stream's order to the port's lane. A wait binds to the record before it.
    mark: Mutex<CudaEvent>,
    pub(super) port: Port,
}

impl Bridge {
    /// Joins the two. A device can have bridges to any number of streams.
    ///
    /// # Errors
    ///
    /// [`UnsuitableDevice`](crate::Error::UnsuitableDevice) unless it is a CUDA device, and
    /// [`ForeignContext`](crate::Error::ForeignContext) unless it works in the stream's context.
    pub fn new(device: &Device, stream: &Arc<CudaStream>) -> Result<Self> {
        let cuda = cuda_in(device, stream.context(), "the stream")?;
        let mark =
            device.observe(checked(cuda, "cuEventCreate", stream.context().new_event(None)))?;
        Ok(Self { stream: stream.clone(), mark: Mutex::new(mark), port: Port::open(device)? })
    }

    /// The device that it was made with.
    pub fn device(&self) -> &Device {
        &self.port.device
    }

    /// The stream that it was made with.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// Works like [`Executable::run`], in the stream's order: the run follows the stream's earlier work, and
    /// the stream's later work follows the run.
    ///
    /// # Errors
    ///
    /// It fails as [`Executable::run`] and [any method](Self#errors) do.
    pub fn run(&self, executable: &mut Executable) -> Result<Run> {
        self.check_usable()?;
        self.follow_stream()?;
        self.lead(self.port.run(executable)?)
    }

    /// Works like [`Queue::submit`], in the stream's order. The queue's later tasks follow the stream's
    /// earlier work too.
    ///
    /// # Errors
    ///
    /// It fails as [`Queue::submit`] and [any method](Self#errors) do.
    pub fn submit(&self, queue: &Queue, body: impl FnOnce()) -> Result<Run> {
        self.check_usable()?;
        queue.barrier_after([&self.enter(&[])?])?;
        self.lead(queue.submit(body)?)
    }

    /// Takes the work ahead of `event`, which may be of any context, for work on `slices`: the
    /// device's later work and host accesses follow it where they conflict. The stream plays no part.
    ///
    /// The result ends with the event's latest record. Await it, or give it to
    /// [`Queue::barrier_after`].
    ///
    /// # Errors
    ///
    /// A slice is out of range or not the device's, or this thread is recording, or the device has faulted.
    pub fn import_event(&self, event: &CudaEvent, slices: impl Slices) -> Result<Run> {
        self.port.check_usable()?;
        let parts = self.parts(slices)?;
        // Events end in any order, so each needs a lane of its own.
        let port = Port::open(self.device())?;
        port.flush(&parts)?;
        // SAFETY: the event is borrowed.
        let followed = unsafe { self.cuda().follow_event(&port.lane, event.cu_event().cast()) };
        self.device().observe(followed)?;
        port.enter(&parts, &[])
    }

    /// An event that completes when `run` has ended. The stream plays no part.
    ///
    /// # Errors
    ///
    /// The run is another device's, or this thread is recording, or the device has faulted.
    pub fn export_event(&self, run: &Run) -> Result<CudaEvent> {
        self.port.check_usable()?;
        let event = self.checked("cuEventCreate", self.stream.context().new_event(None))?;
        self.port.lead(run, |signals| {
            // SAFETY: the event was made in the device's context.
            unsafe { self.cuda().lead_event(signals, event.cu_event().cast()) }
        })?;
        Ok(event)
    }

    pub(super) fn cuda(&self) -> &Cuda {
        self.device().backend_as("a CUDA device").expect("`new` refuses other devices")
    }

    pub(super) fn checked<T>(
        &self,
        call: &'static str,
        result: Result<T, DriverError>,
    ) -> Result<T> {
        self.device().observe(checked(self.cuda(), call, result))
    }

    /// cudarc keeps the errors of the waits that it makes for a slice, for a later call to report.
    pub(super) fn check_tracking(&self) -> Result<()> {
        self.checked("cudarc's event tracking", self.stream.context().check_err())
    }

    pub(super) fn check_usable(&self) -> Result<()> {
        self.port.check_usable()?;
        // SAFETY: the bridge keeps the stream, whose context it has checked.
        self.device()
            .observe(unsafe { self.cuda().check_not_capturing(self.stream.cu_stream().cast()) })
    }

    fn follow_stream(&self) -> Result<()> {
        let mark = self.mark.lock();
        self.checked("cuEventRecord", mark.record(&self.stream))?;
        // SAFETY: the bridge keeps the event.
        self.device()
            .observe(unsafe { self.cuda().follow_event(&self.port.lane, mark.cu_event().cast()) })
    }

    /// Takes the stream's work so far for work on `parts`.
    pub(super) fn enter(&self, parts: &[Part]) -> Result<Run> {
        self.enter_after(parts, &[])
    }

    /// The stream has followed `upstream`, so what it wrote is unfinished if that fails.
    pub(super) fn enter_after(&self, parts: &[Part], upstream: &[Arc<Outcome>]) -> Result<Run> {
        self.follow_stream()?;
        self.port.enter(parts, upstream)
    }

    pub(super) fn lead_stream(&self, signals: &[&Handle]) -> Result<()> {
        // SAFETY: the bridge keeps the stream, whose context it has checked.
        unsafe { self.cuda().lead_stream(signals, self.stream.cu_stream().cast()) }
    }

    /// The run is queued whatever happens, so the stream must not get ahead of it after an error.
    fn lead(&self, run: Run) -> Result<Run> {
        match self.port.lead(&run, |signals| self.lead_stream(signals)) {
            Ok(()) => Ok(run),
            Err(error) => run.wait().and(Err(error)),
        }
    }
}

impl fmt::Debug for Bridge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bridge")
            .field("device", self.device())
            .field("stream", &self.stream.cu_stream())
            .finish()
    }
}
