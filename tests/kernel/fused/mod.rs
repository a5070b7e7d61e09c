//! Tasks that become one kernel give the bits and the failures that they give apart.

#[path = "kernels.rs"]
mod kernels;
mod limits;
mod one_block;
mod programs;
mod random;

use kernels::*;
use kernweave::prelude::*;
use kernweave::{CompileOptions, DeviceKind, Error, Fusion, Result, Update, f16};

use crate::harness::{assert_same, noise, until};

on_every_back_end!(
    floats_keep_their_bits_and_dead_scratch_takes_no_memory,
    a_product_takes_its_bias_and_activation_along,
    long_repeats_become_a_loop_whose_failures_name_the_task,
    arrays_and_halves_pass_through_fills_and_copies,
    each_step_changes_its_own_copy_of_an_argument,
    a_loop_keeps_its_fused_body_through_updates,
    an_update_keeps_within_the_budget,
    sizes_that_keep_changing_stay_right,
    calls_are_fused_once_their_kernel_has_come,
    the_plan_explains_itself,
);
compiles_under_nvrtc!(
    affine,
    accumulate,
    shift,
    reverse,
    where_even,
    pairs,
    thirds,
    gather,
    split,
    join<3>,
    claim,
    histogram,
    positions,
    bias,
    row_sums,
    cells,
    interior,
    derive,
    bump,
    scale,
    block_sums,
    mirror,
    across_lanes,
    total,
    fragile,
    tile_sum,
    block_scale,
    each_row,
    times,
    plus_sine,
    ratio,
    product,
    rectify,
    advance,
    widen,
    weigh
);

#[kernel]
fn times(at: Thread, a: &[f32], x: &[f32], y: Out<f32>) {
    let i = at.index();
    if i < y.len() {
        y[i] = a[0] * x[i];
    }
}

#[kernel]
fn plus_sine(at: Thread, angle: &[f32], x: &[f32], y: &mut [f32]) {
    let i = at.index();
    if i < y.len() {
        y[i] = x[i] + y[i] + angle[i].sin();
    }
}

#[kernel]
fn ratio(_: Thread, a: f32, b: &[f32], y: Out<f32>) {
    y[0] = a / b[0];
}

#[kernel]
fn product(at: Thread, a: &View<f32>, b: &View<f32>, c: Out<View<f32>>) {
    let (i, j) = (at.y(), at.x());
    if i < c.rows() && j < c.columns() {
        let mut sum = 0.0;
        for k in 0..b.rows() {
            sum += a[[i, k]] * b[[k, j]];
        }
        c[[i, j]] = sum;
    }
}

#[kernel]
fn rectify(at: Thread, bias: &[f32], x: &[f32], y: Out<f32>) {
    let i = at.index();
    if i < y.len() {
        y[i] = (x[i] + bias[i % bias.len()]).max(0.0);
    }
}

#[kernel]
fn advance(at: Thread, dt: f32, state: &mut [[f32; 3]]) {
    let i = at.index();
    if i < state.len() {
        state[i][i % 2] += dt * state[i][2];
    }
}

#[kernel]
fn widen(at: Thread, x: &[f16], state: &mut [[f32; 3]]) {
    let i = at.index();
    if i < state.len() {
        state[i][2] += x[i].to_f32();
    }
}

fn floats(len: usize) -> Vec<f32> {
    noise(len).map(|it| (it % 2001) as f32 / 997.0 - 1.0).collect()
}

/// The host runs Rust, of which nothing is fused.
#[track_caller]
fn assert_fuses(device: &Device, exe: &Executable, names: &[&str]) {
    let found = Vec::from_iter(exe.plan().fused_kernels().into_iter().map(|it| it.name()));
    let expected = if device.kind() == DeviceKind::Host { &[] } else { names };
    assert_eq!(found, expected, "{}", exe.plan());
    assert_eq!(exe.plan().check(), Ok(()));
}

/// Runs `body` on these values with and without fusion, and returns the fused executable.
fn assert_same_bits(
    device: &Device,
    values: &[f32],
    body: impl Fn(&mut Slice<f32>),
) -> Result<Executable> {
    let run = |fusion| -> Result<_> {
        let mut y = device.upload(values)?;
        let mut exe =
            device.compile_with(CompileOptions::default().fusion(fusion), || body(&mut y))?;
        exe.run()?;
        Ok((Vec::from_iter(y.to_vec()?.into_iter().map(f32::to_bits)), exe))
    };
    let ((expected, apart), (found, fused)) = (run(Fusion::OFF)?, run(Fusion::AUTO)?);
    assert_fuses(device, &apart, &[]);
    assert_same("the bits", &found, &expected);
    Ok(fused)
}

fn floats_keep_their_bits_and_dead_scratch_takes_no_memory(device: &Device) -> Result<()> {
    const N: usize = 1000;
    let x = device.upload(&floats(N))?;
    let exe = assert_same_bits(device, &floats(2 * N)[N..], |y| {
        let (mut factor, mut scaled, mut angle) = (scratch(1), scratch(N), scratch(N));
        ratio(0.3, &x, &mut factor).over(1);
        times(&factor, &x, &mut scaled).over(N);
        fill(&mut angle, 0.77);
        plus_sine(&angle, &scaled, y).over(N);
    })?;
    assert_fuses(device, &exe, &["ratio+times+fill+plus_sine"]);
    let counts = exe.plan().counts();
    assert_eq!(counts.tasks, 4);
    if device.kind() != DeviceKind::Host {
        assert_eq!((counts.launches, counts.fused_tasks, counts.scratch_bytes), (1, 4, 0));
    }
    Ok(())
}

fn a_product_takes_its_bias_and_activation_along(device: &Device) -> Result<()> {
    let all = device.upload(&floats(2000))?;
    let (a, b) = (all[..21 * 30].view([21, 30]), all[700..700 + 30 * 37].view([30, 37]));
    let exe = assert_same_bits(device, &[0.0; 21 * 37], |y| {
        let mut c = scratch(21 * 37);
        product(&a, &b, &mut c.view_mut([21, 37])).over([37, 21]);
        rectify(&all[1900..1937], &c, y).over(21 * 37);
    })?;
    assert_fuses(device, &exe, &["product+rectify"]);
    Ok(())
}

fn long_repeats_become_a_loop_whose_failures_name_the_task(device: &Device) -> Result<()> {
    const N: usize = 70;
    const STEPS: usize = 50;
    let (values, mut y) = (Vec::from_iter(noise(N * STEPS).map(|it| it as u32)), device.zeros(N)?);
    let x = device.upload(&values)?;
    let steps = |failing: usize, y: &mut Slice<u32>| {
        for step in 0..STEPS {
            let mut drawn = scratch(N);
            affine(step as u32, &x[step * N..][..N], &mut drawn).over(N);
            accumulate(&drawn, y).over(N);
            fragile(if step == failing { 5 } else { 1000 + (step * step) as u32 }, y)
                .named(&format!("step {step}"))
                .over(N);
        }
    };
    let mut exe = device.compile(|| steps(STEPS, &mut y))?;
    assert_fuses(device, &exe, &["(affine+accumulate+fragile)x50"]);
    exe.run()?;
    let expected = (0..N).map(|i| {
        let drawn = (0..STEPS)
            .map(|step| values[step * N + i].wrapping_mul(step as u32).wrapping_add(i as u32));
        drawn.fold(0, |y: u32, it| y.rotate_left(1) ^ it)
    });
    assert_same("the result", &y.to_vec()?, &Vec::from_iter(expected));

    assert_eq!(exe.update(|| steps(31, &mut y))?, Update::Patched(1));
    let error = exe.run()?.wait().unwrap_err();
    assert!(
        matches!(&error, Error::KernelFailed { problem, .. } if problem.contains("^ bad")),
        "{error}"
    );
    assert!(
        error.to_string().contains("step 31") && error.to_string().contains("task #95"),
        "{error}"
    );
    assert!(y.to_vec().is_err());
    Ok(())
}

fn arrays_and_halves_pass_through_fills_and_copies(device: &Device) -> Result<()> {
    let halves = device.upload(&[0.5, 1.0, 2.0].map(f16::from_f32))?;
    let (mut state, mut saved) = (device.upload(&[[9.0_f32; 3]; 4])?, device.zeros(3)?);
    let mut exe = device.compile(|| {
        let mut staged = scratch(3);
        copy(&halves, &mut staged);
        fill(&mut state[..3], [1.0, 2.0, 3.0]);
        widen(&staged, &mut state[..3]).over(3);
        advance(2.0, &mut state).over(4);
        copy(&state[..3], &mut saved);
    })?;
    assert_fuses(device, &exe, &["copy+fill+widen+advance+copy"]);
    exe.run()?;
    let expected = [[8.0, 2.0, 3.5], [1.0, 10.0, 4.0], [11.0, 2.0, 5.0], [9.0, 27.0, 9.0]];
    assert_eq!((&state.to_vec()?[..], &saved.to_vec()?[..]), (&expected[..], &expected[..3]));
    Ok(())
}

#[kernel]
fn weigh(at: Thread, mut scale: f32, mut weights: [f32; 3], y: &mut [f32]) {
    let i = at.index();
    scale += 1.0;
    weights[i % 3] *= scale;
    if i < y.len() {
        y[i] += weights[0] + weights[i % 2 + 1];
    }
}

fn each_step_changes_its_own_copy_of_an_argument(device: &Device) -> Result<()> {
    let mut y = device.zeros(3)?;
    let mut exe =
        device.compile(|| (0..5).for_each(|_| weigh(1.0, [1.0, 2.0, 4.0], &mut y).over(3)))?;
    assert_fuses(device, &exe, &["(weigh)x5"]);
    exe.run()?;
    assert_eq!(y.to_vec()?, [20.0, 25.0, 15.0]);
    Ok(())
}

/// Sets `y[i]` to `y[i].rotate_left(1) ^ (x[i] * a + i)`.
fn two_steps(a: impl kernweave::ScalarArg<u32>, x: &Slice<u32>, y: &mut Slice<u32>) {
    let (n, mut between) = (y.len(), scratch(y.len()));
    affine(a, x, &mut between).over(n);
    accumulate(&between, y).over(n);
}

/// Follows [`two_steps`] on the host.
struct Model {
    x: Buffer<u32>,
    y: Buffer<u32>,
    expected: Vec<u32>,
}

impl Model {
    const LEN: usize = 600;

    fn new(device: &Device) -> Result<Self> {
        let x = device.upload(&Vec::from_iter(0..2 * Self::LEN as u32))?;
        Ok(Self { x, y: device.zeros(Self::LEN)?, expected: vec![0; Self::LEN] })
    }

    fn record(&mut self, a: impl kernweave::ScalarArg<u32>, start: usize, n: usize) {
        two_steps(a, &self.x[start..][..n], &mut self.y[..n]);
    }

    fn verify(&mut self, times: usize, a: u32, start: usize, n: usize) -> Result<()> {
        for (i, y) in (0..n).zip(&mut self.expected) {
            *y = (0..times).fold(*y, |y, _| y.rotate_left(1) ^ ((start + i) as u32 * a + i as u32));
        }
        assert_same("the result", &self.y.to_vec()?, &self.expected);
        Ok(())
    }
}

fn a_loop_keeps_its_fused_body_through_updates(device: &Device) -> Result<()> {
    let (mut model, mut flag, a) = (Model::new(device)?, device.upload(&[1])?, Param::new(3));
    let mut record = |model: &mut Model, start, n| {
        repeat(4).while_set(&mut flag, |_| model.record(&a, start, n))
    };
    let options = CompileOptions::default().fusion("vertical".parse()?);
    let mut exe = device.compile_with(options, || record(&mut model, 0, 500))?;
    for (value, start, n) in [(3, 0, 500), (8, 0, 500), (8, 70, 500), (2, 9, 490)] {
        a.set(value);
        assert!(matches!(exe.update(|| record(&mut model, start, n))?, Update::Patched(_)));
        assert_fuses(device, &exe, &["affine+accumulate"]);
        exe.run()?;
        model.verify(4, value, start, n)?;
    }
    assert_eq!(exe.plan().counts().scratch_bytes < 4 * 490, device.kind() != DeviceKind::Host);
    Ok(())
}

fn an_update_keeps_within_the_budget(device: &Device) -> Result<()> {
    let (mut model, a) = (Model::new(device)?, Param::new(3));
    let budget = if device.kind() == DeviceKind::Host { 1 << 20 } else { 0 };
    let options = CompileOptions::default().memory_budget(budget);
    let mut exe = device.compile_with(options, || fill(&mut model.y, 0))?;
    exe.update(|| model.record(&a, 0, 100))?;
    exe.run()?;
    model.verify(1, 3, 0, 100)
}

fn sizes_that_keep_changing_stay_right(device: &Device) -> Result<()> {
    let (mut model, mut rebuilds) = (Model::new(device)?, 0);
    let mut exe = device.compile(|| model.record(1, 0, Model::LEN))?;
    for random in noise(400) {
        let (a, start, n) =
            (random as u32 % 9, (random >> 8) as usize % 99, 300 + (random >> 20) as usize % 300);
        rebuilds += usize::from(exe.update(|| model.record(a, start, n))? == Update::Rebuilt);
        exe.run()?;
        model.verify(1, a, start, n)?;
    }
    assert!(rebuilds <= 30, "there were {rebuilds} rebuilds");
    exe.update(|| model.record(1, 0, 400))?;
    until(|| {
        exe.run()?;
        model.verify(1, 1, 0, 400)?;
        Ok(device.kind() == DeviceKind::Host || !exe.plan().fused_kernels().is_empty())
    })
}

/// Repeats `step` until it says that it is done.
fn calls_are_fused_once_their_kernel_has_come(device: &Device) -> Result<()> {
    let (mut model, mut start) = (Model::new(device)?, 0);
    let mut call = || {
        start = (start + 7) % 90;
        device.run(|| model.record(start as u32, start, 500))?;
        model.verify(1, start as u32, start, 500)
    };
    // A call whose kernel is another needs a plan of its own.
    until(|| call().map(|()| device.kind() == DeviceKind::Host || device.stats().plans_made > 1))?;
    (0..5).try_for_each(|_| call())
}

fn the_plan_explains_itself(device: &Device) -> Result<()> {
    let [mut x, mut y] = [device.zeros(64)?.named("x"), device.zeros(64)?.named("y")];
    let exe = device.compile_with(CompileOptions::default().fusion("vertical".parse()?), || {
        affine(1, &x, &mut y).over(64);
        accumulate(&y, &mut x).over(64);
        reverse(&x, &mut y).over(64);
    })?;
    let (plan, why) = (exe.plan().to_string(), exe.plan().explain(0, 1)?);
    assert_eq!((why.order(), exe.plan().explain(2, 1)?.order()), (Some((0, 1)), Some((1, 2))));
    assert_eq!(exe.plan().graph().len(), 3);
    if device.kind() != DeviceKind::Host {
        assert!(why.to_string().contains("one fused kernel"), "{why}");
        assert!(
            plan.contains("#0-#1 fused as affine+accumulate") && plan.contains("#2 reverse"),
            "{plan}"
        );
        assert!(
            plan.contains("#2 `reverse` does not join the kernel of #1 `accumulate`: `y` of"),
            "{plan}"
        );
        let kernel = exe.plan().fused_kernels()[0];
        assert!(
            [kernel.cuda_source(), kernel.opencl_source()]
                .iter()
                .all(|it| it.unwrap().contains("affine_accumulate("))
        );
    }
    Ok(())
}
