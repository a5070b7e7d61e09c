//! Tasks that are neither kernels, copies nor fills.

use std::ops::Range;
use std::sync::Arc;

use super::host_closure::HostTask;
use crate::graph::{Access, Graph, LibraryTask, Operation, ScalarBytes, Task};

#[derive(Clone)]
pub(crate) enum Call {
    /// Its accesses and scalars are its arguments.
    Host(Arc<HostTask>),
    Library(Arc<LibraryTask>),
    Control(Control),
}

/// A loop or a branch. Its accesses are the flag, the report and then the body's. Its scalars are the
/// cap on iterations, and then the body's parameters.
#[derive(Clone)]
pub(crate) struct Control {
    pub kind: ControlKind,
    pub body: Arc<Graph>,
}

/// A branch is a loop with a cap of one iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ControlKind {
    Repeat,
    When,
    Otherwise,
}

impl ControlKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Repeat => "repeat",
            Self::When => "when",
            Self::Otherwise => "otherwise",
        }
    }

    /// Returns whether an iteration needs the flag to be zero.
    pub fn is_negated(self) -> bool {
        self == Self::Otherwise
    }
}

impl Call {
    pub fn name(&self) -> &str {
        match self {
            Self::Host(task) => &task.name,
            Self::Library(task) => &task.name,
            Self::Control(control) => control.kind.name(),
        }
    }

    pub fn control(&self) -> Option<&Control> {
        match self {
            Self::Control(control) => Some(control),
            Self::Host(_) | Self::Library(_) => None,
        }
    }

    /// Returns whether one plan can serve both, if their bodies allow it.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Host(_), Self::Host(_)) => true,
            (Self::Library(ours), Self::Library(theirs)) => {
                Arc::ptr_eq(&ours.library, &theirs.library)
            }
            (Self::Control(ours), Self::Control(theirs)) => ours.kind == theirs.kind,
            _ => false,
        }
    }

    /// Returns whether a device that has loops of its own can do it without the host.
    pub fn can_stay_on_device(&self) -> bool {
        match self {
            Self::Host(_) => false,
            Self::Library(task) => !task.is_between_batches(),
            Self::Control(control) => control.body.calls.iter().all(Self::can_stay_on_device),
        }
    }
}

impl Graph {
    #[inline]
    pub(crate) fn call_of(&self, task: &Task) -> Option<&Call> {
        match task.operation {
            Operation::Call(call) => Some(&self.calls[call as usize]),
            _ => None,
        }
    }

    /// The loops and branches with their tasks' numbers, in the order of those.
    pub(crate) fn controls(&self) -> impl Iterator<Item = (u32, &Control)> {
        let candidates = if self.calls.is_empty() { &[] } else { &self.tasks[..] };
        (0..)
            .zip(candidates)
            .filter_map(|(number, task)| Some((number, self.call_of(task)?.control()?)))
    }

    /// The library tasks with their numbers, in the order of those.
    pub(crate) fn library_tasks(&self) -> impl Iterator<Item = (u32, &Arc<LibraryTask>)> {
        let candidates = if self.calls.is_empty() { &[] } else { &self.tasks[..] };
        (0..).zip(candidates).filter_map(|(number, task)| match self.call_of(task)? {
            Call::Library(library_task) => Some((number, library_task)),
            _ => None,
        })
    }

    /// Their closures may do anything, so each new recording counts as a change to them.
    pub(crate) fn captured_tasks(&self) -> impl Iterator<Item = u32> {
        self.library_tasks().filter(|(_, task)| !task.is_between_batches()).map(|it| it.0)
    }

    /// Says which library tasks are captured, in bodies too. A plan serves one such pattern.
    pub(crate) fn captures(&self) -> Vec<bool> {
        let own = self.library_tasks().map(|(_, task)| !task.is_between_batches());
        own.chain(self.controls().flat_map(|(_, control)| control.body.captures())).collect()
    }

    /// Finds where the slices of a library task lie, given each buffer's address.
    pub(crate) fn library_ranges(&self, task: &Task, addresses: &[u64]) -> Vec<Range<u64>> {
        let [slices @ .., _order] = self.accesses_of(task) else {
            unreachable!("a library task has its library's word")
        };
        let range = |access: &Access| {
            let base = addresses[access.buffer as usize];
            base + access.start as u64..base + access.end as u64
        };
        slices.iter().map(range).collect()
    }

    /// Returns whether `holds` is true of this graph, or of a body at any depth.
    pub(crate) fn any_within(&self, holds: &impl Fn(&Self) -> bool) -> bool {
        holds(self) || self.controls().any(|(_, control)| control.body.any_within(holds))
    }

    /// The tasks of this graph and of the bodies within it.
    pub(crate) fn len_within(&self) -> usize {
        self.len() + self.controls().map(|(_, control)| control.body.len_within()).sum::<usize>()
    }

    /// Counts a graph's own tasks first, and then those within each body in turn.
    pub(crate) fn task_within(&self, number: usize) -> Option<(&Self, &Task)> {
        let Some(mut number) = number.checked_sub(self.len()) else {
            return Some((self, &self.tasks[number]));
        };
        for (_, Control { body, .. }) in self.controls() {
            match number.checked_sub(body.len_within()) {
                Some(rest) => number = rest,
                None => return body.task_within(number),
            }
        }
        None
    }

    /// A task's scalars, with `params` in the places of its parameters.
    pub(crate) fn scalars_with(&self, task: &Task, params: &[ScalarBytes]) -> ScalarBytes {
        let mut scalars = ScalarBytes::from_slice(self.scalars_of(task));
        let first = self.param_uses.partition_point(|used| used.offset < task.scalars.start);
        let uses = self.param_uses[first..].iter();
        for used in uses.take_while(|used| used.offset < task.scalars.end) {
            let (offset, value) = (used.offset - task.scalars.start, used.value(params));
            scalars[offset as usize..][..value.len()].copy_from_slice(value);
        }
        scalars
    }

    /// The cap of a loop or branch, and the values of its body's parameters.
    pub(crate) fn control_values(
        &self,
        task: &Task,
        body: &Self,
        params: &[ScalarBytes],
    ) -> (u32, Vec<ScalarBytes>) {
        let scalars = self.scalars_with(task, params);
        let (cap, mut rest) = scalars.split_at(size_of::<u32>());
        let mut values = body.param_values();
        for value in &mut values {
            let own;
            (own, rest) = rest.split_at(value.len());
            value.copy_from_slice(own);
        }
        (bytemuck::pod_read_unaligned(cap), values)
    }
}
