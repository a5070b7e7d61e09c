//! Atomics lose no update and return the old value. Races without them do no harm.

use kernweave::Result;
use kernweave::prelude::*;

use crate::harness::{assert_same, noise, run_once};

const BLOCK: usize = 50;
/// Enough for the host to share them out among its threads.
const BLOCKS: usize = 600;

/// `$value` makes a value of random bits. Sums of floats must be exact in any order.
macro_rules! atomics {
    ($name:ident, $t:ident, $add:expr, $value:expr) => {
        mod $name {
            use super::*;

            #[kernel(block = BLOCK)]
            fn combine(
                block: Block,
                x: &[$t],
                of_grid: &mut [$t],
                of_blocks: Out<[$t; 4]>,
                tickets: Out<$t>,
                alone: &mut [$t],
            ) {
                let mut shared = block.shared([0 as $t; 4]);
                shared[1] = $t::MAX;
                shared[2] = $t::MIN;
                block.threads(|t| {
                    let i = t.index();
                    of_grid.atomic_add(0, x[i]);
                    of_grid.atomic_min(1, x[i]);
                    of_grid.atomic_max(2, x[i]);
                    tickets[i] = of_grid.atomic_add(3, 1 as $t);
                    shared.atomic_add(0, x[i]);
                    shared.atomic_min(1, x[i]);
                    shared.atomic_max(2, x[i]);
                    let ticket = shared.atomic_add(3, 1 as $t);
                    of_grid.atomic_add(4, ticket);

                    alone[3 * i] = 7 as $t;
                    alone[3 * i + 1] = alone.atomic_min(3 * i, x[i]);
                    alone[3 * i + 2] = alone.atomic_max(3 * i, 9 as $t);
                });
                of_blocks[block.index()] = [shared[0], shared[1], shared[2], shared[3]];
            }

            fn summary(values: &[$t]) -> [$t; 4] {
                let fold = |first, combine: fn($t, $t) -> $t| values.iter().copied().fold(first, combine);
                let (least, most) = (fold($t::MAX, $t::min), fold($t::MIN, $t::max));
                [fold(0 as $t, $add), least, most, values.len() as $t]
            }

            fn check(device: &Device) -> Result<()> {
                let values: Vec<$t> = noise(BLOCK * BLOCKS).map($value).collect();
                let (x, len) = (device.upload(&values)?, values.len());
                let mut of_grid = device.upload(&[0 as $t, $t::MAX, $t::MIN, 0 as $t, 0 as $t])?;
                let (mut of_blocks, mut tickets) = (device.zeros(BLOCKS)?, device.zeros(len)?);
                let mut alone = device.zeros(3 * len)?;
                run_once(device, || {
                    combine(&x, &mut of_grid, &mut of_blocks, &mut tickets, &mut alone).over(len);
                })?;

                let shared_tickets = (BLOCKS * (0..BLOCK).sum::<usize>()) as $t;
                let expected = [&summary(&values)[..], &[shared_tickets]].concat();
                assert_same("in a slice", &of_grid.to_vec()?, &expected);
                let expected = Vec::from_iter(values.chunks(BLOCK).map(summary));
                assert_same("in shared arrays", &of_blocks.to_vec()?, &expected);
                let mut tickets = tickets.to_vec()?;
                tickets.sort_by(|a, b| a.partial_cmp(b).unwrap());
                assert_same("tickets", &tickets, &Vec::from_iter((0..len).map(|i| i as $t)));
                let old = values.iter().flat_map(|&value| [9 as $t, 7 as $t, value.min(7 as $t)]);
                assert_same("old values", &alone.to_vec()?, &Vec::from_iter(old));
                Ok(())
            }

            on_every_back_end!(@tests check);
            compiles_under_nvrtc!(combine);
        }
    };
}

atomics!(of_u32, u32, u32::wrapping_add, |bits| bits as u32);
atomics!(of_i32, i32, i32::wrapping_add, |bits| bits as i32);
atomics!(of_u64, u64, u64::wrapping_add, |bits| bits);
atomics!(of_i64, i64, i64::wrapping_add, |bits| bits as i64);
atomics!(of_usize, usize, usize::wrapping_add, |bits| bits as usize);
atomics!(of_f32, f32, |a, b| a + b, |bits| f32::from((bits >> 56) as i8) / 4.0);
atomics!(of_f64, f64, |a, b| a + b, |bits| f64::from((bits >> 32) as i32) / 4.0);

on_every_back_end!(floats_treat_nan_as_their_methods_do, a_race_gives_some_values_and_no_crash);
compiles_under_nvrtc!(combine_pairs, race);

#[kernel]
fn combine_pairs(at: Thread, x: &[f32], sums: &mut [f32], least: &mut [f32], most: &mut [f32]) {
    let i = at.index();
    if i < x.len() {
        sums.atomic_add(i, x[i]);
        least.atomic_min(i, x[i]);
        most.atomic_max(i, x[i]);
    }
}

/// A loop that compares floats to see whether its exchange took place would never end here.
fn floats_treat_nan_as_their_methods_do(device: &Device) -> Result<()> {
    let edges = [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -2.0, -1.0, 0.0, 1.5];
    let [old, new] = crate::expressions::combinations(&edges);
    let (x, mut sums) = (device.upload(&new)?, device.upload(&old)?);
    let (mut least, mut most) = (device.upload(&old)?, device.upload(&old)?);
    run_once(device, || combine_pairs(&x, &mut sums, &mut least, &mut most).over(x.len()))?;

    let check = |what, found: Vec<f32>, combine: fn(f32, f32) -> f32| {
        let describe = |i: usize, result| format!("{} and {} give {result}", old[i], new[i]);
        let expected = (0..old.len()).map(|i| describe(i, combine(old[i], new[i])));
        let found = found.into_iter().enumerate().map(|(i, result)| describe(i, result));
        assert_same(what, &Vec::from_iter(found), &Vec::from_iter(expected));
    };
    check("atomic_add", sums.to_vec()?, |a, b| a + b);
    check("atomic_min", least.to_vec()?, f32::min);
    check("atomic_max", most.to_vec()?, f32::max);
    Ok(())
}

#[kernel]
fn race(at: Thread, counts: &mut [u32], links: &mut [u32]) {
    let i = at.index();
    counts[i % 2] += 1;
    // An index that others are changing, though never to one that is out of range.
    let next = links[i % links.len()] as usize;
    links[next] = (i % links.len()) as u32;
}

fn a_race_gives_some_values_and_no_crash(device: &Device) -> Result<()> {
    const THREADS: u32 = 1 << 18;
    let (mut counts, mut links) = (device.zeros(3)?, device.zeros(61)?);
    run_once(device, || race(&mut counts, &mut links).over(THREADS as usize))?;
    let (counts, links) = (counts.to_vec()?, links.to_vec()?);
    assert!(counts[..2].iter().all(|count| (1..=THREADS / 2).contains(count)), "{counts:?}");
    assert!(counts[2] == 0 && links.iter().all(|&link| link < 61), "{counts:?} {links:?}");
    Ok(())
}

on_every_back_end!(bits_and_exchanges_lose_no_update);

/// Each thread tries to claim a place, and passes its number on to the next thread that comes.
macro_rules! exchanges {
    ($name:ident, $t:ident, $bits:ident) => {
        mod $name {
            use super::*;

            compiles_under_nvrtc!(exchange);

            #[kernel(block = BLOCK)]
            fn exchange(block: Block, y: &mut [$t], masks: &mut [$bits], seen: Out<[$t; 3]>) {
                let mut last = block.shared([0 as $t; 1]);
                block.threads(|t| {
                    let (i, own) = (t.index(), (t.index() + 1) as $t);
                    let holder = y.atomic_compare_exchange(1 + i % 7, 0 as $t, own);
                    seen[i] = [y.atomic_exchange(0, own), holder, last.atomic_exchange(0, own)];
                    masks.atomic_or(0, 1 << (i % 20));
                    masks.atomic_and(1, !(1 << (i % 20)));
                    masks.atomic_xor(2, i as $bits * -7_i64 as $bits / 8);
                });
            }

            pub fn check(device: &Device) -> Result<()> {
                let (mut y, mut seen) = (device.zeros(8)?, device.zeros(BLOCK * BLOCKS)?);
                let mut masks = device.upload(&[0, !0, 0])?;
                run_once(device, || exchange(&mut y, &mut masks, &mut seen).grid(BLOCKS))?;
                let (y, seen) = (y.to_vec()?, seen.to_vec()?);
                let mut passed =
                    Vec::from_iter(seen.iter().map(|it| it[0] as usize).chain([y[0] as usize]));
                passed.sort_unstable();
                assert_same("exchanged", &passed, &Vec::from_iter(0..=seen.len()));
                for (i, it) in seen.iter().enumerate() {
                    let holder = y[1 + i % 7];
                    assert_eq!(it[1], if holder == (i + 1) as $t { 0 as $t } else { holder });
                }
                assert_eq!(seen.iter().filter(|it| it[2] == 0 as $t).count(), BLOCKS);
                let mixed = (0..seen.len()).map(|i| (i as $bits).wrapping_mul(-7_i64 as $bits) / 8);
                assert_eq!(
                    masks.to_vec()?,
                    [0xf_ffff, !0xf_ffff, mixed.fold(0, |all, it| all ^ it)]
                );
                Ok(())
            }
        }
    };
}

exchanges!(exchanged_u32, u32, i32);
exchanges!(exchanged_i64, i64, u64);
exchanges!(exchanged_f32, f32, u32);

fn bits_and_exchanges_lose_no_update(device: &Device) -> Result<()> {
    exchanged_u32::check(device)?;
    exchanged_i64::check(device)?;
    exchanged_f32::check(device)
}
