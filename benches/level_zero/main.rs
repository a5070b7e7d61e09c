//! What it costs the host to record and to replay command lists on a Level Zero driver, beside raw
//! calls that append the same commands in the same process.
//!
//! `scripts/with-level-zero --no-checkers intel cargo bench --bench level_zero -- [FILTER] [--json]`

#[path = "../common/mod.rs"]
#[expect(dead_code, reason = "this benchmark needs no random numbers")]
mod common;
mod raw;

use std::fmt;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use kernweave::Update;
use kernweave::prelude::*;
use serde_json::json;

use common::{Options, Result, median};

const SPIRV: &[u8] = include_bytes!("kernels.spv");
const TASKS: usize = 1024;
const ELEMENTS: usize = 256;
const WARM_UP_ROUNDS: usize = 20;
const ROUNDS: usize = WARM_UP_ROUNDS + 300;

kernels! {
    #[level_zero(spirv = SPIRV)]
    unsafe extern {
        #[args(n = y.len())]
        #[requires(x.len() == y.len())]
        safe fn step_on(n: u32, a: f32, turn: u32, x: &[f32], y: Out<f32>);
    }
}

/// Measures the host's cost of Level Zero command lists, beside raw calls.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

/// Chains side by side, with a barrier after each row of them.
#[derive(Clone, Copy)]
struct Shape {
    width: usize,
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "chains-{}x{}", self.width, TASKS / self.width)
    }
}

impl Shape {
    fn record(self, a: impl kernweave::ScalarArg<f32> + Copy, pair: &mut [Buffer<f32>; 2]) {
        let [mut x, mut y] = pair.each_mut();
        for turn in 0..(TASKS / self.width) as u32 {
            for column in 0..self.width {
                let part = column * ELEMENTS..(column + 1) * ELEMENTS;
                step_on(a, turn, &x[part.clone()], &mut y[part]).over(ELEMENTS);
            }
            (x, y) = (y, x);
        }
    }
}

/// Each submits a run with this value of `a`, and returns what waits for it.
type Variant<'a> = Box<dyn FnMut(f32) -> Result<Wait<'a>> + 'a>;
type Wait<'a> = Box<dyn FnOnce() -> Result<()> + 'a>;

fn main() -> ExitCode {
    common::exit_code(run(&Arguments::parse().options))
}

fn run(options: &Options) -> Result<()> {
    let shapes = options.select([1, 8].map(|width| Shape { width }).into_iter());
    if shapes.is_empty() {
        return Ok(());
    }
    let device = Device::level_zero(0)
        .map_err(|error| format!("this benchmark needs a Level Zero driver: {error}"))?;
    if !options.json {
        println!("{device}: medians of the host's µs a task, until the run is submitted.\n");
        println!("{:16}{:14}{:>8}{:>8}  to", "case", "variant", "host", "ratio");
    }
    common::run_each(&shapes, |&shape| {
        let timings = measure(shape, &device)?;
        for &(variant, us_per_task) in &timings {
            let yardstick = if variant.ends_with("replay") { "raw replay" } else { "raw record" };
            let baseline = timings.iter().find(|timing| timing.0 == yardstick);
            let ratio = us_per_task / baseline.expect("both yardsticks are measured").1;
            if options.json {
                let (case, device) = (shape.to_string(), device.to_string());
                let line = json!({
                    "case": case, "variant": variant, "us_per_task": us_per_task, "device": device,
                });
                println!("{line}");
            } else {
                let case = shape.to_string();
                println!("{case:16}{variant:14}{us_per_task:>8.4}{ratio:>7.2}×  {yardstick}");
            }
        }
        Ok(())
    })
}

fn measure(shape: Shape, device: &Device) -> Result<Vec<(&'static str, f64)>> {
    let buffer = || device.zeros(shape.width * ELEMENTS);
    let (mut pair, a) = ([buffer()?, buffer()?], Param::new(0.0f32));
    let mut replayed = device.compile(|| shape.record(1.0, &mut pair))?;
    let mut recorded = device.compile(|| shape.record(&a, &mut pair))?;
    let mut updated = device.compile(|| shape.record(-1.0, &mut pair))?;
    let counts = recorded.plan().counts();
    if (counts.batches, counts.barriers) != (1, TASKS / shape.width - 1) {
        return Err(format!("the raw calls append other commands than this plan: {counts}").into());
    }
    let gpu = raw::Gpu::open(shape.width)?;
    let (fresh, kept) = (gpu.list()?, gpu.list()?);
    kept.record(1.0)?;

    let waiting = |run: kernweave::Run| -> Wait<'_> { Box::new(move || Ok(run.wait()?)) };
    let mut variants: Vec<(_, Variant<'_>)> = vec![
        (
            "raw record",
            Box::new(|value| {
                fresh.record(value).and_then(|()| fresh.execute())?;
                Ok(Box::new(|| fresh.wait()))
            }),
        ),
        (
            "record",
            Box::new(|value| {
                a.set(value);
                Ok(waiting(recorded.run()?))
            }),
        ),
        (
            "update",
            Box::new(|value| match updated.update(|| shape.record(value, &mut pair))? {
                Update::Patched(TASKS) => Ok(waiting(updated.run()?)),
                other => Err(format!("the update gave {other:?}").into()),
            }),
        ),
        ("raw replay", Box::new(|_| kept.execute().map(|()| Box::new(|| kept.wait()) as Wait<'_>))),
        ("replay", Box::new(|_| Ok(waiting(replayed.run()?)))),
    ];
    // They take turns, so that a drifting clock hits all alike.
    let mut samples = vec![Vec::new(); variants.len()];
    for round in 1..=ROUNDS {
        for position in 0..variants.len() {
            let number = (round + position) % variants.len();
            let start = Instant::now();
            let wait = variants[number].1(round as f32)?;
            samples[number].push(start.elapsed().as_secs_f64() * 1e6 / TASKS as f64);
            wait()?;
        }
    }
    let medians = samples.into_iter().map(|all| median(all.into_iter().skip(WARM_UP_ROUNDS)));
    Ok(variants.iter().map(|variant| variant.0).zip(medians).collect())
}
