//! Conjugate gradient as a graph that is compiled once and replayed until it converges.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kernweave::Counts;
use kernweave::prelude::*;

use crate::kernels::{self, BLOCK, State, advance, aim, multiply};
use crate::matrix::Matrix;

/// The iteration stops when ‖r‖ <= `TOLERANCE` × ‖b‖.
pub const TOLERANCE: f64 = 1e-10;

/// The host looks at the state once a run. Turns after the last iteration do nothing.
const TURNS_PER_RUN: usize = 64;

/// Enough to fill a large GPU, and few enough for one block to add up their sums.
const MAX_BLOCKS: usize = 1024;

pub struct Solution {
    pub x: Vec<f64>,
    pub iterations: u64,
    pub converged: bool,
    pub plan: Counts,
    pub elapsed: Duration,
}

/// Solves A x = b from x = 0, for a b that is not zero. It fails if A proves not to be positive
/// definite.
pub fn solve(device: &Device, a: &Matrix, b: &[f64], max_iterations: u64) -> Result<Solution> {
    let mut system = System::upload(device, a, b, max_iterations)?;
    let mut turns = device.compile(|| (0..TURNS_PER_RUN).for_each(|_| system.turn()))?;

    let progress = progress_bar()?;
    let start = Instant::now();
    let state = loop {
        turns.run()?;
        let state = system.state.to_vec()?[0]; // waits for the run
        if state.status != kernels::RUNNING {
            break state;
        }
        show(&progress, &state);
    };
    let elapsed = start.elapsed();

    let at = state.iterations + 1;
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
            iterations: state.iterations,
            converged: status == kernels::CONVERGED,
            plan: turns.plan().counts(),
            elapsed,
        }),
    }
}

/// Everything that the iteration keeps on the device.
struct System {
    row_starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<f64>,
    inverse_diagonal: Buffer<f64>,
    x: Buffer<f64>,
    /// The residual, b - A x.
    r: Buffer<f64>,
    /// The search direction.
    p: Buffer<f64>,
    /// A p.
    q: Buffer<f64>,
    /// Each block's share of two dot products.
    partials: Buffer<[f64; 2]>,
    state: Buffer<State>,
}

impl System {
    fn upload(device: &Device, a: &Matrix, b: &[f64], max_iterations: u64) -> Result<Self> {
        let inverse_diagonal: Vec<_> = (0..a.rows()).map(|i| 1.0 / a.get(i, i)).collect();
        let state = State::new(b, &inverse_diagonal, TOLERANCE, max_iterations);
        Ok(Self {
            row_starts: device.upload(&a.row_starts)?.named("row_starts"),
            columns: device.upload(&a.columns)?.named("columns"),
            values: device.upload(&a.values)?.named("values"),
            inverse_diagonal: device.upload(&inverse_diagonal)?.named("inverse_diagonal"),
            x: device.zeros(b.len())?.named("x"),
            r: device.upload(b)?.named("r"),
            p: device.zeros(b.len())?.named("p"),
            q: device.zeros(b.len())?.named("q"),
            partials: device.zeros(MAX_BLOCKS)?.named("partials"),
            state: device.upload(&[state])?.named("state"),
        })
    }

    /// One iteration. No edge is written here: they follow from what each kernel reads and writes.
    #[graph]
    fn turn(&mut self) {
        let Self { row_starts, columns, values, inverse_diagonal, x, r, p, q, partials, state } =
            self;
        let rows = x.len();
        let blocks = |threads: usize| threads.div_ceil(BLOCK).min(MAX_BLOCKS);
        // About four entries a thread, and at most a warp a row.
        let team = (values.len() / rows / 4).next_power_of_two().min(32);

        aim(inverse_diagonal, r, p, state).grid(blocks(rows));
        // SAFETY: the three arrays come from a `Matrix`, whose indices are in range.
        unsafe { multiply(team as u32, row_starts, columns, values, p, q, partials, state) }
            .grid(blocks(rows * team));
        advance(inverse_diagonal, p, q, x, r, partials, state).grid(blocks(rows));
    }
}

/// Drawn only on a terminal, and cleared when dropped.
fn progress_bar() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:30} {msg}")?;
    Ok(ProgressBar::new(100).with_style(style).with_finish(ProgressFinish::AndClear))
}

/// The bar fills as the residual gains digits.
fn show(progress: &ProgressBar, state: &State) {
    let residual = state.relative_residual();
    progress.set_position((100.0 * residual.log(TOLERANCE)) as u64);
    progress.set_message(format!("iteration {}, residual {residual:.1e}", state.iterations));
}
