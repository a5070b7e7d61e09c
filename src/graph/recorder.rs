//! The thread's recorder, to which launches, copies and fills report.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use smallvec::SmallVec;

use super::param::ParamCell;
use super::recording::Recording;
use super::slice::Span;
use super::storage::{Description, Storage};
use super::task::Mode;
use super::{Geometry, Graph, Kernel, stray};
use crate::error::{Error, Result, TaskName};

thread_local! {
    static CURRENT: RefCell<Option<Box<Recording>>> = const { RefCell::new(None) };
}

/// Returns `None` when this thread is not recording. `action` never runs the user's code.
#[inline]
fn with_recording<R>(action: impl FnOnce(&mut Recording) -> R) -> Option<R> {
    CURRENT.try_with(|current| current.borrow_mut().as_deref_mut().map(action)).ok().flatten()
}

pub(crate) fn is_recording() -> bool {
    with_recording(|_| ()).is_some()
}

/// Runs `body` with a recording of its own. `previous` is a guess at what it will record.
pub(crate) fn capture(previous: Option<&Arc<Graph>>, body: impl FnOnce()) -> Result<Graph> {
    /// Puts the enclosing recording back, also when `body` panics.
    struct Outer(Option<Box<Recording>>);
    impl Drop for Outer {
        fn drop(&mut self) {
            drop(CURRENT.replace(self.0.take()));
        }
    }

    let _span = tracing::debug_span!("record").entered();
    let outer = Outer(CURRENT.replace(Some(Box::new(Recording::new(previous.cloned())))));
    body();
    let recording = CURRENT.take().expect("nested recordings restore this one");
    drop(outer);
    recording.finish()
}

#[derive(Clone, Copy)]
pub(super) enum Work<'a> {
    Kernel(&'a Kernel),
    Copy,
    Fill,
}

impl Work<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Kernel(kernel) => kernel.name(),
            Self::Copy => "copy",
            Self::Fill => "fill",
        }
    }

    /// The name of the task's `index`th buffer argument.
    pub fn argument_name(&self, index: usize) -> String {
        match self {
            Self::Kernel(kernel) => {
                let mut buffers =
                    kernel.parameters().iter().filter(|parameter| parameter.mode.is_some());
                buffers.nth(index).map(|parameter| parameter.name.to_string()).unwrap_or_default()
            }
            Self::Copy if index == 0 => "from".to_owned(),
            Self::Copy | Self::Fill => "to".to_owned(),
        }
    }
}

/// A task's arguments, before its buffers are looked up.
pub(super) struct Draft {
    pub accesses: SmallVec<[(Span, Mode); 6]>,
    /// How many of the accesses are arguments; the rest are further accesses.
    pub argument_count: usize,
    pub scalars: SmallVec<[u8; 32]>,
    /// Offsets into `scalars` that parameters stand in for.
    pub params: Vec<(usize, ParamCell)>,
    pub cost: f32,
    pub location: &'static Location<'static>,
}

impl Draft {
    #[inline]
    pub fn new(location: &'static Location<'static>) -> Self {
        let (accesses, scalars, params) = Default::default();
        Self { accesses, argument_count: 0, scalars, params, cost: 0.0, location }
    }

    pub fn push_param(&mut self, cell: &ParamCell, size: usize) {
        self.params.push((self.scalars.len(), cell.clone()));
        self.scalars.resize(self.scalars.len() + size, 0);
    }

    #[cold]
    fn report_stray(&self, work: Work<'_>) {
        let task = TaskName { path: work.name().into(), location: self.location };
        stray::report(task, self.accesses.iter().map(|(span, _)| span.slot()));
    }
}

#[inline]
pub(super) fn open_launch(kernel: &Kernel, location: &'static Location<'static>) {
    with_recording(|recording| recording.open_launch(kernel, location));
}

pub(super) fn record(work: Work<'_>, geometry: Geometry, draft: &Draft) {
    if with_recording(|recording| recording.record(work, geometry, draft)).is_none() {
        draft.report_stray(work);
    }
}

#[cold]
pub(super) fn refuse(work: Work<'_>, draft: &Draft, error: impl FnOnce(TaskName) -> Error) {
    if with_recording(|recording| recording.refuse(work, draft, error)).is_none() {
        draft.report_stray(work);
    }
}

pub(super) fn note_invalid_slice(span: Span) {
    with_recording(|recording| recording.note_invalid_slice(span));
}

pub(super) fn create_scratch(description: Description) -> Option<Arc<Storage>> {
    // Scratch made outside a recording gets an owner of its own, so every recording refuses it.
    let owner = with_recording(|recording| recording.owner()).unwrap_or_default();
    Storage::register(description, owner, None)
        .inspect_err(|error| {
            with_recording(|recording| recording.fail(error.clone()));
        })
        .ok()
}

/// Names the tasks recorded while it lives. `#[graph]` opens one for each call.
#[derive(Debug)]
#[must_use]
pub struct Scope {
    parent: Option<u32>,
    this_thread: PhantomData<*const ()>,
}

impl Scope {
    /// Opens a scope inside the current one.
    #[inline]
    pub fn enter(name: &'static str) -> Self {
        Self {
            parent: with_recording(|recording| recording.enter_scope(name)),
            this_thread: PhantomData,
        }
    }
}

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        if let Some(parent) = self.parent {
            with_recording(|recording| recording.leave_scope(parent));
        }
    }
}
