//! The matrix product, and the choice of how it is computed.

#[cfg(feature = "cuda-driver")]
mod cublas;
mod factor;
mod host;
mod plain;
mod tiled;

pub use factor::Factor;

use crate::{Device, DeviceKind, Error, Float, View};

/// On a GPU, a product is small with up to so many multiplications, m n k, where n fills whole blocks.
const GPU_SMALL_WORK: usize = 1 << 22;
/// A multiplication counts so many times in `f64`, and again with a transposed `b`.
const GPU_PENALTY: usize = 4;
/// Its k must also be at most this, since each thread of the plain kernel goes through all of k alone.
const GPU_SMALL_DEPTH: usize = 192;
/// On the host, a product is small with up to so many multiplications.
const HOST_SMALL_WORK: usize = 1 << 12;

/// Records tasks that set `c` to the matrix product of `a` and `b`. Each factor is a reference to a view, or a view's
/// [transpose](View::t).
///
/// ```
/// use kernweave::{Device, matmul};
///
/// let device = Device::host()?;
/// let a = device.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?.shaped([2, 3]);
/// let mut c = device.zeros_shaped([2, 2])?;
/// device.compile(|| matmul(&a, a.t(), &mut c))?.run()?;
/// assert_eq!(c.flat().to_vec()?, [14.0, 32.0, 32.0, 77.0]);
/// # Ok::<(), kernweave::Error>(())
/// ```
///
/// The shapes, after any transposes, must be `[m, k]`, `[k, n]` and `[m, n]`. Others fail the recording with
/// [`Error::ProductMismatch`]. All of `c` is overwritten, with zeros if k is 0.
///
/// A small product is a kernel that can fuse with its neighbours. A large one is a call of cuBLAS on CUDA, and of the
/// crate `matrixmultiply` on the host. Where neither can serve, it is a tiled kernel. The task's name in the plan says which.
/// The choice follows from the shapes and the device alone, so neither fusion nor the number of threads changes a bit.
/// The last bits of a large product differ between devices.
#[track_caller]
pub fn matmul<'a, F: Float>(
    a: impl Into<Factor<'a, F>>,
    b: impl Into<Factor<'a, F>>,
    c: &mut View<F>,
) {
    record(a.into(), b.into(), c);
}

#[track_caller]
fn record<F: Float>(a: Factor<'_, F>, b: Factor<'_, F>, c: &mut View<F>) {
    // This checks the views, and that `c` overlaps neither factor, in the same words for every method.
    let launch = plain::matmul(a.is_transposed, b.is_transposed, &a.view, &b.view, c);
    let ([m, n], [_, k]) = (c.shape(), a.shape());
    if [a.shape(), b.shape()] != [[m, k], [k, n]] {
        let (a, b, c) = (a.shape(), b.shape(), c.shape());
        return launch.fail(|task| Error::ProductMismatch { task, a, b, c });
    }
    let (device, work) = (Device::of_recording(), c.len().saturating_mul(k));
    let is_on_host =
        device.as_ref().is_some_and(|it| matches!(it.kind(), DeviceKind::Host | DeviceKind::Sim));
    let block = plain::block(c.len(), b.is_transposed);
    let is_small = match is_on_host {
        true => work <= HOST_SMALL_WORK,
        false => {
            let penalty = GPU_PENALTY.pow(u32::from(is_double::<F>()) + u32::from(b.is_transposed));
            let factors = [m, n.div_ceil(block[0]), block[0], k];
            let cost = factors.into_iter().fold(penalty, usize::saturating_mul);
            work == 0 || (cost <= GPU_SMALL_WORK && k <= GPU_SMALL_DEPTH)
        }
    };
    if is_small {
        return launch.block(block).over(c.extent());
    }
    // An empty launch is no task.
    launch.grid(0);
    match device {
        _ if is_on_host => host::record(a, b, c),
        #[cfg(feature = "cuda-driver")]
        Some(device) if device.kind() == DeviceKind::Cuda => {
            if let Err(reason) = cublas::record(&device, a, b, c) {
                tiled::record(reason, a, b, c);
            }
        }
        Some(_) => tiled::record("no BLAS is used on this device", a, b, c),
        None => tiled::record("recorded without a device", a, b, c),
    }
}

/// Tells `f64` from `f32`, for the libraries that have a function for each.
const fn is_double<F: Float>() -> bool {
    const { assert!(size_of::<F>() == 4 || size_of::<F>() == 8) };
    size_of::<F>() == 8
}

#[cfg(all(test, feature = "cuda-driver"))]
mod toolkit {
    use super::{plain, tiled};
    use crate::ptx::tests::toolkit::compile;

    #[test]
    #[ignore = "needs NVRTC"]
    fn the_kernels_compile_and_keep_their_sums_in_registers() {
        for source in [
            plain::matmul::cuda_source::<f32>(),
            plain::matmul::cuda_source::<f64>(),
            tiled::tiled_matmul::cuda_source::<f32>(),
            tiled::tiled_matmul::cuda_source::<f64>(),
        ] {
            let ptx = compile(source, &[], &[]).ptx;
            assert!(ptx.contains("fma.rn") && !ptx.contains(".local"), "{ptx}");
        }
    }
}
