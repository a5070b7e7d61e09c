//! Makes the stages of one block the body of a loop, as [`repeat`](crate::repeat) defines it.

use std::mem;

use super::constant;
use super::signature::{Iteration, Signature};
use crate::__kernel::ir::{
    Binary, Block, Builder, Op, Primitive, Space, Statement, Threads, Type, Variable,
};
use crate::graph::{Base, Operand};

const U32: Type = Type::Primitive(Primitive::U32);

/// All that has been built so far becomes the body.
pub(super) fn wrap(
    build: &mut Builder<'_>,
    signature: &mut Signature,
    (base, element): (Base, usize),
    cap_word: usize,
) {
    let stages = mem::take(build.block);
    let like = |name, ty| Variable { name, ty, space: Space::Private };
    signature.pointer(build.function, 0, &like("flag", U32));
    let report =
        signature.pointer(build.function, 1, &like("loop_report", Type::Array(Box::new(U32), 2)));
    let flag = signature.base(build.function, base, &like("flag", U32));
    let (yes, [zero, one, element]) =
        (build.function.boolean(true), [0, 1, element].map(|it| constant(build, it)));
    let cap = signature.value(
        build,
        Operand::Value(cap_word),
        ("cap", &U32),
        Iteration { number: zero, times: 1 },
    );
    let [iterations, is_set] = ["iterations", "is_set"].map(|name| build.declare(name, &U32, None));

    let (label, mut body) = (build.function.add_label(), Block::new());
    let head = &mut build.function.build(&mut body);
    let value = head.node(Op::Load(flag), U32, &[yes, element]);
    let value = head.with_constant(value, Binary::NotEqual, 0);
    let (number, count) = (head.cast(value, Primitive::U32), head.load(iterations));
    head.store(is_set, number);
    let (is_clear, is_capped) =
        (head.like(Op::Not, &[value]), head.binary(count, Binary::Equal, cap));
    let ends = head.binary(is_clear, Binary::Or, is_capped);
    head.push(Statement::when(ends, vec![Statement::Break(label)]));
    let next = head.with_constant(count, Binary::Add, 1);
    head.store(iterations, next);
    body.extend(stages);
    build.push(Statement::repeat(label, None, body));

    let (label, mut body) = (build.function.add_label(), Block::new());
    let end = &mut build.function.build(&mut body);
    for (field, variable) in [(zero, iterations), (one, is_set)] {
        let value = end.load(variable);
        end.effect(Op::Store(report), &[yes, zero, field, value]);
    }
    build.push(Statement::Scope { label, threads: Threads::First, body });
}
