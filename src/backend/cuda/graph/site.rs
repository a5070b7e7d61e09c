//! Adds kernel nodes to a graph, and patches them.

use std::ptr;

use crate::backend::Program;
use crate::backend::cuda::driver::{Current, Raw, call};
use crate::backend::cuda::launch::Translator;
use crate::backend::cuda::sys;
use crate::error::Result;
use crate::plan::Start;

pub(crate) type Node = Raw<sys::CUgraphNode_st>;

/// The program whose tasks become nodes, and the context in which they do.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub translator: &'a Translator,
    pub current: &'a Current<'a>,
    pub program: &'a Program,
}

impl Site<'_> {
    /// # Safety
    ///
    /// The parents must be nodes of the graph, and the arguments the kernel's. If it starts early, the
    /// parents must be kernels, and it must wait by itself.
    pub unsafe fn add_kernel(
        self,
        graph: sys::CUgraph,
        kernel: &sys::CUDA_KERNEL_NODE_PARAMS,
        start: Start,
        parents: &[sys::CUgraphNode],
    ) -> Result<sys::CUgraphNode> {
        let (current, mut node) = (self.current, ptr::null_mut());
        let (full, early) =
            parents.split_at(if start == Start::Ordinary { parents.len() } else { 0 });
        let edge = sys::CUgraphEdgeData {
            from_port: sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8,
            to_port: 0,
            r#type: sys::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC as u8,
            reserved: [0; 5],
        };
        // SAFETY: the caller vouches for all of it, and the driver copies the arguments.
        unsafe {
            call!(
                current,
                cuGraphAddKernelNode_v2(&mut node, graph, full.as_ptr(), full.len(), kernel)
            )?;
            for parent in early {
                call!(current, cuGraphAddDependencies_v2(graph, parent, &node, &edge, 1))?;
            }
        }
        Ok(node)
    }

    /// Launches that are already queued keep their own arguments.
    ///
    /// # Safety
    ///
    /// The node must be in the executable's template, and the rest as when it was added.
    #[inline]
    pub unsafe fn set_kernel(
        self,
        executable: sys::CUgraphExec,
        node: Node,
        kernel: &sys::CUDA_KERNEL_NODE_PARAMS,
    ) -> Result<()> {
        // SAFETY: the caller vouches for all of it, and the driver copies the arguments.
        unsafe {
            call!(self.current, cuGraphExecKernelNodeSetParams_v2(executable, node.0, kernel))
        }
    }
}
