//! Programs to trace.

use kernweave::prelude::*;
use kernweave::{Arg, Kernel, Parameter, QueueOptions, Result};

kernels! {
    unsafe extern {
        #[host(|_, amount, y| y[0] = y[0].wrapping_add(amount))]
        pub safe fn add(amount: u32, y: &mut [u32]);

        #[host(|_, x, y| y[0] ^= x[0])]
        pub safe fn mix(x: &[u32], y: &mut [u32]);

        #[host(|_, _| panic!("bang"))]
        pub safe fn bang(y: &mut [u32]);
    }
}

/// The way through `y` is the longer one.
#[graph]
pub fn diamond(x: &mut Slice<u32>, y: &mut Slice<u32>, z: &mut Slice<u32>) {
    fill(x, 1);
    mix(x, y).cost(300.0).over(4);
    mix(&x[..2], z).cost(200.0).over(4);
    mix(z, y).cost(10.0).over(4);
}

pub fn buffers<const N: usize>(device: &Device, names: [&str; N]) -> [Buffer<u32>; N] {
    names.map(|name| device.zeros(4).unwrap().named(name))
}

pub fn run_diamond(device: &Device, runs: usize) -> Result<()> {
    let [mut x, mut y, mut z] = buffers(device, ["x", "y", "z"]);
    let mut exe = device.compile(|| diamond(&mut x, &mut y, &mut z))?;
    (0..runs).try_for_each(|_| exe.run()?.wait())
}

/// A queue whose every submit is a plan of its own.
pub fn eager_queue(device: &Device) -> Result<Queue> {
    device.queue_with(QueueOptions::default().lanes(2).batch_size(1))
}

pub fn queue_with_barrier(device: &Device) -> Result<()> {
    let (queue, [mut x, mut y]) = (eager_queue(device)?, buffers(device, ["x", "y"]));
    queue.submit(|| add(1, &mut x).over(4))?;
    queue.submit(|| add(2, &mut y).over(4))?;
    queue.barrier()?;
    queue.submit(|| mix(&x[1..3], &mut y).over(4))?;
    queue.synchronize()
}

/// Four chains, each of which now and then reads the next.
pub fn stream(device: &Device, tasks: u32) -> Result<()> {
    let (queue, mut chains) = (device.queue()?, buffers(device, ["a", "b", "c", "d"]));
    for task in 0..tasks {
        let own = task as usize % 4;
        let [own, next] = chains.get_disjoint_mut([own, (own + 1) % 4]).unwrap();
        queue.submit(|| {
            if task % 7 == 0 { mix(next, own).over(4) } else { add(task, own).over(4) }
        })?;
    }
    queue.synchronize()
}

/// Runs two tasks for each name, which their kernel, parameter and buffer all have.
pub fn named(device: &Device, names: &[&str]) -> Result<()> {
    let kernel = |name: &str| {
        let parameter = Parameter::read_write::<u32>(name.to_owned());
        Kernel::builder(name.to_owned()).parameter(parameter).host(|_| {}).build()
    };
    let mut pairs: Vec<_> =
        names.iter().map(|name| (kernel(name), buffers(device, [name]))).collect();
    let mut exe = device.compile(|| {
        for (kernel, [buffer]) in &mut pairs {
            for _ in 0..2 {
                // SAFETY: the kernel does nothing.
                unsafe { kernel.launch(&[Arg::read_write(buffer)]) }.over(1);
            }
        }
    })?;
    exe.run()?.wait()
}
