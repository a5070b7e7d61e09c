//! Which tasks are fused, and what the checker makes of that. `tests/kernel/fused` runs them.

#[path = "../../../tests/kernel/fused/kernels.rs"]
mod kernels;
#[path = "../../../tests/kernel/fused/programs.rs"]
mod programs;

use std::sync::Arc;

use kernels::*;
use programs::{Memory, Program};
use proptest::prelude::*;

use super::{BlockLimits, MAX_RECIPES, Rewrite};
use crate::graph::{Base, Operation, Origin, Placement, Recipe, Route, Translation};
use crate::prelude::*;
use crate::{Element, Graph, Kernel, Plan, Target, Violation};

pub(super) fn apply(rewrite: &Rewrite, mut graph: Graph) -> Option<Graph> {
    let kernels = Vec::from_iter(rewrite.recipes.iter().map(Recipe::compile));
    kernels.iter().for_each(|it| assert_eq!(it.check_code(), Ok(())));
    rewrite.apply(rewrite.instantiate(&graph)?, &mut graph, &kernels);
    Some(graph)
}

pub(super) fn check(graph: &Graph) -> Result<(), Violation> {
    Plan::new(graph.duplicate(), &Target::in_order(2)).check()
}

pub(super) fn limits(threads: Option<usize>) -> Option<BlockLimits> {
    Some(BlockLimits {
        threads: threads?,
        shared_bytes: 44 << 10,
        tile_shared_bytes: 48 << 10,
        multiprocessors: 132,
        resident_threads: 2048,
        resident_shared_bytes: 200_000,
        has_watchdog: false,
    })
}

/// It fuses only vertically.
fn fused(body: impl FnOnce()) -> Graph {
    fused_in(None, body)
}

pub(super) fn fused_in(block_threads: Option<usize>, body: impl FnOnce()) -> Graph {
    let graph = Graph::record(body).unwrap();
    let graph = apply(&Rewrite::of(&graph, limits(block_threads), None), graph).unwrap();
    assert_eq!(check(&graph), Ok(()));
    graph
}

pub(super) fn names(graph: &Graph) -> Vec<&str> {
    graph.tasks.iter().map(|it| graph.own_name(it.operation, 0)).collect()
}

pub(super) fn reasons(graph: &Graph) -> String {
    graph.obstacles.as_deref().unwrap().join("\n")
}

pub(super) fn buffers<T: Element, const N: usize>(len: usize) -> [Buffer<T>; N] {
    let device = Device::host_with_threads(1).unwrap();
    [(); N].map(|()| device.zeros(len).unwrap())
}

proptest! {
    #[test]
    fn random_programs_pass_the_checker(seed: u64, offset in 0..4_usize, threads in prop::sample::select(&[None, Some(256), Some(1024)][..])) {
        let mut memory = Memory::new(&Device::host_with_threads(1).unwrap()).unwrap();
        let mut record = |program: Program| Graph::record(|| _ = program.record(&mut memory)).unwrap();
        let rewrite = Rewrite::of(&record(Program::new(seed)), limits(threads), None);
        // The rewrite may serve a later recording, or refuse it.
        let later = apply(&rewrite, record(Program { offset, factor: 8, ..Program::new(seed) }));
        let graph = later.or_else(|| apply(&rewrite, record(Program::new(seed)))).unwrap();
        prop_assert_eq!(check(&graph), Ok(()));
    }
}

#[test]
fn independent_producers_join_their_consumer() {
    let [x, mut a, mut b, mut other] = buffers(500);
    let graph = fused(|| {
        affine(1, &x, &mut a).over(500);
        histogram(&x[..400], &mut other[..4]).over(400);
        affine(2, &x, &mut b).over(500);
        accumulate(&a, &mut b).over(500);
    });
    assert_eq!(names(&graph), ["histogram", "affine+affine+accumulate"]);
}

#[test]
fn a_task_moves_up_past_one_that_cannot_join() {
    let [x, mut a, mut b, mut c] = buffers(500);
    let graph = fused(|| {
        affine(1, &x, &mut a).over(500);
        shift(1, &a, &mut b).over(500);
        accumulate(&a, &mut c).over(500);
    });
    assert_eq!(names(&graph), ["affine+accumulate", "shift"]);
    assert!(reasons(&graph).contains("#1 `shift` does not join the kernel of #0 `affine`"));
}

#[test]
fn a_few_independent_tasks_join_and_many_are_left_side_by_side() {
    let [x, mut y] = buffers(64 * 100);
    let mut launches = |count: usize| {
        let parts = |y: &mut Slice<u32>| {
            (0..count).for_each(|it| affine(1, &x[..100], &mut y[it * 100..][..100]).over(100))
        };
        fused(|| parts(&mut y)).len()
    };
    assert_eq!([launches(3), launches(64)], [1, 64]);
}

#[test]
fn long_tasks_that_could_overlap_are_not_put_in_turn() {
    let [x, mut a, mut b] = buffers(64 * 4000);
    let graph = fused(|| {
        row_sums(&x.view([64, 4000]), &mut a[..64]).over(64);
        row_sums(&x.view([64, 4000]), &mut b[..64]).over(64);
        accumulate(&a[..64], &mut b[..64]).over(64);
    });
    assert_eq!(names(&graph), ["row_sums", "row_sums", "accumulate"]);
    assert!(reasons(&graph).contains("would run in turn"), "{}", reasons(&graph));
}

#[test]
fn a_scalar_is_computed_by_every_thread_unless_it_is_updated_in_place() {
    let [x, mut number, mut y] = buffers(500);
    let graph = fused(|| {
        derive(&x, &mut number[..1]).over(1);
        scale(&number, &mut y).over(500);
    });
    assert_eq!(names(&graph), ["derive+scale"]);
    let graph = fused(|| {
        bump(&mut number).over(1);
        scale(&number, &mut y).over(500);
    });
    assert_eq!(names(&graph), ["bump", "scale"]);
}

#[test]
fn a_kernel_in_the_block_form_takes_in_its_producer() {
    let [x, mut sums] = buffers(500);
    let graph = fused(|| {
        let mut terms = scratch(500);
        affine(3, &x, &mut terms).over(500);
        block_sums(&terms, &mut sums[..16]).grid(16);
    });
    assert_eq!((names(&graph), graph.has_scratch()), (vec!["affine+block_sums"], false));
}

#[test]
fn a_flat_reduction_takes_in_a_producer_on_a_view() {
    let [x, mut y, mut sum] = buffers(30 * 21);
    let graph = fused(|| {
        cells(false, &x.view([30, 21]), &mut y.view_mut([30, 21])).over([21, 30]);
        total(&y, &mut sum[..1]).over(30 * 21);
    });
    assert_eq!(names(&graph), ["cells+total", "finish_total"]);
}

#[test]
fn scratch_that_another_kernel_reads_is_stored() {
    let [x, mut y, mut z] = buffers(500);
    let graph = fused(|| {
        let mut between = scratch(500);
        affine(3, &x, &mut between).over(500);
        accumulate(&between, &mut y).over(500);
        gather(&between, &mut z).over(500);
    });
    assert_eq!((names(&graph), graph.has_scratch()), (vec!["affine+accumulate", "gather"], true));
    assert!(
        reasons(&graph).contains("`x` of `gather` is the memory of `y` of `affine`, and it is not")
    );
}

#[kernel]
fn top_and_bottom(at: Thread, u: &mut View<u32>) {
    if at.x() < u.columns() && at.y() < 2 {
        u[[at.y() * (u.rows() - 1), at.x()]] = 1;
    }
}

#[kernel]
fn left_and_right(at: Thread, u: &mut View<u32>) {
    if at.x() < 2 && at.y() + 2 < u.rows() {
        u[[at.y() + 1, at.x() * (u.columns() - 1)]] = 2;
    }
}

#[test]
fn the_borders_of_a_large_square_do_not_launch_all_of_it() {
    let launches = [64, 1024].map(|n| {
        let [mut u] = buffers(n * n);
        let graph = fused(|| {
            top_and_bottom(&mut u.view_mut([n, n])).over([n, 2]);
            left_and_right(&mut u.view_mut([n, n])).over([2, n - 2]);
        });
        graph.len()
    });
    assert_eq!(launches, [1, 2]);
}

#[test]
fn the_reasons_around_a_reduction_speak_of_its_shares() {
    let [x, mut y] = buffers(1 << 20);
    let reasons = reasons(&fused(|| {
        let mut sum = scratch(1);
        total(&x, &mut sum).over(x.len());
        scale(&sum, &mut y).over(x.len());
    }));
    assert!(reasons.contains("kernel of #0 `total`: it combines the shares"), "{reasons}");
    assert!(reasons.contains("each block would have to run `finish_total` again"), "{reasons}");
}

#[test]
fn tasks_of_one_thread_may_index_by_memory_within_a_wider_kernel() {
    let [x, mut y, mut z] = buffers(500);
    let graph = fused(|| {
        let mut sum = scratch(1);
        total(&x, &mut sum).over(500);
        bump(&mut y).block(1).over(1);
        pick(&sum, &y, &mut z).block(1).over(1);
    });
    assert_eq!(names(&graph), ["total", "finish_total+bump+pick"]);
}

#[kernel]
fn pick(_: Thread, index: &[u32], x: &[u32], y: Out<u32>) {
    y[0] = x[index[0] as usize];
}

#[test]
fn a_long_chain_takes_few_kernels_and_a_varied_graph_a_bounded_number() {
    let [x, mut y] = buffers(4000);
    let graph = fused(|| {
        for step in 0..3000_u32 {
            let mut between = scratch(64);
            affine(step.wrapping_mul(0x9e37_79b9), &x[step as usize..][..64], &mut between)
                .over(64);
            accumulate(&between, &mut y[..64]).over(64);
        }
    });
    assert!(graph.len() <= 16 && graph.kernels.len() <= 4, "{:?}", names(&graph));
    let [mut x, mut y] = buffers(64);
    let graph = Graph::record(|| {
        for pattern in 0..100 {
            reverse(&y, &mut x).over(64);
            for bit in 0..7 {
                match pattern >> bit & 1 {
                    0 => affine(1, &x, &mut y).over(64),
                    _ => where_even(&x, &mut y).over(64),
                }
            }
        }
    });
    assert!(
        (MAX_RECIPES / 2..=MAX_RECIPES)
            .contains(&Rewrite::of(&graph.unwrap(), None, None).recipes.len())
    );
}

#[test]
fn a_rewrite_serves_other_scalars_and_windows_but_no_other_index() {
    let [x, mut y, mut z] = buffers(500);
    let mut record = |a: u32, start: usize, by: usize| {
        Graph::record(|| {
            affine(a, &x[start..][..100], &mut y[..100]).over(100);
            shift(by, &y[..100], &mut z[..100]).over(100);
        })
        .unwrap()
    };
    let rewrite = Rewrite::of(&record(1, 0, 0), None, None);
    assert_eq!(names(&apply(&rewrite, record(2, 50, 0)).unwrap()), ["affine+shift"]);
    assert!(rewrite.instantiate(&record(1, 0, 1)).is_none());
}

#[cfg(feature = "cuda-driver")]
mod toolkit {
    use super::*;
    use crate::ptx::tests::toolkit::{assemble, compile};

    /// A table that were copied to local memory would cost each thread more than the launches that it saves.
    #[test]
    #[ignore = "needs NVRTC and ptxas"]
    fn fused_kernels_compile_and_take_no_local_memory() {
        let (mut memory, mut tables) =
            (Memory::new(&Device::host_with_threads(1).unwrap()).unwrap(), 0);
        for seed in 0..30 {
            let rewrite = Rewrite::of(
                &Graph::record(|| _ = Program::new(seed).record(&mut memory)).unwrap(),
                limits((seed % 2 == 1).then_some(1024)),
                None,
            );
            for kernel in rewrite.recipes.iter().map(Recipe::compile) {
                let source = kernel.cuda_source().unwrap();
                let ptx = compile(source, &["--fmad=false"], &[]).ptx;
                assemble(&ptx, "sm_90");
                assert!(!ptx.contains(".local"), "{source}");
                tables += usize::from(source.contains("array_"));
            }
        }
        assert!(tables > 0);
    }
}

/// Spoils a fused graph of one task, and returns what the checker says.
fn fault_of(spoil: impl FnOnce(&mut Graph, &mut Recipe)) -> &'static str {
    let [x, mut y] = buffers(500);
    let graph = fused(|| {
        let (mut number, mut between) = (scratch(1), scratch(500));
        derive(&x, &mut number).over(1);
        affine(1, &x, &mut between).over(500);
        scale(&number, &mut between).over(500);
        shift(0, &between, &mut y).over(500);
    });
    fault_in(graph, spoil)
}

pub(super) fn fault_in(
    mut graph: Graph,
    spoil: impl FnOnce(&mut Graph, &mut Recipe),
) -> &'static str {
    let Operation::Kernel(0) = graph.tasks[0].operation else { panic!("{:?}", names(&graph)) };
    let mut recipe = graph.kernels[0].recipe().unwrap().clone();
    spoil(&mut graph, &mut recipe);
    let mut builder = Kernel::builder("spoilt");
    builder.parameters = graph.kernels[0].parameters().to_vec();
    builder.translation = Some(Translation { recipe: Some(Arc::new(recipe)), ..<_>::default() });
    graph.kernels[0] = builder.build();
    match check(&graph) {
        Err(Violation::WrongFusion { problem, .. }) => problem,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_checker_finds_each_false_claim() {
    let change_recording = |graph: &mut Graph, change: &dyn Fn(&mut Graph)| {
        let Origin { recorded, .. } = graph.origin.as_mut().unwrap();
        change(Arc::get_mut(recorded).unwrap());
    };
    let shifted = |it: &mut Graph| {
        let by = it.tasks[3].scalars.start as usize;
        it.scalars[by] = 1;
    };
    let faults = [
        fault_of(|graph, _| change_recording(graph, &shifted)),
        fault_of(|graph, _| {
            graph.origin.as_mut().unwrap().members = [[1, 0, 3, 2][..].into()].into()
        }),
        fault_of(|graph, _| graph.accesses.iter_mut().for_each(|it| it.end -= 4)),
        fault_of(|graph, _| graph.tasks[0].geometry.block[1] = 2),
        fault_of(|_, recipe| recipe.repeats[0].steps[0].0.placement = Placement::Same),
        fault_of(|_, recipe| recipe.repeats[0].steps[1].0.routes.fill(Route::Memory)),
        fault_of(|_, recipe| recipe.repeats[0].steps[3].0.routes.fill(Route::Nowhere)),
    ];
    let expected = [
        "takes a register",
        "has moved ahead",
        "uses memory that",
        "is launched along",
        "takes a register",
        "finds an element",
        "makes an access",
    ];
    for (fault, start) in faults.iter().zip(expected) {
        assert!(fault.starts_with(start), "{fault}");
    }
}

#[test]
fn the_checker_finds_each_false_claim_about_one_block() {
    let [mut x] = buffers(500);
    let mut fault_of = |spoil: &dyn Fn(&mut Graph, &mut Recipe)| {
        let graph = fused_in(Some(1024), || {
            let (mut a, mut b) = (scratch(500), scratch(500));
            reverse(&x, &mut a).over(500);
            shift(1, &a, &mut b).over(500);
            gather(&b, &mut x).over(500);
        });
        fault_in(graph, spoil)
    };
    let faults = [
        fault_of(&|_, recipe| recipe.repeats[0].steps[1].0.opens = None),
        fault_of(&|_, recipe| recipe.arrays.iter_mut().for_each(|it| it.is_loaded = false)),
        fault_of(&|_, recipe| recipe.arrays.iter_mut().for_each(|it| it.home = None)),
        fault_of(&|_, recipe| recipe.arrays[0].len -= 1),
        fault_of(&|_, recipe| recipe.repeats[0].steps[2].0.bases[1] = Some(Base::Pointer(0))),
        fault_of(&|_, recipe| {
            let bases = recipe.repeats[0].steps.iter_mut().flat_map(|it| &mut it.0.bases);
            bases
                .filter(|it| **it == Some(Base::Array(1)))
                .for_each(|it| *it = Some(Base::Array(0)));
        }),
    ];
    let expected = [
        "shares an element",
        "needs what its",
        "reads scratch that",
        "has a shared array of",
        "finds a buffer",
        "takes a shared array",
    ];
    for (fault, start) in faults.iter().zip(expected) {
        assert!(fault.starts_with(start), "{fault}");
    }
}

#[test]
fn small_tasks_that_could_overlap_stay_out_of_one_block() {
    let [mut x, mut y] = buffers(32 * 2000);
    let graph = fused_in(Some(1024), || {
        for _ in 0..3 {
            for column in 0..31 {
                reverse(&x[column * 2000 + 1..][..2000], &mut y[column * 2000..][..2000])
                    .over(2000);
            }
            std::mem::swap(&mut x, &mut y);
        }
    });
    assert_eq!(graph.len(), 3 * 31);
    assert!(
        reasons(&graph).contains("do not share one block: they would take"),
        "{}",
        reasons(&graph)
    );
}

#[test]
fn a_long_varied_chain_of_small_tasks_has_a_bounded_amount_of_code() {
    let [mut x, mut y] = buffers(64);
    let graph = Graph::record(|| {
        for step in 0..3000 {
            shift(1 + step % 61, &x[..64 - step % 7], &mut y).over(64);
            reverse(&y[..64 - step % 5], &mut x[..64 - step % 5]).over(64);
        }
    });
    let rewrite = Rewrite::of(&graph.unwrap(), limits(Some(1024)), None);
    let steps = rewrite.recipes.iter().map(|it| it.steps().count()).sum::<usize>();
    assert!((1..2000).contains(&steps), "{steps}");
}

#[test]
fn a_few_blocks_with_loops_are_spread_over_more_multiprocessors() {
    let [x, mut y, mut z] = buffers(40_000 * 40);
    let blocks = [200, 1000, 40_000].map(|rows| {
        let graph = fused(|| {
            row_sums(&x[..rows * 40].view([rows, 40]), &mut y[..rows]).over(rows);
            accumulate(&y[..rows], &mut z[..rows]).over(rows);
        });
        assert_eq!(graph.len(), 1);
        graph.tasks[0].geometry.block[0]
    });
    assert_eq!(blocks, [256, 64, 256]);
}
