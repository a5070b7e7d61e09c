//! Lowers reads, writes and atomics.

use super::place::{Backing, Leaf, Located};
use super::{Lowered, Lowering, Stop, Values};
use crate::__kernel::ir::{Binary, Combine, Id, Op, Primitive, Space, Type, VariableId};
use crate::__kernel::syntax::{Expr, Place};

impl Located {
    fn operands(&self, further: &[Id]) -> Vec<Id> {
        [&[self.guard], &self.indices[..], further].concat()
    }
}

impl Lowering<'_> {
    pub(super) fn load(&mut self, place: &Located) -> Values {
        let types = place.ty.leaves().into_iter().map(|it| it.1);
        match &place.backing {
            Backing::Leaves(leaves) => {
                Values::from_iter(leaves.iter().zip(types).map(|(&leaf, ty)| match leaf {
                    Leaf::Value(value) => value,
                    Leaf::Variable(it) => self.build().node(Op::Load(it), ty, &place.operands(&[])),
                }))
            }
            &Backing::Words(variable, first) => {
                let (word, size) = self.word(variable);
                let words = Vec::from_iter((0..place.ty.bytes() / size).map(|next| {
                    let at = self.build().with_constant(first, Binary::Add, next as i128);
                    self.build().node(Op::Load(variable), word.into(), &place.operands(&[at]))
                }));
                let mut dealt = vec![Vec::new(); types.len()];
                let numbers = self.numbers(&place.ty, &mut &words[..]);
                place.ty.deal(&mut numbers.into_iter(), &mut dealt);
                types.zip(dealt).map(|(ty, numbers)| self.gather(&ty, &numbers)).collect()
            }
        }
    }

    pub(super) fn store(&mut self, place: &Located, values: &[Id]) -> Lowered<()> {
        match &place.backing {
            Backing::Leaves(leaves) => {
                for (&leaf, &value) in leaves.iter().zip(values) {
                    // rustc lets unreachable code assign to an immutable variable.
                    let Leaf::Variable(variable) = leaf else {
                        return self.jump(self.frame.exit.label);
                    };
                    self.build().effect(Op::Store(variable), &place.operands(&[value]));
                }
            }
            &Backing::Words(variable, first) => {
                let (ty, mut words) = (self.function[variable].ty.clone(), Vec::new());
                let leaves = values.iter().map(|&value| match self.function[value].ty.clone() {
                    Type::Primitive(_) => Leaf::Value(value),
                    array => Leaf::Variable(self.build().declare("array", &array, Some(value))),
                });
                let leaves = leaves.collect();
                let source = self.in_leaves(&place.ty, leaves);
                self.push_words(&source, ty.innermost(), &mut words);
                // Only a store of a whole element is known to overwrite it.
                if place.ty.bytes() == ty.bytes() {
                    let whole = self.build().node(Op::Array, ty, &words);
                    self.build().effect(Op::Store(variable), &place.operands(&[whole]));
                    return Ok(());
                }
                for (next, word) in words.into_iter().enumerate() {
                    let at = self.build().with_constant(first, Binary::Add, next as i128);
                    self.build().effect(Op::Store(variable), &place.operands(&[at, word]));
                }
            }
        }
        Ok(())
    }

    /// Gives the type and the size of a variable's words.
    pub(super) fn word(&self, variable: VariableId) -> (Primitive, usize) {
        let word = self.function[variable].ty.innermost();
        (word, word.bits() as usize / 8)
    }

    /// Makes the numbers of a `ty`, in the order of memory, of the first `words`.
    fn numbers(&mut self, ty: &Type, words: &mut &[Id]) -> Vec<Id> {
        let number = match ty {
            Type::Unit => return Vec::new(),
            Type::Array(element, len) => {
                return (0..*len).flat_map(|_| self.numbers(element, words)).collect();
            }
            Type::Struct(fields) => {
                return fields.iter().flat_map(|it| self.numbers(&it.1, words)).collect();
            }
            &Type::Primitive(number) => number,
        };
        let word = self.function[words[0]].ty.innermost();
        let own =
            words.split_off(..(number.bits() / word.bits()) as usize).expect("the sizes add up");
        if word == number {
            return own.to_vec();
        }
        let mut build = self.build();
        let mut bits = build.cast(own[0], number.unsigned());
        for (&next, shift) in own[1..].iter().zip(1..) {
            let next = build.cast(next, number.unsigned());
            let next = build.with_constant(next, Binary::ShiftLeft, (shift * word.bits()).into());
            bits = build.binary(bits, Binary::Or, next);
        }
        vec![match number {
            Primitive::Bool => build.with_constant(bits, Binary::NotEqual, 0),
            _ if number.is_integer() => build.cast(bits, number),
            _ => build.node(Op::Method("from_bits"), number.into(), &[bits]),
        }]
    }

    fn push_words(&mut self, source: &Located, word: Primitive, words: &mut Vec<Id>) {
        match &source.ty {
            Type::Unit => {}
            Type::Array(_, len) => (0..*len).for_each(|index| {
                let (mut element, at) = (source.clone(), self.count(index));
                self.index(&mut element, at);
                self.push_words(&element, word, words);
            }),
            Type::Struct(fields) => fields.iter().for_each(|(name, _)| {
                let mut field = source.clone();
                self.field(&mut field, name);
                self.push_words(&field, word, words);
            }),
            &Type::Primitive(number) if number == word => words.extend(self.load(source)),
            &Type::Primitive(number) => {
                let (value, mut build) = (self.load(source)[0], self.build());
                let bits = match number.is_integer() {
                    true => build.cast(value, number.unsigned()),
                    false => build.node(Op::Method("to_bits"), number.unsigned().into(), &[value]),
                };
                for shift in (0..number.bits()).step_by(word.bits() as usize) {
                    let shifted = build.with_constant(bits, Binary::ShiftRight, shift.into());
                    words.push(build.cast(shifted, word));
                }
            }
        }
    }

    /// Makes a leaf of its numbers.
    pub(super) fn gather(&mut self, ty: &Type, numbers: &[Id]) -> Id {
        let Some((element, len)) = ty.as_array() else { return numbers[0] };
        let each = numbers.len().checked_div(len).unwrap_or(0);
        let rows = Vec::from_iter(
            (0..len).map(|row| self.gather(element, &numbers[row * each..][..each])),
        );
        self.build().node(Op::Array, ty.clone(), &rows)
    }

    /// A block's own access happens once, if it writes or another block may be writing.
    fn once(
        &mut self,
        place: &Located,
        access: impl FnOnce(&mut Self) -> Lowered<Values>,
    ) -> Lowered<Values> {
        let is_contended =
            place.variable().is_some_and(|it| self.function[it].space.is_contended());
        if is_contended { self.once_a_block(access) } else { access(self) }
    }

    pub(super) fn read(&mut self, place: &Place) -> Lowered<Values> {
        let (place, _) = self.locate(place, &[])?;
        if place.variable().is_some_and(|it| self.function[it].space == Space::Shared) {
            // Barriers keep all writes away, so every thread reads the same.
            return Ok(self.load(&place));
        }
        self.once(&place, |it| Ok(it.load(&place)))
    }

    /// Stores what `change` makes of the place.
    pub(super) fn write(
        &mut self,
        place: &Place,
        change: impl FnOnce(&mut Self, &Located) -> Lowered<Values>,
    ) -> Lowered<()> {
        let (place, _) = self.locate(place, &[])?;
        let store = |it: &mut Self| {
            let values = change(it, &place)?;
            if values.len() == place.ty.leaves().len() {
                it.store(&place, &values)?;
            }
            Ok(Values::new())
        };
        self.once(&place, store).map(drop)
    }

    pub(super) fn atomic(
        &mut self,
        combine: Combine,
        place: &Place,
        operands: &[Expr],
    ) -> Lowered<Values> {
        let (mut place, operands) = self.locate(place, operands)?;
        let variable = place.variable().expect("atomics work on memory");
        if let Backing::Words(_, word) = place.backing {
            if place.ty != self.word(variable).0.into() {
                let reason = "atomics work on a struct's field only if all fields have one type; keep it in a slice of its own";
                return Err(Stop::Refused(reason.into()));
            }
            place.indices.push(word);
        }
        let operand = match operands[..] {
            [single] => single,
            _ => self.gather(&Type::Array(Box::new(place.ty.clone()), 2), &operands),
        };
        let (op, operands) = (Op::Atomic(combine, variable), place.operands(&[operand]));
        self.once(&place, |it| Ok([it.build().node(op, place.ty.clone(), &operands)].into()))
    }
}
