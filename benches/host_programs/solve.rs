//! The iteration of the `solve` example, on its Poisson problem.

use kernweave::{Buffer, Device};

use crate::by_hand::Launches;
use crate::common::Result;
use crate::example::{poisson, solver::System};
use crate::matrix::Matrix;
use crate::program::Program;

pub fn problem(side: u32) -> Result<(Matrix, Vec<f64>)> {
    let a = poisson::generate(side)?;
    let b = vec![1.0; a.rows()];
    Ok((a, b))
}

pub struct Solve {
    system: System,
    go_on: Buffer<u32>,
}

impl Solve {
    pub fn new(device: &Device, side: u32) -> Result<Self> {
        let (a, b) = problem(side)?;
        Ok(Self { system: System::upload(device, &a, &b, u64::MAX)?, go_on: device.zeros(1)? })
    }
}

impl Program for Solve {
    fn steps(&self) -> usize {
        32
    }

    fn record(&mut self) {
        (0..self.steps()).for_each(|_| self.system.iteration(&mut self.go_on));
    }

    fn by_hand(&self, _: &mut Launches<'_>) -> Result<()> {
        Err("the benchmark `solve` has the hand-built graph".into())
    }

    fn reset(&mut self) -> Result<()> {
        Err("a converged iteration takes as long as any other, so it is never reset".into())
    }

    fn result(&self) -> Result<Vec<f64>> {
        Ok(self.system.x.to_vec()?)
    }
}
