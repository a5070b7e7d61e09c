//! Gives a step's code its arguments, its variables and its failure sites within a fused kernel.

use rustc_hash::FxHashMap;

use super::constant;
use super::signature::{Iteration, Signature};
use crate::__kernel::ir::{
    self, Binary, Builder, Copier, Function, Id, Op, ParameterKind, Primitive, Space, USIZE,
    VariableId,
};
use crate::graph::{Operand, Step};

pub(super) struct Arguments<'a> {
    /// It lacks the positions, and the variables that are not parameters.
    pub copier: Copier<'a>,
    /// Each buffer has its pointer here, if it reaches memory, and its offset from that.
    pub homes: FxHashMap<VariableId, (Option<VariableId>, Id)>,
}

/// There is an operand for each word of the `source`'s ABI up to the report.
pub(super) fn bind<'a>(
    build: &mut Builder<'_>,
    signature: &mut Signature,
    (source, step): (&'a Function, &Step),
    operands: impl Iterator<Item = Operand>,
    iteration: Iteration,
) -> Arguments<'a> {
    let (mut copier, mut values) = (Copier::from(source), Vec::new());
    let (mut pointers, mut homes) = (step.bases.iter(), FxHashMap::default());
    for (word, (parameter, operand)) in source.parameters.iter().zip(operands).enumerate() {
        let (name, ty) = match &parameter.kind {
            ParameterKind::Value(ty) => (parameter.name.clone(), ty),
            ParameterKind::Pointer(_) => (format!("{}_offset", parameter.name), &USIZE),
            _ => (parameter.name.clone(), &USIZE),
        };
        let array = source.variables().find(|(_, it)| it.space == Space::Argument(word));
        values.push(match (array, operand) {
            (Some((id, like)), Operand::Value(word)) => {
                copier.variables.insert(id, signature.array(build.function, word, like));
                constant(build, 0)
            }
            _ => signature.value(build, operand, (&name, ty), iteration),
        });
        if let ParameterKind::Pointer(buffer) = parameter.kind {
            let pointer = pointers.next().expect("each buffer has an entry");
            let pointer = pointer.map(|it| signature.base(build.function, it, &source[buffer]));
            copier.variables.extend(pointer.map(|it| (buffer, it)));
            homes.insert(buffer, (pointer, values[word]));
        }
    }
    for leaf in source.leaves() {
        let value = match source[leaf].op {
            Op::Argument(word) | Op::Length(word) => values[word],
            Op::Position(_) => continue,
            op => build.function.leaf(op, source[leaf].ty.clone()),
        };
        copier.nodes.insert(leaf, value);
    }
    Arguments { copier, homes }
}

/// Copies the `body`, whose checks then name the `member`th task and count their sites from the `first_site`.
pub(super) fn copy_member(
    build: &mut Builder<'_>,
    copier: &mut Copier<'_>,
    body: &[ir::Statement],
    (member, first_site): (Id, usize),
) -> ir::Block {
    let (member, site_count) = (build.cast(member, Primitive::U32), build.function.sites.len());
    let earlier_sites = build.with_constant(member, Binary::Multiply, site_count as i128);
    let copy = copier.copy(build.function, body);
    for id in ir::nodes(&copy) {
        if let Op::Check(site) = &mut build.function[id].op {
            *site += first_site;
            build.function[id].operands.push(earlier_sites);
        }
    }
    copy
}
