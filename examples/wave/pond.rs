//! The simulation's state, its time step, and the graphs that hold many steps.

use kernweave::Result;
use kernweave::prelude::*;

use crate::kernels::{pull, reflect, rise, splash};

// ANCHOR: step
/// The optimiser sees one graph at a time, so it can only work across the steps that a graph holds.
pub const STEPS_PER_GRAPH: u64 = 96;

#[graph]
fn step(height: &mut View<f32>, momentum: &mut View<f32>) {
    let inner = height.rows() - 2;
    pull(height, momentum).over([inner, inner]);
    rise(momentum, height).over([inner, inner]);
    reflect(height).over(inner);
}
// ANCHOR_END: step

/// The outermost cells are the walls.
pub struct Pond {
    device: Device,
    height: Shaped<f32>,
    momentum: Shaped<f32>,
}

impl Pond {
    /// Makes still water with a bump off its centre. `size` must be at least 3.
    pub fn new(device: &Device, size: usize) -> Result<Self> {
        let mut height = device.zeros_shaped([size, size])?.named("height");
        let momentum = device.zeros_shaped([size, size])?.named("momentum");
        device
            .run(|| {
                splash(size * 2 / 5, size / 3, size.div_ceil(16), &mut height).over(&height);
                reflect(&mut height).over(size - 2);
            })?
            .wait()?;
        Ok(Self { device: device.clone(), height, momentum })
    }

    // ANCHOR: compile
    /// Each run of the result takes the pond so many steps on.
    pub fn compile(&mut self, steps: u64) -> Result<Executable> {
        self.device.compile(|| {
            for _ in 0..steps {
                step(&mut self.height, &mut self.momentum);
            }
        })
    }
    // ANCHOR_END: compile

    /// Waits for the runs so far, and returns the heights row by row.
    pub fn heights(&self) -> Result<Vec<f32>> {
        self.height.flat().to_vec()
    }
}
