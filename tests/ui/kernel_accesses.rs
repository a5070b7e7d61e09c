use kernweave::prelude::*;

#[kernel]
fn reads_an_out(_: Thread, y: Out<u32>) {
    y[0] += 1;
}

#[kernel]
fn writes_a_shared_slice(_: Thread, x: &[u32]) {
    x[0] = 1;
}

#[kernel]
fn writes_a_table(_: Thread, rows: &[&[u32]]) {
    rows[0][0] = 1;
}

#[kernel]
fn writes_a_part_of_what_it_reads(_: Thread, x: &[u32]) {
    let part = &mut x[1..];
}

#[kernel]
fn takes_a_range(_: Thread, x: &[u32]) {
    let n = x[1..].len();
}

#[kernel]
fn skips_the_check(_: Thread, x: &[u32], y: Out<u32>) {
    y[0] = *x.get_unchecked(0);
}

#[kernel]
unsafe fn skips_the_check_in_an_unsafe_fn(_: Thread, y: Out<u32>) {
    *y.get_unchecked_mut(0) = 1;
}

#[kernel]
fn adds_atomically_to_a_local(_: Thread) {
    let mut counts = [0u32; 2];
    counts.atomic_add(0, 1);
}

#[kernel]
fn keeps_its_thread(at: Thread) {
    let other = at;
}

#[kernel]
unsafe fn trusts_its_caller(_: Thread) {}

fn main() {
    trusts_its_caller().over(1);
}
