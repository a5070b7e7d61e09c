//! The code of one step of a fused kernel, as it is when it runs alone.

use rustc_hash::FxHashMap;

use crate::__kernel::ir::{
    Binary, Builder, Function, Id, Op, Parameter, ParameterKind, Position, Primitive, Space, Type,
    USIZE, Variable,
};
use crate::__kernel::passes::flatten;
use crate::graph::{ElementType, StepWork};

pub(super) struct Member {
    /// Its buffers have one axis.
    pub function: Function,
    /// Each access to a buffer has the position of its map here.
    pub maps: FxHashMap<Id, usize>,
}

impl Member {
    pub fn of(work: &StepWork) -> Self {
        match work {
            StepWork::Kernel(kernel) => {
                let prepared = kernel.0.0.prepared().expect("only a `#[kernel]` is fused");
                let mut function = prepared.function.clone();
                flatten::run(&mut function);
                Self { function, maps: prepared.map_numbers.clone() }
            }
            StepWork::Fill(element, is_strided) => {
                Self::transfer(&variable_like(element).ty, false, *is_strided)
            }
            StepWork::Copy(element, is_strided) => {
                Self::transfer(&variable_like(element).ty, true, *is_strided)
            }
        }
    }

    /// It has no check, since the step's extent is its length.
    fn transfer(ty: &Type, is_copy: bool, is_strided: bool) -> Self {
        let (mut function, mut body, mut maps) = <(Function, Vec<_>, FxHashMap<_, _>)>::default();
        let yes = function.boolean(true);
        let [x, y] = [0, 1]
            .map(|axis| function.leaf(Op::Position(Position::ThreadInGrid(Some(axis))), USIZE));
        let slice = |build: &mut Builder<'_>, name: &'static str, is_written| {
            let (parameter, function) = (build.function.parameters.len(), &mut *build.function);
            let space = Space::Buffer { parameter, pitches: Vec::new(), is_written };
            let variable = function.add_variable(name, ty.clone(), space);
            function
                .parameters
                .push(Parameter { name: name.to_owned(), kind: ParameterKind::Pointer(variable) });
            if !is_strided {
                return (variable, x);
            }
            let [along, across] = [("stride", x), ("pitch", y)].map(|(suffix, position)| {
                let stride =
                    build.function.leaf(Op::Length(build.function.parameters.len()), USIZE);
                build.function.parameters.push(Parameter {
                    name: format!("{name}_{suffix}"),
                    kind: ParameterKind::Length,
                });
                build.binary(position, Binary::Multiply, stride)
            });
            (variable, build.binary(along, Binary::Add, across))
        };
        let build = &mut function.build(&mut body);
        let from = is_copy.then(|| slice(build, "from", false));
        let (to, index) = slice(build, "to", true);
        let value = if let Some((from, index)) = from {
            let value = build.node(Op::Load(from), ty.clone(), &[yes, index]);
            maps.insert(value, 0);
            value
        } else {
            let (word, kind) = (build.function.parameters.len(), ParameterKind::Value(ty.clone()));
            build.function.parameters.push(Parameter { name: "value".into(), kind });
            if ty.as_array().is_some() {
                let array = build.function.add_variable("value", ty.clone(), Space::Argument(word));
                build.load(array)
            } else {
                build.function.leaf(Op::Argument(word), ty.clone())
            }
        };
        maps.insert(build.node(Op::Store(to), Type::Unit, &[yes, index, value]), maps.len());
        function.body = body;
        Self { function, maps }
    }
}

/// Gives the name and the type of a buffer's elements.
pub(super) fn variable_like(element: &ElementType) -> Variable {
    match *element {
        ElementType::Like(ref kernel, word) => {
            let function = &kernel.0.0.prepared().expect("only a `#[kernel]` is fused").function;
            let ParameterKind::Pointer(buffer) = function.parameters[word].kind else {
                unreachable!("the word is an address")
            };
            function[buffer].clone()
        }
        ElementType::Opaque(bytes) => {
            // Elements lie at multiples of their size, and so are aligned for this.
            let order = bytes.trailing_zeros().min(3) as usize;
            let word =
                [Primitive::U8, Primitive::U16, Primitive::U32, Primitive::U64][order].into();
            let ty = if bytes == 1 << order {
                word
            } else {
                Type::Array(Box::new(word), bytes >> order)
            };
            Variable { name: "field", ty, space: Space::Private }
        }
    }
}
