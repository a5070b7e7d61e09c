//! What a trace says of work that really ran.

use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use kernweave::prelude::*;
use kernweave::trace::{Format, Options};
use kernweave::{Fusion, Result};
use serde_json::{Value, json};
use tracing_subscriber::layer::{Context, Identity};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry};

use crate::child::in_child;
use crate::harness::{Open, assert_same, host, pattern};
use crate::kernels::{DELAY_MICROSECONDS, add, delay, mix, serial};

// While there is one subscriber, `tracing` lets whichever thread first meets an event decide for all.
conformance!(
    on all, alone:
    three_replays_show_each_task_with_its_name_line_lane_run_and_device_time,
    a_queue_is_timed_for_a_trace_and_not_for_its_handles,
    tracing_can_begin_and_end_between_runs,
    host_tasks_and_the_iterations_of_loops_are_timed,
);

conformance!(on [host], alone: a_trace_has_the_times_that_another_thread_is_still_reporting);

conformance!(on [cuda], alone: a_trace_shows_fused_groups_and_only_timing_undoes_them);

#[test]
fn a_subscriber_that_has_gone_leaves_later_work_untimed() {
    in_child("traces::a_subscriber_that_has_gone_leaves_later_work_untimed", &[], || {
        let peak_of_events = || {
            let device = host();
            let mut x = device.zeros(1).unwrap();
            let mut exe = device.compile(|| (0..50).for_each(|_| add(1, &mut x).over(1))).unwrap();
            exe.run().unwrap().wait().unwrap();
            device.stats().peak_live_events
        };
        let timed = || {
            assert!(peak_of_events() >= 100);
            Ok(())
        };
        traced(timed).unwrap();
        assert!(peak_of_events() < 10);
    });
}

/// The tasks in the Perfetto trace of `program`, in the order of their starts.
pub fn traced(program: impl FnOnce() -> Result<()>) -> Result<Vec<Value>> {
    traced_beside(Identity::new(), program)
}

fn traced_beside(
    other: impl Layer<Registry> + Send + Sync,
    program: impl FnOnce() -> Result<()>,
) -> Result<Vec<Value>> {
    let (layer, trace) = Options::default().layer();
    tracing::subscriber::with_default(
        tracing_subscriber::registry().with(other).with(layer),
        program,
    )?;
    let mut json = Vec::new();
    trace.write(Format::Perfetto, &mut json).unwrap();
    let json: Value = serde_json::from_slice(&json).unwrap();
    let is_task = |event: &&Value| event["ph"] == "X" && event["args"]["source"].is_string();
    let mut tasks =
        Vec::from_iter(json["traceEvents"].as_array().unwrap().iter().filter(is_task).cloned());
    tasks.sort_by(|a, b| span(a).0.total_cmp(&span(b).0));
    Ok(tasks)
}

/// Start and end, in µs.
pub fn span(task: &Value) -> (f64, f64) {
    let start = task["ts"].as_f64().unwrap();
    (start, start + task["dur"].as_f64().unwrap())
}

/// ```text
/// delay  left
///    \   /
///     mix
///      |
///     add
/// ```
fn three_replays_show_each_task_with_its_name_line_lane_run_and_device_time(
    open: Open,
) -> Result<()> {
    let (mut lines, mut plan) = ([0; 3], String::new());
    let mut is_simulated = false;
    let tasks = traced(|| {
        let device = open();
        is_simulated = device.kind() == kernweave::DeviceKind::Sim;
        let (mut x, mut y) = (device.zeros(256)?, device.zeros(256)?);
        let mut exe = device.compile(|| {
            delay(&mut y);
            lines = [
                line_of!(add(1, &mut x).named("left").cost(50.0).over(256)),
                line_of!(mix(2, &x, &mut y).over(256)),
                line_of!(add(3, &mut y).over(256)),
            ];
        })?;
        plan = exe.plan().to_string();
        (0..3).try_for_each(|_| exe.run().map(drop))
    })?;
    assert_eq!(tasks.len(), 3 * 4);
    let mut previous_end = f64::MIN;
    for run in 1..=3 {
        let find = |name: &str| {
            tasks.iter().find(|task| task["name"] == name && task["args"]["run"] == run).unwrap()
        };
        for (name, line) in ["left", "mix", "add"].into_iter().zip(lines) {
            let arguments = &find(name)["args"];
            assert_eq!(arguments["source"], format!("{}:{line}", file!()));
            let step = format!("lane {}: #{} {name}", arguments["lane"], arguments["task"]);
            assert!(plan.contains(&step), "`{step}` is not in {plan}");
        }
        // Each start is placed by itself, to within the step of the device's clock.
        let follows = |start: f64, end: f64| assert!(start + 2.0 >= end, "{start} is before {end}");
        let [slow, left, mix, add] = ["sleep", "left", "mix", "add"].map(|name| span(find(name)));
        follows(slow.0.min(left.0), previous_end);
        follows(mix.0, slow.1.max(left.1));
        follows(add.0, mix.1);
        // The simulator has a time of its own, and a GPU without a clock only guesses the delay.
        let least = if is_simulated { 0.0 } else { f64::from(DELAY_MICROSECONDS) / 20.0 };
        assert!(slow.1 - slow.0 > least, "the delay took from {} to {}", slow.0, slow.1);
        previous_end = add.1;
    }
    Ok(())
}

fn host_tasks_and_the_iterations_of_loops_are_timed(open: Open) -> Result<()> {
    let tasks = traced(|| {
        let device = open();
        let (mut x, mut flag) = (device.zeros(4)?, device.upload(&[1])?);
        let mut exe = device.compile(|| {
            add(1, &mut x).named("before").over(4);
            repeat(3).while_set(&mut flag, |_| add(1, &mut x).named("iteration").over(4));
            host_task("after", &x, |x| if x == [4; 4] { Ok(()) } else { Err("too soon".into()) });
        })?;
        exe.run()?.wait()
    })?;
    let names = Vec::from_iter(tasks.iter().map(|task| task["name"].as_str().unwrap()));
    assert_eq!(names.iter().filter(|&&name| name == "iteration").count(), 3);
    let own = Vec::from_iter(names.iter().copied().filter(|&name| name != "iteration"));
    assert_eq!(own, ["before", "repeat", "after"]);
    Ok(())
}

fn a_queue_is_timed_for_a_trace_and_not_for_its_handles(open: Open) -> Result<()> {
    let tasks = traced(|| {
        let device = open();
        let (queue, mut y) = (device.queue()?, device.zeros(4)?);
        for amount in 0..100 {
            queue.submit(|| add(amount, &mut y).named(&format!("add {amount}")).over(4))?;
        }
        let error = queue.submit(|| fill(&mut y, 0))?.timings().unwrap_err();
        assert!(matches!(error, kernweave::Error::InvalidOption { .. }), "{error}");
        Ok(())
    })?;
    let names = (0..100).map(|amount| format!("add {amount}")).chain(["fill".to_owned()]);
    assert_eq!(
        Vec::from_iter(tasks.iter().map(|task| &task["name"])),
        Vec::from_iter(names).iter().collect::<Vec<_>>()
    );
    Ok(())
}

fn tracing_can_begin_and_end_between_runs(open: Open) -> Result<()> {
    let (device, mut expected, amount) = (open(), pattern(1, 4096), Param::new(1));
    let mut y = device.upload(&expected)?;
    let mut exe = device.compile(|| (0..20).for_each(|_| add(&amount, &mut y).over(4096)))?;
    let mut run_with = |value| {
        amount.set(value);
        (0..20).for_each(|_| serial::add(value, &mut expected));
        exe.run()
    };
    run_with(1)?;
    let tasks = traced(|| {
        (2..14).try_for_each(|value| run_with(value).map(drop)).and_then(|()| device.synchronize())
    })?;
    run_with(14)?;
    assert_eq!(tasks.len(), 12 * 20);
    assert_eq!((&tasks[0]["args"]["run"], &tasks[239]["args"]["run"]), (&2.into(), &13.into()));
    assert_same(&y.to_vec()?, &expected);
    Ok(())
}

fn a_trace_has_the_times_that_another_thread_is_still_reporting(open: Open) -> Result<()> {
    struct Slow(Sender<()>);
    impl Layer<Registry> for Slow {
        fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, Registry>) {
            if event.metadata().name() == "ran" {
                self.0.send(()).ok();
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    }
    let (device, (reporting, has_begun)) = (open(), mpsc::channel());
    let mut y = device.zeros(4)?;
    let tasks = traced_beside(Slow(reporting), || {
        let run = device.compile(|| (0..20).for_each(|_| add(1, &mut y).over(4)))?.run()?;
        // Only the progress thread is looking.
        has_begun.recv_timeout(Duration::from_secs(10)).unwrap();
        run.wait()
    })?;
    assert_eq!(tasks.len(), 20);
    Ok(())
}

/// What the page of `program` is told.
fn page_data(options: Options, program: impl FnOnce() -> Result<()>) -> Result<Value> {
    let (layer, trace) = options.layer();
    tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), program)?;
    let mut page = Vec::new();
    trace.write(Format::Html, &mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    let data = page.split_once(r#"id="data">"#).unwrap().1.split_once("</script").unwrap().0;
    Ok(serde_json::from_str(data).unwrap())
}

fn a_trace_shows_fused_groups_and_only_timing_undoes_them(open: Open) -> Result<()> {
    let chains = Fusion::candidates().find(|fusion| fusion.to_string() == "chains").unwrap();
    for is_timed in [false, true] {
        let data = page_data(Options::default().timing(is_timed), || {
            let device = open();
            device.set_fusion(chains);
            let mut y = device.zeros(64)?;
            let mut exe = device.compile(|| {
                (0..20).for_each(|step| add(1, &mut y).named(&format!("step {step}")).over(64));
            })?;
            assert_eq!(exe.plan().counts().fused_tasks, 20);
            exe.run()?.wait()?;
            exe.tune()?;
            assert_same(&y.to_vec()?, &[20; 64]);
            Ok(())
        })?;
        // Tuning's own plans and runs are not shown.
        let [graph, tuned] = &data["graphs"].as_array().unwrap()[..] else { panic!("{data}") };
        assert_eq!(tuned["runs"], json!([]));
        assert_eq!(graph["runs"].as_array().unwrap().len(), 1);

        let (fusion, last, run) = (&graph["fusion"], &graph["nodes"][19], &graph["runs"][0]);
        assert_eq!(fusion["name"], "chains");
        assert_eq!(fusion["groups"][0]["persistent"]["stages"], 20);
        assert_eq!(json!([last["name"], last["group"], last["stage"]]), json!(["step 19", 0, 19]));
        assert_eq!(run["unfused"], is_timed);
        assert_eq!(run["times"].as_array().unwrap().len(), if is_timed { 20 } else { 0 });
        assert_eq!(data["notes"].to_string().contains("undid the fusion of 20 tasks"), is_timed);
    }
    Ok(())
}
