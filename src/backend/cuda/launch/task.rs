//! A task in the driver's terms, for a graph node or a launch on a stream.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use crate::backend::cuda::builtin::{Builtin, Builtins, Fill, Pitched};
use crate::backend::cuda::code::KernelCode;
use crate::backend::cuda::driver::Context;
use crate::backend::cuda::sys;
use crate::backend::{Argument, Program};
use crate::error::Result;
use crate::graph::{Access, Geometry, Operation, Place};
use crate::plan::Start;

/// Parameters that need no allocation.
const FEW: usize = 16;

/// This switches `CU_LAUNCH_ATTRIBUTE_COOPERATIVE` on.
pub(crate) const COOPERATIVE: sys::CUlaunchAttributeValue =
    sys::CUlaunchAttributeValue { cooperative: 1, _rest: [0; 7] };

/// Its pointers are valid for the call that receives it.
pub(crate) enum Call<'a> {
    Kernel(&'a sys::CUDA_KERNEL_NODE_PARAMS),
    /// All blocks of this kernel must be resident at once.
    Cooperative(&'a sys::CUDA_KERNEL_NODE_PARAMS),
    Copy(&'a sys::CUDA_MEMCPY3D),
}

/// This is all that graphs and lists need of the device.
pub(crate) struct Translator {
    pub context: Arc<Context>,
    pub builtins: Builtins,
}

impl Translator {
    /// Hands the task to `driver`, and names the task if the driver refuses it.
    #[inline]
    pub(crate) fn translate(
        &self,
        program: &Program,
        task: u32,
        start: Start,
        driver: impl FnOnce(Call<'_>) -> Result<()>,
    ) -> Result<()> {
        let (number, task) = (task, &program.graph.tasks[task as usize]);
        let accesses = program.graph.accesses_of(task);
        let result = match task.operation {
            Operation::Kernel(kernel) => {
                // The driver wants a pointer to each value, and a buffer's value is its address.
                let count = program.graph.kernels[kernel as usize].device_parameters().len();
                let (mut few_addresses, mut few_values) = ([0; FEW], [ptr::null(); FEW]);
                let (mut many_addresses, mut many_values);
                let (addresses, values) = if count <= FEW {
                    (&mut few_addresses[..], &mut few_values[..])
                } else {
                    (many_addresses, many_values) = (vec![0u64; count], vec![ptr::null(); count]);
                    (&mut many_addresses[..], &mut many_values[..])
                };
                let mut places = addresses.iter_mut().zip(&mut *values);
                program.pass_arguments(number, kernel, |argument| {
                    let (slot, value) = places.next().expect("each parameter has a place");
                    *value = match argument {
                        Argument::Scalar(bytes) => bytes.as_ptr().cast(),
                        Argument::Word(word) => {
                            *slot = word;
                            ptr::from_ref(slot).cast()
                        }
                        Argument::Null => ptr::from_ref(slot).cast(),
                    };
                    Ok(())
                })?;
                let code = program.function(kernel).code.get::<KernelCode>();
                let call = &kernel_call(code.function(start), task.geometry, values);
                driver(if code.is_cooperative {
                    Call::Cooperative(call)
                } else {
                    Call::Kernel(call)
                })
            }
            Operation::Fill => {
                let (to, pattern) = (program.region(&accesses[0]), program.graph.scalars_of(task));
                if to.has_gaps() {
                    self.launch_pitched(&Pitched::fill(to.simplified(), pattern), driver)
                } else {
                    self.launch_fill(&Fill::new(to.start as u64, to.bytes(), pattern), driver)
                }
            }
            Operation::Copy => match program.sides(accesses) {
                sides if sides[0].rows > 1 => self.launch_pitched(&Pitched::copy(sides), driver),
                _ => driver(Call::Copy(&copy_call(program, &accesses[0], &accesses[1]))),
            },
            Operation::Call(_) => unreachable!("a call is not one launch"),
        };
        result.map_err(|error| program.blame(number, error))
    }

    fn launch_fill(&self, fill: &Fill, driver: impl FnOnce(Call<'_>) -> Result<()>) -> Result<()> {
        let kernel = Builtin::Fill { period: fill.table.len() };
        let function = self.builtins.function(kernel)?;
        let [start, end] = [&fill.start, &fill.end].map(|word| ptr::from_ref(word).cast());
        let mut values = [start, end, fill.table.as_ptr().cast()];
        driver(Call::Kernel(&kernel_call(function, fill.geometry(), &mut values)))
    }

    fn launch_pitched(
        &self,
        launch: &Pitched,
        driver: impl FnOnce(Call<'_>) -> Result<()>,
    ) -> Result<()> {
        let function = self.builtins.function(launch.kernel)?;
        let mut values = [launch.table.as_ptr().cast(); 10];
        values[..9]
            .copy_from_slice(&launch.words.each_ref().map(|word| ptr::from_ref(word).cast()));
        driver(Call::Kernel(&kernel_call(function, launch.geometry, &mut values)))
    }
}

#[inline]
pub(crate) fn kernel_call(
    func: sys::CUfunction,
    geometry: Geometry,
    values: &mut [*const c_void],
) -> sys::CUDA_KERNEL_NODE_PARAMS {
    let Geometry { grid, block, shared_bytes } = geometry;
    sys::CUDA_KERNEL_NODE_PARAMS {
        func,
        gridDimX: grid[0],
        gridDimY: grid[1],
        gridDimZ: grid[2],
        blockDimX: block[0],
        blockDimY: block[1],
        blockDimZ: block[2],
        sharedMemBytes: shared_bytes,
        // The driver only reads through these.
        kernelParams: values.as_mut_ptr().cast(),
        ..<_>::default()
    }
}

fn copy_call(program: &Program, from: &Access, to: &Access) -> sys::CUDA_MEMCPY3D {
    // The driver reads the host or the device address, as the type says.
    let side = |access: &Access| {
        let kind = match program.graph.buffers[access.buffer as usize].description.place {
            Place::Pinned => sys::CU_MEMORYTYPE_HOST,
            Place::Device | Place::Scratch => sys::CU_MEMORYTYPE_DEVICE,
        };
        let address = program.address(access);
        (kind, ptr::with_exposed_provenance_mut::<c_void>(address as usize), address)
    };
    let (source, destination) = (side(from), side(to));
    sys::CUDA_MEMCPY3D {
        srcMemoryType: source.0,
        srcHost: source.1,
        srcDevice: source.2,
        dstMemoryType: destination.0,
        dstHost: destination.1,
        dstDevice: destination.2,
        WidthInBytes: from.range().len(),
        Height: 1,
        Depth: 1,
        ..<_>::default()
    }
}
