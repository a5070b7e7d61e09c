//! The passes from graph to graph, which run before scratch is laid out. They need no device.
//!
//! What they make are ordinary tasks with ordinary kernels. `fuse` makes one task of several, and leaves an
//! [`Origin`](crate::graph::Origin) by which errors and plans name the user's. `specialise` comes after it,
//! and changes only which kernel a task has.

#![cfg_attr(not(test), forbid(unsafe_code))]

mod fuse;
mod profile;
mod specialise;
#[cfg(test)]
mod tests;
mod work;

pub(crate) use fuse::{BlockLimits, Instance, Rewrite, TileDepth, is_fusible};
pub(crate) use profile::Profile;
pub(crate) use specialise::{generalise, is_specialisable, specialise};
pub(crate) use work::instructions;
