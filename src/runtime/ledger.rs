//! A device's work in flight, and the host's own accesses, from which their order follows.
//!
//! Buffers carry no state. New work is compared with what is in flight, so a replay on an otherwise
//! idle device touches none of its buffers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use super::events::Event;
use crate::backend::{Handle, Outcome};
use crate::error::{Error, Result};
use crate::graph::{Footprint, Storage};

/// A series of submissions that complete in order, such as the runs of one executable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Timeline(u64);

impl Timeline {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// What it takes to wait for a submission.
#[derive(Clone)]
pub(super) struct Fence {
    pub timeline: Timeline,
    pub outcome: Arc<Outcome>,
    pub event: Arc<Event>,
    /// The lane that signals the event.
    pub lane: Handle,
}

pub(super) struct InFlight {
    pub fence: Fence,
    pub footprint: Arc<Footprint>,
    /// Its program, its lanes, and the events that it signals or waits for.
    pub _resources: Box<dyn Send>,
}

/// The host is using a range, or is about to.
pub(super) struct Hold {
    pub footprint: Arc<Footprint>,
    /// Set where a guard keeps the hold, and so no one can count on its end.
    pub guarded: Option<Arc<Storage>>,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// Oldest first, and never empty.
    timelines: FxHashMap<Timeline, VecDeque<InFlight>>,
    in_flight: usize,
    pub holds: Vec<Hold>,
    /// Failed runs that the program has not heard of, and the memory that they left unfinished.
    failures: Vec<(Arc<Outcome>, Arc<Footprint>)>,
    fault: Option<Error>,
    /// Ended work, for dropping once the lock is released: that calls the driver and users' code.
    pub retired: Vec<InFlight>,
}

impl Ledger {
    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    pub fn push(&mut self, work: InFlight) {
        self.timelines.entry(work.fence.timeline).or_default().push_back(work);
        self.in_flight += 1;
        // A fault may have been seen while the work was being submitted.
        if let Some(fault) = self.fault.clone() {
            self.fail_all(fault);
        }
    }

    /// The latest work on each timeline that conflicts with `footprint`, and the latest on `own`.
    pub fn predecessors(&self, footprint: &Footprint, own: Option<Timeline>) -> Vec<Fence> {
        let latest = |(&timeline, works): (&Timeline, &'_ VecDeque<InFlight>)| {
            let mut cleared: Option<&Arc<Footprint>> = None;
            let found = works.iter().rev().find(|work| {
                let repeats = cleared
                    .replace(&work.footprint)
                    .is_some_and(|last| Arc::ptr_eq(last, &work.footprint));
                Some(timeline) == own || (!repeats && footprint.conflicts_with(&work.footprint))
            });
            found.map(|work| work.fence.clone())
        };
        self.timelines.iter().filter_map(latest).collect()
    }

    /// The latest work on each timeline.
    pub fn frontier(&self) -> Vec<Fence> {
        self.timelines.values().filter_map(|works| Some(works.back()?.fence.clone())).collect()
    }

    /// `None` once the work has retired.
    pub fn fence(&self, timeline: Timeline, outcome: &Outcome) -> Option<Fence> {
        let works = self.timelines.get(&timeline)?;
        let position =
            works.binary_search_by_key(&outcome.queued_at(), |work| work.fence.outcome.queued_at());
        position.ok().map(|position| works[position].fence.clone())
    }

    /// Retires the work that `outcome` belongs to, and all before it on its timeline.
    pub fn retire_through(&mut self, timeline: Timeline, outcome: &Outcome) {
        let Some(works) = self.timelines.get_mut(&timeline) else { return };
        while let Some(work) =
            works.pop_front_if(|work| work.fence.outcome.queued_at() <= outcome.queued_at())
        {
            let outcome = &work.fence.outcome;
            let is_listed = |(listed, footprint): &(Arc<Outcome>, Arc<Footprint>)| {
                Arc::ptr_eq(footprint, &work.footprint) && listed.has_unreported_failure()
            };
            if outcome.has_unreported_failure() && !self.failures.iter().any(is_listed) {
                self.failures.push((outcome.clone(), work.footprint.clone()));
            }
            outcome.settle();
            self.in_flight -= 1;
            self.retired.push(work);
        }
        if works.is_empty() {
            self.timelines.remove(&timeline);
        }
    }

    /// Retires what has completed. A timeline takes one query if all or none of it has, and a
    /// bisection otherwise.
    pub fn sweep(&mut self, mut has_completed: impl FnMut(&Event) -> Result<bool>) -> Result<()> {
        for timeline in self.timelines.keys().copied().collect::<Vec<_>>() {
            let works = &self.timelines[&timeline];
            let (mut completed, mut pending) = (0, works.len());
            let mut probes = [works.len() - 1, 0].into_iter();
            while completed < pending {
                let probe = probes.next().unwrap_or((completed + pending) / 2);
                if has_completed(&works[probe].fence.event)? {
                    completed = probe + 1;
                } else {
                    pending = probe;
                }
            }
            if let Some(last) = completed.checked_sub(1) {
                let outcome = works[last].fence.outcome.clone();
                self.retire_through(timeline, &outcome);
            }
        }
        Ok(())
    }

    /// The device has faulted: nothing runs any more.
    pub fn fail_all(&mut self, fault: Error) {
        let fault = self.fault.get_or_insert(fault);
        for work in self.timelines.drain().flat_map(|(_, works)| works) {
            work.fence.outcome.fail(fault.clone());
            work.fence.outcome.settle();
            self.retired.push(work);
        }
        self.in_flight = 0;
    }

    pub fn check_fault(&self) -> Result<()> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    /// Reports a fault, or a failed run that left memory in `footprint` unfinished. Without a
    /// footprint, any failed run.
    pub fn check_failures(&mut self, footprint: Option<&Footprint>) -> Result<()> {
        self.check_fault()?;
        let concerns = |(outcome, failed): &&(Arc<Outcome>, Arc<Footprint>)| {
            outcome.has_unreported_failure()
                && footprint.is_none_or(|footprint| footprint.conflicts_with(failed))
        };
        self.failures.iter().find(concerns).map_or(Ok(()), |(outcome, _)| outcome.report())
    }

    /// The failures that need no more keeping, for dropping once the lock is released.
    pub fn take_reported(&mut self) -> Vec<(Arc<Outcome>, Arc<Footprint>)> {
        self.failures.extract_if(.., |(outcome, _)| !outcome.has_unreported_failure()).collect()
    }
}
