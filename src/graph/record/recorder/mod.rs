//! The thread's recorder, to which launches, copies and fills report.

mod stealing;

use std::any::Any;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::argument::Arguments;
use super::recording::{ParamChange, Recording, Surroundings, Ticket};
use super::slice::Span;
use crate::error::{Error, Result, TaskName};
use crate::graph::owner::NOBODY;
use crate::graph::{Description, Geometry, Graph, Kernel, ParamCell, Storage, Window, Work};

thread_local! {
    /// This is empty whenever the thread can end, which spares a destructor and its check on each use.
static CURRENT: Cell<Option<ManuallyDrop<Box<Recording>>>> = const { Cell::new(None) };
    /// An ended recording, whose tables the next one uses again.
    static SPARE: Cell<Option<Box<Recording>>> = const { Cell::new(None) };
}

/// Users take the recording out and put it back. Working inside `LocalKey::with` would leave it to
/// the optimiser whether a launch is inlined, and it is twice as slow when it is not.
#[inline(always)]
fn replace_current(recording: Option<Box<Recording>>) -> Option<Box<Recording>> {
    CURRENT.replace(recording.map(ManuallyDrop::new)).map(ManuallyDrop::into_inner)
}

#[inline(always)]
fn put_back(recording: Box<Recording>) {
    CURRENT.set(Some(ManuallyDrop::new(recording)));
}

/// Returns `None` when this thread is not recording. `action` never runs the user's code.
#[inline(always)]
fn with_recording<R>(action: impl FnOnce(&mut Recording) -> R) -> Option<R> {
    let mut recording = replace_current(None)?;
    let result = action(&mut recording);
    put_back(recording);
    Some(result)
}

pub(crate) fn is_recording() -> bool {
    with_recording(|_| ()).is_some()
}

/// The device that this thread is recording for. Only the runtime knows its type.
pub(crate) fn recording_device() -> Option<Arc<dyn Any + Send + Sync>> {
    with_recording(|recording| recording.device()).flatten()
}

/// Runs `body` with a recording of its own, into the memory of the empty graph `into`. `previous`
/// is a guess at what it will record.
pub(crate) fn capture(
    into: Graph,
    previous: Option<&Arc<Graph>>,
    device: Option<Arc<dyn Any + Send + Sync>>,
    body: impl FnOnce(),
) -> Result<Graph> {
    capture_within(into, previous, device.map(Surroundings::of_device), body)
}

/// A loop's body is recorded a second time, only to be compared with the first.
#[derive(Clone, Copy)]
pub(in crate::graph) enum Pass<'a> {
    First,
    /// It holds what the first pass recorded.
    Second(&'a Graph),
}

/// The loops within a body have been compared in its first pass.
pub(in crate::graph) fn is_in_second_pass() -> bool {
    with_recording(|recording| recording.is_in_second_pass()) == Some(true)
}

/// Records the body of a loop or branch. An error fails the enclosing recording.
pub(in crate::graph) fn capture_body(pass: Pass<'_>, body: impl FnOnce()) -> Option<Graph> {
    let surroundings = with_recording(|recording| recording.as_surroundings(pass)).transpose();
    surroundings
        .and_then(|surroundings| capture_within(Graph::default(), None, surroundings, body))
        .map_err(fail)
        .ok()
}

/// Puts the enclosing recording back, also when a body panics.
struct Outer(Option<Box<Recording>>);

impl Drop for Outer {
    fn drop(&mut self) {
        drop(replace_current(self.0.take()));
    }
}

fn capture_within(
    into: Graph,
    previous: Option<&Arc<Graph>>,
    surroundings: Option<Surroundings>,
    body: impl FnOnce(),
) -> Result<Graph> {
    let _span = tracing::trace_span!(target: "kernweave::plan", "record").entered();
    let mut recording = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
    recording.begin(into, previous.cloned());
    if let Some(surroundings) = surroundings {
        recording.surround(surroundings);
    }
    let outer = Outer(replace_current(Some(recording)));
    if outer.0.is_none() {
        stealing::post_sentinels();
    }
    body();
    let mut recording = replace_current(None).expect("nested recordings restore this one");
    drop(outer);
    // The enclosing recording was out of reach while they were made.
    for change in recording.take_param_changes() {
        with_recording(|enclosing| enclosing.note_param_change(change));
    }
    let graph = recording.finish();
    // A destructor that records may run after the spare is gone.
    _ = SPARE.try_with(|spare| spare.set(Some(recording)));
    graph
}

/// Begins a task. Outside a recording, it reports the task as stray and returns `None`.
#[inline(always)]
pub(in crate::graph) fn open(
    work: Work<'_>,
    location: &'static Location<'static>,
    push_all: impl Fn(&mut Arguments<'_>),
) -> Option<Ticket> {
    // One copy of the inlined pushes serves a stray task too, whose buffers tell whom to warn.
    let (mut recording, is_stray) = match replace_current(None) {
        Some(recording) => (recording, false),
        None => (stand_in(), true),
    };
    let ticket = recording.open(work, location);
    push_all(&mut Arguments(&mut recording));
    if is_stray {
        report_stray(work, location, recording.buffers());
        return None;
    }
    put_back(recording);
    Some(ticket)
}

#[cold]
fn stand_in() -> Box<Recording> {
    Box::default()
}

#[cold]
fn report_stray(work: Work<'_>, location: &'static Location<'static>, buffers: &[Arc<Storage>]) {
    let task = TaskName::new(work.name(), location);
    tracing::error!(%task, "launched outside a recording");
    let awaited = buffers.iter().find(|buffer| buffer.owner.is_recording.load(Ordering::Acquire));
    let heard = awaited.or_else(|| buffers.iter().find(|buffer| !buffer.is_scratch()));
    heard.map_or(&*NOBODY, |buffer| &*buffer.owner).note_stray(task);
}

/// Goes on with the launch that `ticket` was given for.
#[inline(always)]
pub(in crate::graph) fn resume(
    ticket: Ticket,
    kernel: &Kernel,
    location: &'static Location<'static>,
    action: impl FnOnce(&mut Recording),
) {
    let resumed = with_recording(
        #[inline(always)]
        |recording| {
            let is_known = recording.resume(ticket);
            if is_known {
                action(recording);
            }
            is_known
        },
    );
    if resumed != Some(true) {
        report_moved_launch(kernel, location);
    }
}

/// The launch was begun in one recording and has been carried out of it.
#[cold]
fn report_moved_launch(kernel: &Kernel, location: &'static Location<'static>) {
    let task = TaskName::new(kernel.name(), location);
    if with_recording(|recording| recording.fail(Error::NotRecording { task })).is_none() {
        report_stray(Work::Kernel(kernel), location, &[]);
    }
}

/// Records a task that needs no size, unless `check` refuses it.
pub(in crate::graph) fn record(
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

/// Does nothing outside a recording.
pub(crate) fn fail(error: Error) {
    with_recording(|recording| recording.fail(error));
}

pub(in crate::graph) fn note_invalid_slice(span: Span) {
    with_recording(|recording| recording.note_invalid_slice(span));
}

pub(in crate::graph) fn note_invalid_view(window: &Window) {
    with_recording(|recording| recording.note_invalid_view(window));
}

pub(in crate::graph) fn note_param_use(cell: &ParamCell) {
    with_recording(|recording| recording.note_param_use(cell));
}

pub(in crate::graph) fn note_param_change(cell: &ParamCell, location: &'static Location<'static>) {
    with_recording(|recording| recording.note_param_change(ParamChange::new(cell, location)));
}

pub(in crate::graph) fn create_scratch(description: Description) -> Option<Arc<Storage>> {
    // Scratch made outside a recording gets an owner of its own, so every recording refuses it.
    let owner = with_recording(|recording| recording.owner()).unwrap_or_default();
    Storage::register(description, owner, None).inspect_err(|error| fail(error.clone())).ok()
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
