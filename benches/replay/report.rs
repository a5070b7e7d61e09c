//! Results as a table, or as JSON lines.

use serde_json::json;

use crate::case::Case;
use crate::measure::Timing;
use crate::variant::yardstick_of;

pub fn print_json(case: Case, timings: &[Timing], device: &str) {
    for timing in timings {
        let line = json!({
            "case": case.to_string(),
            "variant": timing.variant,
            "us_per_task": timing.us_per_task,
            "submit_us_per_task": timing.submit_us_per_task,
            "device": device,
        });
        println!("{line}");
    }
}

pub fn print_heading(device: &str) {
    println!("{device}: medians of µs a task, from update or submission to completion.");
    println!("`submit` is the part before the host waits. The ratio is of total times.\n");
    println!("{:36}{:18}{:>8}{:>8}{:>8}  to", "case", "variant", "total", "submit", "ratio");
}

pub fn print_rows(case: Case, timings: &[Timing]) {
    let mut label = case.to_string();
    for Timing { variant, us_per_task, submit_us_per_task } in timings {
        let yardstick = yardstick_of(variant);
        let baseline = timings.iter().find(|timing| timing.variant == yardstick);
        let ratio = us_per_task / baseline.expect("a variant runs with its yardstick").us_per_task;
        println!(
            "{label:36}{variant:18}{us_per_task:>8.3}{submit_us_per_task:>8.3}{ratio:>7.2}×  {yardstick}"
        );
        label.clear();
    }
}
