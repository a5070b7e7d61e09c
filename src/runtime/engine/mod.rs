//! Puts the parts of one device together.
//!
//! Each part uses only those before it: the driver and its event pools, the tracker, the allocator, the
//! host-task executor, the dispatcher, the binder, the submitter, and the memory manager.
//!
//! Locks are taken in this order: the BLAS, a replay's ring, the submission lock, a sealed batch, the pending
//! work, a queue's history, the tracker, the executor. The plan cache is locked before the tracker.

mod forms;
mod lease;
mod optimising;
mod progress;
mod waiters;

use std::sync::Arc;

use forms::Forms;
pub(crate) use lease::Lease;
pub(crate) use optimising::FusedForm;
pub(crate) use waiters::Waiter;
use waiters::Waiters;

use super::bind::Binder;
use super::device::{Driver, EventPools};
use super::executable::PlanCache;
use super::host::HostCalls;
use super::memory::{Allocator, MemoryManager};
use super::submit::{Blocking, Dispatcher, Submitter};
use super::track::Tracker;
use crate::backend::Backend;
use crate::graph::Library;
use crate::optimise::Profile;
use crate::sync::Mutex;

pub(crate) struct Engine {
    pub driver: Arc<Driver>,
    pub tracker: Arc<Tracker>,
    pub dispatcher: Arc<Dispatcher>,
    pub binder: Arc<Binder>,
    pub submitter: Arc<Submitter>,
    pub memory: MemoryManager,
    pub plans: PlanCache,
    /// The first matrix product that needs the vendor's BLAS opens it.
    pub blas: Mutex<Option<Arc<Library>>>,
    /// This is what `Device::run` and the queues have launched.
    profile: Mutex<Profile>,
    forms: Forms,
    waiters: Mutex<Waiters>,
    /// The executor holds these weakly.
    _calls: Arc<HostCalls>,
}

impl Engine {
    fn new(backend: Arc<dyn Backend>) -> Self {
        let driver = Arc::new(Driver::new(backend));
        let events = EventPools::new(driver.clone());
        let tracker = Arc::new(Tracker::new(&events));
        let allocator = Arc::new(Allocator::new(tracker.clone()));
        let _calls = Arc::<HostCalls>::new_cyclic(|calls| HostCalls {
            dispatcher: Arc::new(Dispatcher::new(events, tracker.clone(), calls.clone())),
            allocator: allocator.clone(),
        });
        let (dispatcher, binder) =
            (_calls.dispatcher.clone(), Arc::new(Binder::new(allocator.clone())));
        let submitter = Arc::new(Submitter::new(dispatcher.clone(), binder.clone()));
        let memory = MemoryManager::new(allocator, submitter.clone());
        let (plans, blas, forms, waiters) = <_>::default();
        let profile = Mutex::new(Profile::of_device());
        Self {
            driver,
            tracker,
            dispatcher,
            binder,
            submitter,
            memory,
            plans,
            blas,
            profile,
            forms,
            waiters,
            _calls,
        }
    }

    /// Leaves nothing in flight, whatever the driver answers.
    fn shut_down(&self) {
        self.tracker.defer(self.submitter.flush(|_| true));
        let frontier = self.tracker.lock().frontier();
        for fence in frontier {
            // A refused call leaves the device usable, so the event can still tell.
            if self.tracker.observe(self.dispatcher.executor.drain(&fence.lane)).is_ok()
                || matches!(
                    self.dispatcher.has_signalled(&fence.event, Blocking::Forever),
                    Ok(true)
                )
            {
                self.tracker.retiring(|tracker| tracker.retire_through(&fence.mark));
            }
        }
        if let Err(error) =
            self.tracker.check_usable().and(self.submitter.acknowledge_failures(|_| true))
        {
            tracing::warn!(%error, "the device was dropped after a failure");
        }
        self.dispatcher.executor.stop();
        self.plans.clear();
        self.memory.allocator.free_arenas();
        let tracker = std::mem::take(&mut *self.tracker.lock());
        if !tracker.is_idle() {
            tracing::error!("work that may still be running keeps its memory");
            std::mem::forget(tracker);
        }
    }
}
