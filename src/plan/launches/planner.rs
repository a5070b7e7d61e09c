//! What every strategy for one batch starts from, and the choice among them.

use super::choice::{MIN_LAUNCHES_SAVED, Rule, Stages, Strategy};
use super::fits::{self, Fit};
use super::groups::Group;
use super::{Facts, Fused, Fusion, Role};
use crate::graph::{Dag, Node};

/// The cost model is rough, so a smaller gain could be a loss.
const LEAST_SPEEDUP: f64 = 1.15;

pub(super) struct Planner<'a> {
    pub facts: Facts<'a>,
    /// It orders the batch's tasks, and has no edge that others imply.
    pub dag: &'a Dag,
    /// These three have an entry for each node. A level is the most tasks on a path that ends with it.
    pub levels: Vec<u32>,
    pub children: Vec<u8>,
    pub fits: Vec<Option<Fit>>,
}

impl<'a> Planner<'a> {
    pub fn new(facts: Facts<'a>, dag: &'a Dag) -> Self {
        let (levels, children) = (dag.task_levels(), dag.child_counts());
        Self { facts, dag, levels, children, fits: fits::of_nodes(facts, dag) }
    }

    /// Returns `None` if it fuses nothing.
    pub fn follow(&self, fusion: Fusion) -> Option<Fused> {
        let fused = match fusion.rule {
            Rule::Off => return None,
            Rule::Auto => self.choose()?,
            Rule::Fixed(strategy) => {
                let cluster = strategy.cluster.min(self.facts.hardware.blocks_per_cluster);
                let strategy = Strategy { cluster, ..strategy };
                self.launches(self.complete(self.stages(strategy), strategy))
            }
        };
        (!fused.kernels.is_empty()).then_some(fused)
    }

    /// The cautious strategy that the cost model likes best, if that gains enough.
    fn choose(&self) -> Option<Fused> {
        let is_body = self.facts.role == Role::Body;
        // A cluster's barrier costs what a launch does, so it only gains by keeping a loop in one
        // kernel.
        let strategies = Strategy::CAUTIOUS.into_iter().filter(|it| {
            it.cluster == 1 || is_body && it.cluster <= self.facts.hardware.blocks_per_cluster
        });
        let groupings = strategies.filter_map(|strategy| {
            let groups = self.stages(strategy);
            let is_new = strategy.stages == Stages::None || !groups.groups.is_empty();
            is_new.then(|| self.complete(groups, strategy))
        });
        let (time, fused) = groupings
            .filter(|it| {
                // A lone fill or copy that starts early counts as saved.
                let is_early = |group: &&Group| group.nodes.len() == 1 && group.form.is_some();
                let kept = it.groups.len() - it.groups.iter().filter(is_early).count();
                is_body || kept + MIN_LAUNCHES_SAVED <= self.fits.len()
            })
            .map(|groups| self.launches(groups))
            .map(|fused| (self.time_of(&fused), fused))
            .min_by(|a, b| a.0.total_cmp(&b.0))?;
        (time * LEAST_SPEEDUP <= self.unfused_time()).then_some(fused)
    }

    pub fn nodes(&self) -> std::ops::Range<u32> {
        0..self.dag.node_count() as u32
    }

    /// Returns `None` for a join.
    #[inline]
    pub fn task_at(&self, node: u32) -> Option<u32> {
        if let Node::Task(number) = self.dag.node(node) { Some(number) } else { None }
    }

    /// The node's one parent, if that has no other child.
    #[inline]
    pub fn link_before(&self, node: u32) -> Option<u32> {
        match *self.dag.parents(node) {
            [parent] if self.children[parent as usize] == 1 => Some(parent),
            _ => None,
        }
    }
}
