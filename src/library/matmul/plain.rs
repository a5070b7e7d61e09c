//! Small products. A thread for each element lets the kernel fuse with the steps after it.

use crate::{Float, Thread, kernel};

#[kernel]
pub(super) fn matmul<F: Float>(
    at: Thread,
    transposes_a: bool,
    transposes_b: bool,
    a: &View<F>,
    b: &View<F>,
    c: Out<View<F>>,
) {
    let (i, j) = (at.y(), at.x());
    if i < c.rows() && j < c.columns() {
        let mut sum = F::ZERO;
        for k in 0..if transposes_a { a.rows() } else { a.columns() } {
            let left = if transposes_a { a[[k, i]] } else { a[[i, k]] };
            sum = left.mul_add(if transposes_b { b[[j, k]] } else { b[[k, j]] }, sum);
        }
        c[[i, j]] = sum;
    }
}

/// Up to so many elements leave room on a GPU.
const FEW_ELEMENTS: usize = 1 << 15;

/// Small blocks spread a few elements over all the multiprocessors, whose caches set the pace. Each column of a block
/// reads another line of a transposed `b`, so then it has few.
pub(super) fn block(elements: usize, transposes_b: bool) -> [usize; 2] {
    let columns = if transposes_b { 4 } else { 32 };
    [columns, if elements <= FEW_ELEMENTS { 64 } else { 256 } / columns]
}
