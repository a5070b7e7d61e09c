//! Runs consecutive stencils as one kernel, on overlapped tiles. [`Tiling`](crate::graph::tiling) says how that works.
//!
//! `survey` traces the tasks, `areas` finds the grids in their memory, and `runs` the tasks that `placing` can lay over
//! one. `depth` cuts each run into launches, for which it asks `cost` about a `draft`, its `work` and its `halo`. `twins` then
//! finds room for what the launches store, and `lowering` makes their recipes.

mod areas;
mod cost;
mod depth;
mod draft;
#[cfg(test)]
mod example;
mod halo;
mod lowering;
mod placing;
mod runs;
mod survey;
#[cfg(test)]
mod tests;
mod twins;
mod work;

use std::ops::Range;

use areas::Areas;
use rustc_hash::FxHashMap;

use super::lowering::Lowered;
use super::obstacle::Untiled;
use super::template::Twin;
use super::{BlockLimits, Level};
use crate::graph::Graph;

/// A smaller grid is left to a kernel of one block, which can also run a whole loop.
const MIN_CELLS: i64 = 2048;
const MIN_CELLS_IN_A_LOOP: i64 = 8192;
/// Each takes about a second to compile.
const MAX_RECIPES: usize = 24;

/// How many time steps a launch takes, beside what the cost model would choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum TileDepth {
    Shallow,
    Estimated,
    Deep,
}

struct Context<'a> {
    graph: &'a Graph,
    areas: &'a Areas,
    limits: BlockLimits,
    depth: TileDepth,
    /// Says whether nothing outside the graph reads a buffer.
    is_temporary: &'a dyn Fn(u32) -> bool,
}

#[derive(Default)]
pub(super) struct Tiled {
    /// They are in order.
    pub launches: Vec<(Range<usize>, Lowered)>,
    /// Their numbers follow those of the graph's buffers.
    pub twins: Vec<Twin>,
    pub reasons: Vec<(u32, Untiled)>,
}

pub(super) fn tile(
    level: &Level<'_>,
    limits: BlockLimits,
    depth: TileDepth,
    is_temporary: &dyn Fn(u32) -> bool,
) -> Tiled {
    let (graph, min_cells) =
        (level.graph, if level.flag.is_some() { MIN_CELLS_IN_A_LOOP } else { MIN_CELLS });
    let traces = survey::trace_all(level, min_cells);
    if traces.iter().all(|it| matches!(it, Err(None))) {
        return Tiled::default();
    }
    let areas = Areas::find(graph, &traces);
    let (runs, mut reasons) = runs::find(graph, &traces, &areas, min_cells);
    let (context, mut launches) =
        (Context { graph, areas: &areas, limits, depth, is_temporary }, Vec::new());
    for run in runs.iter().filter(|it| it.tasks.iter().any(|it| it.is_stencil())) {
        let before = launches.len();
        depth::cut(
            &context,
            run,
            (run.first_task..run.first_task + run.tasks.len(), true),
            &mut launches,
        );
        reasons.extend(
            (run.tasks.len() > 1 && launches.len() == before)
                .then_some((run.first_task as u32, Untiled::NoGain)),
        );
    }
    reasons
        .extend(drop_rare_kinds(&mut launches).into_iter().map(|it| (it, Untiled::TooManyKinds)));
    let transfers = loop {
        let alone = match twins::assign(&context, &launches) {
            Ok(transfers) => break transfers,
            Err(alone) => rustc_hash::FxHashSet::from_iter(alone),
        };
        for (number, launch) in std::mem::take(&mut launches).into_iter().enumerate() {
            if alone.contains(&number) {
                let (before, tasks) = (launches.len(), launch.draft.tasks);
                depth::cut(&context, launch.draft.run, (tasks.clone(), false), &mut launches);
                let reason = Untiled::Alone((tasks.end < graph.len()).then_some(tasks.end as u32));
                reasons.extend((launches.len() == before).then_some((tasks.start as u32, reason)));
            } else {
                launches.push(launch);
            }
        }
    };
    let (mut twins, mut numbers) = (Vec::new(), FxHashMap::default());
    let mut twin = |area: usize, number: usize| {
        *numbers.entry((area, number)).or_insert_with(|| {
            let own = &areas.all[area];
            twins.push(Twin { of: own.buffer, len: (own.range.end - own.range.start) as usize });
            (graph.buffers.len() + twins.len() - 1) as u32
        })
    };
    let lowered = launches.into_iter().zip(transfers).map(|(it, transfers)| {
        (it.draft.tasks.clone(), lowering::lower(&context, it, &transfers, &mut twin))
    });
    Tiled { launches: lowered.collect(), twins, reasons }
}

/// Keeps the kinds of launch that take the most tasks, and returns the first task of each other launch.
fn drop_rare_kinds(launches: &mut Vec<depth::Launch<'_>>) -> Vec<u32> {
    let kinds = launches.iter().map(|it| ((&it.draft.repeats, &it.tiling), it.draft.tasks.len()));
    let mut is_kept = super::commonest(kinds, MAX_RECIPES).into_iter();
    launches
        .extract_if(.., |_| is_kept.next() == Some(false))
        .map(|it| it.draft.tasks.start as u32)
        .collect()
}
