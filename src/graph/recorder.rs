//! The thread's recorder, to which launches, copies and fills report.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use super::argument::Arguments;
use super::recording::{Recording, Ticket};
use super::slice::Span;
use super::storage::{Description, Storage};
use super::{Geometry, Graph, Kernel, stray};
use crate::error::{Error, Result, TaskName};

thread_local! {
    static CURRENT: RefCell<Option<Box<Recording>>> = const { RefCell::new(None) };
    /// An ended recording, whose tables the next one uses again.
    static SPARE: Cell<Option<Box<Recording>>> = const { Cell::new(None) };
}

/// Returns `None` when this thread is not recording. `action` never runs the user's code.
#[inline(always)]
fn with_recording<R>(action: impl FnOnce(&mut Recording) -> R) -> Option<R> {
    CURRENT
        .try_with(
            #[inline(always)]
            |current| current.borrow_mut().as_deref_mut().map(action),
        )
        .ok()
        .flatten()
}

pub(crate) fn is_recording() -> bool {
    with_recording(|_| ()).is_some()
}

/// Runs `body` with a recording of its own, into the memory of the empty graph `into`. `previous`
/// is a guess at what it will record.
pub(crate) fn capture(
    into: Graph,
    previous: Option<&Arc<Graph>>,
    body: impl FnOnce(),
) -> Result<Graph> {
    /// Puts the enclosing recording back, also when `body` panics.
    struct Outer(Option<Box<Recording>>);
    impl Drop for Outer {
        fn drop(&mut self) {
            drop(CURRENT.replace(self.0.take()));
        }
    }

    let _span = tracing::trace_span!("record").entered();
    let mut recording = SPARE.take().unwrap_or_default();
    recording.begin(into, previous.cloned());
    let outer = Outer(CURRENT.replace(Some(recording)));
    body();
    let mut recording = CURRENT.take().expect("nested recordings restore this one");
    drop(outer);
    let graph = recording.finish();
    SPARE.set(Some(recording));
    graph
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

/// Begins a task. Outside a recording, it reports the task as stray and returns `None`.
#[inline(always)]
pub(super) fn open(
    work: Work<'_>,
    location: &'static Location<'static>,
    push_all: impl Fn(&mut Arguments<'_>),
) -> Option<Ticket> {
    let mut stray = None;
    // One copy of the inlined pushes serves both cases.
    let ticket = CURRENT.try_with(
        #[inline(always)]
        |current| {
            let mut current = current.borrow_mut();
            let recording = match &mut *current {
                Some(recording) => recording,
                None => stray.insert(stand_in()),
            };
            let ticket = recording.open(work, location);
            push_all(&mut Arguments(recording));
            ticket
        },
    );
    match stray {
        None => ticket.ok(),
        Some(recording) => {
            report_stray(work, location, recording.buffers());
            None
        }
    }
}

/// Finds out which buffers a stray task uses.
#[cold]
fn stand_in() -> Box<Recording> {
    Box::default()
}

#[cold]
fn report_stray(work: Work<'_>, location: &'static Location<'static>, buffers: &[Arc<Storage>]) {
    stray::report(TaskName { path: work.name().into(), location }, buffers);
}

/// Goes on with the launch that `ticket` was given for.
#[inline(always)]
pub(super) fn resume(
    ticket: Ticket,
    kernel: &Kernel,
    location: &'static Location<'static>,
    action: impl FnOnce(&mut Recording),
) {
    let resumed = with_recording(
        #[inline(always)]
        |recording| recording.resume(ticket).then(|| action(recording)),
    );
    if resumed.flatten().is_none() {
        report_estranged(kernel, location);
    }
}

/// The launch was begun in one recording and has been carried out of it.
#[cold]
fn report_estranged(kernel: &Kernel, location: &'static Location<'static>) {
    let task = TaskName { path: kernel.name().into(), location };
    if with_recording(|recording| recording.fail(Error::NotRecording { task })).is_none() {
        report_stray(Work::Kernel(kernel), location, &[]);
    }
}

/// Records a task that needs no size, unless `check` refuses it.
pub(super) fn record(
    work: Work<'_>,
    location: &'static Location<'static>,
    push_all: impl Fn(&mut Arguments<'_>),
    check: impl FnOnce(&mut Recording),
) {
    if open(work, location, push_all).is_some() {
        with_recording(|recording| {
            check(recording);
            recording.close(Geometry::default());
        });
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
