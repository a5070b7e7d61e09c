//! Pools count their events exactly, and lend none that is still in use.

use kernweave::{EventMode, Result, Simulator};

use crate::harness::{
    Busy, MOMENT, SEEDS, assert_agree, assert_clean, cell, count_up, four_lanes, on_each_seed,
    unbounded,
};
use crate::kernels::{add, mix, mixed};
use crate::sample;

/// Holds as many events as `demand` makes of a pool's size, and lets go of them. Returns how many
/// pools that took.
fn burst(sim: &Simulator, demand: impl Fn(u64) -> u64) -> Result<u64> {
    let mut busy = Busy::new(sim, unbounded())?;
    let stats = sim.device().stats();
    let events = demand((stats.events_created - stats.events_destroyed) / stats.pools);
    count_up(&busy.queue, &mut busy.held, events - 1)?;
    let peak = sim.device().stats();
    assert_eq!(peak.live_events, events);
    sim.resume("slow");
    sim.idle(MOMENT);
    assert_eq!(sim.device().stats().live_events, 0);
    Ok(peak.pools)
}

#[test]
fn a_partly_used_pool_drains() {
    on_each_seed(|sim| {
        assert_eq!(burst(sim, |pool| pool + 3)?, 2);
        assert_eq!(sim.device().stats().pools, 1);
        assert_eq!(sim.log().events_destroyed, sim.log().events_created / 2);
        Ok(())
    });
}

#[test]
fn surplus_empty_pools_are_destroyed() {
    on_each_seed(|sim| {
        for _ in 0..2 {
            assert_eq!(burst(sim, |pool| 5 * pool)?, 5);
            assert_eq!(sim.device().stats().pools, 1);
        }
        assert_eq!(sim.log().events_destroyed, sim.log().events_created / 9 * 8);
        Ok(())
    });
}

#[test]
fn the_last_empty_pool_is_kept_and_its_events_are_reused() {
    on_each_seed(|sim| {
        let (queue, mut counter) = (sim.device().queue_with(four_lanes())?, cell(sim)?);
        for _ in 0..200 {
            queue.submit(|| add(1, &mut counter).over(1))?.wait()?;
        }
        let stats = sim.device().stats();
        assert_eq!((stats.pools, stats.events_destroyed, stats.events_reused), (1, 0, 199));
        Ok(())
    });
}

#[test]
fn each_kind_of_event_has_its_own_pool() {
    on_each_seed(|sim| {
        let mut counter = cell(sim)?;
        let device_only = four_lanes().events(EventMode::OnDemand);
        let timing = four_lanes().timing(true);
        for (options, pools) in [(four_lanes(), 1), (device_only, 2), (timing, 3)] {
            let queue = sim.device().queue_with(options)?;
            for _ in 0..40 {
                count_up(&queue, &mut counter, 5)?;
                queue.synchronize()?;
            }
            assert_eq!((sim.device().stats().pools, sim.log().events_destroyed), (pools, 0));
        }
        Ok(())
    });
}

#[test]
fn an_event_is_not_reused_until_a_delayed_waiter_on_another_lane_has_passed() {
    on_each_seed(|sim| {
        let busy = Busy::new(sim, unbounded())?;
        let (mut product, mut result, mut counter) = (cell(sim)?, cell(sim)?, cell(sim)?);
        let producer = busy.queue.submit(|| add(7, &mut product).over(1))?;
        // Its lane waits for the stalled task first, and for the producer only after that.
        let consumer = sim.device().queue_with(four_lanes())?.submit(|| {
            mix(&busy.held, &mut result).over(1);
            mix(&product, &mut result).over(1);
        })?;
        assert_eq!(sim.log().waits, 2);
        producer.wait()?;
        assert_eq!(sim.device().stats().live_events, 3);

        for _ in 0..200 {
            busy.queue.submit(|| add(1, &mut counter).over(1))?.wait()?;
        }
        assert_eq!(sim.device().stats().events_reused, 199);
        sim.resume("slow");
        consumer.wait()?;
        assert_eq!(result.to_vec()?, [mixed(7, mixed(1, 0))]);
        sim.idle(MOMENT);
        assert_eq!(sim.device().stats().live_events, 0);
        Ok(())
    });
}

#[test]
fn the_counts_agree_with_the_drivers_before_and_after_closing() {
    for seed in SEEDS {
        let sim = Simulator::new(seed);
        let meter = sim.device().meter();
        sample::run(sim.device()).unwrap();
        assert_agree(&sim.device().stats(), &sim.log());
        sample::leave_work_in_flight(sim.device()).unwrap();
        assert!(meter.stats().live_events > 0);
        let log = sim.close();
        assert_clean(&log);
        assert_agree(&meter.stats(), &log);
        assert_eq!((meter.stats().live_events, meter.stats().pools), (0, 0));
        assert!(meter.stats().peak_live_events >= log.peak_busy_events);
    }
}
