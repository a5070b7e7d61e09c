//! Conjugate gradient as a loop that the device repeats until it converges.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kernweave::DeviceKind;
use kernweave::prelude::*;

use crate::kernels::{self, State, TOLERANCE};
use crate::kernels::{
    add_parts, add_scaled, dot, dot_parts, judge, multiply, multiply_parts, precondition, redirect,
    step_length,
};
use crate::matrix::Matrix;

/// Going round a loop costs half as much as a small iteration, so its body holds many. Those after the
/// last one change nothing.
pub const ITERATIONS_PER_BODY: usize = 16;

/// A run ends to show its progress once it has multiplied by about this many entries.
const ENTRIES_PER_RUN: usize = 1 << 30;

pub struct Solution {
    pub x: Vec<f64>,
    pub iterations: u64,
    pub converged: bool,
    pub runs: u64,
    pub elapsed: Duration,
}

/// Solves A x = b from x = 0, for a b that is not zero. It fails if A proves not to be positive
/// definite.
pub fn solve(device: &Device, a: &Matrix, b: &[f64], max_iterations: u64) -> Result<Solution> {
    let mut system = System::upload(device, a, b, max_iterations)?;
    let mut go_on = device.upload(&[1])?.named("go_on");
    let cap = ENTRIES_PER_RUN.div_ceil(a.values.len() * ITERATIONS_PER_BODY) as u32;
    let mut iterate = device.compile(|| {
        repeat(cap).while_set(&mut go_on, |go_on| {
            (0..ITERATIONS_PER_BODY).for_each(|_| system.iteration(go_on));
        });
    })?;

    let progress = progress_bar()?;
    let start = Instant::now();
    let mut runs = 0;
    let state = loop {
        iterate.run()?;
        runs += 1;
        let state = system.state.to_vec()?[0]; // waits for the run
        if state.status != kernels::RUNNING {
            break state;
        }
        show(&progress, &state);
    };
    let elapsed = start.elapsed();

    let iterations = state.iterations;
    let at = iterations + 1;
    match state.status {
        kernels::INDEFINITE => bail!(
            "the matrix is indefinite or singular, not positive definite: \
             iteration {at} found a direction p with p'Ap <= 0"
        ),
        kernels::OVERFLOWED => bail!(
            "no convergence: iteration {at} overflowed, so the matrix is singular or badly scaled"
        ),
        status => Ok(Solution {
            x: system.x.to_vec()?,
            iterations,
            converged: status == kernels::CONVERGED,
            runs,
            elapsed,
        }),
    }
}

/// Everything that the iteration works on.
pub struct System {
    /// So many threads share each row of the product.
    team: usize,
    b_norm: f64,
    max_iterations: u64,
    row_starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<f64>,
    inverse_diagonal: Buffer<f64>,
    pub x: Buffer<f64>,
    /// The residual, b - A x.
    pub r: Buffer<f64>,
    /// The search direction.
    pub p: Buffer<f64>,
    pub state: Buffer<State>,
}

impl System {
    pub fn upload(device: &Device, a: &Matrix, b: &[f64], max_iterations: u64) -> Result<Self> {
        let inverse_diagonal: Vec<_> = (0..a.rows()).map(|i| 1.0 / a.get(i, i)).collect();
        // At x = 0, r is b, and the first direction is z.
        let z: Vec<_> = b.iter().zip(&inverse_diagonal).map(|(b, inverse)| b * inverse).collect();
        let dot_b = |v: &[f64]| v.iter().zip(b).map(|(v, b)| v * b).sum::<f64>();
        Ok(Self {
            team: match device.kind() {
                DeviceKind::Host | DeviceKind::Sim => 1,
                // A GPU's thread waits for each entry, so it gets about four.
                _ => (a.values.len() / a.rows() / 4).next_power_of_two().min(32),
            },
            b_norm: dot_b(b).sqrt(),
            max_iterations,
            row_starts: device.upload(&a.row_starts)?.named("row_starts"),
            columns: device.upload(&a.columns)?.named("columns"),
            values: device.upload(&a.values)?.named("values"),
            inverse_diagonal: device.upload(&inverse_diagonal)?.named("inverse_diagonal"),
            x: device.zeros(b.len())?.named("x"),
            r: device.upload(b)?.named("r"),
            p: device.upload(&z)?.named("p"),
            state: device.upload(&[kernels::start(dot_b(&z), max_iterations)])?.named("state"),
        })
    }

    /// No edge is written here: they follow from what each kernel reads and writes.
    #[graph]
    pub fn iteration(&mut self, go_on: &mut Slice<u32>) {
        let Self { team, b_norm, max_iterations, .. } = *self;
        let Self { row_starts, columns, values, inverse_diagonal, x, r, p, state, .. } = self;
        let n = x.len();
        let (mut q, mut z, mut stepped) =
            (scratch(n).named("q"), scratch(n).named("z"), scratch(1));
        let [mut p_dot_q, mut r_dot_z, mut r_dot_r, mut alpha, mut beta] =
            ["p_dot_q", "r_dot_z", "r_dot_r", "alpha", "beta"].map(|name| scratch(1).named(name));

        if team == 1 {
            multiply(row_starts, columns, values, p, &mut q).over(n);
            dot(p, &q, &mut p_dot_q).over(n);
        } else {
            let mut parts = scratch(n * team).named("parts");
            multiply_parts(team, row_starts, columns, values, p, &mut parts).over(n * team);
            dot_parts(team, p, &parts, &mut p_dot_q).over(n * team);
            add_parts(team, &parts, &mut q).over(n);
        }
        step_length(&p_dot_q, state, &mut stepped, &mut alpha).over(1);
        add_scaled(1.0, &alpha, p, x).over(n);
        add_scaled(-1.0, &alpha, &q, r).over(n);
        precondition(inverse_diagonal, r, &mut z).over(n);
        dot(r, &z, &mut r_dot_z).over(n);
        dot(r, r, &mut r_dot_r).over(n);
        judge(b_norm, max_iterations, &r_dot_r, &r_dot_z, &stepped, state, &mut beta, go_on)
            .over(1);
        redirect(&beta, &z, p).over(n);
    }
}

/// Drawn only on a terminal, and cleared when dropped.
fn progress_bar() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:30} {msg}")?;
    Ok(ProgressBar::new(100).with_style(style).with_finish(ProgressFinish::AndClear))
}

/// The bar fills as the residual gains digits.
fn show(progress: &ProgressBar, state: &State) {
    let residual = state.residual;
    progress.set_position((100.0 * residual.log(TOLERANCE)) as u64);
    progress.set_message(format!("iteration {}, residual {residual:.1e}", state.iterations));
}
