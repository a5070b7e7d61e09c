//! The values that each integer and `bool` can have at each statement.
//!
//! Each integer has a *form*, a polynomial over other nodes, and equals it modulo the size of its type.
//! Where the form cannot leave the type, the two are equal. A branch adds inequalities between forms.
//! All of it holds after a failure too, since a check alone proves nothing.

mod facts;
mod flow;

use rustc_hash::FxHashMap;

use super::Interval;
use crate::__kernel::ir::{
    Binary, Coordinate, Function, Id, Label, Op, Position, Primitive, Statement, Table, VariableId,
};
use crate::graph::Polynomial;
use flow::{Content, Join};

pub(crate) type Form = Polynomial<Id>;

/// No buffer has as many elements, and no launch as many threads.
const HUGE: i128 = 1 << 62;
/// No device has as many threads in a block.
const HUGE_BLOCK: i128 = 1 << 16;

pub(crate) struct Ranges<'a> {
    function: &'a Function,
    /// `None` for a node that is its own form.
    forms: Table<Option<Form>>,
    bounds: Table<Interval>,
    /// The bounds that the enclosing branches have replaced.
    trail: Vec<(Id, Interval)>,
    /// Each of these is at most zero.
    facts: Vec<Form>,
    contents: FxHashMap<VariableId, Content>,
    /// What reaches the end of each enclosing scope.
    joins: FxHashMap<Label, Join>,
}

impl<'a> Ranges<'a> {
    /// Shows `meet` each statement that can be reached, with what is known there. A node is known by then,
    /// but a loop has not been entered. Only the forms of the result still hold anywhere.
    pub fn walk(function: &'a Function, mut meet: impl FnMut(&Statement, &Self)) -> Self {
        let (trail, facts, contents, joins) = <_>::default();
        let bounds = Table::new(function, Interval::new(i64::MIN.into(), u64::MAX.into()));
        let forms = Table::new(function, None);
        let mut ranges = Self { function, forms, bounds, trail, facts, contents, joins };
        function.leaves().for_each(|leaf| ranges.define(leaf));
        ranges.block(&function.body, &mut meet);
        ranges
    }

    pub fn form(&self, id: Id) -> Form {
        self.forms[id].clone().unwrap_or_else(|| Form::of(id))
    }

    /// The node must be an integer or a `bool`.
    pub fn range(&self, id: Id) -> Interval {
        let span = self.forms[id].as_ref().and_then(|form| self.span_within(form, self.ty(id)));
        span.map_or(self.bounds[id], |span| self.bounds[id].narrowed(span))
    }

    /// Values within `ty` of which one equals the node modulo the size of the node's own type.
    pub fn congruent(&self, id: Id, ty: Primitive) -> Option<Interval> {
        let range = Some(self.range(id)).filter(|range| range.fits(ty));
        range.or_else(|| self.span_within(self.forms[id].as_ref()?, ty))
    }

    /// The most iterations that the loop of a counter can take.
    pub fn max_trips(&self, counter: Id) -> i128 {
        let (node, [start, end, step]) = (&self.function[counter], self.function[counter].first());
        let plain = self.range(end).high - self.range(start).low;
        let distance =
            self.upper(&(self.exact(end) - self.exact(start))).map_or(plain, |it| it.min(plain));
        let last = distance - i128::from(node.op == Op::Counter { is_inclusive: false });
        if last < 0 { 0 } else { last / self.range(step).low.max(1) + 1 }
    }

    fn ty(&self, id: Id) -> Primitive {
        self.function[id].ty.innermost()
    }

    /// A polynomial that equals the node here.
    fn exact(&self, id: Id) -> Form {
        let form = self.forms[id].as_ref();
        match (self.bounds[id].as_point(), form) {
            (Some(value), _) => value.into(),
            (_, Some(form)) if self.span_within(form, self.ty(id)).is_some() => form.clone(),
            _ => Form::of(id),
        }
    }

    fn define(&mut self, id: Id) {
        let (function, node) = (self.function, &self.function[id]);
        let Some(ty) = node.ty.as_discrete() else { return };
        let is_discrete = node.operands.iter().all(|&it| function[it].ty.as_discrete().is_some());
        let (form, bounds) = match (node.op, &node.operands[..]) {
            (_, []) => (None, self.of_leaf(id)),
            _ if !is_discrete => (None, None),
            (Op::Load(variable), [_]) => self.load(id, variable),
            (Op::Binary(operator), &[a, b]) if operator.is_comparison() => {
                (None, self.decide(operator, [a, b]).map(|truth| Interval::point(truth.into())))
            }
            (Op::Select, &[condition, a, b]) => match self.range(condition).as_point() {
                Some(truth) => self.copy([b, a][truth as usize]),
                None => (None, Some(self.range(a).union(self.range(b)))),
            },
            (Op::Cast, &[value]) => {
                let widens = self.ty(value).bits() < ty.bits();
                let form = if widens { self.exact(value) } else { self.form(value) };
                (Some(form), Some(self.range(value)).filter(|range| range.fits(ty)))
            }
            (op, operands) if op.is_pure() => {
                let ranges = Vec::from_iter(operands.iter().map(|&operand| self.range(operand)));
                (self.arithmetic(op, operands), Interval::of_result(op, ty, &ranges))
            }
            _ => (None, None),
        };
        let form = form.filter(|form| ty.is_integer() && form.is_small());
        let form = form.map(|form| form.wrapped(ty.bits()));
        let value = form.as_ref().and_then(Form::as_constant).map(|it| ty.integer(it as u64));
        self.bounds[id] = value.map(Interval::point).or(bounds).unwrap_or(Interval::of_type(ty));
        let point = self.bounds[id].as_point().filter(|_| ty.is_integer());
        self.forms[id] = point.map(|value| Form::from(value).wrapped(ty.bits())).or(form);
        match (node.op, &node.operands[..]) {
            _ if !is_discrete => {}
            (Op::Method("min"), both) => {
                both.iter().for_each(|&it| self.add_fact(Form::of(id) - self.exact(it)))
            }
            (Op::Method("max"), both) => {
                both.iter().for_each(|&it| self.add_fact(self.exact(it) - Form::of(id)))
            }
            (Op::Method("saturating_sub"), &[a, b]) if ty.is_unsigned() => {
                self.add_fact(self.exact(a) - self.exact(b) - Form::of(id))
            }
            _ => {}
        }
    }

    fn copy(&self, id: Id) -> (Option<Form>, Option<Interval>) {
        (Some(self.form(id)), Some(self.range(id)))
    }

    fn arithmetic(&self, op: Op, operands: &[Id]) -> Option<Form> {
        let (Op::Binary(operator) | Op::Exact(operator), &[a, b]) = (op, operands) else {
            return (op == Op::Negate).then(|| -self.form(operands[0]));
        };
        match operator {
            Binary::Add => Some(self.form(a) + self.form(b)),
            Binary::Subtract => Some(self.form(a) - self.form(b)),
            Binary::Multiply => Some(self.form(a) * self.form(b)),
            Binary::ShiftLeft => {
                let count = self.range(b).as_point().filter(|count| (0..64).contains(count))?;
                Some(self.form(a) * (1 << count).into())
            }
            _ => None,
        }
    }

    /// The values that a leaf can have anywhere, if it says.
    pub fn of_leaf(&self, id: Id) -> Option<Interval> {
        let count = |sizes: Option<[usize; 3]>, axis: Option<usize>, most| {
            let along = |sizes: [usize; 3]| match axis {
                Some(axis) => sizes[axis] as i128,
                None => sizes.iter().map(|&size| size as i128).product(),
            };
            sizes.map_or(Interval::new(1, most), |sizes| Interval::point(along(sizes)))
        };
        let in_block = |axis| count(self.function.block, axis, HUGE_BLOCK);
        let blocks = |axis: Option<_>| {
            count(self.function.grid, axis, axis.map_or(HUGE, |_| u32::MAX.into()))
        };
        let in_grid = |axis| {
            let (a, b) = (in_block(axis), blocks(axis));
            Interval::new(a.low * b.low, (a.high * b.high).min(HUGE.max(a.low * b.low)))
        };
        let below = |count: Interval| Interval::new(0, count.high - 1);
        Some(match self.function[id].op {
            Op::Constant(_) => Interval::point(self.function.constant(id)?),
            Op::Length(_) => Interval::new(0, HUGE),
            Op::Position(Position::ThreadInGrid(axis)) => below(in_grid(axis)),
            Op::Position(Position::ThreadInBlock(axis)) => below(in_block(axis)),
            Op::Position(Position::BlockInGrid(axis)) => below(blocks(axis)),
            Op::Position(Position::ThreadsInGrid) => in_grid(None),
            Op::Position(Position::ThreadsInBlock) => in_block(None),
            Op::Position(Position::BlocksInGrid) => blocks(None),
            Op::Coordinate(Coordinate::ThreadInBlock, axis) => below(in_block(Some(axis))),
            Op::Coordinate(Coordinate::BlockInGrid, axis) => below(blocks(Some(axis))),
            Op::Coordinate(Coordinate::ThreadsInBlock, axis) => in_block(Some(axis)),
            Op::Coordinate(Coordinate::BlocksInGrid, axis) => blocks(Some(axis)),
            _ => return None,
        })
    }
}
