use kernweave::prelude::*;

#[kernel]
fn pads(at: Thread) {
    println!("{:>8}", at.index());
}

#[kernel]
fn asks_for_too_many_digits(_: Thread, x: f32) {
    println!("{x:.33}");
}

#[kernel]
fn builds_its_format(at: Thread) {
    println!(concat!("{", "}"), at.index());
}

#[kernel]
fn lacks_a_value(at: Thread) {
    println!("{} {}", at.index());
}

#[kernel]
fn lacks_a_place(at: Thread) {
    println!("{}", at.x(), at.y());
}

#[kernel]
fn leaves_a_brace_open(_: Thread) {
    println!("{");
}

#[kernel]
fn has_a_nul(_: Thread) {
    println!("a\0b");
}

#[kernel]
fn prints_too_much(_: Thread, x: u8) {
    println!("{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}{x}");
}

#[kernel]
fn prints_a_slice(_: Thread, x: &[u32]) {
    println!("{x:?}");
}

#[kernel]
fn prints_an_array(_: Thread, x: [u32; 2]) {
    println!("{:?}", x);
}

fn main() {}
