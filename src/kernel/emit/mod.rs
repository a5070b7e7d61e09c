//! Prints a finished function as CUDA C and as OpenCL C. The passes have decided everything but the spelling.

mod arithmetic;
mod code;
mod dialect;
mod intrinsics;
mod memory;
mod methods;
mod names;
mod printer;
mod printf;
mod program;
mod types;
mod warps;

use dialect::{CUDA, OPENCL};
use printer::Printer;

use super::ir::Function;
use crate::graph::{CudaCode, LevelZeroCode};

/// The error names a method that the function uses on a type which does not have it.
pub(super) fn emit(function: &Function) -> Result<(CudaCode, LevelZeroCode), String> {
    let (cuda, entry) = Printer::print(function, &CUDA)?;
    let (opencl, _) = Printer::print(function, &OPENCL)?;
    // Contraction has been decided. OpenCL C is told so by a pragma.
    let cuda = CudaCode::source(cuda, &["--fmad=false"]).entry(entry.clone());
    Ok((cuda, LevelZeroCode::source(opencl, &["-cl-std=CL1.2"]).entry(entry)))
}
