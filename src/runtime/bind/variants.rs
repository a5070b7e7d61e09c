//! Compiles and loads the specialised and the fused kernels that a device's graphs ask for.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use parking_lot::Mutex;

use super::functions::{FunctionCache, check_size};
use crate::backend::{Compiling, Handle, LoadError, Precompiler, Requests, Worker};
use crate::graph::{Geometry, Kernel, Recipe, Specialisation};
use crate::optimise::BlockLimits;
use crate::panics::without_unwinding;
use crate::runtime::device::Driver;

/// It is set once the variant is loaded, or to `None` if it cannot be had.
type Slot = Arc<OnceLock<Option<Kernel>>>;
type Compiled = Result<(Kernel, Handle), LoadError>;

/// A kernel that would make some tasks faster.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Wanted {
    Specialised(Specialisation),
    Fused(Arc<Recipe>),
}

pub(crate) struct Variants {
    driver: Arc<Driver>,
    precompiler: Arc<dyn Precompiler>,
    functions: Arc<FunctionCache>,
    requests: Mutex<Requests<Wanted, Slot>>,
    worker: Worker<(Slot, Compiled)>,
}

fn compile(precompiler: &dyn Precompiler, wanted: &Wanted) -> Compiled {
    without_unwinding(|| {
        let kernel = match wanted {
            Wanted::Specialised(it) => it.compile(),
            Wanted::Fused(it) => it.compile(),
        };
        if let Err(log) = kernel.check_code() {
            return Ok(Err(LoadError::Build { log }));
        }
        Ok(precompiler.precompile(&kernel).map(|code| (kernel, code)))
    })?
}

impl Variants {
    /// `None` for a device that runs no generated source.
    pub(super) fn new(driver: Arc<Driver>, functions: Arc<FunctionCache>) -> Option<Self> {
        let precompiler = driver.capabilities.precompiler.clone()?;
        Some(Self {
            driver,
            precompiler,
            functions,
            requests: <_>::default(),
            worker: <_>::default(),
        })
    }

    pub fn block_limits(&self) -> BlockLimits {
        self.precompiler.block_limits()
    }

    /// Gives each variant that is loaded. With [`Compiling::Now`] that is each that can be.
    pub fn supply(&self, wanted: &[Wanted], compiling: Compiling) -> Vec<Option<Kernel>> {
        self.request(wanted, compiling).iter().map(|slot| slot.get().cloned().flatten()).collect()
    }

    /// Asks for them again, and returns whether none is still to come.
    pub fn are_settled(&self, wanted: &[Wanted]) -> bool {
        self.request(wanted, Compiling::Later).iter().all(|slot| slot.get().is_some())
    }

    /// Returns whether any of them cannot be had. That does not count as asking.
    pub fn have_failed(&self, wanted: &[Wanted]) -> bool {
        let requests = self.requests.lock();
        wanted.iter().filter_map(|it| requests.peek(it)?.get()).any(Option::is_none)
    }

    fn request(&self, wanted: &[Wanted], compiling: Compiling) -> Vec<Slot> {
        let (mut requests, mut missing) = (self.requests.lock(), Vec::new());
        let slots = Vec::from_iter(wanted.iter().map(|wanted| {
            let slot = requests.request(wanted, Slot::default);
            if slot.get().is_some() {
            } else if compiling == Compiling::Now {
                missing.push((wanted, slot.clone()));
            } else if requests.is_due(wanted) {
                let (precompiler, wanted, slot) =
                    (self.precompiler.clone(), wanted.clone(), slot.clone());
                self.worker.start(move || (slot, compile(&*precompiler, &wanted)));
            }
            slot
        }));
        // Their code stays in the cache of functions until another kernel is loaded.
        requests.evicted.clear();
        drop(requests);
        self.compile_now(&missing);
        slots
    }

    /// Uses threads of its own, since the program's may all be waiting for this one.
    fn compile_now(&self, missing: &[(&Wanted, Slot)]) {
        if missing.is_empty() {
            return;
        }
        let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let work = || {
            while let Some((wanted, slot)) = missing.get(next.fetch_add(1, Ordering::Relaxed)) {
                let compiled = compile(&*self.precompiler, wanted);
                results.lock().push((slot, compiled));
            }
        };
        thread::scope(|scope| {
            for _ in 1..missing.len().min(thread::available_parallelism().map_or(1, usize::from)) {
                // If there is no thread to be had, the others do its share.
                _ = thread::Builder::new()
                    .name("kernweave-compile".into())
                    .spawn_scoped(scope, work);
            }
            work();
        });
        results.into_inner().into_iter().for_each(|(slot, compiled)| self.load(slot, compiled));
    }

    /// Loads what has been compiled in the background. Where that would wait, it does so only if the device `is_idle`.
    #[inline]
    pub fn catch_up(&self, is_idle: &dyn Fn() -> bool) {
        if self.worker.has_results() && (!self.precompiler.loading_waits() || is_idle()) {
            self.worker
                .take_results()
                .into_iter()
                .for_each(|(slot, compiled)| self.load(&slot, compiled));
        }
    }

    fn load(&self, slot: &Slot, compiled: Compiled) {
        let loaded = compiled.and_then(|(kernel, _code)| {
            let function = self.functions.load(&self.driver, &kernel)?;
            // A fused kernel may need more registers than its block can have.
            if let Some(recipe) = kernel.recipe() {
                let geometry =
                    Geometry { grid: [1; 3], block: recipe.thread_map.block, shared_bytes: 0 };
                check_size(geometry, &function, self.driver.info())
                    .map_err(|log| LoadError::Build { log })?;
            }
            Ok(kernel)
        });
        let warn = |error: &LoadError| {
            tracing::warn!(?error, "some tasks do without a specialised or fused kernel")
        };
        slot.get_or_init(|| loaded.inspect_err(warn).ok());
    }
}
