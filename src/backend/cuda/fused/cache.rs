//! Keeps a device's fused kernels, and has those that nobody waits for compiled in the background.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::member;
use super::module::{FusedCode, FusedModule, Recipe};
use crate::backend::cuda::code::{KernelCode, Modules, assemble};
use crate::backend::{Compiling, Function, Requests, Worker};
use crate::panics::without_unwinding;
use crate::plan::launches::{self, FusedKernel};
use crate::ptx::fusion::Inlinable;

/// An `Err` says why the kernel cannot be had.
type Loaded = Result<Arc<FusedModule>, String>;
type Binary = Result<Vec<u8>, String>;

struct Job {
    recipe: Recipe,
    loaded: OnceLock<Loaded>,
}

impl Job {
    fn new(recipe: Recipe) -> Arc<Self> {
        Arc::new(Self { recipe, loaded: OnceLock::new() })
    }

    fn loaded(&self) -> Option<Loaded> {
        self.loaded.get().cloned()
    }

    /// Calls `load` unless another has.
    fn settle(&self, load: impl FnOnce(&Recipe) -> Result<FusedModule, String>) -> Loaded {
        let warn = |problem: &String| tracing::warn!(problem, "some tasks are left unfused");
        self.loaded.get_or_init(|| load(&self.recipe).map(Arc::new).inspect_err(warn)).clone()
    }
}

#[derive(Default)]
pub(crate) struct FusedKernels {
    state: Mutex<Requests<Recipe, Arc<Job>>>,
    compiler: Worker<(Arc<Job>, Binary)>,
    transfer: OnceLock<Arc<Inlinable>>,
}

impl FusedKernels {
    /// `functions` are by member, and each has been read.
    pub fn load(
        &self,
        modules: &Arc<Modules>,
        kernel: &FusedKernel,
        functions: &[Option<Function>],
        compiling: Compiling,
    ) -> Result<Option<launches::Code>, String> {
        let transfer =
            || self.transfer.get_or_init(|| member::transfer(modules.capability).into()).clone();
        let (recipe, numbers) = recipe_of(kernel, functions, &transfer);
        let mut state = self.state.lock();
        let job = state.request(&recipe, || Job::new(recipe.clone()));
        state.evicted.retain(|job| job.loaded().is_some());
        let module = match compiling {
            Compiling::Later => {
                let Some(loaded) = job.loaded() else {
                    if state.is_due(&job.recipe) {
                        let modules = modules.clone();
                        self.compiler.start(move || {
                            let binary =
                                without_unwinding(|| assemble(&modules.context, &job.recipe.ptx()));
                            (job, binary.map_err(|error| error.to_string()))
                        });
                    }
                    return Ok(None);
                };
                loaded
            }
            Compiling::Now => {
                // Compiling and unloading take long.
                let evicted = std::mem::take(&mut state.evicted);
                drop((state, evicted));
                job.settle(|recipe| FusedModule::load(modules, recipe, recipe.ptx().as_bytes()))
            }
        }?;
        Ok(Some(Arc::new(FusedCode { module, numbers })))
    }

    /// Loading and unloading wait for running kernels, so they are done only while `is_idle`.
    pub fn catch_up(&self, modules: &Modules, is_idle: &dyn Fn() -> bool) {
        let has_evicted = !self.state.lock().evicted.is_empty();
        if (has_evicted || self.compiler.has_results()) && is_idle() {
            let evicted = std::mem::take(&mut self.state.lock().evicted);
            drop(evicted);
            for (job, binary) in self.compiler.take_results() {
                _ = job.settle(|recipe| FusedModule::load(modules, recipe, &binary?));
            }
        }
    }
}

/// This also returns each member's place in it. A graph numbers its kernels by their first use, and no other
/// order of use should need another compile.
fn recipe_of(
    kernel: &FusedKernel,
    functions: &[Option<Function>],
    transfer: &dyn Fn() -> Arc<Inlinable>,
) -> (Recipe, Vec<usize>) {
    let code = || functions.iter().map(|it| it.as_ref().map(|it| it.code.get::<KernelCode>()));
    let inlinable = |code: &KernelCode| {
        code.reading
            .get()
            .and_then(|reading| reading.inlinable.clone())
            .expect("the planner has asked")
    };
    let members = kernel.members.iter().zip(code());
    let members = members.map(|(it, code)| (code.map_or_else(transfer, inlinable), it.block));
    let mut members = Vec::from_iter(members.enumerate());
    members.sort_by_key(|(_, (code, block))| (code.fingerprint, *block));
    let mut numbers = vec![0; members.len()];
    members.iter().enumerate().for_each(|(number, &(own, _))| numbers[own] = number);
    let recipe = Recipe {
        form: kernel.form,
        members: members.into_iter().map(|(_, member)| member).collect(),
        table_bytes: kernel.table_bytes,
        local_bytes: code().flatten().map(|code| code.local_bytes).fold(0, u32::max),
    };
    (recipe, numbers)
}
