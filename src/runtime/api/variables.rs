//! The variables of CUDA code, as buffers.

use super::{Buffer, Device};
use crate::backend::LoadError;
use crate::backend::cuda::Cuda;
use crate::error::{Error, Result};
use crate::graph::{CudaCode, Description, Element, Place};

impl Device {
    /// A `__constant__` or `__device__` variable of some CUDA code, as a buffer that tasks and the host can read and
    /// write. It has the variable's present contents, and keeps the code loaded.
    ///
    /// The kernels that see it are those of this device with the same code and options, and for a template's instance
    /// the same [`entry`](CudaCode::entry). A task that declares it has a launch of its own.
    ///
    /// ```no_run
    /// use kernweave::CudaCode;
    /// use kernweave::prelude::*;
    ///
    /// const SOURCE: &str = "__constant__ float gain; __global__ void amplify(float* x) { *x *= gain; }";
    ///
    /// kernels! {
    ///     unsafe extern {
    ///         #[cuda(source = SOURCE)]
    ///         fn amplify(x: &mut [f32]);
    ///     }
    /// }
    ///
    /// let device = Device::cuda(0)?;
    /// // SAFETY: the variable is a float, and the one launch declares it.
    /// let mut gain = unsafe { device.variable::<f32>(&CudaCode::source(SOURCE, &[]), "gain") }?;
    /// let mut x = device.upload(&[2.0])?;
    /// device.run(|| {
    ///     fill(&mut gain, 3.0);
    ///     // SAFETY: `x` has an element.
    ///     unsafe { amplify(&mut x) }.reads(&gain).block(1).grid(1);
    /// })?;
    /// assert_eq!(x.to_vec()?, [6.0]);
    /// # Ok::<(), kernweave::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// From this call on, each launch whose kernel uses the variable must declare that, with
    /// [`reads`](crate::Launch::reads) or [`writes`](crate::Launch::writes), and none that does not may be in flight. The
    /// kernels must be sound with whatever is written to it.
    ///
    /// # Errors
    ///
    /// [`UnsuitableDevice`](Error::UnsuitableDevice) unless it is a CUDA device.
    /// [`UnshareableMemory`](Error::UnshareableMemory) if the code does not build or has no such variable, if that is no
    /// array of `T`, or if it has a buffer already.
    #[track_caller]
    pub unsafe fn variable<T: Element>(&self, code: &CudaCode, name: &str) -> Result<Buffer<T>> {
        let description = Description::of::<T>(Place::Device, 0);
        let refuse = |problem| Error::UnshareableMemory { buffer: description.unnamed(), problem };
        self.engine.tracker.check_can_queue()?;
        code.check_size().map_err(refuse)?;
        let memory = self.backend_as::<Cuda>("a CUDA device")?.variable(code, name);
        let memory = self.observe(memory.map_err(|error| match error {
            LoadError::Device(error) => error,
            LoadError::Build { log } => refuse(log),
            other => refuse(format!("{other:?}")),
        }))?;
        let (address, bytes, size) = (memory.address, memory.bytes, size_of::<T>());
        if !bytes.is_multiple_of(size) || !address.is_multiple_of(align_of::<T>() as u64) {
            let ty = std::any::type_name::<T>();
            return Err(refuse(format!(
                "`{name}` has {bytes} bytes at {address:#x}, and is no array of `{ty}`"
            )));
        }
        if let Some(other) = self.buffer_within(address..address + bytes as u64)? {
            return Err(refuse(format!("`{name}` is {} already", other.name())));
        }
        let description =
            Description { is_variable: true, ..Description::of::<T>(Place::Device, bytes / size) };
        Ok(Buffer::described(&self.engine, description, memory)?.named(name))
    }
}
