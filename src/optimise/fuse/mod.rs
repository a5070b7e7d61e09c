//! Makes one kernel of several tasks: on tiles where they are stencils, vertically where each thread uses only what it
//! has written itself, and in one block where the tasks are small.
//!
//! `tiling` takes its tasks first. `grouping` chooses among the rest, as far as `legality` allows, and `parts` chooses
//! the groups for one block. `lowering` makes a recipe of each launch, from which the compiler makes a kernel, and a
//! `template` puts the launches back into a graph.

#![expect(clippy::mutable_key_type, reason = "a recipe hashes only the ids of its kernels")]

mod arguments;
#[cfg(test)]
mod example;
mod frame;
mod grouping;
mod legality;
mod loops;
mod lowering;
mod meeting;
mod member;
mod obstacle;
mod parts;
mod pressure;
mod registers;
mod staging;
mod template;
#[cfg(test)]
mod tests;
mod tiling;
mod words;

use std::hash::Hash;
use std::sync::Arc;

use grouping::Group;
use legality::Uses;
use lowering::{Flag, Live, Lowered, MAX_NODES, Unpacked};
use member::{Member, needs};
use obstacle::{Boundary, Obstacle};
use rustc_hash::{FxHashMap, FxHashSet};
use template::Template;
pub(crate) use tiling::TileDepth;
use tiling::Tiled;

use crate::graph::{Call, ControlKind, Dag, Graph, Kernel, Mode, Operation, Recipe, Shape};
use crate::optimise::work::PER_MICROSECOND;

/// Each costs a compile.
const MAX_RECIPES: usize = 48;
/// A graph's kernels of one block have so many nodes in all.
const MAX_ONE_BLOCK_NODES: usize = 2 * MAX_NODES;
/// Under a watchdog a fused kernel takes no more instructions' time, which is 20 ms on a large GPU.
const LONGEST_WATCHED: f32 = 20_000.0 * PER_MICROSECOND;

/// What a device allows a block of a fused kernel.
#[derive(Clone, Copy, Default)]
pub(crate) struct BlockLimits {
    /// These are whole warps.
    pub threads: usize,
    /// This is for arrays, and leaves room for the partials of reductions and for shuffles.
    pub shared_bytes: usize,
    pub tile_shared_bytes: usize,
    /// So many blocks run side by side at full speed.
    pub multiprocessors: usize,
    /// A multiprocessor holds so many threads, and so much of their shared memory.
    pub resident_threads: usize,
    pub resident_shared_bytes: usize,
    /// The system ends a kernel that runs for seconds.
    pub has_watchdog: bool,
}

/// How one graph is fused. It keeps none of the graph's buffers.
pub(crate) struct Rewrite {
    shape: Shape,
    template: Template,
    pub recipes: Vec<Arc<Recipe>>,
    obstacles: Arc<[String]>,
}

/// A fused graph that still lacks its kernels. There is none if nothing is fused.
pub(crate) struct Instance(Option<Graph>);

#[inline]
pub(crate) fn is_fusible(graph: &Graph) -> bool {
    graph.any_within(&|graph| graph.len() > 1 && graph.kernels.iter().any(|it| needs(it).is_some()))
}

/// A graph or a body, while its groups are being chosen.
struct Level<'a> {
    graph: &'a Graph,
    /// These words lead its sentences.
    place: String,
    dag: Dag,
    members: Vec<Result<Member, Obstacle>>,
    /// A group that is too large is cut in two, whose tasks get numbers of their own here.
    pieces: Vec<u32>,
    /// So do the runs of neighbours in a stage that was scattered.
    runs: Vec<u32>,
    /// These tasks are kept out of kernels of one block.
    is_launched: Vec<bool>,
    /// The body of a loop has one.
    flag: Option<Flag>,
    /// These are the ids of the scratch that a body makes itself. All of the outermost graph's is its own.
    own_scratch: Option<FxHashSet<u64>>,
    tiled: Tiled,
}

/// The tasks of each launch of one level. Launches of several are lowered.
type Choice = (Vec<(Vec<u32>, Option<Lowered>)>, Vec<Boundary>);

impl Rewrite {
    /// The graph's tasks must have the kernels that they were recorded with. Without `limits` they are only fused
    /// vertically, and without a `depth` none is tiled.
    pub fn of(graph: &Graph, limits: Option<BlockLimits>, depth: Option<TileDepth>) -> Self {
        let _span =
            tracing::debug_span!(target: "kernweave::plan", "fuse_kernels", tasks = graph.len())
                .entered();
        let mut levels = Vec::new();
        collect_levels(graph, (String::new(), None, None), &mut levels);
        if let Some((limits, depth)) = limits.zip(depth) {
            levels.iter_mut().for_each(|it| it.tile(limits, depth));
        }
        let choices = loop {
            let choices = choose(&levels, limits);
            if !(cut_scattered_stages(&mut levels, &choices)
                || cut_large_groups(&mut levels, &choices, limits.unwrap_or_default())
                || drop_costly_parts(&mut levels, &choices)
                || drop_rare_recipes(&mut levels, &choices))
            {
                break choices;
            }
        };
        let sentences = levels.iter().zip(&choices).flat_map(|(level, (_, boundaries))| {
            obstacle::describe(level.graph, boundaries)
                .into_iter()
                .map(|it| level.place.clone() + &it)
        });
        let (obstacles, mut recipes) = (sentences.collect(), Vec::new());
        let template = build(
            graph,
            &mut choices.into_iter().zip(levels.into_iter().map(|it| it.tiled)),
            &mut recipes,
        );
        Self { shape: Shape::of(graph), template, recipes, obstacles }
    }

    /// Whether any of its kernels is compiled for the graph's sizes.
    pub fn is_exact(&self) -> bool {
        self.recipes.iter().any(|it| it.is_exact())
    }

    pub fn is_tiled(&self) -> bool {
        self.recipes.iter().any(|it| it.tiling.is_some())
    }

    /// `None` if the graph differs in more than its buffers, the scalars that no index depends on, and where
    /// in each buffer all of its ranges lie.
    pub fn instantiate(&self, graph: &Graph) -> Option<Instance> {
        if self.shape != Shape::of(graph) {
            None
        } else if self.recipes.is_empty() {
            self.template.has_sizes_of(graph).then_some(Instance(None))
        } else {
            self.template.instantiate(graph).map(|it| Instance(Some(it)))
        }
    }

    /// Puts the fused form of `graph` in its place. `kernels` are those of the recipes.
    pub fn apply(&self, Instance(fused): Instance, graph: &mut Graph, kernels: &[Kernel]) {
        if let Some(fused) = fused {
            let recorded = Arc::new(std::mem::replace(graph, fused));
            self.template.complete(graph, recorded, kernels);
        }
        graph.obstacles = Some(self.obstacles.clone());
    }
}

fn bodies(graph: &Graph) -> impl Iterator<Item = (u32, usize, &Graph)> {
    graph.controls().filter_map(|(task, control)| match graph.tasks[task as usize].operation {
        Operation::Call(call) => Some((task, call as usize, &*control.body)),
        _ => None,
    })
}

/// Each graph comes before the bodies within it.
fn collect_levels<'a>(
    graph: &'a Graph,
    (place, flag, own_scratch): (String, Option<Flag>, Option<FxHashSet<u64>>),
    levels: &mut Vec<Level<'a>>,
) {
    let members = (0..graph.len() as u32).map(|task| Member::of(graph, task)).collect();
    levels.push(Level {
        graph,
        place: place.clone(),
        dag: Dag::infer(graph),
        members,
        pieces: vec![0; graph.len()],
        runs: vec![0; graph.len()],
        is_launched: vec![false; graph.len()],
        flag,
        own_scratch,
        tiled: Tiled::default(),
    });
    for (task, _, body) in bodies(graph) {
        let own = &graph.tasks[task as usize];
        let is_loop = graph
            .call_of(own)
            .and_then(Call::control)
            .is_some_and(|it| it.kind == ControlKind::Repeat);
        let flag = graph.accesses_of(own)[0];
        let flag = is_loop.then(|| (graph.buffers[flag.buffer as usize].id, flag.start));
        let own_scratch = graph.accesses_of(own)[2..].iter().filter(|it| it.mode == Mode::WRITE);
        let own_scratch = own_scratch.map(|it| graph.buffers[it.buffer as usize].id).collect();
        collect_levels(
            body,
            (format!("{place}in the body of #{task}, "), flag, Some(own_scratch)),
            levels,
        );
    }
}

impl Level<'_> {
    /// Takes the tiled tasks out, and keeps the groups of the others from spanning them.
    fn tile(&mut self, limits: BlockLimits, depth: TileDepth) {
        let is_temporary = |buffer: u32| {
            let storage = &self.graph.buffers[buffer as usize];
            storage.is_scratch()
                && self.own_scratch.as_ref().is_none_or(|it| it.contains(&storage.id))
        };
        self.tiled = tiling::tile(self, limits, depth, &is_temporary);
        let mut later = self.graph.len();
        for (tasks, _) in self.tiled.launches.iter().rev() {
            self.members[tasks.clone()].fill_with(|| Err(Obstacle::Tiled));
            self.pieces[tasks.start..later].fill(tasks.end as u32 + 1);
            later = tasks.start;
        }
    }

    /// Counts the tiled launches that begin no later than a task.
    fn tiled_up_to(&self, task: u32) -> usize {
        self.tiled.launches.partition_point(|it| it.0.start <= task as usize)
    }

    fn unpack(&self, group: &Group) -> Option<Unpacked<'_>> {
        let placed = |&task: &u32| {
            Some((
                task,
                self.members[task as usize].as_ref().ok()?,
                group.replicated.contains(&task),
            ))
        };
        let tasks: Vec<_> = group.tasks.iter().map(placed).collect::<Option<_>>()?;
        let mut uses = Uses::new();
        for (buffer, used) in tasks
            .iter()
            .flat_map(|&(task, it, is_replicated)| it.uses(self.graph, task, is_replicated))
        {
            uses.entry(buffer).or_default().push(used);
        }
        Some(Unpacked { frame: group.frame?, tasks, uses })
    }

    /// Lists the buffers whose contents a task may read from memory, if it runs alone.
    fn read_by(&self, task: u32) -> impl Iterator<Item = u32> {
        let task = &self.graph.tasks[task as usize];
        let count = match self.graph.call_of(task) {
            _ if task.operation == Operation::Fill => 0,
            // Its body is a level of its own.
            Some(call) if call.control().is_some() => 2,
            _ => usize::MAX,
        };
        self.graph
            .accesses_of(task)
            .iter()
            .take(count)
            .filter(|it| !it.is_empty())
            .map(|it| it.buffer)
    }
}

fn choose(levels: &[Level<'_>], limits: Option<BlockLimits>) -> Vec<Choice> {
    let (mut live, mut all) = (Live::default(), Vec::new());
    for level in levels {
        let (groups, mut boundaries) =
            grouping::group(level.graph, &level.dag, &level.members, [&level.pieces, &level.runs]);
        let (mut launches, is_loop) = match limits {
            Some(limits) => parts::gather(level, groups, limits, &mut boundaries),
            None => (groups.into_iter().map(|it| vec![it]).collect(), false),
        };
        boundaries.retain(|&(task, earlier, _)| {
            earlier.is_none_or(|it| level.tiled_up_to(it) == level.tiled_up_to(task))
        });
        boundaries.extend(
            level.tiled.reasons.iter().map(|&(task, it)| (task, None, Obstacle::NotTiled(it))),
        );
        launches.sort_by_key(|it| level.tiled_up_to(it[0].tasks[0]));
        let launches = Vec::from_iter(launches.into_iter().map(|groups| {
            let tasks = Vec::from_iter(groups.iter().flat_map(|it| it.tasks.iter().copied()));
            let unpack = || groups.iter().map(|it| level.unpack(it)).collect::<Option<Vec<_>>>();
            let unpacked = (tasks.len() > 1).then(unpack).flatten();
            (tasks, unpacked)
        }));
        let storage = |buffer: u32| &level.graph.buffers[buffer as usize];
        let read = |uses: &Uses<'_>| {
            let read = uses.iter().filter(|(it, uses)| {
                storage(**it).is_scratch() && registers::overwritten_first(uses).is_none()
            });
            Vec::from_iter(read.map(|(&it, _)| storage(it).id))
        };
        for (tasks, unpacked) in &launches {
            if let Some(groups) = unpacked {
                live.between_groups.extend(groups.iter().flat_map(|it| read(&it.uses)));
                live.between_launches
                    .extend(limits.iter().flat_map(|_| read(&lowering::all_uses(groups))));
            } else {
                live.between_groups.extend(level.read_by(tasks[0]).map(|it| storage(it).id));
                live.between_launches.extend(level.read_by(tasks[0]).map(|it| storage(it).id));
            }
        }
        all.push((launches, boundaries, level.flag.filter(|_| is_loop)));
    }
    let choices = levels.iter().zip(all).map(|(level, (launches, boundaries, flag))| {
        let lower = |it: Vec<Unpacked<'_>>| {
            lowering::lower(level.graph, &it, &live, (limits.unwrap_or_default(), flag))
        };
        (
            launches.into_iter().map(|(tasks, unpacked)| (tasks, unpacked.map(lower))).collect(),
            boundaries,
        )
    });
    choices.collect()
}

fn fused_groups(choices: &[Choice]) -> impl Iterator<Item = (usize, &[u32], &Lowered)> {
    choices.iter().enumerate().flat_map(|(level, (groups, _))| {
        groups
            .iter()
            .filter_map(move |(tasks, lowered)| Some((level, &tasks[..], lowered.as_ref()?)))
    })
}

/// A group that gathers tasks from many iterations saves a stage next to nothing, and keeps the iterations from
/// becoming a loop. Returns whether there was any.
fn cut_scattered_stages(levels: &mut [Level<'_>], choices: &[Choice]) -> bool {
    let mut has_cut = false;
    for (level, tasks, lowered) in fused_groups(choices).filter(|it| it.2.recipe.is_one_block()) {
        let (mut sorted, steps) =
            (tasks.to_vec(), Vec::from_iter(tasks.iter().zip(lowered.recipe.unrolled())));
        sorted.sort_unstable();
        let rank = |task: &u32| sorted.partition_point(|it| it < task);
        for stage in steps.chunk_by(|_, next| next.1.opens.is_none()) {
            let runs = stage.chunk_by(|a, b| rank(b.0) - rank(a.0) <= 2);
            for run in runs.filter(|it| it.len() < stage.len()) {
                run.iter().for_each(|it| levels[level].runs[*it.0 as usize] = run[0].0 + 1);
                has_cut = true;
            }
        }
    }
    has_cut
}

/// Returns whether there was any.
fn cut_large_groups(levels: &mut [Level<'_>], choices: &[Choice], limits: BlockLimits) -> bool {
    // All the scratch of a body is held for as long as the task that runs it.
    let crowding = pressure::crowding_buffers(levels[0].graph, &choices[0].0);
    let crowds = |it: &Lowered| it.accesses.iter().any(|it| crowding.contains(&it.buffer));
    let is_too_long = |level: usize, tasks: &[u32]| {
        let graph = levels[level].graph;
        let times =
            tasks.iter().map(|&it| member::likely_duration(graph, &graph.tasks[it as usize]));
        limits.has_watchdog && times.sum::<f32>() > LONGEST_WATCHED
    };
    let large = fused_groups(choices).filter(|it| {
        it.2.is_too_large(limits) || is_too_long(it.0, it.1) || (it.0 == 0 && crowds(it.2))
    });
    let large = Vec::from_iter(large);
    for &(level, tasks, lowered) in &large {
        for half in <[_; 2]>::from(tasks.split_at(lowered.middle())) {
            half.iter().for_each(|&task| levels[level].pieces[task as usize] = half[0] + 1);
        }
    }
    !large.is_empty()
}

/// Keeps the kernels of one block that save the most launches for their size. Returns whether there were others.
fn drop_costly_parts(levels: &mut [Level<'_>], choices: &[Choice]) -> bool {
    let parts = || fused_groups(choices).filter(|it| it.2.recipe.is_one_block());
    let mut savings = FxHashMap::<_, usize>::default();
    parts().for_each(|(_, tasks, it)| *savings.entry(&it.recipe).or_default() += tasks.len());
    let mut ranking = Vec::from_iter(parts().map(|it| (&it.2.recipe, it.2.nodes())));
    ranking.sort_by_cached_key(|&(recipe, nodes)| nodes / savings[recipe]);
    let (mut kept, mut room) = (FxHashSet::default(), MAX_ONE_BLOCK_NODES);
    for (recipe, nodes) in ranking {
        if nodes <= room && kept.len() < MAX_RECIPES / 2 && kept.insert(recipe) {
            room -= nodes;
        }
    }
    for (level, tasks, _) in parts().filter(|it| !kept.contains(&it.2.recipe)) {
        tasks.iter().for_each(|&task| levels[level].is_launched[task as usize] = true);
    }
    savings.len() > kept.len()
}

/// Says of each launch whether it is of one of the `most` kinds that save the most. Each comes with its saving.
fn commonest<K: Copy + Eq + Hash>(
    launches: impl Iterator<Item = (K, usize)>,
    most: usize,
) -> Vec<bool> {
    let (mut numbers, mut savings) = (FxHashMap::default(), Vec::new());
    let kinds = Vec::from_iter(launches.map(|(kind, saving)| {
        let number = *numbers.entry(kind).or_insert_with(|| (savings.len(), savings.push(0)).0);
        savings[number] += saving;
        number
    }));
    let mut ranking = Vec::from_iter(0..savings.len());
    ranking.sort_by_key(|&it| std::cmp::Reverse(savings[it]));
    ranking.truncate(most);
    kinds.iter().map(|it| ranking.contains(it)).collect()
}

/// Returns whether there were too many.
fn drop_rare_recipes(levels: &mut [Level<'_>], choices: &[Choice]) -> bool {
    let is_kept = commonest(
        fused_groups(choices).map(|(_, tasks, it)| (&it.recipe, tasks.len() - 1)),
        MAX_RECIPES,
    );
    for ((level, tasks, _), _) in fused_groups(choices).zip(&is_kept).filter(|it| !it.1) {
        tasks
            .iter()
            .for_each(|&task| levels[level].members[task as usize] = Err(Obstacle::TooManyKernels));
    }
    is_kept.contains(&false)
}

/// Takes a choice for each level, in their order.
fn build(
    graph: &Graph,
    choices: &mut dyn Iterator<Item = (Choice, Tiled)>,
    recipes: &mut Vec<Arc<Recipe>>,
) -> Template {
    let ((groups, _), Tiled { launches, twins, .. }) =
        choices.next().expect("each level has a choice");
    let twins = (!launches.is_empty()).then_some(twins);
    // The groups are in the order of the tiled launches before them, whose tasks stand alone among them.
    let (mut tiled, mut taken, mut all) = (launches.into_iter().peekable(), 0..0, Vec::new());
    for (tasks, lowered) in groups {
        if let Some((own, lowered)) = tiled.next_if(|it| it.0.start <= tasks[0] as usize) {
            all.push((own.clone().map(|it| it as u32).collect(), Some(lowered)));
            taken = own;
        }
        all.extend((!taken.contains(&(tasks[0] as usize))).then_some((tasks, lowered)));
    }
    let pieces = Vec::from_iter(all.into_iter().map(|(tasks, lowered): (Vec<u32>, _)| {
        let numbered = lowered.map(|mut lowered| {
            let number =
                recipes.iter().position(|it| **it == lowered.recipe).unwrap_or_else(|| {
                    recipes.push(Arc::new(std::mem::take(&mut lowered.recipe)));
                    recipes.len() - 1
                });
            (number, lowered)
        });
        (tasks, numbered)
    }));
    let mut bodies =
        Vec::from_iter(bodies(graph).map(|(_, call, body)| (call, build(body, choices, recipes))));
    bodies.sort_by_key(|it| it.0);
    Template::new(graph, (pieces, twins), bodies)
}
