//! A fused graph without its buffers, which also serves later recordings that differ only a little.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::lowering::Lowered;
use super::words::Carried;
use crate::graph::{
    Access, Call, Description, Graph, Kernel, Mode, Operation, Origin, ParamUse, Place, Storage,
    Task,
};

/// Where one of the fused graph's kernels comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum KernelSource {
    Recorded(u32),
    Recipe(usize),
}

/// Where one of the fused graph's buffers comes from.
#[derive(Clone, Copy)]
enum BufferSource {
    Recorded(u32),
    Twin(Twin),
    /// It is a twin in the body of this call, and has this number there.
    OfBody(usize, u32),
}

/// Scratch that holds so many elements of a recorded buffer between two tiled launches.
#[derive(Clone, Copy)]
pub(super) struct Twin {
    pub of: u32,
    pub len: usize,
}

/// The tasks of a group, and what they become if they are several, with the number of its recipe.
pub(super) type Piece = (Vec<u32>, Option<(usize, Lowered)>);

#[derive(Default)]
pub(super) struct Template {
    /// These two are outlines.
    recorded: Graph,
    fused: Graph,
    element_sizes: Vec<usize>,
    kernels: Vec<KernelSource>,
    /// Dead scratch is left out.
    buffers: Vec<BufferSource>,
    /// Whether it, or a body within it, has a tiled launch.
    is_tiled: bool,
    members: Arc<[SmallVec<[u32; 2]>]>,
    /// They are in the order of the recorded scalars.
    carried: Vec<Carried>,
    /// Each has the number of its call.
    bodies: Vec<(usize, Self)>,
}

impl Template {
    /// `bodies` are those of the graph's calls. Only a graph with tiled launches has a list of `twins`.
    pub fn new(
        graph: &Graph,
        (pieces, twins): (Vec<Piece>, Option<Vec<Twin>>),
        bodies: Vec<(usize, Self)>,
    ) -> Self {
        let element_sizes = graph.buffers.iter().map(|it| it.description.element_size).collect();
        let members = pieces.iter().map(|it| it.0[..].into()).collect();
        let mut template =
            Self { recorded: graph.outline(), element_sizes, members, bodies, ..Self::default() };
        let mut kernels = FxHashMap::default();
        let recorded = (0..graph.buffers.len() as u32).map(BufferSource::Recorded);
        let mut sources =
            Vec::from_iter(recorded.chain(twins.iter().flatten().copied().map(BufferSource::Twin)));
        template.is_tiled = twins.is_some() || template.bodies.iter().any(|it| it.1.is_tiled);
        for (tasks, lowered) in pieces {
            let mut task = graph.tasks[tasks[0] as usize].clone();
            let (first_access, first_scalar) =
                (template.fused.accesses.len(), template.fused.scalars.len());
            let source = match (lowered, task.operation) {
                (Some((recipe, lowered)), _) => {
                    let all = tasks.iter().map(|&it| &graph.tasks[it as usize]);
                    let cost = all
                        .clone()
                        .map(|it| (it.cost > 0.0).then_some(it.cost))
                        .sum::<Option<f32>>();
                    let scope = all.clone().all(|it| it.scope == task.scope).then_some(task.scope);
                    (task.cost, task.scope, task.label) =
                        (cost.unwrap_or(0.0), scope.unwrap_or(0), 0);
                    task.geometry = lowered.geometry;
                    template.push_fused(lowered);
                    Some(KernelSource::Recipe(recipe))
                }
                (None, operation) => {
                    template.push_alone(graph, &task, &mut sources);
                    if let Operation::Kernel(it) = operation {
                        Some(KernelSource::Recorded(it))
                    } else {
                        None
                    }
                }
            };
            if let Some(source) = source {
                task.operation = Operation::Kernel(*kernels.entry(source).or_insert_with(|| {
                    template.kernels.push(source);
                    template.kernels.len() as u32 - 1
                }));
            }
            let fused = &mut template.fused;
            task.accesses = first_access as u32..fused.accesses.len() as u32;
            task.scalars = first_scalar as u32..fused.scalars.len() as u32;
            fused.tasks.push(task);
        }
        let mut numbers = FxHashMap::default();
        for access in template.fused.accesses.iter_mut().filter(|it| !it.is_absent()) {
            access.buffer = *numbers.entry(access.buffer).or_insert_with(|| {
                template.buffers.push(sources[access.buffer as usize]);
                template.buffers.len() as u32 - 1
            });
        }
        template.carried.sort_by_key(|it| it.from.start);
        template
    }

    fn push_fused(&mut self, Lowered { accesses, words, .. }: Lowered) {
        let fused = &mut self.fused;
        let (start, task) = (fused.scalars.len(), fused.tasks.len() as u32);
        let param_use =
            |&(offset, used)| ParamUse { offset: (start + offset) as u32, task, ..used };
        fused.param_uses.extend(words.params.iter().map(param_use));
        self.carried
            .extend(words.carried.into_iter().map(|it| Carried { to: start + it.to, ..it }));
        fused.scalars.extend(words.bytes);
        fused.accesses.extend(accesses);
    }

    fn push_alone(&mut self, graph: &Graph, task: &Task, sources: &mut Vec<BufferSource>) {
        let (fused, start) = (&mut self.fused, task.scalars.start);
        let (to, number) = (fused.scalars.len(), fused.tasks.len() as u32);
        let uses = &graph.param_uses[graph.param_uses.partition_point(|it| it.offset < start)..];
        let uses = uses.iter().take_while(|it| it.offset < task.scalars.end);
        fused.param_uses.extend(uses.map(|it| ParamUse {
            offset: it.offset - start + to as u32,
            task: number,
            ..*it
        }));
        self.carried.push(Carried { from: start as usize..task.scalars.end as usize, to });
        fused.scalars.extend(graph.scalars_of(task));
        let mut accesses = graph.accesses_of(task).iter();
        if let (Operation::Call(call), Some(control)) =
            (task.operation, graph.call_of(task).and_then(Call::control))
        {
            // After its flag and its report come the accesses of its body, which may have lost some scratch.
            let body = &self.bodies[self.bodies.partition_point(|it| it.0 < call as usize)].1;
            let id = |source: &BufferSource| {
                if let BufferSource::Recorded(it) = *source {
                    Some(control.body.buffers[it as usize].id)
                } else {
                    None
                }
            };
            let kept = FxHashSet::from_iter(body.buffers.iter().filter_map(id));
            fused.accesses.extend(accesses.by_ref().take(2));
            fused
                .accesses
                .extend(accesses.filter(|it| kept.contains(&graph.buffers[it.buffer as usize].id)));
            if body.is_tiled {
                // Tiles need twins, and store whole boxes, of which the recorded tasks may only have read some cells.
                let own = FxHashMap::from_iter(
                    graph
                        .accesses_of(task)
                        .iter()
                        .map(|it| (graph.buffers[it.buffer as usize].id, it.buffer)),
                );
                let numbers =
                    Vec::from_iter(body.buffers.iter().zip(0..).map(|(source, number)| {
                        id(source).map_or_else(
                            || {
                                (
                                    sources.len() as u32,
                                    sources.push(BufferSource::OfBody(call as usize, number)),
                                )
                                    .0
                            },
                            |it| own[&it],
                        )
                    }));
                // A body's own scratch is declared as overwritten, and so are its twins.
                let is_own = |it: &&Access| it.mode == Mode::WRITE;
                let of_body = FxHashSet::from_iter(
                    graph.accesses_of(task)[2..].iter().filter(is_own).map(|it| it.buffer),
                );
                let written = body.fused.accesses.iter().filter(|it| it.writes()).map(|it| {
                    let is_twin = id(&body.buffers[it.buffer as usize]).is_none();
                    Access {
                        buffer: numbers[it.buffer as usize],
                        mode: if is_twin { Mode::WRITE } else { Mode::all() },
                        ..*it
                    }
                });
                let mut seen = FxHashSet::default();
                fused.accesses.extend(written.filter(|it| {
                    !of_body.contains(&it.buffer) && seen.insert(bytemuck::cast::<_, [u64; 4]>(*it))
                }));
            }
        } else {
            fused.accesses.extend(accesses);
        }
    }

    /// Finds how far each buffer's ranges have moved, if the tasks are the same and all of a buffer's ranges
    /// have moved alike. That changes nothing between them.
    fn shifts(&self, graph: &Graph) -> Option<Vec<usize>> {
        (graph.tasks == self.recorded.tasks).then_some(())?;
        let mut shifts = vec![None; graph.buffers.len()];
        for (old, new) in self.recorded.accesses.iter().zip(&graph.accesses) {
            let shift = new.start.wrapping_sub(old.start);
            let is_alike = shifts
                .get_mut(new.buffer as usize)
                .is_none_or(|it| *it.get_or_insert(shift) == shift);
            (is_alike && moved(old, shift) == *new).then_some(())?;
        }
        Some(shifts.into_iter().map(Option::unwrap_or_default).collect())
    }

    /// Gives the fused graph's scalars, if the graph has the same assumed ones and the same equal ones.
    fn scalars(&self, graph: &Graph) -> Option<Vec<u8>> {
        let (old, new, mut scalars, mut done) =
            (&self.recorded.scalars, &graph.scalars, self.fused.scalars.clone(), 0);
        for Carried { from, to } in &self.carried {
            let assumed = done..from.start.max(done);
            (old[assumed.clone()] == new[assumed]).then_some(())?;
            scalars[*to..][..from.len()].copy_from_slice(&new[from.clone()]);
            done = done.max(from.end);
        }
        let has_survived =
            |Carried { from, to }: &Carried| scalars[*to..][..from.len()] == new[from.clone()];
        (old[done..] == new[done..] && self.carried.iter().all(has_survived)).then_some(scalars)
    }

    /// Whether a graph of the same [`Shape`](crate::graph::Shape) has the same sizes, and ranges that are alike.
    pub fn has_sizes_of(&self, graph: &Graph) -> bool {
        let body = |call: usize| graph.calls[call].control().map(|it| &*it.body);
        self.shifts(graph).is_some()
            && self
                .bodies
                .iter()
                .all(|(call, it)| body(*call).is_some_and(|body| it.has_sizes_of(body)))
    }

    /// Makes the fused form of a graph of the same shape, if this serves it. Its kernels and its origin are
    /// left for [`Self::complete`].
    pub fn instantiate(&self, graph: &Graph) -> Option<Graph> {
        let sizes = graph.buffers.iter().map(|it| it.description.element_size);
        let is_alike = graph.param_uses == self.recorded.param_uses
            && sizes.eq(self.element_sizes.iter().copied());
        is_alike.then_some(())?;
        let shifts = self.shifts(graph)?;
        let shift = |it: &Access| match self.buffers.get(it.buffer as usize) {
            Some(&BufferSource::Recorded(number)) => shifts[number as usize],
            _ => 0,
        };
        let mut calls = graph.calls.clone();
        for (call, template) in &self.bodies {
            let Call::Control(control) = &mut calls[*call] else { return None };
            control.body = Arc::new(template.instantiate(&control.body)?);
        }
        let buffers = self.buffers.iter().map(|source| match *source {
            BufferSource::Recorded(number) => Some(graph.buffers[number as usize].clone()),
            BufferSource::Twin(Twin { of, len }) => {
                let home = &graph.buffers[of as usize];
                let twin = Storage::register(
                    Description { place: Place::Scratch, len, ..home.description },
                    Arc::default(),
                    None,
                )
                .ok()?;
                home.name().name.iter().for_each(|it| twin.set_name(&format!("twin of {it}")));
                Some(twin)
            }
            BufferSource::OfBody(call, number) => {
                Some(calls[call].control()?.body.buffers[number as usize].clone())
            }
        });
        Some(Graph {
            tasks: self.fused.tasks.clone(),
            accesses: self.fused.accesses.iter().map(|it| moved(it, shift(it))).collect(),
            scalars: self.scalars(graph)?,
            buffers: buffers.collect::<Option<_>>()?,
            params: graph.params.clone(),
            param_uses: self.fused.param_uses.clone(),
            scopes: graph.scopes.clone(),
            labels: graph.labels.clone(),
            calls,
            ..Graph::default()
        })
    }

    /// `kernels` are those of the recipes.
    pub fn complete(&self, fused: &mut Graph, recorded: Arc<Graph>, kernels: &[Kernel]) {
        fused.kernels.extend(self.kernels.iter().map(|source| match *source {
            KernelSource::Recorded(number) => recorded.kernels[number as usize].clone(),
            KernelSource::Recipe(number) => kernels[number].clone(),
        }));
        for (call, template) in &self.bodies {
            if let (Call::Control(ours), Call::Control(theirs)) =
                (&mut fused.calls[*call], &recorded.calls[*call])
            {
                let body = Arc::get_mut(&mut ours.body).expect("it has just been instantiated");
                template.complete(body, theirs.body.clone(), kernels);
            }
        }
        let loops = super::loops::inline(fused);
        fused.origin = Some(Origin { recorded, members: self.members.clone(), loops });
    }
}

fn moved(access: &Access, shift: usize) -> Access {
    Access {
        start: access.start.wrapping_add(shift),
        end: access.end.wrapping_add(shift),
        ..*access
    }
}
