//! Fits the planned lanes of a sealed batch to the work that is already on the queue's lanes.

use std::cmp::Reverse;

use crate::plan::Schedule;
use crate::runtime::ledger::{Fence, Timeline};

/// By planned lane, the queue's lane. `after` has each batch's predecessors, and `loads` the number
/// of batches in flight on each of `timelines`.
///
/// A lane follows its latest predecessor, which spares a wait. Any other goes where least is in
/// flight, so that nothing queues behind a slow task while a lane is free. Two may share a lane.
pub(super) fn place(
    schedule: &Schedule,
    after: &[Vec<Fence>],
    timelines: &[Timeline],
    loads: &[usize],
) -> Vec<usize> {
    let mut candidates = Vec::new();
    for (batch, after) in schedule.batches.iter().zip(after) {
        let planned = schedule.steps[batch.steps.start].lane as usize;
        for Fence { mark, .. } in after {
            if let Some(lane) = timelines.iter().position(|&timeline| timeline == mark.timeline) {
                candidates.push((Reverse(mark.position()), planned, lane));
            }
        }
    }
    candidates.sort_unstable();
    let mut placed = vec![None; schedule.lane_count];
    let mut taken = vec![0; timelines.len()];
    for (_, planned, lane) in candidates {
        if placed[planned].is_none() && taken[lane] == 0 {
            placed[planned] = Some(lane);
            taken[lane] += 1;
        }
    }
    let mut least_loaded = || {
        let lane = (0..timelines.len())
            .min_by_key(|&lane| (loads[lane] > 0, taken[lane], loads[lane]))
            .unwrap_or(0);
        taken[lane] += 1;
        lane
    };
    placed.into_iter().map(|lane| lane.unwrap_or_else(&mut least_loaded)).collect()
}
