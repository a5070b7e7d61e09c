//! Hands a planned batch to the driver, in order with all that is in flight.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use super::barrier::Requested;
use super::history::{History, point_of};
use super::options::EventMode;
use super::placement;
use super::scratch::{BatchArenas, Borrowed};
use super::state::QueueState;
use crate::backend::{Command, EventKind, Leeway, Outcome, Program, Threads, Watch, Work};
use crate::check::stream::Op;
use crate::check::{Violation, invalid_plan};
use crate::error::Result;
use crate::plan::{Plan, Visibility};
use crate::runtime::bind::{Binder, Reporter};
use crate::runtime::device::{Event, Mark};
use crate::runtime::submit::{
    Dispatcher, List, Lists, Receipt, Submission, Submitted, SubmittedBatch,
};
use crate::runtime::track::{Asker, Fence, Usage};
use crate::telemetry::plan::{Setting, Stretch};
use crate::telemetry::work::Label;
use crate::telemetry::{self, SavedSubscriber};

/// Cut into a batch for each lane, or more where lanes wait for one another.
pub(super) struct PlannedBatch {
    pub queue: Arc<QueueState>,
    pub program: Arc<Program>,
    pub plan: Plan,
    /// Each batch has one.
    pub usages: Vec<Usage>,
    pub authors: Threads,
    pub arenas: Arc<BatchArenas>,
    pub barriers: Requested,
    pub receipt: Arc<Receipt>,
    pub violation: Option<Violation>,
    pub subscriber: SavedSubscriber,
}

/// One planned batch on its way to the driver.
struct BatchSubmission<'a> {
    dispatcher: &'a Dispatcher,
    binder: &'a Binder,
    planned: &'a PlannedBatch,
    history: &'a mut History,
    /// Each batch's arenas, and the part of `after` that only those have added.
    arenas: Vec<(Vec<&'a Borrowed>, Range<usize>)>,
    /// Each batch's lane, and the work in flight that it must follow.
    lanes: Vec<usize>,
    after: Vec<Vec<Fence>>,
    /// Each of the schedule's events, and the outcome of the batch that signals it.
    events: Vec<Arc<Event>>,
    signallers: Vec<Option<Arc<Outcome>>>,
    submitted: Submitted,
}

impl PlannedBatch {
    pub fn submit(&self, dispatcher: &Dispatcher, binder: &Binder) {
        let (queue, plan) = (self.queue.id, self.plan.id);
        let _span = tracing::debug_span!(target: "kernweave::run", "submit", queue, plan).entered();
        binder.fusing.load_compiled(&|| dispatcher.has_run_dry());
        let mut history = self.queue.history.lock();
        let mut submission = BatchSubmission::prepare(dispatcher, binder, self, &mut history);
        submission.submit_or_fail();
        let submitted = submission.submitted;
        self.receipt.get_or_init(|| submitted);
    }
}

impl<'a> BatchSubmission<'a> {
    fn prepare(
        dispatcher: &'a Dispatcher,
        binder: &'a Binder,
        planned: &'a PlannedBatch,
        history: &'a mut History,
    ) -> Self {
        let (queue, schedule, task_count) =
            (&*planned.queue, &*planned.plan.schedule, planned.program.graph.len());
        let tracker = dispatcher.tracker.lock();
        // The checker knows of no order among the queue's lanes that leads through other work.
        let mut after: Vec<_> = planned
            .usages
            .iter()
            .map(|usage| tracker.predecessors(usage, &queue.timelines))
            .collect();
        let arenas = Vec::from_iter(after.iter_mut().enumerate().map(|(batch, after)| {
            let arenas = planned.arenas.used_by(&planned.program.graph, schedule, batch);
            let conflicts = after.len();
            arenas.iter().for_each(|arena| arena.loan.users(&tracker, after));
            (arenas, conflicts..after.len())
        }));
        let loads: Vec<_> = queue.timelines.iter().map(|&lane| tracker.on(lane).len()).collect();
        let placed = placement::place(schedule, &after, queue, &loads);
        let barrier = history.raise(&planned.barriers, &queue.timelines, &tracker);
        drop(tracker);
        after.iter_mut().for_each(|after| after.extend_from_slice(&barrier));

        let stretch = Stretch {
            queue: queue.id,
            first_task: history.tasks_so_far,
            after_barrier: history.barrier_name.take(),
            lanes: &placed,
        };
        history.tasks_so_far += task_count as u64;
        let device = Some((dispatcher.driver.id, dispatcher.driver.info()));
        telemetry::plan::describe(
            &planned.plan,
            &[],
            Setting { device, executable: None, stretch: Some(stretch) },
        );

        let lanes: Vec<_> =
            schedule.batches.iter().map(|batch| placed[schedule.lane_of(batch)]).collect();
        let batches = lanes
            .iter()
            .map(|&lane| SubmittedBatch {
                mark: Mark::next_batch(queue.timelines[lane], &planned.authors),
                stamps: None,
            })
            .collect();
        let batch_of = schedule.batch_by_task(task_count);
        let mode = queue.options.events;
        let task_events = (0..task_count)
            .take_while(|_| mode != EventMode::BatchEnd)
            .map(|_| Weak::new())
            .collect();
        let proxies = (mode == EventMode::OnDemand).then(|| queue.proxies.clone());
        let submitted = Submitted { batches, batch_of, task_events, proxies };
        Self {
            dispatcher,
            binder,
            planned,
            history,
            arenas,
            lanes,
            after,
            events: Vec::new(),
            signallers: vec![None; schedule.events.len()],
            submitted,
        }
    }

    fn outcome(&self, batch: usize) -> &Arc<Outcome> {
        &self.submitted.batches[batch].mark.outcome
    }

    /// Returns what the batch waits for and fails with. It takes nothing from an arena's earlier users.
    fn awaited(&self, batch: usize) -> impl Iterator<Item = &Fence> {
        let (after, (_, of_arenas)) = (&self.after[batch], &self.arenas[batch]);
        after[..of_arenas.start].iter().chain(&after[of_arenas.end..])
    }

    fn submit_or_fail(&mut self) {
        let mut next = 0;
        let result = self.take_events().and_then(|()| {
            while next < self.lanes.len() {
                self.submit_batch(next)?;
                next += 1;
            }
            Ok(())
        });
        let Err(error) = result else { return };
        // The rest may wait for events that will never be signalled, so none of it can run.
        self.outcome(next).fail(error);
        let mut tracker = self.dispatcher.tracker.lock();
        for batch in next..self.lanes.len() {
            self.outcome(batch).inherit(std::slice::from_ref(self.outcome(next)));
            tracker.give_up_on(&self.submitted.batches[batch].mark, &self.planned.usages[batch]);
        }
        self.history.forget_lanes();
    }

    fn take_events(&mut self) -> Result<()> {
        if let Some(violation) = &self.planned.violation {
            return Err(invalid_plan(violation));
        }
        self.dispatcher.tracker.lock().check_fault()?;
        let PlannedBatch { queue, program, plan, .. } = self.planned;
        self.binder.attach(&program.graph, &program.bindings, Reporter::Batch)?;
        self.binder.bind_bodies(program, &plan.bodies, None, queue.options.priority)?;
        telemetry::body::describe(
            plan,
            program,
            (self.dispatcher.driver.id, self.dispatcher.driver.info()),
        );
        self.events = self.dispatcher.events_for(&self.planned.plan.schedule)?;
        Ok(())
    }

    /// The outcomes that the batch fails with. Its lane's last batch is among them, so that the
    /// latest conflict on a timeline speaks for the earlier ones.
    fn upstream(&self, number: usize) -> Vec<Arc<Outcome>> {
        let (schedule, tracker) = (&self.planned.plan.schedule, self.dispatcher.tracker.lock());
        let own = tracker.latest(self.submitted.batches[number].mark.timeline);
        let in_flight = self.awaited(number).chain(own).map(|fence| fence.mark.outcome.clone());
        let waits = schedule
            .steps_of(&schedule.batches[number])
            .iter()
            .flat_map(|step| schedule.waits_of(step));
        let siblings = waits.filter_map(|event| self.signallers[event.index()].clone());
        let ended = tracker
            .failures
            .against(&self.planned.usages[number].footprint)
            .into_iter()
            .chain(self.history.barrier.failed.iter().map(|mark| mark.outcome.clone()));
        in_flight.chain(siblings).chain(ended).collect()
    }

    /// A sibling that the batch waits for may still be running, but reports in the same slot. So what
    /// counts is the work that the sibling waited for.
    fn watch(&self, number: usize, work: &Work) -> Watch {
        let (program, timeline) =
            (&self.planned.program, self.submitted.batches[number].mark.timeline);
        let is_sibling = |outcome: &&Arc<Outcome>| {
            (0..number).any(|other| Arc::ptr_eq(self.outcome(other), outcome))
        };
        let preceding =
            self.dispatcher.tracker.lock().latest(timeline).map(|fence| fence.mark.outcome.clone());
        let mut awaited =
            Vec::from_iter(self.awaited(number).map(|fence| fence.mark.outcome.clone()));
        for sibling in work.upstream.iter().filter(is_sibling) {
            awaited.extend(sibling.awaited());
        }
        awaited.sort_by_key(|outcome| outcome.queued_at());
        awaited.dedup_by_key(|outcome| outcome.queued_at());
        // Work that has ended since the batch began to be submitted is no longer found elsewhere.
        awaited.extend(work.upstream.iter().filter(|outcome| outcome.is_settled()).cloned());
        let claim = program.bindings.report.get().map(|report| report.share(&program.graph));
        Watch { claim, awaited, preceding }
    }

    fn submit_batch(&mut self, number: usize) -> Result<()> {
        let (dispatcher, PlannedBatch { queue, program, plan, usages, subscriber, .. }) =
            (self.dispatcher, self.planned);
        let schedule = &*plan.schedule;
        let (batch, lane, mark) = (
            &schedule.batches[number],
            self.lanes[number],
            self.submitted.batches[number].mark.clone(),
        );
        let barriers = self.history.ahead_of_barriers().map(|mark| mark.outcome.clone());
        let mut work = Work::new(program.clone(), mark.outcome.clone(), self.upstream(number));
        (work.leeway, work.may_tile) = (Leeway::After(barriers.collect()), schedule.may_tile);
        mark.outcome.inherit(&work.upstream);
        mark.outcome.peek()?;
        dispatcher
            .tracker
            .failure_behind(&&usages[number], Asker::Device)
            .map_or(Ok(()), |it| it.peek())?;

        let handle = queue.lane(dispatcher, lane)?;
        let resources = (batch.fused.clone(), self.planned.arenas.clone());
        let mut submission =
            Submission::new(dispatcher, std::slice::from_ref(handle), work, resources);
        let label = Label { work: mark.position(), plan: plan.id, run: None };
        let tasks = (&*program.graph, || schedule.tasks_of(batch));
        dispatcher.tracker.explain_waits(
            label,
            &self.after[number],
            tasks,
            "a barrier stands between them",
        );
        let traced_as = telemetry::work::wants_timing(plan.id).then_some(label);
        let is_timed = queue.options.timing || traced_as.is_some();
        if is_timed {
            submission.time_tasks(traced_as)?;
        }
        submission.watch(|work| self.watch(number, work));
        let write = |lists: &mut Lists<'_, '_, _>| {
            lists.submit(handle, |list| self.write_list(number, is_timed, list))?;
            let tasks = || schedule.tasks_of(batch).count();
            label.submitted(number, lane, tasks, true, &*dispatcher.driver.backend);
            if is_timed {
                label.timed(batch);
            }
            Ok(())
        };
        // SAFETY: the list follows all work in flight that it conflicts with, the schedule orders it
        // with its siblings, and the submission lock is held throughout.
        let stamps =
            unsafe { submission.track((mark, usages[number].clone()), subscriber.clone(), write) }?;
        let submitted = &mut self.submitted.batches[number];
        submitted.stamps = stamps.filter(|_| queue.options.timing);
        for event in schedule.steps_of(batch).iter().filter_map(|step| step.signal) {
            self.signallers[event.index()] = Some(submitted.mark.outcome.clone());
        }
        self.arenas[number]
            .0
            .iter()
            .for_each(|it| it.loan.add_batch(&submitted.mark, &it.footprint));
        Ok(())
    }

    fn write_list(&mut self, number: usize, is_timed: bool, list: &mut List<'_>) -> Result<()> {
        let (schedule, lane) = (&*self.planned.plan.schedule, self.lanes[number]);
        let batch = &schedule.batches[number];
        self.history.new_waits(lane, &self.after[number]).for_each(|fence| list.follow(fence));
        let launch = |list: &mut List<'_>, task| {
            list.launch(task, lane)?;
            let (kind, visibility) = match self.planned.queue.options.events {
                EventMode::BatchEnd => return Ok(()),
                EventMode::EveryTask => (EventKind::HostVisible, Visibility::Host),
                EventMode::OnDemand => (EventKind::DeviceOnly, Visibility::Device),
            };
            let event = self.dispatcher.take_event(kind)?;
            list.signal(&event, visibility);
            self.submitted.task_events[task as usize] = Arc::downgrade(&event);
            Ok(())
        };
        match batch.fused.as_ref().filter(|_| !is_timed) {
            Some(fused) => list.push_launches(schedule, batch, fused, &self.events),
            None => list.push_steps(schedule, batch, &self.events, launch)?,
        }
        let end = batch.completion.expect("each batch of a queue has one");
        list.complete(self.events[end.index()].clone());
        self.check(number, &list.commands)
    }

    fn check(&mut self, number: usize, commands: &[Command]) -> Result<()> {
        let Some(checker) = &mut self.history.checker else { return Ok(()) };
        let tracker = self.dispatcher.tracker.lock();
        tracker.check_fault()?;
        for (lane, &timeline) in self.planned.queue.timelines.iter().enumerate() {
            checker.observe(lane, tracker.on(timeline).len());
        }
        checker.observe_ended(|point| tracker.has_retired(point.timeline, point.position));
        drop(tracker);
        let op = |command: &Command| match command {
            Command::Wait(event) => Some(Op::Wait(event.id())),
            Command::Task(task) | Command::Timed(task, _) => Some(Op::Task(*task)),
            Command::Barrier => Some(Op::Barrier),
            Command::Signal(event) => Some(Op::Signal(event.id())),
            Command::Complete(event) => Some(Op::Complete(event.id())),
            Command::Reset(_)
            | Command::Fused(..)
            | Command::Store(..)
            | Command::Recorded(_)
            | Command::TimedGraph(..) => None,
        };
        let (mut ops, mut ends) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for fence in &self.after[number] {
            ends.entry(fence.event.handle.id()).or_default().push(&fence.mark);
        }
        for command in commands {
            ops.extend(op(command));
            if let Command::Wait(event) = command {
                let ended = ends.get(&event.id()).into_iter().flatten();
                ops.extend(
                    ended.map(|mark| Op::Follow(point_of(mark, &self.planned.queue.timelines))),
                );
            }
            // The plan's own check has proven the order within the launch.
            if let Command::Fused(fused, launch) = command {
                let assignments = fused.assignments_of(&fused.launches[*launch as usize]);
                ops.extend(assignments.iter().map(|assignment| Op::Task(assignment.task)));
            }
        }
        // Work that has completed since it was looked up counts as foreign too.
        let is_foreign =
            |event: usize| {
                let has_completed = |signaller: &Option<Arc<Outcome>>| {
                    signaller.as_ref().is_some_and(|outcome| outcome.is_settled())
                };
                ends.contains_key(&event)
                    || self.events.iter().zip(&self.signallers).any(|(own, signaller)| {
                        own.handle.id() == event && has_completed(signaller)
                    })
            };
        checker
            .batch(self.lanes[number], &ops, &self.planned.program.graph, is_foreign)
            .map_err(|violation| invalid_plan(&violation))
    }
}
