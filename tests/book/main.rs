//! The code of the README and the book, a file for each page, which includes it by its anchors.
//!
//! The output and the pictures that the book shows are compared with what these programs give now.
//! `scripts/draw-pictures` writes them afresh.

// These shadow the standard macros in the modules below, so that a test can read what they print.
macro_rules! print {
    ($($arguments:tt)*) => { $crate::harness::print(&format!($($arguments)*)) };
}
macro_rules! println {
    ($($arguments:tt)*) => { $crate::harness::print(&(format!($($arguments)*) + "\n")) };
}

mod harness;
mod kernels;

mod cuda_code;
mod cudarc;
mod declaring_kernels;
mod dependencies;
mod dsl;
mod errors;
mod events;
mod first_graph;
mod frames;
mod fusion;
mod host_tasks;
mod kernel_language;
mod lanes;
mod library;
mod library_tasks;
mod loops;
mod options;
mod queue;
mod ranges;
mod reading_a_trace;
mod readme;
mod replay;
mod running;
mod scratch_memory;
mod simulator;
mod solver;
mod tracing_reference;
mod views;
mod writing_kernels;
