//! NVIDIA GPUs, through CUDA's driver.

mod builtin;
pub(crate) mod code;
mod driver;
pub(crate) mod fused;
mod graph;
pub(crate) mod hardware;
mod interop;
mod launch;
mod memory;
mod sys;
mod toolkit;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use builtin::Builtins;
use code::Modules;
use code::{KernelCode, load};
use driver::{Context, Event, Stream};
pub(crate) use driver::{ContextKind, device_count};
use fused::{FusedKernels, Reading};
use graph::NativeGraph;
use hardware::Gpu;
pub(crate) use interop::{Cublas, CublasApi, Gemm, GemmInput, LibraryStream};
use interop::{capture, run_library_task};
use launch::{Lane, Translator};
use memory::Allocator;
pub(crate) use memory::{owns, set_owned};
use parking_lot::Mutex;

use super::{
    Backend, Capabilities, Captured, Command, Compiling, DeviceKind, Elapsed, EventKind, Function,
    Handle, Info, KernelFusion, Libraries, LoadError, Memory, NativeGraphs, Precompiler, Priority,
    Program, Transfer, Work,
};
use crate::error::Result;
use crate::graph::{ClosureError, CudaCode, CudaForm, Kernel, LibraryTask, Place};
use crate::optimise::BlockLimits;
use crate::plan::launches::{self, FusedKernel, Fusibility};
use crate::plan::{LaneKind, Schedule};

pub(crate) struct Cuda {
    info: Info,
    context: Arc<Context>,
    allocator: Allocator,
    modules: Arc<Modules>,
    fused: FusedKernels,
    translator: Translator,
    /// Carries nothing but the clock's events. Made when first needed.
    clock_stream: Mutex<Option<Stream>>,
    gpu: Gpu,
}

impl Cuda {
    /// `ordinal` must be below [`device_count`].
    pub fn open(ordinal: usize, kind: ContextKind) -> Result<Self> {
        let context = Arc::new(Context::open(ordinal, kind)?);
        let _pass = crate::exit::pass();
        let get = |attribute| context.attribute(attribute);
        let gpu = Gpu::of(&context)?;
        let info = Info {
            kind: DeviceKind::Cuda,
            name: context.name.clone(),
            hardware: context.hardware()?,
            target: gpu.target(),
            queue_lanes: 4,
            resets_on_device: false,
            has_host_memory: false,
            runs_host_code: false,
            is_deterministic: false,
            max_grid: [
                get(sys::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                get(sys::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                get(sys::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ],
            max_block: [
                get(sys::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                get(sys::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                get(sys::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
        };
        let modules = Arc::new(Modules::new(context.clone(), gpu.capability));
        Ok(Self {
            info,
            gpu,
            allocator: Allocator::new(&context)?,
            translator: Translator {
                context: context.clone(),
                builtins: Builtins::new(modules.clone()),
            },
            modules,
            fused: FusedKernels::default(),
            clock_stream: Mutex::default(),
            context,
        })
    }

    /// The memory keeps its module loaded.
    pub fn variable(&self, code: &CudaCode, name: &str) -> Result<Memory, LoadError> {
        let module = match (&code.form, &code.entry) {
            (CudaForm::Image(image), None) => self.modules.get(image)?,
            (CudaForm::Image(image), Some(entry)) => self.modules.find(image, entry)?.0,
            (CudaForm::Loaded(_), _) => {
                let log =
                    "cudarc has loaded this code, so give its symbol's address to `Bridge::wrap`"
                        .to_owned();
                return Err(LoadError::Build { log });
            }
        };
        let (address, bytes) = module.variable(name)?;
        Ok(self.allocator.foreign(address, bytes, Some(Handle::new(module))))
    }
}

impl Backend for Cuda {
    fn info(&self) -> &Info {
        &self.info
    }

    fn capabilities(self: Arc<Self>) -> Capabilities {
        let fusion = self.info.target.hardware.is_some().then(|| self.clone() as _);
        let (graphs, libraries) = (Some(self.clone() as _), Some(self.clone() as _));
        Capabilities { graphs, lists: None, fusion, libraries, precompiler: Some(self) }
    }

    fn allocate(&self, bytes: usize, place: Place) -> Result<Option<Memory>> {
        self.allocator.allocate(bytes, place)
    }

    unsafe fn read(&self, address: u64, to: &mut [u8]) -> Result<()> {
        let (to, bytes) = (to.as_mut_ptr().expose_provenance() as u64, to.len());
        // SAFETY: the caller vouches for the source, and the destination is borrowed throughout.
        unsafe { self.allocator.copy(&[Transfer { from: address, to, bytes }]) }
    }

    unsafe fn write(&self, from: &[u8], address: u64) -> Result<()> {
        let (from, bytes) = (from.as_ptr().expose_provenance() as u64, from.len());
        // SAFETY: the caller vouches for the destination, and the source is borrowed throughout.
        unsafe { self.allocator.copy(&[Transfer { from, to: address, bytes }]) }
    }

    fn load(&self, kernel: &Kernel) -> Result<Function, LoadError> {
        load(&self.modules, kernel, self.gpu)
    }

    fn create_lane(&self, _kind: LaneKind, priority: Priority) -> Result<Handle> {
        let stream = Stream::with_priority(&self.context, priority)?;
        Ok(Handle::new(Lane { stream, linear_graphs: Mutex::default() }))
    }

    fn create_events(&self, kind: EventKind, count: usize) -> Result<Vec<Handle>> {
        let current = self.context.enter()?;
        (0..count).map(|_| Event::new(&self.context, &current, kind).map(Handle::new)).collect()
    }

    fn reset_event(&self, _event: &Handle) -> Result<()> {
        // A wait binds to the latest record, and every wait is submitted after its record.
        Ok(())
    }

    unsafe fn submit(&self, lane: &Handle, commands: Vec<Command>, work: &Arc<Work>) -> Result<()> {
        // SAFETY: the caller gives the same promises.
        unsafe { self.translator.submit_list(lane.get(), &commands, &work.program) }
    }

    fn query(&self, event: &Handle) -> Result<bool> {
        event.get::<Event>().query()
    }

    fn wait(&self, event: &Handle, deadline: Option<Instant>) -> Result<bool> {
        event.get::<Event>().wait(deadline)
    }

    fn stamp_now(
        &self,
        event: &Handle,
        deadline: Option<Instant>,
    ) -> Result<Option<Range<Instant>>> {
        let stream = &mut *self.clock_stream.lock();
        let stream = match stream {
            Some(stream) => stream,
            None => stream.insert(Stream::new(&self.context)?),
        };
        let (event, current) = (event.get::<Event>(), self.context.enter()?);
        let before = Instant::now();
        // SAFETY: the stream is alive.
        unsafe { event.record(&current, stream.raw.0) }?;
        Ok(event.wait(deadline)?.then(|| before..Instant::now()))
    }

    fn elapsed(&self, from: &Handle, to: &Handle) -> Result<Elapsed> {
        to.get::<Event>().milliseconds_since(from.get()).map(Elapsed::Milliseconds)
    }

    fn drain(&self, lane: &Handle) -> Result<()> {
        lane.get::<Lane>().stream.drain(&self.context.enter()?)
    }
}

impl NativeGraphs for Cuda {
    fn instantiate(
        &self,
        program: &Program,
        schedule: &Schedule,
        is_timed: bool,
    ) -> Result<Handle> {
        Ok(Handle::new(Mutex::new(NativeGraph::build(
            &self.translator,
            program,
            schedule,
            is_timed,
        )?)))
    }

    fn patch(&self, graph: &Handle, program: &Program, tasks: &[u32]) -> Result<()> {
        graph.get::<Mutex<NativeGraph>>().lock().patch(&self.translator, program, tasks)
    }
}

impl Precompiler for Cuda {
    fn block_limits(&self) -> BlockLimits {
        self.gpu.block_limits()
    }

    fn precompile(&self, kernel: &Kernel) -> Result<Handle, LoadError> {
        match kernel.0.cuda.as_ref().map(|code| &code.form) {
            Some(CudaForm::Image(image)) => self.modules.precompile(image).map(Handle::new),
            _ => Ok(Handle::new(())),
        }
    }

    fn loading_waits(&self) -> bool {
        true
    }
}

impl KernelFusion for Cuda {
    fn fusibility(&self, kernel: &Kernel, function: &Function) -> Arc<Fusibility> {
        let code = function.code.get::<KernelCode>();
        let read = || Reading::of(kernel, code, function.can_wait, self.gpu.capability);
        code.reading.get_or_init(read).fusibility.clone()
    }

    fn load_fused(
        &self,
        kernel: &FusedKernel,
        functions: &[Option<Function>],
        compiling: Compiling,
    ) -> Result<Option<launches::Code>, String> {
        self.fused.load(&self.modules, kernel, functions, compiling)
    }

    fn load_compiled(&self, is_idle: &dyn Fn() -> bool) {
        self.fused.catch_up(&self.modules, is_idle);
    }

    unsafe fn copy_within(&self, copies: &[Transfer]) -> Result<()> {
        // SAFETY: the caller gives the same promises.
        unsafe { self.allocator.copy(copies) }
    }
}

impl Libraries for Cuda {
    fn capture(
        &self,
        task: &LibraryTask,
        ranges: &[Range<u64>],
        is_body: bool,
    ) -> Result<Captured> {
        capture(task, ranges, is_body)
    }

    unsafe fn run(
        &self,
        task: &LibraryTask,
        ranges: &[Range<u64>],
    ) -> Result<Result<(), ClosureError>> {
        run_library_task(task, ranges)
    }
}
