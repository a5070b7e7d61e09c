//! Runs a kernel whose body is one block's. One thread of the host runs a whole block, so each
//! parallel part is a loop, and the end of the loop is the barrier.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut, Range};

use super::number::methods;
use super::warps::reduce_warp;
use super::{Call, Limits, Mode, Outcome, Reducible, Stream, has_fast_loop, thread_count};
use crate::__kernel::value::{Slot, Value};
use crate::graph::WARP;
use crate::{Block, Thread};

/// Runs the call's part of the launch. `shape` is a function so that the loops over a block's threads have
/// constant bounds.
#[inline(always)]
pub fn run_blocks<A: Copy>(
    Call { call, .. }: Call<'_, '_>,
    arguments: A,
    shape: impl Fn() -> [usize; 3],
    streams: &[Stream],
    body: impl Fn(Mode, Block, A) -> Outcome,
) {
    let (geometry, blocks) = (call.geometry(), call.part.units.clone());
    let grid = geometry.grid();
    assert_eq!(shape(), geometry.block(), "recording allows only the kernel's own block");
    let outcome = thread_count(geometry).and_then(|_| {
        let shares = Stream::shares(streams, grid.iter().product());
        with_vectors(
            #[inline(always)]
            || {
                for index in blocks {
                    let (row, shape) = (index / grid[0], shape());
                    let in_grid = [index % grid[0], row % grid[1], row / grid[1]];
                    let upcoming = shares(index + 1);
                    let block =
                        Block { index, in_grid, grid, shape, upcoming, not_send: PhantomData };
                    body(Mode::ATOMIC, block, arguments)?;
                }
                Ok(())
            },
        )
    });
    if let Err(failed) = outcome {
        call.__fail(*failed.site());
    }
}

/// Gives `run` a second copy for processors with wider vectors.
#[inline(always)]
fn with_vectors<T>(run: impl FnOnce() -> T) -> T {
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    unsafe fn fast<T>(run: impl FnOnce() -> T) -> T {
        run()
    }
    // SAFETY: the processor has the features.
    if has_fast_loop() { unsafe { fast(run) } } else { run() }
}

/// The body's index counts up from `first` with `local()`, or without one is `index()`. A block that
/// is below all the `limits` gets a loop of its own, where those comparisons fold away.
///
/// The body gets `first` back. If it used its own copy, the optimiser would not see that the two
/// indices are the same.
#[inline(always)]
pub fn threads(
    block: Block,
    limits: (Option<usize>, impl Limits),
    body: impl FnMut(Thread, usize) -> Outcome,
) -> Outcome {
    some_threads(block, None, limits, body)
}

/// Works like [`threads`], for those with these `locals` if it is given any.
#[inline(always)]
fn some_threads<L: Limits>(
    block: Block,
    locals: Option<Range<usize>>,
    (first, limits): (Option<usize>, L),
    mut body: impl FnMut(Thread, usize) -> Outcome,
) -> Outcome {
    let last = thread(block, [block.shape[0] - 1, block.shape[1] - 1, block.shape[2] - 1]);
    let highest = first.map_or(last.index, |first| first.saturating_add(last.local));
    if !L::IS_EMPTY && highest < limits.lowest() {
        return each_thread(
            block,
            locals,
            #[inline(always)]
            |thread| {
                let index = first.map_or(thread.index, |first| first + thread.local);
                // SAFETY: no thread has a higher `index()` or `local()` than the last.
                unsafe { limits.assume_above(index) };
                body(thread, first.unwrap_or(0))
            },
        );
    }
    each_thread(
        block,
        locals,
        #[inline(always)]
        |thread| body(thread, first.unwrap_or(0)),
    )
}

#[inline(always)]
fn each_thread(
    block: Block,
    locals: Option<Range<usize>>,
    mut body: impl FnMut(Thread) -> Outcome,
) -> Outcome {
    if let Some(locals) = locals {
        let [width, height, depth] = block.shape;
        // The shape is no constant in a body that is not inlined, and a test within the loop keeps it scalar.
        if height * depth == 1 {
            for local in locals {
                body(Thread { local, ..thread(block, [local, 0, 0]) })?;
            }
            return Ok(());
        }
        for local in locals {
            let row = local / width;
            body(Thread { local, ..thread(block, [local % width, row % height, row / height]) })?;
        }
        return Ok(());
    }
    for z in 0..block.shape[2] {
        for y in 0..block.shape[1] {
            for x in 0..block.shape[0] {
                body(thread(block, [x, y, z]))?;
            }
        }
    }
    Ok(())
}

#[inline(always)]
fn thread(block: Block, [x, y, z]: [usize; 3]) -> Thread {
    let Block { in_grid: at, grid, shape, .. } = block;
    let (width, height) = (grid[0] * shape[0], grid[1] * shape[1]);
    let in_grid = [at[0] * shape[0] + x, at[1] * shape[1] + y, at[2] * shape[2] + z];
    Thread {
        index: in_grid[0] + width * (in_grid[1] + height * in_grid[2]),
        count: block.count() * block.size(),
        in_grid,
        local: x + shape[0] * (y + shape[1] * z),
        in_block: [x, y, z],
        not_send: PhantomData,
    }
}

macro_rules! reductions {
    ($($name:ident: $neutral:ident, $combine:ident;)*) => {$(
        #[inline(always)]
        pub fn $name<T: Reducible>(
            block: Block,
            limits: (Option<usize>, impl Limits),
            body: impl FnMut(Thread, usize) -> Outcome<T>,
        ) -> Outcome<T> {
            reduce(block, T::$neutral, T::$combine, limits, body)
        }
    )*};
}

reductions! {
    reduce_add: NEUTRAL_FOR_ADD, add;
    reduce_min: NEUTRAL_FOR_MIN, min;
    reduce_max: NEUTRAL_FOR_MAX, max;
}

/// Combines in the order that GPUs do, so that a float sum has the same bits: a tree within each run
/// of threads, and then the runs from left to right.
#[inline(always)]
fn reduce<T: Copy>(
    block: Block,
    neutral: T,
    combine: impl Fn(T, T) -> T,
    limits: (Option<usize>, impl Limits),
    mut body: impl FnMut(Thread, usize) -> Outcome<T>,
) -> Outcome<T> {
    let (mut total, runs) = (neutral, block.size().div_ceil(WARP));
    for run in 0..runs {
        let (mut values, start) = ([neutral; WARP], run * WARP);
        some_threads(
            block,
            Some(start..Ord::min(block.size(), start + WARP)),
            limits,
            #[inline(always)]
            |thread, first| {
                values[thread.local() - start] = body(thread, first)?;
                Ok(())
            },
        )?;
        for stream in block.upcoming {
            stream.prefetch_part(run, runs);
        }
        total = combine(total, reduce_warp(values, &combine));
    }
    Ok(total)
}

#[inline(always)]
pub fn shared<T, const N: usize>(_: Block, array: [T; N]) -> Box<[T; N]> {
    Box::new(array)
}

/// `shared([item; N])`, without the whole array on the stack.
#[inline(always)]
pub fn shared_repeat<T: Copy, const N: usize>(_: Block, item: T) -> Box<[T; N]> {
    vec![item; N].try_into().unwrap_or_else(|_| unreachable!("the vector has `N` items"))
}

/// Holds a value for each thread of a block. The usual block needs no allocation for numbers.
pub struct Room<T> {
    inline: MaybeUninit<[u64; 256]>,
    spilled: Vec<T>,
}

#[inline(always)]
pub fn room<T>(_: Slot<T>) -> Room<T> {
    Room { inline: MaybeUninit::uninit(), spilled: Vec::new() }
}

/// Its variable must be `mut` to be written, as a slice's reference need not be.
pub struct PerThread<'a, T>(&'a mut [T]);

impl<T> Deref for PerThread<'_, T> {
    type Target = [T];

    methods!(fn deref(&self) -> &[T] = self.0;);
}

impl<T> DerefMut for PerThread<'_, T> {
    methods!(fn deref_mut(&mut self) -> &mut [T] = self.0;);
}

#[inline(always)]
pub fn per_thread<T: Value>(block: Block, value: T, room: &mut Room<T>) -> PerThread<'_, T> {
    let (len, first) = (block.size(), room.inline.as_mut_ptr().cast::<T>());
    if len * size_of::<T>() > size_of_val(&room.inline) || align_of::<T>() > align_of::<u64>() {
        room.spilled = vec![value; len];
        return PerThread(&mut room.spilled);
    }
    // SAFETY: the room is large enough, aligned and borrowed, and each element is written before the slice is made.
    unsafe {
        (0..len).for_each(|local| first.add(local).write(value));
        PerThread(std::slice::from_raw_parts_mut(first, len))
    }
}
