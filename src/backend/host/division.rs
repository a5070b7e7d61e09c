//! How a task divides into parts, what those reach, and how long it has taken.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use lru::LruCache;
use rustc_hash::FxBuildHasher;

use super::task::{self, Transfer};
use crate::__kernel::Needs;
use crate::backend::Program;
use crate::graph::{DecidedBy, Graph, Kernel, Launched, Mode, Part, Strip, Task};

const REMEMBERED: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
/// A core runs about so many of a kernel's instructions in a microsecond, until a clock knows better.
const PER_MICROSECOND: f32 = 10_000.0;
/// A share of a line of threads is a multiple of the usual block, so that it matches a reduction's.
const THREAD_GRAIN: usize = 256;
/// This is as much as those threads write of `f32`s.
const BYTE_GRAIN: usize = 1024;

const UNTIMED_RUNS: u32 = 7;

/// It serves all the tasks that have one kernel and the same sizes.
pub(super) struct Division {
    /// A slab is the threads or blocks at one position of the outermost axis, or a layer or an element of a transfer.
    pub slabs: usize,
    pub units_per_slab: usize,
    within: [usize; 2],
    axis: usize,
    grain: usize,
    /// Its slabs must run one after another, though each of them divides.
    pub is_in_order: bool,
    /// This counts the instructions of all threads, unless their loops can have any length.
    pub work: Option<f32>,
    /// It may run in turns with its neighbours.
    pub may_tile: bool,
    /// These are the bits of the microseconds that one core takes.
    time: AtomicU32,
    /// So many more runs go by before the next is timed.
    untimed_runs: AtomicU32,
    reach: OnceLock<Option<Reach>>,
    /// Its address is in the key.
    _kernel: Option<Kernel>,
}

pub(super) struct Reach {
    pub strips: Vec<Strip>,
    /// No slab conflicts with another.
    pub is_separable: bool,
}

pub(super) struct Divisions {
    known: LruCache<Box<[u64]>, Arc<Division>, FxBuildHasher>,
    key: Vec<u64>,
}

impl Divisions {
    pub fn new() -> Self {
        let mut known = LruCache::unbounded_with_hasher(FxBuildHasher);
        known.resize(REMEMBERED);
        Self { known, key: Vec::new() }
    }

    /// `None` if the task's host function is written by hand.
    pub fn of(&mut self, program: &Program, task: &Task) -> Option<Arc<Division>> {
        let (graph, key) = (&*program.graph, &mut self.key);
        let kernel = match graph.kernel_of(task) {
            Some(kernel) => Some((kernel, kernel.needs()?)),
            None => None,
        };
        // The key has all that a division depends on.
        key.clear();
        if let Some((kernel, needs)) = kernel {
            let (abi, arguments) = (&kernel.0.abi, graph.device_arguments(task));
            key.push(kernel.id() as u64);
            key.extend(
                [task.geometry.grid, task.geometry.block]
                    .as_flattened()
                    .iter()
                    .map(|&it| u64::from(it)),
            );
            for &word in &needs.dividing_words {
                key.extend(
                    arguments.fixed(abi.words[word].source).map_or([0, 0], |bits| [1, bits]),
                );
            }
        } else {
            let Transfer { from, to, element } = Transfer::of(program, task);
            let sides = from
                .into_iter()
                .chain([to])
                .flat_map(|it| [it.width, it.layer_count(), it.period(), it.hull().len()]);
            key.extend([0, element].into_iter().chain(sides).map(|it| it as u64));
        }
        if let Some(known) = self.known.get(&key[..]) {
            return Some(known.clone());
        }
        let new = Arc::new(match kernel {
            Some((kernel, needs)) => Division::of_kernel(graph, task, kernel, needs),
            None => Division::of_transfer(&Transfer::of(program, task)),
        });
        self.known.put(key[..].into(), new.clone());
        Some(new)
    }
}

fn launched<'a>(graph: &'a Graph, task: &Task, kernel: &'a Kernel) -> Launched<'a> {
    Launched::new(kernel, graph.device_arguments(task), task.geometry).expect("it is a `#[kernel]`")
}

impl Division {
    fn new(slabs: usize, grain: usize, work: Option<f32>) -> Self {
        Self {
            slabs,
            units_per_slab: 1,
            within: [1; 2],
            axis: 0,
            grain,
            is_in_order: false,
            work,
            may_tile: work.is_some(),
            time: (work.unwrap_or(0.0) / PER_MICROSECOND).to_bits().into(),
            untimed_runs: 0.into(),
            reach: OnceLock::new(),
            _kernel: None,
        }
    }

    fn of_kernel(graph: &Graph, task: &Task, kernel: &Kernel, needs: &Needs) -> Self {
        let (geometry, maps) = (kernel.geometry_within(task.geometry), &needs.written_maps);
        let mut extent = task::extent(geometry, needs);
        if !needs.is_block_form {
            let active = launched(graph, task, kernel).extent(&needs.active);
            extent = std::array::from_fn(|axis| extent[axis].min(active[axis] as usize));
            // Threads that cannot tell one another apart, or see what another has done, all do the same.
            let is_read = |word| maps.iter().any(|map| map.word == word && map.reads);
            if needs.positions.is_empty()
                && !needs.has_side_effects
                && !maps.iter().any(|it| it.writes && is_read(it.word))
            {
                extent = [1; 3];
            }
        }
        // A launch whose threads cannot be counted fails before it runs any.
        if extent.into_iter().try_fold(1, usize::checked_mul).is_none() {
            extent = [1; 3];
        }
        let axis = extent.iter().rposition(|&len| len > 1).unwrap_or(0);
        let block = if needs.is_block_form { geometry.block().iter().product() } else { 1 };
        let threads = extent.iter().product::<usize>() as f32 * block as f32;
        let effort = kernel.0.translation.as_ref().and_then(|it| it.effort.as_ref());
        let instructions = effort.filter(|it| it.decided_by != DecidedBy::Data).map(|effort| {
            let argument = |word: usize| {
                let bits = graph.device_arguments(task).fixed(kernel.0.abi.words[word].source);
                bits.filter(|_| needs.dividing_words.contains(&word))
                    .map_or(f32::INFINITY, |it| it as f32)
            };
            effort.instructions.value(&geometry, &argument)
        });
        let work = instructions.map(|it| it * threads).filter(|it| it.is_finite());
        let writes_plane = kernel
            .parameters()
            .iter()
            .any(|it| it.axes == 2 && it.mode.is_some_and(|mode| mode.contains(Mode::WRITE)));
        // Threads that differ only in z have the same own element in such a view.
        let is_in_order = axis == 2 && writes_plane && !needs.is_block_form;
        let grain = if axis == 0 && !needs.is_block_form { THREAD_GRAIN } else { 1 };
        Self {
            units_per_slab: extent[..axis].iter().product(),
            within: [extent[0], extent[1]],
            axis,
            is_in_order,
            may_tile: work.is_some()
                && !is_in_order
                && !kernel.0.is_unfused
                && !kernel.parameters().iter().any(|it| it.is_table),
            _kernel: Some(kernel.clone()),
            ..Self::new(extent[axis], grain, work)
        }
    }

    fn of_transfer(transfer: &Transfer) -> Self {
        let Transfer { from, to, element } = transfer;
        let (slabs, is_range) = (transfer.slabs(), to.layer_count() == 1);
        let sides = from.iter().map(|it| (it, false)).chain([(to, true)]).enumerate();
        let strips = sides.map(|(access, (side, writes))| {
            let (len, stride) = match is_range {
                true => (*element, *element),
                false => (side.layers(0..1).hull().len(), side.period()),
            };
            Strip {
                access,
                writes,
                slabs: 0..slabs as i64,
                bytes: 0..len as i64,
                stride: stride as i64,
            }
        });
        let grain = if is_range { BYTE_GRAIN.div_ceil(*element) } else { 1 };
        Self {
            reach: Some(Reach { strips: strips.collect(), is_separable: true }).into(),
            ..Self::new(slabs, grain, Some(to.bytes() as f32 / 2.0))
        }
    }

    /// The `task` must be one that it serves. Only a task that is divided or tiled needs this.
    pub fn reach(&self, graph: &Graph, task: &Task) -> Option<&Reach> {
        let find = || {
            let kernel = graph.kernel_of(task)?;
            let Needs { written_maps, is_block_form, .. } = kernel.needs()?;
            let strips =
                launched(graph, task, kernel).strips(written_maps, self.axis, *is_block_form)?;
            let is_separable = !strips.iter().any(|a| strips.iter().any(|b| a.crosses(b)));
            Some(Reach { strips, is_separable })
        };
        self.reach.get_or_init(find).as_ref()
    }

    pub fn units(&self) -> usize {
        self.slabs * self.units_per_slab
    }

    pub fn part(&self, units: Range<usize>, is_alone: bool) -> Part {
        Part { units, within: self.within, is_alone }
    }

    pub fn units_of(&self, slabs: &Range<usize>) -> Range<usize> {
        slabs.start * self.units_per_slab..slabs.end * self.units_per_slab
    }

    /// One of so many nearly equal shares of `all`.
    pub fn share(&self, all: &Range<usize>, number: usize, shares: usize) -> Range<usize> {
        let grain = if all.len() / self.grain >= 2 * shares { self.grain } else { 1 };
        let edge = |number: usize| {
            let grains = all.len().div_ceil(grain) as u128 * number as u128 / shares as u128;
            all.start + all.len().min((grains as usize).saturating_mul(grain))
        };
        edge(number)..edge(number + 1)
    }

    /// The microseconds that one core is expected to take.
    pub fn time(&self) -> f32 {
        f32::from_bits(self.time.load(Relaxed))
    }

    /// Counts a run by one thread, and returns whether to time it. The clock takes as long as a small task.
    pub fn is_due_for_timing(&self) -> bool {
        let left = self.untimed_runs.load(Relaxed);
        self.untimed_runs.store(left.checked_sub(1).unwrap_or(UNTIMED_RUNS), Relaxed);
        left == 0
    }

    /// A thread may have lost its core meanwhile, so one slow run of known work counts for little.
    pub fn note_time(&self, time: f32) {
        let most = if self.work.is_some() { 2.0 * self.time() + 1.0 } else { f32::INFINITY };
        self.time.store(time.min(most).to_bits(), Relaxed);
    }
}
