//! GPUs with a Level Zero driver, on the core API that every driver has.
//!
//! Lists are out of order, and events come from pools and need resetting. `Info` says both, so
//! in-order lists and counter-based events would change that and the two descriptions in `list` and
//! `event`, and nothing in the runtime. Old drivers accept their flags and ignore them, so they must be
//! chosen by version and extension.

mod context;
mod event;
mod fill;
mod kernel;
mod lane;
mod libraries;
mod library;
mod list;
mod memory;
mod module;
mod ocloc;
mod pitched;
mod properties;
pub(crate) mod spirv;
mod status;
mod watchdog;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use context::Context;
use event::Event;
use lane::Lane;
use level_zero_sys::{Api, ze_context_handle_t, ze_device_handle_t};
use libraries::LibraryLane;
pub(crate) use library::device_count;
use memory::Allocator;
use module::Modules;
use properties::Properties;
use watchdog::Watchdog;

use super::{
    Backend, Capabilities, Captured, Command, DeviceKind, Elapsed, EventKind, Function, Handle,
    Info, Libraries, LoadError, Memory, Precompiler, Priority, Program, RecordedLists, Work,
};
use crate::error::Result;
use crate::graph::{ClosureError, Kernel, LibraryTask, Place};
use crate::optimise::BlockLimits;
use crate::plan::{LaneKind, Target};

pub(crate) struct LevelZero {
    info: Info,
    context: Arc<Context>,
    properties: Properties,
    allocator: Allocator,
    modules: Modules,
    watchdog: Watchdog,
    /// Each kind of lane takes the engines round-robin, so lanes that are made together lie apart.
    lanes_made: [AtomicUsize; 3],
}

impl LevelZero {
    /// `ordinal` must be below [`device_count`].
    pub fn open(ordinal: usize) -> Result<Self> {
        let Ok(library) = library::get() else { unreachable!("its devices have been counted") };
        let name = format!("level-zero:{ordinal}");
        let context = Arc::new(Context::open(&library.api, library.gpus[ordinal], name)?);
        let properties = Properties::read(&context)?;
        let Properties { engines, compute: limits, .. } = &properties;
        let info = Info {
            kind: DeviceKind::LevelZero,
            name: context.name.clone(),
            hardware: properties.hardware(),
            target: Target::out_of_order(engines.compute.len()).with_copy_lanes(engines.copy.len()),
            max_grid: [limits.maxGroupCountX, limits.maxGroupCountY, limits.maxGroupCountZ],
            max_block: [limits.maxGroupSizeX, limits.maxGroupSizeY, limits.maxGroupSizeZ],
            queue_lanes: engines.compute.len(),
            resets_on_device: true,
            has_host_memory: false,
            runs_host_code: false,
            is_deterministic: false,
        };
        Ok(Self {
            info,
            allocator: Allocator::new(
                context.clone(),
                engines.host,
                properties.device.maxMemAllocSize,
            ),
            context,
            properties,
            modules: Modules::default(),
            watchdog: Watchdog::default(),
            lanes_made: <_>::default(),
        })
    }

    pub fn library_lane(&self) -> Result<LibraryLane> {
        let engine = self.properties.engines.compute[0];
        Lane::new(&self.context, engine, Priority::Normal).map(|lane| LibraryLane(lane.into()))
    }

    pub fn handles(&self) -> (&'static Api, ze_context_handle_t, ze_device_handle_t) {
        (self.context.api, self.context.raw.0, self.context.device.0)
    }
}

impl Backend for LevelZero {
    fn info(&self) -> &Info {
        &self.info
    }

    fn capabilities(self: Arc<Self>) -> Capabilities {
        let (lists, libraries) = (Some(self.clone() as _), Some(self.clone() as _));
        Capabilities { lists, libraries, precompiler: Some(self), ..<_>::default() }
    }

    fn allocate(&self, bytes: usize, place: Place) -> Result<Option<Memory>> {
        self.allocator.allocate(bytes, place)
    }

    unsafe fn read(&self, address: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller gives the same promises.
        unsafe { self.allocator.read(address, to) }
    }

    unsafe fn write(&self, from: &[u8], address: u64) -> Result<()> {
        // SAFETY: the caller gives the same promises.
        unsafe { self.allocator.write(from, address) }
    }

    fn load(&self, kernel: &Kernel) -> Result<Function, LoadError> {
        kernel::load(&self.context, &self.properties, &self.modules, kernel)
    }

    fn create_lane(&self, kind: LaneKind, priority: Priority) -> Result<Handle> {
        let engines = match kind {
            LaneKind::Compute | LaneKind::Host => &self.properties.engines.compute,
            LaneKind::Copy => &self.properties.engines.copy,
        };
        let number = self.lanes_made[kind as usize].fetch_add(1, Ordering::Relaxed);
        Lane::new(&self.context, engines[number % engines.len()], priority).map(Handle::new)
    }

    fn create_events(&self, kind: EventKind, count: usize) -> Result<Vec<Handle>> {
        event::create(&self.context, kind, count)
    }

    fn reset_event(&self, event: &Handle) -> Result<()> {
        event.get::<Event>().reset()
    }

    unsafe fn submit(&self, lane: &Handle, commands: Vec<Command>, work: &Arc<Work>) -> Result<()> {
        // SAFETY: the caller gives the same promises.
        unsafe { lane.get::<Lane>().submit(&commands, work) }
    }

    fn query(&self, event: &Handle) -> Result<bool> {
        self.wait(event, Some(Instant::now()))
    }

    fn wait(&self, event: &Handle, deadline: Option<Instant>) -> Result<bool> {
        let is_signalled = event.get::<Event>().wait(deadline)?;
        if !is_signalled {
            self.watchdog.note_unsignalled(event);
        }
        Ok(is_signalled)
    }

    fn stamp_now(&self, event: &Handle, _: Option<Instant>) -> Result<Option<Range<Instant>>> {
        let before = Instant::now();
        event.get::<Event>().stand_for_now()?;
        Ok(Some(before..Instant::now()))
    }

    fn elapsed(&self, from: &Handle, to: &Handle) -> Result<Elapsed> {
        let bits = self.properties.timestamp_bits();
        let ticks =
            |event: &Handle| event.get::<Event>().ticks().map(|all| all & u64::MAX >> (64 - bits));
        let per_second = self.properties.device.timerResolution.max(1);
        Ok(Elapsed::Ticks { from: ticks(from)?, to: ticks(to)?, bits, per_second })
    }

    fn drain(&self, lane: &Handle) -> Result<()> {
        lane.get::<Lane>().drain()
    }
}

impl Precompiler for LevelZero {
    /// Each thread takes shared memory for a reduction here, and a larger group may not fit the registers.
    fn block_limits(&self) -> BlockLimits {
        let device = &self.properties.device;
        BlockLimits {
            threads: self.info.max_block[0].min(256) as usize,
            shared_bytes: 32 << 10,
            tile_shared_bytes: 32 << 10,
            multiprocessors: (device.numSlices * device.numSubslicesPerSlice).max(1) as usize,
            resident_threads: 2048,
            resident_shared_bytes: 200_000,
            has_watchdog: false,
        }
    }

    fn precompile(&self, kernel: &Kernel) -> Result<Handle, LoadError> {
        self.load(kernel).map(|function| function.code)
    }

    fn loading_waits(&self) -> bool {
        false
    }
}

impl RecordedLists for LevelZero {
    fn record(
        &self,
        lane: &Handle,
        commands: &[Command],
        program: &Program,
        old: Option<Handle>,
    ) -> Result<Handle> {
        lane.get::<Lane>().record(commands, program, old).map(Handle::new)
    }
}

impl Libraries for LevelZero {
    fn capture(&self, _: &LibraryTask, _: &[Range<u64>], _: bool) -> Result<Captured> {
        Ok(Captured::Later)
    }

    unsafe fn run(
        &self,
        task: &LibraryTask,
        ranges: &[Range<u64>],
    ) -> Result<Result<(), ClosureError>> {
        // SAFETY: the caller gives the same promises.
        unsafe { libraries::run(task, ranges) }
    }
}
