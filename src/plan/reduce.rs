//! Drops the edges that other edges imply.

use crate::graph::{Ancestry, Dag, Node};

/// A DAG without its redundant edges. Nodes keep their numbers.
pub(super) struct Reduced {
    pub nodes: Vec<Node>,
    starts: Vec<u32>,
    predecessors: Vec<u32>,
}

impl Reduced {
    /// In ascending order.
    #[inline]
    pub fn predecessors(&self, node: usize) -> &[u32] {
        &self.predecessors[self.starts[node] as usize..self.starts[node + 1] as usize]
    }

    pub fn edge_count(&self) -> usize {
        self.predecessors.len()
    }
}

pub(super) fn reduce(dag: &Dag) -> Reduced {
    let mut ancestry = Ancestry::new(dag);
    let mut starts = Vec::with_capacity(dag.edges.node_count() + 1);
    let mut predecessors = Vec::with_capacity(dag.edges.edge_count());
    let (mut direct, mut suspects) = (Vec::new(), Vec::new());
    starts.push(0);
    for node in dag.edges.node_indices() {
        direct.clear();
        direct.extend(dag.predecessors(node));
        // A second path needs a level to pass through, and a second edge to leave by.
        suspects.clear();
        suspects.extend(direct.iter().filter(|&&parent| {
            ancestry.level(parent) + 1 < ancestry.level(node)
                && dag.edges.neighbors(parent).nth(1).is_some()
        }));
        if !suspects.is_empty() {
            ancestry.search(&direct, &suspects);
            direct.retain(|&parent| !ancestry.found(parent));
        }
        direct.sort_unstable();
        predecessors.extend(direct.iter().map(|parent| parent.index() as u32));
        starts.push(predecessors.len() as u32);
    }
    Reduced { nodes: dag.edges.node_weights().copied().collect(), starts, predecessors }
}
