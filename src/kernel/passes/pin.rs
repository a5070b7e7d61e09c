//! Keeps the C compiler from working out the functions that devices only approximate.
//!
//! It would round them otherwise. An operand that specialising or unrolling could make a constant is
//! therefore passed through a zero that is known only at run time.

use crate::__kernel::ir::{
    self, Binary, Function, Op, ParameterKind, Primitive, Space, Statement, Table,
};

const APPROXIMATE: &str = "acos acosh asin asinh atan atan2 atanh cbrt cos cosh exp exp2 exp_m1 hypot ln ln_1p log10 log2 powf sin sinh tan tanh";

/// What a value comes of. Where two meet, the later one counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Literals,
    Unknown,
    RunTime,
}

pub(super) fn run(function: &mut Function) {
    let mut origins = Table::new(function, Origin::Unknown);
    for id in function.leaves().chain(ir::nodes(&function.body)) {
        let node = &function[id];
        origins[id] = match node.op {
            Op::Argument(_) if node.ty.innermost().is_float() => Origin::RunTime,
            // A load of a written buffer may be given the value of a store before it.
            Op::Load(it)
                if matches!(function[it].space, Space::Buffer { is_written: false, .. }) =>
            {
                Origin::RunTime
            }
            // With an exponent of 0 it is 1.
            Op::Method("powi") => Origin::Unknown,
            Op::Constant(_) => Origin::Literals,
            // An integer can vanish from a result, as in `i * n` where `n` is 0, and fusing makes constants.
            op if op.is_pure() && op != Op::Select && node.ty.innermost().is_float() => {
                let origin = node.operands.iter().map(|&operand| match origins[operand] {
                    _ if function[operand].ty.as_discrete().is_some() => Origin::Unknown,
                    origin => origin,
                });
                origin.max().unwrap_or(Origin::Unknown)
            }
            _ => Origin::Unknown,
        };
    }
    let task = function.parameters.iter().position(|it| matches!(it.kind, ParameterKind::Task));
    let task = function.leaf(Op::Argument(task.expect("each ABI has it")), Primitive::U64.into());
    function.rewrite(|build, statement| {
        if let Statement::Node(id) = statement
            && let Op::Method(name) = build.function[id].op
            && APPROXIMATE.split(' ').any(|it| it == name)
        {
            let (ty, operands) =
                (build.function[id].ty.clone(), build.function[id].operands.clone());
            let bits_type = ty.innermost().unsigned();
            for (place, &operand) in
                operands.iter().enumerate().filter(|(_, it)| origins[**it] == Origin::Unknown)
            {
                let zero = build.with_constant(task, Binary::ShiftRight, 32);
                let zero = build.cast(zero, bits_type);
                build.function[zero].name = Some("zero");
                let bits = build.node(Op::Method("to_bits"), bits_type.into(), &[operand]);
                let bits = build.binary(bits, Binary::Xor, zero);
                build.function[id].operands[place] =
                    build.node(Op::Method("from_bits"), ty.clone(), &[bits]);
            }
        }
        build.push(statement);
    });
}
