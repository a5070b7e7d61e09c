//! What the compiler has made of a `#[kernel]`, beside its code.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, LazyLock};

use crate::graph::{
    AccessMap, Cover, Effort, Geometry, Kernel, LaunchChecks, RecentUses, Recipe, Specialisation,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Translation {
    /// Only the compiler looks inside. This and `effort` are `None` if it has refused the kernel.
    pub ir: Option<Arc<dyn Any + Send + Sync>>,
    /// The code reports a failure at `sites[k]` as `k + 1`. A fused kernel adds their number for each
    /// member before the one that has failed.
    pub sites: Vec<Site>,
    pub maps: Arc<[AccessMap]>,
    pub covers: Arc<[Cover]>,
    pub checks: Option<Arc<LaunchChecks>>,
    pub uses: Option<Arc<RecentUses>>,
    /// It is set for a variant, which only `optimise` gives to tasks.
    pub specialisation: Option<Specialisation>,
    /// A fused kernel has one, and no maps.
    pub recipe: Option<Arc<Recipe>>,
    pub effort: Option<Effort>,
    /// Its threads cannot tell which block they are in.
    pub ignores_blocks: bool,
    /// It has a loop with a data-dependent trip count, which looks at the report.
    pub polls: bool,
    /// Why there is no code. No device takes the kernel then, so that none differs from the others.
    pub refusal: Option<String>,
    /// The code finds this axis of the grid in the place of x, and x in its place.
    pub swapped_axis: usize,
    /// The same kernel with y swapped, and with z, for grids that are too tall for a device.
    pub tall_variants: Option<Arc<[Variant; 2]>>,
}

pub(crate) type Variant = LazyLock<Kernel, Box<dyn FnOnce() -> Kernel + Send>>;

impl Kernel {
    /// What the kernel's body sees of a task with this geometry.
    #[inline]
    pub(crate) fn geometry_within(&self, geometry: Geometry) -> Geometry {
        geometry.swapped(self.0.translation.as_ref().map_or(0, |it| it.swapped_axis))
    }
}

/// Where a kernel can fail. It reads the same on every back end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// Such as "the index is out of range in `x[i + 1]`".
    pub problem: &'static str,
    /// This and `line` say where it was written.
    pub file: &'static str,
    /// Lines count from 1.
    pub line: u32,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, at {}:{}", self.problem, self.file, self.line)
    }
}
