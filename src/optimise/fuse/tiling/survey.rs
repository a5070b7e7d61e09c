//! Finds the tasks that may be stencils, and traces each kind of them once.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Untiled;
use crate::__kernel::stencil::{Trace, Unrolled, Untraced, Walk, placing_words};
use crate::graph::{
    Access, Assumptions, ById, ElementType, Graph, Operation, Source, StepWork, Task,
};
use crate::optimise::fuse::Level;
use crate::optimise::fuse::member::{MAX_ELEMENT_BYTES, MAX_PRIVATE_BYTES, Member, needs, walk};
use crate::optimise::work::instructions;

/// Each costs about a millisecond.
const MAX_TRACES: usize = 256;
/// A longer thread would gain nothing that repays its work in halos.
const MAX_NODES: usize = 4000;
/// The cost model counts one iteration of a loop that is not unrolled, so its task must be brief.
const MAX_LOOPING_INSTRUCTIONS: f32 = 400.0;
/// An argument that takes more values than this in like launches, such as a seed, is left an argument.
const MAX_VALUES: usize = 27;

pub(super) struct Traced {
    pub code: Unrolled,
    pub extent: [i64; 3],
    pub trace: Trace,
}

/// Tasks that are no part of any stencil have no reason.
pub(super) type Outcome<T> = Result<T, Option<Untiled>>;

impl Traced {
    pub fn retrace(&self, walks: Vec<Walk>) -> Result<Trace, Untraced> {
        self.code.trace(self.extent, Some(walks))
    }
}

/// Gives each task's trace. Like tasks share one.
pub(super) fn trace_all(level: &Level<'_>, min_cells: i64) -> Vec<Outcome<Rc<Traced>>> {
    let graph = level.graph;
    let mut all = Vec::from_iter(
        graph
            .tasks
            .iter()
            .zip(&level.members)
            .map(|(task, it)| suits(graph, task, it.as_ref().or(Err(None))?)),
    );
    let mut start = 0;
    while start < all.len() {
        let end = start + all[start..].iter().take_while(|it| it.is_ok()).count();
        if !may_be_stencils(level, start..end, min_cells) {
            all[start..end].fill(Err(None));
        }
        start = end + 1;
    }
    let (mut words, mut values) = (FxHashMap::default(), FxHashMap::<_, FxHashSet<u64>>::default());
    let mut scalars = |task: &Task| {
        let Some(kernel) = graph.kernel_of(task) else { return Vec::new() };
        let accesses = graph.accesses_of(task);
        let largest = (0..accesses.len()).max_by_key(|&it| accesses[it].range().len()).unwrap_or(0);
        let value = |&word: &usize| {
            Some((word, graph.device_arguments(task).fixed(kernel.0.abi.words[word].source)?))
        };
        Vec::from_iter(
            words
                .entry((kernel.id(), largest))
                .or_insert_with(|| placing_words(kernel, largest))
                .iter()
                .filter_map(value),
        )
    };
    let kind =
        |task: &Task, word: usize| (graph.kernel_of(task).map(|it| it.id()), task.geometry, word);
    for (task, _) in graph.tasks.iter().zip(&all).filter(|it| it.1.is_ok()) {
        scalars(task)
            .into_iter()
            .for_each(|(word, bits)| _ = values.entry(kind(task, word)).or_default().insert(bits));
    }
    let mut traces = FxHashMap::default();
    let traced = graph.tasks.iter().zip(all).map(|(task, member)| {
        let member = member?;
        let known =
            scalars(task).into_iter().filter(|it| values[&kind(task, it.0)].len() <= MAX_VALUES);
        let (key, is_full) =
            (describe(graph, task, member, known.collect()), traces.len() >= MAX_TRACES);
        if is_full {
            return traces.get(&key).cloned().unwrap_or(Err(Some(Untiled::TooManyKinds)));
        }
        let trace = |(work, assumptions, extent): &(StepWork, Assumptions, [i64; 3])| {
            let code = Unrolled::new(work, Arc::new(assumptions.clone()));
            if code.has_loop()
                && instructions(graph, task).is_none_or(|it| it > MAX_LOOPING_INSTRUCTIONS)
            {
                return Err(Some(Untiled::LongLoop));
            }
            let trace = code.trace(*extent, None).map_err(Untiled::Untraced)?;
            Ok(Rc::new(Traced { code, extent: *extent, trace }))
        };
        traces.entry(key).or_insert_with_key(trace).clone()
    });
    traced.collect()
}

fn suits<'a>(graph: &Graph, task: &Task, member: &'a Member) -> Outcome<&'a Member> {
    let is_small = |it: &Access| {
        graph
            .buffers
            .get(it.buffer as usize)
            .is_some_and(|it| it.description.element_size <= MAX_ELEMENT_BYTES)
    };
    let is_light = graph.kernel_of(task).and_then(needs).is_none_or(|it| {
        !it.is_block_form && it.private_bytes <= MAX_PRIVATE_BYTES && it.nodes <= MAX_NODES
    });
    (is_light && graph.accesses_of(task).iter().all(is_small)).then_some(member).ok_or(None)
}

/// Whether one of these tasks reaches several elements with one thread, in a large buffer that one of them writes.
fn may_be_stencils(level: &Level<'_>, tasks: std::ops::Range<usize>, min_cells: i64) -> bool {
    let graph = level.graph;
    let touches = |task: usize| {
        let all = level.members[task].iter().flat_map(|it| it.touches.iter().flatten());
        all.map(move |it| (graph.accesses_of(&graph.tasks[task])[it.access].buffer, it))
    };
    let mut written = FxHashMap::default();
    for (buffer, touch) in tasks.clone().flat_map(touches).filter(|it| it.1.writes) {
        if graph.buffers[buffer as usize].description.len as i64 >= min_cells {
            written.entry(buffer).or_insert(touch.element.map(|it| it.start));
        }
    }
    let mut all = tasks.clone().flat_map(touches);
    tasks.len() > 1
        && all.any(|(buffer, touch)| {
            written
                .get(&buffer)
                .is_some_and(|&start| start.is_none() || start != touch.element.map(|it| it.start))
        })
}

/// Gives all that a task's trace follows from. The `words` are its known scalars.
fn describe(
    graph: &Graph,
    task: &Task,
    member: &Member,
    mut words: Vec<(usize, u64)>,
) -> (StepWork, Assumptions, [i64; 3]) {
    let Some(kernel) = graph.kernel_of(task) else {
        let accesses = graph.accesses_of(task);
        let (size, is_strided) = (
            graph.buffers[accesses[0].buffer as usize].description.element_size,
            accesses.iter().any(Access::has_gaps),
        );
        for (access, strides) in walk(accesses, size)
            .expect("it is a member")
            .1
            .into_iter()
            .enumerate()
            .filter(|_| is_strided)
        {
            words.extend((3 * access + 1..).zip(strides));
        }
        let work = if task.operation == Operation::Copy { StepWork::Copy } else { StepWork::Fill };
        return (
            work(ElementType::Opaque(size), is_strided),
            Assumptions { words, ..<_>::default() },
            member.extent.map(|it| it as i64),
        );
    };
    for (position, word) in kernel.0.abi.words.iter().enumerate() {
        let is_layout = word.declared.is_some_and(|it| kernel.parameters()[it].mode.is_some())
            && !matches!(word.source, Source::Address { .. });
        words.extend(
            graph
                .device_arguments(task)
                .fixed(word.source)
                .filter(|_| is_layout)
                .map(|it| (position, it)),
        );
    }
    // Where all threads do the same, one is enough.
    let is_single = needs(kernel).is_some_and(|it| it.positions.is_empty() && !it.has_atomics);
    let extent = if is_single { [1; 3] } else { task.geometry.threads().map(|it| it as i64) };
    (
        StepWork::Kernel(ById(kernel.clone())),
        Assumptions { block: Some(task.geometry.block), grid: Some(task.geometry.grid), words },
        extent,
    )
}
