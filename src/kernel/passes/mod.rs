//! The passes from IR to IR, and the order in which they run.

mod barriers;
mod concatenate;
mod contract;
mod flatten;
mod fold;
mod forward;
mod hoist_checks;
mod narrow;
mod normalise_loops;
mod number_values;
mod pin;
mod positions;
mod prefetch;
mod prune;
mod sink_reductions;
mod specialise;
mod split_reductions;
mod unroll;
mod volatile;
mod watch;

pub(super) use concatenate::function_of;
pub(crate) use specialise::Levers;

use super::ir::{self, Function};
use crate::graph::{Assumptions, Parameter, Recipe};

/// Each round of [`simplify`] can open the way for another, and few kernels gain from more.
const MAX_ROUNDS: usize = 4;

/// Makes the function that the kernel keeps. Whatever decides a float's bits is settled here.
pub(super) fn prepare(function: &mut Function) {
    run(function, "lower", |_| {});
    run(function, "contract", contract::run);
    run(function, "simplify", simplify);
}

/// Makes a prepared function of a recipe's steps, and the parameters that its kernel declares.
pub(super) fn fuse(recipe: &Recipe) -> (Function, Vec<Parameter>) {
    let (mut function, parameters) = concatenate::run(recipe);
    run(&mut function, "concatenate", |_| {});
    run(&mut function, "simplify", simplify);
    run(&mut function, "sink_reductions", sink_reductions::run);
    (function, parameters)
}

/// Gives each access of a prepared function a node of its own, for launches that meet the `assumptions`.
pub(super) fn straighten(function: &mut Function, assumptions: &Assumptions) {
    run(function, "specialise", |it| specialise::run(it, assumptions));
    for _ in 0..MAX_ROUNDS {
        let mut has_unrolled = false;
        run(function, "simplify", simplify);
        run(function, "unroll", |it| has_unrolled = ir::has_loop(&it.body) && unroll::run(it));
        if !has_unrolled {
            break;
        }
    }
}

/// Removes what nothing uses.
pub(super) fn prune(function: &mut Function) {
    run(function, "prune", prune::run);
}

/// Makes a prepared function ready to print, for launches that meet the `assumptions`.
pub(super) fn finish(function: &mut Function, assumptions: &Assumptions, swapped_axis: usize) {
    // Only kernels of tiles and of one block know their grids before they are specialised. They have their data at hand.
    let is_exact = function.grid.is_some();
    run(function, "pin", pin::run);
    run(function, "flatten", flatten::run);
    run(function, "specialise", |it| specialise::run(it, assumptions));
    run(function, "simplify", simplify);
    if !is_exact {
        run(function, "prefetch", prefetch::run);
    }
    run(function, "hoist_checks", hoist_checks::run);
    run(function, "normalise_loops", normalise_loops::run);
    run(function, "positions", |it| positions::run(it, swapped_axis));
    run(function, "simplify", simplify);
    run(function, "narrow", narrow::run);
    run(function, "watch", watch::run);
    run(function, "simplify", simplify);
    run(function, "volatile", volatile::run);
    run(function, "split_reductions", split_reductions::run);
    run(function, "barriers", barriers::run);
}

fn run(function: &mut Function, pass: &'static str, rewrite: impl FnOnce(&mut Function)) {
    let is_traced = tracing::enabled!(target: "kernweave::compile", tracing::Level::TRACE);
    let before =
        (is_traced && !["lower", "concatenate"].contains(&pass)).then(|| function.to_string());
    rewrite(function);
    debug_assert_eq!(function.verify(), Ok(()), "after {pass}:\n{function}");
    if is_traced && before != Some(function.to_string()) {
        tracing::trace!(name: "pass", target: "kernweave::compile", "after {pass}\n{function}");
    }
    #[cfg(test)]
    super::tests::observe(pass, function);
}

/// Removes the checks that cannot fail, and whatever else is known or unused.
fn simplify(function: &mut Function) {
    prune::run(function);
    for _ in 0..MAX_ROUNDS {
        number_values::run(function);
        let has_folded = fold::run(function);
        prune::run(function);
        if !has_folded {
            break;
        }
    }
}
