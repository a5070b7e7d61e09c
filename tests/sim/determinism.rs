//! A seed decides the order, and nothing else does.

use std::collections::BTreeSet;
use std::thread;

use kernweave::{SimLog, Simulator};

use crate::harness::{SEEDS, assert_clean, four_lanes};
use crate::kernels::{note, take_notes};
use crate::sample;

const TASKS: u32 = 64;

/// The order in which independent tasks ended, and all that the driver saw.
fn observe(seed: u64) -> (Vec<u32>, SimLog) {
    let sim = Simulator::new(seed);
    sample::run(sim.device()).unwrap();
    let queue = sim.device().queue_with(four_lanes()).unwrap();
    let mut cells = sim.device().zeros(TASKS as usize).unwrap();
    for (label, own) in (0..).zip(cells.chunks_mut(1)) {
        queue.submit(|| note(label, own).over(1)).unwrap();
    }
    drop((queue, cells));
    let log = sim.close();
    assert_clean(&log);
    (take_notes(), log)
}

#[test]
fn a_seed_gives_the_same_run_whatever_other_simulators_do() {
    for seed in SEEDS {
        let first = observe(seed);
        let others = [(); 3].map(|()| thread::spawn(move || observe(seed)));
        others.into_iter().for_each(|other| assert_eq!(other.join().unwrap(), first));
    }
}

#[test]
fn different_seeds_give_different_orders_of_the_same_tasks() {
    let orders: BTreeSet<_> = SEEDS.map(|seed| observe(seed).0).collect();
    assert_eq!(orders.len(), SEEDS.count());
    for mut order in orders {
        assert!(!order.is_sorted());
        order.sort_unstable();
        assert_eq!(order, (0..TASKS).collect::<Vec<_>>());
    }
}
