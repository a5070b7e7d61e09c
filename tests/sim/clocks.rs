//! Device timestamps, against the simulator's exact time.

use std::time::{Duration, Instant};

use kernweave::prelude::*;
use kernweave::{Error, Result, SimClock, Simulator, Timing};

use crate::harness::{
    Busy, SEEDS, assert_clean, cell, count_up, four_lanes, on_each_seed, on_seeds,
};
use crate::kernels::{add, slow};

const STEP: Duration = Duration::from_micros(1);
const TICK_NANOSECONDS: u64 = 10;
const DAY: Duration = Duration::from_secs(86_400);
/// Uneven, so that no coarse clock hits a time by luck.
const PAUSE: Duration = Duration::from_nanos(337_123_450);
/// A little over an hour. A cost holds it exactly, and `f32` milliseconds do not.
const HOUR_MICROSECONDS: u64 = 3_600_002_560;

const WIDE_CLOCKS: [SimClock; 2] = [SimClock::Milliseconds, counter(64, 0)];
const CLOCKS: [SimClock; 4] =
    [SimClock::Milliseconds, counter(32, 0), counter(36, 0), counter(64, 0)];

const fn counter(bits: u32, start: u64) -> SimClock {
    SimClock::Counter { bits, start }
}

fn timed_queue(sim: &Simulator) -> Result<Queue> {
    sim.device().queue_with(four_lanes().timing(true))
}

/// Checks that tasks with these costs ran back to back from `start`.
#[track_caller]
fn assert_ran(timings: &[Timing], mut start: Instant, microseconds: &[u64]) {
    let apart = |a: Instant, b: Instant| a.max(b) - a.min(b);
    assert_eq!(timings.len(), microseconds.len());
    for (task, (timing, &cost)) in timings.iter().zip(microseconds).enumerate() {
        let end = start + Duration::from_micros(cost);
        let errors = (apart(timing.start, start), apart(timing.end, end));
        assert!(errors.0 < STEP && errors.1 < STEP, "task {task} is off by {errors:?}");
        start = end;
    }
}

/// Runs a chain with these costs as one batch on an idle device, and checks its timings.
#[track_caller]
fn time_a_chain(sim: &Simulator, queue: &Queue, microseconds: &[u64]) -> Result<Vec<Timing>> {
    let (mut counter, start) = (cell(sim)?, sim.now());
    let launch = |&cost: &u64| add(1, &mut counter).cost(cost as f32).over(1);
    let timings = queue.submit(|| microseconds.iter().for_each(launch))?.timings()?;
    assert_ran(&timings, start, microseconds);
    Ok(timings)
}

#[test]
fn profiling_that_is_off_takes_no_timestamp_and_no_timing_event() {
    on_each_seed(|sim| {
        let (queue, mut counter) = (sim.device().queue()?, cell(sim)?);
        let runs = count_up(&queue, &mut counter, 50)?;
        sim.idle(DAY);
        let replay = sim.device().compile(|| add(1, &mut counter).over(1))?.run()?;
        for run in [&runs[0], &replay] {
            assert!(matches!(run.timings(), Err(Error::InvalidOption { option: "timing", .. })));
        }
        sim.device().synchronize()?;
        let stats = sim.device().stats();
        // The one pool is of host-visible events.
        assert_eq!((sim.log().timestamps, stats.pools, stats.live_events), (0, 1, 0));
        Ok(())
    });
}

#[test]
fn an_untimed_queue_pays_nothing_for_a_timed_one() {
    on_each_seed(|sim| {
        time_a_chain(sim, &timed_queue(sim)?, &[3])?;
        let (before, mut counter) = (sim.log().timestamps, cell(sim)?);
        sim.idle(DAY);
        count_up(&sim.device().queue()?, &mut counter, 50)?;
        sim.device().synchronize()?;
        assert_eq!(sim.log().timestamps, before);
        Ok(())
    });
}

#[test]
fn the_step_stays_under_a_microsecond_for_days() {
    for clock in CLOCKS {
        on_seeds(SEEDS, clock, |sim| {
            let queue = timed_queue(sim)?;
            for _ in 0..10 {
                for _ in 0..5 {
                    time_a_chain(sim, &queue, &[3, 1, 17])?;
                    sim.idle(PAUSE);
                }
                sim.idle(DAY);
            }
            // Old bases are given back.
            assert_eq!(sim.device().stats().live_events, 1);
            Ok(())
        });
    }
}

#[test]
fn a_task_is_exact_when_asked_for_days_later() {
    for clock in CLOCKS {
        on_seeds(SEEDS, clock, |sim| {
            let (queue, mut counter) = (timed_queue(sim)?, cell(sim)?);
            sim.idle(DAY + PAUSE);
            let start = sim.now();
            let run = queue.submit(|| add(1, &mut counter).cost(7.0).over(1))?;
            sim.idle(3 * DAY + PAUSE);
            time_a_chain(sim, &queue, &[2])?;
            assert_ran(&run.timings()?, start, &[7]);
            Ok(())
        });
    }
}

#[test]
fn a_task_is_exact_when_its_batch_is_seen_to_end_days_later() {
    for clock in WIDE_CLOCKS {
        on_seeds(SEEDS, clock, |sim| {
            let (busy, mut counter) = (Busy::new(sim, four_lanes().timing(true))?, cell(sim)?);
            sim.idle(DAY + PAUSE);
            let start = sim.now();
            let run = busy.queue.submit(|| add(1, &mut counter).cost(7.0).over(1))?;
            busy.queue.submit(|| slow(&mut counter).over(1))?;
            sim.idle(3 * DAY + PAUSE);
            sim.resume("slow");
            assert_ran(&run.timings()?, start, &[7]);
            Ok(())
        });
    }
}

#[test]
fn an_hour_long_task_and_its_neighbours_in_the_batch_are_exact() {
    for clock in WIDE_CLOCKS {
        on_seeds(SEEDS, clock, |sim| {
            let queue = timed_queue(sim)?;
            sim.idle(DAY + PAUSE);
            time_a_chain(sim, &queue, &[3, 5, HOUR_MICROSECONDS, 7, 11]).map(drop)
        });
    }
}

#[test]
fn two_devices_keep_their_own_clocks() {
    for seed in SEEDS {
        let sims = [Simulator::new(seed), Simulator::with_clock(seed + 1, counter(36, 12_345))];
        let queues = sims.each_ref().map(|sim| timed_queue(sim).unwrap());
        for pause in [Duration::ZERO, PAUSE, DAY, PAUSE] {
            for (sim, queue) in sims.iter().zip(&queues) {
                time_a_chain(sim, queue, &[3, 9]).unwrap();
            }
            sims[0].idle(pause);
            sims[1].idle(2 * pause);
        }
        drop(queues);
        // A simulator enters any use of another's event as a misuse.
        sims.into_iter().for_each(|sim| assert_clean(&sim.close()));
    }
}

#[test]
fn a_task_across_the_wrap_of_a_counter_has_its_exact_duration_and_place() {
    // The wrap comes under the first base, under a renewed one, and in a task that outlasts its base.
    let cases = [(Duration::ZERO, 10), (PAUSE, 10), (DAY + PAUSE, 10), (PAUSE, 20_000_000)];
    for bits in [32, 36, 64] {
        for (delay, cost) in cases {
            let wraps_at = delay + Duration::from_micros(2 + cost / 2);
            let start = (wraps_at.as_nanos() as u64 / TICK_NANOSECONDS).wrapping_neg();
            on_seeds(SEEDS, counter(bits, start), |sim| {
                let queue = timed_queue(sim)?;
                sim.idle(delay);
                let across = &time_a_chain(sim, &queue, &[2, cost, 3])?[1];
                assert_eq!(across.end - across.start, Duration::from_micros(cost));
                Ok(())
            });
        }
    }
}
