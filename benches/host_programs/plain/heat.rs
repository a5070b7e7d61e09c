//! The heat equation, in plain Rust.

use rayon::prelude::*;

use super::{Plain, has_bits, rows};
use crate::common::Result;
use crate::comparison::random_fractions;
use crate::heat::RATE;

pub struct Heat {
    n: usize,
    t: Vec<f32>,
    next: Vec<f32>,
}

impl Heat {
    pub fn new(n: usize) -> Result<Self> {
        let t = random_fractions(n * n * n);
        Ok(Self { n, next: t.clone(), t })
    }
}

impl Plain for Heat {
    fn run(&mut self, steps: usize) {
        let Self { n, ref mut t, ref mut next } = *self;
        let is_inside = |row: usize| [row / n, row % n].iter().all(|it| (1..n - 1).contains(it));
        for _ in 0..steps {
            rows(next, n).filter(|it| is_inside(it.0)).for_each(|(row, next)| {
                let (c, next) = (row * n + 1, &mut next[1..n - 1]);
                let [here, front, back, above, below, left, right] =
                    [c, c - n * n, c + n * n, c - n, c + n, c - 1, c + 1]
                        .map(|at| &t[at..][..next.len()]);
                for j in 0..next.len() {
                    let around = front[j] + back[j] + above[j] + below[j] + left[j] + right[j];
                    next[j] = here[j] + RATE * (around - 6.0 * here[j]);
                }
            });
            std::mem::swap(t, next);
        }
    }

    fn agrees_with(&self, result: &[f64]) -> bool {
        has_bits(&self.t, result)
    }
}
