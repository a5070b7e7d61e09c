//! Refuses what some GPU could not run.

use crate::__kernel::ir::{self, Function, Op, ParameterKind, Space, Type};
use crate::graph::WARP;

/// Inlining stops here, since helpers that call others twice double their size at each level.
pub(super) const MAX_NODES: usize = 1 << 18;
const MAX_BLOCK_THREADS: usize = 1024;
pub(crate) const MAX_PARAMETER_BYTES: usize = 2048;
/// A GPU sets this much aside for each of some hundred thousand threads.
const MAX_PRIVATE_BYTES: usize = 16 << 10;
/// OpenCL promises this much for constants.
const MAX_TABLE_BYTES: usize = 64 << 10;
/// CUDA allows this much without a request at launch.
const MAX_SHARED_BYTES: usize = 48 << 10;

pub(in crate::__kernel) fn check(function: &Function) -> Result<(), String> {
    let threads = function.block_threads();
    if !(1..=MAX_BLOCK_THREADS).contains(&threads) {
        return Err(format!(
            "a block has {threads} threads; choose a size from 1 to {MAX_BLOCK_THREADS}"
        ));
    }
    check_parameters(function)?;
    for (_, variable) in function.variables() {
        let bytes = variable.ty.bytes();
        match variable.space {
            Space::Private => check_private(&variable.ty)?,
            Space::Constant(_) if bytes > MAX_TABLE_BYTES => {
                return Err(format!(
                    "the constant array `{}` takes {bytes} bytes, and the limit is \
                     {MAX_TABLE_BYTES}; pass it as a slice",
                    variable.name
                ));
            }
            _ => {}
        }
    }
    let shared_bytes = shared_bytes(function);
    if shared_bytes > MAX_SHARED_BYTES {
        return Err(format!(
            "the block needs at least {shared_bytes} bytes of shared memory, and the limit is \
             {MAX_SHARED_BYTES}; make its shared arrays smaller"
        ));
    }
    let arrays = ir::nodes(&function.body).into_iter().filter(|&id| function[id].op == Op::Array);
    arrays.map(|id| &function[id].ty).try_for_each(check_private)
}

pub(in crate::__kernel) fn shared_bytes(function: &Function) -> usize {
    let threads = function.block_threads();
    let bytes = function.variables().map(|(_, variable)| match variable.space {
        Space::Shared => variable.ty.bytes(),
        Space::Partials => variable.ty.bytes().saturating_mul(threads),
        _ => 0,
    });
    let has_warps = function.has_op(&function.body, |op| matches!(op, Op::Warp(_)));
    bytes.fold(if has_warps { shuffle_bytes(threads) } else { 0 }, usize::saturating_add)
}

/// OpenCL C passes a warp's values through a `u64` of shared memory for each lane.
pub(in crate::__kernel) fn shuffle_bytes(threads: usize) -> usize {
    threads.div_ceil(WARP).saturating_mul(WARP * size_of::<u64>())
}

fn check_private(ty: &Type) -> Result<(), String> {
    if ty.bytes() <= MAX_PRIVATE_BYTES {
        return Ok(());
    }
    Err(format!(
        "an array `{ty}` takes {} bytes in every thread, and the limit is {MAX_PRIVATE_BYTES}; use \
         a slice, or `block.shared`",
        ty.bytes()
    ))
}

fn check_parameters(function: &Function) -> Result<(), String> {
    let mut total = 0_usize;
    for parameter in &function.parameters {
        total = total.saturating_add(match &parameter.kind {
            ParameterKind::Value(ty) if ty.bytes() == 0 => {
                return Err(format!("`{}` holds nothing; remove it", parameter.name));
            }
            ParameterKind::Value(ty) => ty.bytes(),
            _ => size_of::<u64>(),
        });
    }
    if total <= MAX_PARAMETER_BYTES {
        return Ok(());
    }
    Err(format!(
        "the parameters take {total} bytes, and some GPUs allow only {MAX_PARAMETER_BYTES}; pass \
         large arrays as slices"
    ))
}
