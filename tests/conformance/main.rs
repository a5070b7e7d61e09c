//! What every back end must do, tested through the public API alone.
//!
//! Each test is a function of a way to open a device, and [`harness`] runs it on each back end as
//! `TOPIC::NAME::BACK_END`. `cargo test --test conformance -- --ignored` runs those on CUDA.

#[macro_use]
mod harness;

mod executor;
mod gate;
mod kernels;
mod watch;

mod device_code;
mod early_launch;
mod errors;
mod graphs;
mod launches;
mod lifetimes;
mod ordering;
mod overlap;
mod panics;
mod queue;
mod random;
mod transfers;
mod updates;
