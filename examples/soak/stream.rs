//! Streams the tasks through a queue, and works out serially what they must give.

use std::array;
use std::collections::VecDeque;

use kernweave::prelude::*;
use kernweave::{Result, Run};

use super::kernels::{absorb, advance, mix};

const CHAINS: usize = 4;
const CHAIN_LEN: usize = 32;
const TASKS_BETWEEN_BARRIERS: u64 = 1000;
/// A prime, so that mixing falls on every chain and at every distance from a barrier.
const TASKS_BETWEEN_MIXES: u64 = 251;
/// Several batches' worth, so that the oldest handle is seldom in the open batch.
const HANDLES_KEPT: usize = 1024;

/// The values of every chain.
pub type Values = [[u32; CHAIN_LEN]; CHAINS];

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Wait {
    /// Discard every handle, and wait only to read the result
    Never,
    /// Keep a window of handles, and wait on each in turn
    Handles,
}

enum Task {
    Advance { chain: usize, salt: u32 },
    Mix { chain: usize, other: usize },
}

impl Task {
    /// The chains take turns.
    fn at(index: u64) -> Self {
        let chain = index as usize % CHAINS;
        if (index + 1).is_multiple_of(TASKS_BETWEEN_MIXES) {
            let distance = 1 + (index / TASKS_BETWEEN_MIXES) as usize % (CHAINS - 1);
            Self::Mix { chain, other: (chain + distance) % CHAINS }
        } else {
            Self::Advance { chain, salt: index as u32 }
        }
    }

    fn launch(self, chains: &mut [Buffer<u32>]) {
        match self {
            Self::Advance { chain, salt } => advance(salt, &mut chains[chain]).over(CHAIN_LEN),
            Self::Mix { chain, other } => {
                let [chain, other] =
                    chains.get_disjoint_mut([chain, other]).expect("a mix is of two chains");
                mix(other, chain).over(CHAIN_LEN);
            }
        }
    }
}

fn initial_values() -> Values {
    array::from_fn(|chain| array::from_fn(|i| (1 + chain * CHAIN_LEN + i) as u32))
}

/// Runs `tasks` tasks on the device. At each barrier, `progress` is told how many are submitted.
pub fn queued(device: &Device, tasks: u64, wait: Wait, progress: impl Fn(u64)) -> Result<Values> {
    let mut values = initial_values();
    let upload = |chain: usize| Ok(device.upload(&values[chain])?.named(&format!("chain {chain}")));
    let mut chains = (0..CHAINS).map(upload).collect::<Result<Vec<_>>>()?;
    let queue = device.queue()?;
    let mut handles = VecDeque::new();

    for index in 0..tasks {
        if index > 0 && index.is_multiple_of(TASKS_BETWEEN_BARRIERS) {
            queue.barrier()?;
            progress(index);
        }
        let handle = queue.submit(|| Task::at(index).launch(&mut chains))?;
        if wait == Wait::Handles {
            if handles.len() == HANDLES_KEPT {
                handles.pop_front().iter().try_for_each(Run::wait)?;
            }
            handles.push_back(handle);
        }
    }
    handles.iter().try_for_each(Run::wait)?;

    for (chain, values) in chains.iter().zip(&mut values) {
        chain.copy_to(values)?; // waits for the chain's writers
    }
    Ok(values)
}

/// What the same tasks give one after another, without kernweave.
pub fn serial(tasks: u64) -> Values {
    let mut values = initial_values();
    for task in (0..tasks).map(Task::at) {
        let (chain, inputs) = match task {
            Task::Advance { chain, salt } => (chain, [salt; CHAIN_LEN]),
            Task::Mix { chain, other } => (chain, values[other]),
        };
        values[chain] = array::from_fn(|i| absorb(values[chain][i], inputs[i]));
    }
    values
}
