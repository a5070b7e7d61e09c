//! Guesses how many instructions the busiest thread of a kernel runs.
//!
//! Compiled code hides that, since there a failed check can end any loop. Integers are taken not to be
//! negative.

use rustc_hash::FxHashMap;

use crate::__kernel::ir::{
    self, Binary, Collective, Function, Id, Label, Op, Position, Primitive, Statement, Table,
    Threads, VariableId,
};
use crate::graph::Arithmetic::{
    self, Excess, Greatest, Least, Product, QuotientDown, QuotientUp, ShiftedLeft, Sum,
};
use crate::graph::{DecidedBy, Effort, Formula, WARP};

// These count instructions, and waiting too.
const ACCESS: f32 = 7.0;
const METHOD: f32 = 10.0;
const BARRIER: f32 = 10.0;
const SHUFFLE: f32 = 7.0;
const REDUCTION: f32 = 60.0;
const PRINT: f32 = 2000.0;

/// The least and the greatest value of an integer, in terms of the launch.
type Limits = [Formula; 2];

struct Cost<'a> {
    function: &'a Function,
    limits: Table<Limits>,
    /// These are for the variables that take a branch's or a helper's value, once they have been given one.
    results: FxHashMap<VariableId, Option<Limits>>,
    /// The scopes within the innermost loop, if there is one.
    scopes: Option<Vec<Label>>,
    decided_by: DecidedBy,
}

pub(crate) fn effort(function: &Function) -> Effort {
    let limits = Table::new(function, [Formula::ZERO, Formula::UNKNOWN]);
    let mut cost = Cost {
        function,
        limits,
        results: <_>::default(),
        scopes: None,
        decided_by: DecidedBy::Instructions,
    };
    function.leaves().for_each(|leaf| cost.define(leaf));
    Effort { instructions: cost.block(&function.body, 0.0), decided_by: cost.decided_by }
}

/// Guesses the instructions that the C compiler inlines for the functions of floats, most of which seldom run.
pub(crate) fn inlined_code(function: &Function) -> usize {
    let size = |id: Id| match function[id].op {
        _ if !function[id].ty.innermost().is_float() => 0,
        // These reduce a huge argument in a loop.
        Op::Method("sin" | "cos" | "tan") => 150,
        Op::Method("powf" | "atan2") => 80,
        _ => 0,
    };
    ir::nodes(&function.body).into_iter().map(size).sum()
}

/// Guesses the instructions of a node's arithmetic, without any waiting.
pub(crate) fn issue_slots(function: &Function, id: Id) -> f32 {
    let double = if function[id].ty == Primitive::F64.into() { 2.0 } else { 1.0 };
    double
        * match function[id].op {
            Op::Method("mul_add" | "min" | "max" | "abs") | Op::Select | Op::Cast => 1.0,
            Op::Method(_) => 2.0 * METHOD,
            Op::Binary(Binary::Divide | Binary::Remainder) => METHOD,
            Op::Binary(_) => 1.0,
            _ => 0.0,
        }
}

impl Cost<'_> {
    fn block(&mut self, block: &[Statement], mut fixed: f32) -> Formula {
        // The fixed parts add up before a task asks.
        let mut varying = Formula::ZERO;
        let mut add = |cost| match cost {
            Formula::Number(cost) => fixed += cost,
            cost => varying = varying.apply(Sum, &cost),
        };
        for statement in block {
            statement.node().into_iter().for_each(|id| self.define(id));
            match statement {
                &Statement::Node(id) => add(Formula::Number(self.weight(id))),
                Statement::If { then, otherwise, .. } => {
                    add(self.block(then, 1.0));
                    add(self.block(otherwise, 0.0));
                }
                Statement::Loop(it) => {
                    let outer = self.scopes.replace(Vec::new());
                    let trips = it.counter.map_or(Formula::UNKNOWN, |counter| self.trips(counter));
                    add(trips.apply(Product, &self.block(&it.body, 1.0)));
                    self.scopes = outer;
                }
                Statement::Scope { label, threads, body } => {
                    self.scopes.iter_mut().for_each(|scopes| scopes.push(*label));
                    add(self.block(body, if *threads == Threads::Each { BARRIER } else { 0.0 }));
                }
                Statement::Break(label) => {
                    if self.scopes.as_ref().is_some_and(|scopes| !scopes.contains(label)) {
                        self.decided_by = DecidedBy::Data;
                    }
                }
            }
        }
        varying.apply(Sum, &Formula::Number(fixed))
    }

    fn weight(&self, id: Id) -> f32 {
        let node = &self.function[id];
        match node.op {
            _ if let Some(access) = node.access() => {
                if access.indices.is_empty() {
                    0.0
                } else {
                    ACCESS
                }
            }
            // A contracted product is two operations of the source.
            Op::Method("mul_add") => 2.0,
            Op::Method(_) => METHOD,
            Op::Reduce(..) => REDUCTION,
            Op::Print(_) => PRINT,
            Op::Warp(Collective::Broadcast) => SHUFFLE,
            Op::Warp(_) => SHUFFLE * WARP.ilog2() as f32,
            Op::Binary(_) | Op::Cast => 1.0,
            _ => 0.0,
        }
    }

    fn trips(&self, counter: Id) -> Formula {
        let node = &self.function[counter];
        let [[start, _], [_, end], [step, _]] = node.first().map(|id| &self.limits[id]);
        let extra = Formula::Number((node.op == Op::Counter { is_inclusive: true }).into());
        end.apply(Sum, &extra).apply(Excess, start).apply(QuotientUp, step)
    }

    fn define(&mut self, id: Id) {
        let node = &self.function[id];
        match (node.op, &node.operands[..]) {
            (Op::Declare(variable), []) => _ = self.results.insert(variable, None),
            (Op::Store(variable), &[_, value])
                if let Some(all) = self.results.get_mut(&variable) =>
            {
                let [low, high] = self.limits[value].clone();
                let joined = all
                    .take()
                    .map(|[least, most]| [least.apply(Least, &low), most.apply(Greatest, &high)]);
                *all = Some(joined.unwrap_or([low, high]));
            }
            _ => {}
        }
        let Some(ty) = node.ty.as_primitive().filter(|ty| ty.is_integer()) else { return };
        let exactly = |value: Formula| [value.clone(), value];
        let threads = || Formula::BlockThreads.apply(Product, &Formula::Blocks);
        let operands = Vec::from_iter(node.operands.iter().map(|&operand| &self.limits[operand]));
        self.limits[id] = match (node.op, &operands[..]) {
            (Op::Constant(bits), _) => exactly(Formula::Number(ty.integer(bits) as f32)),
            (Op::Argument(word) | Op::Length(word), _) => exactly(Formula::Parameter(word)),
            (Op::Position(Position::ThreadInGrid(_)), _) => [Formula::ZERO, threads()],
            (Op::Position(Position::ThreadInBlock(_)), _) => [Formula::ZERO, Formula::BlockThreads],
            (Op::Position(Position::BlockInGrid(_)), _) => [Formula::ZERO, Formula::Blocks],
            (Op::Position(Position::ThreadsInGrid), _) => exactly(threads()),
            (Op::Position(Position::ThreadsInBlock), _) => exactly(Formula::BlockThreads),
            (Op::Position(Position::BlocksInGrid), _) => exactly(Formula::Blocks),
            // A selection stands for a divisor or a step that has passed its check.
            (Op::Cast, &[value]) | (Op::Select, &[_, value, _]) => value.clone(),
            (Op::Load(variable), _) if let Some(Some(limits)) = self.results.get(&variable) => {
                limits.clone()
            }
            (Op::Counter { .. }, [[start, _], [_, end], _]) => [start.clone(), end.clone()],
            (Op::Binary(Binary::Remainder | Binary::And), [[_, a], [_, b]]) => {
                [Formula::ZERO, a.apply(Least, b)]
            }
            (Op::Binary(operator), [a, _]) if operator.is_shift() => {
                let count = self.shift_count(node.operands[1]);
                let power = combined(ShiftedLeft, &exactly(Formula::Number(1.0)), count);
                let is_left = operator == Binary::ShiftLeft;
                combined(if is_left { Product } else { QuotientDown }, a, &power)
            }
            (op, [a, b]) if let Some(arithmetic) = arithmetic(op) => combined(arithmetic, a, b),
            _ => return,
        };
    }

    /// Looks through the mask that keeps a count below the width.
    fn shift_count(&self, count: Id) -> &Limits {
        let node = &self.function[count];
        &self.limits[if node.op == Op::Binary(Binary::And) { node.operands[0] } else { count }]
    }
}

fn arithmetic(op: Op) -> Option<Arithmetic> {
    Some(match op {
        Op::Binary(Binary::Add) => Sum,
        Op::Binary(Binary::Multiply) => Product,
        Op::Binary(Binary::Subtract) | Op::Method("saturating_sub") => Excess,
        Op::Binary(Binary::Divide) => QuotientDown,
        Op::Method("div_ceil") => QuotientUp,
        Op::Method("min") => Least,
        Op::Method("max") => Greatest,
        _ => return None,
    })
}

fn combined(arithmetic: Arithmetic, left: &Limits, right: &Limits) -> Limits {
    let falls_with_right = matches!(arithmetic, Excess | QuotientDown | QuotientUp);
    [0, 1].map(|end| left[end].apply(arithmetic, &right[end ^ usize::from(falls_with_right)]))
}
