//! The book's examples of vertical fusion, and of fusion in one block.

use super::tests::{buffers, fused_in};
use crate::prelude::*;
use crate::{Plan, Target};

// ANCHOR: kernels
#[kernel]
fn subtract(at: Thread, a: &[f32], b: &[f32], difference: Out<f32>) {
    let i = at.index();
    if i < difference.len() {
        difference[i] = a[i] - b[i];
    }
}

#[kernel]
fn descend(at: Thread, rate: f32, slope: &[f32], x: &mut [f32]) {
    let i = at.index();
    if i < x.len() {
        x[i] -= rate * slope[i];
    }
}

#[kernel]
fn smooth(at: Thread, x: &[f32], mean: Out<f32>) {
    let i = at.index();
    if i < mean.len() {
        mean[i] = 0.5 * (x[i] + x[i + 1]);
    }
}
// ANCHOR_END: kernels

#[test]
fn the_plan_and_the_source_are_as_the_book_shows() {
    let [target, x, mean] = buffers(1000);
    let (target, mut x, mut mean) = (target.named("target"), x.named("x"), mean.named("mean"));
    let graph = fused_in(None, || {
        // ANCHOR: steps
        for _ in 0..50 {
            let mut error = scratch(1000);
            subtract(&x, &target, &mut error).over(1000);
            descend(0.1, &error, &mut x).over(1000);
        }
        smooth(&x, &mut mean[..999]).over(999);
        // ANCHOR_END: steps
    });
    let plan = Plan::new(graph, &Target::in_order(1));
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("plan", plan);
        insta::assert_snapshot!("source", plan.fused_kernels()[0].cuda_source().unwrap());
    });
}

#[test]
fn small_tasks_share_one_block_as_the_book_shows() {
    let [x] = buffers(2001);
    let mut x = x.named("x");
    let graph = fused_in(Some(1024), || {
        // ANCHOR: small
        for _ in 0..50 {
            let mut mean = scratch(2000);
            smooth(&x, &mut mean).over(2000);
            descend(0.1, &mean, &mut x[..2000]).over(2000);
            fill(&mut x[2000..], 1.0);
        }
        // ANCHOR_END: small
    });
    let plan = Plan::new(graph, &Target::in_order(1));
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("small_plan", plan);
        insta::assert_snapshot!("small_source", plan.fused_kernels()[0].cuda_source().unwrap());
    });
}
