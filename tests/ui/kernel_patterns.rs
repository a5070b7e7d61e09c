use kernweave::prelude::*;

#[kernel]
fn has_too_few_names(_: Thread, x: &[[u8; 3]]) {
    let [_r, _g] = x[0];
}

#[kernel]
fn misses_a_case(at: Thread, y: Out<u32>) {
    y[0] = match at.index() { 0 => 1, 2.. => 2 };
}

#[kernel]
fn binds_within_cases(at: Thread, y: Out<usize>) {
    y[0] = match (at.x(), at.y()) { (0, n) | (n, 0) => n, _ => 0 };
}

#[kernel]
fn binds_a_name_twice(at: Thread) {
    let (i, i) = (at.y(), at.x());
}

#[kernel]
fn takes_a_slice_apart(_: Thread, x: &[u32]) {
    let [_a, _b] = x;
}

fn main() {}
