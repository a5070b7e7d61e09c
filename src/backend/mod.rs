//! The core trait that each kind of device implements. What only some can do is in [`capabilities`].
//!
//! A back end translates; it decides nothing. The runtime has validated every task, has ordered all
//! conflicting work, and keeps whatever a submitted list uses alive until the list has completed.

mod background;
mod capabilities;
mod command;
#[cfg(feature = "cuda-driver")]
pub(crate) mod cuda;
#[cfg(any(feature = "cuda-driver", feature = "level-zero"))]
mod disk_cache;
pub(crate) mod host;
pub(crate) mod host_memory;
#[cfg(any(feature = "cuda-driver", feature = "level-zero"))]
mod includes;
mod info;
#[cfg(feature = "level-zero")]
pub(crate) mod level_zero;
mod monitor;
mod objects;
mod outcome;
mod program;
mod report;
pub(crate) mod sim;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use background::{Requests, Worker};
pub(crate) use capabilities::{
    Capabilities, Captured, Compiling, KernelFusion, Libraries, NativeGraphs, Precompiler,
    RecordedLists, Transfer,
};
pub(crate) use command::{Command, Leeway, Work};
pub use info::DeviceKind;
pub(crate) use info::{Absence, Info};
pub use objects::Priority;
pub(crate) use objects::{Elapsed, EventKind, Function, Handle, LoadError, Memory, Residency};
pub(crate) use outcome::{Outcome, Threads, Watch, add_this_thread};
pub(crate) use program::{Argument, Bindings, Body, Program};
pub(crate) use report::{Claim, Report, SpareReports};

use crate::error::Result;
use crate::graph::{Kernel, Place};
use crate::plan::LaneKind;

pub(crate) trait Backend: Any + Send + Sync {
    fn info(&self) -> &Info;

    fn capabilities(self: Arc<Self>) -> Capabilities {
        Capabilities::default()
    }

    /// Returns `None` if there is not enough memory.
    fn allocate(&self, bytes: usize, place: Place) -> Result<Option<Memory>>;

    /// Copies from device memory, and returns when that is done.
    ///
    /// # Safety
    ///
    /// The range must be allocated by this back end, and nothing may write it meanwhile.
    unsafe fn read(&self, address: u64, to: &mut [u8]) -> Result<()>;

    /// Copies to device memory, and returns when that is done.
    ///
    /// # Safety
    ///
    /// The range must be allocated by this back end, and nothing may use it meanwhile.
    unsafe fn write(&self, from: &[u8], address: u64) -> Result<()>;

    fn load(&self, kernel: &Kernel) -> Result<Function, LoadError>;

    /// It is asked for a copy lane only if the target has such.
    fn create_lane(&self, kind: LaneKind, priority: Priority) -> Result<Handle>;

    /// Makes one pool of unsignalled events.
    fn create_events(&self, kind: EventKind, count: usize) -> Result<Vec<Handle>>;

    /// Makes an event that nothing uses any more unsignalled again.
    fn reset_event(&self, event: &Handle) -> Result<()>;

    /// Queues a list, and returns without waiting for it.
    ///
    /// # Safety
    ///
    /// The list's waits must order it after all earlier work that it conflicts with, and must be
    /// for events whose signals are already submitted. Its program, events and lane must be kept
    /// until it has completed, and the host must leave its memory alone until then.
    unsafe fn submit(&self, lane: &Handle, commands: Vec<Command>, work: &Arc<Work>) -> Result<()>;

    /// Returns whether a host-visible event is signalled.
    fn query(&self, event: &Handle) -> Result<bool>;

    /// Waits for a host-visible event. Returns false at the deadline.
    fn wait(&self, event: &Handle, deadline: Option<Instant>) -> Result<bool>;

    /// Signals a timing event at once, ahead of all queued work. Returns the span of host time in
    /// which that happened, or `None` at the deadline.
    fn stamp_now(
        &self,
        event: &Handle,
        deadline: Option<Instant>,
    ) -> Result<Option<Range<Instant>>>;

    /// Both must be signalled timing events of this device.
    fn elapsed(&self, from: &Handle, to: &Handle) -> Result<Elapsed>;

    /// The host's time.
    fn now(&self) -> Instant {
        Instant::now()
    }

    /// Waits for everything on a lane, for when a failed call has left no event to wait for.
    fn drain(&self, lane: &Handle) -> Result<()>;
}
