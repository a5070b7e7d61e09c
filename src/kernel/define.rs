//! Makes a [`Kernel`] of a function's syntax tree, and variants of that.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::analysis::access::{self, Maps};
use super::analysis::cost;
use super::emit::emit;
use super::ir::{Function, Id, Op, ParameterKind, Position, Space, Statement};
use super::lower::{limits, lower};
use super::passes::{self, Levers};
use super::syntax;
use crate::graph::{
    Abi, AccessMap, Assumptions, Cover, Kernel, KernelBuilder, LaunchChecks, RecentUses, Recipe,
    Reductions, Specialisation, Translation, Variant, mentioned_words,
};

/// What a kernel keeps for the passes that know more of its launches.
#[derive(Debug)]
pub(crate) struct Prepared {
    pub(super) function: Function,
    /// Each access to a buffer has the position of its map here.
    pub(super) map_numbers: FxHashMap<Id, usize>,
    pub levers: Option<Levers>,
    /// A kernel that is fused already has none.
    pub needs: Option<Needs>,
}

/// What a kernel asks of a fused one.
#[derive(Debug)]
pub(crate) struct Needs {
    /// Only threads that meet its `may` have to run.
    pub active: AccessMap,
    pub is_block_form: bool,
    /// It has no shared array, and its blocks all pass the same barriers, so they can share those.
    pub is_straight: bool,
    pub has_reductions: bool,
    pub has_warp_operations: bool,
    pub has_atomics: bool,
    /// No thread that reaches one may be left out, or run again.
    pub has_side_effects: bool,
    /// These are the positions that its code uses.
    pub positions: Vec<Position>,
    /// These are the integers and `bool`s that its maps mention, by their positions in the ABI.
    pub mapped_words: Vec<usize>,
    /// The host also makes the loads that the passes drop, so it needs the maps of the body as it is written.
    pub written_maps: Vec<AccessMap>,
    /// The host divides two launches alike if they agree in these words. Others, such as a time step's number, may differ.
    pub dividing_words: Vec<usize>,
    pub nodes: usize,
    pub inlined_code: usize,
    /// A loop or a reduction takes longer to compile than its nodes say.
    pub loops: usize,
    pub shared_bytes: usize,
    /// This leaves out what reductions and shuffles need.
    pub shared_array_bytes: usize,
    /// This counts each thread's arrays.
    pub private_bytes: usize,
}

impl Needs {
    fn of(
        function: &Function,
        maps: &[AccessMap],
        active: AccessMap,
        written_maps: Vec<AccessMap>,
    ) -> Self {
        let uses = function.use_counts();
        let positions = function.leaves().filter_map(|id| match function[id].op {
            Op::Position(position) if uses[id] > 0 => Some(position),
            _ => None,
        });
        let arrays = function.variables().map(|it| it.1);
        let arrays = arrays.filter(|it| it.space == Space::Private && it.ty.as_array().is_some());
        let (shared, mut loops) =
            (function.variables().filter(|it| it.1.space == Space::Shared), 0);
        super::ir::visit(&function.body, &mut |it| {
            let is_reduction =
                it.node().is_some_and(|id| matches!(function[id].op, Op::Reduce(..) | Op::Warp(_)));
            loops += usize::from(is_reduction || matches!(it, Statement::Loop(_)));
        });
        let mapped_words = mentioned_words(maps.iter().chain([&active]));
        let written_words = mentioned_words(&written_maps);
        let dividing_words = function.parameters.iter().enumerate().filter_map(|(word, it)| {
            let is_mentioned = mapped_words.contains(&word) || written_words.contains(&word);
            (is_mentioned || matches!(it.kind, ParameterKind::Length)).then_some(word)
        });
        Self {
            dividing_words: dividing_words.collect(),
            mapped_words,
            active,
            written_maps,
            is_block_form: function.is_block_form,
            is_straight: function
                .body
                .iter()
                .all(|it| it.is_part() || it.blocks().next().is_none())
                && function.variables().all(|it| it.1.space != Space::Shared),
            has_reductions: function.has_op(&function.body, |op| matches!(op, Op::Reduce(..))),
            has_warp_operations: function.has_op(&function.body, |op| matches!(op, Op::Warp(_))),
            has_atomics: function.has_op(&function.body, |op| matches!(op, Op::Atomic(..))),
            has_side_effects: function.has_op(&function.body, Op::has_side_effect),
            positions: positions.collect(),
            nodes: super::ir::nodes(&function.body).len(),
            inlined_code: cost::inlined_code(function),
            loops,
            shared_array_bytes: shared.map(|it| it.1.ty.bytes()).sum(),
            shared_bytes: limits::shared_bytes(function),
            private_bytes: arrays.map(|it| it.ty.bytes()).sum(),
        }
    }
}

/// Gives the kernel its code for GPUs.
///
/// # Safety
///
/// The builder's parameters and block must be those of `function`, which must come from a function
/// that the macro accepted.
pub unsafe fn define(mut builder: KernelBuilder, function: syntax::Function) -> Kernel {
    let abi = Abi::new(&builder.parameters, true);
    let translation = lower(&function, &abi).map(|mut function| {
        let _span = span(&builder).entered();
        let written_maps = access::host_maps(&function);
        passes::prepare(&mut function);
        let Maps { maps, numbers, active } = access::maps(&function);
        let needs = Needs::of(&function, &maps, active, written_maps);
        let is_of_grid = |it: &_| matches!(it, Position::ThreadInGrid(_) | Position::ThreadsInGrid);
        Translation {
            ignores_blocks: needs.positions.iter().all(is_of_grid),
            checks: LaunchChecks::new(&abi, &maps).map(Arc::new),
            uses: Some(Arc::new(RecentUses::new(&maps))),
            covers: Cover::all(&abi, &maps).into(),
            maps: maps.into(),
            ..keep(function, numbers, Some(needs))
        }
    });
    let translation = translation
        .unwrap_or_else(|refusal| Translation { refusal: Some(refusal), ..<_>::default() });
    builder.translation = Some(translation);
    let tall_variants = [1, 2].map(|axis| {
        let copy = builder.without_code();
        Variant::new(Box::new(move || finish(copy, &Assumptions::default(), axis)))
    });
    builder.translation.as_mut().expect("it was set above").tall_variants =
        Some(Arc::new(tall_variants));
    finish(builder, &Assumptions::default(), 0)
}

/// Makes the parameters at these positions the results of reductions.
///
/// # Safety
///
/// They must be `Out` slices. `finish` must give a `#[kernel]` that takes a slice to read for each, with the
/// same elements, and then an `Out` slice for each.
pub unsafe fn reducing(
    mut builder: KernelBuilder,
    positions: &[usize],
    finish: fn() -> &'static Kernel,
) -> KernelBuilder {
    let access = |&position: &usize| {
        builder.parameters[..position].iter().filter(|it| it.mode.is_some()).count()
    };
    let results = positions.iter().map(access).collect();
    builder.reductions = Some(Box::new(Reductions { results, finish }));
    builder
}

fn keep(
    function: Function,
    map_numbers: FxHashMap<Id, usize>,
    needs: Option<Needs>,
) -> Translation {
    let (sites, effort) = (function.sites.clone(), Some(cost::effort(&function)));
    let prepared = Prepared { levers: Levers::of(&function), function, map_numbers, needs };
    Translation { sites, effort, ir: Some(Arc::new(prepared)), ..Translation::default() }
}

/// Gives the builder code for a grid whose x and `swapped_axis` have changed places.
fn finish(mut builder: KernelBuilder, assumptions: &Assumptions, swapped_axis: usize) -> Kernel {
    let code = builder.prepared().map(|prepared| {
        let (mut function, _span) = (prepared.function.clone(), span(&builder).entered());
        passes::finish(&mut function, assumptions, swapped_axis);
        (emit(&function), function.has_op(&function.body, |op| op == Op::Poll))
    });
    let (code, polls) = code.unzip();
    let translation = builder.translation.get_or_insert_default();
    (translation.swapped_axis, translation.polls) = (swapped_axis, polls == Some(true));
    match code {
        Some(Ok((cuda, level_zero))) => {
            (builder.cuda, builder.level_zero) = (Some(cuda), Some(level_zero))
        }
        Some(Err(refusal)) => translation.refusal = Some(refusal),
        None => {}
    }
    builder.build()
}

/// Variants are compiled side by side, and this tells their passes apart.
fn span(builder: &KernelBuilder) -> tracing::Span {
    let variant = builder.translation.as_ref().and_then(|it| it.specialisation.as_ref());
    tracing::trace_span!(target: "kernweave::compile", "translate", kernel = &*builder.name, variant = variant.map(tracing::field::display))
}

impl Kernel {
    /// Only a `#[kernel]` that is not fused has these.
    pub(crate) fn needs(&self) -> Option<&Needs> {
        self.0.prepared()?.needs.as_ref()
    }
}

impl KernelBuilder {
    pub(crate) fn prepared(&self) -> Option<&Prepared> {
        self.translation.as_ref()?.ir.as_ref()?.downcast_ref()
    }

    fn without_code(&self) -> Self {
        Self {
            parameters: self.parameters.clone(),
            block: self.block,
            is_unfused: self.is_unfused,
            host: self.host.clone(),
            translation: self.translation.clone(),
            ..Kernel::builder(self.name.clone())
        }
    }
}

impl Recipe {
    /// Makes the fused kernel. Only the groups for which the recipe was made may be given it.
    pub(crate) fn compile(self: &Arc<Self>) -> Kernel {
        let mut builder = Kernel::builder(self.to_string());
        let (function, parameters) = span(&builder).in_scope(|| passes::fuse(self));
        // The optimiser has counted that block's shared memory for its own device.
        let refusal = limits::check(&function).err().filter(|_| !self.is_exact());
        let translation = keep(function, FxHashMap::default(), None);
        builder.parameters = parameters;
        builder.translation =
            Some(Translation { recipe: Some(self.clone()), refusal, ..translation });
        finish(builder, &Assumptions::default(), 0)
    }
}

impl Specialisation {
    /// Makes a kernel with the generic one's parameters, results and failures. It lacks the checks that the
    /// assumptions prove, so only launches that meet them may be given it.
    pub(crate) fn compile(&self) -> Kernel {
        let mut builder = self.generic.0.without_code();
        let translation = builder.translation.get_or_insert_default();
        translation.specialisation = Some(self.clone());
        let swapped_axis = translation.swapped_axis;
        finish(builder, &self.assumptions, swapped_axis)
    }
}
