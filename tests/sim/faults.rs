//! A failure, and the loss of the device, at each driver call of the sample program in turn.

use std::ops::{Range, RangeInclusive};

use kernweave::{Error, Result, Simulator};

use crate::harness::{MODES, SEEDS, assert_clean};
use crate::sample::{self, Workload};

/// Each takes hundreds of runs.
const FEW_SEEDS: Range<u64> = 0..3;

fn calls_of_the_sample(seed: u64) -> RangeInclusive<u64> {
    let sim = Simulator::new(seed);
    sample::run(sim.device()).unwrap();
    let calls = sim.log().calls;
    assert!(calls > 100, "the sample made only {calls} calls");
    assert_clean(&sim.close());
    1..=calls
}

#[track_caller]
fn assert_refused(result: Result<()>) {
    assert!(matches!(result, Err(Error::Driver { .. })), "{result:?}");
}

/// Other work that failed with the reported call is reported once more.
fn hear_the_rest(sim: &Simulator) {
    let result = sim.device().synchronize();
    assert!(matches!(result, Ok(()) | Err(Error::Driver { .. })), "{result:?}");
}

#[test]
fn a_failure_at_any_call_is_reported_and_the_device_stays_usable() {
    for seed in FEW_SEEDS {
        for call in calls_of_the_sample(seed) {
            println!("seed {seed}, call {call}");
            let sim = Simulator::new(seed);
            sim.fail_at_call(call);
            assert_refused(sample::run(sim.device()));
            hear_the_rest(&sim);
            Workload::new(sim.device()).unwrap();
            sample::stream_without_handles(sim.device()).unwrap();
            assert_clean(&sim.close());
        }
    }
}

#[test]
fn the_queue_and_the_executable_that_met_a_failure_stay_usable() {
    for (seed, mode) in (0..6).zip(MODES.into_iter().cycle()) {
        let prepare = || {
            let sim = Simulator::new(seed);
            let workload = Workload::new(sim.device()).unwrap();
            (sample::queue(sim.device(), mode).unwrap(), workload, sim)
        };
        let (queue, mut workload, sim) = prepare();
        let first = sim.log().calls + 1;
        workload.stream(&queue).unwrap();
        let calls = first..=sim.log().calls;
        drop((queue, workload));
        assert_clean(&sim.close());
        for call in calls {
            println!("seed {seed}, {mode:?}, call {call}");
            let (queue, mut workload, sim) = prepare();
            sim.fail_at_call(call);
            assert_refused(workload.stream(&queue));
            hear_the_rest(&sim);
            workload.stream(&queue).unwrap();
            drop((queue, workload));
            assert_clean(&sim.close());
        }
    }
}

#[test]
fn a_loss_at_any_call_is_reported_from_then_on() {
    for seed in FEW_SEEDS {
        for call in calls_of_the_sample(seed) {
            println!("seed {seed}, call {call}");
            let sim = Simulator::new(seed);
            sim.lose_at_call(call);
            let device = sim.device();
            for result in [sample::run(device), device.synchronize(), sample::run(device)] {
                assert!(matches!(result, Err(Error::DeviceFault { .. })), "{result:?}");
            }
            assert_clean(&sim.close());
        }
    }
}

fn inject_at_each_call_of_closing(inject: fn(&Simulator, u64)) {
    for seed in SEEDS {
        let about_to_close = || {
            let sim = Simulator::new(seed);
            sample::leave_work_in_flight(sim.device()).unwrap();
            sim
        };
        let sim = about_to_close();
        let calls = sim.log().calls + 1..=sim.close().calls;
        assert!(!calls.is_empty());
        for call in calls {
            println!("seed {seed}, call {call}");
            let sim = about_to_close();
            inject(&sim, call);
            assert_clean(&sim.close());
        }
    }
}

#[test]
fn a_failure_while_the_device_closes_leaks_nothing() {
    inject_at_each_call_of_closing(Simulator::fail_at_call);
}

#[test]
fn a_loss_while_the_device_closes_leaks_nothing() {
    inject_at_each_call_of_closing(Simulator::lose_at_call);
}
