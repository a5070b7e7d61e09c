//! Results as a table, or as JSON lines.

use serde::Serialize;

use crate::sample::Sample;
use crate::{Case, SIZES};

#[derive(Serialize)]
struct Line<'a> {
    case: &'a str,
    target: &'a str,
    #[serde(flatten)]
    sample: &'a Sample,
    /// The time over that of the smaller size.
    #[serde(skip_serializing_if = "Option::is_none")]
    time_ratio: Option<f64>,
}

pub fn print_json(case: &Case, [small, large]: &[Sample; 2]) {
    for (sample, time_ratio) in [(small, None), (large, Some(large.seconds() / small.seconds()))] {
        let line = Line { case: case.shape.name, target: case.target_name, sample, time_ratio };
        println!("{}", serde_json::to_string(&line).expect("names and numbers serialise"));
    }
}

pub fn print_heading() {
    let [small, large] = SIZES.map(|tasks| format!("{tasks} tasks"));
    let columns = format!("{:>7}{:>7}{:>7}{:>7}", "record", "plan", "total", "MiB");
    println!("Medians of µs a task, and of peak resident memory (`setup` of it before recording).");
    println!("The ratio is of the sizes' total times: {} is linear.\n", SIZES[1] / SIZES[0]);
    println!("{:40}{small:>28}  {large:>28}", "");
    println!("{:40}{columns}  {columns}{:>7}{:>8}", "case", "setup", "ratio");
}

pub fn print_row(case: &Case, [small, large]: &[Sample; 2]) {
    println!(
        "{:40}{}  {}{:>7}{:>7.1}×",
        case.to_string(),
        columns(small),
        columns(large),
        mebibytes(large.setup_mib),
        large.seconds() / small.seconds()
    );
}

fn columns(sample: &Sample) -> String {
    let Sample { record_us_per_task: record, plan_us_per_task: plan, us_per_task, .. } = sample;
    format!("{record:>7.3}{plan:>7.3}{us_per_task:>7.3}{:>7}", mebibytes(sample.peak_mib))
}

fn mebibytes(amount: Option<f64>) -> String {
    amount.map_or_else(|| "-".to_owned(), |amount| format!("{amount:.0}"))
}
