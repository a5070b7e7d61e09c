//! Runs the iterations of a loop that the host drives.

use std::sync::{Arc, Weak};

use super::Replay;
use super::lists::RunLists;
use crate::backend::{Body, Leeway, Outcome, Priority, Program, Watch, Work};
use crate::error::Result;
use crate::graph::Call;
use crate::runtime::submit::Dispatcher;
use crate::sync::Mutex;
use crate::telemetry;
use crate::telemetry::work::Label;

/// The host keeps this between the iterations of a body. It lasts as long as the body's plan.
pub(crate) struct Iterations {
    /// Traces show each iteration as a run of this plan.
    plan: u64,
    priority: Priority,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    count: u64,
    /// The first iteration makes this. The program is the one that it was last given.
    replay: Option<(Arc<Replay>, Weak<Program>)>,
}

impl Iterations {
    pub fn new(plan: u64, priority: Priority) -> Self {
        Self { plan, priority, state: Mutex::default() }
    }
}

/// Runs the body once, as a part of `whole`, and returns when that has ended.
///
/// # Safety
///
/// No work that conflicts with the body may run meanwhile.
pub(crate) unsafe fn run_iteration(
    dispatcher: &Dispatcher,
    body: &Body,
    whole: &Work,
) -> Result<()> {
    let (Iterations { plan, priority, state }, program) = (body.iterations.get(), &body.program);
    let state = &mut *state.lock();
    state.count += 1;
    let is_timed = telemetry::work::wants_timing(*plan);
    let kept = state.replay.take().filter(|(replay, _)| replay.timing.is_some() == is_timed);
    // A loop on the device gets only the latest changes, and earlier programs may never have run.
    let can_patch =
        |call: &Call| call.control().is_none() || dispatcher.executor.is_hosts(call, is_timed);
    let is_up_to_date = |(replay, last): &(Arc<Replay>, Weak<Program>)| {
        let all = || Vec::from_iter(0..program.graph.len() as u32);
        last.as_ptr() == Arc::as_ptr(program)
            || (program.graph.calls.iter().all(can_patch)
                && replay.patch(dispatcher, program, &all()).is_ok())
    };
    let replay = match kept.filter(is_up_to_date) {
        Some((replay, _)) => replay,
        None => Replay::new(dispatcher, program, &body.schedule, None, is_timed, *priority)?.into(),
    };
    if !replay.schedule.steps.is_empty() {
        // The iteration stays out of the tracker, where `whole` stands for it.
        let outcome = Arc::new(Outcome::pending(None));
        outcome.watch(Watch { claim: whole.outcome.claim(), ..Watch::default() });
        let label = Label { work: outcome.queued_at(), plan: *plan, run: Some(state.count) };
        let mut work = Work::new(program.clone(), outcome.clone(), Vec::new());
        (work.leeway, work.may_tile) = (Leeway::Iteration, body.schedule.may_tile);
        let (submission, mut ring) =
            (replay.begin(dispatcher, (work, label), None)?, replay.ring());
        let recorded = replay.recorded(dispatcher, program, ring.as_deref_mut())?;
        let own = RunLists { replay: &replay, label, recorded, after: &[], stores: [None, None] };
        // SAFETY: the caller keeps other work away.
        let stamps = unsafe { submission.wait(|lists| own.submit(lists)) }?;
        stamps.iter().for_each(|stamps| dispatcher.tracker.tell_of_times(stamps));
        telemetry::work::completed(label.work, outcome.has_failed(), &*dispatcher.driver.backend);
        outcome.peek()?;
    }
    state.replay = Some((replay, Arc::downgrade(program)));
    Ok(())
}
