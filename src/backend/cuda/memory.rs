//! Device memory, and the host's copies to and from it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};

use super::context::{Context, call};
use super::lane::Lane;
use super::pinned::PinnedPool;
use crate::backend::{Handle, Memory, Transfer};
use crate::error::Result;
use crate::graph::Place;

pub(super) struct Allocator {
    /// Carries allocations and the host's copies. No run is ever queued on it.
    lane: Arc<Lane>,
    /// Freeing to a pool does not wait for the whole device, as `cuMemFree` does.
    has_pool: bool,
    pinned: Arc<PinnedPool>,
}

struct Allocation {
    lane: Arc<Lane>,
    address: u64,
    is_pooled: bool,
    /// Otherwise it is the program's to free.
    is_owned: AtomicBool,
    _keeper: Option<Handle>,
}

/// Whether dropping this device memory frees it.
pub(crate) fn owns(memory: &Memory) -> bool {
    memory._owner.get::<Allocation>().is_owned.load(Ordering::Relaxed)
}

/// # Safety
///
/// Memory that becomes owned must be a whole allocation that nothing else will free, made by
/// `cuMemAllocAsync` if the GPU has that and else by `cuMemAlloc`.
pub(crate) unsafe fn set_owned(memory: &Memory, is_owned: bool) {
    memory._owner.get::<Allocation>().is_owned.store(is_owned, Ordering::Relaxed);
}

impl Allocator {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let has_pool =
            context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        Ok(Self { lane: Arc::new(Lane::new(context)?), has_pool, pinned: PinnedPool::new(context) })
    }

    pub fn allocate(&self, bytes: usize, place: Place) -> Result<Option<Memory>> {
        if place == Place::Pinned {
            return self.pinned.allocate(bytes);
        }
        let (current, stream, size) =
            (self.lane.context.enter()?, self.lane.stream.0, bytes.max(1));
        let mut address = 0;
        // SAFETY: the stream is alive, and each call writes only the address.
        let (name, status) = unsafe {
            if self.has_pool {
                ("cuMemAllocAsync", sys::cuMemAllocAsync(&mut address, size, stream))
            } else {
                ("cuMemAlloc", sys::cuMemAlloc_v2(&mut address, size))
            }
        };
        if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            return Ok(None);
        }
        current.check(name, status)?;
        let memory = self.foreign(address, bytes, None);
        // SAFETY: it has just been allocated.
        unsafe { set_owned(&memory, true) };
        // SAFETY: this much was allocated there, earlier on the same stream.
        unsafe { call!(current, cuMemsetD8Async(address, 0, size, stream)) }?;
        self.lane.drain(&current)?;
        Ok(Some(memory))
    }

    pub fn foreign(&self, address: u64, bytes: usize, keeper: Option<Handle>) -> Memory {
        let (lane, is_pooled, is_owned) = (self.lane.clone(), self.has_pool, false.into());
        let allocation = Allocation { lane, address, is_pooled, is_owned, _keeper: keeper };
        Memory { address, bytes, _owner: Handle::new(allocation) }
    }

    /// # Safety
    ///
    /// All ranges must be valid, and nothing else may use them in conflict meanwhile.
    pub unsafe fn copy(&self, copies: &[Transfer]) -> Result<()> {
        let current = self.lane.context.enter()?;
        let queued = copies.iter().try_for_each(|&Transfer { from, to, bytes }| {
            // SAFETY: the caller vouches for the ranges, and the copy ends before this returns.
            unsafe { call!(current, cuMemcpyAsync(to, from, bytes, self.lane.stream.0)) }
        });
        queued.and(self.lane.drain(&current))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if !*self.is_owned.get_mut() {
            return;
        }
        // SAFETY: the memory is freed as it was allocated, and work in flight would still hold it.
        self.lane.context.release(|current| unsafe {
            if !self.is_pooled {
                return call!(current, cuMemFree_v2(self.address));
            }
            call!(current, cuMemFreeAsync(self.address, self.lane.stream.0))?;
            // The pool gives memory back to the system only at a synchronisation.
            self.lane.drain(current)
        });
    }
}
