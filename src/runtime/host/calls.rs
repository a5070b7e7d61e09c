//! The host's part of a run: its host tasks, and the library tasks and loops that the device leaves to it.

use std::sync::Arc;

use super::Calls;
use crate::backend::{Memory, Program, Work, host_memory};
use crate::error::{Error, Result};
use crate::graph::{
    Access, Call, Control, HostArg, HostTask, LibraryTask, Loans, LoopEnd, LoopReport, Place,
    RawView, Region, Task,
};
use crate::runtime::device::guarded;
use crate::runtime::memory::Allocator;
use crate::runtime::replay::run_iteration;
use crate::runtime::submit::Dispatcher;

pub(crate) struct HostCalls {
    pub dispatcher: Arc<Dispatcher>,
    pub allocator: Arc<Allocator>,
}

impl Calls for HostCalls {
    unsafe fn call(&self, work: &Arc<Work>, number: u32) -> Result<()> {
        let program = &*work.program;
        work.outcome.inherit(&work.upstream);
        let task = &program.graph.tasks[number as usize];
        // SAFETY: the caller gives the same promise.
        let result = unsafe {
            match program.graph.call_of(task).filter(|_| !work.outcome.has_failed()) {
                Some(Call::Host(host_task)) => self.call_host_task(program, task, host_task),
                Some(Call::Library(library_task)) => self.call_library(program, task, library_task),
                Some(Call::Control(control)) => self.drive(work, number, control),
                None => Ok(()),
            }
        };
        match result {
            Err(fault @ Error::DeviceFault { .. })
                if self.dispatcher.tracker.lock().lost_track.is_none() =>
            {
                Err(fault)
            }
            Err(error) => {
                work.outcome.fail(error);
                self.dispatcher.tracker.lock().lost_track.clone().map_or(Ok(()), Err)
            }
            Ok(()) => Ok(()),
        }
    }
}

impl HostCalls {
    /// # Safety
    ///
    /// The caller must keep the contract of [`Calls::call`].
    unsafe fn call_host_task(
        &self,
        program: &Program,
        task: &Task,
        host_task: &HostTask,
    ) -> Result<()> {
        let accesses = program.graph.accesses_of(task);
        // SAFETY: the caller keeps other work from the task's ranges.
        let staged = accesses.iter().map(|access| unsafe { self.stage(program, access) });
        let staged = staged.collect::<Result<Vec<_>>>()?;
        let lend = |(access, copy): (&Access, &Option<Memory>)| {
            let region = program.region(access);
            let region = copy.as_ref().map_or(region, |copy| packed(region, copy.address));
            let (address, len) = (region.start as u64, region.width);
            // SAFETY: it is a copy or memory that the host reaches, the caller keeps other work from it,
            // and recording refused arguments that alias.
            unsafe {
                match access.writes() {
                    writes if access.is_view() => HostArg::View(RawView::new(region, writes)),
                    true => HostArg::Write(host_memory::bytes_mut(address, len)),
                    false => HostArg::Read(host_memory::bytes(address, len)),
                }
            }
        };
        let slices = Vec::from_iter(accesses.iter().zip(&staged).map(lend)).into_iter();
        let scalars = program.graph.scalars_with(task, &program.params);
        let mut loans = Loans { slices, scalars: &scalars };
        guarded(self.dispatcher.driver.id, move || host_task.function.lock()(&mut loans))
            .map_err(|error| error.of(program.graph.name_of(task)))?;
        for (access, copy) in accesses.iter().zip(&staged).filter(|(access, _)| access.writes()) {
            if let Some(copy) = copy {
                // SAFETY: the closure has given the copy back, and the range is still the task's.
                unsafe {
                    self.store(program, access, host_memory::bytes(copy.address, copy.bytes))
                }?;
            }
        }
        Ok(())
    }

    /// A copy of the range, unless the host can use it where it is.
    ///
    /// # Safety
    ///
    /// Nothing may write the range meanwhile.
    unsafe fn stage(&self, program: &Program, access: &Access) -> Result<Option<Memory>> {
        if self.is_in_reach(program, access) {
            return Ok(None);
        }
        let (storage, bytes) =
            (&program.graph.buffers[access.buffer as usize], access.region().bytes());
        let copy = host_memory::allocate(bytes).ok_or_else(|| Error::OutOfMemory {
            buffer: storage.name(),
            bytes: bytes as u128,
            device: "host".to_owned(),
        })?;
        // SAFETY: the copy is new, and the caller vouches for the range.
        unsafe { self.load(program, access, host_memory::bytes_mut(copy.address, bytes)) }?;
        Ok(Some(copy))
    }

    /// # Safety
    ///
    /// The caller must keep the contract of [`Calls::call`].
    unsafe fn call_library(
        &self,
        program: &Program,
        task: &Task,
        library_task: &LibraryTask,
    ) -> Result<()> {
        let ranges = program.graph.library_ranges(task, &program.bindings.addresses);
        let libraries = self.dispatcher.driver.libraries()?;
        // SAFETY: the ranges are the task's, and the caller keeps other work from them.
        unsafe { libraries.run(library_task, &ranges) }?
            .map_err(|error| error.of(program.graph.name_of(task)))
    }

    /// Runs iterations of the body for as long as the flag and the cap allow.
    ///
    /// # Safety
    ///
    /// The caller must keep the contract of [`Calls::call`].
    unsafe fn drive(&self, work: &Arc<Work>, number: u32, control: &Control) -> Result<()> {
        let (program, mut iterations) = (&*work.program, 0);
        let (task, body) = (&program.graph.tasks[number as usize], program.body(number));
        let [flag, report, ..] = program.graph.accesses_of(task) else {
            unreachable!("a loop has a flag and a report")
        };
        let end = loop {
            let mut value = [0; size_of::<u32>()];
            // SAFETY: the flag is the task's, and no iteration is under way.
            unsafe { self.load(program, flag, &mut value) }?;
            if (value == [0; 4]) != control.kind.is_negated() {
                break LoopEnd::Flag;
            } else if iterations == body.max_iterations {
                break LoopEnd::Cap;
            }
            // SAFETY: the task's accesses hold all of the body's.
            unsafe { run_iteration(&self.dispatcher, body, work) }?;
            iterations += 1;
        };
        // SAFETY: the report is the task's.
        unsafe {
            self.store(program, report, bytemuck::bytes_of(&LoopReport::new(iterations, end)))
        }
    }

    fn is_in_reach(&self, program: &Program, access: &Access) -> bool {
        self.dispatcher.driver.info().has_host_memory
            || program.graph.buffers[access.buffer as usize].description.place == Place::Pinned
    }

    /// # Safety
    ///
    /// `to` must be as long as the range, and nothing may write the range meanwhile.
    unsafe fn load(&self, program: &Program, access: &Access, to: &mut [u8]) -> Result<()> {
        let place = program.graph.buffers[access.buffer as usize].description.place;
        let region = program.region(access).simplified();
        region.each_row().zip(to.chunks_mut(region.width.max(1))).try_for_each(|(row, to)| {
            // SAFETY: the program keeps the memory, and the caller vouches for the rest.
            unsafe { self.allocator.read(place, row.start as u64, to) }
        })
    }

    /// # Safety
    ///
    /// `from` must be as long as the range, and nothing else may use the range meanwhile.
    unsafe fn store(&self, program: &Program, access: &Access, from: &[u8]) -> Result<()> {
        let place = program.graph.buffers[access.buffer as usize].description.place;
        let region = program.region(access).simplified();
        region.each_row().zip(from.chunks(region.width.max(1))).try_for_each(|(row, from)| {
            // SAFETY: the program keeps the memory, and the caller vouches for the rest.
            unsafe { self.allocator.write(place, from, row.start as u64) }
        })
    }
}

/// A region of the same shape at `address`, without gaps.
fn packed(region: Region, address: u64) -> Region {
    let (row_pitch, plane_pitch) = (region.width, region.width * region.rows);
    Region { start: address as usize, row_pitch, plane_pitch, ..region }
}
