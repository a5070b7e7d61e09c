//! Decides whether a plan also serves a new recording.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Plan;
use crate::graph::{Access, Ancestry, Dag, Graph, Node, Task};

/// This many tasks are compared at once.
const BULK: usize = u32::BITS as usize;

/// Past this many pairs of tasks for each task, planning again is the quicker answer.
const PAIRS_PER_TASK: usize = 64;
const PAIRS_FOR_ANY_GRAPH: usize = 1 << 20;

/// Each access has a range here that it can fill without a conflict that the plan leaves unordered.
/// The list is empty until a range first changes.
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
    bodies: Vec<Self>,
}

impl Plan {
    /// Returns `None` if `new` needs a plan of its own.
    pub(crate) fn revise(&mut self, new: &Graph) -> Option<Revision> {
        let old = &*self.graph;
        let same_kernels = old
            .kernels
            .iter()
            .map(|kernel| kernel.id())
            .eq(new.kernels.iter().map(|kernel| kernel.id()));
        let same_calls = old.calls.len() == new.calls.len()
            && old.calls.iter().zip(&new.calls).all(|(old, new)| old.is_like(new));
        if old.len() != new.len()
            || !same_kernels
            || !same_calls
            || old.param_uses != new.param_uses
            || new.has_variables()
                && (old.tasks.iter().zip(&new.tasks))
                    .any(|(was, is)| new.uses_variable(is) && !old.uses_variable(was))
        {
            return None;
        }
        let (mut changed_tasks, mut resized_tasks, mut crowded) =
            (Vec::new(), Vec::new(), Vec::new());
        let mut same_accesses = true;
        // Compares in bulk first, because most updates change little.
        for ((before, tasks), first) in
            old.tasks.chunks(BULK).zip(new.tasks.chunks(BULK)).zip((0..).step_by(BULK))
        {
            let resized = resized(before, tasks)?;
            let span = |part: fn(&Task) -> &Range<u32>| {
                part(&tasks[0]).start as usize..part(&tasks[tasks.len() - 1]).end as usize
            };
            let (accesses, scalars) = (span(|task| &task.accesses), span(|task| &task.scalars));
            let (were, are) = (&old.accesses[accesses.clone()], &new.accesses[accesses.clone()]);
            let none_moved = as_bytes(were) == as_bytes(are);
            if resized == 0 && none_moved && old.scalars[scalars.clone()] == new.scalars[scalars] {
                continue;
            }
            for (bit, task) in (0..).zip(tasks) {
                let is_resized = resized >> bit & 1 == 1;
                let mut pairs = old.accesses_of(task).iter().zip(new.accesses_of(task));
                if is_resized
                    || pairs.any(|(old, new)| old != new)
                    || old.scalars_of(task) != new.scalars_of(task)
                {
                    changed_tasks.push(first + bit);
                    resized_tasks.extend(is_resized.then_some(first + bit));
                }
            }
            if none_moved {
                continue;
            }
            same_accesses = false;
            if self.room.0.is_empty() {
                self.room = Room(old.accesses.clone());
                self.room.widen(|_| true);
            }
            for (access, _) in
                are.iter().zip(&self.room.0[accesses]).filter(|(access, room)| !fits(access, room))
            {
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
        let bodies = self.bodies.iter_mut().zip(new.controls());
        let bodies =
            bodies.map(|(plan, (_, control))| plan.revise(&control.body)).collect::<Option<_>>()?;
        Some(Revision { changed_tasks, resized_tasks, same_accesses, room, bodies })
    }

    /// Lets go of the graph's buffers, kernels and closures, and keeps what [`Self::revise`] compares.
    pub(crate) fn keep_outline(&mut self) {
        self.graph = Arc::new(self.graph.outline());
        self.bodies.iter_mut().for_each(Self::keep_outline);
    }

    /// Makes a plan that has kept only an outline fit to be revised for a graph of its shape.
    pub(crate) fn fill_in(&mut self, like: &Graph) {
        Arc::get_mut(&mut self.graph).expect("an outline is not shared").fill_in(like);
        let bodies = self.bodies.iter_mut().zip(like.controls());
        bodies.for_each(|(plan, (_, control))| plan.fill_in(&control.body));
    }

    /// Makes the plan one of the graph for which `revision` was made.
    pub(crate) fn adopt(&mut self, graph: Arc<Graph>, revision: Revision) {
        let bodies = self.bodies.iter_mut().zip(graph.controls()).zip(revision.bodies);
        bodies.for_each(|((plan, (_, control)), revision)| {
            plan.adopt(control.body.clone(), revision)
        });
        self.counts.scratch_bytes = graph.scratch_bytes();
        self.graph = graph;
        if let Some(room) = revision.room {
            self.room = room;
        }
    }
}

/// Returns a bit for each task whose size differs, or `None` unless the tasks run the same things,
/// with as many accesses and scalars.
#[inline(never)]
fn resized(old: &[Task], new: &[Task]) -> Option<u32> {
    // Each task's accesses and scalars start where the last one's end.
    let shape = |task: &Task| (task.operation, task.accesses.end, task.scalars.end);
    let mut resized = 0;
    for (bit, (before, after)) in old.iter().zip(new).enumerate() {
        if shape(before) != shape(after) {
            return None;
        }
        if before.geometry != after.geometry {
            resized |= 1 << bit;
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
    // The gaps between a view's rows are no part of its room.
    let keeps_out_of_gaps =
        || access.region().without(&room.region()).is_some_and(|rest| rest.is_empty());
    let inside = inside && (!room.is_view() || access == room || keeps_out_of_gaps());
    (inside && (access.mode == room.mode || room.writes())) || access.is_empty()
}

impl Room {
    /// Stretches each range up to the next start of any range, which makes no new overlap. It
    /// could between the rows of a view, so buffers with views stay as they are.
    fn widen(&mut self, chosen: impl Fn(u32) -> bool) {
        let viewed: FxHashSet<_> =
            self.0.iter().filter(|access| access.is_view()).map(|access| access.buffer).collect();
        let is_chosen = |access: &Access| {
            !access.is_empty() && chosen(access.buffer) && !viewed.contains(&access.buffer)
        };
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

    /// Returns the room after the `proven` buffers were shown to be ordered just as `graph` uses them.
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

/// Returns whether `planned` is known to put in order every pair of tasks that `needed` does.
fn orders(planned: &Dag, needed: &Dag, task_count: usize) -> bool {
    let joins = (0..planned.node_count() as u32).filter(|&node| planned.node(node) == Node::Join);
    let joins: FxHashMap<_, _> = joins.map(|join| (planned.parents(join), join)).collect();
    let mut ancestry = None;
    let mut follows = |node: u32, earlier: &[u32]| {
        earlier.iter().all(|it| planned.parents(node).binary_search(it).is_ok()) || {
            let ancestry = ancestry.get_or_insert_with(|| Ancestry::new(planned));
            ancestry.search(&[node], earlier);
            earlier.iter().all(|&earlier| ancestry.found(earlier))
        }
    };
    let mut pairs_left = PAIRS_FOR_ANY_GRAPH + PAIRS_PER_TASK * task_count;
    // A join that the plan has too stands for its tasks, and spares going through them in pairs.
    let mut twins = Vec::<Option<u32>>::with_capacity(needed.node_count());
    let mut parents = Vec::new();
    for node in 0..needed.node_count() as u32 {
        parents.clear();
        parents.extend(needed.parents(node).iter().map_while(|&parent| twins[parent as usize]));
        let have_twins = parents.len() == needed.parents(node).len();
        parents.sort_unstable();
        parents.dedup();
        let Node::Task(task) = needed.node(node) else {
            twins.push(joins.get(&parents[..]).copied().filter(|_| have_twins));
            continue;
        };
        let twin = planned.node_of(task);
        twins.push(Some(twin));
        if have_twins && follows(twin, &parents) {
            continue;
        }
        let mut earlier = needed.earlier_tasks(task);
        earlier.iter_mut().for_each(|earlier| *earlier = planned.node_of(*earlier));
        let Some(left) = pairs_left.checked_sub(earlier.len()) else { return false };
        pairs_left = left;
        if !follows(twin, &earlier) {
            return false;
        }
    }
    true
}
