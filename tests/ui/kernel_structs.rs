use kernweave::prelude::*;

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Padded {
    position: f64,
    id: u32,
}

#[derive(Clone, Copy, KernelType)]
enum Shape {
    #[allow(dead_code)]
    Circle(f32),
}

#[derive(Clone, Copy, KernelType)]
struct Point {
    x: f32,
}

impl Point {
    fn unmarked(self) -> f32 {
        self.x
    }
}

#[helper]
impl Point {
    fn shift(&mut self) {
        self.x += 1.0;
    }

    fn len(self) -> f32 {
        self.x.abs()
    }
}

#[kernel]
fn calls_an_ordinary_method(_: Thread, point: Point, y: Out<f32>) {
    y[0] = point.unmarked();
}

#[kernel]
fn changes_a_fixed_value(_: Thread, point: Point) {
    point.shift();
}

#[kernel]
fn adds_without_an_operator(_: Thread, point: Point, y: Out<f32>) {
    y[0] = (point + point).x;
}

#[kernel]
fn compares_structs(_: Thread, point: Point, y: Out<u32>) {
    y[0] = (point == point) as u32;
}

fn main() {}
