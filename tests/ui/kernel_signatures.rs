use kernweave::prelude::*;

#[kernel]
fn is_generic<T>(_: Thread, x: &[T]) {}

#[kernel]
fn has_no_position(x: &[f32]) {}

#[kernel]
fn returns(_: Thread) -> u32 {
    1
}

#[kernel(threads = 64)]
fn has_an_unknown_setting(_: Thread) {}

#[kernel]
fn takes_an_option(_: Thread, x: Option<&[f32]>) {}

#[kernel]
fn takes_a_written_table(_: Thread, rows: &[&mut [f32]]) {}

#[helper]
fn takes_a_thread(at: Thread) {}

#[kernel]
struct NotAFunction;

fn main() {}
