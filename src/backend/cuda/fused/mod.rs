//! Fused kernels: which kernels can be members, the modules made of them, and their launches.

mod cache;
mod launch;
mod member;
mod module;

pub(super) use cache::FusedKernels;
pub(super) use launch::FusedLaunch;
pub(super) use member::Reading;
#[cfg(test)]
pub(crate) use member::transfer;
