//! Kernels that are written once, in Rust.

pub mod ir;
