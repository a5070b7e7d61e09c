//! Launch sizes.

/// So many threads of a block run in step on CUDA. Reductions take that order on every device.
pub(crate) const WARP: usize = 32;

/// Returns the lanes of the last warp in a block of so many threads.
#[inline(always)]
pub(crate) fn shortest_warp(threads: usize) -> usize {
    threads.saturating_sub(1) % WARP + 1
}

/// Along y and along z, on CUDA.
const MAX_BLOCKS_ACROSS: usize = 65_535;
/// Along z, on CUDA.
const DEEPEST_BLOCK: usize = 64;

/// A size in one, two or three dimensions, made from `n`, `[x, y]` or `[x, y, z]`, or from a reference to a
/// buffer, a slice or a view, which gives a thread for each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub(crate) size: [usize; 3],
    dimensions: u8,
}

impl From<usize> for Extent {
    #[inline]
    fn from(x: usize) -> Self {
        Self { size: [x, 1, 1], dimensions: 1 }
    }
}

impl From<[usize; 2]> for Extent {
    #[inline]
    fn from([x, y]: [usize; 2]) -> Self {
        Self { size: [x, y, 1], dimensions: 2 }
    }
}

impl From<[usize; 3]> for Extent {
    #[inline]
    fn from(size: [usize; 3]) -> Self {
        Self { size, dimensions: 3 }
    }
}

impl Extent {
    /// The block of 256 threads that suits a grid with this many dimensions.
    #[inline]
    pub(crate) fn default_block(self) -> [usize; 3] {
        match self.dimensions {
            1 => [256, 1, 1],
            2 => [16, 16, 1],
            _ => [8, 8, 4],
        }
    }

    /// Lengthens [`Self::default_block`] along an axis that would have too many blocks.
    #[inline]
    pub(crate) fn fitting_block(self) -> [usize; 3] {
        let mut block = self.default_block();
        for (axis, longest) in [(1, usize::MAX), (2, DEEPEST_BLOCK)] {
            while self.size[axis] > block[axis] * MAX_BLOCKS_ACROSS && block[axis] < longest {
                let can_give = |&other: &usize| {
                    block[other] > 1
                        && (other == 0 || self.size[other] <= block[other] / 2 * MAX_BLOCKS_ACROSS)
                };
                let givers = [0, 3 - axis].into_iter().filter(can_give);
                let Some(giver) = givers.min_by_key(|&it| self.size[it] / block[it]) else { break };
                (block[giver], block[axis]) = (block[giver] / 2, block[axis] * 2);
            }
        }
        block
    }
}

/// The shape of one launch. Host kernels receive it, and `#[requires]` sees it as `launch`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Geometry {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u32,
}

impl Geometry {
    /// Blocks along each axis.
    pub fn grid(&self) -> [usize; 3] {
        self.grid.map(|blocks| blocks as usize)
    }

    /// Threads of one block along each axis.
    pub fn block(&self) -> [usize; 3] {
        self.block.map(|threads| threads as usize)
    }

    /// Threads along each axis: the size given to `over`, rounded up to whole blocks.
    #[inline]
    pub fn threads(&self) -> [usize; 3] {
        std::array::from_fn(|axis| self.grid[axis] as usize * self.block[axis] as usize)
    }

    /// Dynamic shared memory of one block, in bytes.
    pub fn shared_bytes(&self) -> usize {
        self.shared_bytes as usize
    }

    /// The one axis, y or z, that has so many blocks that it only fits in the place of x.
    #[inline]
    pub(crate) fn tall_axis(&self) -> Option<usize> {
        match self.grid.map(|blocks| blocks as usize > MAX_BLOCKS_ACROSS) {
            [false, true, false] => Some(1),
            [false, false, true] => Some(2),
            _ => None,
        }
    }

    /// Gives the same threads of a default block of three dimensions in blocks with longer rows, where those divide them.
    /// Rows of eight threads use a quarter of each cache line.
    #[inline]
    pub(crate) fn with_longer_rows(mut self) -> Self {
        for axis in [1, 2] {
            if self.grid[0].is_multiple_of(2) && self.grid[axis] as usize <= MAX_BLOCKS_ACROSS / 2 {
                (self.grid[0], self.block[0]) = (self.grid[0] / 2, self.block[0] * 2);
                (self.grid[axis], self.block[axis]) = (self.grid[axis] * 2, self.block[axis] / 2);
            }
        }
        self
    }

    /// Exchanges the grid's x and `axis`. The block stays as it is.
    #[inline]
    pub(crate) fn swapped(mut self, axis: usize) -> Self {
        self.grid.swap(0, axis);
        self
    }

    #[inline]
    pub(crate) fn block_count(&self) -> u64 {
        self.grid.iter().fold(1, |count: u64, &blocks| count.saturating_mul(blocks.into()))
    }

    #[inline]
    pub(crate) fn thread_count(&self) -> f32 {
        let along = |axis: usize| self.grid[axis] as f32 * self.block[axis] as f32;
        along(0) * along(1) * along(2)
    }
}
