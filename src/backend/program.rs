//! A graph with everything that it refers to resolved for one device.

use std::sync::Arc;

use super::{Function, Memory};
use crate::graph::{Access, Graph, ScalarBytes, Task};

/// Owns all that a run uses. It never changes, so each queued run keeps its own values.
#[derive(Debug, Default)]
pub(crate) struct Program {
    pub graph: Arc<Graph>,
    pub bindings: Arc<Bindings>,
    /// The value of each of the graph's parameters.
    pub params: Vec<ScalarBytes>,
}

#[derive(Debug, Default)]
pub(crate) struct Bindings {
    /// By buffer.
    pub addresses: Vec<u64>,
    /// By kernel. A kernel that only had empty launches is not loaded.
    pub functions: Vec<Option<Function>>,
    /// The memory of the graph's scratch buffers, in their order.
    pub scratch: Vec<Memory>,
}

pub(crate) enum Argument<'a> {
    Scalar(&'a [u8]),
    Buffer { address: u64, bytes: usize, writes: bool },
    Absent,
}

impl Program {
    #[inline]
    pub fn address(&self, access: &Access) -> u64 {
        self.bindings.addresses[access.buffer as usize] + access.start as u64
    }

    #[inline]
    pub fn function(&self, kernel: u32) -> &Function {
        self.bindings.functions[kernel as usize]
            .as_ref()
            .expect("binding loads every kernel that has a task")
    }

    /// The arguments of a task that runs `kernel`, one for each parameter.
    #[inline]
    pub fn arguments<'a>(
        &'a self,
        task: &'a Task,
        kernel: u32,
    ) -> impl Iterator<Item = Argument<'a>> {
        let graph = &*self.graph;
        let (mut next_access, mut next_scalar) =
            (task.accesses.start as usize, task.scalars.start as usize);
        graph.kernels[kernel as usize].parameters().iter().map(move |parameter| {
            if parameter.mode.is_none() {
                let offset = next_scalar;
                next_scalar += parameter.size;
                return Argument::Scalar(graph.scalar(offset..next_scalar, &self.params));
            }
            let access = &graph.accesses[next_access];
            next_access += 1;
            if access.is_absent() {
                return Argument::Absent;
            }
            Argument::Buffer {
                address: self.address(access),
                bytes: access.range().len(),
                writes: access.writes(),
            }
        })
    }
}
