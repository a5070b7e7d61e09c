//! What the handles of one device share: it submits work in order, waits for it and retires it.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::binding::FunctionCache;
use super::events::EventPools;
use super::ledger::{Fence, Hold, InFlight, Ledger, Timeline};
use super::lowering::{self, Replay};
use crate::backend::{Backend, Outcome, Program, Work};
use crate::error::{Error, Result};
use crate::graph::{Footprint, Owner};

/// Submissions between two looks for completed work that nobody waits for.
const SWEEP_INTERVAL: usize = 16;

/// Work in flight holds none of this, so the last handle's drop can wait for that work.
pub(super) struct Engine {
    pub backend: Arc<dyn Backend>,
    pub owner: Arc<Owner>,
    pub functions: FunctionCache,
    pub events: Arc<EventPools>,
    /// Held while work is submitted, so that no one waits for a signal that is not yet queued.
    /// It counts down to the next sweep.
    turn: Mutex<usize>,
    ledger: Mutex<Ledger>,
    hold_released: Condvar,
}

impl Engine {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self {
            events: EventPools::new(backend.clone()),
            backend,
            owner: Arc::default(),
            functions: FunctionCache::default(),
            turn: Mutex::new(SWEEP_INTERVAL),
            ledger: Mutex::default(),
            hold_released: Condvar::new(),
        }
    }

    fn with_ledger<R>(&self, action: impl FnOnce(&mut Ledger) -> R) -> R {
        let mut ledger = self.ledger.lock();
        let result = action(&mut ledger);
        let released = (std::mem::take(&mut ledger.retired), ledger.take_reported());
        drop(ledger);
        drop(released);
        result
    }

    /// Every driver result passes through here, so that a fault fails all pending work.
    pub fn observe<T>(&self, result: Result<T>) -> Result<T> {
        if let Err(fault @ Error::DeviceFault { .. }) = &result {
            tracing::error!(%fault);
            self.with_ledger(|ledger| ledger.fail_all(fault.clone()));
        }
        result
    }

    /// Reports what went wrong where there was no one to tell.
    pub fn check_usable(&self) -> Result<()> {
        self.owner.take_stray()?;
        self.ledger.lock().check_fault()
    }

    /// Queues one run after the earlier runs of its timeline and all work that it conflicts with.
    pub fn submit(
        &self,
        timeline: Timeline,
        replay: &Arc<Replay>,
        program: &Arc<Program>,
        footprint: &Arc<Footprint>,
    ) -> Result<Arc<Outcome>> {
        let (mut turn, after) = self.take_turn(timeline, footprint)?;
        let outcome = Arc::new(Outcome::pending());
        let upstream = after.iter().map(|fence| fence.outcome.clone()).collect();
        let work = Arc::new(Work { program: program.clone(), outcome: outcome.clone(), upstream });
        // SAFETY: `after` is all that the run conflicts with, and `turn` keeps it so until the run
        // is in the ledger, which then holds what it uses.
        let submitted = self.observe(unsafe { lowering::submit(self, replay, &work, after) })?;
        let Some(submitted) = submitted else {
            outcome.settle();
            return Ok(outcome);
        };
        let fence = Fence {
            timeline,
            outcome: outcome.clone(),
            event: submitted.end,
            lane: submitted.lane,
        };
        self.ledger.lock().push(InFlight {
            fence,
            footprint: footprint.clone(),
            _resources: submitted.resources,
        });

        *turn -= 1;
        if *turn == 0 {
            *turn = SWEEP_INTERVAL;
            drop(turn);
            // The run is queued whatever this finds, and a fault has failed it by then.
            self.sweep().ok();
        }
        Ok(outcome)
    }

    /// Waits until the host has no conflicting access, and finds the work to wait for.
    fn take_turn(
        &self,
        timeline: Timeline,
        footprint: &Footprint,
    ) -> Result<(MutexGuard<'_, usize>, Vec<Fence>)> {
        loop {
            let turn = self.turn.lock();
            let mut ledger = self.ledger.lock();
            ledger.check_failures(Some(footprint))?;
            match ledger.holds.iter().find(|hold| hold.footprint.conflicts_with(footprint)) {
                None => return Ok((turn, ledger.predecessors(footprint, Some(timeline)))),
                Some(Hold { guarded: Some(buffer), .. }) => {
                    return Err(Error::BufferBorrowed { buffer: buffer.name() });
                }
                Some(_) => {
                    drop(turn);
                    self.hold_released.wait(&mut ledger);
                }
            }
        }
    }

    /// Keeps conflicting work away until [`Self::release`], which must follow even on an error, and
    /// waits for the work that is already queued.
    pub fn hold(&self, hold: Hold) -> Result<()> {
        let footprint = hold.footprint.clone();
        let after = {
            let _turn = self.turn.lock();
            let mut ledger = self.ledger.lock();
            ledger.holds.push(hold);
            ledger.predecessors(&footprint, None)
        };
        after.iter().try_for_each(|fence| self.wait(fence, None).map(drop))?;
        self.with_ledger(|ledger| ledger.check_failures(Some(&footprint)))
    }

    pub fn release(&self, footprint: &Arc<Footprint>) {
        self.ledger.lock().holds.retain(|hold| !Arc::ptr_eq(&hold.footprint, footprint));
        self.hold_released.notify_all();
    }

    /// `None` once the work has ended.
    pub fn fence(&self, timeline: Timeline, outcome: &Outcome) -> Option<Fence> {
        if outcome.is_settled() { None } else { self.ledger.lock().fence(timeline, outcome) }
    }

    /// Returns false at the deadline.
    pub fn wait(&self, fence: &Fence, deadline: Option<Instant>) -> Result<bool> {
        self.retire_if(self.backend.wait(&fence.event.handle, deadline), fence)
    }

    pub fn query(&self, fence: &Fence) -> Result<bool> {
        self.retire_if(self.backend.query(&fence.event.handle), fence)
    }

    fn retire_if(&self, completed: Result<bool>, fence: &Fence) -> Result<bool> {
        let completed = self.observe(completed)?;
        if completed {
            self.with_ledger(|ledger| ledger.retire_through(fence.timeline, &fence.outcome));
        }
        Ok(completed)
    }

    fn sweep(&self) -> Result<()> {
        self.observe(
            self.with_ledger(|ledger| ledger.sweep(|event| self.backend.query(&event.handle))),
        )
    }

    /// Waits for all work queued so far. Returns whether there was any.
    pub fn finish(&self) -> Result<bool> {
        let frontier = self.ledger.lock().frontier();
        frontier.iter().try_for_each(|fence| self.wait(fence, None).map(drop))?;
        Ok(!frontier.is_empty())
    }

    pub fn report_failures(&self) -> Result<()> {
        self.with_ledger(|ledger| ledger.check_failures(None))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        for fence in self.ledger.get_mut().frontier() {
            if self.wait(&fence, None).is_err() {
                self.retire_if(self.backend.drain(&fence.lane).map(|()| true), &fence).ok();
            }
        }
        if let Err(error) = self.report_failures().and(self.owner.take_stray()) {
            tracing::warn!(%error, "the device was dropped after a failure");
        }
        if self.ledger.get_mut().in_flight() > 0 {
            tracing::error!("work that may still be running keeps its memory");
            std::mem::forget(std::mem::take(self.ledger.get_mut()));
        }
    }
}
