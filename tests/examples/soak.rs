//! The `soak` example's result and counts, and those counts against the simulator's own.

#[path = "../../examples/soak/kernels.rs"]
mod kernels;
#[path = "../../examples/soak/report.rs"]
mod report;
#[path = "../../examples/soak/stream.rs"]
mod stream;

use std::time::Duration;

use kernweave::Simulator;
use serde_json::Value;

use crate::example::{command, run};
use report::Report;
use stream::Wait;

/// Passes several barriers, overfills the window of handles, and ends in the middle of a batch.
const TASKS: u64 = 5003;

fn soak(device: &str, tasks: u64, wait: &str) -> Value {
    let options = ["--device", device, "--tasks", &tasks.to_string(), "--wait", wait, "--json"];
    // CUDA's compiler takes 30 MiB once it is used, which its cache would spare some runs and not others.
    run(command("soak").env("CUDA_CACHE_DISABLE", "1").args(options)).report()
}

pub fn check_both_wait_modes(device: &str) {
    check_streams(device, &[0, 1, TASKS]);
}

/// Streams each number of tasks in each mode.
pub fn check_streams(device: &str, lengths: &[u64]) {
    for wait in ["never", "handles"] {
        for &tasks in lengths {
            let report = soak(device, tasks, wait);
            let context = format!("{tasks} tasks with --wait {wait} gave {report}");
            let count = |key: &str| report[key].as_u64().unwrap();
            assert!(report["device"].as_str().unwrap().starts_with(device), "{context}");
            assert_eq!(report["verified"], true, "{context}");
            assert_eq!(count("tasks"), tasks, "{context}");
            assert!(count("host_visible_signals") <= count("batches"), "{context}");
            assert_eq!(count("peak_live_events") > 0, tasks > 0, "{context}");
            assert_eq!(count("events_created"), count("events_destroyed"), "{context}");
        }
    }
}

/// A leak of eight bytes a task would show.
pub fn check_memory_levels_off(device: &str) {
    let peak = |tasks| soak(device, tasks, "never")["peak_memory_kib"].as_u64().unwrap();
    let (short, long) = (peak(200_000), peak(1_000_000));
    assert!(long < short + 6 * 1024, "the peak grew from {short} KiB to {long} KiB");
}

#[test]
fn memory_levels_off_on_the_host() {
    check_memory_levels_off("host");
}

#[test]
fn the_host_verifies_and_leaks_no_event() {
    check_both_wait_modes("host");
}

#[test]
fn the_simulator_verifies_and_leaks_no_event() {
    check_both_wait_modes("sim");
}

#[test]
fn the_printed_counts_are_those_of_the_simulators_log() {
    for (seed, wait) in (0..4).flat_map(|seed| [(seed, Wait::Never), (seed, Wait::Handles)]) {
        let sim = Simulator::new(seed);
        let meter = sim.device().meter();
        let values = stream::queued(sim.device(), TASKS, wait, |_| ()).unwrap();
        let log = sim.close();
        let verified = values == stream::serial(TASKS);
        let report = Report::new("sim".to_owned(), meter.stats(), Duration::ZERO, verified);
        let report = serde_json::to_value(report).unwrap();

        let context = format!("seed {seed} with {wait:?} gave {report} and {log:?}");
        assert!(verified && log.misuses.is_empty(), "{context}");
        for (key, logged) in [
            ("tasks", log.tasks),
            ("batches", log.submissions),
            ("host_visible_signals", log.host_visible_signals),
            ("events_created", log.events_created),
            ("events_destroyed", log.events_destroyed),
        ] {
            assert_eq!(report[key], logged, "{key}: {context}");
        }
        assert!(report["peak_live_events"].as_u64().unwrap() >= log.peak_busy_events, "{context}");
        assert_eq!(log.tasks, TASKS, "{context}");
        assert_eq!(log.events_created, log.events_destroyed, "{context}");
        assert_eq!(meter.stats().barriers, 5, "{context}");
        assert!(log.tasks >= 16 * log.submissions, "{context}");
        assert!(log.host_visible_signals <= log.submissions, "{context}");
    }
}

#[test]
fn text_and_json_have_exactly_the_documented_keys() {
    let mut expected = vec![
        "batches",
        "device",
        "events_created",
        "events_destroyed",
        "host_visible_signals",
        "peak_live_events",
        "peak_memory_kib",
        "tasks",
        "us_per_task",
        "verified",
    ];
    let report = soak("sim", 1, "never");
    let mut keys: Vec<_> = report.as_object().unwrap().keys().collect();
    keys.sort();
    assert_eq!(keys, expected);

    expected.retain(|&key| key != "peak_memory_kib" || cfg!(target_os = "linux"));
    let text = run(command("soak").args(["--device", "sim", "--tasks", "1"])).stdout;
    let mut labels: Vec<_> = text.lines().filter_map(|line| line.split(' ').next()).collect();
    labels.sort_unstable();
    assert_eq!(labels, expected);
}
