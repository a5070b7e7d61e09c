//! Runs a task graph from a DAGBench file, and lets kernweave find its edges again.
//!
//! ```text
//! cargo run --release --example dag -- FILE.json [--device D] [--json]
//! ```
//!
//! Each task writes its own element of one buffer and reads its parents' elements. That is all the
//! scheduler is told, so the counts that are printed come from its plan and not from the file.
//!
//! A task's value is its position in the file, from 1, plus 31 times the sum of its distinct
//! parents' values. The checksum is the sum of all values. Both wrap at 2³².

#[path = "../common/mod.rs"]
mod common;
mod dagbench;
mod kernels;
mod report;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use dagbench::Task;
use kernels::{add_up, evaluate};
use kernweave::prelude::*;
use report::Report;

/// Runs a DAGBench task graph, and prints what the scheduler inferred and a checksum.
#[derive(Parser)]
struct Arguments {
    /// A DAGBench file
    file: PathBuf,

    #[command(flatten)]
    common: common::Options,
}

fn main() -> ExitCode {
    common::run(run, |arguments| &arguments.common)
}

fn run(arguments: &Arguments) -> Result<()> {
    let device = arguments.common.open_device()?;
    let tasks = common::read_text(&arguments.file)
        .and_then(|text| dagbench::parse(&text))
        .with_context(|| arguments.file.display().to_string())?;

    let table: Vec<u32> = tasks.iter().flat_map(|task| &task.parents).copied().collect();
    let table = device.upload(&table)?.named("parents");
    let mut values = device.zeros(tasks.len())?.named("values");
    let mut checksum = device.zeros(1)?.named("checksum");

    let address = values.address()?;
    // SAFETY: the table and the address were made just above, from `tasks` and `values`.
    let mut dag =
        device.compile(|| unsafe { evaluate_all(&tasks, &table, address, &mut values) })?;
    // Compiled apart, so that the counts are those of the file's graph alone.
    let mut sum = device.compile(|| add_up(&values, &mut checksum).over(values.len()))?;
    dag.run()?;
    sum.run()?; // follows `dag`, because it reads what that writes
    let checksum = checksum.to_vec()?[0];

    arguments.common.print(&Report::new(&device, dag.plan().counts(), checksum))
}

/// Launches a kernel for each task, which writes the element of `values` at the task's index.
///
/// # Safety
///
/// `table` must hold each task's parents in turn, and `address` must be that of `values`.
#[graph]
unsafe fn evaluate_all(
    tasks: &[Task],
    mut table: &Slice<u32>,
    address: u64,
    values: &mut Slice<u32>,
) {
    for (index, task) in tasks.iter().enumerate() {
        let parents;
        (parents, table) = table.split_at(task.parents.len());
        let (earlier, rest) = values.split_at_mut(index);
        // SAFETY: each element that the kernel reaches through `parents` is declared below.
        let mut launch = unsafe { evaluate(task.position, address, parents, &mut rest[..1]) };
        for &parent in &task.parents {
            launch = launch.reads(&earlier[parent as usize..][..1]);
        }
        launch.named(&task.name).cost(task.cost).grid(1);
    }
}
