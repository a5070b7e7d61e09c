//! The baseline: one list on one queue, by hand. It sets the group size once, and an argument only
//! where it differs from the last launch's. Its objects live until the process ends.

use std::ffi::c_void;
use std::ptr::null_mut;

use level_zero_sys::*;

use crate::common::Result;
use crate::{ELEMENTS, SPIRV, TASKS};

macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        match $api.$function($($argument),*) {
            ZE_RESULT_SUCCESS => {}
            result => return Err(format!("{} gave {result:#x}", stringify!($function)).into()),
        }
    };
}

/// A description with its type set, these fields, and zeros for the rest.
macro_rules! described {
    ($structure:ident, $stype:ident $(, $field:ident: $value:expr)*) => {
        &$structure { stype: $stype, $($field: $value,)* ..<_>::default() }
    };
}

pub struct Gpu {
    api: &'static Api,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    queue: ze_command_queue_handle_t,
    kernel: ze_kernel_handle_t,
    pair: [*mut c_void; 2],
    width: usize,
}

pub struct List<'a> {
    gpu: &'a Gpu,
    list: ze_command_list_handle_t,
    fence: ze_fence_handle_t,
}

impl Gpu {
    /// The first device of the first driver, whose first group of queues computes on Intel's GPUs.
    pub fn open(width: usize) -> Result<Self> {
        let api: &Api = Box::leak(Box::new(Api::load()?));
        let (mut driver, mut device, mut context) = (null_mut(), null_mut(), null_mut());
        let (mut queue, mut module, mut kernel) = (null_mut(), null_mut(), null_mut());
        let mut pair = [null_mut(); 2];
        let queue_description = described!(
            ze_command_queue_desc_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS
        );
        let module_description = described!(
            ze_module_desc_t, ZE_STRUCTURE_TYPE_MODULE_DESC,
            format: ZE_MODULE_FORMAT_IL_SPIRV, inputSize: SPIRV.len(), pInputModule: SPIRV.as_ptr()
        );
        let entry = described!(ze_kernel_desc_t, ZE_STRUCTURE_TYPE_KERNEL_DESC, pKernelName: c"step_on".as_ptr());
        let memory =
            described!(ze_device_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
        let plain = described!(ze_context_desc_t, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
        let (bytes, n) = (width * ELEMENTS * size_of::<f32>(), ELEMENTS as u32);
        // SAFETY: each call gets handles from those before it, and pointers to locals.
        unsafe {
            call!(api, zeInit(ZE_INIT_FLAG_GPU_ONLY));
            call!(api, zeDriverGet(&mut 1, &mut driver));
            call!(api, zeDeviceGet(driver, &mut 1, &mut device));
            call!(api, zeContextCreate(driver, plain, &mut context));
            call!(api, zeCommandQueueCreate(context, device, queue_description, &mut queue));
            call!(
                api,
                zeModuleCreate(context, device, module_description, &mut module, null_mut())
            );
            call!(api, zeKernelCreate(module, entry, &mut kernel));
            call!(api, zeKernelSetGroupSize(kernel, n, 1, 1));
            call!(api, zeKernelSetArgumentValue(kernel, 0, 4, (&raw const n).cast()));
            for buffer in &mut pair {
                call!(api, zeMemAllocDevice(context, memory, bytes, 256, device, buffer));
            }
        }
        Ok(Self { api, context, device, queue, kernel, pair, width })
    }

    pub fn list(&self) -> Result<List<'_>> {
        let (mut list, mut fence) = (null_mut(), null_mut());
        let list_description =
            described!(ze_command_list_desc_t, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
        let fence_description = described!(ze_fence_desc_t, ZE_STRUCTURE_TYPE_FENCE_DESC);
        // SAFETY: the handles are alive, and the pointers are to locals.
        unsafe {
            call!(
                self.api,
                zeCommandListCreate(self.context, self.device, list_description, &mut list)
            );
            call!(self.api, zeFenceCreate(self.queue, fence_description, &mut fence));
        }
        Ok(List { gpu: self, list, fence })
    }

    /// # Safety
    ///
    /// `T` must be the parameter's type.
    unsafe fn set<T>(&self, index: u32, value: T) -> Result<()> {
        let value = (&raw const value).cast();
        // SAFETY: the caller vouches for the size, and the benchmark has one thread.
        unsafe {
            call!(self.api, zeKernelSetArgumentValue(self.kernel, index, size_of::<T>(), value))
        };
        Ok(())
    }
}

/// The benchmark calls `wait` after each `execute`, so the list is otherwise never in flight.
impl List<'_> {
    pub fn record(&self, a: f32) -> Result<()> {
        let Gpu { api, kernel, pair: [mut x, mut y], width, .. } = *self.gpu;
        let one_group = ze_group_count_t { groupCountX: 1, groupCountY: 1, groupCountZ: 1 };
        // SAFETY: the list is not in flight, and the arguments are the kernel's, within their buffers.
        unsafe {
            call!(api, zeCommandListReset(self.list));
            self.gpu.set(1, a)?;
            for turn in 0..(TASKS / width) as u32 {
                if turn > 0 {
                    call!(api, zeCommandListAppendBarrier(self.list, null_mut(), 0, null_mut()));
                }
                self.gpu.set(2, turn)?;
                for offset in (0..width).map(|column| column * ELEMENTS * size_of::<f32>()) {
                    self.gpu.set(3, x.wrapping_byte_add(offset))?;
                    self.gpu.set(4, y.wrapping_byte_add(offset))?;
                    call!(
                        api,
                        zeCommandListAppendLaunchKernel(
                            self.list,
                            kernel,
                            &one_group,
                            null_mut(),
                            0,
                            null_mut()
                        )
                    );
                }
                (x, y) = (y, x);
            }
            call!(api, zeCommandListClose(self.list));
        }
        Ok(())
    }

    pub fn execute(&self) -> Result<()> {
        let (api, mut list) = (self.gpu.api, self.list);
        // SAFETY: the list is closed and not in flight, and the fence is its queue's.
        unsafe {
            call!(api, zeFenceReset(self.fence));
            call!(api, zeCommandQueueExecuteCommandLists(self.gpu.queue, 1, &mut list, self.fence));
        }
        Ok(())
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the fence is alive.
        unsafe { call!(self.gpu.api, zeFenceHostSynchronize(self.fence, u64::MAX)) };
        Ok(())
    }
}
