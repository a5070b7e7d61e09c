use kernweave::prelude::*;
use kernweave::{CudaCode, Result};

// ANCHOR: declaring
const SOURCE: &str = r#"
    #include <cmath>
    #include <cooperative_groups.h>

    __constant__ float bounds[2];

    namespace signal {
        template <class T> __global__ void clip(T* x) {
            T& own = x[blockIdx.x * blockDim.x + threadIdx.x];
            own = std::fmin(std::fmax(own, bounds[0]), bounds[1]);
        }
        template __global__ void clip<float>(float*);

        __global__ void reverse(float* x) {
            auto grid = cooperative_groups::this_grid();
            float theirs = x[grid.size() - 1 - grid.thread_rank()];
            grid.sync();
            x[grid.thread_rank()] = theirs;
        }
    }"#;

kernels! {
    #[cuda(source = SOURCE)]
    #[block(32)]
    #[requires(launch.threads() == [x.len(), 1, 1])]
    unsafe extern {
        /// A launch must declare that it reads `bounds`.
        #[cuda(entry = "clip<float>")]
        fn clip(x: &mut [f32]);

        safe fn reverse(x: &mut [f32]);
    }
}
// ANCHOR_END: declaring

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda() -> Result<()> {
    let _turn = crate::harness::GPU.lock();
    let device = Device::cuda(0)?;
    let mut x = device.upload(&Vec::from_iter((0..64_u8).map(f32::from)))?;
    // ANCHOR: variable
    // SAFETY: any floats will do, and each launch of `clip` declares them.
    let mut bounds = unsafe { device.variable::<f32>(&CudaCode::source(SOURCE, &[]), "bounds") }?;
    let settings = device.upload(&[1.0, 100.0, 0.0, 60.0])?;
    device.run(|| {
        for setting in settings.chunks(2) {
            copy(setting, &mut bounds); // follows the launch that read the setting before
            // SAFETY: it declares `bounds`.
            unsafe { clip(&mut x) }.reads(&bounds).over(64);
        }
        reverse(&mut x).over(64);
    })?;
    // ANCHOR_END: variable
    assert_eq!(x.to_vec()?, Vec::from_iter((0..64_u8).rev().map(|it| f32::from(it.clamp(1, 60)))));
    Ok(())
}
