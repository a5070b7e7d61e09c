use kernweave::prelude::*;
use kernweave::{Graph, Plan, Result, Target};

use crate::harness::{assert_draws, assert_prints};
use crate::kernels::axpy;

fn plan_for(target: Target) -> Result<()> {
    let device = Device::host()?;
    let mut x = device.zeros(4)?.named("x");
    let mut y = device.zeros(4)?.named("y");
    let mut z = device.zeros(4)?.named("z");
    // ANCHOR: plan
    let graph = Graph::record(|| {
        fill(&mut x, 1.0);
        axpy(2.0, &x, &mut y).cost(20.0).over(4);
        axpy(3.0, &x, &mut z).cost(10.0).over(4);
        axpy(1.0, &z, &mut y).over(4);
    })?;
    let plan = Plan::new(graph, &target);
    print!("{plan}");
    // ANCHOR_END: plan
    assert_eq!(plan.check(), Ok(()));
    Ok(())
}

#[test]
fn lanes_in_order_print_as_the_book_shows() {
    assert_prints("in-order", || plan_for(Target::in_order(2)));
}

#[test]
fn lanes_in_order_draw_as_the_book_shows() {
    assert_draws("in-order", || plan_for(Target::in_order(2)));
}

#[test]
fn a_lane_out_of_order_draws_as_the_book_shows() {
    assert_draws("out-of-order", || plan_for(Target::out_of_order(1)));
}
