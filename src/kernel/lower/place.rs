//! Finds places. Each is touched only if its indices are in range.

use super::{Lowered, Lowering};
use crate::__kernel::ir::{BOOL, Binary, Id, Op, Primitive, Space, Type, USIZE, VariableId};
use crate::__kernel::syntax::{Cut, Expr, Kind, Place, Root, Site, Step};

/// A place whose indices have been evaluated and checked.
#[derive(Clone)]
pub(super) struct Located {
    pub backing: Backing,
    pub guard: Id,
    pub indices: Vec<Id>,
    /// The lengths of the axes that are left, while it is a slice, a view or a table.
    pub lengths: Vec<Id>,
    /// A part of a slice adds this to its next index.
    pub start: Option<Id>,
    /// Until no axis is left, this is the type of one element.
    pub ty: Type,
}

#[derive(Clone)]
pub(super) enum Backing {
    /// The indices apply to each.
    Leaves(Vec<Leaf>),
    /// The indices lead to an array of words, in which the place starts at this one.
    Words(VariableId, Id),
}

#[derive(Clone, Copy)]
pub(super) enum Leaf {
    /// It is a number that never changes.
    Value(Id),
    Variable(VariableId),
}

impl Located {
    /// All of its variables are in one space, unless they are private.
    pub fn variable(&self) -> Option<VariableId> {
        match self.backing {
            Backing::Words(variable, _) => Some(variable),
            Backing::Leaves(ref leaves) => match leaves.first()? {
                &Leaf::Variable(variable) => Some(variable),
                Leaf::Value(_) => None,
            },
        }
    }
}

impl Lowering<'_> {
    pub(super) fn in_leaves(&mut self, ty: &Type, leaves: Vec<Leaf>) -> Located {
        let (backing, guard) = (Backing::Leaves(leaves), self.function.boolean(true));
        let (indices, lengths) = <_>::default();
        Located { backing, guard, indices, lengths, start: None, ty: ty.clone() }
    }

    /// The variable has the type that `ty` has in memory.
    pub(super) fn in_memory(&mut self, ty: &Type, variable: VariableId) -> Located {
        let mut whole = self.in_leaves(ty, vec![Leaf::Variable(variable)]);
        if ty.has_struct() {
            whole.backing = Backing::Words(variable, self.count(0));
        }
        whole
    }

    pub(super) fn count(&mut self, count: usize) -> Id {
        self.function.integer(Primitive::Usize, count as i128)
    }

    /// Gives variables for `[[value; N]; M]`, or for any other value.
    pub(super) fn filled(
        &mut self,
        name: &'static str,
        space: Space,
        array: &Expr,
    ) -> Lowered<Located> {
        let mut element = array;
        while let Kind::Repeat(inner) = &element.kind {
            element = inner;
        }
        let values = self.expect(element, &element.ty)?;
        let leaves = array.ty.leaves().into_iter().zip(values).map(|((field, ty), value)| {
            let variable = self.function.add_variable(field.unwrap_or(name), ty, space.clone());
            self.build().effect(Op::Fill(variable), &[value]);
            Leaf::Variable(variable)
        });
        let leaves = leaves.collect();
        Ok(self.in_leaves(&array.ty, leaves))
    }

    /// Gives a value a place. A constant array gets a table.
    pub(super) fn temporary(&mut self, expr: &Expr) -> Lowered<Located> {
        let leaves = match &expr.kind {
            Kind::Constant(bits, name) => self.constant(&expr.ty, bits, *name),
            _ => Vec::from_iter(self.expect(expr, &expr.ty)?.into_iter().map(Leaf::Value)),
        };
        let leaves = leaves.into_iter().map(|leaf| match leaf {
            Leaf::Value(value) if let ty @ Type::Array(..) = self.function[value].ty.clone() => {
                Leaf::Variable(self.build().declare("array", &ty, Some(value)))
            }
            _ => leaf,
        });
        let leaves = leaves.collect();
        Ok(self.in_leaves(&expr.ty, leaves))
    }

    /// An atomic's `operands` are evaluated after the last index, and before that is checked.
    pub(super) fn locate(
        &mut self,
        place: &Place,
        operands: &[Expr],
    ) -> Lowered<(Located, Vec<Id>)> {
        let mut located = match &place.root {
            &Root::Variable(id) => match self.frame.bindings[id].clone() {
                Some(located) => located,
                None => return self.jump(self.frame.exit.label),
            },
            Root::Temporary(value) => self.temporary(value)?,
        };
        let mut values = Vec::new();
        for (level, step) in (1..).zip(&place.path) {
            match step {
                Step::Field(name) => self.field(&mut located, name),
                Step::Index(index, check) => {
                    let at = self.operand(index)?;
                    if level == place.path.len() {
                        values = self.operands(operands)?;
                    }
                    let len = self.length(&located);
                    let may_touch = self.guard(at, len, *check);
                    located.guard = self.build().binary(located.guard, Binary::And, may_touch);
                    self.index(&mut located, at);
                }
            }
        }
        Ok((located, values))
    }

    pub(super) fn field(&mut self, place: &mut Located, name: &str) {
        let (before, ty) = place.ty.field(name);
        match &mut place.backing {
            Backing::Leaves(leaves) => {
                leaves.drain(..before.leaves().len());
                leaves.truncate(ty.leaves().len());
            }
            Backing::Words(variable, first) => {
                let words = before.bytes() / self.word(*variable).1;
                *first = self.build().with_constant(*first, Binary::Add, words as i128);
            }
        }
        place.ty = ty.clone();
    }

    /// The caller has seen to the guard.
    pub(super) fn index(&mut self, place: &mut Located, mut at: Id) {
        if let Some(start) = place.start.take() {
            at = self.build().binary(start, Binary::Add, at);
        }
        if place.lengths.is_empty() {
            place.ty = place.ty.as_array().expect("rustc has found an array").0.clone();
        } else {
            place.lengths.remove(0);
        }
        let variable = place.variable();
        let space = variable.map(|it| &self.function[it].space);
        let (axes, is_table) =
            (space.map_or(0, Space::axes), matches!(space, Some(Space::Table { .. })));
        match &mut place.backing {
            Backing::Words(variable, first) if place.indices.len() == axes => {
                let (words, mut build) = (place.ty.bytes() / self.word(*variable).1, self.build());
                let skipped = build.with_constant(at, Binary::Multiply, words as i128);
                *first = build.binary(*first, Binary::Add, skipped);
            }
            _ => place.indices.push(at),
        }
        if let Some(table) = variable.filter(|_| is_table && place.indices.len() == 1) {
            place.lengths.push(self.build().node(Op::Load(table), USIZE, &[place.guard, at]));
        }
    }

    /// Anything but a slice or an array has the length zero.
    pub(super) fn length(&mut self, place: &Located) -> Id {
        let of_array = place.ty.as_array().map_or(0, |(_, len)| len);
        place.lengths.first().copied().unwrap_or_else(|| self.count(of_array))
    }

    /// Checks an index, and gives the condition under which it may be used.
    fn guard(&mut self, index: Id, len: Id, check: Option<Site>) -> Id {
        // The promise behind an unchecked index may rest on a check that has failed. A block's own code
        // cannot ask about that, since its threads might disagree.
        if check.is_none() && !self.is_block_level {
            let has_failed = self.build().node(Op::Failed, BOOL, &[]);
            return self.build().like(Op::Not, &[has_failed]);
        }
        let is_in_range = self.build().binary(index, Binary::Less, len);
        self.function[is_in_range].name = Some("fits");
        check.iter().for_each(|&site| self.check(is_in_range, site));
        is_in_range
    }

    /// Lowers what a helper or a `let` takes as a slice, which may be an array.
    pub(super) fn slice(&mut self, expr: &Expr) -> Lowered<Located> {
        let (mut slice, cuts) = match &expr.kind {
            Kind::Slice(place, cuts) => (self.locate(place, &[])?.0, &cuts[..]),
            _ => (self.temporary(expr)?, &[][..]),
        };
        if slice.lengths.is_empty() {
            slice.lengths.push(self.length(&slice));
            slice.ty = slice.ty.as_array().expect("rustc has found an array").0.clone();
        }
        cuts.iter().try_for_each(|cut| self.cut(&mut slice, cut))?;
        Ok(slice)
    }

    fn cut(&mut self, slice: &mut Located, Cut { start, end, site }: &Cut) -> Lowered<()> {
        let (start, len) = (self.operand(start)?, slice.lengths[0]);
        let end = end.as_ref().map_or(Ok(len), |end| self.operand(end))?;
        let mut build = self.build();
        let is_in_order = build.binary(start, Binary::LessOrEqual, end);
        let fits = build.binary(end, Binary::LessOrEqual, len);
        let is_valid = build.binary(is_in_order, Binary::And, fits);
        slice.guard = build.binary(slice.guard, Binary::And, is_valid);
        slice.lengths[0] = build.binary(end, Binary::Subtract, start);
        slice.start =
            Some(slice.start.map_or(start, |outer| build.binary(outer, Binary::Add, start)));
        self.check(is_valid, *site);
        Ok(())
    }
}
