//! Finds the [`AccessMap`] of each access to a buffer.

use std::mem;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::dependence::Dependents;
use super::symbolic::{Symbolic, Value};
use crate::__kernel::ir::{
    self, Function, Id, Label, Op, Position, Space, Statement, Table, Threads, VariableId,
};
use crate::graph::{AccessMap, Condition, Derived};

/// Further accesses to a buffer share one map that says nothing, so that a launch is quick to check.
const MAX_MAPS: usize = 32;

struct Mapper<'a> {
    function: &'a Function,
    conditions: Table<[Condition; 2]>,
    indices: FxHashMap<Id, Vec<Value>>,
    derived: Arc<[Derived]>,
    /// For each axis of the grid, the values that come of a reduction which differs along it.
    block_results: Vec<Table<bool>>,
    maps: Vec<AccessMap>,
    numbers: FxHashMap<Id, usize>,
    active: Condition,
    /// A helper on the host loads a whole element before it checks the indices within that.
    loads_whole_elements: bool,
}

pub(crate) struct Maps {
    pub maps: Vec<AccessMap>,
    /// Each access to a buffer has the position of its map here.
    pub numbers: FxHashMap<Id, usize>,
    /// Its `may` holds for each thread that can write, print, fail or loop for ever. It has no index.
    pub active: AccessMap,
}

/// The function must still have an index for each axis of a view.
pub(crate) fn maps(function: &Function) -> Maps {
    find(function, false)
}

/// Gives the maps of the host's copy of a body. No pass may have changed the function.
pub(crate) fn host_maps(function: &Function) -> Vec<AccessMap> {
    find(function, true).maps
}

fn find(function: &Function, is_for_host: bool) -> Maps {
    let axes = if function.is_block_form { 0..3 } else { 0..0 };
    // On a GPU, tiling finds what tables hold by tracing.
    let Symbolic { conditions, indices, derived } = Symbolic::of(function, is_for_host);
    let mut mapper = Mapper {
        function,
        conditions,
        indices,
        derived: derived.into(),
        block_results: axes.map(|axis| block_results(function, axis)).collect(),
        maps: Vec::new(),
        numbers: FxHashMap::default(),
        active: Condition::Never,
        loads_whole_elements: is_for_host,
    };
    mapper.block(&function.body, Condition::Always, Threads::Same, false);
    let active = mapper.map(0, mapper.active.clone());
    Maps { maps: mapper.maps, numbers: mapper.numbers, active }
}

fn block_results(function: &Function, axis: usize) -> Table<bool> {
    let differing = Dependents::of(function, |id| {
        matches!(function[id].op, Op::Position(Position::ThreadInGrid(along) | Position::BlockInGrid(along))
            if along.is_none_or(|along| along == axis))
    });
    // A value that passes through a variable may come of something else in this launch.
    let mut results = Table::new(function, false);
    for id in ir::nodes(&function.body) {
        results[id] = match function[id].op {
            Op::Reduce(..) => differing.nodes[id],
            op => op.is_pure() && function[id].operands.iter().any(|&operand| results[operand]),
        };
    }
    results
}

impl Mapper<'_> {
    /// Only threads that meet `reached` get to the block, which lies in a `part` of the block form unless
    /// that is `Same`. They may all be `counted` as active already.
    fn block(
        &mut self,
        block: &[Statement],
        mut reached: Condition,
        part: Threads,
        mut counted: bool,
    ) {
        for statement in block {
            let has_effect = match statement {
                &Statement::Node(id) => {
                    let op = self.function[id].op;
                    op.may_fail()
                        || op.has_side_effect()
                        || op.writes().is_some_and(|it| !self.function[it].space.is_private())
                }
                statement => matches!(statement, Statement::Loop(_)),
            };
            if has_effect && !mem::replace(&mut counted, true) {
                self.active = self.active.clone().or(reached.clone());
            }
            match statement {
                &Statement::Node(id) => self.access(id, &reached, part),
                Statement::If { condition, then, otherwise } => {
                    let [if_false, if_true] =
                        self.conditions[*condition].clone().map(|it| reached.clone().and(it));
                    self.block(then, if_true.clone(), part, counted);
                    self.block(otherwise, if_false.clone(), part, counted);
                    for (arm, other) in [(then, if_false), (otherwise, if_true)] {
                        if let Some(Statement::Break(_)) = arm.last() {
                            reached = other;
                        }
                    }
                }
                Statement::Loop(it) => {
                    let runs = it.counter.map(|counter| self.conditions[counter][1].clone());
                    let reached = reached.clone().and(runs.unwrap_or(Condition::Always));
                    self.block(&it.body, reached, part, counted);
                }
                Statement::Scope { threads, body, .. } => {
                    let part = if statement.is_part() { *threads } else { part };
                    self.block(body, reached.clone(), part, counted);
                }
                Statement::Break(_) => {}
            }
        }
    }

    /// Makes a map that neither reads nor writes.
    fn map(&self, word: usize, may: Condition) -> AccessMap {
        AccessMap {
            word,
            reads: false,
            writes: false,
            is_per_block: false,
            is_block_level: false,
            may,
            must: Condition::Never,
            differs_along: [false; 3],
            indices: Vec::new(),
            derived: self.derived.clone(),
        }
    }

    /// The buffer that a node accesses, its indices, and whether it takes a whole element.
    fn place(&self, id: Id) -> Option<(VariableId, &[Value], bool)> {
        let access = self.function[id].access()?;
        let space @ Space::Buffer { .. } = &self.function[access.variable].space else {
            return None;
        };
        Some((
            access.variable,
            &self.indices[&id][..space.axes()],
            access.indices.len() == space.axes(),
        ))
    }

    fn access(&mut self, id: Id, reached: &Condition, part: Threads) {
        let Some((variable, indices, is_whole)) = self.place(id) else { return };
        let Space::Buffer { parameter, .. } = self.function[variable].space else { return };
        let node = &self.function[id];
        let is_store = matches!(node.op, Op::Store(_));
        let mut may = reached.clone();
        if is_whole || is_store || !self.loads_whole_elements {
            may = may.and(self.conditions[node.operands[0]][1].clone());
        }
        let mut map = AccessMap {
            reads: !is_store,
            writes: node.op.writes().is_some(),
            is_per_block: part == Threads::First,
            is_block_level: self.function.is_block_form && part == Threads::Same,
            indices: indices.to_vec(),
            ..self.map(parameter, may)
        };
        if self.maps.iter().filter(|it| it.word == parameter).count() >= MAX_MAPS {
            (map.may, map.is_per_block) = (Condition::Always, false);
            map.indices.fill(None);
        } else if is_store && map.indices.iter().all(Option::is_some) {
            for (differs, results) in map.differs_along.iter_mut().zip(&self.block_results) {
                *differs = node.operands.last().is_some_and(|&value| results[value]);
            }
            // Another store to the same place serves as well, unless it is this one's value that matters.
            let serves = |other| {
                (other == id || !map.stores_a_reduction())
                    && self.place(other) == Some((variable, indices, true))
            };
            map.must =
                self.stores(&self.function.body, Condition::Never, &serves, &mut <_>::default());
        }
        let number = self.maps.iter().position(|it| *it == map).unwrap_or(self.maps.len());
        self.maps.extend((number == self.maps.len()).then_some(map));
        self.numbers.insert(id, number);
    }

    /// When a thread at the start of the block is sure to make one of the `wanted` stores.
    /// `after` says so for its end, and `ends` for those of the enclosing loops and scopes.
    fn stores(
        &self,
        block: &[Statement],
        after: Condition,
        wanted: &impl Fn(Id) -> bool,
        ends: &mut FxHashMap<Label, Condition>,
    ) -> Condition {
        block.iter().rfold(after, |after, statement| {
            ends.extend(statement.label().map(|label| (label, after.clone())));
            match statement {
                &Statement::Node(id)
                    if matches!(self.function[id].op, Op::Store(_)) && wanted(id) =>
                {
                    after.or(self.conditions[self.function[id].operands[0]][1].clone())
                }
                Statement::Node(_) => after,
                Statement::If { condition, then, otherwise } => {
                    let arms =
                        [otherwise, then].map(|arm| self.stores(arm, after.clone(), wanted, ends));
                    Condition::choice(self.conditions[*condition].clone(), arms)
                }
                Statement::Scope { body, .. } => self.stores(body, after, wanted, ends),
                Statement::Loop(it) => {
                    // It may end before any iteration, or jump to the end of something around it.
                    let (mut all, mut counter) = (after, it.counter);
                    ir::visit(&it.body, &mut |inner| {
                        if let Statement::Break(label) = inner
                            && let Some(end) = ends.get(label)
                        {
                            (all, counter) = (all.clone().and(end.clone()), None);
                        }
                    });
                    let Some(counter) = counter else { return all };
                    let within = self.stores(&it.body, Condition::Never, wanted, ends);
                    all.or(self.conditions[counter][1].clone().and(within))
                }
                Statement::Break(label) => ends[label].clone(),
            }
        })
    }
}
