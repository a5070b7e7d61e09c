//! Whole programs with a kernel for each mathematical step and nothing fused by hand, on a CUDA GPU, beside the
//! same steps in plain CUDA C in a hand-built graph. kernweave's variants must give the bits of the unfused
//! run, and the others must come close to it. `frameworks.py` has the programs in JAX and PyTorch.
//!
//! `cargo bench --bench programs -- [FILTER] [--json] [--check] [--fusion LIST] [--verify] [--plans] [--interfaces]`

mod adam;
mod burgers;
mod by_hand;
mod cg;
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/comparison/mod.rs"]
mod comparison;
mod corners;
mod fdtd;
mod heat;
mod interfaces;
mod lbm;
mod mlp;
mod multigrid;
mod paths;
mod program;

use std::fmt;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use kernweave::{CompileOptions, Device, Fusion};

use by_hand::Launches;
use common::Result;
use comparison::{
    Contest, Gpu, HAND_BUILT, Module, Options, Replayed, Report, Rounds, Template, same_bits,
};
use program::Program;

const ROUNDS: Rounds = Rounds { warm_up: 1, counted: 8, runs: 4 };
/// A hand-built graph orders its sums otherwise, and contracts otherwise.
const TOLERANCE: f64 = 1e-4;
/// These variants are the hand-built graph's kernels and launches, given to kernweave.
const CUDA_C: &str = "kernweave_cuda_c";
/// Launches set the time of these.
const SMALL_CASES: [&str; 11] = [
    "adam-16k",
    "cg-32",
    "cg-100",
    "cg-300",
    "paths-4k",
    "mlp",
    "fdtd-128",
    "fdtd-512",
    "burgers-128",
    "multigrid-128",
    "lbm-256",
];

/// Measures programs of many small kernels on a CUDA GPU.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Time nothing: compare fused with unfused runs on the best device, which need not be a CUDA GPU
    #[arg(long)]
    verify: bool,
    /// Also print each plan and its fused CUDA C
    #[arg(long, requires = "verify")]
    plans: bool,
    /// Time `run`, `update`, `device.run` and a queue, at other sizes and on the best device
    #[arg(long, conflicts_with = "verify")]
    interfaces: bool,
}

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    make: fn(&Device) -> Result<Box<dyn Program>>,
}

macro_rules! cases {
    ($($name:literal: $program:ty = $size:expr,)*) => {
        [$(Case { name: $name, make: |device| Ok(Box::new(<$program>::new(device, $size)?)) }),*]
    };
}

const CASES: [Case; 21] = cases! {
    "adam-16k": adam::Adam = 1 << 14,
    "adam-1m": adam::Adam = 1 << 20,
    "adam-32m": adam::Adam = 1 << 25,
    "cg-32": cg::Cg = 32,
    "cg-100": cg::Cg = 100,
    "cg-300": cg::Cg = 300,
    "cg-2048": cg::Cg = 2048,
    "paths-4k": paths::Paths = 1 << 12,
    "paths-1m": paths::Paths = 1 << 20,
    "mlp": mlp::Mlp = 64,
    "fdtd-128": fdtd::Fdtd = 128,
    "fdtd-512": fdtd::Fdtd = 512,
    "fdtd-4096": fdtd::Fdtd = 4096,
    "burgers-128": burgers::Burgers = 128,
    "burgers-2048": burgers::Burgers = 2048,
    "multigrid-128": multigrid::Multigrid = 128,
    "multigrid-2048": multigrid::Multigrid = 2048,
    "corners-1080p": corners::Corners = [1920, 1080],
    "lbm-256": lbm::Lbm = 256,
    "lbm-2048": lbm::Lbm = 2048,
    "heat-3d-256": heat::Heat = 256,
};

/// No cost model has been fitted to these sizes.
const OTHER_SIZES: [Case; 14] = cases! {
    "adam-100k": adam::Adam = 100_003,
    "cg-177": cg::Cg = 177,
    "fdtd-53": fdtd::Fdtd = 53,
    "fdtd-777": fdtd::Fdtd = 777,
    "fdtd-2501": fdtd::Fdtd = 2501,
    "burgers-333": burgers::Burgers = 333,
    "burgers-1201": burgers::Burgers = 1201,
    "multigrid-512": multigrid::Multigrid = 512,
    "corners-480p": corners::Corners = [854, 480],
    "corners-2160p": corners::Corners = [3840, 2160],
    "lbm-99": lbm::Lbm = 99,
    "lbm-901": lbm::Lbm = 901,
    "heat-3d-61": heat::Heat = 61,
    "heat-3d-190": heat::Heat = 190,
};

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

fn main() -> ExitCode {
    common::exit_code(run(&Arguments::parse()))
}

fn run(Arguments { options, verify, plans, interfaces }: &Arguments) -> Result<()> {
    let cases =
        options.common.select(if *interfaces { &OTHER_SIZES[..] } else { &CASES }.iter().copied());
    if cases.is_empty() {
        return Ok(());
    } else if *interfaces {
        let device = Device::best()?;
        interfaces::print_header();
        return common::run_each(&cases, |case| interfaces::measure(case, &device));
    } else if *verify {
        return common::run_each(&cases, |case| compare_with_unfused(case, *plans));
    }
    let gpu = Gpu::open()?;
    let (module, mut report) = (gpu.load(by_hand::SOURCE)?, Report::begin(options, &gpu, "step"));
    let outcome =
        common::run_each(&cases, |case| measure(case, (&gpu, module), options, &mut report));
    report.geometric_mean("geometric-mean", CASES);
    report.geometric_mean("geometric-mean-small", SMALL_CASES);
    outcome
}

fn measure(
    case: &Case,
    (gpu, module): (&Gpu, Module),
    options: &Options,
    report: &mut Report<'_>,
) -> Result<()> {
    let compile_seconds = time_first_compile(case, &Gpu::new_device()?)?;
    let (mut program, mut launches) =
        ((case.make)(&gpu.device)?, Launches::new(&gpu.device, module));
    program.by_hand(&mut launches)?;
    let mut contest = Contest::of_graph(&gpu.device, options, || program.record())?;
    contest.add(
        HAND_BUILT,
        Template::with_edges(&launches.calls, &launches.parents)?.instantiate(gpu.stream),
    )?;
    contest.add_with_pdl(gpu, "", &launches.calls, &launches.parents)?;
    for choice in options.choices() {
        contest.add(
            choice.name(CUDA_C),
            Replayed::compile(&gpu.device, choice, || launches.record()),
        )?;
    }

    let mut timings = contest.time(&mut program, options.rounds(ROUNDS), |it| it.reset())?;
    let (mut has_same_bits, mut unfused) = (same_bits(), Vec::new());
    contest.verify(
        &mut program,
        0,
        |it| it.reset(),
        |program, variant| {
            let found = program.result()?;
            if variant.starts_with(HAND_BUILT) || variant.starts_with(CUDA_C) {
                return is_close(&found, &unfused);
            }
            unfused.clone_from(&found);
            has_same_bits(found)
        },
    )?;
    let default = timings.iter_mut().filter(|it| it.variant == "kernweave");
    default.for_each(|it| it.extras.push(("compile_seconds", compile_seconds)));
    report.case(case.name, program.steps(), &timings, |_| HAND_BUILT);
    Ok(())
}

/// The device has loaded nothing, but the disk cache may be warm.
fn time_first_compile(case: &Case, device: &Device) -> Result<f64> {
    let (mut program, start) = ((case.make)(device)?, Instant::now());
    let _exe = device.compile(|| program.record())?;
    Ok(start.elapsed().as_secs_f64())
}

fn is_close(found: &[f64], expected: &[f64]) -> Result<()> {
    let error = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
    let error = (error / expected.iter().map(|it| it * it).sum::<f64>()).sqrt();
    if error <= TOLERANCE {
        Ok(())
    } else {
        Err(format!("the result is off by {error:.1e}").into())
    }
}

fn compare_with_unfused(case: &Case, prints_plans: bool) -> Result<()> {
    let device = Device::best()?;
    let (mut program, mut has_same_bits) = ((case.make)(&device)?, same_bits());
    for fusion in [Fusion::AUTO, Fusion::OFF] {
        program.reset()?;
        let start = Instant::now();
        let mut exe =
            device.compile_with(CompileOptions::default().fusion(fusion), || program.record())?;
        let (time, counts) = (start.elapsed(), exe.plan().counts());
        exe.run()?.wait()?;
        let result = program.result()?;
        let (launches, bytes, sum) =
            (counts.launches, counts.scratch_bytes, result.iter().sum::<f64>());
        println!(
            "{case}, {fusion}: {launches} launches, {bytes} bytes of scratch, compiled in {time:.2?}, sum {sum:.6e}"
        );
        has_same_bits(result)?;
        if prints_plans && fusion == Fusion::AUTO {
            println!("{}", exe.plan());
            exe.plan()
                .fused_kernels()
                .iter()
                .filter_map(|it| it.cuda_source())
                .for_each(|it| println!("{it}"));
        }
    }
    Ok(())
}
