//! The lattice Boltzmann method, in plain Rust.

use std::array::from_fn;

use rayon::prelude::*;

use super::{CHUNK, Plain, has_bits, rows};
use crate::common::Result;
use crate::lbm::{CX, CY, OMEGA, OPPOSITE, equilibrium, start};

pub struct Lbm {
    n: usize,
    solid: Vec<u8>,
    f: Vec<f32>,
    next: Vec<f32>,
}

impl Lbm {
    pub fn new(n: usize) -> Result<Self> {
        let (solid, f) = start(n);
        Ok(Self { n, solid, next: f.clone(), f })
    }
}

/// Gives `change` the nine values of each cell that `is_solid`, or of each that is not.
fn cells(
    f: &mut [f32],
    solid: &[u8],
    is_solid: bool,
    change: impl Fn([f32; 9]) -> [f32; 9] + Sync,
) {
    let mut planes = f.chunks_mut(solid.len()).map(|plane| plane.chunks_mut(CHUNK / 8));
    let mut planes: [_; 9] = from_fn(|_| planes.next().expect("there are nine"));
    let chunks = solid
        .chunks(CHUNK / 8)
        .map(|solid| (solid, planes.each_mut().map(|it| it.next().expect("it is as long"))));
    Vec::from_iter(chunks).into_par_iter().for_each(|(solid, planes)| {
        let planes = planes.map(|it| &mut it[..solid.len()]);
        for c in (0..solid.len()).filter(|&c| (solid[c] != 0) == is_solid) {
            let new = change(from_fn(|k| planes[k][c]));
            (0..9).for_each(|k| planes[k][c] = new[k]);
        }
    });
}

impl Plain for Lbm {
    fn run(&mut self, steps: usize) {
        let Self { n, ref solid, ref mut f, ref mut next } = *self;
        let behind = |at: usize, speed: i32| (at as i32 - speed).rem_euclid(n as i32) as usize;
        for _ in 0..steps {
            cells(f, solid, false, |f| {
                let moment =
                    |weights: [i32; 9]| (0..9).fold(0.0, |sum, k| sum + weights[k] as f32 * f[k]);
                let density = moment([1; 9]);
                let (ux, uy) = (moment(CX) / density, moment(CY) / density);
                from_fn(|k| f[k] + OMEGA * (equilibrium(k, density, ux, uy) - f[k]))
            });
            rows(next, n).for_each(|(row, to)| {
                let (k, y) = (row / n, row % n);
                let (last, first) =
                    f[(k * n + behind(y, CY[k])) * n..][..n].split_at(behind(0, CX[k]));
                to[..first.len()].copy_from_slice(first);
                to[first.len()..].copy_from_slice(last);
            });
            cells(next, solid, true, |arrived| OPPOSITE.map(|k| arrived[k]));
            std::mem::swap(f, next);
        }
    }

    fn agrees_with(&self, result: &[f64]) -> bool {
        has_bits(&self.f, result)
    }
}
