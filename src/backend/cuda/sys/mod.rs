//! The part of `cuda.h` that the back end uses, with that header's names.
//!
//! Every driver since CUDA 12.4 has all of it, so nothing here depends on the toolkit that a build finds. Enumerations
//! are plain numbers, because drivers return values that are newer than any header.

#![allow(nonstandard_style, reason = "the names are the header's")]

mod functions;
#[cfg(test)]
mod tests;
mod types;

pub(crate) use functions::*;
pub(crate) use types::*;
