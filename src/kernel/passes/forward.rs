//! Keeps an element in a register from a thread's first access to its end, which forwards stores to loads.
//!
//! Each access keeps its guard, and the element is stored only at an index that has passed one. So the
//! register needs no proof beyond the recipe's claim that all of its accesses mean one element.

use crate::__kernel::ir::{BOOL, Binary, Builder, Id, Op, Statement, Type, USIZE, VariableId};

#[derive(Clone, Copy)]
pub(super) struct Forwarded {
    value: VariableId,
    home: Option<Home>,
}

#[derive(Clone, Copy)]
struct Home {
    buffer: VariableId,
    is_loaded: VariableId,
    is_changed: VariableId,
    index: VariableId,
}

impl Forwarded {
    /// Without a `buffer` the element is dead at both ends.
    pub fn declare(
        build: &mut Builder<'_>,
        name: &'static str,
        ty: &Type,
        buffer: Option<VariableId>,
    ) -> Self {
        let value = build.declare(name, ty, None);
        let home = buffer.map(|buffer| Home {
            buffer,
            is_loaded: build.declare("is_loaded", &BOOL, None),
            is_changed: build.declare("is_changed", &BOOL, None),
            index: build.declare("home", &USIZE, None),
        });
        Self { value, home }
    }

    /// Appends what takes the place of a load or a store, whose buffer has one axis.
    pub fn replace(self, build: &mut Builder<'_>, id: Id) {
        let (node, yes) = (build.function[id].clone(), build.function.boolean(true));
        let access = node.access().expect("only accesses are forwarded");
        let (guard, index, within) = (access.guard, access.indices[0], &access.indices[1..]);
        if let Some(home) = self.home.filter(|_| access.value.is_none() || !within.is_empty()) {
            let is_loaded = build.load(home.is_loaded);
            let is_missing = build.like(Op::Not, &[is_loaded]);
            let is_needed = build.binary(guard, Binary::And, is_missing);
            build.when(is_needed, |build| {
                let ty = build.function[self.value].ty.clone();
                let element = build.node(Op::Load(home.buffer), ty, &[yes, index]);
                build.store(self.value, element);
                build.store(home.is_loaded, yes);
            });
        }
        if let Some(value) = access.value {
            return build.when(guard, |build| {
                build.effect(Op::Store(self.value), &[&[yes], within, &[value]].concat());
                if let Some(home) = self.home {
                    build.store(home.is_loaded, yes);
                    build.store(home.is_changed, yes);
                    build.store(home.index, index);
                }
            });
        }
        let (op, operands) = if build.function[self.value].ty.as_array().is_some() {
            (Op::Load(self.value), [&[guard], within].concat())
        } else {
            let zero = build.function.leaf(Op::Constant(0), node.ty.clone());
            (Op::Select, vec![guard, build.load(self.value), zero])
        };
        (build.function[id].op, build.function[id].operands) = (op, operands.into());
        build.push(Statement::Node(id));
    }

    /// Only threads that meet the `condition` store their element.
    pub fn store_back(self, build: &mut Builder<'_>, condition: Id) {
        if let Some(home) = self.home {
            let [is_changed, index, value] =
                [home.is_changed, home.index, self.value].map(|it| build.load(it));
            let guard = build.binary(is_changed, Binary::And, condition);
            build.effect(Op::Store(home.buffer), &[guard, index, value]);
        }
    }
}
