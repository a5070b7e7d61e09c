//! The CPU as a device, whose lanes share a pool of threads.

mod chain;
mod division;
mod event;
mod lane;
pub(super) mod task;
mod team;
mod tiling;
mod trial;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use event::Event;
use lane::{Lane, Pool};
use rayon::ThreadPoolBuilder;

use super::host_memory;
use super::{
    Backend, Command, DeviceKind, Elapsed, EventKind, Function, Handle, Info, LoadError, Memory,
    Priority, Work,
};
use crate::error::{Error, Result};
use crate::graph::{Kernel, Place};
use crate::plan::{Costs, LaneKind, Target};

/// A wait costs less than any task, so independent tasks spread whatever they really cost.
const COSTS: Costs = Costs { task: 1.0, thread: 1e-3, byte: 1e-4, wait: 0.5, worth_a_wait: 10.0 };

pub(crate) struct Host {
    info: Info,
    pool: Arc<Pool>,
    opened: Instant,
}

impl Host {
    /// With no count of threads, there is one for each core.
    pub fn open(threads: Option<usize>) -> Result<Self> {
        let unavailable =
            |missing: String| Error::DeviceUnavailable { requested: "host".to_owned(), missing };
        if threads == Some(0) {
            return Err(unavailable("it needs at least one thread".to_owned()));
        }
        let pool = ThreadPoolBuilder::new()
            // Without optimisation, a long kernel has a frame of megabytes. Only the pages that it touches cost memory.
            .stack_size(32 << 20)
            .num_threads(threads.unwrap_or(0))
            .thread_name(|index| format!("kernweave-host-{index}"))
            .build()
            .map_err(|error| unavailable(format!("its threads did not start: {error}")))?;
        let threads = pool.current_num_threads();
        let target = Target { costs: COSTS, divides_tasks: true, ..Target::in_order(threads) };
        let info =
            info(DeviceKind::Host, "host".to_owned(), format!("CPU, {threads} threads"), target);
        let info =
            Info { queue_lanes: threads.min(Target::MAX_LANES), has_host_memory: true, ..info };
        Ok(Self { info, pool: Arc::new(Pool::new(pool)), opened: Instant::now() })
    }
}

/// Describes a device that runs host kernels. It has CUDA's limits, so that what runs here also runs there.
pub(super) fn info(kind: DeviceKind, name: String, hardware: String, target: Target) -> Info {
    Info {
        kind,
        name,
        hardware,
        target,
        max_grid: [i32::MAX as u32, 65_535, 65_535],
        max_block: [1024, 1024, 64],
        queue_lanes: 4,
        resets_on_device: false,
        has_host_memory: false,
        runs_host_code: true,
        is_deterministic: false,
    }
}

pub(super) fn load(kernel: &Kernel) -> Result<Function, LoadError> {
    if kernel.0.host.is_none() {
        return Err(LoadError::Missing { attribute: "`#[host(...)]`" });
    }
    Ok(Function {
        code: Handle::new(()),
        max_block_threads: 1024,
        max_shared_bytes: 227 << 10,
        required_block: None,
        can_wait: None,
        residency: None,
    })
}

impl Backend for Host {
    fn info(&self) -> &Info {
        &self.info
    }

    fn allocate(&self, bytes: usize, _place: Place) -> Result<Option<Memory>> {
        Ok(host_memory::allocate(bytes))
    }

    unsafe fn read(&self, address: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        to.copy_from_slice(unsafe { host_memory::bytes(address, to.len()) });
        Ok(())
    }

    unsafe fn write(&self, from: &[u8], address: u64) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { host_memory::bytes_mut(address, from.len()) }.copy_from_slice(from);
        Ok(())
    }

    fn load(&self, kernel: &Kernel) -> Result<Function, LoadError> {
        load(kernel)
    }

    fn create_lane(&self, _kind: LaneKind, _priority: Priority) -> Result<Handle> {
        Ok(Handle::new(Lane::new(self.pool.clone())))
    }

    fn create_events(&self, _kind: EventKind, count: usize) -> Result<Vec<Handle>> {
        Ok((0..count).map(|_| Handle::new(Event::default())).collect())
    }

    fn reset_event(&self, event: &Handle) -> Result<()> {
        event.get::<Event>().reset();
        Ok(())
    }

    unsafe fn submit(&self, lane: &Handle, commands: Vec<Command>, work: &Arc<Work>) -> Result<()> {
        // SAFETY: the caller gives the same promises.
        unsafe { lane.get::<Lane>().push(commands, work.clone()) };
        Ok(())
    }

    fn query(&self, event: &Handle) -> Result<bool> {
        Ok(event.get::<Event>().is_signalled())
    }

    fn wait(&self, event: &Handle, deadline: Option<Instant>) -> Result<bool> {
        Ok(event.get::<Event>().wait(deadline))
    }

    fn stamp_now(
        &self,
        event: &Handle,
        _deadline: Option<Instant>,
    ) -> Result<Option<Range<Instant>>> {
        let now = event.get::<Event>().stamp();
        Ok(Some(now..now))
    }

    fn elapsed(&self, from: &Handle, to: &Handle) -> Result<Elapsed> {
        let ticks = |event: &Handle| {
            event.get::<Event>().stamped_at().map_or(0, |at| (at - self.opened).as_nanos() as u64)
        };
        Ok(Elapsed::Ticks { from: ticks(from), to: ticks(to), bits: 64, per_second: 1_000_000_000 })
    }

    fn drain(&self, lane: &Handle) -> Result<()> {
        lane.get::<Lane>().drain();
        Ok(())
    }
}
