//! Puts a list of commands on a stream.

use std::sync::Arc;

use parking_lot::Mutex;

use super::task::{COOPERATIVE, Call, Translator};
use crate::backend::cuda::driver::{Current, Event, Stream, call};
use crate::backend::cuda::fused::FusedLaunch;
use crate::backend::cuda::graph::{LinearGraphs, NativeGraph, Site, linear_length_at};
use crate::backend::cuda::sys;
use crate::backend::{Command, Program};
use crate::error::{Error, Result};
use crate::graph::Operation;
use crate::plan::Start;
use crate::plan::launches::Fused;

pub(crate) struct Lane {
    pub stream: Stream,
    pub linear_graphs: Mutex<LinearGraphs>,
}

struct List<'a> {
    translator: &'a Translator,
    current: Current<'a>,
    lane: &'a Lane,
    program: &'a Program,
}

impl Translator {
    /// # Safety
    ///
    /// The caller must keep the contract of `Backend::submit`.
    pub(crate) unsafe fn submit_list(
        &self,
        lane: &Lane,
        commands: &[Command],
        program: &Program,
    ) -> Result<()> {
        let list = List { translator: self, current: self.context.enter()?, lane, program };
        let mut rest = commands;
        while let Some(first) = rest.first() {
            let length = linear_length_at(program, rest);
            // SAFETY: the caller vouches for the commands, and they go out in their order.
            unsafe {
                length
                    .map_or_else(|| list.submit(first), |it| list.launch_linear_graph(&rest[..it]))
            }?;
            rest = &rest[length.unwrap_or(1)..];
        }
        Ok(())
    }
}

/// Each method's caller must promise what `Backend::submit` is promised.
impl List<'_> {
    fn stream(&self) -> sys::CUstream {
        self.lane.stream.raw.0
    }

    unsafe fn submit(&self, command: &Command) -> Result<()> {
        let (current, stream) = (&self.current, self.stream());
        // SAFETY: the handles are alive, and the caller vouches for the order and the memory.
        unsafe {
            match command {
                Command::Wait(event) => {
                    call!(current, cuStreamWaitEvent(stream, event.get::<Event>().raw.0, 0))
                }
                Command::Task(task) => self.launch(*task),
                Command::Fused(fused, launch) => self.launch_fused(fused, *launch),
                Command::Timed(task, [start, end]) => {
                    start.get::<Event>().record(current, stream)?;
                    self.launch(*task)?;
                    end.get::<Event>().record(current, stream)
                }
                Command::Barrier | Command::Reset(_) => Ok(()),
                Command::Store(address, value) => {
                    call!(current, cuStreamWriteValue32_v2(stream, *address, *value, 0))
                }
                Command::Recorded(graph) => {
                    graph.get::<Mutex<NativeGraph>>().lock().launch(current, stream)
                }
                Command::TimedGraph(graph, stamps) => {
                    let mut graph = graph.get::<Mutex<NativeGraph>>().lock();
                    graph.set_stamps(current, stamps)?;
                    graph.launch(current, stream)
                }
                Command::Signal(event) | Command::Complete(event) => {
                    event.get::<Event>().record(current, stream)
                }
            }
        }
    }

    unsafe fn launch(&self, task: u32) -> Result<()> {
        let (current, stream) = (&self.current, self.stream());
        if let Operation::Call(_) = self.program.graph.tasks[task as usize].operation {
            let mut graph = NativeGraph::of_task(self.translator, self.program, task)?;
            // SAFETY: it runs just this task, for which the caller vouches.
            return unsafe { graph.launch(current, stream) };
        }
        // SAFETY: the caller vouches for the memory. The driver copies the arguments, whose number
        // and sizes were checked when the kernel was loaded.
        self.translator.translate(self.program, task, Start::Ordinary, |task| unsafe {
            match task {
                Call::Kernel(kernel) => self.launch_kernel(kernel, false),
                Call::Cooperative(kernel) => self.launch_kernel(kernel, true),
                Call::Copy(copy) => call!(
                    current,
                    cuMemcpyAsync(copy.dstDevice, copy.srcDevice, copy.WidthInBytes, stream)
                ),
            }
        })
    }

    unsafe fn launch_fused(&self, fused: &Arc<Fused>, number: u32) -> Result<()> {
        let mut launch = FusedLaunch::new(self.program, fused, number);
        // SAFETY: the caller vouches for the tasks, and their assignments are in an order that they can run
        // in.
        unsafe {
            match launch.translate(self.program, |kernel| self.launch_kernel(kernel, false)) {
                Err(error @ Error::Driver { .. }) => {
                    tracing::warn!(%error, "a fused launch was refused, so its tasks go one by one");
                    let assignments = fused.assignments_of(&fused.launches[number as usize]);
                    assignments.iter().try_for_each(|assignment| self.launch(assignment.task))
                }
                result => result,
            }
        }
    }

    unsafe fn launch_kernel(
        &self,
        k: &sys::CUDA_KERNEL_NODE_PARAMS,
        is_cooperative: bool,
    ) -> Result<()> {
        let mut attribute =
            sys::CUlaunchAttribute { id: sys::CU_LAUNCH_ATTRIBUTE_COOPERATIVE, value: COOPERATIVE };
        let launch = sys::CUlaunchConfig {
            gridDimX: k.gridDimX,
            gridDimY: k.gridDimY,
            gridDimZ: k.gridDimZ,
            blockDimX: k.blockDimX,
            blockDimY: k.blockDimY,
            blockDimZ: k.blockDimZ,
            sharedMemBytes: k.sharedMemBytes,
            hStream: self.stream(),
            attrs: &mut attribute,
            numAttrs: is_cooperative.into(),
        };
        // SAFETY: the caller vouches for the memory and the arguments, which the driver copies.
        unsafe { call!(self.current, cuLaunchKernelEx(&launch, k.func, k.kernelParams, k.extra)) }
    }

    unsafe fn launch_linear_graph(&self, commands: &[Command]) -> Result<()> {
        let site =
            Site { translator: self.translator, current: &self.current, program: self.program };
        match self.lane.linear_graphs.lock().graph_of(site, commands) {
            // SAFETY: every node now runs one of these commands, for which the caller vouches.
            Ok(graph) => unsafe { graph.launch(&self.current, self.stream()) },
            Err(error @ Error::Driver { .. }) => {
                tracing::warn!(%error, "these kernels cannot form a graph, and are launched one by one");
                // SAFETY: the caller vouches for the commands.
                commands.iter().try_for_each(|command| unsafe { self.submit(command) })
            }
            Err(error) => Err(error),
        }
    }
}
