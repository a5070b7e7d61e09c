//! What the choice of fusion rested on, and whether that still holds.

use std::sync::Arc;

use super::estimate::{Estimate, Estimator};
use super::{Assignment, Form, Fused, FusedKernel, Fuser, Fusibility, Launch, size_of_launch};
use crate::graph::{Graph, Operation};
use crate::plan::Plan;

/// A task has moved far if its time or its blocks have changed by more than this factor.
const FAR: f32 = 2.0;

#[derive(Default)]
pub(crate) struct Basis {
    /// Each kernel has an entry.
    pub(super) code: Vec<Arc<Fusibility>>,
    /// Each task has an entry, unless nothing was to be chosen.
    pub(super) estimates: Vec<Estimate>,
    /// The batches that need these run unfused.
    pub(super) uncompiled: Vec<FusedKernel>,
}

/// How a plan's fusion suits tasks that have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Suitability {
    Suits,
    /// Another choice may be better.
    Outdated,
    /// It cannot run them, or may take many times as long as no fusion.
    Outgrown,
}

impl Plan {
    /// `graph` is one that the plan serves, and differs from its own only in `changed` tasks and in bodies.
    pub(crate) fn suitability(
        &self,
        graph: &Graph,
        changed: &mut dyn Iterator<Item = u32>,
    ) -> Suitability {
        let bodies = self.bodies.iter().zip(graph.controls());
        let of_bodies = bodies
            .map(|(plan, (_, it))| plan.suitability(&it.body, &mut (0..it.body.len() as u32)));
        of_bodies.fold(self.own_suitability(graph, changed), Ord::max)
    }

    fn own_suitability(&self, graph: &Graph, changed: impl Iterator<Item = u32>) -> Suitability {
        let Basis { code, estimates, .. } = &self.basis;
        if estimates.is_empty() {
            return Suitability::Suits;
        }
        let estimator = Estimator::new(graph, code, &self.target);
        let (mut has_moved, mut has_grown) = (false, false);
        for number in changed {
            let task = &graph.tasks[number as usize];
            let is_kernel = matches!(task.operation, Operation::Kernel(_));
            if is_kernel && task.geometry == self.graph.tasks[number as usize].geometry {
                if !estimator.depends_on_arguments(task) {
                    continue;
                }
            } else if !self.fused_batches().all(|fused| fused.allows(graph, number)) {
                return Suitability::Outgrown;
            }
            let (before, now) = (estimates[number as usize], estimator.of(number));
            let (growth, widening) = (now.growth_since(before), now.blocks / before.blocks);
            has_grown |= growth > FAR;
            has_moved |= [growth, widening].iter().any(|&factor| factor.max(1.0 / factor) > FAR);
        }
        match has_moved {
            true if has_grown && self.fused_batches().any(|it| it.relies_on_lengths(graph)) => {
                Suitability::Outgrown
            }
            true => Suitability::Outdated,
            false => Suitability::Suits,
        }
    }

    fn fused_batches(&self) -> impl Iterator<Item = &Fused> {
        self.schedule.batches.iter().filter_map(|batch| batch.fused.as_deref())
    }

    /// Returns whether any of its tasks, or of its bodies', share a launch.
    pub(crate) fn is_fused(&self) -> bool {
        self.counts.fused_tasks > 0 || self.bodies.iter().any(Self::is_fused)
    }

    /// Returns whether it runs unfused for want of a kernel.
    pub(crate) fn lacks_kernels(&self) -> bool {
        !self.basis.uncompiled.is_empty() || self.bodies.iter().any(Self::lacks_kernels)
    }

    /// Asks for each kernel that it lacks. Returns whether all have been compiled or refused.
    pub(crate) fn ask_for_kernels(&self, fuser: &dyn Fuser) -> bool {
        let answers = self.basis.uncompiled.iter().map(|it| fuser.load(&self.graph, it));
        let of_bodies = self.bodies.iter().map(|body| body.ask_for_kernels(fuser));
        let missing = answers.map(|answer| !matches!(answer, Ok(None))).chain(of_bodies);
        missing.filter(|is_settled| !is_settled).count() == 0
    }

    /// Takes the reasons of a later plan of the same graph. Neither may be fused.
    pub(crate) fn take_reasons(&mut self, later: Self) {
        (self.basis, self.refusals) = (later.basis, later.refusals);
        self.bodies.iter_mut().zip(later.bodies).for_each(|(body, later)| body.take_reasons(later));
    }
}

impl Fused {
    /// Returns whether a long task could hold up an independent one, or run its blocks one by one.
    fn relies_on_lengths(&self, graph: &Graph) -> bool {
        let blocks =
            |it: &Assignment| size_of_launch(graph, &graph.tasks[it.task as usize]).block_count();
        let is_one_chain =
            |launch: &Launch| match (self.form_of(launch), self.assignments_of(launch)) {
                (None, _) => true,
                (Some(Form::Horizontal), assignments) => assignments.len() == 1,
                (Some(Form::Persistent(workers)), assignments) => {
                    assignments.is_sorted_by(|a, b| a.stage < b.stage)
                        && assignments
                            .iter()
                            .all(|it| blocks(it) <= workers.blocks.min(it.workers.into()).into())
                }
            };
        !self.launches.iter().all(is_one_chain)
    }
}
