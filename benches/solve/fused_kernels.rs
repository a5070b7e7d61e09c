//! One iteration of conjugate gradient, fused by hand into three kernels.
//!
//! Blocks cannot wait for one another, so a dot product spans two kernels. Each block of the first
//! stores its **share**, and each block of the second adds up all the shares for itself. Unlike
//! atomic additions, that gives the same bits on every run.
//!
//! Below, z is the preconditioned residual, r divided by A's diagonal. It is never stored.
//!
//! Every block works out the same new state, and the first stores it. Others may not have read the old one
//! by then, so there are two: [`aim`] writes `aimed`, and [`advance`] writes `advanced`. Once the status has
//! left `RUNNING`, the kernels only hand the state on.
//!
//! On a GPU these kernels mostly wait for memory, so each loads all that it can before it uses any.

use kernweave::prelude::*;

use super::kernels::{CONVERGED, INDEFINITE, OUT_OF_ITERATIONS, OVERFLOWED, RUNNING};
use super::kernels::{State, TOLERANCE};

/// Threads in a block. The blocks take turns at tiles of rows, so any number of them will do.
pub const BLOCK: usize = 256;

/// p starts as zero, so the first beta does not matter, and nor does the r·z before it.
pub const START: State = State { status: RUNNING, iterations: 0, residual: 1.0, r_dot_z: 1.0 };

/// Decides whether to go on, and chooses the next direction: p = z + beta p.
#[kernel(block = BLOCK)]
pub fn aim(
    block: Block,
    b_norm: f64,
    max_iterations: u64,
    inverse_diagonal: &[f64],
    r: &[f64],
    r_dot_z_shares: &[f64],
    r_dot_r_shares: &[f64],
    p: &mut [f64],
    advanced: &[State],
    aimed: Out<State>,
) {
    let mut state = advanced[0];
    let mut sums = block.per_thread([0.0; 2]);
    block.threads(|t| {
        for k in (t.local()..r_dot_z_shares.len()).step_by(BLOCK) {
            sums[t] = [sums[t][0] + r_dot_z_shares[k], sums[t][1] + r_dot_r_shares[k]];
        }
    });
    if state.status == RUNNING {
        let r_dot_z = block.sum(|t| sums[t][0]);
        let r_dot_r = block.sum(|t| sums[t][1]);
        let beta = r_dot_z / state.r_dot_z;
        state.r_dot_z = r_dot_z;
        state.residual = r_dot_r.sqrt() / b_norm;

        if state.residual <= TOLERANCE {
            state.status = CONVERGED;
        } else if state.iterations >= max_iterations {
            state.status = OUT_OF_ITERATIONS;
        } else {
            for tile in (block.index() * BLOCK..p.len()).step_by(block.count() * BLOCK) {
                block.threads(|t| {
                    let i = tile + t.local();
                    if i < p.len() {
                        p[i] = r[i] * inverse_diagonal[i] + beta * p[i];
                    }
                });
            }
        }
    }
    if block.index() == 0 {
        aimed[0] = state;
    }
}

/// Sets q = A p, and the shares of p·q. A team of 2^`team_bits` threads works on each row.
#[kernel(block = BLOCK)]
pub fn multiply(
    block: Block,
    team_bits: u32,
    row_starts: &[u32],
    columns: &[u32],
    values: &[f64],
    p: &[f64],
    q: &mut [f64],
    p_dot_q_shares: &mut [f64],
    aimed: &[State],
) {
    if aimed[0].status != RUNNING {
        return;
    }
    let team = 1 << team_bits;
    let tile_rows = BLOCK >> team_bits;
    let mut parts = block.shared([0.0; BLOCK]);
    let mut p_dot_q = block.per_thread(0.0);

    for tile in (block.index() * tile_rows..q.len()).step_by(block.count() * tile_rows) {
        if team == 1 {
            block.threads(|t| {
                let row = tile + t.local();
                if row < q.len() {
                    let mut product = 0.0;
                    for k in row_starts[row] as usize..row_starts[row + 1] as usize {
                        product += values[k] * p[columns[k] as usize];
                    }
                    p_dot_q[t] += p[row] * product;
                    q[row] = product;
                }
            });
            continue;
        }
        // The members of a team take turns at their row's entries...
        block.threads(|t| {
            let row_in_tile = t.local() >> team_bits;
            let row = tile + row_in_tile;
            let member = t.local() & (team - 1);
            if row < q.len() {
                let first = row_starts[row] as usize + member;
                let mut part = 0.0;
                for k in (first..row_starts[row + 1] as usize).step_by(team) {
                    part += values[k] * p[columns[k] as usize];
                }
                p_dot_q[t] += p[row] * part;
                parts[member * tile_rows + row_in_tile] = part;
            }
        });
        // ...and then one thread a row adds up their parts.
        block.threads(|t| {
            let row = tile + t.local();
            if t.local() < tile_rows && row < q.len() {
                let mut product = 0.0;
                for member in 0..team {
                    product += parts[member * tile_rows + t.local()];
                }
                q[row] = product;
            }
        });
    }
    p_dot_q_shares[block.index()] = block.sum(|t| p_dot_q[t]);
}

/// Takes the step, x += alpha p and r -= alpha q, and sets the shares of r·z and r·r.
///
/// `go_on` is the flag of the loop around the iterations.
#[kernel(block = BLOCK)]
pub fn advance(
    block: Block,
    inverse_diagonal: &[f64],
    p: &[f64],
    q: &[f64],
    p_dot_q_shares: &[f64],
    x: &mut [f64],
    r: &mut [f64],
    r_dot_z_shares: &mut [f64],
    r_dot_r_shares: &mut [f64],
    aimed: &[State],
    advanced: Out<State>,
    go_on: Out<u32>,
) {
    let mut state = aimed[0];
    let mut sum = block.per_thread(0.0);
    block.threads(|t| {
        for k in (t.local()..p_dot_q_shares.len()).step_by(BLOCK) {
            sum[t] += p_dot_q_shares[k];
        }
    });
    if state.status == RUNNING {
        let p_dot_q = block.sum(|t| sum[t]);
        if !p_dot_q.is_finite() {
            state.status = OVERFLOWED;
        } else if p_dot_q <= 0.0 {
            state.status = INDEFINITE;
        } else {
            let alpha = state.r_dot_z / p_dot_q;
            let mut r_dot_z = block.per_thread(0.0);
            let mut r_dot_r = block.per_thread(0.0);
            for tile in (block.index() * BLOCK..x.len()).step_by(block.count() * BLOCK) {
                block.threads(|t| {
                    let i = tile + t.local();
                    if i < x.len() {
                        let stepped = x[i] + alpha * p[i];
                        let residual = r[i] - alpha * q[i];
                        r_dot_z[t] += residual * inverse_diagonal[i] * residual;
                        r_dot_r[t] += residual * residual;
                        x[i] = stepped;
                        r[i] = residual;
                    }
                });
            }
            r_dot_z_shares[block.index()] = block.sum(|t| r_dot_z[t]);
            r_dot_r_shares[block.index()] = block.sum(|t| r_dot_r[t]);
            state.iterations += 1;
        }
    }
    if block.index() == 0 {
        advanced[0] = state;
        go_on[0] = (state.status == RUNNING) as u32;
    }
}
