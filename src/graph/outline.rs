//! What can be kept of a graph without keeping its buffers, kernels and closures alive.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::sync::{Arc, Weak};

use rustc_hash::FxHasher;

use super::{Graph, KernelBuilder, Operation};

impl Graph {
    /// The tasks and their arguments, with nothing behind the numbers in those.
    pub(crate) fn outline(&self) -> Self {
        Self {
            tasks: self.tasks.clone(),
            accesses: self.accesses.clone(),
            scalars: self.scalars.clone(),
            param_uses: self.param_uses.clone(),
            layout: self.layout.clone(),
            ..Self::default()
        }
    }

    /// Gives an outline what a graph of its [`Shape`] has behind the same numbers.
    pub(crate) fn fill_in(&mut self, like: &Self) {
        self.buffers.clone_from(&like.buffers);
        self.kernels.clone_from(&like.kernels);
        self.calls.clone_from(&like.calls);
    }
}

/// A shape is equal for graphs whose numbers stand for the same kernels, and for buffers and calls of
/// the same kinds, in their bodies too.
#[derive(Default)]
pub(crate) struct Shape {
    words: Vec<u64>,
    /// They keep the ids among the words from passing to other kernels.
    kernels: Vec<Weak<KernelBuilder>>,
}

impl Shape {
    pub fn of(graph: &Graph) -> Self {
        let mut shape = Self::default();
        shape.add(graph);
        shape
    }

    fn add(&mut self, graph: &Graph) {
        let Graph { tasks, buffers, kernels, calls, params, .. } = graph;
        let lens = [tasks.len(), buffers.len(), kernels.len(), calls.len(), params.len()];
        let operations = tasks.iter().map(|task| match task.operation {
            Operation::Kernel(kernel) => u64::from(kernel) << 2,
            Operation::Call(call) => u64::from(call) << 2 | 1,
            Operation::Copy => 2,
            Operation::Fill => 3,
        });
        self.words.extend(lens.map(|len| len as u64));
        self.words.extend(kernels.iter().map(|kernel| kernel.id() as u64));
        self.words.extend(operations);
        self.words.extend(
            buffers.iter().map(|it| {
                (it.description.place as u64) << 1 | u64::from(it.description.is_variable)
            }),
        );
        for call in calls {
            let kind = call.control().map(|control| control.kind as u8);
            self.words.push(hash((discriminant(call), kind)));
        }
        self.kernels.extend(kernels.iter().map(|kernel| Arc::downgrade(&kernel.0)));
        graph.controls().for_each(|(_, control)| self.add(&control.body));
    }

    /// Returns whether a graph of this shape can still be recorded.
    pub fn can_recur(&self) -> bool {
        self.kernels.iter().all(|kernel| kernel.strong_count() > 0)
    }
}

impl PartialEq for Shape {
    fn eq(&self, other: &Self) -> bool {
        self.words == other.words
    }
}

impl Graph {
    /// The hash mostly differs between graphs whose ranges differ.
    pub(crate) fn hash_of_accesses(&self) -> u64 {
        hash(bytemuck::cast_slice::<_, u8>(&self.accesses))
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = FxHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}
