//! Simulates the waves from a splash in a square pond, on a GPU or the CPU.
//!
//! ```text
//! cargo run --release --example wave -- [--size N] [--steps S] [--picture FILE.png] [--plan] [--device D] [--json]
//! ```
//!
//! The scheme is in `kernels.rs` and its time step in `pond.rs`: start reading there.

#![forbid(unsafe_code)]

#[expect(dead_code, reason = "this example reads no file")]
#[path = "../common/mod.rs"]
mod common;
mod kernels;
mod picture;
mod pond;
mod report;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kernweave::Executable;
use pond::{Pond, STEPS_PER_GRAPH};
use report::Report;

/// Simulates waves on a square grid, and prints a picture and a checksum of the water's height.
#[derive(Parser)]
struct Arguments {
    /// Cells along a side, with the walls
    #[arg(long, value_name = "N", default_value_t = 512)]
    #[arg(value_parser = clap::value_parser!(u32).range(3..=16_384))]
    size: u32,

    /// Time steps, in each of which a wave crosses half a cell
    #[arg(long, value_name = "S", default_value_t = 576)]
    steps: u64,

    /// Also write the picture as a PNG file, with a pixel for each cell
    #[arg(long, value_name = "PATH")]
    picture: Option<PathBuf>,

    /// Print the plan of the graph that is replayed, to standard error
    #[arg(long)]
    plan: bool,

    #[command(flatten)]
    common: common::Options,
}

fn main() -> ExitCode {
    common::run(run, |arguments| &arguments.common)
}

fn run(arguments: &Arguments) -> Result<()> {
    let (size, steps) = (arguments.size as usize, arguments.steps);
    let device = arguments.common.open_device()?;
    // A path that cannot be written is better refused before a long run than after it.
    let picture = arguments.picture.as_deref().map(create).transpose()?;

    common::note(format_args!("Simulating {steps} steps of {size} × {size} cells on {device}"));
    let mut pond = Pond::new(&device, size)?;
    let per_graph = steps.min(STEPS_PER_GRAPH);
    let runs = steps.checked_div(per_graph).unwrap_or(0);
    let mut many = pond.compile(per_graph)?;
    let mut rest = pond.compile(steps - runs * per_graph)?;
    if arguments.plan {
        common::note(many.plan());
    }

    let (progress, start) = (progress_bar(steps)?, Instant::now());
    replay(&mut many, runs, || progress.inc(per_graph))?;
    rest.run()?.wait()?;
    let elapsed = start.elapsed();
    drop(progress);

    let heights = pond.heights()?;
    if let Some((path, file)) = picture {
        picture::write_png(&heights, size, file).with_context(|| cannot_write(path))?;
    }
    let plan = many.plan().counts();
    arguments.common.print(&Report::new(&device, plan, size, steps, &heights, elapsed))
}

// ANCHOR: replay
/// Queues each run before it waits for the one before, so that showing progress never idles the device.
fn replay(graph: &mut Executable, runs: u64, ended: impl Fn()) -> kernweave::Result<()> {
    let mut earlier = None;
    for _ in 0..runs {
        if let Some(run) = earlier.replace(graph.run()?) {
            run.wait()?;
            ended();
        }
    }
    earlier.map_or(Ok(()), |run| run.wait())
}
// ANCHOR_END: replay

fn create(path: &Path) -> Result<(&Path, File)> {
    let is_png = path.extension().is_none_or(|it| it.eq_ignore_ascii_case("png"));
    anyhow::ensure!(is_png, "{}: it is a PNG, so name it `.png`", cannot_write(path));
    Ok((path, File::create(path).with_context(|| cannot_write(path))?))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the picture to {}", path.display())
}

/// Drawn only on a terminal, and cleared when dropped.
fn progress_bar(steps: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:30} {human_pos} steps, {eta} left")?;
    Ok(ProgressBar::new(steps).with_style(style).with_finish(ProgressFinish::AndClear))
}
