//! Decides whether a plan also serves a new recording.

use std::ops::Range;
use std::sync::Arc;

use super::Plan;
use crate::graph::{Access, Ancestry, Dag, Graph, Task};

/// Tasks compared at once.
const BULK: usize = 32;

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
    /// Those of them whose size differs.
    pub resized_tasks: Vec<u32>,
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
        let resized_tasks = resized_tasks(old, new)?;
        let same_accesses = as_bytes(&old.accesses) == as_bytes(&new.accesses);
        if !same_accesses && self.room.0.is_empty() {
            self.room = Room(old.accesses.clone());
            self.room.widen(|_| true);
        }

        let mut changed_tasks = resized_tasks.clone();
        let mut crowded = Vec::new();
        // Compares in bulk first, because most updates change little.
        for (tasks, first) in new.tasks.chunks(BULK).zip((0..).step_by(BULK)) {
            let span = |part: fn(&Task) -> &Range<u32>| {
                part(&tasks[0]).start as usize..part(&tasks[tasks.len() - 1]).end as usize
            };
            let (accesses, scalars) = (span(|task| &task.accesses), span(|task| &task.scalars));
            let none_moved = same_accesses
                || as_bytes(&old.accesses[accesses.clone()])
                    == as_bytes(&new.accesses[accesses.clone()]);
            if none_moved && old.scalars[scalars.clone()] == new.scalars[scalars] {
                continue;
            }
            let differs = |task: &Task| {
                let mut accesses = old.accesses_of(task).iter().zip(new.accesses_of(task));
                accesses.any(|(old, new)| old != new)
                    || old.scalars_of(task) != new.scalars_of(task)
            };
            changed_tasks.extend(
                tasks.iter().zip(first..).filter(|(task, _)| differs(task)).map(|(_, index)| index),
            );
            if !none_moved {
                for (access, room) in
                    new.accesses[accesses.clone()].iter().zip(&self.room.0[accesses])
                {
                    if !fits(access, room) {
                        crowded.resize(new.buffers.len(), false);
                        crowded[access.buffer as usize] = true;
                    }
                }
            }
        }
        if !resized_tasks.is_empty() {
            changed_tasks.sort();
            changed_tasks.dedup();
        }

        let is_crowded = |buffer: u32| crowded.get(buffer as usize) == Some(&true);
        let room = if crowded.is_empty() {
            None
        } else if orders(&self.dag, &Dag::infer_for(new, is_crowded), new.len()) {
            Some(self.room.remade(new, is_crowded))
        } else {
            return None;
        };
        Some(Revision { changed_tasks, resized_tasks, same_accesses, room })
    }

    /// Makes the plan one of the graph for which `revision` was made.
    pub(crate) fn adopt(&mut self, graph: Arc<Graph>, revision: Revision) {
        self.graph = graph;
        if let Some(room) = revision.room {
            self.room = room;
        }
    }
}

/// `None` unless the tasks run the same things, with as many accesses and scalars.
fn resized_tasks(old: &Graph, new: &Graph) -> Option<Vec<u32>> {
    // Each task's accesses and scalars start where the last one's end.
    let shape = |task: &Task| (task.operation, task.accesses.end, task.scalars.end);
    let mut resized = Vec::new();
    for (index, (before, after)) in old.tasks.iter().zip(&new.tasks).enumerate() {
        if shape(before) != shape(after) {
            return None;
        }
        if before.geometry != after.geometry {
            resized.push(index as u32);
        }
    }
    Some(resized)
}

fn as_bytes(accesses: &[Access]) -> &[u8] {
    bytemuck::cast_slice(accesses)
}

#[inline]
fn fits(access: &Access, room: &Access) -> bool {
    let inside =
        access.buffer == room.buffer && room.start <= access.start && access.end <= room.end;
    (inside && (access.mode == room.mode || room.writes())) || access.is_empty()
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
