//! Kernels that are written once, in Rust.
//!
//! `#[kernel]` writes a copy of the body that runs on [`host`], and code that uses [`build`] to make a
//! [`syntax`] tree of it. `lower` turns that into the `ir`, which `passes` rewrite with the help of
//! `analysis`, and which `emit` prints as CUDA C and OpenCL C.

#![expect(
    missing_debug_implementations,
    clippy::return_self_not_must_use,
    reason = "only generated code meets it"
)]

mod analysis;
pub(crate) mod bounds;
pub mod build;
mod define;
mod derived;
mod emit;
pub mod helper;
pub mod host;
pub mod instances;
mod ir;
mod layout;
mod lower;
pub mod method;
pub mod parameter;
mod passes;
pub(crate) mod position;
pub(crate) mod stencil;
pub mod syntax;
#[cfg(test)]
mod tests;
pub mod value;

pub use bytemuck::{Pod, Zeroable};
pub(crate) use define::Needs;
pub use define::{define, reducing};
pub(crate) use lower::limits::MAX_PARAMETER_BYTES;

pub use crate::graph::Bytes;
