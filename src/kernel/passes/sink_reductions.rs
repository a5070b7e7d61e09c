//! Moves whatever does not need a reduction's result ahead of it, so that independent reductions become neighbours.
//!
//! The C compiler moves nothing across their barriers, and a thread would wait for each in turn.

use std::{mem, slice};

use rustc_hash::FxHashSet;

use crate::__kernel::analysis::effects::Effects;
use crate::__kernel::ir::{self, Block, Function, Id, Op, Statement};

/// Reductions that wait to be placed, and what must follow them.
#[derive(Default)]
struct Deferred {
    reductions: Block,
    rest: Block,
    effects: Effects,
    nodes: FxHashSet<Id>,
    may_fail: bool,
}

pub(super) fn run(function: &mut Function) {
    if function.is_block_form {
        let mut body = mem::take(&mut function.body);
        sink(function, &mut body);
        function.body = body;
    }
}

fn sink(function: &Function, block: &mut Block) {
    let mut deferred = Deferred::default();
    // The last statement stores the registers, for which the barrier of a reduction before it is enough.
    let last = block.len().saturating_sub(1);
    for (place, mut statement) in mem::take(block).into_iter().enumerate() {
        let (effects, own) = (Effects::of(function, &statement), slice::from_ref(&statement));
        let uses_result =
            |it: &Statement| function.inputs(it).iter().any(|it| deferred.nodes.contains(it));
        let follows = place == last
            || effects.conflicts_with(&deferred.effects)
            || ir::any(own, &uses_result)
            || (deferred.may_fail && ir::any(own, &|it| may_be_endless(function, it)));
        let is_reduction =
            statement.node().is_some_and(|it| matches!(function[it].op, Op::Reduce(..)));
        // What looks for a failure must come after the checks before it, and ahead of no others.
        let is_fixed = !(statement.is_part() || matches!(statement, Statement::Node(_)))
            || function.has_op(own, |op| op == Op::Failed);
        if is_fixed || (is_reduction && follows) {
            mem::take(&mut deferred).place(block);
        }
        if is_fixed && !statement.is_part() {
            statement.blocks_mut().for_each(|inner| sink(function, inner));
        }
        if is_fixed || !(is_reduction || follows) {
            block.push(statement);
            continue;
        }
        deferred.effects.add(&effects);
        deferred.may_fail |= function.has_op(slice::from_ref(&statement), Op::may_fail);
        deferred.nodes.extend(statement.node());
        if is_reduction { &mut deferred.reductions } else { &mut deferred.rest }.push(statement);
    }
    deferred.place(block);
}

/// Only the failure of a check before it might end such a loop. One that is as long as a buffer ends by itself.
fn may_be_endless(function: &Function, statement: &Statement) -> bool {
    let Statement::Loop(it) = statement else { return false };
    it.counter.map(|counter| function[counter].operands[1]).is_none_or(|end| {
        !matches!(function[end].op, Op::Length(_))
            && function.constant(end).is_none_or(|it| it > u32::MAX.into())
    })
}

impl Deferred {
    fn place(self, block: &mut Block) {
        block.extend(self.reductions.into_iter().chain(self.rest));
    }
}
