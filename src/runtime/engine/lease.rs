//! Keeps a device open, and closes it after its last handle.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Engine;
use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::graph::{self, Graph};
use crate::runtime::submit::Urgency;
use crate::sync::thread::{self, JoinHandle};

/// The program's hold on an engine. Work in flight and the thread have none, so the last handle's
/// drop can wait for them.
pub(crate) struct Lease {
    engine: Arc<Engine>,
    thread: Option<JoinHandle<()>>,
    /// This tells the thread to shut the device down.
    is_left_to_thread: Arc<AtomicBool>,
}

impl Lease {
    pub fn open(backend: Arc<dyn Backend>) -> Result<Self> {
        let (engine, is_left_to_thread) =
            (Arc::new(Engine::new(backend)), Arc::<AtomicBool>::default());
        let (shared, must_shut_down) = (engine.clone(), is_left_to_thread.clone());
        let info = engine.driver.info();
        let run = move || {
            while shared.dispatcher.alarm.sleep() {
                // Releasing work runs the destructors of users' kernels, which may panic.
                let looked = catch_unwind(AssertUnwindSafe(|| shared.make_progress()));
                if let Some(urgency) = looked.unwrap_or(Some(Urgency::Soon)) {
                    shared.dispatcher.alarm.set(urgency, false);
                }
            }
            if must_shut_down.load(Ordering::Acquire) {
                shared.shut_down();
            }
        };
        let builder = thread::Builder::new().name("kernweave-progress".to_owned());
        let thread =
            (!info.is_deterministic).then(|| builder.spawn(run)).transpose().map_err(|error| {
                Error::DeviceUnavailable {
                    requested: info.name.clone(),
                    missing: format!("its thread did not start: {error}"),
                }
            })?;
        Ok(Self { engine, thread, is_left_to_thread })
    }

    /// Records `body` for this device.
    pub fn record(
        self: &Arc<Self>,
        into: Graph,
        previous: Option<&Arc<Graph>>,
        body: impl FnOnce(),
    ) -> Result<Graph> {
        let strays = self.driver.owner.stray_count();
        let graph = graph::capture(into, previous, Some(self.clone()), body)?;
        self.driver.owner.check_no_stray_since(strays)?;
        self.tracker.check_usable()?;
        Ok(graph)
    }
}

impl Deref for Lease {
    type Target = Engine;

    #[inline]
    fn deref(&self) -> &Engine {
        &self.engine
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A task's closure cannot wait for its own task.
        let is_in_task = self.driver.check_not_in_host_task().is_err();
        self.is_left_to_thread.store(is_in_task, Ordering::Release);
        self.dispatcher.alarm.stop();
        if is_in_task {
            return;
        }
        // A waker that the thread drops may own the last handle.
        if let Some(thread) =
            self.thread.take().filter(|thread| thread.thread().id() != thread::current().id())
            && thread.join().is_err()
        {
            tracing::error!("the progress thread panicked");
        }
        self.shut_down();
    }
}
