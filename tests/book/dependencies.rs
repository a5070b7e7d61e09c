use kernweave::prelude::*;
use kernweave::{Graph, Plan, Result, Target};

use crate::harness::{assert_draws, assert_prints};
use crate::kernels::axpy;

fn hazards() -> Result<()> {
    let device = Device::host()?;
    let (mut x, mut y) = (device.zeros(4)?.named("x"), device.zeros(4)?.named("y"));
    // ANCHOR: hazards
    let graph = Graph::record(|| {
        fill(&mut x, 1.0); // #0
        axpy(2.0, &x[..2], &mut y[..2]).over(2); // #1
        fill(&mut x[1..], 3.0); // #2
    })?;
    for dependency in graph.dependencies() {
        println!("{dependency}");
    }
    // ANCHOR_END: hazards
    Plan::new(graph, &Target::native_graph());
    Ok(())
}

#[test]
fn the_hazards_print_as_the_book_shows() {
    assert_prints("hazards", hazards);
}

#[test]
fn the_hazards_draw_as_the_book_shows() {
    assert_draws("hazards", hazards);
}
