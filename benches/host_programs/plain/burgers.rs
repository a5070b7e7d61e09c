//! Burgers' equation, in plain Rust.

use rayon::prelude::*;

use super::{CHUNK, Plain, has_bits, rows};
use crate::burgers::{DT, INFLOW, VISCOSITY};
use crate::common::Result;
use crate::comparison::random_fractions;

pub struct Burgers {
    n: usize,
    now: [Vec<f32>; 2],
    new: [Vec<f32>; 2],
}

impl Burgers {
    pub fn new(n: usize) -> Result<Self> {
        let mut u = Vec::from_iter(random_fractions(2 * n * n).iter().map(|it| it + 0.5));
        let v = u.split_off(n * n);
        Ok(Self { n, now: [u, v], new: [(); 2].map(|()| vec![0.0; n * n]) })
    }
}

/// Each of `u` and `v` has the cells, and those to the left, to the right, above and below.
#[inline(never)]
fn advance(u: [&[f32]; 5], v: [&[f32]; 5], u_new: &mut [f32], v_new: &mut [f32]) {
    let len = u_new.len();
    let ([u, ul, ur, ua, ub], [v, vl, vr, va, vb]) =
        (u.map(|it| &it[..len]), v.map(|it| &it[..len]));
    let v_new = &mut v_new[..len];
    for j in 0..len {
        let u_carried = u[j] * (u[j] - ul[j]) + v[j] * (u[j] - ua[j]);
        let v_carried = u[j] * (v[j] - vl[j]) + v[j] * (v[j] - va[j]);
        let u_spread = ul[j] + ur[j] + ua[j] + ub[j] - 4.0 * u[j];
        let v_spread = vl[j] + vr[j] + va[j] + vb[j] - 4.0 * v[j];
        u_new[j] = u[j] + DT * (VISCOSITY * u_spread - u_carried);
        v_new[j] = v[j] + DT * (VISCOSITY * v_spread - v_carried);
    }
}

impl Plain for Burgers {
    fn run(&mut self, steps: usize) {
        let Self { n, ref mut now, ref mut new } = *self;
        for _ in 0..steps {
            let [u_new, v_new] = new;
            let interior = rows(u_new, n).zip(v_new.par_chunks_mut(n)).take(n - 1).skip(1);
            interior.for_each(|((i, u_new), v_new)| {
                let c = i * n + 1;
                let [u, v] =
                    now.each_ref().map(|all| [c, c - 1, c + 1, c - n, c + n].map(|at| &all[at..]));
                advance(u, v, &mut u_new[1..n - 1], &mut v_new[1..n - 1]);
            });
            for (new, now) in new.iter_mut().zip(&mut *now) {
                new[..n].fill(INFLOW);
                new.copy_within((n - 2) * n..(n - 1) * n, (n - 1) * n);
                new.chunks_mut(n).for_each(|row| (row[0], row[n - 1]) = (INFLOW, row[n - 2]));
                now.par_chunks_mut(CHUNK)
                    .zip(new.par_chunks(CHUNK))
                    .for_each(|(to, from)| to.copy_from_slice(from));
            }
        }
    }

    fn agrees_with(&self, result: &[f64]) -> bool {
        has_bits(self.now.iter().flatten(), result)
    }
}
