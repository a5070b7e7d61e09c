//! What the planner is told about a device.

use crate::graph::{Access, Call, Graph, Operation, Place, Task};

/// A smaller copy ends sooner than its event would reach another lane.
const SMALLEST_TRANSFER: usize = 64 << 10;

/// A guess at a host task or a loop, in microseconds. It is long, so that they spread over lanes.
const CALL_COST: f32 = 1000.0;

/// What a device can do, as plain data. [`Device::target`](crate::Device::target) describes a real
/// one; the constructors describe one that need not be at hand.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub(crate) lanes: Lanes,
    /// Further lanes, which can only copy.
    pub(crate) copy_lanes: usize,
    /// A device with programmatic dependent launch (PDL) holds this many threads at once.
    pub(crate) pdl: Option<f32>,
    /// Only a device that can fuse launches has these figures.
    pub(crate) hardware: Option<Hardware>,
    pub(crate) costs: Costs,
    /// The graph is a stretch of a queue: more work follows it, and its batches complete one by one.
    pub(crate) open_ended: bool,
    /// Loops and branches need no help from the host.
    pub(crate) has_control: bool,
    /// It spreads one `#[kernel]`, copy or fill over all its cores, and tiles those that follow one another.
    pub(crate) divides_tasks: bool,
    /// A queue's target keeps the device's own here.
    pub(crate) device: Option<Box<Self>>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LaneKind {
    Compute,
    Copy,
    /// It stands still while the host does a call, and so takes nothing else.
    Host,
}

/// The limits and times on which the fusion of launches rests. Times are in microseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Hardware {
    pub multiprocessors: u32,
    pub threads_per_sm: u32,
    pub registers_per_sm: u32,
    pub threads_per_block: u32,
    pub barriers_per_block: u32,
    /// Beyond this a launch has to opt in, and an SM holds few blocks.
    pub shared_bytes_per_block: u32,
    pub blocks_per_cluster: u32,
    /// This limits a fused kernel's table. It is at least 4 KiB.
    pub parameter_bytes: u32,
    /// The system ends a kernel that runs for seconds, as it does beside a display.
    pub has_watchdog: bool,
    /// One warp rarely issues instructions faster.
    pub instruction: f32,
    /// A launch starts this long after its last parent has ended.
    pub launch: f32,
    pub pdl_launch: f32,
    /// A native graph starts launches no faster, on however many branches.
    pub launch_interval: f64,
    /// A worker takes this long to go on to its next block.
    pub next_block: f32,
    pub cluster_barrier: f32,
    /// An iteration of a conditional node costs this much more than one within a kernel.
    pub conditional_iteration: f64,
}

/// The planner's estimates, in microseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Costs {
    pub task: f32,
    pub thread: f32,
    pub byte: f32,
    /// A wait for another lane costs this much.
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

    /// A plan or a queue has this many, besides the device's own lanes.
    pub(crate) const HOST_LANES: usize = 4;

    fn new(lanes: Lanes) -> Self {
        Self {
            lanes,
            copy_lanes: 0,
            pdl: None,
            hardware: None,
            costs: Costs::GPU,
            open_ended: false,
            has_control: false,
            divides_tasks: false,
            device: None,
        }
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

    /// A device that takes a whole graph with exact edges, loops and branches, as CUDA does.
    pub fn native_graph() -> Self {
        Self { has_control: true, ..Self::new(Lanes::NativeGraph) }
    }

    /// Adds lanes that can only copy, as many as `MAX_LANES` leaves room for. They take the copies of
    /// 64 KiB or more to and from host buffers. A native graph has no use for them.
    #[must_use]
    pub fn with_copy_lanes(mut self, lanes: usize) -> Self {
        if let Lanes::InOrder(compute) | Lanes::OutOfOrder(compute) = self.lanes {
            self.copy_lanes = lanes.min(Self::MAX_LANES - compute);
        }
        self
    }

    /// Adds programmatic dependent launch (PDL), which launches a kernel while the one before it
    /// still runs, on a device that holds `resident_threads` at once.
    #[must_use]
    pub fn with_early_launch(mut self, resident_threads: usize) -> Self {
        self.pdl = Some(resident_threads as f32);
        self
    }

    /// Lets tasks share launches.
    pub(crate) fn with_fusion(self, hardware: Hardware) -> Self {
        Self { hardware: Some(hardware), ..self }
    }

    /// Describes a queue with this many compute lanes on the same device.
    pub(crate) fn for_queue(&self, lanes: usize) -> Self {
        let lanes =
            if self.keeps_order() { Lanes::InOrder(lanes) } else { Lanes::OutOfOrder(lanes) };
        let (costs, has_control, device) =
            (self.costs, self.has_control, Some(self.clone().into()));
        Self { costs, open_ended: true, has_control, device, ..Self::new(lanes) }
            .with_copy_lanes(self.copy_lanes)
    }

    /// Returns the target for which the bodies of loops and branches are planned.
    pub(crate) fn for_bodies(&self) -> &Self {
        self.device.as_deref().unwrap_or(self)
    }

    /// Returns whether the host has to do `call`.
    pub(crate) fn leaves_to_host(&self, call: &Call) -> bool {
        !call.can_stay_on_device() || (call.control().is_some() && !self.has_control)
    }

    /// Returns whether a lane's work starts only when its earlier work has ended.
    pub(crate) fn keeps_order(&self) -> bool {
        !matches!(self.lanes, Lanes::OutOfOrder(_))
    }

    /// The kind of lane that takes `task`.
    pub(crate) fn lane_for(&self, graph: &Graph, task: &Task) -> LaneKind {
        if graph.call_of(task).is_some_and(|call| self.leaves_to_host(call)) {
            return LaneKind::Host;
        }
        let is_transfer = |side: &Access| {
            side.region().bytes() >= SMALLEST_TRANSFER
                && graph.buffers[side.buffer as usize].description.place == Place::Pinned
        };
        let suits_a_copy_lane = self.copy_lanes > 0
            && task.operation == Operation::Copy
            && graph.accesses_of(task).iter().any(is_transfer);
        if suits_a_copy_lane { LaneKind::Copy } else { LaneKind::Compute }
    }

    /// The cost is always positive, so that a task is more critical than whatever waits for it.
    pub(crate) fn cost(&self, graph: &Graph, task: &Task) -> f32 {
        match task.operation {
            _ if task.cost > 0.0 => task.cost,
            Operation::Kernel(_) => {
                (self.costs.task + self.costs.thread * task.geometry.thread_count()).min(f32::MAX)
            }
            Operation::Call(_) => CALL_COST,
            Operation::Copy | Operation::Fill => {
                self.costs.task
                    + self.costs.byte * graph.accesses_of(task)[0].region().bytes() as f32
            }
        }
    }
}
