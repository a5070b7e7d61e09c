//! Takes a recording through the graph-to-graph passes, with the kernels that the device has.

use std::cell::OnceCell;
use std::sync::{Arc, OnceLock};

use super::Engine;
use crate::backend::Compiling;
use crate::error::Result;
use crate::graph::{Graph, Kernel, Storage};
use crate::optimise::{Instance, Profile, Rewrite, is_fusible, is_specialisable, specialise};
use crate::plan::{Depth, Fusion};
use crate::runtime::bind::{Variants, Wanted};

/// A way to fuse a graph, and its kernels once all are loaded.
pub(crate) struct FusedForm {
    pub rewrite: Rewrite,
    pub depth: Depth,
    kernels: OnceLock<Vec<Kernel>>,
}

impl Engine {
    /// `None` if the device runs no generated source, or has fusion switched off.
    #[inline]
    fn variants(&self) -> Option<&Variants> {
        let is_off = || *self.binder.fusing.chosen.lock() == Some(Fusion::OFF);
        self.binder.variants.as_ref().filter(|_| !is_off())
    }

    /// Says how far the kernels of a graph may be fused, for which the `fusion` is wanted.
    #[inline]
    pub fn depth(&self, graph: &Graph, fusion: Option<Fusion>) -> Depth {
        let may_fuse = self.binder.variants.is_some() && is_fusible(graph);
        if may_fuse { self.binder.fusing.granted(fusion).depth } else { Depth::None }
    }

    /// The errors of the recorded kernels are the ones to report, and what falls back on them must not wait.
    fn load_recorded(&self, graph: &Graph) -> Result<()> {
        self.binder.bind_kernels(graph, 0..graph.len() as u32, None)?;
        self.binder.check_bodies(graph)
    }

    /// Works out how to fuse the graph, which takes some microseconds a task.
    pub fn find_form(&self, graph: &Graph, depth: Depth) -> Result<(Arc<FusedForm>, Instance)> {
        self.load_recorded(graph)?;
        let variants = self.binder.variants.as_ref().filter(|_| depth >= Depth::OneBlock);
        let tiles = if let Depth::Tiled(it) = depth { Some(it) } else { None };
        let rewrite = Rewrite::of(graph, variants.map(Variants::block_limits), tiles);
        // A rewrite serves its own graph, if there is room for its twins.
        let instance = rewrite.instantiate(graph).ok_or(Storage::TOO_MANY)?;
        Ok((Arc::new(FusedForm { rewrite, depth, kernels: OnceLock::new() }), instance))
    }

    /// Gives the graph its fused form if all of that's kernels are loaded, and otherwise returns those.
    pub fn fuse(
        &self,
        graph: &mut Graph,
        (form, instance): (&FusedForm, Instance),
        compiling: Compiling,
    ) -> Vec<Wanted> {
        if form.kernels.get().is_none()
            && let Some(variants) = &self.binder.variants
        {
            let wanted = Vec::from_iter(form.rewrite.recipes.iter().cloned().map(Wanted::Fused));
            let Some(kernels) = variants.supply(&wanted, compiling).into_iter().collect() else {
                let has_failed = variants.have_failed(&wanted);
                let state =
                    if has_failed { "could not be compiled" } else { "is not compiled yet" };
                graph.obstacles =
                    Some([format!("no kernels are fused: a fused kernel {state}")].into());
                return if has_failed { Vec::new() } else { wanted };
            };
            form.kernels.get_or_init(|| kernels);
        }
        if let Some(kernels) = form.kernels.get() {
            form.rewrite.apply(instance, graph, kernels);
        }
        Vec::new()
    }

    /// Returns the variants that the graph would gain from, and that are not loaded yet.
    #[inline]
    pub fn specialise(
        &self,
        graph: &mut Graph,
        previous: Option<&Graph>,
        profile: &mut Profile,
        compiling: Compiling,
    ) -> Result<Vec<Wanted>> {
        let Some(variants) = is_specialisable(graph).then(|| self.variants()).flatten() else {
            return Ok(Vec::new());
        };
        if compiling == Compiling::Now {
            self.load_recorded(graph)?;
        }
        let missing = specialise(graph, previous, profile, |wanted| {
            variants
                .supply(&Vec::from_iter(wanted.iter().cloned().map(Wanted::Specialised)), compiling)
        });
        let missing = missing.into_iter().map(Wanted::Specialised);
        Ok(missing.filter(|it| !variants.have_failed(std::slice::from_ref(it))).collect())
    }

    /// Fuses the graph of a call of `Device::run`, if such graphs have come before. It waits for no compiler.
    #[inline]
    pub fn fuse_one_shot(&self, graph: &mut Graph) -> Result<()> {
        let depth = self.depth(graph, None);
        if depth > Depth::None {
            self.load_compiled(&|| ());
            if let Some((form, instance)) =
                self.forms.find((graph, depth), || self.find_form(graph, depth))?
            {
                self.fuse(graph, (&form, instance), Compiling::Later);
            }
        }
        Ok(())
    }

    /// Specialises a graph that runs once, by what the device has seen of others. It waits for no compiler.
    #[inline]
    pub fn specialise_one_shot(&self, graph: &mut Graph) -> Result<()> {
        if self.binder.variants.is_some() && is_specialisable(graph) && self.variants().is_some() {
            self.load_compiled(&|| ());
            self.specialise(graph, None, &mut self.profile.lock(), Compiling::Later)?;
        }
        Ok(())
    }

    /// Loads the kernels that have been compiled in the background, if that need not wait for the device.
    /// `drain` may bring that about.
    pub fn load_compiled(&self, drain: &dyn Fn()) {
        let submitting = OnceCell::new();
        let is_idle = || {
            // Nothing may be submitted until the kernels are loaded.
            let lock = submitting.get_or_init(|| {
                drain();
                self.submitter.lock()
            });
            lock.is_ok() && self.dispatcher.has_run_dry()
        };
        self.binder.fusing.load_compiled(&is_idle);
        self.binder.variants.iter().for_each(|variants| variants.catch_up(&is_idle));
    }
}
