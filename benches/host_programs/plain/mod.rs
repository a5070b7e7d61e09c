//! The programs in plain Rust. Each kernel is a rayon loop over rows, whose inner loop the compiler can vectorise.

mod burgers;
mod corners;
mod fdtd;
mod heat;
mod lbm;
mod multigrid;
mod solve;

use rayon::prelude::*;

pub use {
    burgers::Burgers, corners::Corners, fdtd::Fdtd, heat::Heat, lbm::Lbm, multigrid::Multigrid,
    solve::Solve,
};

/// Rayon hands at least so many elements to one sequential loop.
const CHUNK: usize = 8 << 10;

pub trait Plain: Send {
    fn run(&mut self, steps: usize);

    fn agrees_with(&self, result: &[f64]) -> bool;
}

fn has_bits<'a>(values: impl IntoIterator<Item = &'a f32>, result: &[f64]) -> bool {
    values.into_iter().map(|&it| f64::from(it).to_bits()).eq(result.iter().map(|it| it.to_bits()))
}

fn rows<T: Send>(
    all: &mut [T],
    width: usize,
) -> impl IndexedParallelIterator<Item = (usize, &mut [T])> {
    all.par_chunks_mut(width).with_min_len(CHUNK.div_ceil(width)).enumerate()
}

/// Gives `change` each element, and those of the `inputs` at its index.
fn each<T: Send, U: Sync, const N: usize>(
    all: &mut [T],
    inputs: [&[U]; N],
    change: impl Fn(&mut T, [&U; N]) + Sync,
) {
    rows(all, CHUNK).for_each(|(chunk, own)| {
        let inputs = inputs.map(|it| &it[chunk * CHUNK..][..own.len()]);
        for k in 0..own.len() {
            change(&mut own[k], inputs.map(|it| &it[k]));
        }
    });
}
