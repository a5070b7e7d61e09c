//! How well separate work shares a CUDA GPU: frames that overlap their copies with a filter, urgent
//! work beside a long kernel, calls without an executable, and a copy between devices.
//! Results are checked against plain Rust.
//!
//! `cargo bench --bench overlap -- [FILTER] [--json] [--verify]`

#[path = "../common/mod.rs"]
mod common;
mod filter;
mod frames;
mod one_shot;
mod sending;
mod urgency;

use std::fmt;
use std::process::ExitCode;

use clap::Parser;
use kernweave::Device;
use serde_json::json;

use common::{Options, Result};

/// Measures a pipeline of frames, the effect of priorities, `Device::run` and `send_to`.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Check small problems on the best device, which need not be a GPU. Their times mean nothing
    #[arg(long)]
    verify: bool,
}

#[derive(Clone, Copy)]
enum Case {
    Frames { name: &'static str, pixels: usize, taps: usize },
    Priority,
    OneShot,
    Sending,
}

const CASES: [Case; 7] = [
    Case::Frames { name: "1080p_light", pixels: 1920 * 1080, taps: 9 },
    Case::Frames { name: "2160p_light", pixels: 3840 * 2160, taps: 9 },
    Case::Frames { name: "2160p_even", pixels: 3840 * 2160, taps: 430 },
    Case::Frames { name: "2160p_heavy", pixels: 3840 * 2160, taps: 1300 },
    Case::Priority,
    Case::OneShot,
    Case::Sending,
];

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Frames { name, .. } => f.pad(&format!("frames_{name}")),
            Self::Priority => f.pad("priority"),
            Self::OneShot => f.pad("one_shot"),
            Self::Sending => f.pad("sending"),
        }
    }
}

/// Microseconds for each variant, and those that the ratios are to.
struct Times {
    variants: Vec<(String, f64)>,
    yardstick: f64,
}

fn main() -> ExitCode {
    common::exit_code(run(&Arguments::parse()))
}

fn run(Arguments { options, verify }: &Arguments) -> Result<()> {
    let cases = options.select(CASES.into_iter());
    if cases.is_empty() {
        return Ok(());
    }
    let (device, shrink) = if *verify { (Device::best(), 4096) } else { (Device::cuda(0), 1) };
    let device = device.map_err(|error| format!("this benchmark needs a CUDA GPU: {error}"))?;
    if !options.json {
        println!(
            "{device}: medians of µs. Ratios are to a frame's slowest stage, or to the first row.\n"
        );
        println!("{:20}{:28}{:>10}{:>9}", "case", "variant", "time", "ratio");
    }
    common::run_each(&cases, |case| {
        let times = match *case {
            Case::Frames { pixels, taps, .. } => frames::measure(&device, pixels / shrink, taps),
            Case::Priority => urgency::measure(&device, (1 << 24) / shrink),
            Case::OneShot => one_shot::measure(&device),
            Case::Sending => sending::measure(&device, (1 << 24) / shrink),
        }?;
        for (variant, us) in &times.variants {
            if options.json {
                let (case, device) = (case.to_string(), device.name());
                println!(
                    "{}",
                    json!({ "case": case, "variant": variant, "us": us, "device": device })
                );
            } else {
                println!("{case:20}{variant:28}{us:>10.1}{:>8.2}×", us / times.yardstick);
            }
        }
        Ok(())
    })
}
