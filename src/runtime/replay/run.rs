//! Queues a run of an executable.

use std::sync::Arc;

use super::lists::RunLists;
use super::ring::Ring;
use super::{Form, MAX_RUNS_IN_FLIGHT, Replay};
use crate::backend::{Claim, Command, Leeway, Program, Watch, Work};
use crate::error::Result;
use crate::graph::Footprint;
use crate::runtime::device::{Mark, Timeline};
use crate::runtime::memory::Loan;
use crate::runtime::submit::{Submitter, Urgency};
use crate::runtime::track::{Accesses, Asker, Usage};
use crate::telemetry::SavedSubscriber;
use crate::telemetry::work::Label;

/// These hold two events for each task.
const MAX_TIMED_RUNS_IN_FLIGHT: usize = 8;

impl Replay {
    /// Queues one run after the earlier runs of its timeline, `foreign` work, and all that it conflicts
    /// with. `plan` and `run` name it in traces.
    pub fn submit(
        self: &Arc<Self>,
        submitter: &Submitter,
        (timeline, foreign): (Timeline, Option<&Mark>),
        program: &Arc<Program>,
        (footprint, arena): (&Arc<Footprint>, Option<Arc<Loan>>),
        (plan, run): (u64, u64),
    ) -> Result<Mark> {
        let (dispatcher, graph) = (&*submitter.dispatcher, &program.graph);
        let tracker = &*dispatcher.tracker;
        let most = match self.form {
            _ if self.timing.is_some() => MAX_TIMED_RUNS_IN_FLIGHT,
            Form::Recorded(_) => Ring::MAX_INSTANCES,
            Form::Direct | Form::Native(_) | Form::Pieces(_) => MAX_RUNS_IN_FLIGHT,
        };
        let excess = tracker.lock().on(timeline).nth_back(most - 1).map(|run| run.fence.clone());
        dispatcher.wait_for_all(excess.as_slice())?;
        let usage =
            Usage { footprint: footprint.clone(), accesses: Accesses::Graph(graph.clone()) };
        submitter.check_failures(&&usage)?;
        // Recording takes long and concerns no other thread, so it comes before the submission lock.
        let mut ring = self.ring();
        let recorded = self.recorded(dispatcher, program, ring.as_deref_mut())?;
        let submitting = submitter.lock_for(&usage)?;
        submitter.departures.check(graph, &self.departures_seen)?;
        let mark = Mark::next_run(timeline);
        if self.schedule.steps.is_empty() {
            // It has nothing to add to the run before it, and ends with that.
            mark.outcome.settle();
            return Ok(tracker.lock().latest(timeline).map_or(mark, |fence| fence.mark.clone()));
        }
        let state = tracker.lock();
        state.check_fault()?;
        state.unfinished.behind(&usage.accesses, Asker::Program).map_or(Ok(()), |it| it.tell())?;
        let mut after = state.predecessors_of_run(&usage, timeline);
        after.extend(foreign.and_then(|mark| state.fence(mark)));
        let mut upstream = state.failures.against(footprint);
        upstream.extend(after.iter().map(|fence| fence.mark.outcome.clone()));
        // It takes nothing from the arena's earlier users, so their failures are not its own.
        arena.iter().for_each(|arena| arena.users(&state, &mut after));
        drop(state);

        let mut work = Work::new(program.clone(), mark.outcome.clone(), upstream);
        work.may_tile = self.schedule.may_tile;
        if !graph.calls.is_empty() {
            work.leeway = Leeway::After(after.iter().map(|it| it.mark.outcome.clone()).collect());
        }
        let label = Label { work: mark.position(), plan, run: Some(run) };
        let mut submission = self.begin(dispatcher, (work, label), arena.clone())?;
        let tasks = (&**graph, || 0..graph.len() as u32);
        tracker.explain_waits(label, &after, tasks, "the runs of an executable follow one another");
        // SAFETY: each run follows the one before, and waits above until it is within the bound.
        let claim = program.bindings.report.get().map(|report| unsafe { report.claim(graph) });
        let stores = claim.as_ref().map(|(claim, is_chosen)| self.stores(claim, *is_chosen));
        let (claim, stores) = (claim.map(|(claim, _)| claim), stores.unwrap_or_default());
        submission.watch(|work| Watch {
            claim: claim.clone(),
            awaited: work.upstream.clone(),
            preceding: None,
        });
        let own = RunLists { replay: self, label, recorded, after: &after, stores };
        let (entry, subscriber) = ((mark.clone(), usage), SavedSubscriber::of_this_thread());
        // SAFETY: `after` is all that the run conflicts with, and the submission lock keeps it so.
        let submitted = unsafe { submission.track(entry, subscriber, |lists| own.submit(lists)) };
        if let Err(error) = submitted {
            let spoiled = ring.as_mut().map(|ring| ring.take_prepared());
            if tracker.lock().lost_track.is_some() {
                std::mem::forget(spoiled);
            }
            // A part of it may have run. The caller hears of that now.
            mark.outcome.fail(error.clone());
            _ = mark.outcome.acknowledge();
            let accesses = Accesses::Graph(graph.clone());
            tracker.lock().give_up_on(&mark, &Usage { footprint: footprint.clone(), accesses });
            return Err(error);
        }
        ring.iter_mut().for_each(|ring| ring.lend_prepared(&mark.outcome));
        claim.iter().for_each(|claim| claim.note_started(&mark.outcome));
        arena.iter().for_each(|arena| arena.add_run(&mark, footprint));
        drop(submitting);
        dispatcher.reclaim_if_due();
        dispatcher.alarm.nudge(Urgency::Later);
        Ok(mark)
    }

    /// A native graph begins on one lane, so a run can choose its own slot, and need not if the host has.
    /// Other runs begin on several lanes at once, so each chooses for the next.
    fn stores(&self, claim: &Claim, is_chosen: bool) -> [Option<Command>; 2] {
        let (address, [own, next]) = claim.choice();
        match self.form {
            Form::Native(_) | Form::Pieces(_) => {
                [(!is_chosen).then_some(Command::Store(address, own)), None]
            }
            Form::Direct | Form::Recorded(_) => [None, Some(Command::Store(address, next))],
        }
    }
}
