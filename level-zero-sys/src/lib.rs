//! Bindings to the core of [oneAPI Level Zero](https://oneapi-src.github.io/level-zero-spec/),
//! loaded at run time, so a program that uses them starts on a machine without it.
//!
//! Names are those of `ze_api.h`, which is Copyright (C) Intel Corporation under the MIT licence.
//! Enumerations are plain constants, because drivers return values that are newer than any header.
//!
//! ```
//! match level_zero_sys::Api::load() {
//!     // SAFETY: `zeInit` takes no pointers.
//!     Ok(api) => println!("zeInit gave {:#x}", unsafe { api.zeInit(0) }),
//!     Err(error) => println!("no Level Zero here: {error}"),
//! }
//! ```

#[expect(missing_docs, missing_debug_implementations, nonstandard_style, reason = "generated")]
#[expect(clippy::undocumented_unsafe_blocks, clippy::missing_safety_doc, reason = "generated")]
#[expect(clippy::too_many_arguments, reason = "generated")]
mod generated {
    include!("generated/types.rs");
    include!("generated/functions.rs");
}

/// The tables of functions that a driver gives the loader.
#[cfg(feature = "ddi")]
#[expect(missing_docs, nonstandard_style, reason = "generated")]
pub mod ddi {
    use crate::*;

    include!("generated/ddi.rs");
}

use std::error::Error;
use std::fmt;

pub use generated::*;

/// The loader's file, which is looked for where the system looks for libraries.
pub const LOADER: &str = if cfg!(windows) { "ze_loader.dll" } else { "libze_loader.so.1" };

/// Why the loader cannot be used. Each variant has the system's message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LoadError {
    /// The library did not open.
    NotInstalled(String),
    /// It lacks a function.
    TooOld(String),
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotInstalled(cause) => write!(f, "the Level Zero loader did not open: {cause}"),
            Self::TooOld(cause) => write!(f, "the Level Zero loader is too old: {cause}"),
        }
    }
}

impl Error for LoadError {}

impl Api {
    /// Opens [`LOADER`] and finds every function, so that no later call can miss one.
    ///
    /// # Errors
    ///
    /// The loader is not installed, or is older than version 1.1 of the API.
    pub fn load() -> Result<Self, LoadError> {
        // SAFETY: a library of this name is the loader, which may be opened at any time.
        unsafe { Self::load_from(LOADER) }
    }

    /// # Safety
    ///
    /// Opening the file must be sound, and its `ze` functions must be Level Zero's.
    unsafe fn load_from(file: &str) -> Result<Self, LoadError> {
        let explain = |error: libloading::Error| error.source().unwrap_or(&error).to_string();
        // SAFETY: the caller vouches for the file.
        let library = unsafe { libloading::Library::new(file) }
            .map_err(|error| LoadError::NotInstalled(explain(error)))?;
        // SAFETY: the caller vouches for the functions' types.
        unsafe { Self::from_library(library) }.map_err(|error| LoadError::TooOld(explain(error)))
    }
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    use super::*;

    fn refusal(file: &str) -> LoadError {
        // SAFETY: the tests name no file, or the C library, which has no `ze` function.
        unsafe { Api::load_from(file) }.err().expect("it is no loader")
    }

    #[test]
    fn an_absent_loader_is_an_error_that_names_the_file() {
        let error = refusal("libze_absent.so");
        assert!(matches!(&error, LoadError::NotInstalled(cause) if cause.contains("libze_absent")));
    }

    #[test]
    fn a_loader_without_a_function_is_an_error_that_names_it() {
        let error = refusal("libc.so.6");
        assert!(matches!(&error, LoadError::TooOld(cause) if cause.contains("zeInit")), "{error}");
    }
}
