//! CUDA events. All are host-visible, and recording one again replaces its signal.

use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::context::{Context, Current, Raw, call};
use crate::backend::EventKind;
use crate::backend::cuda::sys;
use crate::error::Result;

const LONGEST_NAP: Duration = Duration::from_micros(500);

pub(crate) struct Event {
    context: Arc<Context>,
    pub raw: Raw<sys::CUevent_st>,
}

impl Event {
    pub fn new(context: &Arc<Context>, current: &Current<'_>, kind: EventKind) -> Result<Self> {
        let flags = match kind {
            EventKind::Timing => sys::CU_EVENT_DEFAULT,
            EventKind::DeviceOnly | EventKind::HostVisible => sys::CU_EVENT_DISABLE_TIMING,
        };
        let mut event = ptr::null_mut();
        // SAFETY: the call writes only to `event`.
        unsafe { call!(current, cuEventCreate(&mut event, flags)) }?;
        Ok(Self { context: context.clone(), raw: Raw(event) })
    }

    /// # Safety
    ///
    /// The stream must be alive.
    pub unsafe fn record(&self, current: &Current<'_>, stream: sys::CUstream) -> Result<()> {
        // SAFETY: the event is alive, and the caller vouches for the stream.
        unsafe { call!(current, cuEventRecord(self.raw.0, stream)) }
    }

    pub fn milliseconds_since(&self, earlier: &Self) -> Result<f32> {
        let (current, mut elapsed) = (self.context.enter()?, 0.0);
        // SAFETY: both events are alive, and the call writes only to `elapsed`.
        unsafe { call!(current, cuEventElapsedTime(&mut elapsed, earlier.raw.0, self.raw.0)) }?;
        Ok(elapsed)
    }

    pub fn query(&self) -> Result<bool> {
        let current = self.context.enter()?;
        // SAFETY: the event is alive.
        match unsafe { sys::cuEventQuery(self.raw.0) } {
            sys::CUDA_ERROR_NOT_READY => Ok(false),
            status => current.check("cuEventQuery", status).map(|()| true),
        }
    }

    pub fn wait(&self, deadline: Option<Instant>) -> Result<bool> {
        let Some(deadline) = deadline else {
            // SAFETY: the event is alive.
            return unsafe { call!(self.context.enter()?, cuEventSynchronize(self.raw.0)) }
                .map(|()| true);
        };
        // The driver has no timed wait. Naps grow with the wait, so they add little to it.
        let started = Instant::now();
        while !self.query()? {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(false);
            };
            match started.elapsed() {
                waited if waited < LONGEST_NAP => std::hint::spin_loop(),
                waited => std::thread::sleep((waited / 16).min(LONGEST_NAP).min(left)),
            }
        }
        Ok(true)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is alive and nothing else holds it.
        self.context.release(|current| unsafe { call!(current, cuEventDestroy_v2(self.raw.0)) });
    }
}
