//! Decides whether a plan also serves a new recording.

use std::sync::Arc;

use super::Plan;
use crate::graph::{Access, Ancestry, Dag, Graph};

/// Past this many pairs of tasks for each task, planning again is the quicker answer.
const PAIRS_PER_TASK: usize = 64;
const PAIRS_FOR_ANY_GRAPH: usize = 1 << 20;

/// For each access, a range that it can fill without a conflict that the plan leaves unordered.
/// Empty until a range first changes.
#[derive(Debug, Default)]
pub(super) struct Room(Vec<Access>);

/// A recording that the plan serves.
pub(crate) struct Revision {
    /// The tasks whose size, scalars or ranges differ, in order.
    pub changed_tasks: Vec<u32>,
    /// Whether all accesses are as they were, apart from which buffers they mean.
    pub same_accesses: bool,
    room: Option<Room>,
}

impl Plan {
    /// `None` if `new` needs a plan of its own.
    pub(crate) fn revise(&mut self, new: &Graph) -> Option<Revision> {
        let old = &*self.graph;
        let same_kernels = old
            .kernels
            .iter()
            .map(|kernel| kernel.id())
            .eq(new.kernels.iter().map(|kernel| kernel.id()));
        if old.len() != new.len() || !same_kernels || old.param_uses != new.param_uses {
            return None;
        }
        if old.accesses.len() != new.accesses.len() {
            return None;
        }
        let mut moved = Vec::new();
        differences(&old.accesses, &new.accesses, |access| moved.push(access as u32));
        let same_scalars = old.scalars == new.scalars;
        let (mut changed_tasks, mut unclaimed) = (Vec::new(), &moved[..]);
        for (index, (before, after)) in old.tasks.iter().zip(&new.tasks).enumerate() {
            // Each task's ranges start where the last one's end.
            if (before.operation, before.accesses.end, before.scalars.end)
                != (after.operation, after.accesses.end, after.scalars.end)
            {
                return None;
            }
            let own = unclaimed.iter().take_while(|&&access| access < after.accesses.end).count();
            unclaimed = &unclaimed[own..];
            if own > 0
                || before.geometry != after.geometry
                || !(same_scalars || same_bytes(old.scalars_of(before), new.scalars_of(after)))
            {
                changed_tasks.push(index as u32);
            }
        }

        if !moved.is_empty() && self.room.0.is_empty() {
            self.room = Room(old.accesses.clone());
            self.room.widen(|_| true);
        }
        let mut crowded = Vec::new();
        for &index in &moved {
            let access = &new.accesses[index as usize];
            if !fits(access, &self.room.0[index as usize]) {
                crowded.resize(new.buffers.len(), false);
                crowded[access.buffer as usize] = true;
            }
        }
        let is_crowded = |buffer: u32| crowded.get(buffer as usize) == Some(&true);
        let room = if crowded.is_empty() {
            None
        } else if orders(&self.dag, &Dag::infer_for(new, is_crowded), new.len()) {
            Some(self.room.remade(new, is_crowded))
        } else {
            return None;
        };
        Some(Revision { changed_tasks, same_accesses: moved.is_empty(), room })
    }

    /// Makes the plan one of the graph for which `revision` was made.
    pub(crate) fn adopt(&mut self, graph: Arc<Graph>, revision: Revision) {
        self.graph = graph;
        if let Some(room) = revision.room {
            self.room = room;
        }
    }
}

/// Compares in bulk first, because most updates change little.
fn differences(old: &[Access], new: &[Access], mut found: impl FnMut(usize)) {
    const BULK: usize = 64;
    let as_bytes = bytemuck::cast_slice::<Access, u8>;
    for (number, (old, new)) in old.chunks(BULK).zip(new.chunks(BULK)).enumerate() {
        if as_bytes(old) != as_bytes(new) {
            let pairs = old.iter().zip(new).enumerate();
            pairs
                .filter(|(_, (old, new))| old != new)
                .for_each(|(index, _)| found(number * BULK + index));
        }
    }
}

/// For a few bytes, where a call of `memcmp` costs more than the comparison.
#[inline]
fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    let ((a_words, a_rest), (b_words, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    a_words.iter().zip(b_words).all(|(a, b)| a == b)
        && a_rest.iter().zip(b_rest).all(|(a, b)| a == b)
}

#[inline]
fn fits(access: &Access, room: &Access) -> bool {
    let inside =
        access.buffer == room.buffer && room.start <= access.start && access.end <= room.end;
    access.is_empty() || (inside && (room.writes() || !access.writes()))
}

impl Room {
    /// Stretches each range up to the next start of any range, which makes no new overlap.
    fn widen(&mut self, chosen: impl Fn(u32) -> bool) {
        let is_chosen = |access: &Access| !access.is_empty() && chosen(access.buffer);
        let mut starts: Vec<_> = self
            .0
            .iter()
            .filter(|access| is_chosen(access))
            .map(|access| (access.buffer, access.start))
            .collect();
        starts.sort_unstable();
        starts.dedup();
        for access in self.0.iter_mut().filter(|access| is_chosen(access)) {
            let next = starts.partition_point(|&start| start < (access.buffer, access.end));
            access.end = match starts.get(next) {
                Some(&(buffer, start)) if buffer == access.buffer => start,
                _ => usize::MAX,
            };
        }
    }

    /// The room after the `proven` buffers were shown to be ordered just as `graph` uses them.
    fn remade(&self, graph: &Graph, proven: impl Fn(u32) -> bool) -> Self {
        let pairs = self.0.iter().zip(&graph.accesses);
        let keep = |(&room, &access): (&Access, &Access)| {
            if proven(room.buffer) || proven(access.buffer) { access } else { room }
        };
        let mut room = Self(pairs.map(keep).collect());
        room.widen(proven);
        room
    }
}

/// Whether `planned` is known to put in order every pair of tasks that `needed` does.
fn orders(planned: &Dag, needed: &Dag, task_count: usize) -> bool {
    let mut ancestry = None;
    let mut pairs_left = PAIRS_FOR_ANY_GRAPH + PAIRS_PER_TASK * task_count;
    for task in
        (0..task_count as u32).filter(|&task| !needed.parents(needed.node_of(task)).is_empty())
    {
        let mut earlier = needed.earlier_tasks(task);
        earlier.iter_mut().for_each(|earlier| *earlier = planned.node_of(*earlier));
        let Some(left) = pairs_left.checked_sub(earlier.len()) else { return false };
        pairs_left = left;
        let ancestry = ancestry.get_or_insert_with(|| Ancestry::new(planned));
        ancestry.search(&[planned.node_of(task)], &earlier);
        if !earlier.iter().all(|&earlier| ancestry.found(earlier)) {
            return false;
        }
    }
    true
}
