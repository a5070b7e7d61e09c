//! Programs that also use cudarc, or a library, directly.

mod bridge;
mod capture;
mod libraries;
mod memory;

use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, CudaViewMut, DevicePtr, LaunchConfig,
    PushKernelArg,
};
use kernweave::cudarc_0_19::Bridge;
use kernweave::{Device, Result};

use crate::harness::{Open, pattern};
use crate::kernels::{DELAY_MICROSECONDS, SOURCE, serial};

const LEN: usize = 1000;

/// A program that launches the shared kernels through cudarc.
#[derive(Clone)]
struct Plain {
    stream: Arc<CudaStream>,
    add: CudaFunction,
    sleep: CudaFunction,
}

impl Plain {
    fn on(stream: Arc<CudaStream>) -> Self {
        let ptx = cudarc::nvrtc::compile_ptx_with_opts(
            SOURCE,
            cudarc::nvrtc::CompileOptions { arch: Some("compute_75"), ..<_>::default() },
        );
        let module = stream.context().load_module(ptx.unwrap()).unwrap();
        let [add, sleep] = ["add", "sleep"].map(|name| module.load_function(name).unwrap());
        Self { stream, add, sleep }
    }

    fn bridged(open: Open) -> Result<(Self, Bridge, Device)> {
        let (plain, device) =
            (Self::on(CudaContext::new(0).unwrap().new_stream().unwrap()), open());
        let bridge = Bridge::new(&device, &plain.stream)?;
        Ok((plain, bridge, device))
    }

    fn on_another_stream(&self) -> Self {
        Self { stream: self.stream.context().new_stream().unwrap(), ..self.clone() }
    }

    /// Holds `pattern(1, LEN)`.
    fn slice(&self) -> CudaSlice<u32> {
        self.stream.clone_htod(&pattern(1, LEN)).unwrap()
    }

    fn read(&self, slice: &impl DevicePtr<u32>) -> Vec<u32> {
        self.stream.clone_dtoh(slice).unwrap()
    }

    fn address(&self, slice: &impl DevicePtr<u32>) -> u64 {
        slice.device_ptr(&self.stream).0
    }

    fn add(&self, amount: u32, y: &mut CudaViewMut<'_, u32>) {
        let (len, mut launch) = (y.len(), self.stream.launch_builder(&self.add));
        // SAFETY: the arguments are the kernel's, and it stays within `len`.
        unsafe {
            launch.arg(&len).arg(&amount).arg(y).launch(LaunchConfig::for_num_elems(len as u32))
        }
        .unwrap();
    }

    /// Whatever wrongly does not wait for this gets ahead of it.
    fn add_late(&self, amount: u32, y: &mut CudaViewMut<'_, u32>) {
        let mut launch = self.stream.launch_builder(&self.sleep);
        launch.arg(&DELAY_MICROSECONDS).arg(&0u64).arg(&0u64);
        // SAFETY: the arguments are the kernel's, and it touches no memory.
        unsafe { launch.launch(LaunchConfig::for_num_elems(1)) }.unwrap();
        self.add(amount, y);
    }
}

fn another_context() -> Arc<CudaContext> {
    CudaContext::new_non_primary(0, 0).unwrap()
}

/// `pattern(1, LEN)` after `add(amount)`.
fn added(amount: u32) -> Vec<u32> {
    let mut values = pattern(1, LEN);
    serial::add(amount, &mut values);
    values
}

/// What `assign(salt)` makes of `x`.
fn assigned(salt: u32, x: &[u32]) -> Vec<u32> {
    let mut y = vec![0; x.len()];
    serial::assign(salt, x, &mut y);
    y
}
