//! A `#[kernel]` means the same on every back end, and that is what its Rust means.
//!
//! Every result is held against plain Rust. The host must match it to the bit, so a GPU is as close
//! to the host as it is to that: exact in integers, and within the table of [`ulps`] in floats.
//!
//! Tests are named `TOPIC::NAME::BACK_END`. Those that need more than Rust are ignored unless they
//! are asked for:
//!
//! ```text
//! cargo test --test kernel -- --ignored ::cuda
//! cargo test --test kernel -- --ignored ::level_zero
//! cargo test --test kernel -- --ignored toolkit::
//! ```
//!
//! A kernel takes about half a second to compile for Level Zero, so each holds many cases. Those
//! with `f64` stay apart, because many of Intel's GPUs refuse them.

#[macro_use]
mod harness;
#[macro_use]
mod nvrtc;
#[macro_use]
mod expressions;
mod ulps;

mod arrays;
mod atomics;
mod blocks;
mod failed_runs;
mod failures;
mod floats;
mod fused;
mod halves;
mod helpers;
mod host_stencils;
mod integers;
mod language;
mod large;
mod launches;
mod layouts;
mod library;
mod loops;
mod names;
mod parameters;
mod positions;
mod prints;
mod probes;
mod programs;
mod reductions;
mod results;
mod snapshots;
mod specialised;
mod syntax;
mod tiled;
mod views;
mod warps;
