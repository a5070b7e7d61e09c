use kernweave::prelude::*;
use kernweave::{Result, Simulator};

#[test]
fn a_barrier_draws_as_the_book_shows() {
    crate::harness::assert_draws("barrier", || -> Result<()> {
        // Where a real queue cuts its batches depends on timing.
        let sim = Simulator::new(0);
        let (device, queue) = (sim.device(), sim.device().queue()?);
        let (mut x, mut y) = (device.zeros(4)?.named("x"), device.zeros(4)?.named("y"));
        // ANCHOR: barrier
        queue.submit(|| x.chunks_mut(2).for_each(|half| fill(half, 1.0)))?;
        queue.barrier()?;
        queue.submit(|| y.chunks_mut(2).for_each(|half| fill(half, 2.0)))?;
        // ANCHOR_END: barrier
        queue.synchronize()
    });
}
