//! One execution of a plan.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::engine::Engine;
use super::ledger::{Fence, Timeline};
use crate::backend::Outcome;
use crate::error::Result;

/// A run that has been queued. It goes on if this is dropped.
///
/// A run fails if one of its tasks fails, or a run that it had to wait for. If no one asks the run,
/// the next read, write or run that touches its memory reports the failure instead.
pub struct Run {
    pub(super) engine: Arc<Engine>,
    pub(super) timeline: Timeline,
    pub(super) outcome: Arc<Outcome>,
}

impl Run {
    /// Blocks until the run has ended.
    ///
    /// # Errors
    ///
    /// Why the run failed.
    pub fn wait(&self) -> Result<()> {
        self.ask(|fence| self.engine.wait(fence, None)).map(drop)
    }

    /// Blocks until the run has ended, or for `timeout`. Returns whether it has ended.
    ///
    /// # Errors
    ///
    /// Why the run failed.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        self.ask(|fence| self.engine.wait(fence, Instant::now().checked_add(timeout)))
    }

    /// Whether the run has ended, without blocking.
    ///
    /// # Errors
    ///
    /// Why the run failed.
    pub fn poll(&self) -> Result<bool> {
        self.ask(|fence| self.engine.query(fence))
    }

    fn ask(&self, has_ended: impl FnOnce(&Fence) -> Result<bool>) -> Result<bool> {
        if let Some(fence) = self.engine.fence(self.timeline, &self.outcome)
            && !has_ended(&fence)?
        {
            return Ok(false);
        }
        self.outcome.report().map(|()| true)
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").finish_non_exhaustive()
    }
}
