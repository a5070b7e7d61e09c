//! Changing an executable between runs.

use std::ops::Range;

use kernweave::Update::{Patched, Rebuilt};
use kernweave::prelude::*;
use kernweave::{Error, Result};

use crate::harness::{Open, assert_same, pattern};
use crate::kernels::{add, assign, delay, delay_if, mix, serial};

conformance! {
    on all,
    queued_replays_each_see_their_own_scalar_range_and_grid,
    only_the_tasks_that_changed_are_patched,
    a_growing_range_is_patched,
    a_grid_alone_is_patched,
    swapped_buffers_are_patched,
    scratch_grows_and_shrinks_under_queued_runs,
    copies_and_fills_are_patched,
    a_copy_moves_between_device_and_pinned_memory,
    a_fill_changes_its_element_size,
    a_new_hazard_is_planned_again,
    a_new_hazard_from_another_buffer_is_planned_again,
    other_kernels_or_counts_are_planned_again,
    a_patched_executable_is_ordered_by_its_new_ranges,
    a_failed_update_leaves_the_executable_working,
    each_queued_run_keeps_the_value_that_its_param_had,
    params_are_shared_and_survive_updates,
}

fn queued_replays_each_see_their_own_scalar_range_and_grid(open: Open) -> Result<()> {
    const LEN: usize = 2048;
    let device = open();
    let input = pattern(1, LEN);
    let (x, mut y) = (device.upload(&input)?, device.zeros(LEN)?);
    let mut expected = vec![0; LEN];
    let blocks = |replay: usize| 1 + replay % 31;
    let mut body = |replay: usize| {
        // The first run is slow, so that the others are patched while it is in flight.
        delay_if(replay == 1, &mut y);
        let range = replay..replay + 1024;
        mix(replay as u32, &x[range.clone()], &mut y[range]).block(32).grid(blocks(replay));
    };
    let mut exe = device.compile(|| body(0))?;
    for replay in 1..=512 {
        assert!(matches!(exe.update(|| body(replay))?, Patched(1 | 2)));
        exe.run()?;
        let covered = &mut expected[replay..][..32 * blocks(replay)];
        serial::mix(replay as u32, &input[replay..], covered);
    }
    assert_same(&y.to_vec()?, &expected);
    Ok(())
}

fn only_the_tasks_that_changed_are_patched(open: Open) -> Result<()> {
    let device = open();
    let mut x = device.zeros(1)?;
    let mut body = |amounts: [u32; 3]| amounts.into_iter().for_each(|by| add(by, &mut x).over(1));
    let mut exe = device.compile(|| body([1, 10, 100]))?;
    for (amounts, patched) in [([1, 10, 100], 0), ([1, 20, 100], 1), ([2, 20, 200], 2)] {
        assert_eq!(exe.update(|| body(amounts))?, Patched(patched));
        exe.run()?;
    }
    assert_eq!(x.to_vec()?, [111 + 121 + 222]);
    Ok(())
}

fn a_growing_range_is_patched(open: Open) -> Result<()> {
    let device = open();
    let (mut x, mut y) = (device.zeros(1000)?, device.zeros(1000)?);
    let (mut expected_x, mut expected_y) = ([0; 1000], [0; 1000]);
    let mut body = |len: usize| {
        add(1, &mut x[..len]).over(len);
        mix(2, &x[..len], &mut y[..len]).over(len);
    };
    let mut exe = device.compile(|| body(1))?;
    for len in [2, 256, 257, 1000, 3] {
        assert_eq!(exe.update(|| body(len))?, Patched(2));
        exe.run()?;
        serial::add(1, &mut expected_x[..len]);
        serial::mix(2, &expected_x, &mut expected_y[..len]);
    }
    assert_same(&y.to_vec()?, &expected_y);
    Ok(())
}

fn a_grid_alone_is_patched(open: Open) -> Result<()> {
    let device = open();
    let mut x = device.zeros(6)?;
    let mut exe = device.compile(|| add(1, &mut x).block(1).grid(1))?;
    exe.run()?;
    for (block, grid) in [(1, 3), (2, 2), (5, 1)] {
        assert_eq!(exe.update(|| add(1, &mut x).block(block).grid(grid))?, Patched(1));
        exe.run()?;
    }
    assert_eq!(x.to_vec()?, [4, 3, 3, 2, 1, 0]);
    Ok(())
}

fn swapped_buffers_are_patched(open: Open) -> Result<()> {
    let device = open();
    let (mut expected_x, mut expected_y) = (pattern(1, 300), pattern(2, 300));
    let (mut x, mut y) = (device.upload(&expected_x)?, device.upload(&expected_y)?);
    let mut bystander = device.zeros(1)?;
    let mut body = |x: &Slice<u32>, y: &mut Slice<u32>| {
        mix(1, x, y).over(300);
        add(1, &mut bystander).over(1);
    };
    let mut exe = device.compile(|| body(&x, &mut y))?;
    for _ in 0..9 {
        (x, y, expected_x, expected_y) = (y, x, expected_y, expected_x);
        assert_eq!(exe.update(|| body(&x, &mut y))?, Patched(1));
        exe.run()?;
        serial::mix(1, &expected_x, &mut expected_y);
    }
    assert_same(&y.to_vec()?, &expected_y);
    assert_eq!(bystander.to_vec()?, [9]);
    Ok(())
}

fn scratch_grows_and_shrinks_under_queued_runs(open: Open) -> Result<()> {
    let device = open();
    let (mut y, mut expected) = (device.zeros(100_000)?, vec![0; 100_000]);
    let mut body = |len: usize| {
        let mut temporary = scratch(len);
        delay(&mut temporary);
        add(5, &mut temporary).over(len);
        mix(0, &temporary, &mut y[..len]).over(len);
    };
    let mut exe = device.compile(|| body(10))?;
    for len in [1000, 7, 100_000, 1000] {
        assert!(matches!(exe.update(|| body(len))?, Patched(_)));
        exe.run()?;
        serial::mix(0, &vec![5; len], &mut expected);
    }
    assert_same(&y.to_vec()?, &expected);
    Ok(())
}

fn copies_and_fills_are_patched(open: Open) -> Result<()> {
    const LEN: usize = 1 << 20;
    let device = open();
    let (mut x, mut y) = (device.zeros::<u8>(LEN)?, device.zeros(LEN)?);
    let (mut pinned, mut expected) = (device.host_buffer(LEN)?, vec![0; LEN]);
    let mut body = |range: Range<usize>, value| {
        fill(&mut x[range.clone()], value);
        copy(&x[range.clone()], &mut y[range.clone()]);
        copy(&y[range.clone()], &mut pinned[range]);
    };
    let mut exe = device.compile(|| body(0..4, 9))?;
    for (value, range) in (1..).zip([0..LEN, 3..4, 1001..70_000, 16..32]) {
        assert_eq!(exe.update(|| body(range.clone(), value))?, Patched(3));
        exe.run()?;
        expected[range].fill(value);
    }
    assert_same(&pinned.read()?, &expected);
    Ok(())
}

/// A driver may refuse to patch this, so it does not matter which way the update goes.
fn a_copy_moves_between_device_and_pinned_memory(open: Open) -> Result<()> {
    let device = open();
    let (mut a, mut b) = (device.upload(&[1, 2])?, device.zeros::<u32>(2)?);
    let (mut c, mut d) = (device.host_buffer(2)?, device.host_buffer(2)?);
    let mut exe = device.compile(|| copy(&a, &mut b))?;
    exe.run()?;
    exe.update(|| copy(&b, &mut c))?;
    exe.run()?;
    exe.update(|| copy(&c, &mut d))?;
    exe.run()?;
    exe.update(|| copy(&d[1..], &mut a[..1]))?;
    exe.run()?;
    assert_eq!(a.to_vec()?, [2, 2]);
    Ok(())
}

fn a_fill_changes_its_element_size(open: Open) -> Result<()> {
    let device = open();
    let (mut narrow, mut wide) = (device.zeros::<u8>(50)?, device.zeros::<[u8; 3]>(50)?);
    let mut exe = device.compile(|| fill(&mut narrow, 1))?;
    exe.run()?;
    exe.update(|| fill(&mut wide, [1, 2, 3]))?;
    exe.run()?;
    assert_eq!((narrow.to_vec()?, wide.to_vec()?), (vec![1; 50], vec![[1, 2, 3]; 50]));
    Ok(())
}

fn slow_write_then_read(written: &mut Slice<u32>, read: impl FnOnce(&Slice<u32>)) {
    delay(&mut written[..2]);
    add(1, &mut written[..2]).over(2);
    read(written);
}

fn a_new_hazard_is_planned_again(open: Open) -> Result<()> {
    let device = open();
    let (mut x, mut y) = (device.zeros(4)?, device.zeros(2)?);
    let mut body = |start: usize| {
        slow_write_then_read(&mut x, |x| assign(0, &x[start..start + 2], &mut y).over(2));
    };
    let mut exe = device.compile(|| body(2))?;
    assert_eq!(exe.plan().counts().depth, 2);
    assert_eq!(exe.update(|| body(1))?, Rebuilt);
    // The new plan orders more than these need.
    assert_eq!(exe.update(|| body(2))?, Patched(1));
    assert_eq!(exe.update(|| body(1))?, Patched(1));
    exe.run()?;
    assert_eq!(y.to_vec()?, [3, 0]);
    Ok(())
}

fn a_new_hazard_from_another_buffer_is_planned_again(open: Open) -> Result<()> {
    let device = open();
    let (mut x, other, mut y) = (device.zeros(2)?, device.zeros(2)?, device.zeros(2)?);
    let mut exe =
        device.compile(|| slow_write_then_read(&mut x, |_| assign(0, &other, &mut y).over(2)))?;
    let update = exe.update(|| slow_write_then_read(&mut x, |x| assign(0, x, &mut y).over(2)))?;
    assert_eq!(update, Rebuilt);
    exe.run()?;
    assert_eq!(y.to_vec()?, [3, 3]);
    Ok(())
}

fn other_kernels_or_counts_are_planned_again(open: Open) -> Result<()> {
    let device = open();
    let (x, mut y) = (device.upload(&[2])?, device.zeros(1)?);
    let mut exe = device.compile(|| {
        delay(&mut y);
        assign(1, &x, &mut y).over(1);
    })?;
    exe.run()?;
    assert_eq!(exe.update(|| mix(1, &x, &mut y).over(1))?, Rebuilt);
    exe.run()?;
    assert_eq!(exe.update(|| add(1, &mut y).over(0))?, Rebuilt);
    exe.run()?;
    assert_eq!(exe.update(|| (0..3).for_each(|_| add(1, &mut y).over(1)))?, Rebuilt);
    exe.run()?;
    assert_eq!(y.to_vec()?, [7 * 31 + 3 + 3]);
    Ok(())
}

fn a_patched_executable_is_ordered_by_its_new_ranges(open: Open) -> Result<()> {
    let device = open();
    let (mut x, mut other) = (device.zeros(4)?, device.zeros(2)?);
    let body = |part: &mut Slice<u32>| slow_write_then_read(part, |_| ());
    let mut exe = device.compile(|| body(&mut x[..2]))?;
    assert_eq!(exe.update(|| body(&mut x[2..]))?, Patched(2));
    exe.run()?;
    assert_eq!(x[2..].to_vec()?, [1, 1]);
    assert_eq!(exe.update(|| body(&mut other))?, Patched(2));
    exe.run()?;
    assert_eq!(other.to_vec()?, [1, 1]);
    Ok(())
}

fn a_failed_update_leaves_the_executable_working(open: Open) -> Result<()> {
    let device = open();
    let (mut x, mut foreign) = (device.zeros(2)?, open().zeros(2)?);
    let mut exe = device.compile(|| add(1, &mut x).over(2))?;
    let mut refused = |body: &mut dyn FnMut()| {
        let error = exe.update(body).unwrap_err();
        exe.run().map(|_| error)
    };
    let error = refused(&mut || add(9, &mut x[..3]).over(2))?;
    assert!(matches!(error, Error::OutOfRange { .. }), "{error}");
    let error = refused(&mut || add(9, &mut x).block(2048).grid(1))?;
    assert!(matches!(error, Error::InvalidLaunchSize { .. }), "{error}");
    let error = refused(&mut || add(9, &mut foreign).over(2))?;
    assert!(matches!(error, Error::ForeignBuffer { .. }), "{error}");
    let error = refused(&mut || fill(&mut scratch(1 << 39), [1u64; 64]))?;
    assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");

    assert_eq!(exe.update(|| add(10, &mut x).over(2))?, Patched(1));
    exe.run()?;
    assert_eq!((x.to_vec()?, foreign.to_vec()?), (vec![14; 2], vec![0; 2]));
    Ok(())
}

fn each_queued_run_keeps_the_value_that_its_param_had(open: Open) -> Result<()> {
    let device = open();
    let (x, mut y, mut expected) = (device.upload(&[1])?, device.zeros(1)?, [0]);
    let salt = Param::new(0);
    let mut exe = device.compile(|| {
        mix(&salt, &x, &mut y).over(1);
        add(&salt, &mut y).over(1);
    })?;
    device.compile(|| delay(&mut y))?.run()?;
    for value in (0..100).map(|run| run / 2) {
        salt.set(value);
        exe.run()?;
        serial::mix(value, &[1], &mut expected);
        serial::add(value, &mut expected);
    }
    salt.set(u32::MAX);
    assert_eq!(y.to_vec()?, expected);
    Ok(())
}

fn params_are_shared_and_survive_updates(open: Open) -> Result<()> {
    let device = open();
    let (mut x, first, second) = (device.zeros(2)?, Param::new(1), Param::new(100));
    let mut left = device.compile(|| add(&first, &mut x[..1]).over(1))?;
    let mut right = device.compile(|| add(&first, &mut x[1..]).over(1))?;
    first.clone().set(2);
    left.run()?;
    right.run()?;
    assert_eq!(x.to_vec()?, [2, 2]);

    assert!(matches!(left.update(|| add(&second, &mut x).over(2))?, Patched(_)));
    left.run()?;
    assert_eq!(x.to_vec()?, [102, 102]);

    left.update(|| add(1000, &mut x).over(2))?;
    second.set(7);
    left.run()?;
    assert_eq!(x.to_vec()?, [1102, 1102]);
    Ok(())
}
