//! Kernels that are written once, in Rust.

mod define;
pub mod ir;
mod source;
mod translation;

pub use define::define;
pub(crate) use translation::Translation;
