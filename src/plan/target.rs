//! What the planner is told about a device.

use crate::graph::{Graph, Operation, Task};

/// What a device can do, as plain data. [`Device::target`](crate::Device::target) describes a real
/// one; the constructors describe one that need not be at hand.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub(crate) lanes: Lanes,
    pub(crate) early_launch: Option<EarlyLaunch>,
    pub(crate) costs: Costs,
    /// The graph is a stretch of a queue: more work follows it, and its batches complete one by one.
    pub(crate) open_ended: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lanes {
    /// Each step starts when the one before it has ended.
    InOrder(usize),
    /// Steps start in order; only barriers and events wait for ends.
    OutOfOrder(usize),
    /// The device takes a whole graph as one batch, and its lanes are free chains of edges.
    NativeGraph,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct EarlyLaunch {
    pub resident_threads: f32,
}

/// In microseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Costs {
    pub task: f32,
    pub thread: f32,
    pub byte: f32,
    /// Of a wait for another lane.
    pub wait: f32,
    /// In a queue, where each wait also cuts a batch, lighter tasks are not worth any.
    pub worth_a_wait: f32,
}

impl Costs {
    pub const GPU: Self =
        Self { task: 1.0, thread: 4e-6, byte: 1e-6, wait: 1.5, worth_a_wait: 10.0 };
}

impl Target {
    /// The most lanes that a target with a fixed number of them has.
    pub const MAX_LANES: usize = 64;

    fn new(lanes: Lanes) -> Self {
        Self { lanes, early_launch: None, costs: Costs::GPU, open_ended: false }
    }

    /// Lanes that run their tasks one after another, as CUDA streams do. `lanes` is clamped to
    /// `1..=MAX_LANES`.
    pub fn in_order(lanes: usize) -> Self {
        Self::new(Lanes::InOrder(lanes.clamp(1, Self::MAX_LANES)))
    }

    /// Lanes whose tasks overlap unless a barrier parts them, as Level Zero command lists do.
    /// `lanes` is clamped to `1..=MAX_LANES`.
    pub fn out_of_order(lanes: usize) -> Self {
        Self::new(Lanes::OutOfOrder(lanes.clamp(1, Self::MAX_LANES)))
    }

    /// A device that takes a whole graph with exact edges, as CUDA does.
    pub fn native_graph() -> Self {
        Self::new(Lanes::NativeGraph)
    }

    /// Lets a kernel be launched while the one before it still runs, on a device that holds
    /// `resident_threads` at once.
    #[must_use]
    pub fn with_early_launch(mut self, resident_threads: usize) -> Self {
        self.early_launch = Some(EarlyLaunch { resident_threads: resident_threads as f32 });
        self
    }

    /// For a queue with this many lanes on the same device.
    pub(crate) fn for_queue(&self, lanes: usize) -> Self {
        let lanes =
            if self.keeps_order() { Lanes::InOrder(lanes) } else { Lanes::OutOfOrder(lanes) };
        Self { lanes, early_launch: None, costs: self.costs, open_ended: true }
    }

    /// Whether a lane's work starts only when its earlier work has ended.
    pub(crate) fn keeps_order(&self) -> bool {
        !matches!(self.lanes, Lanes::OutOfOrder(_))
    }

    /// Always positive, so that a task is more critical than whatever waits for it.
    pub(super) fn cost(&self, graph: &Graph, task: &Task) -> f32 {
        match task.operation {
            _ if task.cost > 0.0 => task.cost,
            Operation::Kernel(_) => {
                (self.costs.task + self.costs.thread * task.geometry.thread_count()).min(f32::MAX)
            }
            Operation::Copy | Operation::Fill => {
                self.costs.task + self.costs.byte * graph.accesses_of(task)[0].range().len() as f32
            }
        }
    }
}
