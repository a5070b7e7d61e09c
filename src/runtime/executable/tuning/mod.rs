//! Measures the ways of fusing an executable's graph, and keeps the best.

mod shadow;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use shadow::Shadow;

use super::Executable;
use crate::backend::{
    Command, Compiling, EventKind, Handle, KernelFusion, Outcome, Program, Watch, Work,
};
use crate::check;
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::plan::Depth;
use crate::plan::{Fusion, LaneKind, Schedule};
use crate::runtime::bind::Choice;
use crate::runtime::engine::Engine;
use crate::runtime::submit::{List, Submission};

/// The candidates alternate, so that drifting clocks hit all alike.
const MIN_ROUNDS: usize = 2;
const MAX_ROUNDS: usize = 8;
/// These follow one that is not counted, which finds the caches as another candidate has left them.
const RUNS_IN_A_ROW: usize = 2;
const TIME_FOR_FURTHER_ROUNDS: Duration = Duration::from_millis(500);
/// A candidate that takes this many times as long as the best is not run again.
const HOPELESS_FACTOR: u32 = 3;
/// A later candidate has to be this much faster than an earlier one, which is the more cautious.
const LEAST_SPEEDUP: f64 = 1.02;

/// What [`Executable::tune`] has found. Its `Display` is a table of the times.
#[derive(Clone, Debug)]
pub struct Tuning {
    best: Fusion,
    times: Vec<(Fusion, Duration)>,
    skipped_tasks: usize,
}

impl Tuning {
    /// The fusion that the executable now uses. [`CompileOptions::fusion`](crate::CompileOptions::fusion)
    /// takes it for a graph that is alike.
    pub fn best(&self) -> Fusion {
        self.best
    }

    /// The median time of a run, for each candidate whose plan differs from those before it. It is
    /// empty where there was nothing to choose.
    pub fn times(&self) -> &[(Fusion, Duration)] {
        &self.times
    }

    /// Returns how many tasks were left out of the runs.
    pub fn skipped_tasks(&self) -> usize {
        self.skipped_tasks
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (fusion, time) in &self.times {
            writeln!(f, "{fusion:<20}{:>12.1} µs", time.as_secs_f64() * 1e6)?;
        }
        write!(f, "kept: {}", self.best)
    }
}

/// One candidate, ready to run on the shadow.
struct Trial {
    fusion: Fusion,
    schedule: Schedule,
    program: Arc<Program>,
    graph: Handle,
    times: Vec<Duration>,
}

/// Fusing more deeply leaves fewer, unless it changes nothing.
fn count_tasks(graph: &Graph) -> usize {
    graph.len() + graph.controls().map(|it| count_tasks(&it.1.body)).sum::<usize>()
}

impl Executable {
    /// Times each of [`Fusion::candidates`] on the device, and keeps the fastest, also for updates
    /// that plan again. It compiles their kernels, which can take seconds.
    ///
    /// It waits for the queued work that a run would follow, and changes none of the program's memory:
    /// it runs on copies of all that the graph writes, which start each time from what the buffers
    /// hold now. So tune when they hold typical values, above all the flags of loops.
    ///
    /// It leaves out host and library tasks, kernels that declare [further](crate::Launch::reads)
    /// memory or whose code cannot be fused, `#[kernel]`s that print, loops and branches with any of those,
    /// and all that follows them. It does nothing on a device whose tasks cannot share launches.
    ///
    /// # Errors
    ///
    /// It fails as [`run`](Self::run) does, if there is no memory for the copies, or if a kernel fails on
    /// them. The executable then stays as it was.
    pub fn tune(&mut self) -> Result<Tuning> {
        let _span = tracing::info_span!(target: "kernweave::plan", "tune").entered();
        self.engine.tracker.check_can_queue()?;
        let fusing = &self.engine.binder.fusing;
        let backend = self.engine.driver.capabilities.fusion.as_deref();
        let Some(backend) = backend.filter(|_| fusing.granted(Some(Fusion::AUTO)) != Fusion::OFF)
        else {
            return Ok(Tuning { best: self.plan.fusion(), times: Vec::new(), skipped_tasks: 0 });
        };
        let (mut times, skipped_tasks) = self.race_forms(backend)?;
        times.sort_by_key(|&(fusion, _)| Fusion::candidates().position(|it| it == fusion));
        let faster = |best: (Fusion, Duration), next: (Fusion, Duration)| {
            if next.1.mul_f64(LEAST_SPEEDUP) < best.1 { next } else { best }
        };
        if let Some((best, _)) = times.iter().copied().reduce(faster) {
            let (options, graph) = (self.options.fusion(best), self.recording());
            *self = Self::optimised(&self.engine, options, graph, Some(self), Compiling::Now)?;
        }
        Ok(Tuning { best: self.plan.fusion(), times, skipped_tasks })
    }

    /// Times each candidate on the graph that it would run, whose kernels are fused to its depth. Also counts
    /// the recorded tasks that are left out.
    fn race_forms(&self, backend: &dyn KernelFusion) -> Result<(Vec<(Fusion, Duration)>, usize)> {
        // A library task has one capture, which is for this executable's memory.
        let graph = self.recording();
        let may_differ = self.engine.depth(&graph, Some(Fusion::AUTO)) > Depth::None
            && !graph.any_within(&|it| it.library_tasks().next().is_some());
        let own = (self.program.graph.origin.is_some(), count_tasks(&self.program.graph));
        // Each form has the depths that give it, and `None` stands for this executable.
        let mut forms = vec![(None, Vec::new())];
        for fusion in Fusion::depths() {
            if !may_differ {
                forms[0].1.extend(
                    (!own.0 || fusion.depth == self.plan.fusion().depth).then_some(fusion.depth),
                );
                continue;
            }
            let other = match Self::optimised(
                &self.engine,
                self.options.fusion(fusion),
                self.recording(),
                None,
                Compiling::Now,
            ) {
                Err(Error::OverBudget { .. }) => continue,
                other => other?,
            };
            let size =
                |it: &Option<Self>| it.as_ref().map_or(own.1, |it| count_tasks(&it.program.graph));
            match forms.iter_mut().find(|it| size(&it.0) == count_tasks(&other.program.graph)) {
                Some((_, depths)) => depths.push(fusion.depth),
                None => forms.push((Some(other), vec![fusion.depth])),
            }
        }
        forms.retain(|it| !it.1.is_empty());
        let (mut times, mut skipped_tasks) = (Vec::new(), 0);
        for (form, depths) in forms.iter().rev() {
            let form = form.as_ref().unwrap_or(self);
            let (graph, fuser) =
                (&form.program.graph, self.engine.binder.fusing.fuser(Compiling::Now));
            let skipped = form.plan.tasks_without_dry_run(&fuser);
            skipped_tasks =
                (0..graph.len()).filter(|&it| skipped[it]).map(|it| graph.members(it).len()).sum();
            let suits = |it: &Fusion| depths.contains(&it.depth);
            if skipped.contains(&false) {
                let least = if forms.len() > 1 { 1 } else { 2 };
                times.extend(form.race(
                    backend,
                    &skipped,
                    (&Vec::from_iter(Fusion::candidates().filter(suits)), least),
                )?);
            }
        }
        Ok((times, skipped_tasks))
    }

    /// It runs nothing unless at `least` so many of the `candidates` differ.
    fn race(
        &self,
        backend: &dyn KernelFusion,
        skipped: &[bool],
        (candidates, least): (&[Fusion], usize),
    ) -> Result<Vec<(Fusion, Duration)>> {
        let engine: &Engine = &self.engine;
        let shadow = Shadow::of(backend, self, skipped)?;
        let mut trials = self.trials(&shadow, skipped, candidates)?;
        if trials.len() < least {
            return Ok(Vec::new());
        }
        let lane = engine.dispatcher.create_lane(LaneKind::Compute, self.options.priority)?;
        let start = Instant::now();
        for round in 0..MAX_ROUNDS {
            if round >= MIN_ROUNDS && start.elapsed() > TIME_FOR_FURTHER_ROUNDS {
                break;
            }
            let best = trials.iter().filter_map(Trial::shortest).min().unwrap_or_default();
            let limit = best * HOPELESS_FACTOR;
            for trial in trials.iter_mut().filter(|it| it.shortest().is_none_or(|it| it <= limit)) {
                trial.run(engine, &lane, &shadow)?;
                for _ in 0..RUNS_IN_A_ROW {
                    trial.times.push(trial.run(engine, &lane, &shadow)?);
                }
            }
        }
        let median = |Trial { fusion, mut times, .. }| {
            times.sort();
            (fusion, times[times.len() / 2])
        };
        Ok(trials.into_iter().map(median).collect())
    }

    fn trials(
        &self,
        shadow: &Shadow<'_>,
        skipped: &[bool],
        candidates: &[Fusion],
    ) -> Result<Vec<Trial>> {
        let (engine, graph) = (&self.engine, &self.program.graph);
        let mut plan =
            engine.binder.fusing.plan(graph, Some(Fusion::OFF), Choice::Fused(Compiling::Now));
        let (fuser, mut trials) = (engine.binder.fusing.fuser(Compiling::Now), Vec::<Trial>::new());
        for &fusion in candidates {
            let schedule = plan.dry_run(skipped, fusion, &fuser);
            if cfg!(debug_assertions) && !skipped.contains(&true) {
                check::check_briefly(graph, &schedule, &plan.target)
                    .map_err(|violation| check::invalid_plan(&violation))?;
            }
            let program =
                Program::new(graph.clone(), shadow.bindings.clone(), graph.param_values());
            engine.binder.bind_bodies(&program, &plan.bodies, None, self.options.priority)?;
            if !trials
                .iter()
                .any(|it| are_alike((&it.schedule, &it.program), (&schedule, &program)))
            {
                let graph = engine
                    .tracker
                    .observe(shadow.backend.instantiate(&program, &schedule, false))?;
                let program = Arc::new(program);
                trials.push(Trial { fusion, schedule, program, graph, times: Vec::new() });
            }
        }
        Ok(trials)
    }
}

fn are_alike(a: (&Schedule, &Program), b: (&Schedule, &Program)) -> bool {
    let is_like = match (a.0.fused(), b.0.fused()) {
        (Some(a), Some(b)) => a.is_like(b),
        (a, b) => a.is_none() && b.is_none(),
    };
    let mut bodies = a.1.bodies().iter().zip(b.1.bodies());
    is_like && bodies.all(|(a, b)| are_alike((&a.schedule, &a.program), (&b.schedule, &b.program)))
}

impl Trial {
    fn shortest(&self) -> Option<Duration> {
        self.times.iter().copied().min()
    }

    /// Returns the time from the submission until the host has seen the end.
    fn run(&self, engine: &Engine, lane: &Handle, shadow: &Shadow<'_>) -> Result<Duration> {
        engine.tracker.observe(shadow.restore())?;
        let (program, outcome) = (self.program.clone(), Arc::new(Outcome::pending(None)));
        let claim = program.bindings.report.get().map(|report| report.share(&program.graph));
        outcome.watch(Watch { claim, ..Watch::default() });
        let work = Work::new(program, outcome.clone(), Vec::new());
        let submission = Submission::new(
            &engine.dispatcher,
            std::slice::from_ref(lane),
            work,
            self.graph.clone(),
        );
        let (end, start) = (engine.dispatcher.take_event(EventKind::HostVisible)?, Instant::now());
        let write = |list: &mut List<'_>| {
            list.commands.push(Command::Recorded(self.graph.clone()));
            list.complete(end);
            Ok(())
        };
        // SAFETY: the run writes only the shadow, which also keeps writers from what it reads.
        unsafe { submission.wait(|lists| lists.submit(lane, write)) }?;
        let time = start.elapsed();
        outcome.peek().map(|()| time)
    }
}
