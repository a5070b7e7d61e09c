//! The Rust code of the README and the book, which includes it by its anchors.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use kernweave::{Error, Result};

mod readme {
    // ANCHOR: readme
    use kernweave::prelude::*;

    kernels! {
        #[cuda(source = r#"
            extern "C" __global__ void axpy(unsigned n, float a, const float* x, float* y) {
                size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
                if (i < n) y[i] += a * x[i];
            }"#)]
        #[level_zero(source = "
            kernel void axpy(uint n, float a, global const float* x, global float* y) {
                size_t i = get_global_id(0);
                if (i < n) y[i] += a * x[i];
            }")]
        unsafe extern {
            #[host(|_, _, a, x, y| y.iter_mut().zip(x).for_each(|(y, x)| *y += a * x))]
            #[args(n = y.len())]
            #[requires(x.len() == y.len())]
            safe fn axpy(n: u32, a: f32, x: &[f32], y: &mut [f32]);
        }
    }

    #[graph]
    fn step(a: f32, x: &Slice<f32>, y: &mut Slice<f32>) {
        // The halves are disjoint, so these two run side by side.
        axpy(a, &x[..2], &mut y[..2]).over(2);
        axpy(-a, &x[2..], &mut y[2..]).over(2);
    }

    fn main() -> kernweave::Result<()> {
        let device = Device::best()?; // a GPU, else the CPU
        let (x, mut y) = (device.upload(&[1.0, 2.0, 3.0, 4.0])?, device.zeros(4)?);
        let mut exe = device.compile(|| step(2.0, &x, &mut y))?;
        exe.run()?; // queued; the caller goes on
        exe.update(|| step(3.0, &x, &mut y))?; // patches the two scalars
        exe.run()?;
        assert_eq!(y.to_vec()?, [5.0, 10.0, -15.0, -20.0]); // waits for y's writers
        Ok(())
    }
    // ANCHOR_END: readme

    /// Shadows the prelude's, so that the program runs on the host whatever the machine has.
    struct Device;

    impl Device {
        fn best() -> kernweave::Result<kernweave::Device> {
            kernweave::Device::host()
        }
    }

    #[test]
    fn the_program_runs() -> kernweave::Result<()> {
        main()
    }

    #[test]
    fn the_readme_has_this_program() {
        let program: Vec<_> = (include_str!("book.rs").lines())
            .skip_while(|line| !line.ends_with(": readme"))
            .skip(1)
            .take_while(|line| !line.ends_with(": readme"))
            .map(|line| line.strip_prefix("    ").unwrap_or(line))
            .collect();
        assert_eq!(super::fenced(include_str!("../README.md"), "rust"), program);
    }
}

/// The lines of a page's first code block in `language`.
fn fenced<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let lines = page.lines().skip_while(|line| line.strip_prefix("```") != Some(language));
    lines.skip(1).take_while(|&line| line != "```").collect()
}

// ANCHOR: kernels
use kernweave::prelude::*;

const SOURCE: &str = r#"
    extern "C" __global__ void scale(unsigned n, float a, const float* x, float* y) {
        size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
        if (i < n) y[i] = a * x[i];
    }
    extern "C" __global__ void add(unsigned n, const float* x, float* y) {
        size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
        if (i < n) y[i] += x[i];
    }"#;

kernels! {
    #[cuda(source = SOURCE)]
    #[args(n = y.len())]
    #[requires(x.len() == y.len(), launch.threads()[0] >= y.len())]
    unsafe extern {
        #[host(|_, _, a, x, y| y.iter_mut().zip(x).for_each(|(y, x)| *y = a * x))]
        safe fn scale(n: u32, a: f32, x: &[f32], y: Out<f32>);

        #[host(|_, _, x, y| y.iter_mut().zip(x).for_each(|(y, x)| *y += x))]
        safe fn add(n: u32, x: &[f32], y: &mut [f32]);
    }
}
// ANCHOR_END: kernels

// ANCHOR: graph
/// Adds `a` times `x` to `y`, in pieces that run side by side.
#[graph]
fn accumulate(a: f32, x: &Slice<f32>, y: &mut Slice<f32>) {
    for (x, y) in x.chunks(2).zip(y.chunks_mut(2)) {
        let n = x.len();
        let mut scaled = scratch::<f32>(n);
        scale(a, x, &mut scaled).over(n);
        add(&scaled, y).over(n);
    }
}
// ANCHOR_END: graph

#[test]
fn a_graph_is_ordinary_rust() -> Result<()> {
    let device = Device::host()?;
    // ANCHOR: compile
    let x = device.upload(&[1.0, 2.0, 3.0])?;
    let mut y = device.zeros(3)?;
    let mut exe = device.compile(|| {
        fill(&mut y, 1.0);
        accumulate(10.0, &x, &mut y);
    })?;
    exe.run()?;
    assert_eq!(y.to_vec()?, [11.0, 21.0, 31.0]);
    // ANCHOR_END: compile
    Ok(())
}

#[test]
fn host_buffers_carry_data_in_and_out() -> Result<()> {
    let device = Device::host()?;
    // ANCHOR: host_buffers
    let mut input = device.host_buffer::<f32>(2)?;
    let mut output = device.host_buffer::<f32>(2)?;
    let mut exe = device.compile(|| {
        let (mut x, mut y) = (scratch(2), scratch(2));
        copy(&input, &mut x);
        scale(2.0, &x, &mut y).over(2);
        copy(&y, &mut output);
    })?;
    for value in [1.0, 5.0] {
        input.write()?.fill(value); // the guard ends with the statement
        exe.run()?;
        assert_eq!(*output.read()?, [2.0 * value; 2]);
    }
    // ANCHOR_END: host_buffers
    Ok(())
}

#[test]
fn a_run_takes_the_value_that_its_param_has() -> Result<()> {
    let device = Device::host()?;
    // ANCHOR: param
    let (x, mut y) = (device.upload(&[1.0, 2.0])?, device.zeros(2)?);
    let a = Param::new(1.0f32);
    let mut exe = device.compile(|| scale(&a, &x, &mut y).over(2))?;
    a.set(3.0);
    exe.run()?;
    a.set(4.0); // too late for the run above
    assert_eq!(y.to_vec()?, [3.0, 6.0]);
    // ANCHOR_END: param
    Ok(())
}

#[test]
fn an_update_patches_or_plans_again() -> Result<()> {
    let device = Device::host()?;
    // ANCHOR: update
    use kernweave::Update;

    let (x, mut y) = (device.upload(&[1.0; 4])?, device.zeros(4)?);
    let mut exe = device.compile(|| accumulate(1.0, &x[..2], &mut y[..2]))?;

    // Another scalar, for the same two tasks.
    assert_eq!(exe.update(|| accumulate(2.0, &x[..2], &mut y[..2]))?, Update::Patched(1));
    // Four tasks in place of two.
    assert_eq!(exe.update(|| accumulate(2.0, &x, &mut y))?, Update::Rebuilt);
    // ANCHOR_END: update
    exe.run()?;
    assert_eq!(y.to_vec()?, [2.0; 4]);
    Ok(())
}

#[test]
fn opening_twice_gives_two_devices() -> Result<()> {
    // ANCHOR: two_devices
    let (first, second) = (Device::host()?, Device::host()?);
    let mut x = first.zeros::<f32>(4)?;

    let refused = second.compile(|| fill(&mut x, 1.0));
    assert!(matches!(refused, Err(Error::ForeignBuffer { .. })));

    let shared = first.clone();
    shared.compile(|| fill(&mut x, 1.0))?.run()?;
    // ANCHOR_END: two_devices
    assert_eq!(x.to_vec()?, [1.0; 4]);
    Ok(())
}

#[test]
fn the_plan_prints_as_in_the_book() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::host()?;
    // ANCHOR: plan
    use kernweave::{Graph, Plan, Target};

    let mut x = device.zeros(4)?.named("x");
    let mut y = device.zeros(4)?.named("y");
    let mut z = device.zeros(4)?.named("z");
    let graph = Graph::record(|| {
        fill(&mut x, 1.0);
        scale(2.0, &x, &mut y).over(4);
        scale(3.0, &x, &mut z).over(4);
        add(&z, &mut y).over(4);
    })?;
    let plan = Plan::new(graph, &Target::native_graph());
    plan.check()?;
    println!("{plan}");
    // ANCHOR_END: plan
    let printed = fenced(include_str!("../book/src/planning.md"), "text");
    assert_eq!(plan.to_string().lines().collect::<Vec<_>>(), printed);
    Ok(())
}

#[test]
fn a_queue_takes_tasks_as_they_come() -> Result<()> {
    let device = Device::host()?;
    // ANCHOR: queue
    let queue = device.queue()?;
    let (x, mut y) = (device.upload(&[1.0, 2.0])?, device.zeros(2)?);
    for _ in 0..1000 {
        queue.submit(|| add(&x, &mut y).over(y.len()))?;
    }
    assert_eq!(y.to_vec()?, [1000.0, 2000.0]); // waits for y's writers
    // ANCHOR_END: queue
    Ok(())
}

#[test]
fn a_handle_is_a_future() -> Result<()> {
    // ANCHOR: future
    async fn doubled(queue: &Queue, x: &Slice<f32>, y: &mut Buffer<f32>) -> Result<Vec<f32>> {
        queue.submit(|| scale(2.0, x, y).over(x.len()))?.await?;
        y.to_vec()
    }
    // ANCHOR_END: future
    let device = Device::host()?;
    let (queue, x, mut y) = (device.queue()?, device.upload(&[1.0, 2.0])?, device.zeros(2)?);
    let mut future = pin!(doubled(&queue, &x, &mut y));
    let values = loop {
        match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(values) => break values?,
            Poll::Pending => std::thread::yield_now(),
        }
    };
    assert_eq!(values, [2.0, 4.0]);
    Ok(())
}

#[test]
fn a_barrier_orders_tasks_that_share_no_memory() -> Result<()> {
    let device = Device::host()?;
    let (queue, mut x, mut y) = (device.queue()?, device.zeros(2)?, device.zeros(2)?);
    // ANCHOR: barriers
    let first = queue.submit(|| fill(&mut x, 1.0))?;
    queue.barrier_after([&first])?;
    queue.submit(|| fill(&mut y, 2.0))?.wait()?;
    assert!(first.poll()?); // though x and y are apart
    // ANCHOR_END: barriers
    Ok(())
}

#[test]
fn a_timed_queue_tells_when_each_task_ran() -> Result<()> {
    let device = Device::host()?;
    let (x, mut y) = (device.upload(&[1.0, 2.0])?, device.zeros(2)?);
    // ANCHOR: timing
    use kernweave::QueueOptions;

    let queue = device.queue_with(QueueOptions::default().timing(true))?;
    let run = queue.submit(|| accumulate(2.0, &x, &mut y))?;
    for timing in run.timings()? {
        println!("{} took {:?} on lane {}", timing.task, timing.end - timing.start, timing.lane);
    }
    // ANCHOR_END: timing
    assert_eq!(run.timings()?.len(), 2);
    Ok(())
}

#[test]
fn a_meter_outlives_its_device() -> Result<()> {
    let device = Device::host()?;
    let (queue, mut x) = (device.queue()?, device.zeros(2)?);
    // ANCHOR: stats
    let meter = device.meter();
    queue.submit(|| fill(&mut x, 1.0))?;
    drop((queue, x, device));

    let stats = meter.stats();
    assert_eq!(stats.tasks, 1);
    assert_eq!(stats.events_destroyed, stats.events_created);
    // ANCHOR_END: stats
    Ok(())
}

#[test]
fn a_queue_goes_on_after_a_failure() -> Result<()> {
    kernels! {
        unsafe extern {
            #[host(|_, _| panic!("broken on purpose"))]
            safe fn broken(x: &mut [f32]);
        }
    }
    let device = Device::host()?;
    let (queue, mut x) = (device.queue()?, device.zeros(2)?);
    // ANCHOR: recover
    let run = queue.submit(|| broken(&mut x).over(2))?; // its host function panics
    assert!(matches!(run.wait(), Err(Error::KernelPanicked { .. })));

    assert!(queue.synchronize().is_err()); // says so once more, and clears it
    queue.submit(|| fill(&mut x, 1.0))?;
    assert_eq!(x.to_vec()?, [1.0; 2]);
    // ANCHOR_END: recover
    Ok(())
}

// ANCHOR: simulator
use kernweave::Simulator;

fn program(device: &Device) -> Result<Vec<f32>> {
    let (x, mut y) = (device.upload(&[1.0, 2.0, 3.0])?, device.zeros(3)?);
    device.queue()?.submit(|| accumulate(2.0, &x, &mut y))?;
    y.to_vec()
}

#[test]
fn every_order_gives_the_same_result() -> Result<()> {
    for seed in 0..100 {
        let sim = Simulator::new(seed);
        assert_eq!(program(sim.device())?, [2.0, 4.0, 6.0], "seed {seed}");
        assert_eq!(sim.close().allocations, 0);
    }
    Ok(())
}
// ANCHOR_END: simulator

#[test]
fn a_stalled_kernel_ends_once_resumed() -> Result<()> {
    let sim = Simulator::new(7);
    let device = sim.device();
    let (queue, x, mut y) = (device.queue()?, device.upload(&[1.0, 2.0])?, device.zeros(2)?);
    // ANCHOR: stall
    sim.stall("add");
    let run = queue.submit(|| add(&x, &mut y).over(2))?;
    sim.idle(Duration::from_secs(60));
    assert!(!run.poll()?);

    sim.resume("add");
    sim.idle(Duration::from_millis(1));
    assert!(run.poll()?);
    // ANCHOR_END: stall
    Ok(())
}

#[test]
fn a_loss_at_any_call_is_an_error() -> Result<()> {
    // ANCHOR: faults
    let rehearsal = Simulator::new(7);
    program(rehearsal.device())?;

    for call in 1..=rehearsal.log().calls {
        let sim = Simulator::new(7);
        sim.lose_at_call(call);
        assert!(matches!(program(sim.device()), Err(Error::DeviceFault { .. })));
    }
    // ANCHOR_END: faults
    Ok(())
}
