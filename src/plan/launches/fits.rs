//! Which tasks can be fused, and which kernels may be compiled into one fused kernel: those of a pool.
//!
//! Few fused kernels mean little compiling. But each takes the registers of its greediest member, so a task with many
//! blocks mixes only with those that need about as many.

use rustc_hash::FxHashMap;

use super::estimate::Length;
use super::workers::{Needs, WARP};
use super::{Facts, Fusibility, Member, ROW_HEADER_BYTES, Warps, size_of_launch};
use crate::graph::{Access, Dag, Node, Place};

const MAX_MEMBERS: u32 = 64;
const MAX_INSTRUCTIONS: u32 = 20_000;
/// What a task with no more blocks needs does not limit how many of them run at once.
pub(super) const NARROW_BLOCKS: u64 = 16;
/// An SM is full of threads that have no more registers, and gives them out in such steps.
const REGISTERS: [u32; 2] = [32, 8];
/// A table holds at least a few such rows.
const LONGEST_ROW: u32 = 1 << 10;

/// A task that may be fused.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    pub member: Member,
    pub needs: Needs,
    pub row_bytes: u32,
    pub blocks: u64,
    /// A pool is `None` if the task cannot take that form.
    pub persistent_pool: Option<u32>,
    pub horizontal_pool: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Persistent,
    /// It has the members' block, and their registers, which are 0 if they do not matter.
    Horizontal([u32; 3], u32),
}

#[derive(Clone, Copy)]
struct Open {
    pool: u32,
    members: u32,
    instructions: u32,
}

#[derive(Default)]
struct Pools {
    count: u32,
    open: FxHashMap<Kind, Open>,
    known: FxHashMap<(Kind, Member), u32>,
}

/// Returns an entry for each node.
pub(super) fn of_nodes(facts: Facts<'_>, dag: &Dag) -> Vec<Option<Fit>> {
    let (mut pools, mut latest) = (Pools::default(), None::<Fit>);
    let has_variables = facts.graph.has_variables();
    let fit = |node| {
        let Node::Task(number) = dag.node(node) else { return None };
        let task = &facts.graph.tasks[number as usize];
        let (member, blocks) =
            (Member::of(facts.graph, task)?, size_of_launch(facts.graph, task).block_count());
        // The driver's copy engines are better at reaching the host.
        let is_pinned = |it: &Access| {
            facts.graph.buffers[it.buffer as usize].description.place == Place::Pinned
        };
        if facts.estimates[number as usize].length == Length::Long
            || member.kernel.is_none() && facts.graph.accesses_of(task).iter().any(is_pinned)
            || has_variables && facts.graph.uses_variable(task)
        {
            return None;
        }
        let code = facts.code_of(&member);
        let shared_bytes = code.static_shared_bytes.saturating_add(task.geometry.shared_bytes);
        if shared_bytes > facts.hardware.shared_bytes_per_block {
            return None;
        }
        let likeness = |fit: Fit| (fit.member, fit.blocks, fit.needs.shared_bytes);
        if latest.map(likeness) != Some((member, blocks, shared_bytes)) {
            latest = pools.fit(member, blocks, shared_bytes, code);
        }
        latest
    };
    (0..dag.node_count() as u32).map(fit).collect()
}

impl Pools {
    fn fit(
        &mut self,
        member: Member,
        blocks: u64,
        shared_bytes: u32,
        code: &Fusibility,
    ) -> Option<Fit> {
        let warps = member.threads().div_ceil(WARP);
        let needs = Needs {
            threads: warps * WARP,
            registers: code.registers,
            shared_bytes,
            cooperating_warps: u32::from(code.cooperates).rotate_left(warps.wrapping_sub(1)),
        };
        let row_bytes = ROW_HEADER_BYTES + code.argument_bytes.next_multiple_of(16);
        if row_bytes > LONGEST_ROW {
            return None;
        }
        let suits_a_worker = code.persistent.as_ref().is_ok_and(|warps| match warps {
            Warps::Any => true,
            Warps::Whole => member.threads().is_multiple_of(WARP),
            Warps::WithinRows => member.block[0].is_multiple_of(WARP),
        });
        let registers = code.registers.max(REGISTERS[0]).next_multiple_of(REGISTERS[1]);
        let horizontal =
            Kind::Horizontal(member.block, if blocks <= NARROW_BLOCKS { 0 } else { registers });
        let mut pool = |kind| self.pool_of(kind, member, code.instructions);
        let persistent_pool = suits_a_worker.then(|| pool(Kind::Persistent));
        let horizontal_pool = code.horizontal.is_ok().then(|| pool(horizontal));
        Some(Fit { member, needs, row_bytes, blocks, persistent_pool, horizontal_pool })
    }

    fn pool_of(&mut self, kind: Kind, member: Member, instructions: u32) -> u32 {
        *self.known.entry((kind, member)).or_insert_with(|| {
            let has_room = |open: &Open| {
                open.members < MAX_MEMBERS && open.instructions + instructions <= MAX_INSTRUCTIONS
            };
            let mut open = self.open.get(&kind).copied().filter(has_room).unwrap_or_else(|| {
                self.count += 1;
                Open { pool: self.count, members: 0, instructions: 0 }
            });
            open.members += 1;
            open.instructions += instructions;
            self.open.insert(kind, open);
            open.pool
        })
    }
}
