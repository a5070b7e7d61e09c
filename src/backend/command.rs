//! What the runtime submits: lists of commands, and the work that they belong to.

use std::sync::Arc;

use super::objects::Handle;
use super::outcome::Outcome;
use super::program::Program;
use crate::plan::launches::Fused;

#[derive(Debug)]
pub(crate) enum Command {
    /// Nothing later in the list starts until the event is signalled.
    Wait(Handle),
    /// A task of the list's program. A back end gets no call, but for captured library tasks, and the
    /// loops and branches that its target says it has.
    Task(u32),
    /// The launch with this number, which has a fused kernel.
    Fused(Arc<Fused>, u32),
    /// A task, with timing events for its start and its end.
    Timed(u32, [Handle; 2]),
    Barrier,
    /// Makes a device-only event unsignalled.
    Reset(Handle),
    /// Writes a `u32` to pinned memory, after all before it and before all after it.
    Store(u64, u32),
    /// A native graph, or a recorded list.
    Recorded(Handle),
    /// A native graph that was built for timing, and by task the events for its start and its end.
    TimedGraph(Handle, Box<[[Handle; 2]]>),
    /// Signals the event when the task or barrier before it has ended.
    Signal(Handle),
    /// Signals a host-visible event when everything so far on the lane has ended. Always last.
    Complete(Handle),
}

/// The state that the lists of one run share.
#[derive(Debug)]
pub(crate) struct Work {
    pub program: Arc<Program>,
    pub outcome: Arc<Outcome>,
    /// The outcomes of the work that this waits for.
    pub upstream: Vec<Arc<Outcome>>,
    pub leeway: Leeway,
    /// The host may run its consecutive tasks in turns, a band of each at a time.
    pub may_tile: bool,
    /// The lanes and events with which its tasks have overtaken others.
    pub borrowed: parking_lot::Mutex<Vec<Handle>>,
}

impl Work {
    #[inline]
    pub fn new(program: Arc<Program>, outcome: Arc<Outcome>, upstream: Vec<Arc<Outcome>>) -> Self {
        Self {
            program,
            outcome,
            upstream,
            leeway: Leeway::None,
            may_tile: false,
            borrowed: <_>::default(),
        }
    }
}

/// When a work's tasks may overtake those that they do not conflict with.
#[derive(Debug)]
pub(crate) enum Leeway {
    None,
    /// They may once this work has ended, which they follow whatever memory they use.
    After(Vec<Arc<Outcome>>),
    /// They may at any time, since the work is an iteration of a loop that has already started.
    Iteration,
}

impl Leeway {
    pub fn is_free(&self) -> bool {
        match self {
            Self::None => false,
            Self::After(earlier) => earlier.iter().all(|work| work.is_settled()),
            Self::Iteration => true,
        }
    }
}
