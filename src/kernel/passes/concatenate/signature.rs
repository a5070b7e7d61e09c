//! The parameters of a fused kernel. Each takes its name and its type from the step that uses it first.

use crate::__kernel::ir::{
    self, Binary, Builder, Function, Id, Op, ParameterKind, Space, Type, USIZE, Variable,
    VariableId,
};
use crate::__kernel::parameter::of_type;
use crate::graph::{Base, Operand, Parameter, Recipe, SharedArray};

pub(super) struct Signature {
    pointers: Vec<Option<VariableId>>,
    pub arrays: Vec<(SharedArray, Option<VariableId>)>,
    words: Vec<Option<ir::Parameter>>,
}

/// The loop around a step.
#[derive(Clone, Copy)]
pub(super) struct Iteration {
    pub number: Id,
    pub times: usize,
}

impl Signature {
    pub fn new(recipe: &Recipe) -> Self {
        Self {
            pointers: vec![None; recipe.pointer_count],
            arrays: recipe.arrays.iter().map(|&it| (it, None)).collect(),
            words: vec![None; recipe.word_count],
        }
    }

    /// Gives the variable that takes the place of a buffer `like` this.
    pub fn base(&mut self, function: &mut Function, base: Base, like: &Variable) -> VariableId {
        let (array, variable) = match base {
            Base::Pointer(number) => return self.pointer(function, number, like),
            Base::Array(number) => &mut self.arrays[number],
        };
        *variable.get_or_insert_with(|| {
            function.add_variable(
                like.name,
                Type::Array(Box::new(like.ty.clone()), array.len),
                Space::Shared,
            )
        })
    }

    pub fn pointer(
        &mut self,
        function: &mut Function,
        number: usize,
        like: &Variable,
    ) -> VariableId {
        *self.pointers[number].get_or_insert_with(|| {
            let space =
                Space::Buffer { parameter: 2 * number, pitches: Vec::new(), is_written: false };
            function.add_variable(like.name, like.ty.clone(), space)
        })
    }

    /// Returns the word's position in the ABI, where each pointer comes with a length.
    fn declare(&mut self, word: usize, name: &str, kind: ParameterKind) -> usize {
        self.words[word].get_or_insert_with(|| ir::Parameter { name: name.to_owned(), kind });
        2 * self.pointers.len() + word
    }

    /// Gives the variable of an array that is passed by value.
    pub fn array(&mut self, function: &mut Function, word: usize, like: &Variable) -> VariableId {
        let position = self.declare(word, like.name, ParameterKind::Value(like.ty.clone()));
        function.add_variable(like.name, like.ty.clone(), Space::Argument(position))
    }

    pub fn value(
        &mut self,
        build: &mut Builder<'_>,
        operand: Operand,
        (name, ty): (&str, &Type),
        iteration: Iteration,
    ) -> Id {
        let mut count = |function: &mut Function, word, name: &str| {
            function.leaf(Op::Length(self.declare(word, name, ParameterKind::Length)), USIZE)
        };
        match operand {
            Operand::Constant(bits) => build.function.leaf(Op::Constant(bits), ty.clone()),
            Operand::Count(word) => count(build.function, word, name),
            Operand::Stepping([first, step]) => {
                let first = count(build.function, first, name);
                let step = count(build.function, step, &format!("{name}_step"));
                let added = build.binary(iteration.number, Binary::Multiply, step);
                let value = build.binary(first, Binary::Add, added);
                build.cast(value, ty.innermost())
            }
            Operand::Value(word) => {
                let position = self.declare(word, name, ParameterKind::Value(ty.clone()));
                build.function.leaf(Op::Argument(position), ty.clone())
            }
            Operand::Table(word) => {
                let array = Type::Array(Box::new(ty.clone()), iteration.times);
                let position = self.declare(word, name, ParameterKind::Value(array.clone()));
                let table = build.function.add_variable("table", array, Space::Argument(position));
                let yes = build.function.boolean(true);
                build.node(Op::Load(table), ty.clone(), &[yes, iteration.number])
            }
        }
    }

    /// Gives the function its parameters, and returns those that its kernel declares.
    pub fn finish(self, function: &mut Function) -> Vec<Parameter> {
        const USED: &str = "a recipe has only the parameters that its steps use";
        let written = Vec::from_iter(
            ir::nodes(&function.body).into_iter().filter_map(|id| function[id].op.writes()),
        );
        let (mut declared, mut all) = (Vec::new(), Vec::new());
        for pointer in self.pointers.into_iter().map(|it| it.expect(USED)) {
            let (name, size) = (function[pointer].name, function[pointer].ty.bytes());
            let Space::Buffer { is_written, .. } = &mut function[pointer].space else { continue };
            *is_written = written.contains(&pointer);
            let like =
                if *is_written { Parameter::read_write::<u8> } else { Parameter::read::<u8> };
            declared.push(Parameter { size, ..like(name) });
            all.push((name.to_owned(), ParameterKind::Pointer(pointer)));
            all.push((format!("{name}_span"), ParameterKind::Length));
        }
        for ir::Parameter { name, kind } in self.words.into_iter().map(|it| it.expect(USED)) {
            let ty = if let ParameterKind::Value(ty) = &kind { ty } else { &USIZE };
            declared.push(of_type(name.clone(), ty));
            all.push((name, kind));
        }
        all.extend([
            ("report".into(), ParameterKind::Report),
            ("task".into(), ParameterKind::Task),
        ]);
        function.parameters =
            all.into_iter().map(|(name, kind)| ir::Parameter { name, kind }).collect();
        declared
    }
}
