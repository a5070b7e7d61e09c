//! Runs one task, or a part of one, on the calling thread.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::__kernel::Needs;
use crate::backend::host_memory::{bytes, bytes_mut};
use crate::backend::{Program, Work};
use crate::error::{Error, Result};
use crate::graph::{Geometry, HostCall, Operation, Part, Region, Site, Task};
use crate::panics::panic_message;

/// Does nothing once the run, or work that it waited for, has failed.
///
/// # Safety
///
/// No work that conflicts with the task, and no host access, may go on meanwhile.
pub(in crate::backend) unsafe fn run(work: &Work, task: u32) {
    work.outcome.inherit(&work.upstream);
    let task = &work.program.graph.tasks[task as usize];
    if work.outcome.has_failed() {
        return;
    }
    // SAFETY: the caller gives the same promise.
    if let Err(error) = unsafe { run_part(&work.program, task, None) } {
        work.outcome.fail(error);
    }
}

/// Without a `part` it runs the whole task. Only a `#[kernel]`, a copy and a fill have parts.
///
/// # Safety
///
/// Nothing that conflicts with the part may go on meanwhile, except other parts of the same `#[kernel]` if none of
/// them claims to be alone. Those must be disjoint, and lie in one plane if the kernel takes a `Thread` and writes a
/// view of two axes.
pub(super) unsafe fn run_part(program: &Program, task: &Task, part: Option<Part>) -> Result<()> {
    let execute = || match task.operation {
        // SAFETY: the caller gives the same promise.
        Operation::Kernel(kernel) => unsafe { launch(program, task, kernel, part) },
        Operation::Call(_) => unreachable!("the runtime does calls itself"),
        Operation::Copy | Operation::Fill => {
            let transfer = Transfer::of(program, task);
            let slabs = part.map_or(0..transfer.slabs(), |part| part.units);
            // SAFETY: the caller gives the same promise.
            unsafe { transfer.run(slabs, program.graph.scalars_of(task)) };
            None
        }
    };
    let task = || program.graph.name_of(task);
    match catch_unwind(AssertUnwindSafe(execute)) {
        Ok(None) => Ok(()),
        Ok(Some(site)) => Err(Error::KernelFailed { task: task(), problem: site.to_string() }),
        Err(payload) => {
            Err(Error::TaskPanicked { task: task(), message: panic_message(&*payload) })
        }
    }
}

/// The units of a `#[kernel]`'s launch along each axis.
pub(super) fn extent(geometry: Geometry, needs: &Needs) -> [usize; 3] {
    if needs.is_block_form { geometry.grid() } else { geometry.threads() }
}

/// Returns where a `#[kernel]` failed, if it did.
///
/// # Safety
///
/// The caller must keep the contract of [`run_part`].
unsafe fn launch(program: &Program, task: &Task, number: u32, part: Option<Part>) -> Option<Site> {
    let (graph, kernel) = (&*program.graph, &program.graph.kernels[number as usize]);
    let (geometry, needs) = (kernel.geometry_within(task.geometry), kernel.needs());
    let part = part.unwrap_or_else(|| {
        let [x, y, z] = needs.map_or([1; 3], |needs| extent(geometry, needs));
        Part { units: 0..x.saturating_mul(y).saturating_mul(z), within: [x, y], is_alone: true }
    });
    let arguments = graph.arguments(task, number, &program.params);
    // SAFETY: the program owns the memory and the caller excludes other work. A function that is written by hand has
    // no parts, and a kernel with a table, of which it borrows whole slices, is not tiled.
    let mut call = unsafe { HostCall::new(geometry, part, arguments, &program.bindings.addresses) };
    kernel.0.host.as_ref().expect("loading checked for host code")(&mut call);
    call.failure
}

/// A copy or a fill, in as few rows as possible.
pub(super) struct Transfer {
    pub from: Option<Region>,
    pub to: Region,
    /// A single row divides into slabs of so many bytes.
    pub element: usize,
}

impl Transfer {
    pub fn of(program: &Program, task: &Task) -> Self {
        let accesses = program.graph.accesses_of(task);
        if task.operation == Operation::Copy {
            let [from, to] = program.sides(accesses);
            return Self { from: Some(from), to, element: 1 };
        }
        let element = program.graph.scalars_of(task).len().max(1);
        Self { from: None, to: program.region(&accesses[0]).simplified(), element }
    }

    pub fn slabs(&self) -> usize {
        match self.to.layer_count() {
            1 => self.to.width / self.element,
            layers => layers,
        }
    }

    /// # Safety
    ///
    /// Nothing that conflicts with these slabs may go on meanwhile.
    unsafe fn run(&self, slabs: Range<usize>, pattern: &[u8]) {
        let rows = |side: Region| {
            let offset = |slab: usize| side.start + slab * self.element;
            match side.layer_count() {
                1 => Region::from(offset(slabs.start)..offset(slabs.end)).each_row(),
                _ => side.layers(slabs.clone()).each_row(),
            }
        };
        let mut sources = self.from.into_iter().flat_map(rows);
        for row in rows(self.to) {
            // SAFETY: the program owns the memory, recording refused sides that overlap, and the caller keeps
            // other work from these rows.
            unsafe {
                let to = bytes_mut(row.start as u64, row.len());
                match sources.next() {
                    Some(from) => to.copy_from_slice(bytes(from.start as u64, from.len())),
                    None => repeat(pattern, to),
                }
            }
        }
    }
}

fn repeat(pattern: &[u8], to: &mut [u8]) {
    /// The copies stop doubling here, so that their source stays in the cache.
    const LONGEST_COPY: usize = 16 << 10;
    if pattern.iter().all(|&byte| byte == pattern[0]) {
        return to.fill(pattern[0]);
    }
    to[..pattern.len()].copy_from_slice(pattern);
    let (mut done, mut source) = (pattern.len(), pattern.len());
    while done < to.len() {
        let len = source.min(to.len() - done);
        to.copy_within(..len, done);
        done += len;
        if source < LONGEST_COPY {
            source = done;
        }
    }
}
