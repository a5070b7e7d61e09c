//! Evaluates a list of expressions on many inputs, both in one kernel and as plain Rust.

use std::fmt::{Debug, Write as _};
use std::io::{self, Write as _};

use kernweave::{Device, DeviceKind};

use crate::ulps::{self, Distance};

/// Makes the tests `NAME::BACK_END` of one kernel, which casts each expression to the result's type.
///
/// The inputs are a column for each argument. An expression is its own oracle, unless one follows
/// `=>`: plain Rust has to say where it wraps, and must not call a `#[helper]`.
macro_rules! expressions {
    (@oracle $case:expr) => { $case };
    (@oracle $case:expr => $oracle:expr) => { $oracle };
    (
        fn $name:ident($($argument:ident: $input:ty),+) -> $result:ty, on $columns:expr;
        $($case:expr $(=> $oracle:expr)?),+ $(,)?
    ) => {
        #[allow(unused, double_negations, clippy::all, reason = "the cases are odd on purpose")]
        mod $name {
            use kernweave::prelude::*;

            use super::*;

            const CASES: &[&str] = &[$(stringify!($case)),+];
            const CASE_COUNT: usize = CASES.len();

            #[kernel]
            fn evaluate(at: Thread, $($argument: &[$input],)+ results: Out<$result>) {
                let mut next_result = at.index() * CASE_COUNT;
                if next_result < results.len() {
                    $(let $argument = $argument[at.index()];)+
                    $(
                        results[next_result] = ($case) as $result;
                        next_result += 1;
                    )+
                }
            }

            fn in_plain_rust($($argument: $input),+) -> [$result; CASE_COUNT] {
                [$((expressions!(@oracle $case $(=> $oracle)?)) as $result),+]
            }

            fn check(device: &Device) -> kernweave::Result<()> {
                let [$($argument),+] = $columns;
                let rows = [$($argument.len()),+][0];
                let mut results = device.zeros(rows * CASE_COUNT)?;
                {
                    $(let $argument = device.upload::<$input>(&$argument)?;)+
                    let launch = || evaluate($(&$argument,)+ &mut results).over(rows);
                    $crate::harness::run_once(device, launch)?;
                }
                let expected = (0..rows).flat_map(|row| in_plain_rust($($argument[row]),+));
                let comparison = $crate::expressions::Comparison {
                    test: module_path!(),
                    cases: CASES,
                    found: results.to_vec()?,
                    expected: expected.collect(),
                };
                comparison.judge(device, |row| {
                    [$(format!("{} = {:?}", stringify!($argument), $argument[row])),+].join(", ")
                });
                Ok(())
            }

            on_every_back_end!(@tests check);
            compiles_under_nvrtc!(evaluate);
        }
    };
}

/// Every combination of `N` of the values, as columns.
pub fn combinations<T: Copy, const N: usize>(values: &[T]) -> [Vec<T>; N] {
    let rows = values.len().pow(N as u32);
    std::array::from_fn(|column| {
        let period = values.len().pow(column as u32);
        (0..rows).map(|row| values[row / period % values.len()]).collect()
    })
}

/// Both lists hold a result of each case for one row of inputs, and then for the next.
pub struct Comparison<T> {
    pub test: &'static str,
    pub cases: &'static [&'static str],
    pub found: Vec<T>,
    pub expected: Vec<T>,
}

impl<T: Distance + Debug> Comparison<T> {
    /// Fails with every case that is wrong, and the worst inputs of each.
    pub fn judge(&self, device: &Device, inputs: impl Fn(usize) -> String) {
        assert!(!self.found.is_empty(), "there are no inputs");
        let is_host = device.kind() == DeviceKind::Host;
        let (mut errors, mut inexact) = (String::new(), String::new());
        for (index, case) in self.cases.iter().enumerate() {
            let allowed = if T::IS_FLOAT && !is_host { ulps::bound(case) } else { 0 };
            let misses = self.misses(index);
            if let Some((worst, _)) = misses.first() {
                write!(inexact, "{case} {worst}, ").unwrap();
            }
            let wrong = misses.partition_point(|&(distance, _)| distance > allowed);
            if wrong > 0 {
                writeln!(errors, "`{case}` is over {allowed} away for {wrong} inputs:").unwrap();
            }
            for &(distance, at) in &misses[..wrong.min(4)] {
                let (found, expected) = (self.found[at], self.expected[at]);
                let inputs = inputs(at / self.cases.len());
                writeln!(errors, "  {inputs}: {found:?}, not {expected:?} ({distance} away)")
                    .unwrap();
            }
        }
        if T::IS_FLOAT && !is_host {
            let line = format!(
                "{} on {}, worst ulps: {inexact}any other case 0\n",
                self.test,
                device.name()
            );
            // The test harness would hide an `eprint!` of a test that passes.
            io::stderr().write_all(line.as_bytes()).unwrap();
        }
        assert!(errors.is_empty(), "{device} differs from plain Rust:\n{errors}");
    }

    /// The distance and index of each of a case's results that is not exact, the worst first.
    fn misses(&self, case: usize) -> Vec<(u64, usize)> {
        let indices = (case..self.found.len()).step_by(self.cases.len());
        let distances = indices.map(|at| (self.found[at].distance(self.expected[at]), at));
        let mut misses: Vec<_> = distances.filter(|&(distance, _)| distance > 0).collect();
        misses.sort_by_key(|&(distance, _)| std::cmp::Reverse(distance));
        misses
    }
}
