//! The nodes of a fused batch: one for each launch.

use std::sync::Arc;

use super::control::iterations_of;
use super::nodes::Nodes;
use super::site::{Node, Site};
use crate::backend::cuda::driver::Raw;
use crate::backend::cuda::fused::FusedLaunch;
use crate::backend::cuda::sys;
use crate::error::Result;
use crate::plan::Start;
use crate::plan::launches::Fused;

pub(crate) struct FusedNodes {
    fused: Arc<Fused>,
    /// These are the tasks that share no launch.
    alone: Nodes,
    launches: Vec<LaunchNode>,
}

enum LaunchNode {
    Join,
    /// The task has this position in `alone`.
    Alone(usize),
    Fused(Node, FusedLaunch),
}

impl FusedNodes {
    /// Returns the nodes, and those of them that nothing follows.
    pub fn add(
        site: Site<'_>,
        graph: sys::CUgraph,
        fused: &Arc<Fused>,
    ) -> Result<(Self, Vec<sys::CUgraphNode>)> {
        let (mut alone, mut launches) = (Nodes::in_graph(graph), Vec::new());
        let (mut nodes, mut parents) = (Vec::with_capacity(fused.launches.len()), Vec::new());
        for (number, launch) in (0..).zip(&fused.launches) {
            parents.clear();
            parents.extend(fused.order.parents(number).iter().map(|&it| nodes[it as usize]));
            let (node, added) = match (launch.kernel, fused.assignments_of(launch)) {
                (None, []) => (alone.add_join(site.current, &parents)?, LaunchNode::Join),
                (None, [assignment, ..]) => {
                    let position = LaunchNode::Alone(alone.len());
                    (alone.add_task(site, assignment.task, launch.start, &parents)?, position)
                }
                (Some(_), _) => {
                    let mut table = FusedLaunch::new(site.program, fused, number);
                    let node = table.add_to(site, graph, launch.start, &parents)?;
                    (node.0, LaunchNode::Fused(node, table))
                }
            };
            nodes.push(node);
            launches.push(added);
        }
        let ends = nodes.into_iter().zip(fused.order.child_counts());
        let ends = ends.filter(|&(_, children)| children == 0).map(|(node, _)| node).collect();
        Ok((Self { fused: fused.clone(), alone, launches }, ends))
    }

    pub fn patch(
        &mut self,
        site: Site<'_>,
        executable: sys::CUgraphExec,
        tasks: &[u32],
    ) -> Result<()> {
        let mut changed = Vec::new();
        for &task in tasks {
            let assignment = self.fused.assignment_of(task).expect("the task is the batch's");
            match &mut self.launches[assignment.launch as usize] {
                LaunchNode::Join => unreachable!("a join has no task"),
                LaunchNode::Alone(position) => {
                    self.alone.patch(site, executable, *position, task)?
                }
                LaunchNode::Fused(_, table) => {
                    table.write_row(site.program, assignment);
                    changed.push(assignment.launch as usize);
                }
            }
        }
        changed.sort_unstable();
        changed.dedup();
        changed.into_iter().try_for_each(|launch| match &mut self.launches[launch] {
            LaunchNode::Fused(node, table) => table.give_to(site, executable, *node),
            _ => Ok(()),
        })
    }
}

/// A loop or branch whose body is one persistent kernel, which runs the iterations itself.
pub(crate) struct PersistentLoop {
    fused: Arc<Fused>,
    pub node: Node,
    table: FusedLaunch,
}

impl PersistentLoop {
    /// Returns `None` if the body of `task` is not one persistent kernel that may do so.
    pub fn add(
        site: Site<'_>,
        graph: sys::CUgraph,
        task: u32,
        parents: &[sys::CUgraphNode],
    ) -> Result<Option<Self>> {
        let body = site.program.body(task);
        let Some(fused) = body.schedule.fused().filter(|fused| fused.runs_iterations) else {
            return Ok(None);
        };
        let mut table = FusedLaunch::new(&body.program, fused, 0);
        table.set_iterations(iterations_of(site.program, task));
        let inner = Site { program: &body.program, ..site };
        let node = table.add_to(inner, graph, Start::Ordinary, parents)?;
        Ok(Some(Self { fused: fused.clone(), node, table }))
    }

    pub fn patch(&mut self, site: Site<'_>, executable: sys::CUgraphExec, task: u32) -> Result<()> {
        let body = site.program.body(task);
        for &changed in &body.changed {
            let assignment = self.fused.assignment_of(changed).expect("the task is the body's");
            self.table.write_row(&body.program, assignment);
        }
        self.table.set_iterations(iterations_of(site.program, task));
        self.table.give_to(Site { program: &body.program, ..site }, executable, self.node)
    }
}

impl FusedLaunch {
    fn add_to(
        &mut self,
        site: Site<'_>,
        graph: sys::CUgraph,
        start: Start,
        parents: &[sys::CUgraphNode],
    ) -> Result<Node> {
        // SAFETY: the table is as long as the kernel's one parameter, and the kernel waits by itself.
        let add = |kernel: &_| unsafe { site.add_kernel(graph, kernel, start, parents) };
        self.translate(site.program, add).map(Raw)
    }

    fn give_to(&mut self, site: Site<'_>, executable: sys::CUgraphExec, node: Node) -> Result<()> {
        // SAFETY: the node is in the executable's template, and the table is as in `add_to`.
        self.translate(site.program, |kernel| unsafe { site.set_kernel(executable, node, kernel) })
    }
}
