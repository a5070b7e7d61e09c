//! Applies programmatic dependent launch (PDL), with which a kernel is launched before its
//! predecessors have ended and waits for them by itself.

use super::start::pays_at_forks;
use super::{Action, CanWait, Schedule};
use crate::graph::{Graph, Operation, Task};

/// Marks the kernels that follow only kernels of their batch. Only a native graph can do that where work forks or joins.
///
/// `can_wait` has an entry for each kernel. `parallelism` is how many tasks run at once on average.
pub(super) fn mark(
    schedule: &mut Schedule,
    (graph, is_native): (&Graph, bool),
    resident_threads: f32,
    can_wait: &[Option<CanWait>],
    parallelism: f32,
) {
    // A lane that ends in a kernel has that kernel's batch here, and whether it signals. So has a kernel's event.
    let (mut tails, mut signallers) =
        (vec![None; schedule.lanes.len()], vec![None; schedule.events.len()]);
    let (mut batch, has_variables) = (0, graph.has_variables());
    for index in 0..schedule.steps.len() {
        batch += usize::from(index == schedule.batches[batch].steps.end);
        let step = &schedule.steps[index];
        let (kernel, waits) = (kernel_of(graph, step.action), schedule.waits_of(step));
        let own = kernel.map(|_| (batch, step.signal.is_some()));
        let tail = tails[step.lane as usize].replace(own);
        step.signal.iter().for_each(|event| signallers[event.index()] = own);
        let count = tail.iter().len() + waits.len();
        let mut parents =
            tail.into_iter().chain(waits.iter().map(|event| signallers[event.index()]));
        let is_link = waits.is_empty() && tail == Some(Some((batch, false)));
        if let Some((kernel, task)) = kernel
            && let Some(code) = can_wait[kernel as usize]
            && (is_link || is_native && pays_at_forks(count, parallelism))
            && parents.all(|parent| parent.is_some_and(|it| it.0 == batch))
            && !(has_variables && graph.uses_variable(task))
        {
            let share = task.geometry.thread_count() / resident_threads;
            schedule.steps[index].start = code.start(share, parallelism);
        }
    }
}

fn kernel_of(graph: &Graph, action: Action) -> Option<(u32, &Task)> {
    let Action::Task(task) = action else { return None };
    let task = &graph.tasks[task as usize];
    let Operation::Kernel(kernel) = task.operation else { return None };
    Some((kernel, task))
}
