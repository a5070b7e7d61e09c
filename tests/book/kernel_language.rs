use kernweave::Result;
use kernweave::prelude::*;

use crate::harness::{code_in, rows};

// ANCHOR: structs
#[derive(Clone, Copy, Debug, PartialEq, KernelType)]
#[repr(C)]
struct Vector<F> {
    x: F,
    y: F,
}

#[helper]
impl<F: Float> Vector<F> {
    fn length(self) -> F {
        (self.x * self.x + self.y * self.y).sqrt()
    }
}

#[helper]
impl<F: Float> std::ops::Mul<F> for Vector<F> {
    type Output = Self;

    fn mul(self, factor: F) -> Self {
        Self { x: self.x * factor, y: self.y * factor }
    }
}

#[derive(Clone, Copy, KernelType)]
enum Limit {
    Clip,
    Stop,
}

#[kernel]
fn limit_speed<F: Float>(at: Thread, most: F, limit: Limit, velocities: &mut [Vector<F>]) {
    let Some(velocity) = velocities.get(at.index()) else { return };
    velocities[at.index()] = match (limit, velocity.length()) {
        (_, speed) if speed <= most => velocity,
        (Limit::Clip, speed) => velocity * (most / speed),
        (Limit::Stop, _) => velocity * F::ZERO,
    };
}
// ANCHOR_END: structs

#[test]
fn a_generic_kernel_takes_structs() -> Result<()> {
    let device = Device::host()?;
    let mut velocities = device.upload(&[Vector { x: 6.0, y: 8.0 }, Vector { x: 1.0, y: 0.0 }])?;
    for (most, limit, first) in [(5.0, Limit::Clip, [3.0, 4.0]), (2.0, Limit::Stop, [0.0, 0.0])] {
        device.compile(|| limit_speed(most, limit, &mut velocities).over(&velocities))?.run()?;
        let found = Vec::from_iter(velocities.to_vec()?.iter().map(|it| [it.x, it.y]));
        assert_eq!(found, [first, [1.0, 0.0]]);
    }
    Ok(())
}

// ANCHOR: product
const TILE: usize = 16;

/// c = a b, for matrices of n × n, where n is a multiple of `TILE`.
#[kernel(block = [TILE, TILE])]
fn product(block: Block, n: usize, a: &[f32], b: &[f32], c: Out<f32>) {
    let mut of_a = block.shared([[0.0; TILE]; TILE]);
    let mut of_b = block.shared([[0.0; TILE]; TILE]);
    let mut sum = block.per_thread(0.0);
    for k in (0..n).step_by(TILE) {
        block.threads(|t| {
            of_a[t.local_y()][t.local_x()] = a[t.y() * n + k + t.local_x()];
            of_b[t.local_y()][t.local_x()] = b[(k + t.local_y()) * n + t.x()];
        });
        block.threads(|t| {
            for j in 0..TILE {
                sum[t] += of_a[t.local_y()][j] * of_b[j][t.local_x()];
            }
        });
    }
    block.threads(|t| c[t.y() * n + t.x()] = sum[t]);
}
// ANCHOR_END: product

#[test]
fn the_product_is_right() -> Result<()> {
    const N: usize = 2 * TILE;
    let device = Device::host()?;
    let values = Vec::from_iter((0..N * N).map(|i| (i % 7) as f32));
    let (a, mut c) = (device.upload(&values)?, device.zeros(N * N)?);
    device.compile(|| product(N, &a, &a, &mut c).over([N, N]))?.run()?;
    let entry =
        |i: usize| (0..N).map(|k| values[i / N * N + k] * values[k * N + i % N]).sum::<f32>();
    assert_eq!(c.to_vec()?, Vec::from_iter((0..N * N).map(entry)));
    Ok(())
}

// ANCHOR: warps
/// Each warp divides a row of 32 numbers by its sum.
#[kernel]
fn normalise_rows(block: Block, x: &mut [f32]) {
    let sum = block.warp_sum(|t| x[t.index()]);
    block.threads(|t| x[t.index()] /= sum[t]);
}
// ANCHOR_END: warps

#[test]
fn each_warp_has_its_own_sum() -> Result<()> {
    let device = Device::host()?;
    let mut x = device.upload(&Vec::from_iter((0..256_u16).map(|i| f32::from(i / 32 + 1))))?;
    device.compile(|| normalise_rows(&mut x).over(256))?.run()?;
    assert_eq!(x.to_vec()?, [1.0 / 32.0; 256]);
    Ok(())
}

// ANCHOR: table
#[kernel]
fn add_all(at: Thread, terms: &[&[u32]], sums: &mut [u32]) {
    let i = at.index();
    if i < sums.len() {
        for k in 0..terms.len() {
            sums[i] += terms[k][i];
        }
    }
}
// ANCHOR_END: table

#[test]
fn a_table_takes_an_iterator() -> Result<()> {
    let device = Device::host()?;
    let (x, mut sums) = (device.upload(&[1, 2, 10, 20, 100, 200])?, device.zeros(2)?);
    device.compile(|| add_all(x.chunks(2), &mut sums).over(2))?.run()?;
    assert_eq!(sums.to_vec()?, [111, 222]);
    Ok(())
}

#[test]
fn the_bounds_are_those_that_the_tests_enforce() {
    let page = include_str!("../../book/src/kernel-language.md");
    let shown = rows(page, "## What differs between devices")
        .into_iter()
        .flat_map(|row| code_in(row[0]).map(move |method| format!("(\"{method}\", {}),", row[1])));
    let enforced = include_str!("../kernel/ulps.rs").lines().map(str::trim);
    assert_eq!(
        Vec::from_iter(shown),
        Vec::from_iter(enforced.filter(|line| line.starts_with("(\"")))
    );
}
