//! Whole programs on the host, beside plain Rust with a rayon loop for each kernel. It needs no GPU.
//!
//! `cargo bench --bench host_programs -- [FILTER] [--json] [--threads LIST] [--fusion NAME]`

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/comparison/mod.rs"]
mod comparison;
mod plain;
mod solve;

/// These are the programs of the benchmark for GPUs.
#[path = "../programs"]
#[expect(dead_code, reason = "the hand-built graphs are for GPUs")]
mod programs {
    pub mod burgers;
    pub mod by_hand;
    pub mod corners;
    pub mod fdtd;
    pub mod heat;
    pub mod lbm;
    pub mod multigrid;
    pub mod program;
}

#[path = "../../examples/solve"]
#[expect(dead_code, reason = "only its iteration is timed")]
mod example {
    pub mod kernels;
    pub mod matrix;
    pub mod poisson;
    pub mod solver;
}

use std::fmt;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use kernweave::{Device, Fusion};

use common::{Options, Result};
use example::{kernels, matrix};
use plain::Plain;
use programs::program::{self, Program};
use programs::{burgers, by_hand, corners, fdtd, heat, lbm, multigrid};

/// Each side runs again until it has taken so long.
const SAMPLING: Duration = Duration::from_millis(100);

/// Times programs on the host against plain Rust.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// The numbers of threads to run each program on
    #[arg(long, value_delimiter = ',', default_value = "1,2,16")]
    threads: Vec<usize>,
    /// With `off` the host does not tile
    #[arg(long, default_value = "auto")]
    fusion: Fusion,
}

type Sides = (Box<dyn Program>, Box<dyn Plain>);

struct Case {
    name: &'static str,
    make: fn(&Device) -> Result<Sides>,
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

macro_rules! cases {
    ($($name:literal: $module:ident::$program:ident = $size:expr,)*) => {
        [$(Case {
            name: $name,
            make: |device| {
                let program = $module::$program::new(device, $size)?;
                Ok((Box::new(program), Box::new(plain::$program::new($size)?)))
            },
        },)*]
    };
}

fn main() -> ExitCode {
    let Arguments { options, threads, fusion } = Arguments::parse();
    let cases = cases! {
        "fdtd-128": fdtd::Fdtd = 128,
        "fdtd-512": fdtd::Fdtd = 512,
        "fdtd-3072": fdtd::Fdtd = 3072,
        "burgers-128": burgers::Burgers = 128,
        "burgers-2048": burgers::Burgers = 2048,
        "multigrid-128": multigrid::Multigrid = 128,
        "multigrid-2048": multigrid::Multigrid = 2048,
        "corners-1080p": corners::Corners = [1920, 1080],
        "lbm-256": lbm::Lbm = 256,
        "heat-3d-256": heat::Heat = 256,
        "solve-32": solve::Solve = 32,
        "solve-128": solve::Solve = 128,
        "solve-512": solve::Solve = 512,
    };
    let cases = options.select(cases.into_iter());
    if !options.json && !cases.is_empty() {
        println!(
            "{:<16} {:>7} {:>14} {:>12} {:>8}",
            "case", "threads", "kernweave (µs)", "rayon (µs)", "speed-up"
        );
    }
    common::exit_code(common::run_each(&cases, |case| {
        for &threads in &threads {
            let ([ours, rayon], name) = (measure(case, threads, fusion)?, case.name);
            if options.json {
                let line = serde_json::json!({ "case": name, "threads": threads, "kernweave_us": ours, "rayon_us": rayon });
                println!("{line}");
            } else {
                println!(
                    "{name:<16} {threads:>7} {ours:>14.1} {rayon:>12.1} {:>8.2}",
                    rayon / ours
                );
            }
        }
        Ok(())
    }))
}

/// Returns the microseconds of a step on each side, once their first runs have given the same result.
fn measure(case: &Case, threads: usize, fusion: Fusion) -> Result<[f64; 2]> {
    let device = Device::host_with_threads(threads)?;
    device.set_fusion(fusion);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    let (mut program, mut plain) = (case.make)(&device)?;
    let (steps, mut executable) = (program.steps(), device.compile(|| program.record())?);
    let mut ours = || Ok(executable.run()?.wait()?);
    ours()?;
    pool.install(|| plain.run(steps));
    if !plain.agrees_with(&program.result()?) {
        return Err("the result differs from that of plain Rust".into());
    }
    let rayon = || {
        pool.install(|| plain.run(steps));
        Ok(())
    };
    Ok([median_time(ours)?, median_time(rayon)?].map(|time| time / steps as f64))
}

fn median_time(mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    let (started, mut times) = (Instant::now(), Vec::new());
    while times.is_empty() || started.elapsed() < SAMPLING {
        let start = Instant::now();
        run()?;
        times.push(start.elapsed().as_secs_f64() * 1e6);
    }
    Ok(common::median(times))
}
