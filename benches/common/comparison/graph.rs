//! CUDA graphs on the raw driver, built by hand or captured.

use std::ptr;

use cudarc::driver::sys;

use super::driver::call;
use super::pdl::Trigger;
use super::{KernelCall, Stream, Variant};
use crate::common::Result;

/// The parents of each of `nodes`, which make this many lines of one length, one after another.
pub fn edges_of_lines(nodes: usize, lines: usize) -> Vec<Vec<usize>> {
    let parent = |node: usize| (!node.is_multiple_of(nodes / lines)).then(|| node - 1);
    (0..nodes).map(|node| Vec::from_iter(parent(node))).collect()
}

/// A graph under construction. Its nodes are numbered in the order in which they are added.
pub struct Template {
    raw: sys::CUgraph,
    nodes: Vec<sys::CUgraphNode>,
    /// Kept so that building, where it is timed, allocates nothing for a node.
    parents: Vec<sys::CUgraphNode>,
}

impl Template {
    fn new() -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the call writes only the handle.
        unsafe { call!(cuGraphCreate(&mut raw, 0)) }?;
        Ok(Self::owning(raw))
    }

    fn owning(raw: sys::CUgraph) -> Self {
        Self { raw, nodes: Vec::new(), parents: Vec::new() }
    }

    /// A node for each call, after those that `parents` lists for it. `None` is an empty node.
    pub fn with_edges<'a>(
        calls: impl IntoIterator<Item = impl Into<Option<&'a KernelCall>>>,
        parents: &[Vec<usize>],
    ) -> Result<Self> {
        let mut template = Self::new()?;
        for (call, parents) in calls.into_iter().zip(parents) {
            template.add(call.into().map(|call| &call.params), parents)?;
        }
        Ok(template)
    }

    /// Builds as [`with_edges`](Self::with_edges) does, with PDL on each edge between two kernels.
    /// The driver allows it on no other.
    pub(super) fn with_pdl(
        trigger: Trigger,
        calls: &[Option<&KernelCall>],
        parents: &[Vec<usize>],
    ) -> Result<Self> {
        let edge = sys::CUgraphEdgeData {
            from_port: sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8,
            to_port: 0,
            type_: sys::CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC as u8,
            reserved: [0; 5],
        };
        let mut template = Self::new()?;
        for (call, parents) in calls.iter().zip(parents) {
            let (programmatic, full): (Vec<usize>, Vec<usize>) =
                parents.iter().partition(|&&parent| call.is_some() && calls[parent].is_some());
            let kernel = call.map(|call| call.params_with(trigger)).transpose()?;
            let node = template.add(kernel.as_ref(), &full)?;
            for parent in programmatic.into_iter().map(|parent| template.nodes[parent]) {
                // SAFETY: both are kernels of this graph, and the second waits before it touches memory.
                unsafe {
                    call!(cuGraphAddDependencies_v2(template.raw, &parent, &node, &edge, 1))
                }?;
            }
        }
        Ok(template)
    }

    /// A capture of one stream, which is one line of nodes.
    pub fn captured(stream: Stream, calls: &[KernelCall]) -> Result<Self> {
        Self::capturing(stream, || stream.launch_all(calls))
    }

    /// A capture of what `launch` puts on the stream.
    pub fn capturing(stream: Stream, launch: impl FnOnce() -> Result<()>) -> Result<Self> {
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is alive.
        unsafe { call!(cuStreamBeginCapture_v2(stream.raw(), mode)) }?;
        let (launched, mut raw) = (launch(), ptr::null_mut());
        // SAFETY: the stream is capturing, and the call writes only the handle.
        let ended = unsafe { call!(cuStreamEndCapture(stream.raw(), &mut raw)) };
        let template = ended.map(|()| Self::owning(raw));
        launched?;
        Ok(template?)
    }

    /// Adds a kernel, or else an empty node that joins its parents.
    fn add(
        &mut self,
        kernel: Option<&sys::CUDA_KERNEL_NODE_PARAMS>,
        parents: &[usize],
    ) -> Result<sys::CUgraphNode> {
        self.parents.clear();
        self.parents.extend(parents.iter().map(|&parent| self.nodes[parent]));
        let (mut node, parents, count) = (ptr::null_mut(), self.parents.as_ptr(), parents.len());
        // SAFETY: the parents are nodes of this graph, and whoever made the call has vouched for it.
        unsafe {
            match kernel {
                Some(params) => {
                    call!(cuGraphAddKernelNode_v2(&mut node, self.raw, parents, count, params))
                }
                None => call!(cuGraphAddEmptyNode(&mut node, self.raw, parents, count)),
            }
        }?;
        self.nodes.push(node);
        Ok(node)
    }

    /// The first launch uploads it.
    pub fn instantiate(self, stream: Stream) -> Result<NativeGraph> {
        let mut executable = ptr::null_mut();
        // SAFETY: the graph is alive, and only the new handle is written.
        unsafe { call!(cuGraphInstantiateWithFlags(&mut executable, self.raw, 0)) }?;
        Ok(NativeGraph { stream, executable, template: self })
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the handle.
        unsafe { sys::cuGraphDestroy(self.raw) };
    }
}

pub struct NativeGraph {
    pub stream: Stream,
    executable: sys::CUgraphExec,
    /// Patches name its nodes.
    template: Template,
}

impl NativeGraph {
    pub fn patch(&mut self, node: usize, call: &KernelCall) -> Result<()> {
        let node = self.template.nodes[node];
        // SAFETY: the node is the template's, and whoever made the call has vouched for it.
        Ok(unsafe {
            call!(cuGraphExecKernelNodeSetParams_v2(self.executable, node, &call.params))
        }?)
    }

    pub fn launch(&self) -> Result<()> {
        // SAFETY: whoever made its calls has vouched for them.
        Ok(unsafe { call!(cuGraphLaunch(self.executable, self.stream.raw())) }?)
    }
}

impl<M> Variant<M> for NativeGraph {
    fn submit(&mut self, _: &mut M, _: usize) -> Result<()> {
        self.launch()
    }

    fn wait(&mut self, _: &M) -> Result<()> {
        self.stream.synchronize()
    }
}

impl Drop for NativeGraph {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the handle.
        unsafe { sys::cuGraphExecDestroy(self.executable) };
    }
}
