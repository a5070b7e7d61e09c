//! Puts each node of a batch into a group, which will be one launch.
//!
//! No path leaves a group and comes back. A chain is entered at its first task and left from its
//! last, a band has all nodes of its levels, and horizontally fused tasks are on one level.

mod horizontal;
mod persistent;

use smallvec::{SmallVec, smallvec};

use super::Form;
use super::choice::{Stages, Strategy};
use super::estimate::Length;
use super::planner::Planner;

/// A larger table costs a launch a little, and a patch more. Each size is another kernel to compile.
const TABLE_BYTES: [u32; 4] = [1 << 10, 4 << 10, LARGEST_TABLE, LARGEST_TABLE_OF_A_BODY];
/// A patch hands the driver the whole table, so a native graph also has the sizes between those.
const TABLE_STEP: u32 = 2 << 10;
const LARGEST_TABLE: u32 = 16 << 10;
/// A loop's body gains much by being one launch.
const LARGEST_TABLE_OF_A_BODY: u32 = 32_752;

const UNGROUPED: u32 = u32::MAX;

pub(super) struct Group {
    /// They are in the order of their levels.
    pub nodes: SmallVec<[u32; 2]>,
    /// The number is its pool. A node that stays alone has `None`.
    pub form: Option<(Form, u32)>,
}

pub(super) struct Groups {
    pub groups: Vec<Group>,
    pub by_node: Vec<u32>,
}

impl Groups {
    fn add(&mut self, group: Group) {
        group.nodes.iter().for_each(|&node| self.by_node[node as usize] = self.groups.len() as u32);
        self.groups.push(group);
    }

    fn has(&self, node: u32) -> bool {
        self.by_node[node as usize] != UNGROUPED
    }
}

impl Planner<'_> {
    /// The size of a table that holds the `needed` bytes.
    pub(super) fn table_bytes(&self, needed: u32) -> u32 {
        let fitting = TABLE_BYTES.into_iter().find(|&bytes| bytes >= needed);
        let fitting = fitting.expect("a group fits a table");
        if self.facts.is_graph { fitting.min(needed.next_multiple_of(TABLE_STEP)) } else { fitting }
    }

    /// Forms only the persistent kernels.
    pub(super) fn stages(&self, strategy: Strategy) -> Groups {
        let by_node = vec![UNGROUPED; self.dag.node_count()];
        let mut groups = Groups { groups: Vec::new(), by_node };
        match strategy.stages {
            Stages::None => {}
            Stages::Chains => self.find_chains(&mut groups, strategy),
            Stages::Bands => self.find_bands(&mut groups, strategy),
        }
        groups
    }

    /// Gives all other nodes a group.
    pub(super) fn complete(&self, mut groups: Groups, strategy: Strategy) -> Groups {
        if strategy.horizontal {
            self.fuse_horizontally(&mut groups, strategy.is_cautious);
        }
        for node in self.nodes() {
            if !groups.has(node) {
                // In a fused kernel even a lone fill or copy starts early, and lets the next launch do so.
                let is_brief =
                    |task: u32| self.facts.estimates[task as usize].length == Length::Brief;
                let pool = self.fits[node as usize]
                    .filter(|fit| {
                        fit.member.kernel.is_none() && self.facts.has_pdl && strategy.horizontal
                    })
                    .and_then(|fit| {
                        fit.horizontal_pool.filter(|_| self.task_at(node).is_some_and(is_brief))
                    });
                groups.add(Group {
                    nodes: smallvec![node],
                    form: pool.map(|it| (Form::Horizontal, it)),
                });
            }
        }
        groups
    }
}
