//! Estimates how many microseconds a batch takes, fused or not.

use super::{Assignment, Form, Fused, Planner, Role, WorkerBlocks};
use crate::graph::{Dag, Operation};
use crate::plan::{Hardware, Start};

impl Planner<'_> {
    pub(super) fn time_of(&self, fused: &Fused) -> f64 {
        let Hardware { launch: ordinary, pdl_launch, .. } = *self.facts.hardware;
        // Where work forks or joins, a launch costs about as much with PDL as without.
        let children = fused.order.child_counts();
        let is_link = |number| matches!(*fused.order.parents(number), [parent] if children[parent as usize] == 1);
        let time_of_launch = |number: u32| {
            let launch = &fused.launches[number as usize];
            let assignments = fused.assignments_of(launch);
            let running = match fused.form_of(launch) {
                Some(Form::Persistent(workers)) => self.persistent_time(assignments, workers),
                _ => assignments.iter().map(|it| self.time_at(it.task)).fold(0.0, f32::max),
            };
            running
                + if launch.start != Start::Ordinary && is_link(number) {
                    pdl_launch
                } else {
                    ordinary
                }
        };
        self.time_of_all(&fused.order, time_of_launch, fused.runs_iterations)
    }

    pub(super) fn unfused_time(&self) -> f64 {
        let hardware = self.facts.hardware;
        let time_of_node = |node| {
            let is_kernel = |node| {
                let task = self.task_at(node).map(|it| &self.facts.graph.tasks[it as usize]);
                task.is_some_and(|it| matches!(it.operation, Operation::Kernel(_)))
            };
            let is_early = self.facts.has_pdl
                && is_kernel(node)
                && self.link_before(node).is_some_and(is_kernel);
            let running = self.task_at(node).map_or(0.0, |task| self.time_at(task));
            running + if is_early { hardware.pdl_launch } else { hardware.launch }
        };
        self.time_of_all(self.dag, time_of_node, false)
    }

    fn time_of_all(&self, order: &Dag, time_of: impl Fn(u32) -> f32, loops_in_kernel: bool) -> f64 {
        let hardware = self.facts.hardware;
        let nodes = 0..order.node_count() as u32;
        let is_conditional = self.facts.role == Role::Body && !loops_in_kernel;
        let iteration = if is_conditional { hardware.conditional_iteration } else { 0.0 };
        if !self.facts.is_graph {
            return iteration + nodes.map(|node| f64::from(time_of(node))).sum::<f64>();
        }
        let mut ends = Vec::<f64>::with_capacity(nodes.len());
        for node in nodes.clone() {
            let parents = order.parents(node).iter().map(|&parent| ends[parent as usize]);
            ends.push(parents.fold(0.0, f64::max) + f64::from(time_of(node)));
        }
        iteration + ends.into_iter().fold(nodes.len() as f64 * hardware.launch_interval, f64::max)
    }

    fn persistent_time(&self, assignments: &[Assignment], workers: WorkerBlocks) -> f32 {
        let hardware = self.facts.hardware;
        let time_of_assignment = |it: &Assignment| {
            let rounds = self.size_in(it).block_count().div_ceil(it.workers.into());
            rounds as f32 * (self.time_at(it.task) + hardware.next_block)
        };
        let rounds = assignments.chunk_by(|a, b| a.round == b.round);
        let work: f32 =
            rounds.map(|round| round.iter().map(time_of_assignment).fold(0.0, f32::max)).sum();
        let barriers = assignments.last().filter(|_| workers.blocks > 1).map_or(0, |it| it.stage);
        work + f32::from(barriers) * hardware.cluster_barrier
    }

    fn time_at(&self, task: u32) -> f32 {
        self.facts.estimates[task as usize].time
    }
}
