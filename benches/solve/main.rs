//! An iteration of the `solve` example on a CUDA GPU, beside a graph of three kernels that are fused by hand,
//! for one system and for many. kernweave's variants must give the bits of the unfused run.
//!
//! `cargo bench --bench solve -- [FILTER] [--json] [--check] [--fusion LIST]`

mod by_hand;
mod case;
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/comparison/mod.rs"]
mod comparison;
mod fused_kernels;
#[path = "../../examples/solve/kernels.rs"]
mod kernels;
#[path = "../../examples/solve/matrix.rs"]
#[expect(dead_code, reason = "results are compared with one another")]
mod matrix;
#[path = "../../examples/solve/matrix_market.rs"]
mod matrix_market;
#[path = "../../examples/solve/poisson.rs"]
mod poisson;
#[path = "../../examples/solve/solver.rs"]
#[expect(dead_code, reason = "only its iteration is timed")]
mod solver;
mod systems;

use std::process::ExitCode;

use clap::Parser;

use by_hand::Kernels;
use case::{Case, Form};
use common::Result;
use comparison::{
    CAPTURED, Contest, Gpu, HAND_BUILT, Options, Report, Rounds, Template, Timing, edges_of_lines,
    same_bits,
};
use systems::Systems;

const ROUNDS: Rounds = Rounds { warm_up: 1, counted: 10, runs: 4 };

/// Measures iterations of conjugate gradient on a CUDA GPU.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    common::exit_code(run(&Arguments::parse().options))
}

fn run(options: &Options) -> Result<()> {
    let mut cases = options.common.select(Case::all());
    comparison::keep_those_with_data(&mut cases, |case| case.problem.is_a_file());
    if cases.is_empty() {
        return Ok(());
    }
    let gpu = Gpu::open()?;
    let kernels = Kernels::load(&gpu)?;
    let mut report = Report::begin(options, &gpu, "iteration");
    common::run_each(&cases, |&case| {
        let timings = measure(case, &kernels, &gpu, options)?;
        report.case(&case.to_string(), case.iterations, &timings, |_| baseline_of(case));
        Ok(())
    })
}

fn baseline_of(case: Case) -> &'static str {
    if case.form == Form::Batch { HAND_BUILT } else { CAPTURED }
}

fn measure(case: Case, kernels: &Kernels, gpu: &Gpu, options: &Options) -> Result<Vec<Timing>> {
    let mut systems = Systems::upload(case, &gpu.device)?;
    let mut contest = Contest::of_graph(&gpu.device, options, || systems.record(case))?;
    let iterations =
        systems.by_hand.iter().flat_map(|it| (0..case.iterations).map(|_| kernels.iteration(it)));
    let calls = Vec::from_iter(iterations.collect::<Result<Vec<_>>>()?.into_iter().flatten());
    let edges = edges_of_lines(calls.len(), case.systems());
    let baseline = match case.form {
        Form::Batch => Template::with_edges(&calls, &edges),
        Form::Loop | Form::Unrolled => Template::captured(gpu.stream, &calls),
    };
    contest.add(baseline_of(case), baseline?.instantiate(gpu.stream))?;
    contest.add_with_pdl(gpu, "", &calls, &edges)?;

    let timings = contest.time(&mut systems, options.rounds(ROUNDS), Systems::reset)?;
    // The baselines order their sums otherwise, so they agree only with one another.
    let mut comparisons = [same_bits(), same_bits()];
    contest.verify(&mut systems, 0, Systems::reset, |systems, variant| {
        let is_by_hand = !variant.starts_with("kernweave");
        comparisons[usize::from(is_by_hand)](systems.results(case, is_by_hand)?)
    })?;
    Ok(timings)
}
