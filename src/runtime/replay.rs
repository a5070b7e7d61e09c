//! Submits the runs of a compiled plan.

use std::sync::Arc;

use parking_lot::Mutex;

use super::engine::Engine;
use super::events::Event;
use super::ledger::{Fence, InFlight, Mark, Timeline};
use super::list::List;
use super::progress::Urgency;
use super::ring::Ring;
use crate::backend::{Command, EventKind, Handle, Program, Work};
use crate::error::Result;
use crate::graph::Footprint;
use crate::plan::{LaneKind, Schedule};

/// Of one executable. Each holds events and a program, so another waits for the oldest.
const MOST_RUNS_IN_FLIGHT: usize = 1024;

/// What the runs of one plan share.
pub(super) struct Replay {
    schedule: Arc<Schedule>,
    lanes: Vec<(LaneKind, Handle)>,
    form: Form,
}

/// How the schedule reaches the driver.
enum Form {
    /// Command by command, in each run.
    Direct,
    /// As a graph that stands for all of it, on one lane.
    Native(Handle),
    /// As lists that were recorded before.
    Recorded(Mutex<Ring>),
}

impl Replay {
    /// The lanes of `previous` are taken over, to spare making new ones.
    pub fn new(
        engine: &Engine,
        program: &Program,
        schedule: &Arc<Schedule>,
        previous: Option<&Self>,
    ) -> Result<Self> {
        let _span = tracing::debug_span!("instantiate").entered();
        let native = engine.observe(engine.backend.instantiate(program, schedule))?;
        let kinds = if native.is_some() { &[LaneKind::Compute] } else { &schedule.lanes[..] };
        let mut spare = previous.map_or(Vec::new(), |previous| previous.lanes.clone());
        let mut lane = |kind| match spare.iter().position(|&(spare, _)| spare == kind) {
            Some(index) => Ok(spare.remove(index)),
            None => engine.observe(engine.backend.create_lane(kind)).map(|lane| (kind, lane)),
        };
        let mut lanes = kinds.iter().map(|&kind| lane(kind)).collect::<Result<Vec<_>>>()?;
        lanes.extend(spare);
        let form = match native {
            Some(graph) => Form::Native(graph),
            None if engine.backend.info().records_lists => {
                let lane_of = |batch| lanes[schedule.lane_of(batch)].1.clone();
                let mut ring = Ring::new(schedule, schedule.batches.iter().map(lane_of), program);
                ring.prepare(engine, program)?;
                Form::Recorded(Mutex::new(ring))
            }
            None => Form::Direct,
        };
        Ok(Self { schedule: schedule.clone(), lanes, form })
    }

    /// Later runs get a program that differs from the last only in `tasks`. After an error there
    /// must be no later runs.
    pub fn patch(&self, engine: &Engine, program: &Program, tasks: &[u32]) -> Result<()> {
        match &self.form {
            Form::Direct => {}
            Form::Native(graph) => engine.observe(engine.backend.patch(graph, program, tasks))?,
            Form::Recorded(ring) => ring.lock().outdate(tasks),
        }
        Ok(())
    }

    /// Queues one run after the earlier runs of its timeline and all work that it conflicts with.
    pub fn submit(
        self: &Arc<Self>,
        engine: &Engine,
        timeline: Timeline,
        program: &Arc<Program>,
        footprint: &Arc<Footprint>,
    ) -> Result<Mark> {
        let most = match self.form {
            Form::Recorded(_) => Ring::MOST_INSTANCES,
            Form::Direct | Form::Native(_) => MOST_RUNS_IN_FLIGHT,
        };
        let excess =
            engine.ledger.lock().on(timeline).nth_back(most - 1).map(|run| run.fence.clone());
        engine.wait_for_all(excess.as_slice())?;
        engine.check_failures(footprint)?;
        let mut ring = match &self.form {
            Form::Recorded(ring) => Some(ring.lock()),
            Form::Direct | Form::Native(_) => None,
        };
        // Before the turn, because recording takes long and concerns no other thread.
        let recorded = match (&self.form, &mut ring) {
            (Form::Native(graph), _) => Some(std::slice::from_ref(graph)),
            (_, Some(ring)) => Some(ring.prepare(engine, program)?),
            (_, None) => None,
        };
        let turn = engine.take_turn(footprint)?;
        let mark = Mark::next_run(timeline);
        if self.schedule.steps.is_empty() {
            // It has nothing to add to the run before it, and ends with that.
            mark.outcome.settle();
            return Ok(engine
                .ledger
                .lock()
                .latest(timeline)
                .map_or(mark, |fence| fence.mark.clone()));
        }
        let (after, mut upstream) = {
            let ledger = engine.ledger.lock();
            ledger.check_fault()?;
            (ledger.predecessors(footprint, Some(timeline)), ledger.failures_in(footprint))
        };
        upstream.extend(after.iter().map(|fence| fence.mark.outcome.clone()));
        let work =
            Arc::new(Work { program: program.clone(), outcome: mark.outcome.clone(), upstream });
        let mut held = Vec::new();
        // SAFETY: `after` is all that the run conflicts with, and the turn keeps it so until the run
        // is in the ledger, which then holds what it uses.
        let submitted = unsafe { self.submit_lists(engine, &work, recorded, &after, &mut held) };
        let resources = Box::new((program.clone(), self.clone(), held));
        let (event, lane) = match submitted {
            Ok(end) => end,
            Err(error) => {
                let spoiled = ring.as_mut().map(|ring| ring.take_prepared());
                let lanes = self.lanes.iter().map(|(_, lane)| lane);
                return Err(engine.abandon(lanes, (resources, spoiled), error));
            }
        };
        ring.iter_mut().for_each(|ring| ring.lend_prepared(&mark.outcome));
        let fence = Fence { mark: mark.clone(), event, lane: self.lanes[lane].1.clone() };
        engine.track(InFlight {
            fence,
            footprint: footprint.clone(),
            stamps: None,
            _resources: resources,
        });
        drop(turn);
        engine.reclaim_if_due();
        engine.nudge(Urgency::Later);
        Ok(mark)
    }

    /// Returns the event that ends the run, and its lane. `recorded` stands for the steps of each
    /// batch.
    ///
    /// # Safety
    ///
    /// `after` must be all the work in flight that the program conflicts with. The caller must keep
    /// `self`, the program and `held`, and keep conflicting work away, until the run has ended.
    unsafe fn submit_lists(
        &self,
        engine: &Engine,
        work: &Arc<Work>,
        recorded: Option<&[Handle]>,
        after: &[Fence],
        held: &mut Vec<Arc<Event>>,
    ) -> Result<(Arc<Event>, usize)> {
        let schedule = &*self.schedule;
        let mut events = match recorded {
            Some(_) => vec![engine.take_event(EventKind::HostVisible)?],
            None => engine.events_for(schedule)?,
        };
        let (mut lane, mut begun) = (0, vec![false; self.lanes.len()]);
        for (number, batch) in schedule.batches.iter().enumerate() {
            lane = if matches!(self.form, Form::Native(_)) { 0 } else { schedule.lane_of(batch) };
            let mut list = List::new(engine, &self.lanes[lane].1, held);
            if !std::mem::replace(&mut begun[lane], true) {
                after.iter().for_each(|fence| list.follow(fence));
            }
            if let Some(recorded) = recorded {
                list.commands.push(Command::Recorded(recorded[number].clone()));
                list.tasks = batch.completion.map_or(0, |_| work.program.graph.len());
            } else {
                list.push_tasks(schedule, batch, &events)?;
            }
            // A run has one host-visible event, and it is numbered last.
            if batch.completion.is_some() {
                list.complete(&events[events.len() - 1]);
            }
            // SAFETY: each lane begins by following `after`, the schedule orders the rest and puts
            // signals before their waits, and the caller keeps what the list uses.
            unsafe { list.submit(work) }?;
        }
        Ok((events.swap_remove(events.len() - 1), lane))
    }
}
