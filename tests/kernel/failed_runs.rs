//! A failure belongs to its own run and to the work that depends on it, and to no other.

use kernweave::prelude::*;
use kernweave::{Error, Result, Run};

use crate::harness::run_once;

on_every_back_end!(
    an_earlier_run_in_flight_does_not_fail,
    dependent_runs_fail_and_independent_ones_do_not,
    the_task_that_failed_is_named_among_many,
    runs_that_fail_together_keep_their_own_failures,
    an_executable_fails_and_recovers_many_times,
    a_failure_that_no_one_asked_about_is_reported_by_the_next_read,
    a_queue_fails_from_the_failed_batch_until_it_is_synchronised,
    no_later_task_loops_on_what_a_failure_left,
    no_later_task_loops_on_what_a_failed_host_task_left,
    no_dependent_run_or_batch_loops_on_what_a_failure_left,
    a_call_that_waits_for_the_gpu_does_not_wait_for_a_doomed_loop,
    a_long_loop_is_not_stopped_by_an_unrelated_failure,
);
compiles_under_nvrtc!(count, dawdle, step_up, step_up_together, latecomer);

const OUT_OF_RANGE: usize = 9;

#[kernel(block = 1)]
fn count(_: Thread, i: usize, counts: &mut [u32]) {
    counts[i] += 1;
}

#[kernel(block = 1)]
fn dawdle(_: Thread, turns: u32, hash: &mut [u32]) {
    let mut value = hash[0];
    for turn in 0..turns {
        value = (value * 31).rotate_left(7) ^ turn;
    }
    hash[0] = value;
}

/// Milliseconds of work, so that what follows is queued while it runs.
const TURNS: u32 = 2_000_000;

#[track_caller]
fn assert_failed_in<T: std::fmt::Debug>(name: &str, result: Result<T>) {
    let name = format!("`{name}`");
    let is_right = matches!(&result, Err(Error::KernelFailed { task, problem, .. })
        if task.to_string().contains(&name) && problem.contains("counts[i]"));
    assert!(is_right, "expected a failure in {name}, not {result:?}");
}

/// Work that depends on a failure is refused if that is known by then, and else inherits it.
fn outcome(queued: Result<Run>) -> Result<()> {
    queued?.wait()
}

fn an_earlier_run_in_flight_does_not_fail(device: &Device) -> Result<()> {
    let (mut x, i) = (device.zeros(2)?, Param::new(1));
    let mut exe = device.compile(|| {
        dawdle(TURNS, &mut x).over(1);
        count(&i, &mut x).over(1);
    })?;
    let earlier = [exe.run()?, exe.run()?];
    i.set(OUT_OF_RANGE);
    // The failure is on record before anyone asks about the earlier runs.
    assert_failed_in("count", exe.run()?.wait());
    earlier.iter().try_for_each(Run::wait)
}

fn dependent_runs_fail_and_independent_ones_do_not(device: &Device) -> Result<()> {
    let (mut x, mut y, mut z) = (device.zeros(1)?, device.zeros(1)?, device.zeros(1)?);
    let mut failing = device.compile(|| {
        dawdle(TURNS, &mut x).over(1);
        count(OUT_OF_RANGE, &mut x).named("culprit").over(1);
    })?;
    let mut dependent = device.compile(|| copy(&x, &mut y))?;
    let mut independent = device.compile(|| count(0, &mut z).over(1))?;
    let failed = failing.run()?;
    let (inherited, unrelated) = (dependent.run(), independent.run()?);
    assert_failed_in("culprit", outcome(inherited));
    unrelated.wait()?;
    assert_failed_in("culprit", failed.wait());
    assert_eq!(z.to_vec()?, [1]);
    Ok(())
}

fn the_task_that_failed_is_named_among_many(device: &Device) -> Result<()> {
    let mut x = device.zeros(4)?;
    let mut record = |culprit: usize| {
        for task in 0..40 {
            let i = if task == culprit { OUT_OF_RANGE } else { 0 };
            count(i, &mut x[task % 4..][..1]).named(&format!("step {task}")).over(1);
        }
    };
    let mut exe = device.compile(|| record(usize::MAX))?;
    exe.run()?.wait()?;
    for culprit in [0, 17, 39] {
        exe.update(|| record(culprit))?;
        assert_failed_in(&format!("step {culprit}"), exe.run()?.wait());
    }
    Ok(())
}

fn runs_that_fail_together_keep_their_own_failures(device: &Device) -> Result<()> {
    let mut x = device.zeros(6)?;
    let mut executables = Vec::new();
    for (index, part) in x.chunks_mut(1).enumerate() {
        let i = index % 2 * OUT_OF_RANGE;
        executables.push(device.compile(|| count(i, part).named(&format!("of {index}")).over(1))?);
    }
    let runs = executables.iter_mut().map(Executable::run).collect::<Result<Vec<_>>>()?;
    for (index, run) in runs.iter().enumerate().rev() {
        match index % 2 {
            0 => run.wait()?,
            _ => assert_failed_in(&format!("of {index}"), run.wait()),
        }
    }
    Ok(())
}

fn an_executable_fails_and_recovers_many_times(device: &Device) -> Result<()> {
    let (mut x, i) = (device.zeros(1)?, Param::new(0));
    let mut exe = device.compile(|| count(&i, &mut x).over(1))?;
    for round in 0..150 {
        i.set(OUT_OF_RANGE);
        assert_failed_in("count", exe.run()?.wait());
        i.set(0);
        x.copy_from(&[round])?;
        exe.run()?;
        assert_eq!(x.to_vec()?, [round + 1]);
    }
    device.synchronize()
}

fn a_failure_that_no_one_asked_about_is_reported_by_the_next_read(device: &Device) -> Result<()> {
    let (mut x, unrelated) = (device.zeros(1)?, device.upload(&[3])?);
    let mut exe = device.compile(|| count(OUT_OF_RANGE, &mut x).over(1))?;
    exe.run()?;
    assert_eq!(unrelated.to_vec()?, [3]);
    assert_failed_in("count", x.to_vec());
    exe.run()?;
    // The run's failure outlives its executable.
    drop(exe);
    assert_failed_in("count", device.synchronize());
    device.synchronize()
}

fn a_queue_fails_from_the_failed_batch_until_it_is_synchronised(device: &Device) -> Result<()> {
    let (queue, mut x, mut y) = (device.queue()?, device.zeros(2)?, device.zeros(2)?);
    let earlier = queue.submit(|| {
        count(1, &mut x).over(1);
        dawdle(TURNS, &mut x).over(1);
    })?;
    queue.flush();
    let failed = queue.submit(|| count(OUT_OF_RANGE, &mut x).named("culprit").over(1))?;
    queue.flush();
    assert_failed_in("culprit", outcome(queue.submit(|| copy(&x, &mut y))));
    assert_failed_in("culprit", failed.wait());
    earlier.wait()?;

    assert_failed_in("culprit", queue.synchronize());
    x.copy_from(&[4, 5])?;
    queue.submit(|| count(1, &mut x).over(1))?;
    assert_eq!(x.to_vec()?, [4, 6]);
    queue.synchronize()
}

#[helper]
fn steps_to(goal: u32, step: u32) -> u32 {
    let mut reached = 0;
    let mut steps = 0;
    while reached != goal {
        reached += step;
        steps += 1;
    }
    steps
}

/// Every case is endless if `step[0]` is zero. It has no index that could fail.
#[kernel(block = 64)]
fn step_up(at: Thread, case: usize, goal: u32, step: &[u32], y: &mut [u32]) {
    let first = at.index() / at.count();
    if first < step.len() && first < y.len() {
        let step = step[first];
        let mut value = 0;
        if case == 0 {
            while value != goal {
                value += step;
            }
        } else if case == 1 {
            value = steps_to(goal, step);
        } else if case == 2 {
            for turn in 0..step as u64 - 1 + goal as u64 * step as u64 {
                value = value.rotate_left(5) * 31 + turn as u32;
            }
        } else {
            for _ in 0..u64::MAX {
                if value == goal {
                    break;
                }
                if step != 0 {
                    value += 1;
                }
            }
        }
        y[first] = value;
    }
}

#[kernel(block = 70)]
fn step_up_together(block: Block, goal: u32, step: &[u32], y: &mut [u32]) {
    let mut value = 0;
    while value != goal {
        value += block.max(|_| step[0]);
    }
    y[0] = value;
}

fn launch_step_up(case: usize, goal: u32, step: &Slice<u32>, y: &mut Slice<u32>) {
    match case {
        4 => step_up_together(goal, step, y).grid(1),
        _ => step_up(case, goal, step, y).grid(2),
    }
}

fn no_later_task_loops_on_what_a_failure_left(device: &Device) -> Result<()> {
    for case in 0..5 {
        let (mut step, mut y, i) = (device.zeros(1)?, device.zeros(1)?, Param::new(OUT_OF_RANGE));
        let mut exe = device.compile(|| {
            count(&i, &mut step).over(1);
            launch_step_up(case, 3, &step, &mut y);
        })?;
        assert_failed_in("count", exe.run()?.wait());
        i.set(0);
        step.copy_from(&[0])?;
        exe.run()?.wait()?;
    }
    Ok(())
}

fn no_later_task_loops_on_what_a_failed_host_task_left(device: &Device) -> Result<()> {
    let (mut step, mut y) = (device.zeros::<u32>(1)?, device.zeros(1)?);
    let mut body = || {
        host_task("choose", &mut step[..], |_| Err("there is no step".into()));
        launch_step_up(0, 3, &step, &mut y);
    };
    let (in_a_run, queue) = (run_once(device, &mut body), device.queue()?);
    queue.submit(body)?;
    for outcome in [in_a_run, queue.synchronize()] {
        assert!(matches!(outcome, Err(Error::TaskFailed { .. })), "{outcome:?}");
    }
    Ok(())
}

fn no_dependent_run_or_batch_loops_on_what_a_failure_left(device: &Device) -> Result<()> {
    let (mut step, mut y, mut z) = (device.zeros(1)?, device.zeros(1)?, device.zeros(1)?);
    let fail = |step: &mut Slice<u32>, y: &mut Slice<u32>| {
        dawdle(TURNS, y).over(1);
        count(OUT_OF_RANGE, step).over(1);
    };
    let mut failing = device.compile(|| fail(&mut step, &mut z))?;
    let mut copied = device.zeros(1)?;
    let mut between = device.compile(|| copy(&step, &mut copied))?;
    let mut dependent = device.compile(|| launch_step_up(0, 3, &copied, &mut y))?;
    failing.run()?;
    // So its memory is freed while the loop runs.
    drop(failing);
    let second = between.run().and_then(|_| dependent.run()).and_then(|_| dependent.run());
    assert_failed_in("count", outcome(second));
    _ = device.synchronize();

    let queue = device.queue()?;
    queue.submit(|| fail(&mut step, &mut z))?;
    queue.flush();
    assert_failed_in("count", outcome(queue.submit(|| launch_step_up(1, 3, &step, &mut y))));
    assert_failed_in("count", queue.synchronize());
    Ok(())
}

#[kernel]
fn latecomer(_: Thread, y: Out<u32>) {
    y[0] = 5;
}

fn a_call_that_waits_for_the_gpu_does_not_wait_for_a_doomed_loop(device: &Device) -> Result<()> {
    let [mut step, mut y, mut z] = [device.zeros(1)?, device.zeros(1)?, device.zeros(1)?];
    let mut failing = device.compile(|| {
        dawdle(TURNS, &mut y).over(1);
        count(OUT_OF_RANGE, &mut step).over(1);
    })?;
    let mut dependent = device.compile(|| launch_step_up(0, 3, &step, &mut y))?;
    failing.run()?;
    let doomed = dependent.run();
    // Loading a kernel waits for those that are running.
    device.compile(|| latecomer(&mut z).over(1))?.run()?.wait()?;
    assert_eq!(z.to_vec()?, [5]);
    assert_failed_in("count", outcome(doomed));
    _ = device.synchronize();
    Ok(())
}

fn a_long_loop_is_not_stopped_by_an_unrelated_failure(device: &Device) -> Result<()> {
    const GOAL: u32 = 300_000;
    let (step, mut x, mut y) = (device.upload(&[1])?, device.zeros(1)?, device.zeros(1)?);
    let mut failing = device.compile(|| count(OUT_OF_RANGE, &mut x).over(1))?;
    let mut long = device.compile(|| launch_step_up(0, GOAL, &step, &mut y))?;
    let failed = failing.run()?;
    long.run()?.wait()?;
    assert_eq!(y.to_vec()?, [GOAL]);
    assert_failed_in("count", failed.wait());
    Ok(())
}
