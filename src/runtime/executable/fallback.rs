//! Goes back to the recorded graph when memory is short for the fused one, which may hold more scratch at once.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::optimise::generalise;

/// The recording of a graph, if that is fused.
pub(crate) struct Fallback(Option<Arc<Graph>>);

impl Fallback {
    #[inline]
    pub fn of(graph: &Graph) -> Self {
        Self(graph.origin.as_ref().map(|it| it.recorded.clone()))
    }

    /// Gives the graph to try instead, or the `error` back.
    #[cold]
    pub fn after(self, error: Error) -> Result<Graph> {
        let lacks_memory = matches!(error, Error::OverBudget { .. } | Error::OutOfMemory { .. });
        self.0.filter(|_| lacks_memory).map(|it| as_recorded(&it)).ok_or(error)
    }
}

/// Copies a graph without what the passes have made of it.
pub(super) fn as_recorded(graph: &Graph) -> Graph {
    let mut graph = graph.recorded().duplicate();
    generalise(&mut graph);
    (graph.layout, graph.obstacles) = (None, None);
    graph
}
