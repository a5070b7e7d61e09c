//! Small tasks that run in one block give the bits and the failures that they give as launches.

use kernweave::prelude::*;
use kernweave::{DeviceKind, Error, LoopEnd, Result};

use super::kernels::*;
use super::{assert_fuses, assert_same_bits, floats, until};
use crate::harness::assert_same;

on_every_back_end!(
    the_coarse_levels_of_a_multigrid_fuse_whatever_its_size,
    reductions_of_several_blocks_keep_their_order,
    a_failure_names_its_task_among_many_stages,
    elements_between_the_written_ones_are_left_alone,
    independent_chains_keep_their_own_blocks,
    a_loop_runs_its_body_in_one_block,
    a_loop_in_one_block_ends_by_its_flag_its_cap_or_a_failure,
    sizes_that_keep_changing_end_up_fused_vertically,
);
compiles_under_nvrtc!(relax, coarsen, refine, smear, dot, step_along, count_down);

#[kernel]
fn relax(at: Thread, f: &View<f32>, u: &View<f32>, next: &mut View<f32>) {
    let (i, j) = (at.y() + 1, at.x() + 1);
    if i + 1 < u.rows() && j + 1 < u.columns() {
        next[[i, j]] =
            0.25 * (u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]] + f[[i, j]]);
    }
}

#[kernel]
fn coarsen(at: Thread, f: &View<f32>, u: &View<f32>, coarse: Out<View<f32>>) {
    let (i, j) = (at.y(), at.x());
    if i < coarse.rows() && j < coarse.columns() {
        coarse[[i, j]] = f[[2 * i, 2 * j]] - 0.3 * u[[2 * i, 2 * j]];
    }
}

#[kernel]
fn refine(at: Thread, coarse: &View<f32>, u: &mut View<f32>) {
    let (i, j) = (at.y(), at.x());
    if i < u.rows() && j < u.columns() {
        u[[i, j]] += 0.5 * (coarse[[i / 2, j / 2]] + coarse[[i.div_ceil(2), j.div_ceil(2)]]);
    }
}

fn cycle(n: usize, f: &Slice<f32>, u: &mut Slice<f32>) {
    let mut twin = scratch(n * n);
    let mut smooth = |u: &mut Slice<f32>| {
        relax(&f.view([n, n]), &u.view([n, n]), &mut twin.view_mut([n, n])).over([n - 2, n - 2]);
        relax(&f.view([n, n]), &twin.view([n, n]), &mut u.view_mut([n, n])).over([n - 2, n - 2]);
    };
    smooth(u);
    if n > 5 {
        let m = n / 2 + 1;
        let (mut residual, mut error) = (scratch(m * m), scratch(m * m));
        coarsen(&f.view([n, n]), &u.view([n, n]), &mut residual.view_mut([m, m])).over([m, m]);
        cycle(m, &residual, &mut error);
        refine(&error.view([m, m]), &mut u.view_mut([n, n])).over([n, n]);
    }
    (0..if n > 5 { 1 } else { 6 }).for_each(|_| smooth(u));
}

fn the_coarse_levels_of_a_multigrid_fuse_whatever_its_size(device: &Device) -> Result<()> {
    for n in [17, 257] {
        let f = device.upload(&floats(n * n))?;
        let exe = assert_same_bits(device, &floats(2 * n * n)[n * n..], |u| cycle(n, &f, u))?;
        let (launches, plan) = (exe.plan().counts().launches, exe.plan());
        if device.kind() != DeviceKind::Host {
            assert!(
                if n == 17 { launches == 1 } else { launches < plan.counts().tasks / 2 },
                "{plan}"
            );
        }
    }
    Ok(())
}

#[kernel]
fn smear(at: Thread, x: &[f32], y: Out<f32>) {
    let i = at.index();
    if i < y.len() {
        y[i] = 3.0 * x[i] - x[(i + 1) % x.len()] - x[i.saturating_sub(1)];
    }
}

#[kernel]
fn dot(at: Thread, a: &[f32], b: &[f32], total: Sum<f32>) {
    if at.index() < a.len() {
        total.add(a[at.index()] * b[at.index()]);
    }
}

#[kernel]
fn step_along(at: Thread, length: &[f32], x: &[f32], y: &mut [f32]) {
    let i = at.index();
    if i < y.len() {
        y[i] += x[i] / length[0].abs().sqrt();
    }
}

fn reductions_of_several_blocks_keep_their_order(device: &Device) -> Result<()> {
    // A small block must take its four blocks of a reduction in turn, which does not pay.
    let sizes: &[_] =
        if device.kind() == DeviceKind::Cuda { &[200, 700, 1024, 1100] } else { &[200, 300] };
    for &n in sizes {
        let exe = assert_same_bits(device, &floats(n), |y| {
            for _ in 0..9 {
                let (mut q, mut length) = (scratch(n), scratch(1));
                smear(y, &mut q).over(n);
                dot(y, &q, &mut length).over(n);
                step_along(&length, &q, y).over(n);
            }
        })?;
        let finish = if n > 256 { "finish_dot+" } else { "" };
        assert_fuses(device, &exe, &[&format!("(smear+dot+{finish}step_along)x9")]);
        assert_eq!(exe.plan().counts().scratch_bytes == 0, device.kind() != DeviceKind::Host);
    }
    Ok(())
}

fn a_failure_names_its_task_among_many_stages(device: &Device) -> Result<()> {
    let [mut x, mut y] = [device.zeros(300)?, device.zeros(300)?];
    let mut exe = device.compile(|| {
        for step in 0..20 {
            reverse(&x, &mut y).over(300);
            fragile(if step == 13 { 299 } else { 1000 }, &mut y)
                .named(&format!("step {step}"))
                .over(300);
            shift(1, &y, &mut x).over(300);
        }
    })?;
    assert_fuses(device, &exe, &["(reverse+fragile+shift)x20"]);
    let error = exe.run()?.wait().unwrap_err();
    assert!(
        matches!(error, Error::KernelFailed { .. }) && error.to_string().contains("step 13"),
        "{error}"
    );
    assert!(x.to_vec().is_err());
    Ok(())
}

fn elements_between_the_written_ones_are_left_alone(device: &Device) -> Result<()> {
    let mut x = device.upload(&Vec::from_iter(0..60_u32))?;
    let mut exe = device.compile(|| {
        let (low, high) = x.split_at_mut(40);
        reverse(&low[..20], high).over(20);
        shift(1, high, &mut low[..20]).over(20);
        fill(&mut low[20..40], 7);
    })?;
    assert!(exe.plan().to_string().contains("reverse+shift") || device.kind() == DeviceKind::Host);
    exe.run()?;
    let expected = (0..19).rev().chain([0]).chain([7; 20]).chain((0..20).rev());
    assert_same("the result", &x.to_vec()?, &Vec::from_iter(expected));
    Ok(())
}

fn independent_chains_keep_their_own_blocks(device: &Device) -> Result<()> {
    let exe = assert_same_bits(device, &floats(12 * 100), |y| {
        let mut start = scratch(12 * 100);
        smear(y, &mut start).over(12 * 100);
        for chain in 0..12 {
            let (y, mut twin) = (&mut y[chain * 100..][..100], scratch(100));
            smear(&start[chain * 100..][..100], &mut twin).over(100);
            smear(&twin, y).over(100);
            for _ in 0..4 {
                smear(y, &mut twin).over(100);
                smear(&twin, y).over(100);
            }
        }
    })?;
    assert_fuses(device, &exe, &["smear+(smear+smear)x4+smear"]);
    Ok(())
}

#[kernel]
fn count_down(_: Thread, left: &mut [u32]) {
    left[0] -= 1;
}

fn a_loop_runs_its_body_in_one_block(device: &Device) -> Result<()> {
    let exe = assert_same_bits(device, &floats(200), |y| {
        let mut left = scratch(1);
        fill(&mut left, 7_u32);
        repeat(50).while_set(&mut left, |left| {
            let mut twin = scratch(200);
            smear(y, &mut twin).over(200);
            smear(&twin, y).over(200);
            count_down(left).block(1).over(1);
        });
    })?;
    assert!(
        exe.plan().to_string().contains("#1 fused as repeat(smear+smear+count_down)")
            || device.kind() == DeviceKind::Host,
        "{}",
        exe.plan()
    );
    Ok(())
}

fn a_loop_in_one_block_ends_by_its_flag_its_cap_or_a_failure(device: &Device) -> Result<()> {
    let (mut y, mut flags, mut report) = (device.zeros(40)?, device.zeros(3)?, device.zeros(1)?);
    let (cap, factor, bad, mut last) =
        (Param::new(0), Param::new(1), Param::new(99), device.zeros(40)?);
    let mut exe = device.compile(|| {
        repeat(&cap).report_to(&mut report).while_set(&mut flags[1..2], |left| {
            affine(&factor, &y, &mut last).over(40);
            fragile(&bad, &mut last).named("culprit").over(40);
            reverse(&last, &mut y).over(40);
            count_down(left).block(1).over(1);
        });
    })?;
    assert!(
        exe.plan().to_string().contains("fused as repeat(") || device.kind() == DeviceKind::Host,
        "{}",
        exe.plan()
    );
    for (flag, most, end) in [
        (5, 9, LoopEnd::Flag),
        (5, 5, LoopEnd::Flag),
        (5, 3, LoopEnd::Cap),
        (0, 9, LoopEnd::Flag),
        (5, 0, LoopEnd::Cap),
    ] {
        let (mut expected, mut before) = (Vec::from_iter(0..40_u32), vec![7; 40]);
        y.copy_from(&expected)?;
        last.copy_from(&before)?;
        flags.copy_from(&[8, flag, 9])?;
        cap.set(most);
        factor.set(most);
        exe.run()?;
        for _ in 0..flag.min(most) {
            before = expected.iter().zip(0..).map(|(y, i)| y * most + i).collect();
            expected = before.iter().rev().copied().collect();
        }
        let found = report.to_vec()?[0];
        assert_eq!((found.turns(), found.ended_by()), (flag.min(most), end));
        assert_eq!((y.to_vec()?, last.to_vec()?), (expected, before));
        assert_eq!(flags.to_vec()?, [8, flag - flag.min(most), 9]);
    }
    flags.copy_from(&[u32::MAX; 3])?;
    cap.set(u32::MAX);
    bad.set(39);
    let error = exe.run()?.wait().unwrap_err();
    assert!(error.to_string().contains("culprit"), "{error}");
    Ok(())
}

fn sizes_that_keep_changing_end_up_fused_vertically(device: &Device) -> Result<()> {
    let (x, mut y) = (device.upload(&Vec::from_iter(0..100_u32))?, device.zeros(100)?);
    let mut record = |n: usize| {
        let [mut a, mut b] = [scratch(n), scratch(n)];
        affine(2, &x[..n], &mut a).over(n);
        affine(1, &a, &mut b).over(n);
        shift(1, &b, &mut y[..n]).over(n);
    };
    let mut exe = device.compile(|| record(100))?;
    assert_fuses(device, &exe, &["affine+affine+shift"]);
    for n in 90..96 {
        exe.update(|| record(n))?;
        exe.run()?;
    }
    until(|| {
        exe.run()?
            .wait()
            .map(|()| device.kind() == DeviceKind::Host || !exe.plan().fused_kernels().is_empty())
    })?;
    assert_fuses(device, &exe, &["affine+affine"]);
    assert_eq!(y.to_vec()?[92..95], [4 * 93, 4 * 94, 4 * 94]);
    Ok(())
}
