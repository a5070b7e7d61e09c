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
