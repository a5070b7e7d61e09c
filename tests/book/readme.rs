// ANCHOR: program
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
// ANCHOR_END: program

#[test]
fn the_program_runs() {
    crate::harness::alone(|| main().unwrap());
}

#[test]
fn the_readme_has_this_program() {
    let program = include_str!("readme.rs").lines().skip(1);
    let program = program.take_while(|line| !line.starts_with("// ANCHOR_END"));
    let shown = include_str!("../../README.md").lines().skip_while(|&line| line != "```rust");
    let shown = shown.skip(1).take_while(|&line| line != "```");
    assert_eq!(Vec::from_iter(shown), Vec::from_iter(program));
}

#[test]
fn the_readmes_kernel_in_rust_is_the_tutorials() {
    let second = include_str!("../../README.md").split("```rust\n").nth(2).unwrap();
    let (shown, _) = second.split_once("```").unwrap();
    assert!(
        shown.starts_with("#[kernel]") && include_str!("kernels.rs").contains(shown),
        "{shown}"
    );
}
