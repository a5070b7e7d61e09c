//! Whether a run has failed, and which other runs fail with it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::report::Claim;
use crate::error::{Error, Result};

static CLOCK: AtomicU64 = AtomicU64::new(0);

/// Shared by the work that failed and all that was waiting for it.
#[derive(Debug)]
struct Cause {
    error: Error,
    /// The time at which it was first reported. Work queued before that fails with it, whatever is reported
    /// since.
    reported_at: AtomicU64,
    heard_on: Mutex<Threads>,
    /// Whoever holds the handle of work speaks for the thread that queued it.
    is_heard_by_handle: AtomicBool,
}

pub(crate) type Threads = SmallVec<[ThreadId; 1]>;

/// Adds this thread, unless it is among them.
#[inline]
pub(crate) fn add_this_thread(threads: &mut Threads) {
    thread_local!(static ID: ThreadId = thread::current().id());
    let id = ID.try_with(|id| *id).unwrap_or_else(|_| thread::current().id());
    if threads.last() != Some(&id) && !threads.contains(&id) {
        threads.push(id);
    }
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
    /// The threads that have queued the work.
    authors: Threads,
    failure: OnceLock<Failure>,
    settled: AtomicBool,
    watch: Mutex<Option<Arc<Watch>>>,
}

/// How the host finds out, afterwards, whether work on a GPU has failed.
#[derive(Debug, Default)]
pub(crate) struct Watch {
    pub claim: Option<Claim>,
    /// Work that has ended before any of its tasks starts.
    pub awaited: Vec<Arc<Outcome>>,
    /// Work that has ended once it has.
    pub preceding: Option<Arc<Outcome>>,
}

/// What the monitor sees of work, without a call to the driver.
#[derive(Default)]
pub(super) struct Glimpse {
    pub earlier: Vec<Arc<Outcome>>,
    pub reported: Option<Error>,
}

impl Watch {
    fn earlier(&self) -> impl Iterator<Item = &Arc<Outcome>> {
        self.awaited.iter().chain(&self.preceding)
    }

    #[inline]
    pub fn is_needed<'a>(
        claim: Option<&Claim>,
        earlier: impl IntoIterator<Item = &'a Arc<Outcome>>,
    ) -> bool {
        // The order matters, because a watch is removed only after its failure has been noted.
        claim.is_some() || earlier.into_iter().any(|work| work.is_watched() || work.has_failed())
    }
}

impl Outcome {
    pub fn pending(executable: Option<u64>) -> Self {
        Self {
            queued_at: CLOCK.fetch_add(1, Ordering::SeqCst),
            executable,
            authors: Threads::new(),
            failure: OnceLock::new(),
            settled: AtomicBool::new(false),
            watch: Mutex::default(),
        }
    }

    pub fn queued_by(self, authors: Threads) -> Self {
        Self { authors, ..self }
    }

    /// This rises with each outcome made.
    pub fn queued_at(&self) -> u64 {
        self.queued_at
    }

    /// The first failure wins. The work's later kernels still run, so their long loops are stopped.
    pub fn fail(&self, error: Error) {
        let cause = Arc::new(Cause {
            error,
            reported_at: AtomicU64::new(u64::MAX),
            heard_on: Mutex::default(),
            is_heard_by_handle: AtomicBool::new(false),
        });
        self.failure.get_or_init(|| Failure { cause, is_reported: Arc::default() });
        self.stop_loops();
    }

    /// Takes on a failure of work that this has waited for.
    pub fn inherit(&self, upstream: &[Arc<Self>]) {
        for earlier in upstream {
            if let Some(failure) = earlier.failure.get()
                && self.would_inherit(earlier)
            {
                let is_kin = self.executable.is_some() && self.executable == earlier.executable;
                let is_reported = if is_kin { failure.is_reported.clone() } else { Arc::default() };
                self.failure.get_or_init(|| Failure { cause: failure.cause.clone(), is_reported });
            }
        }
    }

    pub(super) fn would_inherit(&self, earlier: &Self) -> bool {
        let is_older = |it: &Failure| self.queued_at < it.cause.reported_at.load(Ordering::SeqCst);
        earlier.has_unreported_failure() || earlier.failure.get().is_some_and(is_older)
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
        if self.executable.is_some() { self.acknowledge() } else { self.tell() }
    }

    /// The result, for a caller that speaks for all.
    pub fn acknowledge(&self) -> Result<()> {
        if let Some(failure) = self.failure.get() {
            failure.cause.reported_at.fetch_min(CLOCK.load(Ordering::SeqCst), Ordering::SeqCst);
            failure.is_reported.store(true, Ordering::SeqCst);
        }
        self.tell()
    }

    /// Returns the result, which this thread then knows of.
    pub fn tell(&self) -> Result<()> {
        self.failure.get().iter().for_each(|it| add_this_thread(&mut it.cause.heard_on.lock()));
        self.peek()
    }

    /// Its handle has been asked.
    pub fn note_asked(&self) {
        if let Some(failure) = self.failure.get() {
            failure.cause.is_heard_by_handle.store(true, Ordering::SeqCst);
        }
    }

    /// Returns whether this thread has queued the work, and only others have heard that it failed.
    pub fn is_news_to_its_author(&self) -> bool {
        let this = thread::current().id();
        self.authors.contains(&this)
            && self.failure.get().is_some_and(|Failure { cause, .. }| {
                !cause.is_heard_by_handle.load(Ordering::SeqCst)
                    && !cause.heard_on.lock().contains(&this)
            })
    }

    /// The work must be about to be submitted.
    pub fn watch(self: &Arc<Self>, watch: Watch) {
        if Watch::is_needed(watch.claim.as_ref(), watch.earlier()) {
            let is_at_risk = watch.earlier().any(|it| !it.is_settled())
                && watch.claim.as_ref().is_some_and(Claim::may_loop_on_data);
            *self.watch.lock() = Some(Arc::new(watch));
            if is_at_risk {
                super::monitor::add(self);
            }
        }
    }

    /// `None` if the lock is held, which it can be while the report is freed. Holding it keeps the slot from
    /// passing to another run.
    pub(super) fn glimpse(&self) -> Option<Glimpse> {
        let watch = self.watch.try_lock()?;
        Some(watch.as_ref().map_or_else(Glimpse::default, |watch| Glimpse {
            earlier: watch.earlier().cloned().collect(),
            reported: watch.claim.as_ref().and_then(Claim::failure),
        }))
    }

    pub(super) fn try_to_abandon(&self, error: &Error) {
        let watch = self.watch.try_lock();
        let claim = watch.as_ref().and_then(|it| it.as_ref()?.claim.as_ref());
        claim.into_iter().for_each(|claim| claim.abandon(error));
    }

    /// Returns the claim of work that is still watched, for a part of it that reports in the same place.
    pub fn claim(&self) -> Option<Claim> {
        self.watch.lock().as_ref()?.claim.clone()
    }

    /// Returns what the work waits for, while it is watched.
    pub fn awaited(&self) -> Vec<Arc<Self>> {
        self.watch.lock().as_ref().map_or(Vec::new(), |watch| watch.awaited.clone())
    }

    fn is_watched(&self) -> bool {
        self.watch.lock().is_some()
    }

    /// Notes a failure of those of its tasks that have ended, of which there is at least one.
    pub fn look(&self) {
        let Some(watch) = self.watch.lock().clone() else { return };
        watch.awaited.iter().for_each(|earlier| earlier.conclude());
        self.take_on(&watch);
    }

    /// Works like [`Self::look`], where the work that it waits for may not have ended.
    pub fn glance(&self) {
        let Some(watch) = self.watch.lock().clone() else { return };
        self.take_on(&watch);
    }

    /// Stops the kernels of work in flight, which could loop for ever on what an earlier failure left.
    pub fn abandon_if_doomed(&self) {
        let Some(watch) = self.watch.lock().clone() else { return };
        self.inherit(&watch.awaited);
        self.inherit(watch.preceding.as_slice());
        self.stop_loops();
    }

    fn stop_loops(&self) {
        if let Some(failure) = self.failure.get()
            && let Some(claim) = self.claim()
        {
            claim.abandon(&failure.cause.error);
        }
    }

    /// Notes a failure of work that has ended, and of all that came before it.
    pub fn conclude(self: &Arc<Self>) {
        if !self.is_watched() {
            return;
        }
        // This does not recurse, because thousands of runs can form one chain.
        let mut open = vec![self.clone()];
        while let Some(work) = open.last().cloned() {
            let watch = work.watch.lock().clone();
            if let Some(watch) = watch {
                let before = open.len();
                open.extend(watch.earlier().filter(|it| it.is_watched()).cloned());
                if open.len() > before {
                    continue;
                }
                work.inherit(watch.preceding.as_slice());
                work.take_on(&watch);
                *work.watch.lock() = None;
            }
            open.pop();
        }
    }

    /// The earlier failure is the cause of any later one.
    fn take_on(&self, watch: &Watch) {
        self.inherit(&watch.awaited);
        if let Some(error) = watch.claim.as_ref().and_then(Claim::failure) {
            self.fail(error);
        }
    }

    /// The work has ended, so the result is final.
    pub fn settle(&self) {
        *self.watch.lock() = None;
        self.settled.store(true, Ordering::Release);
    }

    pub fn is_settled(&self) -> bool {
        self.settled.load(Ordering::Acquire)
    }
}
