//! Assertions, and the other ways in which everyday Rust fails.

use kernweave::prelude::*;
use kernweave::{Error, Result};

use crate::harness::run_once;

on_every_back_end!(each_failure_names_its_cause);

compiles_under_nvrtc!(failing);

#[kernel]
fn failing(at: Thread, case: u32, x: &[u32], view: &View<u32>, y: &mut [u32]) {
    let i = at.index();
    if i >= y.len() {
        return;
    }
    debug_assert!(false, "a kernel means what it does in a release build");
    y[i] = match case {
        0 => {
            assert!(x[i] < 99, "the value is too large: \"*/ {}", x[i]);
            1
        }
        1 => {
            assert_ne!(i, 70);
            1
        }
        2 if x[i] == 5 => panic!("five"),
        3 => x.get(i + 1).unwrap(),
        4 => x[i].checked_sub(1).expect("it is positive"),
        5 => x[i..i + 2].iter().sum(),
        6 => view.row(i).iter().sum(),
        7 => x[i].ilog2(),
        8 => x.chunks(x[i] as usize).count() as u32,
        9 => {
            let _unused = &mut y[i + 1];
            1
        }
        10 => {
            let part = &x[..50];
            part[i]
        }
        11 => unreachable!(),
        _ => 2,
    };
}

fn each_failure_names_its_cause(device: &Device) -> Result<()> {
    let x = device.upload(&Vec::from_iter(0..100))?;
    let causes = [
        "the value is too large: \"*/ {} in `assert!(x[i] < 99)`",
        "the assertion fails in `assert_ne!(i, 70)`",
        "five in `panic!()`",
        "the `Option` is `None` in `x.get(i + 1).unwrap()`",
        "it is positive in `x[i].checked_sub(1)`",
        "the range does not fit in `x[i..i + 2]`",
        "the row is out of range in `view.row(i)`",
        "the number is not positive in `x[i].ilog2()`",
        "the size of a part is zero",
        "the index is out of range in `y[i + 1]`",
        "the index is out of range in `part[i]`",
        "the kernel gives up in `unreachable!()`",
    ];
    let run = |case| {
        let mut y = device.zeros(100)?;
        run_once(device, || failing(case, &x, &x.view([50, 2]), &mut y).over(100))?;
        y.to_vec()
    };
    for (case, cause) in (0..).zip(causes) {
        match run(case) {
            Err(Error::KernelFailed { problem, .. }) => {
                assert!(problem.starts_with(cause) && problem.contains(file!()), "{problem}");
            }
            other => panic!("{cause}: {other:?}"),
        }
    }
    assert_eq!(run(12)?, [2; 100]);
    Ok(())
}
