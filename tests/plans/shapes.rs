//! Small graphs and their whole plans.

use insta::assert_snapshot;
use kernweave::prelude::*;
use kernweave::{Graph, Hazard, Target};

use crate::{buffer, change, checked_plan, look, map};

/// ```text
///     0
///    / \
///   1   2
///    \ /
///     3
///     |
///     4
/// ```
#[graph]
fn diamond(x: &mut Slice<f32>, y: &mut Slice<f32>) {
    change(x).over(8);
    map(&x[..4], &mut y[..4]).cost(10.0).over(4);
    map(&x[4..], &mut y[4..]).cost(20.0).over(4);
    change(y).over(8);
    look(y).over(8);
}

fn diamond_on(target: &Target) -> String {
    let (mut x, mut y) = (buffer("x", 8), buffer("y", 8));
    checked_plan(target, || diamond(&mut x, &mut y)).to_string()
}

#[test]
fn the_critical_path_stays_on_one_in_order_lane() {
    assert_snapshot!(diamond_on(&Target::in_order(4)), @r"
    tasks 5, edges 5 (5 needed), depth 4, lanes 2, batches 3, barriers 0, waits 2, device events 2, host events 1, early launches 0
    batch 0
      lane 0: #0 diamond/change, signal e0
      lane 0: #2 diamond/map
    batch 1
      lane 1: wait e0 (#1 after #0: read-after-write on 0..4 of buffer `x`)
      lane 1: #1 diamond/map, signal e1
    batch 2
      lane 0: wait e1 (#3 after #1: read-after-write on 0..4 of buffer `y`)
      lane 0: #3 diamond/change
      lane 0: #4 diamond/look
      signal e2 to the host
    ");
}

#[test]
fn an_out_of_order_lane_needs_barriers() {
    assert_snapshot!(diamond_on(&Target::out_of_order(1)), @r"
    tasks 5, edges 5 (5 needed), depth 4, lanes 1, batches 1, barriers 3, waits 0, device events 0, host events 1, early launches 0
    batch 0
      lane 0: #0 diamond/change
      lane 0: barrier
      lane 0: #2 diamond/map
      lane 0: #1 diamond/map
      lane 0: barrier
      lane 0: #3 diamond/change
      lane 0: barrier
      lane 0: #4 diamond/look
      signal e0 to the host
    ");
}

#[test]
fn a_narrow_native_graph_is_one_batch_and_uses_pdl_throughout() {
    assert_snapshot!(diamond_on(&Target::native_graph().with_early_launch(1 << 18)), @r"
    tasks 5, edges 5 (5 needed), depth 4, lanes 2, batches 1, barriers 0, waits 2, device events 2, host events 1, early launches 4
    batch 0
      lane 0: #0 diamond/change, signal e0
      lane 1: wait e0 (#1 after #0: read-after-write on 0..4 of buffer `x`)
      lane 1: #1 diamond/map, launched early (PDL), signal e1
      lane 0: #2 diamond/map, launched early (PDL)
      lane 0: wait e1 (#3 after #1: read-after-write on 0..4 of buffer `y`)
      lane 0: #3 diamond/change, launched early (PDL)
      lane 0: #4 diamond/look, launched early (PDL)
      signal e2 to the host
    ");
}

#[test]
fn a_chain_on_an_in_order_lane_has_one_signal_and_no_inner_events() {
    let mut x = buffer("x", 1);
    let counts =
        checked_plan(&Target::in_order(4), || (0..1000).for_each(|_| change(&mut x).over(1)))
            .counts();
    assert_eq!((counts.tasks, counts.lanes, counts.batches), (1000, 1, 1));
    assert_eq!((counts.device_events, counts.waits, counts.barriers), (0, 0, 0));
    assert_eq!(counts.host_events, 1);
}

#[test]
fn a_copy_or_fill_breaks_pdl() {
    let (mut x, mut y) = (buffer("x", 8), buffer("y", 8));
    let plan = checked_plan(&Target::native_graph().with_early_launch(1 << 18), || {
        fill(&mut x, 1.0);
        change(&mut x).over(8);
        copy(&x, &mut y);
        change(&mut y).over(8);
        change(&mut y).over(8);
    });
    assert_eq!(plan.counts().early_launches, 1);
}

#[test]
fn each_edge_has_its_reason() {
    let (mut x, mut y) = (buffer("x", 8), buffer("y", 8));
    let graph = Graph::record(|| {
        fill(&mut x[..6], 1.0);
        map(&x[4..], &mut y[..4]).over(4);
        fill(&mut x[5..7], 2.0);
    })
    .unwrap();
    let edges: Vec<_> = graph
        .dependencies()
        .map(|edge| (edge.earlier, edge.later, edge.hazard, edge.range))
        .collect();
    let expected = [
        (0, 1, Hazard::ReadAfterWrite, 4..6),
        (0, 2, Hazard::WriteAfterWrite, 5..6),
        (1, 2, Hazard::WriteAfterRead, 5..7),
    ];
    assert_eq!(edges, expected);
}
