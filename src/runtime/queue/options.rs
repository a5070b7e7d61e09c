//! How a queue batches, signals and measures.

use crate::backend::Priority;
use crate::error::{Error, Result};
use crate::plan::Target;

/// Which events the host can see, and so how soon a handle learns that its tasks have ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventMode {
    /// One host-visible event ends each batch, and a handle ends with its batch. This is cheapest.
    #[default]
    BatchEnd,
    /// Each task also signals a host-visible event.
    EveryTask,
    /// Each task also signals a device-only event. Asking a handle submits a proxy that waits for
    /// that and tells the host.
    OnDemand,
}

/// Options for [`Device::queue_with`](crate::Device::queue_with).
#[derive(Clone, Debug)]
#[must_use]
pub struct QueueOptions {
    pub(super) lanes: Option<usize>,
    pub(super) batch_size: Option<usize>,
    pub(super) max_in_flight: usize,
    pub(super) events: EventMode,
    pub(super) priority: Priority,
    pub(super) timing: bool,
    pub(super) check: bool,
}

impl Default for QueueOptions {
    fn default() -> Self {
        Self {
            lanes: None,
            batch_size: None,
            max_in_flight: 16,
            events: EventMode::BatchEnd,
            priority: Priority::Normal,
            timing: false,
            check: cfg!(debug_assertions),
        }
    }
}

impl QueueOptions {
    /// Whoever asks for each task's times or event must get each task.
    pub(super) fn may_fuse(&self) -> bool {
        !self.timing && self.events != EventMode::EveryTask
    }

    /// Sets how many lanes the queue has, from 1 to [`Target::MAX_LANES`]. The default is 4 on a GPU, and one
    /// for each thread on the host. A device's [copy lanes](Target::with_copy_lanes) come after them.
    pub fn lanes(mut self, lanes: usize) -> Self {
        self.lanes = Some(lanes);
        self
    }

    /// Fixes how many tasks fill the open batch. By default that adapts to the program, between 32
    /// and 256. A `submit` joins it whole, so it may hold more. When it goes out, it is cut into
    /// one batch for each lane that it uses, or more where lanes wait for one another.
    pub fn batch_size(mut self, tasks: usize) -> Self {
        self.batch_size = Some(tasks);
        self
    }

    /// With this many of the queue's batches not yet complete, `submit` blocks before it opens
    /// another. The default is 16.
    pub fn max_in_flight(mut self, batches: usize) -> Self {
        self.max_in_flight = batches;
        self
    }

    /// Sets which events the host can see.
    pub fn events(mut self, mode: EventMode) -> Self {
        self.events = mode;
        self
    }

    /// Sets how its tasks rank against other work that is ready on the device.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.priority = priority;
        self
    }

    /// Takes device timestamps around each task, for [`Run::timings`](crate::Run::timings).
    pub fn timing(mut self, timing: bool) -> Self {
        self.timing = timing;
        self
    }

    /// Makes the checker prove each batch before it is submitted, against the batches before it. One that it
    /// rejects fails with [`Error::InvalidPlan`]. The default is on in debug builds.
    pub fn check(mut self, check: bool) -> Self {
        self.check = check;
        self
    }

    pub(super) fn validate(&self) -> Result<()> {
        let limits = [
            ("lanes", self.lanes, Target::MAX_LANES),
            ("batch_size", self.batch_size, 1 << 20),
            ("max_in_flight", Some(self.max_in_flight), usize::MAX),
        ];
        for (option, value, most) in limits {
            let problem = match value {
                Some(0) => "must not be 0".to_owned(),
                Some(value) if value > most => format!("must be at most {most}, not {value}"),
                _ => continue,
            };
            return Err(Error::InvalidOption { option, problem });
        }
        Ok(())
    }
}
