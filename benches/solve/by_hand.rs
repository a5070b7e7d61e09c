//! The iteration as an expert would fuse it, in calls of the raw driver.
//!
//! Their graph holds every iteration, so it pays nothing for a loop.

use kernweave::prelude::*;

use crate::common::Result;
use crate::comparison::{Function, Gpu, KernelCall, slice_words};
use crate::fused_kernels::{BLOCK, START, advance, aim, multiply};
use crate::kernels::State;
use crate::matrix::Matrix;

/// Enough to fill a large GPU, and few enough for each to add up all their shares.
const MAX_BLOCKS: usize = 1024;

pub struct Kernels([Function; 3]);

pub struct FusedSystem {
    team_bits: u32,
    b_norm: f64,
    matrix: (Buffer<u32>, Buffer<u32>, [Buffer<f64>; 2]),
    /// These are x, r, p and q, and then the shares of p·q, r·z and r·r.
    vectors: [Buffer<f64>; 7],
    aimed: Buffer<State>,
    pub advanced: Buffer<State>,
    go_on: Buffer<u32>,
}

impl FusedSystem {
    pub fn upload(device: &Device, a: &Matrix, b: &[f64]) -> Result<Self> {
        let (n, team) = (a.rows(), (a.values.len() / a.rows() / 4).next_power_of_two().min(32));
        let inverse_diagonal = Vec::from_iter((0..n).map(|i| 1.0 / a.get(i, i)));
        let r_dot_z = b.iter().zip(&inverse_diagonal).map(|(b, inverse)| b * inverse * b).sum();
        let r_dot_r: f64 = b.iter().map(|b| b * b).sum();
        let shares = |threads: usize, total| {
            let mut shares = vec![0.0; threads.div_ceil(BLOCK).min(MAX_BLOCKS)];
            shares[0] = total;
            device.upload(&shares)
        };
        let entries = [device.upload(&a.values)?, device.upload(&inverse_diagonal)?];
        let zeros = || device.zeros(n);
        Ok(Self {
            team_bits: team.ilog2(),
            b_norm: r_dot_r.sqrt(),
            matrix: (device.upload(&a.row_starts)?, device.upload(&a.columns)?, entries),
            vectors: [
                zeros()?,
                device.upload(b)?,
                zeros()?,
                zeros()?,
                shares(n * team, 0.0)?,
                shares(n, r_dot_z)?,
                shares(n, r_dot_r)?,
            ],
            aimed: device.zeros(1)?,
            advanced: device.upload(&[START])?,
            go_on: device.zeros(1)?,
        })
    }

    #[graph]
    pub fn restore(&mut self, original: &Self) {
        self.vectors.iter_mut().zip(&original.vectors).for_each(|(to, from)| copy(from, to));
        copy(&original.advanced, &mut self.advanced);
    }

    pub fn x(&self) -> &Buffer<f64> {
        &self.vectors[0]
    }
}

impl Kernels {
    pub fn load(gpu: &Gpu) -> Result<Self> {
        Ok(Self([
            gpu.load_rust_kernel("aim", aim::cuda_source())?,
            gpu.load_rust_kernel("multiply", multiply::cuda_source())?,
            gpu.load_rust_kernel("advance", advance::cuda_source())?,
        ]))
    }

    pub fn iteration(&self, system: &FusedSystem) -> Result<[KernelCall; 3]> {
        let FusedSystem {
            matrix: (row_starts, columns, [values, inverse_diagonal]),
            aimed,
            advanced,
            go_on,
            ..
        } = system;
        let [x, r, p, q, p_dot_q, r_dot_z, r_dot_r] = &system.vectors;
        macro_rules! call {
            ($kernel:literal, $shares:expr, $scalars:expr, $($slice:expr),*) => {{
                let slices = [$(slice_words($slice)?),*].into_iter().flatten();
                // SAFETY: the arguments are those of the generated signature, and the systems outlast
                // the contest's runs, which come one at a time.
                unsafe { self.0[$kernel].call([$shares.len(), 1], [BLOCK, 1], $scalars.into_iter().chain(slices)) }
            }};
        }
        Ok([
            call! {
                0, r_dot_r, [system.b_norm.to_bits(), u64::MAX],
                inverse_diagonal, r, r_dot_z, r_dot_r, p, advanced, aimed
            },
            call! {
                1, p_dot_q, [u64::from(system.team_bits)],
                row_starts, columns, values, p, q, p_dot_q, aimed
            },
            call! {
                2, r_dot_r, [],
                inverse_diagonal, p, q, p_dot_q, x, r, r_dot_z, r_dot_r, aimed, advanced, go_on
            },
        ])
    }
}
