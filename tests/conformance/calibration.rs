//! Measures how fast a device takes the turns of `spin.cl`.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use kernweave::{Device, Result};

use crate::kernels::take_turns;
use crate::spin::TURNS_PER_MILLISECOND;

/// Long beside the time of a launch.
const SHORTEST_SAMPLE: Duration = Duration::from_millis(20);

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
