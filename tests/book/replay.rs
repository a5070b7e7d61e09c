// ANCHOR: program
use kernweave::prelude::*;

use crate::kernels::axpy;

/// Moves bodies on by `dt`, in pieces of two.
#[graph]
fn advance(dt: &Param<f32>, speed: &Slice<f32>, place: &mut Slice<f32>) {
    for (speed, place) in speed.chunks(2).zip(place.chunks_mut(2)) {
        axpy(dt, speed, place).over(speed.len());
    }
}

fn main() -> kernweave::Result<()> {
    let device = Device::host()?;
    let speed = device.upload(&[1.0, 2.0, 3.0, 4.0])?;
    let mut place = device.zeros(4)?;
    let dt = Param::new(1.0);

    let mut exe = device.compile(|| advance(&dt, &speed[..2], &mut place[..2]))?;
    for _ in 0..10 {
        exe.run()?;
    }
    println!("ten runs:        {:?}", place.to_vec()?);

    dt.set(0.5);
    exe.run()?;
    println!("a shorter step:  {:?}", place.to_vec()?);

    let update = exe.update(|| advance(&dt, &speed[2..], &mut place[2..]))?;
    exe.run()?;
    println!("the other half:  {:?}, {update:?}", place.to_vec()?);

    let update = exe.update(|| advance(&dt, &speed, &mut place))?;
    exe.run()?;
    println!("both halves:     {:?}, {update:?}", place.to_vec()?);
    Ok(())
}
// ANCHOR_END: program

#[test]
fn prints_what_the_book_shows() {
    crate::harness::assert_prints("replay", main);
}
