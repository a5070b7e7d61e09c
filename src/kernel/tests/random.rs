//! The passes keep the meaning of random kernels, and their access maps hold for what they touch.

use std::cell::Cell;
use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{TestRng, TestRunner};

use super::interpreter::{Launch, Memory};
use super::programs::{self, EDGES};
use super::{Stages, observed};
use crate::__kernel::define;
use crate::__kernel::ir::{self, Function, Op};
use crate::graph::{Assumptions, Launched, Passed, Region, Specialisation, Strip, uncovered};
use crate::{Arg, Device, Graph, Kernel, Parameter, Slice};

const LAUNCHES: usize = 4;
const SIDE: usize = 12;

fn declare(syntax: crate::__kernel::syntax::Function) -> Kernel {
    let builder = Kernel::builder("random")
        .parameter(Parameter::scalar::<usize>("n"))
        .parameter(Parameter::scalar::<i32>("k"))
        .parameter(Parameter::scalar::<bool>("flag"))
        .parameter(Parameter::read::<u32>("x"))
        .parameter(Parameter::read::<u32>("u").view::<2>())
        .parameter(Parameter::read_write::<u32>("y"))
        .parameter(Parameter::read_write::<u32>("v").view::<2>());
    // SAFETY: these are the generator's parameters, and no device runs the kernel.
    unsafe { define(builder, syntax) }
}

fn record(kernel: &Kernel, memory: &mut Slice<u32>, rng: &mut TestRng) -> Graph {
    let mut number = || {
        if rng.random_ratio(1, 6) {
            EDGES[rng.random_range(0..EDGES.len())]
        } else {
            rng.random_range(0..9)
        }
    };
    let (n, k, flag) = (number() as usize, number() as i32, number() % 2 == 0);
    let [x_len, y_len] = [(); 2].map(|()| rng.random_range(0..SIDE * 6));
    let [u_part, v_part] =
        [(); 2].map(|()| (1..rng.random_range(2..SIDE), 2..rng.random_range(3..SIDE)));
    let [grid, block] =
        [3, 5].map(|most| [rng.random_range(1..most), rng.random_range(1..most - 1)]);
    let [x, u, y, v] =
        memory.parts_mut([0, 1, 2, 3].map(|part| part * SIDE * SIDE..(part + 1) * SIDE * SIDE));
    let record = || {
        let (u, mut v) = (u.view([SIDE; 2]), v.view_mut([SIDE; 2]));
        let (u, mut v) = (u.part(u_part), v.part_mut(v_part));
        let scalars = [Arg::scalar(&n), Arg::scalar(&k), Arg::scalar(&flag)];
        let buffers = [
            Arg::read(&x[..x_len]),
            Arg::read_view(&u),
            Arg::read_write(&mut y[..y_len]),
            Arg::read_write_view(&mut v),
        ];
        // SAFETY: nothing runs the graph.
        unsafe { kernel.launch(&[&scalars[..], &buffers].concat()) }.block(block).grid(grid);
    };
    Graph::record(record).unwrap()
}

#[derive(Default)]
struct Tally {
    sound_runs: Cell<u32>,
    failed_runs: Cell<u32>,
    removed_checks: Cell<u32>,
    narrowed: Cell<u32>,
    sure_writes: Cell<u32>,
}

fn count(function: &Function, is_wanted: fn(Op) -> bool) -> u32 {
    ir::nodes(&function.body).into_iter().filter(|&id| is_wanted(function[id].op)).count() as u32
}

/// Each thread stays within its slab's strips, and two slabs conflict only if those cross.
fn try_strips(kernel: &Kernel, launch: &Launched<'_>, written: &Launch<'_>, mut memory: Memory) {
    let mut touches = Vec::new();
    for thread in written.threads() {
        _ = written.run_thread(thread, &mut memory);
        for (writes, elements) in [(false, &mut memory.read), (true, &mut memory.written)] {
            touches.extend(std::mem::take(elements).into_iter().map(|it| (thread, writes, it)));
        }
    }
    for (axis, of_blocks) in [(0, false), (1, false), (0, true), (1, true)] {
        let maps = &kernel.needs().unwrap().written_maps;
        // A launch with vast strides has none, and is neither tiled nor trusted.
        let Some(strips) = launch.strips(maps, axis, of_blocks) else { continue };
        let slab = |thread: [usize; 3]| {
            (thread[axis] / if of_blocks { written.block[axis] } else { 1 }) as i64
        };
        let is_separable = !strips.iter().any(|a| strips.iter().any(|b| a.crosses(b)));
        let writers =
            BTreeMap::from_iter(touches.iter().filter(|it| it.1).map(|it| (it.2, slab(it.0))));
        for &(thread, writes, element @ (word, offset)) in &touches {
            let (own, byte) = (slab(thread)..slab(thread) + 1, 4 * offset as i64);
            let holds = |strip: &Strip| {
                launch.word_of(strip.access) == Some(word)
                    && (strip.writes || !writes)
                    && strip.reach(&own).is_some_and(|it| it.start <= byte && byte + 4 <= it.end)
                    && strip.meeting(&(byte..byte + 4), &own) == own
            };
            let is_alone = writers.get(&element).is_none_or(|&it| it == own.start);
            assert!(
                strips.iter().any(holds) && (is_alone || !is_separable),
                "{thread:?} touches {element:?} with {:?}, along {axis} of {strips:?}\n{}",
                written.words,
                written.function
            );
        }
    }
}

fn try_launch(kernel: &Kernel, generic: &Stages, graph: &Graph, rng: &mut TestRng, tally: &Tally) {
    let (task, abi) = (&graph.tasks[0], &kernel.0.abi);
    let (arguments, geometry) = (graph.device_arguments(task), task.geometry);
    let words =
        Vec::from_iter(abi.words.iter().map(|word| arguments.fixed(word.source).unwrap_or(0)));
    let (mut before, mut starts) = (Memory::default(), Vec::new());
    for (word, passed) in arguments.passed(abi, &[]).enumerate() {
        if let Passed::Address(access) = passed {
            before
                .buffers
                .insert(word, access.range().step_by(4).map(|_| rng.random_range(0..9)).collect());
            starts.push((word, access.start));
        }
    }
    let run = |function, is_finished| {
        let (grid, block, mut memory) = (geometry.grid(), geometry.block(), before.clone());
        let failure =
            Launch { function, words: &words, grid, block, is_finished }.run(&mut memory).ok()?;
        Some((failure, memory))
    };
    let lowered = &generic[0].1;
    let Some((failure, expected)) = run(lowered, false) else { return };

    let share = [0.5, 1.0, 1.0][rng.random_range(0..3)];
    let assumptions = Assumptions {
        block: Some(geometry.block).filter(|_| rng.random_bool(share)),
        grid: Some(geometry.grid).filter(|_| rng.random_bool(share)),
        words: words.iter().copied().enumerate().filter(|_| rng.random_bool(share)).collect(),
    };
    let (_, special) =
        observed(|| Specialisation { generic: kernel.clone(), assumptions }.compile());
    let launch = Launched::new(kernel, arguments, geometry).unwrap();
    let (grid, block) = (geometry.grid(), geometry.block());
    let written = Launch { function: lowered, words: &words, grid, block, is_finished: false };
    try_strips(kernel, &launch, &written, before.clone());
    for (_, finished) in [generic.last().unwrap(), special.last().unwrap()] {
        let context = || format!("with {words:?} and {geometry:?}\n{lowered}\nbecame\n{finished}");
        let Some((found, memory)) = run(finished, true) else { continue };
        assert_eq!(found, failure, "{}", context());
        assert!(failure.is_some() || memory.buffers == expected.buffers, "{}", context());
        for &(word, start) in &starts {
            let has = |regions: &[Region], offset: usize| {
                regions
                    .iter()
                    .any(|it| it.meets(&(start + 4 * offset..start + 4 * offset + 4).into()))
            };
            let (reads, writes, overwrites) =
                (launch.may_read(word), launch.may_write(word), launch.must_write(word));
            // A failure may end a loop early.
            let may_fall_short = failure.is_some() && ir::has_loop(&lowered.body);
            let is_covered = !before.buffers[&word].is_empty()
                && kernel.covers(arguments, &geometry.threads(), |cover| cover.word == word);
            let whole =
                arguments.graph.accesses.iter().find(|it| it.start == start).unwrap().region();
            assert!(
                !is_covered || uncovered(whole, &overwrites) == Some(Vec::new()),
                "{}",
                context()
            );
            for offset in 0..before.buffers[&word].len() {
                let [is_read, is_written] =
                    [&memory.read, &memory.written].map(|it| it.contains(&(word, offset)));
                let holds = (!is_read || has(&reads, offset))
                    && (!is_written || has(&writes, offset))
                    && (is_written || may_fall_short || !has(&overwrites, offset));
                assert!(
                    holds,
                    "element {offset} of word {word} is not as in {:#?}\n{}",
                    kernel.0.translation.as_ref().unwrap().maps,
                    context()
                );
            }
            tally.sure_writes.update(|it| it + overwrites.len() as u32);
        }
    }
    let [was, is] =
        [lowered, &special.last().unwrap().1].map(|it| count(it, |op| matches!(op, Op::Check(_))));
    tally.removed_checks.update(|it| it + was.saturating_sub(is));
    tally
        .narrowed
        .update(|it| it + count(&special.last().unwrap().1, |op| matches!(op, Op::Exact(_))));
    (if failure.is_some() { &tally.failed_runs } else { &tally.sound_runs }).update(|it| it + 1);
}

#[test]
fn passes_and_access_maps_agree_with_the_lowered_kernel() {
    let config = crate::check::tests::programs::seeded();
    let (cases, mut runner, tally) = (config.cases, TestRunner::new(config), Tally::default());
    let mut memory = Device::host_with_threads(1).unwrap().zeros(4 * SIDE * SIDE).unwrap();
    for _ in 0..cases {
        let rng = runner.rng();
        let (kernel, stages) = observed(|| declare(programs::kernel(rng)));
        for _ in 0..LAUNCHES {
            try_launch(&kernel, &stages, &record(&kernel, &mut memory, rng), rng, &tally);
        }
    }
    let Tally { sound_runs, failed_runs, removed_checks, narrowed, sure_writes } = tally;
    let counts =
        [sound_runs, failed_runs, removed_checks, narrowed, sure_writes].map(Cell::into_inner);
    assert!(counts.iter().all(|&count| count >= cases / 2), "too little was tried: {counts:?}");
}
