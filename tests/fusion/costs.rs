//! The default costs little more than no fusion, in waiting, in compiles and in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cudarc::driver::{CudaContext, sys};
use kernweave::{Arg, CudaCode, Fusion, Kernel, Parameter, Result, Update};
use tracing::span::{Attributes, Id};
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::corpus::{LARGEST_BLOCK, specimen};
use crate::harness::{
    Pair, assert_as_unfused, assert_same, gpu, is_fused, lacks_kernels, runs_until, with,
};

struct CountsLoads(Arc<AtomicUsize>);

impl<S: Subscriber> Layer<S> for CountsLoads {
    fn on_new_span(&self, span: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        self.0.fetch_add((span.metadata().name() == "load_fused").into(), Ordering::Relaxed);
    }
}

/// How many fused kernels this thread loads meanwhile.
fn loads_during(work: impl FnOnce() -> Result<()>) -> Result<usize> {
    let loads = Arc::<AtomicUsize>::default();
    let layer = CountsLoads(loads.clone())
        .with_filter(Targets::new().with_target("kernweave::device", Level::DEBUG));
    tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), work)?;
    Ok(loads.load(Ordering::Relaxed))
}

fn chain(Pair(x, y): &mut Pair, threads: usize, spare_bytes: impl Fn(usize) -> usize) {
    for step in 0..10 {
        specimen("dynamic_shared").launch_resized(x, y, [1, threads, spare_bytes(2 * step)]);
        specimen("floats").launch_resized(y, x, [1, threads, spare_bytes(2 * step + 1)]);
    }
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn shared_memory_that_changes_compiles_nothing() -> Result<()> {
    let device = gpu();
    let mut results = Vec::new();
    for fusion in [Fusion::OFF, Fusion::AUTO] {
        let mut pair = Pair::new(&device, LARGEST_BLOCK)?;
        let loads = loads_during(|| {
            let mut exe =
                device.compile_with(with(fusion), || chain(&mut pair, 64, |task| 8 * task))?;
            for step in 1..100 {
                let update = exe.update(|| chain(&mut pair, 64, |task| 8 * task + 400 * step))?;
                assert_eq!((update, is_fused(&exe)), (Update::Patched(20), fusion == Fusion::AUTO));
                exe.run()?;
            }
            // That is more than a fused kernel has.
            exe.update(|| chain(&mut pair, 64, |_| 60 << 10))?;
            exe.run()?.wait()
        })?;
        assert_eq!(loads, usize::from(fusion == Fusion::AUTO));
        results.push(pair.contents()?);
    }
    assert_same(&results[1], &results[0], "growing shared memory");
    Ok(())
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn an_update_runs_unfused_until_its_kernel_is_compiled() -> Result<()> {
    for waits_for_each_run in [true, false] {
        let device = gpu();
        let mut pair = Pair::new(&device, LARGEST_BLOCK)?;
        let mut exe = device.compile(|| chain(&mut pair, 64, |_| 0))?;
        let loads = loads_during(|| exe.update(|| chain(&mut pair, 96, |_| 0)).map(drop))?;
        assert!(loads == 0 && lacks_kernels(&exe), "{}", exe.plan());
        let runs = runs_until(|| {
            let run = exe.run()?;
            if waits_for_each_run {
                run.wait()?;
            }
            Ok(exe.plan().counts().fused_tasks > 0)
        })?;
        assert_as_unfused(&device, &pair, runs, |pair| chain(pair, 96, |_| 0))?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn shapes_that_keep_changing_cause_few_compiles() -> Result<()> {
    let device = gpu();
    let mut pair = Pair::new(&device, LARGEST_BLOCK)?;
    let mut exe = device.compile(|| chain(&mut pair, 64, |_| 0))?;
    let loads = loads_during(|| {
        for step in 0..2000 {
            let threads = 1 + step / 4 % LARGEST_BLOCK;
            exe.update(|| chain(&mut pair, threads, |_| 0))?;
            exe.run()?;
            device.run(|| chain(&mut pair, LARGEST_BLOCK + 1 - threads, |_| 0))?.wait()?;
        }
        Ok(())
    })?;
    assert!(loads <= 36, "{loads} fused kernels were loaded");
    Ok(())
}

/// It has 8 KiB of local memory.
fn hoarder(salt: usize) -> Kernel {
    let source = format!(
        r#"extern "C" __global__ void hoard(unsigned* y) {{
            unsigned own[2048];
            for (unsigned k = 0; k < 2048; k++) own[k] = k * y[threadIdx.x] + {salt};
            y[threadIdx.x] = own[y[threadIdx.x] % 2048] + own[threadIdx.x];
        }}"#
    );
    let builder = Kernel::builder("hoard").parameter(Parameter::read_write::<u32>("y"));
    builder.cuda(CudaCode::source(source, &[])).build()
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn local_arrays_do_not_add_up() -> Result<()> {
    let (device, kernels) = (gpu(), Vec::from_iter((0..14).map(hoarder)));
    let mut results = Vec::new();
    for fusion in [Fusion::OFF, Fusion::AUTO] {
        let mut y = device.zeros::<u32>(32)?;
        let mut exe = device.compile_with(with(fusion), || {
            for kernel in &kernels {
                // SAFETY: the argument is the kernel's, and has an element for each thread.
                unsafe { kernel.launch(&[Arg::read_write(&mut y)]) }.block(32).grid(1);
            }
        })?;
        assert_eq!(is_fused(&exe), fusion == Fusion::AUTO, "{}", exe.plan());
        exe.run()?;
        results.push(y.to_vec()?);
    }
    assert_same(&results[1], &results[0], "local arrays");
    // A context keeps the largest stack that a launch has needed.
    let stack = CudaContext::new(0).unwrap().get_limit(sys::CUlimit::CU_LIMIT_STACK_SIZE).unwrap();
    assert!(stack < 10 << 10, "each thread has {stack} bytes");
    Ok(())
}
