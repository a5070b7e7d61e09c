//! Runs a library's calls on its stream, or captures them.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use crate::backend::Captured;
use crate::backend::cuda::driver::{Current, Raw, Stream, call, describe};
use crate::backend::cuda::graph::CapturedGraph;
use crate::backend::cuda::memory::Pointee;
use crate::backend::cuda::sys;
use crate::error::{Error, Result};
use crate::graph::{ClosureError, LibraryTask};

/// It keeps its context.
pub(crate) struct LibraryStream(pub(super) Stream);

impl LibraryStream {
    fn of(task: &LibraryTask) -> &Self {
        task.library.lane.downcast_ref().expect("binding refuses another device's library")
    }

    pub fn raw(&self) -> sys::CUstream {
        self.0.raw.0
    }

    pub fn context(&self) -> (usize, sys::CUdevice, sys::CUcontext) {
        let context = &self.0.context;
        (context.ordinal, context.device, context.raw.0)
    }

    /// Calls `action` with the context current, and waits for what it has put on the stream.
    pub fn run<R>(&self, action: impl FnOnce() -> R) -> Result<R> {
        let current = self.0.context.enter()?;
        let result = action();
        self.0.drain(&current).map(|()| result)
    }

    /// Works like [`Self::run`], for a library that has to go whatever the driver says.
    pub fn close(&self, action: impl FnOnce()) {
        let _current = self.0.context.enter();
        action();
    }
}

pub(crate) fn run_library_task(
    task: &LibraryTask,
    ranges: &[Range<u64>],
) -> Result<Result<(), ClosureError>> {
    let state = &mut **task.library.state.lock();
    LibraryStream::of(task).run(|| task.function.lock()(state, 0, ranges))
}

pub(crate) fn capture(
    task: &LibraryTask,
    ranges: &[Range<u64>],
    is_body: bool,
) -> Result<Captured> {
    let (LibraryStream(lane), mut state) = (LibraryStream::of(task), task.library.state.lock());
    let (current, stream, mut graph) = (lane.context.enter()?, lane.raw.0, ptr::null_mut());
    // The global mode would make other threads' calls fail, and the relaxed one would let this
    // thread's allocations go unseen.
    let mode = sys::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
    // SAFETY: the stream is alive, and the lock keeps others from it.
    unsafe { call!(current, cuStreamBeginCapture_v2(stream, mode)) }?;
    let result = task.function.lock()(&mut **state, 0, ranges);
    // SAFETY: as above, on the same thread. The call writes only to `graph`.
    match unsafe { sys::cuStreamEndCapture(stream, &mut graph) } {
        sys::CUDA_SUCCESS => {}
        status => {
            return match current.check("cuStreamEndCapture", status) {
                Err(fault @ Error::DeviceFault { .. }) => Err(fault),
                _ => Ok(Captured::Never(describe(status))),
            };
        }
    }
    let graph = CapturedGraph { context: lane.context.clone(), raw: Raw(graph) };
    // A closure that expected its work to be done may have failed for that reason.
    Ok(match (obstacle(&current, graph.raw.0, is_body)?, result) {
        (Some(reason), _) => Captured::Never(reason.to_owned()),
        (None, Err(error)) => Captured::Failed(error),
        (None, Ok(())) => Captured::As(Arc::new(graph)),
    })
}

/// Returns why the graph cannot be replayed as a child of another, if it cannot.
fn obstacle(
    current: &Current<'_>,
    graph: sys::CUgraph,
    is_body: bool,
) -> Result<Option<&'static str>> {
    for node in nodes_of(current, graph)? {
        let (mut kind, mut child) = (0, ptr::null_mut());
        // SAFETY: the node is alive, and the call writes only to `kind`.
        unsafe { call!(current, cuGraphNodeGetType(node, &mut kind)) }?;
        let found = match kind {
            sys::CU_GRAPH_NODE_TYPE_KERNEL
            | sys::CU_GRAPH_NODE_TYPE_MEMSET
            | sys::CU_GRAPH_NODE_TYPE_EMPTY => None,
            sys::CU_GRAPH_NODE_TYPE_MEMCPY => uses_pageable_memory(current, node)?
                .then_some("it copies to or from the host's ordinary memory"),
            sys::CU_GRAPH_NODE_TYPE_GRAPH => {
                // SAFETY: the node is of this kind, and the call writes only to `child`.
                unsafe { call!(current, cuGraphChildGraphNodeGetGraph(node, &mut child)) }?;
                obstacle(current, child, is_body)?
            }
            sys::CU_GRAPH_NODE_TYPE_HOST
            | sys::CU_GRAPH_NODE_TYPE_WAIT_EVENT
            | sys::CU_GRAPH_NODE_TYPE_EVENT_RECORD => is_body
                .then_some("it has host functions or events, which a loop or branch cannot hold"),
            _ => Some("it allocates, frees, or has other work that a child graph cannot hold"),
        };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

fn nodes_of(current: &Current<'_>, graph: sys::CUgraph) -> Result<Vec<sys::CUgraphNode>> {
    let mut count = 0;
    // SAFETY: the graph is alive, and without an array the call writes only the count.
    unsafe { call!(current, cuGraphGetNodes(graph, ptr::null_mut(), &mut count)) }?;
    let mut nodes = vec![ptr::null_mut(); count];
    if count > 0 {
        // SAFETY: the array has room for `count` nodes.
        unsafe { call!(current, cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count)) }?;
    }
    Ok(nodes)
}

/// On a stream such a copy has ended when its call returns, so its memory may be gone by now.
fn uses_pageable_memory(current: &Current<'_>, node: sys::CUgraphNode) -> Result<bool> {
    let mut copy = sys::CUDA_MEMCPY3D::default();
    // SAFETY: the node is a copy, and the call writes only its parameters.
    unsafe { call!(current, cuGraphMemcpyNodeGetParams(node, &mut copy)) }?;
    let is_pageable = |kind, host: usize, device| match kind {
        sys::CU_MEMORYTYPE_HOST => Ok(!Pointee::at(current, host as u64)?.is_known()),
        sys::CU_MEMORYTYPE_UNIFIED => Ok(!Pointee::at(current, device)?.is_known()),
        _ => Ok::<_, Error>(false),
    };
    Ok(is_pageable(copy.srcMemoryType, copy.srcHost.addr(), copy.srcDevice)?
        || is_pageable(copy.dstMemoryType, copy.dstHost.addr(), copy.dstDevice)?)
}
