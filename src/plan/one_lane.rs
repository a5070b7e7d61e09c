//! Decides whether the host should run a graph on one lane, in the order of its recording.
//!
//! One team then divides each task and tiles them, and no thread waits for another lane.

use super::critical_path::CriticalPath;
use crate::graph::{Graph, Operation, Task};
use crate::optimise::instructions;

/// A shallower graph is a fork and a join, which lanes serve as well.
const SHORTEST_CHAIN: usize = 4;
/// With so many tasks side by side, lanes keep the cores busier than a team does.
const WIDE: f64 = 4.0;
/// Tasks of this average cost each keep a whole team busy, however many could run side by side.
const LARGE: f64 = 256.0;
/// A thread that runs fewer instructions ends before another lane could start.
const BRIEF: f32 = 4096.0;

pub(super) fn serves(graph: &Graph, path: &CriticalPath) -> bool {
    let is_divisible_or_brief = |task: &Task| match (task.operation, graph.kernel_of(task)) {
        (_, Some(kernel)) => {
            let is_brief = || instructions(graph, task).is_some_and(|it| it < BRIEF);
            kernel.needs().is_some() && (task.geometry.block_count() > 1 || is_brief())
        }
        (operation, None) => !matches!(operation, Operation::Call(_)),
    };
    let work = path.costs.iter().map(|&cost| f64::from(cost)).sum::<f64>();
    let is_narrow_or_large = work < WIDE * path.length || work > LARGE * graph.len() as f64;
    path.depth >= SHORTEST_CHAIN
        && is_narrow_or_large
        && graph.tasks.iter().all(is_divisible_or_brief)
}
