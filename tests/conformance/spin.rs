//! Portable SPIR-V has no clock, so its kernels pass time in the counted loop of `spin.cl`.
//!
//! A turn is many times slower on a GPU than on a CPU, and a GPU's watchdog ends a kernel after a
//! few seconds. So the speed is measured, and not assumed.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use kernweave::{Device, Result};

use crate::kernels::take_turns;

/// Long beside the time of a launch.
const SHORTEST_SAMPLE: Duration = Duration::from_millis(20);

/// Zero until [`calibrate`], which only Level Zero needs.
static TURNS_PER_MILLISECOND: AtomicU64 = AtomicU64::new(0);

/// The turns that take about this long, or longer on a device that is busy.
pub fn turns(microseconds: u32) -> u64 {
    u64::from(microseconds) * TURNS_PER_MILLISECOND.load(SeqCst) / 1000
}

/// No other test may run meanwhile, since this changes the arguments that it records.
pub fn calibrate(device: &Device) -> Result<()> {
    let mut held = device.zeros(1)?;
    for turns in (12..36).map(|power| 1u64 << power) {
        let mut exe = device.compile(|| take_turns(turns, &mut held).over(1))?;
        // Whatever else the machine does can only make a run slower.
        let mut quickest = Duration::MAX;
        for _ in 0..3 {
            let start = Instant::now();
            exe.run()?.wait()?;
            quickest = quickest.min(start.elapsed());
        }
        if quickest >= SHORTEST_SAMPLE {
            TURNS_PER_MILLISECOND.store(turns * 1000 / quickest.as_micros() as u64, SeqCst);
            return Ok(());
        }
    }
    panic!("no count of turns takes any time on {device}, so it does not run its kernels");
}
