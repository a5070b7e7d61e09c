//! The V-cycle, in plain Rust.

use rayon::prelude::*;

use super::{Plain, has_bits, rows};
use crate::common::Result;
use crate::comparison::random_fractions;
use crate::multigrid::{COARSEST, COARSEST_PAIRS};

struct Level {
    n: usize,
    f: Vec<f32>,
    r: Vec<f32>,
    u: Vec<f32>,
    spare: Vec<f32>,
}

pub struct Multigrid(Vec<Level>);

impl Multigrid {
    pub fn new(n: usize) -> Result<Self> {
        let sides = std::iter::successors(Some(n), |&n| (n > COARSEST).then_some(n / 2));
        let mut levels = Vec::from_iter(sides.map(|n| {
            let [f, r, u, spare] = [n, n, n + 2, n + 2].map(|side| vec![0.0; side * side]);
            Level { n, f, r, u, spare }
        }));
        levels[0].f = random_fractions(n * n).iter().map(|it| it - 0.5).collect();
        Ok(Self(levels))
    }
}

fn set_ghosts(n: usize, u: &mut [f32]) {
    let at = |i, j| i * (n + 2) + j;
    for k in 1..=n {
        u[at(0, k)] = -u[at(1, k)];
        u[at(n + 1, k)] = -u[at(n, k)];
        u[at(k, 0)] = -u[at(k, 1)];
        u[at(k, n + 1)] = -u[at(k, n)];
    }
}

/// Sets row `i` of the cells from each one's `u`, its Laplacian and its `f`.
fn stencil(u: &[f32], f: &[f32], i: usize, to: &mut [f32], value: impl Fn(f32, f32, f32) -> f32) {
    let (n, c) = (to.len(), (i + 1) * (to.len() + 2) + 1);
    let [here, above, below, left, right] =
        [c, c - n - 2, c + n + 2, c - 1, c + 1].map(|at| &u[at..][..n]);
    let f = &f[i * n..][..n];
    for j in 0..n {
        let centre = here[j];
        let laplacian =
            (above[j] - centre) + (below[j] - centre) + (left[j] - centre) + (right[j] - centre);
        to[j] = value(centre, laplacian, f[j]);
    }
}

fn smooth_twice(area: f32, &mut Level { n, ref f, ref mut u, ref mut spare, .. }: &mut Level) {
    for _ in 0..2 {
        rows(&mut spare[n + 2..], n + 2).take(n).for_each(|(i, next)| {
            stencil(u, f, i, &mut next[1..=n], move |u, laplacian, f| {
                u + 0.2 * (laplacian - area * f)
            });
        });
        set_ghosts(n, spare);
        std::mem::swap(u, spare);
    }
}

fn cycle(area: f32, levels: &mut [Level]) {
    let (fine, coarser) = levels.split_first_mut().expect("there is a level");
    if coarser.is_empty() {
        return (0..COARSEST_PAIRS).for_each(|_| smooth_twice(area, fine));
    }
    smooth_twice(area, fine);
    let Level { n, ref f, ref mut r, ref mut u, .. } = *fine;
    let half = coarser[0].n;
    rows(r, n).for_each(|(i, r)| stencil(u, f, i, r, move |_, laplacian, f| f - laplacian / area));
    rows(&mut coarser[0].f, half).for_each(|(i, coarse)| {
        let [upper, lower] = [0, 1].map(|shift| r[(2 * i + shift) * n..].as_chunks::<2>().0);
        for ((coarse, upper), lower) in coarse.iter_mut().zip(upper).zip(lower) {
            *coarse = 0.25 * ((upper[0] + upper[1]) + (lower[0] + lower[1]));
        }
    });
    coarser[0].u.fill(0.0);
    cycle(4.0 * area, coarser);
    rows(&mut u[n + 2..], n + 2).take(n).for_each(|(y, fine)| {
        let [own, near] =
            [y / 2 + 1, y / 2 + y % 2 * 2].map(|i| &coarser[0].u[i * (half + 2)..][..half + 2]);
        let pairs = fine[1..=n].as_chunks_mut::<2>().0.iter_mut();
        for ((pair, [left, here, right]), near) in pairs.zip(own.array_windows()).zip(&near[1..]) {
            pair[0] += 0.5 * here + 0.25 * (near + left);
            pair[1] += 0.5 * here + 0.25 * (near + right);
        }
    });
    set_ghosts(n, u);
    smooth_twice(area, fine);
}

impl Plain for Multigrid {
    fn run(&mut self, steps: usize) {
        (0..steps).for_each(|_| cycle(1.0, &mut self.0));
    }

    fn agrees_with(&self, result: &[f64]) -> bool {
        has_bits(&self.0[0].u, result)
    }
}
