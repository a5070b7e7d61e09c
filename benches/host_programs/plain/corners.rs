//! Harris's corner detector, in plain Rust.

use rayon::prelude::*;

use super::{Plain, each, has_bits, rows};
use crate::common::Result;
use crate::comparison::random_fractions;
use crate::corners::FRAMES;

pub struct Corners {
    size: [usize; 2],
    colours: Vec<f32>,
    responses: Vec<f32>,
    between: [Vec<f32>; 7],
}

impl Corners {
    pub fn new(size @ [width, height]: [usize; 2]) -> Result<Self> {
        let n = width * height;
        let (colours, responses) = (random_fractions(FRAMES * n * 3), vec![0.0; FRAMES * n]);
        Ok(Self { size, colours, responses, between: [(); 7].map(|()| vec![0.0; n]) })
    }
}

/// Sets each pixel from the three rows of three around it. Only the first and the last of a row clamp.
fn filter(
    [w, h]: [usize; 2],
    image: &[f32],
    to: &mut [f32],
    value: impl Fn([[f32; 3]; 3]) -> f32 + Sync,
) {
    rows(to, w).for_each(|(y, to)| {
        let [a, b, c] = [y.saturating_sub(1), y, (y + 1).min(h - 1)].map(|y| &image[y * w..][..w]);
        for (to, ((a, b), c)) in
            to[1..].iter_mut().zip(a.array_windows().zip(b.array_windows()).zip(c.array_windows()))
        {
            *to = value([*a, *b, *c]);
        }
        for xs in [[0, 0, 1], [w - 2, w - 1, w - 1]] {
            to[xs[1]] = value([a, b, c].map(|row| xs.map(|x| row[x])));
        }
    });
}

impl Plain for Corners {
    fn run(&mut self, _: usize) {
        let (size, [grey, dx, dy, product, xx, yy, xy]) = (self.size, &mut self.between);
        let colours = self.colours.as_chunks::<3>().0.chunks(grey.len());
        for (colours, response) in colours.zip(self.responses.chunks_mut(grey.len())) {
            each(grey, [colours], |grey, [it]| {
                *grey = 0.299 * it[0] + 0.587 * it[1] + 0.114 * it[2]
            });
            filter(size, grey, dx, |[a, b, c]| (a[2] - a[0]) + 2.0 * (b[2] - b[0]) + (c[2] - c[0]));
            filter(size, grey, dy, |[a, _, c]| (c[0] - a[0]) + 2.0 * (c[1] - a[1]) + (c[2] - a[2]));
            for (a, b, sums) in [(&*dx, &*dx, &mut *xx), (dy, dy, yy), (dx, dy, xy)] {
                each(product, [a, b], |product, [a, b]| *product = a * b);
                filter(size, product, sums, |all| {
                    all.as_flattened().iter().fold(0.0, |sum, it| sum + it)
                });
            }
            each(response, [xx, yy, xy], |response, [xx, yy, xy]| {
                *response = xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy);
            });
        }
    }

    fn agrees_with(&self, result: &[f64]) -> bool {
        has_bits(&self.responses, result)
    }
}
