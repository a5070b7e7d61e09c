//! Binds a kernel's parameters to the words of its ABI.

use super::Lowering;
use super::place::{Leaf, Located};
use crate::__kernel::ir::{self, Op, ParameterKind, Space, Type, USIZE};
use crate::__kernel::syntax::Storage;
use crate::graph::{Abi, Source};

impl Lowering<'_> {
    pub(super) fn take_parameters(&mut self, abi: &Abi) {
        let mut kinds = Vec::new();
        for (id, variable) in
            self.frame.syntax.variables[..self.frame.syntax.parameter_count].iter().enumerate()
        {
            if variable.slice_levels() == 0 {
                self.take_value(id, &mut kinds);
            } else {
                let words =
                    abi.words[kinds.len()..].iter().take_while(|it| it.declared == Some(id));
                self.take_buffer(id, words.count() - 1, &mut kinds);
            }
        }
        kinds.extend(abi.words[kinds.len()..].iter().map(|word| match word.source {
            Source::Report => ParameterKind::Report,
            _ => ParameterKind::Task,
        }));
        let parameter = |(declared, kind): (&crate::Parameter, _)| ir::Parameter {
            name: declared.name.to_string(),
            kind,
        };
        self.function.parameters = abi.parameters.iter().zip(kinds).map(parameter).collect();
    }

    /// Its address goes on with so many `lengths`.
    fn take_buffer(&mut self, id: usize, lengths: usize, kinds: &mut Vec<ParameterKind>) {
        let (variable, parameter) = (&self.frame.syntax.variables[id], kinds.len());
        let length = |word| self.function.leaf(Op::Length(parameter + word), USIZE);
        let mut all = Vec::from_iter((1..=lengths).map(length));
        let space = match variable.storage {
            Storage::Table => Space::Table { parameter },
            storage => Space::Buffer {
                parameter,
                pitches: all.split_off(variable.axes.max(1)),
                is_written: storage != Storage::Slice,
            },
        };
        let memory = self.function.add_variable(variable.name, variable.ty.in_memory(), space);
        self.frame.bindings[id] =
            Some(Located { lengths: all, ..self.in_memory(&variable.ty, memory) });
        kinds.push(ParameterKind::Pointer(memory));
        kinds.resize(parameter + 1 + lengths, ParameterKind::Length);
    }

    fn take_value(&mut self, id: usize, kinds: &mut Vec<ParameterKind>) {
        let variable = &self.frame.syntax.variables[id];
        let mut leaves = Vec::new();
        for (_, ty) in variable.ty.parts(variable.name) {
            let position = kinds.len();
            kinds.push(ParameterKind::Value(ty.in_memory()));
            if let Type::Primitive(_) = ty {
                let value = self.function.leaf(Op::Argument(position), ty);
                self.function[value].name = Some(variable.name);
                leaves.push(Leaf::Value(value));
                continue;
            }
            let array = self.function.add_variable(
                variable.name,
                ty.in_memory(),
                Space::Argument(position),
            );
            if !ty.has_struct() {
                leaves.push(Leaf::Variable(array));
                continue;
            }
            let words = self.in_memory(&ty, array);
            for (value, (field, ty)) in self.load(&words).into_iter().zip(ty.leaves()) {
                let name = field.unwrap_or(variable.name);
                leaves.push(Leaf::Variable(self.build().declare(name, &ty, Some(value))));
            }
        }
        let whole = self.in_leaves(&variable.ty, leaves);
        if variable.storage == (Storage::Value { is_mutable: true }) {
            // The steps of a fused kernel share its arguments, so none is ever written.
            let values = self.load(&whole);
            self.bind(id, &values);
        } else {
            self.frame.bindings[id] = Some(whole);
        }
    }
}
