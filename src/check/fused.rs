//! The rules that a fused batch has to keep, besides ordering its conflicts.

use super::Violation;
use crate::graph::{Graph, Operation};
use crate::plan::launches::{
    Assignment, Form, Fused, FusedKernel, Launch, TABLE_HEADER_BYTES, WorkerBlocks,
};
use crate::plan::{Batch, Lanes, Schedule, Start, Target};

pub(super) fn check(graph: &Graph, schedule: &Schedule, target: &Target) -> Result<(), Violation> {
    for (number, batch) in schedule.batches.iter().enumerate() {
        let Some(fused) = &batch.fused else { continue };
        check_batch(graph, schedule, batch, fused, target)
            .map_err(|problem| Violation::IllegalBatch { batch: number, problem })?;
    }
    Ok(())
}

fn require(holds: bool, problem: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(problem) }
}

fn check_batch(
    graph: &Graph,
    schedule: &Schedule,
    batch: &Batch,
    fused: &Fused,
    target: &Target,
) -> Result<(), &'static str> {
    let assignments = fused.launches.iter().flat_map(|launch| fused.assignments_of(launch));
    let mut tasks =
        [Vec::from_iter(assignments.map(|it| it.task)), schedule.tasks_of(batch).collect()];
    tasks.iter_mut().for_each(|tasks| tasks.sort_unstable());
    require(tasks[0] == tasks[1], "does not launch each of its tasks once")?;

    let is_kernel = |launch: &Launch| {
        let first = fused.assignments_of(launch).first();
        launch.kernel.is_some()
            || first.is_some_and(|it| {
                matches!(graph.tasks[it.task as usize].operation, Operation::Kernel(_))
            })
    };
    for (number, launch) in (0..).zip(&fused.launches) {
        let parents = fused.order.parents(number);
        require(parents.iter().all(|&it| it < number), "has a launch that waits for a later one")?;
        let follows_kernel = !parents.is_empty()
            && parents.iter().all(|&it| is_kernel(&fused.launches[it as usize]));
        let mut tasks =
            fused.assignments_of(launch).iter().map(|it| &graph.tasks[it.task as usize]);
        require(
            !tasks.any(|it| graph.uses_variable(it))
                || (launch.kernel, launch.start) == (None, Start::Ordinary),
            "fuses or launches early a task that uses a variable",
        )?;
        let can_be_early = target.lanes == Lanes::NativeGraph
            && target.pdl.is_some()
            && is_kernel(launch)
            && follows_kernel;
        require(
            launch.start == Start::Ordinary || can_be_early,
            "launches early a step that is not a kernel after just kernels",
        )?;
        match fused.kernel_of(launch) {
            None => require(
                launch.assignments.len() <= 1,
                "has tasks that share no kernel in one launch",
            ),
            Some(kernel) => check_launch(graph, launch, fused.assignments_of(launch), kernel),
        }?;
    }
    Ok(())
}

fn check_launch(
    graph: &Graph,
    launch: &Launch,
    assignments: &[Assignment],
    kernel: &FusedKernel,
) -> Result<(), &'static str> {
    for task in assignments.iter().map(|it| &graph.tasks[it.task as usize]) {
        let is_member = kernel.members.iter().any(|member| match task.operation {
            Operation::Kernel(kernel) => {
                (Some(kernel), task.geometry.block) == (member.kernel, member.block)
            }
            Operation::Copy | Operation::Fill => {
                member.kernel.is_none()
                    && graph.accesses_of(task).iter().all(|it| !it.region().has_gaps())
            }
            Operation::Call(_) => false,
        });
        require(is_member, "has a task in a fused kernel that does not contain it")?;
    }
    let rows = assignments.iter().map(|it| u32::from(it.row));
    let rows = [TABLE_HEADER_BYTES - 1].into_iter().chain(rows).chain([launch.rows_end]);
    let mut table_end = launch.rows_end;
    match kernel.form {
        Form::Horizontal => require(
            kernel.members.iter().all(|member| member.block == kernel.members[0].block),
            "has blocks of different shapes in one horizontal fusion",
        )?,
        Form::Persistent(workers) => {
            let fits = kernel.members.iter().all(|member| member.threads() <= workers.threads);
            require(
                fits && assignments_fit(assignments, workers),
                "has a persistent kernel that its workers cannot run",
            )?;
            let rounds = assignments.last().map_or(0, |it| u32::from(it.round) + 1);
            table_end += 2 * (rounds + 1) * workers.blocks * workers.per_block;
        }
    }
    let is_laid_out = rows.is_sorted_by(|a, b| a < b) && table_end <= kernel.table_bytes;
    require(is_laid_out, "has a table that does not hold its rows")
}

/// Returns whether each task has workers to itself, in a round that is not shared with another stage.
fn assignments_fit(assignments: &[Assignment], workers: WorkerBlocks) -> bool {
    let end = |it: &Assignment| u32::from(it.first_worker) + u32::from(it.workers);
    let follows = |it: &Assignment, next: &Assignment| match next.round.checked_sub(it.round) {
        Some(0) => next.stage == it.stage && end(it) <= next.first_worker.into(),
        Some(1) => next.stage >= it.stage,
        _ => false,
    };
    assignments.iter().all(|it| it.workers > 0 && end(it) <= workers.blocks * workers.per_block)
        && assignments.is_sorted_by(follows)
}
