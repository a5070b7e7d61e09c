//! Sums, scans and broadcasts over a warp.

use kernweave::prelude::*;
use kernweave::{CompileOptions, DeviceKind, Error, Fusion, Number, Result};

use crate::harness::{assert_same, noise, run_once};

on_every_back_end!(
    integers_of_every_width_wrap,
    floats_are_added_in_one_order,
    doubles_are_added_in_one_order,
    all_lanes_get_the_same_zero,
    threads_know_their_warps_and_lanes,
    loops_and_early_returns_keep_a_warp_together,
    a_lane_that_some_warp_lacks_is_a_failure,
    fused_warps_keep_their_bits,
    a_failure_that_spreads_through_a_warp_names_its_own_task,
    independent_tasks_keep_their_warps_in_a_shared_launch,
);
compiles_under_nvrtc!(
    every_operation<i16, 7, 10>,
    locate,
    compact,
    spread,
    centre<64>,
    shift,
    share_quotients,
    look_up
);

const WARP: usize = 32;

#[kernel(block = [WIDTH, HEIGHT])]
fn every_operation<T: Number, const WIDTH: usize, const HEIGHT: usize>(
    block: Block,
    lane: usize,
    x: &[T],
    y: &mut [[T; 6]],
) {
    let first = block.index() * block.size();
    let sum = block.warp_sum(|t| x[first + t.local()]);
    let least = block.warp_min(|t| x[first + t.local()]);
    let most = block.warp_max(|t| x[first + t.local()]);
    let up_to = block.warp_prefix_sum(|t| x[first + t.local()]);
    let before = block.warp_exclusive_prefix_sum(|t| x[first + t.local()]);
    let chosen: T = block.warp_broadcast(lane, |t| x[first + t.local()]);
    block.threads(|t| {
        y[first + t.local()] = [sum[t], least[t], most[t], up_to[t], before[t], chosen[t]]
    });
}

/// Combines the even and the odd lanes apart, and then the two.
fn tree<T: Copy>(lanes: &[T], combine: fn(T, T) -> T) -> T {
    let half = |first| tree(&Vec::from_iter(lanes.iter().copied().skip(first).step_by(2)), combine);
    if let [only] = lanes { *only } else { combine(half(0), half(1)) }
}

/// Adds neighbours in pairs from the end, and then those sums likewise.
fn prefix_sum<T: Number>(lanes: &[T], add: fn(T, T) -> T) -> T {
    let pair = |it: &[T]| it.iter().copied().reduce(add).unwrap();
    match lanes {
        [] => lanes.iter().copied().sum(),
        [only] => *only,
        _ => prefix_sum(&Vec::from_iter(lanes.rchunks(2).map(pair).rev()), add),
    }
}

/// It leaves out the `values` beyond the last whole block.
fn check<T: Number, const WIDTH: usize, const HEIGHT: usize>(
    device: &Device,
    values: &[T],
    [add, min, max]: [fn(T, T) -> T; 3],
) -> Result<()> {
    let size = WIDTH * HEIGHT;
    let (values, lane) = (&values[..values.len() / size * size], (size - 1) % WARP);
    let (x, mut y) = (device.upload(values)?, device.zeros(values.len())?);
    run_once(device, || {
        every_operation::<T, WIDTH, HEIGHT>(lane, &x, &mut y).grid(values.len() / size)
    })?;
    let warps = values.chunks(size).flat_map(|block| block.chunks(WARP));
    let expected = warps.flat_map(|warp| {
        let [sum, least, most] = [add, min, max].map(|combine| tree(warp, combine));
        let up_to = move |end| prefix_sum(&warp[..end], add);
        (0..warp.len()).map(move |own| [sum, least, most, up_to(own + 1), up_to(own), warp[lane]])
    });
    // Text tells the zeros apart, and takes all NaNs for one.
    let [found, expected] = [y.to_vec()?, expected.collect()]
        .map(|all| Vec::from_iter(all.iter().map(|it| format!("{it:?}"))));
    assert_same(
        &format!("{} in {WIDTH} × {HEIGHT}", std::any::type_name::<T>()),
        &found,
        &expected,
    );
    Ok(())
}

fn integers_of_every_width_wrap(device: &Device) -> Result<()> {
    macro_rules! check {
        ($($ty:ty: $width:literal x $height:literal),*) => {$(
            let edges = [<$ty>::MIN, <$ty>::MAX, 0, !0].into_iter().flat_map(|it| [it; 70]);
            let values = Vec::from_iter(edges.chain(noise(2000).map(|bits| bits as $ty)));
            check::<$ty, $width, $height>(device, &values, [<$ty>::wrapping_add, Ord::min, Ord::max])?;
        )*};
    }
    check!(u8: 3 x 1, i8: 33 x 1, u16: 1 x 1, i16: 7 x 10, u32: 16 x 16, i32: 31 x 1, u64: 32 x 1, i64: 9 x 7);
    Ok(())
}

/// Their sums depend on the order. No warp has zeros of both signs, of which `min` may choose either.
fn floats() -> Vec<f64> {
    let mixed =
        noise(1000).map(|bits| ((bits >> 11) as f64 / 9e15 - 0.5) * f64::from(1 << (bits % 20)));
    let mut all =
        Vec::from_iter([-0.0, f64::NAN, 1e-42].into_iter().flat_map(|it| [it; 70]).chain(mixed));
    (all[300], all[400], all[401], all[500]) =
        (f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::INFINITY);
    all
}

fn floats_are_added_in_one_order(device: &Device) -> Result<()> {
    let values = Vec::from_iter(floats().into_iter().map(|it| it as f32));
    check::<f32, 64, 1>(device, &values, [|a, b| a + b, f32::min, f32::max])?;
    check::<f32, 5, 9>(device, &values, [|a, b| a + b, f32::min, f32::max])
}

fn doubles_are_added_in_one_order(device: &Device) -> Result<()> {
    check::<f64, 53, 1>(device, &floats(), [|a, b| a + b, f64::min, f64::max])
}

#[kernel]
fn locate(at: Thread, y: Out<[usize; 3]>) {
    y[at.index()] = [at.local(), at.warp(), at.lane()];
}

fn threads_know_their_warps_and_lanes(device: &Device) -> Result<()> {
    let mut y = device.zeros(2 * 70)?;
    run_once(device, || locate(&mut y).block([7, 5, 2]).grid([1, 1, 2]))?;
    let expected = (0..2 * 70).map(|i| [i % 70, i % 70 / WARP, i % 70 % WARP]);
    assert_same("the places", &y.to_vec()?, &Vec::from_iter(expected));
    Ok(())
}

/// Each warp moves the odd numbers of its row to the front, 32 at a time.
#[kernel(block = 2 * WARP)]
fn compact(block: Block, width: usize, x: &[u32], y: &mut [u32]) {
    if block.index() == 1 {
        return;
    }
    let mut kept = block.per_thread(0);
    for start in (0..width).step_by(WARP) {
        let mut own = block.per_thread(0);
        let before = block.warp_exclusive_prefix_sum(|t| {
            if start + t.lane() >= width {
                return 0;
            }
            own[t] = x[(2 * block.index() + t.warp()) * width + start + t.lane()];
            own[t] as usize % 2
        });
        let mut count = block.warp_broadcast(WARP - 1, |t| before[t] + own[t] as usize % 2);
        block.threads(|t| {
            if own[t] % 2 == 1 {
                y[(2 * block.index() + t.warp()) * width + kept[t] + before[t]] = own[t];
            }
            count[t] += kept[t];
            kept[t] = count[t];
        });
    }
}

fn loops_and_early_returns_keep_a_warp_together(device: &Device) -> Result<()> {
    const WIDTH: usize = 150;
    let values = Vec::from_iter(noise(8 * WIDTH).map(|bits| (bits >> 32) as u32));
    let (x, mut y) = (device.upload(&values)?, device.zeros(values.len())?);
    run_once(device, || compact(WIDTH, &x, &mut y).grid(4))?;
    let expected = values.chunks(WIDTH).enumerate().flat_map(|(row, values)| {
        let odd = values.iter().copied().filter(move |it| it % 2 == 1 && row / 2 != 1);
        odd.chain(std::iter::repeat(0)).take(WIDTH)
    });
    assert_same("the rows", &y.to_vec()?, &Vec::from_iter(expected));
    Ok(())
}

#[kernel(block = WARP + 5)]
fn spread(block: Block, lane: usize, y: Out<usize>) {
    let chosen = block.warp_broadcast(lane, |t| t.local());
    block.threads(|t| y[t.index()] = chosen[t]);
}

fn a_lane_that_some_warp_lacks_is_a_failure(device: &Device) -> Result<()> {
    let mut y = device.zeros(WARP + 5)?;
    for lane in [5, WARP, 1 << 32, usize::MAX] {
        let error = run_once(device, || spread(lane, &mut y).grid(1)).unwrap_err();
        assert!(matches!(error, Error::KernelFailed { .. }), "{error}");
        assert!(
            error.to_string().contains("a warp has no such lane in `warp_broadcast(lane"),
            "{error}"
        );
    }
    run_once(device, || spread(4, &mut y).grid(1))?;
    assert_eq!(y.to_vec()?, [&[4; WARP][..], &[WARP + 4; 5]].concat());
    Ok(())
}

#[kernel(block = N)]
fn centre<const N: usize>(block: Block, x: &[f32], y: Out<f32>) {
    let sum = block.warp_sum(|t| x[t.index()]);
    let up_to = block.warp_prefix_sum(|t| x[t.index()] - sum[t] / 32.0);
    block.threads(|t| y[t.index()] = up_to[t] / 4.0);
}

#[kernel]
fn shift(at: Thread, by: usize, x: &[f32], y: Out<f32>) {
    if at.index() + by < y.len() {
        y[at.index()] = x[at.index() + by];
    }
}

/// Runs `body` with this `fusion` and with none, and returns the counts of the fused plan's launches and tasks.
fn compare(
    device: &Device,
    fusion: Fusion,
    len: usize,
    body: impl Fn(&mut Slice<f32>),
) -> Result<[usize; 2]> {
    let values = Vec::from_iter(noise(len).map(|bits| (bits % 2001) as f32 / 997.0));
    let run = |device: &Device, fusion| -> Result<_> {
        let mut y = device.upload(&values)?;
        let mut exe =
            device.compile_with(CompileOptions::default().fusion(fusion), || body(&mut y))?;
        exe.run()?;
        Ok((Vec::from_iter(y.to_vec()?.into_iter().map(f32::to_bits)), exe.plan().counts()))
    };
    let ((found, counts), (expected, _)) =
        (run(device, fusion)?, run(&Device::host()?, Fusion::OFF)?);
    assert_same("the bits", &found, &expected);
    Ok([counts.launches, counts.tasks])
}

fn fused_warps_keep_their_bits(device: &Device) -> Result<()> {
    fn steps<const N: usize>(by: usize, y: &mut Slice<f32>) {
        for _ in 0..3 {
            let (len, mut centred) = (y.len(), scratch(y.len()));
            centre::<N>(y, &mut centred).over(len);
            shift(by, &centred, y).over(len);
        }
    }
    let launches = |fused| if device.kind() == DeviceKind::Host { [6, 6] } else { [fused, 6] };
    let (vertical, one_block) = ("vertical".parse()?, Fusion::AUTO);
    assert_eq!(compare(device, vertical, 40 * 90, |y| steps::<40>(0, y))?, launches(1));
    assert_eq!(compare(device, one_block, 64 * 3, |y| steps::<64>(1, y))?, launches(1));
    // In one block, these warps would straddle those of the hardware.
    compare(device, one_block, 40 * 3, |y| steps::<40>(1, y)).map(drop)
}

#[kernel(block = WARP)]
fn share_quotients(block: Block, divisors: &[u32], y: Out<u32>) {
    let first = block.warp_broadcast(WARP - 1, |t| 7 / divisors[t.index()]);
    block.threads(|t| y[t.index()] = first[t]);
}

#[kernel]
fn look_up(at: Thread, indices: &[u32], y: Out<u32>) {
    if at.index() < y.len() {
        y[at.index()] = [1, 2][indices[at.index()] as usize];
    }
}

fn a_failure_that_spreads_through_a_warp_names_its_own_task(device: &Device) -> Result<()> {
    let divisors = device
        .upload(&Vec::from_iter((0..WARP).map(|lane| if lane < WARP - 1 { 7 } else { 0 })))?;
    let mut y = device.zeros(WARP)?;
    let mut exe = device.compile(|| {
        let mut indices = scratch(WARP);
        share_quotients(&divisors, &mut indices).grid(1);
        look_up(&indices, &mut y).over(WARP);
    })?;
    assert_eq!(exe.plan().fused_kernels().is_empty(), device.kind() == DeviceKind::Host);
    let error = exe.run().and_then(|run| run.wait()).unwrap_err();
    assert!(error.to_string().contains("the divisor is zero"), "{error}");
    Ok(())
}

fn independent_tasks_keep_their_warps_in_a_shared_launch(device: &Device) -> Result<()> {
    for fusion in ["levels", "bands"] {
        let [launches, tasks] = compare(device, fusion.parse()?, 24 * 640, |y| {
            for (number, part) in y.chunks_mut(640).enumerate() {
                let (from, to) = part.split_at_mut(320);
                let step = if number % 3 == 0 { centre::<40> } else { centre::<64> };
                step(from, to).over(320);
                step(to, from).over(320);
            }
        })?;
        assert_eq!(launches < tasks, device.kind() == DeviceKind::Cuda, "{fusion}");
    }
    Ok(())
}

fn all_lanes_get_the_same_zero(device: &Device) -> Result<()> {
    let (x, mut y) = (device.upload(&[0.0_f32, -0.0].repeat(WARP / 2))?, device.zeros(WARP)?);
    run_once(device, || every_operation::<f32, WARP, 1>(0, &x, &mut y).grid(1))?;
    let extremes = Vec::from_iter(y.to_vec()?.iter().map(|it| [it[1].to_bits(), it[2].to_bits()]));
    assert_eq!(extremes, [extremes[0]; WARP]);
    Ok(())
}
