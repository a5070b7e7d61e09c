//! The nodes of one CUDA graph: a node for each step, an edge for each wait and each step of a lane.

use std::ptr;

use super::child::Child;
use super::control::Conditional;
use super::fused::{FusedNodes, PersistentLoop};
use super::site::{Node, Site};
use crate::backend::cuda::driver::{Current, Event, Raw, call};
use crate::backend::cuda::launch::{COOPERATIVE, Call};
use crate::backend::cuda::sys;
use crate::error::Result;
use crate::graph;
use crate::plan::{Action, Schedule, Start};

/// It does not own its graph.
pub(crate) struct Nodes {
    graph: Raw<sys::CUgraph_st>,
    /// These are in the order in which they were added, each with its task.
    tasks: Vec<(u32, TaskNode)>,
    /// A fused schedule has these in place of `tasks`.
    fused: Option<Box<FusedNodes>>,
    last_conditional: Option<Node>,
}

enum TaskNode {
    Plain(Node, Start),
    Control(Box<Conditional>),
    Persistent(Box<PersistentLoop>),
    Library(Child),
}

/// The nodes that time a graph's tasks.
pub(crate) struct StampNodes {
    /// They record this in the template.
    pub placeholder: Event,
    /// Each task has two, for its start and its end.
    pub nodes: Vec<Node>,
}

impl Nodes {
    pub fn in_graph(graph: sys::CUgraph) -> Self {
        Self { graph: Raw(graph), tasks: Vec::new(), fused: None, last_conditional: None }
    }

    pub fn graph(&self) -> sys::CUgraph {
        self.graph.0
    }

    /// The position that the next task gets.
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    /// Returns the nodes that nothing follows.
    pub fn add_schedule(
        &mut self,
        site: Site<'_>,
        schedule: &Schedule,
        mut stamps: Option<&mut StampNodes>,
    ) -> Result<Vec<sys::CUgraphNode>> {
        if let Some(fused) = schedule.fused().filter(|_| stamps.is_none()) {
            let (nodes, ends) = FusedNodes::add(site, self.graph(), fused)?;
            self.fused = Some(nodes.into());
            return Ok(ends);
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
            step_nodes.push(match (step.action, stamps.as_deref_mut()) {
                (Action::Barrier, _) => self.add_join(site.current, &parents)?,
                (Action::Task(task), None) => self.add_task(site, task, step.start, &parents)?,
                (Action::Task(task), Some(stamps)) => {
                    let opening = self.add_stamp(site.current, stamps, &parents)?;
                    let node = self.add_task(site, task, Start::Ordinary, &[opening])?;
                    self.add_stamp(site.current, stamps, &[node])?
                }
            });
            if let Some(event) = step.signal {
                signallers[event.index()] = index;
            }
        }
        let ends =
            tails.into_iter().flatten().filter(|&tail| schedule.steps[tail].signal.is_none());
        Ok(ends.map(|tail| step_nodes[tail]).collect())
    }

    fn add_stamp(
        &self,
        current: &Current<'_>,
        stamps: &mut StampNodes,
        parents: &[sys::CUgraphNode],
    ) -> Result<sys::CUgraphNode> {
        let (graph, event, mut node) = (self.graph(), stamps.placeholder.raw.0, ptr::null_mut());
        // SAFETY: the parents are nodes of the graph, and the event lives as long as that.
        unsafe {
            call!(
                current,
                cuGraphAddEventRecordNode(&mut node, graph, parents.as_ptr(), parents.len(), event)
            )
        }?;
        stamps.nodes.push(Raw(node));
        Ok(node)
    }

    pub fn add_join(
        &self,
        current: &Current<'_>,
        parents: &[sys::CUgraphNode],
    ) -> Result<sys::CUgraphNode> {
        let (graph, mut node) = (self.graph(), ptr::null_mut());
        // SAFETY: the parents are nodes of the graph.
        unsafe {
            call!(current, cuGraphAddEmptyNode(&mut node, graph, parents.as_ptr(), parents.len()))
        }?;
        Ok(node)
    }

    /// Returns the node that ends the task.
    pub fn add_task(
        &mut self,
        site: Site<'_>,
        task: u32,
        start: Start,
        parents: &[sys::CUgraphNode],
    ) -> Result<sys::CUgraphNode> {
        let Site { translator, current, program } = site;
        let (graph, mut node) = (self.graph(), ptr::null_mut());
        if let Some(call) = program.graph.call_of(&program.graph.tasks[task as usize]) {
            let added = match call {
                graph::Call::Control(control) => {
                    match PersistentLoop::add(site, graph, task, parents)? {
                        Some(persistent) => {
                            Ok((persistent.node.0, TaskNode::Persistent(persistent.into())))
                        }
                        None => self.add_conditional(site, (task, control), parents),
                    }
                }
                graph::Call::Library(library_task) => {
                    Child::add(current, graph, library_task, parents)
                        .map(|child| (child.node.0, TaskNode::Library(child)))
                }
                graph::Call::Host(_) => unreachable!("the host does its own tasks"),
            };
            let (end, added) = added.map_err(|error| program.blame(task, error))?;
            self.tasks.push((task, added));
            return Ok(end);
        }
        // SAFETY: the parents are nodes of the graph. The number and sizes of the arguments were checked when
        // the kernel was loaded, and the planner uses PDL only for what can wait.
        translator.translate(program, task, start, |task| unsafe {
            match task {
                Call::Kernel(kernel) => {
                    site.add_kernel(graph, kernel, start, parents).map(|added| node = added)
                }
                Call::Cooperative(kernel) => {
                    node = site.add_kernel(graph, kernel, start, parents)?;
                    let attribute = sys::CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
                    call!(current, cuGraphKernelNodeSetAttribute(node, attribute, &COOPERATIVE))
                }
                Call::Copy(copy) => call!(
                    current,
                    cuGraphAddMemcpyNode(
                        &mut node,
                        graph,
                        parents.as_ptr(),
                        parents.len(),
                        copy,
                        current.context.raw.0
                    )
                ),
            }
        })?;
        self.tasks.push((task, TaskNode::Plain(Raw(node), start)));
        Ok(node)
    }

    /// Within a body a conditional follows the one before, because concurrent ones there can deadlock the
    /// driver.
    fn add_conditional(
        &mut self,
        site: Site<'_>,
        control: (u32, &graph::Control),
        parents: &[sys::CUgraphNode],
    ) -> Result<(sys::CUgraphNode, TaskNode)> {
        let is_in_body = site.program.first_task > 0;
        let earlier = self.last_conditional.filter(|it| is_in_body && !parents.contains(&it.0));
        let parents = Vec::from_iter(parents.iter().copied().chain(earlier.map(|it| it.0)));
        let (conditional, end) = Conditional::add(site, self.graph(), control, &parents)?;
        self.last_conditional = Some(Raw(end));
        Ok((end, TaskNode::Control(conditional.into())))
    }

    /// The nodes must be a schedule's, whose steps are in the order of their tasks.
    pub fn patch_tasks(
        &mut self,
        site: Site<'_>,
        executable: sys::CUgraphExec,
        tasks: &[u32],
    ) -> Result<()> {
        if let Some(fused) = &mut self.fused {
            return fused.patch(site, executable, tasks);
        }
        let has_all = self.tasks.len() == site.program.graph.len();
        tasks.iter().try_for_each(|&task| {
            let position = match has_all {
                true => task as usize,
                false => self.tasks.partition_point(|&(other, _)| other < task),
            };
            self.patch(site, executable, position, task)
        })
    }

    /// Gives the node at `position` this task.
    #[inline]
    pub fn patch(
        &mut self,
        site: Site<'_>,
        executable: sys::CUgraphExec,
        position: usize,
        task: u32,
    ) -> Result<()> {
        let Site { translator, current, program } = site;
        let (node, start) = match &mut self.tasks[position].1 {
            &mut TaskNode::Plain(node, start) => (node, start),
            TaskNode::Persistent(persistent) => return persistent.patch(site, executable, task),
            TaskNode::Control(conditional) => return conditional.patch(site, executable, task),
            TaskNode::Library(child) => return child.patch(site, executable, task),
        };
        // SAFETY: the node is in the executable's template, and the arguments are as in `add_task`.
        // Launches that are already queued keep their own.
        translator.translate(program, task, start, |task| unsafe {
            match task {
                Call::Kernel(kernel) | Call::Cooperative(kernel) => {
                    site.set_kernel(executable, node, kernel)
                }
                Call::Copy(copy) => call!(
                    current,
                    cuGraphExecMemcpyNodeSetParams(executable, node.0, copy, current.context.raw.0)
                ),
            }
        })
    }
}
