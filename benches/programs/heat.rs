//! The heat equation in a cube whose faces keep their temperatures, between two buffers.

use kernweave::prelude::*;

use crate::by_hand::{CELL_BLOCK, Launches, float, int, read, write};
use crate::common::Result;
use crate::comparison::random_fractions;
use crate::program::{Program, State};

const STEPS: usize = 32;
/// The scheme is stable up to a sixth.
pub const RATE: f32 = 0.125;
/// A thread of `conduct` in `stencils.cu` takes so many planes.
const PLANES_BY_HAND: usize = 8;

#[kernel]
fn conduct(at: Thread, rate: f32, t: &View<f32, 3>, next: &mut View<f32, 3>) {
    let (k, i, j) = (at.z() + 1, at.y() + 1, at.x() + 1);
    if k + 1 < t.planes() && i + 1 < t.rows() && j + 1 < t.columns() {
        let around = t[[k - 1, i, j]]
            + t[[k + 1, i, j]]
            + t[[k, i - 1, j]]
            + t[[k, i + 1, j]]
            + t[[k, i, j - 1]]
            + t[[k, i, j + 1]];
        next[[k, i, j]] = t[[k, i, j]] + rate * (around - 6.0 * t[[k, i, j]]);
    }
}

pub struct Heat {
    n: usize,
    /// Both begin alike, since no step writes the faces.
    temperatures: [State<f32>; 2],
}

impl Heat {
    pub fn new(device: &Device, n: usize) -> Result<Self> {
        let values = random_fractions(n * n * n);
        Ok(Self { n, temperatures: [State::new(device, &values)?, State::new(device, &values)?] })
    }
}

impl Program for Heat {
    fn steps(&self) -> usize {
        STEPS
    }

    fn record(&mut self) {
        let n = self.n;
        let [mut t, mut next] = self.temperatures.each_mut().map(|it| it.now.view_mut([n; 3]));
        for _ in 0..STEPS {
            conduct(RATE, &t, &mut next).over([n - 2; 3]);
            std::mem::swap(&mut t, &mut next);
        }
    }

    fn by_hand(&self, launches: &mut Launches<'_>) -> Result<()> {
        let (n, [mut t, mut next]) = (self.n, self.temperatures.each_ref().map(|it| &*it.now));
        let [across, down] = CELL_BLOCK.map(|side| n.div_ceil(side));
        let grid = [across * down, (n - 2).div_ceil(PLANES_BY_HAND)];
        for _ in 0..STEPS {
            let arguments = [int(n), int(across), float(RATE), read(t), write(next)];
            launches.launch("conduct", [grid, CELL_BLOCK], arguments)?;
            (t, next) = (next, t);
        }
        Ok(())
    }

    fn reset(&mut self) -> Result<()> {
        self.temperatures.iter_mut().try_for_each(State::reset)
    }

    fn result(&self) -> Result<Vec<f64>> {
        self.temperatures[STEPS % 2].values()
    }
}
