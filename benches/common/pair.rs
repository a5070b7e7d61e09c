//! Times two ways of doing one thing, and prints them side by side.

use std::process::ExitCode;
use std::time::Instant;

use crate::common::{self, Options, Result};

/// Gives each side's median in µs. They take turns, so that other load on the machine slows both alike.
pub fn alternate(
    samples: usize,
    mut sides: [&mut dyn FnMut() -> Result<()>; 2],
) -> Result<[f64; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..samples {
        for (side, times) in sides.iter_mut().zip(&mut times) {
            let start = Instant::now();
            side()?;
            times.push(start.elapsed().as_secs_f64() * 1e6);
        }
    }
    Ok(times.map(common::median))
}

/// Measures the cases that the `options` select, and prints a line for each.
pub fn report<C: ToString>(
    options: &Options,
    names: [&str; 2],
    cases: impl Iterator<Item = C>,
    mut measure: impl FnMut(&C) -> Result<[f64; 2]>,
) -> ExitCode {
    let (cases, keys) = (options.select(cases), names.map(|it| format!("{it}_us")));
    if !options.json && !cases.is_empty() {
        println!("{:<16} {:>15} {:>15} {:>6}", "case", keys[0], keys[1], "ratio");
    }
    common::exit_code(common::run_each(&cases, |case| {
        let ([first, second], name) = (measure(case)?, case.to_string());
        if options.json {
            println!("{}", serde_json::json!({ "case": name, &keys[0]: first, &keys[1]: second }));
        } else {
            println!("{name:<16} {first:>15.1} {second:>15.1} {:>6.2}", first / second);
        }
        Ok(())
    }))
}
