//! Conjugate gradient, with a kernel for each line of the textbook's iteration. kernweave fuses them.

use kernweave::prelude::*;

/// The iteration stops when ‖r‖ <= `TOLERANCE` × ‖b‖.
pub const TOLERANCE: f64 = 1e-10;

/// The iteration's scalars, which stay on the device.
pub type State = [f64; 4];

// The places in a state.
pub const STATUS: usize = 0;
pub const ITERATIONS: usize = 1;
/// ‖r‖ / ‖b‖.
pub const RESIDUAL: usize = 2;
pub const R_DOT_Z: usize = 3;

// The values of `STATUS`. Once it has left `RUNNING`, every step has the length zero.
pub const RUNNING: f64 = 0.0;
pub const CONVERGED: f64 = 1.0;
pub const OUT_OF_ITERATIONS: f64 = 2.0;
pub const INDEFINITE: f64 = 3.0;
pub const OVERFLOWED: f64 = 4.0;

pub fn start(r_dot_z: f64, max_iterations: u64) -> State {
    [if max_iterations == 0 { OUT_OF_ITERATIONS } else { RUNNING }, 0.0, 1.0, r_dot_z]
}

/// Sets q = A p.
#[kernel]
pub fn multiply(
    at: Thread,
    row_starts: &[u32],
    columns: &[u32],
    values: &[f64],
    p: &[f64],
    q: Out<f64>,
) {
    let row = at.index();
    if row < q.len() {
        let mut sum = 0.0;
        for k in row_starts[row] as usize..row_starts[row + 1] as usize {
            sum += values[k] * p[columns[k] as usize];
        }
        q[row] = sum;
    }
}

#[kernel]
pub fn dot(at: Thread, a: &[f64], b: &[f64], total: Sum<f64>) {
    let i = at.index();
    if i < a.len() {
        total.add(a[i] * b[i]);
    }
}

/// Works like [`multiply`] for long rows, each of which a `team` of threads shares. q has a part for each thread.
#[kernel]
pub fn multiply_parts(
    at: Thread,
    team: usize,
    row_starts: &[u32],
    columns: &[u32],
    values: &[f64],
    p: &[f64],
    q: Out<f64>,
) {
    let i = at.index();
    if i < q.len() {
        let (row, member) = (i / team, i % team);
        let mut sum = 0.0;
        for k in (row_starts[row] as usize + member..row_starts[row + 1] as usize).step_by(team) {
            sum += values[k] * p[columns[k] as usize];
        }
        q[i] = sum;
    }
}

/// Adds up the parts of each row.
#[kernel]
pub fn add_parts(at: Thread, team: usize, parts: &[f64], q: Out<f64>) {
    let row = at.index();
    if row < q.len() {
        let mut sum = 0.0;
        for member in 0..team {
            sum += parts[row * team + member];
        }
        q[row] = sum;
    }
}

/// Computes a·b, where b has `team` parts for each element.
#[kernel]
pub fn dot_parts(at: Thread, team: usize, a: &[f64], b: &[f64], total: Sum<f64>) {
    let i = at.index();
    if i < b.len() {
        total.add(a[i / team] * b[i]);
    }
}

/// Sets alpha = r·z / p·q, unless the iteration has ended or breaks down.
#[kernel]
pub fn step_length(
    _: Thread,
    p_dot_q: &[f64],
    before: &[State],
    after: Out<State>,
    alpha: Out<f64>,
) {
    let mut state = before[0];
    if state[STATUS] == RUNNING && !p_dot_q[0].is_finite() {
        state[STATUS] = OVERFLOWED;
    } else if state[STATUS] == RUNNING && p_dot_q[0] <= 0.0 {
        state[STATUS] = INDEFINITE;
    }
    alpha[0] = if state[STATUS] == RUNNING { state[R_DOT_Z] / p_dot_q[0] } else { 0.0 };
    after[0] = state;
}

/// Sets y += sign × alpha × x.
#[kernel]
pub fn add_scaled(at: Thread, sign: f64, alpha: &[f64], x: &[f64], y: &mut [f64]) {
    let i = at.index();
    if i < y.len() {
        y[i] += sign * alpha[0] * x[i];
    }
}

/// Sets z to r divided by A's diagonal.
#[kernel]
pub fn precondition(at: Thread, inverse_diagonal: &[f64], r: &[f64], z: Out<f64>) {
    let i = at.index();
    if i < z.len() {
        z[i] = inverse_diagonal[i] * r[i];
    }
}

/// Decides whether to go on, and sets beta to the new r·z over the old.
#[kernel]
pub fn judge(
    _: Thread,
    b_norm: f64,
    max_iterations: u64,
    r_dot_r: &[f64],
    r_dot_z: &[f64],
    before: &[State],
    after: Out<State>,
    beta: Out<f64>,
    go_on: Out<u32>,
) {
    let mut state = before[0];
    let ratio = r_dot_z[0] / state[R_DOT_Z];
    if state[STATUS] == RUNNING {
        state = [RUNNING, state[ITERATIONS] + 1.0, r_dot_r[0].sqrt() / b_norm, r_dot_z[0]];
        if state[RESIDUAL] <= TOLERANCE {
            state[STATUS] = CONVERGED;
        } else if state[ITERATIONS] as u64 >= max_iterations {
            state[STATUS] = OUT_OF_ITERATIONS;
        }
    }
    beta[0] = if state[STATUS] == RUNNING { ratio } else { 0.0 };
    go_on[0] = (state[STATUS] == RUNNING) as u32;
    after[0] = state;
}

/// Sets p = z + beta p.
#[kernel]
pub fn redirect(at: Thread, beta: &[f64], z: &[f64], p: &mut [f64]) {
    let i = at.index();
    if i < p.len() {
        p[i] = z[i] + beta[0] * p[i];
    }
}
