//! Which stencils are tiled, and what the checker makes of that. `tests/kernel/tiled` runs them.

#[path = "../../../../tests/kernel/tiled/kernels.rs"]
mod kernels;
#[path = "../../../../tests/kernel/tiled/programs.rs"]
#[expect(dead_code, reason = "nothing runs here")]
mod programs;

use kernels::*;
use programs::{Memory, Program};
use proptest::prelude::*;

use super::TileDepth;
use crate::Graph;
use crate::graph::Recipe;
use crate::graph::tiling::{CellRoute, Tiling};
use crate::optimise::Rewrite;
use crate::optimise::fuse::tests::{apply, buffers, check, fault_in, limits, names, reasons};
use crate::prelude::*;

const SIDE: usize = 300;
const SHAPE: [usize; 2] = [SIDE; 2];

fn rewrite(graph: &Graph, depth: TileDepth) -> Rewrite {
    Rewrite::of(graph, limits(Some(1024)), Some(depth))
}

pub(super) fn tiled(body: impl FnOnce()) -> Graph {
    let graph = Graph::record(body).unwrap();
    let graph = apply(&rewrite(&graph, TileDepth::Estimated), graph).unwrap();
    assert_eq!(check(&graph), Ok(()));
    graph
}

fn tiling(graph: &Graph) -> &Tiling {
    graph.kernels[0].recipe().unwrap().tiling.as_ref().unwrap()
}

fn smooth(u: &Slice<u32>, next: &mut Slice<u32>) {
    five_point(&u.view(SHAPE), &mut next.view_mut(SHAPE)).over([SIDE - 2; 2]);
}

fn steps(count: usize, u: &mut Slice<u32>, v: &mut Slice<u32>) {
    for _ in 0..count / 2 {
        smooth(u, v);
        smooth(v, u);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: ProptestConfig::default().cases / 8, ..<_>::default() })]
    #[test]
    fn random_programs_pass_the_checker(seed: u64, depth in prop::sample::select(&[TileDepth::Shallow, TileDepth::Estimated, TileDepth::Deep][..])) {
        let program = Program::new(seed);
        let mut memory = Memory::new(&Device::host_with_threads(1).unwrap(), &program).unwrap();
        let graph = Graph::record(|| program.record(&mut memory)).unwrap();
        prop_assert_eq!(check(&apply(&rewrite(&graph, depth), graph).unwrap()), Ok(()));
    }
}

#[test]
fn the_halo_grows_by_a_cell_a_step_and_ghost_cells_add_nothing() {
    let [mut u, mut v] = buffers(SIDE * SIDE);
    let graph = tiled(|| {
        for _ in 0..48 {
            smooth(&u, &mut v);
            ghost_rows(false, &mut v.view_mut(SHAPE)).over(SIDE);
            copy(&v, &mut u);
        }
    });
    let depth = graph.members(0).len() as i64 / 3;
    assert!(
        depth > 2 && names(&graph).iter().all(|it| it.starts_with("tiled(")),
        "{:?}",
        names(&graph)
    );
    assert_eq!(
        (tiling(&graph).halo, tiling(&graph).grid.is_periodic),
        ([[depth; 2], [depth; 2], [0; 2]], [false; 3])
    );
}

#[test]
fn a_long_run_has_few_kernels_and_a_twin_for_each_field() {
    let [mut u, mut v] = buffers(SIDE * SIDE);
    let graph = tiled(|| steps(2000, &mut u, &mut v));
    assert!(
        graph.len() < 500 && graph.kernels.len() <= 4 && graph.buffers.len() <= 4,
        "{:?}",
        names(&graph)
    );
}

#[test]
fn a_pipeline_through_scratch_needs_no_memory() {
    let [image, mut result] = buffers(SIDE * SIDE);
    let graph = tiled(|| {
        let (mut a, mut b) = (scratch(SIDE * SIDE), scratch(SIDE * SIDE));
        clamped(1, &image.view(SHAPE), &mut a.view_mut(SHAPE)).over(SHAPE);
        mirrored(&a.view(SHAPE), &mut b.view_mut(SHAPE)).over(SHAPE);
        periodic(SIDE, &b, &mut result).over(SIDE * SIDE);
    });
    assert_eq!(
        (names(&graph), graph.has_scratch()),
        (vec!["tiled(clamped+mirrored+periodic)"], false)
    );
}

#[test]
fn restriction_and_prolongation_join_the_fine_grid_and_a_reduction_follows() {
    let ([mut u, mut v], [mut coarse], [mut sum]) =
        (buffers(SIDE * SIDE), buffers(SIDE * SIDE / 4), buffers(1));
    let half = [SIDE / 2; 2];
    let graph = tiled(|| {
        steps(2, &mut u, &mut v);
        restrict(&u.view(SHAPE), &mut coarse.view_mut(half)).over(half);
        prolong(&coarse.view(half), &mut u.view_mut(SHAPE)).over(half);
        steps(2, &mut u, &mut v);
        total(&u, &mut sum).over(SIDE * SIDE);
    });
    assert_eq!(
        names(&graph)[..3],
        ["tiled(five_point+five_point+restrict)", "tiled(prolong+five_point+five_point)", "total"]
    );
}

#[test]
fn the_candidates_take_fewer_and_more_steps_a_launch() {
    let [mut u, mut v] = buffers(SIDE * SIDE);
    let launches = [TileDepth::Shallow, TileDepth::Estimated, TileDepth::Deep].map(|depth| {
        let graph = Graph::record(|| steps(96, &mut u, &mut v)).unwrap();
        apply(&rewrite(&graph, depth), graph).unwrap().len()
    });
    assert!(launches.is_sorted_by(|a, b| a > b), "{launches:?}");
}

#[test]
fn a_scalar_that_places_no_thread_may_change() {
    let [mut u, mut v] = buffers(SIDE * SIDE);
    let mut record = |place: usize, first: u32| {
        Graph::record(|| {
            (first..first + 16).for_each(|value| {
                (source(place, value * 7 % 11, &mut u).over(1), steps(2, &mut u, &mut v)).1
            })
        })
        .unwrap()
    };
    let rewrite = rewrite(&record(5000, 0), TileDepth::Estimated);
    assert!(
        rewrite.is_tiled()
            && rewrite.instantiate(&record(5000, 3)).is_some()
            && rewrite.instantiate(&record(5001, 0)).is_none()
    );
}

#[test]
fn the_plan_says_why_stencils_are_not_tiled() {
    let [mut u, mut v] = buffers(SIDE * SIDE);
    let far = tiled(|| {
        smooth(&u, &mut v);
        lopsided(SIDE, SIDE, 17, 0, &v, &mut u).over(SHAPE);
    });
    let failing = tiled(|| {
        smooth(&u, &mut v);
        careless(&v.view(SHAPE), &mut u.view_mut(SHAPE)).over(SHAPE);
    });
    let alone =
        tiled(|| (0..2).for_each(|colour| red_black(colour, &mut u.view_mut(SHAPE)).over(SHAPE)));
    let critical = tiled(|| {
        smooth(&u, &mut v);
        compare(&v, &v, &mut u).over(SIDE * SIDE);
    });
    for (graph, reason) in [
        (
            critical,
            "`a` of `compare` is also written, and a loop's end or a check depends on its values",
        ),
        (
            far,
            "#1 `lopsided` is not tiled with the tasks before it: `u` of `lopsided` is also written, and is not known to be read within 16 cells",
        ),
        (
            failing,
            "#1 `careless` is not tiled with the tasks before it: one of its checks is sure to fail",
        ),
        (
            alone,
            "#0 `red_black` and the stencils after it are not tiled: they overwrite a field that they read",
        ),
    ] {
        assert!(reasons(&graph).contains(reason), "{}", reasons(&graph));
    }
}

#[test]
fn the_checker_finds_each_false_claim() {
    let fault_of = |spoil: &dyn Fn(&mut Graph, &mut Recipe)| {
        let [mut u, mut v] = buffers(SIDE * SIDE);
        fault_in(tiled(|| steps(48, &mut u, &mut v)), spoil)
    };
    let with_tiling =
        |spoil: fn(&mut Tiling)| fault_of(&|_, recipe| spoil(recipe.tiling.as_mut().unwrap()));
    let with_load = |spoil: fn(&mut crate::graph::tiling::ArrayAccess)| {
        fault_of(&|_, recipe| {
            let stencil =
                std::sync::Arc::make_mut(recipe.repeats[0].steps[0].0.stencil.as_mut().unwrap());
            let CellRoute::Array(load) = &mut stencil.statements[0].routes[0] else { panic!() };
            spoil(load);
        })
    };
    let faults = [
        with_tiling(|it| it.halo[1][0] -= 1),
        with_tiling(|it| it.stores[0].pointer = it.loads[0].pointer),
        with_load(|it| it.array = 1 - it.array),
        with_load(|it| it.distances[0][0].1 += 1),
    ];
    assert_eq!(
        faults,
        [
            "needs cells from beyond its halo",
            "loads a field from another place than where it was left",
            "finds a field in another array than where it was left",
            "reaches another element than the cell that stands for it",
        ]
    );
}
