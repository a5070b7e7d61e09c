//! Barriers, from the call until the work ahead of them has completed.
//!
//! A barrier has no events of its own: it names batches, and each lane waits once for those that
//! are still in flight. So it cannot leak an event, or wait on one that has been reused.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::backend::Outcome;

use crate::runtime::ledger::{Fence, Ledger, Mark, Timeline};
use crate::runtime::ticket::Ticket;

/// The barriers called since the last task.
#[derive(Default)]
pub(super) struct Requested {
    pub after_all: bool,
    after: Vec<Ticket>,
}

impl Requested {
    /// In traces.
    pub fn name(&self) -> Option<&'static str> {
        if self.after_all { Some("all") } else { (!self.after.is_empty()).then_some("runs") }
    }

    pub fn add(&mut self, ticket: Ticket) {
        // Pruning as the list doubles keeps it small at a constant cost for each.
        if self.after.len() == self.after.capacity() {
            let matters =
                |mark: &Mark| !mark.outcome.is_settled() || mark.outcome.has_unreported_failure();
            self.after
                .retain(|ticket| ticket.marks().is_none_or(|marks| marks.iter().any(matters)));
            self.after.reserve(self.after.len());
        }
        self.after.push(ticket);
    }
}

/// What all later work of a queue must follow.
#[derive(Default)]
pub(super) struct Active {
    /// The latest batch on each timeline, until it has completed.
    pending: BTreeMap<Timeline, Mark>,
    /// Work ahead of a barrier that has ended in failure, until that is reported.
    pub failed: Vec<Arc<Outcome>>,
}

impl Active {
    /// All work ahead of the barriers must have been submitted. `own` are the queue's lanes.
    pub fn raise(&mut self, requested: &Requested, own: &[Timeline], ledger: &Ledger) {
        let own = if requested.after_all { own } else { &[] };
        ledger
            .failures_on(|timeline| own.contains(&timeline))
            .into_iter()
            .for_each(|outcome| self.note_ended(outcome));
        let latest =
            own.iter().filter_map(|&lane| ledger.latest(lane)).map(|fence| fence.mark.clone());
        for mark in latest.chain(requested.after.iter().filter_map(Ticket::marks).flatten()) {
            // A batch that was never submitted has ended before those ahead of it.
            if mark.outcome.is_settled() {
                self.note_ended(mark.outcome);
            } else if self
                .pending
                .get(&mark.timeline)
                .is_none_or(|kept| kept.position() < mark.position())
            {
                self.pending.insert(mark.timeline, mark);
            }
        }
    }

    fn note_ended(&mut self, outcome: Arc<Outcome>) {
        if outcome.has_unreported_failure()
            && !self.failed.iter().any(|known| Arc::ptr_eq(known, &outcome))
        {
            self.failed.push(outcome);
        }
    }

    /// What is left to wait for. The rest is dropped.
    pub fn fences(&mut self, ledger: &Ledger) -> Vec<Fence> {
        let ended: Vec<_> =
            self.pending.extract_if(.., |_, mark| mark.outcome.is_settled()).collect();
        ended.into_iter().for_each(|(_, mark)| self.note_ended(mark.outcome));
        self.failed.retain(|outcome| outcome.has_unreported_failure());
        self.pending.values().filter_map(|mark| ledger.fence(mark)).collect()
    }
}
