//! The ways in which a graph can be fused.

use std::fmt;
use std::str::FromStr;

use super::facts::Role;
use crate::error::{Error, Result};
use crate::optimise::TileDepth;

/// Compiling a fused kernel takes as long as some 100,000 launches, so a small gain is left alone.
pub(super) const MIN_LAUNCHES_SAVED: usize = 12;

/// Which tasks become one kernel, and which kernels share a launch. It changes no result. The first is done
/// on CUDA and Level Zero, and the second on CUDA GPUs of compute capability 7.0 or later.
///
/// Besides [`OFF`](Self::OFF) and [`AUTO`](Self::AUTO) there are the [`candidates`](Self::candidates)
/// among which [`Executable::tune`](crate::Executable::tune) chooses. `Display` gives the name that
/// `parse` and the environment variable `KERNWEAVE_FUSION` take.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fusion {
    name: &'static str,
    /// `#[kernel]`s are fused this far first.
    pub(crate) depth: Depth,
    /// This is how launches are shared.
    pub(super) rule: Rule,
}

/// How far kernels are made into one. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Depth {
    None,
    Vertical,
    OneBlock,
    Tiled(TileDepth),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Rule {
    Off,
    Auto,
    Fixed(Strategy),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Strategy {
    pub stages: Stages,
    /// A persistent kernel has at most this many blocks.
    pub cluster: u32,
    /// The tasks of one level that are in no persistent kernel are fused horizontally.
    pub horizontal: bool,
    /// No parallelism is given up, however long the kernels really take.
    pub is_cautious: bool,
}

/// What the stages of a persistent kernel are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stages {
    None,
    /// Each stage is one task of a chain that no other edge enters or leaves.
    Chains,
    /// Each stage is a whole level of the graph.
    Bands,
}

impl Strategy {
    /// The cost model chooses among these.
    pub const CAUTIOUS: [Self; 4] = [
        Self::cautious(Stages::None, 1),
        Self::cautious(Stages::Chains, 1),
        Self::cautious(Stages::Bands, 1),
        Self::cautious(Stages::Bands, 8),
    ];

    const fn bold(stages: Stages, cluster: u32, horizontal: bool) -> Self {
        Self { stages, cluster, horizontal, is_cautious: false }
    }

    const fn cautious(stages: Stages, cluster: u32) -> Self {
        Self { is_cautious: true, ..Self::bold(stages, cluster, true) }
    }
}

impl Fusion {
    /// Each task has a launch of its own.
    pub const OFF: Self = Self { name: "off", depth: Depth::None, rule: Rule::Off };

    /// A cost model decides. It fuses only what gives up no parallelism, and only for a clear gain.
    pub const AUTO: Self =
        Self { name: "auto", depth: Depth::Tiled(TileDepth::Estimated), rule: Rule::Auto };

    pub(crate) const LAUNCHES: Self = Self { name: "launches", depth: Depth::None, ..Self::AUTO };
    pub(crate) const VERTICAL: Self =
        Self { name: "vertical", depth: Depth::Vertical, ..Self::AUTO };

    const ALL: [Self; 16] = [
        Self::OFF,
        Self::AUTO,
        Self::LAUNCHES,
        Self::VERTICAL,
        Self { name: "kernels", depth: Self::AUTO.depth, ..Self::OFF },
        Self { name: "untiled", depth: Depth::OneBlock, ..Self::AUTO },
        Self { name: "shallow-tiles", depth: Depth::Tiled(TileDepth::Shallow), ..Self::AUTO },
        Self { name: "deep-tiles", depth: Depth::Tiled(TileDepth::Deep), ..Self::AUTO },
        Self::fixed("levels", Stages::None, 1, true),
        Self::fixed("chains", Stages::Chains, 1, false),
        Self::fixed("chains-and-levels", Stages::Chains, 1, true),
        Self::fixed("chains-8", Stages::Chains, 8, true),
        Self::fixed("chains-16", Stages::Chains, 16, true),
        Self::fixed("bands", Stages::Bands, 1, true),
        Self::fixed("bands-8", Stages::Bands, 8, true),
        Self::fixed("bands-16", Stages::Bands, 16, true),
    ];

    const fn fixed(name: &'static str, stages: Stages, cluster: u32, levels: bool) -> Self {
        Self {
            name,
            depth: Depth::None,
            rule: Rule::Fixed(Strategy::bold(stages, cluster, levels)),
        }
    }

    /// `OFF`, `AUTO`, parts of that alone, and then ways that share all the launches that they safely can,
    /// even at a loss. Later releases may add to them.
    pub fn candidates() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter()
    }

    /// An error is about `option`.
    pub(crate) fn named(name: &str, option: &'static str) -> Result<Self> {
        Self::candidates().find(|it| it.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let names = Vec::from_iter(Self::candidates().map(|fusion| format!("`{fusion}`")));
            let problem = format!("must be one of {}, not {name:?}", names.join(", "));
            Error::InvalidOption { option, problem }
        })
    }

    /// Gives a candidate for each way to make one kernel of several.
    pub(crate) fn depths() -> impl Iterator<Item = Self> {
        Self::candidates().filter(|it| it.rule == Rule::Auto)
    }

    /// A smaller batch is not looked at.
    pub(super) fn min_tasks(self, role: Role) -> usize {
        match (self.rule, role) {
            (Rule::Off, _) => usize::MAX,
            (_, Role::Body) => 1,
            (Rule::Auto, Role::Whole) => MIN_LAUNCHES_SAVED + 1,
            (Rule::Fixed(_), Role::Whole) => 2,
        }
    }
}

impl FromStr for Fusion {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::named(name, "fusion")
    }
}

impl fmt::Display for Fusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for Fusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fusion").field(&self.name).finish()
    }
}
