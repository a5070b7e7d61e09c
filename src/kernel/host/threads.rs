//! Runs a kernel whose body is one thread's.

use std::cell::Cell;
use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::ops::Range;

use super::{Call, Mode, Outcome, thread_count};
use crate::Thread;

/// The threads of a launch that have one y and one z.
#[derive(Clone, Copy)]
struct Row {
    first: usize,
    count: usize,
    y: usize,
    z: usize,
    block: [NonZeroUsize; 3],
}

/// Runs the call's part of the launch. With a `STRIDE` of two, the even and the odd threads are probed apart, so that
/// `x / 2` and `x % 2` have trends.
#[inline(always)]
pub fn run_threads<const STRIDE: u8, A: Copy>(
    Call { call, has_atoms }: Call<'_, '_>,
    arguments: A,
    body: impl Fn(Mode, Thread, A) -> Outcome,
) {
    let (geometry, part) = (call.geometry(), call.part.clone());
    let ([width, height, _], [columns, rows]) = (geometry.threads(), part.within);
    let block = geometry.block().map(|size| NonZeroUsize::new(size).unwrap_or(NonZeroUsize::MIN));
    let outcome = thread_count(geometry).and_then(|count| {
        let is_fast = (part.is_alone || !has_atoms) && has_fast_loop();
        let Range { start, end } = part.units;
        let (mut left, mut x) = (end - start, start % columns);
        let (mut y, mut z) = (start / columns % rows, start / columns / rows);
        while left > 0 {
            let row = Row { first: (z * height + y) * width, count, y, z, block };
            let (end, mut slow) = (columns.min(x + left), 1_usize);
            left -= end - x;
            while x < end {
                let mut stop = end;
                if is_fast {
                    // SAFETY: `is_fast` says so, and the body is the macro's.
                    let reached =
                        unsafe { fast_loop::<STRIDE, _>(&row, x..end, &arguments, &body) }?;
                    // Where the guesses keep failing, they are tried less and less often.
                    slow = if reached > x { 1 } else { slow };
                    (x, stop, slow) = (reached, end.min(reached + slow), slow * 4);
                }
                for x in x..stop {
                    body(Mode::ATOMIC, row.thread(x), arguments)?;
                }
                x = stop;
            }
            (x, y, z) = if y + 1 < rows { (0, y + 1, z) } else { (0, 0, z + 1) };
        }
        Ok(())
    });
    if let Err(failed) = outcome {
        call.__fail(*failed.site());
    }
}

#[inline(always)]
pub(super) fn has_fast_loop() -> bool {
    cfg_select! {
        target_arch = "x86_64" => { is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") }
        _ => { true }
    }
}

/// Runs the threads that a probe of the first one finds to be alike, and returns the x after them.
///
/// # Safety
///
/// The processor must have the fast loop. The body must be one that the macro wrote, and no other thread of
/// the host may use its atoms in conflict with these threads.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
unsafe fn fast_loop<const STRIDE: u8, A: Copy>(
    &row: &Row,
    xs: Range<usize>,
    &arguments: &A,
    body: &impl Fn(Mode, Thread, A) -> Outcome,
) -> Outcome<usize> {
    let stride = usize::from(STRIDE);
    let (first, run) = (xs.start / stride, Cell::new(xs.len() / stride));
    // SAFETY: the body keeps no mode.
    let probe = unsafe { Mode::probe(&run, STRIDE) };
    if !xs.start.is_multiple_of(stride)
        || run.get() == 0
        || body(probe, row.thread(xs.start), arguments).is_err()
        || (STRIDE == 2 && body(probe, row.thread(xs.start + 1), arguments).is_err())
    {
        return Ok(xs.start);
    }
    let end = first + run.get();
    for step in first..end {
        // SAFETY: these threads lie within `xs` and in the probes' runs, and the caller vouches for the atoms.
        let (x, plain) = unsafe { (step.unchecked_mul(stride), Mode::plain(STRIDE)) };
        body(plain, row.thread(x), arguments)?;
        if STRIDE == 2 {
            body(plain, row.thread(x + 1), arguments)?;
        }
    }
    Ok(end * stride)
}

impl Row {
    #[inline(always)]
    fn thread(self, x: usize) -> Thread {
        let Self { first, count, y, z, block } = self;
        let in_block = [x % block[0], y % block[1], z % block[2]];
        let local = in_block[0] + block[0].get() * (in_block[1] + block[1].get() * in_block[2]);
        Thread {
            index: first + x,
            count,
            in_grid: [x, y, z],
            local,
            in_block,
            not_send: PhantomData,
        }
    }
}
