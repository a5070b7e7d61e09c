//! What the program shares with the device: libraries, streams, events and memory.

mod capture;
mod cublas;
mod foreign;

pub(crate) use capture::{LibraryStream, capture, run_library_task};
pub(crate) use cublas::{Cublas, CublasApi, Gemm, GemmInput};
