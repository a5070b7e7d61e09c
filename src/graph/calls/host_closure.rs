//! A host task as a graph holds it: a closure whose argument types have been erased.

use std::time::Instant;

use parking_lot::Mutex;

use crate::graph::RawView;

/// What the closure of a [`host_task`](crate::host_task) returns. `?` takes any error in it.
pub type HostResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

pub(super) type Function = dyn FnMut(&mut Loans<'_>) -> HostResult + Send;

#[derive(Debug)]
pub(crate) enum HostArg<'a> {
    Read(&'a [u8]),
    Write(&'a mut [u8]),
    View(RawView<'a>),
}

pub(crate) struct HostTask {
    pub name: Box<str>,
    /// Runs of one recording follow one another, so nothing ever waits for this.
    pub function: Mutex<Box<Function>>,
    pub(super) precondition: Option<Precondition>,
}

/// Waits until a deadline for something outside the task's device, and returns whether that has come.
pub(crate) type Precondition = Box<dyn Fn(Instant) -> bool + Send + Sync>;

impl HostTask {
    pub fn can_start_by(&self, deadline: Instant) -> bool {
        self.precondition.as_ref().is_none_or(|holds_by| holds_by(deadline))
    }
}

/// What is left of a host task's arguments, as its closure's are taken from them in order.
#[doc(hidden)]
#[expect(missing_debug_implementations, reason = "no program can reach one")]
pub struct Loans<'a> {
    pub(crate) slices: std::vec::IntoIter<HostArg<'a>>,
    pub(crate) scalars: &'a [u8],
}
