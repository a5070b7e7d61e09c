//! A plan cut down to what tuning may run.

use super::{Fuser, Fusion, Role};
use crate::graph::{Control, Graph, Node, Operation, ScalarBytes, Task};
use crate::plan::{Action, Plan, Schedule, Start, batches};

impl Plan {
    /// Says which tasks tuning must leave out. What follows such a task could rely on what it wrote.
    pub(crate) fn tasks_without_dry_run(&self, fuser: &dyn Fuser) -> Vec<bool> {
        let (graph, params) = (&*self.graph, self.graph.param_values());
        let mut by_node = Vec::<bool>::with_capacity(self.dag.node_count());
        for node in 0..self.dag.node_count() as u32 {
            let follows_one = self.dag.parents(node).iter().any(|&it| by_node[it as usize]);
            by_node.push(match self.dag.node(node) {
                Node::Task(task) => {
                    follows_one || escapes(graph, &graph.tasks[task as usize], &params, fuser)
                }
                Node::Join => follows_one,
            });
        }
        (0..graph.len() as u32).map(|task| by_node[self.dag.node_of(task) as usize]).collect()
    }

    /// Returns a native graph without the `skipped` tasks, as one batch that is fused in this way.
    /// The bodies are fused in place.
    pub(crate) fn dry_run(
        &mut self,
        skipped: &[bool],
        fusion: Fusion,
        fuser: &dyn Fuser,
    ) -> Schedule {
        let mut schedule = Schedule::clone(&self.schedule);
        for step in &mut schedule.steps {
            if matches!(step.action, Action::Task(task) if skipped[task as usize]) {
                (step.action, step.start) = (Action::Barrier, Start::Ordinary);
            }
        }
        schedule.batches.clear();
        schedule.events.truncate(schedule.events.len() - 1);
        batches::single(&mut schedule);
        batches::signal_host(&mut schedule, false);
        self.fuse_schedule(&mut schedule, Role::Whole, fusion, fuser);
        self.bodies.iter_mut().for_each(|body| body.fuse_as(Role::Body, fusion, fuser));
        schedule
    }
}

/// Returns whether the task could have effects beyond copies of its buffers: it runs the program's
/// own code, finds memory by addresses that the program has stored, or has a kernel that prints or
/// may keep state.
fn escapes(graph: &Graph, task: &Task, params: &[ScalarBytes], fuser: &dyn Fuser) -> bool {
    if let Operation::Kernel(kernel) = task.operation {
        let mut arguments = graph.arguments(task, kernel, params);
        arguments.by_ref().for_each(drop);
        let code = fuser.fusibility(&graph.kernels[kernel as usize]);
        // A fused kernel reaches its further ranges through its pointers.
        let is_fused = graph.kernels[kernel as usize].recipe().is_some();
        let needs = graph.kernels[kernel as usize].needs();
        return (arguments.next_unclaimed_access() < task.accesses.end as usize && !is_fused)
            || needs.is_some_and(|it| it.has_side_effects)
            || !code.is_some_and(|code| code.is_understood);
    }
    graph.call_of(task).is_some_and(|call| {
        call.control().is_none_or(|Control { body, .. }| {
            let params = graph.control_values(task, body, params).1;
            body.tasks.iter().any(|task| escapes(body, task, &params, fuser))
        })
    })
}
