//! Gathers tasks into groups, each of which becomes one kernel.
//!
//! Groups stand in an order that their dependencies allow. A task may move up to join the last group that it
//! depends on, and a group on which nothing else depends yet may move down to join the task. Neither move can
//! put a third task both after and before a group.

use std::mem;

use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::legality::{self, Uses, can_replicate};
use super::member::{Member, duration};
use super::obstacle::{Boundary, Obstacle};
use crate::graph::{Dag, Graph, Node};
use crate::optimise::work::{PARALLEL_THREADS, PER_MICROSECOND, waves};

/// Times count instructions. A launch that waits for another costs this much.
pub(super) const LAUNCH: f64 = PER_MICROSECOND as f64;
/// A fused kernel may end this much later than its tasks would have, as launches side by side are not free.
const SLACK: f64 = 2.0 * LAUNCH;
/// Repeated work, which mostly waits, may add up to this over all waves before a launch of its own is faster.
const MOST_REPEATED: f64 = 3.0 * LAUNCH;
/// A thread waits this long for memory at the start of each task that follows none before it.
const LATENCY: f64 = 150.0;
/// Any number of threads may repeat so little work, which their waits for memory hide.
const BRIEF: f64 = 40.0;
/// A group of more tasks is not tried as a replica only to explain why it is none.
const MAX_EXPLAINED_TASKS: usize = 8;
/// Each task is held against those before it in its group.
const MAX_TASKS: usize = 1024;

/// The tasks of one kernel, in their order.
#[derive(Clone)]
pub(super) struct Group {
    pub tasks: Vec<u32>,
    /// Each thread runs these tasks of one thread, and each block those of one block.
    pub replicated: Vec<u32>,
    /// A task that cannot be fused has none.
    pub frame: Option<Frame>,
}

struct Draft<'a> {
    group: Group,
    uses: Uses<'a>,
    has_kernel: bool,
    is_uniform: bool,
    /// It is the node in whose place the group runs.
    position: u32,
    /// The groups that it waits for stand before this.
    after: u32,
    has_dependents: bool,
    /// The group can start when it is `ready`, and unfused it would end at the `deadline`.
    ready: f64,
    deadline: f64,
    work: f64,
}

struct Grouping<'a> {
    /// Each node is a group's own, or leads to a node of the same group.
    leaders: Vec<u32>,
    drafts: Vec<Option<Draft<'a>>>,
    pieces: [&'a [u32]; 2],
    boundaries: Vec<Boundary>,
}

/// Only tasks that have the same number in both lists of `pieces` may join. Returns the groups in an order that
/// keeps their dependencies.
pub(super) fn group(
    graph: &Graph,
    dag: &Dag,
    members: &[Result<Member, Obstacle>],
    pieces: [&[u32]; 2],
) -> (Vec<Group>, Vec<Boundary>) {
    let mut all =
        Grouping { leaders: Vec::new(), drafts: Vec::new(), pieces, boundaries: Vec::new() };
    for node in 0..dag.node_count() as u32 {
        let task = if let Node::Task(task) = dag.node(node) { Some(task) } else { None };
        let member = task.and_then(|it| members[it as usize].as_ref().ok());
        let mut uses = Uses::new();
        for (buffer, it) in
            task.zip(member).into_iter().flat_map(|(task, it)| it.uses(graph, task, false))
        {
            uses.entry(buffer).or_default().push(it);
        }
        let work = task.map_or(0.0, |it| duration(graph, &graph.tasks[it as usize]).into());
        all.leaders.push(node);
        let parents = all.groups_of(dag.parents(node).iter().copied());
        let ready = parents.iter().map(|&it| all.draft(it).deadline).fold(0.0, f64::max);
        all.drafts.push(Some(Draft {
            group: Group {
                tasks: Vec::from_iter(task),
                replicated: Vec::new(),
                frame: member.map(|it| it.frame),
            },
            uses,
            has_kernel: member.is_some_and(|it| it.is_kernel),
            is_uniform: member.is_some_and(|it| it.is_uniform),
            position: node,
            after: 0,
            has_dependents: false,
            ready: 0.0,
            deadline: ready + work + if task.is_some() { LAUNCH } else { 0.0 },
            work,
        }));
        all.join_parents(node, parents);
    }
    all.join_siblings(dag);
    all.finish(members)
}

impl<'a> Grouping<'a> {
    fn draft(&self, leader: u32) -> &Draft<'a> {
        self.drafts[leader as usize].as_ref().expect("a leader has its group")
    }

    fn draft_mut(&mut self, leader: u32) -> &mut Draft<'a> {
        self.drafts[leader as usize].as_mut().expect("a leader has its group")
    }

    /// Returns the leaders of the nodes, from the latest group to the earliest.
    fn groups_of(&self, nodes: impl Iterator<Item = u32>) -> Vec<u32> {
        let next = |&node: &u32| Some(self.leaders[node as usize]).filter(|&it| it != node);
        let mut leaders =
            Vec::from_iter(nodes.filter_map(|it| std::iter::successors(Some(it), next).last()));
        leaders.sort_unstable_by_key(|&it| std::cmp::Reverse(self.draft(it).position));
        leaders.dedup();
        leaders
    }

    /// The `parents` go from the latest to the earliest.
    fn join_parents(&mut self, node: u32, parents: Vec<u32>) {
        let (mut own, task) = (node, self.draft(node).group.tasks.first().copied());
        // For each parent, this is when all those still to be tried have ended.
        let mut others = Vec::from_iter(parents.iter().rev().scan(0.0, |latest: &mut f64, &it| {
            Some(mem::replace(latest, latest.max(self.draft(it).deadline)))
        }));
        for parent in parents {
            let (ours, theirs) = (self.draft(own), self.draft(parent));
            let (earlier, others) =
                (theirs.group.tasks.iter().copied().max(), others.pop().unwrap_or(0.0));
            let (position, deadline) = match theirs.has_dependents {
                true => (theirs.position, theirs.deadline),
                false => (ours.position, ours.deadline.max(theirs.deadline)),
            };
            let may_move =
                !theirs.has_dependents || (!ours.has_dependents && ours.after <= position);
            match may_move.then(|| self.join([own, parent], others, deadline)).flatten() {
                Some(Ok(leader)) => (own, self.draft_mut(leader).position) = (leader, position),
                refusal => {
                    let obstacle = task.zip(refusal.and_then(Result::err));
                    self.boundaries.extend(obstacle.map(|(task, it)| (task, earlier, it)));
                    let theirs = self.draft_mut(parent);
                    theirs.has_dependents = true;
                    let (position, deadline, ours) =
                        (theirs.position, theirs.deadline, self.draft_mut(own));
                    (ours.after, ours.ready) =
                        (ours.after.max(position + 1), ours.ready.max(deadline));
                }
            }
        }
    }

    /// Joins groups of one size that wait for the same groups, if all of them together are brief. More are
    /// better left to run side by side.
    fn join_siblings(&mut self, dag: &Dag) {
        let mut levels = FxHashMap::<u32, usize>::default();
        let mut by_level = Vec::<Vec<u32>>::new();
        let mut leaders = self.groups_of(0..self.leaders.len() as u32);
        leaders.reverse();
        let parents_of = |all: &Self, leader: u32| {
            let tasks = &all.draft(leader).group.tasks;
            let nodes = tasks.iter().map(|&it| dag.node_of(it)).chain([leader]);
            let mut parents = all.groups_of(nodes.flat_map(|it| dag.parents(it)).copied());
            parents.retain(|&it| it != leader);
            parents
        };
        for leader in leaders {
            let level = parents_of(self, leader).iter().map(|it| levels[it] + 1).max().unwrap_or(0);
            levels.insert(leader, level);
            by_level.resize(by_level.len().max(level + 1), Vec::new());
            by_level[level].push(leader);
        }
        for level in by_level {
            let mut families = FxHashMap::<_, Vec<u32>>::default();
            for leader in level.into_iter().filter(|&it| self.draft(it).has_kernel) {
                let size = self.draft(leader).group.frame.map(|it| it.size);
                families.entry((parents_of(self, leader), size)).or_default().push(leader);
            }
            for family in families.into_values().filter(|it| it.len() > 1) {
                let drafts = family.iter().map(|&it| self.draft(it));
                let ready = drafts.clone().map(|it| it.ready).fold(0.0, f64::max);
                let deadline = drafts.clone().map(|it| it.deadline).fold(f64::INFINITY, f64::min);
                if ready + LAUNCH + drafts.map(|it| it.work + LATENCY).sum::<f64>()
                    > deadline + SLACK
                {
                    continue;
                }
                let (mut first, position) = (family[0], self.draft(family[0]).position);
                for &next in &family[1..] {
                    first = self
                        .join([first, next], ready, deadline)
                        .and_then(Result::ok)
                        .unwrap_or(first);
                    self.draft_mut(first).position = position;
                }
            }
        }
    }

    /// Both also wait for whatever ends when `ready`. Returns the leader of the joint group, or `None` if there is nothing to explain.
    fn join(&mut self, both: [u32; 2], ready: f64, deadline: f64) -> Option<Result<u32, Obstacle>> {
        let [a, b] = both.map(|it| self.draft(it));
        let frames = [a.group.frame?, b.group.frame?];
        (a.has_kernel || b.has_kernel).then_some(())?;
        let mut outcome = legality::join(frames, [&a.uses, &b.uses]);
        let mut replica = None;
        for (side, [small, other]) in [[a, b], [b, a]].into_iter().enumerate() {
            let is_cheap = small.is_cheap_to_repeat(frames[1 - side].threads());
            if outcome.is_err()
                && (is_cheap || small.group.tasks.len() <= MAX_EXPLAINED_TASKS)
                && let Some(uses) = small.replicated()
                && let Ok(frame) = legality::join(
                    [frames[side].replicated(), frames[1 - side]],
                    [&uses, &other.uses],
                )
            {
                (outcome, replica) = match is_cheap {
                    true => (Ok(frame), Some((both[side], uses))),
                    false => (Err(Obstacle::TooLongToRepeat(small.group.tasks[0])), None),
                };
            }
        }
        let frame = match outcome {
            Ok(frame) => frame,
            Err(obstacle) => return Some(Err(obstacle)),
        };
        let [ours, theirs] =
            [a, b].map(|it| self.pieces.map(|all| all[it.group.tasks[0] as usize]));
        if ours != theirs || a.group.tasks.len() + b.group.tasks.len() > MAX_TASKS {
            return Some(Err(Obstacle::TooLarge));
        }
        // Launches that fill the device would not have overlapped anyway.
        let delay = ready.max(a.ready).max(b.ready) + LAUNCH + a.work + b.work - deadline;
        if delay > SLACK && frames.iter().any(|it| it.threads() < PARALLEL_THREADS) {
            return Some(Err(Obstacle::Slower(delay as f32 / PER_MICROSECOND)));
        }
        let [kept, merged] =
            if a.group.tasks.len() > b.group.tasks.len() { both } else { [both[1], both[0]] };
        if let Some((leader, uses)) = replica {
            let draft = self.draft_mut(leader);
            draft.is_uniform = false;
            (draft.uses, draft.group.replicated) = (uses, draft.group.tasks.clone());
        }
        let other = self.drafts[merged as usize].take().expect("a leader has its group");
        self.leaders[merged as usize] = kept;
        self.draft_mut(kept).absorb(other, frame);
        Some(Ok(kept))
    }

    fn finish(mut self, members: &[Result<Member, Obstacle>]) -> (Vec<Group>, Vec<Boundary>) {
        let mut drafts = Vec::from_iter(
            self.drafts.into_iter().flatten().filter(|it| !it.group.tasks.is_empty()),
        );
        drafts.sort_by_key(|it| it.position);
        let mut groups = Vec::from_iter(drafts.into_iter().map(|it| it.group));
        let mut is_explained = vec![false; members.len()];
        for &(task, earlier, _) in &self.boundaries {
            [Some(task), earlier]
                .into_iter()
                .flatten()
                .for_each(|it| is_explained[it as usize] = true);
        }
        for group in &mut groups {
            group.tasks.sort_unstable();
            if let [task] = group.tasks[..]
                && !is_explained[task as usize]
            {
                let obstacle = members[task as usize].as_ref().err().copied();
                self.boundaries.push((task, None, obstacle.unwrap_or(Obstacle::NoNeighbour)));
            }
        }
        self.boundaries.sort_by_key(|it| it.0);
        (groups, self.boundaries)
    }
}

impl<'a> Draft<'a> {
    fn is_cheap_to_repeat(&self, threads: f32) -> bool {
        self.work <= BRIEF
            || (self.work <= LAUNCH && self.work * f64::from(waves(threads)) <= MOST_REPEATED)
    }

    /// Gives the uses that the group has if each thread or block repeats it, unless they must not.
    fn replicated(&self) -> Option<Uses<'a>> {
        let mut all = self.is_uniform.then(|| self.uses.clone())?;
        all.values_mut().flatten().for_each(|it| it.is_replicated = true);
        let is_sound = |uses: &Vec<legality::Use<'_>>| {
            !uses.iter().any(|it| it.touch.writes) || can_replicate(uses.iter())
        };
        all.values().all(is_sound).then_some(all)
    }

    fn absorb(&mut self, other: Self, frame: Frame) {
        for (buffer, uses) in other.uses {
            let ours = self.uses.entry(buffer).or_default();
            for used in uses {
                match ours.iter_mut().find(|it| it.is_like(&used)) {
                    Some(like) if used.task < like.task => *like = used,
                    Some(_) => {}
                    None => ours.push(used),
                }
            }
        }
        self.group.tasks.extend(other.group.tasks);
        self.group.replicated.extend(other.group.replicated);
        self.group.frame = Some(frame);
        (self.after, self.ready) = (self.after.max(other.after), self.ready.max(other.ready));
        self.has_kernel |= other.has_kernel;
        self.is_uniform &= other.is_uniform;
        self.has_dependents |= other.has_dependents;
        self.deadline = self.deadline.max(other.deadline);
        self.work += other.work;
    }
}
