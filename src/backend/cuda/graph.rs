//! A schedule as a CUDA graph: a node for each step, an edge for each wait and each step of a lane.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys;

use super::Cuda;
use super::context::{Context, Current, Raw, call};
use super::event::Event;
use super::task::Call;
use crate::backend::{EventKind, Handle, Program};
use crate::error::Result;
use crate::plan::{Action, Schedule, Start};

type Node = Raw<sys::CUgraphNode_st>;

pub(super) struct NativeGraph {
    context: Arc<Context>,
    /// Kept because patches name its nodes.
    template: Raw<sys::CUgraph_st>,
    /// Null until the template is complete.
    executable: Raw<sys::CUgraphExec_st>,
    /// By task, or for a line by position.
    nodes: Vec<(Node, Start)>,
    /// By task, the nodes that record its start and its end. Empty unless the graph is timed.
    stamp_nodes: Vec<[Node; 2]>,
    /// What the template's nodes record, and by task what the executable's have been given since.
    placeholder: Option<Event>,
    stamps: Vec<[Option<Handle>; 2]>,
}

impl NativeGraph {
    fn empty(context: &Arc<Context>, current: &Current<'_>, tasks: usize) -> Result<Self> {
        let mut template = ptr::null_mut();
        // SAFETY: the call writes only to `template`.
        unsafe { call!(current, cuGraphCreate(&mut template, 0)) }?;
        Ok(Self {
            context: context.clone(),
            template: Raw(template),
            executable: Raw(ptr::null_mut()),
            nodes: vec![(Raw(ptr::null_mut()), Start::Ordinary); tasks],
            stamp_nodes: Vec::new(),
            placeholder: None,
            stamps: Vec::new(),
        })
    }

    fn instantiate(mut self, current: &Current<'_>) -> Result<Self> {
        // SAFETY: the template is alive, and the call writes only the executable's handle.
        unsafe {
            call!(current, cuGraphInstantiateWithFlags(&mut self.executable.0, self.template.0, 0))
        }?;
        Ok(self)
    }

    /// The tasks, one after another.
    pub fn line(cuda: &Cuda, program: &Program, tasks: &[u32]) -> Result<Self> {
        let current = cuda.context.enter()?;
        let mut graph = Self::empty(&cuda.context, &current, tasks.len())?;
        let mut previous = None;
        for (position, &task) in tasks.iter().enumerate() {
            let node = graph.add_node(
                cuda,
                &current,
                program,
                Action::Task(task),
                Start::Ordinary,
                previous.as_slice(),
            )?;
            (graph.nodes[position].0, previous) = (Raw(node), Some(node));
        }
        graph.instantiate(&current)
    }

    pub fn build(
        cuda: &Cuda,
        program: &Program,
        schedule: &Schedule,
        is_timed: bool,
    ) -> Result<Self> {
        let current = cuda.context.enter()?;
        let mut graph = Self::empty(&cuda.context, &current, program.graph.len())?;
        if is_timed {
            graph.placeholder = Some(Event::new(&cuda.context, &current, EventKind::Timing)?);
            graph.stamp_nodes.resize(program.graph.len(), [Raw(ptr::null_mut()); 2]);
            graph.stamps.resize(program.graph.len(), [None, None]);
        }
        let mut step_nodes = Vec::with_capacity(schedule.steps.len());
        let mut signallers = vec![0; schedule.events.len()];
        let mut tails = vec![None; schedule.lanes.len()];
        let (mut parent_steps, mut parents) = (Vec::new(), Vec::new());
        for (index, step) in schedule.steps.iter().enumerate() {
            parent_steps.clear();
            parent_steps
                .extend(schedule.waits_of(step).iter().map(|event| signallers[event.index()]));
            parent_steps.extend(tails[step.lane as usize].replace(index));
            parent_steps.sort_unstable();
            parents.clear();
            parents.extend(parent_steps.iter().map(|&parent| step_nodes[parent]));
            let opening = graph.add_stamp(&current, step.action, &parents)?;
            let (start, parents) = match &opening {
                Some(opening) => (Start::Ordinary, std::slice::from_ref(opening)),
                None => (step.start, &parents[..]),
            };
            let node = graph.add_node(cuda, &current, program, step.action, start, parents)?;
            let closing = graph.add_stamp(&current, step.action, &[node])?;
            step_nodes.push(closing.unwrap_or(node));
            if let Action::Task(task) = step.action {
                graph.nodes[task as usize] = (Raw(node), start);
                if let Some((opening, closing)) = opening.zip(closing) {
                    graph.stamp_nodes[task as usize] = [Raw(opening), Raw(closing)];
                }
            }
            if let Some(event) = step.signal {
                signallers[event.index()] = index;
            }
        }
        graph.instantiate(&current)
    }

    /// `None` unless this is a task of a timed graph.
    fn add_stamp(
        &mut self,
        current: &Current<'_>,
        action: Action,
        parents: &[sys::CUgraphNode],
    ) -> Result<Option<sys::CUgraphNode>> {
        let Some(event) = self.placeholder.as_ref().filter(|_| action != Action::Barrier) else {
            return Ok(None);
        };
        let (template, mut node) = (self.template.0, ptr::null_mut());
        // SAFETY: the parents are nodes of the template, and the event lives as long as that.
        unsafe {
            call!(
                current,
                cuGraphAddEventRecordNode(
                    &mut node,
                    template,
                    parents.as_ptr(),
                    parents.len(),
                    event.raw.0
                )
            )
        }?;
        Ok(Some(node))
    }

    /// Makes the next launch of a timed graph record these events, which are by task.
    pub fn set_stamps(&mut self, current: &Current<'_>, stamps: &[[Handle; 2]]) -> Result<()> {
        let (nodes, kept) = (self.stamp_nodes.as_flattened(), self.stamps.as_flattened_mut());
        for ((node, kept), event) in nodes.iter().zip(kept).zip(stamps.as_flattened()) {
            let raw = event.get::<Event>().raw.0;
            // SAFETY: the node is the template's, and the event is kept for as long as it names that.
            // Launches that are already queued keep their own.
            unsafe {
                call!(current, cuGraphExecEventRecordNodeSetEvent(self.executable.0, node.0, raw))
            }?;
            *kept = Some(event.clone());
        }
        Ok(())
    }

    fn add_node(
        &mut self,
        cuda: &Cuda,
        current: &Current<'_>,
        program: &Program,
        action: Action,
        start: Start,
        parents: &[sys::CUgraphNode],
    ) -> Result<sys::CUgraphNode> {
        let (template, mut node) = (self.template.0, ptr::null_mut());
        let (full, early) =
            if start == Start::Ordinary { (parents, &[][..]) } else { (&[][..], parents) };
        let Action::Task(task) = action else {
            // SAFETY: the parents are nodes of the template.
            unsafe {
                call!(current, cuGraphAddEmptyNode(&mut node, template, full.as_ptr(), full.len()))
            }?;
            return Ok(node);
        };
        // SAFETY: the parents are nodes of the template. The driver copies the arguments, whose
        // number and sizes were checked when the kernel was loaded.
        cuda.translate(program, task, start, |task| unsafe {
            match task {
                Call::Kernel(kernel) => call!(
                    current,
                    cuGraphAddKernelNode_v2(&mut node, template, full.as_ptr(), full.len(), kernel)
                ),
                Call::Copy(copy) => call!(
                    current,
                    cuGraphAddMemcpyNode(
                        &mut node,
                        template,
                        full.as_ptr(),
                        full.len(),
                        copy,
                        current.context.raw.0
                    )
                ),
            }
        })?;
        for parent in early {
            let edge = sys::CUgraphEdgeData {
                from_port: sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8,
                to_port: 0,
                type_: sys::CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC as u8,
                reserved: [0; 5],
            };
            // SAFETY: both are kernel nodes of the template, and this one waits by itself.
            unsafe {
                call!(current, cuGraphAddDependencies_v2(template, parent, &node, &edge, 1))
            }?;
        }
        Ok(node)
    }

    /// Gives each listed node the task that is listed with it.
    pub fn patch(
        &mut self,
        cuda: &Cuda,
        program: &Program,
        mut tasks: impl Iterator<Item = (u32, u32)>,
    ) -> Result<()> {
        let (current, executable) = (self.context.enter()?, self.executable.0);
        tasks.try_for_each(|(node, task)| {
            let (Raw(node), start) = self.nodes[node as usize];
            // SAFETY: the node is the template's, and the arguments are as in `add_node`. Launches
            // that are already queued keep their own.
            cuda.translate(program, task, start, |task| unsafe {
                match task {
                    Call::Kernel(kernel) => {
                        call!(current, cuGraphExecKernelNodeSetParams_v2(executable, node, kernel))
                    }
                    Call::Copy(copy) => call!(
                        current,
                        cuGraphExecMemcpyNodeSetParams(
                            executable,
                            node,
                            copy,
                            current.context.raw.0
                        )
                    ),
                }
            })
        })
    }

    /// # Safety
    ///
    /// As for `Backend::submit`, with the program that the graph was last built or patched for.
    pub unsafe fn launch(&mut self, current: &Current<'_>, stream: sys::CUstream) -> Result<()> {
        // SAFETY: the executable is alive, and the caller vouches for the memory.
        unsafe { call!(current, cuGraphLaunch(self.executable.0, stream)) }
    }
}

impl Drop for NativeGraph {
    fn drop(&mut self) {
        // SAFETY: both handles are alive and nothing else holds them.
        self.context.release(|current| unsafe {
            if !self.executable.0.is_null() {
                call!(current, cuGraphExecDestroy(self.executable.0))?;
            }
            call!(current, cuGraphDestroy(self.template.0))
        });
    }
}
