// ANCHOR: program
use kernweave::prelude::*;

use crate::kernels::axpy;

#[graph]
fn blend(x: &Slice<f32>, y: &mut Slice<f32>, z: &mut Slice<f32>) {
    let n = x.len();
    axpy(2.0, x, y).over(n); // y += 2x
    axpy(3.0, x, z).over(n); // z += 3x
    axpy(1.0, z, y).over(n); // y += z
}

fn main() -> kernweave::Result<()> {
    let device = Device::host_with_threads(2)?;
    let x = device.upload(&[1.0, 2.0, 3.0])?.named("x");
    let mut y = device.zeros(3)?.named("y");
    let mut z = device.zeros(3)?.named("z");

    let mut exe = device.compile(|| blend(&x, &mut y, &mut z))?;
    println!("compiled: y = {:?}", y.to_vec()?);
    for run in 1..=2 {
        exe.run()?;
        println!("run {run}:    y = {:?}", y.to_vec()?);
    }
    Ok(())
}
// ANCHOR_END: program

#[test]
fn prints_what_the_book_shows() {
    crate::harness::assert_prints("first-graph", main);
}

#[test]
fn draws_what_the_book_shows() {
    crate::harness::assert_draws("first-graph", main);
}
