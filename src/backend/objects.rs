//! The driver's objects, as the runtime holds them.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::error::Error;
use crate::plan::CanWait;

/// A back end's own object. Dropping the last clone destroys it.
#[derive(Clone, Debug)]
pub(crate) struct Handle(Arc<dyn Any + Send + Sync>);

impl Handle {
    pub fn new(object: impl Any + Send + Sync) -> Self {
        Self(Arc::new(object))
    }

    /// No two live objects have the same id.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    #[inline]
    pub fn get<T: Any>(&self) -> &T {
        self.0.downcast_ref().expect("handles go back to the back end that made them")
    }

    /// Returns `None` if it has clones.
    pub fn into_inner<T: Any + Send + Sync>(self) -> Option<T> {
        Arc::into_inner(self.0.downcast().expect("handles go back to the back end that made them"))
    }
}

/// Which work a GPU takes first when more is ready than it has room for. It never changes a result
/// or the order of conflicting work, and the host and the simulator ignore it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// On CUDA, whose default is its lowest, this is the same as `Normal`.
    Low,
    /// The driver's default.
    #[default]
    Normal,
    /// The driver's highest.
    High,
}

/// Each kind has pools of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EventKind {
    DeviceOnly,
    HostVisible,
    /// It is host-visible, and notes the time of its signal.
    Timing,
}

impl EventKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::DeviceOnly => "device-only",
            Self::HostVisible => "host-visible",
            Self::Timing => "timing",
        }
    }
}

/// The time from one timing event to another, in the form that the driver has it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Elapsed {
    /// Negative if the second came first. The step grows with the value.
    Milliseconds(f32),
    /// The readings of a counter that wraps at `bits` bits.
    Ticks { from: u64, to: u64, bits: u32, per_second: u64 },
}

/// Zeroed memory, aligned to `ALIGNMENT`. Pinned memory has one address for device and host.
#[derive(Clone, Debug)]
pub(crate) struct Memory {
    pub address: u64,
    pub bytes: usize,
    pub _owner: Handle,
}

/// A loaded kernel.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub code: Handle,
    pub max_block_threads: u32,
    pub max_shared_bytes: u32,
    /// The block that the code itself insists on.
    pub required_block: Option<[u32; 3]>,
    /// This is set if it allows programmatic dependent launch, and so waits for its predecessor by itself.
    pub can_wait: Option<CanWait>,
    /// This is set if its blocks wait for one another, so that a grid has to fit the device at once.
    pub residency: Option<Arc<dyn Residency>>,
}

pub(crate) trait Residency: fmt::Debug + Send + Sync {
    /// Returns how many such blocks of a kernel the device holds at once.
    fn blocks(&self, threads: u32, shared_bytes: u32) -> Result<u64, Error>;
}

/// The runtime turns these into errors that name a task.
#[derive(Debug)]
pub(crate) enum LoadError {
    Missing { attribute: &'static str },
    Build { log: String },
    Signature { problem: String },
    Unsupported { feature: &'static str },
    Device(Error),
}

impl From<Error> for LoadError {
    fn from(error: Error) -> Self {
        Self::Device(error)
    }
}
