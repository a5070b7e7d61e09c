//! NVIDIA GPUs, through cudarc's bindings to the driver.

mod builtin;
pub(crate) mod code;
mod driver;
mod fused;
mod graph;
pub(crate) mod hardware;
mod interop;
mod launch;
mod memory;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use builtin::Builtins;
use code::Modules;
use code::{KernelCode, load};
use cudarc::driver::sys::CUdevice_attribute::*;
use driver::{Context, Event, Stream, driver_version};
pub(crate) use driver::{ContextKind, device_count};
use fused::{FusedKernels, Reading};
use graph::NativeGraph;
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
use crate::graph::{ClosureError, CudaForm, Kernel, LibraryTask, Place};
use crate::optimise::BlockLimits;
use crate::plan::launches::{self, FusedKernel, Fusibility};
use crate::plan::{LaneKind, Schedule, Target};

/// Programmatic dependent launch came with this compute capability.
const PDL_CAPABILITY: (u32, u32) = (9, 0);

/// Older drivers have been reported to crash on a graph's node with more than 4 KiB of parameters.
const LARGE_TABLES_DRIVER: i32 = 13_000;

pub(crate) struct Cuda {
    info: Info,
    context: Arc<Context>,
    allocator: Allocator,
    modules: Arc<Modules>,
    fused: FusedKernels,
    translator: Translator,
    /// Carries nothing but the clock's events. Made when first needed.
    clock_stream: Mutex<Option<Stream>>,
    shared_bytes_per_block: u32,
    multiprocessors: usize,
}

impl Cuda {
    /// `ordinal` must be below [`device_count`].
    pub fn open(ordinal: usize, kind: ContextKind) -> Result<Self> {
        let context = Arc::new(Context::open(ordinal, kind)?);
        let _pass = crate::exit::pass();
        let get = |attribute| context.attribute(attribute);
        let capability = (
            get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        );
        let (mut target, multiprocessors) =
            (Target::native_graph(), get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?);
        if capability >= PDL_CAPABILITY {
            let resident =
                multiprocessors * get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
            let mut hardware = hardware::HOPPER;
            if driver_version() < LARGE_TABLES_DRIVER {
                hardware.parameter_bytes = 4 << 10;
            }
            target = target.with_early_launch(resident as usize).with_fusion(hardware);
        }
        let info = Info {
            kind: DeviceKind::Cuda,
            name: context.name.clone(),
            hardware: context.hardware()?,
            target,
            queue_lanes: 4,
            resets_on_device: false,
            has_host_memory: false,
            runs_host_code: false,
            is_deterministic: false,
            max_grid: [
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ],
            max_block: [
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
        };
        let modules = Arc::new(Modules::new(context.clone(), capability));
        Ok(Self {
            info,
            shared_bytes_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            multiprocessors: multiprocessors as usize,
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
}

impl Backend for Cuda {
    fn info(&self) -> &Info {
        &self.info
    }

    fn capabilities(self: Arc<Self>) -> Capabilities {
        let fusion = self.info.target.pdl.is_some().then(|| self.clone() as _);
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
        load(&self.modules, kernel, self.shared_bytes_per_block)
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
    /// A kernel may declare 48 KiB.
    fn block_limits(&self) -> BlockLimits {
        BlockLimits {
            threads: self.info.max_block[0] as usize,
            shared_bytes: 44 << 10,
            tile_shared_bytes: 48 << 10,
            multiprocessors: self.multiprocessors,
        }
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
        let read = || {
            Reading::of(
                kernel,
                code.ptx(),
                code.registers,
                function.can_wait,
                self.modules.capability,
            )
        };
        code.reading.get_or_init(read).fusibility.clone()
    }

    fn load_fused(
        &self,
        kernel: &FusedKernel,
        functions: &[Function],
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
