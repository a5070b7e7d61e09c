//! Loads kernels once for each device, and holds launches against their limits.

use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use crate::backend::{Function, Info, LoadError};
use crate::error::{Error, Result, TaskName};
use crate::graph::{Geometry, Kernel, KernelBuilder};
use crate::runtime::device::Driver;
use crate::sync::Mutex;

/// Generated code drops checks that only a larger count of threads could fail.
const MAX_THREADS: f32 = (1_u64 << 61) as f32;

/// Loaded kernels by id. The weak reference keeps the id from passing to another kernel.
#[derive(Default)]
pub(crate) struct FunctionCache(Mutex<FxHashMap<usize, (Weak<KernelBuilder>, Function)>>);

impl FunctionCache {
    pub fn get(&self, kernel: &Kernel) -> Option<Function> {
        self.0.lock().get(&kernel.id()).map(|(_, function)| function.clone())
    }

    pub fn load(&self, driver: &Driver, kernel: &Kernel) -> Result<Function, LoadError> {
        if let Some(function) = self.get(kernel) {
            return Ok(function);
        }
        kernel.check_code().map_err(|log| LoadError::Build { log })?;
        let function = driver.backend.load(kernel)?;
        let mut functions = self.0.lock();
        if functions.len() == functions.capacity() {
            functions.retain(|_, (kernel, _)| kernel.strong_count() > 0);
        }
        // Another thread may have loaded it meanwhile, and all must get the same.
        Ok(functions.entry(kernel.id()).or_insert((Arc::downgrade(&kernel.0), function)).1.clone())
    }
}

pub(super) fn load_error(error: LoadError, task: TaskName, driver: &Driver) -> Error {
    match error {
        LoadError::Missing { attribute } => {
            Error::MissingKernel { task, device: driver.name(), attribute }
        }
        LoadError::Build { log } => Error::KernelBuild { task, log },
        LoadError::Signature { problem } => Error::SignatureMismatch { task, problem },
        LoadError::Unsupported { feature } => {
            Error::Unsupported { task, device: driver.name(), feature }
        }
        LoadError::Device(error) => error,
    }
}

#[inline]
pub(super) fn check_size(
    geometry: Geometry,
    function: &Function,
    device: &Info,
) -> Result<(), String> {
    let Geometry { grid, block, shared_bytes } = geometry;
    let exceeds =
        |size: [u32; 3], limit: [u32; 3]| size.iter().zip(limit).any(|(&size, limit)| size > limit);
    if exceeds(grid, device.max_grid) {
        Err(format!("a grid of {grid:?} blocks exceeds the device's {:?}", device.max_grid))
    } else if exceeds(block, device.max_block) {
        Err(format!("a block of {block:?} threads exceeds the device's {:?}", device.max_block))
    } else if geometry.thread_count() > MAX_THREADS {
        Err(format!("a grid of {grid:?} blocks of {block:?} exceeds the limit of 2^61 threads"))
    } else if block.iter().product::<u32>() > function.max_block_threads {
        Err(format!(
            "a block of {block:?} exceeds the {} threads that this kernel can have",
            function.max_block_threads
        ))
    } else if let Some(required) = function.required_block.filter(|&required| required != block) {
        Err(format!("the kernel's code requires a block of {required:?}, not {block:?}"))
    } else if shared_bytes > function.max_shared_bytes {
        Err(format!(
            "{shared_bytes} bytes of shared memory exceed the {} that this kernel can have",
            function.max_shared_bytes
        ))
    } else if let Some(residency) = &function.residency {
        let most =
            residency.blocks(block.iter().product(), shared_bytes).map_err(|it| it.to_string())?;
        (geometry.block_count() <= most).then_some(()).ok_or_else(|| {
            format!(
                "a cooperative launch needs all its blocks on the device at once, and a grid of {grid:?} exceeds \
                 the {most} such blocks that fit"
            )
        })
    } else {
        Ok(())
    }
}
