//! A graph under construction: checks each task and appends it.

use std::panic::Location;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::recorder::{Draft, Work};
use super::scratch::Unwritten;
use super::slice::{MAX_ELEMENTS, Span};
use super::storage::Storage;
use super::stray::{NOBODY, Owner};
use super::task::{Access, Mode, Operation, ParamUse, ScopeRecord, Task};
use super::{Geometry, Graph, Kernel};
use crate::error::{Error, Result, TaskName};

/// Keeps every index derived from a graph well inside 32 bits.
const MAX_ENTRIES: usize = 1 << 26;
const MAX_SCALAR_BYTES: usize = 1 << 31;

/// A launch that has no size yet.
struct OpenLaunch {
    kernel: u32,
    scope: u32,
    location: &'static Location<'static>,
}

/// What every access needs to know of its buffer.
#[derive(Clone, Copy)]
struct KnownBuffer {
    index: u32,
    element_size: usize,
}

pub(super) struct Recording {
    graph: Graph,
    previous: Option<Arc<Graph>>,
    owner: Arc<Owner>,
    /// By slot. The graph holds each buffer, so the slot cannot pass to another.
    buffers: FxHashMap<u32, KnownBuffer>,
    kernels: FxHashMap<usize, u32>,
    params: FxHashMap<usize, u32>,
    unwritten: FxHashMap<u32, Unwritten>,
    open_launches: Vec<OpenLaunch>,
    scope: u32,
    error: Option<Error>,
    /// Reported only if no task uses the slice, because a task makes a better message.
    invalid_slice: Option<Error>,
}

impl Recording {
    pub fn new(previous: Option<Arc<Graph>>) -> Self {
        let graph = previous.as_deref().map(Graph::with_room_for).unwrap_or_default();
        Self {
            buffers: FxHashMap::with_capacity_and_hasher(graph.buffers.capacity(), <_>::default()),
            graph,
            previous,
            owner: Arc::default(),
            kernels: FxHashMap::default(),
            params: FxHashMap::default(),
            unwritten: FxHashMap::default(),
            open_launches: Vec::new(),
            scope: 0,
            error: None,
            invalid_slice: None,
        }
    }

    pub fn finish(self) -> Result<Graph> {
        if let Some(error) = self.error.or(self.invalid_slice) {
            return Err(error);
        }
        if let Some(open) = self.open_launches.first() {
            let kernel = self.graph.kernels[open.kernel as usize].name();
            let task = self.graph.name_in_scope(kernel, open.scope, open.location);
            return Err(Error::MissingLaunchSize { task });
        }
        NOBODY.take_stray()?;
        tracing::debug!(tasks = self.graph.len(), buffers = self.graph.buffers.len(), "recorded");
        Ok(self.graph)
    }

    pub fn owner(&self) -> Arc<Owner> {
        self.owner.clone()
    }

    pub fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }

    pub fn enter_scope(&mut self, name: &'static str) -> u32 {
        let parent = self.scope;
        self.graph.scopes.push(ScopeRecord { name, parent });
        self.scope = self.graph.scopes.len() as u32;
        parent
    }

    pub fn leave_scope(&mut self, parent: u32) {
        // A `Scope` moved here from another recording must not point outside this one.
        self.scope = parent.min(self.scope);
    }

    pub fn note_invalid_slice(&mut self, span: Span) {
        if self.invalid_slice.is_none() {
            self.invalid_slice = span.resolve().err();
        }
    }

    #[inline]
    pub fn open_launch(&mut self, kernel: &Kernel, location: &'static Location<'static>) {
        let kernel = self.kernel_index(kernel);
        self.open_launches.push(OpenLaunch { kernel, scope: self.scope, location });
    }

    #[inline]
    fn kernel_index(&mut self, kernel: &Kernel) -> u32 {
        *self.kernels.entry(kernel.id()).or_insert_with(|| {
            self.graph.kernels.push(kernel.clone());
            self.graph.kernels.len() as u32 - 1
        })
    }

    #[inline]
    fn close_launch(&mut self, kernel: &Kernel, location: &'static Location<'static>) -> u32 {
        let is_this = |open: &OpenLaunch| {
            std::ptr::eq(open.location, location)
                && self.graph.kernels[open.kernel as usize].id() == kernel.id()
        };
        match self.open_launches.iter().rposition(is_this) {
            Some(position) => self.open_launches.swap_remove(position).kernel,
            // It was made before the recording began.
            None => self.kernel_index(kernel),
        }
    }

    fn task_name(&self, work: Work<'_>, draft: &Draft) -> TaskName {
        self.graph.name_in_scope(work.name(), self.scope, draft.location)
    }

    pub fn refuse(&mut self, work: Work<'_>, draft: &Draft, error: impl FnOnce(TaskName) -> Error) {
        // A bad range also breaks conditions on lengths, and is the cause to name.
        let invalid = draft.accesses.iter().find(|(span, _)| !span.is_valid());
        let error = match invalid {
            Some(&(span, _)) => self.unusable(span, self.task_name(work, draft)),
            None => error(self.task_name(work, draft)),
        };
        self.fail(error);
    }

    #[inline]
    pub fn record(&mut self, work: Work<'_>, geometry: Geometry, draft: &Draft) {
        if self.error.is_none()
            && let Err(error) = self.try_record(work, geometry, draft)
        {
            self.fail(*error);
        }
    }

    fn try_record(
        &mut self,
        work: Work<'_>,
        geometry: Geometry,
        draft: &Draft,
    ) -> Result<(), Box<Error>> {
        let operation = match work {
            Work::Kernel(kernel) => Operation::Kernel(self.close_launch(kernel, draft.location)),
            Work::Copy => Operation::Copy,
            Work::Fill => Operation::Fill,
        };
        let first = self.graph.accesses.len();
        for &(span, mode) in &draft.accesses {
            let Some(access) = self.look_up(span, mode) else {
                return Err(self.unusable(span, self.task_name(work, draft)).into());
            };
            self.graph.accesses.push(access);
        }
        if let Some(pair) = overlapping(&self.graph.accesses[first..][..draft.argument_count]) {
            let buffer =
                self.graph.buffers[self.graph.accesses[first + pair.0].buffer as usize].name();
            let (first, second) = (work.argument_name(pair.0), work.argument_name(pair.1));
            let task = self.task_name(work, draft);
            return Err(Error::OverlappingArguments { task, buffer, first, second }.into());
        }
        let does_nothing = match operation {
            Operation::Kernel(_) => geometry.grid.contains(&0),
            Operation::Copy | Operation::Fill => self.graph.accesses[first].is_empty(),
        };
        if does_nothing {
            self.graph.accesses.truncate(first);
            return Ok(());
        }
        if self.graph.accesses.len().max(self.graph.len()) >= MAX_ENTRIES {
            let what = "tasks or buffer arguments in a graph";
            return Err(Error::Limit { what, limit: MAX_ENTRIES as u64 }.into());
        }
        if self.graph.scalars.len() + draft.scalars.len() > MAX_SCALAR_BYTES {
            let what = "bytes of scalars in a graph";
            return Err(Error::Limit { what, limit: MAX_SCALAR_BYTES as u64 }.into());
        }
        let first = if self.unwritten.is_empty() { first } else { self.zero_scratch(first) };
        self.note_params(draft);
        self.push_task(operation, geometry, first, &draft.scalars, draft.cost, draft.location);
        Ok(())
    }

    #[inline]
    fn push_task(
        &mut self,
        operation: Operation,
        geometry: Geometry,
        first_access: usize,
        scalars: &[u8],
        cost: f32,
        location: &'static Location<'static>,
    ) {
        let graph = &mut self.graph;
        let first_scalar = graph.scalars.len() as u32;
        graph.scalars.extend_from_slice(scalars);
        graph.tasks.push(Task {
            operation,
            geometry,
            accesses: first_access as u32..graph.accesses.len() as u32,
            scalars: first_scalar..graph.scalars.len() as u32,
            cost,
            scope: self.scope,
            location,
        });
    }

    #[inline]
    fn look_up(&mut self, span: Span, mode: Mode) -> Option<Access> {
        if mode.is_empty() {
            return Some(Access::ABSENT);
        }
        let known = match self.buffers.get(&span.slot()) {
            Some(&known) => known,
            None => self.add_buffer(span.slot())?,
        };
        let range = span.is_valid().then(|| span.range())?;
        let (start, end) = (range.start * known.element_size, range.end * known.element_size);
        Some(Access { buffer: known.index, mode, start, end })
    }

    fn add_buffer(&mut self, slot: u32) -> Option<KnownBuffer> {
        let index = self.graph.buffers.len();
        // An update mostly meets the same buffers in the same order, which spares the table's lock.
        let expected = self.previous.as_ref().and_then(|previous| previous.buffers.get(index));
        let storage = match expected {
            Some(storage) if storage.slot == slot => storage.clone(),
            _ => Storage::in_slot(slot)?,
        };
        if storage.is_scratch() {
            if !Arc::ptr_eq(&storage.owner, &self.owner) {
                return None;
            }
            self.unwritten.insert(index as u32, Unwritten::all(storage.bytes()));
        }
        let known =
            KnownBuffer { index: index as u32, element_size: storage.description.element_size };
        self.graph.buffers.push(storage);
        self.buffers.insert(slot, known);
        Some(known)
    }

    /// Why `look_up` refused the span.
    #[cold]
    fn unusable(&self, span: Span, task: TaskName) -> Error {
        match Storage::in_slot(span.slot()) {
            Some(storage) if !span.is_valid() => span.out_of_range(&storage, Some(task)),
            Some(storage) => Error::ScratchMisused { task: Some(task), buffer: storage.name() },
            None => Error::Limit { what: "elements in a buffer", limit: MAX_ELEMENTS as u64 },
        }
    }

    /// Puts fills ahead of the task whose accesses start at `first`, for the unwritten scratch
    /// that it reads. Returns where its accesses start now.
    fn zero_scratch(&mut self, first: usize) -> usize {
        let accesses = self.graph.accesses.split_off(first);
        for access in accesses.iter().filter(|access| access.mode.contains(Mode::READ)) {
            while let Some(gap) = self
                .unwritten
                .get_mut(&access.buffer)
                .and_then(|gaps| gaps.take_gap(&access.range()))
            {
                let (buffer, first) = (access.buffer, self.graph.accesses.len());
                let location = self.graph.buffers[buffer as usize].description.location;
                self.graph.accesses.push(Access {
                    buffer,
                    mode: Mode::WRITE,
                    start: gap.start,
                    end: gap.end,
                });
                self.push_task(Operation::Fill, Geometry::default(), first, &[0], 0.0, location);
            }
        }
        for access in &accesses {
            if let Some(gaps) = self.unwritten.get_mut(&access.buffer) {
                gaps.remove(&access.range());
            }
        }
        let first = self.graph.accesses.len();
        self.graph.accesses.extend(accesses);
        first
    }

    #[inline]
    fn note_params(&mut self, draft: &Draft) {
        for (offset, cell) in &draft.params {
            let param = *self.params.entry(Arc::as_ptr(cell).addr()).or_insert_with(|| {
                self.graph.params.push(cell.clone());
                self.graph.params.len() as u32 - 1
            });
            let offset = (self.graph.scalars.len() + offset) as u32;
            self.graph.param_uses.push(ParamUse { offset, task: self.graph.len() as u32, param });
        }
    }
}

/// Two arguments that overlap where one is written. Host kernels get real references, so their
/// soundness rests on this.
#[inline]
fn overlapping(arguments: &[Access]) -> Option<(usize, usize)> {
    for (i, written) in arguments.iter().enumerate().filter(|(_, access)| access.writes()) {
        for (j, other) in arguments.iter().enumerate() {
            if i != j
                && other.buffer == written.buffer
                && other.start.max(written.start) < other.end.min(written.end)
            {
                return Some((i.min(j), i.max(j)));
            }
        }
    }
    None
}
