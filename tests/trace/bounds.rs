//! Budgets, and the counts of what they drop.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use kernweave::Device;
use kernweave::trace::{Dropped, Options};

use crate::harness::{FORMATS, list, model, on_host, on_sim, text, untimed};
use crate::programs::{add, buffers, eager_queue, mix, named, run_diamond, stream};

const SMALL: usize = 200_000;

thread_local! {
    static FREED: Cell<usize> = const { Cell::new(0) };
}

struct CountsFrees;

// SAFETY: every call goes to `System` as it is.
unsafe impl GlobalAlloc for CountsFrees {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        FREED.set(FREED.get().wrapping_add(layout.size()));
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountsFrees = CountsFrees;

fn chain(device: &Device, tasks: u32, runs: usize) -> kernweave::Result<()> {
    let [mut x, mut y] = buffers(device, ["x", "y"]);
    let mut exe = device.compile(|| {
        for task in 0..tasks / 2 {
            add(task, &mut x).over(4);
            mix(&x, &mut y).over(4);
        }
    })?;
    (0..runs).try_for_each(|_| exe.run()?.wait())
}

fn update_often(device: &Device) -> kernweave::Result<()> {
    let [mut x] = buffers(device, ["x"]);
    let mut exe = device.compile(|| add(0, &mut x).over(4))?;
    for run in 1..=1000 {
        exe.update(|| add(run, &mut x).over(4))?;
        exe.run()?;
    }
    device.synchronize()
}

#[test]
fn the_defaults_hold_twenty_thousand_tasks_and_eight_runs() {
    let trace = on_host(Options::default(), |device| chain(device, 20_000, 8));
    assert_eq!(trace.dropped(), Dropped::default());
}

#[test]
fn the_defaults_hold_twenty_thousand_tasks_that_are_each_a_batch() {
    let trace = on_host(Options::default(), |device| {
        let (queue, [mut x]) = (eager_queue(device)?, buffers(device, ["x"]));
        (0..20_000).try_for_each(|task| queue.submit(|| add(task, &mut x).over(4)).map(drop))?;
        queue.synchronize()
    });
    assert_eq!((trace.dropped().tasks, trace.dropped().times), (0, 0));
}

#[test]
fn floods_of_every_kind_stay_within_the_memory() {
    let trace = on_sim(Options::default().memory(SMALL), |device| {
        stream(device, 2000)?;
        update_often(device)?;
        chain(device, 20, 300)?;
        (0..200).try_for_each(|n| named(device, &[&format!("{n}").repeat(1000)]))
    });
    let Dropped { tasks, runs, times, spans, counters, .. } = trace.dropped();
    assert!([tasks, runs, times, spans, counters].iter().all(|&count| count > 0), "{trace:?}");
    let before = FREED.get();
    drop(trace);
    let held = FREED.get().wrapping_sub(before);
    assert!((SMALL / 2..=SMALL).contains(&held), "{held}");
}

#[test]
fn a_flooded_queue_keeps_its_start_and_leaves_room_for_an_executable() {
    let trace = on_sim(Options::default().memory(SMALL), |device| {
        stream(device, 3000)?;
        run_diamond(device, 1)
    });
    let (model, dropped) = (model(&trace), trace.dropped());
    let [queue, executable] = list(&model["graphs"]) else { panic!("{}", model["notes"]) };
    let kept = list(&queue["nodes"]).len() as u64;
    assert!(kept > 0 && list(&queue["nodes"]).iter().zip(0..).all(|(node, n)| node["task"] == n));
    assert_eq!((kept + dropped.tasks, kept + dropped.times), (3000, 3000));
    assert_eq!(list(&executable["runs"][0]["times"]).len(), 4);
    assert!(list(&model["spans"]).iter().any(|span| span["name"] == "compile"));
}

#[test]
fn runs_and_their_times_are_kept_whole_and_the_rest_are_counted() {
    let trace = on_sim(Options::default().memory(SMALL), |device| chain(device, 100, 200));
    let (model, dropped) = (model(&trace), trace.dropped());
    let runs = list(&model["graphs"][0]["runs"]);
    let times: Vec<_> = runs.iter().map(|run| list(&run["times"]).len() as u64).collect();
    assert!(times[0] == 100 && times.iter().all(|count| [0, 100].contains(count)), "{times:?}");
    assert_eq!(runs.len() as u64 + dropped.runs, 200);
    assert_eq!(times.iter().sum::<u64>() + dropped.times, 100 * 200);
    assert_eq!(model["dropped"], serde_json::to_value(dropped).unwrap());
}

#[test]
fn no_run_is_kept_without_its_update() {
    let model = model(&on_sim(untimed().memory(SMALL), update_often));
    let runs = list(&model["graphs"][0]["runs"]);
    assert!((1..1000).contains(&runs.len()));
    for run in runs {
        assert_eq!(run["changes"][0]["args"][0]["value"], run["number"].to_string());
    }
}

#[test]
fn a_plan_that_does_not_fit_goes_whole_and_every_format_says_so() {
    // The first is refused at once, and the second when its arguments run over.
    for tasks in [900, 500] {
        let trace = on_sim(untimed().memory(SMALL), |device| {
            chain(device, tasks, 1)?;
            run_diamond(device, 1)
        });
        let model = model(&trace);
        let [graph] = list(&model["graphs"]) else { panic!("{}", model["notes"]) };
        assert_eq!(list(&graph["nodes"]).len(), 4);
        for format in FORMATS {
            assert!(text(&trace, format).contains(&format!("dropped {tasks} tasks")), "{format:?}");
        }
    }
}
