//! How several tasks become one kernel. A recipe holds no buffer, and unless it is exact no size or
//! scalar either, so one serves many groups.
//!
//! The kernel takes a pointer for each buffer that it has to reach, and then its words.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::tiling::{Stencil, Tiling};
use crate::graph::Kernel;

/// A name goes on with so many members' names at most.
const MAX_NAMES: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    pub thread_map: ThreadMap,
    /// It has threads enough to fill a GPU, which then compete for registers.
    pub is_large: bool,
    pub pointer_count: usize,
    pub word_count: usize,
    /// Only a kernel of one block has any.
    pub arrays: Vec<SharedArray>,
    pub repeats: Vec<Repetition>,
    /// A kernel of one block that is a whole loop finds its flag at this element. Its first two pointers are then
    /// those of the flag and the report, and its last word is the cap.
    pub flag: Option<(Base, usize)>,
    /// A tiled kernel has one, and its thread map has only a block.
    pub tiling: Option<Box<Tiling>>,
}

/// How steps are laid over the threads of a launch, none of which waits for another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ThreadMap {
    pub block: [u32; 3],
    /// The threads have coordinates along so many axes.
    pub axes: usize,
    /// The launch has one dimension all the same, and its threads are counted out in `rows`.
    pub is_flat: bool,
    /// These are the width and the height by which [`Placement::Flat`] counts threads.
    pub rows: Option<[Operand; 2]>,
    pub registers: Vec<Register>,
}

/// Steps that would be a launch of their own, and that a kernel of one block runs between barriers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stage {
    pub thread_map: ThreadMap,
    /// That launch has these threads.
    pub threads: [usize; 3],
    /// In the block form, so many of its blocks run side by side.
    pub workers: Option<usize>,
}

/// A range of a buffer that lives in shared memory, or one range of dead scratch after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SharedArray {
    pub len: usize,
    /// It is stored through this pointer at the end.
    pub home: Option<usize>,
    /// It is also loaded from there at the start.
    pub is_loaded: bool,
}

/// Where a buffer's elements are counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Base {
    Pointer(usize),
    Array(usize),
}

/// Steps that run so many `times`, each time for further tasks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Repetition {
    pub steps: Vec<(Step, Vec<Operand>)>,
    pub times: usize,
}

/// What one task does, short of its numbers.
///
/// Its operands are its extent, along one axis if it is flat and else along each of the launch; its own
/// launch's threads along all three, if it has a `block`; and one for each word of its kernel's ABI up to the
/// report. An address's operand counts elements from its base.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    /// In a kernel of one block, it is the first step of this.
    pub opens: Option<Box<Stage>>,
    /// In a tiled kernel this takes the place of its placement, its block, its routes and its extent.
    pub stencil: Option<Arc<Stencil>>,
    pub work: StepWork,
    pub placement: Placement,
    /// The task's own block is here if its code needs more than a thread's coordinates.
    pub block: Option<[u32; 3]>,
    /// Each of the task's accesses has a base, unless it never reaches memory.
    pub bases: Vec<Option<Base>>,
    /// Each access map has one.
    pub routes: Vec<Route>,
}

/// Where the accesses of one map go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Route {
    Memory,
    Register(usize),
    /// No thread makes them.
    Nowhere,
}

/// A fill takes an address and a value, and a copy two addresses. Each address has a map. If the `bool` holds,
/// each is followed by its strides along x and y.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum StepWork {
    Kernel(ById),
    Fill(ElementType, bool),
    Copy(ElementType, bool),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ElementType {
    /// It is that of the buffer at this position in a kernel's ABI.
    Like(ById, usize),
    /// No kernel looks at these bytes.
    Opaque(usize),
}

/// Which threads of the fused launch run which of a task's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Placement {
    /// Each runs the one with its own coordinates.
    Same,
    /// The task has one dimension, and the launch's threads count through it row by row.
    Flat,
    /// The task has one thread or one block, and all run it.
    Replicated,
}

/// Each `usize` is a position among the kernel's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    /// These are the bits of an integer or a `bool`.
    Constant(u64),
    /// It is a `usize` below 2⁶².
    Count(usize),
    Value(usize),
    /// These counts are its first value and what each iteration adds.
    Stepping([usize; 2]),
    /// The word has a value for each iteration.
    Table(usize),
}

/// A thread's copy of the one element that it has to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Register {
    /// The element is loaded from here, and stored here at the end. Dead scratch has none.
    pub home: Option<Base>,
    /// All threads have the same element, and the first stores it.
    pub is_replicated: bool,
}

/// A kernel that equals only its clones.
#[derive(Clone, Debug)]
pub(crate) struct ById(pub Kernel);

impl PartialEq for ById {
    fn eq(&self, other: &Self) -> bool {
        self.0.id() == other.0.id()
    }
}

impl Eq for ById {}

impl Hash for ById {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.id().hash(state);
    }
}

impl Kernel {
    /// A fused kernel has one, and so have its variants.
    pub(crate) fn recipe(&self) -> Option<&Recipe> {
        self.0.translation.as_ref()?.recipe.as_deref()
    }
}

impl StepWork {
    pub fn name(&self) -> &str {
        match self {
            Self::Kernel(kernel) => kernel.0.name(),
            Self::Fill(..) => "fill",
            Self::Copy(..) => "copy",
        }
    }
}

impl ThreadMap {
    /// How many of a step's operands are its extent.
    pub fn extent_axes(&self, step: &Step) -> usize {
        if step.placement == Placement::Flat { 1 } else { self.axes }
    }
}

impl Recipe {
    pub fn is_one_block(&self) -> bool {
        self.steps().next().is_some_and(|it| it.opens.is_some())
    }

    /// Whether it is compiled for the sizes of its tasks.
    pub fn is_exact(&self) -> bool {
        self.is_one_block() || self.tiling.is_some()
    }

    /// Gives a step for each task.
    pub fn unrolled(&self) -> impl Iterator<Item = &Step> {
        self.repeats.iter().flat_map(|it| (0..it.times).flat_map(|_| &it.steps)).map(|it| &it.0)
    }

    /// Each step comes once, however often it runs.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.repeats.iter().flat_map(|it| &it.steps).map(|(step, _)| step)
    }
}

/// This is the fused kernel's name, such as `scale+shift` or `start+(draw+advance)x64`.
impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut room, mut parts) = (MAX_NAMES, Vec::new());
        for Repetition { steps, times } in &self.repeats {
            let names = Vec::from_iter(steps.iter().take(room).map(|it| it.0.work.name()));
            let more = if names.len() < steps.len() { &["etc"][..] } else { &[] };
            let text = [&names, more].concat().join("+");
            parts.push(if *times > 1 && room > 0 { format!("({text})x{times}") } else { text });
            room -= names.len();
            if !more.is_empty() {
                break;
            }
        }
        let text = parts.join("+");
        match (self.flag, &self.tiling) {
            (Some(_), _) => write!(f, "repeat({text})"),
            (_, Some(_)) => write!(f, "tiled({text})"),
            _ => f.write_str(&text),
        }
    }
}
