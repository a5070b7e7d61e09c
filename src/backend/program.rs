//! A graph with everything that it refers to resolved for one device.

use std::sync::{Arc, OnceLock};

use super::{Function, Memory, Report};
use crate::error::Result;
use crate::graph::{Access, Graph, ScalarBytes, Value};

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
    /// These two are set before any `#[kernel]` that needs them reaches a GPU.
    pub report: OnceLock<Arc<Report>>,
    /// For each of the graph's accesses, its address and its length in elements.
    pub tables: OnceLock<Memory>,
}

/// As a GPU takes it.
pub(crate) enum Argument<'a> {
    Scalar(&'a [u8]),
    /// An address, or a `u64`.
    Word(u64),
    Null,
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

    /// Hands over an argument for each of the device parameters of the task's `kernel`.
    #[inline]
    pub fn pass_arguments<'a>(
        &'a self,
        task: u32,
        kernel: u32,
        mut pass: impl FnMut(Argument<'a>) -> Result<()>,
    ) -> Result<()> {
        const ATTACHED: &str = "the runtime attaches what a kernel needs";
        let (graph, bindings) = (&*self.graph, &*self.bindings);
        let is_translated = graph.kernels[kernel as usize].0.translation.is_some();
        for (parameter, value) in graph.arguments(&graph.tasks[task as usize], kernel, &self.params)
        {
            match value {
                Value::Scalar(bytes) => pass(Argument::Scalar(bytes))?,
                Value::Buffer(access) if access.is_absent() => pass(Argument::Null)?,
                Value::Buffer(access) => {
                    pass(Argument::Word(self.address(access)))?;
                    if is_translated {
                        pass(Argument::Word((access.range().len() / parameter.size) as u64))?;
                    }
                }
                Value::Table(slices) => {
                    let offset = (slices.start * size_of::<[u64; 2]>()) as u64;
                    pass(Argument::Word(bindings.tables.get().expect(ATTACHED).address + offset))?;
                    pass(Argument::Word(slices.len() as u64))?;
                }
            }
        }
        if is_translated {
            pass(Argument::Word(bindings.report.get().expect(ATTACHED).address()))?;
            pass(Argument::Word(task.into()))?;
        }
        Ok(())
    }
}
