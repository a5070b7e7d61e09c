//! Sums, scans and broadcasts over each warp of a block, in the orders that GPUs have.

use super::{Limits, Outcome, PerThread, Reducible, Room, or_fail, per_thread, threads};
use crate::__kernel::syntax::{Collective, Combine, Site};
use crate::graph::{WARP, shortest_warp};
use crate::{Block, Thread};

/// Fails unless every warp has the lane.
#[inline(always)]
pub fn checked_lane(block: Block, lane: usize, site: &'static Site) -> Outcome<usize> {
    or_fail((lane < shortest_warp(block.size())).then_some(lane), site)
}

/// Only a broadcast uses the `lane`, which must have been checked.
#[inline(always)]
pub fn across_warps<T: Reducible>(
    block: Block,
    (collective, lane): (Collective, usize),
    room: &mut Room<T>,
    limits: (Option<usize>, impl Limits),
    mut body: impl FnMut(Thread, usize) -> Outcome<T>,
) -> Outcome<PerThread<'_, T>> {
    let mut all = per_thread(block, T::NEUTRAL_FOR_ADD, room);
    threads(
        block,
        limits,
        #[inline(always)]
        |thread, first| {
            all[thread.local()] = body(thread, first)?;
            Ok(())
        },
    )?;
    for warp in all.chunks_mut(WARP) {
        match collective {
            Collective::Reduce(Combine::Min) => share(warp, T::NEUTRAL_FOR_MIN, T::min),
            Collective::Reduce(Combine::Max) => share(warp, T::NEUTRAL_FOR_MAX, T::max),
            Collective::Reduce(_) => share(warp, T::NEUTRAL_FOR_ADD, T::add),
            Collective::PrefixSum => scan(warp),
            Collective::ExclusivePrefixSum => {
                scan(warp);
                warp.rotate_right(1);
                warp[0] = T::NEUTRAL_FOR_ADD;
            }
            Collective::Broadcast => warp.fill(warp[lane]),
        }
    }
    Ok(all)
}

/// Lanes that do not exist hold a neutral value.
#[inline(always)]
pub(super) fn reduce_warp<T: Copy>(mut values: [T; WARP], combine: impl Fn(T, T) -> T) -> T {
    for distance in [16, 8, 4, 2, 1] {
        for low in 0..distance {
            values[low] = combine(values[low], values[low + distance]);
        }
    }
    values[0]
}

/// Gives each lane what all of them combine to.
#[inline(always)]
fn share<T: Copy>(warp: &mut [T], neutral: T, combine: impl Fn(T, T) -> T) {
    let mut values = [neutral; WARP];
    values[..warp.len()].copy_from_slice(warp);
    warp.fill(reduce_warp(values, combine));
}

#[inline(always)]
fn scan<T: Reducible>(warp: &mut [T]) {
    for distance in [1, 2, 4, 8, 16] {
        for lane in (distance..warp.len()).rev() {
            warp[lane] = T::add(warp[lane - distance], warp[lane]);
        }
    }
}
