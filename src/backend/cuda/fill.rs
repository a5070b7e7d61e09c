//! Fills, as a kernel: the driver's memset knows only patterns of 1, 2 and 4 bytes, and may refuse
//! to be patched to another length.

use std::collections::HashMap;

use cudarc::driver::sys;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::context::Raw;
use super::module::{Module, Modules};
use crate::backend::LoadError;
use crate::error::{Error, Result};
use crate::graph::Geometry;

const VECTOR: usize = 16;
const THREADS: u32 = 256;
const MOST_BLOCKS: u64 = 1 << 14;
/// What is left of the 32,764 bytes that a kernel's parameters may take.
const LONGEST_TABLE: usize = 32_736;
/// Above this, parameters need PTX 8.1 and compute capability 7.0.
const LONGEST_PORTABLE_TABLE: usize = 4_064;

/// One launch of the fill kernel.
pub(super) struct Fill {
    pub start: u64,
    pub end: u64,
    /// What memory holds from the vector boundary at or before `start`, until that repeats.
    pub table: SmallVec<[u8; 48]>,
}

impl Fill {
    pub fn new(start: u64, bytes: usize, pattern: &[u8]) -> Self {
        let period =
            pattern.len() << (VECTOR.ilog2() - pattern.len().trailing_zeros().min(VECTOR.ilog2()));
        let lead = period - start as usize % VECTOR;
        let table = (0..period).map(|offset| pattern[(offset + lead) % pattern.len()]).collect();
        Self { start, end: start + bytes as u64, table }
    }

    pub fn geometry(&self) -> Geometry {
        let vectors = self.end.div_ceil(VECTOR as u64) - self.start / VECTOR as u64;
        let blocks = vectors.div_ceil(THREADS.into()).min(MOST_BLOCKS) as u32;
        Geometry { grid: [blocks, 1, 1], block: [THREADS, 1, 1], shared_bytes: 0 }
    }
}

/// A kernel for each length of table.
#[derive(Default)]
pub(super) struct FillKernels(Mutex<HashMap<usize, (Module, Raw<sys::CUfunc_st>)>>);

impl FillKernels {
    pub fn function(&self, modules: &Modules, fill: &Fill) -> Result<sys::CUfunction> {
        let period = fill.table.len();
        if period > LONGEST_TABLE {
            return Err(Error::Driver {
                task: None,
                call: "fill",
                cause: format!(
                    "the value repeats on a 16-byte boundary only after {period} bytes, and the limit is {LONGEST_TABLE}"
                ),
            });
        }
        let mut kernels = self.0.lock();
        if let Some((_, function)) = kernels.get(&period) {
            return Ok(function.0);
        }
        let failed = |cause| Error::Driver { task: None, call: "loading the fill kernel", cause };
        let module = modules.load(source(period).as_bytes()).map_err(|error| match error {
            LoadError::Device(error) => error,
            other => failed(format!("{other:?}")),
        })?;
        let function =
            module.function("fill")?.ok_or_else(|| failed("it has no entry".to_owned()))?;
        kernels.insert(period, (module, function));
        Ok(function.0)
    }
}

fn source(period: usize) -> String {
    let (version, target) =
        if period > LONGEST_PORTABLE_TABLE { ("8.1", "sm_70") } else { ("7.0", "sm_52") };
    let body = include_str!("fill.ptx").replace("PERIOD", &period.to_string());
    format!(".version {version}\n.target {target}\n.address_size 64\n{body}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_lines_the_pattern_up_with_the_start() {
        for len in [1, 2, 3, 8, 12, 16, 40, 64] {
            let pattern: Vec<u8> = (1..=len).collect();
            for start in 256..300 {
                let fill = Fill::new(start, 1000, &pattern);
                assert_eq!(fill.table.len() % VECTOR, 0);
                let at = |offset: usize| {
                    fill.table[(start as usize % VECTOR + offset) % fill.table.len()]
                };
                assert!((0..1000).all(|offset| at(offset) == pattern[offset % pattern.len()]));
            }
        }
    }
}
