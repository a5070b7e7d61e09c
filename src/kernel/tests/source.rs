//! What is refused, and what the source is spared.

use crate::Error;
use crate::prelude::*;

fn refusal(launch: impl FnOnce(&mut Slice<u32>)) -> String {
    let device = Device::host_with_threads(1).unwrap();
    let mut y = device.zeros(1).unwrap();
    match device.compile(|| launch(&mut y)) {
        Err(error @ Error::KernelBuild { .. }) => error.to_string(),
        other => panic!("expected a refusal, got {other:?}"),
    }
}

fn entry(source: &str) -> &str {
    source.split_once("__global__").unwrap().1
}

#[test]
fn arrays_that_no_gpu_holds_are_refused() {
    #[kernel]
    fn private(at: Thread, y: &mut [u32]) {
        let values = [1; 4097];
        y[0] = values[at.index()];
    }

    #[kernel]
    fn shared(block: Block, y: &mut [u32]) {
        let first = block.shared([1; 8192]);
        let second = block.shared([2; 8192]);
        y[0] = first[0] + second[0];
    }

    assert!(refusal(|y| private(y).over(1)).contains("16388 bytes in every thread"));
    assert!(refusal(|y| shared(y).over(1)).contains("65536 bytes of shared memory"));
}

#[test]
fn a_kernel_that_cannot_fail_has_no_checks() {
    #[kernel(block = 64)]
    fn mirror(block: Block, y: &mut [u32]) {
        let mut values = block.shared([0; 64]);
        block.threads(|t| {
            for i in 0..y.len() {
                values[t.local()] += y[i] / 3;
            }
        });
        block.threads(|t| {
            let i = t.index();
            if i < y.len() {
                y[i] = values[63 - t.local()];
            }
        });
    }

    assert!(!mirror::cuda_source().contains("failed"), "{}", mirror::cuda_source());
}

#[test]
fn a_check_stays_if_the_index_may_have_changed_or_wrapped() {
    #[kernel(block = 64)]
    fn changed(at: Thread, y: &mut [u32]) {
        let mut i = at.index();
        if i < y.len() {
            i += 1;
            y[i] = 0;
        }
        let values = [1; 64];
        let _wrapped = values[at.local() - 1];
        let _one_too_far = values[at.local() + 1];
    }

    assert_eq!(entry(changed::cuda_source()).matches("check(").count(), 3);
}

#[test]
fn a_read_that_may_race_is_volatile_if_it_can_reach_an_index() {
    #[helper]
    fn first(values: &[u32]) -> usize {
        values[0] as usize
    }

    #[kernel(block = 64)]
    fn racy(block: Block, x: &[u32], y: &mut [u32], z: &mut [[f32; 2]]) {
        let mut keys = block.shared([0_usize; 64]);
        let mut kept = block.per_thread(0);
        block.threads(|t| {
            let mut i = 0;
            for _ in 0..2 {
                y[i] = 1;
                i = y[1] as usize;
            }
            let pair = z[2];
            if pair[0] > 0.0 {
                kept[t] = y[3] as usize;
            }
            keys[keys[4] + first(y) + first(x)] = 0;
        });
        block.threads(|t| y[kept[t] + keys[5] + x[6] as usize] = y[7] + z[8][0] as u32);
    }

    let source = racy::cuda_source();
    let reads = source.lines().filter_map(|line| Some(line.split_once("const volatile")?.1));
    let reads = Vec::from_iter(reads.map(|rest| rest.split_once('&').unwrap().1));
    let expected = ["z[2].at[i];", "y[1];", "y[3];", "keys.at[4];", "y[0];"];
    assert_eq!(reads, expected, "{source}");
}

#[test]
fn a_read_that_may_race_is_volatile_if_it_can_reach_a_divisor() {
    #[kernel]
    fn racy(_at: Thread, y: &mut [u32]) {
        y[2] = 1000_u32.div_ceil(y[0].max(1)) + 1000_u32.rem_euclid(y[1].max(1));
    }

    assert_eq!(entry(racy::cuda_source()).matches("const volatile").count(), 2);
}

#[test]
fn an_operand_that_the_c_compiler_could_trace_to_an_integer_is_pinned() {
    #[kernel]
    fn traced(_at: Thread, n: i32, x: f32, y: &mut [f32]) {
        y[0] = n as f32;
        y[1] = y[0].exp() + x.powi(n).exp() + x.exp();
    }

    assert_eq!(
        entry(traced::cuda_source()).matches("^ zero").count(),
        2,
        "{}",
        traced::cuda_source()
    );
}

#[test]
fn barriers_part_only_accesses_that_conflict() {
    #[kernel]
    fn parts(block: Block, x: &[u32], y: &mut [u32], z: Out<u32>, odd: Out<u32>, even: Out<u32>) {
        block.threads(|t| y[t.index()] = x[t.index()]);
        block.threads(|t| z[t.index()] = x[t.index()]);
        block.threads(|t| odd[t.index()] = y[t.index() ^ 1]);
        block.threads(|t| even[t.index()] = y[t.index() ^ 2]);
    }

    assert_eq!(parts::cuda_source().matches("__syncthreads").count(), 1);
}

#[test]
fn opencl_c_mentions_doubles_only_if_the_kernel_uses_them() {
    #[kernel]
    fn single(_: Thread, y: &mut [f32]) {
        y[0] = y[0].powi(3).signum() * 0.1 + (y[1] as u64) as f32;
    }

    #[kernel]
    fn in_passing(_: Thread, y: &mut [f32]) {
        y[0] = (0.1_f64 + 0.2) as f32;
    }

    assert!(!single::opencl_source().contains("double"), "{}", single::opencl_source());
    assert!(in_passing::opencl_source().contains("cl_khr_fp64"));
}

#[test]
fn only_loops_with_data_dependent_trip_counts_poll() {
    #[kernel]
    fn preset(at: Thread, n: usize, x: &[f32], y: &mut [f32]) {
        let mut width = n;
        while width > 1 {
            for i in (at.index()..x.len()).step_by(width) {
                y[i] += x[i];
            }
            width /= 2;
        }
    }

    #[kernel]
    fn by_a_branch(_: Thread, n: usize, x: &[f32], y: &mut [f32]) {
        let mut width = n;
        while width > 1 {
            for i in 0..n {
                y[i] += 1.0;
            }
            if x[0] > 0.0 {
                width /= 2;
            }
        }
    }

    assert!(!preset::cuda_source().contains("poll"), "{}", preset::cuda_source());
    // The outer loop, and the inner one twice: for a range that fits `y`, and for one that does not.
    assert_eq!(entry(by_a_branch::cuda_source()).matches("poll(").count(), 3);
}

#[test]
fn a_loop_that_fits_its_slices_checks_only_other_indices() {
    #[kernel]
    fn gather(_: Thread, end: u32, places: &[u32], x: &[f32], y: &mut [f32]) {
        for k in 0..end {
            y[k as usize] = x[places[k as usize] as usize];
        }
    }

    let (within, beyond) = entry(gather::cuda_source()).split_once("} else {").unwrap();
    assert!(within.contains("if (v <= places_len && v <= y_len)"), "{within}");
    assert_eq!([within, beyond].map(|code| code.matches("check(").count()), [1, 3]);
}

#[test]
fn a_guard_spares_the_check_of_an_index_from_a_pattern() {
    #[kernel]
    fn grey(at: Thread, pixels: &[[u32; 3]], y: Out<u32>) {
        let (i, weight) = (at.index(), 2);
        if i < y.len() && i < pixels.len() {
            let [r, g, b] = pixels[i];
            y[i] = r + weight * g + b;
        }
    }

    assert!(!grey::cuda_source().contains("check("), "{}", grey::cuda_source());
}
