//! What the `.cu` files of real programs have: headers, C++ names, grid barriers and variables.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use kernweave::prelude::*;
use kernweave::{Arg, CompileOptions, CudaCode, Error, Fusion, Parameter, Result, Update};
use tracing::span::{Attributes, Id};
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry};

use super::cuda::cubin;
use super::{assert_does_not_build, assert_edits_are_seen, declare, run_thrice};
use crate::harness::{Open, assert_mentions, assert_same};

conformance! {
    on [cuda],
    standard_headers_give_what_they_do_under_nvcc,
    a_new_kernel_has_the_code_of_an_edited_header,
    ptx_of_a_newer_version_than_the_drivers_runs,
    a_cpp_name_is_found_in_ptx_and_cubins_or_the_candidates_are_listed,
    a_grid_barrier_works_wherever_a_kernel_runs,
    a_cooperative_grid_that_does_not_fit_is_refused,
    a_kernel_that_only_asks_for_its_place_in_the_grid_is_not_cooperative,
    a_constant_is_ordered_between_its_writers_and_readers,
    a_device_variable_is_a_buffer_of_its_own_module,
    a_variable_that_cannot_be_a_buffer_is_refused,
}
// A thread with no subscriber could switch the spans off for all.
conformance!(on [cuda], alone: a_kernel_with_a_cpp_name_is_compiled_once);

fn standard_headers_give_what_they_do_under_nvcc(open: Open) -> Result<()> {
    let code = CudaCode::source(include_str!("standard_headers.cu"), &[]).entry("use_headers");
    let (device, kernel) = (open(), declare(code, [Parameter::read_write::<f64>("x")]));
    let floats = [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from);
    let doubles =
        [f64::EPSILON, f64::MIN_POSITIVE, f64::MAX, f64::NEG_INFINITY, f64::INFINITY, 1.0];
    let integers =
        [i32::MIN.into(), u32::MAX.into(), i64::MIN as f64, 5.0, 0.5_f32.to_bits().into()];
    let results = [3.0, 0.5, 9.0, 0.0, 9.0, 2.0, 3.0, 4.0, f32::MIN.into()];
    let expected = [&[std::f64::consts::PI][..], &floats, &doubles, &integers, &results].concat();
    let mut x = device.zeros(expected.len())?;
    x[..2].copy_from(&[9.0, 0.5])?;
    // SAFETY: the one thread writes as many elements as are expected.
    device.run(|| unsafe { kernel.launch(&[Arg::read_write(&mut x)]) }.block(1).grid(1))?;
    assert_eq!(x.to_vec()?, expected);
    Ok(())
}

fn a_new_kernel_has_the_code_of_an_edited_header(open: Open) -> Result<()> {
    let body = "__global__ void bump(unsigned by, unsigned* x) { *x += FACTOR * by; }";
    assert_edits_are_seen(&open(), |include, option| {
        CudaCode::source(format!("{include}\n{body}"), &[option])
    })
}

fn ptx_of_a_newer_version_than_the_drivers_runs(open: Open) -> Result<()> {
    let ptx = super::cuda::BUMP_PTX.replace(".version 7.0", ".version 42.1");
    assert_eq!(run_thrice(&open(), CudaCode::ptx(ptx))?.0, 111);
    Ok(())
}

const NAMES: &str = "
    namespace outer { __global__ void bump(unsigned by, unsigned* x) { *x += by; } }
    __global__ void other(unsigned by, unsigned* x) { *x += 2 * by; }
    __global__ void other(unsigned by, float* x) { *x += by; }
    template <int N> __global__ void times(unsigned by, unsigned* x) { *x += N * by; }
    template __global__ void times<3>(unsigned, unsigned*);";

fn a_cpp_name_is_found_in_ptx_and_cubins_or_the_candidates_are_listed(open: Open) -> Result<()> {
    let (device, ptx) = (open(), cudarc::nvrtc::compile_ptx(NAMES).unwrap().to_src());
    for code in [CudaCode::ptx(ptx), CudaCode::cubin(cubin(NAMES)), CudaCode::source(NAMES, &[])] {
        assert_eq!(run_thrice(&device, code.clone())?.0, 111);
        for (entry, sum) in
            [("other(unsigned int, unsigned int*)", 222), ("times<3>", 333), ("times", 333)]
        {
            assert_eq!(run_thrice(&device, code.clone().entry(entry))?.0, sum);
        }
        let overloads = "`other(unsigned int, float*)`, `other(unsigned int, unsigned int*)`";
        assert_does_not_build(&device, code.clone().entry("other"), overloads);
        assert_does_not_build(
            &device,
            code.entry("absent"),
            "`outer::bump(unsigned int, unsigned int*)`",
        );
    }
    Ok(())
}

/// Counts the times that code is compiled or loaded.
struct Builds(Arc<AtomicUsize>);

impl Layer<Registry> for Builds {
    fn on_new_span(&self, span: &Attributes<'_>, _: &Id, _: Context<'_, Registry>) {
        let is_build = matches!(span.metadata().name(), "compile_cuda_c" | "load_module");
        self.0.fetch_add(is_build.into(), Ordering::Relaxed);
    }
}

fn a_kernel_with_a_cpp_name_is_compiled_once(open: Open) -> Result<()> {
    let (device, builds) = (open(), Arc::new(AtomicUsize::new(0)));
    let _default =
        tracing::subscriber::set_default(Registry::default().with(Builds(builds.clone())));
    let source = format!("#include <cuda_fp16.h>\n{NAMES}");
    for round in 0..20 {
        for (entry, sum) in [("outer::bump", 111), ("times<5>", 555)] {
            assert_eq!(
                run_thrice(&device, CudaCode::source(source.clone(), &[]).entry(entry))?.0,
                sum
            );
        }
        assert_eq!(builds.swap(0, Ordering::Relaxed) > 0, round == 0, "round {round}");
    }
    Ok(())
}

const GRIDS: &str = r#"
    #include <cooperative_groups.h>
    __device__ __noinline__ void meet() { cooperative_groups::this_grid().sync(); }
    extern "C" __global__ void mirror(unsigned* x) {
        auto grid = cooperative_groups::this_grid();
        unsigned theirs = x[grid.size() - 1 - grid.thread_rank()];
        meet();
        x[grid.thread_rank()] = theirs + 1;
    }
    extern "C" __global__ void add_rank(unsigned* x) {
        auto rank = cooperative_groups::this_grid().thread_rank();
        x[rank] += rank;
    }"#;

kernels! {
    #[cuda(source = GRIDS)]
    #[block(64)]
    #[requires(launch.threads() == [x.len(), 1, 1])]
    unsafe extern {
        safe fn mirror(x: &mut [u32]);
        safe fn add_rank(x: &mut [u32]);
        #[cuda(cubin = cubin(MIRROR_BY_HAND), entry = "mirror", cooperative = true)]
        safe fn mirror_of_cubin(x: &mut [u32]);
    }
}

const MIRROR_BY_HAND: &str = r#"
    __device__ unsigned arrivals;
    extern "C" __global__ void mirror(unsigned* x) {
        unsigned threads = gridDim.x * blockDim.x, i = blockIdx.x * blockDim.x + threadIdx.x, theirs = x[threads - 1 - i];
        __syncthreads();
        if (threadIdx.x == 0) {
            __threadfence();
            atomicInc(&arrivals, gridDim.x - 1);
            while (atomicAdd(&arrivals, 0)) {}
        }
        __syncthreads();
        x[i] = theirs + 1;
    }"#;

fn a_grid_barrier_works_wherever_a_kernel_runs(open: Open) -> Result<()> {
    const LEN: usize = 64 * 40;
    let device = open();
    let (mut x, mut expected) = (device.zeros::<u32>(LEN)?, vec![0; LEN]);
    let steps = |count: usize, x: &mut Slice<u32>| {
        let len = x.len();
        for _ in 0..count {
            add_rank(x).over(len);
            mirror(x).over(len);
        }
    };
    let mut check = |count: usize, len: usize, x: &Buffer<u32>| {
        for _ in 0..count {
            expected[..len].iter_mut().zip(0..).for_each(|(it, rank)| *it += rank + 1);
            expected[..len].reverse();
        }
        x.to_vec().map(|found| assert_same(&found, &expected))
    };
    for fusion in Fusion::candidates() {
        let mut exe = device
            .compile_with(CompileOptions::default().fusion(fusion), || steps(9, &mut x[..128]))?;
        exe.run()?;
        check(9, 128, &x)?;
        exe.update(|| steps(9, &mut x))?;
        exe.run()?;
        check(9, LEN, &x)?;
    }
    let queue = device.queue()?;
    for count in [1, 9] {
        queue.submit(|| steps(count, &mut x))?;
        check(count, LEN, &x)?;
    }
    device.run(|| repeat(3).each(|| steps(1, &mut x)))?;
    check(3, LEN, &x)
}

fn a_cooperative_grid_that_does_not_fit_is_refused(open: Open) -> Result<()> {
    let device = open();
    let mut x = device.zeros::<u32>(1 << 22)?;
    for kernel in [mirror, mirror_of_cubin] {
        let mut exe = device.compile(|| kernel(&mut x[..256]).over(256))?;
        let refusals = [
            device.compile(|| kernel(&mut x).over(1 << 22)).map(drop),
            exe.update(|| kernel(&mut x).over(1 << 22)).map(drop),
            device.queue()?.submit(|| kernel(&mut x).over(1 << 22)).map(drop),
        ];
        for error in refusals.map(Result::unwrap_err) {
            assert!(matches!(error, Error::InvalidLaunchSize { .. }), "{error}");
            assert_mentions(&error, &["cooperative", "[65536, 1, 1]"]);
        }
        exe.run()?;
    }
    assert_eq!(x[255..257].to_vec()?, [2, 0]);
    Ok(())
}

fn a_kernel_that_only_asks_for_its_place_in_the_grid_is_not_cooperative(open: Open) -> Result<()> {
    let device = open();
    let mut x = device.zeros::<u32>(1 << 22)?;
    device.run(|| add_rank(&mut x).over(1 << 22))?;
    assert_eq!(x[(1 << 22) - 1..].to_vec()?, [(1 << 22) - 1]);
    Ok(())
}

const VARIABLES: &str = r#"
    namespace filter { __constant__ unsigned weights[4] = {1, 2, 3, 4}; }
    __device__ unsigned calls = 7;
    __device__ char odd[3];
    extern "C" __global__ void weigh(unsigned* x) { x[threadIdx.x] = 3 * x[threadIdx.x] + filter::weights[threadIdx.x]; }
    extern "C" __global__ void count() { calls++; odd[calls % 3]++; }"#;

kernels! {
    #[cuda(source = VARIABLES)]
    unsafe extern {
        /// It needs a block of 4 threads and as many elements, and reads `weights`.
        fn weigh(x: &mut [u32]);
        /// It needs one thread, and writes `calls`.
        fn count();
    }
}

#[kernel]
fn raise(at: Thread, x: &mut [u32]) {
    if at.index() < x.len() {
        x[at.index()] += 1;
    }
}

fn variable(device: &Device, name: &str) -> Result<Buffer<u32>> {
    // SAFETY: any numbers suit the kernels, whose launches all declare what they use.
    unsafe { device.variable(&CudaCode::source(VARIABLES, &[]), name) }
}

fn a_constant_is_ordered_between_its_writers_and_readers(open: Open) -> Result<()> {
    let device = open();
    let (mut weights, table) = (variable(&device, "weights")?, device.upload(&[5, 6, 7, 8])?);
    assert_eq!(weights.to_vec()?, [1, 2, 3, 4]);
    let (mut x, mut expected) = (device.zeros::<u32>(4)?, [0_u32; 4]);
    let record = |weights: &mut Slice<u32>, x: &mut Slice<u32>| {
        // SAFETY: the size is as it must be, and the weights are declared.
        let mut use_them =
            |weights: &Slice<u32>| unsafe { weigh(x) }.reads(weights).block(4).grid(1);
        for round in 0..6 {
            fill(weights, round);
            use_them(weights);
            copy(&table, weights);
            use_them(weights);
            raise(weights).over(4);
            use_them(weights);
        }
        repeat(2).each(|| {
            raise(weights).over(4);
            use_them(weights);
        });
    };
    let mut check = |x: &Buffer<u32>| {
        for (it, own) in expected.iter_mut().zip(5..) {
            let all = (0..6).flat_map(|round| [round, own, own + 1]).chain([own + 2, own + 3]);
            *it = all.fold(*it, |sum, weight| sum.wrapping_mul(3).wrapping_add(weight));
        }
        x.to_vec().map(|found| assert_eq!(found, expected))
    };
    for fusion in Fusion::candidates() {
        device
            .compile_with(CompileOptions::default().fusion(fusion), || {
                record(&mut weights, &mut x)
            })?
            .run()?;
        check(&x)?;
    }
    device.queue()?.submit(|| record(&mut weights, &mut x))?;
    check(&x)?;
    // A plan that was made for an ordinary buffer has a copy of the constant.
    let mut ordinary = device.zeros(4)?;
    let mut exe = device.compile(|| record(&mut ordinary, &mut x))?;
    assert_eq!(exe.update(|| record(&mut weights, &mut x))?, Update::Rebuilt);
    exe.run()?;
    check(&x)
}

fn a_device_variable_is_a_buffer_of_its_own_module(open: Open) -> Result<()> {
    let (device, other) = (open(), open());
    let (mut calls, mut seen) = (variable(&device, "calls")?, device.zeros(1)?);
    let mut exe = device.compile(|| {
        // SAFETY: it has one thread, and `calls` orders all its launches.
        (0..20).for_each(|_| unsafe { count() }.writes(&mut calls).block(1).grid(1));
        copy(&calls, &mut seen);
    })?;
    exe.run()?;
    assert_eq!(seen.to_vec()?, [27]);
    calls.copy_from(&[100])?;
    exe.run()?;
    assert_eq!([calls.to_vec()?, variable(&other, "calls")?.to_vec()?], [[120], [7]]);
    Ok(())
}

fn a_variable_that_cannot_be_a_buffer_is_refused(open: Open) -> Result<()> {
    let device = open();
    let first = variable(&device, "filter::weights")?;
    for (name, fragment) in
        [("weights", "already"), ("odd", "no array of `u32`"), ("absent", "`filter::weights`")]
    {
        let error = variable(&device, name).unwrap_err();
        assert!(matches!(error, Error::UnshareableMemory { .. }), "{error}");
        assert_mentions(&error, &[fragment, name]);
    }
    drop(first);
    assert_eq!(variable(&device, "weights")?.len(), 4);
    assert!(matches!(variable(&Device::host()?, "weights"), Err(Error::UnsuitableDevice { .. })));
    Ok(())
}
