//! Large transfers take lanes of their own, and nothing else does.

use insta::assert_snapshot;
use kernweave::Target;
use kernweave::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{buffer, change, checked_plan};

/// 64 KiB of `f32`.
const LARGE: usize = 16 << 10;

fn host_buffer(len: usize) -> HostBuffer<f32> {
    Device::host_with_threads(1).unwrap().host_buffer(len).unwrap().named("staged")
}

/// ```text
/// 0 upload    3 upload
///     |           |
/// 1 change    4 change
///     |           |
/// 2 download  5 download
/// ```
#[test]
fn transfers_overlap_with_kernels() {
    let (mut staged, mut x) = (host_buffer(2 * LARGE), buffer("x", 2 * LARGE));
    let plan = checked_plan(&Target::out_of_order(1).with_copy_lanes(1), || {
        for part in [0..LARGE, LARGE..2 * LARGE] {
            copy(&staged[part.clone()], &mut x[part.clone()]);
            change(&mut x[part.clone()]).over(LARGE);
            copy(&x[part.clone()], &mut staged[part]);
        }
    });
    assert_snapshot!(plan, @r"
    tasks 6, edges 6 (4 needed), depth 3, lanes 2, batches 4, barriers 2, waits 5, device events 5, host events 1, early launches 0
    batch 0, on a copy lane
      lane 0: #0 copy, signal e0
      lane 0: #3 copy, signal e1
    batch 1
      lane 1: wait e0 (#1 after #0: read-after-write on 0..16384 of buffer `x`)
      lane 1: #1 change, signal e2
      lane 1: wait e1 (#4 after #3: read-after-write on 16384..32768 of buffer `x`)
      lane 1: #4 change, signal e3
    batch 2
      lane 1: barrier, signal e4
    batch 3, on a copy lane
      lane 0: wait e2 (#2 after #1: read-after-write on 0..16384 of buffer `x`)
      lane 0: #2 copy
      lane 0: wait e3 (#5 after #4: read-after-write on 16384..32768 of buffer `x`)
      lane 0: #5 copy
      lane 0: wait e4
      lane 0: barrier
      signal e5 to the host
    ");
}

#[test]
fn small_copies_copies_within_the_device_and_fills_stay_on_compute_lanes() {
    let (mut staged, mut x, y) = (host_buffer(LARGE), buffer("x", LARGE), buffer("y", LARGE));
    let plan = checked_plan(&Target::out_of_order(2).with_copy_lanes(2), || {
        copy(&staged[1..], &mut x[1..]);
        copy(&y, &mut x);
        fill(&mut staged, 1.0);
    });
    assert!(!plan.to_string().contains("copy lane"), "{plan}");
}

#[test]
fn copy_lanes_take_only_the_room_that_is_left() {
    let full = Target::out_of_order(Target::MAX_LANES);
    assert_eq!(full.clone().with_copy_lanes(2), full);
    assert_eq!(Target::native_graph().with_copy_lanes(2), Target::native_graph());
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn random_programs_pass_the_checker_with_each_transfer_on_a_copy_lane(
        statements in prop::collection::vec((0..3, 0..4usize, 0..4usize), 0..40),
        (in_order, lanes, copy_lanes) in (any::<bool>(), 1..4usize, 1..3usize),
    ) {
        let target = if in_order { Target::in_order(lanes) } else { Target::out_of_order(lanes) };
        let (mut staged, mut x) = (host_buffer(4 * LARGE), buffer("x", 4 * LARGE));
        let plan = checked_plan(&target.with_copy_lanes(copy_lanes), || {
            for &(kind, a, b) in &statements {
                let [a, b] = [a, b].map(|part| part * LARGE..(part + 1) * LARGE);
                match kind {
                    0 => copy(&staged[a], &mut x[b]),
                    1 => copy(&x[a], &mut staged[b]),
                    _ => change(&mut x[a]).over(LARGE),
                }
            }
        });
        for batch in plan.to_string().split("\nbatch ").skip(1) {
            let misplaced = if batch.contains("on a copy lane") { " change" } else { " copy" };
            prop_assert!(!batch.contains(misplaced), "{plan}");
        }
    }
}
