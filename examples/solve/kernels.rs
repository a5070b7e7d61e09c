//! The three kernels of an iteration: their declarations, and their code for the host.
//!
//! Below, z is the preconditioned residual, r divided by A's diagonal. It is never stored.

#![expect(clippy::too_many_arguments, reason = "a kernel takes each buffer by itself")]

use bytemuck::{Pod, Zeroable};
use kernweave::{Geometry, kernels};
use rayon::prelude::*;

/// Threads in a block, as in `kernels.cu` and `kernels.cl`.
pub const BLOCK: usize = 256;

/// Rows in a piece of host work. Fixed, so that sums do not depend on the number of threads.
const CHUNK: usize = 8192;

// The values of `State::status`, as in `kernels.cu` and `kernels.cl`.
pub const RUNNING: u32 = 0;
pub const CONVERGED: u32 = 1;
pub const OUT_OF_ITERATIONS: u32 = 2;
pub const INDEFINITE: u32 = 3;
pub const OVERFLOWED: u32 = 4;

/// The iteration's scalars, which stay on the device. The GPU kernels have the same struct.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct State {
    alpha: f64,
    beta: f64,
    r_dot_z: f64,
    r_norm: f64,
    b_norm: f64,
    tolerance: f64,
    pub iterations: u64,
    max_iterations: u64,
    /// Every kernel does nothing unless this is `RUNNING`.
    pub status: u32,
    finished_blocks: u32,
}

impl State {
    /// The state at x = 0, where r = b.
    pub fn new(b: &[f64], inverse_diagonal: &[f64], tolerance: f64, max_iterations: u64) -> Self {
        let r_dot_z = b.iter().zip(inverse_diagonal).map(|(b, inverse)| b * inverse * b).sum();
        let b_norm = b.iter().map(|b| b * b).sum::<f64>().sqrt();
        Self { r_dot_z, r_norm: b_norm, b_norm, tolerance, max_iterations, ..Self::default() }
    }

    pub fn relative_residual(&self) -> f64 {
        self.r_norm / self.b_norm
    }
}

kernels! {
    #[cuda(source = include_str!("kernels.cu"))]
    #[level_zero(source = include_str!("kernels.cl"), options = ["-cl-std=CL2.0"])]
    #[block(BLOCK)]
    #[args(n = p.len())]
    #[requires(state.len() == 1, launch.grid()[1..] == [1, 1])]
    unsafe extern {
        /// Chooses the next direction: p = z + beta p.
        #[host(aim_on_host)]
        #[requires(inverse_diagonal.len() == p.len(), r.len() == p.len())]
        pub safe fn aim(
            n: u32,
            inverse_diagonal: &[f64],
            r: &[f64],
            p: &mut [f64],
            state: &[State],
        );

        /// Sets q = A p, with `team` threads a row, and the step alpha = r·z / p·q.
        ///
        /// # Safety
        ///
        /// No row may end beyond `values`, and every column must be an index of `p`.
        #[host(multiply_on_host)]
        #[requires(team.is_power_of_two(), team <= 32, partials.len() >= launch.grid()[0])]
        #[requires(row_starts.len() == p.len() + 1, q.len() == p.len())]
        #[requires(columns.len() == values.len())]
        pub fn multiply(
            n: u32,
            team: u32,
            row_starts: &[u32],
            columns: &[u32],
            values: &[f64],
            p: &[f64],
            q: &mut [f64],
            partials: &mut [[f64; 2]],
            state: &mut [State],
        );

        /// Steps, x += alpha p and r -= alpha q, then sets beta and decides whether to stop.
        #[host(advance_on_host)]
        #[requires([inverse_diagonal.len(), q.len(), x.len(), r.len()] == [p.len(); 4])]
        #[requires(partials.len() >= launch.grid()[0])]
        pub safe fn advance(
            n: u32,
            inverse_diagonal: &[f64],
            p: &[f64],
            q: &[f64],
            x: &mut [f64],
            r: &mut [f64],
            partials: &mut [[f64; 2]],
            state: &mut [State],
        );
    }
}

// A host function is called once for a whole launch. Rayon spreads it over the device's threads.

fn aim_on_host(
    _: &Geometry,
    _n: u32,
    inverse_diagonal: &[f64],
    r: &[f64],
    p: &mut [f64],
    state: &[State],
) {
    let State { status: RUNNING, beta, .. } = state[0] else { return };
    let rows = (p, r, inverse_diagonal).into_par_iter().with_min_len(CHUNK);
    rows.for_each(|(p, r, inverse)| *p = r * inverse + beta * *p);
}

fn multiply_on_host(
    _: &Geometry,
    _n: u32,
    _team: u32,
    row_starts: &[u32],
    columns: &[u32],
    values: &[f64],
    p: &[f64],
    q: &mut [f64],
    _partials: &mut [[f64; 2]],
    state: &mut [State],
) {
    let [state @ State { status: RUNNING, .. }] = state else { return };
    let rows = (q, p, row_starts.par_windows(2)).into_par_iter();
    let partials = rows.fold_chunks_with(CHUNK, 0.0, |p_dot_q, (q, p_of_row, bounds)| {
        let entries = bounds[0] as usize..bounds[1] as usize;
        let row = columns[entries.clone()].iter().zip(&values[entries]);
        *q = row.map(|(&column, value)| value * p[column as usize]).sum();
        p_dot_q + p_of_row * *q
    });
    let p_dot_q: f64 = partials.collect::<Vec<_>>().iter().sum();

    state.alpha = state.r_dot_z / p_dot_q;
    if !p_dot_q.is_finite() {
        state.status = OVERFLOWED;
    } else if p_dot_q <= 0.0 {
        state.status = INDEFINITE;
    }
}

fn advance_on_host(
    _: &Geometry,
    _n: u32,
    inverse_diagonal: &[f64],
    p: &[f64],
    q: &[f64],
    x: &mut [f64],
    r: &mut [f64],
    _partials: &mut [[f64; 2]],
    state: &mut [State],
) {
    let [state @ State { status: RUNNING, .. }] = state else { return };
    let alpha = state.alpha;
    let rows = (x, r, p, q, inverse_diagonal).into_par_iter();
    let partials = rows.fold_chunks_with(CHUNK, (0.0, 0.0), |sums, (x, r, p, q, inverse)| {
        *x += alpha * p;
        *r -= alpha * q;
        (sums.0 + *r * inverse * *r, sums.1 + *r * *r)
    });
    let (r_dot_z, r_dot_r): (Vec<f64>, Vec<f64>) = partials.unzip();
    let (r_dot_z, r_dot_r): (f64, f64) = (r_dot_z.iter().sum(), r_dot_r.iter().sum());

    state.beta = r_dot_z / state.r_dot_z;
    state.r_dot_z = r_dot_z;
    state.r_norm = r_dot_r.sqrt();
    state.iterations += 1;
    if state.r_norm <= state.tolerance * state.b_norm {
        state.status = CONVERGED;
    } else if state.iterations >= state.max_iterations {
        state.status = OUT_OF_ITERATIONS;
    }
}
