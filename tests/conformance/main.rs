//! What every back end must do, tested through the public API alone.
//!
//! Each test is a function of a way to open a device, and [`harness`] runs it on each back end as
//! `TOPIC::NAME::BACK_END`. Those for a GPU are ignored unless they are asked for:
//!
//! ```text
//! cargo test --test conformance -- --ignored ::cuda
//! cargo test --test conformance -- --ignored ::level_zero
//! ```
//!
//! `KERNWEAVE_TEST_ORDINAL=N` picks another Level Zero device than the first.
//!
//! Tests named `level_zero_alone` may hold a kernel and expect other work to pass it. Level Zero does
//! not promise that of queues that share an engine, so on a GPU with few engines they can fail with
//! nothing wrong in the library. `--skip level_zero_alone` leaves them out.

#[macro_use]
mod harness;

mod calibration;
mod child;
mod driver;
mod executor;
mod gate;
mod kernels;
mod spin;
mod watch;

mod arena;
mod between_devices;
mod calls;
mod crowds;
mod device_code;
mod errors;
mod graphs;
#[path = "../common/hopper.rs"]
mod hopper;
mod interop;
mod launches;
mod lifetimes;
mod one_shot;
mod ordering;
mod overlap;
mod panics;
mod param_changes;
mod pdl;
mod queue;
mod random;
mod reentry;
mod subscribers;
mod traces;
mod transfers;
mod unfinished;
mod updates;
mod views;
