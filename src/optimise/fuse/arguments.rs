//! Lists what a task passes to its step of a fused kernel.

use std::any::TypeId;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::member::walk;
use super::words::{Datum, Scalar, ScalarKind};
use crate::graph::{
    Access, ById, ElementType, Graph, Kernel, Operation, ParamUse, Source, StepWork, Task,
};

pub(super) struct Arguments<'a> {
    pub graph: &'a Graph,
    pub types: FxHashMap<u32, (ElementType, TypeId)>,
}

/// A fill or a copy moves elements of the type that a kernel of the group gives to either of its buffers.
pub(super) fn element_types<'a>(
    graph: &Graph,
    tasks: impl Iterator<Item = &'a Task>,
) -> FxHashMap<u32, (ElementType, TypeId)> {
    let (mut types, mut copies) = (FxHashMap::default(), Vec::new());
    for task in tasks {
        let accesses = graph.accesses_of(task);
        copies.extend(
            (task.operation == Operation::Copy).then(|| [accesses[0].buffer, accesses[1].buffer]),
        );
        let Some(kernel) = graph.kernel_of(task) else { continue };
        for (word, (it, parameter)) in
            kernel.0.abi.words.iter().zip(kernel.device_parameters()).enumerate()
        {
            if let Source::Address { access } = it.source {
                let like = || (ElementType::Like(ById(kernel.clone()), word), parameter.type_id);
                types.entry(accesses[access].buffer).or_insert_with(like);
            }
        }
    }
    while let Some((known, unknown)) =
        copies.iter().find_map(|&[a, b]| match [a, b].map(|it| types.contains_key(&it)) {
            [true, false] => Some((a, b)),
            [false, true] => Some((b, a)),
            _ => None,
        })
    {
        types.insert(unknown, types[&known].clone());
    }
    types
}

impl Arguments<'_> {
    fn size(&self, buffer: u32) -> usize {
        self.graph.buffers[buffer as usize].description.element_size
    }

    pub fn element(&self, buffer: u32) -> ElementType {
        self.types.get(&buffer).map_or(ElementType::Opaque(self.size(buffer)), |it| it.0.clone())
    }

    /// `offset` gives the elements from an access's base to its start. `is_assumed` says whether the fused kernel
    /// serves only this value of a word.
    pub fn of(
        &self,
        task: &Task,
        offset: impl Fn(usize) -> usize,
        is_assumed: impl Fn(&Kernel, usize) -> bool,
    ) -> (StepWork, Vec<Datum>) {
        let (graph, offset) = (self.graph, |access| Datum::Count(offset(access) as u64));
        if let Some(kernel) = graph.kernel_of(task) {
            let data = kernel.0.abi.words.iter().enumerate().filter_map(|(position, word)| {
                let declared = &kernel.parameters()[word.declared?];
                Some(match word.source {
                    Source::Address { access } => offset(access),
                    Source::Scalar { offset, size } if declared.mode.is_none() => {
                        let scalar = self.scalar(task, (kernel, position), offset..offset + size);
                        Datum::Scalar(Scalar { is_assumed: is_assumed(kernel, position), ..scalar })
                    }
                    source => Datum::Count(graph.device_arguments(task).fixed(source)?),
                })
            });
            return (StepWork::Kernel(ById(kernel.clone())), data.collect());
        }
        let (accesses, mut data) = (graph.accesses_of(task), Vec::new());
        let (size, element, is_strided) = (
            self.size(accesses[0].buffer),
            self.element(accesses[0].buffer),
            accesses.iter().any(Access::has_gaps),
        );
        for (access, strides) in
            walk(accesses, size).expect("it is a member").1.into_iter().enumerate()
        {
            data.push(offset(access));
            data.extend(strides.into_iter().filter(|_| is_strided).map(Datum::Count));
        }
        if task.operation == Operation::Copy {
            return (StepWork::Copy(element, is_strided), data);
        }
        let bytes = task.scalars.start as usize..task.scalars.end as usize;
        data.push(Datum::Scalar(Scalar {
            bytes,
            size,
            param: None,
            kind: ScalarKind::Aggregate,
            is_assumed: false,
        }));
        (StepWork::Fill(element, is_strided), data)
    }

    fn scalar(&self, task: &Task, (kernel, word): (&Kernel, usize), bytes: Range<usize>) -> Scalar {
        let first = task.scalars.start as usize;
        Scalar {
            size: bytes.len(),
            param: self
                .graph
                .device_arguments(task)
                .param(bytes.start, bytes.len())
                .map(|it| ParamUse { offset: 0, task: 0, ..it }),
            kind: match kernel.device_parameters()[word].type_name.as_bytes()[0] {
                b'[' => ScalarKind::Aggregate,
                b'u' | b'i' => ScalarKind::Integer,
                _ => ScalarKind::Primitive,
            },
            is_assumed: false,
            bytes: first + bytes.start..first + bytes.end,
        }
    }
}
