//! A case's systems on the device, and their graph.

use kernweave::prelude::*;

use crate::by_hand::FusedSystem;
use crate::case::{Case, Form};
use crate::common::{Result, random_numbers};
use crate::kernels::{CONVERGED, RUNNING, State};
use crate::solver::{ITERATIONS_PER_BODY, System};

pub struct Systems {
    /// Each comes with the flag of its loop.
    pub all: Vec<(System, Buffer<u32>)>,
    pub by_hand: Vec<FusedSystem>,
    restore: Executable,
    /// What `restore` copies from.
    _originals: Vec<(System, FusedSystem)>,
}

impl Systems {
    /// Each has a copy of the matrix, and a random solution of its own.
    pub fn upload(case: Case, device: &Device) -> Result<Self> {
        let (a, mut random) = (case.problem.matrix()?, random_numbers());
        let (mut all, mut by_hand, mut originals) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..case.systems() {
            let b =
                a.times(&Vec::from_iter((0..a.rows()).map(|_| random() as f64 / u64::MAX as f64)));
            let upload = || System::upload(device, &a, &b, u64::MAX);
            all.push((upload()?, device.upload(&[1])?));
            by_hand.push(FusedSystem::upload(device, &a, &b)?);
            originals.push((upload()?, FusedSystem::upload(device, &a, &b)?));
        }
        let restore = device.compile(|| {
            for ((original, (system, go_on)), fused) in
                originals.iter().zip(&mut all).zip(&mut by_hand)
            {
                restore(&original.0, system, go_on);
                fused.restore(&original.1);
            }
        })?;
        Ok(Self { all, by_hand, restore, _originals: originals })
    }

    #[graph]
    pub fn record(&mut self, case: Case) {
        for (system, go_on) in &mut self.all {
            if case.form == Form::Loop {
                let cap = (case.iterations / ITERATIONS_PER_BODY) as u32;
                repeat(cap).while_set(go_on, |go_on| {
                    (0..ITERATIONS_PER_BODY).for_each(|_| system.iteration(go_on));
                });
            } else {
                (0..case.iterations).for_each(|_| system.iteration(go_on));
            }
        }
    }

    pub fn reset(&mut self) -> Result<()> {
        Ok(self.restore.run()?.wait()?)
    }

    /// Gives the solutions so far of kernweave's variants, or else of the baselines.
    pub fn results(&self, case: Case, is_by_hand: bool) -> Result<Vec<f64>> {
        let mut results = Vec::new();
        for ((system, _), fused) in self.all.iter().zip(&self.by_hand) {
            let (x, state) =
                if is_by_hand { (fused.x(), &fused.advanced) } else { (&system.x, &system.state) };
            check_progress(case, state.to_vec()?[0])?;
            results.extend(x.to_vec()?);
        }
        Ok(results)
    }
}

/// An iteration after the last may do less, and would flatter the time.
fn check_progress(case: Case, state: State) -> Result<()> {
    let (status, iterations) = (state.status, state.iterations as usize);
    let is_as_planned = match case.converges {
        true => status == CONVERGED,
        false => status == RUNNING && iterations == case.iterations,
    };
    if is_as_planned {
        Ok(())
    } else {
        Err(format!("the status is {status} after {iterations} iterations").into())
    }
}

#[graph]
fn restore(from: &System, to: &mut System, go_on: &mut Slice<u32>) {
    copy(&from.x, &mut to.x);
    copy(&from.r, &mut to.r);
    copy(&from.p, &mut to.p);
    copy(&from.state, &mut to.state);
    fill(go_on, 1);
}
