//! Verifies and times a problem's variants.
//!
//! They share their buffers, and take turns in rounds, so that drifting clocks hit all alike.

use std::time::Instant;

use kernweave::{CompileOptions, Device, Fusion};

use crate::Variant;
use crate::common::{Result, median};
use crate::problems::Problem;

const WARM_UP_ROUNDS: usize = 3;
const ROUNDS: usize = 21;
/// In one graph, so that submitting it and waiting for it count for little.
const LAUNCHES: usize = 10;

pub fn verify(device: &Device, problem: &Problem, variant: Variant) -> Result<()> {
    let mut output = device.upload(&problem.before)?;
    device.compile(|| (problem.launch)(variant, &mut output))?.run()?.wait()?;
    let output = output.to_vec()?;
    let is_right = |found: &f32, expected: &f32| (found - expected).abs() <= problem.tolerance;
    match output.iter().zip(&problem.after).position(|(found, expected)| !is_right(found, expected))
    {
        None => Ok(()),
        Some(i) => {
            let (found, expected) = (output[i], problem.after[i]);
            Err(format!("{variant}: element {i} is {found}, and should be {expected}").into())
        }
    }
}

/// The median microseconds of a launch, for each of the problem's variants.
pub fn time(device: &Device, problem: &Problem) -> Result<Vec<f64>> {
    let mut output = device.upload(&problem.before)?;
    // Fusion would make one kernel of the launches. They are specialised all the same.
    let (options, mut contestants) = (CompileOptions::default().fusion(Fusion::OFF), Vec::new());
    for &variant in problem.variants {
        let record = || (0..LAUNCHES).for_each(|_| (problem.launch)(variant, &mut output));
        contestants.push((device.compile_with(options, record)?, Vec::new()));
    }
    for round in 0..WARM_UP_ROUNDS + ROUNDS {
        // Each round starts with another variant.
        for position in 0..problem.variants.len() {
            let (executable, samples) =
                &mut contestants[(round + position) % problem.variants.len()];
            let start = Instant::now();
            executable.run()?.wait()?;
            if round >= WARM_UP_ROUNDS {
                samples.push(start.elapsed().as_secs_f64() * 1e6 / LAUNCHES as f64);
            }
        }
    }
    Ok(contestants.into_iter().map(|(_, samples)| median(samples)).collect())
}
