//! What the planner and the compiler are told about a GPU.

use super::driver::{Context, driver_version};
use super::sys;
use crate::error::{Error, Result};
use crate::optimise::BlockLimits;
use crate::plan::{Hardware, Target};

/// It makes a GPU act as a lesser one, as in `7.5` or `8.6,watchdog`.
const IMITATE: &str = "KERNWEAVE_CUDA_IMITATE";

/// The threads of a warp are independent from this compute capability on, as shared launches need.
const SHARING_CAPABILITY: (u32, u32) = (7, 0);
/// Programmatic dependent launch and clusters came with this.
const HOPPER_CAPABILITY: (u32, u32) = (9, 0);
/// Older drivers have been reported to crash on a graph's node with more than 4 KiB of parameters.
const LARGE_TABLES_DRIVER: i32 = 13_000;

/// Each compute capability that can be imitated, with the threads of a multiprocessor and the KiB of shared memory
/// that a block can have.
const IMITATIONS: [((u32, u32), u32, u32); 5] = [
    ((7, 5), 1024, 64),
    ((8, 0), 2048, 163),
    ((8, 6), 1536, 99),
    ((8, 9), 1536, 99),
    ((9, 0), 2048, 227),
];

/// The times come from probes of single launches on Hopper. Other GPUs are given the same.
pub(crate) const HOPPER: Hardware = Hardware {
    multiprocessors: 132,
    threads_per_sm: 2048,
    registers_per_sm: 64 << 10,
    threads_per_block: 1024,
    barriers_per_block: 16,
    shared_bytes_per_block: 48 << 10,
    blocks_per_cluster: 16,
    parameter_bytes: 32_764,
    has_watchdog: false,
    instruction: 0.003,
    launch: 1.0,
    pdl_launch: 0.7,
    launch_interval: 0.22,
    next_block: 0.2,
    cluster_barrier: 0.6,
    conditional_iteration: 3.5,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Gpu {
    pub capability: (u32, u32),
    pub multiprocessors: u32,
    threads_per_sm: u32,
    /// A kernel that opts in has this much, which is about all that a multiprocessor has.
    pub shared_bytes_per_block: u32,
    has_watchdog: bool,
}

impl Gpu {
    pub fn of(context: &Context) -> Result<Self> {
        let get = |attribute| context.attribute(attribute);
        let real = Self {
            capability: (
                get(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                get(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            multiprocessors: get(sys::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            threads_per_sm: get(sys::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            shared_bytes_per_block: get(
                sys::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?,
            has_watchdog: get(sys::CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
        };
        real.imitating(&std::env::var_os(IMITATE).unwrap_or_default().to_string_lossy())
    }

    fn imitating(mut self, wanted: &str) -> Result<Self> {
        let lesser = IMITATIONS.into_iter().filter(|it| it.0 <= self.capability);
        let lesser = Vec::from_iter(lesser.map(|it| (format!("{}.{}", it.0.0, it.0.1), it)));
        for word in wanted.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            if word == "watchdog" {
                self.has_watchdog = true;
            } else if let Some(&(_, (capability, threads, kib))) =
                lesser.iter().find(|it| it.0 == word)
            {
                self.capability = capability;
                self.threads_per_sm = self.threads_per_sm.min(threads);
                self.shared_bytes_per_block = self.shared_bytes_per_block.min(kib << 10);
            } else {
                let names = String::from_iter(lesser.iter().map(|it| format!(", `{}`", it.0)));
                let problem = format!("can list `watchdog`{names} on this GPU, not {word:?}");
                return Err(Error::InvalidOption { option: IMITATE, problem });
            }
        }
        Ok(self)
    }

    pub fn target(self) -> Target {
        let Self { capability, multiprocessors, threads_per_sm, has_watchdog, .. } = self;
        let mut hardware = Hardware { multiprocessors, threads_per_sm, has_watchdog, ..HOPPER };
        if driver_version() < LARGE_TABLES_DRIVER {
            hardware.parameter_bytes = 4 << 10;
        }
        let target = Target::native_graph();
        if capability >= HOPPER_CAPABILITY {
            target
                .with_early_launch((multiprocessors * threads_per_sm) as usize)
                .with_fusion(hardware)
        } else if capability >= SHARING_CAPABILITY {
            target.with_fusion(Hardware { blocks_per_cluster: 1, ..hardware })
        } else {
            target
        }
    }

    /// A kernel may declare 48 KiB of shared memory.
    pub fn block_limits(self) -> BlockLimits {
        BlockLimits {
            threads: HOPPER.threads_per_block as usize,
            shared_bytes: 44 << 10,
            tile_shared_bytes: 48 << 10,
            multiprocessors: self.multiprocessors as usize,
            resident_threads: self.threads_per_sm as usize,
            resident_shared_bytes: (self.shared_bytes_per_block as usize).min(200_000),
            has_watchdog: self.has_watchdog,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADA: Gpu = Gpu {
        capability: (8, 9),
        multiprocessors: 128,
        threads_per_sm: 1536,
        shared_bytes_per_block: 99 << 10,
        has_watchdog: false,
    };

    #[test]
    fn a_gpu_before_hopper_shares_launches_without_pdl_or_clusters() {
        let target = ADA.target();
        assert_eq!((target.pdl, target.hardware.unwrap().blocks_per_cluster), (None, 1));
        assert_eq!(Gpu { capability: (6, 1), ..ADA }.target().hardware, None);
    }

    #[test]
    fn an_imitation_only_takes_away() {
        assert_eq!(ADA.imitating("").unwrap(), ADA);
        assert_eq!(ADA.imitating("8.0").unwrap(), Gpu { capability: (8, 0), ..ADA });
        let turing = ADA.imitating("7.5, watchdog").unwrap().block_limits();
        assert_eq!((turing.resident_threads, turing.resident_shared_bytes), (1024, 64 << 10));
        assert!(turing.has_watchdog);
        assert!(ADA.imitating("9.0").unwrap_err().to_string().contains("`8.9` on this GPU"));
    }
}
