//! Runs the tasks that follow one another on a lane: alone, divided among a team, or tiled.

use std::hash::BuildHasher;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use super::division::{Division, Divisions};
use super::task;
use super::team::{Demand, Job, Team};
use super::tiling::{Member, Tiling};
use super::trial::Trials;
use crate::backend::{Program, Work};
use crate::error::Error;
use crate::graph::{Strip, Task};

// Times are in microseconds of one core.

/// A shorter share ends sooner than the team can meet.
const SHARE_TIME: f32 = 2.0;
/// A chain that divides less than this wakes no thread.
const WAKING_TIME: f32 = 60.0;
/// A share is cut into pieces of about this length, which others can take over.
const PIECE_TIME: f32 = 12.0;
/// A chain with a task of this length is sure to gain from a team.
const SURE_TIME: f32 = 40.0;
const MOST_PIECES_PER_SEAT: usize = 32;
/// A task of fewer instructions is not even timed.
const LITTLE_WORK: f32 = 16_384.0;
/// The runner looks so many tasks ahead.
pub(super) const MAX_TASKS: usize = 1024;
const REMEMBERED_CHAINS: NonZeroUsize = NonZeroUsize::new(32).unwrap();

/// One lane at a time has a runner, and with it a team and what has been learnt about tasks.
pub(super) struct Runner {
    team: Team,
    divisions: Divisions,
    tilings: LruCache<Vec<usize>, Arc<Tilings>, FxBuildHasher>,
    /// The key is a hash of a chain's divisions. A collision can only cost time.
    trials: LruCache<u64, Trials, FxBuildHasher>,
}

struct Tilings {
    /// Each comes with the position of its first task.
    all: Vec<(usize, Tiling)>,
    /// Their addresses are in the key.
    _divisions: Vec<Option<Arc<Division>>>,
}

struct Step<'a> {
    task: &'a Task,
    division: Option<Arc<Division>>,
}

struct Chain<'a> {
    program: &'a Program,
    steps: Vec<Step<'a>>,
    /// All the tasks that are divided get so many seats, so that each core keeps its data.
    seats: usize,
    has_failed: AtomicBool,
    /// The earliest failure has its step and its first unit here, whichever was found first.
    failure: Mutex<Option<((usize, usize), Error)>>,
}

impl Runner {
    pub fn new(demand: Arc<Demand>) -> Self {
        let tilings = LruCache::with_hasher(REMEMBERED_CHAINS, FxBuildHasher);
        let trials = LruCache::with_hasher(REMEMBERED_CHAINS, FxBuildHasher);
        Self { team: Team::new(demand), divisions: Divisions::new(), tilings, trials }
    }

    /// Does nothing more once the run, or work that it waited for, has failed.
    ///
    /// # Safety
    ///
    /// No other work that conflicts with the tasks, and no host access, may go on meanwhile.
    pub unsafe fn run(&mut self, work: &Work, tasks: &[u32]) {
        work.outcome.inherit(&work.upstream);
        let program = &*work.program;
        let tasks = tasks.iter().map(|&task| &program.graph.tasks[task as usize]);
        let steps = Vec::from_iter(
            tasks.map(|task| Step { task, division: self.divisions.of(program, task) }),
        );
        let divisible = || steps.iter().filter_map(Step::divisible).map(Division::time);
        let shared = divisible().filter(|&time| time >= 2.0 * SHARE_TIME).sum();
        let longest = divisible().fold(0.0, f32::max);
        let seats = seats(&self.team, longest, shared);
        let trial = (seats > 1 && longest < SURE_TIME).then(|| {
            let all = steps.iter().filter_map(|it| it.division.as_ref().map(Arc::as_ptr));
            (FxBuildHasher.hash_one(Vec::from_iter(all)), Instant::now())
        });
        let is_alone =
            trial.is_some_and(|(key, _)| !self.trials.get_or_insert(key, Trials::new).wants_team());
        let seats = if is_alone { 1 } else { seats };
        let chain = Chain { program, steps, seats, has_failed: false.into(), failure: None.into() };
        let tilings = work.may_tile.then(|| self.tilings(&chain)).flatten();
        let mut tilings = tilings.iter().flat_map(|it| &it.all).peekable();
        let mut next = 0;
        while next < chain.steps.len()
            && !work.outcome.has_failed()
            && !chain.has_failed.load(Relaxed)
        {
            // SAFETY: the caller keeps other work away, and the earlier steps have ended.
            next += unsafe {
                if let Some((_, tiling)) = tilings.next_if(|it| it.0 == next) {
                    chain.run_tiled(&mut self.team, next, tiling);
                    tiling.tasks.len()
                } else {
                    chain.run_step(&mut self.team, next);
                    1
                }
            };
        }
        let has_ended = !work.outcome.has_failed() && !chain.has_failed.load(Relaxed);
        if let Some((key, started)) = trial.filter(|_| has_ended) {
            self.trials.get_or_insert_mut(key, Trials::new).note(microseconds(started.elapsed()));
        }
        if let Some((_, error)) = chain.failure.into_inner() {
            work.outcome.fail(error);
        }
    }

    fn tilings(&mut self, chain: &Chain<'_>) -> Option<Arc<Tilings>> {
        let Chain { program, steps, seats, .. } = chain;
        (0..steps.len()).filter(|&step| chain.may_begin_tiling(step)).nth(1)?;
        let mut key = vec![*seats];
        for Step { task, division } in steps {
            key.push(division.as_ref().map_or(0, |it| Arc::as_ptr(it).addr()));
            let accesses = program
                .graph
                .accesses_of(task)
                .iter()
                .filter(|_| division.as_ref().is_some_and(|it| it.may_tile));
            key.extend(accesses.map(|access| program.address(access) as usize));
        }
        let find = || {
            let (mut all, mut next) = (Vec::new(), 0);
            while next < steps.len() {
                let members = steps[next..].iter().map_while(|step| step.member(program));
                let tiling =
                    chain.may_begin_tiling(next).then(|| Tiling::new(members, *seats)).flatten();
                let len = tiling.as_ref().map_or(1, |it| it.tasks.len());
                all.extend(tiling.map(|it| (next, it)));
                next += len;
            }
            Arc::new(Tilings {
                all,
                _divisions: steps.iter().map(|it| it.division.clone()).collect(),
            })
        };
        Some(self.tilings.get_or_insert(key, find).clone())
    }
}

/// The seats for tasks of which the `longest` takes this time, and all take the `total`.
fn seats(team: &Team, longest: f32, total: f32) -> usize {
    match (longest / SHARE_TIME) as usize {
        _ if total < WAKING_TIME && !team.is_awake() => 1,
        shares if shares >= team.seats() => team.seats(),
        // Few values keep the shares from moving with each measurement.
        shares => 1 << shares.max(1).ilog2(),
    }
}

fn microseconds(time: Duration) -> f32 {
    time.as_secs_f32() * 1e6
}

impl Step<'_> {
    fn divisible(&self) -> Option<&Division> {
        let division = self.division.as_deref();
        division.filter(|it| it.units() > 1 && it.work.is_none_or(|work| work >= LITTLE_WORK))
    }

    fn member(&self, program: &Program) -> Option<Member<'_>> {
        let division = self.division.as_deref().filter(|it| it.may_tile)?;
        let reach = division.reach(&program.graph, self.task)?;
        let strips = reach.strips.iter().map(|strip| {
            let start = program.address(&program.graph.accesses_of(self.task)[strip.access]) as i64;
            Strip { bytes: start + strip.bytes.start..start + strip.bytes.end, ..strip.clone() }
        });
        Some(Member { division, strips: strips.collect(), is_separable: reach.is_separable })
    }
}

impl Chain<'_> {
    fn may_begin_tiling(&self, step: usize) -> bool {
        self.steps[step].divisible().is_some_and(|it| it.may_tile)
    }

    fn division(&self, step: usize) -> &Division {
        self.steps[step].division.as_ref().expect("only a task that has a division is divided")
    }

    /// Skips the `units` if a serial run would have failed before them.
    ///
    /// # Safety
    ///
    /// The caller must keep the contract of [`task::run_part`].
    unsafe fn run_part(&self, step: usize, units: Range<usize>, is_alone: bool) {
        let (Step { task, division }, place) = (&self.steps[step], (step, units.start));
        let is_earlier = |failure: &Option<(_, _)>| failure.as_ref().is_none_or(|it| place < it.0);
        if units.is_empty() || (self.has_failed.load(Relaxed) && !is_earlier(&self.failure.lock()))
        {
            return;
        }
        let part = division.as_ref().map(|it| it.part(units, is_alone));
        // SAFETY: the caller gives the same promise.
        if let Err(error) = unsafe { task::run_part(self.program, task, part) } {
            let mut failure = self.failure.lock();
            if is_earlier(&failure) {
                *failure = Some((place, error));
            }
            self.has_failed.store(true, Relaxed);
        }
    }

    /// # Safety
    ///
    /// Nothing else that conflicts with the step may run meanwhile.
    unsafe fn run_step(&self, team: &mut Team, step: usize) {
        let is_brief = |it: &Division| it.work.is_some() && it.time() < 2.0 * SHARE_TIME;
        let timed =
            self.steps[step].divisible().filter(|it| !is_brief(it) || it.is_due_for_timing());
        let Some(division) = timed else {
            let units = self.steps[step].division.as_ref().map_or(1, |it| it.units());
            // SAFETY: the part is the whole task.
            return unsafe { self.run_part(step, 0..units, true) };
        };
        let passes = if division.is_in_order { division.slabs } else { 1 };
        let (units, mut time) = (division.units() / passes, 0.0);
        for pass in (0..passes).take_while(|_| !self.has_failed.load(Relaxed)) {
            let expected = division.time() / passes as f32;
            // SAFETY: the caller gives the same promise, and these units may run at once.
            time +=
                unsafe { self.run_units(team, step, pass * units..(pass + 1) * units, expected) };
        }
        division.note_time(time);
    }

    /// Returns the time that one core takes, of which so much is `expected`.
    ///
    /// # Safety
    ///
    /// Nothing else that conflicts with the step may run meanwhile, and its division must let the `units` run at once.
    unsafe fn run_units(
        &self,
        team: &mut Team,
        step: usize,
        units: Range<usize>,
        expected: f32,
    ) -> f32 {
        let division = self.division(step);
        if self.seats > 1 && expected >= 2.0 * SHARE_TIME {
            // SAFETY: the caller gives the same promise.
            return unsafe { self.divide(team, step, units, self.seats, expected) };
        }
        // A task that may take any time begins with growing parts, which tell what the rest will take.
        let is_open = division.work.is_none() && team.seats() > 1;
        let mut len = if is_open { units.len().div_ceil(64).min(256) } else { units.len() };
        let (started, mut next) = (Instant::now(), units.start);
        loop {
            let end = units.end.min(next.saturating_add(len));
            // SAFETY: no other part runs meanwhile.
            unsafe { self.run_part(step, next..end, true) };
            (next, len) = (end, len.saturating_mul(4));
            let time = microseconds(started.elapsed());
            let left = time * (units.end - next) as f32 / (next - units.start) as f32;
            if next == units.end {
                return time;
            } else if time >= PIECE_TIME
                && let seats @ 2.. = seats(team, left, left)
            {
                // SAFETY: the caller gives the same promise.
                return time + unsafe { self.divide(team, step, next..units.end, seats, left) };
            }
        }
    }

    /// # Safety
    ///
    /// The caller must keep the contract of [`Self::run_units`].
    unsafe fn divide(
        &self,
        team: &mut Team,
        step: usize,
        units: Range<usize>,
        seats: usize,
        expected: f32,
    ) -> f32 {
        let division = self.division(step);
        let per_slab = division.units_per_slab;
        let slabs = units.start / per_slab..units.end / per_slab;
        let by_slabs = division.units_of(&slabs) == units && slabs.len() >= seats;
        let all = if by_slabs { slabs } else { units };
        let reach = || division.reach(&self.program.graph, self.steps[step].task);
        let is_alone = by_slabs && reach().is_some_and(|it| it.is_separable);
        let share = expected / seats as f32;
        let pieces_per_seat =
            ((share / PIECE_TIME) as usize).min(all.len() / seats).clamp(1, MOST_PIECES_PER_SEAT);
        let run = &|piece| {
            let own = division.share(&all, piece, seats * pieces_per_seat);
            let units = if by_slabs { division.units_of(&own) } else { own };
            // SAFETY: the shares are disjoint, and count as alone only if no two slabs conflict.
            unsafe { self.run_part(step, units, is_alone) };
        };
        let job = Job { seats, pieces_per_seat, is_long: share >= PIECE_TIME, run };
        team.run(&job).map_or(expected, microseconds)
    }

    /// # Safety
    ///
    /// The `tiling` must be of the steps from `first` on, and nothing else that conflicts with those may run meanwhile.
    unsafe fn run_tiled(&self, team: &mut Team, first: usize, tiling: &Tiling) {
        let run_slabs = |position: usize, slabs: Range<usize>| {
            let units = self.division(first + position).units_of(&slabs);
            // SAFETY: no tile conflicts with another, and a task whose slabs conflict lies in one gap.
            unsafe { self.run_part(first + position, units, true) };
        };
        let (seats, tasks) = (self.seats, || tiling.tasks.iter().zip(first..));
        let pieces_per_seat = tiling.tiles / seats;
        let expected = tasks().map(|(_, step)| self.division(step).time()).sum::<f32>();
        let is_long = expected / seats as f32 >= PIECE_TIME;
        let run = &|tile| tiling.sweep(tile, run_slabs);
        if let Some(time) = team.run(&Job { seats, pieces_per_seat, is_long, run }) {
            let pace = microseconds(time) / tiling.tasks.iter().map(|it| it.work).sum::<f32>();
            tasks().for_each(|(task, step)| self.division(step).note_time(task.work * pace));
        }
        for (task, step) in tasks() {
            let (division, slabs) =
                (self.division(step), task.gaps.iter().map(Range::len).sum::<usize>());
            let run_gap = |gap: &Range<usize>| run_slabs(step - first, gap.clone());
            if slabs == division.slabs {
                // SAFETY: the tiles and the earlier gaps have ended.
                unsafe { self.run_step(team, step) };
            } else if division.time() * slabs as f32 / (division.slabs as f32) < 2.0 * SHARE_TIME {
                task.gaps.iter().for_each(run_gap);
            } else {
                // Each tile's seat takes the gap after it, and the last also the one before all.
                let run = &|tile: usize| {
                    run_gap(&task.gaps[tile + 1]);
                    task.gaps[..1].iter().filter(|_| tile + 1 == tiling.tiles).for_each(run_gap);
                };
                team.run(&Job { seats, pieces_per_seat, is_long, run });
            }
        }
    }
}
