//! The body of a loop or branch: a recording of its own, which becomes one task of the one around it.

use std::any::Any;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::Weight;
use super::{Recording, overlapping};
use crate::error::{Error, Result};
use crate::graph::record::recorder::Pass;
use crate::graph::{Access, Graph, Mode, Owner, ParamCell, ScopeRecord, Span, Storage};

/// Planning, binding and running a body are all recursive.
const DEEPEST_NESTING: usize = 16;

/// What a recording knows of its device, and a body of the recordings around it.
#[derive(Default)]
pub(in crate::graph) struct Surroundings {
    device: Option<Arc<dyn Any + Send + Sync>>,
    /// Their scratch is the body's to use, and theirs to zero.
    owners: Vec<Arc<Owner>>,
    /// The innermost comes first.
    scopes: Vec<&'static str>,
    depth: usize,
    /// The memory that they hold.
    bytes: usize,
    is_second_pass: bool,
    /// In a loop's second pass, these are the parameters that its first has used.
    pub(super) earlier_params: Vec<ParamCell>,
}

impl Surroundings {
    pub fn of_device(device: Arc<dyn Any + Send + Sync>) -> Self {
        Self { device: Some(device), ..Self::default() }
    }

    pub(super) fn is_outermost(&self) -> bool {
        self.depth == 0
    }

    pub(super) fn own(&self, scratch: &Storage) -> bool {
        self.owners.iter().any(|owner| Arc::ptr_eq(owner, &scratch.owner))
    }
}

impl Recording {
    pub fn device(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        self.surroundings.device.clone()
    }

    pub fn is_in_second_pass(&self) -> bool {
        self.surroundings.is_second_pass
    }

    /// Returns the surroundings of a body that begins here.
    pub fn as_surroundings(&self, pass: Pass<'_>) -> Result<Surroundings> {
        if let Some(error) = self.error.as_ref().filter(|_| self.is_full) {
            return Err(error.clone());
        }
        let outer = &self.surroundings;
        if outer.depth == DEEPEST_NESTING {
            let (what, limit) = ("loops and branches within one another", DEEPEST_NESTING as u64);
            return Err(Error::Limit { what, limit });
        }
        let record = |scope: u32| self.graph.scopes.get(scope.checked_sub(1)? as usize);
        let scopes = std::iter::successors(record(self.scope), |scope| record(scope.parent));
        let first = match pass {
            Pass::First => None,
            Pass::Second(first) => Some(first),
        };
        Ok(Surroundings {
            device: self.device(),
            owners: outer.owners.iter().chain(&self.owner).cloned().collect(),
            scopes: scopes.map(|scope| scope.name).collect(),
            depth: outer.depth + 1,
            bytes: self.weight.total_with(first),
            is_second_pass: outer.is_second_pass || first.is_some(),
            earlier_params: first.map_or_else(Vec::new, |first| first.params.clone()),
        })
    }

    /// The recording must have just begun.
    pub fn surround(&mut self, surroundings: Surroundings) {
        for &name in surroundings.scopes.iter().rev() {
            self.graph.scopes.push(ScopeRecord { name, parent: self.scope });
            self.scope = self.graph.scopes.len() as u32;
        }
        self.weight = Weight::within(surroundings.bytes);
        self.surroundings = surroundings;
    }

    /// Gives the open task, which has its flag and its report, all that `body` uses.
    pub fn push_body(&mut self, body: &Graph) {
        if self.error.is_some() {
            return;
        }
        let report = self.graph.accesses[self.draft.first_access + 1];
        let (mut numbers, mut pushed) = (FxHashMap::default(), FxHashSet::default());
        for access in body.accesses.iter().filter(|access| !access.is_absent()) {
            let storage = &body.buffers[access.buffer as usize];
            let is_bodys_own = storage.is_scratch()
                && !self.surroundings.own(storage)
                && !self.owner.as_ref().is_some_and(|owner| Arc::ptr_eq(owner, &storage.owner));
            let number = *numbers.entry(access.buffer).or_insert_with(|| {
                let span = Span::whole(storage);
                if is_bodys_own {
                    Some(self.numbering.add_hidden_buffer(&mut self.graph, storage.clone()))
                } else {
                    self.numbering.known_buffer(span).or_else(|| self.meet_buffer(span))
                }
            });
            let Some(buffer) = number else { return };
            let access = if is_bodys_own {
                Access::of_range(buffer, Mode::WRITE, 0..storage.bytes())
            } else {
                // There may be no iteration, which leaves what was there.
                Access { buffer, mode: access.mode | Mode::READ, ..*access }
            };
            if overlapping(&[report, access]).is_some() {
                let (buffer, first, second) = (storage.name(), "report".into(), "body".into());
                let elements = [report, access].map(|it| it.elements_in(storage)).into();
                return self.refuse(|task| Error::OverlappingArguments {
                    task,
                    buffer,
                    first,
                    second,
                    elements,
                });
            }
            if pushed.insert(bytemuck::cast::<_, [u64; 4]>(access)) {
                self.push(access);
            }
        }
        for cell in &body.params {
            let size = cell.lock().len();
            self.push_param(cell, size);
        }
    }
}
