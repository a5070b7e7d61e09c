//! Kernels and their launches.

pub(super) mod abi;
pub(super) mod cells;
pub(super) mod code;
pub(super) mod effort;
pub(super) mod formula;
pub(super) mod geometry;
pub(super) mod host_call;
pub(super) mod kernel;
pub(super) mod launch;
pub(super) mod maps;
pub(super) mod recipe;
pub(super) mod specialisation;
pub(crate) mod tiling;
pub(super) mod translation;
pub(super) mod values;
