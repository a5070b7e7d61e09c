//! When executables are fused, on a host device that pretends to compile fused kernels.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Instant;

use crate::backend::host::Host;
use crate::backend::{
    Backend, Capabilities, Command, Compiling, Elapsed, EventKind, Function, Handle, Info,
    KernelFusion, LoadError, Memory, NativeGraphs, Priority, Program, Transfer, Work,
};
use crate::error::{Error, Result};
use crate::graph::{Kernel, Place};
use crate::plan::launches::tests::{MadeUp, hopper, launch, looped};
use crate::plan::launches::{Code, FusedKernel, Fuser, Fusibility};
use crate::plan::{LaneKind, Schedule};
use crate::{Buffer, Device, Executable, Param, Update, repeat};

#[derive(Default)]
struct Driver {
    /// Fused kernels that a caller has waited for.
    waits: AtomicUsize,
    has_compiled: AtomicBool,
    refuses_fused_graphs: AtomicBool,
    graphs: AtomicUsize,
}

struct Pretender {
    host: Host,
    info: Info,
    driver: Arc<Driver>,
}

/// Hands these methods to the host.
macro_rules! forward {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($parameter: $ty),*) -> $result { self.host.$name($($parameter),*) })*
    };
}

impl Backend for Pretender {
    forward! {
        fn allocate(bytes: usize, place: Place) -> Result<Option<Memory>>;
        fn load(kernel: &Kernel) -> Result<Function, LoadError>;
        fn create_lane(kind: LaneKind, priority: Priority) -> Result<Handle>;
        fn create_events(kind: EventKind, count: usize) -> Result<Vec<Handle>>;
        fn reset_event(event: &Handle) -> Result<()>;
        fn query(event: &Handle) -> Result<bool>;
        fn wait(event: &Handle, deadline: Option<Instant>) -> Result<bool>;
        fn stamp_now(event: &Handle, deadline: Option<Instant>) -> Result<Option<Range<Instant>>>;
        fn elapsed(from: &Handle, to: &Handle) -> Result<Elapsed>;
        fn drain(lane: &Handle) -> Result<()>;
    }

    fn info(&self) -> &Info {
        &self.info
    }

    fn capabilities(self: Arc<Self>) -> Capabilities {
        Capabilities { graphs: Some(self.clone()), fusion: Some(self), ..<_>::default() }
    }

    unsafe fn read(&self, _: u64, _: &mut [u8]) -> Result<()> {
        unreachable!("these tests look only at plans")
    }

    unsafe fn write(&self, _: &[u8], _: u64) -> Result<()> {
        unreachable!("these tests look only at plans")
    }

    unsafe fn submit(&self, lane: &Handle, mut list: Vec<Command>, work: &Arc<Work>) -> Result<()> {
        list.retain(|command| matches!(command, Command::Complete(_)));
        // SAFETY: the list has no task, and the caller keeps its event.
        unsafe { self.host.submit(lane, list, work) }
    }
}

impl NativeGraphs for Pretender {
    fn instantiate(&self, _: &Program, schedule: &Schedule, _: bool) -> Result<Handle> {
        if schedule.fused().is_some() && self.driver.refuses_fused_graphs.load(SeqCst) {
            return Err(Error::Driver { task: None, call: "instantiate", cause: "no room".into() });
        }
        self.driver.graphs.fetch_add(1, SeqCst);
        Ok(Handle::new(()))
    }

    fn patch(&self, _: &Handle, _: &Program, _: &[u32]) -> Result<()> {
        Ok(())
    }
}

impl KernelFusion for Pretender {
    fn fusibility(&self, kernel: &Kernel, _: &Function) -> Arc<Fusibility> {
        MadeUp { can_load: true }.fusibility(kernel).unwrap()
    }

    fn load_fused(
        &self,
        _: &FusedKernel,
        _: &[Option<Function>],
        compiling: Compiling,
    ) -> Result<Option<Code>, String> {
        self.driver.waits.fetch_add(usize::from(compiling == Compiling::Now), SeqCst);
        let is_at_hand = compiling == Compiling::Now || self.driver.has_compiled.load(SeqCst);
        Ok(is_at_hand.then(|| Arc::new(()) as Code))
    }

    fn load_compiled(&self, _: &dyn Fn() -> bool) {}

    unsafe fn copy_within(&self, _: &[Transfer]) -> Result<()> {
        Ok(())
    }
}

fn open() -> (Device, Arc<Driver>, Buffer<u32>) {
    let host = Host::open(Some(1)).unwrap();
    let (name, hardware) = ("pretender".into(), String::new());
    let info = Info { name, hardware, target: hopper(), ..*host.info() };
    let driver = Arc::<Driver>::default();
    let backend = Pretender { host, info, driver: driver.clone() };
    let device = Device::with_fusion(backend, None).unwrap();
    let cells = device.zeros(CHAINS).unwrap();
    (device, driver, cells)
}

const CHAINS: usize = 4;
const BRIEF: u32 = 1;
const LONG: u32 = 100_000;

/// Records chains of tasks, of which one in each level takes so many `iterations`. They are fused while that
/// is brief.
fn chains(cells: &mut Buffer<u32>, levels: usize, iterations: u32) {
    for level in 0..levels {
        for (chain, cell) in cells.chunks_mut(1).enumerate() {
            let iterations = if chain == level % CHAINS { iterations } else { BRIEF };
            launch(looped, iterations).writes(cell).grid(2);
        }
    }
}

fn run(exe: &mut Executable, times: usize) {
    (0..times).for_each(|_| exe.run().unwrap().wait().unwrap());
}

#[test]
fn an_update_waits_for_no_compiler_and_is_fused_once_that_has_finished() -> Result<()> {
    let (device, driver, mut cells) = open();
    let mut exe = device.compile(|| chains(&mut cells, 8, BRIEF))?;
    assert_eq!((exe.plan().is_fused(), driver.waits.load(SeqCst)), (true, 1));
    assert_eq!(exe.update(|| chains(&mut cells, 9, BRIEF))?, Update::Rebuilt);
    run(&mut exe, 10);
    assert!(exe.plan().to_string().contains("its kernel is not compiled yet"), "{}", exe.plan());
    driver.has_compiled.store(true, SeqCst);
    run(&mut exe, 1);
    assert_eq!((exe.plan().is_fused(), driver.waits.load(SeqCst)), (true, 1));
    assert_eq!(driver.graphs.load(SeqCst), 3);
    Ok(())
}

#[test]
fn a_call_waits_for_no_compiler_and_its_kept_plan_is_fused_later() -> Result<()> {
    let (device, driver, mut cells) = open();
    let mut graphs_after_calls = || {
        (0..10).for_each(|_| device.run(|| chains(&mut cells, 8, BRIEF)).unwrap().wait().unwrap());
        driver.graphs.load(SeqCst)
    };
    assert_eq!(graphs_after_calls(), 1);
    driver.has_compiled.store(true, SeqCst);
    assert_eq!(graphs_after_calls(), 2);
    assert_eq!((driver.waits.load(SeqCst), device.stats().plans_made), (0, 1));
    Ok(())
}

#[test]
fn fusion_is_chosen_again_when_tasks_grow_and_when_they_shrink() -> Result<()> {
    for is_looped in [false, true] {
        let (device, driver, mut cells) = open();
        driver.has_compiled.store(true, SeqCst);
        let mut flag = device.zeros(1)?;
        let mut record = |iterations| match is_looped {
            true => repeat(1).while_set(&mut flag, |_| chains(&mut cells, 8, iterations)),
            false => chains(&mut cells, 8, iterations),
        };
        let mut exe = device.compile(|| record(BRIEF))?;
        let launches =
            |exe: &Executable| exe.plan().bodies.first().unwrap_or(exe.plan()).counts().launches;
        let while_brief = launches(&exe);
        assert!(matches!(exe.update(|| record(BRIEF + 1))?, Update::Patched(_)));
        assert_eq!(exe.update(|| record(LONG))?, Update::Rebuilt);
        assert_eq!((while_brief < 8 * CHAINS, launches(&exe)), (true, 8 * CHAINS));
        assert!(matches!(exe.update(|| record(BRIEF))?, Update::Patched(_)));
        run(&mut exe, 40);
        assert_eq!(launches(&exe), while_brief);
    }
    Ok(())
}

#[crate::kernel(block = 32)]
fn spin(_: crate::Thread, iterations: u32, cell: &mut [u32]) {
    for _ in 0..iterations {
        cell[0] += 1;
    }
}

#[test]
fn a_param_can_outgrow_a_fusion_too() -> Result<()> {
    let (device, driver, mut cells) = open();
    driver.has_compiled.store(true, SeqCst);
    let iterations = Param::new(BRIEF);
    let mut exe = device.compile(|| {
        (0..8).for_each(|_| cells.chunks_mut(1).for_each(|cell| spin(&iterations, cell).grid(2)))
    })?;
    assert!(exe.plan().to_string().contains("a persistent kernel"), "{}", exe.plan());
    iterations.set(LONG);
    run(&mut exe, 1);
    assert!(!exe.plan().to_string().contains("a persistent kernel"), "{}", exe.plan());
    Ok(())
}

#[test]
fn sizes_that_keep_changing_build_few_graphs() -> Result<()> {
    for period in [1, 7, 50] {
        let (device, driver, mut cells) = open();
        driver.has_compiled.store(true, SeqCst);
        let mut exe = device.compile(|| chains(&mut cells, 8, BRIEF))?;
        for step in 0..2000 {
            exe.update(|| chains(&mut cells, 8, [BRIEF, LONG][step / period % 2]))?;
            run(&mut exe, 1);
        }
        let graphs = driver.graphs.load(SeqCst);
        assert!(graphs <= 16, "{graphs} graphs with a period of {period}");
    }
    Ok(())
}

#[test]
fn a_fused_graph_that_the_driver_refuses_is_built_unfused() -> Result<()> {
    let (device, driver, mut cells) = open();
    driver.refuses_fused_graphs.store(true, SeqCst);
    let mut exe = device.compile(|| chains(&mut cells, 8, BRIEF))?;
    run(&mut exe, 100);
    let plan = exe.plan().to_string();
    assert!(!exe.plan().is_fused() && plan.contains("the driver has refused"), "{plan}");
    assert_eq!(driver.graphs.load(SeqCst), 1);
    Ok(())
}
