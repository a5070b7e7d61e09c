//! Whether a device fuses, and how the planner gets at its kernels' code.

use std::sync::Arc;

use super::functions::FunctionCache;
use crate::backend::Compiling;
use crate::error::{Error, Result};
use crate::graph::{Graph, Kernel};
use crate::plan::launches::{Code, FusedKernel, Fuser, Fusibility};
use crate::plan::{Depth, Fusion, Plan};
use crate::runtime::device::Driver;
use crate::sync::Mutex;

const VARIABLE: &str = "KERNWEAVE_FUSION";

pub(crate) struct Fusing {
    driver: Arc<Driver>,
    functions: Arc<FunctionCache>,
    /// The program or its environment sets this.
    pub chosen: Mutex<Option<Fusion>>,
}

/// How a new plan is to be fused.
#[derive(Clone, Copy)]
pub(crate) enum Choice<'a> {
    Fused(Compiling),
    /// The plan shows this reason.
    Unfused(&'a str),
}

pub(crate) fn fusion_from_environment() -> Result<Option<Fusion>> {
    let name = std::env::var_os(VARIABLE).filter(|name| !name.is_empty());
    name.map(|name| Fusion::named(&name.to_string_lossy(), VARIABLE)).transpose()
}

/// Returns why the plan should be unfused, if the driver has answered its native graph with `error`.
pub(crate) fn refusal(plan: &Plan, error: &Error) -> Option<String> {
    (plan.is_fused() && matches!(error, Error::Driver { .. })).then(|| {
        tracing::warn!(%error, "the driver has refused a fused graph, which is built unfused");
        format!("the driver has refused the fused graph: {error}")
    })
}

impl Fusing {
    pub fn new(driver: Arc<Driver>, functions: Arc<FunctionCache>) -> Self {
        Self { driver, functions, chosen: Mutex::default() }
    }

    /// Returns the fusion that is used when an executable asks for `wanted`.
    pub fn granted(&self, wanted: Option<Fusion>) -> Fusion {
        let capabilities = &self.driver.capabilities;
        let can_fuse = capabilities.fusion.is_some() || capabilities.precompiler.is_some();
        if can_fuse { self.asked_for(wanted) } else { Fusion::OFF }
    }

    fn asked_for(&self, wanted: Option<Fusion>) -> Fusion {
        match *self.chosen.lock() {
            Some(Fusion::OFF) => Fusion::OFF,
            chosen => wanted.or(chosen).unwrap_or(Fusion::AUTO),
        }
    }

    /// Plans a graph whose kernels are loaded.
    pub fn plan(&self, graph: &Arc<Graph>, wanted: Option<Fusion>, choice: Choice<'_>) -> Plan {
        let can_wait = |kernel: &_| self.functions.get(kernel)?.can_wait;
        let mut plan = Plan::for_kernels(graph.clone(), &self.driver.info().target, &can_wait);
        match choice {
            Choice::Fused(compiling) => self.fuse(&mut plan, wanted, compiling),
            Choice::Unfused(reason) => plan.leave_unfused(self.granted(wanted), reason),
        }
        plan
    }

    /// Loads the fused kernels that have been compiled meanwhile, if the device `is_idle`.
    #[inline]
    pub fn load_compiled(&self, is_idle: &dyn Fn() -> bool) {
        self.driver.capabilities.fusion.iter().for_each(|it| it.load_compiled(is_idle));
    }

    /// The plan's kernels must be loaded.
    pub fn fuse(&self, plan: &mut Plan, wanted: Option<Fusion>, compiling: Compiling) {
        plan.fuse(self.granted(wanted), &self.fuser(compiling));
        if self.driver.info().target.divides_tasks && self.asked_for(wanted).depth != Depth::None {
            plan.allow_tiling();
        }
    }

    pub fn fuser(&self, compiling: Compiling) -> impl Fuser {
        Loader { fusing: self, compiling }
    }
}

struct Loader<'a> {
    fusing: &'a Fusing,
    compiling: Compiling,
}

impl Fuser for Loader<'_> {
    fn fusibility(&self, kernel: &Kernel) -> Option<Arc<Fusibility>> {
        let function = self.fusing.functions.get(kernel)?;
        let code = self.fusing.driver.capabilities.fusion.as_ref()?.fusibility(kernel, &function);
        let marked = || Fusibility {
            is_understood: code.is_understood,
            ..Fusibility::refused("it is marked `unfused`", code.can_wait)
        };
        Some(if kernel.0.is_unfused { Arc::new(marked()) } else { code })
    }

    fn load(&self, graph: &Graph, kernel: &FusedKernel) -> Result<Option<Code>, String> {
        let Some(fusion) = &self.fusing.driver.capabilities.fusion else { return Ok(None) };
        let kernels =
            kernel.members.iter().map(|member| Some(&graph.kernels[member.kernel? as usize]));
        let functions =
            kernels.map(|it| Some(self.fusing.functions.get(it?).expect("it has been read")));
        fusion.load_fused(kernel, &Vec::from_iter(functions), self.compiling)
    }
}
