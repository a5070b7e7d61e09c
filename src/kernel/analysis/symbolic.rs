//! Writes a kernel's integers and conditions in terms of its launch: positions, arguments and iterations.

use rustc_hash::FxHashMap;

use super::ranges::Ranges;
use crate::__kernel::ir::{
    self, Access, Binary, Function, Id, Op, Primitive, Space, Statement, Table, VariableId,
};
use crate::graph::{
    Comparison, Condition, Derivation, Derived, MAX_LOOP_DEPTH, Polynomial, Symbol,
};

/// These keep a launch quick to check: a kernel's derived symbols, and the symbols within each.
const MAX_DERIVED: usize = 256;
const MAX_DERIVED_SIZE: usize = 64;
/// A table of offsets is followed if it has no more numbers, which is enough for the 27 neighbours in a cube.
const MAX_TABLE_LEN: usize = 81;

/// It equals its node modulo the size of the node's type.
pub(super) type Value = Option<Polynomial<Symbol>>;

pub(super) struct Symbolic {
    /// For each `bool`, when it is false and when it is true. A counter is true in the iterations that its loop has.
    pub conditions: Table<[Condition; 2]>,
    /// The indices of each access.
    pub indices: FxHashMap<Id, Vec<Value>>,
    pub derived: Vec<Derived>,
}

struct Walk<'a> {
    function: &'a Function,
    ranges: Ranges<'a>,
    /// The nodes that forms are made of.
    atoms: Table<Value>,
    derived_sizes: Vec<usize>,
    /// The private variables that never change, each with its first value. `None` unless tables are followed.
    fixed: Option<FxHashMap<VariableId, Option<Id>>>,
    /// The numbers of each array of integers that is followed, in the order of memory.
    arrays: FxHashMap<Id, Vec<Value>>,
    found: Symbolic,
}

impl Symbolic {
    /// What is loaded from a small table is a choice among its entries if this `follows_tables`, and else unknown.
    pub fn of(function: &Function, follows_tables: bool) -> Self {
        let conditions = Table::new(function, [Condition::Unknown, Condition::Unknown]);
        let mut walk = Walk {
            function,
            ranges: Ranges::walk(function, |_, _| {}),
            atoms: Table::new(function, None),
            derived_sizes: Vec::new(),
            fixed: follows_tables.then(|| fixed_variables(function)),
            arrays: FxHashMap::default(),
            found: Self { conditions, indices: <_>::default(), derived: Vec::new() },
        };
        function.leaves().for_each(|leaf| walk.define(leaf));
        walk.block(&function.body, 0);
        walk.found
    }
}

impl Walk<'_> {
    fn block(&mut self, block: &[Statement], depth: usize) {
        for statement in block {
            match statement {
                &Statement::Node(id) => self.define(id),
                Statement::Loop(it)
                    if let Some(counter) = it.counter
                        && depth < MAX_LOOP_DEPTH =>
                {
                    self.count(counter, depth);
                    self.block(&it.body, depth + 1);
                    // A value that leaves the loop would be taken for one of the next loop's.
                    for id in ir::nodes(std::slice::from_ref(statement)) {
                        self.atoms[id] = None;
                        self.arrays.remove(&id);
                    }
                }
                _ => statement.blocks().for_each(|inner| self.block(inner, depth)),
            }
        }
    }

    fn count(&mut self, counter: Id, depth: usize) {
        let node = &self.function[counter];
        let [Some(start), Some(end), Some(step)] = node.first().map(|id| self.exact(id)) else {
            return;
        };
        let value = start + step * Polynomial::of(Symbol::Iteration(depth));
        let margin = i128::from(node.op == Op::Counter { is_inclusive: false });
        let comparison =
            Comparison { sides: [value.clone(), end], margin, within: [i128::MIN, i128::MAX] };
        (self.atoms[counter], self.found.conditions[counter][1]) =
            (Some(value), Condition::Compare(comparison.into()));
    }

    fn ty(&self, id: Id) -> Primitive {
        self.function[id].ty.innermost()
    }

    fn value(&self, id: Id) -> Value {
        self.ranges.form(id).substitute(|atom| self.atoms[atom].clone())
    }

    /// It equals the node itself, in the launches for which it has a value.
    fn exact(&mut self, id: Id) -> Value {
        match self.function[id].op {
            Op::Constant(_) => self.function.constant(id).map(Polynomial::from),
            op if op.is_leaf() => self.atoms[id].clone(),
            _ => self.derive(Derivation::Choice(Condition::Always), [id, id]),
        }
    }

    fn derive(&mut self, derivation: Derivation, operands: [Id; 2]) -> Value {
        self.derive_from(derivation, operands.map(|id| self.value(id)), self.ty(operands[0]))
    }

    fn derive_from(
        &mut self,
        derivation: Derivation,
        [first, second]: [Value; 2],
        ty: Primitive,
    ) -> Value {
        let derived = Derived {
            derivation,
            operands: [first?, second?],
            within: [ty.lowest(), ty.highest()],
        };
        let (all, mut size) = (&mut self.found.derived, 1);
        derived.each_symbol(&mut |it| {
            size += if let Symbol::Derived(it) = it { self.derived_sizes[it] } else { 1 }
        });
        let number = all.iter().position(|it| *it == derived).unwrap_or(all.len());
        if number == all.len() && number < MAX_DERIVED && size <= MAX_DERIVED_SIZE {
            all.push(derived);
            self.derived_sizes.push(size);
        }
        (number < all.len()).then(|| Polynomial::of(Symbol::Derived(number)))
    }

    fn define(&mut self, id: Id) {
        let node = &self.function[id];
        if let Some(access) = node.access() {
            let indices = access.indices.iter().map(|&index| self.value(index)).collect();
            self.found.indices.insert(id, indices);
        }
        // What may have wrapped before it is widened is an atom of the cast's form.
        if let (Op::Cast, &[narrow]) = (node.op, &node.operands[..])
            && self.atoms[narrow].is_none()
            && self.ranges.form(id) == Polynomial::of(narrow)
        {
            self.atoms[narrow] = self.exact(narrow);
        }
        if node.ty.as_discrete().is_some() {
            self.atoms[id] = self.atom(id);
        }
        if self.fixed.is_some()
            && node.ty.as_array().is_some()
            && let Some(numbers) = self.numbers(id)
        {
            self.arrays.insert(id, numbers);
        }
        if node.ty == ir::BOOL {
            self.found.conditions[id] = [false, true].map(|truth| self.condition(id, truth));
        }
    }

    fn atom(&mut self, id: Id) -> Value {
        let node = &self.function[id];
        match (node.op, &node.operands[..]) {
            (Op::Argument(word) | Op::Length(word), _) => {
                Some(Polynomial::of(Symbol::Argument { word, is_signed: self.ty(id).is_signed() }))
            }
            (Op::Position(position), _) => Some(Polynomial::of(Symbol::Position(position))),
            _ if !self.ty(id).is_integer() => None,
            (Op::Load(_), _) => self.numbers(id)?.pop()?,
            (Op::Binary(Binary::Divide), &[a, b]) => self.derive(Derivation::Quotient, [a, b]),
            (Op::Binary(Binary::Remainder), &[a, b]) => self.derive(Derivation::Remainder, [a, b]),
            (Op::Select, &[when, a, b]) => {
                self.derive(Derivation::Choice(self.found.conditions[when][1].clone()), [a, b])
            }
            (Op::Method(name @ ("min" | "max")), &[a, b]) => {
                let is_first = self.compare(
                    Binary::LessOrEqual,
                    true,
                    if name == "min" { [a, b] } else { [b, a] },
                );
                self.derive(Derivation::Choice(is_first), [a, b])
            }
            (Op::Method("clamp"), &[a, low, high]) => {
                let is_below = self.compare(Binary::Less, true, [a, low]);
                let is_above = self.compare(Binary::Less, true, [high, a]);
                let otherwise = self.derive(Derivation::Choice(is_above), [high, a]);
                let operands = [self.value(low), otherwise];
                self.derive_from(Derivation::Choice(is_below), operands, self.ty(a))
            }
            _ => None,
        }
    }

    /// Gives the integers of an array that is written out, or of a part of a table.
    fn numbers(&mut self, id: Id) -> Option<Vec<Value>> {
        let node = &self.function[id];
        self.ty(id).is_integer().then_some(())?;
        let numbers = match node.op {
            Op::Array => {
                let row = |&row: &Id| match self.function[row].ty.as_array() {
                    Some(_) => self.arrays.get(&row).cloned(),
                    None => Some(vec![self.value(row)]),
                };
                node.operands.iter().map(row).collect::<Option<Vec<_>>>()?.concat()
            }
            Op::Load(_) => self.look_up(node.access()?)?,
            _ => return None,
        };
        (numbers.len() <= MAX_TABLE_LEN).then_some(numbers)
    }

    /// An index that is out of range counts as the last, since the host does not get past it.
    fn look_up(&mut self, Access { variable, indices, .. }: Access<'_>) -> Option<Vec<Value>> {
        let (fixed, mut ty) = (self.fixed.as_ref()?, &self.function[variable].ty);
        let number = ty.innermost();
        let mut numbers = match &self.function[variable].space {
            Space::Constant(bits) if bits.len() <= MAX_TABLE_LEN => {
                bits.iter().map(|&it| Some(number.integer(it).into())).collect()
            }
            Space::Private => self.arrays.get(&(*fixed.get(&variable)?)?)?.clone(),
            _ => return None,
        };
        for &index in indices {
            let (element, len) = ty.as_array()?;
            let each = numbers.len().checked_div(len).filter(|&it| it > 0)?;
            let mut rows = numbers.chunks(each).enumerate();
            let mut chosen = match self.function.constant(index) {
                Some(index) => {
                    let row = rows.nth(index.try_into().ok()?)?.1.to_vec();
                    (numbers, ty) = (row, element);
                    continue;
                }
                None => rows.next_back()?.1.to_vec(),
            };
            for (position, row) in rows.rev() {
                let sides = [self.value(index), Some((position as i128).into())];
                let is_reached = compare(Binary::LessOrEqual, true, sides, self.ty(index));
                for (own, later) in row.iter().zip(&mut chosen).filter(|(a, b)| a != b) {
                    let choice = Derivation::Choice(is_reached.clone());
                    *later = self.derive_from(choice, [own.clone(), later.take()], number);
                }
            }
            (numbers, ty) = (chosen, element);
        }
        Some(numbers)
    }

    fn condition(&self, id: Id, truth: bool) -> Condition {
        let node = &self.function[id];
        let when =
            |operand: Id, truth: bool| self.found.conditions[operand][usize::from(truth)].clone();
        match (node.op, &node.operands[..]) {
            (Op::Constant(bits), _) if (bits != 0) == truth => Condition::Always,
            (Op::Constant(_), _) => Condition::Never,
            (Op::Argument(_), _) => {
                compare(Binary::NotEqual, truth, [self.value(id), Some(0.into())], Primitive::U8)
            }
            (Op::Not, &[operand]) => when(operand, !truth),
            (Op::Binary(operator @ (Binary::And | Binary::Or)), &[a, b]) => {
                let needs_both = truth == (operator == Binary::And);
                (if needs_both { Condition::and } else { Condition::or })(
                    when(a, truth),
                    when(b, truth),
                )
            }
            (Op::Binary(operator), &[a, b]) if self.ty(a).is_integer() => {
                self.compare(operator, truth, [a, b])
            }
            _ => Condition::Unknown,
        }
    }

    fn compare(&self, operator: Binary, truth: bool, sides: [Id; 2]) -> Condition {
        compare(operator, truth, sides.map(|side| self.value(side)), self.ty(sides[0]))
    }
}

fn fixed_variables(function: &Function) -> FxHashMap<VariableId, Option<Id>> {
    let mut values = FxHashMap::default();
    for node in ir::nodes(&function.body).into_iter().map(|id| &function[id]) {
        if let Some(variable) = node.op.writes() {
            let first = node.operands.first().filter(|_| matches!(node.op, Op::Declare(_)));
            values.entry(variable).and_modify(|it| *it = None).or_insert(first.copied());
        }
    }
    values
}

fn compare(operator: Binary, truth: bool, sides: [Value; 2], ty: Primitive) -> Condition {
    let (operator, [Some(left), Some(right)]) = operator.with_truth(truth, sides) else {
        return Condition::Unknown;
    };
    let below = |left: &Polynomial<_>, right: &Polynomial<_>, margin| {
        let (sides, within) = ([left.clone(), right.clone()], [ty.lowest(), ty.highest()]);
        Condition::Compare(Comparison { sides, margin, within }.into())
    };
    match operator {
        Binary::Less => below(&left, &right, 1),
        Binary::LessOrEqual => below(&left, &right, 0),
        Binary::Equal => below(&left, &right, 0).and(below(&right, &left, 0)),
        Binary::NotEqual => below(&left, &right, 1).or(below(&right, &left, 1)),
        _ => Condition::Unknown,
    }
}
