//! Barriers, from the call until the work ahead of them has completed.
//!
//! A barrier has no events of its own: it names batches, and each lane waits once for those that
//! are still in flight. So it cannot leak an event, or wait on one that has been reused.

use std::collections::BTreeMap;

use crate::runtime::ledger::{Fence, Ledger, Mark, Timeline};
use crate::runtime::ticket::Ticket;

/// The barriers called since the last task.
#[derive(Default)]
pub(super) struct Requested {
    pub after_all: bool,
    after: Vec<Ticket>,
}

impl Requested {
    pub fn add(&mut self, ticket: Ticket) {
        // Pruning as the list doubles keeps it small at a constant cost for each.
        if self.after.len() == self.after.capacity() {
            self.after.retain(|ticket| !ticket.is_settled());
            self.after.reserve(self.after.len());
        }
        self.after.push(ticket);
    }
}

/// The batches that all later work of a queue must follow: the latest on each timeline.
#[derive(Default)]
pub(super) struct Active(BTreeMap<Timeline, Mark>);

impl Active {
    /// All work ahead of the barriers must have been submitted. `own` are the queue's lanes.
    pub fn raise(&mut self, requested: &Requested, own: &[Timeline], ledger: &Ledger) {
        let own =
            own.iter().filter(|_| requested.after_all).filter_map(|&lane| ledger.latest(lane));
        let others = requested.after.iter().filter_map(Ticket::marks).flatten();
        for mark in own.map(|fence| fence.mark.clone()).chain(others) {
            if self.0.get(&mark.timeline).is_none_or(|kept| kept.position() < mark.position()) {
                self.0.insert(mark.timeline, mark);
            }
        }
    }

    /// What is left to wait for. The rest is dropped.
    pub fn fences(&mut self, ledger: &Ledger) -> Vec<Fence> {
        self.0.retain(|_, mark| !mark.outcome.is_settled());
        self.0.values().filter_map(|mark| ledger.fence(mark)).collect()
    }
}
