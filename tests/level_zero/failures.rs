//! Refused calls, and the loss of the device.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use kernweave::prelude::*;
use kernweave::{Error, Result, Run};
use level_zero_sys::{ZE_RESULT_ERROR_DEVICE_LOST, ZE_RESULT_ERROR_UNKNOWN};

use crate::sample::{LEN, Workload, diamond};
use crate::{alone, assert_clean_since, control};
use pollster::block_on;

/// The first, second, middle and last call of each function that the sample makes.
fn calls_of_the_sample() -> Result<BTreeSet<(String, u64)>> {
    // The first opening also starts the loader, which happens once.
    drop(Device::level_zero(0)?);
    let before = control::report();
    Workload::new(&Device::level_zero(0)?)?.run()?;
    let mut calls = control::report().since(&before).calls;
    calls.retain(|name, _| !name.ends_with("Destroy") && !name.ends_with("Free"));
    assert!(calls.len() > 28, "the sample made only {calls:?}");
    let some = |(name, count): (String, u64)| {
        [1, 2.min(count), count.div_ceil(2), count].map(|nth| (name.clone(), nth))
    };
    Ok(calls.into_iter().flat_map(some).collect())
}

#[test]
#[ignore = "needs the Level Zero test driver"]
fn a_refused_call_is_reported_and_everything_stays_usable() {
    alone(|| {
        for (function, nth) in calls_of_the_sample()? {
            println!("{function}, call {nth}");
            let before = control::report();
            control::fail_call(Some(&function), nth, ZE_RESULT_ERROR_UNKNOWN);
            let (mut device, mut workload) = (None, None);
            let mut attempt = || {
                let device = get_or_make(&mut device, || Device::level_zero(0))?;
                let ran = get_or_make(&mut workload, || Workload::new(device))
                    .and_then(|workload| workload.run());
                // Other work that failed with the reported call is reported once more.
                ran.and(device.synchronize())
            };
            let first = attempt();
            // Threads decide how often some functions are called, and a build log is optional.
            if !control::cancel_failure() && function != "zeModuleBuildLogGetString" {
                let error = first.and(attempt()).expect_err("the refusal was not reported");
                assert!(
                    matches!(error, Error::Driver { .. } | Error::KernelBuild { .. }),
                    "{error}"
                );
                assert!(error.to_string().contains(&function), "{error}");
            }
            attempt()?;
            drop((workload, device));
            assert_clean_since(&before);
        }
        Ok(())
    });
}

fn get_or_make<T>(slot: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
    let value = slot.take().map_or_else(make, Ok)?;
    Ok(slot.insert(value))
}

#[test]
#[ignore = "needs the Level Zero test driver"]
fn a_loss_at_a_call_is_reported_from_then_on_and_leaks_nothing() {
    alone(|| {
        for (function, nth) in calls_of_the_sample()? {
            println!("{function}, call {nth}");
            let before = control::report();
            control::fail_call(Some(&function), nth, ZE_RESULT_ERROR_DEVICE_LOST);
            let opened = Device::level_zero(0);
            let run = || Workload::new(opened.as_ref().map_err(Error::clone)?)?.run();
            let first = run();
            // The last fences are read as the workload is dropped, which has no one to tell.
            if !control::cancel_failure() {
                for result in [first.and(run()), run()] {
                    assert!(matches!(result, Err(Error::DeviceFault { .. })), "{result:?}");
                }
            }
            drop(opened);
            assert_clean_since(&before);
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs the Level Zero test driver"]
fn a_loss_ends_every_wait_and_spares_other_devices() {
    alone(|| {
        let (device, other) = (Device::level_zero(0)?, Device::level_zero(1)?);
        let (mut staged, mut spared) = (device.host_buffer(LEN)?, Workload::new(&other)?);
        let (mut executable, queue) =
            (device.compile(|| diamond(1, &mut staged))?, device.queue()?);
        let paused = control::pause();
        let (replayed, queued) = (executable.run()?, queue.submit(|| fill(&mut staged, 2))?);
        let results = thread::scope(|scope| {
            let waiters = [
                scope.spawn(|| replayed.wait()),
                scope.spawn(|| block_on(queued.clone())),
                scope.spawn(|| staged.read().map(drop)),
            ];
            control::lose_device(0);
            waiters.map(|waiter| waiter.join().unwrap())
        });
        drop(paused);
        for result in results.into_iter().chain([executable.run().map(drop), device.synchronize()])
        {
            let error = result.unwrap_err();
            assert!(matches!(error, Error::DeviceFault { .. }), "{error}");
            assert!(error.to_string().contains("ZE_RESULT_ERROR_DEVICE_LOST"), "{error}");
        }
        spared.run()?;
        Workload::new(&Device::level_zero(0)?)?.run()
    });
}

#[test]
#[ignore = "needs the Level Zero test driver"]
fn a_hang_that_only_a_long_wait_reveals_also_ends_polls_and_futures() {
    let ways: [fn(Run) -> Result<()>; 3] = [
        |run| run.wait(),
        block_on,
        |run| {
            while !run.wait_timeout(Duration::from_millis(10))? {}
            Ok(())
        },
    ];
    alone(|| {
        for wait in ways {
            let device = Device::level_zero(0)?;
            let mut x = device.zeros(1)?;
            let mut executable = device.compile(|| fill(&mut x, 1u32))?;
            let _hung = control::hang();
            let result = wait(executable.run()?);
            assert!(matches!(result, Err(Error::DeviceFault { .. })), "{result:?}");
        }
        Ok(())
    });
}
