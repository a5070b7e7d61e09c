use kernweave::prelude::*;

#[kernel]
fn uses_a_macro(at: Thread) {
    let all = vec![at.index()];
}

#[kernel]
fn moves_into_a_closure(_: Thread) {
    let double = move |x: u32| 2 * x;
}

#[kernel]
fn chooses_a_reference(at: Thread, y: &mut [u32]) {
    let end = if at.index() == 0 { &mut y[0] } else { &mut y[1] };
}

#[kernel]
fn keeps_an_iterator(_: Thread, x: &[u32]) {
    let larger = x.iter().map(|x| x + 1);
}

#[kernel]
fn collects(_: Thread, x: &[u32]) {
    let all: [u32; 2] = x.iter().collect();
}

#[kernel]
fn chains(_: Thread, x: &[u32]) {
    for value in x.iter().chain(x) {}
}

#[kernel]
fn skips_after_a_filter(_: Thread, x: &[u32]) {
    for value in x.iter().filter(|x| **x > 0).skip(1) {}
}

#[kernel]
fn counts_for_ever(_: Thread) {
    for i in 0.. {}
}

#[kernel]
fn uses_an_unknown_method(_: Thread, y: &mut [f32]) {
    y[0] = y[0].gamma();
}

#[kernel]
fn hides_a_constant(_: Thread, y: Out<[u32; TWO]>) {
    const TWO: usize = 3;
}

#[kernel]
fn uses_a_wide_integer(_: Thread, y: &mut [u64]) {
    y[0] = (y[0] as u128 >> 64) as u64;
}

#[kernel]
fn uses_text(_: Thread) {
    let letter = 'a';
}

#[kernel]
fn holds_an_item(_: Thread) {
    fn two() {}
}

#[kernel]
fn holds_an_attribute(_: Thread, y: Out<u32>) {
    #[cfg(test)]
    return;
}

fn main() {
    chains(1, 2).over(3);
    chains::cuda_source();
}
