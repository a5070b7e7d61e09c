//! Flow past a cylinder in a periodic box by the lattice Boltzmann method (D2Q9), with a plane for each direction.

use kernweave::prelude::*;

use crate::by_hand::{Launches, float, read, write};
use crate::common::Result;
use crate::comparison::random_fractions;
use crate::program::{Program, State};

const STEPS: usize = 32;
pub const OMEGA: f32 = 1.2;

pub const CX: [i32; 9] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
pub const CY: [i32; 9] = [0, 0, 1, 0, -1, 1, 1, -1, -1];
pub const OPPOSITE: [usize; 9] = [0, 3, 4, 1, 2, 7, 8, 5, 6];
const AXIS: f32 = 1.0 / 9.0;
const DIAGONAL: f32 = 1.0 / 36.0;
const WEIGHTS: [f32; 9] =
    [4.0 / 9.0, AXIS, AXIS, AXIS, AXIS, DIAGONAL, DIAGONAL, DIAGONAL, DIAGONAL];

#[helper]
pub fn equilibrium(k: usize, density: f32, ux: f32, uy: f32) -> f32 {
    let along = CX[k] as f32 * ux + CY[k] as f32 * uy;
    WEIGHTS[k] * density * (1.0 + 3.0 * along + 4.5 * along * along - 1.5 * (ux * ux + uy * uy))
}

#[kernel]
fn collide(at: Thread, omega: f32, solid: &View<u8>, f: &mut View<f32, 3>) {
    let (y, x) = (at.y(), at.x());
    if y >= f.rows() || x >= f.columns() || solid[[y, x]] != 0 {
        return;
    }
    let (mut density, mut px, mut py) = (0.0, 0.0, 0.0);
    for k in 0..9 {
        density += f[[k, y, x]];
        px += CX[k] as f32 * f[[k, y, x]];
        py += CY[k] as f32 * f[[k, y, x]];
    }
    let (ux, uy) = (px / density, py / density);
    for k in 0..9 {
        f[[k, y, x]] += omega * (equilibrium(k, density, ux, uy) - f[[k, y, x]]);
    }
}

#[kernel]
fn stream(at: Thread, from: &View<f32, 3>, to: Out<View<f32, 3>>) {
    let (y, x) = (at.y(), at.x());
    if y < to.rows() && x < to.columns() {
        for k in 0..9 {
            let from_y = (y as i32 - CY[k]).rem_euclid(to.rows() as i32);
            let from_x = (x as i32 - CX[k]).rem_euclid(to.columns() as i32);
            to[[k, y, x]] = from[[k, from_y as usize, from_x as usize]];
        }
    }
}

#[kernel]
fn bounce_back(at: Thread, solid: &View<u8>, f: &mut View<f32, 3>) {
    let (y, x) = (at.y(), at.x());
    if y < f.rows() && x < f.columns() && solid[[y, x]] != 0 {
        let arrived: [f32; 9] = std::array::from_fn(|k| f[[k, y, x]]);
        for k in 0..9 {
            f[[k, y, x]] = arrived[OPPOSITE[k]];
        }
    }
}

/// Returns which cells are solid, and the first distributions.
pub fn start(n: usize) -> (Vec<u8>, Vec<f32>) {
    let is_solid = |c: usize| {
        (c / n).abs_diff(n / 2).pow(2) + (c % n).abs_diff(n / 4).pow(2) < (n / 10).pow(2)
    };
    let solid = Vec::from_iter((0..n * n).map(|c| u8::from(is_solid(c))));
    let noise = random_fractions(n * n);
    let plane = |k| noise.iter().map(move |it| equilibrium(k, 1.0 + 0.1 * it, 0.1, 0.0));
    let f = Vec::from_iter((0..9).flat_map(plane));
    (solid, f)
}

pub struct Lbm {
    n: usize,
    solid: Buffer<u8>,
    f: State<f32>,
}

impl Lbm {
    pub fn new(device: &Device, n: usize) -> Result<Self> {
        let (solid, f) = start(n);
        Ok(Self { n, solid: device.upload(&solid)?, f: State::new(device, &f)? })
    }
}

impl Program for Lbm {
    fn steps(&self) -> usize {
        STEPS
    }

    fn record(&mut self) {
        let n = self.n;
        let (solid, mut spare) = (self.solid.view([n, n]), scratch_shaped([9, n, n]));
        let (mut f, mut next) = (&mut *self.f.now.view_mut([9, n, n]), &mut *spare);
        for _ in 0..STEPS {
            collide(OMEGA, &solid, f).over(&solid);
            stream(f, next).over(&solid);
            bounce_back(&solid, next).over(&solid);
            std::mem::swap(&mut f, &mut next);
        }
    }

    fn by_hand(&self, launches: &mut Launches<'_>) -> Result<()> {
        let (n, spare) = (self.n, launches.zeros::<f32>(self.f.now.len())?);
        let (mut f, mut next) = (&*self.f.now, &*spare);
        for _ in 0..STEPS {
            launches.cells("collide", [n, n], [float(OMEGA), read(&self.solid), write(f)])?;
            launches.cells("stream", [n, n], [read(f), write(next)])?;
            launches.cells("bounce_back", [n, n], [read(&self.solid), write(next)])?;
            (f, next) = (next, f);
        }
        launches.keep(spare);
        Ok(())
    }

    fn reset(&mut self) -> Result<()> {
        self.f.reset()
    }

    fn result(&self) -> Result<Vec<f64>> {
        self.f.values()
    }
}
