//! What a task costs when a graph is replayed on a CUDA GPU, with and without an update, or when it
//! is submitted to a queue, beside baselines on the raw driver in the same process. Every result is
//! checked against the CPU.
//!
//! `cargo bench --bench replay -- [FILTER] [--json]`

mod baselines;
mod case;
#[path = "../common/mod.rs"]
mod common;
mod driver;
mod measure;
mod memory;
mod report;
mod scheduled;
mod shapes;
mod updates;
mod variant;

use std::process::ExitCode;

use clap::Parser;
use kernweave::Device;

use case::Case;
use common::{Options, Result};
use driver::Gpu;

const GPU_ORDINAL: usize = 0;
const KERNEL_SOURCE: &str = include_str!("kernels.cu");
const BLOCK_THREADS: usize = 256;

/// Measures replayed graphs and queued tasks on a CUDA GPU, beside baselines on the raw driver.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    common::exit_code(run(&Arguments::parse().options))
}

fn run(options: &Options) -> Result<()> {
    let cases = options.select(Case::all());
    if cases.is_empty() {
        return Ok(());
    }
    let device = Device::cuda(GPU_ORDINAL)
        .map_err(|error| format!("this benchmark needs a CUDA GPU: {error}"))?;
    let gpu = Gpu::open(GPU_ORDINAL)?;
    if !options.json {
        report::print_heading(&gpu.name);
    }
    common::run_each(&cases, |&case| {
        let timings = measure::measure(case, &device, &gpu)?;
        if options.json {
            report::print_json(case, &timings, &gpu.name);
        } else {
            report::print_rows(case, &timings);
        }
        Ok(())
    })
}
