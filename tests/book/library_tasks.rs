#[path = "../../examples/cublas/blas.rs"]
mod blas;

use std::ptr;

use kernweave::level_zero::{Library, sys};
use kernweave::prelude::*;

#[test]
#[ignore = "needs a CUDA GPU and cuBLAS"]
fn cuda() -> anyhow::Result<()> {
    let _turn = crate::harness::GPU.lock();
    let device = Device::cuda(0)?;
    // ANCHOR: graph
    let blas = blas::open(&device)?;
    let w = device.upload(&[1.0, 2.0, 3.0, 4.0])?;
    let (mut x, mut y) = (device.zeros(2)?, device.zeros(2)?);
    let mut exe = device.compile(|| {
        fill(&mut x, 1.0);
        blas::multiply(&blas, 2, &w, &x, &mut y);
        blas::multiply(&blas, 2, &w, &y, &mut x);
    })?;
    exe.run()?;
    assert_eq!(x.to_vec()?, [22.0, 32.0]);
    // ANCHOR_END: graph
    Ok(())
}

#[test]
#[ignore = "needs a Level Zero device"]
fn level_zero() -> kernweave::Result<()> {
    let device = Device::level_zero(0)?;
    let (x, mut y) = (device.upload(&[1u8, 2])?, device.zeros::<u8>(2)?);
    // ANCHOR: level_zero
    let library = Library::new(&device, |handles| Ok(handles.api))?;
    // SAFETY: the closure only appends a copy, which stays within both slices.
    let mut exe = device.compile(|| unsafe {
        library.task("copy", (&x, &mut y), |api, list, (x, y)| {
            let (to, from, bytes) = (y.cast(), x.cast(), x.len().min(y.len()));
            let (signal, waits) = (ptr::null_mut(), ptr::null_mut());
            match api.zeCommandListAppendMemoryCopy(list, to, from, bytes, signal, 0, waits) {
                sys::ZE_RESULT_SUCCESS => Ok(()),
                result => Err(format!("the driver answered {result:#x}").into()),
            }
        });
    })?;
    // ANCHOR_END: level_zero
    exe.run()?;
    assert_eq!(y.to_vec()?, [1, 2]);
    Ok(())
}
