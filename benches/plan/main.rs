//! What recording and planning cost a task, and how that grows with the graph. It needs no GPU.
//!
//! `cargo bench --bench plan -- [FILTER] [--json] [--samples N]`

#[path = "../common/mod.rs"]
mod common;
mod report;
mod sample;
mod shapes;

use std::fmt;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::Parser;
use kernweave::Target;

use common::{Options, Result};
use sample::Sample;
use shapes::{SHAPES, Shape};

const SIZES: [usize; 2] = [100_000, 1_000_000];

/// An H100's 132 multiprocessors hold 2,048 threads each.
const RESIDENT_THREADS: usize = 132 * 2048;

/// Measures what recording and planning cost a task. Cases are named SHAPE/TARGET.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Processes to take the median of, for each case and size
    #[arg(long, default_value = "3")]
    samples: NonZeroUsize,
    /// Measure one case once in this process, as a profiler needs it, and print the raw sample
    #[arg(long, value_name = "CASE")]
    once: Option<String>,
    /// The size for --once
    #[arg(long, requires = "once", default_value_t = SIZES[0])]
    tasks: usize,
}

struct Case {
    shape: &'static Shape,
    target_name: &'static str,
    target: Target,
}

impl Case {
    fn all() -> impl Iterator<Item = Self> {
        SHAPES.iter().flat_map(|shape| {
            [
                ("native-graph", Target::native_graph().with_early_launch(RESIDENT_THREADS)),
                ("in-order-8", Target::in_order(8)),
                ("out-of-order-4", Target::out_of_order(4)),
            ]
            .map(|(target_name, target)| Self { shape, target_name, target })
        })
    }

    /// The sizes take turns, so that a change in the machine's load does not skew their ratio.
    fn measure(&self, samples: NonZeroUsize) -> Result<[Sample; 2]> {
        let mut by_size = [Vec::new(), Vec::new()];
        for _ in 0..samples.get() {
            for (taken, tasks) in by_size.iter_mut().zip(SIZES) {
                taken.push(Sample::in_child_process(self, tasks)?);
            }
        }
        Ok(by_size.map(|taken| Sample::median(&taken)))
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.shape.name, self.target_name)
    }
}

fn main() -> ExitCode {
    let Arguments { options, samples, once, tasks } = Arguments::parse();
    common::exit_code(match once {
        Some(name) => run_once(&name, tasks),
        None => run_all(&options, samples),
    })
}

fn run_once(name: &str, tasks: usize) -> Result<()> {
    let case = Case::all()
        .find(|case| case.to_string() == name)
        .ok_or_else(|| format!("no case is named `{name}`"))?;
    println!("{}", serde_json::to_string(&Sample::in_this_process(&case, tasks)?)?);
    Ok(())
}

fn run_all(options: &Options, samples: NonZeroUsize) -> Result<()> {
    let cases = options.select(Case::all());
    if !options.json && !cases.is_empty() {
        report::print_heading();
    }
    let print = if options.json { report::print_json } else { report::print_row };
    common::run_each(&cases, |case| case.measure(samples).map(|sizes| print(case, &sizes)))
}
