//! Compiles one fused kernel.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::backend::LoadError;
use crate::backend::cuda::code::attribute;
use crate::backend::cuda::code::{Module, Modules};
use crate::backend::cuda::driver::{Raw, call};
use crate::backend::cuda::hardware::HOPPER;
use crate::backend::cuda::sys;
use crate::error::Result;
use crate::plan::launches::{Form, WorkerBlocks};
use crate::ptx::fusion::{self, ENTRY, Inlinable, Inlined};

/// A larger cluster has to be asked for, and may not fit.
const PORTABLE_CLUSTER: u32 = 8;

/// The stack that a context gives each thread in any case.
const DEFAULT_STACK_BYTES: u32 = 1 << 10;

/// All that a fused kernel is made from. Equal code makes equal recipes, whichever kernels it came from.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Recipe {
    pub form: Form,
    /// Each member comes with its block size.
    pub members: Vec<(Arc<Inlinable>, [u32; 3])>,
    pub table_bytes: u32,
    /// The most that a thread of any member needs by itself.
    pub local_bytes: u32,
}

impl Hash for Recipe {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.form, self.table_bytes).hash(state);
        self.members.iter().for_each(|(code, block)| (code.fingerprint, block).hash(state));
    }
}

/// A module, for a kernel whose members are in another order than those of the recipe.
pub(super) struct FusedCode {
    pub module: Arc<FusedModule>,
    /// This maps each of the kernel's members to its number in the module.
    pub numbers: Vec<usize>,
}

pub(super) struct FusedModule {
    _module: Module,
    pub function: Raw<sys::CUfunc_st>,
    /// Each member's parameters lie at these offsets among its arguments.
    pub offsets: Vec<Vec<u32>>,
}

impl Recipe {
    pub fn ptx(&self) -> String {
        let members = self.members.iter().map(|(code, block)| Inlined { code, block: *block });
        fusion::fuse(self.form, &Vec::from_iter(members), self.table_bytes)
    }
}

impl FusedModule {
    /// `code` is the recipe's PTX, or a binary of that.
    pub fn load(modules: &Modules, recipe: &Recipe, code: &[u8]) -> Result<Self, String> {
        let members = &recipe.members;
        let _span =
            tracing::debug_span!(target: "kernweave::device", "load_fused", members = members.len())
                .entered();
        let module = modules.load(code).map_err(|error| match error {
            LoadError::Build { log } => format!("the fused PTX did not load: {log}"),
            LoadError::Device(error) => error.to_string(),
            other => format!("{other:?}"),
        })?;
        let function = module.function(ENTRY).map_err(|error| error.to_string())?;
        let built = Self {
            function: function.ok_or("the fused PTX has no entry")?,
            _module: module,
            offsets: members.iter().map(|it| it.0.parameter_offsets.clone()).collect(),
        };
        // A context keeps its largest stack for every thread that the GPU can hold.
        let local_bytes = built.local_bytes(modules).map_err(|error| error.to_string())?;
        let unfused = recipe.local_bytes.max(DEFAULT_STACK_BYTES);
        if local_bytes > unfused + unfused / 8 {
            return Err(format!(
                "its kernel needs {local_bytes} bytes of local memory, and the tasks {} alone",
                recipe.local_bytes
            ));
        }
        if let Form::Persistent(workers) = recipe.form
            && workers.blocks > 1
            && !built.has_room_for(modules, workers).map_err(|error| error.to_string())?
        {
            return Err(format!("the device has no room for a cluster of {workers}"));
        }
        Ok(built)
    }

    fn local_bytes(&self, modules: &Modules) -> Result<u32> {
        let which = sys::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
        attribute(&modules.context.enter()?, self.function, which)
    }

    fn has_room_for(&self, modules: &Modules, workers: WorkerBlocks) -> Result<bool> {
        let (current, function, mut clusters) = (modules.context.enter()?, self.function.0, 0);
        let launch = sys::CUlaunchConfig {
            gridDimX: workers.blocks,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: workers.per_block * workers.threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: HOPPER.shared_bytes_per_block,
            ..<_>::default()
        };
        let large = sys::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
        // SAFETY: the function's module is alive, and the calls write only to `clusters`.
        unsafe {
            if workers.blocks > PORTABLE_CLUSTER {
                call!(current, cuFuncSetAttribute(function, large, 1))?;
            }
            call!(current, cuOccupancyMaxActiveClusters(&mut clusters, function, &launch))?;
        }
        Ok(clusters > 0)
    }
}
