//! An executable CUDA graph, and the template that its patches name.

mod child;
mod control;
mod fused;
mod linear;
mod nodes;
mod site;

use std::ptr;
use std::sync::Arc;

pub(crate) use child::CapturedGraph;
pub(crate) use linear::{LinearGraphs, linear_length_at};
use nodes::{Nodes, StampNodes};
pub(crate) use site::Site;

use super::driver::{Context, Current, Event, Raw, call};
use super::launch::Translator;
use crate::backend::cuda::sys;
use crate::backend::{EventKind, Handle, Program};
use crate::error::Result;
use crate::plan::{Schedule, Start};

pub(crate) struct NativeGraph {
    context: Arc<Context>,
    pub template: Nodes,
    /// This is null until the template is complete.
    pub executable: Raw<sys::CUgraphExec_st>,
    /// Only a timed graph has them.
    stamp_nodes: Option<StampNodes>,
    /// The events that the executable's stamp nodes have been given.
    stamps: Vec<Option<Handle>>,
}

impl NativeGraph {
    /// `fill` adds the nodes.
    pub fn instantiate(
        translator: &Translator,
        program: &Program,
        fill: impl FnOnce(&mut Self, Site<'_>) -> Result<()>,
    ) -> Result<Self> {
        let (current, mut template) = (&translator.context.enter()?, ptr::null_mut());
        // SAFETY: the call writes only to `template`.
        unsafe { call!(current, cuGraphCreate(&mut template, 0)) }?;
        let mut graph = Self {
            context: translator.context.clone(),
            template: Nodes::in_graph(template),
            executable: Raw(ptr::null_mut()),
            stamp_nodes: None,
            stamps: Vec::new(),
        };
        fill(&mut graph, Site { translator, current, program })?;
        // SAFETY: the template is alive, and the call writes only the executable's handle.
        unsafe {
            call!(current, cuGraphInstantiateWithFlags(&mut graph.executable.0, template, 0))
        }?;
        Ok(graph)
    }

    pub fn of_task(translator: &Translator, program: &Program, task: u32) -> Result<Self> {
        Self::instantiate(translator, program, |graph, site| {
            graph.template.add_task(site, task, Start::Ordinary, &[]).map(drop)
        })
    }

    pub fn build(
        translator: &Translator,
        program: &Program,
        schedule: &Schedule,
        is_timed: bool,
    ) -> Result<Self> {
        Self::instantiate(translator, program, |graph, site| {
            if is_timed {
                let placeholder = Event::new(&translator.context, site.current, EventKind::Timing)?;
                graph.stamp_nodes = Some(StampNodes { placeholder, nodes: Vec::new() });
            }
            graph.template.add_schedule(site, schedule, graph.stamp_nodes.as_mut()).map(drop)
        })
    }

    /// Makes the next launch of a timed graph record these events, of which each task has two.
    pub fn set_stamps(&mut self, current: &Current<'_>, stamps: &[[Handle; 2]]) -> Result<()> {
        let nodes = self.stamp_nodes.as_ref().map_or(&[][..], |stamps| &stamps.nodes);
        self.stamps.resize(nodes.len(), None);
        for ((node, kept), event) in nodes.iter().zip(&mut self.stamps).zip(stamps.as_flattened()) {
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

    /// Gives these tasks of a schedule's graph their arguments in `program`.
    pub fn patch(
        &mut self,
        translator: &Translator,
        program: &Program,
        tasks: &[u32],
    ) -> Result<()> {
        let site = Site { translator, current: &self.context.enter()?, program };
        self.template.patch_tasks(site, self.executable.0, tasks)
    }

    /// # Safety
    ///
    /// The caller must keep the contract of `Backend::submit`, with the program that the graph was last built
    /// or patched for.
    pub unsafe fn launch(&mut self, current: &Current<'_>, stream: sys::CUstream) -> Result<()> {
        // SAFETY: the executable is alive, and the caller vouches for the memory.
        unsafe { call!(current, cuGraphLaunch(self.executable.0, stream)) }
    }
}

impl Drop for NativeGraph {
    fn drop(&mut self) {
        // SAFETY: both handles are alive and nothing else holds them. The driver keeps an executable
        // that is still running until it has ended.
        self.context.release(|current| unsafe {
            if !self.executable.0.is_null() {
                call!(current, cuGraphExecDestroy(self.executable.0))?;
            }
            call!(current, cuGraphDestroy(self.template.graph()))
        });
    }
}
