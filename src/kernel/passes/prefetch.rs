//! Issues at a kernel's start the loads that follow a stall, so that a thread waits for memory only once.
//!
//! A C compiler moves no load across a loop, a reduction, a store or the branches within a division.

use std::collections::BTreeSet;
use std::{mem, slice};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::__kernel::ir::{
    self, Binary, Block, Builder, Function, Id, Op, Space, Statement, Threads, VariableId,
};

/// Each value holds its registers until it is used.
const MAX_BYTES: usize = 96;

/// A load, and the conditions under which it is reached, each with its truth.
type Candidate = (Id, Vec<(Id, bool)>);

pub(super) fn run(function: &mut Function) {
    let mut search =
        Search { function, written: BTreeSet::new(), has_stalled: false, found: Vec::new() };
    search.block(&function.body, Vec::new(), !function.is_block_form);
    let candidates = search.found;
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
        let threads = if function.is_block_form { Threads::Each } else { Threads::Same };
        start.push(Statement::Scope { label: function.add_label(), threads, body: loads });
        function.body = [start, mem::take(&mut function.body)].concat();
    }
}

/// Finds the loads of buffers that have not been `written` yet, and whose places follow from the arguments alone.
struct Search<'a> {
    function: &'a Function,
    written: BTreeSet<VariableId>,
    has_stalled: bool,
    found: Vec<Candidate>,
}

impl Search<'_> {
    /// A block's own code is not a thread's, and keeps its loads.
    fn block(&mut self, block: &[Statement], mut conditions: Vec<(Id, bool)>, is_threads: bool) {
        let function = self.function;
        for statement in block {
            match statement {
                &Statement::Node(id) if let Op::Load(buffer) = function[id].op => {
                    let is_fresh = self.is_buffer(buffer) && !self.written.contains(&buffer);
                    let is_late = is_threads && self.has_stalled;
                    if is_late && is_fresh && is_known(function, &function[id].operands) {
                        self.found.push((id, conditions.clone()));
                    }
                }
                Statement::If { condition, then, otherwise }
                    if is_threads && is_known(function, &[*condition]) =>
                {
                    // Only one arm runs, so a stall in the first does not delay the second.
                    let before = self.has_stalled;
                    for (arm, truth) in [(then, true), (otherwise, false)] {
                        self.block(arm, [&conditions[..], &[(*condition, truth)]].concat(), true);
                        self.has_stalled = before;
                    }
                    if let ([Statement::Break(_)], []) = (&then[..], &otherwise[..]) {
                        conditions.push((*condition, false));
                        continue;
                    }
                }
                Statement::Scope { threads, body, .. }
                    if is_threads || *threads == Threads::Each =>
                {
                    self.block(body, conditions.clone(), true)
                }
                _ => {}
            }
            // What follows may not be reached, and its indices may then be out of range.
            if self.pass(statement) {
                return;
            }
        }
    }

    /// Notes what the statement does, and returns whether it may jump to somewhere beyond its end.
    fn pass(&mut self, statement: &Statement) -> bool {
        let (mut labels, mut escapes) = (FxHashSet::default(), false);
        ir::visit(slice::from_ref(statement), &mut |it| {
            labels.extend(it.label());
            escapes |= matches!(it, Statement::Break(label) if !labels.contains(label));
            self.has_stalled |=
                matches!(it, Statement::Loop(_)) || it.node().is_some_and(|id| self.stalls(id));
            self.written.extend(it.node().and_then(|id| self.function[id].op.writes()));
        });
        escapes
    }

    fn stalls(&self, id: Id) -> bool {
        match self.function[id].op {
            Op::Reduce(..) => true,
            Op::Binary(Binary::Divide | Binary::Remainder)
            | Op::Method("sqrt" | "recip" | "sin" | "cos" | "tan" | "powf" | "atan2") => {
                self.function[id].ty.innermost().is_float()
            }
            op => op.writes().is_some_and(|it| self.is_buffer(it)),
        }
    }

    fn is_buffer(&self, variable: VariableId) -> bool {
        matches!(self.function[variable].space, Space::Buffer { .. })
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
