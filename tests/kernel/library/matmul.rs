//! The matrix product, by each of its methods.

use kernweave::prelude::*;
use kernweave::{
    CompileOptions, DeviceKind, Error, Factor, Fusion, Graph, Plan, Result, Simulator, Target,
    ViewRef, matmul,
};

use crate::harness::{assert_same, noise, run_once};

on_every_back_end!(
    products_of_f32_are_exact,
    products_of_f64_are_exact,
    the_method_follows_the_shapes,
    empty_sizes_write_zeros_or_nothing,
    scratch_needs_no_fill,
    wrong_arguments_fail_the_recording,
    an_update_changes_buffers_shapes_and_methods,
    a_queue_orders_products,
    loops_and_branches_hold_products,
    fusion_changes_no_bit,
    f32_keeps_its_precision,
);

compiles_under_nvrtc!(rectify);

/// Sizes are `[m, n, k]`.
type Sizes = [usize; 3];

/// Each pair lies on the two sides of a threshold in `src/library/matmul`.
const AROUND_HOST_WORK: [Sizes; 2] = [[15, 13, 21], [17, 15, 17]];
const AROUND_GPU_DEPTH: [Sizes; 2] = [[3, 5, 191], [3, 5, 193]];
const AROUND_GPU_WORK: [Sizes; 2] = [[159, 157, 161], [165, 159, 161]];

/// These are small or large on every device.
const SMALL: Sizes = [7, 9, 11];
const LARGE: Sizes = [67, 35, 1031];

const TRANSPOSES: [[bool; 2]; 4] = [[false, false], [false, true], [true, false], [true, true]];

/// Small whole numbers, so that every order of summation is exact.
fn whole_numbers<F: Float>(len: usize, skipped: usize) -> Vec<F> {
    noise(len + skipped).skip(skipped).map(|bits| F::cast((bits >> 61) as i32 - 4)).collect()
}

/// A matrix that is a box within a buffer, with the host's copy of that.
struct Matrix<F: 'static> {
    whole: Shaped<F>,
    values: Vec<F>,
    margin: usize,
    is_transposed: bool,
}

impl<F: Float> Matrix<F> {
    fn new(
        device: &Device,
        mut shape: [usize; 2],
        margin: usize,
        is_transposed: bool,
    ) -> Result<Self> {
        shape.rotate_left(is_transposed.into());
        let shape = shape.map(|len| len + 2 * margin);
        let values = whole_numbers(shape[0] * shape[1], shape[0]);
        Ok(Self { whole: device.upload(&values)?.shaped(shape), values, margin, is_transposed })
    }

    fn ranges(&self) -> (std::ops::Range<usize>, std::ops::Range<usize>) {
        self.whole.shape().map(|len| self.margin..len - self.margin).into()
    }

    fn view(&self) -> ViewRef<'_, F> {
        self.whole.part(self.ranges())
    }

    fn index(&self, i: usize, j: usize) -> usize {
        let (row, column) = if self.is_transposed { (j, i) } else { (i, j) };
        (row + self.margin) * self.whole.columns() + column + self.margin
    }
}

fn factor<F>(view: &View<F>, is_transposed: bool) -> Factor<'_, F> {
    if is_transposed { view.t() } else { view.into() }
}

struct Product<F: 'static> {
    sizes: Sizes,
    a: Matrix<F>,
    b: Matrix<F>,
    c: Matrix<F>,
}

impl<F: Float> Product<F> {
    fn new(device: &Device, sizes: Sizes, transposes: [bool; 2], is_pitched: bool) -> Result<Self> {
        let ([m, n, k], margin) = (sizes, usize::from(is_pitched));
        Ok(Self {
            sizes,
            a: Matrix::new(device, [m, k], margin, transposes[0])?,
            b: Matrix::new(device, [k, n], 2 * margin, transposes[1])?,
            c: Matrix::new(device, [m, n], 3 * margin, false)?,
        })
    }

    fn dense(device: &Device, sizes: Sizes) -> Result<Self> {
        Self::new(device, sizes, [false; 2], false)
    }

    fn record(&mut self) {
        let Self { a, b, c, .. } = self;
        let ranges = c.ranges();
        matmul(
            factor(&a.view(), a.is_transposed),
            factor(&b.view(), b.is_transposed),
            &mut c.whole.part_mut(ranges),
        );
    }

    /// All of the output's buffer, whose margin must stay as it was.
    fn expected(&self) -> Vec<F> {
        let Self { sizes: [m, n, k], a, b, c } = self;
        let mut expected = c.values.clone();
        for (i, j) in (0..*m).flat_map(|i| (0..*n).map(move |j| (i, j))) {
            let term = |l| a.values[a.index(i, l)] * b.values[b.index(l, j)];
            expected[c.index(i, j)] = (0..*k).map(term).sum();
        }
        expected
    }

    fn check(&self) -> Result<()> {
        let Self { sizes, a, b, c } = self;
        let what = format!("{sizes:?}, transposes {:?}", [a.is_transposed, b.is_transposed]);
        assert_same(&what, &c.whole.flat().to_vec()?, &self.expected());
        Ok(())
    }
}

fn products_are_exact<F: Float>(device: &Device) -> Result<()> {
    let lines = [[1, 1, 1], [1, 1, 5001], [1, 37, 301], [37, 1, 301], [2051, 2049, 1]];
    let all =
        [AROUND_HOST_WORK, AROUND_GPU_DEPTH, AROUND_GPU_WORK].concat().into_iter().chain(lines);
    for (number, sizes) in all.enumerate() {
        let is_slow = sizes.iter().product::<usize>() > 1 << 20;
        for (turn, transposes) in TRANSPOSES.into_iter().enumerate() {
            for is_pitched in [false, true] {
                if !is_slow || (number + turn) % 2 == usize::from(is_pitched) {
                    let mut product = Product::<F>::new(device, sizes, transposes, is_pitched)?;
                    device.run(|| product.record())?.wait()?;
                    product.check()?;
                }
            }
        }
    }
    Ok(())
}

fn products_of_f32_are_exact(device: &Device) -> Result<()> {
    products_are_exact::<f32>(device)
}

fn products_of_f64_are_exact(device: &Device) -> Result<()> {
    products_are_exact::<f64>(device)
}

fn large_method(device: &Device) -> &'static str {
    match device.kind() {
        DeviceKind::Cuda => "matmul (cuBLAS)",
        DeviceKind::LevelZero => "matmul (tiled: no BLAS is used on this device)",
        _ => "matmul (matrixmultiply)",
    }
}

#[track_caller]
fn assert_method(device: &Device, executable: &Executable, is_large: bool) {
    let plan = executable.plan().to_string();
    let is_right =
        if is_large { plan.contains(large_method(device)) } else { !plan.contains("matmul (") };
    assert!(is_right && plan.contains("matmul"), "{plan}");
}

fn the_method_follows_the_shapes(device: &Device) -> Result<()> {
    let pairs = match device.kind() {
        DeviceKind::Host => &[AROUND_HOST_WORK][..],
        _ => &[AROUND_GPU_DEPTH, AROUND_GPU_WORK],
    };
    for (sizes, is_large) in pairs.iter().flat_map(|pair| pair.iter().zip([false, true])) {
        let mut product = Product::<f32>::new(device, *sizes, [true, false], true)?;
        let mut executable = device.compile(|| product.record())?;
        assert_method(device, &executable, is_large);
        executable.run()?;
        product.check()?;
    }
    Ok(())
}

fn empty_sizes_write_zeros_or_nothing(device: &Device) -> Result<()> {
    for sizes in [[301, 203, 0], [0, 5, 5001], [5, 0, 5001], [0, 0, 0]] {
        for (transposes, is_pitched) in TRANSPOSES.into_iter().zip([false, true, true, false]) {
            let mut product = Product::<f32>::new(device, sizes, transposes, is_pitched)?;
            device.run(|| product.record())?.wait()?;
            product.check()?;
        }
    }
    Ok(())
}

fn scratch_needs_no_fill(device: &Device) -> Result<()> {
    for sizes in [SMALL, LARGE, [128, 128, 512], [5, 3, 0]] {
        let mut product = Product::<f32>::dense(device, sizes)?;
        let Product { a, b, c, .. } = &mut product;
        let options = CompileOptions::default().fusion(Fusion::OFF);
        let mut executable = device.compile_with(options, || {
            let (mut left, mut result) =
                (scratch_shaped(a.whole.shape()), scratch_shaped(c.whole.shape()));
            copy(a.whole.flat(), left.flat_mut());
            matmul(&left, &b.whole, &mut result);
            copy(result.flat(), c.whole.flat_mut());
        })?;
        assert!(!executable.plan().to_string().contains("fill"), "{}", executable.plan());
        executable.run()?;
        product.check()?;
    }
    Ok(())
}

fn wrong_arguments_fail_the_recording(device: &Device) -> Result<()> {
    for [m, n, k] in [SMALL, LARGE] {
        let zeros = |shape| device.zeros_shaped::<f32, 2>(shape);
        let (a, b, mut c) = (zeros([m, k])?, zeros([k, n])?, zeros([m, n])?);
        let refusal = |body: &mut dyn FnMut()| device.compile(body).unwrap_err();

        let (error, line) = (refusal(&mut || matmul(&a, b.t(), &mut c)), line!());
        let shapes = format!("shape [{m}, {k}] by one of [{n}, {k}] into one of [{m}, {n}]");
        assert!(error.to_string().contains(&shapes), "{error}");
        assert!(error.to_string().contains(&format!("{}:{line}", file!())), "{error}");
        for error in [
            error,
            refusal(&mut || matmul(&a, &b, &mut c.part_mut((1.., ..)))),
            refusal(&mut || matmul(&a, &b, &mut c.part_mut((.., 1..)))),
            refusal(&mut || matmul(&a, &b.part((1.., ..)), &mut c)),
        ] {
            assert!(matches!(error, Error::ProductMismatch { .. }), "{error}");
        }

        for shape in [[m, k], [usize::MAX, 2]] {
            let error = refusal(&mut || matmul(&a.flat()[1..].view(shape), &b, &mut c));
            assert!(matches!(error, Error::InvalidView { .. }), "{error}");
        }

        // Only the last row of the factor is in the output, and there it is the first.
        let mut both = zeros([2 * m, k])?;
        let error = refusal(&mut || {
            let [a, mut c] = both.parts_mut([(0..m, 0..k), (m - 1..2 * m - 1, 0..n)]);
            matmul(&a, &b, &mut c);
        });
        assert!(matches!(error, Error::OverlappingArguments { .. }), "{error}");

        let foreign = Device::host()?.zeros_shaped([m, k])?;
        let error = refusal(&mut || matmul(&foreign, &b, &mut c));
        assert!(matches!(error, Error::ForeignBuffer { .. }), "{error}");
    }
    Ok(())
}

fn an_update_changes_buffers_shapes_and_methods(device: &Device) -> Result<()> {
    let mut executable = device.compile(|| ())?;
    let square = [257; 3];
    for (sizes, transposes) in [
        (SMALL, [false, false]),
        (SMALL, [false, true]),
        (LARGE, [false, false]),
        (LARGE, [false, false]),
        ([35, 67, 515], [true, false]),
        (square, [false, false]),
        (square, [true, false]),
        ([9, 7, 5], [true, true]),
    ] {
        let mut product = Product::<f32>::new(device, sizes, transposes, false)?;
        executable.update(|| product.record())?;
        assert_method(device, &executable, sizes[2] > SMALL[2]);
        executable.run()?;
        product.check()?;
    }
    Ok(())
}

fn a_queue_orders_products(device: &Device) -> Result<()> {
    let queue = device.queue()?;
    let mut products = Vec::new();
    for sizes in [LARGE, SMALL, LARGE, LARGE, SMALL] {
        let mut product = Product::<f32>::dense(device, sizes)?;
        // The product is right only if it runs between these.
        let kept = device.upload(&product.a.values)?;
        queue.submit(|| fill(product.a.whole.flat_mut(), 0.0))?;
        queue.submit(|| copy(&kept, product.a.whole.flat_mut()))?;
        queue.submit(|| product.record())?;
        queue.submit(|| fill(product.a.whole.flat_mut(), 0.0))?;
        products.push(product);
    }
    products.iter().try_for_each(Product::check)
}

/// Each product moves the columns of `x` on by one.
fn loops_and_branches_hold_products(device: &Device) -> Result<()> {
    for n in [9, 301] {
        let shift = Vec::from_iter((0..n * n).map(|at| f32::from((at / n + 1) % n == at % n)));
        let (shift, values) = (device.upload(&shift)?.shaped([n, n]), whole_numbers(5 * n, 0));
        let (mut x, flag) = (device.upload(&values)?.shaped([5, n]), device.upload(&[1])?);
        let step = |x: &mut Shaped<f32>, shift: Factor<'_, f32>| {
            let mut moved = scratch_shaped(x.shape());
            matmul(&*x, shift, &mut moved);
            copy(moved.flat(), x.flat_mut());
        };
        let mut executable = device.compile(|| {
            repeat(4).each(|| step(&mut x, (&shift).into()));
            when(&flag, || step(&mut x, shift.t())).otherwise(|| step(&mut x, (&shift).into()));
        })?;
        assert_method(device, &executable, n > 9);
        executable.run()?;
        executable.run()?;
        let mut expected = values;
        expected.chunks_mut(n).for_each(|row| row.rotate_right(6));
        assert_same("x", &x.flat().to_vec()?, &expected);
    }
    Ok(())
}

#[kernel]
fn rectify(at: Thread, bias: f32, x: &[f32], y: Out<f32>) {
    let i = at.index();
    if i < y.len() {
        y[i] = (x[i] + bias).max(0.0);
    }
}

/// They lie between -1 and 1, and use all their bits.
fn fractions(len: usize, skipped: usize) -> Vec<f32> {
    noise(len + skipped)
        .skip(skipped)
        .map(|bits| bits.cast_signed() as f32 / i64::MAX as f32)
        .collect()
}

/// Runs a product and an activation, and returns the result's bits and the plan's text.
fn layer(device: &Device, fusion: Fusion, [m, n, k]: Sizes) -> Result<(Vec<u32>, String)> {
    let (a, b) = (device.upload(&fractions(m * k, 0))?, device.upload(&fractions(k * n, 1))?);
    let mut y = device.zeros(m * n)?;
    let mut executable = device.compile_with(CompileOptions::default().fusion(fusion), || {
        let mut x = scratch_shaped([m, n]);
        matmul(&a.view([m, k]), b.view([n, k]).t(), &mut x);
        rectify(0.5, x.flat(), &mut y).over(m * n);
    })?;
    executable.run()?;
    Ok((y.to_vec()?.into_iter().map(f32::to_bits).collect(), executable.plan().to_string()))
}

fn fusion_changes_no_bit(device: &Device) -> Result<()> {
    for sizes in [SMALL, [64; 3], LARGE] {
        let (bits, plan) = layer(device, Fusion::AUTO, sizes)?;
        assert_same("y", &bits, &layer(device, Fusion::OFF, sizes)?.0);
        let fuses = sizes != LARGE && device.kind() != DeviceKind::Host;
        assert_eq!(plan.contains("fused as matmul+rectify"), fuses, "{plan}");
    }
    Ok(())
}

/// TF32 would be wrong by some hundredths.
fn f32_keeps_its_precision(device: &Device) -> Result<()> {
    let [m, n, k] = [128, 128, 512];
    let (left, right) = (fractions(m * k, 0), fractions(k * n, 1));
    let (a, b) = (device.upload(&left)?.shaped([m, k]), device.upload(&right)?.shaped([k, n]));
    let mut c = device.upload(&vec![f32::NAN; m * n])?.shaped([m, n]);
    run_once(device, || matmul(&a, &b, &mut c))?;
    for (at, found) in c.flat().to_vec()?.into_iter().enumerate() {
        let term = |l: usize| f64::from(left[at / n * k + l]) * f64::from(right[l * n + at % n]);
        let expected = (0..k).map(term).sum::<f64>();
        assert!((f64::from(found) - expected).abs() < 2e-4, "[{at}] is {found}, not {expected}");
    }
    Ok(())
}

#[test]
fn the_hosts_threads_share_a_product_and_change_no_bit() -> Result<()> {
    let sizes = [203, 131, 301];
    let (bits, plan) = layer(&Device::host_with_threads(3)?, Fusion::AUTO, sizes)?;
    assert!((0..3).all(|lane| plan.contains(&format!("lane {lane}: #"))), "{plan}");
    assert_same("y", &bits, &layer(&Device::host_with_threads(1)?, Fusion::AUTO, sizes)?.0);
    Ok(())
}

#[test]
fn the_simulator_multiplies_and_leaks_nothing() -> Result<()> {
    let simulator = Simulator::new(1);
    a_queue_orders_products(simulator.device())?;
    loops_and_branches_hold_products(simulator.device())?;
    scratch_needs_no_fill(simulator.device())?;
    let log = simulator.close();
    assert!(log.allocations + log.lanes == 0 && log.misuses.is_empty(), "{log:?}");
    Ok(())
}

#[test]
fn a_graph_without_a_device_has_kernels() -> Result<()> {
    let plan_of = |[m, n, k]: Sizes| {
        let graph = Graph::record(|| {
            let (a, b) = (scratch_shaped::<f64, 2>([m, k]), scratch_shaped([k, n]));
            matmul(&a, &b, &mut scratch_shaped([m, n]));
        });
        graph.map(|graph| Plan::new(graph, &Target::native_graph()).to_string())
    };
    assert!(plan_of(SMALL)?.contains("#2 matmul\n"), "{}", plan_of(SMALL)?);
    for sizes in [LARGE, [1 << 32, 2, 2]] {
        let plan = plan_of(sizes)?;
        assert!(plan.contains("#2 matmul (tiled: recorded without a device)"), "{plan}");
    }
    // The recording around it lends it no device.
    let mut inner = None;
    Device::host()?.compile(|| inner = Some(plan_of(LARGE)))?;
    assert_eq!(inner.unwrap()?, plan_of(LARGE)?);
    Ok(())
}

mod cublas {
    use super::*;

    /// Another test's closing of its cuBLAS waits for the shared context, which would spoil a capture.
    fn device() -> Result<Device> {
        Device::cuda_in_own_context(0)
    }

    mod is_captured_and_outlives_its_device {
        use super::*;

        #[test]
        #[ignore = "needs a CUDA GPU"]
        fn cuda() -> Result<()> {
            let device = device()?;
            let mut product = Product::<f32>::dense(&device, LARGE)?;
            let mut executable = device.compile(|| {
                product.record();
                repeat(2).each(|| product.record());
            })?;
            assert_method(&device, &executable, true);
            assert!(
                !executable.plan().to_string().contains("by the host"),
                "{}",
                executable.plan()
            );
            drop(device);
            executable.run()?;
            drop(executable);
            product.check()
        }
    }

    mod leaves_sizes_beyond_its_int_to_the_tiled_kernel {
        use super::*;

        #[test]
        #[ignore = "needs a CUDA GPU with 17 GiB"]
        fn cuda() -> Result<()> {
            let (device, m) = (device()?, (1 << 31) + 3);
            let (mut a, mut c) = (device.zeros_shaped([m, 1])?, device.zeros_shaped([m, 1])?);
            let b = device.upload(&[3.0f32])?.shaped([1, 1]);
            let mut executable = device.compile(|| {
                fill(&mut a.flat_mut()[m - 2..], 2.0);
                matmul(&a, &b, &mut c);
            })?;
            let plan = executable.plan().to_string();
            assert!(plan.contains("tiled: a size is too large for cuBLAS"), "{plan}");
            executable.run()?;
            assert_eq!(c.flat()[m - 3..].to_vec()?, [0.0, 6.0, 6.0]);
            Ok(())
        }
    }
}
