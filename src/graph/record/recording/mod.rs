//! A graph under construction.
//!
//! Updates record the whole graph again, so this is a hot path. The open task's arguments go
//! straight to the end of the graph's arrays, and what is rare lies behind `#[cold]` calls.

mod body;
mod draft;
mod folding;
mod limits;
mod memory;
mod numbering;
mod param_changes;
mod reductions;
mod views;
mod zeroing;

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;

pub(in crate::graph) use body::Surroundings;
use draft::{Draft, Parked};
pub(in crate::graph) use draft::{SizeCondition, Ticket};
use folding::Folds;
pub(crate) use limits::MAX_ACCESSES;
use memory::Weight;
use numbering::Numbering;
pub(in crate::graph) use param_changes::ParamChange;

use super::slice::Span;
use super::unwritten::Unwritten;
use crate::error::{Error, Result, TaskName};
use crate::graph::Work;
use crate::graph::owner::{NOBODY, Owner};
use crate::graph::scalar::ParamCell;
use crate::graph::storage::{MAX_ELEMENTS, Storage};
use crate::graph::task::{Access, Mode, Operation, ParamUse, ScopeRecord};
use crate::graph::{Geometry, Graph};

#[derive(Default)]
pub(in crate::graph) struct Recording {
    graph: Graph,
    previous: Option<Arc<Graph>>,
    numbering: Numbering,
    /// It owns the recording's scratch buffers.
    owner: Option<Arc<Owner>>,
    unwritten: FxHashMap<u32, Unwritten>,
    /// How many of those were left when dropped buffers were last taken out.
    unwritten_kept: usize,
    folds: Option<Box<Folds>>,
    weight: Weight,
    surroundings: Surroundings,
    /// The task whose arguments end the graph's arrays, if `is_open`.
    draft: Draft,
    is_open: bool,
    /// Launches that were still open when another task began.
    parked: Vec<Parked>,
    conditions: Vec<(Ticket, SizeCondition)>,
    /// The enclosing recording takes these before this one finishes.
    param_changes: Vec<ParamChange>,
    scope: u32,
    error: Option<Error>,
    /// It has failed and has passed a limit, so it takes in nothing more.
    is_full: bool,
    /// This is reported only if no task uses the slice, because a task makes a better message.
    invalid_slice: Option<Error>,
}

impl Recording {
    pub fn begin(&mut self, into: Graph, previous: Option<Arc<Graph>>) {
        (self.graph, self.previous) = (into, previous);
    }

    /// Leaves the recording ready to begin again.
    pub fn finish(&mut self) -> Result<Graph> {
        let open =
            self.parked.first().map(|parked| &parked.draft).or(self.is_open.then_some(&self.draft));
        let sizeless = open.map(|draft| Error::MissingLaunchSize { task: draft.name(&self.graph) });
        // It goes field by field, since moving the whole takes as long as recording several tasks.
        let Self {
            graph,
            previous,
            numbering,
            owner,
            unwritten,
            unwritten_kept,
            folds,
            weight,
            surroundings,
            draft: _,
            is_open,
            parked,
            conditions,
            param_changes: _,
            scope,
            error,
            is_full,
            invalid_slice,
        } = self;
        numbering.forget(graph);
        (*previous, *unwritten, *surroundings) = Default::default();
        (*is_open, *parked, *conditions, *scope) = Default::default();
        (*unwritten_kept, *weight, *is_full) = Default::default();
        let (mut graph, folds) = (std::mem::take(graph), folds.take());
        let stray = owner.take().and_then(|owner| {
            owner.is_recording.store(false, Ordering::Release);
            owner.take_stray().err()
        });
        if error.is_some() || invalid_slice.is_some() || sizeless.is_some() || stray.is_some() {
            error.take().or(invalid_slice.take()).or(sizeless).or(stray).map_or(Ok(()), Err)?;
        }
        NOBODY.take_stray()?;
        if let Some(folds) = folds {
            folds.unfold(&mut graph.calls);
        }
        let (tasks, buffers) = (graph.len(), graph.buffers.len());
        tracing::trace!(name: "recorded", target: "kernweave::plan", tasks, buffers, "recorded");
        Ok(graph)
    }

    pub fn buffers(&self) -> &[Arc<Storage>] {
        &self.graph.buffers
    }

    pub fn owner(&mut self) -> Arc<Owner> {
        let owner = self.owner.get_or_insert_default();
        owner.is_recording.store(true, Ordering::Release);
        owner.clone()
    }

    pub fn fail(&mut self, error: Error) {
        self.is_full |= matches!(error, Error::Limit { .. });
        self.error.get_or_insert(error);
    }

    /// Fails the recording for the open task.
    #[cold]
    pub fn refuse(&mut self, error: impl FnOnce(TaskName) -> Error) {
        if self.error.is_none() {
            self.error = Some(error(self.draft.name(&self.graph)));
        }
    }

    #[inline]
    pub fn enter_scope(&mut self, name: &'static str) -> u32 {
        let parent = self.scope;
        if (self.graph.scopes.len() + 1).is_multiple_of(memory::INTERVAL) {
            self.weigh();
        }
        if self.is_full {
            return parent;
        }
        if limits::SCOPES.allows(self.graph.scopes.len() + 1) {
            self.graph.scopes.push(ScopeRecord { name, parent });
            self.scope = self.graph.scopes.len() as u32;
        } else {
            self.fail(limits::SCOPES.error());
        }
        parent
    }

    #[inline]
    pub fn leave_scope(&mut self, parent: u32) {
        // A `Scope` moved here from another recording must not point outside this one.
        self.scope = parent.min(self.scope);
    }

    pub fn note_invalid_slice(&mut self, span: Span) {
        if self.invalid_slice.is_none() {
            self.invalid_slice = span.resolve().err();
        }
    }

    #[inline(always)]
    pub fn open(&mut self, work: Work<'_>, location: &'static Location<'static>) -> Ticket {
        if self.is_open {
            self.park();
        }
        let operation = match work {
            Work::Kernel(kernel) => {
                Operation::Kernel(self.numbering.kernel(&mut self.graph, kernel))
            }
            Work::Copy => Operation::Copy,
            Work::Fill => Operation::Fill,
            Work::Call(call) => {
                self.graph.calls.push(call.clone());
                Operation::Call(self.graph.calls.len() as u32 - 1)
            }
        };
        self.is_open = true;
        self.draft = Draft {
            ticket: Ticket::next(),
            operation,
            scope: self.scope,
            label: 0,
            location,
            cost: 0.0,
            first_access: self.graph.accesses.len(),
            first_scalar: self.graph.scalars.len(),
        };
        self.draft.ticket
    }

    /// Makes the task with this ticket the open one. Returns false if it is not of this recording.
    #[inline(always)]
    pub fn resume(&mut self, ticket: Ticket) -> bool {
        (self.is_open && self.draft.ticket == ticket) || self.unpark(ticket)
    }

    #[cold]
    fn park(&mut self) {
        self.parked.push(Parked::take(self.draft, &mut self.graph));
        self.is_open = false;
    }

    #[cold]
    fn unpark(&mut self, ticket: Ticket) -> bool {
        let Some(position) = self.parked.iter().rposition(|parked| parked.draft.ticket == ticket)
        else {
            return false;
        };
        let parked = self.parked.swap_remove(position);
        if self.is_open {
            self.park();
        }
        (self.draft, self.is_open) = (parked.put_back(&mut self.graph), true);
        true
    }

    #[inline(always)]
    pub fn push_scalar(&mut self, bytes: &[u8]) {
        self.graph.scalars.extend_from_slice(bytes);
    }

    pub fn push_param(&mut self, cell: &ParamCell, size: usize) {
        if size > 0 && !self.is_full {
            let param = self.numbering.param(&mut self.graph, cell);
            let (offset, task) = (self.graph.scalars.len(), self.graph.len() as u32);
            self.graph.param_uses.push(ParamUse {
                offset: offset as u32,
                task,
                param,
                size: size as u32,
                skipped: 0,
            });
            self.graph.scalars.resize(offset + size, 0);
        }
    }

    #[inline(always)]
    pub fn push_absent(&mut self) {
        self.push(Access::ABSENT);
    }

    #[inline(always)]
    pub fn push_access(&mut self, span: Span, mode: Mode, element_size: usize) {
        let buffer = match self.numbering.known_buffer(span) {
            Some(buffer) => buffer,
            None => match self.meet_buffer(span) {
                Some(buffer) => buffer,
                None => return,
            },
        };
        let range = span.valid_range();
        let (start, end) = (range.start * element_size, range.end * element_size);
        self.push(Access::of_range(buffer, mode, start..end));
    }

    /// One task can have so many arguments that the limit cannot wait for its end.
    #[inline(always)]
    fn push(&mut self, access: Access) {
        let accesses = &mut self.graph.accesses;
        if accesses.len() < accesses.capacity() || limits::ACCESSES.allows(accesses.len()) {
            accesses.push(access);
        } else {
            self.fail(limits::ACCESSES.error());
        }
    }

    /// Numbers a buffer at its first use, or fails the recording.
    #[cold]
    fn meet_buffer(&mut self, span: Span) -> Option<u32> {
        if self.is_full {
            return None;
        }
        // An update mostly meets the same buffers in the same order, which spares the table's lock.
        let expected = self
            .previous
            .as_ref()
            .and_then(|previous| previous.buffers.get(self.graph.buffers.len()));
        let expected = expected.filter(|storage| storage.slot == span.slot());
        let Some(storage) = expected.cloned().or_else(|| Storage::in_slot(span.slot())) else {
            self.fail(Error::Limit { what: "elements in a buffer", limit: MAX_ELEMENTS as u64 });
            return None;
        };
        if !span.is_valid() {
            self.refuse(|task| span.out_of_range(&storage, Some(task)));
            return None;
        }
        if storage.is_scratch() && !self.surroundings.own(&storage) {
            if !self.owner.as_ref().is_some_and(|owner| Arc::ptr_eq(&storage.owner, owner)) {
                self.refuse(|task| Error::ScratchMisused {
                    task: Some(task),
                    buffer: storage.name(),
                });
                // The stand-in for a stray launch must learn whose scratch this is.
                self.numbering.add_buffer(&mut self.graph, storage);
                return None;
            }
            self.unwritten.insert(self.graph.buffers.len() as u32, Unwritten::all(storage.bytes()));
        }
        Some(self.numbering.add_buffer(&mut self.graph, storage))
    }

    #[inline]
    pub fn set_cost(&mut self, cost: f32) {
        self.draft.cost = cost;
    }

    pub fn set_label(&mut self, label: &str) {
        if self.error.is_none() {
            self.graph.labels.push(label.into());
            self.draft.label = self.graph.labels.len() as u32;
        }
    }

    pub fn add_condition(&mut self, condition: SizeCondition) {
        self.conditions.push((self.draft.ticket, condition));
    }

    pub fn take_conditions(&mut self) -> Vec<SizeCondition> {
        let own = self.conditions.extract_if(.., |(ticket, _)| *ticket == self.draft.ticket);
        own.map(|(_, condition)| condition).collect()
    }

    /// Makes the open draft a task.
    #[inline(always)]
    pub fn close(&mut self, geometry: Geometry) {
        self.is_open = false;
        let does_nothing = match self.draft.operation {
            Operation::Kernel(_) => {
                geometry.grid[0].min(geometry.grid[1]).min(geometry.grid[2]) == 0
            }
            Operation::Call(_) => {
                if !self.is_full {
                    self.weigh_call();
                }
                false
            }
            Operation::Copy | Operation::Fill => {
                self.graph.accesses.get(self.draft.first_access).is_none_or(Access::is_empty)
            }
        };
        if does_nothing || self.is_full || !self.has_room() {
            return self.discard(does_nothing);
        }
        if !self.unwritten.is_empty() {
            self.zero_scratch(geometry);
        }
        self.draft.commit(&mut self.graph, geometry);
    }

    /// Host kernels get real references, so their soundness rests on this.
    #[cold]
    pub fn check_overlap(&mut self) {
        let (graph, draft) = (&self.graph, &self.draft);
        let Some((first, second)) = overlapping(&graph.accesses[draft.first_access..]) else {
            return;
        };
        let accesses = [first, second].map(|index| graph.accesses[draft.first_access + index]);
        let storage = &graph.buffers[accesses[0].buffer as usize];
        let (buffer, elements) =
            (storage.name(), accesses.map(|it| it.elements_in(storage)).into());
        let [first, second] =
            [first, second].map(|index| graph.work(draft.operation).argument_name(index));
        self.refuse(|task| Error::OverlappingArguments { task, buffer, first, second, elements });
    }

    #[cold]
    fn discard(&mut self, does_nothing: bool) {
        if !does_nothing && !self.is_full {
            self.fail(limits::exceeded_by(&self.graph));
        }
        if self.draft.operation == Operation::Call((self.graph.calls.len() as u32).wrapping_sub(1))
        {
            self.graph.calls.pop();
        }
        Parked::take(self.draft, &mut self.graph);
    }
}

fn overlapping(arguments: &[Access]) -> Option<(usize, usize)> {
    for (i, written) in arguments.iter().enumerate().filter(|(_, access)| access.writes()) {
        for (j, other) in arguments.iter().enumerate() {
            if i != j && other.buffer == written.buffer && other.meets(written) {
                return Some((i.min(j), i.max(j)));
            }
        }
    }
    None
}
