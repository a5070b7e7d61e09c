//! Scratch buffers share memory where their uses are ordered, or where a budget asks for it.

use kernweave::prelude::*;
use kernweave::{Error, Graph, Plan, Target};

use crate::{buffer, change, checked_plan, look, map, targets};

const MIB: usize = 1 << 20;
/// Elements in a mebibyte.
const LEN: usize = MIB / size_of::<f32>();

kernels! {
    #[host(|_, _, _| ())]
    unsafe extern {
        safe fn accumulate(input: &[f32], sums: &mut [f32]);
    }
}

#[kernel]
fn double(at: Thread, x: &[f32], y: Out<f32>) {
    let i = at.index();
    if i < y.len() {
        y[i] = 2.0 * x[i];
    }
}

type Stage = fn(&Slice<f32>, &mut Slice<f32>);
const MAP: Stage = |x, y| map(x, y).over(1);
const DOUBLE: Stage = |x, y| double(x, y).over(x.len().max(y.len()));

fn pipeline(
    lens: impl IntoIterator<Item = usize>,
    stage: Stage,
    x: &Slice<f32>,
    y: &mut Slice<f32>,
) {
    let mut latest = None;
    for len in lens {
        let mut next = scratch(len);
        stage(latest.as_deref().unwrap_or(x), &mut next);
        latest = Some(next);
    }
    stage(&latest.unwrap(), y);
}

fn fills(plan: &Plan) -> usize {
    let graph = plan.graph();
    (0..graph.len()).filter(|&task| &*graph.task(task).unwrap().path == "fill").count()
}

fn within(budget: usize, body: impl FnOnce()) -> Result<Plan, Error> {
    let plan = Plan::with_budget(Graph::record(body)?, &Target::native_graph(), budget)?;
    plan.check().unwrap();
    assert!(plan.counts().scratch_bytes <= budget);
    Ok(plan)
}

#[test]
fn a_hundred_stages_of_64_mib_peak_at_two_of_them() {
    let (x, mut y) = (buffer("x", 1), buffer("y", 1));
    let adding: Stage = |x, y| accumulate(x, y).over(1);
    for target in targets() {
        for (stage, zeroed) in [(DOUBLE, 0), (MAP, 100), (adding, 100)] {
            let plan = checked_plan(&target, || pipeline([64 * LEN; 100], stage, &x, &mut y));
            assert_eq!((plan.counts().scratch_bytes, fills(&plan)), (128 * MIB, zeroed));
        }
    }
}

#[test]
fn stages_that_grow_or_shrink_need_about_their_two_largest() {
    let (x, mut y) = (buffer("x", 1), buffer("y", 1));
    let mut peak = |lens: Vec<usize>| {
        let plan = checked_plan(&Target::in_order(4), || pipeline(lens, DOUBLE, &x, &mut y));
        plan.counts().scratch_bytes / MIB
    };
    assert_eq!(peak((1..=100).map(|n| n * LEN).collect()), 199);
    assert!((199..=230).contains(&peak((1..=100).rev().map(|n| n * LEN).collect())));
}

#[test]
fn buffers_that_need_zeroing_stay_apart_while_they_are_negligible() {
    let (x, mut y) = (buffer("x", 1), buffer("y", 1));
    let mut body = || pipeline([64; 100], MAP, &x, &mut y);
    let apart = checked_plan(&Target::native_graph(), &mut body);
    assert_eq!((apart.counts().scratch_bytes, fills(&apart)), (100 * 256, 100));
    assert_eq!(fills(&within(512, &mut body).unwrap()), 100);
    let free = checked_plan(&Target::native_graph(), || pipeline([64; 100], DOUBLE, &x, &mut y));
    assert_eq!((free.counts().scratch_bytes, fills(&free)), (512, 0));
}

fn branches(x: &Slice<f32>, y: &mut Slice<f32>) {
    y.chunks_mut(1).for_each(|y| pipeline([LEN; 10], DOUBLE, x, y));
}

#[test]
fn parallel_branches_stay_parallel_and_later_phases_take_their_memory() {
    let (mut x, mut y) = (buffer("x", 1), buffer("y", 300));
    let plan = checked_plan(&Target::native_graph(), || {
        for _ in 0..3 {
            branches(&x, &mut y);
            map(&y, &mut x).over(1);
        }
    });
    assert_eq!((plan.counts().scratch_bytes, plan.counts().depth), (600 * MIB, 3 * 12));
}

#[test]
fn a_budget_orders_only_as_many_branches_as_it_must() {
    let (x, mut y) = (buffer("x", 1), buffer("y", 8));
    for (mib, max_in_a_row) in [(16, 1), (8, 2), (4, 4), (2, 8)] {
        let depth = within(mib * MIB, || branches(&x, &mut y)).unwrap().counts().depth;
        assert!((11 * (max_in_a_row - 1)..=11 * max_in_a_row).contains(&depth), "{mib}: {depth}");
    }
}

#[test]
fn a_budget_that_cannot_be_met_says_what_can() {
    let (x, mut y) = (buffer("x", 1), buffer("y", 1));
    // Slots cannot do this in 8 MiB: the four small buffers have to lie where the large one did.
    let mut body = || {
        change(&mut scratch(8 * LEN).named("large")).over(1);
        let mut parts = [(); 4].map(|()| scratch(2 * LEN));
        parts.iter_mut().for_each(|part| map(&x, part).over(1));
        parts.iter().for_each(|part| accumulate(part, &mut y).over(1));
    };
    let error = within(8 * MIB - 1, &mut body).unwrap_err();
    assert!(matches!(error, Error::OverBudget { needed, .. } if needed == 8 * MIB), "{error}");
    assert!(error.to_string().contains("buffer `large`"), "{error}");
    within(8 * MIB, &mut body).unwrap();
    within(0, || look(&x).over(1)).unwrap();
}

#[test]
fn many_readers_before_many_writers_of_the_same_memory_meet_in_a_join() {
    const N: usize = 300;
    let body = || {
        for _ in 0..2 {
            let mut t = scratch(LEN);
            t.chunks_mut(LEN.div_ceil(N)).for_each(|part| fill(part, 1.0));
            (0..N).for_each(|_| look(&t).over(1));
        }
    };
    let [shared, apart] = [MIB, 2 * MIB].map(|budget| within(budget, body).unwrap().counts());
    assert_eq!((shared.depth, apart.depth, shared.edges), (4, 2, apart.edges + 2 * N));
}

/// These would not end in minutes if the pass were quadratic.
#[test]
fn a_scratch_buffer_for_each_of_100_000_tasks_is_placed_well() {
    const TASKS: usize = 100_000;
    let peak = |body: &mut dyn FnMut()| {
        Plan::new(Graph::record(body).unwrap(), &Target::native_graph()).counts().scratch_bytes
            / MIB
    };
    let (mut x, mut y) = (buffer("x", 1), buffer("y", TASKS / 10));
    assert_eq!(peak(&mut || pipeline(vec![LEN; TASKS], MAP, &x, &mut y)), 2);
    let mut phases = || {
        for _ in 0..5 {
            y.chunks_mut(1).for_each(|y| pipeline([LEN], DOUBLE, &x, y));
            map(&y, &mut x).over(1);
        }
    };
    assert_eq!(peak(&mut phases), TASKS / 10);
    let mut stencil = || {
        let mut row = Vec::from_iter((0..100).map(|_| scratch(LEN)));
        for _ in 0..TASKS / 100 {
            let cell = |i: usize| {
                let mut next = scratch(LEN);
                let sides = (&row[(i + 99) % 100], &row[(i + 1) % 100]);
                double(&row[i], &mut next).reads(sides.0).reads(sides.1).over(LEN);
                next
            };
            row = (0..100).map(cell).collect();
        }
    };
    let rows = peak(&mut stencil) / 100;
    assert!(rows <= 3, "{rows}");
}

#[kernel]
fn leaves_early(at: Thread, x: &[f32], y: Out<f32>) {
    let len = y.len();
    if at.index() >= len {
        return;
    }
    if x[x.len() - 1] > 0.0 {
        y[at.index()] = 1.0;
    } else {
        y[at.index()] = 2.0;
    }
}

/// Each parameter misses an element for another reason.
#[kernel]
fn leaves_gaps(at: Thread, a: Out<f32>, b: Out<f32>, c: Out<f32>, d: Out<f32>, e: Out<f32>) {
    let i = at.index();
    let mut moved = at.index();
    moved /= 2;
    if i < a.len() && i > 0 {
        a[i] = 1.0;
    }
    if i + 1 < a.len() {
        b[i] = 1.0;
    }
    if moved < c.len() {
        c[moved] = 1.0;
    }
    if i < d.len() {
        for _ in 0..i {
            d[i] = 1.0;
        }
    }
    if i == 3 {
        return;
    }
    if i < e.len() {
        e[i] = 1.0;
    }
}

#[test]
fn zeroing_is_left_out_only_where_a_kernel_is_proven_to_write_every_element() {
    let (x, mut y) = (buffer("x", 1), buffer("y", 1));
    let mut zeroed = |stage: Stage| {
        fills(&checked_plan(&Target::in_order(1), || pipeline([LEN; 4], stage, &x, &mut y)))
    };
    assert_eq!(zeroed(|x, y| leaves_early(x, y).over(LEN)), 0);
    assert_eq!(zeroed(|x, y| leaves_early(x, y).over(LEN / 2)), 4);
    let plan = within(5 * MIB, || {
        for _ in 0..2 {
            let [mut a, mut b, mut c, mut d, mut e] = [(); 5].map(|()| scratch(LEN));
            leaves_gaps(&mut a, &mut b, &mut c, &mut d, &mut e).over(LEN);
            [a, b, c, d, e].iter().for_each(|it| look(it).over(1));
        }
    });
    assert_eq!(fills(&plan.unwrap()), 10);
}

#[kernel]
fn all_but(at: Thread, last: usize, y: Out<f32>) {
    let i = at.index();
    if i < y.len() && i < last {
        y[y.len() - 1 - i] = 1.0;
    }
}

#[test]
fn a_proof_for_one_launch_is_not_taken_for_another() {
    let zeroed = |last: usize, threads: usize, len: usize| {
        fills(&checked_plan(&Target::in_order(1), || {
            let mut y = scratch(len);
            all_but(last, &mut y).over(threads);
            look(&y).over(1);
        }))
    };
    for _ in 0..2 {
        assert_eq!(zeroed(1024, 1024, 1024), 0);
        assert_eq!(zeroed(1000, 1024, 1024), 1);
        assert_eq!(zeroed(1024, 512, 1024), 1);
        assert_eq!(zeroed(1024, 1024, 1030), 1);
    }
}

#[kernel(block = [4, 4])]
fn tile(at: Thread, y: Out<View<f32>>) {
    if at.y() < y.rows() && at.x() < y.columns() {
        y[[at.y(), at.x()]] = 1.0;
    }
}

#[test]
fn proven_tiles_and_the_reports_of_loops_need_no_fill() {
    const ROWS: usize = 1 << 24;
    let mut flag = Device::host().unwrap().zeros(1).unwrap();
    let mut tiles = |count: usize| {
        fills(&checked_plan(&Target::native_graph(), || {
            let mut t = scratch(ROWS * 8);
            for left in (0..count).map(|tile| 2 * tile) {
                tile(&mut t.view_mut([ROWS, 8]).part_mut((.., left..left + 2))).over([2, ROWS]);
            }
            look(&t).over(1);
            repeat(2).while_set(&mut flag, |flag| when(flag, || ()).otherwise(|| ()));
        }))
    };
    assert_eq!(tiles(4), 0);
    assert!(tiles(3) > 0);
}

#[test]
fn a_wait_for_memory_is_explained_as_one() {
    let body = || ["a", "b"].into_iter().for_each(|name| fill(&mut scratch(LEN).named(name), 1f32));
    let text = within(MIB, body).unwrap().explain(0, 1).unwrap().to_string();
    assert!(text.contains("buffer `b` takes over the memory of buffer `a`"), "{text}");
}
