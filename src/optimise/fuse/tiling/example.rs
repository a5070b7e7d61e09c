//! The plans that the book's tutorial shows.

#[path = "../../../../examples/wave/kernels.rs"]
mod kernels;

use kernels::{pull, reflect, rise};

use super::tests::tiled;
use crate::optimise::fuse::tests::buffers;
use crate::prelude::*;
use crate::{Plan, Target};

const SIDE: usize = 512;

// ANCHOR: echo
/// Adds a faint image of the opposite shore.
#[kernel]
fn echo(at: Thread, height: &View<f32>, momentum: &mut View<f32>) {
    let (i, j) = (at.y(), at.x());
    if i < height.rows() && j < height.columns() {
        momentum[[i, j]] += 0.001 * height[[height.rows() - 1 - i, j]];
    }
}
// ANCHOR_END: echo

fn plan(steps: usize, has_echo: bool) -> String {
    let [height, momentum] = buffers(SIDE * SIDE);
    let (mut height, mut momentum) = (height.named("height"), momentum.named("momentum"));
    let (mut height, mut momentum) = (height.view_mut([SIDE; 2]), momentum.view_mut([SIDE; 2]));
    let graph = tiled(|| {
        for _ in 0..steps {
            pull(&height, &mut momentum).over([SIDE - 2; 2]);
            if has_echo {
                echo(&height, &mut momentum).over([SIDE; 2]);
            }
            rise(&momentum, &mut height).over([SIDE - 2; 2]);
            reflect(&mut height).over(SIDE - 2);
        }
    });
    Plan::new(graph, &Target::in_order(1)).to_string()
}

#[test]
fn the_plans_are_as_the_book_shows() {
    let with_echo = plan(96, true);
    let reasons = Vec::from_iter(
        with_echo.lines().filter(|it| it.contains("not tiled") && it.contains("of `echo`")),
    )
    .join("\n");
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("plan", plan(24, false));
        insta::assert_snapshot!("reasons", reasons);
    });
}
