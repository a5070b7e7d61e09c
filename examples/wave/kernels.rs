//! The wave equation on a square pond, with a kernel for each line of the scheme.
//!
//! No inexact product here feeds a sum. A GPU would round that once and the host twice, so as it is every
//! device gives the same bits.

use kernweave::prelude::*;

// ANCHOR: kernels
/// With this inertia, a wave crosses half a cell in a step.
const INERTIA: f32 = 4.0;
/// Friction leaves this much of the momentum after a step.
const KEPT: f32 = 0.9995;

/// Pulls each inner cell towards the height of its four neighbours.
#[kernel]
pub fn pull(at: Thread, height: &View<f32>, momentum: &mut View<f32>) {
    let (i, j) = (at.y() + 1, at.x() + 1);
    if i + 1 < height.rows() && j + 1 < height.columns() {
        let around =
            height[[i - 1, j]] + height[[i + 1, j]] + height[[i, j - 1]] + height[[i, j + 1]];
        let force = around - 4.0 * height[[i, j]];
        momentum[[i, j]] = KEPT * (momentum[[i, j]] + force);
    }
}

/// Moves each inner cell up or down.
#[kernel]
pub fn rise(at: Thread, momentum: &View<f32>, height: &mut View<f32>) {
    let (i, j) = (at.y() + 1, at.x() + 1);
    if i + 1 < height.rows() && j + 1 < height.columns() {
        height[[i, j]] += momentum[[i, j]] / INERTIA;
    }
}

/// Levels the cells of the four walls with the water beside them, so that waves bounce off.
#[kernel]
pub fn reflect(at: Thread, height: &mut View<f32>) {
    let (k, last) = (at.index() + 1, height.rows() - 1);
    if k < last {
        height[[0, k]] = height[[1, k]];
        height[[last, k]] = height[[last - 1, k]];
        height[[k, 0]] = height[[k, 1]];
        height[[k, last]] = height[[k, last - 1]];
    }
}
// ANCHOR_END: kernels

// ANCHOR: splash
/// Raises a smooth bump of height 1 on flat water.
#[kernel]
pub fn splash(at: Thread, row: usize, column: usize, radius: usize, height: Out<View<f32>>) {
    let (i, j) = (at.y(), at.x());
    if i < height.rows() && j < height.columns() {
        let square = i.abs_diff(row).pow(2) + j.abs_diff(column).pow(2);
        let nearness = (1.0 - square as f32 / radius.pow(2) as f32).max(0.0);
        height[[i, j]] = nearness * nearness;
    }
}
// ANCHOR_END: splash
