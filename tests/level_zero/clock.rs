//! Timestamps from counters that wrap.

use std::time::{Duration, Instant};

use kernweave::QueueOptions;
use kernweave::prelude::*;

use crate::child::in_child;

/// The driver's 32-bit counters wrap 20 ms after a process first reads them.
const WELL_PAST_THE_WRAP: Duration = Duration::from_millis(60);

#[test]
#[ignore = "needs the Level Zero test driver"]
fn tasks_keep_their_place_on_the_hosts_timeline_across_a_wrap() {
    for ordinal in ["0", "1"] {
        let name = "clock::tasks_keep_their_place_on_the_hosts_timeline_across_a_wrap";
        in_child(name, &[("ORDINAL", ordinal)], || {
            let device = Device::level_zero(ordinal.parse().unwrap()).unwrap();
            let mut x = device.zeros::<u32>(64).unwrap();
            let opened = Instant::now();
            let queue = device.queue_with(QueueOptions::default().timing(true)).unwrap();
            // The base is only known to lie within the call that took it.
            let slack = opened.elapsed();
            let mut latest = opened;
            while latest < opened + slack + WELL_PAST_THE_WRAP {
                let before = Instant::now();
                let timing = queue.submit(|| fill(&mut x, 1)).unwrap().timings().unwrap().remove(0);
                latest = Instant::now();
                assert!(before <= timing.start + slack, "{timing:?} starts before {before:?}");
                assert!(timing.start <= timing.end && timing.end <= latest + slack, "{timing:?}");
            }
        });
    }
}
