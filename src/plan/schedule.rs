//! The flat form of a plan: what back ends execute and the checker proves.

use std::ops::Range;
use std::sync::Arc;

use super::launches::Fused;
use super::{LaneKind, Start};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EventId(pub u32);

impl EventId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Visibility {
    Device,
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Task(u32),
    /// It ends after everything before it on its lane, and before anything after it starts.
    Barrier,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub action: Action,
    pub lane: u32,
    /// The step starts once these of the schedule's waits are signalled.
    pub waits: Range<u32>,
    /// The step signals this when it ends.
    pub signal: Option<EventId>,
    pub start: Start,
}

/// One submission. Only a native graph has steps of several lanes.
#[derive(Clone, Debug)]
pub(crate) struct Batch {
    pub steps: Range<usize>,
    /// This is signalled when everything so far on the batch's lanes has ended.
    pub completion: Option<EventId>,
    /// What runs in place of the steps, unless each task is to be timed. It begins after all their
    /// waits for other batches, and their signals follow its end.
    pub fused: Option<Arc<Fused>>,
}

impl Batch {
    pub fn of(steps: Range<usize>) -> Self {
        Self { steps, completion: None, fused: None }
    }

    /// How many of its tasks run in fused kernels.
    pub fn fused_tasks(&self) -> usize {
        let launches = self.fused.iter().flat_map(|fused| &fused.launches);
        launches
            .filter(|launch| launch.kernel.is_some())
            .map(|launch| launch.assignments.len())
            .sum()
    }
}

/// Batches are in the order of submission, and no step waits for a later one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Schedule {
    pub batches: Vec<Batch>,
    pub steps: Vec<Step>,
    pub waits: Vec<EventId>,
    pub events: Vec<Visibility>,
    /// Each lane has a kind.
    pub lanes: Vec<LaneKind>,
    /// The host may tile the tasks that follow one another on a lane.
    pub may_tile: bool,
}

impl Schedule {
    #[inline]
    pub fn waits_of(&self, step: &Step) -> &[EventId] {
        &self.waits[step.waits.start as usize..step.waits.end as usize]
    }

    pub fn steps_of(&self, batch: &Batch) -> &[Step] {
        &self.steps[batch.steps.clone()]
    }

    /// The schedule must be one batch.
    pub fn fused(&self) -> Option<&Arc<Fused>> {
        if let [batch] = &self.batches[..] { batch.fused.as_ref() } else { None }
    }

    /// The batch must not be a native graph.
    pub fn lane_of(&self, batch: &Batch) -> usize {
        self.steps[batch.steps.start].lane as usize
    }

    pub fn tasks_of(&self, batch: &Batch) -> impl Iterator<Item = u32> {
        self.steps_of(batch).iter().filter_map(|step| match step.action {
            Action::Task(task) => Some(task),
            Action::Barrier => None,
        })
    }

    /// Counts the launches with PDL in a run that times no task.
    pub fn early_launches(&self) -> usize {
        let of_batch = |batch: &Batch| match &batch.fused {
            Some(fused) => fused.launches.iter().filter(|it| it.start != Start::Ordinary).count(),
            None => self.steps_of(batch).iter().filter(|it| it.start != Start::Ordinary).count(),
        };
        self.batches.iter().map(of_batch).sum()
    }

    /// Returns the number of each task's batch.
    pub fn batch_by_task(&self, task_count: usize) -> Vec<u32> {
        let mut numbers = vec![0; task_count];
        for (number, batch) in (0..).zip(&self.batches) {
            self.tasks_of(batch).for_each(|task| numbers[task as usize] = number);
        }
        numbers
    }

    pub(super) fn new_event(&mut self, visibility: Visibility) -> EventId {
        self.events.push(visibility);
        EventId(self.events.len() as u32 - 1)
    }
}
