//! Shares contexts, streams, memory, functions and events with a program that uses cudarc 0.19.
//!
//! No other module has cudarc's types in its API. A [`Bridge`] joins a [`Device`] to one of the
//! program's streams, so that one function at a time can move into a graph. A [`Library`]
//! takes the calls of cuBLAS and its kin along.
//!
//! ```no_run
//! use cudarc::driver::CudaContext;
//! use kernweave::cudarc_0_19::{self, Bridge};
//!
//! let context = CudaContext::new(0)?;
//! let stream = context.new_stream()?;
//! let (x, mut y) = (stream.clone_htod(&[1.0f32, 2.0])?, stream.alloc_zeros::<f32>(2)?);
//!
//! let device = cudarc_0_19::device(&context)?;
//! let bridge = Bridge::new(&device, &stream)?;
//! bridge.borrow((&x, &mut y), |(x, y)| device.compile(|| kernweave::copy(x, y))?.run())??;
//! assert_eq!(stream.clone_dtoh(&y)?, [1.0, 2.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod borrowing;
mod bridge;
mod lending;
mod library;
mod ownership;

use std::sync::Arc;

pub use borrowing::CudaSlices;
pub use bridge::Bridge;
pub use cudarc;
use cudarc::driver::{CudaContext, CudaFunction, DriverError, result};
pub use lending::Views;
pub use library::Library;
pub use ownership::Refused;

use crate::backend::Handle;
use crate::backend::cuda::{ContextKind, Cuda};
use crate::error::{Error, Result};
use crate::graph::{CudaForm, LoadedFunction};
use crate::{CudaCode, Device};

/// A device that works in `context`, and keeps it.
///
/// [`Device::cuda`] works in the GPU's primary context, so it suits `CudaContext::new` as well.
///
/// # Errors
///
/// [`Error::DeviceUnavailable`] if the driver is too old.
pub fn device(context: &Arc<CudaContext>) -> Result<Device> {
    let kind = ContextKind::Foreign {
        address: context.cu_ctx().expose_provenance(),
        _owner: Handle::new(context.clone()),
    };
    Device::open_cuda(context.ordinal(), kind)
}

/// A function that cudarc has loaded, as the code of a [`Kernel`](crate::Kernel).
///
/// It keeps the function's module, and shares that module's variables with cudarc's launches. Only the number
/// and sizes of its parameters are checked, and it never gets a programmatic dependent launch.
///
/// # Errors
///
/// The driver has faulted, or cudarc had an error left to report.
pub fn code(function: &CudaFunction) -> Result<CudaCode> {
    // cudarc does not tell a function's context, but makes it current to answer any question.
    let context = function.num_regs().and_then(|_| result::ctx::get_current()).map_err(
        |DriverError(status)| Error::Driver {
            task: None,
            call: "cuFuncGetAttribute",
            cause: format!("{status:?}"),
        },
    )?;
    let function = LoadedFunction {
        function: function.cu_function().expose_provenance(),
        context: context.map_or(0, |context| context.addr()),
        owner: Arc::new(function.clone()),
    };
    Ok(CudaCode { form: CudaForm::Loaded(function), is_cooperative: false, entry: None })
}

/// The device's back end, if it works in `context`, which is that of `what`.
fn cuda_in<'a>(device: &'a Device, context: &CudaContext, what: &str) -> Result<&'a Cuda> {
    let cuda = device.backend_as::<Cuda>("a CUDA device")?;
    cuda.check_context(context.cu_ctx().cast(), what).map(|()| cuda)
}

/// Tells a fault from a refusal in the result of one of cudarc's own calls.
fn checked<T>(cuda: &Cuda, call: &'static str, result: Result<T, DriverError>) -> Result<T> {
    result.map_err(|DriverError(status)| cuda.error(call, status as u32))
}
