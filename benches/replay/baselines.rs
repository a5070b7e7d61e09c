//! What there is to beat, on the raw driver: one stream, a captured graph and a hand-built graph.

use std::ptr;

use cudarc::driver::sys;

use crate::case::Case;
use crate::common::Result;
use crate::driver::{Gpu, KernelCall, NativeGraph, call};
use crate::memory::{Addresses, Memory};
use crate::variant::{Built, Setup, Variant};

/// Launches every task on one stream.
pub struct Stream<'gpu> {
    gpu: &'gpu Gpu,
    calls: Vec<KernelCall>,
}

impl Stream<'_> {
    pub fn build<'gpu>(setup: Setup<'_, 'gpu>) -> Built<'gpu> {
        Ok(Box::new(Stream { gpu: setup.gpu, calls: initial_calls(&setup)? }))
    }
}

impl Variant for Stream<'_> {
    fn submit(&mut self, _: &mut Memory, _: usize) -> Result<()> {
        launch_all(&self.calls, self.gpu)
    }

    fn wait(&mut self) -> Result<()> {
        self.gpu.synchronize()
    }
}

/// Replays a capture of [`Stream`], which is one line of nodes.
pub struct Captured<'gpu>(NativeGraph<'gpu>);

impl Captured<'_> {
    pub fn build<'gpu>(setup: Setup<'_, 'gpu>) -> Built<'gpu> {
        let (gpu, calls) = (setup.gpu, initial_calls(&setup)?);
        let mut graph = NativeGraph::unbuilt(gpu);
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is alive.
        unsafe { call!(cuStreamBeginCapture_v2(gpu.stream, mode)) }?;
        let launched = launch_all(&calls, gpu);
        // SAFETY: the stream is capturing, and the call writes only the template's handle.
        let ended = unsafe { call!(cuStreamEndCapture(gpu.stream, &mut graph.template)) };
        launched?;
        ended?;
        graph.instantiate()?;
        Ok(Box::new(Captured(graph)))
    }
}

impl Variant for Captured<'_> {
    fn submit(&mut self, _: &mut Memory, _: usize) -> Result<()> {
        self.0.launch()
    }

    fn wait(&mut self) -> Result<()> {
        self.0.gpu.synchronize()
    }
}

/// Replays a graph with exactly the edges that the shape needs.
///
/// For an update it knows which nodes change and has their arguments ready, so it is timed for the
/// driver's calls alone.
pub struct HandBuilt<'gpu> {
    graph: NativeGraph<'gpu>,
    case: Case,
    addresses: Addresses,
    patches: Vec<Patch>,
}

struct Patch {
    task: usize,
    node: sys::CUgraphNode,
    call: KernelCall,
}

impl HandBuilt<'_> {
    pub fn build<'gpu>(setup: Setup<'_, 'gpu>) -> Built<'gpu> {
        let case = setup.case;
        let mut graph = NativeGraph::unbuilt(setup.gpu);
        // SAFETY: the call writes only the template's handle.
        unsafe { call!(cuGraphCreate(&mut graph.template, 0)) }?;
        let (mut nodes, mut patches) = (Vec::new(), Vec::new());
        for (task, call) in initial_calls(&setup)?.into_iter().enumerate() {
            let parents: Vec<_> =
                case.shape.predecessors(task).into_iter().map(|parent| nodes[parent]).collect();
            let mut node = ptr::null_mut();
            // SAFETY: the parents are nodes of the template, and the arguments fit the kernel.
            call.with_params(|params| unsafe {
                let (parents, count) = (parents.as_ptr(), parents.len());
                call!(cuGraphAddKernelNode_v2(&mut node, graph.template, parents, count, params))
            })?;
            nodes.push(node);
            // Every turn changes the same tasks.
            if case.task(task, 0) != case.task(task, 1) {
                patches.push(Patch { task, node, call });
            }
        }
        graph.instantiate()?;
        Ok(Box::new(HandBuilt { graph, case, addresses: setup.memory.addresses()?, patches }))
    }
}

impl Variant for HandBuilt<'_> {
    fn prepare(&mut self, turn: usize) {
        for Patch { task, call, .. } in &mut self.patches {
            *call = KernelCall::new(self.case.task(*task, turn), self.addresses, self.graph.gpu);
        }
    }

    fn submit(&mut self, _: &mut Memory, _: usize) -> Result<()> {
        for Patch { node, call, .. } in &self.patches {
            // SAFETY: the node is the template's, and the arguments fit the kernel.
            call.with_params(|params| unsafe {
                call!(cuGraphExecKernelNodeSetParams_v2(self.graph.executable, *node, params))
            })?;
        }
        self.graph.launch()
    }

    fn wait(&mut self) -> Result<()> {
        self.graph.gpu.synchronize()
    }
}

fn initial_calls(setup: &Setup<'_, '_>) -> Result<Vec<KernelCall>> {
    let addresses = setup.memory.addresses()?;
    Ok(setup.case.tasks(0).map(|task| KernelCall::new(task, addresses, setup.gpu)).collect())
}

fn launch_all(calls: &[KernelCall], gpu: &Gpu) -> Result<()> {
    for call in calls {
        // SAFETY: the arguments fit the kernel and lie within the case's memory, which outlives
        // every variant.
        call.with_params(|params| unsafe {
            call!(cuLaunchKernel(
                params.func,
                params.gridDimX,
                params.gridDimY,
                params.gridDimZ,
                params.blockDimX,
                params.blockDimY,
                params.blockDimZ,
                params.sharedMemBytes,
                gpu.stream,
                params.kernelParams,
                params.extra,
            ))
        })?;
    }
    Ok(())
}
