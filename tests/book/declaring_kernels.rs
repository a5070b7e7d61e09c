// ANCHOR: program
use kernweave::prelude::*;

const CUDA_C: &str = r#"
    extern "C" __global__ void scale(unsigned n, float a, const float* x, float* y) {
        size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
        if (i < n) y[i] = a * x[i];
    }"#;

const OPENCL_C: &str = "
    kernel void scale(uint n, float a, global const float* x, global float* y) {
        size_t i = get_global_id(0);
        if (i < n) y[i] = a * x[i];
    }";

fn scale_on_host(_launch: &Geometry, _n: u32, a: f32, x: &[f32], y: &mut [f32]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y = a * x);
}

kernels! {
    #[cuda(source = CUDA_C)]
    #[level_zero(source = OPENCL_C)]
    unsafe extern {
        #[host(scale_on_host)]
        #[args(n = y.len())]
        #[requires(x.len() == y.len(), launch.threads()[0] >= y.len())]
        safe fn scale(n: u32, a: f32, x: &[f32], y: Out<f32>);
    }
}

fn main() -> kernweave::Result<()> {
    let device = Device::best()?;
    let (x, mut y) = (device.upload(&[1.0, 2.0, 3.0])?, device.zeros(3)?);

    device.compile(|| scale(10.0, &x, &mut y).over(3))?.run()?;
    println!("y = {:?}", y.to_vec()?);

    let too_short = device.compile(|| scale(10.0, &x[..2], &mut y).over(3));
    println!("{}", too_short.unwrap_err());
    Ok(())
}
// ANCHOR_END: program

#[test]
fn prints_what_the_book_shows() {
    crate::harness::assert_prints("kernels", main);
}
