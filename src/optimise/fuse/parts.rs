//! Finds the parts of a graph that are small enough to run in one block, one group after another.
//!
//! A barrier there takes the place of a launch, so the groups may meet at any element. Each node has an
//! **epoch**, which rises along every edge that no part may hold. The connected nodes of one epoch are a part, so no
//! path leaves a part and comes back to it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use petgraph::unionfind::UnionFind;

use super::frame::Frame;
use super::grouping::{Group, LAUNCH};
use super::member::{MAX_PRIVATE_BYTES, duration, needs};
use super::obstacle::{Boundary, Obstacle, Unfit};
use super::{BlockLimits, Level};
use crate::graph::{DecidedBy, Graph, Node, Task, WARP};
use crate::optimise::work::{PER_MICROSECOND, decides_length, instructions, waves};

/// A multiprocessor runs about so many threads in the time of one.
const THREADS_AT_ONCE: f64 = 700.0;
/// Times count instructions.
const BARRIER: f64 = 20.0;
/// A longer group gains too little to pay for the registers that a large block leaves each thread.
const LONGEST_STAGE: f64 = 4.0 * LAUNCH;
/// A part must take at most this share of the time that its launches would.
const LEAST_GAIN: f64 = 0.85;
/// A longer group repays its launch, and may have a loop of its own.
const MAX_STAGE_TASKS: usize = 24;
const MAX_TASKS: usize = 4096;
/// That a group of more threads is too long for one block needs no saying.
const MAX_EXPLAINED_THREADS: f32 = 8192.0;
/// Where a part is too wide, a node with more edges than this may be all that ties it together.
const MAX_DEGREE: usize = 4;

#[derive(Clone, Copy, Default)]
struct Cost {
    /// This includes its launch.
    alone: f64,
    within: f64,
    /// This counts the tasks whose length is only a guess.
    guesses: f64,
}

/// The nodes are the groups, in their order, and then the joins of the graph's dependencies.
struct Nodes {
    parents: Vec<Vec<usize>>,
    order: Vec<usize>,
    groups: usize,
    /// A node that no part may hold has none.
    costs: Vec<Option<Cost>>,
    pieces: Vec<Option<u32>>,
    /// Each node would end then, if all were launches.
    ends: Vec<f64>,
}

/// Gives the groups of each launch, in an order that keeps their dependencies. The `boundaries` within a launch go.
/// The `bool` says whether that is one launch, which runs the whole loop of which the level is the body.
pub(super) fn gather(
    level: &Level<'_>,
    groups: Vec<Group>,
    limits: BlockLimits,
    boundaries: &mut Vec<Boundary>,
) -> (Vec<Vec<Group>>, bool) {
    let costs = Vec::from_iter(groups.iter().map(|it| cost(level, it, limits.threads)));
    let unfit = groups.iter().zip(&costs).filter_map(|(group, cost)| {
        let is_small = group.frame?.threads() <= MAX_EXPLAINED_THREADS && groups.len() > 1;
        Some((group.tasks[0], None, Obstacle::NoStage(cost.err().flatten().filter(|_| is_small)?)))
    });
    let mut refusals = Vec::from_iter(unfit);
    let is_one_piece = level.pieces.iter().all(|&it| it == level.pieces[0]);
    let may_loop = level.flag.is_some()
        && !limits.has_watchdog
        && is_one_piece
        && (2..=MAX_TASKS).contains(&level.graph.len())
        && costs.iter().all(Result::is_ok);
    if costs.iter().flatten().count() < 2 && !may_loop {
        boundaries.extend(refusals);
        return (groups.into_iter().map(|it| vec![it]).collect(), false);
    }
    let mut nodes = Nodes::new(level, &groups, costs.into_iter().map(Result::ok).collect());
    if may_loop && nodes.judge(&nodes.order, 0.0).is_ok() {
        boundaries.clear();
        return (vec![groups], true);
    }
    let mut parts = nodes.parts();
    if nodes.drop_hubs(&parts) {
        parts = nodes.parts();
    }
    let mut leaders = Vec::from_iter(0..nodes.parents.len());
    for part in parts {
        let stages = Vec::from_iter(part.iter().copied().filter(|&it| it < nodes.groups));
        match nodes.judge(&part, LAUNCH) {
            _ if stages.len() < 2 => {}
            Ok(()) => {
                let tasks = stages.iter().map(|&it| groups[it].tasks.len()).sum::<usize>();
                for chunk in part.chunks(part.len().div_ceil(tasks.div_ceil(MAX_TASKS))) {
                    let leader =
                        chunk.iter().copied().rfind(|&it| it < nodes.groups).unwrap_or(chunk[0]);
                    chunk.iter().for_each(|&it| leaders[it] = leader);
                }
            }
            Err(obstacle) => refusals.push((groups[stages[0]].tasks[0], None, obstacle)),
        }
    }
    let (mut launches, mut launch_of) =
        (vec![Vec::new(); leaders.len()], vec![0; level.graph.len()]);
    for (group, &leader) in groups.into_iter().zip(&leaders) {
        group.tasks.iter().for_each(|&task| launch_of[task as usize] = leader);
        launches[leader].push(group);
    }
    boundaries.retain(|&(task, earlier, _)| {
        let launch = launch_of[task as usize];
        earlier.map_or(launches[launch].len() == 1, |it| launch_of[it as usize] != launch)
    });
    boundaries.extend(refusals);
    let mut parents = vec![Vec::new(); leaders.len()];
    for (own, &leader) in nodes.parents.iter().zip(&leaders) {
        parents[leader].extend(own.iter().map(|&it| leaders[it]).filter(|&it| it != leader));
    }
    let order = in_order(&parents, nodes.groups).into_iter();
    (order.map(|it| std::mem::take(&mut launches[it])).filter(|it| !it.is_empty()).collect(), false)
}

/// Returns how many blocks of a group in the block form run side by side on so many `threads`.
pub(super) fn workers(
    graph: &Graph,
    tasks: impl Iterator<Item = u32>,
    frame: &Frame,
    threads: usize,
) -> usize {
    let mut all = tasks.filter_map(|it| needs(graph.kernel_of(&graph.tasks[it as usize])?));
    let geometry = frame.geometry();
    let room = threads / geometry.block().iter().product::<usize>();
    if all.all(|it| it.is_straight || !it.is_block_form) {
        room.min(geometry.block_count() as usize).max(1)
    } else {
        1
    }
}

/// It fails unless the group is faster as a stage than as a launch. What cannot be fused at all has no reason here.
fn cost(level: &Level<'_>, group: &Group, max_threads: usize) -> Result<Cost, Option<Unfit>> {
    let require = |holds: bool, otherwise| holds.then_some(()).ok_or(Some(otherwise));
    let (graph, frame) = (level.graph, group.frame.ok_or(None)?);
    let (geometry, at_once) = (frame.geometry(), THREADS_AT_ONCE.min(max_threads as f64));
    let block = geometry.block().iter().product::<usize>();
    let threads = frame.stage_threads().iter().map(|&it| it as f64).product::<f64>();
    (threads > 0.0).then_some(()).ok_or(None)?;
    require(
        (!frame.is_block_form() || block <= max_threads) && group.tasks.len() <= MAX_STAGE_TASKS,
        Unfit::TooLarge,
    )?;
    let workers = workers(graph, group.tasks.iter().copied(), &frame, max_threads);
    let passes =
        if frame.is_block_form() { (geometry.block_count() as usize).div_ceil(workers) } else { 1 };
    let mut cost = Cost { alone: LAUNCH, within: BARRIER, guesses: 0.0 };
    for &number in &group.tasks {
        let (task, member) =
            (&graph.tasks[number as usize], level.members[number as usize].as_ref().or(Err(None))?);
        let needs = graph.kernel_of(task).and_then(needs);
        require(needs.is_none_or(|it| it.private_bytes <= MAX_PRIVATE_BYTES), Unfit::TooLarge)?;
        require(
            needs.is_none_or(|it| {
                !(it.has_reductions || it.has_warp_operations) || block % WARP == 0
            }),
            Unfit::PartialWarps,
        )?;
        require(!level.is_launched[number as usize], Unfit::TooMuchCode)?;
        let own = if group.replicated.contains(&number) {
            threads
        } else {
            member.frame.threads().into()
        };
        let time = if needs.is_some() && instructions(graph, task).is_none() {
            require(threads <= max_threads as f64 && passes == 1, Unfit::UnknownLength)?;
            cost.guesses += 1.0;
            guess(graph, task, own)
                .ok_or(Unfit::UnknownLength)?
                .max((task.cost * PER_MICROSECOND).into())
        } else {
            (duration(graph, task) / waves(own as f32)).into()
        };
        cost.alone += time;
        cost.within += time * (own / at_once).max(passes as f64);
    }
    let too_long = Unfit::TooLong(cost.within as f32 / PER_MICROSECOND, passes);
    require(cost.within <= cost.alone.min(LONGEST_STAGE), too_long).map(|()| cost)
}

/// A loop whose bounds come from memory mostly walks through a buffer, as in a sparse product. If it is much
/// longer, one block loses little, since all of the task's threads run at once there too.
fn guess(graph: &Graph, task: &Task, threads: f64) -> Option<f64> {
    let kernel = graph.kernel_of(task)?;
    let (needs, effort) = (needs(kernel)?, kernel.0.translation.as_ref()?.effort.as_ref()?);
    let words = kernel.0.abi.words.iter().map(|it| graph.device_arguments(task).fixed(it.source));
    let has_param =
        words.enumerate().any(|(word, value)| value.is_none() && decides_length(kernel, word));
    let may_be_long = effort.decided_by == DecidedBy::Data || has_param;
    (!needs.has_atomics && (!may_be_long || threads <= THREADS_AT_ONCE / 2.0)).then_some(())?;
    let elements = graph.accesses_of(task).iter().filter(|it| !it.is_empty());
    let elements = elements
        .map(|it| it.range().len() / graph.buffers[it.buffer as usize].description.element_size);
    Some(needs.nodes as f64 * (elements.max()? as f64 / threads).max(1.0))
}

/// Sorts the nodes after their parents. Joins come as early as they can, and groups keep their order where they can.
fn in_order(parents: &[Vec<usize>], groups: usize) -> Vec<usize> {
    let (mut children, mut waits) =
        (vec![Vec::new(); parents.len()], Vec::from_iter(parents.iter().map(Vec::len)));
    for (node, parents) in parents.iter().enumerate() {
        parents.iter().for_each(|&it| children[it].push(node));
    }
    let key = |node: usize| Reverse((node < groups, node));
    let mut ready = BinaryHeap::from_iter((0..parents.len()).filter(|&it| waits[it] == 0).map(key));
    let mut order = Vec::new();
    while let Some(Reverse((_, node))) = ready.pop() {
        order.push(node);
        for &child in &children[node] {
            waits[child] -= 1;
            ready.extend((waits[child] == 0).then(|| key(child)));
        }
    }
    assert_eq!(order.len(), parents.len(), "no path comes back to a launch");
    order
}

impl Nodes {
    fn new(level: &Level<'_>, groups: &[Group], mut costs: Vec<Option<Cost>>) -> Self {
        let (dag, mut owners) = (&level.dag, vec![0; level.dag.node_count()]);
        let mut pieces =
            Vec::from_iter(groups.iter().map(|it| Some(level.pieces[it.tasks[0] as usize])));
        for (number, group) in groups.iter().enumerate() {
            group.tasks.iter().for_each(|&task| owners[dag.node_of(task) as usize] = number);
        }
        for node in
            (0..dag.node_count()).filter(|&it| !matches!(dag.node(it as u32), Node::Task(_)))
        {
            owners[node] = costs.len();
            costs.push(Some(Cost::default()));
            pieces
                .push(dag.parents(node as u32).last().and_then(|&it| pieces[owners[it as usize]]));
        }
        let mut parents = vec![Vec::new(); costs.len()];
        for (node, &owner) in owners.iter().enumerate() {
            let all = dag.parents(node as u32).iter().map(|&it| owners[it as usize]);
            parents[owner].extend(all.filter(|&it| it != owner));
        }
        for parents in &mut parents {
            parents.sort_unstable();
            parents.dedup();
        }
        let (order, mut ends) = (in_order(&parents, groups.len()), vec![0.0; costs.len()]);
        for &node in &order {
            let tasks = groups.get(node).into_iter().flat_map(|it| &it.tasks);
            let launched = || {
                LAUNCH
                    + tasks
                        .map(|&it| {
                            f64::from(duration(level.graph, &level.graph.tasks[it as usize]))
                        })
                        .sum::<f64>()
            };
            ends[node] = parents[node].iter().map(|&it| ends[it]).fold(0.0, f64::max)
                + costs[node].map_or_else(launched, |it| it.alone);
        }
        Self { order, parents, groups: groups.len(), costs, pieces, ends }
    }

    fn may_hold(&self, a: usize, b: usize) -> bool {
        self.costs[a].is_some() && self.costs[b].is_some() && self.pieces[a] == self.pieces[b]
    }

    /// Each has its nodes in order.
    fn parts(&self) -> Vec<Vec<usize>> {
        let (count, rise) = (self.parents.len(), |a, b| usize::from(!self.may_hold(a, b)));
        let (mut epochs, mut latest) = (vec![0; count], vec![None::<usize>; count]);
        for &node in &self.order {
            epochs[node] =
                self.parents[node].iter().map(|&it| epochs[it] + rise(it, node)).max().unwrap_or(0);
        }
        let mut sets = UnionFind::new(count);
        for &node in self.order.iter().rev() {
            // A node that would begin a part of its own, such as a fill, goes with those that need it.
            if self.parents[node].iter().all(|&it| epochs[it] < epochs[node]) {
                epochs[node] = latest[node].unwrap_or(epochs[node]);
            }
            for &parent in &self.parents[node] {
                let limit = epochs[node] - rise(parent, node);
                latest[parent] = Some(latest[parent].map_or(limit, |it| it.min(limit)));
            }
        }
        for (node, parents) in self.parents.iter().enumerate() {
            parents
                .iter()
                .filter(|&&it| epochs[it] == epochs[node])
                .for_each(|&it| _ = sets.union(it, node));
        }
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        self.order
            .iter()
            .for_each(|&node| parts.entry(sets.find_mut(node)).or_default().push(node));
        parts.into_values().filter(|it| it.len() > 1).collect()
    }

    /// Holds the time of its own `launch` and all its stages against that of its longest path of launches.
    fn judge(&self, part: &[usize], launch: f64) -> Result<(), Obstacle> {
        let (mut ends, mut sum, mut longest) =
            (BTreeMap::<usize, [f64; 2]>::new(), [launch, 0.0], [0.0; 2]);
        let later = |a: [f64; 2], b: &[f64; 2]| [a[0].max(b[0]), a[1].max(b[1])];
        for &node in part {
            let cost = self.costs[node].expect("a part holds it");
            let [time, guesses] =
                self.parents[node].iter().filter_map(|it| ends.get(it)).fold([0.0; 2], later);
            let end = [time + cost.alone, guesses + cost.guesses];
            (sum, longest) = ([sum[0] + cost.within, sum[1] + cost.guesses], later(longest, &end));
            ends.insert(node, end);
        }
        // One kernel waits for the last of all their inputs.
        let inputs =
            part.iter().flat_map(|&it| &self.parents[it]).filter(|it| !ends.contains_key(it));
        let start = inputs.map(|&it| self.ends[it]).fold(0.0, f64::max);
        longest[0] =
            longest[0].min(part.iter().map(|&it| self.ends[it]).fold(0.0, f64::max) - start);
        let microseconds = [sum[0], longest[0]].map(|it| it as f32 / PER_MICROSECOND);
        match () {
            () if sum[1] > longest[1] => Err(Obstacle::NotInOneBlock(None)),
            () if sum[0] > LEAST_GAIN * longest[0] => {
                Err(Obstacle::NotInOneBlock(Some(microseconds)))
            }
            () => Ok(()),
        }
    }

    /// Takes the nodes that fan in or out from the parts that do not gain, and returns whether there were any.
    fn drop_hubs(&mut self, parts: &[Vec<usize>]) -> bool {
        let mut children = vec![0; self.parents.len()];
        self.parents.iter().flatten().for_each(|&it| children[it] += 1);
        let refused = parts.iter().filter(|it| self.judge(it, LAUNCH).is_err()).flatten();
        let hubs = Vec::from_iter(
            refused.filter(|&&it| self.parents[it].len().max(children[it]) > MAX_DEGREE),
        );
        hubs.iter().for_each(|&&it| self.costs[it] = None);
        !hubs.is_empty()
    }
}
