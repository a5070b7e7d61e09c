//! Issues at a kernel's start the loads that follow a reduction, so that a thread waits for memory only once.

use std::collections::BTreeSet;
use std::{mem, slice};

use rustc_hash::FxHashMap;

use crate::__kernel::analysis::effects::Effects;
use crate::__kernel::ir::{
    self, Block, Builder, Function, Id, Op, Space, Statement, Threads, VariableId,
};

/// Each value holds its registers until it is used.
const MAX_BYTES: usize = 96;

/// A load, and the conditions under which it is reached, each with its truth.
type Candidate = (Id, Vec<(Id, bool)>);

pub(super) fn run(function: &mut Function) {
    let (mut candidates, mut written, mut has_waited) = (Vec::new(), BTreeSet::new(), false);
    for statement in
        function.body.iter().take_while(|it| it.is_part() || matches!(it, Statement::Node(_)))
    {
        match statement {
            Statement::Scope { threads: Threads::Each, body, .. } if has_waited => {
                search(function, body, Vec::new(), &mut written, &mut candidates);
            }
            _ => {
                has_waited |=
                    function.has_op(slice::from_ref(statement), |op| matches!(op, Op::Reduce(..)))
            }
        }
        written.extend(Effects::of(function, statement).writes);
    }
    let (mut start, mut loads, mut room) = (Block::new(), Block::new(), MAX_BYTES);
    for (id, conditions) in candidates {
        let (ty, name) = (function[id].ty.clone(), function[id].name.unwrap_or("early"));
        let Some(left) = room.checked_sub(ty.bytes().max(size_of::<u32>())) else { continue };
        let early = function.build(&mut start).declare(name, &ty, None);
        load_within(
            &mut function.build(&mut loads),
            &conditions,
            (id, early),
            &mut FxHashMap::default(),
        );
        (function[id].op, function[id].operands) =
            (Op::Load(early), [function.boolean(true)][..].into());
        room = left;
    }
    if !loads.is_empty() {
        start.push(Statement::Scope {
            label: function.add_label(),
            threads: Threads::Each,
            body: loads,
        });
        function.body = [start, mem::take(&mut function.body)].concat();
    }
}

/// Finds the loads of buffers that have not been `written` yet, and whose places follow from the arguments alone.
fn search(
    function: &Function,
    block: &[Statement],
    mut conditions: Vec<(Id, bool)>,
    written: &mut BTreeSet<VariableId>,
    found: &mut Vec<Candidate>,
) {
    for statement in block {
        match statement {
            &Statement::Node(id) if let Op::Load(buffer) = function[id].op => {
                let is_fresh = matches!(function[buffer].space, Space::Buffer { .. })
                    && !written.contains(&buffer);
                if is_fresh && is_known(function, &function[id].operands) {
                    found.push((id, conditions.clone()));
                }
            }
            Statement::If { condition, then, otherwise } if is_known(function, &[*condition]) => {
                for (arm, truth) in [(then, true), (otherwise, false)] {
                    search(
                        function,
                        arm,
                        [&conditions[..], &[(*condition, truth)]].concat(),
                        written,
                        found,
                    );
                }
                if let ([Statement::Break(_)], []) = (&then[..], &otherwise[..]) {
                    conditions.push((*condition, false));
                    continue;
                }
            }
            Statement::Scope { body, .. } => {
                search(function, body, conditions.clone(), written, found)
            }
            _ => {}
        }
        written.extend(Effects::of(function, statement).writes);
        // What follows may not be reached, and its indices may then be out of range.
        if ir::any(slice::from_ref(statement), &|it| matches!(it, Statement::Break(_))) {
            return;
        }
    }
}

/// Whether a few pure nodes compute the `values`.
fn is_known(function: &Function, values: &[Id]) -> bool {
    const MAX_NODES: usize = 64;
    let mut open = values.to_vec();
    for _ in 0..MAX_NODES {
        match open.pop() {
            Some(id) if function[id].op.is_pure() => open.extend(&function[id].operands),
            other => return other.is_none(),
        }
    }
    false
}

fn load_within(
    build: &mut Builder<'_>,
    conditions: &[(Id, bool)],
    (id, early): (Id, VariableId),
    copies: &mut FxHashMap<Id, Id>,
) {
    let Some((&(condition, truth), rest)) = conditions.split_first() else {
        let value = copy(build, id, copies);
        return build.store(early, value);
    };
    let (condition, mut arms) = (copy(build, condition, copies), [Block::new(), Block::new()]);
    load_within(
        &mut build.function.build(&mut arms[usize::from(truth)]),
        rest,
        (id, early),
        copies,
    );
    let [otherwise, then] = arms;
    build.push(Statement::If { condition, then, otherwise });
}

fn copy(build: &mut Builder<'_>, id: Id, copies: &mut FxHashMap<Id, Id>) -> Id {
    let node = build.function[id].clone();
    if let Some(&known) = copies.get(&id).or(node.op.is_leaf().then_some(&id)) {
        return known;
    }
    let operands = Vec::from_iter(node.operands.iter().map(|&it| copy(build, it, copies)));
    *copies.entry(id).insert_entry(build.node(node.op, node.ty, &operands)).get()
}
