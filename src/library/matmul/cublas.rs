//! Large products on CUDA, as tasks of a cuBLAS that the device keeps.

use std::sync::Arc;

use super::{Factor, is_double};
use crate::backend::cuda::{Cublas, CublasApi, Cuda, Gemm, GemmInput};
use crate::graph::{Overwritten, fail_recording};
use crate::runtime::{LibraryMode, OpenLibrary};
use crate::{Device, Float, Result, View};

/// The shapes must fit one another. The error says why cuBLAS can never do this product. If it merely does not
/// start, the recording fails, since another method would give other bits.
#[track_caller]
pub(super) fn record<F: Float>(
    device: &Device,
    a: Factor<'_, F>,
    b: Factor<'_, F>,
    c: &mut View<F>,
) -> Result<(), &'static str> {
    let gemm = layout(a, b, c).ok_or("a size is too large for cuBLAS")?;
    let api = CublasApi::get().ok_or("cuBLAS was not found")?;
    match OpenLibrary::blas(device, || open(device, api)) {
        Ok(library) => library.record(
            "matmul (cuBLAS)",
            LibraryMode::Capturable,
            (&a.view, &b.view, Overwritten(c)),
            move |cublas: &mut Cublas, _, ranges| {
                let addresses = [0, 1, 2].map(|index| ranges[index].start);
                // SAFETY: the layout and the addresses are those of the task's views. The back end has made the
                // context current, and the tasks of one library run in turn.
                Ok(unsafe { cublas.multiply(is_double::<F>(), gemm, addresses) }?)
            },
        ),
        Err(error) => fail_recording(error),
    }
    Ok(())
}

fn layout<F>(a: Factor<'_, F>, b: Factor<'_, F>, c: &View<F>) -> Option<Gemm> {
    let int = |size: usize| size.try_into().ok();
    let input = |it: Factor<'_, F>| {
        Some(GemmInput { pitch: int(it.view.pitch())?, is_transposed: it.is_transposed })
    };
    let (m, n, k) = (int(c.rows())?, int(c.columns())?, int(a.shape()[1])?);
    Some(Gemm { m, n, k, a: input(a)?, b: input(b)?, c_pitch: int(c.pitch())? })
}

fn open(device: &Device, api: &'static CublasApi) -> Result<OpenLibrary> {
    let cuda = device.backend_as::<Cuda>("a CUDA device")?;
    let lane = Arc::new(device.observe(cuda.library_stream())?);
    // A buffer would keep the device, which keeps this library.
    let workspace = device.zeros::<u8>(Cublas::WORKSPACE_BYTES)?.memory().clone();
    // SAFETY: the memory is the device's, and its buffer is gone.
    let cublas = device.observe(unsafe { Cublas::open(api, &lane, workspace) })?;
    OpenLibrary::new(device, lane, cublas)
}
