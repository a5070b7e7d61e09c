// ANCHOR: program
use kernweave::prelude::*;

use crate::kernels::smooth;

fn main() -> kernweave::Result<()> {
    let device = Device::host_with_threads(3)?;
    let mut x = device.zeros(10)?.named("x");
    let mut y = device.zeros(8)?.named("y");

    let mut exe = device.compile(|| {
        fill(&mut x[..5], 2.0); // #0
        fill(&mut x[5..], 8.0); // #1
        smooth(&x[..5], &mut y[..3]).over(3); // #2, the left
        smooth(&x[5..], &mut y[5..]).over(3); // #3, the right
        smooth(&x[3..7], &mut y[3..5]).over(2); // #4, the seam
    })?;
    exe.run()?;
    println!("y = {:?}", y.to_vec()?);

    for (a, b) in [(0, 2), (0, 3), (1, 4)] {
        println!("\n{}", exe.plan().explain(a, b)?);
    }
    Ok(())
}
// ANCHOR_END: program

#[test]
fn prints_what_the_book_shows() {
    crate::harness::assert_prints("ranges", main);
}

#[test]
fn draws_what_the_book_shows() {
    crate::harness::assert_draws("ranges", main);
}
