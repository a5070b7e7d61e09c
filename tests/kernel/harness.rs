//! Runs a test on each back end.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use kernweave::{Device, Element, Result, Slice, host_task};

/// Long enough to compile a test's kernels on a busy machine.
const PATIENCE: Duration = Duration::from_secs(180);

pub fn host() -> Result<Device> {
    Device::host_with_threads(4)
}

pub fn cuda() -> Result<Device> {
    Device::cuda(0)
}

pub fn level_zero() -> Result<Device> {
    let ordinal = env::var("KERNWEAVE_TEST_ORDINAL").unwrap_or_else(|_| "0".to_owned());
    Device::open(&format!("level-zero:{ordinal}"))
}

/// The test has a thread of its own, which is left behind if a kernel never ends.
pub fn run(test: fn(&Device) -> Result<()>, open: fn() -> Result<Device>) {
    let (running, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _running = running;
        test(&open()?)
    });
    assert!(ended.recv_timeout(PATIENCE) != Err(RecvTimeoutError::Timeout), "the test hangs");
    let outcome = thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
    outcome.unwrap_or_else(|error| panic!("{error}"));
}

/// Makes `NAME::BACK_END` tests of functions of a device.
macro_rules! on_every_back_end {
    (@tests $test:path) => {
        #[test]
        fn host() {
            $crate::harness::run($test, $crate::harness::host);
        }

        #[test]
        #[ignore = "needs a Level Zero device"]
        fn level_zero() {
            $crate::harness::run($test, $crate::harness::level_zero);
        }

        #[test]
        #[ignore = "needs a CUDA GPU"]
        fn cuda() {
            $crate::harness::run($test, $crate::harness::cuda);
        }
    };
    ($($test:ident),+ $(,)?) => {
        $(mod $test {
            on_every_back_end!(@tests super::$test);
        })+
    };
}

/// Records `body`, runs it once and waits.
pub fn run_once(device: &Device, body: impl FnOnce()) -> Result<()> {
    device.compile(body)?.run()?.wait()
}

/// What `x` holds even after a failure: it can be read once a task has written it, here without a change.
pub fn remains<T: Element>(device: &Device, x: &mut Slice<T>) -> Result<Vec<T>> {
    run_once(device, || host_task("keep", &mut *x, |_| Ok(())))?;
    x.to_vec()
}

/// As `assert_eq!` on slices, but reports only the first few differences.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(what: &str, found: &[T], expected: &[T]) {
    assert_eq!(found.len(), expected.len(), "{what}: the lengths differ");
    let wrong: Vec<_> = (0..found.len()).filter(|&i| found[i] != expected[i]).collect();
    let describe = |&i: &usize| format!("\n  [{i}] is {:?}, not {:?}", found[i], expected[i]);
    let first: String = wrong.iter().take(8).map(describe).collect();
    assert!(wrong.is_empty(), "{what}: {} of {} are wrong{first}", wrong.len(), found.len());
}

/// Values whose bits all look random, and are the same on every run.
pub fn noise(len: usize) -> impl Iterator<Item = u64> {
    (1..=len as u64).map(|index| {
        (0..3).fold(index, |bits, _| (bits ^ (bits >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    })
}

/// `KERNWEAVE_TEST_PROGRAMS=FIRST..END` gives other seeds than the `usual` ones.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    env::var("KERNWEAVE_TEST_PROGRAMS").map_or(usual, |seeds| {
        let (first, end) = seeds.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    })
}

/// Takes steps until one says that a kernel from the background has come.
pub fn until(mut step: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(150);
    while !step()? {
        assert!(Instant::now() < deadline, "the fused kernel never came");
    }
    Ok(())
}
