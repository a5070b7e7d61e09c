//! The dependency graph, and searches in it.

use std::collections::VecDeque;

use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, Neighbors, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::FxHashSet;

use super::{Graph, hazards};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    Task(u32),
    /// Stands between many earlier tasks and many later ones, which would need an edge a pair.
    Join,
}

/// The two accesses whose overlap an edge stands for. A join's end of an edge has none.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reason {
    pub earlier: u32,
    pub later: u32,
}

impl Reason {
    pub const NO_ACCESS: u32 = u32::MAX;
}

/// Nodes are numbered in a topological order that keeps the order of recording.
#[derive(Debug)]
pub(crate) struct Dag {
    pub edges: DiGraph<Node, Reason>,
    pub task_nodes: Vec<NodeIndex>,
}

impl Dag {
    pub fn infer(graph: &Graph) -> Self {
        hazards::infer(graph, |_| true)
    }

    /// Only the dependencies that the `tracked` buffers cause.
    pub fn infer_for(graph: &Graph, tracked: impl Fn(u32) -> bool) -> Self {
        hazards::infer(graph, tracked)
    }

    #[inline]
    pub fn predecessors(&self, node: NodeIndex) -> Neighbors<'_, Reason> {
        self.edges.neighbors_directed(node, Incoming)
    }

    /// The tasks that `task` depends on, seen through any joins, in order and each with a reason.
    pub fn earlier_tasks(&self, task: usize) -> Vec<(u32, Reason)> {
        let mut earlier = Vec::new();
        let mut seen_joins = FxHashSet::default();
        let mut open = vec![(self.task_nodes[task], None)];
        while let Some((node, later)) = open.pop() {
            for edge in self.edges.edges_directed(node, Incoming) {
                let later = later.unwrap_or(edge.weight().later);
                match self.edges[edge.source()] {
                    Node::Task(source) => {
                        earlier.push((source, Reason { later, ..*edge.weight() }))
                    }
                    Node::Join if seen_joins.insert(edge.source()) => {
                        open.push((edge.source(), Some(later)))
                    }
                    Node::Join => {}
                }
            }
        }
        earlier.sort_by_key(|&(source, _)| source);
        earlier.dedup_by_key(|&mut (source, _)| source);
        earlier
    }
}

/// Answers "is this an ancestor?" with bounded effort: a yes is certain, a no may be a giving up.
///
/// Exact answers can take quadratic time. Each search gets an allowance in proportion to its
/// question, and all share a reserve that makes them exact on graphs of some thousand tasks.
pub(crate) struct Ancestry<'a> {
    dag: &'a Dag,
    /// Edges on the longest path to each node.
    levels: Vec<u32>,
    marks: Vec<u32>,
    /// Marks a target of this search; one more marks a node that it has reached.
    wanted: u32,
    frontier: VecDeque<NodeIndex>,
    reserve: usize,
}

impl<'a> Ancestry<'a> {
    const ALLOWANCE: usize = 16;
    const RESERVE: usize = 1 << 22;

    pub fn new(dag: &'a Dag) -> Self {
        let mut levels = vec![0; dag.edges.node_count()];
        // Edges were added in the order of their targets.
        for edge in dag.edges.raw_edges() {
            levels[edge.target().index()] =
                levels[edge.target().index()].max(levels[edge.source().index()] + 1);
        }
        let marks = vec![0; levels.len()];
        Self { dag, levels, marks, wanted: 0, frontier: VecDeque::new(), reserve: Self::RESERVE }
    }

    #[inline]
    pub fn level(&self, node: NodeIndex) -> u32 {
        self.levels[node.index()]
    }

    /// Looks for distinct `targets` among the proper ancestors of `origins`; [`Self::found`] has
    /// the answers.
    pub fn search(&mut self, origins: &[NodeIndex], targets: &[NodeIndex]) {
        self.wanted += 2;
        let (mut lowest_level, mut first_target) = (u32::MAX, NodeIndex::end());
        for &target in targets {
            self.marks[target.index()] = self.wanted;
            lowest_level = lowest_level.min(self.level(target));
            first_target = first_target.min(target);
        }
        let mut missing = targets.len();
        let mut effort = self.reserve + Self::ALLOWANCE * (origins.len() + targets.len());
        self.frontier.clear();
        self.frontier.extend(origins);
        'search: while let Some(node) = self.frontier.pop_front() {
            if self.level(node) <= lowest_level || node <= first_target {
                continue;
            }
            for parent in self.dag.predecessors(node) {
                if effort == 0 || missing == 0 {
                    break 'search;
                }
                effort -= 1;
                let mark = std::mem::replace(&mut self.marks[parent.index()], self.wanted + 1);
                missing -= usize::from(mark == self.wanted);
                if mark != self.wanted + 1 {
                    self.frontier.push_back(parent);
                }
            }
        }
        self.reserve = self.reserve.min(effort);
    }

    #[inline]
    pub fn found(&self, target: NodeIndex) -> bool {
        self.marks[target.index()] == self.wanted + 1
    }
}
