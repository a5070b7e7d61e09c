//! Records the tasks of a library.

use std::any::{Any, TypeId};
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::Result;
use crate::graph::{HostResult, Library, LibraryState, LibraryTask, Slices, Span, Uses};
use crate::runtime::api::Device;
use crate::runtime::device::guarded;

/// When a library task's closure is called.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LibraryMode {
    CapturedIfPossible,
    /// Only another thread can spoil its capture, so a failure says nothing of the next task's.
    Capturable,
    BetweenBatches,
}

/// The program's hold on a library, on any back end. Tasks hold the library and not the device.
#[derive(Clone)]
pub(crate) struct OpenLibrary {
    library: Arc<Library>,
    pub device: Device,
}

impl OpenLibrary {
    #[track_caller]
    pub fn new(
        device: &Device,
        lane: Arc<dyn Any + Send + Sync>,
        state: impl Any + Send,
    ) -> Result<Self> {
        let order = device.zeros::<u32>(1)?.named("the library").storage;
        let library = Library {
            state: Mutex::new(Box::new(state)),
            lane,
            order,
            uncapturable: <_>::default(),
        };
        Ok(Self { library: Arc::new(library), device: device.clone() })
    }

    /// The device's own BLAS, which it keeps once `open` has succeeded.
    pub fn blas(device: &Device, open: impl FnOnce() -> Result<Self>) -> Result<Self> {
        // A task's closure may hold the submission lock, which comes after this one.
        device.engine.driver.check_not_in_host_task()?;
        let library = match &mut *device.engine.blas.lock() {
            Some(library) => library.clone(),
            missing => missing.insert(open()?.library).clone(),
        };
        Ok(Self { library, device: device.clone() })
    }

    /// `S` must be the type of the state.
    #[track_caller]
    pub fn record<S: Any, F>(&self, name: &str, mode: LibraryMode, slices: impl Slices, mut body: F)
    where
        F: FnMut(&mut S, usize, &[Range<u64>]) -> HostResult + Send + 'static,
    {
        let device = self.device.engine.driver.id;
        let function = move |state: &mut LibraryState, list, ranges: &[Range<u64>]| {
            let state = state.downcast_mut().expect("a library's state keeps its type");
            guarded(device, || body(state, list, ranges))
        };
        let closure_type = (mode != LibraryMode::Capturable).then(TypeId::of::<F>);
        let task = LibraryTask::new(name, self.library.clone(), closure_type, Box::new(function));
        if mode == LibraryMode::BetweenBatches {
            task.put_between_batches();
        }
        let order = Span::whole(&self.library.order).as_slice::<u32>();
        task.record(&Uses::of((slices, order)), Location::caller());
    }
}
