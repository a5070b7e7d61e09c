//! Pinned host memory.
//!
//! `cuMemFreeHost` waits for every kernel on the GPU, and a buffer is released by whoever finds its
//! last run ended, even in a call that must not block. So released blocks are kept for reuse, and
//! freed only when there are too many.

use std::collections::BTreeSet;
use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::cuda::driver::{Context, call};
use crate::backend::cuda::sys;
use crate::backend::{Handle, Memory};
use crate::error::Result;
use crate::graph::ALIGNMENT;

const MAX_SPARE_BYTES: usize = 256 << 20;

pub(crate) struct PinnedPool {
    context: Arc<Context>,
    spares: Mutex<Spares>,
}

/// Blocks are ordered by size first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Block {
    size: usize,
    address: usize,
}

#[derive(Default)]
struct Spares {
    blocks: BTreeSet<Block>,
    bytes: usize,
}

impl Spares {
    /// The smallest block that fits, unless more than half of it would be wasted.
    fn take(&mut self, size: usize) -> Option<Block> {
        let smallest = self.blocks.range(Block { size, address: 0 }..).next();
        let block = *smallest.filter(|block| block.size / 2 <= size)?;
        self.blocks.remove(&block);
        self.bytes -= block.size;
        Some(block)
    }
}

struct Loan {
    pool: Arc<PinnedPool>,
    block: Block,
}

impl PinnedPool {
    pub fn new(context: &Arc<Context>) -> Arc<Self> {
        Arc::new(Self { context: context.clone(), spares: Mutex::default() })
    }

    /// Returns `None` if there is not enough memory.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Option<Memory>> {
        let size = bytes.max(1).next_multiple_of(ALIGNMENT);
        let mut block = self.spares.lock().take(size);
        if block.is_none() {
            block = self.allocate_block(size)?;
        }
        if block.is_none() && self.free_spares() {
            block = self.allocate_block(size)?;
        }
        Ok(block.map(|block| {
            // SAFETY: the block is host memory of at least this size, and nothing else has it.
            unsafe { ptr::with_exposed_provenance_mut::<u8>(block.address).write_bytes(0, bytes) };
            let owner = Handle::new(Loan { pool: self.clone(), block });
            Memory { address: block.address as u64, bytes, _owner: owner }
        }))
    }

    fn allocate_block(&self, size: usize) -> Result<Option<Block>> {
        let (current, mut pointer) = (self.context.enter()?, ptr::null_mut());
        // SAFETY: the call writes only to `pointer`.
        match unsafe { sys::cuMemHostAlloc(&mut pointer, size, sys::CU_MEMHOSTALLOC_DEVICEMAP) } {
            sys::CUDA_ERROR_OUT_OF_MEMORY => return Ok(None),
            status => current.check("cuMemHostAlloc", status)?,
        }
        Ok(Some(Block { size, address: pointer.expose_provenance() }))
    }

    /// Returns whether there were any.
    fn free_spares(&self) -> bool {
        let spares = std::mem::take(&mut *self.spares.lock());
        for block in &spares.blocks {
            let pointer = ptr::with_exposed_provenance_mut(block.address);
            // SAFETY: the block came from `cuMemHostAlloc`, and its loan has ended.
            self.context.release(|current| unsafe { call!(current, cuMemFreeHost(pointer)) });
        }
        spares.bytes > 0
    }
}

impl Drop for PinnedPool {
    fn drop(&mut self) {
        self.free_spares();
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut spares = self.pool.spares.lock();
        spares.blocks.insert(self.block);
        spares.bytes += self.block.size;
        if spares.bytes > MAX_SPARE_BYTES {
            drop(spares);
            self.pool.free_spares();
        }
    }
}
