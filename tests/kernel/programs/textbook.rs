//! The kernels of the `solve` example, whose results `tests/examples` checks.

#[path = "../../../examples/solve/kernels.rs"]
#[expect(dead_code, reason = "they are only compiled")]
pub(super) mod kernels;

use kernels::{
    add_parts, add_scaled, dot, dot_parts, judge, multiply, multiply_parts, precondition, redirect,
    step_length,
};

compiles_under_nvrtc!(
    add_parts,
    add_scaled,
    dot,
    dot_parts,
    judge,
    multiply,
    multiply_parts,
    precondition,
    redirect,
    step_length
);
