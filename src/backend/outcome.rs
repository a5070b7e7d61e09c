//! Whether a run has failed, and which other runs fail with it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use crate::error::{Error, Result};

static CLOCK: AtomicU64 = AtomicU64::new(0);

/// Shared by the work that failed and all that was waiting for it.
#[derive(Debug)]
struct Cause {
    error: Error,
    /// When it was first reported. Work queued before that fails with it, whatever is reported since.
    reported_at: AtomicU64,
}

#[derive(Clone, Debug)]
struct Failure {
    cause: Arc<Cause>,
    /// Each piece of work leaves its own memory unfinished, and may be another thread's, so each is
    /// reported once. The runs of one executable count as one.
    is_reported: Arc<AtomicBool>,
}

#[derive(Debug)]
pub(crate) struct Outcome {
    queued_at: u64,
    executable: Option<u64>,
    failure: OnceLock<Failure>,
    settled: AtomicBool,
}

impl Outcome {
    pub fn pending(executable: Option<u64>) -> Self {
        Self {
            queued_at: CLOCK.fetch_add(1, Ordering::SeqCst),
            executable,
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
        let cause = Arc::new(Cause { error, reported_at: AtomicU64::new(u64::MAX) });
        self.failure.get_or_init(|| Failure { cause, is_reported: Arc::default() });
    }

    /// Takes on a failure of work that this has waited for.
    pub fn inherit(&self, upstream: &[Arc<Self>]) {
        for earlier in upstream {
            if let Some(failure) = earlier.failure.get()
                && (earlier.has_unreported_failure()
                    || self.queued_at < failure.cause.reported_at.load(Ordering::SeqCst))
            {
                let is_kin = self.executable.is_some() && self.executable == earlier.executable;
                let is_reported = if is_kin { failure.is_reported.clone() } else { Arc::default() };
                self.failure.get_or_init(|| Failure { cause: failure.cause.clone(), is_reported });
            }
        }
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    pub fn has_unreported_failure(&self) -> bool {
        self.failure.get().is_some_and(|failure| !failure.is_reported.load(Ordering::SeqCst))
    }

    /// The result so far, without counting as a report.
    pub fn peek(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |failure| Err(failure.cause.error.clone()))
    }

    /// The result, for handing to the program. A queue's batch mixes the work of many callers, so
    /// one of them hearing of its failure does not count as a report.
    pub fn report(&self) -> Result<()> {
        if self.executable.is_some() { self.acknowledge() } else { self.peek() }
    }

    /// The result, for a caller that speaks for all.
    pub fn acknowledge(&self) -> Result<()> {
        if let Some(failure) = self.failure.get() {
            failure.cause.reported_at.fetch_min(CLOCK.load(Ordering::SeqCst), Ordering::SeqCst);
            failure.is_reported.store(true, Ordering::SeqCst);
        }
        self.peek()
    }

    /// The work has ended, so the result is final.
    pub fn settle(&self) {
        self.settled.store(true, Ordering::Release);
    }

    pub fn is_settled(&self) -> bool {
        self.settled.load(Ordering::Acquire)
    }
}
