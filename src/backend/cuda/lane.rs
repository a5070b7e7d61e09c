//! A lane is a stream.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys;
use parking_lot::Mutex;

use super::context::{Context, Current, Raw, call};
use super::list::Lines;
use crate::error::Result;

pub(super) struct Lane {
    pub context: Arc<Context>,
    pub stream: Raw<sys::CUstream_st>,
    pub lines: Mutex<Lines>,
}

impl Lane {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut stream = ptr::null_mut();
        // Non-blocking, so that the application's default stream does not order it.
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the call writes only to `stream`.
        unsafe { call!(context.enter()?, cuStreamCreate(&mut stream, flags)) }?;
        Ok(Self { context: context.clone(), stream: Raw(stream), lines: Mutex::default() })
    }

    pub fn drain(&self, current: &Current<'_>) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { call!(current, cuStreamSynchronize(self.stream.0)) }
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // SAFETY: the stream is alive and nothing else holds it. The driver lets its work finish.
        self.context
            .release(|current| unsafe { call!(current, cuStreamDestroy_v2(self.stream.0)) });
    }
}
