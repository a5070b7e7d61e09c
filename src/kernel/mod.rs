//! Kernels that are written once, in Rust.

pub mod ir;
mod translation;

pub(crate) use translation::Translation;
