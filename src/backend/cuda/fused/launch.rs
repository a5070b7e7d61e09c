//! One launch of a fused kernel: its table, kept so that a patch rewrites only the rows that change.

use std::sync::Arc;

use super::module::FusedCode;
use crate::backend::cuda::launch::kernel_call;
use crate::backend::cuda::sys;
use crate::backend::{Argument, Program};
use crate::error::Result;
use crate::graph::{Geometry, Task};
use crate::plan::Start;
use crate::plan::launches::{
    Assignment, Form, Fused, FusedKernel, Launch, Member, WorkerBlocks, size_of_launch,
};
use crate::ptx::fusion::table::{self, Header, Iterations, Row};

pub(crate) struct FusedLaunch {
    fused: Arc<Fused>,
    number: usize,
    table: Vec<u8>,
}

impl FusedLaunch {
    /// The launch with this number must have a fused kernel.
    pub fn new(program: &Program, fused: &Arc<Fused>, number: u32) -> Self {
        let mut this = Self { fused: fused.clone(), number: number as usize, table: Vec::new() };
        let (launch, kernel, _) = parts(fused, this.number);
        let assignments = fused.assignments_of(launch);
        this.table.resize(kernel.table_bytes as usize, 0);
        let spacing = match kernel.form {
            Form::Horizontal => {
                (launch.rows_end - u32::from(assignments[0].row)) / assignments.len() as u32
            }
            Form::Persistent(workers) => {
                let items = table::items(assignments, workers);
                put(&mut this.table, launch.rows_end as usize, bytemuck::cast_slice(&items));
                launch.rows_end
            }
        };
        let releases = (launch.start == Start::EarlyAndRelease).into();
        *this.header() = bytemuck::cast(Header { releases, spacing, ..Header::default() });
        assignments.iter().for_each(|assignment| this.write_row(program, assignment));
        this
    }

    fn header(&mut self) -> &mut [u8; size_of::<Header>()] {
        self.table.first_chunk_mut().expect("a table has a header")
    }

    /// Makes a persistent kernel run the iterations of a loop or branch.
    pub fn set_iterations(&mut self, iterations: Iterations) {
        let header = self.header();
        *header = bytemuck::cast(Header { iterations, ..bytemuck::cast(*header) });
    }

    /// Gives a task its size and arguments in `program`.
    pub fn write_row(&mut self, program: &Program, assignment: &Assignment) {
        let (_, kernel, FusedCode { module, numbers }) = parts(&self.fused, self.number);
        let task = &program.graph.tasks[assignment.task as usize];
        let member = Member::of(&program.graph, task)
            .and_then(|member| kernel.members.binary_search(&member).ok());
        let member = member.expect("a plan serves only tasks that its kernels contain");
        let [width, height, depth] = size_of_launch(&program.graph, task).grid;
        let row = Row {
            member: numbers[member] as u16,
            first_worker: assignment.first_worker,
            workers: assignment.workers,
            blocks: width * height * depth,
            width,
            height: height as u16,
            depth: depth as u16,
        };
        put(&mut self.table, assignment.row.into(), bytemuck::bytes_of(&row));
        let arguments = &mut self.table[usize::from(assignment.row) + size_of::<Row>()..];
        let Some(own_kernel) = kernel.members[member].kernel else {
            return put(arguments, 0, bytemuck::bytes_of(&transfer_arguments(program, task)));
        };
        let mut offsets = module.offsets[numbers[member]].iter();
        let passed = program.pass_arguments(assignment.task, own_kernel, |argument| {
            let offset = *offsets.next().expect("loading has counted the parameters") as usize;
            match argument {
                Argument::Scalar(bytes) => put(arguments, offset, bytes),
                Argument::Word(word) => put(arguments, offset, &word.to_ne_bytes()),
                Argument::Null => put(arguments, offset, &[0; size_of::<u64>()]),
            }
            Ok(())
        });
        passed.expect("the closure does not fail");
    }

    /// Hands the launch to `driver`, for whose call the pointers are valid. A refusal names the first task.
    pub fn translate<T>(
        &mut self,
        program: &Program,
        driver: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> Result<T>,
    ) -> Result<T> {
        let (launch, kernel, FusedCode { module, .. }) = parts(&self.fused, self.number);
        let assignments = self.fused.assignments_of(launch);
        let tasks =
            assignments.iter().map(|assignment| &program.graph.tasks[assignment.task as usize]);
        let per_worker =
            tasks.clone().map(|task| self.fused.shared_bytes_of(task)).fold(0, u32::max);
        let units = per_worker / WorkerBlocks::SHARED_ALIGNMENT;
        put(&mut self.table, table::SHARED_UNITS, &units.to_ne_bytes());
        let (grid, block) = match kernel.form {
            Form::Horizontal => {
                let widest = tasks
                    .map(|task| size_of_launch(&program.graph, task).block_count())
                    .fold(0, u64::max);
                ([widest as u32, assignments.len() as u32, 1], kernel.members[0].block)
            }
            Form::Persistent(workers) => {
                ([workers.blocks, 1, 1], [workers.per_block * workers.threads, 1, 1])
            }
        };
        let geometry =
            Geometry { grid, block, shared_bytes: per_worker * kernel.form.workers_per_block() };
        driver(&kernel_call(module.function.0, geometry, &mut [self.table.as_ptr().cast()]))
            .map_err(|error| program.blame(assignments[0].task, error))
    }
}

/// Returns the parameters of `transfer.ptx` for a fill or a copy.
fn transfer_arguments(program: &Program, task: &Task) -> [u64; 4] {
    let (to, from) = program.graph.accesses_of(task).split_last().expect("it has a destination");
    let mut pattern = program.graph.scalars_of(task).iter().cycle();
    let pattern = u64::from_ne_bytes(std::array::from_fn(|_| pattern.next().copied().unwrap_or(0)));
    [
        from.first().map_or(0, |it| program.address(it)),
        program.address(to),
        to.range().len() as u64,
        pattern,
    ]
}

fn parts(fused: &Fused, number: usize) -> (&Launch, &FusedKernel, &FusedCode) {
    let launch = &fused.launches[number];
    let kernel = launch.kernel.expect("the launch is fused") as usize;
    let code = fused.code[kernel].downcast_ref().expect("this back end has loaded it");
    (launch, &fused.kernels[kernel], code)
}

#[inline]
fn put(table: &mut [u8], offset: usize, bytes: &[u8]) {
    table[offset..][..bytes.len()].copy_from_slice(bytes);
}
