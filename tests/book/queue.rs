// ANCHOR: program
use kernweave::prelude::*;

use crate::kernels::axpy;

fn main() -> kernweave::Result<()> {
    let device = Device::host()?;
    let queue = device.queue()?;
    let one = device.upload(&[1.0])?;
    let mut counts = device.zeros(4)?;

    // The input decides which element each task writes.
    for base in "GATTACA".repeat(1000).chars() {
        let i = "ACGT".find(base).expect("a base");
        queue.submit(|| axpy(1.0, &one, &mut counts[i..i + 1]).over(1))?;
    }

    let mut snapshot = device.zeros(4)?;
    let handle = queue.submit(|| {
        copy(&counts, &mut snapshot);
        fill(&mut counts, 0.0);
    })?;
    handle.wait()?;

    println!("snapshot = {:?}", snapshot.to_vec()?);
    println!("counts   = {:?}", counts.to_vec()?);
    println!("{} tasks", device.stats().tasks);
    Ok(())
}
// ANCHOR_END: program

#[test]
fn prints_what_the_book_shows() {
    crate::harness::assert_prints("queue", main);
}
