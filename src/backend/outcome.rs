//! Whether a run has failed, and which other runs fail with it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use crate::error::{Error, Result};

static CLOCK: AtomicU64 = AtomicU64::new(0);

/// Shared by the run that failed and the ones that were waiting for it.
#[derive(Debug)]
struct Failure {
    error: Error,
    /// When the program was first told. Work queued after that starts afresh.
    reported_at: AtomicU64,
}

#[derive(Debug)]
pub(crate) struct Outcome {
    queued_at: u64,
    failure: OnceLock<Arc<Failure>>,
    settled: AtomicBool,
}

impl Outcome {
    pub fn pending() -> Self {
        Self {
            queued_at: CLOCK.fetch_add(1, Ordering::SeqCst),
            failure: OnceLock::new(),
            settled: AtomicBool::new(false),
        }
    }

    /// Rises with each outcome made.
    pub fn queued_at(&self) -> u64 {
        self.queued_at
    }

    /// The first failure wins.
    pub fn fail(&self, error: Error) {
        self.failure
            .get_or_init(|| Arc::new(Failure { error, reported_at: AtomicU64::new(u64::MAX) }));
    }

    /// Takes on a failure of work that this has waited for.
    pub fn inherit(&self, upstream: &[Arc<Self>]) {
        let mut failures = upstream.iter().filter_map(|outcome| outcome.failure.get());
        if let Some(failure) =
            failures.find(|failure| self.queued_at < failure.reported_at.load(Ordering::SeqCst))
        {
            self.failure.get_or_init(|| failure.clone());
        }
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    pub fn has_unreported_failure(&self) -> bool {
        self.failure
            .get()
            .is_some_and(|failure| failure.reported_at.load(Ordering::SeqCst) == u64::MAX)
    }

    /// The result so far, without counting as a report.
    pub fn peek(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |failure| Err(failure.error.clone()))
    }

    /// The result, for handing to the program.
    pub fn report(&self) -> Result<()> {
        let Some(failure) = self.failure.get() else { return Ok(()) };
        failure.reported_at.fetch_min(CLOCK.load(Ordering::SeqCst), Ordering::SeqCst);
        Err(failure.error.clone())
    }

    /// The work has ended, so the result is final.
    pub fn settle(&self) {
        self.settled.store(true, Ordering::Release);
    }

    pub fn is_settled(&self) -> bool {
        self.settled.load(Ordering::Acquire)
    }
}
