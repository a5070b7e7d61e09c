//! What fusing has to know of one task.

use smallvec::smallvec;

use super::frame::Frame;
use super::obstacle::Obstacle;
use crate::__kernel::Needs;
use crate::graph::{Access, Affine, Graph, Kernel, Launched, Operation, Place, Task, Term, Touch};
use crate::optimise::work::{PER_MICROSECOND, instructions, waves};

/// A larger element is no use in registers.
pub(super) const MAX_ELEMENT_BYTES: usize = 64;
/// A task whose threads have larger arrays would take the registers of those that share its block.
pub(super) const MAX_PRIVATE_BYTES: usize = 256;
/// A thread of a fill or a copy runs about so many instructions.
const TRANSFER: f32 = 15.0;
/// A loop of unknown length may be very long.
const UNKNOWN: f32 = 1e7;
const LIKELY: f32 = 1e4;

pub(super) struct Member {
    /// No thread from these positions on does anything.
    pub extent: [u64; 3],
    pub frame: Frame,
    /// There is one for each access map, unless no thread makes that access.
    pub touches: Vec<Option<Touch>>,
    pub is_kernel: bool,
    /// It has one thread, or one block that stores only what all its threads know.
    pub is_uniform: bool,
}

pub(super) fn needs(kernel: &Kernel) -> Option<&Needs> {
    kernel.needs()
}

/// Returns the time that a task takes, as a number of one thread's instructions.
pub(super) fn duration(graph: &Graph, task: &Task) -> f32 {
    duration_or(graph, task, UNKNOWN)
}

/// Works like [`duration`], but takes a loop of unknown length for one of a usual length.
pub(super) fn likely_duration(graph: &Graph, task: &Task) -> f32 {
    duration_or(graph, task, LIKELY)
}

fn duration_or(graph: &Graph, task: &Task, unknown: f32) -> f32 {
    match task.operation {
        _ if task.cost > 0.0 => task.cost * PER_MICROSECOND,
        Operation::Kernel(_) => {
            instructions(graph, task).unwrap_or(unknown) * waves(task.geometry.thread_count())
        }
        Operation::Copy | Operation::Fill => {
            TRANSFER
                * waves((graph.accesses_of(task)[0].region().bytes() / size_of::<u32>()) as f32)
        }
        Operation::Call(_) => unknown,
    }
}

/// Gives the threads of a fill or a copy, and for each of its accesses the elements between them along x and y.
pub(super) fn walk(accesses: &[Access], size: usize) -> Option<([u64; 3], Vec<[u64; 2]>)> {
    let regions = Vec::from_iter(accesses.iter().map(Access::region));
    let gapped = regions.iter().find(|it| it.has_gaps());
    let (width, rows) = gapped.map_or((regions[0].bytes(), 1), |it| (it.width, it.rows));
    // A column has one dimension.
    let is_column = gapped.is_some() && width == size;
    let strides = regions.iter().map(|it| {
        let pitch = if it.has_gaps() { it.row_pitch } else { width };
        let suits = (!it.has_gaps() || it.lengths() == gapped?.lengths())
            && it.bytes() == width * rows
            && [it.start, width, pitch].iter().all(|it| it % size == 0);
        suits.then(|| {
            if is_column { [pitch / size, 0] } else { [1, pitch / size] }.map(|it| it as u64)
        })
    });
    let extent = if is_column { [rows, 1, 1] } else { [width / size, rows, 1] };
    Some((extent.map(|it| it as u64), strides.collect::<Option<_>>()?))
}

impl Member {
    pub fn of(graph: &Graph, number: u32) -> Result<Self, Obstacle> {
        let task = &graph.tasks[number as usize];
        match task.operation {
            Operation::Kernel(kernel) => {
                Self::launch(graph, number, &graph.kernels[kernel as usize])
            }
            Operation::Copy | Operation::Fill => {
                Self::transfer(graph, task).ok_or(Obstacle::Transfer)
            }
            Operation::Call(_) => Err(Obstacle::Call),
        }
    }

    fn launch(graph: &Graph, number: u32, kernel: &Kernel) -> Result<Self, Obstacle> {
        let task = &graph.tasks[number as usize];
        let launch = Launched::new(kernel, graph.device_arguments(task), task.geometry);
        let (launch, needs) = launch.zip(needs(kernel)).ok_or(Obstacle::Foreign)?;
        let buffers = kernel.parameters().iter().filter(|it| it.mode.is_some()).count();
        let obstacles = [
            (kernel.0.is_unfused, Obstacle::Marked),
            (needs.has_side_effects, Obstacle::SideEffect),
            (kernel.parameters().iter().any(|it| it.is_table), Obstacle::Table),
            (task.accesses.len() > buffers, Obstacle::FurtherMemory),
            (kernel.0.translation.as_ref().is_some_and(|it| it.swapped_axis != 0), Obstacle::Tall),
        ];
        obstacles.into_iter().try_for_each(|(holds, it)| if holds { Err(it) } else { Ok(()) })?;

        let mut touches = Vec::from_iter(launch.touches());
        let all = || touches.iter().flatten();
        // A fused kernel has one pointer for all ranges of a buffer.
        let buffer = |it: &Touch| graph.accesses_of(task)[it.access].buffer;
        let is_written = |read: &Touch| all().any(|it| it.writes && buffer(it) == buffer(read));
        if let Some(read) = all().find(|it| it.is_block_level && is_written(it)) {
            return Err(Obstacle::BlockLevel((number, read.access)));
        }
        let reads_what_it_writes =
            all().any(|read| read.reads && all().any(|it| it.writes && it.access == read.access));
        let is_uniform_block = task.geometry.block_count() == 1
            && !(needs.has_atomics || reads_what_it_writes)
            && all().all(|it| it.is_per_block == it.writes);
        let extent = if needs.is_block_form {
            task.geometry.threads().map(|it| it as u64)
        } else if needs.positions.is_empty() && !reads_what_it_writes {
            // All its threads do the same, so one is enough.
            let elements = touches.iter_mut().flatten().filter_map(|it| it.element.as_mut());
            elements.for_each(|it| it.threads = <_>::default());
            [1; 3]
        } else {
            launch.extent(&needs.active)
        };
        let frame =
            Frame::new(extent, task.geometry.block, needs.is_block_form.then_some(task.geometry));
        let is_uniform = if needs.is_block_form { is_uniform_block } else { frame.is_single() };
        Ok(Self { extent, frame, touches, is_kernel: true, is_uniform })
    }

    fn transfer(graph: &Graph, task: &Task) -> Option<Self> {
        let (accesses, pattern) = (graph.accesses_of(task), task.scalars.len().max(1));
        let size = graph.buffers.get(accesses[0].buffer as usize)?.description.element_size;
        let (extent, strides) = walk(accesses, size)?;
        let count = extent.iter().product::<u64>();
        let touch = |(position, access): (usize, &Access)| {
            let description = &graph.buffers.get(access.buffer as usize)?.description;
            let suits = description.place != Place::Pinned && description.element_size == size;
            let mut element = Affine { start: (access.start / size) as i128, ..Affine::default() };
            for axis in (0..2).filter(|&it| it == 0 || extent[it] > 1) {
                let (factor, last) = (strides[position][axis].into(), i128::from(extent[axis]) - 1);
                element.threads[axis] = Term { factor, first: 0, last };
            }
            let (whole, writes) = (access.region(), access.writes());
            suits.then(|| Touch {
                access: position,
                reads: !writes,
                writes,
                is_block_level: false,
                is_per_block: false,
                reach: smallvec![whole],
                overwritten: writes.then_some(whole).into_iter().collect(),
                element: Some(element),
            })
        };
        let touches =
            accesses.iter().enumerate().map(|it| touch(it).map(Some)).collect::<Option<_>>()?;
        (count > 0 && size <= MAX_ELEMENT_BYTES && size % pattern == 0).then(|| Self {
            extent,
            frame: Frame::new(extent, Frame::BLOCKS[usize::from(extent[1] > 1)], None),
            touches,
            is_kernel: false,
            is_uniform: count == 1,
        })
    }

    /// Whether it has one dimension and more than one thread, and so is counted out in a wider frame.
    pub fn is_flat(&self) -> bool {
        self.frame.axes == 1 && !self.frame.is_single()
    }
}
