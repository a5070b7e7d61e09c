//! Burgers' equation in two dimensions, on flat slices: a kernel for the interior, two for the boundary, and a
//! copy back.

use kernweave::prelude::*;

use crate::by_hand::{Launches, float, int, read, write};
use crate::common::Result;
use crate::comparison::random_fractions;
use crate::program::{Program, State};

const STEPS: usize = 96;
/// These two are in units of a cell, and keep the scheme monotone for speeds up to 2.
pub const DT: f32 = 0.2;
pub const VISCOSITY: f32 = 0.05;
pub const INFLOW: f32 = 1.0;

/// Both speeds are positive, so the upwind neighbours are those to the left and above.
#[kernel]
fn advance(at: Thread, n: usize, u: &[f32], v: &[f32], u_new: &mut [f32], v_new: &mut [f32]) {
    let (i, j) = (at.y() + 1, at.x() + 1);
    if i < n - 1 && j < n - 1 {
        let c = i * n + j;
        let u_carried = u[c] * (u[c] - u[c - 1]) + v[c] * (u[c] - u[c - n]);
        let v_carried = u[c] * (v[c] - v[c - 1]) + v[c] * (v[c] - v[c - n]);
        let u_spread = u[c - 1] + u[c + 1] + u[c - n] + u[c + n] - 4.0 * u[c];
        let v_spread = v[c - 1] + v[c + 1] + v[c - n] + v[c + n] - 4.0 * v[c];
        u_new[c] = u[c] + DT * (VISCOSITY * u_spread - u_carried);
        v_new[c] = v[c] + DT * (VISCOSITY * v_spread - v_carried);
    }
}

/// Fluid enters at the top, and leaves freely at the bottom.
#[kernel]
fn bound_rows(at: Thread, n: usize, u: &mut [f32], v: &mut [f32]) {
    let j = at.index() + 1;
    if j < n - 1 {
        u[j] = INFLOW;
        v[j] = INFLOW;
        u[(n - 1) * n + j] = u[(n - 2) * n + j];
        v[(n - 1) * n + j] = v[(n - 2) * n + j];
    }
}

/// Fluid enters on the left, and leaves freely on the right. This sets the corners too.
#[kernel]
fn bound_columns(at: Thread, n: usize, u: &mut [f32], v: &mut [f32]) {
    let i = at.index();
    if i < n {
        u[i * n] = INFLOW;
        v[i * n] = INFLOW;
        u[i * n + n - 1] = u[i * n + n - 2];
        v[i * n + n - 1] = v[i * n + n - 2];
    }
}

pub struct Burgers {
    n: usize,
    u: State<f32>,
    v: State<f32>,
}

impl Burgers {
    pub fn new(device: &Device, n: usize) -> Result<Self> {
        let speeds = Vec::from_iter(random_fractions(2 * n * n).iter().map(|it| it + 0.5));
        let (u, v) = speeds.split_at(n * n);
        Ok(Self { n, u: State::new(device, u)?, v: State::new(device, v)? })
    }
}

impl Program for Burgers {
    fn steps(&self) -> usize {
        STEPS
    }

    fn record(&mut self) {
        let (n, u, v) = (self.n, &mut *self.u.now, &mut *self.v.now);
        let (mut u_new, mut v_new) = (scratch(n * n), scratch(n * n));
        for _ in 0..STEPS {
            advance(n, u, v, &mut u_new, &mut v_new).over([n - 2, n - 2]);
            bound_rows(n, &mut u_new, &mut v_new).over(n - 2);
            bound_columns(n, &mut u_new, &mut v_new).over(n);
            copy(&u_new, u);
            copy(&v_new, v);
        }
    }

    fn by_hand(&self, launches: &mut Launches<'_>) -> Result<()> {
        let (n, u, v) = (self.n, &*self.u.now, &*self.v.now);
        let (u_new, v_new) = (launches.zeros::<f32>(n * n)?, launches.zeros::<f32>(n * n)?);
        for _ in 0..STEPS {
            launches.cells(
                "advance",
                [n, n],
                [float(DT), float(VISCOSITY), read(u), read(v), write(&u_new), write(&v_new)],
            )?;
            launches.each("bound_rows", n, [float(INFLOW), write(&u_new), write(&v_new)])?;
            launches.each("bound_columns", n, [float(INFLOW), write(&u_new), write(&v_new)])?;
            launches.each(
                "copy_back",
                (n * n).div_ceil(4),
                [int(n * n), read(&u_new), read(&v_new), write(u), write(v)],
            )?;
        }
        launches.keep((u_new, v_new));
        Ok(())
    }

    fn reset(&mut self) -> Result<()> {
        self.u.reset()?;
        self.v.reset()
    }

    fn result(&self) -> Result<Vec<f64>> {
        Ok([self.u.values()?, self.v.values()?].concat())
    }
}
