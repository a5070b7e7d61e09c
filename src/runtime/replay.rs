//! Submits the runs of a compiled plan.

use std::sync::Arc;

use super::engine::Engine;
use super::events::Event;
use super::ledger::{Fence, InFlight, Mark, Timeline};
use super::list::List;
use super::progress::Urgency;
use crate::backend::{Command, EventKind, Handle, Program, Work};
use crate::error::Result;
use crate::graph::Footprint;
use crate::plan::Schedule;

/// Of one executable. Each holds events and a program, so another waits for the oldest.
const MOST_RUNS_IN_FLIGHT: usize = 1024;

/// What the runs of one plan share.
pub(super) struct Replay {
    pub schedule: Arc<Schedule>,
    pub lanes: Vec<Handle>,
    /// Stands for the whole schedule, on one lane.
    pub native: Option<Handle>,
}

impl Replay {
    /// `lanes` are taken over from an earlier replay, to spare making new ones.
    pub fn new(
        engine: &Engine,
        program: &Program,
        schedule: &Arc<Schedule>,
        lanes: &[Handle],
    ) -> Result<Self> {
        let _span = tracing::debug_span!("instantiate").entered();
        let native = engine.observe(engine.backend.instantiate(program, schedule))?;
        let mut lanes = lanes.to_vec();
        while lanes.len() < if native.is_some() { 1 } else { schedule.lane_count } {
            lanes.push(engine.observe(engine.backend.create_lane())?);
        }
        Ok(Self { schedule: schedule.clone(), lanes, native })
    }

    /// Queues one run after the earlier runs of its timeline and all work that it conflicts with.
    pub fn submit(
        self: &Arc<Self>,
        engine: &Engine,
        timeline: Timeline,
        program: &Arc<Program>,
        footprint: &Arc<Footprint>,
    ) -> Result<Mark> {
        let excess = engine
            .ledger
            .lock()
            .on(timeline)
            .nth_back(MOST_RUNS_IN_FLIGHT - 1)
            .map(|run| run.fence.clone());
        engine.wait_for_all(excess.as_slice())?;
        engine.check_failures(footprint)?;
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
        let submitted = unsafe { self.submit_lists(engine, &work, &after, &mut held) };
        let resources = Box::new((program.clone(), self.clone(), held));
        let (event, lane) = match submitted {
            Ok(end) => end,
            Err(error) => return Err(engine.abandon(self.lanes.iter(), resources, error)),
        };
        let fence = Fence { mark: mark.clone(), event, lane: self.lanes[lane].clone() };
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

    /// Returns the event that ends the run, and its lane.
    ///
    /// # Safety
    ///
    /// `after` must be all the work in flight that the program conflicts with. The caller must keep
    /// `self`, the program and `held`, and keep conflicting work away, until the run has ended.
    unsafe fn submit_lists(
        &self,
        engine: &Engine,
        work: &Arc<Work>,
        after: &[Fence],
        held: &mut Vec<Arc<Event>>,
    ) -> Result<(Arc<Event>, usize)> {
        let schedule = &*self.schedule;
        let mut events = match self.native {
            Some(_) => vec![engine.take_event(EventKind::HostVisible)?],
            None => engine.events_for(schedule)?,
        };
        let (mut lane, mut begun) = (0, vec![false; self.lanes.len()]);
        for batch in &schedule.batches {
            lane = if self.native.is_some() {
                0
            } else {
                schedule.steps[batch.steps.start].lane as usize
            };
            let mut list = List::new(engine, &self.lanes[lane], held);
            if !std::mem::replace(&mut begun[lane], true) {
                after.iter().for_each(|fence| list.follow(fence));
            }
            if let Some(graph) = &self.native {
                list.commands.push(Command::Graph(graph.clone()));
                list.tasks = work.program.graph.len();
            } else {
                list.push_steps(schedule, batch, &events, |list, task| {
                    list.commands.push(Command::Task(task));
                    Ok(())
                })?;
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
