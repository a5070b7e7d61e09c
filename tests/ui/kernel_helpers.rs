use kernweave::prelude::*;

fn ordinary(x: u32) -> u32 {
    x
}

#[kernel]
fn calls_an_ordinary_function(_: Thread, y: Out<u32>) {
    y[0] = ordinary(1) + 1;
}

#[helper]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

#[kernel]
fn calls_a_refused_helper(_: Thread, y: Out<u32>) {
    y[0] = factorial(3);
}

#[helper]
fn copy_first(from: &[u32], to: Out<u32>) {
    to[0] = from[0];
}

#[kernel]
fn has_an_out_read(_: Thread, a: Out<u32>, b: Out<u32>) {
    copy_first(a, b);
}

#[kernel]
fn has_a_shared_slice_written(_: Thread, a: &[u32], b: &[u32]) {
    copy_first(a, b);
}

#[kernel]
fn passes_a_slice_twice(_: Thread, a: &mut [u32]) {
    copy_first(a, a);
}

#[helper]
unsafe fn first(x: &[u32]) -> u32 {
    unsafe { *x.get_unchecked(0) }
}

#[kernel]
fn calls_an_unsafe_helper(_: Thread, x: &[u32], y: Out<u32>) {
    y[0] = first(x);
}

fn main() {}
