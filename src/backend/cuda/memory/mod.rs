//! Device memory, and the host's copies to and from it.

mod pinned;
mod pointee;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pinned::PinnedPool;
pub(crate) use pointee::Pointee;

use super::driver::{Context, Stream, call};
use crate::backend::cuda::sys;
use crate::backend::{Handle, Memory, Transfer};
use crate::error::Result;
use crate::graph::Place;

pub(crate) struct Allocator {
    /// Carries allocations and the host's copies. No run is ever queued on it.
    stream: Arc<Stream>,
    /// Freeing to a pool does not wait for the whole device, as `cuMemFree` does.
    has_pool: bool,
    pinned: Arc<PinnedPool>,
}

struct Allocation {
    stream: Arc<Stream>,
    address: u64,
    is_pooled: bool,
    /// Memory that is not owned is the program's to free.
    is_owned: AtomicBool,
    _keeper: Option<Handle>,
}

/// Returns whether dropping this device memory frees it.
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
        let has_pool = context.attribute(sys::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        Ok(Self {
            stream: Arc::new(Stream::new(context)?),
            has_pool,
            pinned: PinnedPool::new(context),
        })
    }

    pub fn allocate(&self, bytes: usize, place: Place) -> Result<Option<Memory>> {
        if place == Place::Pinned {
            return self.pinned.allocate(bytes);
        }
        let (current, stream, size) =
            (self.stream.context.enter()?, self.stream.raw.0, bytes.max(1));
        let mut address = 0;
        // SAFETY: the stream is alive, and each call writes only the address.
        let (name, status) = unsafe {
            if self.has_pool {
                ("cuMemAllocAsync", sys::cuMemAllocAsync(&mut address, size, stream))
            } else {
                ("cuMemAlloc", sys::cuMemAlloc_v2(&mut address, size))
            }
        };
        if status == sys::CUDA_ERROR_OUT_OF_MEMORY {
            return Ok(None);
        }
        current.check(name, status)?;
        let memory = self.foreign(address, bytes, None);
        // SAFETY: it has just been allocated.
        unsafe { set_owned(&memory, true) };
        // SAFETY: this much was allocated there, earlier on the same stream.
        unsafe { call!(current, cuMemsetD8Async(address, 0, size, stream)) }?;
        self.stream.drain(&current)?;
        Ok(Some(memory))
    }

    pub fn foreign(&self, address: u64, bytes: usize, keeper: Option<Handle>) -> Memory {
        let (stream, is_pooled, is_owned) = (self.stream.clone(), self.has_pool, false.into());
        let allocation = Allocation { stream, address, is_pooled, is_owned, _keeper: keeper };
        Memory { address, bytes, _owner: Handle::new(allocation) }
    }

    /// # Safety
    ///
    /// All ranges must be valid, and nothing else may use them in conflict meanwhile.
    pub unsafe fn copy(&self, copies: &[Transfer]) -> Result<()> {
        let current = self.stream.context.enter()?;
        let queued = copies.iter().try_for_each(|&Transfer { from, to, bytes }| {
            // SAFETY: the caller vouches for the ranges, and the copy ends before this returns.
            unsafe { call!(current, cuMemcpyAsync(to, from, bytes, self.stream.raw.0)) }
        });
        queued.and(self.stream.drain(&current))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if !*self.is_owned.get_mut() {
            return;
        }
        // SAFETY: the memory is freed as it was allocated, and work in flight would still hold it.
        self.stream.context.release(|current| unsafe {
            if !self.is_pooled {
                return call!(current, cuMemFree_v2(self.address));
            }
            call!(current, cuMemFreeAsync(self.address, self.stream.raw.0))?;
            // The pool gives memory back to the system only at a synchronisation.
            self.stream.drain(current)
        });
    }
}
