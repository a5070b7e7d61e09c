//! Work and memory that the device shares with the rest of the program.
//!
//! Foreign work enters the tracker as a batch with no task, on a lane that waits for it. Whatever conflicts
//! with its footprint then follows it, as it follows any other work.

use std::any::Any;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::backend::{Backend, EventKind, Handle, Memory, Outcome, Priority, Program, Watch, Work};
use crate::error::{Error, Result};
use crate::graph::{Description, Element, Mode, Span, Storage};
use crate::plan::LaneKind;
use crate::runtime::api::{Buffer, Device, Run};
use crate::runtime::device::{Allocation, Mark, Timeline};
use crate::runtime::engine::Engine;
use crate::runtime::executable::Executable;
use crate::runtime::submit::{Hold, List, Submission, Ticket, Urgency};
use crate::runtime::track::{Fence, InFlight, Usage};
use crate::sync::Mutex;
use crate::telemetry::SavedSubscriber;

/// A range that foreign work uses.
pub(crate) struct Part {
    pub storage: Arc<Storage>,
    pub address: u64,
    pub bytes: usize,
    usage: Usage,
}

impl Part {
    fn new(storage: Arc<Storage>, base: u64, bytes: Range<usize>, writes: bool) -> Self {
        let mode = if writes { Mode::READ | Mode::WRITE } else { Mode::READ };
        let usage = Usage::of_range(storage.clone(), bytes.clone(), mode);
        Self { storage, address: base + bytes.start as u64, bytes: bytes.len(), usage }
    }
}

/// Makes foreign work wait for signals that have reached the driver.
pub(crate) trait Follower: Fn(&[&Handle]) -> Result<()> {}
impl<F: Fn(&[&Handle]) -> Result<()>> Follower for F {}

/// A way in and out of a device for one series of foreign work.
pub(crate) struct Port {
    pub device: Device,
    /// The caller makes it wait for the foreign work, and then calls [`Self::enter`].
    pub lane: Handle,
    timeline: Timeline,
    /// The work that foreign work has followed, oldest first. Its buffers may be gone, and then no later use
    /// of them can report its failure.
    followed: Mutex<VecDeque<Arc<Outcome>>>,
}

/// While it lives, work that conflicts with its parts is refused.
pub(crate) struct Loan {
    _holds: Vec<Hold>,
    /// The work that the foreign work follows, and so fails with.
    pub upstream: Vec<Arc<Outcome>>,
}

impl Device {
    /// `needed` says what kind of device has such a back end.
    pub(crate) fn backend_as<B: Backend>(&self, needed: &'static str) -> Result<&B> {
        let backend: &dyn Any = &*self.engine.driver.backend;
        let unsuitable = || Error::UnsuitableDevice { device: self.name().to_owned(), needed };
        backend.downcast_ref().ok_or_else(unsuitable)
    }

    /// A buffer of the device that has some of these addresses.
    pub(crate) fn buffer_within(&self, addresses: Range<u64>) -> Result<Option<Arc<Storage>>> {
        let engine = &self.engine;
        let find = || {
            Storage::all().into_iter().find(|storage| {
                Arc::ptr_eq(&storage.owner, &engine.driver.owner)
                    && Allocation::of(storage).is_some_and(
                        |Allocation { memory, has_departed, .. }| {
                            let end = memory.address + memory.bytes as u64;
                            !has_departed.load(Ordering::SeqCst)
                                && addresses.start.max(memory.address) < addresses.end.min(end)
                        },
                    )
            })
        };
        if find().is_none() {
            return Ok(None);
        }
        // Work in flight may hold a buffer that the program has already dropped.
        engine.submitter.finish()?;
        Ok(find())
    }

    /// The result of a driver call, of which the device has to hear if it is a fault.
    pub(crate) fn observe<T>(&self, result: Result<T>) -> Result<T> {
        self.engine.tracker.observe(result)
    }
}

impl<T> Buffer<T> {
    pub(crate) fn memory(&self) -> &Memory {
        &Allocation::of(&self.storage).expect("a buffer is not scratch").memory
    }
}

impl Port {
    pub fn open(device: &Device) -> Result<Self> {
        Ok(Self {
            lane: device.engine.dispatcher.create_lane(LaneKind::Compute, Priority::Normal)?,
            device: device.clone(),
            timeline: Timeline::unique(),
            followed: Mutex::default(),
        })
    }

    /// Refuses what queueing work would. It also reports the failure of work that foreign work has followed.
    pub fn check_usable(&self) -> Result<()> {
        let engine = &self.device.engine;
        engine.tracker.check_can_queue()?;
        loop {
            let ended = self.followed.lock().pop_front_if(|outcome| outcome.is_settled());
            match ended {
                Some(outcome) if outcome.has_unreported_failure() => {
                    engine.submitter.report(&[outcome])?
                }
                Some(_) => {}
                None => return Ok(()),
            }
        }
    }

    /// A buffer of memory that the device did not allocate.
    pub fn buffer<T: Element>(
        &self,
        description: Description,
        memory: Memory,
    ) -> Result<Buffer<T>> {
        Buffer::described(&self.device.engine, description, memory)
    }

    pub fn part(&self, span: Span, writes: bool) -> Result<Part> {
        let storage = span.resolve()?;
        let Some(allocation) = Allocation::of(&storage) else {
            return Err(Error::ScratchMisused { task: None, buffer: storage.name() });
        };
        if !Arc::ptr_eq(&storage.owner, &self.device.engine.driver.owner) {
            let problem =
                format!("it belongs to another `Device` than this {}", self.device.name());
            return Err(Error::UnshareableMemory { buffer: storage.name(), problem });
        }
        let (base, size) = (allocation.memory.address, storage.description.element_size);
        Ok(Part::new(storage, base, span.range().start * size..span.range().end * size, writes))
    }

    /// Reports failed work that left one of the parts unfinished, or that a writer has not heard of.
    pub fn check_failures(&self, parts: &[Part]) -> Result<()> {
        parts
            .iter()
            .try_for_each(|part| self.device.engine.submitter.check_outside_access(&part.usage))
    }

    /// Submits the work that is queued on the parts, which foreign work that enters later must not delay.
    pub fn flush(&self, parts: &[Part]) -> Result<()> {
        parts
            .iter()
            .try_for_each(|part| self.device.engine.submitter.lock_for(&part.usage).map(drop))
    }

    /// Makes later work that conflicts with the parts follow what the lane has waited for, and keeps
    /// their memory until that has ended. That must have followed `upstream`, and fails with it.
    pub fn enter(&self, parts: &[Part], upstream: &[Arc<Outcome>]) -> Result<Run> {
        let engine = &self.device.engine;
        let end = engine.dispatcher.take_event(EventKind::HostVisible)?;
        let (submitting, program) = (engine.submitter.lock()?, Arc::new(Program::default()));
        let next = |usage: &Usage| {
            let mark = Mark::next_on(self.timeline);
            // A part that is only read is not left unfinished.
            let upstream = if usage.accesses.may_write() { upstream } else { &[] }.to_vec();
            mark.outcome.watch(Watch { awaited: upstream.clone(), ..Watch::default() });
            (Work::new(program.clone(), mark.outcome.clone(), upstream), mark)
        };
        let mut usages = parts.iter().map(|part| part.usage.clone());
        let usage = usages.next().unwrap_or_else(Usage::of_nothing);
        let (work, mut mark) = next(&usage);
        let submission =
            Submission::new(&engine.dispatcher, std::slice::from_ref(&self.lane), work, ());
        let write = |list: &mut List<'_>| {
            list.complete(end.clone());
            Ok(())
        };
        // Traces have heard of no such batch.
        let (entry, subscriber) = ((mark.clone(), usage), SavedSubscriber::default());
        // SAFETY: the list has no task and no wait.
        unsafe { submission.track(entry, subscriber, |lists| lists.submit(&self.lane, write)) }?;
        // The other parts end with the same event.
        for usage in usages {
            let work;
            (work, mark) = next(&usage);
            let fence = Fence { mark: mark.clone(), event: end.clone(), lane: self.lane.clone() };
            engine.dispatcher.track(InFlight::new(fence, usage, Arc::new(work)));
        }
        drop(submitting);
        engine.dispatcher.reclaim_if_due();
        engine.dispatcher.alarm.nudge(Urgency::Later);
        Ok(Run::new(engine, Ticket::Whole(mark)))
    }

    /// Queues a run that also follows what the lane has waited for.
    pub fn run(&self, executable: &mut Executable) -> Result<Run> {
        self.check_own(&executable.engine)?;
        let marks = self.enter(&[], &[])?.ticket.marks().unwrap_or_default();
        executable.run_after(marks.first())
    }

    fn check_own(&self, engine: &Engine) -> Result<()> {
        if engine.driver.id == self.device.engine.driver.id {
            return Ok(());
        }
        Err(Error::ForeignRun { device: self.device.name().to_owned() })
    }

    /// Makes foreign work follow the run.
    pub fn lead(&self, run: &Run, follower: impl Follower) -> Result<()> {
        let engine = &self.device.engine;
        self.check_own(&run.engine)?;
        let marks = run.ticket.submitted_marks(&engine.submitter)?;
        self.hand_over(
            marks.iter().filter_map(|mark| engine.tracker.fence(mark)).collect(),
            follower,
        )
    }

    /// Makes foreign work follow all that conflicts with the parts, and keeps later such work away.
    pub fn lend(&self, parts: &[Part], follower: impl Follower) -> Result<Loan> {
        let submitter = &self.device.engine.submitter;
        let hold = |part: &Part| submitter.begin_hold(&part.usage, Some(part.storage.clone()));
        let (_holds, after): (_, Vec<_>) = parts.iter().map(hold).collect::<Result<_>>()?;
        self.check_failures(parts)?;
        let upstream = after.iter().flatten().map(|fence| fence.mark.outcome.clone()).collect();
        self.hand_over(after.concat(), follower).map(|()| Loan { _holds, upstream })
    }

    /// Refuses all later work on the parts' buffers, and has foreign work follow the earlier. Where
    /// that cannot be arranged, it waits for that work.
    pub fn give_up(&self, parts: &[Part], follower: impl Follower) {
        let engine = &self.device.engine;
        parts.iter().for_each(|part| engine.submitter.departures.note(&part.storage));
        let followed = self.flush(parts).and_then(|()| {
            let tracker = engine.tracker.lock();
            let after = parts.iter().flat_map(|part| tracker.predecessors(&part.usage, &[]));
            let after = after.collect();
            drop(tracker);
            self.hand_over(after, follower)
        });
        if engine.tracker.defer(followed).is_none() {
            engine.tracker.defer(engine.submitter.finish());
        }
        let tracker = engine.tracker.lock();
        let failed = Vec::from_iter(
            parts.iter().flat_map(|part| tracker.failures.against(&part.usage.footprint)),
        );
        drop(tracker);
        failed.into_iter().for_each(|outcome| self.followed.lock().push_front(outcome));
    }

    fn hand_over(&self, mut fences: Vec<Fence>, follower: impl Follower) -> Result<()> {
        fences.sort_by_key(|fence| fence.mark.position());
        fences.dedup_by_key(|fence| fence.event.handle.id());
        let signals = Vec::from_iter(fences.iter().map(|fence| &fence.event.handle));
        for signal in &signals {
            self.device
                .observe(self.device.engine.dispatcher.executor.await_release(signal, None))?;
        }
        self.device.observe(follower(&signals))?;
        self.followed.lock().extend(fences.iter().map(|fence| fence.mark.outcome.clone()));
        Ok(())
    }
}
