//! What a loaded kernel can do in a fused one.

use std::sync::Arc;

use crate::backend::cuda::code::KernelCode;
use crate::graph::{Effort, Kernel, Mode, Parameter};
use crate::plan::CanWait;
use crate::plan::launches::Fusibility;
use crate::ptx::fusion::{Declaration, Inlinable, Obstacle};

pub(crate) struct Reading {
    pub fusibility: Arc<Fusibility>,
    pub(super) inlinable: Option<Arc<Inlinable>>,
}

impl Reading {
    pub fn of(
        kernel: &Kernel,
        code: &KernelCode,
        can_wait: Option<CanWait>,
        capability: (u32, u32),
    ) -> Self {
        let ptx = if code.is_cooperative {
            Err(Obstacle::Cooperative)
        } else {
            code.ptx().ok_or(Obstacle::NoPtx)
        };
        let read = ptx.and_then(|(text, entry)| {
            Inlinable::read(text, entry, &declaration_of(kernel), capability)
        });
        let fusibility = match &read {
            Ok(inlinable) => Fusibility {
                can_wait,
                is_understood: true,
                horizontal: Ok(()),
                persistent: inlinable.warps().map_err(Obstacle::to_string),
                cooperates: inlinable.cooperates,
                argument_bytes: inlinable.argument_bytes,
                static_shared_bytes: inlinable.static_shared_bytes,
                registers: code.registers,
                instructions: inlinable.instructions,
                effort: inlinable.loops.as_ref().map_or(Effort::UNKNOWN, |it| it.effort()),
            },
            Err(obstacle) => Fusibility::refused(obstacle, can_wait),
        };
        Self { fusibility: Arc::new(fusibility), inlinable: read.ok().map(Arc::new) }
    }
}

/// Reads the member that stands for fills and copies.
pub(crate) fn transfer(capability: (u32, u32)) -> Inlinable {
    let declaration =
        Declaration { writable: vec![false, true, false, false], is_translated: false };
    Inlinable::read(include_str!("../builtin/transfer.ptx"), "transfer", &declaration, capability)
        .expect("it suits every GPU that shares launches")
}

fn declaration_of(kernel: &Kernel) -> Declaration {
    let may_write = |parameter: &Parameter| match parameter.mode {
        Some(mode) => mode != Mode::READ,
        // It could hold an address.
        None => parameter.size >= size_of::<u64>(),
    };
    Declaration {
        writable: kernel.device_parameters().iter().map(may_write).collect(),
        is_translated: kernel.0.translation.is_some(),
    }
}
