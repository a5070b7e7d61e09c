//! The driver's functions, which are found when the first is called.

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

use libloading::Library;

use super::types::*;

const FILE: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// It stays loaded. An application that links the driver, or loads it too, shares it.
static DRIVER: LazyLock<Option<Driver>> = LazyLock::new(Driver::load);

pub(crate) fn has_driver() -> bool {
    DRIVER.is_some()
}

/// A function that is missing gives `CUDA_ERROR_NOT_SUPPORTED`. Each asks of its caller what the header does.
macro_rules! functions {
    ($($name:ident($($argument:ident: $ty:ty),*);)*) => {
        struct Driver {
            $($name: Option<unsafe extern "system" fn($($ty),*) -> CUresult>,)*
            _library: Library,
        }

        impl Driver {
            fn load() -> Option<Self> {
                // SAFETY: the vendor's initialisers have no preconditions. The types are the header's, and the
                // library stays with its functions.
                unsafe {
                    let library = Library::new(FILE).ok()?;
                    $(let $name = library.get(stringify!($name)).ok().map(|it| *it);)*
                    Some(Self { $($name,)* _library: library })
                }
            }
        }

        $(#[inline]
        #[allow(clippy::too_many_arguments)]
        pub(crate) unsafe fn $name($($argument: $ty),*) -> CUresult {
            match DRIVER.as_ref().and_then(|driver| driver.$name) {
                // SAFETY: the caller vouches for the call.
                Some(function) => unsafe { function($($argument),*) },
                None => CUDA_ERROR_NOT_SUPPORTED,
            }
        })*

        /// Each function's name, and the Rust types of its parameters.
        #[cfg(test)]
        pub(super) const FUNCTIONS: &[(&str, &[&str])] = &[$((stringify!($name), &[$(stringify!($ty)),*])),*];
    };
}

functions! {
    cuCtxCreate_v2(context: *mut CUcontext, flags: u32, device: CUdevice);
    cuCtxDestroy_v2(context: CUcontext);
    cuCtxGetStreamPriorityRange(least: *mut i32, greatest: *mut i32);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuDeviceGet(device: *mut CUdevice, ordinal: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: CUdevice);
    cuDeviceGetCount(count: *mut i32);
    cuDeviceGetName(name: *mut c_char, len: i32, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDriverGetVersion(version: *mut i32);
    cuEventCreate(event: *mut CUevent, flags: u32);
    cuEventDestroy_v2(event: CUevent);
    cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
    cuEventQuery(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventSynchronize(event: CUevent);
    cuFuncGetAttribute(value: *mut i32, attribute: u32, function: CUfunction);
    cuFuncGetName(name: *mut *const c_char, function: CUfunction);
    cuFuncGetParamInfo(function: CUfunction, index: usize, offset: *mut usize, size: *mut usize);
    cuFuncSetAttribute(function: CUfunction, attribute: u32, value: i32);
    cuGetErrorName(status: CUresult, name: *mut *const c_char);
    cuGetErrorString(status: CUresult, text: *mut *const c_char);
    cuGraphAddChildGraphNode(
        node: *mut CUgraphNode, graph: CUgraph, parents: *const CUgraphNode, count: usize,
        child: CUgraph
    );
    cuGraphAddDependencies_v2(
        graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode,
        edges: *const CUgraphEdgeData, count: usize
    );
    cuGraphAddEmptyNode(
        node: *mut CUgraphNode, graph: CUgraph, parents: *const CUgraphNode, count: usize
    );
    cuGraphAddEventRecordNode(
        node: *mut CUgraphNode, graph: CUgraph, parents: *const CUgraphNode, count: usize,
        event: CUevent
    );
    cuGraphAddKernelNode_v2(
        node: *mut CUgraphNode, graph: CUgraph, parents: *const CUgraphNode, count: usize,
        kernel: *const CUDA_KERNEL_NODE_PARAMS
    );
    cuGraphAddMemcpyNode(
        node: *mut CUgraphNode, graph: CUgraph, parents: *const CUgraphNode, count: usize,
        copy: *const CUDA_MEMCPY3D, context: CUcontext
    );
    cuGraphAddNode(
        node: *mut CUgraphNode, graph: CUgraph, parents: *const CUgraphNode, count: usize,
        parameters: *mut CUgraphNodeParams
    );
    cuGraphChildGraphNodeGetGraph(node: CUgraphNode, child: *mut CUgraph);
    cuGraphConditionalHandleCreate(
        handle: *mut CUgraphConditionalHandle, graph: CUgraph, context: CUcontext, default: u32,
        flags: u32
    );
    cuGraphCreate(graph: *mut CUgraph, flags: u32);
    cuGraphDestroy(graph: CUgraph);
    cuGraphExecChildGraphNodeSetParams(executable: CUgraphExec, node: CUgraphNode, child: CUgraph);
    cuGraphExecDestroy(executable: CUgraphExec);
    cuGraphExecEventRecordNodeSetEvent(executable: CUgraphExec, node: CUgraphNode, event: CUevent);
    cuGraphExecKernelNodeSetParams_v2(
        executable: CUgraphExec, node: CUgraphNode, kernel: *const CUDA_KERNEL_NODE_PARAMS
    );
    cuGraphExecMemcpyNodeSetParams(
        executable: CUgraphExec, node: CUgraphNode, copy: *const CUDA_MEMCPY3D, context: CUcontext
    );
    cuGraphGetNodes(graph: CUgraph, nodes: *mut CUgraphNode, count: *mut usize);
    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphKernelNodeSetAttribute(
        node: CUgraphNode, attribute: u32, value: *const CUlaunchAttributeValue
    );
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuGraphMemcpyNodeGetParams(node: CUgraphNode, copy: *mut CUDA_MEMCPY3D);
    cuGraphNodeGetType(node: CUgraphNode, kind: *mut u32);
    cuInit(flags: u32);
    cuLaunchKernelEx(
        launch: *const CUlaunchConfig, function: CUfunction, arguments: *mut *mut c_void,
        extra: *mut *mut c_void
    );
    cuLinkAddData_v2(
        link: CUlinkState, kind: u32, data: *mut c_void, len: usize, name: *const c_char,
        count: u32, options: *mut u32, values: *mut *mut c_void
    );
    cuLinkComplete(link: CUlinkState, binary: *mut *mut c_void, len: *mut usize);
    cuLinkCreate_v2(
        count: u32, options: *mut u32, values: *mut *mut c_void, link: *mut CUlinkState
    );
    cuLinkDestroy(link: CUlinkState);
    cuMemAllocAsync(address: *mut u64, bytes: usize, stream: CUstream);
    cuMemAlloc_v2(address: *mut u64, bytes: usize);
    cuMemFreeAsync(address: u64, stream: CUstream);
    cuMemFreeHost(pointer: *mut c_void);
    cuMemFree_v2(address: u64);
    cuMemHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: u32);
    cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: CUstream);
    cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: CUstream);
    cuModuleEnumerateFunctions(functions: *mut CUfunction, count: u32, module: CUmodule);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleGetFunctionCount(count: *mut u32, module: CUmodule);
    cuModuleGetGlobal_v2(
        address: *mut u64, bytes: *mut usize, module: CUmodule, name: *const c_char
    );
    cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void, count: u32, options: *mut u32,
        values: *mut *mut c_void
    );
    cuModuleUnload(module: CUmodule);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut i32, function: CUfunction, threads: i32, shared_bytes: usize
    );
    cuOccupancyMaxActiveClusters(
        clusters: *mut i32, function: CUfunction, launch: *const CUlaunchConfig
    );
    cuPointerGetAttributes(
        count: u32, attributes: *mut u32, values: *mut *mut c_void, address: u64
    );
    cuStreamBeginCapture_v2(stream: CUstream, mode: u32);
    cuStreamCreateWithPriority(stream: *mut CUstream, flags: u32, priority: i32);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    cuStreamIsCapturing(stream: CUstream, status: *mut u32);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32);
    cuStreamWriteValue32_v2(stream: CUstream, address: u64, value: u32, flags: u32);
}
