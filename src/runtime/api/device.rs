//! A device, and what is made on it.

use std::fmt;
use std::sync::Arc;

use super::buffer::Buffer;
use super::host_buffer::HostBuffer;
use super::run::Run;
use crate::backend::{Backend, DeviceKind};
use crate::error::Result;
use crate::graph::{Element, Place, Shaped, recording_device};
use crate::plan::{Fusion, Target};
use crate::runtime::bind::fusion_from_environment;
use crate::runtime::device::{Meter, Stats};
use crate::runtime::engine::Lease;
use crate::runtime::executable::{CompileOptions, Executable, run_once};
use crate::runtime::queue::{Queue, QueueOptions};

/// A GPU, or the CPU.
///
/// Clones are the same device, and threads may share it. Opening the same hardware twice gives two
/// devices, and neither takes the other's buffers. When the last of a device's clones, buffers,
/// executables, queues and runs is dropped, it waits for the work in flight.
#[derive(Clone)]
pub struct Device {
    pub(crate) engine: Arc<Lease>,
}

impl Device {
    pub(crate) fn new(backend: impl Backend + 'static) -> Result<Self> {
        Self::with_fusion(backend, fusion_from_environment()?)
    }

    pub(crate) fn with_fusion(
        backend: impl Backend + 'static,
        chosen: Option<Fusion>,
    ) -> Result<Self> {
        let device = Self { engine: Arc::new(Lease::open(Arc::new(backend))?) };
        *device.engine.binder.fusing.chosen.lock() = chosen;
        let (info, device_id) = (device.engine.driver.info(), device.engine.driver.id);
        tracing::info!(name: "opened", target: "kernweave::device", device_id, device = info.name, hardware = info.hardware, "opened");
        Ok(device)
    }

    /// The device that this thread is recording for. [`Graph::record`](crate::Graph::record) has none.
    pub(crate) fn of_recording() -> Option<Self> {
        Some(Self { engine: recording_device()?.downcast().ok()? })
    }

    /// The name that [`open`](Self::open) takes, such as `host` or `cuda:0`.
    pub fn name(&self) -> &str {
        &self.engine.driver.info().name
    }

    /// The model, such as `NVIDIA H100 80GB HBM3`.
    pub fn hardware(&self) -> &str {
        &self.engine.driver.info().hardware
    }

    /// Returns the kind of back end that runs it.
    pub fn kind(&self) -> DeviceKind {
        self.engine.driver.info().kind
    }

    /// Returns what the planner is told about it.
    pub fn target(&self) -> &Target {
        &self.engine.driver.info().target
    }

    /// Sets how the tasks of later compilations, calls to [`run`](Self::run) and batches of queues share
    /// launches. It takes the place of what the environment variable `KERNWEAVE_FUSION` says. Without
    /// either, that is [`Fusion::AUTO`].
    ///
    /// An executable's own [option](CompileOptions::fusion) or [tuning](Executable::tune) goes before
    /// it, unless this is [`Fusion::OFF`]. That also keeps kernels from being specialised on their launches.
    pub fn set_fusion(&self, fusion: Fusion) {
        *self.engine.binder.fusing.chosen.lock() = Some(fusion);
        self.engine.plans.clear();
    }

    /// A buffer of `len` zeroed elements.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory), once the work in flight has released what it held.
    #[track_caller]
    pub fn zeros<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::zeroed(&self.engine, Place::Device, len)
    }

    /// A zeroed buffer with the shape `[rows, columns]` or `[planes, rows, columns]`.
    ///
    /// # Errors
    ///
    /// It fails as [`zeros`](Self::zeros) does.
    #[track_caller]
    pub fn zeros_shaped<T: Element, const N: usize>(
        &self,
        shape: [usize; N],
    ) -> Result<Shaped<T, N>> {
        Ok(self.zeros(Shaped::<T, N>::len_of(shape))?.shaped(shape))
    }

    /// A buffer with a copy of `elements`, which may be reused at once.
    ///
    /// # Errors
    ///
    /// It fails as [`zeros`](Self::zeros) does.
    #[track_caller]
    pub fn upload<T: Element>(&self, elements: &[T]) -> Result<Buffer<T>> {
        Buffer::holding(&self.engine, elements)
    }

    /// A pinned host buffer of `len` zeroed elements.
    ///
    /// # Errors
    ///
    /// It fails as [`zeros`](Self::zeros) does.
    #[track_caller]
    pub fn host_buffer<T: Element>(&self, len: usize) -> Result<HostBuffer<T>> {
        Buffer::zeroed(&self.engine, Place::Pinned, len).map(HostBuffer)
    }

    /// Records the tasks that `body` launches on this thread, loads their kernels and plans them.
    /// Nothing runs yet.
    ///
    /// # Errors
    ///
    /// The first thing wrong with a task, its kernel or its buffers.
    pub fn compile(&self, body: impl FnOnce()) -> Result<Executable> {
        self.compile_with(CompileOptions::default(), body)
    }

    /// Works like [`compile`](Self::compile), with these options.
    ///
    /// # Errors
    ///
    /// It fails as [`compile`](Self::compile) does, or if the scratch buffers do not fit the budget.
    pub fn compile_with(&self, options: CompileOptions, body: impl FnOnce()) -> Result<Executable> {
        Executable::compile(&self.engine, options, body)
    }

    /// Records `body` and queues one run of it, without an executable to keep.
    ///
    /// The device keeps the plans of recent calls, up to 64, and patches one where an
    /// [`update`](Executable::update) would. They hold on to no buffer, kernel or closure. A graph with
    /// a library task is planned in each call. Calls that do not conflict may overlap. It waits for no fused
    /// kernel, so the first calls of a new shape run unfused.
    ///
    /// # Errors
    ///
    /// It fails as [`compile`](Self::compile) and [`Executable::run`] do.
    pub fn run(&self, body: impl FnOnce()) -> Result<Run> {
        run_once(&self.engine, body)
    }

    /// A queue with the default options, for work whose graph is not known ahead.
    ///
    /// # Errors
    ///
    /// The driver could not make its lanes.
    pub fn queue(&self) -> Result<Queue> {
        self.queue_with(QueueOptions::default())
    }

    /// A queue with these options.
    ///
    /// # Errors
    ///
    /// An option is out of range, or the driver could not make its lanes.
    pub fn queue_with(&self, options: QueueOptions) -> Result<Queue> {
        Queue::new(&self.engine, options)
    }

    /// Waits for all work queued so far.
    ///
    /// # Errors
    ///
    /// A fault, or the first failure of any queue or run that has not been reported. That clears
    /// them all. What failed work was to write cannot be read until it has been written again.
    pub fn synchronize(&self) -> Result<()> {
        self.engine.submitter.finish()?;
        self.engine.tracker.check_usable()?;
        self.engine.submitter.acknowledge_failures(|_| true)
    }

    /// Counts of batches, events and queries since the device was opened.
    pub fn stats(&self) -> Stats {
        self.engine.driver.meter.stats()
    }

    /// A way to read [`stats`](Self::stats) that does not keep the device open.
    pub fn meter(&self) -> Meter {
        self.engine.driver.meter.clone()
    }
}

/// The name and the hardware, as in `cuda:0 (NVIDIA H100 80GB HBM3)`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name(), self.hardware())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}
