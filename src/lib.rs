//! Declare GPU work as ordinary Rust, and let the scheduler infer what waits for what.
//!
//! **A graph means what its statements mean when run one after another.** Each kernel's signature
//! says what it reads and writes. From that kernweave finds the dependencies, plans lanes and
//! events, and replays the plan: as a native graph on a CUDA GPU, as Level Zero command lists, or on a
//! pool of threads. Work that is not known ahead goes to a [`Queue`], and a [`Simulator`] runs either in hostile orders.
//!
//! ```
//! use kernweave::prelude::*;
//!
//! #[kernel]
//! fn axpy(at: Thread, a: f32, x: &[f32], y: &mut [f32]) {
//!     let i = at.index();
//!     if i < y.len() {
//!         y[i] += a * x[i];
//!     }
//! }
//!
//! #[graph]
//! fn step(a: f32, x: &Slice<f32>, y: &mut Slice<f32>) {
//!     // The halves are disjoint, so these two run concurrently.
//!     axpy(a, &x[..2], &mut y[..2]).over(2);
//!     axpy(-a, &x[2..], &mut y[2..]).over(2);
//! }
//!
//! let device = Device::best()?;
//! let (x, mut y) = (device.upload(&[1.0, 2.0, 3.0, 4.0])?, device.zeros(4)?);
//! let mut exe = device.compile(|| step(2.0, &x, &mut y))?;
//! exe.run()?; // queued; the caller goes on
//! exe.update(|| step(3.0, &x, &mut y))?; // patches the two scalars
//! exe.run()?;
//! assert_eq!(y.to_vec()?, [5.0, 10.0, -15.0, -20.0]); // waits for y's writers
//! # Ok::<(), kernweave::Error>(())
//! ```
//!
//! # Features
//!
//! These are on by default. Without its feature a kind of GPU is never found, and kernels may still have
//! code for it.
//!
//! | Feature | Adds |
//! |---|---|
//! | `cuda` | CUDA GPUs, and the module `cudarc_0_19` |
//! | `cuda-driver` | CUDA GPUs alone, with no dependency on cudarc |
//! | `level-zero` | Level Zero GPUs, and the module `level_zero` |
//! | `trace` | The module `trace`, which writes traces. The `tracing` events are always there. |

#![warn(clippy::missing_errors_doc, clippy::return_self_not_must_use)]
#![cfg_attr(
    not(all(feature = "cuda", feature = "level-zero", feature = "trace")),
    allow(dead_code, unused_imports, reason = "the full build finds what nothing uses")
)]

#[cfg(not(target_pointer_width = "64"))]
compile_error!("kernweave needs a 64-bit target");

// Lets the macros' expansions work inside this crate too.
extern crate self as kernweave;

#[doc(hidden)]
#[path = "kernel/mod.rs"]
pub mod __kernel;
mod backend;
mod check;
#[cfg(feature = "cuda")]
pub mod cudarc_0_19;
mod error;
#[cfg(any(feature = "cuda-driver", feature = "level-zero"))]
mod exit;
mod graph;
#[cfg(feature = "level-zero")]
pub mod level_zero;
mod library;
mod listeners;
mod optimise;
mod panics;
mod plan;
#[cfg(feature = "cuda-driver")]
mod ptx;
mod runtime;
mod serial;
mod sync;
mod telemetry;
#[cfg(feature = "trace")]
pub mod trace;

#[doc(inline)]
pub use __kernel::bounds::{Float, Integer, KernelElement, KernelType, Number};
#[doc(inline)]
pub use __kernel::position::{Block, Thread};
pub use backend::sim::{SimClock, SimLog};
pub use backend::{DeviceKind, Priority};
pub use check::Violation;
pub use error::{BufferName, Error, Result, TaskName};
pub use graph::{
    Arg, Branch, CudaCode, Dependency, Element, Elements, ElementsMut, Extent, Geometry, Graph,
    Hazard, HostArguments, HostCall, HostResult, HostView, HostViewMut, Kernel, KernelBuilder,
    Launch, LevelZeroCode, LoopEnd, LoopReport, Param, Parameter, Ranges, Repeat, Scalar,
    ScalarArg, Scope, Scratch, Shaped, Slice, Slices, View, ViewMut, ViewRef, copy, fill,
    host_task, repeat, scratch, scratch_shaped, when,
};
pub use half::{bf16, f16};
pub use kernweave_macros::{KernelType, graph, helper, kernel, kernels};
pub use library::{Factor, Random, exclusive_prefix_sum, matmul, philox, prefix_sum};
pub use plan::{Counts, Explanation, Fusion, Plan, Target};
pub use runtime::{
    Buffer, CompileOptions, Device, EventMode, Executable, HostBuffer, Meter, Queue, QueueOptions,
    ReadGuard, Run, Simulator, Stats, Timing, Tuning, Update, WriteGuard,
};

#[cfg(fuzzing)]
#[doc(hidden)]
pub mod __fuzzing {
    #[cfg(feature = "level-zero")]
    pub use crate::backend::level_zero::spirv::read_spirv;
    #[cfg(feature = "cuda-driver")]
    pub use crate::ptx::fuzzing::read_ptx;
}

/// The names that most programs use.
pub mod prelude {
    pub use crate::{
        Block, Buffer, Device, Executable, Float, Geometry, HostBuffer, KernelType, Param, Queue,
        Scratch, Shaped, Slice, Thread, View, copy, fill, host_task, repeat, scratch,
        scratch_shaped, when,
    };
    // `crate::graph` would bring the module of that name along.
    pub use kernweave_macros::{graph, helper, kernel, kernels};
}
