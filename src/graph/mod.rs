//! Tasks, the ranges that they use, and the dependencies that follow from those.

mod calls;
mod concatenation;
mod deps;
mod describe;
mod kernels;
mod layout;
mod name;
mod origin;
mod outline;
mod owner;
mod record;
mod scalar;
mod storage;
mod task;

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

pub(crate) use calls::call::{Call, Control, ControlKind};
pub use calls::control::{Branch, LoopEnd, LoopReport, Repeat, repeat, when};
pub use calls::host_closure::HostResult;
pub(crate) use calls::host_closure::{HostArg, HostTask, Loans};
pub use calls::host_task::{HostArguments, host_task};
pub(crate) use calls::library_task::{Capture, ClosureError, Library, LibraryState, LibraryTask};
pub(crate) use concatenation::{Concatenation, Newcomer};
pub(crate) use deps::dag::{Ancestry, Dag, Node};
pub use deps::dependency::{Dependency, Hazard};
pub(crate) use deps::dependency::{describe_part, first_conflict};
pub(crate) use deps::footprint::Footprint;
pub(crate) use deps::region::{Pitches, Region};
use describe::Work;
pub(crate) use kernels::abi::{Abi, DeviceArguments, Passed, Source};
pub(crate) use kernels::cells::Cells;
pub use kernels::code::{CudaCode, LevelZeroCode};
pub(crate) use kernels::code::{CudaForm, CudaImage, LevelZeroImage, LoadedFunction};
pub(crate) use kernels::effort::{DecidedBy, Effort};
pub(crate) use kernels::formula::{Arithmetic, Formula};
pub use kernels::geometry::{Extent, Geometry};
pub(crate) use kernels::geometry::{WARP, shortest_warp};
pub use kernels::host_call::HostCall;
pub(crate) use kernels::host_call::Part;
pub(crate) use kernels::kernel::Reductions;
pub use kernels::kernel::{Kernel, KernelBuilder, Parameter};
pub use kernels::launch::Launch;
pub use kernels::maps::Position;
pub(crate) use kernels::maps::{
    AccessMap, Affine, Comparison, Condition, Cover, Derivation, Derived, LaunchChecks, Launched,
    Linear, MAX_LOOP_DEPTH, Polynomial, RecentUses, Strip, Symbol, Term, ThreadBox, Touch, Use,
    absorb, common, mentioned_words, uncovered,
};
pub(crate) use kernels::recipe::{
    Base, ById, ElementType, Operand, Placement, Recipe, Register, Repetition, Route, SharedArray,
    Stage, Step, StepWork, ThreadMap,
};
pub(crate) use kernels::specialisation::{Assumptions, Specialisation};
pub(crate) use kernels::tiling;
pub use kernels::translation::Site;
pub(crate) use kernels::translation::{Translation, Variant};
pub(crate) use kernels::values::{Value, Values};
pub(crate) use layout::Layout;
pub(crate) use name::Name;
pub(crate) use origin::Origin;
pub(crate) use outline::Shape;
pub(crate) use owner::Owner;
pub use record::argument::Arg;
pub use record::param::{Param, ScalarArg};
pub use record::recorder::Scope;
pub(crate) use record::recorder::{
    capture, fail as fail_recording, is_recording, recording_device,
};
pub(crate) use record::recording::MAX_ACCESSES;
pub use record::scratch::{Scratch, scratch};
pub use record::slice::Slice;
pub(crate) use record::slice::{Span, deref_to_slice};
pub use record::slices::Slices;
pub(crate) use record::slices::{Kinds, Lender, Overwritten, Uses, for_tuples};
pub use record::transfer::{copy, fill};
pub use record::view::{
    Elements, ElementsMut, HostView, HostViewMut, Ranges, Shaped, View, ViewMut, ViewRef,
    scratch_shaped,
};
pub(crate) use record::view::{RawView, Window};
use scalar::ParamCell;
pub(crate) use scalar::ScalarBytes;
pub use scalar::{Bytes, Pack, Scalar};
pub use storage::Element;
pub(crate) use storage::{ALIGNMENT, Description, Place, Storage};
use task::ScopeRecord;
pub(crate) use task::{Access, Mode, Operation, ParamUse, Task};

use crate::error::{Result, TaskName};

/// A recorded list of tasks. It means what the tasks mean when run one after another.
///
/// [`Device::compile`](crate::Device::compile) records by itself. Record a `Graph` to look at its
/// dependencies, or to [plan](crate::Plan::new) it for a device that is not at hand.
#[derive(Default)]
pub struct Graph {
    pub(crate) tasks: Vec<Task>,
    pub(crate) accesses: Vec<Access>,
    pub(crate) scalars: Vec<u8>,
    /// Buffers, kernels and parameters are numbered in the order of their first use, so two
    /// recordings that differ only in which buffers they use have equal tasks and accesses.
    pub(crate) buffers: Vec<Arc<Storage>>,
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) calls: Vec<Call>,
    pub(crate) params: Vec<ParamCell>,
    /// They are sorted by offset.
    pub(crate) param_uses: Vec<ParamUse>,
    pub(crate) scopes: Vec<ScopeRecord>,
    pub(crate) labels: Vec<Name>,
    /// Planning gives one to a graph with scratch. A body's scratch is in that of the outermost graph.
    pub(crate) layout: Option<Arc<Layout>>,
    /// A graph has one if kernels have been fused in it, around it or in a body within it.
    pub(crate) origin: Option<Origin>,
    /// A queue's batch has each fused graph that went into it here, with the number of its first task.
    pub(crate) fused_parts: Vec<(usize, Arc<Self>)>,
    /// These sentences say why kernels were not fused. The outermost graph has those of its bodies too.
    pub(crate) obstacles: Option<Arc<[String]>>,
}

impl Graph {
    pub(crate) fn has_variables(&self) -> bool {
        self.buffers.iter().any(|buffer| buffer.description.is_variable)
    }

    /// Such a task keeps a launch of its own. A fused kernel would have a copy of the variable, and one that is
    /// launched early could find a stale constant.
    pub(crate) fn uses_variable(&self, task: &Task) -> bool {
        let mut buffers =
            self.accesses_of(task).iter().filter_map(|it| self.buffers.get(it.buffer as usize));
        buffers.any(|buffer| buffer.description.is_variable)
    }

    /// Calls `body` and collects the tasks that it launches on this thread.
    ///
    /// # Errors
    ///
    /// The first thing wrong with a task, such as a range out of bounds or a missing size. A
    /// launch on another thread is reported here only if the graph uses the same device or scratch,
    /// and otherwise by that device's next call.
    pub fn record(body: impl FnOnce()) -> Result<Self> {
        let graph = capture(Self::default(), None, None, body)?;
        graph.buffers.iter().try_for_each(|buffer| buffer.owner.take_stray())?;
        Ok(graph)
    }

    pub(crate) fn duplicate(&self) -> Self {
        Self {
            buffers: self.buffers.clone(),
            kernels: self.kernels.clone(),
            calls: self.calls.clone(),
            params: self.params.clone(),
            scopes: self.scopes.clone(),
            labels: self.labels.clone(),
            origin: self.origin.clone(),
            fused_parts: self.fused_parts.clone(),
            obstacles: self.obstacles.clone(),
            ..self.outline()
        }
    }

    /// Empties the graph and keeps its memory, for the next recording.
    pub(crate) fn clear(&mut self) {
        let Self {
            tasks,
            accesses,
            scalars,
            buffers,
            kernels,
            calls,
            params,
            param_uses,
            scopes,
            labels,
            layout,
            origin,
            fused_parts,
            obstacles,
        } = self;
        tasks.clear();
        accesses.clear();
        scalars.clear();
        buffers.clear();
        kernels.clear();
        calls.clear();
        params.clear();
        param_uses.clear();
        scopes.clear();
        labels.clear();
        fused_parts.clear();
        (*layout, *origin, *obstacles) = (None, None, None);
    }

    /// The number of tasks. It counts the fills of scratch memory, and no task of size zero. A loop or
    /// a branch is one task.
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    /// Returns whether there are no tasks.
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// The name of the task at `index`, counted in the order of recording.
    pub fn task(&self, index: usize) -> Option<TaskName> {
        self.tasks.get(index).map(|task| self.plain_name_of(task))
    }

    pub(crate) fn param_values(&self) -> Vec<ScalarBytes> {
        self.params.iter().map(|cell| cell.lock().clone()).collect()
    }

    pub(crate) fn plain_name_of(&self, task: &Task) -> TaskName {
        self.name_in_scope(self.own_name(task.operation, task.label), task.scope, task.location)
    }

    /// Returns the task's name without the scopes around it.
    pub(crate) fn own_name(&self, operation: Operation, label: u32) -> &str {
        match label.checked_sub(1) {
            Some(index) => &self.labels[index as usize],
            None => self.work(operation).name(),
        }
    }

    /// The name of a task's `index`th buffer argument.
    pub(crate) fn argument_name(&self, task: &Task, index: usize) -> String {
        self.work(task.operation).argument_name(index)
    }

    /// `None` unless the task is a launch.
    pub(crate) fn kernel_of(&self, task: &Task) -> Option<&Kernel> {
        let Operation::Kernel(kernel) = task.operation else { return None };
        Some(&self.kernels[kernel as usize])
    }

    fn work(&self, operation: Operation) -> Work<'_> {
        match operation {
            Operation::Kernel(kernel) => Work::Kernel(&self.kernels[kernel as usize]),
            Operation::Copy => Work::Copy,
            Operation::Fill => Work::Fill,
            Operation::Call(call) => Work::Call(&self.calls[call as usize]),
        }
    }

    fn name_in_scope(
        &self,
        name: &str,
        mut scope: u32,
        location: &'static Location<'static>,
    ) -> TaskName {
        let mut parts = vec![name];
        while scope != 0 {
            let record = self.scopes[scope as usize - 1];
            parts.push(record.name);
            scope = record.parent;
        }
        parts.reverse();
        TaskName::new(parts.join("/"), location)
    }

    #[inline]
    pub(crate) fn accesses_of(&self, task: &Task) -> &[Access] {
        &self.accesses[task.accesses.start as usize..task.accesses.end as usize]
    }

    /// Yields a value for each parameter of the task's `kernel`. `params` are the values of the
    /// graph's parameters.
    #[inline]
    pub(crate) fn arguments<'a>(
        &'a self,
        task: &'a Task,
        kernel: u32,
        params: &'a [ScalarBytes],
    ) -> Values<'a> {
        Values::new(self, task, &self.kernels[kernel as usize], params)
    }

    #[inline]
    pub(crate) fn scalars_of(&self, task: &Task) -> &[u8] {
        &self.scalars[task.scalars.start as usize..task.scalars.end as usize]
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("tasks", &self.tasks.len())
            .field("buffers", &self.buffers.len())
            .finish_non_exhaustive()
    }
}
