//! Keeps fusion from multiplying a graph's memory.
//!
//! Scratch buffers share memory when their uses do not overlap in time, and a fused kernel holds all of its own
//! at once.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::lowering::Lowered;
use crate::graph::Graph;

/// A fused graph may hold twice the scratch that the recorded one does, and so much more.
const SPARE_BYTES: u128 = 4 << 20;

/// Gives the bytes that are held during each launch. Fusion never adds to a graph's launches.
fn held_bytes(graph: &Graph, lifetimes: &[Range<u32>]) -> impl Iterator<Item = u128> + use<> {
    let mut changes = vec![0; graph.len() + 1];
    for (storage, lifetime) in graph.buffers.iter().zip(lifetimes) {
        changes[lifetime.start as usize] += storage.bytes() as i128;
        changes[lifetime.end as usize] -= storage.bytes() as i128;
    }
    changes.into_iter().scan(0, |sum, change| {
        *sum += change;
        Some(*sum as u128)
    })
}

/// Finds the scratch buffers that the `groups` hold at a time when they hold too much.
pub(super) fn crowding_buffers(
    graph: &Graph,
    groups: &[(Vec<u32>, Option<Lowered>)],
) -> FxHashSet<u32> {
    let recorded = graph.scratch_lifetimes(graph.tasks.iter().map(|it| graph.accesses_of(it)));
    let limit = 2 * held_bytes(graph, &recorded).max().unwrap_or(0) + SPARE_BYTES;
    let launches = groups.iter().map(|(tasks, lowered)| match lowered {
        Some(lowered) => &lowered.accesses[..],
        None => graph.accesses_of(&graph.tasks[tasks[0] as usize]),
    });
    let lifetimes = graph.scratch_lifetimes(launches);
    let held = (0..).zip(held_bytes(graph, &lifetimes));
    let crowded = Vec::from_iter(held.filter(|it| it.1 > limit).map(|it| it.0));
    let meets_one = |lifetime: &Range<u32>| {
        let next = crowded.get(crowded.partition_point(|&time| time < lifetime.start));
        next.is_some_and(|time| lifetime.contains(time))
    };
    (0..).zip(&lifetimes).filter(|it| meets_one(it.1)).map(|it| it.0).collect()
}
