//! What fusion must keep where threads exchange values, and where memory is short.

use kernweave::prelude::*;
use kernweave::{CompileOptions, DeviceKind, Fusion, Result};

use super::kernels::*;
use crate::harness::assert_same;

on_every_back_end!(
    a_block_of_two_axes_does_not_repeat_a_flat_task,
    a_block_may_read_the_head_of_the_buffer_that_it_writes,
    a_failure_names_its_cause_after_threads_have_exchanged_values,
    a_loop_stays_behind_the_check_that_ends_it,
    scratch_that_stays_in_memory_is_still_shared,
    a_budget_that_only_the_recorded_graph_meets_is_met,
);
compiles_under_nvrtc!(look_up, sum_looked_up, divide, walk);

fn a_block_of_two_axes_does_not_repeat_a_flat_task(device: &Device) -> Result<()> {
    let (x, mut y) = (device.upload(&[256; 32])?, device.upload(&[1; 100])?);
    let mut exe = device.compile(|| {
        let mut sum = scratch(1);
        tile_sum(&x[..3], &mut sum).grid(1);
        scale(&sum, &mut y).over(100);
    })?;
    exe.run()?;
    assert_same("the result", &y.to_vec()?, &[3; 100]);
    Ok(())
}

fn a_block_may_read_the_head_of_the_buffer_that_it_writes(device: &Device) -> Result<()> {
    let (mut y, mut z) = (device.upload(&[3; 65])?, device.zeros(64)?);
    let mut exe = device.compile(|| {
        let (head, rest) = y.split_at_mut(1);
        block_scale(head, rest).grid(64 / BLOCK);
        accumulate(rest, &mut z).over(64);
    })?;
    exe.run()?;
    assert_eq!(z.to_vec()?, [9; 64]);
    Ok(())
}

#[kernel]
fn look_up(at: Thread, table: &[u32], index: &[u32], y: Out<u32>) {
    let i = at.index();
    if i < y.len() {
        y[i] = table[index[i] as usize];
    }
}

#[kernel]
fn sum_looked_up(at: Thread, table: &[u32], index: &[u32], y: Sum<u32>) {
    if at.index() < index.len() {
        y.add(table[index[at.index()] as usize] * (index[at.index()] / 99));
    }
}

#[kernel]
fn divide(at: Thread, step: usize, by: &[u32], y: &mut [u32]) {
    let i = at.index();
    if i < y.len() {
        y[i] /= by[i * step];
    }
}

fn a_failure_names_its_cause_after_threads_have_exchanged_values(device: &Device) -> Result<()> {
    let table = device.upload(&[7; 4])?;
    for (bad, is_summed) in [0, 20, BLOCK - 1].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let index = Vec::from_iter((0..BLOCK).map(|it| if it == bad { 99 } else { 1 }));
        let (index, mut y) = (device.upload(&index)?, device.zeros(1000)?);
        let mut exe = device.compile(|| {
            let (mut found, mut mirrored) = (scratch(BLOCK), scratch(BLOCK));
            if is_summed {
                sum_looked_up(&table, &index, &mut found[..1]).over(BLOCK);
                divide(0, &found[..1], &mut y).over(1000);
            } else {
                look_up(&table, &index, &mut found).over(BLOCK);
                mirror(&found, &mut mirrored).grid(1);
                divide(1, &mirrored, &mut y[..BLOCK]).over(BLOCK);
            }
        })?;
        assert_eq!(
            exe.plan().counts().launches == 1,
            device.kind() != DeviceKind::Host,
            "{}",
            exe.plan()
        );
        let error = exe.run()?.wait().unwrap_err().to_string();
        assert!(error.contains("task #0"), "{error}");
    }
    Ok(())
}

/// Adds `steps` to each element, through fresh scratch in each step.
fn chain(steps: usize, y: &mut Slice<u32>) {
    let (shape, mut last) = ([y.len() / 8, 8], scratch(y.len()));
    each_row(&y.view(shape), &mut last.view_mut(shape)).over(shape[0]);
    for _ in 2..steps {
        let mut next = scratch(y.len());
        each_row(&last.view(shape), &mut next.view_mut(shape)).over(shape[0]);
        last = next;
    }
    each_row(&last.view(shape), &mut y.view_mut(shape)).over(shape[0]);
}

fn scratch_that_stays_in_memory_is_still_shared(device: &Device) -> Result<()> {
    let mut y = device.zeros(1 << 18)?;
    let mut counts = |fusion| -> Result<_> {
        let options = CompileOptions::default().fusion(fusion);
        Ok(device.compile_with(options, || chain(200, &mut y))?.plan().counts())
    };
    let (apart, fused) = (counts(Fusion::OFF)?, counts(Fusion::AUTO)?);
    assert!(fused.scratch_bytes <= 2 * apart.scratch_bytes + (4 << 20), "{fused:?} and {apart:?}");
    assert_eq!(fused.launches < 50, device.kind() != DeviceKind::Host);
    Ok(())
}

fn a_budget_that_only_the_recorded_graph_meets_is_met(device: &Device) -> Result<()> {
    let (mut y, budget) = (device.zeros(1024)?, 2 * 1024 * size_of::<u32>());
    let options = CompileOptions::default().memory_budget(budget);
    let mut exe = device.compile_with(options, || chain(7, &mut y))?;
    exe.run()?;
    assert_eq!(exe.plan().to_string().contains("would not fit"), device.kind() != DeviceKind::Host);
    // The short chain fits when it is fused. The kernel of the long one is there when it comes again.
    for steps in [2, 7, 7] {
        exe.update(|| chain(steps, &mut y))?;
        exe.run()?;
        assert!(exe.plan().counts().scratch_bytes <= budget);
    }
    assert_same("the result", &y.to_vec()?, &[23; 1024]);
    Ok(())
}

#[kernel(block = 64)]
fn walk(block: Block, step: u32, x: &[u32], shares: &mut [u32], counts: &mut [u32]) {
    let total = block.sum(|t| x[t.index()]);
    block.threads(|t| shares[t.index()] = total + 100 / step);
    block.threads(|t| {
        let (mut i, mut count) = (t.local() as u32, 0);
        while i < 100 {
            i += step;
            count = count * 3 + i;
        }
        counts[t.index()] = count;
    });
}

fn a_loop_stays_behind_the_check_that_ends_it(device: &Device) -> Result<()> {
    let (x, mut shares, mut counts, mut y) =
        (device.zeros(64)?, device.zeros(64)?, device.zeros(64)?, device.zeros(64)?);
    let step = kernweave::Param::new(0);
    let mut exe = device.compile(|| {
        walk(&step, &x, &mut shares, &mut counts).over(64);
        affine(1, &shares, &mut y).block(64).over(64);
    })?;
    let error = exe.run().and_then(|it| it.wait()).unwrap_err().to_string();
    assert!(error.contains("`walk`") && error.contains("the divisor is zero"), "{error}");
    assert_eq!(exe.plan().counts().fused_tasks == 2, device.kind() != DeviceKind::Host);
    Ok(())
}
