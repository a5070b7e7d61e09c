//! The back end's own kernels, which are PTX so that they need no compiler.

mod fill;
mod pitched;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use fill::Fill;
use parking_lot::Mutex;
pub(crate) use pitched::Pitched;

use super::code::{Module, Modules};
use super::driver::Raw;
use crate::backend::LoadError;
use crate::backend::cuda::sys;
use crate::error::{Error, Result};

/// The widest access, in bytes.
pub(crate) const VECTOR: usize = 16;

/// A `period` is the length of a fill's table, and a `unit` the bytes that a thread moves at once. Recording
/// cuts large elements up, so that a table fits the 4 KiB of parameters that every driver takes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Builtin {
    Fill {
        period: usize,
    },
    PitchedFill {
        unit: usize,
        period: usize,
    },
    PitchedCopy {
        unit: usize,
    },
    /// This sets the condition of a loop or branch.
    Decide,
}

impl Builtin {
    /// Returns its entry's name, and its module.
    pub fn source(self) -> (&'static str, String) {
        let (entry, body, period) = match self {
            Self::Decide => return ("decide", include_str!("control.ptx").to_owned()),
            Self::Fill { period } => ("fill", include_str!("fill.ptx").to_owned(), period),
            Self::PitchedFill { unit, period } => ("pitched", pitched_source(unit, true), period),
            Self::PitchedCopy { unit } => ("pitched", pitched_source(unit, false), VECTOR),
        };
        let body = body.replace("PERIOD", &period.to_string());
        (entry, format!(".version 7.0\n.target sm_52\n.address_size 64\n{body}"))
    }
}

pub(crate) struct Builtins {
    modules: Arc<Modules>,
    kernels: Mutex<HashMap<Builtin, (Module, Raw<sys::CUfunc_st>)>>,
}

impl Builtins {
    pub fn new(modules: Arc<Modules>) -> Self {
        Self { modules, kernels: Mutex::default() }
    }

    pub fn function(&self, kernel: Builtin) -> Result<sys::CUfunction> {
        let mut kernels = self.kernels.lock();
        if let Some((_, function)) = kernels.get(&kernel) {
            return Ok(function.0);
        }
        let failed = |cause| Error::Driver { task: None, call: "loading a built-in kernel", cause };
        let (entry, source) = kernel.source();
        let module = self.modules.load(source.as_bytes()).map_err(|error| match error {
            LoadError::Device(error) => error,
            other => failed(format!("{other:?}")),
        })?;
        let function =
            module.function(entry)?.ok_or_else(|| failed("it has no entry".to_owned()))?;
        kernels.insert(kernel, (module, function));
        Ok(function.0)
    }
}

fn pitched_source(unit: usize, fills: bool) -> String {
    let (ty, value) = match unit {
        VECTOR => ("v2.u64".to_owned(), "{%low, %high}"),
        _ => (format!("u{}", 8 * unit), "%low"),
    };
    let load = match fills {
        true => "rem.u64 %at, %x, PERIOD; add.u64 %at, %at, %table; ld.param.TYPE VALUE, [%at];",
        false => "add.u64 %at, %source, %x; ld.global.TYPE VALUE, [%at];",
    };
    include_str!("pitched.ptx")
        .replace("LOAD", load)
        .replace("TYPE", &ty)
        .replace("VALUE", value)
        .replace("UNIT", &unit.to_string())
}
