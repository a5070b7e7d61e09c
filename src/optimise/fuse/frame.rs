//! The launch on which the threads of several tasks are laid over one another.

use crate::graph::{Affine, Geometry, Term};
use crate::optimise::work::PARALLEL_THREADS;

const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];
/// A launch may have so many times the threads of its largest task. A grid's borders would need the whole grid.
const MAX_GROWTH: f32 = 4.0;
/// A launch that is spread has blocks of so many threads.
const SPREAD_THREADS: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Frame {
    pub axes: usize,
    /// This holds the tasks that have all of its axes.
    pub size: [u64; 3],
    /// The tasks of one dimension are counted out in rows and planes of these sizes, and have at most
    /// `flat` threads.
    pub rows: Option<[u64; 2]>,
    flat: u64,
    block: [u32; 3],
    /// A kernel in the block form must keep its launch.
    exact: Option<Geometry>,
    /// One that is replicated must keep its block.
    has_fixed_block: bool,
    /// No task of it launches more threads by itself.
    largest: f32,
}

impl Frame {
    pub const BLOCKS: [[u32; 3]; 3] = [[256, 1, 1], [16, 16, 1], [8, 8, 4]];

    pub fn new(size: [u64; 3], block: [u32; 3], exact: Option<Geometry>) -> Self {
        let axes = size.iter().rposition(|&it| it > 1).map_or(1, |it| it + 1);
        let block = match size {
            [1, 1, 1] => [1; 3],
            _ if block[axes..].iter().any(|&it| it > 1) => Self::BLOCKS[axes - 1],
            _ => block,
        };
        let (rows, flat, has_fixed_block, largest) = <_>::default();
        let frame = Self { axes, size, rows, flat, block, exact, has_fixed_block, largest };
        Self { largest: frame.geometry().thread_count(), ..frame }
    }

    /// Whether it has one thread, which any frame can run.
    pub fn is_single(&self) -> bool {
        self.size == [1; 3] && self.exact.is_none() && !self.has_fixed_block
    }

    /// Gives the frame that is left once each block or thread of another runs all of this one.
    pub fn replicated(self) -> Self {
        let block = self.exact.map_or(self.block, |it| it.block);
        Self { has_fixed_block: self.exact.is_some(), block, ..Self::new([1; 3], block, None) }
    }

    /// Gives a launch of a few blocks smaller ones, so that its loads go through more multiprocessors' caches.
    /// A single block stays, since it can share a persistent kernel with its neighbours.
    pub fn spread(mut self) -> Self {
        let is_few = self.geometry().block_count() > 1 && self.threads() < PARALLEL_THREADS;
        while is_few
            && !self.is_block_form()
            && self.block.iter().product::<u32>() > SPREAD_THREADS
            && let Some(axis) = self.block.iter().rposition(|it| it % 2 == 0)
        {
            self.block[axis] /= 2;
        }
        self
    }

    fn fixed_block(&self) -> Option<[u32; 3]> {
        self.exact.map(|it| it.block).or(self.has_fixed_block.then_some(self.block))
    }

    pub fn is_block_form(&self) -> bool {
        self.fixed_block().is_some()
    }

    /// Gives the threads that must run. Only the block form needs whole blocks.
    pub fn stage_threads(&self) -> [usize; 3] {
        if self.is_block_form() {
            self.geometry().threads()
        } else {
            self.reach().map(|it| it as usize)
        }
    }

    pub fn threads(&self) -> f32 {
        self.reach().iter().map(|&it| it as f32).product()
    }

    /// `strides` finds the strides of an access with which a task of one dimension should line up.
    pub fn join(self, other: Self, strides: impl FnOnce() -> Option<[i128; 3]>) -> Option<Self> {
        let rank =
            |it: &Self| (it.axes, it.size.iter().map(|&it| u128::from(it)).product::<u128>());
        let (narrow, mut wide) =
            if rank(&self) <= rank(&other) { (self, other) } else { (other, self) };
        if let Some(block) = agreed(narrow.fixed_block(), wide.fixed_block())? {
            (wide.block, wide.has_fixed_block) = (block, true);
        }
        wide.exact = agreed(wide.exact, narrow.exact)?;
        if narrow.axes == wide.axes || narrow.size == [1; 3] {
            wide.size = [0, 1, 2].map(|axis| wide.size[axis].max(narrow.size[axis]));
            (wide.flat, wide.rows) = (wide.flat.max(narrow.flat), agreed(wide.rows, narrow.rows)?);
        } else if narrow.axes == 1 {
            wide.flat = wide.flat.max(narrow.size[0]);
            wide.rows = wide.rows.or_else(|| Some(wide.rows_for(strides())));
        } else {
            return None;
        }
        wide.largest = wide.largest.max(narrow.largest);
        let most = (MAX_GROWTH * wide.largest).max(PARALLEL_THREADS);
        (wide.fits() && wide.geometry().thread_count() <= most).then_some(wide)
    }

    /// Whether it has several axes, and must keep a launch that has one.
    pub fn is_launched_flat(&self) -> bool {
        self.axes > 1 && self.exact.is_some_and(|it| it.threads()[1..] == [1, 1])
    }

    fn fits(&self) -> bool {
        let is_within = |size: [u64; 3], limits: [u64; 3]| {
            size.iter().zip(limits).all(|(&it, limit)| it <= limit)
        };
        match (self.exact.map(|it| it.threads().map(|it| it as u64)), self.rows) {
            // Threads that differ only along an axis that the frame lacks would do the same work twice.
            _ if self.block[self.axes..].iter().any(|&it| it > 1) => false,
            (Some([threads, ..]), Some([width, height])) if self.is_launched_flat() => {
                let rows = threads / width;
                let limits = rows
                    .checked_div(height)
                    .map_or([width, rows, 1], |planes| [width, height, planes]);
                is_within(self.size, limits) && self.flat <= threads
            }
            (Some(threads), _) => is_within(self.reach(), threads),
            (None, _) => is_within(
                self.reach(),
                [0, 1, 2].map(|it| MAX_GRID[it] * u64::from(self.block[it])),
            ),
        }
    }

    fn rows_for(&self, strides: Option<[i128; 3]>) -> [u64; 2] {
        let along = |axis: usize| {
            let count = strides.and_then(|it| it[axis + 1].checked_div(it[axis]));
            // Much longer rows would leave most threads of the other tasks idle.
            let count = count.and_then(|it| u64::try_from(it).ok());
            count.filter(|it| (1..=2 * self.size[axis]).contains(it)).unwrap_or(self.size[axis])
        };
        [along(0), if self.axes == 3 { along(1) } else { 0 }]
    }

    /// The threads that the launch must have along each axis.
    fn reach(&self) -> [u64; 3] {
        let flat = match self.rows {
            Some([width, 0]) => [width, self.flat.div_ceil(width), 1],
            Some([width, height]) => [width, height, self.flat.div_ceil(width).div_ceil(height)],
            None => [1; 3],
        };
        [0, 1, 2].map(|axis| self.size[axis].max(flat[axis]))
    }

    pub fn geometry(&self) -> Geometry {
        let (reach, block) = (self.reach(), self.block);
        let grid = [0, 1, 2].map(|axis| reach[axis].div_ceil(block[axis].into()) as u32);
        Geometry {
            shared_bytes: 0,
            ..self.exact.unwrap_or(Geometry { grid, block, shared_bytes: 0 })
        }
    }

    /// Restates an element of a task of one dimension in the frame's coordinates.
    pub fn count_out(&self, mut element: Affine) -> Affine {
        let Some([width, height]) = self.rows.map(|it| it.map(i128::from)) else { return element };
        let Term { factor, mut first, mut last } = element.threads[0];
        for (axis, stride) in
            [1, width, width * height].into_iter().enumerate().take(self.axes).rev()
        {
            element.threads[axis] =
                Term { factor: factor * stride, first: first / stride, last: last / stride };
            let is_one_layer = first / stride == last / stride;
            (first, last) =
                if is_one_layer { (first % stride, last % stride) } else { (0, stride - 1) };
        }
        element
    }
}

/// `None` if both have a value, and those differ.
fn agreed<T: PartialEq>(a: Option<T>, b: Option<T>) -> Option<Option<T>> {
    (a.is_none() || b.is_none() || a == b).then(|| a.or(b))
}
