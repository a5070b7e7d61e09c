//! Each task's typical time, and the longest path.

use super::{CriticalPath, Graph, Node};

/// A failed run has times for the tasks that it skipped, so it counts only if no other has times.
pub(super) fn set_median_times(graph: &mut Graph) {
    let has_sound_run = graph.runs.iter().any(|run| !run.failed && !run.times.is_empty());
    let runs = graph.runs.iter().filter(|run| !(run.failed && has_sound_run));
    let times = runs.flat_map(|run| &run.times);
    let mut durations: Vec<_> = times.map(|&(node, _, duration)| (node, duration)).collect();
    durations.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    for of_node in durations.chunk_by(|a, b| a.0 == b.0) {
        let (node, median) = of_node[(of_node.len() - 1) / 2];
        graph.nodes[node as usize].time = Some(median);
    }
}

/// Times and estimates are never added up together: once any task has a time, the others count 0.
pub(super) fn longest_path(graph: &Graph) -> CriticalPath {
    let measured = graph.nodes.iter().any(|node| node.time.is_some());
    let weight = |node: &Node| {
        if measured { node.time.unwrap_or(0.0) } else { node.cost.map_or(0.0, f64::from) }
    };
    let mut ends: Vec<f64> = Vec::with_capacity(graph.nodes.len());
    let mut previous = Vec::with_capacity(graph.nodes.len());
    let mut edges = graph.edges.iter().peekable();
    // Other barriers are the planner's choice, or wait for runs that the trace does not name.
    let barriers = graph.barriers.iter().filter(|barrier| barrier.after.as_deref() == Some("all"));
    let mut barriers = barriers.peekable();
    let (mut last, mut before_barrier) = (None, None);
    for (node, index) in graph.nodes.iter().zip(0..) {
        while barriers.next_if(|barrier| Some(barrier.step) < node.step).is_some() {
            before_barrier = last;
        }
        let sources = std::iter::from_fn(|| edges.next_if(|edge| edge.to == index));
        let latest = longest(sources.map(|edge| edge.from).chain(before_barrier), &ends);
        ends.push(latest.map_or(0.0, |from| ends[from as usize]) + weight(node));
        previous.push(latest);
        last = longest(last.into_iter().chain([index]), &ends);
    }
    let mut nodes: Vec<_> = std::iter::successors(last, |&node| previous[node as usize]).collect();
    nodes.reverse();
    CriticalPath {
        nodes,
        length: last.map_or(0.0, |node| ends[node as usize]),
        total: graph.nodes.iter().map(weight).fold(0.0, |sum, weight| sum + weight),
        measured,
    }
}

/// The first of the nodes that end last.
fn longest(nodes: impl Iterator<Item = u32>, ends: &[f64]) -> Option<u32> {
    nodes.min_by(|&a, &b| ends[b as usize].total_cmp(&ends[a as usize]))
}
