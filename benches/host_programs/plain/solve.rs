//! Conjugate gradient, in plain Rust.

use rayon::prelude::*;

use super::{CHUNK, Plain, each, rows};
use crate::common::Result;
use crate::kernels::TOLERANCE;
use crate::matrix::Matrix;
use crate::solve::problem;

/// The sums have another order than kernweave's.
const AGREEMENT: f64 = 1e-6;

pub struct Solve {
    a: Matrix,
    inverse_diagonal: Vec<f64>,
    /// These are x, r, p, q and z.
    vectors: [Vec<f64>; 5],
    r_dot_z: f64,
    b_norm: f64,
    is_running: bool,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    let chunks = a.par_chunks(CHUNK).zip(b.par_chunks(CHUNK));
    chunks.map(|(a, b)| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>()).sum()
}

impl Solve {
    pub fn new(side: u32) -> Result<Self> {
        let (a, b) = problem(side)?;
        let inverse_diagonal = Vec::from_iter((0..a.rows()).map(|i| 1.0 / a.get(i, i)));
        let z = Vec::from_iter(b.iter().zip(&inverse_diagonal).map(|(b, inverse)| b * inverse));
        let (r_dot_z, b_norm, zeros) = (dot(&b, &z), dot(&b, &b).sqrt(), vec![0.0; b.len()]);
        let vectors = [zeros.clone(), b, z.clone(), zeros, z];
        Ok(Self { a, inverse_diagonal, vectors, r_dot_z, b_norm, is_running: true })
    }
}

impl Plain for Solve {
    fn run(&mut self, steps: usize) {
        let (Matrix { row_starts, columns, values }, [x, r, p, q, z]) =
            (&self.a, &mut self.vectors);
        for _ in 0..steps {
            rows(q, 1).for_each(|(row, q)| {
                let entries = row_starts[row] as usize..row_starts[row + 1] as usize;
                let products = values[entries.clone()].iter().zip(&columns[entries]);
                q[0] = products.map(|(value, &column)| value * p[column as usize]).sum();
            });
            let alpha = self.r_dot_z / dot(p, q);
            let alpha = if self.is_running { alpha } else { 0.0 };
            each(x, [p], move |x, [p]| *x += alpha * p);
            each(r, [q], move |r, [q]| *r -= alpha * q);
            each(z, [&self.inverse_diagonal, r], |z, [inverse, r]| *z = inverse * r);
            let (r_dot_z, r_dot_r) = (dot(r, z), dot(r, r));
            self.is_running &= r_dot_r.sqrt() / self.b_norm > TOLERANCE;
            let beta = if self.is_running { r_dot_z / self.r_dot_z } else { 0.0 };
            self.r_dot_z = r_dot_z;
            each(p, [z], move |p, [z]| *p = z + beta * *p);
        }
    }

    fn agrees_with(&self, result: &[f64]) -> bool {
        self.vectors[0]
            .iter()
            .zip(result)
            .all(|(x, other)| (x - other).abs() <= AGREEMENT * x.abs())
    }
}
