//! Turns groups into an ordered graph of launches, and gives each task its assignment.

use rustc_hash::FxHashMap;

use super::groups::{Group, Groups};
use super::planner::Planner;
use super::{
    Assignment, Form, Fused, FusedKernel, Launch, TABLE_HEADER_BYTES, WorkerBlocks, size_of_launch,
};
use crate::graph::{Geometry, Node, Operation, Task};
use crate::plan::start::pays_at_forks;
use crate::plan::{CanWait, Start, reduce};

/// How far an update may grow a task's blocks before the plan's choice is in doubt.
const GROWTH: u64 = 4;
const MIN_HORIZONTAL_BLOCKS: u64 = 64;

impl Planner<'_> {
    pub(super) fn launches(&self, Groups { groups, by_node }: Groups) -> Fused {
        let is_join =
            |group: &Group| group.form.is_none() && self.task_at(group.nodes[0]).is_none();
        let mut sorted = Vec::from_iter(0..groups.len());
        // A join has the level of its last parent, which may be an earlier join.
        sorted.sort_by_key(|&number| {
            let first = groups[number].nodes[0];
            (self.levels[first as usize], is_join(&groups[number]), first)
        });

        let mut fused = Fused {
            assignments: Vec::with_capacity(by_node.len()),
            static_shared_bytes: self.facts.code.iter().map(|it| it.static_shared_bytes).collect(),
            max_shared_bytes: self.facts.hardware.shared_bytes_per_block,
            ..Fused::default()
        };
        let (mut launch_by_group, mut parents) = (vec![0; groups.len()], Vec::new());
        let mut kernels = FxHashMap::default();
        for number in sorted {
            let group = &groups[number];
            parents.clear();
            for &node in &group.nodes {
                for other in self.dag.parents(node).iter().map(|&it| by_node[it as usize] as usize)
                {
                    if other != number && parents.last() != Some(&launch_by_group[other]) {
                        parents.push(launch_by_group[other]);
                    }
                }
            }
            parents.sort_unstable();
            parents.dedup();
            if let (true, &[only]) = (is_join(group), &parents[..]) {
                launch_by_group[number] = only;
                continue;
            }
            let launch = fused.launches.len() as u32;
            let node = if is_join(group) { Node::Join } else { Node::Task(launch) };
            launch_by_group[number] = fused.order.push(node, &parents);
            let kernel = group.form.map(|(form, pool)| {
                *kernels.entry((form, pool)).or_insert_with(|| {
                    fused.kernels.push(FusedKernel { form, members: Vec::new(), table_bytes: 0 });
                    fused.kernels.len() as u32 - 1
                })
            });
            self.push_launch(&mut fused, group, kernel);
        }
        fused.by_task = Vec::from_iter(0..fused.assignments.len() as u32);
        fused.by_task.sort_by_key(|&it| fused.assignments[it as usize].task);
        if let Some(reduced) = reduce::reduce(&fused.order) {
            fused.order = reduced;
        }
        if self.facts.has_pdl {
            self.mark_pdl(&mut fused);
        }
        fused.runs_iterations = !self.facts.hardware.has_watchdog
            && matches!(&fused.launches[..], [only] if matches!(fused.form_of(only), Some(Form::Persistent(_))));
        fused
    }

    fn push_launch(&self, fused: &mut Fused, group: &Group, kernel: Option<u32>) {
        let (first, number) = (fused.assignments.len(), fused.launches.len() as u32);
        let (mut level, mut stage) = (self.levels[group.nodes[0] as usize], 0);
        for &node in &group.nodes {
            let Some(task) = self.task_at(node) else { continue };
            let own = self.levels[node as usize];
            stage += u16::from(std::mem::replace(&mut level, own) != own);
            fused.assignments.push(Assignment {
                task,
                launch: number,
                stage,
                ..Assignment::default()
            });
        }
        let mut launch = Launch {
            assignments: first as u32..fused.assignments.len() as u32,
            kernel,
            start: Start::Ordinary,
            rows_end: 0,
            max_blocks: u32::MAX,
        };
        if let Some(kernel) = kernel {
            let kernel = &mut fused.kernels[kernel as usize];
            self.lay_out(group, &mut launch, &mut fused.assignments[first..], kernel);
        }
        fused.launches.push(launch);
    }

    /// Gives the assignments their rows, and the kernel the members and the table that they need.
    fn lay_out(
        &self,
        group: &Group,
        launch: &mut Launch,
        assignments: &mut [Assignment],
        kernel: &mut FusedKernel,
    ) {
        let fits = || group.nodes.iter().filter_map(|&node| self.fits[node as usize].as_ref());
        let longest = fits().map(|fit| fit.row_bytes).fold(0, u32::max);
        let (mut widest, mut latest) = (0, None);
        launch.rows_end = TABLE_HEADER_BYTES;
        for (it, fit) in assignments.iter_mut().zip(fits()) {
            if latest.replace(fit.member) != Some(fit.member)
                && let Err(place) = kernel.members.binary_search(&fit.member)
            {
                kernel.members.insert(place, fit.member);
            }
            (it.row, widest) = (launch.rows_end as u16, widest.max(fit.blocks));
            launch.rows_end +=
                if kernel.form == Form::Horizontal { longest } else { fit.row_bytes };
        }
        let (max_blocks, items) = match kernel.form {
            Form::Horizontal => ((GROWTH * widest).max(MIN_HORIZONTAL_BLOCKS), 0),
            Form::Persistent(workers) => {
                (GROWTH * widest, (self.deal(assignments, workers) + 1) * workers.count())
            }
        };
        launch.max_blocks = max_blocks as u32;
        let needed = launch.rows_end + items * size_of::<u16>() as u32;
        kernel.table_bytes = kernel.table_bytes.max(self.table_bytes(needed));
    }

    /// Deals the tasks of each stage out to the workers. Returns the number of rounds.
    fn deal(&self, assignments: &mut [Assignment], workers: WorkerBlocks) -> u32 {
        let (mut round, mut taken, mut stage) = (0, 0, 0);
        for it in assignments {
            let wanted = self.size_in(it).block_count().min(workers.count().into()) as u32;
            if it.stage != stage || taken + wanted > workers.count() {
                (round, taken, stage) = (round + 1, 0, it.stage);
            }
            (it.round, it.first_worker, it.workers) = (round, taken as u8, wanted as u8);
            taken += wanted;
        }
        u32::from(round) + 1
    }

    #[inline]
    pub(super) fn task_in(&self, assignment: &Assignment) -> &Task {
        &self.facts.graph.tasks[assignment.task as usize]
    }

    #[inline]
    pub(super) fn size_in(&self, assignment: &Assignment) -> Geometry {
        size_of_launch(self.facts.graph, self.task_in(assignment))
    }

    /// Applies the rule for single kernels, with a fused launch as one.
    fn mark_pdl(&self, fused: &mut Fused) {
        let (graph, children) = (self.facts.graph, fused.order.child_counts());
        let depth = fused.order.task_levels().into_iter().fold(1, u32::max);
        let (parallelism, has_variables) =
            (fused.launch_count() as f32 / depth as f32, graph.has_variables());
        for number in 0..fused.launches.len() {
            let lone_kernel = |launch: &Launch| {
                let task = self.task_in(fused.assignments_of(launch).first()?);
                if let Operation::Kernel(kernel) = task.operation {
                    Some((kernel, task))
                } else {
                    None
                }
            };
            let is_kernel = |&parent: &u32| {
                let launch = &fused.launches[parent as usize];
                launch.kernel.is_some() || lone_kernel(launch).is_some()
            };
            let (launch, parents) = (&fused.launches[number], fused.order.parents(number as u32));
            let is_link = matches!(*parents, [parent] if children[parent as usize] == 1);
            if !((is_link || pays_at_forks(parents.len(), parallelism))
                && parents.iter().all(is_kernel))
            {
                continue;
            }
            let threads = match fused.form_of(launch) {
                Some(Form::Persistent(workers)) => (workers.count() * workers.threads) as f32,
                _ => fused
                    .assignments_of(launch)
                    .iter()
                    .map(|it| self.size_in(it).thread_count())
                    .sum(),
            };
            let share = threads / self.facts.resident_threads;
            fused.launches[number].start = match fused.kernel_of(launch) {
                Some(kernel) => {
                    let registers = kernel
                        .members
                        .iter()
                        .map(|it| self.facts.code_of(it).registers)
                        .fold(0, u32::max);
                    let releases = CanWait { registers }.leaves_room(share, parallelism);
                    if releases { Start::EarlyAndRelease } else { Start::Early }
                }
                None => lone_kernel(launch)
                    .filter(|(_, task)| !(has_variables && graph.uses_variable(task)))
                    .and_then(|(kernel, _)| self.facts.code[kernel as usize].can_wait)
                    .map_or(Start::Ordinary, |it| it.start(share, parallelism)),
            };
        }
    }
}
