//! Turns a group, or the groups that share one block, into a recipe and the arguments of the task that runs it.

use std::any::TypeId;

use rustc_hash::{FxHashMap, FxHashSet};

use super::BlockLimits;
use super::arguments::{Arguments, element_types};
use super::frame::Frame;
use super::legality::{Use, Uses};
use super::member::{Member, needs};
use super::parts::workers;
use super::registers::{self, Assignment, Overwritten};
use super::staging::{self, Reached};
use super::words::{Datum, Words};
use crate::__kernel::{MAX_PARAMETER_BYTES, Needs};
use crate::graph::{
    Access, Base, Geometry, Graph, Kernel, Mode, Operand, Placement, Position, Recipe, Register,
    Route, SharedArray, Stage, Step, StepWork, ThreadMap, WARP,
};
use crate::optimise::work::{PARALLEL_THREADS, decides_length};

/// The C compiler takes about a second for so many nodes.
pub(super) const MAX_NODES: usize = 6000;
const TRANSFER_NODES: usize = 8;
const LOOP_NODES: usize = 60;
/// Arrays may add up to this much more than the largest member has. More would let fewer threads run at once.
const SPARE_PRIVATE_BYTES: usize = 256;
const SPARE_SHARED_BYTES: usize = 8 << 10;
const MAX_SHARED_BYTES: usize = 48 << 10;

/// A task of a group, and whether it is replicated.
pub(super) type Placed<'a> = (u32, &'a Member, bool);

/// The id of the buffer that holds a loop's flag, and its offset there.
pub(super) type Flag = (u64, usize);

/// A group's tasks, and all their uses in order.
pub(super) struct Unpacked<'a> {
    pub frame: Frame,
    pub tasks: Vec<Placed<'a>>,
    pub uses: Uses<'a>,
}

/// These are the ids of the scratch that is read from memory.
#[derive(Default)]
pub(super) struct Live {
    pub between_groups: FxHashSet<u64>,
    pub between_launches: FxHashSet<u64>,
}

pub(super) struct Lowered {
    pub recipe: Recipe,
    pub geometry: Geometry,
    /// Those of the pointers come first.
    pub accesses: Vec<Access>,
    pub words: Words,
}

struct Lowering<'a> {
    arguments: Arguments<'a>,
    is_one_block: bool,
    /// Each buffer in memory has its base here, and the byte at which that begins.
    bases: FxHashMap<u32, (Base, usize)>,
}

/// Gives the uses of the `groups`, in the order in which they run.
pub(super) fn all_uses<'a>(groups: &[Unpacked<'a>]) -> Uses<'a> {
    let mut all = Uses::new();
    for (&buffer, uses) in groups.iter().flat_map(|it| &it.uses) {
        all.entry(buffer).or_default().extend(uses);
    }
    all
}

/// Several groups become the stages of one block. So does all of a loop's body, which comes with its `flag`.
pub(super) fn lower(
    graph: &Graph,
    groups: &[Unpacked<'_>],
    live: &Live,
    (limits, flag): (BlockLimits, Option<Flag>),
) -> Lowered {
    let tasks = || groups.iter().flat_map(|it| &it.tasks).map(|it| &graph.tasks[it.0 as usize]);
    let (types, is_one_block) = (element_types(graph, tasks()), groups.len() > 1 || flag.is_some());
    let type_of = |buffer: u32| Some(types.get(&buffer)?.1);
    let assignments =
        Vec::from_iter(groups.iter().map(|it| {
            registers::assign(graph, (&it.frame, &it.uses), &live.between_groups, type_of)
        }));
    let (reached, uses) = (reached(graph, groups, &assignments, type_of), all_uses(groups));
    let room = limits
        .shared_bytes
        .saturating_sub(shared_bytes(tasks().filter_map(|it| graph.kernel_of(it))));
    let mut staging = match is_one_block {
        true => staging::choose(graph, (&reached, &uses), &live.between_launches, room),
        false => <_>::default(),
    };

    let first_pointer = if flag.is_some() { 2 } else { 0 };
    // Each pointer is the access that begins lowest in its buffer.
    let (mut pointers, mut bases, mut declared) =
        (Vec::<Access>::new(), FxHashMap::default(), Vec::new());
    for it in &reached {
        let lowest = it.accesses.iter().min_by_key(|it| it.start).expect("it is reached");
        let array = staging.by_buffer.get(&it.buffer).copied();
        bases.insert(
            it.buffer,
            (
                array.map_or(Base::Pointer(first_pointer + pointers.len()), Base::Array),
                lowest.start,
            ),
        );
        if let Some(SharedArray { home, is_loaded, .. }) = array.map(|it| &mut staging.arrays[it]) {
            let Some(home) = home else { continue };
            // A loop may have no iteration.
            (*home, *is_loaded) = (first_pointer + pointers.len(), *is_loaded || flag.is_some());
        }
        pointers.push(*lowest);
        declared.extend(it.accesses.iter().filter(|it| !it.is_empty()));
    }
    // A buffer that no thread reaches still orders the task, and counts as written after a failure.
    let accesses = tasks().flat_map(|it| graph.accesses_of(it));
    declared.extend(accesses.filter(|it| !it.is_empty() && !uses.contains_key(&it.buffer)));

    let widest = groups
        .iter()
        .map(|it| it.frame.stage_threads().iter().product::<usize>())
        .max()
        .unwrap_or(1);
    let threads = widest.clamp(1, limits.threads.max(1)).next_multiple_of(WARP);
    let (lowering, mut words) = (
        Lowering { arguments: Arguments { graph, types }, is_one_block, bases },
        Words::new(is_one_block),
    );
    let mut steps = Vec::new();
    for (group, assignment) in groups.iter().zip(&assignments) {
        let first = steps.len();
        steps.extend(group.tasks.iter().map(|&it| lowering.step((&group.frame, assignment), it)));
        steps[first].0.opens = is_one_block.then(|| {
            let thread_map =
                lowering.thread_map((&group.frame, assignment), |it| words.of_count(it));
            let workers = group
                .frame
                .is_block_form()
                .then(|| workers(graph, group.tasks.iter().map(|it| it.0), &group.frame, threads));
            Box::new(Stage { thread_map, threads: group.frame.stage_threads(), workers })
        });
    }
    let (repeats, frame) = (words.fold(graph, &steps), &groups[0].frame);
    let (thread_map, geometry) = if is_one_block {
        let block = [threads as u32, 1, 1];
        (
            ThreadMap { block, axes: 1, ..ThreadMap::default() },
            Geometry { grid: [1; 3], block, shared_bytes: 0 },
        )
    } else {
        let loops = tasks().filter_map(|it| needs(graph.kernel_of(it)?)).any(|it| it.loops > 0);
        let frame = if loops { frame.spread() } else { *frame };
        (lowering.thread_map((&frame, &assignments[0]), |it| words.of_count(it)), frame.geometry())
    };
    let flag = flag.map(|(id, start)| {
        let holds = |it: &&Reached| {
            graph.buffers[it.buffer as usize].id == id && it.hull().contains(&start)
        };
        let base = reached.iter().find(holds).map(|it| lowering.bases[&it.buffer]);
        base.map_or((Base::Pointer(0), 0), |(base, first)| {
            (base, (start - first) / size_of::<u32>())
        })
    });
    let recipe = Recipe {
        flag,
        thread_map,
        is_large: frame.threads() >= PARALLEL_THREADS,
        pointer_count: first_pointer + pointers.len(),
        word_count: words.count + usize::from(flag.is_some()),
        arrays: staging.arrays,
        repeats,
        tiling: None,
    };
    Lowered { recipe, geometry, accesses: summarise(&pointers, declared), words }
}

/// Lists the buffers of which something is in memory, in the order of their first accesses.
fn reached(
    graph: &Graph,
    groups: &[Unpacked<'_>],
    assignments: &[Assignment],
    type_of: impl Fn(u32) -> Option<TypeId>,
) -> Vec<Reached> {
    let (mut all, mut places) = (Vec::<Reached>::new(), FxHashMap::default());
    for (stage, (group, assignment)) in groups.iter().zip(assignments).enumerate() {
        let register = |it: &Use<'_>| assignment.by_map.get(&(it.task, it.map));
        let is_dead = |it| register(it).is_some_and(|&it| assignment.registers[it].home.is_none());
        let in_memory = FxHashSet::from_iter(
            group.uses.iter().filter(|it| !it.1.iter().all(is_dead)).map(|it| *it.0),
        );
        for access in
            group.tasks.iter().flat_map(|it| graph.accesses_of(&graph.tasks[it.0 as usize]))
        {
            let place = *places.entry(access.buffer).or_insert_with(|| {
                let (buffer, element_type) = (access.buffer, type_of(access.buffer));
                all.push(Reached { buffer, accesses: Vec::new(), stages: 0..0, element_type });
                all.len() - 1
            });
            let Reached { accesses, stages, .. } = &mut all[place];
            accesses.push(*access);
            if in_memory.contains(&access.buffer) {
                *stages = if stages.end == 0 { stage } else { stages.start }..stage + 1;
            }
        }
    }
    all.retain(|it| !it.stages.is_empty());
    all
}

/// Each kernel counts once.
fn shared_bytes<'a>(kernels: impl Iterator<Item = &'a Kernel>) -> usize {
    FxHashMap::from_iter(kernels.filter_map(|it| Some((it.id(), needs(it)?.shared_array_bytes))))
        .values()
        .sum()
}

/// Leaves out what the group has overwritten before, and joins ranges that touch. Each pointer's access
/// begins where it did.
pub(super) fn summarise(pointers: &[Access], declared: Vec<Access>) -> Vec<Access> {
    let (mut kept, mut overwritten) =
        (Vec::<Access>::new(), FxHashMap::<_, Overwritten>::default());
    for access in declared {
        let earlier = overwritten.entry(access.buffer).or_default();
        if !earlier.covers(access.region()) {
            if access.mode == Mode::WRITE {
                earlier.add(access.region());
            }
            kept.push(access);
        }
    }
    kept.sort_by_key(|it| (it.buffer, it.mode.bits(), it.start));
    kept.dedup_by(|next, last| {
        let joins = (last.buffer, last.mode) == (next.buffer, next.mode)
            && (last == next || (next.start <= last.end && !last.is_view() && !next.is_view()));
        last.end = last.end.max(if joins { next.end } else { 0 });
        joins
    });
    let mut accesses = Vec::from_iter(pointers.iter().map(|pointer| {
        let found =
            kept.iter().position(|it| (it.buffer, it.start) == (pointer.buffer, pointer.start));
        found.map_or(
            Access::of_range(pointer.buffer, Mode::READ, pointer.start..pointer.start),
            |it| kept.remove(it),
        )
    }));
    accesses.append(&mut kept);
    accesses
}

impl Lowering<'_> {
    fn thread_map(
        &self,
        (frame, assignment): (&Frame, &Assignment),
        mut count: impl FnMut(u64) -> Operand,
    ) -> ThreadMap {
        let register = |it: &registers::Assigned| Register {
            home: it.home.map(|buffer| self.bases[&buffer].0),
            is_replicated: it.is_replicated,
        };
        ThreadMap {
            block: frame.geometry().block,
            axes: frame.axes,
            is_flat: frame.is_launched_flat(),
            rows: frame.rows.map(|rows| rows.map(&mut count)),
            registers: assignment.registers.iter().map(register).collect(),
        }
    }

    fn step(
        &self,
        (frame, assignment): (&Frame, &Assignment),
        (number, member, is_replicated): Placed<'_>,
    ) -> (Step, Vec<Datum>) {
        let graph = self.arguments.graph;
        let (task, accesses) =
            (&graph.tasks[number as usize], graph.accesses_of(&graph.tasks[number as usize]));
        let (placement, axes) = match member.is_flat() && frame.axes > 1 {
            _ if is_replicated => (Placement::Replicated, frame.axes),
            true => (Placement::Flat, 1),
            false => (Placement::Same, frame.axes),
        };
        let mut data = Vec::from_iter(member.extent[..axes].iter().map(|&it| Datum::Count(it)));
        let bases = Vec::from_iter(accesses.iter().map(|it| self.bases.get(&it.buffer)));
        let size = |access: &Access| graph.buffers[access.buffer as usize].description.element_size;
        let offset = |access: usize| {
            let elements =
                |it: &(Base, usize)| (accesses[access].start - it.1) / size(&accesses[access]);
            bases[access].map_or(0, elements)
        };
        let counts =
            graph.kernel_of(task).and_then(needs).is_some_and(|it| counts_threads(it, member));
        let block = counts.then_some(task.geometry.block);
        data.extend(
            task.geometry
                .threads()
                .into_iter()
                .filter(|_| counts)
                .map(|it| Datum::Count(it as u64)),
        );
        let (work, arguments) = self.arguments.of(task, offset, |kernel, word| {
            needs(kernel).is_some_and(|it| it.mapped_words.contains(&word))
                || (self.is_one_block && decides_length(kernel, word))
        });
        data.extend(arguments);
        let routes = member.touches.iter().enumerate().map(|(map, touch)| {
            let register = assignment.by_map.get(&(number, map));
            touch.as_ref().map_or(Route::Nowhere, |_| {
                register.map_or(Route::Memory, |&it| Route::Register(it))
            })
        });
        let bases = bases.into_iter().map(|it| Some(it?.0)).collect();
        (
            Step {
                opens: None,
                stencil: None,
                work,
                placement,
                block,
                routes: routes.collect(),
                bases,
            },
            data,
        )
    }
}

/// Whether a thread's coordinates are not enough to tell the kernel all that it asks of its position.
fn counts_threads(needs: &Needs, member: &Member) -> bool {
    let asks_more = |position: &Position| match position {
        Position::ThreadInGrid(axis) => axis.is_none() && member.frame.axes > 1,
        _ => true,
    };
    !needs.is_block_form && needs.positions.iter().any(asks_more)
}

impl Lowered {
    fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.recipe.steps().filter_map(|step| match &step.work {
            StepWork::Kernel(kernel) => Some(&kernel.0),
            _ => None,
        })
    }

    /// The time that it takes to compile follows this.
    pub fn nodes(&self) -> usize {
        let per_loop = if self.recipe.is_one_block() { LOOP_NODES } else { 0 };
        let transfers = self.recipe.steps().count() - self.kernels().count();
        self.kernels()
            .filter_map(needs)
            .map(|it| it.nodes + it.inlined_code + per_loop * it.loops)
            .sum::<usize>()
            + TRANSFER_NODES * transfers
    }

    pub fn is_too_large(&self, limits: BlockLimits) -> bool {
        let all = Vec::from_iter(self.kernels().filter_map(needs));
        let sum = |size: fn(&Needs) -> usize| all.iter().map(|it| size(it)).sum::<usize>();
        let most = |size: fn(&Needs) -> usize| all.iter().map(|it| size(it)).max().unwrap_or(0);
        // Each pointer has a length, the report and the task come last, and a word may need padding.
        let words = 2 * (self.recipe.pointer_count + 1) * size_of::<u64>() + self.words.bytes.len();
        let has_large_arrays = match self.recipe.is_one_block() {
            true => shared_bytes(self.kernels()) > limits.shared_bytes,
            false => {
                sum(|it| it.private_bytes) > most(|it| it.private_bytes) + SPARE_PRIVATE_BYTES
                    || sum(|it| it.shared_bytes)
                        > (most(|it| it.shared_bytes) + SPARE_SHARED_BYTES).min(MAX_SHARED_BYTES)
            }
        };
        words + 4 * (self.recipe.word_count + 1) > MAX_PARAMETER_BYTES
            || self.nodes() > MAX_NODES
            || has_large_arrays
    }

    /// Finds a place near the middle of the group's tasks that is within neither an iteration nor a stage.
    pub fn middle(&self) -> usize {
        let half = self.middle_iteration();
        let stages = self.recipe.unrolled().enumerate().skip(1).filter(|it| it.1.opens.is_some());
        stages.map(|it| it.0).min_by_key(|it| it.abs_diff(half)).unwrap_or(half)
    }

    fn middle_iteration(&self) -> usize {
        let lengths = self.recipe.repeats.iter().map(|it| (it.steps.len(), it.times));
        let (half, mut start) =
            (lengths.clone().map(|(steps, times)| steps * times).sum::<usize>() / 2, 0);
        for (steps, times) in lengths {
            if half < start + steps * times && times > 1 {
                return (half - (half - start) % steps).max(1);
            }
            start += steps * times;
            if half < start {
                break;
            }
        }
        half
    }
}
