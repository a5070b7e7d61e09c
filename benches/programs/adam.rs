//! Steps of the Adam optimiser, in five kernels.
//!
//! In training, a backward pass stands between two steps, and no kernel can span both. Here two sets of
//! parameters take turns, and each has the other's neighbouring values for its gradient, to the same effect.

use kernweave::prelude::*;

use crate::by_hand::{Launches, float, read, write};
use crate::common::Result;
use crate::comparison::random_fractions;
use crate::program::{Program, State};

const STEPS: usize = 32;

#[kernel]
fn first_moment(at: Thread, gradient: &[f32], m: &mut [f32]) {
    let i = at.index();
    if i < m.len() {
        m[i] = 0.9 * m[i] + 0.1 * gradient[i];
    }
}

#[kernel]
fn second_moment(at: Thread, gradient: &[f32], v: &mut [f32]) {
    let i = at.index();
    if i < v.len() {
        v[i] = 0.999 * v[i] + 0.001 * gradient[i] * gradient[i];
    }
}

#[kernel]
fn unbias(at: Thread, factor: f32, x: &[f32], y: Out<f32>) {
    let i = at.index();
    if i < y.len() {
        y[i] = x[i] * factor;
    }
}

#[kernel]
fn descend(at: Thread, m: &[f32], v: &[f32], parameters: &mut [f32]) {
    let i = at.index();
    if i < parameters.len() {
        parameters[i] -= 0.001 * m[i] / (v[i].sqrt() + 1e-8);
    }
}

pub struct Adam {
    n: usize,
    /// Each set has its parameters, and then their two moments.
    sets: [[State<f32>; 3]; 2],
}

/// The gradient lies so many elements on, which keeps it aligned.
const SHIFT: usize = 32;

fn corrections(step: usize) -> [f32; 2] {
    [0.9_f32, 0.999].map(|decay| 1.0 / (1.0 - decay.powi(step as i32 / 2 + 1)))
}

impl Adam {
    pub fn new(device: &Device, n: usize) -> Result<Self> {
        let (values, zeros) =
            (Vec::from_iter(random_fractions(n + SHIFT).iter().map(|it| it + 0.5)), vec![0.0; n]);
        let set = || -> Result<_> {
            Ok([
                State::new(device, &values)?,
                State::new(device, &zeros)?,
                State::new(device, &zeros)?,
            ])
        };
        Ok(Self { n, sets: [set()?, set()?] })
    }
}

impl Program for Adam {
    fn steps(&self) -> usize {
        STEPS
    }

    fn record(&mut self) {
        let n = self.n;
        for step in 0..STEPS {
            let [[p, m, v], [other, ..]] =
                self.sets.get_disjoint_mut([step % 2, 1 - step % 2]).expect("they differ");
            let (gradient, [first, second]) = (&other.now[SHIFT..], corrections(step));
            let (mut m_hat, mut v_hat) = (scratch(n), scratch(n));
            first_moment(gradient, &mut m.now).over(n);
            second_moment(gradient, &mut v.now).over(n);
            unbias(first, &m.now, &mut m_hat).over(n);
            unbias(second, &v.now, &mut v_hat).over(n);
            descend(&m_hat, &v_hat, &mut p.now[..n]).over(n);
        }
    }

    fn by_hand(&self, launches: &mut Launches<'_>) -> Result<()> {
        let (n, m_hat, v_hat) =
            (self.n, launches.zeros::<f32>(self.n)?, launches.zeros::<f32>(self.n)?);
        for step in 0..STEPS {
            let ([p, m, v], [first, second]) = (&self.sets[step % 2], corrections(step));
            let gradient = &self.sets[1 - step % 2][0].now[SHIFT..];
            launches.each("first_moment", n, [read(gradient), write(&m.now)])?;
            launches.each("second_moment", n, [read(gradient), write(&v.now)])?;
            launches.each("unbias", n, [float(first), read(&m.now), write(&m_hat)])?;
            launches.each("unbias", n, [float(second), read(&v.now), write(&v_hat)])?;
            launches.each("descend", n, [read(&m_hat), read(&v_hat), write(&p.now[..n])])?;
        }
        launches.keep((m_hat, v_hat));
        Ok(())
    }

    fn reset(&mut self) -> Result<()> {
        self.sets.iter_mut().flatten().try_for_each(State::reset)
    }

    fn result(&self) -> Result<Vec<f64>> {
        self.sets[1][0].values()
    }
}
