//! A compiled graph: planned once, run many times, and patched when its arguments change.

mod fallback;
mod history;
mod one_shot;
mod optimiser;
mod options;
mod plan_cache;
mod review;
#[cfg(test)]
mod tests;
mod tuning;
mod unbound;
mod update;

use std::fmt;
use std::sync::Arc;

pub(crate) use fallback::Fallback;
use fallback::as_recorded;
use history::History;
pub(crate) use one_shot::run_once;
use optimiser::Optimiser;
pub use options::CompileOptions;
pub(crate) use plan_cache::PlanCache;
use smallvec::SmallVec;
pub use tuning::Tuning;
pub use update::Update;

use super::api::Run;
use super::bind::{Choice, Reporter, refusal};
use super::device::Mark;
use super::engine::Lease;
use super::memory::{ArenaPlace, Borrower, Loan, Reservation};
use super::replay::Replay;
use super::submit::Ticket;
use crate::backend::{Compiling, Program};
use crate::error::Result;
use crate::graph::{Footprint, Graph};
use crate::plan::{Plan, lay_out};
use crate::telemetry::plan::Setting;
use crate::{check, listeners, telemetry};

/// A graph made ready for a device by [`Device::compile`](crate::Device::compile).
///
/// It keeps its buffers and kernels. Its runs follow one another, and overlap with other work
/// wherever the two do not conflict.
pub struct Executable {
    options: CompileOptions,
    plan: Plan,
    program: Arc<Program>,
    footprint: Arc<Footprint>,
    replay: Arc<Replay>,
    history: History,
    optimiser: Optimiser,
    /// The memory of an earlier recording, for the next.
    spare: Graph,
    /// The tasks that use each buffer. They are found when a buffer is first exchanged for another.
    users: Option<Vec<SmallVec<[u32; 4]>>>,
    /// The arena in which the program has its scratch. Each run borrows it again, or is patched to another.
    arena: Option<ArenaPlace>,
    _reservation: Option<Reservation>,
    // This comes last, so that the rest is released before the device.
    pub(crate) engine: Arc<Lease>,
}

impl Executable {
    pub(crate) fn compile(
        engine: &Arc<Lease>,
        options: CompileOptions,
        body: impl FnOnce(),
    ) -> Result<Self> {
        let _span = tracing::info_span!(target: "kernweave::plan", "compile", device = engine.driver.info().name).entered();
        let graph = engine.record(Graph::default(), None, body)?;
        Self::optimised(engine, options, graph, None, Compiling::Now)
    }

    /// Makes an executable of a graph as it was recorded.
    fn optimised(
        engine: &Arc<Lease>,
        options: CompileOptions,
        mut graph: Graph,
        previous: Option<&Self>,
        compiling: Compiling,
    ) -> Result<Self> {
        let mut optimiser = previous.map(|it| it.optimiser.clone()).unwrap_or_default();
        let runs = previous.map_or(0, |it| it.history.runs);
        loop {
            optimiser.run((engine, options.fusion), &mut graph, (None, runs), compiling)?;
            let fallback = Fallback::of(&graph);
            let built = lay_out(&mut graph, options.terms()).and_then(|()| {
                Self::build(Choice::Fused(compiling), engine, options, Arc::new(graph), previous)
            });
            match built {
                Ok(built) => return Ok(Self { optimiser, ..built }),
                Err(error) => {
                    graph = fallback.after(error)?;
                    optimiser.note_lack_of_memory();
                }
            }
        }
    }

    fn recording(&self) -> Graph {
        as_recorded(&self.program.graph)
    }

    /// Makes `graph` the executable's, with a new plan. It stays as it was after an error.
    fn replan(&mut self, graph: &Arc<Graph>, choice: Choice<'_>) -> Result<()> {
        *self = Self::build(choice, &self.engine, self.options, graph.clone(), Some(self))?;
        Ok(())
    }

    fn build(
        choice: Choice<'_>,
        engine: &Arc<Lease>,
        options: CompileOptions,
        graph: Arc<Graph>,
        previous: Option<&Self>,
    ) -> Result<Self> {
        let footprint = Arc::new(Footprint::of_graph(graph.clone()));
        let history = previous.map_or_else(History::new, |previous| previous.history.replanned());
        let (timeline, priority) = (history.timeline, options.priority);
        let _reservation = engine.memory.allocator.reserve_arena(&graph);
        let borrower = Borrower::Run { timeline, own: previous.and_then(|it| it.arena) };
        let loan = engine.memory.borrow_arena(borrower, &graph, &footprint)?;
        let arena = loan.as_ref().map(|loan| loan.place());
        let old_program = previous.map(|previous| &*previous.program);
        let bindings = engine.binder.bind(&graph, 0..graph.len() as u32, old_program, arena)?;
        engine.binder.attach(&graph, &bindings, Reporter::Executable)?;
        let plan = engine.binder.fusing.plan(&graph, options.fusion, choice);
        check_in_debug_builds(&plan, &graph)?;
        let program =
            Arc::new(Program::new(graph.clone(), Arc::new(bindings), graph.param_values()));
        engine.binder.bind_bodies(&program, &plan.bodies, None, priority)?;
        let old_replay = previous.map(|previous| &*previous.replay);
        let is_timed = old_replay.is_some_and(|replay| replay.timing.is_some());
        let (dispatcher, schedule) = (&engine.dispatcher, &plan.schedule);
        let replay = Replay::new(dispatcher, &program, schedule, old_replay, is_timed, priority);
        if let Some(reason) = replay.as_ref().err().and_then(|error| refusal(&plan, error)) {
            drop((program, loan));
            return Self::build(Choice::Unfused(&reason), engine, options, graph, previous);
        }
        let mut built = Self {
            replay: Arc::new(replay?),
            options,
            history,
            footprint,
            arena,
            _reservation,
            optimiser: previous.map(|it| it.optimiser.clone()).unwrap_or_default(),
            spare: Graph::default(),
            users: None,
            engine: engine.clone(),
            plan,
            program,
        };
        built.describe();
        Ok(built)
    }

    /// Describes the plan to the present listeners, unless they know it.
    fn describe(&mut self) {
        let generation = Some(listeners::generation());
        if self.history.told != generation {
            let device = (self.engine.driver.id, self.engine.driver.info());
            let executable = Some(self.history.id);
            let setting = Setting { device: Some(device), executable, stretch: None };
            let is_heard = telemetry::plan::describe(&self.plan, &self.program.params, setting);
            telemetry::body::describe(&self.plan, &self.program, device);
            self.history.told = generation.filter(|_| is_heard);
        }
    }

    /// The plan that runs follow.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Queues a run and returns without waiting, unless 1,024 of its runs (8 on Level Zero) are already
    /// in flight. The run follows all queued work that it conflicts with, and uses the values that its
    /// [`Param`](crate::Param)s have now.
    ///
    /// # Errors
    ///
    /// The device has faulted, it conflicts with an unreported failure or reads what failed work was to
    /// write, the program holds a guard on one of its host buffers, or this thread is recording.
    /// Nothing is queued then.
    pub fn run(&mut self) -> Result<Run> {
        self.run_after(None)
    }

    /// The run also follows `foreign` work.
    pub(crate) fn run_after(&mut self, foreign: Option<&Mark>) -> Result<Run> {
        let (executable, run) = (self.history.id, self.history.runs + 1);
        let _span =
            tracing::debug_span!(target: "kernweave::run", "run", executable, run).entered();
        self.engine.tracker.check_can_queue()?;
        let loan = loop {
            let loan = match self.arena_of_captures() {
                None => self.borrow_arena(&self.program.graph)?,
                kept => kept,
            };
            let arena = loan.as_ref().map(|loan| loan.place());
            if arena != self.arena {
                let graph = self.program.graph.clone();
                let revision = self.plan.revise(&graph).expect("a plan serves its own graph");
                // Library tasks may have been captured for the new arena by the time of an error.
                self.rebind(graph, revision, arena).inspect_err(|_| self.arena = None)?;
            }
            // A new plan borrows for itself, and may have got another arena.
            if arena == self.arena && self.prepare().map(|()| arena == self.arena)? {
                break loan;
            }
        };
        let (submitter, order) = (&self.engine.submitter, (self.history.timeline, foreign));
        let (memory, named) = ((&self.footprint, loan), (self.plan.id, run));
        let mark = self.replay.submit(submitter, order, &self.program, memory, named)?;
        self.history.runs = run;
        Ok(Run::new(&self.engine, Ticket::Whole(mark)))
    }

    fn borrow_arena(&self, graph: &Arc<Graph>) -> Result<Option<Arc<Loan>>> {
        let borrower = Borrower::Run { timeline: self.history.timeline, own: self.arena };
        self.engine.memory.borrow_arena(borrower, graph, &self.footprint)
    }

    /// Returns the arena that the executable must not leave now. A library task has one capture, which a run
    /// in flight may yet need for an iteration that the host drives.
    fn arena_of_captures(&self) -> Option<Arc<Loan>> {
        let arena = self.arena.filter(|_| self.replay.captures.contains(&true))?;
        self.engine.tracker.lock().latest(self.history.timeline)?;
        self.engine.memory.lent_to_runs(arena)
    }

    /// Brings the plan and the native graph up to date for a run.
    fn prepare(&mut self) -> Result<()> {
        self.review_fusion();
        self.describe();
        self.apply_params()?;
        let is_timed = telemetry::work::wants_timing(self.plan.id);
        if self.history.replay_is_spoiled || is_timed != self.replay.timing.is_some() {
            let program = self.program.clone();
            if let Err(error) = self.rebuild_replay(&program, is_timed) {
                self.unfuse_after(error, &program.graph)?;
            }
        }
        Ok(())
    }
}

fn check_in_debug_builds(plan: &Plan, graph: &Graph) -> Result<()> {
    if cfg!(debug_assertions) {
        check::check_briefly(graph, &plan.schedule, &plan.target)
            .map_err(|violation| check::invalid_plan(&violation))?;
        let mut bodies = plan.bodies.iter().zip(graph.controls());
        bodies.try_for_each(|(plan, (_, control))| check_in_debug_builds(plan, &control.body))?;
    }
    Ok(())
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executable").field("plan", &self.plan).finish_non_exhaustive()
    }
}
