//! Keeps loops from going on for long after a failure, and says which to unroll.
//!
//! A GPU runs the tasks after a failure too. So a loop with a data-dependent trip count also polls the run's
//! report. An innermost loop does neither in each iteration, but between batches of them.

use std::mem;

use rustc_hash::FxHashMap;

use crate::__kernel::analysis::dependence::Dependents;
use crate::__kernel::analysis::ranges::Ranges;
use crate::__kernel::ir::{
    self, BOOL, Binary, Block, Builder, Function, Id, Label, Loop, Op, Primitive, Space, Statement,
    has_loop,
};

/// A nest of loops that takes no more iterations than this need not look for failures.
const SHORT_TRIPS: i128 = 4096;
const BATCH: i128 = 1024;
/// An innermost loop of a fixed count up to this is unrolled in full, so that its loads go together.
const UNROLLED_TRIPS: i128 = 32;
/// A batch with no more nodes than this is unrolled, to spread the cost of counting.
const SHORT_BODY: usize = 32;

/// A loop that has to look for failures.
#[derive(Clone, Copy)]
struct Watched {
    is_data_dependent: bool,
    is_block_level: bool,
    /// The loops within one iteration take at most so many without looking.
    inner_trips: i128,
}

struct Survey<'a> {
    max_trips: FxHashMap<Id, i128>,
    data: Dependents<'a>,
    watched: FxHashMap<Label, Watched>,
}

pub(super) fn run(function: &mut Function) {
    let mut max_trips = FxHashMap::default();
    Ranges::walk(function, |statement, ranges| {
        if let &Statement::Loop(Loop { counter: Some(counter), .. }) = statement {
            max_trips.insert(counter, ranges.max_trips(counter));
        }
    });
    let is_data = |space: &Space| !space.is_private() && !matches!(space, Space::Constant(_));
    let data = Dependents::of(function, |id| {
        function[id].op.reads().is_some_and(|it| is_data(&function[it].space))
    });
    let mut survey = Survey { max_trips, data, watched: FxHashMap::default() };
    survey.block(&function.body, false, function.is_block_form);
    let Survey { max_trips, watched, .. } = survey;

    let can_fail = function.has_op(&function.body, Op::may_fail)
        || watched.values().any(|it| it.is_data_dependent);
    function.rewrite(|build, statement| {
        let Statement::Loop(mut it) = statement else { return build.push(statement) };
        let watched = watched.get(&it.label).filter(|_| can_fail);
        match it.counter {
            // A C compiler may delete a loop without side effects, and yet take it to have ended.
            None if !watched.is_some_and(|it| it.is_data_dependent) => {
                prepend(build, &mut it.body, |build| build.effect(Op::KeepLoop, &[]));
            }
            Some(counter)
                if it.unroll.is_none()
                    && !has_loop(&it.body)
                    && !ir::any(&it.body, &Statement::is_part) =>
            {
                let is_fixed = build.function[counter]
                    .operands
                    .iter()
                    .all(|&id| build.function.constant(id).is_some());
                let trips = max_trips
                    .get(&counter)
                    .filter(|&&trips| is_fixed && (1..=UNROLLED_TRIPS).contains(&trips));
                // A kernel of one block has many loops, and the C compiler would copy each body sixteen times.
                let is_crowded = build.function.is_fused && build.function.grid == Some([1; 3]);
                it.unroll =
                    trips.map(|&trips| trips as u32).or((is_crowded && !is_fixed).then_some(4));
            }
            _ => {}
        }
        match watched {
            Some(&watched) => watch(build, it, watched),
            None => build.push(Statement::Loop(it)),
        }
    });
    if !can_fail {
        let no = function.boolean(false);
        let looks =
            ir::nodes(&function.body).into_iter().filter(|&id| function[id].op == Op::Failed);
        function.substitute(&looks.map(|id| (id, no)).collect());
    }
}

impl Survey<'_> {
    /// Returns the most iterations that a nest in the block takes without looking.
    fn block(
        &mut self,
        block: &[Statement],
        is_data_dependent: bool,
        is_block_level: bool,
    ) -> i128 {
        let trips = block.iter().map(|statement| {
            let is_block_level = is_block_level && !statement.is_part();
            let Statement::Loop(it) = statement else {
                let blocks =
                    statement.blocks().map(|it| self.block(it, is_data_dependent, is_block_level));
                // A barrier in each iteration of a block's own loop costs more than a late end.
                return blocks.max().filter(|_| !statement.is_part()).unwrap_or(1);
            };
            // The iterations of an inner loop are what takes the time.
            let is_data_dependent = is_data_dependent || self.data.labels.contains(&it.label);
            let inner_trips = self.block(&it.body, is_data_dependent, is_block_level);
            let own = it.counter.and_then(|counter| self.max_trips.get(&counter));
            own.map(|own| own * inner_trips).filter(|&trips| trips <= SHORT_TRIPS).unwrap_or_else(
                || {
                    self.watched.insert(
                        it.label,
                        Watched { is_data_dependent, is_block_level, inner_trips },
                    );
                    1
                },
            )
        });
        trips.fold(1, i128::max)
    }
}

fn prepend(build: &mut Builder<'_>, block: &mut Block, write: impl FnOnce(&mut Builder<'_>)) {
    let rest = mem::take(block);
    write(&mut build.function.build(block));
    block.extend(rest);
}

fn leave_if_failed(build: &mut Builder<'_>, label: Label) {
    let has_failed = build.node(Op::Failed, BOOL, &[]);
    build.push(Statement::when(has_failed, vec![Statement::Break(label)]));
}

fn watch(build: &mut Builder<'_>, mut it: Loop, watched: Watched) {
    let Watched { is_data_dependent, is_block_level, inner_trips } = watched;
    let is_innermost = !is_block_level && !has_loop(&it.body);
    let can_fail_within = is_data_dependent || build.function.has_op(&it.body, Op::may_fail);
    match it.counter {
        Some(_) if !is_block_level && !can_fail_within => {
            let has_failed = build.node(Op::Failed, BOOL, &[]);
            let is_sound = build.like(Op::Not, &[has_failed]);
            build.push(Statement::when(is_sound, vec![Statement::Loop(it)]));
        }
        Some(counter) if is_innermost => count_in_batches(build, it, counter, is_data_dependent),
        None if is_innermost && is_data_dependent => repeat_in_batches(build, it),
        _ => {
            prepend(build, &mut it.body, |build| {
                if is_data_dependent {
                    let trips = build.function.integer(Primitive::U32, inner_trips);
                    build.effect(Op::Poll, &[trips]);
                }
                if is_block_level {
                    build.effect(Op::ShareFailure, &[]);
                }
                leave_if_failed(build, it.label);
            });
            build.push(Statement::Loop(it));
        }
    }
}

/// The loop's label passes to a loop over its batches.
fn count_in_batches(build: &mut Builder<'_>, it: Loop, counter: Id, polls: bool) {
    let (ty, [start, end, step]) =
        (build.function[counter].ty.clone(), build.function[counter].first());
    let unsigned = ty.innermost().unsigned();
    let stride = build.function.constant(step).expect("loops have been normalised");
    let next = build.declare("next", &ty, Some(start));
    let mut body = Block::new();
    let batch = &mut build.function.build(&mut body);
    let first = batch.load(next);
    let is_done = batch.binary(end, Binary::LessOrEqual, first);
    batch.push(Statement::when(is_done, vec![Statement::Break(it.label)]));
    leave_if_failed(batch, it.label);
    let left = batch.binary(end, Binary::Subtract, first);
    let left = batch.cast(left, unsigned);
    let longest = batch.function.integer(unsigned, (BATCH * stride).min(unsigned.highest()));
    let length = batch.like(Op::Method("min"), &[left, longest]);
    if polls {
        let trips = batch.with_constant(length, Binary::Divide, stride);
        let trips = batch.cast(trips, Primitive::U32);
        batch.effect(Op::Poll, &[trips]);
    }
    let length = batch.cast(length, ty.innermost());
    let stop = batch.binary(first, Binary::Add, length);
    batch.store(next, stop);
    batch.function[counter].operands = [first, stop, step].into();
    let label = batch.function.add_label();
    batch.push(Statement::Loop(Loop { label, ..it }));
    build.push(Statement::repeat(it.label, None, body));
}

/// The loop becomes one batch of itself, which is repeated until it ends early.
fn repeat_in_batches(build: &mut Builder<'_>, mut it: Loop) {
    let [zero, full] = [0, BATCH].map(|value| build.function.integer(Primitive::U32, value));
    let one = build.function.integer(Primitive::Usize, 1);
    let counter = build.function.add_node(
        Op::Counter { is_inclusive: false },
        Primitive::U32.into(),
        &[zero, full, one],
    );
    build.function[counter].name = Some("iteration");
    let unroll = (ir::nodes(&it.body).len() <= SHORT_BODY).then_some(4);
    let (label, mut body) = (build.function.add_label(), Block::new());
    let batch = &mut build.function.build(&mut body);
    leave_if_failed(batch, label);
    let taken = batch.declare("taken", &Primitive::U32.into(), None);
    prepend(batch, &mut it.body, |build| build.store(taken, counter));
    batch.function.build(&mut it.body).store(taken, full);
    batch.push(Statement::Loop(Loop { counter: Some(counter), unroll, ..it }));
    let taken = batch.load(taken);
    batch.effect(Op::Poll, &[taken]);
    let has_ended = batch.binary(taken, Binary::NotEqual, full);
    batch.push(Statement::when(has_ended, vec![Statement::Break(label)]));
    build.push(Statement::repeat(label, None, body));
}
