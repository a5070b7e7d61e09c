//! What each pass does to a small kernel, as text.

use std::fmt::Display;

use super::{Stages, observed};
use crate::Kernel;
use crate::graph::{Assumptions, Condition, Specialisation};
use crate::prelude::*;

/// The stages of a kernel that has not been used yet. With a `grid`, it is specialised on that, on a block of
/// 256 and on the words that are `known` by name.
fn stages(kernel: fn() -> &'static Kernel, grid: Option<u32>, known: &[(&str, u64)]) -> Stages {
    let (generic, mut stages) = observed(|| kernel().clone());
    if let Some(grid) = grid {
        let word =
            |name| generic.device_parameters().iter().position(|it| it.name == name).unwrap();
        let words = known.iter().map(|&(name, value)| (word(name), value)).collect();
        let assumptions = Assumptions { block: Some([256, 1, 1]), grid: Some([grid, 1, 1]), words };
        stages.truncate(stages.iter().position(|(pass, _)| *pass == "pin").unwrap());
        stages.extend(observed(|| Specialisation { generic, assumptions }.compile()).1);
    }
    stages
}

#[track_caller]
fn assert_text(name: &str, text: impl Display) {
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

/// Checks the function before the pass, and once it has been tidied after it.
#[track_caller]
fn assert_around(pass: &str, stages: &Stages) {
    let place = stages.iter().position(|(name, _)| *name == pass).unwrap();
    let tidied =
        stages[place..].iter().find(|(name, _)| *name == "simplify").unwrap_or(&stages[place]);
    assert_text(pass, format!("{}\n// After `{pass}`:\n{}", stages[place - 1].1, tidied.1));
}

fn assert_generic(pass: &str, kernel: fn() -> &'static Kernel) {
    assert_around(pass, &stages(kernel, None, &[]));
}

// ANCHOR: kernel
#[kernel]
fn multiply(at: Thread, transpose: bool, a: &View<f32>, x: &[f32], y: Out<f32>) {
    let i = at.index();
    if i < y.len() {
        let mut sum = 0.0;
        for k in 0..x.len() {
            sum += x[k] * if transpose { a[[k, i]] } else { a[[i, k]] };
        }
        y[i] = sum;
    }
}
// ANCHOR_END: kernel

/// The book shows these.
#[test]
fn one_kernel_from_end_to_end() {
    let known = [
        ("transpose", 1),
        ("a_rows", 64),
        ("a_columns", 1000),
        ("a_pitch", 1000),
        ("x_len", 64),
        ("y_len", 1000),
    ];
    let stages = stages(multiply::__kernel, Some(4), &known);
    let mut simplified = stages.iter().filter(|(pass, _)| *pass == "simplify").map(|(_, it)| it);
    assert_text("multiply_lowered", &stages[0].1);
    assert_text("multiply_prepared", simplified.next().unwrap());
    assert_text("multiply_specialised", simplified.next().unwrap());
    assert_text("multiply_narrowed", simplified.next_back().unwrap());
    let (source, _) = crate::__kernel::emit::emit(&stages.last().unwrap().1).unwrap();
    assert_text(
        "multiply_emitted",
        Kernel::builder("").cuda(source).build().cuda_source().unwrap(),
    );
}

#[test]
fn contract() {
    #[kernel]
    fn products(_: Thread, a: f32, b: f32, y: Out<[f32; 4]>) {
        let shared = a * a;
        y[0] = [a * b + 1.0, 2.0 - a * b, shared + b, shared - b];
    }
    assert_generic("contract", products::__kernel);
}

#[test]
fn simplify() {
    #[helper]
    fn left_of(i: usize) -> usize {
        if i == 0 {
            return 0;
        }
        i - 1
    }

    #[kernel]
    fn guarded(at: Thread, y: &mut [u32]) {
        let (i, table) = (at.index(), [1, 2, 3, 4]);
        if i + 1 >= y.len() {
            return;
        }
        y[i] = y[i + 1] + y[i + 2] + table[i % 4] + table[left_of(i & 3)];
    }
    assert_generic("simplify", guarded::__kernel);
}

#[test]
fn pin() {
    #[kernel]
    fn waves(_: Thread, n: u32, phase: f32, y: Out<[f32; 3]>) {
        y[0] = [(n as f32).sin(), (n as f32 + phase).sin(), 2.0_f32.sin()];
    }
    assert_generic("pin", waves::__kernel);
}

#[test]
fn flatten() {
    #[kernel]
    fn corner(_: Thread, i: usize, y: &mut View<u32, 3>) {
        y[[i, 1, 2]] = 0;
    }
    assert_generic("flatten", corner::__kernel);
}

#[test]
fn hoist_checks() {
    #[kernel]
    fn column(_: Thread, n: usize, rows: &[u32], y: &mut [u32]) {
        for k in 0..n {
            y[k * n] = rows[rows[k] as usize];
        }
    }
    let stages = stages(column::__kernel, Some(1), &[("n", 100)]);
    assert_around("hoist_checks", &stages);
}

#[test]
fn normalise_loops() {
    #[kernel]
    fn ranges(_: Thread, end: u8, step: usize, y: Out<u32>) {
        let mut sum = 0;
        for i in 0..=end as u32 {
            sum += i;
        }
        for i in (0..=end).step_by(step) {
            sum += i as u32;
        }
        y[0] = sum;
    }
    assert_generic("normalise_loops", ranges::__kernel);
}

#[test]
fn positions() {
    #[kernel(block = [8, 4])]
    fn place(at: Thread, y: Out<[usize; 2]>) {
        y[0] = [at.local(), at.y()];
    }
    assert_generic("positions", place::__kernel);
}

#[test]
fn narrow() {
    #[kernel]
    fn shift(at: Thread, n: usize, x: &[u32], y: Out<u64>) {
        let (i, left) = (at.index(), at.index() - 1);
        if left < x.len() {
            y[i] = (x[left % n] as usize * i) as u64;
        }
    }
    assert_around(
        "narrow",
        &stages(shift::__kernel, Some(4), &[("n", 7), ("x_len", 1000), ("y_len", 1001)]),
    );
}

#[test]
fn watch() {
    #[kernel]
    fn chase(_: Thread, n: u32, next: &[u32], y: Out<u32>) {
        let mut at = 0;
        for _ in 0..n {
            at = next[at as usize];
        }
        while at != 1 {
            at = at * 3 + 1;
        }
        y[0] = at;
    }
    assert_generic("watch", chase::__kernel);
}

#[test]
fn volatile() {
    #[kernel]
    fn scatter(_: Thread, y: &mut [u32]) {
        y[y[0] as usize] = y[1];
    }
    assert_around("volatile", &stages(scatter::__kernel, Some(1), &[("y_len", 8)]));
}

#[test]
fn barriers() {
    #[kernel(block = 256)]
    fn mirror(block: Block, x: &[u32], y: Out<u32>) {
        let mut tile = block.shared([0; 256]);
        block.threads(|t| tile[t.local()] = x[t.local()]);
        y[0] = block.sum(|t| tile[255 - t.local()]);
    }
    assert_around("barriers", &stages(mirror::__kernel, Some(1), &[("x_len", 256), ("y_len", 1)]));
}

#[test]
fn the_verifier_refuses_a_value_outside_its_scope_and_a_wrong_type() {
    use crate::__kernel::ir::{Binary, Function, Primitive, Statement};

    let (mut function, mut body, mut arm) = (Function::default(), Vec::new(), Vec::new());
    let (one, yes) = (function.integer(Primitive::U32, 1), function.boolean(true));
    let inner = function.build(&mut arm).binary(one, Binary::Add, one);
    body.push(Statement::when(yes, arm));
    let verdict = |function: &Function, operand| {
        let (mut function, mut body) = (function.clone(), body.clone());
        function.build(&mut body).binary(one, Binary::Add, operand);
        function.body = body;
        function.verify()
    };
    assert_eq!(verdict(&function, one), Ok(()));
    assert_eq!(verdict(&function, inner).unwrap_err(), "a value is used in its scope");
    assert!(verdict(&function, yes).unwrap_err().starts_with("operands fit their operation"));
}

#[kernel]
fn add_up(at: Thread, x: &[f32], total: Sum<f32>) {
    if at.index() < x.len() {
        total.add(x[at.index()]);
    }
}

#[kernel]
fn divide(at: Thread, total: &[f32], x: &mut [f32]) {
    if at.index() < x.len() {
        x[at.index()] /= total[0];
    }
}

/// The stages of each kernel that the tasks become vertically.
fn fused_stages(record: impl FnOnce(&mut Slice<f32>, &mut Slice<f32>)) -> Vec<Stages> {
    let device = Device::host_with_threads(1).unwrap();
    let [mut x, mut y] = [(); 2].map(|()| device.zeros(1000).unwrap());
    let graph = crate::Graph::record(|| record(&mut x, &mut y)).unwrap();
    let recipes = crate::optimise::Rewrite::of(&graph, None, None).recipes;
    recipes.iter().map(|it| observed(|| it.compile()).1).collect()
}

#[track_caller]
fn assert_across(pass: &str, stages: &Stages) {
    let place = stages.iter().position(|(name, _)| *name == pass).unwrap();
    let [before, after] = [place - 1, place].map(|it| stages[it].1.to_string());
    assert_ne!(before, after);
    assert_text(pass, format!("{before}\n// After `{pass}`:\n{after}"));
}

#[test]
fn independent_reductions_become_neighbours_and_share_a_barrier() {
    let all = fused_stages(|x, y| {
        let (first, second) = y.split_at_mut(1);
        add_up(x, first).over(1000);
        add_up(x, &mut second[..1]).over(1000);
    });
    assert_across("sink_reductions", &all[0]);
    assert_across("split_reductions", &all[0]);
}

#[test]
fn the_loads_after_a_reduction_are_issued_before_it() {
    let all = fused_stages(|x, y| {
        add_up(x, &mut y[..1]).over(1000);
        divide(y, x).over(1000);
    });
    assert_across("prefetch", &all[0]);
}

#[kernel]
fn descend(at: Thread, m: &[f32], v: &[f32], x: &mut [f32]) {
    let i = at.index();
    if i < x.len() {
        x[i] -= m[i] / v[i];
    }
}

#[test]
fn a_load_after_a_division_is_issued_before_it() {
    let stages = stages(descend::__kernel, None, &[]);
    let (_, after) = stages.iter().find(|it| it.0 == "prefetch").unwrap();
    assert_text("prefetch_past_a_division", after);
}

#[kernel]
fn two_taps(at: Thread, x: &[f32], y: &mut [f32]) {
    for k in 0..2 {
        y[at.index()] += x[at.index() + k];
    }
}

#[test]
fn short_loops_are_written_out_for_tiling() {
    let work = crate::graph::StepWork::Kernel(crate::graph::ById(two_taps::__kernel().clone()));
    assert_around(
        "unroll",
        &observed(|| crate::__kernel::stencil::Unrolled::new(&work, <_>::default())).1,
    );
}

#[helper]
fn component(x: &[[u32; 2]], i: usize, k: usize) -> u32 {
    x[i][k]
}

#[kernel]
fn first_component(_at: Thread, k: usize, x: &[[u32; 2]], y: &mut [u32]) {
    y[0] = component(x, 0, k);
}

/// A helper on the host copies the element before it finds `k` out of range.
#[test]
fn the_hosts_map_has_the_load_of_an_element_whose_part_is_out_of_range() {
    let maps = &first_component::__kernel().needs().unwrap().written_maps;
    assert_eq!(maps.iter().find(|it| it.reads).unwrap().may, Condition::Always);
}

#[kernel]
fn neighbours(at: Thread, steps: u32, x: &[u32], y: &mut [u32], z: &[u32]) {
    const STEPS: [[usize; 2]; 3] = [[0, 1], [2, 1], [5, 3]];
    let (i, mut changing) = (at.index(), [0, 1]);
    for [near, far] in STEPS {
        y[i] += x[i + near] + x[i + far];
    }
    for (step, weight) in [(1, 2), (steps as usize, 3)] {
        y[i] += weight * x[i + step];
    }
    changing[1] = 7;
    for step in changing {
        y[i] += z[i + step];
    }
}

#[test]
fn the_hosts_maps_follow_tables_of_offsets_that_never_change() {
    let kernel = neighbours::__kernel();
    let (last, others) = {
        let mut maps = kernel.needs().unwrap().written_maps.clone();
        maps.sort_by_key(|it| it.word);
        (maps.pop().unwrap(), maps)
    };
    assert!(others.iter().all(|it| it.indices[0].is_some()), "{others:?}");
    assert_eq!(last.indices, [None]);
}
