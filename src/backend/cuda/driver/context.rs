//! A GPU's context, and the driver's errors.

use std::ffi::{CStr, c_char};
use std::ptr;

use crate::backend::cuda::sys;
use crate::backend::{Absence, Handle};
use crate::error::{Error, Result};
use crate::exit::{self, Pass};

/// `cuFuncGetParamInfo` came with 12.4.
const OLDEST_DRIVER: i32 = 12_040;

/// Calls the driver with the context current, and names the call in the error.
macro_rules! call {
    ($current:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $current.check(stringify!($function), $crate::backend::cuda::sys::$function($($argument),*))
    };
}
pub(crate) use call;

/// A driver handle that any thread may hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Raw<T>(pub *mut T);

// SAFETY: the driver is thread-safe except for graph objects, which are kept behind a mutex.
unsafe impl<T> Send for Raw<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Raw<T> {}

pub(crate) fn device_count() -> Result<usize, Absence> {
    let _pass = exit::long_pass();
    if !sys::has_driver() {
        return Err(Absence::NotInstalled(
            "the CUDA driver library (libcuda) was not found".to_owned(),
        ));
    }
    let (version, mut count) = (driver_version(), 0);
    // SAFETY: the calls write only to `count`.
    let status = unsafe {
        match sys::cuInit(0) {
            sys::CUDA_SUCCESS => sys::cuDeviceGetCount(&mut count),
            status => status,
        }
    };
    match status {
        sys::CUDA_ERROR_NO_DEVICE | sys::CUDA_ERROR_STUB_LIBRARY => Err(Absence::NotInstalled(
            format!("the CUDA driver finds no GPU: {}", describe(status)),
        )),
        sys::CUDA_SUCCESS if version < OLDEST_DRIVER => {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            Err(Absence::Unusable(format!(
                "the driver supports CUDA {major}.{minor}, and 12.4 or later is needed"
            )))
        }
        sys::CUDA_SUCCESS => Ok(count as usize),
        _ => Err(Absence::Unusable(format!("the CUDA driver did not start: {}", describe(status)))),
    }
}

/// Returns `1000 * major + 10 * minor`, or 0 without a driver.
pub(crate) fn driver_version() -> i32 {
    let mut version = 0;
    // SAFETY: the call writes only to `version`.
    unsafe { sys::cuDriverGetVersion(&mut version) };
    version
}

pub(crate) fn describe(status: sys::CUresult) -> String {
    let texts = [sys::cuGetErrorString, sys::cuGetErrorName].map(|get| {
        let mut text = ptr::null();
        // SAFETY: the call writes only the pointer, which is null or leads to a constant string.
        unsafe {
            get(status, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
        }
    });
    match texts {
        [Some(text), Some(name)] => format!("{text} ({name})"),
        _ => format!("CUDA error {status}"),
    }
}

/// Errors after which the context is unusable until the process ends.
fn is_fault(status: sys::CUresult) -> bool {
    // CONTAINED, TENSOR_MEMORY_LEAK, MPS_CLIENT_TERMINATED and EXTERNAL_DEVICE: CUDA 12.4 lacks some.
    [226, 721, 810, 911].contains(&status)
        || matches!(
            status,
            sys::CUDA_ERROR_ILLEGAL_ADDRESS
                | sys::CUDA_ERROR_LAUNCH_TIMEOUT
                | sys::CUDA_ERROR_ASSERT
                | sys::CUDA_ERROR_HARDWARE_STACK_ERROR
                | sys::CUDA_ERROR_ILLEGAL_INSTRUCTION
                | sys::CUDA_ERROR_MISALIGNED_ADDRESS
                | sys::CUDA_ERROR_INVALID_ADDRESS_SPACE
                | sys::CUDA_ERROR_INVALID_PC
                | sys::CUDA_ERROR_LAUNCH_FAILED
                | sys::CUDA_ERROR_ECC_UNCORRECTABLE
                | sys::CUDA_ERROR_NVLINK_UNCORRECTABLE
                | sys::CUDA_ERROR_CONTEXT_IS_DESTROYED
                | sys::CUDA_ERROR_DEINITIALIZED
        )
}

fn check(device: &str, call: &'static str, status: sys::CUresult) -> Result<()> {
    match status {
        sys::CUDA_SUCCESS => Ok(()),
        _ => Err(error(device, call, status)),
    }
}

pub(crate) fn error(device: &str, call: &'static str, status: sys::CUresult) -> Error {
    if is_fault(status) {
        Error::DeviceFault { device: device.to_owned(), cause: describe(status) }
    } else {
        Error::Driver { task: None, call, cause: describe(status) }
    }
}

#[derive(Debug)]
pub(crate) enum ContextKind {
    /// The GPU's one context that cudarc and the CUDA runtime use too.
    Primary,
    Own,
    /// The program's, which lives as long as its owner.
    Foreign {
        address: usize,
        _owner: Handle,
    },
}

#[derive(Debug)]
pub(crate) struct Context {
    pub name: String,
    pub raw: Raw<sys::CUctx_st>,
    pub ordinal: usize,
    pub device: sys::CUdevice,
    kind: ContextKind,
}

impl Context {
    /// `ordinal` must be below [`device_count`].
    pub fn open(ordinal: usize, kind: ContextKind) -> Result<Self> {
        let (name, _pass) = (format!("cuda:{ordinal}"), exit::long_pass());
        let (mut device, mut raw) = (0, ptr::null_mut());
        // SAFETY: the driver is initialised, and the calls write only to the given variables.
        unsafe {
            check(&name, "cuDeviceGet", sys::cuDeviceGet(&mut device, ordinal as i32))?;
            match kind {
                ContextKind::Primary => check(
                    &name,
                    "cuDevicePrimaryCtxRetain",
                    sys::cuDevicePrimaryCtxRetain(&mut raw, device),
                )?,
                ContextKind::Own => {
                    check(&name, "cuCtxCreate", sys::cuCtxCreate_v2(&mut raw, 0, device))?;
                    sys::cuCtxPopCurrent_v2(&mut raw);
                }
                ContextKind::Foreign { address, .. } => {
                    raw = ptr::with_exposed_provenance_mut(address)
                }
            }
        }
        Ok(Self { name, raw: Raw(raw), ordinal, device, kind })
    }

    /// Makes the context current until the guard drops, and then restores the thread's own.
    #[inline]
    pub fn enter(&self) -> Result<Current<'_>> {
        let _pass = exit::pass();
        // SAFETY: the context is alive.
        check(&self.name, "cuCtxPushCurrent", unsafe { sys::cuCtxPushCurrent_v2(self.raw.0) })?;
        Ok(Current { context: self, _pass })
    }

    /// Runs a destructor, whose failure nobody can be told of.
    pub fn release(&self, destroy: impl FnOnce(&Current<'_>) -> Result<()>) {
        if let Err(error) = self.enter().and_then(|current| destroy(&current)) {
            tracing::debug!(%error, "a driver object was not destroyed");
        }
    }

    pub fn attribute(&self, attribute: u32) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the device is valid, and the call writes only to `value`.
        check(&self.name, "cuDeviceGetAttribute", unsafe {
            sys::cuDeviceGetAttribute(&mut value, attribute, self.device)
        })?;
        Ok(value as u32)
    }

    pub fn hardware(&self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the device is valid, and the call writes at most the given length.
        let status =
            unsafe { sys::cuDeviceGetName(name.as_mut_ptr().cast::<c_char>(), 255, self.device) };
        check(&self.name, "cuDeviceGetName", status)?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let _pass = exit::long_pass();
        // SAFETY: this balances `open`. Every object of the context holds it, so they are all gone.
        unsafe {
            match self.kind {
                ContextKind::Primary => sys::cuDevicePrimaryCtxRelease_v2(self.device),
                ContextKind::Own => sys::cuCtxDestroy_v2(self.raw.0),
                ContextKind::Foreign { .. } => sys::CUDA_SUCCESS,
            }
        };
    }
}

/// Proof that the context is current on this thread.
pub(crate) struct Current<'a> {
    pub context: &'a Context,
    _pass: Pass,
}

impl Current<'_> {
    #[inline]
    pub fn check(&self, call: &'static str, status: sys::CUresult) -> Result<()> {
        check(&self.context.name, call, status)
    }
}

impl Drop for Current<'_> {
    #[inline]
    fn drop(&mut self) {
        let mut popped = ptr::null_mut();
        // SAFETY: this balances the push in `enter`, on the same thread.
        unsafe { sys::cuCtxPopCurrent_v2(&mut popped) };
    }
}
