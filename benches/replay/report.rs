//! Results as a table, or as JSON lines.

use serde_json::json;

use crate::case::Case;
use crate::measure::Timing;
use crate::variant::YARDSTICK;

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
    println!(
        "`submit` is the part before the host waits. The ratio is of time to {YARDSTICK}'s.\n"
    );
    println!("{:36}{:18}{:>8}{:>8}{:>8}", "case", "variant", "total", "submit", "ratio");
}

pub fn print_rows(case: Case, timings: &[Timing]) {
    let yardstick = timings.iter().find(|timing| timing.variant == YARDSTICK);
    let yardstick = yardstick.expect("every case has the yardstick").us_per_task;
    let mut label = case.to_string();
    for Timing { variant, us_per_task, submit_us_per_task } in timings {
        let ratio = us_per_task / yardstick;
        println!("{label:36}{variant:18}{us_per_task:>8.3}{submit_us_per_task:>8.3}{ratio:>7.2}×");
        label.clear();
    }
}
