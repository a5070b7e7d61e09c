//! Kernels with structs, generics and iterators, beside twins in which all of that is spelled out.
//!
//! `cargo bench --bench twins -- [FILTER] [--json] [--device NAME]`

#[path = "../common/mod.rs"]
mod common;
mod everyday;
#[path = "../common/pair.rs"]
mod pair;
mod spelled_out;

use std::fmt;
use std::process::ExitCode;

use clap::Parser;
use kernweave::prelude::*;

use common::{Options, Result};
use everyday::{Body, Grid, Model};

const SAMPLES: usize = 101;

/// Times each kernel against its twin, once the two have given the same bits. Cases are named KERNEL/SIZE.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Where to run, such as `host` or `cuda:0`; by default the best device
    #[arg(long)]
    device: Option<String>,
}

/// Each side has an executable, and gives the bits of its result.
type Side = (Executable, Box<dyn Fn() -> kernweave::Result<Vec<u32>>>);

struct Case(&'static str, fn(&Device, usize) -> Result<[Side; 2]>, usize);

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.0, self.2)
    }
}

fn main() -> ExitCode {
    let Arguments { options, device } = Arguments::parse();
    let cases = [
        [Case("bodies", bodies, 300), Case("bodies", bodies, 2000)],
        [Case("drift", drift, 20_000), Case("drift", drift, 2_000_000)],
        [Case("blur", blur, 200), Case("blur", blur, 2000)],
        [Case("rows", rows, 300), Case("rows", rows, 2000)],
        [Case("odes", odes, 1000), Case("odes", odes, 30_000)],
    ];
    pair::report(&options, ["everyday", "spelled_out"], cases.into_iter().flatten(), |case| {
        let device = device.as_deref().map_or_else(Device::best, Device::open)?;
        let [(mut ours, our_bits), (mut twin, twins_bits)] = (case.1)(&device, case.2)?;
        let mut ours = || Ok(ours.run()?.wait()?);
        let mut twin = || Ok(twin.run()?.wait()?);
        pair::alternate(1, [&mut ours, &mut twin])?;
        if our_bits()? != twins_bits()? {
            return Err("the twins give different bits".into());
        }
        pair::alternate(SAMPLES, [&mut ours, &mut twin])
    })
}

/// The `record`ed tasks get an input and an output of so many floats.
fn side<T: kernweave::Element>(
    device: &Device,
    floats: usize,
    record: impl FnOnce(&mut Slice<T>, &mut Slice<T>),
) -> Result<Side> {
    let mut random = common::random_numbers();
    let values = Vec::from_iter((0..floats).map(|_| (random() % 1000) as f32 / 1000.0));
    let values = bytemuck::cast_slice(&values);
    let (mut x, mut y) = (device.upload(values)?, device.upload(values)?);
    let executable = device.compile(|| record(&mut x, &mut y))?;
    Ok((executable, Box::new(move || Ok(bytemuck::cast_slice(&y.to_vec()?).to_vec()))))
}

fn bodies(device: &Device, n: usize) -> Result<[Side; 2]> {
    Ok([
        side::<Body<f32>>(device, 6 * n, |x, y| everyday::attract(0.01, x, y).over(n))?,
        side(device, 6 * n, |x, y| spelled_out::attract(0.01, x, y).over(n))?,
    ])
}

fn drift(device: &Device, n: usize) -> Result<[Side; 2]> {
    Ok([
        side::<Body<f32>>(device, 6 * n, |_, y| {
            (0..4).for_each(|_| everyday::drift(0.01, y).over(n))
        })?,
        side(device, 6 * n, |_, y| (0..4).for_each(|_| spelled_out::drift(0.01, y).over(n)))?,
    ])
}

fn blur(device: &Device, side_len: usize) -> Result<[Side; 2]> {
    let (grid, size) =
        (Grid { rows: side_len, columns: side_len, weight: 0.25_f32 }, [side_len; 2]);
    Ok([
        side(device, side_len.pow(2), |x, y| {
            for _ in 0..2 {
                everyday::blur(grid, y, x).over(size);
                everyday::blur(grid, x, y).over(size);
            }
        })?,
        side(device, side_len.pow(2), |x, y| {
            for _ in 0..2 {
                spelled_out::blur(side_len, side_len, grid.weight, y, x).over(size);
                spelled_out::blur(side_len, side_len, grid.weight, x, y).over(size);
            }
        })?,
    ])
}

fn rows(device: &Device, n: usize) -> Result<[Side; 2]> {
    Ok([
        side::<f32>(device, n * n, |x, y| {
            everyday::multiply(&x.view([n, n]), &x[..n], &mut y[..n]).over(n)
        })?,
        side(device, n * n, |x, y| {
            spelled_out::multiply(&x.view([n, n]), &x[..n], &mut y[..n]).over(n)
        })?,
    ])
}

fn odes(device: &Device, n: usize) -> Result<[Side; 2]> {
    Ok([
        side::<[f32; 3]>(device, 3 * n, |x, y| {
            everyday::integrate(Model::Lorenz, 0.001, 50, x, y).over(n)
        })?,
        side(device, 3 * n, |x, y| spelled_out::integrate(true, 0.001, 50, x, y).over(n))?,
    ])
}
