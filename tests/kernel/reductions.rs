//! A block's sums, minima and maxima.

use kernweave::Result;
use kernweave::prelude::*;

use crate::harness::{assert_same, noise, run_once};

const BLOCKS: usize = 5;

/// `$value` makes a value of random bits. Sums of floats must be exact in any order.
macro_rules! reductions {
    ($name:ident, $t:ident, block = $block:expr, $add:expr, $value:expr) => {
        mod $name {
            use super::*;

            const BLOCK: [usize; 3] = $block;
            const SIZE: usize = BLOCK[0] * BLOCK[1] * BLOCK[2];

            #[kernel(block = [BLOCK[0], BLOCK[1], BLOCK[2]])]
            fn reduce(block: Block, x: &[$t], seen: Out<[$t; 4]>) {
                let first = block.index() * block.size();
                let sum = block.sum(|t| x[first + t.local()]);
                let least = block.min(|t| x[first + t.local()]);
                let most = block.max(|t| x[first + t.local()]);
                let of_evens = block.sum(|t| {
                    if t.local() % 2 == 1 {
                        return 0 as $t;
                    }
                    x[first + t.local()]
                });
                block.threads(|t| seen[first + t.local()] = [sum, least, most, of_evens]);
            }

            fn summary(values: &[$t]) -> [$t; 4] {
                let all = values.iter().copied();
                let results = [
                    all.clone().reduce($add),
                    all.clone().reduce($t::min),
                    all.clone().reduce($t::max),
                    all.step_by(2).reduce($add),
                ];
                results.map(Option::unwrap)
            }

            fn check(device: &Device) -> Result<()> {
                let mut values: Vec<$t> = noise(BLOCKS * SIZE).map($value).collect();
                // A block of each sign shows a zero that stands in for a missing thread.
                values[..2 * SIZE].sort_by(|a, b| a.partial_cmp(b).unwrap());
                let (x, mut seen) = (device.upload(&values)?, device.zeros(values.len())?);
                run_once(device, || reduce(&x, &mut seen).grid(BLOCKS))?;
                let expected = values.chunks(SIZE).flat_map(|block| [summary(block); SIZE]);
                assert_same("sum, min, max, sum", &seen.to_vec()?, &Vec::from_iter(expected));
                Ok(())
            }

            on_every_back_end!(@tests check);
            compiles_under_nvrtc!(reduce);
        }
    };
}

reductions!(of_one_u64, u64, block = [1, 1, 1], u64::wrapping_add, |bits| bits);
reductions!(of_7_i8, i8, block = [7, 1, 1], i8::wrapping_add, |bits| (bits >> 56) as i8);
reductions!(of_33_u32, u32, block = [33, 1, 1], u32::wrapping_add, |bits| bits as u32);
reductions!(of_105_i64, i64, block = [7, 5, 3], i64::wrapping_add, |bits| bits as i64);
reductions!(of_255_f32, f32, block = [255, 1, 1], |a, b| a + b, |bits| f32::from(bits as i16));
reductions!(of_256_f64, f64, block = [16, 16, 1], |a, b| a + b, |bits| f64::from(bits as i32));

on_every_back_end!(floats_round_alike_on_every_run, nan_spoils_a_sum_but_no_extreme);
compiles_under_nvrtc!(summarise);

const DEFAULT_BLOCK: usize = 256;

#[kernel]
fn summarise(block: Block, x: &[f32], results: Out<[f32; 3]>) {
    results[block.index()] =
        [block.sum(|t| x[t.index()]), block.min(|t| x[t.index()]), block.max(|t| x[t.index()])];
}

fn summaries(device: &Device, values: &[f32]) -> Result<Vec<[f32; 3]>> {
    let (x, mut results) = (device.upload(values)?, device.zeros(values.len() / DEFAULT_BLOCK)?);
    run_once(device, || summarise(&x, &mut results).over(values.len()))?;
    results.to_vec()
}

fn floats_round_alike_on_every_run(device: &Device) -> Result<()> {
    let values = Vec::from_iter(noise(200 * DEFAULT_BLOCK).map(|bits| bits as f32));
    let first = summaries(device, &values)?;
    for (block, &[sum, ..]) in values.chunks(DEFAULT_BLOCK).zip(&first) {
        let exact: f64 = block.iter().copied().map(f64::from).sum();
        // Each addition is off by at most half a unit of the total, in any order.
        let bound = exact * f64::from(f32::EPSILON) * DEFAULT_BLOCK as f64 / 2.0;
        assert!((f64::from(sum) - exact).abs() <= bound, "{sum} is far from {exact}");
    }
    for _ in 0..5 {
        assert_same("a later run", &summaries(device, &values)?, &first);
    }
    Ok(())
}

fn nan_spoils_a_sum_but_no_extreme(device: &Device) -> Result<()> {
    let mut blocks = [2.0, 2.0, f32::NAN, f32::INFINITY].map(|value| [value; DEFAULT_BLOCK]);
    blocks[0][0] = f32::NAN;
    blocks[1][DEFAULT_BLOCK - 2..].copy_from_slice(&[-3.0, f32::NAN]);
    let found = format!("{:?}", summaries(device, blocks.as_flattened())?);
    assert_eq!(found, "[[NaN, 2.0, 2.0], [NaN, -3.0, 2.0], [NaN, NaN, NaN], [inf, inf, inf]]");
    Ok(())
}
