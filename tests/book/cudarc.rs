use std::error::Error;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaFunction, CudaSlice, CudaStream, CudaViewMut};
use cudarc::driver::{LaunchConfig, PushKernelArg};
use kernweave::cudarc_0_19::{self, Bridge};
use kernweave::prelude::*;
use kernweave::{Arg, Kernel, Parameter};

type Outcome<T> = Result<T, Box<dyn Error>>;

// ANCHOR: before
const SOURCE: &str = r#"
    extern "C" __global__ void scale(size_t n, float a, float* x) {
        size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
        if (i < n) x[i] *= a;
    }"#;

struct Program {
    stream: Arc<CudaStream>,
    scale: CudaFunction,
}

impl Program {
    fn scale(&self, a: f32, x: &mut CudaViewMut<'_, f32>) -> Outcome<()> {
        let (n, mut launch) = (x.len(), self.stream.launch_builder(&self.scale));
        let config = LaunchConfig::for_num_elems(n.try_into()?);
        // SAFETY: the arguments are the kernel's, and it stays within `n` elements.
        unsafe { launch.arg(&n).arg(&a).arg(x).launch(config) }?;
        Ok(())
    }
}
// ANCHOR_END: before

#[kernel]
fn add(at: Thread, x: &[f32], y: &mut [f32]) {
    let i = at.index();
    if i < y.len() {
        y[i] += x[i];
    }
}

fn program() -> Outcome<Program> {
    let context = CudaContext::new(0)?;
    let module = context.load_module(cudarc::nvrtc::compile_ptx(SOURCE)?)?;
    Ok(Program { stream: context.new_stream()?, scale: module.load_function("scale")? })
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda() -> Outcome<()> {
    let _turn = crate::harness::GPU.lock();
    let program = program()?;
    let stream = &program.stream;
    let mut x: CudaSlice<f32> = stream.clone_htod(&[1.0, 2.0])?;
    let mut y: CudaSlice<f32> = stream.clone_htod(&[10.0, 20.0])?;

    // ANCHOR: borrow
    let device = cudarc_0_19::device(stream.context())?;
    let bridge = Bridge::new(&device, stream)?;

    program.scale(2.0, &mut x.as_view_mut())?;
    bridge.borrow((&x, &mut y), |(x, y)| device.run(|| add(x, y).over(2)))??;
    assert_eq!(stream.clone_dtoh(&y)?, [12.0, 24.0]);
    // ANCHOR_END: borrow

    // ANCHOR: function
    let kernel = Kernel::builder("scale")
        .parameter(Parameter::scalar::<usize>("n"))
        .parameter(Parameter::scalar::<f32>("a"))
        .parameter(Parameter::read_write::<f32>("x"))
        .cuda(cudarc_0_19::code(&program.scale)?)
        .build();
    let scale = |a: f32, x: &mut Slice<f32>| {
        let n = x.len();
        // SAFETY: the kernel stays within `n` elements.
        unsafe { kernel.launch(&[Arg::scalar(&n), Arg::scalar(&a), Arg::read_write(x)]) }.over(n);
    };
    // ANCHOR_END: function

    // ANCHOR: adopt
    let (x, mut y) = (bridge.adopt(x)?, bridge.adopt(y)?);
    let mut exe = device.compile(|| {
        add(&x, &mut y).over(2);
        scale(0.5, &mut y);
    })?;
    exe.run()?;
    bridge.lend(&mut y, |mut y| program.scale(10.0, &mut y))??;
    exe.run()?;

    let y: CudaSlice<f32> = bridge.release(y)?;
    assert_eq!(stream.clone_dtoh(&y)?, [36.0, 72.0]);
    // ANCHOR_END: adopt
    Ok(())
}
