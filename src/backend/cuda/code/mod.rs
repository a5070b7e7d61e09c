//! Compiles and loads the program's kernels.

mod image;
mod kernel;
mod module;
mod modules;
mod names;
pub(crate) mod nvrtc;

pub(crate) use kernel::{KernelCode, attribute, load};
pub(crate) use module::{Module, assemble};
pub(crate) use modules::Modules;
