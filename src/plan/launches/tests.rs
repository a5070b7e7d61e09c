//! Plans graphs of made-up kernels.

use std::sync::{Arc, LazyLock};

use super::*;
use crate::backend::cuda::hardware::HOPPER;
use crate::graph::Effort;
use crate::plan::Hardware;
use crate::ptx::fusion::effort::Loops;
use crate::{Buffer, Device, Launch, Slice, Target, copy, fill, host_task, repeat};

/// A kernel's name says what its code is like.
pub(crate) struct MadeUp {
    pub can_load: bool,
}

impl Fuser for MadeUp {
    fn fusibility(&self, kernel: &Kernel) -> Option<Arc<Fusibility>> {
        let mut code = Fusibility {
            can_wait: Some(<_>::default()),
            is_understood: true,
            horizontal: Ok(()),
            persistent: Ok(Warps::Any),
            cooperates: false,
            argument_bytes: 40,
            static_shared_bytes: 0,
            registers: 16,
            instructions: 30,
            effort: Effort::fixed(30),
        };
        match kernel.name() {
            "looped" | "spin" => {
                let loops = Loops {
                    straight: 30,
                    looped: 10,
                    depth: 1,
                    parameters: vec![0],
                    ..<_>::default()
                };
                code.effort = loops.effort();
            }
            "searching" => code.effort = Effort::UNKNOWN,
            "leaving" => code.persistent = Err("it leaves early".into()),
            "stubborn" => code = Fusibility::refused("it is stubborn", Some(<_>::default())),
            "greedy" => code.registers = 200,
            "meeting" => code.cooperates = true,
            _ => {}
        }
        Some(Arc::new(code))
    }

    fn load(&self, _: &Graph, _: &FusedKernel) -> Result<Option<Code>, String> {
        if self.can_load { Ok(Some(Arc::new(()))) } else { Err("nothing loads".into()) }
    }
}

pub(crate) fn hopper() -> Target {
    Target::native_graph().with_early_launch(132 * 2048).with_fusion(HOPPER)
}

pub(crate) fn named(name: &str) -> Fusion {
    name.parse().unwrap()
}

static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::host_with_threads(1).unwrap());

crate::kernels! {
    unsafe extern {
        #[host(|_, _| ())]
        safe fn brief(iterations: u32);

        #[host(|_, _| ())]
        pub(crate) safe fn looped(iterations: u32);

        #[host(|_, _| ())]
        safe fn searching(iterations: u32);

        #[host(|_, _| ())]
        safe fn leaving(iterations: u32);

        #[host(|_, _| ())]
        safe fn stubborn(iterations: u32);

        #[host(|_, _| ())]
        safe fn greedy(iterations: u32);

        #[host(|_, _| ())]
        safe fn meeting(iterations: u32);
    }
}

pub(crate) fn launch(kernel: fn(u32) -> Launch<'static>, iterations: u32) -> Launch<'static> {
    kernel(iterations).block(256)
}

fn buffer(len: usize) -> Buffer<u32> {
    DEVICE.zeros(len).unwrap()
}

fn fused(fusion: Fusion, body: impl FnOnce()) -> Plan {
    fused_for(&hopper(), fusion, body)
}

fn fused_for(target: &Target, fusion: Fusion, body: impl FnOnce()) -> Plan {
    let mut plan = Plan::new(Graph::record(body).unwrap(), target);
    plan.fuse(fusion, &MadeUp { can_load: true });
    assert_eq!(plan.check(), Ok(()), "{plan}");
    plan
}

/// Each task reads `reach` columns to either side in the level before. `task` gets its column.
fn mesh([width, levels, reach, blocks]: [usize; 4], task: impl Fn(usize) -> Launch<'static>) {
    let (mut from, mut to) = (buffer(width), buffer(width));
    for _ in 0..levels {
        for (column, cell) in to.chunks_mut(1).enumerate() {
            let sources = &from[column.saturating_sub(reach)..width.min(column + reach + 1)];
            task(column).reads(sources).writes(cell).grid(blocks);
        }
        std::mem::swap(&mut from, &mut to);
    }
}

fn launches(shape: [usize; 4], task: impl Fn(usize) -> Launch<'static>) -> usize {
    fused(Fusion::AUTO, || mesh(shape, task)).counts().launches
}

/// ```text
/// 0 1 2    fused horizontally
///  \|/
///   3      a chain, and so a persistent kernel
///   4
///   5      alone
/// ```
#[test]
fn a_plan_lists_its_launches_before_its_steps() {
    let mut x = buffer(3);
    let plan = fused(named("chains-and-levels"), || {
        x.chunks_mut(1).for_each(|cell| launch(leaving, 0).writes(cell).grid(2));
        (0..2).for_each(|_| launch(brief, 0).writes(&mut x[..]).grid(3));
        launch(stubborn, 0).writes(&mut x[..]).grid(1);
    });
    let text = plan.to_string();
    let expected = "
batch 0
  launch 0: horizontal fusion
    #0 leaving
    #1 leaving
    #2 leaving
  launch 1: a persistent kernel on 1 × 3 × 256 threads, after 0, launched early (PDL)
    stage 0: #3 brief
    stage 1: #4 brief
  launch 2: alone, after 1, launched early (PDL)
    #5 stubborn
  or, where each task is timed
";
    assert!(
        text.contains(&format!("early launches 2, fused tasks 5, launches 3{expected}")),
        "{text}"
    );
    assert!(text.contains("`leaving` is fused only horizontally: it leaves early\n"), "{text}");
}

#[test]
fn the_default_fuses_brief_tasks_in_the_form_that_suits_their_shape() {
    let task = |_| launch(brief, 0);
    // Tables of 16 KiB hold some 200 stages.
    assert_eq!(launches([1, 1024, 0, 1], task), 5);
    assert_eq!(launches([8, 128, 0, 1], task), 8);
    assert_eq!(launches([8, 128, 1, 1], task), 128);
    assert_eq!(launches([32, 32, 1, 256], task), 32);
    // One SM would be slower than the launches that it saves.
    assert_eq!(launches([1, 1024, 0, 256], task), 1024);
}

#[test]
fn the_default_gives_up_no_parallelism() {
    let stencil = [32, 4, 1, 1];
    assert_eq!(launches(stencil, |_| launch(looped, 500)), 4, "equally long");
    assert_eq!(launches(stencil, |column| launch(looped, 500 + 99 * column as u32)), 128, "uneven");
    assert_eq!(launches(stencil, |_| launch(searching, 0)), 128, "perhaps uneven");
    assert_eq!(launches(stencil, |_| launch(brief, 0).cost(100.0)), 128, "too long to gain");
    assert_eq!(launches([1, 64, 0, 1], |_| launch(searching, 0)), 1, "one block anyway");
    assert_eq!(launches([1, 64, 0, 2], |_| launch(searching, 0)), 64, "two SMs' work");
    assert_eq!(launches([1, 12, 0, 1], |_| launch(brief, 0)), 12, "not worth compiling");
}

#[test]
fn a_rust_kernels_length_follows_from_its_loops() {
    use crate::{Thread, helper, kernel};

    #[helper]
    fn total(first: usize, step: usize, x: &[u32]) -> u32 {
        let mut sum = 0;
        for i in (first..x.len()).step_by(step) {
            sum += x[i];
        }
        sum
    }

    #[kernel(block = 32)]
    fn strided(at: Thread, x: &[u32], y: &mut [u32]) {
        y[0] = total(at.index(), at.count(), x);
    }

    #[kernel(block = 32)]
    fn seeking(_at: Thread, x: &[u32], y: &mut [u32]) {
        for i in 0..x.len() {
            if x[i] == 0 {
                break;
            }
            y[0] += 1;
        }
    }

    #[kernel(block = 32)]
    fn told(_at: Thread, x: &[u32], y: &mut [u32]) {
        for i in 0..x[0] {
            y[0] += i;
        }
    }

    type Launcher = fn(&Slice<u32>, &mut Slice<u32>);
    // A stubborn kernel runs alone, and here waits for one task each.
    let launches = |task: Launcher, len: fn(usize) -> usize| {
        let (x, mut y) = (buffer(1 << 16), buffer(32));
        let body = || {
            for (at, y) in (0..).zip(y.chunks_mut(1)) {
                task(&x[..len(at)], y);
                launch(stubborn, 0).writes(y).grid(1);
            }
        };
        fused(Fusion::AUTO, body).counts().launches - 32
    };
    let few_threads: Launcher = |x, y| strided(x, y).grid(1);
    assert_eq!(launches(few_threads, |column| 1 + 10 * column), 1, "brief");
    assert_eq!(launches(few_threads, |_| 9000), 1, "equally long");
    assert_eq!(launches(few_threads, |column| 9000 + 99 * column), 32, "uneven");
    assert_eq!(launches(|x, y| strided(x, y).grid(64), |column| 9000 + 99 * column), 1, "shared");
    assert_eq!(launches(|x, y| seeking(x, y).grid(1), |_| 8), 1, "brief at most");
    assert_eq!(launches(|x, y| seeking(x, y).grid(1), |_| 9000), 32, "perhaps uneven");
    assert_eq!(launches(|x, y| told(x, y).grid(1), |_| 8), 32, "unknown");

    let (x, mut y) = (buffer(8), buffer(64));
    let body = || {
        y.chunks_mut(1).for_each(|y| told(&x, y).grid(8));
        crate::fill(&mut y, 0);
    };
    assert_eq!(fused(Fusion::AUTO, body).counts().launches, 2, "awaited together");
}

#[test]
fn tables_keep_to_what_the_driver_takes() {
    for (shape, launches) in [([1, 200, 0, 1], 4), ([200, 1, 0, 1], 4)] {
        let graph = Graph::record(|| mesh(shape, |_| launch(brief, 0))).unwrap();
        let target = hopper().with_fusion(Hardware { parameter_bytes: 4096, ..HOPPER });
        let mut plan = Plan::new(graph, &target);
        plan.fuse(Fusion::AUTO, &MadeUp { can_load: true });
        let fused = plan.schedule.fused().unwrap();
        assert_eq!((fused.launch_count(), fused.kernels[0].table_bytes), (launches, 4096));
    }
}

#[test]
fn a_workers_has_the_registers_of_its_greediest_member() {
    let worker_blocks = |plan: Plan| {
        Vec::from_iter(plan.schedule.fused().unwrap().kernels.iter().map(|it| it.form))
    };
    let workers =
        |blocks, per_block, threads| Form::Persistent(WorkerBlocks { blocks, per_block, threads });
    let of = |kernel, fusion| {
        worker_blocks(fused(named(fusion), || mesh([1, 4, 0, 4], |_| launch(kernel, 0))))
    };
    assert_eq!(of(brief, "chains"), [workers(1, 4, 256)]);
    assert_eq!(of(greedy, "chains"), [workers(1, 1, 256)]);
    assert_eq!(of(greedy, "chains-8"), [workers(4, 1, 256)]);

    let mut x = buffer(1);
    let plan = fused(named("chains"), || {
        (0..2).for_each(|_| launch(greedy, 0).writes(&mut x[..]).grid(1));
        (0..2).for_each(|_| launch(brief, 0).block(1024).writes(&mut x[..]).grid(1));
    });
    assert_eq!(worker_blocks(plan), [workers(1, 1, 256), workers(1, 1, 1024)]);
}

#[test]
fn blocks_that_cooperate_share_a_persistent_kernel_only_with_equally_many_warps() {
    let launches = |last_threads: usize| {
        let mut x = buffer(1);
        let plan = fused(named("chains"), || {
            meeting(0).block(64).writes(&mut x[..]).grid(1);
            brief(0).block(1024).writes(&mut x[..]).grid(1);
            (0..2).for_each(|_| meeting(0).block(last_threads).writes(&mut x[..]).grid(1));
        });
        plan.counts().launches
    };
    assert_eq!([64, 50, 32, 1024].map(launches), [1, 1, 2, 2]);
}

#[test]
fn a_plan_says_what_kept_tasks_apart() {
    let plan = fused(Fusion::AUTO, || mesh([8, 8, 1, 1], |_| launch(stubborn, 0)));
    assert_eq!(plan.counts().launches, 64);
    assert_eq!(plan.to_string().lines().last(), Some("`stubborn` is not fused: it is stubborn"));

    let mut plan = fused(Fusion::AUTO, || mesh([8, 8, 1, 1], |_| launch(brief, 0)));
    plan.fuse(Fusion::AUTO, &MadeUp { can_load: false });
    assert_eq!(plan.counts().fused_tasks, 0);
    assert_eq!(plan.to_string().lines().last(), Some("batch 0 is not fused: nothing loads"));
}

#[test]
fn a_loops_body_goes_to_a_cluster_to_iterate_within_one_kernel() {
    let (mut x, mut flag) = (buffer(1), buffer(1));
    let mut body_of = |blocks: usize| {
        let body = |_: &mut Slice<u32>| {
            (0..3).for_each(|_| launch(searching, 0).writes(&mut x[..]).grid(blocks))
        };
        let plan = fused(Fusion::AUTO, || repeat(5).while_set(&mut flag, body));
        plan.bodies[0].schedule.fused().map(|fused| fused.runs_iterations)
    };
    assert_eq!((body_of(5), body_of(9)), (Some(true), None));
}

#[test]
fn an_update_keeps_the_plan_while_each_task_fits_its_kernel() {
    let mut x = buffer(1);
    let mut chain = |threads: usize, blocks: usize| {
        let mut link = || launch(brief, 0).block(threads).writes(&mut x[..]).grid(blocks);
        Graph::record(|| (0..20).for_each(|_| link())).unwrap()
    };
    let mut plan = Plan::new(chain(256, 1), &hopper());
    let suits = |plan: &Plan, graph| plan.suitability(&graph, &mut (0..20)) < Suitability::Outgrown;
    assert!(suits(&plan, chain(128, 5)));
    plan.fuse(Fusion::AUTO, &MadeUp { can_load: true });
    let serves = [(256, 4), (256, 5), (128, 1)]
        .map(|(threads, blocks)| suits(&plan, chain(threads, blocks)));
    assert_eq!(serves, [true, false, false]);
}

#[test]
fn tuning_leaves_out_host_tasks_and_what_follows_them() {
    let (mut x, mut y) = (buffer(1), buffer(1));
    let mut plan = fused(Fusion::OFF, || {
        fill(&mut x, 1);
        host_task("look", &x[..], |_| Ok(()));
        fill(&mut x, 2);
        fill(&mut y, 3);
        launch(brief, 0).reads(&y[..]).grid(1);
        launch(stubborn, 0).grid(1);
        launch(brief, 0).grid(1);
    });
    let skipped = plan.tasks_without_dry_run(&MadeUp { can_load: true });
    assert_eq!(skipped, [false, true, true, false, true, true, false]);
    let schedule = plan.dry_run(&skipped, Fusion::AUTO, &MadeUp { can_load: true });
    let [batch] = &schedule.batches[..] else { panic!("{schedule:?}") };
    assert_eq!(Vec::from_iter(schedule.tasks_of(batch)), [0, 3, 6]);
}

#[test]
fn fills_and_copies_share_launches_unless_they_reach_the_host() {
    let (mut x, mut y, mut pinned) =
        (buffer(512), buffer(512), DEVICE.host_buffer::<u32>(512).unwrap());
    let mut counts = |to: &mut Slice<u32>, blocks: usize| {
        let steps = || {
            for _ in 0..16 {
                fill(&mut x, 0);
                launch(brief, 0).writes(&mut x[..]).grid(blocks);
                copy(&x, to);
            }
        };
        let counts = fused(Fusion::AUTO, steps).counts();
        (counts.launches, counts.early_launches)
    };
    assert_eq!(counts(&mut y, 1), (1, 0));
    assert_eq!(counts(&mut y, 100), (33, 32));
    assert_eq!(counts(&mut pinned, 1).0, 32);
}

#[test]
fn wide_tasks_of_different_kernels_share_a_launch_if_their_registers_are_alike() {
    let with = |other: fn(u32) -> Launch<'static>| {
        launches([2, 32, 1, 64], |column| launch(if column == 0 { brief } else { other }, 0))
    };
    assert_eq!((with(leaving), with(greedy)), (32, 64));
}

#[test]
fn forks_and_joins_start_early_in_a_narrow_graph() {
    let early = |width| {
        fused(Fusion::OFF, || mesh([width, 10, 1, 1], |_| launch(brief, 0))).counts().early_launches
    };
    assert_eq!((early(2), early(8)), (18, 0));
}

#[test]
fn an_older_gpu_gets_every_form_but_clusters() {
    let ampere = Target::native_graph().with_fusion(Hardware { blocks_per_cluster: 1, ..HOPPER });
    for (shape, launches) in [([8, 128, 0, 1], 8), ([32, 32, 1, 256], 32), ([1, 64, 0, 3], 1)] {
        let plans = Fusion::candidates()
            .map(|it| fused_for(&ampere, it, || mesh(shape, |_| launch(brief, 0))));
        for plan in plans {
            let kernels = plan.schedule.fused().map_or(&[][..], |it| &it.kernels);
            assert!(
                kernels
                    .iter()
                    .all(|it| !matches!(it.form, Form::Persistent(workers) if workers.blocks > 1))
            );
            assert_eq!(plan.counts().early_launches, 0);
            assert!(plan.fusion() != Fusion::AUTO || plan.counts().launches == launches, "{plan}");
        }
    }
}

#[test]
fn under_a_watchdog_no_kernel_runs_a_whole_loop() {
    let target = hopper().with_fusion(Hardware { has_watchdog: true, ..HOPPER });
    let (mut x, mut flag) = (buffer(1), buffer(1));
    let body =
        |_: &mut Slice<u32>| (0..20).for_each(|_| launch(brief, 0).writes(&mut x[..]).grid(1));
    let plan = fused_for(&target, Fusion::AUTO, || repeat(u32::MAX).while_set(&mut flag, body));
    let fused = plan.bodies[0].schedule.fused().unwrap();
    assert_eq!((fused.launch_count(), fused.runs_iterations), (1, false));
}
