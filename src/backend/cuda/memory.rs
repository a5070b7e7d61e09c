//! Device and pinned memory, and the host's copies to and from it.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};

use super::context::{Context, call};
use super::lane::Lane;
use crate::backend::{Handle, Memory};
use crate::error::Result;
use crate::graph::Place;

pub(super) struct Allocator {
    /// Carries allocations and the host's copies. No run is ever queued on it.
    lane: Arc<Lane>,
    /// Freeing to a pool does not wait for the whole device, as `cuMemFree` does.
    has_pool: bool,
}

#[derive(Clone, Copy)]
enum Source {
    Pool,
    Plain,
    Pinned,
}

struct Allocation {
    lane: Arc<Lane>,
    address: u64,
    source: Source,
}

impl Allocator {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let has_pool =
            context.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        Ok(Self { lane: Arc::new(Lane::new(context)?), has_pool })
    }

    pub fn allocate(&self, bytes: usize, place: Place) -> Result<Option<Memory>> {
        let source = match place {
            Place::Pinned => Source::Pinned,
            _ if self.has_pool => Source::Pool,
            _ => Source::Plain,
        };
        let (current, stream, size) =
            (self.lane.context.enter()?, self.lane.stream.0, bytes.max(1));
        let (mut address, mut pinned) = (0, ptr::null_mut::<c_void>());
        // SAFETY: the stream is alive, and each call writes only the address.
        let (name, status) = unsafe {
            match source {
                Source::Pool => {
                    ("cuMemAllocAsync", sys::cuMemAllocAsync(&mut address, size, stream))
                }
                Source::Plain => ("cuMemAlloc", sys::cuMemAlloc_v2(&mut address, size)),
                Source::Pinned => (
                    "cuMemHostAlloc",
                    sys::cuMemHostAlloc(&mut pinned, size, sys::CU_MEMHOSTALLOC_DEVICEMAP),
                ),
            }
        };
        if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            return Ok(None);
        }
        current.check(name, status)?;
        if let Source::Pinned = source {
            address = pinned.expose_provenance() as u64;
        }
        let owner = Handle::new(Allocation { lane: self.lane.clone(), address, source });
        if let Source::Pinned = source {
            // SAFETY: the driver has just allocated this much host memory there.
            unsafe { pinned.cast::<u8>().write_bytes(0, size) };
        } else {
            // SAFETY: this much was allocated there, earlier on the same stream.
            unsafe { call!(current, cuMemsetD8Async(address, 0, size, stream)) }?;
            self.lane.drain(&current)?;
        }
        Ok(Some(Memory { address, bytes, _owner: owner }))
    }

    /// # Safety
    ///
    /// Both ranges must be valid for `bytes`, and nothing else may use them in conflict meanwhile.
    pub unsafe fn copy(&self, from: u64, to: u64, bytes: usize) -> Result<()> {
        let current = self.lane.context.enter()?;
        // SAFETY: the caller vouches for the ranges, and the copy ends before this returns.
        unsafe { call!(current, cuMemcpyAsync(to, from, bytes, self.lane.stream.0)) }?;
        self.lane.drain(&current)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the memory came from this source, and work in flight would still hold it.
        self.lane.context.release(|current| unsafe {
            match self.source {
                Source::Pool => {
                    call!(current, cuMemFreeAsync(self.address, self.lane.stream.0))?;
                    // The pool gives memory back to the system only at a synchronisation.
                    self.lane.drain(current)
                }
                Source::Plain => call!(current, cuMemFree_v2(self.address)),
                Source::Pinned => call!(
                    current,
                    cuMemFreeHost(ptr::with_exposed_provenance_mut(self.address as usize))
                ),
            }
        });
    }
}
