//! The first parameter of a kernel, which says where in the launch it runs.

use std::marker::PhantomData;

use super::host::Stream;
use crate::graph::WARP;

/// One thread of a launch.
///
/// A [`#[kernel]`](crate::kernel) whose first parameter is a `Thread` runs once for each thread.
/// [`over`](crate::Launch::over) rounds a size up to whole blocks, so the kernel checks that its
/// thread has work.
///
/// ```
/// use kernweave::prelude::*;
///
/// #[kernel]
/// fn transpose(at: Thread, rows: usize, columns: usize, from: &[u32], to: Out<u32>) {
///     if at.x() < columns && at.y() < rows {
///         to[at.x() * rows + at.y()] = from[at.y() * columns + at.x()];
///     }
/// }
///
/// let device = Device::host()?;
/// let (from, mut to) = (device.upload(&[1, 2, 3, 4, 5, 6])?, device.zeros(6)?);
/// device.compile(|| transpose(2, 3, &from, &mut to).over([3, 2]))?.run()?;
/// assert_eq!(to.to_vec()?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), kernweave::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Thread {
    pub(super) index: usize,
    pub(super) count: usize,
    pub(super) in_grid: [usize; 3],
    pub(super) local: usize,
    pub(super) in_block: [usize; 3],
    /// It is the right to touch an element without atomics, so it stays on one thread of the host.
    pub(super) not_send: PhantomData<*const ()>,
}

impl Thread {
    /// Its number among all the launch's threads, counting along x first. No two have the same.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.index
    }

    /// How many threads the launch has, in whole blocks.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.count
    }

    /// Its position in the launch along x.
    #[inline(always)]
    pub fn x(self) -> usize {
        self.in_grid[0]
    }

    /// Its position in the launch along y.
    #[inline(always)]
    pub fn y(self) -> usize {
        self.in_grid[1]
    }

    /// Its position in the launch along z.
    #[inline(always)]
    pub fn z(self) -> usize {
        self.in_grid[2]
    }

    /// Its number among its block's threads, counting along x first.
    #[inline(always)]
    pub fn local(self) -> usize {
        self.local
    }

    /// The number of its warp in its block, which is `local() / 32`.
    #[inline(always)]
    pub fn warp(self) -> usize {
        self.local / WARP
    }

    /// Its number in its warp, which is `local() % 32`.
    #[inline(always)]
    pub fn lane(self) -> usize {
        self.local % WARP
    }

    /// Its position in its block along x.
    #[inline(always)]
    pub fn local_x(self) -> usize {
        self.in_block[0]
    }

    /// Its position in its block along y.
    #[inline(always)]
    pub fn local_y(self) -> usize {
        self.in_block[1]
    }

    /// Its position in its block along z.
    #[inline(always)]
    pub fn local_z(self) -> usize {
        self.in_block[2]
    }
}

/// One block of a launch, whose threads work together.
///
/// A [`#[kernel]`](crate::kernel) whose first parameter is a `Block` runs once for each block. Its
/// threads run only inside the closures below, and all have finished one before the next statement
/// starts, so no barrier can be missed.
///
/// | In a kernel | Meaning |
/// |---|---|
/// | `block.threads(\|t\| ...)` | Runs the closure for each [`Thread`] of the block. |
/// | `block.sum(\|t\| ...)`, `max`, `min` | Does the same, and combines the threads' values. |
/// | `let mut a = block.shared([0.0; 64]);` | An array that the block's threads read and write. |
/// | `let mut v = block.per_thread(0.0);` | A value for each thread, `v[t]`, that lasts from one closure to the next. |
/// | `let s = block.warp_sum(\|t\| ...);`, `warp_min`, `warp_max` | Runs the closure, and gives each thread `s[t]`, which combines the values of its warp. |
/// | `let s = block.warp_prefix_sum(\|t\| ...);`, `warp_exclusive_prefix_sum` | Likewise, with the sum of the warp's values up to the thread's own, or before it. |
/// | `let s = block.warp_broadcast(lane, \|t\| ...);` | Likewise, with the value of that lane. The run fails unless every warp has it. |
///
/// A warp is 32 consecutive threads by [`Thread::local`] on every device, and a block's last may be shorter.
///
/// The closures cannot nest, and cannot assign to the block's other variables. `return` in one ends
/// that thread's part.
///
/// ```
/// use kernweave::prelude::*;
///
/// /// Reverses each run of four numbers, and divides it by its sum.
/// #[kernel(block = 4)]
/// fn reverse_and_scale(block: Block, x: &mut [f32]) {
///     let mut run = block.shared([0.0; 4]);
///     block.threads(|t| run[t.local()] = x[t.index()]);
///     let total = block.sum(|t| run[t.local()]);
///     block.threads(|t| x[t.index()] = run[3 - t.local()] / total);
/// }
///
/// let device = Device::host()?;
/// let mut x = device.upload(&[1.0, 1.0, 2.0, 4.0, 0.0, 0.0, 1.0, 3.0])?;
/// device.compile(|| reverse_and_scale(&mut x).grid(2))?.run()?;
/// assert_eq!(x.to_vec()?, [0.5, 0.25, 0.125, 0.125, 0.75, 0.25, 0.0, 0.0]);
/// # Ok::<(), kernweave::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub(super) index: usize,
    pub(super) in_grid: [usize; 3],
    /// Blocks along each axis.
    pub(super) grid: [usize; 3],
    /// Threads along each axis.
    pub(super) shape: [usize; 3],
    /// What the next block is likely to read.
    pub(super) upcoming: [Stream; 3],
    /// As for [`Thread`], which it makes.
    pub(super) not_send: PhantomData<*const ()>,
}

impl Block {
    /// Its number among the launch's blocks, counting along x first.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.index
    }

    /// How many blocks the launch has.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.grid[0] * self.grid[1] * self.grid[2]
    }

    /// Its position among the blocks along x.
    #[inline(always)]
    pub fn x(self) -> usize {
        self.in_grid[0]
    }

    /// Its position among the blocks along y.
    #[inline(always)]
    pub fn y(self) -> usize {
        self.in_grid[1]
    }

    /// Its position among the blocks along z.
    #[inline(always)]
    pub fn z(self) -> usize {
        self.in_grid[2]
    }

    /// How many threads it has.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.shape[0] * self.shape[1] * self.shape[2]
    }
}
