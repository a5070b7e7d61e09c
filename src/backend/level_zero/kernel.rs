//! A loaded kernel, and its launches.

use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::Mutex;

use super::context::{Context, Owned, call};
use super::list::List;
use super::module::{Module, Modules};
use super::properties::Properties;
use crate::backend::{Argument, Function, Handle, LoadError, Program};
use crate::error::Result;
use crate::graph::{self, Geometry};

pub(super) struct Kernel {
    // This comes first, so that it is destroyed before its module.
    kernel: Owned<_ze_kernel_handle_t>,
    _module: Arc<Module>,
    /// Its last parameter points to the dynamic shared memory.
    takes_shared_memory: bool,
    /// The block that was set last. Arguments also live on the driver's object until a launch copies
    /// them, so this is locked from the first of them to the launch.
    block: Mutex<[u32; 3]>,
}

pub(super) fn load(
    context: &Arc<Context>,
    gpu: &Properties,
    modules: &Modules,
    declared: &graph::Kernel,
) -> Result<Function, LoadError> {
    let missing = LoadError::Missing { attribute: "`#[level_zero(...)]`" };
    let code = declared.0.level_zero.as_ref().ok_or(missing)?;
    let name = code.entry.as_deref().unwrap_or(declared.name());
    let module = modules.get(context, gpu, &code.image)?;
    let entry = module.spirv.entry(name).map_err(|log| LoadError::Build { log })?;
    // Intel's driver takes arguments of any size, and launches kernels that lack some.
    let takes_shared_memory = entry
        .check(declared.device_parameters())
        .map_err(|problem| LoadError::Signature { problem })?;
    let required_block = entry.required_block;

    let name = CString::new(name).expect("SPIR-V has an entry of this name");
    let description = ze_kernel_desc_t {
        stype: ZE_STRUCTURE_TYPE_KERNEL_DESC,
        pKernelName: name.as_ptr(),
        ..<_>::default()
    };
    // SAFETY: the call makes a kernel, of a module that outlives it.
    let kernel = unsafe {
        Owned::create(context, Api::zeKernelDestroy, |kernel| {
            call!(context, zeKernelCreate(module.module.raw(), &description, kernel))
        })
    }?;
    let mut properties =
        ze_kernel_properties_t { stype: ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES, ..<_>::default() };
    // Memory that a kernel reaches through a table is resident only if the driver is told to expect that.
    let indirect = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE;
    // SAFETY: no other thread has the kernel, and the structure is of the type that it says.
    unsafe {
        call!(context, zeKernelGetProperties(kernel.raw(), &mut properties))?;
        call!(context, zeKernelSetIndirectAccess(kernel.raw(), indirect))?;
    }
    let limits = &gpu.compute;
    Ok(Function {
        max_block_threads: match properties
            .maxSubgroupSize
            .saturating_mul(properties.maxNumSubgroups)
        {
            0 => limits.maxTotalGroupSize,
            most => most.min(limits.maxTotalGroupSize),
        },
        max_shared_bytes: limits.maxSharedLocalMemory.saturating_sub(properties.localMemSize),
        required_block,
        can_wait: None,
        residency: None,
        code: Handle::new(Kernel {
            kernel,
            _module: module,
            takes_shared_memory,
            block: Mutex::default(),
        }),
    })
}

impl Kernel {
    /// `number` is this kernel's in the program.
    #[inline]
    pub fn append_to(
        &self,
        list: &mut List,
        program: &Program,
        (task, number): (u32, u32),
        signal: ze_event_handle_t,
    ) -> Result<()> {
        let Geometry { grid, block, shared_bytes } = program.graph.tasks[task as usize].geometry;
        let (context, kernel) = (&self.kernel.context, self.kernel.raw());
        let mut set_block = self.block.lock();
        if *set_block != block {
            *set_block = [0; 3];
            // SAFETY: the lock is held.
            unsafe { call!(context, zeKernelSetGroupSize(kernel, block[0], block[1], block[2])) }?;
            *set_block = block;
        }
        let mut index = 0;
        let mut set = |size: usize, value: Option<&[u8]>| {
            let value = value.map_or(ptr::null(), |value| value.as_ptr().cast());
            index += 1;
            // SAFETY: the lock is held, and `load` has compared each size with the parameter's.
            unsafe { call!(context, zeKernelSetArgumentValue(kernel, index - 1, size, value)) }
        };
        program.pass_arguments(task, number, |argument| match argument {
            Argument::Scalar(bytes) => set(bytes.len(), Some(bytes)),
            Argument::Word(word) => set(size_of::<u64>(), Some(bytemuck::bytes_of(&word))),
            Argument::Null => set(size_of::<u64>(), None),
        })?;
        if self.takes_shared_memory {
            // A size of zero would leave it unset.
            set(shared_bytes.max(1) as usize, None)?;
        }
        let groups =
            ze_group_count_t { groupCountX: grid[0], groupCountY: grid[1], groupCountZ: grid[2] };
        // SAFETY: the lock is held, every argument is set, and no other thread has the list.
        unsafe {
            call!(
                context,
                zeCommandListAppendLaunchKernel(
                    list.raw(),
                    kernel,
                    &groups,
                    signal,
                    0,
                    ptr::null_mut()
                )
            )
        }
    }
}
