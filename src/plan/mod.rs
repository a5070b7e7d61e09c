//! The planner: pure passes from a graph to lanes, batches, barriers and events.

#![forbid(unsafe_code)]

mod arena;
mod batches;
mod calls;
mod counts;
mod critical_path;
mod explain;
mod guard;
mod lanes;
pub(crate) mod launches;
mod light_groups;
mod one_lane;
mod pdl;
mod print;
mod reduce;
mod schedule;
mod start;
mod synchronise;
mod target;

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashSet;

pub(crate) use arena::{Terms, find_successions, lay_out};
pub use counts::Counts;
pub use explain::Explanation;
pub(crate) use guard::Revision;
use guard::Room;
pub(crate) use launches::Depth;
pub use launches::Fusion;
pub(crate) use schedule::{Action, Batch, EventId, Schedule, Step, Visibility};
pub(crate) use start::{CanWait, Start};
pub use target::Target;
pub(crate) use target::{Costs, Hardware, LaneKind, Lanes};

use crate::graph::{Dag, Graph, Kernel, Node, Operation, Origin};
use crate::serial::Serial;

static PLANS: Serial = Serial::new();

/// How a graph runs on a device: which lane each task takes, what waits for what, and what is
/// submitted together. Its `Display` lists every step.
pub struct Plan {
    /// Traces know the plan by this number.
    pub(crate) id: u64,
    pub(crate) graph: Arc<Graph>,
    pub(crate) target: Target,
    pub(crate) schedule: Arc<Schedule>,
    /// Its loops and branches have these plans, in their order.
    pub(crate) bodies: Vec<Self>,
    /// How its batches were fused, and what kept kernels or batches from that.
    fusion: Fusion,
    pub(crate) refusals: Vec<launches::Refusal>,
    basis: launches::Basis,
    dag: Dag,
    /// The tasks of a fused kernel count as one here.
    pub(crate) counts: Counts,
    room: Room,
}

impl Plan {
    /// `can_wait` says whether a kernel's loaded code supports PDL.
    pub(crate) fn for_kernels(
        graph: Arc<Graph>,
        target: &Target,
        can_wait: &dyn Fn(&Kernel) -> Option<CanWait>,
    ) -> Self {
        let _span =
            tracing::debug_span!(target: "kernweave::plan", "plan", tasks = graph.len()).entered();
        let dag = arena::with_successions(&graph, Dag::infer(&graph));
        let reduced = reduce::reduce(&dag);
        let reduced = reduced.as_ref().unwrap_or(&dag);
        let mut path = critical_path::measure(&graph, reduced, target);
        let needs_host = graph.calls.iter().any(|call| target.leaves_to_host(call));
        let is_hosts =
            |task: u32| target.lane_for(&graph, &graph.tasks[task as usize]) == LaneKind::Host;
        let mut schedule;
        match target.lanes {
            Lanes::NativeGraph => {
                schedule = synchronise::exact_edges(reduced, &lanes::chains(reduced, &path));
                if needs_host {
                    schedule = schedule.cut_around(is_hosts);
                } else {
                    batches::single(&mut schedule);
                }
            }
            Lanes::InOrder(available) | Lanes::OutOfOrder(available) => {
                let mut available = [available, target.copy_lanes, 0];
                if target.divides_tasks && one_lane::serves(&graph, &path) {
                    available[LaneKind::Compute as usize] = 1;
                    path.by_urgency.sort_unstable();
                }
                if needs_host {
                    available = calls::with_host_lanes(available);
                    calls::put_dependents_last(&mut path.by_urgency, reduced, is_hosts);
                }
                let groups = target
                    .open_ended
                    .then(|| light_groups::find(reduced, &path.costs, target.costs.worth_a_wait));
                let kind_of = |node| match reduced.node(node) {
                    Node::Task(task) => target.lane_for(&graph, &graph.tasks[task as usize]),
                    Node::Join => LaneKind::Compute,
                };
                let placement = lanes::earliest_start(
                    reduced,
                    &path,
                    available,
                    kind_of,
                    target.costs.wait.into(),
                    groups.as_deref(),
                );
                schedule = synchronise::min_waits(reduced, &placement, &path.by_urgency, target);
                batches::by_lane(&mut schedule);
            }
        }
        batches::signal_host(&mut schedule, target.open_ended);
        if let Some(resident_threads) = target.pdl {
            let parallelism = graph.len() as f32 / path.depth.max(1) as f32;
            let can_wait: Vec<_> = graph.kernels.iter().map(can_wait).collect();
            let is_native = target.lanes == Lanes::NativeGraph;
            pdl::mark(&mut schedule, (&graph, is_native), resident_threads, &can_wait, parallelism);
        }

        let host_events =
            schedule.batches.iter().filter(|batch| batch.completion.is_some()).count();
        let counts = Counts {
            tasks: graph.len(),
            edges: dag.edge_count(),
            needed_edges: reduced.edge_count(),
            depth: path.depth,
            lanes: schedule.lanes.len(),
            batches: schedule.batches.len(),
            barriers: schedule.steps.len() - graph.len(),
            waits: schedule.waits.len(),
            device_events: schedule.events.len() - host_events,
            host_events,
            early_launches: schedule.early_launches(),
            launches: graph.len(),
            fused_tasks: 0,
            scratch_bytes: graph.scratch_bytes(),
            work_us: path.costs.iter().map(|&cost| f64::from(cost)).sum(),
            critical_path_us: path.length,
        };
        // Traces name a body after its outer plan, so that is numbered first.
        let id = PLANS.next();
        let bodies = graph
            .controls()
            .map(|(_, control)| {
                Self::for_kernels(control.body.clone(), target.for_bodies(), can_wait)
            })
            .collect();
        Self {
            id,
            bodies,
            graph,
            target: target.clone(),
            schedule: Arc::new(schedule),
            fusion: Fusion::OFF,
            refusals: Vec::new(),
            basis: <_>::default(),
            dag,
            counts,
            room: Room::default(),
        }
    }

    /// Lets the host tile its tasks, and those of its bodies.
    pub(crate) fn allow_tiling(&mut self) {
        Arc::make_mut(&mut self.schedule).may_tile = true;
        self.bodies.iter_mut().for_each(Self::allow_tiling);
    }

    /// Shows `look` the dependencies, less those that others imply.
    pub(crate) fn with_needed_edges(&self, look: impl FnOnce(&Dag)) {
        let has_others = self.counts.needed_edges < self.counts.edges;
        let reduced = has_others.then(|| reduce::reduce(&self.dag)).flatten();
        look(reduced.as_ref().unwrap_or(&self.dag));
    }

    /// The graph that this plan runs, as it was recorded.
    pub fn graph(&self) -> &Graph {
        self.graph.recorded()
    }

    /// How its tasks were chosen to be fused.
    pub fn fusion(&self) -> Fusion {
        self.fusion
    }

    /// The kernels that have been made of several tasks, those in loops and branches too. Each has its
    /// [source](Kernel::cuda_source). Only the plan may launch them.
    pub fn fused_kernels(&self) -> Vec<&Kernel> {
        let own = self.graph.tasks.iter().filter_map(|task| match task.operation {
            Operation::Kernel(kernel) => Some(&self.graph.kernels[kernel as usize]),
            _ => None,
        });
        let mut seen = FxHashSet::default();
        let all = own.chain(self.bodies.iter().flat_map(Self::fused_kernels));
        all.filter(|kernel| kernel.recipe().is_some() && seen.insert(kernel.id())).collect()
    }

    /// The plan in numbers.
    pub fn counts(&self) -> Counts {
        let Some(Origin { recorded, members, .. }) = &self.graph.origin else { return self.counts };
        let mut is_shared = vec![false; members.len()];
        for fused in self.schedule.batches.iter().filter_map(|batch| batch.fused.as_deref()) {
            let launches = fused.launches.iter().filter(|it| it.kernel.is_some());
            launches
                .flat_map(|it| fused.assignments_of(it))
                .for_each(|it| is_shared[it.task as usize] = true);
        }
        let fused =
            members.iter().zip(is_shared).filter(|(it, is_shared)| it.len() > 1 || *is_shared);
        Counts {
            tasks: recorded.len(),
            fused_tasks: fused.map(|(it, _)| it.len()).sum(),
            ..self.counts
        }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("counts", &self.counts).finish_non_exhaustive()
    }
}
