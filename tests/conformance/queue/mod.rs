//! Queues, and the handles of their tasks.

mod barriers;
mod batching;
mod futures;
mod order;
mod panics;
mod pressure;
mod submits;
mod timing;

use std::time::Duration;

use kernweave::prelude::*;
use kernweave::{EventMode, QueueOptions, Result, Run};

use crate::harness::Open;
use crate::kernels::add;

pub const EVENT_MODES: [EventMode; 3] =
    [EventMode::BatchEnd, EventMode::EveryTask, EventMode::OnDemand];

/// Time to go wrong in; a right library passes with any.
const GRACE: Duration = Duration::from_millis(20);

fn options() -> QueueOptions {
    QueueOptions::default()
}

/// While its lane is busy, this queue keeps fewer than 64 tasks in its open batch.
fn one_lane() -> QueueOptions {
    options().lanes(1).batch_size(64)
}

/// A device that has loaded `add`, because CUDA loads no code while a kernel stands at a gate.
fn warmed(open: Open) -> Result<Device> {
    let device = open();
    let mut x = device.zeros(1)?;
    device.queue()?.submit(|| add(1, &mut x).over(1))?.wait()?;
    Ok(device)
}

#[track_caller]
fn assert_held(run: &Run) {
    assert!(!run.wait_timeout(GRACE).unwrap(), "the work did not wait");
}
