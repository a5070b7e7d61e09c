//! Puts barriers into the block form, and only before an access that conflicts with one since the last.

use std::{mem, slice};

use rustc_hash::FxHashMap;

use crate::__kernel::analysis::effects::Effects;
use crate::__kernel::ir::{Block, Function, Label, Op, Statement};

/// What some thread may have done that the others know nothing of.
#[derive(Clone, Default)]
struct Unordered {
    accesses: Effects,
    has_failure: bool,
    /// What a failed thread has left may have reached the others.
    has_spread: bool,
}

impl Unordered {
    fn of(function: &Function, statement: &Statement) -> Self {
        Self {
            accesses: Effects::of(function, statement).between_threads(function),
            has_failure: function.has_op(slice::from_ref(statement), Op::may_fail),
            has_spread: false,
        }
    }

    fn add(&mut self, other: &Self) {
        self.accesses.add(&other.accesses);
        self.has_failure |= other.has_failure;
        self.has_spread |= other.has_spread;
    }
}

pub(super) fn run(function: &mut Function) {
    if function.is_block_form {
        let mut body = mem::take(&mut function.body);
        order(function, &mut body, &mut Unordered::default(), &mut FxHashMap::default());
        function.body = body;
    }
}

/// `jumps` has what is unordered at the breaks to each label.
fn order(
    function: &mut Function,
    block: &mut Block,
    state: &mut Unordered,
    jumps: &mut FxHashMap<Label, Unordered>,
) {
    for mut statement in mem::take(block) {
        let (own, label) = (Unordered::of(function, &statement), statement.label());
        let op = statement.node().map(|id| function[id].op);
        let is_part = statement.is_part();
        match &mut statement {
            Statement::Break(label) => jumps.entry(*label).or_default().add(&mem::take(state)),
            Statement::If { then, otherwise, .. } => {
                let mut other = state.clone();
                order(function, then, state, jumps);
                order(function, otherwise, &mut other, jumps);
                state.add(&other);
            }
            Statement::Loop(it) => {
                // An iteration follows either what came before the loop or the end of the last one, and further
                // barriers only add order.
                let mut within = state.clone();
                within.has_failure |= own.has_failure;
                within.has_spread |= within.has_failure;
                let mut first = within.clone();
                order(function, &mut it.body, &mut first, jumps);
                within.add(&first);
                state.add(&first);
                order(function, &mut it.body, &mut within, jumps);
                state.add(&within);
            }
            Statement::Scope { body, .. } if !is_part => order(function, body, state, jumps),
            _ if op == Some(Op::ShareFailure) => *state = Unordered::default(),
            _ if op == Some(Op::Barrier) => state.accesses = Effects::default(),
            _ => {
                // A thread that went on with what a failed one left could loop for ever, or break the promise
                // of an unchecked index.
                let looks =
                    is_part && function.has_op(slice::from_ref(&statement), |op| op == Op::Failed);
                let conflicts = state.accesses.conflicts_with(&own.accesses);
                let passes_values = conflicts || matches!(op, Some(Op::Warp(_)));
                state.has_spread |= passes_values && state.has_failure;
                let may_take_the_blame = function.is_fused && own.has_failure && state.has_spread;
                if (looks && state.has_failure) || may_take_the_blame {
                    function.build(block).effect(Op::ShareFailure, &[]);
                    *state = Unordered::default();
                } else if conflicts {
                    function.build(block).effect(Op::Barrier, &[]);
                    state.accesses = Effects::default();
                }
                state.add(&own);
            }
        }
        label.and_then(|label| jumps.remove(&label)).iter().for_each(|jumped| state.add(jumped));
        block.push(statement);
    }
}
