//! Finds the hazards between tasks and turns them into a [`Dag`].
//!
//! An access depends on the last writers of its range and, if it writes, on the readers since.
//! Those are kept as shared sets, and a large set that several accesses depend on becomes one join
//! node. So the work is O(log n) an access even where the pairs of tasks are quadratic.

mod cells;
mod history;
mod sets;

use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use super::Graph;
use super::dag::{Dag, Node, Reason};
use cells::Cells;
use history::{History, Role};
use sets::{Set, Sets, Shape};

/// An access and a set of earlier ones that it must follow.
struct Need {
    access: u32,
    after: Set,
}

struct Hazards {
    sets: Sets,
    needs: Vec<Need>,
    /// By task, how many unions there were before it entered any.
    older_unions: Vec<u32>,
}

/// Infers the dependencies that the `tracked` buffers cause.
pub(super) fn infer(graph: &Graph, tracked: impl Fn(u32) -> bool) -> Dag {
    build_dag(graph, &find_hazards(graph, tracked))
}

fn find_hazards(graph: &Graph, tracked: impl Fn(u32) -> bool) -> Hazards {
    let cells = Cells::cut(&graph.accesses, graph.buffers.len(), tracked);
    let mut history = History::new(&cells.buffers);
    let mut needs = Vec::with_capacity(graph.accesses.len());
    let mut older_unions = Vec::with_capacity(graph.len());
    for task in &graph.tasks {
        let accesses = || {
            let all = task
                .accesses
                .clone()
                .map(|index| (index, &graph.accesses[index as usize], &cells.runs[index as usize]));
            all.filter(|(_, _, run)| !run.is_empty())
        };
        // Every question comes before any change, so that a task never depends on itself.
        for (index, access, run) in accesses() {
            let mut need = |after| needs.push(Need { access: index, after });
            history.find(access.buffer, run, Role::Writers, &mut need);
            if access.writes() {
                history.find(access.buffer, run, Role::Readers, &mut need);
            }
        }
        older_unions.push(history.sets.unions.len() as u32);
        for (index, access, run) in accesses() {
            let role = if access.writes() { Role::Writers } else { Role::Readers };
            history.add(access.buffer, run, role, Set::of(index));
        }
    }
    Hazards { sets: history.sets, needs, older_unions }
}

fn build_dag(graph: &Graph, hazards: &Hazards) -> Dag {
    let joins = hazards.sets.joins(hazards.needs.iter().map(|need| need.after));
    let node_count = graph.len() + joins.len();
    let mut builder = Builder {
        dag: DiGraph::with_capacity(node_count, hazards.needs.len()),
        sets: &hazards.sets,
        access_nodes: Vec::with_capacity(graph.accesses.len()),
        join_nodes: FxHashMap::default(),
        latest_successor: vec![NodeIndex::end(); node_count],
        unexpanded: Vec::new(),
    };
    let mut task_nodes = Vec::with_capacity(graph.len());
    let (mut joins, mut needs) = (joins.into_iter().peekable(), hazards.needs.iter().peekable());
    for (index, task) in graph.tasks.iter().enumerate() {
        while let Some(union) = joins.next_if(|&union| union < hazards.older_unions[index] as usize)
        {
            let join = builder.dag.add_node(Node::Join);
            for half in hazards.sets.unions[union] {
                builder.connect(half, join, Reason::NO_ACCESS);
            }
            builder.join_nodes.insert(union, join);
        }
        let node = builder.dag.add_node(Node::Task(index as u32));
        while let Some(need) = needs.next_if(|need| need.access < task.accesses.end) {
            builder.connect(need.after, node, need.access);
        }
        builder.access_nodes.extend(task.accesses.clone().map(|_| node));
        task_nodes.push(node);
    }
    Dag { edges: builder.dag, task_nodes }
}

struct Builder<'a> {
    dag: DiGraph<Node, Reason>,
    sets: &'a Sets,
    access_nodes: Vec<NodeIndex>,
    join_nodes: FxHashMap<usize, NodeIndex>,
    /// A node gets all its edges at once, so this is enough to keep them distinct.
    latest_successor: Vec<NodeIndex>,
    unexpanded: Vec<Set>,
}

impl Builder<'_> {
    /// Adds an edge to `node` from each member of `set`, or from the join that stands for several.
    #[inline]
    fn connect(&mut self, set: Set, node: NodeIndex, later: u32) {
        let mut next = Some(set);
        while let Some(set) = next {
            let (source, earlier) = match set.shape() {
                Shape::Access(access) => (self.access_nodes[access as usize], access),
                Shape::Union(union) => match self.join_nodes.get(&union) {
                    Some(&join) => (join, Reason::NO_ACCESS),
                    None => {
                        let [first, second] = self.sets.unions[union];
                        self.unexpanded.push(second);
                        next = Some(first);
                        continue;
                    }
                },
            };
            if std::mem::replace(&mut self.latest_successor[source.index()], node) != node {
                self.dag.add_edge(source, node, Reason { earlier, later });
            }
            next = self.unexpanded.pop();
        }
    }
}
