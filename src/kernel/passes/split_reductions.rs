//! Cuts each reduction in two at its barrier. Neighbours contribute together, and so share one.

use crate::__kernel::ir::{Function, Op, Statement, Type};

pub(super) fn run(function: &mut Function) {
    function.rewrite(|build, statement| {
        if let Statement::Node(id) = statement
            && let Op::Reduce(combine, partials) = build.function[id].op
        {
            let function = &mut *build.function;
            let operands = function[id].operands.clone();
            let is_unrelated = |it: &&Statement| {
                matches!(**it, Statement::Node(other) if other != operands[0]
                    && matches!(function[other].op, Op::Collect(_, theirs) if theirs != partials))
            };
            let place =
                build.block.len() - build.block.iter().rev().take_while(is_unrelated).count();
            let contribution =
                function.add_node(Op::Contribute(combine, partials), Type::Unit, &operands);
            build.block.insert(place, Statement::Node(contribution));
            (function[id].op, function[id].operands) =
                (Op::Collect(combine, partials), operands[1..].into());
        }
        build.push(statement);
    });
}
