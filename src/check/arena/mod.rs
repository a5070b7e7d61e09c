//! Proves that scratch buffers which share memory never see one another's data.

mod contents;
mod written;

use std::ops::Range;
use std::sync::Arc;

pub(super) use contents::reads_only_own_writes;
use rangemap::RangeMap;
pub(super) use written::Written;

use super::Violation;
use super::order::Order;
use super::search::Search;
use crate::graph::{ALIGNMENT, Graph, Layout, Storage};

pub(super) fn check(graph: &Graph, order: &Order, max_pairs: usize) -> Result<(), Violation> {
    let Some(layout) = &graph.layout else { return Ok(()) };
    let extents = extents(graph, layout)?;
    let mut users = vec![Vec::new(); extents.len()];
    let mut by_first_use = Vec::new();
    for (number, task) in graph.tasks.iter().enumerate() {
        for access in graph.accesses_of(task).iter().filter(|access| !access.is_empty()) {
            let buffer = access.buffer as usize;
            if !extents[buffer].is_empty() && users[buffer].last() != Some(&number) {
                by_first_use.extend(users[buffer].is_empty().then_some(buffer));
                users[buffer].push(number);
            }
        }
    }

    // If each buffer follows the one that had each of its bytes last, it follows all that had them.
    let (mut search, mut pairs_left) = (Search::new(order), max_pairs);
    let mut holders = RangeMap::<usize, usize>::new();
    for buffer in by_first_use {
        for (_, &previous) in holders.overlapping(&extents[buffer]) {
            let both = [&users[previous][..], &users[buffer]];
            if let Some(indices) = first_unordered(&mut search, order, both, &mut pairs_left) {
                return Err(Violation::MemoryInUse {
                    earlier: graph.name_of(&graph.tasks[indices.0]),
                    later: graph.name_of(&graph.tasks[indices.1]),
                    indices,
                    buffers: Box::new([previous, buffer].map(|it| graph.buffers[it].name())),
                });
            }
        }
        holders.insert(extents[buffer].clone(), buffer);
    }
    contents::check(graph.recorded(), &Storage::is_scratch)
}

/// Returns each buffer's bytes in the arena.
fn extents(graph: &Graph, layout: &Layout) -> Result<Vec<Range<usize>>, Violation> {
    let extent = |(buffer, storage): (usize, &Arc<Storage>)| {
        if !storage.is_scratch() || storage.bytes() == 0 {
            return Ok(0..0);
        }
        let start =
            layout.rooms.get(buffer).map(|room| room.start).filter(|it| it % ALIGNMENT == 0);
        let extent = start.and_then(|start| Some(start..start.checked_add(storage.bytes())?));
        let inside = extent.filter(|extent| extent.end <= layout.bytes);
        inside.ok_or_else(|| Violation::Misplaced { buffer: storage.name() })
    };
    graph.buffers.iter().enumerate().map(extent).collect()
}

fn first_unordered(
    search: &mut Search<'_>,
    order: &Order,
    [earlier, later]: [&[usize]; 2],
    pairs_left: &mut usize,
) -> Option<(usize, usize)> {
    let ends = Vec::from_iter(earlier.iter().map(|&task| order.tasks[task].end));
    let mut cleared = None;
    for &task in later {
        let moments = &order.tasks[task];
        // Every task takes some time, so none has ended when it starts.
        if earlier.binary_search(&task).is_ok() {
            return Some((task, task));
        }
        let previous = cleared.replace(moments.start);
        if previous.is_some_and(|start| search.first_not_before(moments.start, &[start]).is_none())
        {
            continue;
        }
        let Some(left) = pairs_left.checked_sub(ends.len()) else {
            if std::mem::take(pairs_left) > 0 {
                tracing::warn!(
                    "the arena is checked only in part: call `Plan::check` for the whole proof"
                );
            }
            return None;
        };
        *pairs_left = left;
        if let Some(position) = search.first_not_before(moments.start, &ends) {
            return Some((earlier[position], task));
        }
    }
    None
}
