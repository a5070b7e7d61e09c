//! Tasks that are gathering, and their planning.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::barrier::Requested;
use super::options::EventMode;
use super::scratch::{BatchArenas, Borrowed};
use super::state::QueueState;
use super::submission::PlannedBatch;
use crate::backend::{Bindings, Compiling, Program, Threads, add_this_thread};
use crate::graph::{Concatenation, Graph, Newcomer, Task};
use crate::plan::{Plan, find_successions};
use crate::runtime::submit::{Receipt, Ticket};
use crate::runtime::track::{TrackerState, Usage};
use crate::telemetry::SavedSubscriber;

/// A batch of a large fixed size may well go out half empty.
const MAX_RESERVED_TASKS: usize = 256;
/// In host-bound mode, a batch that will be full within so many more looks is left to fill.
const LOOKS_TO_FILL: usize = 4;

pub(crate) struct OpenBatch {
    pub(super) queue: Arc<QueueState>,
    tasks: Concatenation,
    bindings: Bindings,
    pub arenas: BatchArenas,
    authors: Threads,
    /// A barrier seals the batch, so only those ahead of its first task concern it.
    pub barriers: Requested,
    receipt: Arc<Receipt>,
    /// So many tasks fill it.
    size: usize,
    is_host_bound: bool,
    len_at_last_look: Cell<usize>,
    pub(super) subscriber: SavedSubscriber,
}

impl OpenBatch {
    pub(super) fn new(queue: &Arc<QueueState>) -> Self {
        let mut gathering = queue.gathering.lock();
        let (barriers, size) = (std::mem::take(&mut gathering.barriers), gathering.size.tasks());
        let is_host_bound = gathering.size.is_host_bound();
        drop(gathering);
        Self {
            queue: queue.clone(),
            tasks: Concatenation::with_room_for(size.min(MAX_RESERVED_TASKS)),
            bindings: Bindings::default(),
            arenas: BatchArenas::default(),
            authors: Threads::new(),
            barriers,
            receipt: Arc::default(),
            size,
            is_host_bound,
            len_at_last_look: Cell::new(0),
            subscriber: SavedSubscriber::of_this_thread(),
        }
    }

    pub fn graph(&self) -> &Graph {
        &self.tasks.graph
    }

    pub(super) fn is_full(&self) -> bool {
        self.graph().len() >= self.size || self.graph().is_at_a_limit()
    }

    pub(super) fn is_host_bound(&self) -> bool {
        self.is_host_bound
    }

    pub fn receipt(&self) -> &Arc<Receipt> {
        &self.receipt
    }

    pub(super) fn append(
        &mut self,
        graph: &Arc<Graph>,
        mut bindings: Bindings,
        borrowed: Option<Borrowed>,
    ) -> Ticket {
        let next_task = self.graph().len() + graph.len();
        add_this_thread(&mut self.authors);
        let arena_start = borrowed.map_or(0, |borrowed| self.arenas.add(borrowed, next_task));
        let tasks = self.tasks.append(graph, arena_start, |newcomer| match newcomer {
            Newcomer::Buffer(buffer) => self.bindings.addresses.push(bindings.addresses[buffer]),
            Newcomer::Kernel(kernel) => {
                self.bindings.functions.push(bindings.functions[kernel].take())
            }
        });
        Ticket::Tasks { queue: self.queue.id, receipt: self.receipt.clone(), tasks }
    }

    /// Returns whether gathering more would leave a lane idle that could be running these tasks.
    pub fn would_start(&self, tracker: &TrackerState) -> bool {
        let (lanes, graph) = (&self.queue.timelines, self.graph());
        let growth = graph.len() - self.len_at_last_look.replace(graph.len());
        let is_new = growth == graph.len();
        if self.is_host_bound && (is_new || graph.len() + LOOKS_TO_FILL * growth >= self.size) {
            return false;
        }
        let idle: SmallVec<[_; 8]> = lanes
            .iter()
            .zip(&self.queue.kinds)
            .filter(|&(&lane, _)| tracker.latest(lane).is_none())
            .map(|(_, &kind)| kind)
            .collect();
        let has_a_lane = |task: &Task| idle.contains(&self.queue.target.lane_for(graph, task));
        let is_free = |task: &Task| {
            let mut in_flight = lanes.iter().flat_map(|&lane| tracker.on(lane).rev());
            !in_flight.any(|work| {
                work.usage.footprint.conflicts_with_accesses(graph, graph.accesses_of(task))
            })
        };
        // While tasks keep coming, a part that could start is not worth cutting the batch short.
        let could_start = || {
            !self.barriers.after_all
                && if growth == 0 {
                    graph.tasks.iter().any(|task| has_a_lane(task) && is_free(task))
                } else {
                    graph.tasks.iter().all(|task| has_a_lane(task) && is_free(task))
                }
        };
        self.queue.sealed_count.load(Ordering::Relaxed) == 0
            && (idle.len() == lanes.len() || (!idle.is_empty() && could_start()))
    }

    pub(super) fn plan(self) -> PlannedBatch {
        let OpenBatch {
            queue,
            mut tasks,
            bindings,
            arenas,
            authors,
            barriers,
            receipt,
            subscriber,
            ..
        } = self;
        find_successions(&mut tasks.graph);
        let graph = Arc::new(tasks.graph);
        let mut plan = Plan::for_kernels(graph.clone(), &queue.target, &|_| None);
        // A task's own event or time needs a launch of its own.
        if queue.options.events == EventMode::BatchEnd && !queue.options.timing {
            queue.fusing.fuse(&mut plan, None, Compiling::Later);
        }
        let schedule = &plan.schedule;
        queue.batches_per_plan.store(schedule.batches.len(), Ordering::Relaxed);
        let usage = |number| Usage::of_batch(&graph, schedule, number);
        let usages = (0..schedule.batches.len()).map(usage).collect();
        let violation = queue.options.check.then(|| plan.check().err()).flatten();
        let program = Arc::new(Program::new(graph, Arc::new(bindings), Vec::new()));
        let arenas = Arc::new(arenas);
        PlannedBatch {
            authors,
            queue,
            program,
            plan,
            usages,
            arenas,
            barriers,
            receipt,
            violation,
            subscriber,
        }
    }
}
