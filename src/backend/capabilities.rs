//! What only some back ends can do. The runtime asks for each, and does without those that are missing.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::command::Command;
use super::objects::{Function, Handle, LoadError};
use super::program::Program;
use crate::error::Result;
use crate::graph::{ClosureError, Kernel, LibraryTask};
use crate::optimise::BlockLimits;
use crate::plan::Schedule;
use crate::plan::launches::{Code, FusedKernel, Fusibility};

#[derive(Default)]
pub(crate) struct Capabilities {
    pub graphs: Option<Arc<dyn NativeGraphs>>,
    pub lists: Option<Arc<dyn RecordedLists>>,
    pub fusion: Option<Arc<dyn KernelFusion>>,
    pub libraries: Option<Arc<dyn Libraries>>,
    pub precompiler: Option<Arc<dyn Precompiler>>,
}

/// The driver has graphs with exact edges, as CUDA has.
pub(crate) trait NativeGraphs: Send + Sync {
    /// Builds the graph of a schedule. A timed one uses no programmatic dependent launch.
    fn instantiate(&self, program: &Program, schedule: &Schedule, is_timed: bool)
    -> Result<Handle>;

    /// Gives tasks new arguments for the graph's later launches. After an error it must not be launched again.
    fn patch(&self, graph: &Handle, program: &Program, tasks: &[u32]) -> Result<()>;
}

/// The driver has lists that can be submitted again, as Level Zero has.
pub(crate) trait RecordedLists: Send + Sync {
    /// Makes a list that `lane` can run many times, one run at a time, in place of `old`. It takes what it
    /// needs from the program, but keeps neither its memory and kernels nor the events.
    fn record(
        &self,
        lane: &Handle,
        commands: &[Command],
        program: &Program,
        old: Option<Handle>,
    ) -> Result<Handle>;
}

/// The back end compiles a `#[kernel]`'s source, and can do so on any thread.
pub(crate) trait Precompiler: Send + Sync {
    /// Does the slow part of loading, and holds up no launch. Loading is quick while the result lives.
    fn precompile(&self, kernel: &Kernel) -> Result<Handle, LoadError>;

    /// Whether loading waits for the kernels that are running.
    fn loading_waits(&self) -> bool;

    fn block_limits(&self) -> BlockLimits;
}

/// The back end compiles kernels in which several tasks share a launch.
pub(crate) trait KernelFusion: NativeGraphs {
    fn fusibility(&self, kernel: &Kernel, function: &Function) -> Arc<Fusibility>;

    /// `functions` has one for each member that is a kernel. Returns `None` until the kernel is compiled, and as an error
    /// a reason that the plan shows.
    fn load_fused(
        &self,
        kernel: &FusedKernel,
        functions: &[Option<Function>],
        compiling: Compiling,
    ) -> Result<Option<Code>, String>;

    /// Loads what has been compiled for [`Compiling::Later`], if the device `is_idle`. Nothing is submitted meanwhile.
    fn load_compiled(&self, is_idle: &dyn Fn() -> bool);

    /// Makes the `copies` within the device's memory, pinned or not, and returns when they are done.
    /// Tuning restores its buffers with this.
    ///
    /// # Safety
    ///
    /// The ranges must be valid on this device, and nothing may use them in conflict meanwhile.
    unsafe fn copy_within(&self, copies: &[Transfer]) -> Result<()>;
}

/// The back end runs library tasks. For both methods, `ranges` are the addresses of the task's slices.
pub(crate) trait Libraries: Send + Sync {
    /// Records the task's work, and runs none of it.
    fn capture(&self, task: &LibraryTask, ranges: &[Range<u64>], is_body: bool)
    -> Result<Captured>;

    /// Calls the task's closure, and returns when its work has ended, also if it failed.
    ///
    /// # Safety
    ///
    /// `ranges` must be the task's, and no conflicting work may run meanwhile.
    unsafe fn run(
        &self,
        task: &LibraryTask,
        ranges: &[Range<u64>],
    ) -> Result<Result<(), ClosureError>>;
}

/// When a fused or specialised kernel that is not at hand is compiled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compiling {
    Now,
    /// Another thread compiles it, and only once it has been asked for often.
    Later,
}

/// A copy between two addresses.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cuda-driver"), expect(dead_code))]
pub(crate) struct Transfer {
    pub from: u64,
    pub to: u64,
    pub bytes: usize,
}

/// What came of capturing a library task.
pub(crate) enum Captured {
    As(Arc<dyn Any + Send + Sync>),
    /// Its closure appends to each list that has the task.
    Later,
    /// It cannot be captured, for this reason.
    Never(String),
    Failed(ClosureError),
}
