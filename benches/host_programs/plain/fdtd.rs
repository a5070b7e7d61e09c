//! The waves on Yee's grid, in plain Rust.

use super::{Plain, has_bits, rows};
use crate::common::Result;
use crate::comparison::random_fractions;
use crate::fdtd::source;
use rayon::prelude::*;

pub struct Fdtd {
    n: usize,
    fields: [Vec<f32>; 3],
}

impl Fdtd {
    pub fn new(n: usize) -> Result<Self> {
        Ok(Self { n, fields: [vec![0.0; n * n], vec![0.0; n * n], random_fractions(n * n)] })
    }
}

impl Plain for Fdtd {
    fn run(&mut self, steps: usize) {
        let (n, [ex, ey, hz]) = (self.n, &mut self.fields);
        for step in 0..steps {
            rows(ey, n).skip(1).for_each(|(i, ey)| {
                for ((ey, here), above) in ey.iter_mut().zip(&hz[i * n..]).zip(&hz[(i - 1) * n..]) {
                    *ey -= 0.5 * (here - above);
                }
            });
            rows(ex, n).for_each(|(i, ex)| {
                for ((ex, here), left) in ex[1..].iter_mut().zip(&hz[i * n + 1..]).zip(&hz[i * n..])
                {
                    *ex -= 0.5 * (here - left);
                }
            });
            rows(hz, n).take(n - 1).for_each(|(i, hz)| {
                let hz = &mut hz[..n - 1];
                let [left, right] = [0, 1].map(|shift| &ex[i * n + shift..][..hz.len()]);
                let [above, below] = [0, n].map(|shift| &ey[i * n + shift..][..hz.len()]);
                for j in 0..hz.len() {
                    hz[j] -= 0.7 * (right[j] - left[j] + below[j] - above[j]);
                }
            });
            hz[n / 2 * n + n / 3] += source(step);
        }
    }

    fn agrees_with(&self, result: &[f64]) -> bool {
        has_bits(&self.fields[2], result)
    }
}
