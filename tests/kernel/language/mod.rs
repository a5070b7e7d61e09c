//! Everyday Rust in kernels: structs, generics, patterns, closures and iterators.

/// Compiles the same items and cases as a kernel with helpers and as plain Rust, and compares the two.
///
/// Each case sees two numbers `a` and `b`, and a slice `x` of up to seven.
macro_rules! both_ways {
    (
        mod $name:ident($a:ident, $b:ident, $x:ident);
        types { $($type:item)* }
        helpers { $($helper:item)* }
        cases { $($case:expr),+ $(,)? }
    ) => {
        #[allow(unused, clippy::all, reason = "the cases are odd on purpose")]
        mod $name {
            use kernweave::prelude::*;

            use super::*;

            const CASES: &[&str] = &[$(stringify!($case)),+];

            $($type)*
            $(#[helper] $helper)*

            #[kernel]
            fn evaluate(at: Thread, inputs: &[[i32; 2]], all: &[i32], results: Out<i64>) {
                const COUNT: usize = CASES.len();
                let Some([$a, $b]) = inputs.get(at.index()) else { return };
                let $x = &all[at.index() % 3..][..at.index() % 8];
                let mut next = at.index() * COUNT;
                $(results[next] = ($case) as i64; next += 1;)+
            }

            mod plain {
                use kernweave::prelude::*;

                use super::super::*;

                $($type)*
                $($helper)*

                pub fn evaluate($a: i32, $b: i32, $x: &[i32]) -> Vec<i64> {
                    vec![$(($case) as i64),+]
                }
            }

            fn check(device: &Device) -> kernweave::Result<()> {
                $crate::language::compare(device, module_path!(), CASES, evaluate, plain::evaluate)
            }

            on_every_back_end!(@tests check);
            compiles_under_nvrtc!(evaluate);
        }
    };
}

mod failures;
mod iterators;
mod memory;
mod order;
mod patterns;
mod structs;

use kernweave::{Device, Launch, Result, Slice};

use crate::expressions::{Comparison, combinations};
use crate::harness::run_once;

const ALL: [i32; 10] = [3, -1, 0, 7, 7, -20, 2, 100, -1, 5];

fn compare(
    device: &Device,
    test: &'static str,
    cases: &'static [&'static str],
    launch: impl Fn(&Slice<[i32; 2]>, &Slice<i32>, &mut Slice<i64>) -> Launch<'static>,
    plain: fn(i32, i32, &[i32]) -> Vec<i64>,
) -> Result<()> {
    let [a, b] = combinations(&[0, 1, 2, 3, 4, 7, 9, 10, 100, -1, -2, -7, -100]);
    let inputs = Vec::from_iter(a.into_iter().zip(b).map(<[i32; 2]>::from));
    let part = |row: usize| &ALL[row % 3..][..row % 8];
    let expected = inputs.iter().enumerate().flat_map(|(row, &[a, b])| plain(a, b, part(row)));
    let expected = Vec::from_iter(expected);
    let (rows, all) = (device.upload(&inputs)?, device.upload(&ALL)?);
    let mut results = device.zeros(expected.len())?;
    run_once(device, || launch(&rows, &all, &mut results).over(inputs.len()))?;
    let comparison = Comparison { test, cases, found: results.to_vec()?, expected };
    comparison.judge(device, |row| format!("{:?}, x = {:?}", inputs[row], part(row)));
    Ok(())
}
