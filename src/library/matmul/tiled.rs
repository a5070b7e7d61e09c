//! Large products where no library serves. Each block computes a tile of the output from slabs of the factors in
//! shared memory, and each thread keeps a patch of that tile in registers.

use super::Factor;
use crate::{Block, Float, View, helper, kernel};

/// A block has so many threads along each side, and a thread so many elements.
const SIDE: usize = 16;
const PATCH: usize = 4;
const TILE: usize = SIDE * PATCH;
/// A slab reaches so far along k. Each thread then loads `PATCH` of its elements.
const DEPTH: usize = SIDE;
/// The padding spreads the stores of threads that go along k over the banks of shared memory.
const ROW: usize = TILE + PATCH;

/// The `reason` is why no library serves.
#[track_caller]
pub(super) fn record<F: Float>(reason: &str, a: Factor<'_, F>, b: Factor<'_, F>, c: &mut View<F>) {
    tiled_matmul(a.is_transposed, b.is_transposed, &a.view, &b.view, c)
        .named(&format!("matmul (tiled: {reason})"))
        .grid([c.columns().div_ceil(TILE), c.rows().div_ceil(TILE)]);
}

/// The place in a slab, along k and across it, of a thread's load. Neighbouring threads read neighbours in memory.
#[helper]
fn place(rows_are_k: bool, thread: usize, load: usize) -> (usize, usize) {
    let number = load * SIDE * SIDE + thread;
    if rows_are_k { (number / TILE, number % TILE) } else { (number % DEPTH, number / DEPTH) }
}

#[helper]
fn element_or_zero<F: Float>(rows_are_k: bool, matrix: &View<F>, k: usize, across: usize) -> F {
    let (row, column) = if rows_are_k { (k, across) } else { (across, k) };
    if row < matrix.rows() && column < matrix.columns() { matrix[[row, column]] } else { F::ZERO }
}

/// It is not fused, so that the plan keeps the name that gives the reason.
#[kernel(block = [SIDE, SIDE], unfused)]
pub(super) fn tiled_matmul<F: Float>(
    block: Block,
    transposes_a: bool,
    transposes_b: bool,
    a: &View<F>,
    b: &View<F>,
    c: Out<View<F>>,
) {
    let (top, left) = (block.y() * TILE, block.x() * TILE);
    let mut of_a = block.shared([[F::ZERO; ROW]; DEPTH]);
    let mut of_b = block.shared([[F::ZERO; ROW]; DEPTH]);
    let mut sums = block.per_thread([[F::ZERO; PATCH]; PATCH]);
    for first in (0..if transposes_a { a.rows() } else { a.columns() }).step_by(DEPTH) {
        block.threads(|t| {
            for load in 0..PATCH {
                let (k, i) = place(transposes_a, t.local(), load);
                of_a[k][i] = element_or_zero(transposes_a, a, first + k, top + i);
                let (k, j) = place(!transposes_b, t.local(), load);
                of_b[k][j] = element_or_zero(!transposes_b, b, first + k, left + j);
            }
        });
        block.threads(|t| {
            for k in 0..DEPTH {
                for i in 0..PATCH {
                    for j in 0..PATCH {
                        let from_a = of_a[k][t.local_y() * PATCH + i];
                        let from_b = of_b[k][t.local_x() * PATCH + j];
                        sums[t][i][j] = from_a.mul_add(from_b, sums[t][i][j]);
                    }
                }
            }
        });
    }
    block.threads(|t| {
        for i in 0..PATCH {
            for j in 0..PATCH {
                let (row, column) = (t.y() * PATCH + i, t.x() * PATCH + j);
                if row < c.rows() && column < c.columns() {
                    c[[row, column]] = sums[t][i][j];
                }
            }
        }
    });
}
