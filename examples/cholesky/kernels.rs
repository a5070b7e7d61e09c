//! What is done to one tile, under LAPACK's names. The tiles may have any shape.

use kernweave::prelude::*;

/// A block has this many threads along x and along y.
const SIDE: usize = 16;
/// Columns in shared memory at a time. A row there is one longer, which spreads a column over banks.
const PANEL: usize = 64;

/// The rows that a block of `trsm` solves.
pub const TRSM_ROWS: usize = SIDE;
/// The side of the square that a block of `gemm` updates.
pub const GEMM_SIDE: usize = 2 * SIDE;

/// Replaces the lower triangle of `a` with the L of A = L Lᵀ, in one block. A pivot that is not
/// positive leaves NaN on the diagonal.
#[kernel(block = [SIDE, SIDE])]
pub fn potrf(block: Block, a: &mut View<f64>) {
    let mut square = block.shared([[0.0f64; PANEL + 1]; PANEL]);
    for first in (0..a.rows()).step_by(PANEL) {
        let size = (a.rows() - first).min(PANEL);
        block.threads(|t| {
            for p in 0..PANEL / SIDE {
                for q in 0..PANEL / SIDE {
                    let i = t.local_y() + SIDE * p;
                    let j = t.local_x() + SIDE * q;
                    square[i][j] = if j <= i && i < size { a[[first + i, first + j]] } else { 0.0 };
                }
            }
            // Only a tile of several panels has columns to the left.
            for k in 0..first {
                for i in (t.local_y()..size).step_by(SIDE) {
                    for j in (t.local_x()..=i).step_by(SIDE) {
                        square[i][j] -= a[[first + i, k]] * a[[first + j, k]];
                    }
                }
            }
        });
        // The square roots wait until the end, so that a column takes one barrier.
        for k in 0..size {
            block.threads(|t| {
                let inverse = square[k][k].recip();
                for p in 0..PANEL / SIDE {
                    for q in 0..PANEL / SIDE {
                        let i = t.local_y() + SIDE * p;
                        let j = t.local_x() + SIDE * q;
                        if q <= p && k < j && j <= i {
                            square[i][j] -= square[i][k] * inverse * square[j][k];
                        }
                    }
                }
            });
        }
        block.threads(|t| {
            for j in (t.local_x()..size).step_by(SIDE) {
                let scale = square[j][j].sqrt().recip();
                for i in (j + t.local_y()..size).step_by(SIDE) {
                    a[[first + i, first + j]] = square[i][j] * scale;
                }
            }
        });
        block.threads(|t| {
            for i in (first + size + t.local()..a.rows()).step_by(SIDE * SIDE) {
                for j in first..first + size {
                    let mut value = a[[i, j]];
                    for k in 0..j {
                        value -= a[[i, k]] * a[[j, k]];
                    }
                    a[[i, j]] = value / a[[j, j]];
                }
            }
        });
    }
}

/// Replaces B with the X of X Lᵀ = B.
#[kernel(block = [SIDE, SIDE])]
pub fn trsm(block: Block, l: &View<f64>, b: &mut View<f64>) {
    let mut lower = block.shared([[0.0f64; PANEL + 1]; PANEL]);
    let mut rows = block.shared([[0.0f64; PANEL + 1]; TRSM_ROWS]);
    for first in (0..l.rows()).step_by(PANEL) {
        let size = (l.rows() - first).min(PANEL);
        block.threads(|t| {
            for q in 0..PANEL / SIDE {
                let j = t.local_x() + SIDE * q;
                let inverse = if j < size { l[[first + j, first + j]].recip() } else { 0.0 };
                for p in 0..PANEL / SIDE {
                    let i = t.local_y() + SIDE * p;
                    let value = if j < i && i < size { l[[first + i, first + j]] } else { 0.0 };
                    lower[i][j] = if i == j { inverse } else { value * inverse };
                }
                let is_inside = t.y() < b.rows() && j < size;
                rows[t.local_y()][j] = if is_inside { b[[t.y(), first + j]] } else { 0.0 };
            }
            // Only a tile of several panels has columns to the left.
            if t.y() < b.rows() {
                for k in 0..first {
                    for j in (t.local_x()..size).step_by(SIDE) {
                        rows[t.local_y()][j] -= b[[t.y(), k]] * l[[first + j, k]];
                    }
                }
            }
        });
        for k in 0..size {
            block.threads(|t| {
                let known = rows[t.local_y()][k];
                for q in 0..PANEL / SIDE {
                    let j = t.local_x() + SIDE * q;
                    if k < j {
                        rows[t.local_y()][j] -= known * lower[j][k];
                    }
                }
            });
        }
        block.threads(|t| {
            if t.y() < b.rows() {
                for j in (t.local_x()..size).step_by(SIDE) {
                    b[[t.y(), first + j]] = rows[t.local_y()][j] * lower[j][j];
                }
            }
        });
    }
}

/// Subtracts A Bᵀ from C. Each thread has two rows and two columns of it.
#[kernel(block = [SIDE, SIDE])]
pub fn gemm(block: Block, a: &View<f64>, b: &View<f64>, c: &mut View<f64>) {
    let mut left = block.shared([[0.0f64; PANEL + 1]; GEMM_SIDE]);
    let mut right = block.shared([[0.0f64; PANEL + 1]; GEMM_SIDE]);
    let top = block.y() * GEMM_SIDE;
    let start = block.x() * GEMM_SIDE;
    for first in (0..a.columns()).step_by(PANEL) {
        block.threads(|t| {
            for p in 0..GEMM_SIDE / SIDE {
                for q in 0..PANEL / SIDE {
                    let i = t.local_y() + SIDE * p;
                    let k = t.local_x() + SIDE * q;
                    left[i][k] = padded(a, top + i, first + k);
                    right[i][k] = padded(b, start + i, first + k);
                }
            }
        });
        block.threads(|t| {
            let (y, x) = (t.local_y(), t.local_x());
            let mut sums = [[0.0; 2]; 2];
            for k in 0..PANEL {
                sums[0][0] += left[y][k] * right[x][k];
                sums[0][1] += left[y][k] * right[x + SIDE][k];
                sums[1][0] += left[y + SIDE][k] * right[x][k];
                sums[1][1] += left[y + SIDE][k] * right[x + SIDE][k];
            }
            for p in 0..2 {
                for q in 0..2 {
                    let i = top + y + SIDE * p;
                    let j = start + x + SIDE * q;
                    if i < c.rows() && j < c.columns() {
                        c[[i, j]] -= sums[p][q];
                    }
                }
            }
        });
    }
}

/// Zero outside the tile.
#[helper]
fn padded(tile: &View<f64>, i: usize, j: usize) -> f64 {
    if i < tile.rows() && j < tile.columns() { tile[[i, j]] } else { 0.0 }
}
