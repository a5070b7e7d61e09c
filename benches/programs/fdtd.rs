//! Electromagnetic waves on Yee's grid: three kernels that work in place on views, and a point source.

use kernweave::prelude::*;

use crate::by_hand::{Launches, float, int, read, write};
use crate::common::Result;
use crate::comparison::random_fractions;
use crate::program::{Program, State};

const STEPS: usize = 96;

#[kernel]
fn update_ey(at: Thread, hz: &View<f32>, ey: &mut View<f32>) {
    let (i, j) = (at.y(), at.x());
    if i > 0 && i < ey.rows() && j < ey.columns() {
        ey[[i, j]] -= 0.5 * (hz[[i, j]] - hz[[i - 1, j]]);
    }
}

#[kernel]
fn update_ex(at: Thread, hz: &View<f32>, ex: &mut View<f32>) {
    let (i, j) = (at.y(), at.x());
    if j > 0 && i < ex.rows() && j < ex.columns() {
        ex[[i, j]] -= 0.5 * (hz[[i, j]] - hz[[i, j - 1]]);
    }
}

#[kernel]
fn update_hz(at: Thread, ex: &View<f32>, ey: &View<f32>, hz: &mut View<f32>) {
    let (i, j) = (at.y(), at.x());
    if i < hz.rows() - 1 && j < hz.columns() - 1 {
        hz[[i, j]] -= 0.7 * (ex[[i, j + 1]] - ex[[i, j]] + ey[[i + 1, j]] - ey[[i, j]]);
    }
}

#[kernel]
fn excite(at: Thread, row: usize, column: usize, value: f32, hz: &mut View<f32>) {
    if at.index() == 0 {
        hz[[row, column]] += value;
    }
}

pub fn source(step: usize) -> f32 {
    (0.3 * step as f32).sin()
}

pub struct Fdtd {
    n: usize,
    /// These are ex, ey and hz.
    fields: [State<f32>; 3],
}

impl Fdtd {
    pub fn new(device: &Device, n: usize) -> Result<Self> {
        let zeros = || State::new(device, &vec![0.0; n * n]);
        Ok(Self { n, fields: [zeros()?, zeros()?, State::new(device, &random_fractions(n * n))?] })
    }
}

impl Program for Fdtd {
    fn steps(&self) -> usize {
        STEPS
    }

    fn record(&mut self) {
        let n = self.n;
        let [mut ex, mut ey, mut hz] = self.fields.each_mut().map(|it| it.now.view_mut([n, n]));
        for step in 0..STEPS {
            update_ey(&hz, &mut ey).over(&ey);
            update_ex(&hz, &mut ex).over(&ex);
            update_hz(&ex, &ey, &mut hz).over(&hz);
            excite(n / 2, n / 3, source(step), &mut hz).over(1);
        }
    }

    fn by_hand(&self, launches: &mut Launches<'_>) -> Result<()> {
        let (n, [ex, ey, hz]) = (self.n, self.fields.each_ref().map(|it| &*it.now));
        for step in 0..STEPS {
            launches.cells("update_ey", [n, n], [read(hz), write(ey)])?;
            launches.cells("update_ex", [n, n], [read(hz), write(ex)])?;
            launches.cells("update_hz", [n, n], [read(ex), read(ey), write(hz)])?;
            let arguments = [int(n / 2 * n + n / 3), float(source(step)), write(hz)];
            launches.launch("excite", [[1, 1], [1, 1]], arguments)?;
        }
        Ok(())
    }

    fn reset(&mut self) -> Result<()> {
        self.fields.iter_mut().try_for_each(State::reset)
    }

    fn result(&self) -> Result<Vec<f64>> {
        self.fields[2].values()
    }
}
