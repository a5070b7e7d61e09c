//! Closures that put a library's work on a stream or in a command list.

use std::any::{Any, TypeId};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::error::{Error, TaskName};
use crate::graph::Storage;

/// The program's own object, such as a cuBLAS handle.
pub(crate) type LibraryState = dyn Any + Send;

/// It takes the address of the list to append to, where there are lists, and the slices' addresses.
pub(crate) type LibraryFunction =
    dyn FnMut(&mut LibraryState, usize, &[Range<u64>]) -> Result<(), ClosureError> + Send;

/// How a closure of the program's went wrong.
#[derive(Debug)]
pub(crate) enum ClosureError {
    Failed(Box<dyn std::error::Error + Send + Sync>),
    Panicked(String),
}

impl ClosureError {
    pub fn of(self, task: TaskName) -> Error {
        match self {
            Self::Failed(cause) => Error::TaskFailed { task, cause: cause.into() },
            Self::Panicked(message) => Error::TaskPanicked { task, message },
        }
    }
}

/// What the tasks of one library share.
pub(crate) struct Library {
    /// Whoever holds this has the lane too.
    pub state: Mutex<Box<LibraryState>>,
    /// Only the back end knows its type.
    pub lane: Arc<dyn Any + Send + Sync>,
    /// Each task writes this word, so that no two use the library's workspace or communicator at once.
    pub order: Arc<Storage>,
    /// The closures that could not be captured, each with whether that was in a loop or branch.
    pub uncapturable: Mutex<FxHashSet<(TypeId, bool)>>,
}

/// A task's work as the driver has recorded it.
pub(crate) struct Capture {
    pub ranges: Vec<Range<u64>>,
    /// Only the back end knows its type.
    pub work: Arc<dyn Any + Send + Sync>,
}

/// Its accesses are its slices, and then the word that keeps its library's tasks in order.
pub(crate) struct LibraryTask {
    pub name: Box<str>,
    /// A closure that could not be captured is not tried again, if it has this.
    pub closure_type: Option<TypeId>,
    /// It and the capture are settled when the recording is bound, which is before it runs.
    is_between_batches: AtomicBool,
    // Each field may use what those after it own, so it drops first: NCCL waits for its captures.
    pub capture: Mutex<Option<Capture>>,
    pub function: Mutex<Box<LibraryFunction>>,
    pub library: Arc<Library>,
}

impl LibraryTask {
    pub fn new(
        name: &str,
        library: Arc<Library>,
        closure_type: Option<TypeId>,
        function: Box<LibraryFunction>,
    ) -> Self {
        Self {
            name: name.into(),
            closure_type,
            is_between_batches: AtomicBool::new(false),
            capture: Mutex::default(),
            function: Mutex::new(function),
            library,
        }
    }

    pub fn is_between_batches(&self) -> bool {
        self.is_between_batches.load(Ordering::Relaxed)
    }

    pub fn put_between_batches(&self) {
        self.is_between_batches.store(true, Ordering::Relaxed);
    }
}
