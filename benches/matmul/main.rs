//! `matmul` on a CUDA GPU, beside cuBLAS captured in a CUDA graph and the kernel that it has for small products.
//!
//! `cargo bench --bench matmul -- [FILTER] [--json]`

mod case;
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/comparison/mod.rs"]
mod comparison;
mod cublas;
#[path = "../../src/library/matmul/plain.rs"]
mod plain;

use std::process::ExitCode;

use clap::Parser;
use kernweave::prelude::*;
use kernweave::{Factor, Fusion, matmul};
use serde_json::json;

use case::Case;
use common::{Options, Result};
use comparison::{Choice, Contest, Gpu, Replayed, Rounds, Template, random_fractions};
use cublas::Cublas;

const ROUNDS: Rounds = Rounds { warm_up: 1, counted: 7, runs: 4 };
/// The plain kernel is left out of larger cases.
const MOST_PLAIN_WORK: usize = 1 << 27;

/// Times matrix products. Cases are named FLOAT/TRANSPOSES/MxNxK.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

/// Times are in microseconds a product.
struct Row {
    method: &'static str,
    matmul: f64,
    cublas: f64,
    plain: Option<f64>,
}

fn main() -> ExitCode {
    common::exit_code(run(&Arguments::parse().options))
}

fn run(options: &Options) -> Result<()> {
    let cases = options.select(Case::all());
    if cases.is_empty() {
        return Ok(());
    }
    let gpu = Gpu::open()?;
    let cublas = Cublas::open(&gpu)?;
    if !options.json {
        println!("{}: medians of µs a product. The ratio is `matmul` over `cublas`.\n", gpu.name);
        println!(
            "{:24}{:8}{:>10}{:>10}{:>8}{:>10}",
            "case", "method", "matmul", "cublas", "ratio", "plain"
        );
    }
    common::run_each(&cases, |&case| {
        let measure = if case.is_double { measure::<f64> } else { measure::<f32> };
        let Row { method, matmul, cublas, plain } = measure(case, &gpu, &cublas)?;
        let ratio = matmul / cublas;
        if options.json {
            let object = json!({
                "case": case.to_string(), "device": gpu.name, "method": method,
                "matmul_us": matmul, "cublas_us": cublas, "ratio": ratio, "plain_us": plain,
            });
            println!("{object}");
        } else {
            let plain = plain.map_or(String::new(), |us| format!("{us:>10.2}"));
            println!("{case:24}{method:8}{matmul:>10.2}{cublas:>10.2}{ratio:>8.2}{plain}");
        }
        Ok(())
    })
}

fn factor<F>(view: &View<F>, is_transposed: bool) -> Factor<'_, F> {
    if is_transposed { view.t() } else { view.into() }
}

/// All products of a graph write one output, so each waits for the one before it.
fn measure<F: Float>(case: Case, gpu: &Gpu, cublas: &Cublas) -> Result<Row> {
    let (device, [m, n, k], [transposes_a, transposes_b]) =
        (&gpu.device, case.sizes, case.transposes);
    let values =
        Vec::from_iter(random_fractions(m * k + k * n).into_iter().map(|it| F::cast(it - 0.5)));
    let a = device.upload(&values[..m * k])?.shaped(case.shapes()[0]);
    let b = device.upload(&values[m * k..])?.shaped(case.shapes()[1]);
    let mut c = device.zeros_shaped::<F, 2>([m, n])?;
    // A fused kernel could drop the products that later ones overwrite.
    let (choice, products) = (Choice::Fixed(Fusion::OFF), 0..case.products());

    let mut contest = Contest::new();
    let addresses = [a.flat().address()?, b.flat().address()?, c.flat().address()?];
    // SAFETY: the matrices outlast the contest's runs, and its variants take turns.
    let multiply = |_| unsafe { cublas.multiply(case, addresses) };
    let captured = Template::capturing(gpu.stream, || products.clone().try_for_each(multiply))?;
    contest.add("cublas", captured.instantiate(gpu.stream))?;
    let ours = Replayed::compile(device, choice, || {
        let (a, b) = (factor(&a, transposes_a), factor(&b, transposes_b));
        products.clone().for_each(|_| matmul(a, b, &mut c));
    })?;
    let method = method_of(&ours.exe.plan().to_string());
    contest.add("matmul", Ok(ours))?;
    if case.work() <= MOST_PLAIN_WORK {
        let block = plain::block(m * n, transposes_b);
        let launch =
            |_| plain::matmul(transposes_a, transposes_b, &a, &b, &mut c).block(block).over([n, m]);
        contest.add("plain", Replayed::compile(device, choice, || products.for_each(launch)))?;
    }

    let timings = contest.time(&mut c, ROUNDS, |_| Ok(()))?;
    let (mut first, tolerance) = (None, 2.0 * k as f64 * F::EPSILON.to_f64());
    let spoil = |c: &mut Shaped<F>| Ok(device.run(|| fill(c.flat_mut(), F::NAN))?.wait()?);
    contest.verify(&mut c, 0, spoil, |c, _| {
        let found = c.flat().to_vec()?;
        let mut pairs = first.get_or_insert_with(|| found.clone()).iter().zip(&found);
        let agrees = pairs.all(|(&a, &b)| (a - b).to_f64().abs() <= tolerance);
        if agrees { Ok(()) } else { Err("the result is not cuBLAS's".into()) }
    })?;
    let us = |index: usize| timings[index].us / case.products() as f64;
    Ok(Row { method, cublas: us(0), matmul: us(1), plain: (timings.len() > 2).then(|| us(2)) })
}

fn method_of(plan: &str) -> &'static str {
    let marks =
        [("by the host", "host"), ("matmul (cuBLAS)", "cuBLAS"), ("matmul (tiled", "tiled")];
    marks.into_iter().find(|(mark, _)| plan.contains(mark)).map_or("plain", |(_, method)| method)
}
