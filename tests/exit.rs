//! A process may exit at any moment. Each moment is tried in a process of its own.

#[path = "conformance/child.rs"]
mod child;

use std::time::Duration;
use std::{process, thread};

use kernweave::prelude::*;
use kernweave::{Arg, CudaCode, Kernel, LevelZeroCode, Parameter, Result, matmul};

/// After the device has been opened, in milliseconds.
const MOMENTS: [u64; 6] = [0, 2, 8, 25, 60, 150];

#[kernel(block = 32)]
fn stir(at: Thread, iterations: u32, y: &mut [u32]) {
    for iteration in 0..iterations {
        y[at.index()] = y[at.index()].wrapping_mul(y[at.index()] | 3) ^ iteration;
    }
}

/// No cache has it.
fn new_kernel(salt: u32) -> Kernel {
    let statement = format!("y[0] = y[0] * {}u + {salt}u;", process::id());
    let cuda = format!("extern \"C\" __global__ void fresh(unsigned* y) {{ {statement} }}");
    let opencl = format!("kernel void fresh(global uint* y) {{ {statement} }}");
    let builder = Kernel::builder("fresh").parameter(Parameter::read_write::<u32>("y"));
    builder.cuda(CudaCode::source(cuda, &[])).level_zero(LevelZeroCode::source(opencl, &[])).build()
}

type Work = fn(&Device) -> Result<()>;

/// On CUDA its batches ask for a fused kernel.
fn keep_a_queue_busy(device: &Device) -> Result<()> {
    let (queue, mut y) = (device.queue()?, device.zeros(32)?);
    loop {
        queue.submit(|| (0..32).for_each(|_| stir(1, &mut y).grid(1)))?;
    }
}

fn keep_host_tasks_busy(device: &Device) -> Result<()> {
    let mut y = device.zeros(32)?;
    let mut exe = device.compile(|| {
        stir(1, &mut y).grid(1);
        host_task("look", &y, |_| Ok(()));
    })?;
    loop {
        exe.run()?;
    }
}

fn wait_for_long_kernels(device: &Device) -> Result<()> {
    let mut y = device.zeros(32)?;
    loop {
        device.run(|| stir(1 << 27, &mut y).grid(1))?.wait()?;
    }
}

/// On CUDA its first product loads cuBLAS.
fn keep_multiplying(device: &Device) -> Result<()> {
    let (a, mut c) = (device.zeros_shaped::<f32, 2>([256; 2])?, device.zeros_shaped([256; 2])?);
    loop {
        device.run(|| matmul(&a, a.t(), &mut c))?.wait()?;
    }
}

fn keep_compiling(device: &Device) -> Result<()> {
    let mut y = device.zeros::<u32>(1)?;
    for kernel in (0..).map(new_kernel) {
        // SAFETY: the argument is the kernel's, and has the element that its one thread uses.
        let launch =
            |y: &mut Slice<u32>| unsafe { kernel.launch(&[Arg::read_write(y)]) }.block(1).grid(1);
        device.compile(|| (0..16).for_each(|_| launch(&mut y)))?.run()?;
    }
    Ok(())
}

/// Other threads do the `works`, while this one ends the process.
fn exit_during(test: &str, name: &'static str, works: &[Work]) {
    for (number, &work) in works.iter().enumerate() {
        for moment in MOMENTS {
            let case = format!("{number} at {moment}");
            let environment = [("CASE", &*case), ("ZEL_ENABLE_BASIC_LEAK_CHECKER", "0")];
            child::in_child(test, &environment, || {
                let device = Device::open(name).unwrap_or_else(|error| panic!("{error}"));
                device.zeros::<u32>(1).unwrap().to_vec().unwrap();
                thread::spawn(move || {
                    let error = work(&device);
                    eprintln!("the work has stopped: {error:?}");
                    process::abort()
                });
                thread::sleep(Duration::from_millis(moment));
                println!("{}", child::FINISHED);
                process::exit(0)
            });
        }
    }
}

const ALL: [Work; 5] = [
    keep_a_queue_busy,
    keep_host_tasks_busy,
    wait_for_long_kernels,
    keep_multiplying,
    keep_compiling,
];

#[test]
fn host() {
    exit_during("host", "host", &ALL[..4]);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda() {
    exit_during("cuda", "cuda:0", &ALL);
}

#[test]
#[ignore = "needs a Level Zero device"]
fn level_zero() {
    exit_during(
        "level_zero",
        "level-zero:0",
        &[keep_a_queue_busy, keep_host_tasks_busy, keep_compiling],
    );
}
