//! A `#[kernel]` on the host against the same work in plain Rust with rayon. It needs no GPU.
//!
//! `cargo bench --bench host_kernels -- [FILTER] [--json] [--samples N]`

mod common;
#[path = "common/pair.rs"]
mod pair;

use std::fmt;
use std::hint::black_box;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::Parser;
use kernweave::prelude::*;
use rayon::prelude::*;

use common::{Options, Result};

const SIZES: [usize; 2] = [1 << 20, 16 << 20];
const THREADS: usize = 256;
const PER_THREAD: usize = 8;
/// The elements that rayon hands to one sequential loop.
const CHUNK: usize = 16 << 10;

#[kernel]
fn axpy(at: Thread, a: f32, x: &[f32], y: &mut [f32]) {
    let i = at.index();
    if i < y.len() {
        y[i] += a * x[i];
    }
}

#[kernel(block = THREADS)]
fn dot(block: Block, x: &[f32], y: &[f32], total: &mut [f32]) {
    let first = block.index() * THREADS * PER_THREAD;
    let part = block.sum(|t| {
        let mut sum = 0.0;
        for k in 0..PER_THREAD {
            let i = first + k * THREADS + t.local();
            if i < x.len() {
                sum += x[i] * y[i];
            }
        }
        sum
    });
    total.atomic_add(0, part);
}

/// `u` has one more row and column than the others.
#[kernel(block = [32, 8])]
fn stencil(at: Thread, u: &View<f32>, down: &mut View<f32>, across: &mut View<f32>) {
    let (i, j) = (at.y(), at.x());
    if i < down.rows() && j < down.columns() {
        down[[i, j]] += u[[i + 1, j]] - u[[i, j]];
        across[[i, j]] += u[[i, j + 1]] - u[[i, j]];
    }
}

/// Times kernels on the host against plain Rust. Cases are named KERNEL/ELEMENTS.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Runs of each side to take the median of
    #[arg(long, default_value = "101")]
    samples: NonZeroUsize,
}

struct Case {
    name: &'static str,
    measure: fn(usize, usize) -> Result<[f64; 2]>,
    len: usize,
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}M", self.name, self.len >> 20)
    }
}

fn main() -> ExitCode {
    let Arguments { options, samples } = Arguments::parse();
    let cases = SIZES.into_iter().flat_map(|len| {
        [
            Case { name: "axpy", measure: measure_axpy, len },
            Case { name: "dot", measure: measure_dot, len },
            Case { name: "stencil", measure: measure_stencil, len },
        ]
    });
    pair::report(&options, ["kernel", "rayon"], cases, |case| {
        (case.measure)(case.len, samples.get())
    })
}

fn measure_axpy(len: usize, samples: usize) -> Result<[f64; 2]> {
    let (device, [x, mut y]) = (Device::host()?, inputs(len));
    let (device_x, mut device_y) = (device.upload(&x)?, device.upload(&y)?);
    let mut exe = device.compile(|| axpy(0.5, &device_x, &mut device_y).over(len))?;
    let medians = alternate(&mut exe, samples, || {
        let a = black_box(0.5);
        y.par_chunks_mut(CHUNK).zip(x.par_chunks(CHUNK)).for_each(|(y, x)| {
            y.iter_mut().zip(x).for_each(|(y, x)| *y += a * x);
        });
    })?;
    if device_y.to_vec()? != y {
        return Err("the kernel's result differs from rayon's".into());
    }
    Ok(medians)
}

fn measure_dot(len: usize, samples: usize) -> Result<[f64; 2]> {
    let (device, [x, y]) = (Device::host()?, inputs(len));
    let (device_x, device_y, mut total) =
        (device.upload(&x)?, device.upload(&y)?, device.zeros(1)?);
    let mut exe = device.compile(|| {
        fill(&mut total, 0.0);
        dot(&device_x, &device_y, &mut total).over(len.div_ceil(PER_THREAD));
    })?;
    let mut expected = 0.0;
    let medians = alternate(&mut exe, samples, || {
        let chunks = black_box(&x).par_chunks(CHUNK).zip(y.par_chunks(CHUNK));
        expected = chunks.map(|(x, y)| x.iter().zip(y).map(|(x, y)| x * y).sum::<f32>()).sum();
    })?;
    match total.to_vec()?[0] {
        found if found == expected => Ok(medians),
        found => Err(format!("the kernel gives {found}, and rayon {expected}").into()),
    }
}

fn measure_stencil(len: usize, samples: usize) -> Result<[f64; 2]> {
    let (device, side) = (Device::host()?, len.isqrt());
    let ([u, _], [mut down, mut across]) = (inputs((side + 1).pow(2)), inputs(len));
    let (device_u, mut device_down, mut device_across) =
        (device.upload(&u)?, device.upload(&down)?, device.upload(&across)?);
    let mut exe = device.compile(|| {
        let (mut down, mut across) =
            (device_down.view_mut([side; 2]), device_across.view_mut([side; 2]));
        stencil(&device_u.view([side + 1; 2]), &mut down, &mut across).over([side; 2]);
    })?;
    let medians = alternate(&mut exe, samples, || {
        let rows = down.par_chunks_mut(side).zip(across.par_chunks_mut(side)).enumerate();
        rows.with_min_len(CHUNK / side).for_each(|(i, (down, across))| {
            let (row, below) = black_box(&u)[i * (side + 1)..].split_at(side + 1);
            let (here, right, below, across) =
                (&row[..side], &row[1..], &below[..side], &mut across[..side]);
            for (j, down) in down[..side].iter_mut().enumerate() {
                *down += below[j] - here[j];
                across[j] += right[j] - here[j];
            }
        });
    })?;
    if (device_down.to_vec()?, device_across.to_vec()?) != (down, across) {
        return Err("the kernel's result differs from rayon's".into());
    }
    Ok(medians)
}

/// Zeros and ones, so that a sum of up to 2²⁴ products is exact in any order.
fn inputs(len: usize) -> [Vec<f32>; 2] {
    let mut random = common::random_numbers();
    [(); 2].map(|()| (0..len).map(|_| (random() & 1) as f32).collect())
}

fn alternate(exe: &mut Executable, samples: usize, mut plain: impl FnMut()) -> Result<[f64; 2]> {
    let mut plain = || {
        plain();
        Ok(())
    };
    pair::alternate(samples, [&mut || Ok(exe.run()?.wait()?), &mut plain])
}
