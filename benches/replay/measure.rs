//! Times a case's variants, and verifies their results.
//!
//! The variants take turns in rounds, so that drifting clocks and temperatures hit all alike.

use std::time::{Duration, Instant};

use kernweave::Device;

use crate::case::Case;
use crate::common::{Result, median};
use crate::driver::Gpu;
use crate::memory::{Image, Memory};
use crate::updates::LAST_TURN;
use crate::variant::{Setup, Variant, variants_of};

const WARM_UP_ROUNDS: usize = 2;
const ROUNDS: usize = WARM_UP_ROUNDS + 12;
/// The first of these is not counted: it finds the caches as another variant left them.
const RUNS_IN_A_ROUND: usize = 9;
/// An update is verified twice, so that a swap is seen both ways round.
const VERIFIED_UPDATES: usize = 2;
const _: () = assert!(ROUNDS * RUNS_IN_A_ROUND + VERIFIED_UPDATES <= LAST_TURN);

/// Medians.
pub struct Timing {
    pub variant: &'static str,
    /// From the start of the update, or else of the submission, to the end of the run.
    pub us_per_task: f64,
    /// The part of that before the host begins to wait.
    pub submit_us_per_task: f64,
}

struct Sample {
    submitted: Duration,
    ended: Duration,
}

struct Contestant<'gpu> {
    name: &'static str,
    variant: Box<dyn Variant + 'gpu>,
    samples: Vec<Sample>,
}

impl Contestant<'_> {
    fn run(&mut self, memory: &mut Memory, turn: usize) -> Result<Sample> {
        self.variant.prepare(turn);
        let start = Instant::now();
        blame(self.name, self.variant.submit(memory, turn))?;
        let submitted = start.elapsed();
        blame(self.name, self.variant.wait())?;
        Ok(Sample { submitted, ended: start.elapsed() })
    }

    fn timing(&self, tasks: usize) -> Timing {
        let per_task = |time: fn(&Sample) -> Duration| {
            let seconds = median(self.samples.iter().map(|sample| time(sample).as_secs_f64()));
            seconds * 1e6 / tasks as f64
        };
        Timing {
            variant: self.name,
            us_per_task: per_task(|sample| sample.ended),
            submit_us_per_task: per_task(|sample| sample.submitted),
        }
    }
}

pub fn measure(case: Case, device: &Device, gpu: &Gpu) -> Result<Vec<Timing>> {
    let mut memory = Memory::allocate(case, device)?;
    let mut contestants = Vec::new();
    for &(name, build) in variants_of(case) {
        let variant = blame(name, build(Setup { case, memory: &mut memory, device, gpu }))?;
        contestants.push(Contestant { name, variant, samples: Vec::new() });
    }

    memory.load(&Image::before(case, 1))?;
    let count = contestants.len();
    for round in 0..ROUNDS {
        // Each round starts with another variant.
        for position in 0..count {
            let contestant = &mut contestants[(round + position) % count];
            for run in 0..RUNS_IN_A_ROUND {
                let sample = contestant.run(&mut memory, 1 + round * RUNS_IN_A_ROUND + run)?;
                if round >= WARM_UP_ROUNDS && run > 0 {
                    contestant.samples.push(sample);
                }
            }
        }
    }

    let verified_turns = if case.change.is_some() { VERIFIED_UPDATES } else { 1 };
    for turn in (1 + ROUNDS * RUNS_IN_A_ROUND..).take(verified_turns) {
        let before = Image::before(case, turn);
        let expected = before.after(case.tasks(turn));
        for contestant in &mut contestants {
            memory.load(&before)?;
            contestant.run(&mut memory, turn)?;
            blame(contestant.name, memory.verify(&expected))?;
        }
    }
    Ok(contestants.iter().map(|contestant| contestant.timing(case.shape.tasks())).collect())
}

fn blame<T>(variant: &str, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|error| format!("{variant}: {error}").into())
}
