//! Joins small graphs into one, as a queue gathers them.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Access, Graph, Operation, ScopeRecord, Task};

#[derive(Default)]
pub(crate) struct Concatenation {
    pub graph: Graph,
    /// This maps a buffer's id to its number.
    buffers: FxHashMap<u64, u32>,
    kernels: FxHashMap<usize, u32>,
}

/// Something that the whole did not have before, by its number in the part.
pub(crate) enum Newcomer {
    Buffer(usize),
    Kernel(usize),
}

impl Concatenation {
    /// Makes room for this many tasks with a few arguments each.
    pub fn with_room_for(tasks: usize) -> Self {
        let mut empty = Self::default();
        empty.graph.tasks.reserve(tasks);
        empty.graph.accesses.reserve(4 * tasks);
        empty.graph.scalars.reserve(8 * tasks);
        empty
    }

    /// Appends `part`, with the values that its parameters have now. Its scratch begins at `arena_start`
    /// in the whole's layout. Returns its tasks' numbers.
    pub fn append(
        &mut self,
        part: &Arc<Graph>,
        arena_start: usize,
        mut welcome: impl FnMut(Newcomer),
    ) -> Range<u32> {
        let whole = &mut self.graph;
        let (first_task, first_access) = (whole.len() as u32, whole.accesses.len() as u32);
        let (first_scalar, first_scope) = (whole.scalars.len() as u32, whole.scopes.len() as u32);
        let shift = |range: &Range<u32>, by: u32| range.start + by..range.end + by;
        let from_one = |number: u32, by: u32| if number == 0 { 0 } else { number + by };
        let scope = |scope| from_one(scope, first_scope);

        // Only what a task uses is taken over: the rest has no code or memory bound to it.
        let mut buffers: SmallVec<[u32; 8]> = SmallVec::from_elem(u32::MAX, part.buffers.len());
        for access in &part.accesses {
            let Some(number) = buffers.get_mut(access.buffer as usize) else {
                whole.accesses.push(Access::ABSENT);
                continue;
            };
            if *number == u32::MAX {
                let storage = &part.buffers[access.buffer as usize];
                *number = *self.buffers.entry(storage.id).or_insert_with(|| {
                    welcome(Newcomer::Buffer(access.buffer as usize));
                    whole.buffers.push(storage.clone());
                    whole.buffers.len() as u32 - 1
                });
            }
            whole.accesses.push(Access { buffer: *number, ..*access });
        }
        if let Some(layout) = &part.layout {
            Arc::make_mut(whole.layout.get_or_insert_default()).append(
                layout,
                arena_start,
                &buffers,
            );
        }
        for task in &part.tasks {
            let mut operation = task.operation;
            if let Operation::Kernel(number) = &mut operation {
                let kernel = &part.kernels[*number as usize];
                *number = *self.kernels.entry(kernel.id()).or_insert_with(|| {
                    welcome(Newcomer::Kernel(*number as usize));
                    whole.kernels.push(kernel.clone());
                    whole.kernels.len() as u32 - 1
                });
            }
            if let Operation::Call(number) = &mut operation {
                whole.calls.push(part.calls[*number as usize].clone());
                *number = whole.calls.len() as u32 - 1;
            }
            let (accesses, scalars) =
                (shift(&task.accesses, first_access), shift(&task.scalars, first_scalar));
            whole.tasks.push(Task {
                operation,
                accesses,
                scalars,
                scope: scope(task.scope),
                label: from_one(task.label, whole.labels.len() as u32),
                ..*task
            });
        }
        whole.scopes.extend(
            part.scopes
                .iter()
                .map(|record| ScopeRecord { parent: scope(record.parent), ..*record }),
        );
        whole.labels.extend_from_slice(&part.labels);
        whole.scalars.extend(&part.scalars);
        let values = part.param_values();
        for used in &part.param_uses {
            let value = used.value(&values);
            whole.scalars[(first_scalar + used.offset) as usize..][..value.len()]
                .copy_from_slice(value);
        }
        whole
            .fused_parts
            .extend(part.origin.is_some().then(|| (first_task as usize, part.clone())));
        first_task..whole.len() as u32
    }
}
