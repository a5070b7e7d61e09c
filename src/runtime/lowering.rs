//! Turns one run of a schedule into lists of commands.

use std::sync::Arc;

use super::engine::Engine;
use super::events::Event;
use super::ledger::Fence;
use crate::backend::{Command, Handle, Program, Work};
use crate::error::{Error, Result};
use crate::plan::{Action, Batch, Lanes, Schedule, Step, Visibility};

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
}

pub(super) struct Submitted {
    pub end: Arc<Event>,
    /// The lane that signals `end`.
    pub lane: Handle,
    pub resources: Box<dyn Send>,
}

/// Returns `None` for a schedule with nothing to run. After an error, nothing is left running.
///
/// # Safety
///
/// `after` must be all the work in flight that the program conflicts with. The caller must keep the
/// result, and keep conflicting work and the host away, until `end` is signalled.
pub(super) unsafe fn submit(
    engine: &Engine,
    replay: &Arc<Replay>,
    work: &Arc<Work>,
    after: Vec<Fence>,
) -> Result<Option<Submitted>> {
    let (schedule, backend) = (&*replay.schedule, &*engine.backend);
    let Some(last_step) = schedule.steps.last() else { return Ok(None) };
    let end = Arc::new(engine.events.take(Visibility::Host)?);
    let mut events = Vec::new();
    if replay.native.is_none() {
        for &visibility in
            schedule.events.iter().filter(|&&visibility| visibility == Visibility::Device)
        {
            events.push(engine.events.take(visibility)?);
        }
    }

    let keeps_order = !matches!(backend.info().target.lanes, Lanes::OutOfOrder(_));
    let mut begun = vec![false; replay.lanes.len()];
    let lane_of = |step: &Step| if replay.native.is_some() { 0 } else { step.lane as usize };
    let result = schedule.batches.iter().try_for_each(|batch| {
        let lane = lane_of(&schedule.steps[batch.steps.start]);
        let mut commands = Vec::new();
        if !std::mem::replace(&mut begun[lane], true) {
            let needs_wait = |fence: &&Fence| !(keeps_order && fence.lane.is(&replay.lanes[lane]));
            commands.extend(
                after
                    .iter()
                    .filter(needs_wait)
                    .map(|fence| Command::Wait(fence.event.handle.clone())),
            );
        }
        match &replay.native {
            Some(graph) => commands.push(Command::Graph(graph.clone())),
            None => push_steps(&mut commands, schedule, batch, &events),
        }
        commands.extend(batch.completion.map(|_| Command::Complete(end.handle.clone())));
        // SAFETY: each lane begins by waiting for `after`, the schedule orders the rest and puts
        // signals before their waits, and the caller keeps `resources`.
        unsafe { backend.submit(&replay.lanes[lane], commands, work) }
    });

    let resources = Box::new((work.program.clone(), replay.clone(), events, after));
    if let Err(error) = result {
        let drained = replay.lanes.iter().try_for_each(|lane| backend.drain(lane));
        if matches!(drained, Err(Error::Driver { .. })) {
            // The batches that did go out may still be running.
            std::mem::forget((resources, end));
        }
        return Err(drained.err().unwrap_or(error));
    }
    Ok(Some(Submitted { end, lane: replay.lanes[lane_of(last_step)].clone(), resources }))
}

/// `events` are the schedule's device-only events, which come first in its numbering.
fn push_steps(commands: &mut Vec<Command>, schedule: &Schedule, batch: &Batch, events: &[Event]) {
    commands.reserve(batch.steps.len() + 1);
    for step in schedule.steps_of(batch) {
        commands.extend(
            schedule
                .waits_of(step)
                .iter()
                .map(|event| Command::Wait(events[event.index()].handle.clone())),
        );
        commands.push(match step.action {
            Action::Task(task) => Command::Task(task),
            Action::Barrier => Command::Barrier,
        });
        commands
            .extend(step.signal.map(|event| Command::Signal(events[event.index()].handle.clone())));
    }
}
