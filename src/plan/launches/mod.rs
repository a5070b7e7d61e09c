//! Lets the tasks of a batch share launches.
//!
//! A fused batch is a second, smaller graph whose nodes are launches. The batch's own steps stay in
//! the plan, for runs that time each task.

mod basis;
mod choice;
mod code;
mod cost;
mod dry_run;
mod estimate;
mod facts;
mod fits;
mod fused;
mod groups;
mod member;
mod ordering;
mod planner;
#[cfg(test)]
pub(crate) mod tests;
mod workers;

use std::fmt;
use std::sync::Arc;

pub(crate) use basis::{Basis, Suitability};
pub(crate) use choice::Depth;
pub use choice::Fusion;
pub(crate) use code::{Fuser, Fusibility, Warps};
use estimate::Estimator;
use facts::{Facts, Role};
pub(crate) use fused::{
    Assignment, Code, Form, Fused, FusedKernel, Launch, ROW_HEADER_BYTES, TABLE_HEADER_BYTES,
};
pub(crate) use member::{Member, size_of_launch};
use planner::Planner;
pub(crate) use workers::WorkerBlocks;

use super::{Batch, Lanes, Plan, Schedule};
use crate::graph::{Graph, Kernel};

/// What kept tasks from being fused.
#[derive(Debug)]
pub(crate) struct Refusal {
    /// Where it is set, the reason is that batch's. Otherwise it is a whole sentence.
    pub batch: Option<usize>,
    pub reason: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.batch {
            Some(batch) => write!(f, "batch {batch} is not fused: {}", self.reason),
            None => f.write_str(&self.reason),
        }
    }
}

impl Plan {
    /// Fuses the batches of the plan and of its bodies afresh.
    pub(crate) fn fuse(&mut self, fusion: Fusion, fuser: &dyn Fuser) {
        self.fuse_as(Role::Whole, fusion, fuser);
    }

    /// Gives each task a launch of its own, though `fusion` was asked for.
    pub(crate) fn leave_unfused(&mut self, fusion: Fusion, reason: &str) {
        let mut schedule = Arc::unwrap_or_clone(std::mem::take(&mut self.schedule));
        schedule.batches.iter_mut().for_each(|batch| batch.fused = None);
        self.count_launches(&schedule);
        (self.fusion, self.basis, self.schedule) = (fusion, Basis::default(), Arc::new(schedule));
        self.refusals =
            vec![Refusal { batch: None, reason: format!("nothing is fused: {reason}") }];
        self.bodies.iter_mut().for_each(|body| body.leave_unfused(fusion, reason));
    }

    fn fuse_as(&mut self, role: Role, fusion: Fusion, fuser: &dyn Fuser) {
        let has_no_hardware = self.target.for_bodies().hardware.is_none();
        if has_no_hardware || (fusion == Fusion::OFF && self.fusion == Fusion::OFF) {
            self.fusion = fusion;
            return self.bodies.iter_mut().for_each(|body| body.fuse_as(Role::Body, fusion, fuser));
        }
        let _span = tracing::debug_span!(target: "kernweave::plan", "fuse").entered();
        self.fusion = fusion;
        let mut schedule = Arc::unwrap_or_clone(std::mem::take(&mut self.schedule));
        (self.refusals, self.basis) = self.fuse_schedule(&mut schedule, role, fusion, fuser);
        self.count_launches(&schedule);
        self.schedule = Arc::new(schedule);
        self.bodies.iter_mut().for_each(|body| body.fuse_as(Role::Body, fusion, fuser));
    }

    fn fuse_schedule(
        &self,
        schedule: &mut Schedule,
        role: Role,
        fusion: Fusion,
        fuser: &dyn Fuser,
    ) -> (Vec<Refusal>, Basis) {
        schedule.batches.iter_mut().for_each(|batch| batch.fused = None);
        let role = if schedule.batches.len() == 1 { role } else { Role::Whole };
        let is_worth_a_look = |batch: &Batch| batch.steps.len() >= fusion.min_tasks(role);
        let device = self.target.for_bodies();
        let Some(hardware) = &device.hardware else {
            return <_>::default();
        };
        if !schedule.batches.iter().any(is_worth_a_look) {
            return <_>::default();
        }
        let graph = &*self.graph;
        let code = Vec::from_iter(graph.kernels.iter().map(|kernel| fuser.fusibility(kernel)));
        let mut refusals = refusals_of(graph, &code);
        let unused = || Arc::new(Fusibility::refused("it has no task", None));
        let code = Vec::from_iter(code.into_iter().map(|code| code.unwrap_or_else(unused)));
        let estimator = Estimator::new(graph, &code, &self.target);
        let estimates = Vec::from_iter((0..graph.len() as u32).map(|task| estimator.of(task)));
        let mut uncompiled = Vec::new();
        let is_graph = self.target.lanes == Lanes::NativeGraph;
        let facts = Facts {
            graph,
            code: &code,
            estimates: &estimates,
            transfers: &Fusibility::of_transfers(),
            resident_threads: (hardware.multiprocessors * hardware.threads_per_sm) as f32,
            has_pdl: is_graph && device.pdl.is_some(),
            hardware,
            is_graph,
            role,
        };
        self.with_needed_edges(|dag| {
            for number in 0..schedule.batches.len() {
                let batch = &schedule.batches[number];
                if !is_worth_a_look(batch) || !(is_graph || is_self_contained(schedule, batch)) {
                    continue;
                }
                let is_whole = schedule.tasks_of(batch).count() == graph.len();
                let part = (!is_whole).then(|| dag.among(schedule.tasks_of(batch)));
                let planner = Planner::new(facts, part.as_ref().unwrap_or(dag));
                let Some(mut fused) = planner.follow(fusion) else { continue };
                // All are asked for, so that they are compiled together.
                let answers = Vec::from_iter(fused.kernels.iter().map(|it| fuser.load(graph, it)));
                let reason = match answers.into_iter().collect::<Result<Vec<_>, _>>() {
                    Ok(code) if code.iter().all(Option::is_some) => {
                        fused.code = code.into_iter().flatten().collect();
                        schedule.batches[number].fused = Some(Arc::new(fused));
                        continue;
                    }
                    Ok(_) => {
                        uncompiled.append(&mut fused.kernels);
                        "its kernel is not compiled yet".to_owned()
                    }
                    Err(reason) => reason,
                };
                refusals.push(Refusal { batch: Some(number), reason });
            }
        });
        (refusals, Basis { code, estimates, uncompiled })
    }

    fn count_launches(&mut self, schedule: &Schedule) {
        let launches = |batch: &Batch| match &batch.fused {
            Some(fused) => fused.launch_count(),
            None => schedule.tasks_of(batch).count(),
        };
        self.counts.launches = schedule.batches.iter().map(launches).sum();
        self.counts.fused_tasks = schedule.batches.iter().map(Batch::fused_tasks).sum();
        self.counts.early_launches = schedule.early_launches();
    }
}

/// Returns whether other lanes meet the batch only at its two ends.
fn is_self_contained(schedule: &Schedule, batch: &Batch) -> bool {
    let steps = schedule.steps_of(batch);
    steps.windows(2).all(|pair| pair[0].signal.is_none() && pair[1].waits.is_empty())
}

fn refusals_of(graph: &Graph, code: &[Option<Arc<Fusibility>>]) -> Vec<Refusal> {
    let refusal = |(kernel, code): (&Kernel, &Option<Arc<Fusibility>>)| {
        let (name, code) = (kernel.name().escape_debug(), code.as_ref()?);
        match (&code.horizontal, &code.persistent) {
            (Err(reason), _) => Some(format!("`{name}` is not fused: {reason}")),
            (_, Err(reason)) => Some(format!("`{name}` is fused only horizontally: {reason}")),
            _ => None,
        }
    };
    let reasons = graph.kernels.iter().zip(code).filter_map(refusal);
    reasons.map(|reason| Refusal { batch: None, reason }).collect()
}
