//! What the graph-to-graph passes remember of an executable from one recording to the next.

use std::sync::Arc;

use super::history::{LONGEST_BACKOFF, SHORTEST_BACKOFF};
use crate::backend::Compiling;
use crate::error::Result;
use crate::graph::Graph;
use crate::optimise::Profile;
use crate::plan::{Depth, Fusion};
use crate::runtime::bind::Wanted;
use crate::runtime::engine::{Engine, FusedForm};

/// So many fused runs repay the search for a graph's fused form.
const RUNS_PER_SEARCH: u64 = 12;
/// With more searches unrepaid, the executable runs unfused for a while.
const MAX_DEBT: u64 = 16 * RUNS_PER_SEARCH;
/// After so many searches that have each found other exact kernels, an executable is only fused vertically, until it is tuned.
const MAX_EXACT_SEARCHES: u64 = 3;

/// Times are counted in runs.
#[derive(Clone)]
pub(super) struct Optimiser {
    profile: Profile,
    form: Option<Arc<FusedForm>>,
    /// The scratch of that form does not fit.
    lacks_memory: bool,
    /// The twins of a tiled form have not fitted, so the executable gets none.
    lacks_twins: bool,
    /// The graph waits for these kernels, and runs with others meanwhile.
    pub missing: Vec<Wanted>,
    /// The searches so far will have been repaid by then.
    repaid_at: u64,
    /// The graph is left unfused until then.
    pub paused_until: Option<u64>,
    pause: u64,
    searches: u64,
}

impl Default for Optimiser {
    fn default() -> Self {
        let (form, lacks_memory, missing, repaid_at, paused_until) = <_>::default();
        Self {
            profile: Profile::of_executable(),
            form,
            lacks_memory,
            missing,
            repaid_at,
            paused_until,
            pause: SHORTEST_BACKOFF,
            searches: 0,
            lacks_twins: false,
        }
    }
}

impl Optimiser {
    /// Makes the next form one that needs less scratch than the last.
    pub fn note_lack_of_memory(&mut self) {
        self.lacks_memory = true;
        self.lacks_twins |= self.form.take_if(|it| it.rewrite.is_tiled()).is_some();
    }

    /// `previous` is what became of the recording before, which has had so many `runs`.
    #[inline]
    pub fn run(
        &mut self,
        (engine, fusion): (&Engine, Option<Fusion>),
        graph: &mut Graph,
        (previous, runs): (Option<&Graph>, u64),
        compiling: Compiling,
    ) -> Result<()> {
        self.missing.clear();
        self.paused_until =
            self.paused_until.filter(|&until| runs < until && compiling == Compiling::Later);
        let depth = engine.depth(graph, fusion);
        if compiling == Compiling::Now {
            self.searches = 0;
        }
        if depth > Depth::None {
            self.fuse((engine, depth), graph, runs, compiling)?;
        }
        self.missing.extend(engine.specialise(graph, previous, &mut self.profile, compiling)?);
        Ok(())
    }

    fn fuse(
        &mut self,
        (engine, depth): (&Engine, Depth),
        graph: &mut Graph,
        runs: u64,
        compiling: Compiling,
    ) -> Result<()> {
        // A tiled kernel, or one of one block, is compiled for its sizes, so sizes that keep changing would seldom find theirs.
        let depth = if self.searches < MAX_EXACT_SEARCHES { depth } else { Depth::Vertical };
        let depth = if self.lacks_twins { depth.min(Depth::OneBlock) } else { depth };
        let suits = |it: &Arc<FusedForm>| it.depth == depth || compiling == Compiling::Later;
        let form = self.form.clone().filter(|it| self.paused_until.is_none() && suits(it));
        let mut found = form.and_then(|form| form.rewrite.instantiate(graph).map(|it| (form, it)));
        if found.is_none() && self.paused_until.is_none() {
            self.repaid_at = self.repaid_at.max(runs) + RUNS_PER_SEARCH;
            if self.repaid_at - runs <= MAX_DEBT || compiling == Compiling::Now {
                (found, self.lacks_memory) = (Some(engine.find_form(graph, depth)?), false);
                let [old, new] = [self.form.as_ref(), found.as_ref().map(|it| &it.0)]
                    .map(|it| it.map(|it| &it.rewrite));
                let is_new = new.is_some_and(|new| {
                    new.is_exact() && old.is_none_or(|old| old.recipes != new.recipes)
                });
                self.searches += u64::from(is_new);
            } else {
                self.pause = (2 * self.pause).min(LONGEST_BACKOFF);
                (self.paused_until, self.repaid_at) = (Some(runs + self.pause), runs);
            }
        }
        let reason = match found {
            Some(_) if self.lacks_memory => "their scratch would not fit in memory",
            Some((form, instance)) => {
                self.missing = engine.fuse(graph, (&form, instance), compiling);
                if graph.origin.is_none() && self.missing.is_empty() && form.rewrite.is_exact() {
                    // The driver has refused a kernel, and may take the smaller ones.
                    (self.form, self.searches) = (None, MAX_EXACT_SEARCHES);
                    return self.fuse((engine, depth), graph, runs, compiling);
                }
                if self.lacks_twins {
                    let others = graph.obstacles.iter().flat_map(|it| it.iter().cloned());
                    graph.obstacles = Some(
                        others
                            .chain([
                                "no stencils are tiled: their twins would not fit in memory".into()
                            ])
                            .collect(),
                    );
                }
                self.form = Some(form);
                return Ok(());
            }
            None => "the sizes or ranges of the tasks keep changing",
        };
        graph.obstacles = Some([format!("no kernels are fused: {reason}")].into());
        Ok(())
    }
}
