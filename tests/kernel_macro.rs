//! What `#[kernel]` and `#[helper]` generate, and how the host runs it.
//!
//! The lints show that generated code troubles no crate that sets them.

#![forbid(unsafe_code)]
#![deny(warnings)]

use kernweave::prelude::*;
use kernweave::{Element, Error, Result, bf16, f16};

/// Runs `launch` on the host with a buffer that starts as `start`.
fn run<T: Element>(start: &[T], launch: impl FnOnce(&mut Slice<T>)) -> Result<Vec<T>> {
    let device = Device::host()?;
    let mut buffer = device.upload(start)?;
    device.compile(|| launch(&mut buffer))?.run()?.wait()?;
    buffer.to_vec()
}

fn problem<T: std::fmt::Debug>(outcome: Result<T>) -> String {
    match outcome {
        Err(Error::KernelFailed { problem, .. }) => problem.to_string(),
        other => panic!("expected a kernel's failure, not {other:?}"),
    }
}

#[test]
fn literals_get_the_types_that_rust_gives_them() -> Result<()> {
    #[kernel(block = 1)]
    #[expect(clippy::unnecessary_cast, reason = "the casts are what is tested")]
    fn literals(_: Thread, out: Out<i64>) {
        let inferred = 200;
        let late;
        out[0] = 3000000000 as u64 as i64;
        out[1] = -128i8 as i64;
        out[2] = !0 as u32 as i64;
        late = inferred + 100u8;
        out[3] = late as i64;
        out[4] = (1 << 33) as i64;
        out[5] = b'a' as i64 + -1e30 as i32 as i64;
    }
    let out = run(&[0; 6], |out| literals(out).over(1))?;
    assert_eq!(out, [3_000_000_000, -128, 0xffff_ffff, 44, 2, 97 + i64::from(i32::MIN)]);
    Ok(())
}

#[test]
fn control_flow_may_leave_from_anywhere() -> Result<()> {
    #[helper]
    fn first_factor(n: u32) -> u32 {
        let mut factor = 2;
        loop {
            if n % factor == 0 {
                return factor;
            }
            factor += 1;
        }
    }

    #[kernel]
    fn wander(at: Thread, mut total: u32, out: &mut [u32]) {
        let i = if at.index() < out.len() { at.index() } else { return };
        'rows: for row in (0..=9).rev().step_by(3) {
            let mut column = 0;
            while column < 5 {
                column += 1;
                if row == 6 {
                    continue 'rows;
                } else if row == 0 || column > 2 && row == 3 {
                    break 'rows;
                }
                total += row;
            }
        }
        out[i] = total + first_factor(out[i]);
        return;
    }
    assert_eq!(run(&[35, 49], |out| wander(100, out).over(2))?, [156, 158]);
    Ok(())
}

mod library {
    pub const WEIGHTS: [[f32; 2]; 2] = [[1.0, 2.0], [3.0, 4.0]];

    #[kernweave::helper]
    pub fn second_of(pairs: &[[f32; 2]], i: usize) -> f32 {
        pairs[i][pairs[i].len() - 1]
    }

    #[kernweave::helper]
    pub fn swap_and_report(pairs: &mut [[f32; 2]], i: usize, report: Out<f32>) {
        report[i] = second_of(pairs, i);
        pairs[i] = [pairs[i][1], pairs[i][0]];
    }
}

#[test]
fn helpers_take_slices_and_are_found_by_path_or_import() -> Result<()> {
    use library::second_of as second;

    #[kernel(block = 2)]
    fn shuffle(at: Thread, fixed: &[[f32; 2]], pairs: &mut [[f32; 2]], report: Out<f32>) {
        let i = at.index();
        library::swap_and_report(pairs, i, report);
        pairs[i][0] += second(fixed, i) * library::WEIGHTS[i][1];
    }
    let device = Device::host()?;
    let (fixed, mut report) = (device.upload(&[[0.0, 10.0]; 2])?, device.zeros(2)?);
    let mut pairs = device.upload(&[[1.0, 2.0], [3.0, 4.0]])?;
    device.compile(|| shuffle(&fixed, &mut pairs, &mut report).over(2))?.run()?;
    assert_eq!(pairs.to_vec()?, [[22.0, 1.0], [44.0, 3.0]]);
    assert_eq!(report.to_vec()?, [2.0, 4.0]);
    Ok(())
}

#[test]
#[should_panic(expected = "the index is out of range in `pairs[i]`")]
fn ordinary_rust_calls_a_helper_and_its_failure_is_a_panic() {
    let (mut pairs, mut report) = ([[1.0, 2.0]], [0.0]);
    library::swap_and_report(&mut pairs, 0, &mut report);
    assert_eq!((pairs, report), ([[2.0, 1.0]], [2.0]));
    library::second_of(&pairs, 1);
}

#[helper]
fn line(line: u32) -> u32 {
    line / 2
}

#[test]
fn a_helper_may_share_its_name_with_a_macro_and_with_variables() -> Result<()> {
    #[kernel(block = 1)]
    fn halve(_: Thread, out: &mut [u32]) {
        let line = line(out[0]);
        out[0] = line;
    }
    assert_eq!(run(&[8], |out| halve(out).over(1))?, [4]);
    Ok(())
}

#[test]
fn tables_params_and_halves_reach_the_body() -> Result<()> {
    #[kernel]
    fn gather(at: Thread, scale: f32, offsets: [u8; 2], rows: &[&[f16]], out: Out<bf16>) {
        let k = at.index();
        if k < rows.len() && !rows[k].is_empty() {
            let last = rows[k][rows[k].len() - 1].to_f32();
            out[k] = bf16::from_f32(last.mul_add(scale, offsets[k] as f32));
        }
    }
    let device = Device::host()?;
    let halves = device.upload(&[1.0, 2.0, 3.0].map(f16::from_f32))?;
    let (scale, mut out) = (Param::new(2.0), device.zeros(2)?);
    let mut exe = device
        .compile(|| gather(&scale, [1, 2], [&halves[..1], &halves[1..]], &mut out).over(2))?;
    scale.set(10.0);
    exe.run()?;
    assert_eq!(out.to_vec()?, [11.0, 32.0].map(bf16::from_f32));
    Ok(())
}

#[test]
fn each_thread_of_a_large_launch_runs_once_and_knows_its_place() -> Result<()> {
    #[kernel(block = [4, 3, 2])]
    fn by_thread(at: Thread, out: &mut [[usize; 5]]) {
        let i = at.index();
        out[i] = [at.x(), at.y(), at.z(), at.local(), out[i][4] + at.count()];
    }

    #[kernel(block = [4, 3, 2])]
    fn by_block(block: Block, out: &mut [[usize; 5]]) {
        block.threads(|t| {
            out[t.index()] = [t.x(), t.y(), t.z(), t.local(), out[t.index()][4] + t.count()];
        });
    }
    let size = if cfg!(miri) { [8, 6, 4] } else { [100, 51, 30] };
    let count = size.iter().product();
    let expected: Vec<_> = (0..count)
        .map(|i| (i % size[0], i / size[0] % size[1], i / size[0] / size[1]))
        .map(|(x, y, z)| [x, y, z, x % 4 + y % 3 * 4 + z % 2 * 12, count])
        .collect();
    assert!(run(&vec![[0; 5]; count], |out| by_thread(out).over(size))? == expected);
    assert!(run(&vec![[0; 5]; count], |out| by_block(out).over(size))? == expected);
    Ok(())
}

#[test]
fn threads_beyond_the_shortest_slice_still_run() -> Result<()> {
    #[kernel]
    fn pad(at: Thread, n: u32, out: Out<u8>) {
        let i = at.index();
        if i < out.len() {
            out[i] = if i < n as usize { 1 } else { 2 };
        }
    }
    assert_eq!(run(&[0; 5], |out| pad(2, out).over(5))?, [1, 1, 2, 2, 2]);
    Ok(())
}

#[test]
fn atomics_lose_nothing_across_cores() -> Result<()> {
    #[kernel]
    fn tally(at: Thread, out: &mut [f64]) {
        out.atomic_add(0, 1.0);
        out.atomic_max(1, at.index() as f64);
        out.atomic_min(2, -(at.index() as f64));
    }
    let count = if cfg!(miri) { 256 } else { 1 << 17 };
    let last = (count - 1) as f64;
    assert_eq!(run(&[0.0; 3], |out| tally(out).over(count))?, [last + 1.0, last, -last]);
    Ok(())
}

#[test]
fn a_block_keeps_shared_and_per_thread_values_between_its_parts() -> Result<()> {
    const THREADS: usize = 40;

    #[kernel(block = THREADS)]
    fn statistics(block: Block, out: &mut [i32]) {
        let mut bins = block.shared([[0; 2]; 2]);
        let mut own = block.per_thread([1, 0]);
        for round in 0..2 {
            block.threads(|t| {
                own[t][1] += own[t][0] + t.local() as i32;
                bins[round].atomic_add(t.local() % 2, 1);
            });
        }
        out[0] = block.sum(|t| own[t][1]);
        out[1] = block.min(|t| own[t][1]);
        out[2] = block.max(|t| {
            if t.local() == 3 {
                return -1;
            }
            -own[t][1]
        });
        out[3] = bins[1][0];
    }
    assert_eq!(run(&[0; 4], |out| statistics(out).grid(1))?, [40 * 41, 2, -1, 20]);
    Ok(())
}

#[test]
fn a_failure_names_its_source_and_line() {
    #[kernel(block = 1)]
    fn fail(at: Thread, case: u8, out: &mut [i32]) {
        let zero = out[at.index()];
        if case == 0 {
            out[at.index()] = [1, 2][zero as usize + 2];
        } else if case == 1 {
            out[at.index()] = i32::MIN / (zero - 1);
        } else if case == 2 {
            for _ in (0..1).step_by(zero as usize) {}
        } else if case == 3 {
            out[at.index()] = zero.clamp(1, 0);
        }
    }
    let first_line = line!() - 12;
    for (case, text, lines_down) in [
        (0, "the index is out of range in `[1, 2][zero as usize + 2]`", 3),
        (1, "the divisor is zero or the division overflows in `i32::MIN / (zero - 1)`", 5),
        (2, "the step is zero in `(0..1).step_by(zero as usize)`", 7),
        (3, "the bounds are out of order or NaN in `zero.clamp(1, 0)`", 9),
        (4, "the index is out of range in `out[at.index()]`", 1),
    ] {
        let outcome = run(&[0], |out| fail(case, out).over(if case == 4 { 2 } else { 1 }));
        assert_eq!(problem(outcome), format!("{text}, at {}:{}", file!(), first_line + lines_down));
    }
}

#[test]
fn macro_rules_keeps_its_hygiene_and_precedence() -> Result<()> {
    macro_rules! doubling {
        ($name:ident, $ty:ty, $local:ident, $value:expr) => {
            #[kernel(block = 1)]
            fn $name(at: Thread, out: Out<$ty>) {
                let $local = 2 * $value;
                let i = at.index();
                out[i] = $local;
            }
        };
    }
    doubling!(six, u16, i, 1 + 2);
    assert_eq!(run(&[0], |out| six(out).over(1))?, [6]);
    assert!(six::cuda_source().contains("__global__") && six::opencl_source().contains("kernel"));
    Ok(())
}
