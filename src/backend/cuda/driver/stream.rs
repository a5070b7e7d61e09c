//! CUDA streams.

use std::ptr;
use std::sync::Arc;

use super::context::{Context, Current, Raw, call};
use crate::backend::Priority;
use crate::backend::cuda::sys;
use crate::error::Result;

pub(crate) struct Stream {
    pub context: Arc<Context>,
    pub raw: Raw<sys::CUstream_st>,
}

impl Stream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        Self::with_priority(context, Priority::Normal)
    }

    /// The kernels of a graph take the priority of the stream that launches it.
    pub fn with_priority(context: &Arc<Context>, priority: Priority) -> Result<Self> {
        let (current, mut stream) = (context.enter()?, ptr::null_mut());
        let (mut lowest, mut highest) = (0, 0);
        // SAFETY: the call writes only to the two numbers.
        unsafe { call!(current, cuCtxGetStreamPriorityRange(&mut lowest, &mut highest)) }?;
        let rank = match priority {
            Priority::Low => lowest,
            Priority::Normal => 0,
            Priority::High => highest,
        };
        // Non-blocking, so that the application's default stream does not order it.
        let flags = sys::CU_STREAM_NON_BLOCKING;
        // SAFETY: the call writes only to `stream`.
        unsafe { call!(current, cuStreamCreateWithPriority(&mut stream, flags, rank)) }?;
        Ok(Self { context: context.clone(), raw: Raw(stream) })
    }

    pub fn drain(&self, current: &Current<'_>) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { call!(current, cuStreamSynchronize(self.raw.0)) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is alive and nothing else holds it. The driver lets its work finish.
        self.context.release(|current| unsafe { call!(current, cuStreamDestroy_v2(self.raw.0)) });
    }
}
