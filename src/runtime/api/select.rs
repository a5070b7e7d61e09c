//! Finding devices.

use super::device::Device;
use super::simulator::Simulator;
use crate::backend::Absence;
#[cfg(feature = "cuda-driver")]
use crate::backend::cuda::{self, ContextKind, Cuda};
use crate::backend::host::Host;
#[cfg(feature = "level-zero")]
use crate::backend::level_zero::{self, LevelZero};
use crate::error::{Error, Result};

const VARIABLE: &str = "KERNWEAVE_DEVICE";

fn unavailable(requested: &str, missing: impl Into<String>) -> Error {
    Error::DeviceUnavailable { requested: requested.to_owned(), missing: missing.into() }
}

/// A kind of GPU.
struct Family {
    name: &'static str,
    title: &'static str,
    /// This is `None` without the Cargo feature of the family's name.
    driver: Option<Driver>,
}

#[derive(Clone, Copy)]
struct Driver {
    count: fn() -> Result<usize, Absence>,
    /// This takes the ordinal, and whether the device must have a context of its own.
    open: fn(usize, bool) -> Result<Device>,
}

const CUDA: Family = Family {
    name: "cuda",
    title: "CUDA",
    driver: cfg_select! {
        feature = "cuda-driver" => Some(Driver {
            count: cuda::device_count,
            open: |ordinal, is_apart| {
                let kind = if is_apart { ContextKind::Own } else { ContextKind::Primary };
                Device::open_cuda(ordinal, kind)
            },
        }),
        _ => None,
    },
};

const LEVEL_ZERO: Family = Family {
    name: "level-zero",
    title: "Level Zero",
    driver: cfg_select! {
        feature = "level-zero" => Some(Driver {
            count: level_zero::device_count,
            open: |ordinal, _| LevelZero::open(ordinal).and_then(Device::new),
        }),
        _ => None,
    },
};

impl Family {
    fn find(&self) -> Result<(Driver, usize), Absence> {
        let left_out = || format!("kernweave was built without its feature `{}`", self.name);
        let driver = self.driver.ok_or_else(|| Absence::NotInstalled(left_out()))?;
        Ok((driver, (driver.count)()?))
    }

    /// Counts the GPUs of this kind. One that is there but cannot be used is an error.
    fn usable(&self) -> Result<usize> {
        match self.find() {
            Ok((_, count)) => Ok(count),
            Err(Absence::NotInstalled(reason)) => {
                tracing::debug!(reason, "no {} device", self.title);
                Ok(0)
            }
            Err(Absence::Unusable(reason)) => {
                Err(unavailable(self.name, format!("{reason}; set {VARIABLE}=host to use the CPU")))
            }
        }
    }

    fn require(&self, ordinal: usize) -> Result<Driver> {
        let missing = match self.find() {
            Ok((driver, count)) if ordinal < count => return Ok(driver),
            Ok((_, count)) => format!("the number of {} GPUs is {count}", self.title),
            Err(Absence::NotInstalled(reason) | Absence::Unusable(reason)) => reason,
        };
        Err(unavailable(&format!("{}:{ordinal}", self.name), missing))
    }
}

impl Device {
    /// The device that the environment variable `KERNWEAVE_DEVICE` names, else the first CUDA GPU,
    /// else the first Level Zero GPU, else the host.
    ///
    /// # Errors
    ///
    /// The named device is absent, or there is a GPU whose driver does not work. Neither falls back
    /// to the host.
    pub fn best() -> Result<Self> {
        match std::env::var_os(VARIABLE).filter(|name| !name.is_empty()) {
            Some(name) => Self::open(&name.to_string_lossy()).map_err(|error| match error {
                Error::DeviceUnavailable { requested, missing } => {
                    unavailable(&requested, format!("{missing} (asked for by {VARIABLE})"))
                }
                other => other,
            }),
            None if CUDA.usable()? > 0 => Self::cuda(0),
            None if LEVEL_ZERO.usable()? > 0 => Self::level_zero(0),
            None => Self::host(),
        }
    }

    /// Opens every device of this machine: the CUDA GPUs, the Level Zero GPUs, then the host.
    ///
    /// # Errors
    ///
    /// There is a GPU that cannot be used.
    pub fn all() -> Result<Vec<Self>> {
        let cuda = (0..CUDA.usable()?).map(Self::cuda);
        let level_zero = (0..LEVEL_ZERO.usable()?).map(Self::level_zero);
        cuda.chain(level_zero).chain([Self::host()]).collect()
    }

    /// The device with this name: `host`, `cuda` or `level-zero`; `cuda:N` or `level-zero:N` for the
    /// GPU with ordinal `N`; or `sim` and `sim:SEED` for a [`Simulator`].
    ///
    /// # Errors
    ///
    /// [`Error::DeviceUnavailable`], which says what is missing.
    pub fn open(name: &str) -> Result<Self> {
        let lowercase = name.trim().to_ascii_lowercase();
        let (kind, ordinal) = lowercase.split_once(':').unwrap_or((&lowercase, "0"));
        match (kind, ordinal.parse()) {
            ("host", Ok(0)) => Self::host(),
            ("cuda", Ok(ordinal)) => Self::cuda(ordinal),
            ("sim", Ok(seed)) => Ok(Simulator::new(seed as u64).device().clone()),
            ("level-zero", Ok(ordinal)) => Self::level_zero(ordinal),
            _ => Err(unavailable(
                name,
                "the devices are `host`, `cuda`, `cuda:N`, `level-zero`, `level-zero:N`, `sim` and `sim:SEED`",
            )),
        }
    }

    /// The CPU, with a thread for each core.
    ///
    /// # Errors
    ///
    /// The threads could not be started.
    pub fn host() -> Result<Self> {
        Host::open(None).and_then(Self::new)
    }

    /// The CPU, with this many threads and as many lanes.
    ///
    /// # Errors
    ///
    /// `threads` is zero, or they could not be started.
    pub fn host_with_threads(threads: usize) -> Result<Self> {
        Host::open(Some(threads)).and_then(Self::new)
    }

    /// The CUDA GPU with this ordinal, in its primary context.
    ///
    /// # Errors
    ///
    /// [`Error::DeviceUnavailable`], which says what is missing.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        (CUDA.require(ordinal)?.open)(ordinal, false)
    }

    /// Works like [`cuda`](Self::cuda), in a new context. Driver calls that wait for a whole context, here or
    /// elsewhere in the process, then leave each other alone. The GPU runs one context at a time.
    ///
    /// # Errors
    ///
    /// It fails as [`cuda`](Self::cuda) does.
    pub fn cuda_in_own_context(ordinal: usize) -> Result<Self> {
        (CUDA.require(ordinal)?.open)(ordinal, true)
    }

    #[cfg(feature = "cuda-driver")]
    pub(crate) fn open_cuda(ordinal: usize, kind: ContextKind) -> Result<Self> {
        CUDA.require(ordinal)?;
        Cuda::open(ordinal, kind).and_then(Self::new)
    }

    /// The Level Zero GPU with this ordinal, counted over all drivers, in a new context.
    ///
    /// # Errors
    ///
    /// [`Error::DeviceUnavailable`], which says what is missing.
    pub fn level_zero(ordinal: usize) -> Result<Self> {
        (LEVEL_ZERO.require(ordinal)?.open)(ordinal, true)
    }
}
