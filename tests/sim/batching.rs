//! What submits the open batch, and what does not.

use kernweave::prelude::*;
use kernweave::{Result, Run, Simulator};

use crate::harness::{Busy, MOMENT, block_on, cell, count_up, four_lanes, on_each_seed};
use crate::kernels::{add, note, slow, take_notes};

/// Leaves three tasks in an open batch, and checks that `trigger` submits them as one.
fn assert_submits(trigger: impl Fn(&Simulator, &Queue, &Run, &mut Slice<u32>) -> Result<()>) {
    on_each_seed(|sim| {
        let (busy, mut counter) = (Busy::new(sim, four_lanes().batch_size(64))?, cell(sim)?);
        let runs = count_up(&busy.queue, &mut counter, 3)?;
        assert_eq!(sim.log().tasks, 1);
        trigger(sim, &busy.queue, &runs[1], &mut counter)?;
        assert_eq!((sim.log().tasks, sim.log().submissions), (4, 2));
        assert_eq!(counter.to_vec()?, [3]);
        Ok(())
    });
}

#[test]
fn waiting_submits() {
    assert_submits(|_, _, run, _| run.wait());
}

#[test]
fn waiting_with_a_timeout_submits() {
    assert_submits(|_, _, run, _| run.wait_timeout(MOMENT).map(|ended| assert!(ended)));
}

#[test]
fn polling_submits() {
    assert_submits(|_, _, run, _| run.is_done().map(drop));
}

#[test]
fn awaiting_submits() {
    assert_submits(|_, _, run, _| block_on(run.clone()));
}

#[test]
fn reading_submits() {
    assert_submits(|_, _, _, counter| counter.to_vec().map(drop));
}

#[test]
fn writing_submits() {
    assert_submits(|_, _, _, counter| counter.copy_from(&[3]));
}

#[test]
fn flushing_submits() {
    assert_submits(|_, queue, _, _| {
        queue.flush();
        Ok(())
    });
}

#[test]
fn a_free_lane_takes_independent_work() {
    assert_submits(|sim, _, _, _| {
        sim.idle(MOMENT);
        Ok(())
    });
}

#[test]
fn an_idle_device_gets_a_task_at_once() {
    on_each_seed(|sim| {
        let queue = sim.device().queue_with(four_lanes().batch_size(64))?;
        let mut counter = cell(sim)?;
        for round in 1..=3 {
            count_up(&queue, &mut counter, 1)?;
            assert_eq!(sim.log().tasks, round);
            sim.idle(MOMENT);
        }
        Ok(())
    });
}

#[test]
fn work_that_no_lane_could_start_keeps_gathering() {
    for (lanes, is_dependent) in [(1, false), (4, true)] {
        on_each_seed(|sim| {
            let mut busy = Busy::new(sim, four_lanes().lanes(lanes))?;
            let mut other = cell(sim)?;
            count_up(&busy.queue, if is_dependent { &mut busy.held } else { &mut other }, 3)?;
            sim.idle(MOMENT);
            assert_eq!(sim.log().tasks, 1);
            Ok(())
        });
    }
}

#[test]
fn a_quiet_program_strands_nothing() {
    on_each_seed(|sim| {
        let mut busy = Busy::new(sim, four_lanes().batch_size(64))?;
        count_up(&busy.queue, &mut busy.held, 3)?;
        sim.resume("slow");
        sim.idle(MOMENT);
        assert_eq!((sim.log().tasks, sim.device().stats().live_events), (4, 0));
        assert_eq!(busy.held.to_vec()?, [4]);
        Ok(())
    });
}

#[test]
fn asking_for_other_work_leaves_the_batch_open() {
    on_each_seed(|sim| {
        let (busy, mut counter) = (Busy::new(sim, four_lanes().batch_size(64))?, cell(sim)?);
        count_up(&busy.queue, &mut counter, 3)?;
        assert!(!busy.stalled.is_done()?);
        assert!(!busy.stalled.wait_timeout(MOMENT)?);
        assert_eq!(cell(sim)?.to_vec()?, [0]);
        assert_eq!(sim.log().tasks, 1);
        Ok(())
    });
}

#[test]
fn the_tasks_of_one_submit_are_not_parted() {
    on_each_seed(|sim| {
        let mut busy = Busy::new(sim, four_lanes().batch_size(4))?;
        busy.queue.submit(|| (0..10).for_each(|_| add(1, &mut busy.held).over(1)))?;
        assert_eq!((sim.log().tasks, sim.log().submissions), (11, 2));
        Ok(())
    });
}

/// How many more tasks it takes until the open batch goes to the driver.
fn fill_a_batch(sim: &Simulator, busy: &mut Busy) -> Result<u64> {
    let before = sim.log().tasks;
    for gathered in 1..=1_000 {
        count_up(&busy.queue, &mut busy.held, 1)?;
        if sim.log().tasks > before {
            assert_eq!(sim.log().tasks - before, gathered);
            return Ok(gathered);
        }
    }
    panic!("the batch never filled");
}

fn fill_batches(sim: &Simulator, busy: &mut Busy, count: usize) -> Result<Vec<u64>> {
    (0..count).map(|_| fill_a_batch(sim, busy)).collect()
}

fn flush_early(busy: &mut Busy) -> Result<()> {
    count_up(&busy.queue, &mut busy.held, 1)?;
    busy.queue.flush();
    Ok(())
}

#[test]
fn a_fixed_size_never_changes() {
    on_each_seed(|sim| {
        let mut busy = Busy::new(sim, four_lanes().batch_size(20))?;
        assert_eq!(fill_batches(sim, &mut busy, 3)?, [20; 3]);
        flush_early(&mut busy)?;
        assert_eq!(fill_a_batch(sim, &mut busy)?, 20);
        Ok(())
    });
}

#[test]
fn an_adaptive_size_grows_with_full_batches_and_shrinks_with_early_ones() {
    on_each_seed(|sim| {
        let mut busy = Busy::new(sim, four_lanes().max_in_flight(64))?;
        assert_eq!(
            fill_batches(sim, &mut busy, 10)?,
            [32, 128, 128, 128, 128, 128, 128, 128, 256, 256]
        );
        (0..2).try_for_each(|_| flush_early(&mut busy))?;
        assert_eq!(fill_a_batch(sim, &mut busy)?, 64);
        (0..10).try_for_each(|_| flush_early(&mut busy))?;
        assert_eq!(fill_a_batch(sim, &mut busy)?, 32);
        Ok(())
    });
}

#[test]
fn an_adaptive_size_starts_small_again_when_the_queue_has_run_dry() {
    on_each_seed(|sim| {
        let mut busy = Busy::new(sim, four_lanes())?;
        assert_eq!(fill_batches(sim, &mut busy, 2)?, [32, 128]);
        sim.resume("slow");
        sim.idle(MOMENT);
        sim.stall("slow");
        busy.queue.submit(|| slow(&mut busy.held).over(1))?;
        assert_eq!(fill_a_batch(sim, &mut busy)?, 32);
        Ok(())
    });
}

#[test]
fn a_quiet_batch_goes_out_when_a_part_of_it_could_start() {
    on_each_seed(|sim| {
        let (Busy { queue, mut held, .. }, mut free) = (Busy::new(sim, four_lanes())?, cell(sim)?);
        queue.submit(|| add(1, &mut held).over(1))?;
        queue.submit(|| note(7, &mut free).over(1))?;
        sim.idle(MOMENT);
        assert_eq!(take_notes(), [7]);
        Ok(())
    });
}
