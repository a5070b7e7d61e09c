use kernweave::prelude::*;

#[derive(Clone, Copy, KernelType)]
struct Cursor {
    at: usize,
}

#[helper]
fn both(first: &mut u32, second: &mut u32) {
    *first += *second;
}

#[helper]
fn bump(one: &mut u32, all: &mut [u32]) {
    all[0] += *one;
}

#[kernel]
fn lends_a_slice_twice(_: Thread, y: &mut [u32]) {
    both(&mut y[1], &mut y[1]);
}

#[kernel]
fn lends_a_reference_twice(_: Thread, y: &mut [u32]) {
    let first = &mut y[0];
    both(first, first);
}

#[kernel]
fn lends_an_element_and_its_slice(_: Thread, y: &mut [u32]) {
    bump(&mut y[0], y);
}

#[kernel]
fn moves_its_own_place(_: Thread) {
    let (mut all, mut k) = ([Cursor { at: 0 }; 2], 0);
    all[k].at += { k += 1; 1 };
}

#[kernel]
fn matches_a_reference(_: Thread) {
    let mut some = Some(1.0);
    if let Some(value) = &mut some {
        *value += 1.0;
    }
}

#[kernel]
fn reverses_what_it_has_cut(_: Thread, x: &[u32], y: Out<u32>) {
    y[0] = x.iter().map(|v| v + 1).take(3).rev().sum();
}

fn main() {}
