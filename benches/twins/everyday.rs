//! The kernels as people like to write them.

use std::array::from_fn;
use std::ops::{Add, AddAssign, Mul, Sub};

use kernweave::prelude::*;

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub struct Vector<F> {
    x: F,
    y: F,
    z: F,
}

#[helper]
impl<F: Float> Vector<F> {
    const ZERO: Self = Self { x: F::ZERO, y: F::ZERO, z: F::ZERO };

    fn dot(self, other: Self) -> F {
        self.x * other.x + self.y * other.y + self.z * other.z
    }
}

#[helper]
impl<F: Float> Add for Vector<F> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { x: self.x + other.x, y: self.y + other.y, z: self.z + other.z }
    }
}

#[helper]
impl<F: Float> AddAssign for Vector<F> {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[helper]
impl<F: Float> Sub for Vector<F> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { x: self.x - other.x, y: self.y - other.y, z: self.z - other.z }
    }
}

#[helper]
impl<F: Float> Mul<F> for Vector<F> {
    type Output = Self;

    fn mul(self, by: F) -> Self {
        Self { x: self.x * by, y: self.y * by, z: self.z * by }
    }
}

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub struct Body<F> {
    position: Vector<F>,
    velocity: Vector<F>,
}

#[kernel]
pub fn attract<F: Float>(at: Thread, step: F, bodies: &[Body<F>], next: Out<Body<F>>) {
    if let Some(own) = bodies.get(at.index()) {
        let pull =
            bodies.iter().map(|it| it.position - own.position).fold(Vector::ZERO, |all, away| {
                let square = away.dot(away) + F::cast(0.01);
                all + away * (square * square.sqrt()).recip()
            });
        next[at.index()] = Body { velocity: own.velocity + pull * step, ..own };
    }
}

#[kernel]
pub fn drift<F: Float>(at: Thread, step: F, bodies: &mut [Body<F>]) {
    if at.index() < bodies.len() {
        let body = &mut bodies[at.index()];
        body.position += body.velocity * step;
    }
}

#[derive(Clone, Copy, KernelType)]
pub struct Grid<F> {
    pub rows: usize,
    pub columns: usize,
    pub weight: F,
}

#[kernel]
pub fn blur<F: Float>(at: Thread, grid: Grid<F>, from: &[F], to: &mut [F]) {
    let (i, j) = (at.y(), at.x());
    if (1..grid.rows - 1).contains(&i) && (1..grid.columns - 1).contains(&j) {
        let cell =
            |(down, right): (usize, usize)| from[(i + down - 1) * grid.columns + j + right - 1];
        to[i * grid.columns + j] =
            grid.weight * [(0, 1), (1, 0), (1, 2), (2, 1)].into_iter().map(cell).sum::<F>();
    }
}

#[kernel]
pub fn multiply<F: Float>(at: Thread, a: &View<F>, x: &[F], y: Out<F>) {
    if at.index() < y.len() {
        y[at.index()] = a.row(at.index()).iter().zip(x).map(|(a, x)| *a * *x).sum();
    }
}

#[derive(Clone, Copy, KernelType)]
pub enum Model {
    Lorenz,
    Decay,
}

#[helper]
fn slope<F: Float>(model: Model, [x, y, z]: [F; 3]) -> [F; 3] {
    match model {
        Model::Lorenz => [F::cast(10) * (y - x), x * (F::cast(28) - z) - y, x * y - z - z],
        Model::Decay => [-x, -y, -z],
    }
}

/// It takes steps of the midpoint method.
#[kernel]
pub fn integrate<F: Float>(
    at: Thread,
    model: Model,
    step: F,
    steps: u32,
    from: &[[F; 3]],
    to: Out<[F; 3]>,
) {
    let Some(start) = from.get(at.index()) else { return };
    let along = |y: [F; 3], slope: [F; 3], by: F| -> [F; 3] { from_fn(|k| y[k] + by * slope[k]) };
    to[at.index()] = (0..steps).fold(start, |y, _| {
        let middle = along(y, slope(model, y), step * F::cast(0.5));
        along(y, slope(model, middle), step)
    });
}
