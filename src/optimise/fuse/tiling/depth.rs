//! Cuts a run into launches. Deeper ones go to memory less often, and repeat more work in their halos.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::draft::Draft;
use super::runs::Run;
use super::{Context, TileDepth};
use crate::graph::tiling::Tiling;

/// A time step has at most so many tasks.
const MAX_PERIOD: usize = 48;
const MAX_TASKS: usize = 1024;
const DEPTHS: [usize; 14] = [1, 2, 3, 4, 6, 8, 10, 12, 16, 24, 32, 48, 64, 128];
/// A launch must take at most this share of the time that its tasks would.
const LEAST_GAIN: f64 = 0.9;
/// Where there are no more launches than this, each is estimated.
const FEW_LAUNCHES: usize = 4;

pub(super) struct Launch<'a> {
    pub draft: Draft<'a>,
    pub tiling: Tiling,
}

/// Finds the longest stretch around the middle that repeats, and its period.
fn time_steps(run: &Run, tasks: &Range<usize>) -> Option<(Range<usize>, usize)> {
    let (all, middle) =
        (&run.tasks[tasks.start - run.first_task..][..tasks.len()], tasks.len() / 2);
    let stretches = (1..=MAX_PERIOD.min(middle)).rev().filter_map(|period| {
        let repeats = |&it: &usize| Rc::ptr_eq(&all[it], &all[it - period]);
        let (start, end) = (
            middle - (period..middle).rev().take_while(repeats).count() - period,
            middle + (middle..all.len()).take_while(repeats).count(),
        );
        let times = (end - start) / period;
        (times > 1 && 2 * times * period > all.len())
            .then(|| (tasks.start + start..tasks.start + end, period))
    });
    stretches.max_by_key(|it| it.0.len())
}

/// Gives the time of the tasks, tiled if that is faster.
fn time(context: &Context<'_>, run: &Run, tasks: Range<usize>) -> f64 {
    let draft = Draft::new(context, run, tasks);
    let untiled = draft.untiled_time(context);
    draft
        .estimate(context)
        .map(|it| it.time)
        .filter(|&it| it <= LEAST_GAIN * untiled)
        .unwrap_or(untiled)
}

/// Appends the launches that gain. Unless it `may_be_one`, the tasks are cut at least once.
pub(super) fn cut<'a>(
    context: &Context<'_>,
    run: &'a Run,
    (tasks, may_be_one): (Range<usize>, bool),
    launches: &mut Vec<Launch<'a>>,
) {
    if tasks.len() < 2 {
        return;
    }
    let (steps, period) = time_steps(run, &tasks).unwrap_or((tasks.clone(), 1));
    let units = steps.len() / period;
    // What comes before and after the time steps joins the first and the last launch.
    let part = |count: usize, number: usize| {
        let at = |it: usize| {
            if it == 0 {
                tasks.start
            } else if it == count {
                tasks.end
            } else {
                steps.start + units * it / count * period
            }
        };
        at(number)..at(number + 1)
    };
    // With an even number of launches, a field that goes to its twin in each ends where it began.
    let depths = DEPTHS.into_iter().filter(|it| it * period <= MAX_TASKS);
    let counts = depths
        .map(|it| units.div_ceil(it))
        .map(|it| if it == 1 && may_be_one { 1 } else { it.next_multiple_of(2).min(units) });
    let mut counts = Vec::from_iter(counts.filter(|&it| it < tasks.len()));
    counts.dedup();
    let times = Vec::from_iter(counts.into_iter().map(|count| {
        // Launches in the middle differ only in whether they take one more step.
        let mut known = FxHashMap::default();
        let mut time = |number: usize| {
            let like = if count <= FEW_LAUNCHES { number } else { number.clamp(1, count - 2) };
            let (own, like) = (part(count, number), part(count, like));
            let key = (like.len(), (count <= FEW_LAUNCHES).then_some(number));
            *known.entry(key).or_insert_with(|| time(context, run, like.clone())) * own.len() as f64
                / like.len() as f64
        };
        (count, (0..count).map(&mut time).sum::<f64>())
    }));
    let fastest = |suits: &dyn Fn(usize) -> bool| {
        times
            .iter()
            .rev()
            .filter(|it| suits(it.0))
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|it| it.0)
    };
    let Some(best) = fastest(&|_| true) else { return };
    let count = match context.depth {
        TileDepth::Shallow => fastest(&|it| 3 * it >= 4 * best),
        TileDepth::Estimated => None,
        TileDepth::Deep => fastest(&|it| 4 * it <= 3 * best),
    };
    let count = count.unwrap_or(best);
    for part in (0..count).map(|it| part(count, it)).filter(|it| it.len() > 1) {
        let draft = Draft::new(context, run, part.clone());
        let estimate = draft
            .estimate(context)
            .filter(|it| it.time <= LEAST_GAIN * draft.untiled_time(context));
        match estimate.and_then(|it| draft.tiling(it)) {
            Some(tiling) => launches.push(Launch { draft, tiling }),
            None if count > 1 => cut(context, run, (part, false), launches),
            None => {}
        }
    }
}
