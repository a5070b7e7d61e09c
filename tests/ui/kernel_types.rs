use kernweave::prelude::*;

const NAME: &str = "text";

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Point {
    x: f32,
}

#[kernel]
fn adds_arrays(_: Thread, x: &[[f32; 2]], y: Out<[f32; 2]>) {
    y[0] = x[0] + x[1];
}

#[kernel]
fn mixes_floats(_: Thread, a: f64, y: &mut [f32]) {
    y[0] = y[0] * a;
}

#[kernel]
fn indexes_with_a_narrow_integer(_: Thread, i: u32, y: Out<f32>) {
    y[i] = 0.0;
}

#[kernel]
fn takes_the_root_of_an_integer(_: Thread, y: &mut [u32]) {
    y[0] = y[0].sqrt();
}

#[kernel]
fn adds_bytes_atomically(_: Thread, y: &mut [u8]) {
    y.atomic_add(0, 1);
}

#[kernel]
fn uses_a_constant_of_another_type(_: Thread) {
    let name = NAME;
    let _copy = name;
}

#[kernel]
fn takes_a_struct(_: Thread, point: Point) {
    let _copy = point;
}

#[kernel]
fn takes_structs(_: Thread, points: &[Point]) {
    let _first = points[0];
}

#[kernel]
fn misspells_a_name(at: Thread, y: Out<usize>) {
    let index = at.index();
    y[index] = indx;
}

#[kernel]
fn assigns_without_mut(_: Thread, y: Out<u32>) {
    let total = 0;
    total += 1;
    y[0] = total;
}

fn main() {}
