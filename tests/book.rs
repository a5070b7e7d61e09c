//! The Rust code of the README and the book, which includes it by its anchors.

use kernweave::Result;

mod readme {
    // ANCHOR: readme
    use kernweave::prelude::*;

    kernels! {
        #[cuda(source = r#"
            extern "C" __global__ void axpy(unsigned n, float a, const float* x, float* y) {
                size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
                if (i < n) y[i] += a * x[i];
            }"#)]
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
        let device = Device::best()?; // a CUDA GPU, else the CPU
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
    assert!(matches!(refused, Err(kernweave::Error::ForeignBuffer { .. })));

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
