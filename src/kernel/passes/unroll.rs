//! Writes out each iteration of the short loops, so that each access in them has an index of its own.

use rustc_hash::FxHashMap;

use crate::__kernel::analysis::ranges::Ranges;
use crate::__kernel::ir::{
    self, Binary, Block, Builder, Copier, Function, Id, Loop, Op, Statement, Threads,
};

const MAX_TRIPS: i128 = 32;
/// A loop stays if it would become more nodes than this.
const MAX_NODES: i128 = 4096;

/// Returns whether it has changed anything.
pub(super) fn run(function: &mut Function) -> bool {
    let mut trips = FxHashMap::default();
    Ranges::walk(function, |statement, ranges| {
        if let &Statement::Loop(Loop { counter: Some(counter), .. }) = statement
            && function.constant(function[counter].operands[2]).is_some_and(|it| it <= MAX_TRIPS)
            && function[counter].ty.innermost().bits() >= 16
        {
            // A loop that runs at all is as long as the difference of its bounds, even if they have wrapped.
            let ([start, end, _], ty) =
                (function[counter].first(), function[counter].ty.innermost());
            let length = (ranges.form(end) - ranges.form(start))
                .wrapped(ty.bits())
                .as_constant()
                .filter(|&it| it >= 0);
            trips.insert(
                counter,
                ranges.max_trips(counter).min(length.map_or(i128::MAX, |it| it + 1)),
            );
        }
    });
    let mut has_changed = false;
    function.rewrite(|build, statement| match statement {
        Statement::Loop(Loop { label, counter: Some(counter), body, .. })
            if let Some(&trips @ ..=MAX_TRIPS) = trips.get(&counter)
                && trips * ir::nodes(&body).len() as i128 <= MAX_NODES =>
        {
            let mut all = Block::new();
            (0..trips).for_each(|number| {
                iteration(&mut build.function.build(&mut all), counter, number, &body)
            });
            build.push(Statement::Scope { label, threads: Threads::Same, body: all });
            has_changed = true;
        }
        _ => build.push(statement),
    });
    has_changed
}

fn iteration(build: &mut Builder<'_>, counter: Id, number: i128, body: &[Statement]) {
    let node = build.function[counter].clone();
    let ([start, end, step], ty) = (node.first(), node.ty.innermost());
    let distance = number * build.function.constant(step).expect("it was chosen for that");
    let below = if node.op == (Op::Counter { is_inclusive: true }) {
        Binary::LessOrEqual
    } else {
        Binary::Less
    };
    // The counter itself could wrap past the end.
    let length = build.binary(end, Binary::Subtract, start);
    let (length, taken) =
        (build.cast(length, ty.unsigned()), build.function.integer(ty.unsigned(), distance));
    let [begins, lasts] = [[start, end], [taken, length]].map(|[a, b]| build.binary(a, below, b));
    let runs = build.binary(begins, Binary::And, lasts);

    let mut copier = Copier::default();
    copier.nodes.insert(counter, build.with_constant(start, Binary::Add, distance));
    for id in ir::nodes(body) {
        if let Op::Declare(variable) | Op::Fill(variable) = build.function[id].op {
            let ir::Variable { name, ty, space } = build.function[variable].clone();
            copier.variables.insert(variable, build.function.add_variable(name, ty, space));
        }
    }
    let body = copier.copy(build.function, body);
    build.push(Statement::when(runs, body));
}
