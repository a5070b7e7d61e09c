//! Conjugate gradient, with a kernel for each line of the textbook's iteration. kernweave fuses them.

use kernweave::prelude::*;

/// The iteration stops when ‖r‖ <= `TOLERANCE` × ‖b‖.
pub const TOLERANCE: f64 = 1e-10;

/// The iteration's scalars, which stay on the device.
#[derive(Clone, Copy, Debug, PartialEq, KernelType)]
#[repr(C)]
pub struct State {
    /// Once it has left `RUNNING`, every step has the length zero.
    pub status: u64,
    pub iterations: u64,
    /// ‖r‖ / ‖b‖.
    pub residual: f64,
    pub r_dot_z: f64,
}

// The values of `status`. An enum cannot be in a buffer, where any bits may stand.
pub const RUNNING: u64 = 0;
pub const CONVERGED: u64 = 1;
pub const OUT_OF_ITERATIONS: u64 = 2;
pub const INDEFINITE: u64 = 3;
pub const OVERFLOWED: u64 = 4;

pub fn start(r_dot_z: f64, max_iterations: u64) -> State {
    let status = if max_iterations == 0 { OUT_OF_ITERATIONS } else { RUNNING };
    State { status, iterations: 0, residual: 1.0, r_dot_z }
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
        q[row] = (0..team).map(|member| parts[row * team + member]).sum();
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
    if state.status == RUNNING && !p_dot_q[0].is_finite() {
        state.status = OVERFLOWED;
    } else if state.status == RUNNING && p_dot_q[0] <= 0.0 {
        state.status = INDEFINITE;
    }
    alpha[0] = if state.status == RUNNING { state.r_dot_z / p_dot_q[0] } else { 0.0 };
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
    let ratio = r_dot_z[0] / state.r_dot_z;
    if state.status == RUNNING {
        state.iterations += 1;
        (state.residual, state.r_dot_z) = (r_dot_r[0].sqrt() / b_norm, r_dot_z[0]);
        if state.residual <= TOLERANCE {
            state.status = CONVERGED;
        } else if state.iterations >= max_iterations {
            state.status = OUT_OF_ITERATIONS;
        }
    }
    beta[0] = if state.status == RUNNING { ratio } else { 0.0 };
    go_on[0] = u32::from(state.status == RUNNING);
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
