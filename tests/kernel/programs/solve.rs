//! Conjugate gradient on a Poisson problem, with its scalars kept on the device.

#[path = "../../../benches/solve/fused_kernels.rs"]
mod fused_kernels;

use fused_kernels::{START, advance, aim, multiply};
use kernels::{CONVERGED, INDEFINITE, OUT_OF_ITERATIONS};
use kernels::{State, TOLERANCE};
use kernweave::Result;
use kernweave::prelude::*;

use super::textbook::kernels;
use crate::harness::run_once;

on_every_back_end!(converges_as_plain_rust_does, stops_at_its_limit_or_on_an_indefinite_matrix);
compiles_under_nvrtc!(advance, aim, multiply);

const SIDE: usize = 30;
const ROWS: usize = SIDE * SIDE;
/// More than the problem needs.
const TURNS: usize = 80;

/// The five-point Laplacian, as the columns and values of each row, with any diagonal.
struct Poisson {
    diagonal: f64,
    rows: Vec<Vec<(usize, f64)>>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Poisson {
    fn new(diagonal: f64) -> Self {
        let distance =
            |i: usize, j: usize| (i % SIDE).abs_diff(j % SIDE) + (i / SIDE).abs_diff(j / SIDE);
        let entry = |i, j| Some((j, *[diagonal, -1.0].get(distance(i, j))?));
        let rows = (0..ROWS).map(|i| (0..ROWS).filter_map(|j| entry(i, j)).collect()).collect();
        Self { diagonal, rows }
    }

    fn times(&self, x: &[f64]) -> Vec<f64> {
        self.rows.iter().map(|row| row.iter().map(|&(j, value)| value * x[j]).sum()).collect()
    }

    /// Gives the iterations and x. A constant diagonal makes the preconditioner change nothing.
    fn solve_in_plain_rust(&self, limit: usize) -> (usize, Vec<f64>) {
        let b = self.times(&[1.0; ROWS]);
        let (mut x, mut r, mut p) = (vec![0.0; ROWS], b.clone(), b.clone());
        let mut iterations = 0;
        while iterations < limit && (dot(&r, &r) / dot(&b, &b)).sqrt() > TOLERANCE {
            let (q, before) = (self.times(&p), dot(&r, &r));
            let alpha = before / dot(&p, &q);
            (0..ROWS).for_each(|i| (x[i], r[i]) = (x[i] + alpha * p[i], r[i] - alpha * q[i]));
            let beta = dot(&r, &r) / before;
            (0..ROWS).for_each(|i| p[i] = r[i] + beta * p[i]);
            iterations += 1;
        }
        (iterations, x)
    }

    fn solve(&self, device: &Device, limit: usize, shape: Shape) -> Result<(State, Vec<f64>)> {
        let Shape { blocks, team_bits } = shape;
        let mut starts = vec![0];
        self.rows.iter().for_each(|row| starts.push(starts[starts.len() - 1] + row.len() as u32));
        let (columns, values): (Vec<_>, Vec<_>) =
            self.rows.iter().flatten().map(|&(j, value)| (j as u32, value)).unzip();
        let (starts, columns) = (device.upload(&starts)?, device.upload(&columns)?);
        let (values, inverses) =
            (device.upload(&values)?, device.upload(&[self.diagonal.recip(); ROWS])?);

        let b = self.times(&[1.0; ROWS]);
        let b_dot_b = dot(&b, &b);
        let shares = |total: f64| device.upload(&[vec![total], vec![0.0; blocks - 1]].concat());
        let (rz, rr) = (&mut shares(b_dot_b / self.diagonal)?, &mut shares(b_dot_b)?);
        let (pq, r) = (&mut shares(0.0)?, &mut device.upload(&b)?);
        let [x, p, q] = &mut [device.zeros(ROWS)?, device.zeros(ROWS)?, device.zeros(ROWS)?];
        let (aimed, advanced) = (&mut device.zeros(1)?, &mut device.upload(&[START])?);

        let mut go_on = device.upload(&[1])?;
        let mut iteration = |go_on: &mut Slice<u32>| {
            aim(b_dot_b.sqrt(), limit as u64, &inverses, r, rz, rr, p, advanced, aimed)
                .grid(blocks);
            multiply(team_bits, &starts, &columns, &values, p, q, pq, aimed).grid(blocks);
            advance(&inverses, p, q, pq, x, r, rz, rr, aimed, advanced, go_on).grid(blocks);
        };
        run_once(device, || {
            repeat(TURNS as u32).while_set(&mut go_on, &mut iteration);
            // It must change nothing.
            iteration(&mut go_on);
        })?;
        Ok((advanced.to_vec()?[0], x.to_vec()?))
    }
}

#[derive(Clone, Copy, Debug)]
struct Shape {
    blocks: usize,
    team_bits: u32,
}

/// Fewer blocks than tiles of rows, and more.
const SHAPES: [Shape; 2] = [Shape { blocks: 3, team_bits: 0 }, Shape { blocks: 5, team_bits: 2 }];

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let is_close = |i: usize| (found[i] - expected[i]).abs() < 1e-9;
    let far = (0..ROWS).find(|&i| !is_close(i)).map(|i| (i, found[i], expected[i]));
    assert_eq!(far, None, "an element of x, its value and the right one");
}

fn converges_as_plain_rust_does(device: &Device) -> Result<()> {
    let matrix = Poisson::new(4.0);
    let (iterations, expected) = matrix.solve_in_plain_rust(TURNS);
    for shape in SHAPES {
        let (state, x) = matrix.solve(device, TURNS, shape)?;
        assert_eq!([state.status, state.iterations], [CONVERGED, iterations as u64], "{shape:?}");
        assert!(state.residual <= TOLERANCE, "{shape:?} gave {state:?}");
        assert_close(&x, &expected);
        assert_close(&x, &[1.0; ROWS]);
        assert!(matrix.solve(device, TURNS, shape)? == (state, x), "two runs gave different bits");
    }
    Ok(())
}

fn stops_at_its_limit_or_on_an_indefinite_matrix(device: &Device) -> Result<()> {
    let matrix = Poisson::new(4.0);
    let (state, x) = matrix.solve(device, 7, SHAPES[0])?;
    assert_eq!([state.status, state.iterations], [OUT_OF_ITERATIONS, 7]);
    assert_close(&x, &matrix.solve_in_plain_rust(7).1);
    let (state, _) = Poisson::new(1.0).solve(device, TURNS, SHAPES[0])?;
    assert_eq!(state.status, INDEFINITE);
    Ok(())
}
