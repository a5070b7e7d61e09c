//! The flat form of a fused batch: what a back end builds and the checker proves.
//!
//! A fused kernel's one parameter is a table. After its header each task has a row, which is a header
//! and the task's arguments. A persistent kernel's table ends with a `u16` for each worker in each
//! round, and in one spare round.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::{Member, WorkerBlocks, size_of_launch};
use crate::graph::{Dag, Graph, Operation, Task};
use crate::plan::Start;

pub(crate) const TABLE_HEADER_BYTES: u32 = 64;
pub(crate) const ROW_HEADER_BYTES: u32 = 16;

/// A back end's fused kernel.
pub(crate) type Code = Arc<dyn Any + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// Horizontal fusion: the tasks are independent, and have blocks of one shape. Each block of the
    /// launch runs one block of a task.
    Horizontal,
    /// A persistent kernel: it runs stages of independent tasks, with a barrier after each.
    Persistent(WorkerBlocks),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FusedKernel {
    pub form: Form,
    /// They are in ascending order.
    pub members: Vec<Member>,
    pub table_bytes: u32,
}

impl Form {
    /// How many tasks' blocks one real block runs at once.
    pub fn workers_per_block(self) -> u32 {
        if let Self::Persistent(workers) = self { workers.per_block } else { 1 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Launch {
    /// These index the batch's assignments. A join has none.
    pub assignments: Range<u32>,
    /// This indexes the batch's kernels. It is `None` for a join, and for a task that goes alone.
    pub kernel: Option<u32>,
    pub start: Start,
    /// Where the rows end in the table.
    pub rows_end: u32,
    /// A task with more blocks than this needs another plan.
    pub max_blocks: u32,
}

/// A task's place in its launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Assignment {
    pub task: u32,
    pub launch: u32,
    /// Where its row begins in the table.
    pub row: u16,
    /// In a persistent kernel, these rise from task to task, and a round belongs to one stage.
    pub stage: u16,
    pub round: u16,
    /// These workers divide the task's blocks among them.
    pub first_worker: u8,
    pub workers: u8,
}

#[derive(Debug, Default)]
pub(crate) struct Fused {
    /// No launch waits for a later one.
    pub launches: Vec<Launch>,
    /// Its nodes are the launches.
    pub order: Dag,
    pub assignments: Vec<Assignment>,
    /// This sorts the assignments by their tasks.
    pub by_task: Vec<u32>,
    pub kernels: Vec<FusedKernel>,
    /// Each of the `kernels` has its code here.
    pub code: Vec<Code>,
    /// Each of the graph's kernels has an entry.
    pub static_shared_bytes: Vec<u32>,
    /// The workers of one block divide this among them.
    pub max_shared_bytes: u32,
    /// It is one persistent kernel that may run all the iterations of a loop whose body it is.
    pub runs_iterations: bool,
}

impl Fused {
    pub fn assignments_of(&self, launch: &Launch) -> &[Assignment] {
        &self.assignments[launch.assignments.start as usize..launch.assignments.end as usize]
    }

    pub fn kernel_of(&self, launch: &Launch) -> Option<&FusedKernel> {
        launch.kernel.map(|kernel| &self.kernels[kernel as usize])
    }

    pub fn form_of(&self, launch: &Launch) -> Option<Form> {
        self.kernel_of(launch).map(|kernel| kernel.form)
    }

    /// Joins do not count.
    pub fn launch_count(&self) -> usize {
        self.launches.iter().filter(|launch| !launch.assignments.is_empty()).count()
    }

    /// Returns `None` for a task of another batch.
    #[inline]
    pub fn assignment_of(&self, task: u32) -> Option<&Assignment> {
        let assignment = |&number: &u32| &self.assignments[number as usize];
        let guess = self
            .by_task
            .get(task as usize)
            .map(assignment)
            .filter(|assignment| assignment.task == task);
        guess.or_else(|| {
            let found = self.by_task.binary_search_by_key(&task, |number| assignment(number).task);
            found.ok().map(|position| assignment(&self.by_task[position]))
        })
    }

    /// Returns whether the task with this number may become what it is in `graph`, where it runs the same kernel.
    pub fn allows(&self, graph: &Graph, number: u32) -> bool {
        let task = &graph.tasks[number as usize];
        let Some(assignment) = self.assignment_of(number) else { return true };
        let launch = &self.launches[assignment.launch as usize];
        self.kernel_of(launch).is_none_or(|kernel| {
            size_of_launch(graph, task).block_count() <= launch.max_blocks.into()
                && Member::of(graph, task).is_some_and(|member| kernel.members.contains(&member))
                && self.shared_bytes_of(task)
                    <= self.max_shared_bytes / kernel.form.workers_per_block()
        })
    }

    /// The shared memory that a worker needs for a block of `task`.
    #[inline]
    pub fn shared_bytes_of(&self, task: &Task) -> u32 {
        let Operation::Kernel(kernel) = task.operation else { return 0 };
        let own = self.static_shared_bytes[kernel as usize];
        WorkerBlocks::stride_for(
            own.saturating_add(task.geometry.shared_bytes).min(2 * self.max_shared_bytes),
        )
    }

    /// Returns whether the two launch the same.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.launches, &self.assignments, &self.kernels)
            == (&other.launches, &other.assignments, &other.kernels)
    }
}
