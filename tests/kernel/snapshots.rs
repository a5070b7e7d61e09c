//! The generated source is for people to read, so a change to it should be looked at.

#![allow(dead_code, reason = "nothing here is launched")]

use insta::assert_snapshot;
use kernweave::prelude::*;

compiles_under_nvrtc!(axpy, row_sums);

#[kernel]
fn axpy(at: Thread, a: f32, x: &[f32], y: &mut [f32]) {
    let i = at.index();
    if i < y.len() {
        y[i] += a * x[i];
    }
}

#[kernel(block = 64)]
fn row_sums(block: Block, width: usize, matrix: &[f32], sums: Out<f32>) {
    let first = block.index() * width;
    sums[block.index()] = block.sum(|t| {
        let mut sum = 0.0;
        for column in (t.local()..width).step_by(block.size()) {
            sum += matrix[first + column];
        }
        sum
    });
}

#[test]
fn of_a_kernel_of_threads() {
    assert_snapshot!("axpy.cu", axpy::cuda_source());
    assert_snapshot!("axpy.cl", axpy::opencl_source());
}

#[test]
fn of_a_kernel_of_blocks() {
    assert_snapshot!("row_sums.cu", row_sums::cuda_source());
    assert_snapshot!("row_sums.cl", row_sums::opencl_source());
}
