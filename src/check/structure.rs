//! The rules that need no search: tasks, batches and events are well formed.
//!
//! A schedule that keeps them cannot deadlock, because running its steps one by one in the order of
//! submission never meets a wait whose signal is still to come.

use std::collections::HashMap;

use super::Violation;
use crate::graph::{Graph, Operation};
use crate::plan::{Action, EventId, LaneKind, Lanes, Schedule, Start, Step, Target, Visibility};

pub(super) fn check(graph: &Graph, schedule: &Schedule, target: &Target) -> Result<(), Violation> {
    check_batches(schedule, target)?;
    check_tasks(graph, schedule)?;
    check_copy_lanes(graph, schedule)?;
    check_pdl(graph, schedule, target)?;
    check_events(schedule)
}

fn check_batches(schedule: &Schedule, target: &Target) -> Result<(), Violation> {
    let lanes_of = |wanted| schedule.lanes.iter().filter(|&&kind| kind == wanted).count();
    let used = [LaneKind::Compute, LaneKind::Copy, LaneKind::Host].map(lanes_of);
    let mut next_step = 0;
    for (number, batch) in schedule.batches.iter().enumerate() {
        let illegal = |problem| Err(Violation::IllegalBatch { batch: number, problem });
        let Some(steps @ [first, ..]) = schedule.steps.get(batch.steps.clone()) else {
            return illegal("has no steps");
        };
        if std::mem::replace(&mut next_step, batch.steps.end) != batch.steps.start {
            return illegal("does not start where the one before it ends");
        }
        let compute_lanes = match target.lanes {
            Lanes::NativeGraph => usize::MAX,
            _ if steps.iter().any(|step| step.lane != first.lane) => {
                return illegal("spans several lanes");
            }
            Lanes::InOrder(available) | Lanes::OutOfOrder(available) => available,
        };
        if used
            .iter()
            .zip([compute_lanes, target.copy_lanes, Target::HOST_LANES])
            .any(|(&used, most)| used > most)
            || steps.iter().any(|step| step.lane as usize >= schedule.lanes.len())
        {
            return illegal("uses a lane that does not exist");
        }
    }
    if next_step != schedule.steps.len() {
        return Err(Violation::IllegalBatch {
            batch: schedule.batches.len(),
            problem: "is missing",
        });
    }
    Ok(())
}

fn check_tasks(graph: &Graph, schedule: &Schedule) -> Result<(), Violation> {
    let mut times = vec![0; graph.len()];
    for step in &schedule.steps {
        if let Action::Task(task) = step.action {
            let index = task as usize;
            *times.get_mut(index).ok_or(Violation::NotScheduledOnce { index, times: 1 })? += 1;
        }
    }
    match times.iter().position(|&times| times != 1) {
        Some(index) => Err(Violation::NotScheduledOnce { index, times: times[index] }),
        None => Ok(()),
    }
}

fn check_copy_lanes(graph: &Graph, schedule: &Schedule) -> Result<(), Violation> {
    let is_misplaced = |step: &Step| {
        schedule.lanes[step.lane as usize] == LaneKind::Copy
            && matches!(step.action, Action::Task(task) if graph.tasks[task as usize].operation != Operation::Copy)
    };
    match schedule
        .batches
        .iter()
        .position(|batch| schedule.steps_of(batch).iter().any(is_misplaced))
    {
        Some(batch) => {
            Err(Violation::IllegalBatch { batch, problem: "has more than copies on a copy lane" })
        }
        None => Ok(()),
    }
}

/// With PDL, a kernel's own wait covers the kernels of its batch that it follows, and nothing else.
fn check_pdl(graph: &Graph, schedule: &Schedule, target: &Target) -> Result<(), Violation> {
    // A lane's latest step and an event's signaller have their batch here if they are kernels.
    let (mut tails, mut signallers) = (vec![None; schedule.lanes.len()], HashMap::new());
    for (number, batch) in schedule.batches.iter().enumerate() {
        for step in schedule.steps_of(batch) {
            let task = if let Action::Task(task) = step.action {
                graph.tasks.get(task as usize)
            } else {
                None
            };
            let kernel = task.filter(|it| matches!(it.operation, Operation::Kernel(_)));
            let tail = tails[step.lane as usize].replace(kernel.map(|_| number));
            if step.start != Start::Ordinary {
                let waited =
                    schedule.waits_of(step).iter().map(|it| signallers.get(&it.index()).copied());
                let parents = Vec::from_iter(tail.into_iter().chain(waited));
                let can_be_early = kernel.is_some_and(|it| !graph.uses_variable(it))
                    && !parents.is_empty()
                    && parents.iter().all(|&it| it == Some(number))
                    && (step.waits.is_empty() || target.lanes == Lanes::NativeGraph);
                if !can_be_early {
                    let problem = "launches early a step that is not a kernel after just kernels";
                    return Err(Violation::IllegalBatch { batch: number, problem });
                }
            }
            signallers.extend(step.signal.zip(kernel).map(|(event, _)| (event.index(), number)));
        }
    }
    Ok(())
}

fn check_events(schedule: &Schedule) -> Result<(), Violation> {
    let mut signalled = vec![false; schedule.events.len()];
    let signal = |signalled: &mut [bool], event: EventId, wanted: Visibility| {
        let problem = match schedule.events.get(event.index()) {
            None => "does not exist",
            Some(Visibility::Host) if wanted == Visibility::Device => {
                "is host-visible inside a batch"
            }
            Some(Visibility::Device) if wanted == Visibility::Host => {
                "ends a batch, but the host cannot see it"
            }
            Some(_) if std::mem::replace(&mut signalled[event.index()], true) => {
                "is signalled twice"
            }
            Some(_) => return Ok(()),
        };
        Err(Violation::IllegalEvent { event: event.index(), problem })
    };
    for batch in &schedule.batches {
        for step in schedule.steps_of(batch) {
            if let Some(event) = schedule
                .waits_of(step)
                .iter()
                .find(|event| signalled.get(event.index()) != Some(&true))
            {
                return Err(Violation::Deadlock { event: event.index() });
            }
            if let Some(event) = step.signal {
                signal(&mut signalled, event, Visibility::Device)?;
            }
        }
        if let Some(event) = batch.completion {
            signal(&mut signalled, event, Visibility::Host)?;
        }
    }
    Ok(())
}
