use kernweave::prelude::*;
use kernweave::{Random, Result, exclusive_prefix_sum, matmul};

// ANCHOR: random
#[kernel]
fn diffuse(at: Thread, seed: u64, step: u32, positions: &mut [[f32; 2]]) {
    let i = at.index();
    if i < positions.len() {
        let mut random = Random::new(seed, i as u64, step);
        positions[i] = positions[i].map(|x| x + 0.5 * random.normal::<f32>());
    }
}
// ANCHOR_END: random

#[test]
fn particles_spread_as_far_as_theory_says() -> Result<()> {
    let device = Device::host()?;
    let mut positions = device.zeros(5000)?;
    device
        .compile(|| (0..4).for_each(|step| diffuse(1, step, &mut positions).over(5000)))?
        .run()?;
    let squares = positions.to_vec()?.as_flattened().iter().map(|x| x * x).sum::<f32>();
    assert!((squares / 10_000.0 - 1.0).abs() < 0.05, "{squares}");
    Ok(())
}

#[test]
fn counts_become_starts() -> Result<()> {
    let device = Device::host()?;
    // ANCHOR: prefix_sum
    let (counts, mut starts) = (device.upload(&[2, 0, 3, 1])?, device.zeros(4)?);
    device.compile(|| exclusive_prefix_sum(&counts, &mut starts))?.run()?;
    assert_eq!(starts.to_vec()?, [0, 2, 2, 5]);
    // ANCHOR_END: prefix_sum
    Ok(())
}

#[test]
fn a_product_takes_a_transpose() -> Result<()> {
    let device = Device::host()?;
    // ANCHOR: matmul
    let x = device.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?.shaped([3, 2]);
    let mut gram = device.zeros_shaped([2, 2])?;
    device.compile(|| matmul(x.t(), &x, &mut gram))?.run()?;
    assert_eq!(gram.flat().to_vec()?, [35.0, 44.0, 44.0, 56.0]);
    // ANCHOR_END: matmul
    Ok(())
}
