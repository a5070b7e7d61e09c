//! An open-ended stream of tasks, with the same inferred order as a compiled graph.

mod barrier;
mod history;
mod open_batch;
mod options;
mod placement;
mod scratch;
mod sealed_batch;
mod sizing;
mod state;
mod submission;

use std::cell::{Cell, LazyCell};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

pub(crate) use open_batch::OpenBatch;
pub use options::{EventMode, QueueOptions};
use scratch::Borrowed;
pub(crate) use sealed_batch::SealedBatch;
pub(crate) use state::QueueState;

use super::api::Run;
use super::engine::Lease;
use super::executable::Fallback;
use super::memory::Borrower;
use super::submit::{Blocking, Ticket, Urgency};
use super::track::{Asker, Usage};
use crate::error::{Error, Result};
use crate::graph::{self, Footprint, Graph};
use crate::plan::{Terms, lay_out};

/// A full queue waits this long for one lane before it looks at the others.
const LONGEST_WAIT_FOR_A_LANE: Duration = Duration::from_millis(1);

/// With more sealed batches than this, the progress thread is not keeping up, and the caller helps.
const MAX_LEFT_SEALED: usize = 4;

/// A larger recording's memory is not kept for the next.
const MAX_SPARE_ACCESSES: usize = 1024;

thread_local! {
    /// An emptied recording. Growing a new one for each submit takes longer than recording a task.
    static SPARE: Cell<Option<Arc<Graph>>> = const { Cell::new(None) };
}

/// Takes tasks and small graphs as they come, for as long as the program runs.
///
/// They mean what they mean when run one after another, in the order of the calls. They gather in an
/// open batch, which goes to the device when it is full, when a lane could start it, or when anyone
/// waits for, polls or reads something in it. No call is needed to keep work moving or to free
/// events.
///
/// Clones are the same queue, and threads may share it.
///
/// ```
/// use kernweave::prelude::*;
///
/// let device = Device::best()?;
/// let queue = device.queue()?;
/// let (mut x, mut y) = (device.zeros::<u32>(4)?, device.zeros(4)?);
/// for value in 1..=1000 {
///     queue.submit(|| fill(&mut x, value))?;
/// }
/// queue.submit(|| copy(&x, &mut y))?.wait()?;
/// assert_eq!(y.to_vec()?, [1000; 4]);
/// # Ok::<(), kernweave::Error>(())
/// ```
#[derive(Clone)]
pub struct Queue {
    shared: Arc<QueueState>,
    engine: Arc<Lease>,
}

impl Queue {
    pub(crate) fn new(engine: &Arc<Lease>, options: QueueOptions) -> Result<Self> {
        let shared = QueueState::new(&engine.dispatcher, engine.binder.fusing.clone(), options)?;
        Ok(Self { shared: Arc::new(shared), engine: engine.clone() })
    }

    /// Queues the tasks that `body` launches on this thread, after all earlier work on the device
    /// that they conflict with. [`Param`](crate::Param)s count with the values that they have now.
    ///
    /// It does not wait for the tasks. It blocks while [too much is in
    /// flight](QueueOptions::max_in_flight), while another thread reads or writes the same memory,
    /// and while the driver loads a kernel or takes a batch.
    ///
    /// If `body` launches nothing, the handle ends with the work ahead of the queue's earlier
    /// barriers, and fails if that does.
    ///
    /// # Errors
    ///
    /// It fails as [`Device::compile`](crate::Device::compile) and
    /// [`Executable::run`](crate::Executable::run) do. None of the tasks is queued then.
    pub fn submit(&self, body: impl FnOnce()) -> Result<Run> {
        if graph::is_recording() {
            return Err(Error::QueuedWhileRecording);
        }
        let mut spare = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        let graph = Arc::get_mut(&mut spare).expect("a spare is not shared");
        *graph = self.engine.record(std::mem::take(graph), None, body)?;
        if graph.is_empty() {
            return Ok(Run::new(&self.engine, self.submit_nothing()?));
        }
        if self.shared.options.may_fuse() {
            self.engine.fuse_one_shot(graph)?;
        }
        let fallback = Fallback::of(graph);
        let run = self
            .submit_recording(&mut spare)
            .or_else(|error| self.submit_recording(&mut fallback.after(error)?.into()));
        if let Some(graph) = Arc::get_mut(&mut spare)
            && graph.len().max(graph.accesses.len()) <= MAX_SPARE_ACCESSES
        {
            graph.clear();
            _ = SPARE.try_with(|cell| cell.set(Some(spare)));
        }
        run
    }

    fn submit_recording(&self, recording: &mut Arc<Graph>) -> Result<Run> {
        let graph = Arc::get_mut(recording).expect("a recording is not shared");
        self.engine.specialise_one_shot(graph)?;
        lay_out(graph, Terms::BORROWED)?;
        self.submit_graph(recording)
    }

    /// No lane is needed to follow the barriers, so this waits behind nothing else.
    fn submit_nothing(&self) -> Result<Ticket> {
        let (engine, shared) = (&self.engine, &self.shared);
        let submitting = engine.submitter.lock()?;
        let mut pending = engine.submitter.pending.lock();
        // A barrier seals the batch, so only one of these has any.
        let barriers = match pending.open_batch(shared.id) {
            Some(batch) => std::mem::take(&mut batch.barriers),
            None => std::mem::take(&mut shared.gathering.lock().barriers),
        };
        engine.submitter.submit_all_sealed(pending, &submitting);
        let (mut history, tracker) = (shared.history.lock(), engine.tracker.lock());
        Ok(Ticket::After(history.pass_barriers(&barriers, &shared.timelines, &tracker)))
    }

    fn borrow_arena(&self, graph: &Arc<Graph>) -> Result<Option<Borrowed>> {
        if graph.layout.is_none() {
            return Ok(None);
        }
        let footprint = Arc::new(Footprint::of_tasks(graph, 0..graph.len() as u32));
        let borrower = Borrower::Submit { queue: &self.shared };
        let loan = self.engine.memory.borrow_arena(borrower, graph, &footprint)?;
        Ok(loan.map(|loan| Borrowed { loan, footprint }))
    }

    fn submit_graph(&self, graph: &Arc<Graph>) -> Result<Run> {
        let (engine, id) = (&self.engine, self.shared.id);
        let borrowed = self.borrow_arena(graph)?;
        let arena = borrowed.as_ref().map(|it| it.loan.place());
        let bindings = engine.binder.bind(graph, 0..graph.len() as u32, None, arena)?;
        let usage = LazyCell::new(|| Usage::of_graph(graph));
        engine.submitter.check_failures(&usage)?;
        if engine.tracker.failure_behind(&usage, Asker::Program).is_some() {
            // An open batch may be about to write it again.
            drop(engine.submitter.lock_for(&usage)?);
            engine.tracker.check_finished(&usage)?;
        }

        let (mut pending, load) = loop {
            let mut pending = engine.submitter.admit(&usage)?;
            if pending.open_batch(id).is_some() {
                break (pending, None);
            }
            let load = self.shared.load(&engine.tracker.lock());
            if load < self.shared.options.max_in_flight {
                break (pending, Some(load));
            }
            drop(pending);
            self.make_room()?;
        };
        // The pending work is locked, so that a later departure finds these tasks.
        engine.submitter.departures.check(graph, &AtomicU64::new(0))?;
        let mut any_sealed = pending.seal_against(&usage, Some(id));
        let batch = pending.batch_for(id, graph, || OpenBatch::new(&self.shared));
        let ticket = batch.append(graph, bindings, borrowed);
        let (is_idle, mut is_handed_on) = (load == Some(0) && !batch.is_host_bound(), false);
        if is_idle || batch.is_full() {
            pending.seal(id);
            let size = &mut self.shared.gathering.lock().size;
            is_handed_on = !is_idle
                && size.is_host_bound()
                && self.shared.sealed_count.load(Ordering::Relaxed) <= MAX_LEFT_SEALED;
            any_sealed |= !is_handed_on;
            if is_idle {
                size.restart();
            }
        }
        drop(pending);

        if any_sealed {
            engine.submitter.submit_sealed()?;
        } else if is_handed_on {
            engine.dispatcher.alarm.nudge(Urgency::Now);
        }
        if load.is_some() && !is_idle {
            engine.dispatcher.alarm.nudge(Urgency::Soon);
        }
        Ok(Run::new(engine, ticket))
    }

    /// Returns when there may be room. It never waits for one lane alone, which may be the slow one.
    fn make_room(&self) -> Result<()> {
        let (engine, shared) = (&self.engine, &self.shared);
        engine.submitter.submit_sealed()?;
        engine.dispatcher.sweep_over(&shared.timelines)?;
        let tracker = engine.tracker.lock();
        if shared.load(&tracker) < shared.options.max_in_flight {
            return Ok(());
        }
        let busy = || {
            shared.timelines.iter().map(|&lane| tracker.on(lane)).filter(|works| works.len() > 0)
        };
        let blocking = if busy().count() == 1 {
            Blocking::Forever
        } else {
            Blocking::Until(Instant::now() + LONGEST_WAIT_FOR_A_LANE)
        };
        let oldest = busy()
            .max_by_key(ExactSizeIterator::len)
            .and_then(|mut works| works.next())
            .map(|work| work.fence.clone());
        drop(tracker);
        let Some(oldest) = oldest else { return Ok(()) };
        // A device that moves only when asked has now done all that it can, and must not be polled for ever.
        if !engine.dispatcher.has_completed(&oldest, blocking)?
            && engine.driver.info().is_deterministic
        {
            engine.dispatcher.sweep_over(&shared.timelines)?;
            if shared.load(&engine.tracker.lock()) >= shared.options.max_in_flight {
                engine.dispatcher.has_completed(&oldest, Blocking::Forever)?;
            }
        }
        Ok(())
    }

    /// Makes every later task of this queue start after every earlier one has ended, on all lanes.
    ///
    /// Conflicts need no barrier. This is for order that the tasks' accesses do not show.
    ///
    /// # Errors
    ///
    /// The device has faulted or has an error to report, or this thread is recording.
    pub fn barrier(&self) -> Result<()> {
        self.raise_barrier(&[], true)
    }

    /// Makes every later task of this queue start after `runs` have ended, on all lanes. They may be
    /// of any queue or executable of the device. Other earlier tasks are not waited for, unless they
    /// share a batch with one of `runs` or precede it on its lane.
    ///
    /// # Errors
    ///
    /// It fails as [`barrier`](Self::barrier) does, or if a run is of another device.
    pub fn barrier_after<'a>(&self, runs: impl IntoIterator<Item = &'a Run>) -> Result<()> {
        self.raise_barrier(&runs.into_iter().collect::<Vec<_>>(), false)
    }

    fn raise_barrier(&self, runs: &[&Run], after_all: bool) -> Result<()> {
        let engine = &self.engine;
        if runs.iter().any(|run| !Arc::ptr_eq(&run.engine, engine)) {
            return Err(Error::ForeignRun { device: engine.driver.name() });
        }
        engine.tracker.check_can_queue()?;
        let mut pending = engine.submitter.pending.lock();
        let mut any_sealed = pending.seal(self.shared.id);
        runs.iter().for_each(|run| any_sealed |= pending.seal_for(&run.ticket));
        let mut gathering = self.shared.gathering.lock();
        gathering.barriers.after_all |= after_all;
        runs.iter().for_each(|run| gathering.barriers.add(run.ticket.clone()));
        drop((gathering, pending));
        engine.driver.meter.count().barriers += 1;
        let (queue, runs) = (self.shared.id, runs.len());
        tracing::debug!(name: "raised", target: "kernweave::barrier", queue, all = after_all, runs, "raised a barrier");
        if any_sealed {
            engine.submitter.submit_sealed()?;
        }
        Ok(())
    }

    /// Hands the open batch to the driver now. The queue does this by itself; calling it only spares
    /// the delay.
    pub fn flush(&self) {
        _ = self.try_flush();
    }

    fn try_flush(&self) -> Result<()> {
        self.engine.submitter.pending.lock().seal(self.shared.id);
        self.engine.submitter.submit_sealed()
    }

    /// Waits for all of this queue's tasks so far.
    ///
    /// # Errors
    ///
    /// A fault, or the first failure among them. That clears the queue's failures: until then,
    /// whatever touches the memory of a failed batch reports it again. What such a batch was to write
    /// cannot be read until it has been written again.
    pub fn synchronize(&self) -> Result<()> {
        self.try_flush()?;
        let tracker = self.engine.tracker.lock();
        let latest: Vec<_> = self
            .shared
            .timelines
            .iter()
            .filter_map(|&lane| tracker.latest(lane))
            .cloned()
            .collect();
        drop(tracker);
        self.engine.dispatcher.wait_for_all(&latest)?;
        let awaited = self.shared.history.lock().empty_submit.clone();
        Ticket::After(awaited.clone()).has_ended(&self.engine.submitter, Blocking::Forever)?;
        self.engine.tracker.check_usable()?;
        let passed_on = self.shared.history.lock().take_empty_submits_failure(&awaited);
        let is_own = |timeline| self.shared.timelines.contains(&timeline);
        self.engine.submitter.acknowledge_failures(is_own).and(passed_on)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").field("options", &self.shared.options).finish_non_exhaustive()
    }
}
