//! What the benchmarks share: their command line and their statistic.

use std::error::Error;
use std::process::ExitCode;

pub type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

#[derive(clap::Args)]
pub struct Options {
    /// Run only the cases whose names contain this text
    filter: Option<String>,
    /// Print a JSON object a line in place of the table
    #[arg(long)]
    pub json: bool,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    /// The cases that pass the filter. It may be meant for another benchmark, so none is no error.
    pub fn select<C: ToString>(&self, cases: impl Iterator<Item = C>) -> Vec<C> {
        let filter = self.filter.as_deref().unwrap_or_default();
        let selected: Vec<_> = cases.filter(|case| case.to_string().contains(filter)).collect();
        if selected.is_empty() {
            eprintln!("no case of `{}` has `{filter}` in its name", env!("CARGO_CRATE_NAME"));
        }
        selected
    }
}

/// Runs every case, so that one failure does not hide the other results.
pub fn run_each<C: ToString>(cases: &[C], mut run: impl FnMut(&C) -> Result<()>) -> Result<()> {
    let mut failures = 0;
    for case in cases {
        if let Err(error) = run(case) {
            eprintln!("error: {}: {error}", case.to_string());
            failures += 1;
        }
    }
    match failures {
        0 => Ok(()),
        _ => Err(format!("{failures} of {} cases failed", cases.len()).into()),
    }
}

pub fn exit_code(outcome: Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut sorted: Vec<_> = samples.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// SplitMix64, so that every run and every machine sees the same numbers.
pub fn random_numbers() -> impl FnMut() -> u64 {
    let mut state = 0_u64;
    move || {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}
