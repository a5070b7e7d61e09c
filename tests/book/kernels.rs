//! The kernels that the tutorials use.

use kernweave::prelude::*;

/// Adds `a` times `x` to `y`.
#[kernel]
pub fn axpy(at: Thread, a: f32, x: &[f32], y: &mut [f32]) {
    let i = at.index();
    if i < y.len() {
        y[i] += a * x[i];
    }
}

/// Sets `y[i]` to the mean of `x[i]` and `x[i + 2]`.
#[kernel]
pub fn smooth(at: Thread, x: &[f32], y: Out<f32>) {
    let i = at.index();
    if i < y.len() {
        y[i] = (x[i] + x[i + 2]) / 2.0;
    }
}

/// Sets `y[0]` to the largest magnitude in `x`, with one block of threads.
#[kernel]
pub fn largest(block: Block, x: &[f32], y: Out<f32>) {
    y[0] = block.max(|t| {
        let mut most = 0.0;
        for i in (t.local()..x.len()).step_by(block.size()) {
            most = x[i].abs().max(most);
        }
        most
    });
}
