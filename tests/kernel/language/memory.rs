//! Structs in buffers, as arguments and in `Param`s, and generic kernels.

use std::ops::AddAssign;

use kernweave::prelude::*;
use kernweave::{Fusion, KernelElement, Number, Result, f16};

use crate::harness::{assert_same, run_once};

on_every_back_end!(
    fields_of_each_size_are_read_and_written_alone,
    a_struct_is_an_argument_or_a_param,
    one_kernel_serves_several_types,
    rows_and_parts_are_written,
    a_closures_slice_does_not_take_the_place_of_its_callers,
    a_block_shares_and_changes_structs,
    structs_fuse_and_tile_with_the_bits_of_a_serial_run,
);

compiles_under_nvrtc!(namesakes,
    mix, configured, normalise, stage, bounce, smooth, push<f32>, weigh<f64, 64>, reverse<Mixed>, halve<f64>,
);

#[derive(Clone, Copy, Debug, Default, PartialEq, KernelType)]
#[repr(C)]
struct Pair<T> {
    low: T,
    high: T,
}

#[helper]
impl<T: Number> Pair<T> {
    fn widen(&mut self, by: T) -> Self {
        let old = *self;
        self.high += by;
        old
    }
}

#[helper]
impl<T: Number> AddAssign for Pair<T> {
    fn add_assign(&mut self, other: Self) {
        self.low += other.low;
        self.high += other.high;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, KernelType)]
#[repr(C)]
struct Mixed {
    wide: i64,
    pairs: [Pair<f32>; 2],
    half: f16,
    short: i16,
    bytes: [i8; 4],
}

#[helper]
fn mixed(previous: &[Mixed], i: usize) -> Mixed {
    let mut it = previous[(i + 1) % previous.len()];
    it.wide -= previous[i].short as i64;
    it.pairs[i % 2].high = previous[i].pairs[1].low;
    it.bytes[i % 4] = -previous[i].bytes[3];
    it.half *= it.half;
    it
}

#[kernel]
fn mix(at: Thread, from: &[&[Mixed]], whole: Out<Mixed>, parts: &mut View<Mixed>) {
    let i = at.index();
    if i < whole.len() {
        whole[i] = mixed(from[0], i);
        // Two threads write different fields of each element.
        parts[[0, i]].short = from[0][i].short - 1;
        parts[[0, (i + 1) % whole.len()]].pairs[i % 2].widen(from[0][i].wide as f32);
    }
}

fn fields_of_each_size_are_read_and_written_alone(device: &Device) -> Result<()> {
    let values = Vec::from_iter((0..70).map(|i: i16| Mixed {
        wide: -(i64::from(i) << 35) - 3,
        pairs: [1.0, -2.5].map(|it| Pair { low: it * f32::from(i), high: it }),
        half: f16::from_f32(f32::from(i) / 3.0),
        short: -100 * i,
        bytes: [1, -2, 3, i as i8 - 30],
    }));
    let (from, mut parts) = (device.upload(&values)?, device.upload(&values)?);
    let mut whole = device.zeros(70)?;
    run_once(device, || mix([&*from], &mut whole, &mut parts.view_mut([1, 70])).over(70))?;
    let (mut all, mut changed) = (Vec::new(), values.clone());
    for (i, it) in values.iter().enumerate() {
        let mut next = values[(i + 1) % 70];
        next.wide -= i64::from(it.short);
        (next.pairs[i % 2].high, next.bytes[i % 4]) = (it.pairs[1].low, -it.bytes[3]);
        all.push(Mixed { half: next.half * next.half, ..next });
        changed[i].short -= 1;
        changed[(i + 1) % 70].pairs[i % 2].high += it.wide as f32;
    }
    assert_same("whole", &whole.to_vec()?, &all);
    assert_same("parts", &parts.to_vec()?, &changed);
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, KernelType)]
enum Scheme {
    Keep,
    Scale = -4,
}

/// It has padding, and fields of every kind.
#[derive(Clone, Copy, Debug, PartialEq, KernelType)]
struct Settings {
    is_on: bool,
    len: usize,
    scheme: Scheme,
    limits: Option<Pair<f32>>,
    taps: [i16; 3],
    pairs: [Pair<u8>; 2],
    last: (u8, f32),
}

#[kernel]
fn configured(at: Thread, settings: Settings, scheme: Scheme, all: [Pair<f32>; 2], y: &mut [f32]) {
    let (i, Settings { is_on, len, last: (shift, factor), .. }) = (at.index(), settings);
    if is_on && i < len {
        y[i] += (settings.taps[i % 3] + (settings.pairs[i % 2].high + shift) as i16) as f32;
        if settings.scheme == scheme {
            y[i] = y[i] * factor + all[i % 2].low;
        }
        if let Some(Pair { low, high }) = settings.limits {
            y[i] = y[i].clamp(low, high);
        }
    }
}

fn a_struct_is_an_argument_or_a_param(device: &Device) -> Result<()> {
    let pairs = [Pair { low: 1, high: 2 }, Pair { low: 3, high: 4 }];
    let first = Settings {
        is_on: true,
        len: 50,
        scheme: Scheme::Scale,
        limits: None,
        taps: [1, -2, 3],
        pairs,
        last: (5, 0.5),
    };
    let second =
        Settings { len: 33, limits: Some(Pair { low: 4.0, high: 11.0 }), last: (1, 2.0), ..first };
    let third = Settings { scheme: Scheme::Keep, taps: [9, 8, 7], ..first };
    let all = [Pair { low: 0.25, high: 0.0 }, Pair { low: -1.0, high: 0.0 }];
    let step = |y: &mut [f32], it: Settings| {
        for (i, y) in y.iter_mut().enumerate().take(it.len) {
            *y += f32::from(it.taps[i % 3] + i16::from(it.pairs[i % 2].high + it.last.0));
            *y = if it.scheme == Scheme::Scale { *y * it.last.1 + all[i % 2].low } else { *y };
            *y = it.limits.map_or(*y, |it| y.clamp(it.low, it.high));
        }
    };
    let (mut y, mut expected, param) = (device.zeros(64)?, [0.0; 64], Param::new(first));
    let mut record = |fixed| {
        for _ in 0..5 {
            configured(&param, Scheme::Scale, all, &mut y).over(64);
            configured(fixed, Scheme::Scale, all, &mut y).over(64);
        }
    };
    let mut executable = device.compile(|| record(third))?;
    for (varying, fixed) in [(first, third), (second, third), (third, second), (second, first)] {
        param.set(varying);
        assert_eq!(param.get(), varying);
        executable.update(|| record(fixed))?;
        executable.run()?.wait()?;
        [varying, fixed].repeat(5).into_iter().for_each(|it| step(&mut expected, it));
    }
    assert_same("y", &y.to_vec()?, &expected);
    Ok(())
}

#[kernel(block = N)]
fn weigh<T: Number, const N: usize>(at: Thread, by: T, x: &[Pair<T>], total: Sum<T>, most: Max<T>) {
    if let Some(it) = x.get(at.index()) {
        total.add(by * (it.high - it.low) + T::cast(N));
        most.add(it.high);
    }
}

#[kernel]
fn reverse<T>(at: Thread, x: &[T], y: Out<T>)
where
    T: KernelElement,
{
    if at.index() < y.len() {
        y[at.index()] = x[x.len() - 1 - at.index()];
    }
}

#[kernel]
fn halve<F: Float>(at: Thread, y: &mut [F]) {
    if at.index() == 0 {
        y.atomic_add(0, F::cast(0.5) * F::from_f64(3.0) + F::ONE.sqrt());
    }
}

fn one_kernel_serves_several_types(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device) -> Result<[T; 2]> {
        let pairs =
            Vec::from_iter((0..100).map(|i| Pair { low: T::cast(i), high: T::cast(2 * i) }));
        let (x, mut y) = (device.upload(&pairs)?, device.zeros(100)?);
        let (mut total, mut most) = (device.zeros(1)?, device.zeros(1)?);
        run_once(device, || {
            reverse(&x, &mut y).over(100);
            weigh::<T, 32>(T::cast(2), &y[..99], &mut total, &mut most).over(99);
        })?;
        Ok([total.to_vec()?[0], most.to_vec()?[0]])
    }
    assert_eq!(check::<f32>(device)?, [13_068.0, 198.0]);
    assert_eq!(check::<u16>(device)?, [13_068, 198]);
    let mut y = device.upload(&[1.0_f32])?;
    run_once(device, || halve(&mut y).over(1))?;
    assert_eq!(y.to_vec()?, [3.5]);
    let source = halve::opencl_source::<f32>();
    assert!(!source.contains("double"), "{source}");
    Ok(())
}

#[helper]
fn subtract(part: &mut [i32], amount: i32) {
    part.iter_mut().for_each(|it| *it -= amount);
}

#[kernel]
fn normalise(at: Thread, from: &View<i32, 3>, to: &mut View<i32>, flat: Out<i32>) {
    let i = at.index();
    if i < to.rows() {
        let row = to.row_mut(i);
        for (to, from) in row.iter_mut().zip(from.row([1, i])) {
            *to += from;
        }
        subtract(&mut row[1..], row[0]);
        row.swap(0, 1);
        let own = &mut flat[2 * i..][..2];
        own.fill(to.row(i).iter().sum());
    }
}

fn rows_and_parts_are_written(device: &Device) -> Result<()> {
    let from = device.upload(&Vec::from_iter((0..16).map(|it| it * it)))?;
    let (mut to, mut flat) = (device.upload(&[1, 2, 3, -9, 4, 5, 6, -9])?, device.zeros(4)?);
    run_once(device, || {
        let mut whole = to.view_mut([2, 4]);
        normalise(&from.view([2, 2, 4]), &mut whole.part_mut((.., ..3)), &mut flat).over(2);
    })?;
    assert_eq!(to.to_vec()?, [18, 65, 38, -9, 26, 148, 54, -9]);
    assert_eq!(flat.to_vec()?, [121, 121, 228, 228]);
    Ok(())
}

#[helper]
fn drain(pair: &mut Pair<u32>, counts: &mut [u32]) -> Pair<u32> {
    while pair.high > 100 {
        pair.high -= 100;
        counts[0] += 1;
    }
    Pair { low: counts[0], high: 7 }
}

#[kernel(block = 8)]
fn stage(block: Block, x: &mut [Pair<u32>], counts: &mut [u32]) {
    let mut tile = block.shared([Pair { low: 1, high: 2 }; 8]);
    let mut own = block.per_thread(Pair { low: 0, high: 0 });
    block.threads(|t| {
        own[t] = x[t.local()];
        tile[t.local()] += own[t];
        own[t].widen(10);
    });
    let mut first = x[7];
    let found = drain(&mut first, counts);
    x[8] += found;
    let old = x[8].widen(first.high);
    block.threads(|t| {
        let low = tile[..t.local()].iter().map(|it| it.low).sum::<u32>();
        x[t.local()] = Pair { low, high: own[t].high + first.high + old.low + old.high };
    });
}

fn a_block_shares_and_changes_structs(device: &Device) -> Result<()> {
    let values = Vec::from_iter((0..9).map(|i| Pair { low: i, high: 50 * i }));
    let (mut x, mut counts) = (device.upload(&values)?, device.zeros(1)?);
    run_once(device, || stage(&mut x, &mut counts).grid(1))?;
    let mut expected = Vec::from_iter(
        (0..8).map(|i| Pair { low: i * (i + 1) / 2, high: 50 * i + 10 + 50 + 11 + 407 }),
    );
    expected.push(Pair { low: 11, high: 457 });
    assert_same("x", &x.to_vec()?, &expected);
    Ok(())
}

#[derive(Clone, Copy, Debug, Default, PartialEq, KernelType)]
#[repr(C)]
struct Particle {
    motion: Pair<f32>,
    bounces: u32,
}

#[derive(Clone, Copy, KernelType)]
struct Grid {
    side: usize,
    rate: f32,
}

#[kernel]
fn push<F: Float>(at: Thread, step: F, from: &[Pair<F>], to: Out<Pair<F>>) {
    if let Some(&Pair { low, high }) = from.get(at.index()) {
        to[at.index()] = Pair { low: low + step * high, high };
    }
}

#[kernel]
fn bounce(at: Thread, moved: &[Pair<f32>], particles: &mut [Particle]) {
    let Some(it) = particles.get_mut(at.index()) else { return };
    it.motion += moved[at.index()];
    it.bounces += (it.motion.low > 30.0) as u32;
}

#[kernel]
fn smooth(at: Thread, grid: Grid, from: &[Pair<f32>], to: &mut [Pair<f32>]) {
    let (i, j, Grid { side, rate }) = (at.y(), at.x(), grid);
    if (1..side - 1).contains(&i) && (1..side - 1).contains(&j) {
        let cell = |i: usize, j: usize| from[i * side + j];
        let around = [(0, 1), (2, 1), (1, 0), (1, 2)]
            .iter()
            .map(|(y, x)| cell(i + y - 1, j + x - 1).low)
            .sum::<f32>();
        to[i * side + j] = Pair { low: cell(i, j).high + rate * around, high: cell(i, j).low };
    }
}

fn structs_fuse_and_tile_with_the_bits_of_a_serial_run(device: &Device) -> Result<()> {
    const SIDE: usize = 150;
    let values =
        Vec::from_iter((0..SIDE * SIDE).map(|i| Pair { low: (i % 61) as f32 / 3.0, high: 0.1 }));
    let run = |fusion| -> Result<_> {
        device.set_fusion(fusion);
        let (mut x, mut y) = (device.upload(&values)?, device.upload(&values)?);
        let (mut particles, grid) = (device.zeros(x.len())?, Grid { side: SIDE, rate: 0.2 });
        let mut stencil = device.compile(|| {
            for _ in 0..4 {
                smooth(grid, &x, &mut y).over([SIDE, SIDE]);
                smooth(grid, &y, &mut x).over([SIDE, SIDE]);
            }
        })?;
        let mut chain = device.compile(|| {
            let mut moved = scratch(x.len());
            push(0.5, &x, &mut moved).over(x.len());
            bounce(&moved, &mut particles).over(x.len());
        })?;
        stencil.run()?;
        chain.run()?;
        let plans = [stencil.plan().to_string(), chain.plan().to_string()];
        Ok((x.to_vec()?, particles.to_vec()?, plans))
    };
    let (serial, fused) = (run(Fusion::OFF)?, run(Fusion::AUTO)?);
    assert_same("the field", &fused.0, &serial.0);
    assert_same("the particles", &fused.1, &serial.1);
    assert!(!serial.2[1].contains("fill"), "{}", serial.2[1]);
    if device.kind() != kernweave::DeviceKind::Host {
        let [stencil, chain] = fused.2;
        assert!(stencil.contains("tiles") && chain.contains("push+bounce"), "{stencil}\n{chain}");
    }
    Ok(())
}

#[kernel]
fn namesakes(at: Thread, starts: &[usize], other: &mut [i32], marked: &mut [i32]) {
    let i = at.index();
    let mark = |place: &mut i32| {
        let row = &mut other[starts[i]..];
        *place = row.len() as i32;
    };
    let row = &mut marked[..];
    if i < row.len() {
        mark(&mut row[i]);
    }
}

fn a_closures_slice_does_not_take_the_place_of_its_callers(device: &Device) -> Result<()> {
    let starts = device.upload(&Vec::from_iter(0..64))?;
    let (mut other, mut marked) = (device.zeros(64)?, device.zeros(64)?);
    run_once(device, || namesakes(&starts, &mut other, &mut marked).over(64))?;
    assert_eq!(marked.to_vec()?, Vec::from_iter((1..=64).rev()));
    assert_eq!(other.to_vec()?, [0; 64]);
    Ok(())
}
