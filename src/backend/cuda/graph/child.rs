//! A library task's captured work, as a child graph.

use std::ptr;
use std::sync::Arc;

use super::site::{Node, Site};
use crate::backend::cuda::driver::{Context, Current, Raw, call};
use crate::backend::cuda::sys;
use crate::error::Result;
use crate::graph::LibraryTask;

pub(crate) struct CapturedGraph {
    pub context: Arc<Context>,
    pub raw: Raw<sys::CUgraph_st>,
}

impl Drop for CapturedGraph {
    fn drop(&mut self) {
        // SAFETY: the graph is alive, and nodes that were made of it have clones.
        self.context.release(|current| unsafe { call!(current, cuGraphDestroy(self.raw.0)) });
    }
}

/// The node of a captured task.
pub(crate) struct Child {
    pub node: Node,
    /// The template goes on naming the functions and resources of the task that it was built with.
    _first: Arc<LibraryTask>,
}

impl Child {
    pub fn add(
        current: &Current<'_>,
        graph: sys::CUgraph,
        task: &Arc<LibraryTask>,
        parents: &[sys::CUgraphNode],
    ) -> Result<Self> {
        let (mut node, count) = (ptr::null_mut(), parents.len());
        // SAFETY: the parents are nodes of the graph, and the driver clones the child.
        with_graph_of(task, |child| unsafe {
            call!(
                current,
                cuGraphAddChildGraphNode(&mut node, graph, parents.as_ptr(), count, child)
            )
        })?;
        Ok(Self { node: Raw(node), _first: task.clone() })
    }

    /// The driver refuses work of another shape.
    pub fn patch(&self, site: Site<'_>, executable: sys::CUgraphExec, task: u32) -> Result<()> {
        // SAFETY: the node is in the executable's template. Queued launches keep their own work.
        with_graph_of(site.program.library_task(task), |child| unsafe {
            call!(site.current, cuGraphExecChildGraphNodeSetParams(executable, self.node.0, child))
        })
    }
}

/// Graphs have no locks of their own.
fn with_graph_of(
    task: &LibraryTask,
    action: impl FnOnce(sys::CUgraph) -> Result<()>,
) -> Result<()> {
    let capture = task.capture.lock();
    let graph = capture.as_ref().and_then(|capture| capture.work.downcast_ref::<CapturedGraph>());
    action(graph.expect("binding captures each task that stays on the device").raw.0)
}
