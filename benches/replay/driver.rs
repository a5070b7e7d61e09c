//! The raw driver objects that the baselines share.

use std::ffi::{CStr, CString, c_void};
use std::ptr;

use cudarc::driver::sys::{self, CUdevice_attribute};
use cudarc::nvrtc;

use crate::case::Task;
use crate::common::Result;
use crate::memory::Addresses;
use crate::{BLOCK_THREADS, KERNEL_SOURCE};

/// Calls the driver, and names the call in the error.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        cudarc::driver::sys::$function($($argument),*)
            .result()
            .map_err(|error| format!("{} failed: {error}", stringify!($function)))
    };
}
pub(crate) use call;

/// A stream and the kernels, in the primary context, which kernweave uses too. They last, and the
/// context stays current on the opening thread, until the process ends.
pub struct Gpu {
    pub name: String,
    pub stream: sys::CUstream,
    node: sys::CUfunction,
    biased_node: sys::CUfunction,
}

impl Gpu {
    /// Call this once kernweave has opened the GPU: cudarc panics where there is no driver.
    pub fn open(ordinal: usize) -> Result<Self> {
        let (mut device, mut context, mut name) = (0, ptr::null_mut(), [0_u8; 256]);
        // SAFETY: each call writes only to its output, and the name's length is given.
        unsafe {
            call!(cuDeviceGet(&mut device, ordinal as i32))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device))?;
            call!(cuDevicePrimaryCtxRetain(&mut context, device))?;
            call!(cuCtxSetCurrent(context))?;
        }
        let ptx = compile_kernels(device)?;
        let mut module = ptr::null_mut();
        let mut gpu = Self {
            name: CStr::from_bytes_until_nul(&name)?.to_string_lossy().into_owned(),
            stream: ptr::null_mut(),
            node: ptr::null_mut(),
            biased_node: ptr::null_mut(),
        };
        let non_blocking = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is current, the strings end in NUL, and each call writes one handle.
        unsafe {
            call!(cuModuleLoadData(&mut module, ptx.as_ptr().cast()))?;
            call!(cuModuleGetFunction(&mut gpu.node, module, c"node".as_ptr()))?;
            call!(cuModuleGetFunction(&mut gpu.biased_node, module, c"biased_node".as_ptr()))?;
            call!(cuStreamCreate(&mut gpu.stream, non_blocking))?;
        }
        Ok(gpu)
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        Ok(unsafe { call!(cuStreamSynchronize(self.stream)) }?)
    }
}

fn compile_kernels(device: sys::CUdevice) -> Result<CString> {
    // SAFETY: it only loads the vendor's library, whose initialisers have no preconditions.
    if !unsafe { nvrtc::sys::is_culib_present() } {
        return Err("this benchmark needs NVRTC on the library search path".into());
    }
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: the call writes only to `value`.
        unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device)) }.map(|()| value)
    };
    let major = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let options = nvrtc::CompileOptions {
        options: vec![format!("--gpu-architecture=compute_{major}{minor}")],
        ..Default::default()
    };
    Ok(CString::new(nvrtc::compile_ptx_with_opts(KERNEL_SOURCE, options)?.to_src())?)
}

/// A task's kernel, grid and arguments, worked out ahead of the clock.
pub struct KernelCall {
    function: sys::CUfunction,
    blocks: u32,
    pointers: [sys::CUdeviceptr; 4],
    len: i32,
    bias: f32,
}

impl KernelCall {
    pub fn new(task: Task, addresses: Addresses, gpu: &Gpu) -> Self {
        let [a, b, c] = task.sources;
        Self {
            function: if task.bias.is_some() { gpu.biased_node } else { gpu.node },
            blocks: task.len.div_ceil(BLOCK_THREADS) as u32,
            pointers: [a, b, c, task.out].map(|place| addresses.of(place)),
            len: task.len as i32,
            bias: task.bias.unwrap_or_default(),
        }
    }

    /// Lends the call in the driver's form. The driver copies as many arguments as the kernel takes.
    pub fn with_params<T>(&self, pass: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> T) -> T {
        fn erase<A>(argument: &A) -> *mut c_void {
            ptr::from_ref(argument).cast_mut().cast()
        }
        let [a, b, c, out] = self.pointers.each_ref().map(erase);
        let mut arguments = [a, b, c, out, erase(&self.len), erase(&self.bias)];
        pass(&sys::CUDA_KERNEL_NODE_PARAMS {
            func: self.function,
            gridDimX: self.blocks,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: BLOCK_THREADS as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            kernelParams: arguments.as_mut_ptr(),
            extra: ptr::null_mut(),
            kern: ptr::null_mut(),
            ctx: ptr::null_mut(),
        })
    }
}

/// A graph and its executable form.
pub struct NativeGraph<'gpu> {
    pub gpu: &'gpu Gpu,
    /// Null until a builder sets it. It is kept because patches name its nodes.
    pub template: sys::CUgraph,
    /// Null until [`instantiate`](Self::instantiate).
    pub executable: sys::CUgraphExec,
}

impl<'gpu> NativeGraph<'gpu> {
    pub fn unbuilt(gpu: &'gpu Gpu) -> Self {
        Self { gpu, template: ptr::null_mut(), executable: ptr::null_mut() }
    }

    pub fn instantiate(&mut self) -> Result<()> {
        // SAFETY: the template and the stream are alive, and only the new handle is written.
        unsafe {
            call!(cuGraphInstantiateWithFlags(&mut self.executable, self.template, 0))?;
            call!(cuGraphUpload(self.executable, self.gpu.stream))?;
        }
        self.gpu.synchronize()
    }

    pub fn launch(&self) -> Result<()> {
        // SAFETY: the nodes stay within the case's memory, which outlives every variant.
        Ok(unsafe { call!(cuGraphLaunch(self.executable, self.gpu.stream)) }?)
    }
}

impl Drop for NativeGraph<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the handles.
        unsafe {
            if !self.executable.is_null() {
                sys::cuGraphExecDestroy(self.executable);
            }
            if !self.template.is_null() {
                sys::cuGraphDestroy(self.template);
            }
        }
    }
}
