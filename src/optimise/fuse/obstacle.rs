//! What keeps tasks from becoming one kernel, in words that say what would change that.

use rustc_hash::FxHashMap;

use super::MAX_RECIPES;
use crate::__kernel::stencil::Untraced;
use crate::graph::tiling::MAX_DISTANCE;
use crate::graph::{Graph, Kernel, Operation};

/// An access of a task, by the numbers of both.
pub(super) type Argument = (u32, usize);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Obstacle {
    /// It is a host task, a library task, a loop or a branch, which needs no explaining.
    Call,
    Foreign,
    Marked,
    SideEffect,
    Table,
    FurtherMemory,
    Tall,
    Transfer,
    NoNeighbour,
    TooManyKernels,
    /// Two threads may use one element through these, and one of them writes it.
    Crossing([Argument; 2]),
    /// Nothing says which element a thread reaches through the first.
    UnknownIndex([Argument; 2]),
    BlockLevel(Argument),
    Shapes,
    /// Each block would have to run this task of one block or one thread.
    TooLongToRepeat(u32),
    /// They would end so many microseconds later.
    Slower(f32),
    TooLarge,
    /// The small tasks from this one on take so many microseconds in one block, and so many as launches.
    NotInOneBlock(Option<[f32; 2]>),
    NoStage(Unfit),
    /// It is in a tiled kernel, which needs no explaining.
    Tiled,
    NotTiled(Untiled),
}

/// What keeps a task out of a tiled kernel, or ends one before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Untiled {
    Untraced(Untraced),
    LongLoop,
    OffGrid,
    OutOfOrder,
    /// These two read memory that the run writes: far from the thread's cell, and for a check or a loop.
    Unbounded(Argument),
    Critical(Argument),
    /// This memory is written away from the threads' cells, and used again.
    Output(Argument),
    NoGain,
    /// A field could not come back from its twin. Any task that cuts the run short is here.
    Alone(Option<u32>),
    TooManyKinds,
}

/// What keeps a group out of one block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unfit {
    /// Its threads would take so many microseconds there, if they run in so many passes.
    TooLong(f32, usize),
    UnknownLength,
    PartialWarps,
    TooLarge,
    TooMuchCode,
}

/// A task, the one before it whose kernel it does not join if there is such, and why.
pub(super) type Boundary = (u32, Option<u32>, Obstacle);

/// Gives a sentence for each kind of boundary. It counts the others of that kind.
pub(super) fn describe(graph: &Graph, boundaries: &[Boundary]) -> Vec<String> {
    let name = |task: u32| {
        let task = &graph.tasks[task as usize];
        format!("`{}`", graph.own_name(task.operation, 0).escape_debug())
    };
    let (mut sentences, mut places) = (Vec::new(), FxHashMap::default());
    for &(task, earlier, obstacle) in boundaries {
        let is_kernel = matches!(graph.tasks[task as usize].operation, Operation::Kernel(_));
        let reason = match earlier {
            Some(earlier) if combines_shares_of(graph, task, earlier) => Some(
                "it combines the shares of a reduction, once all blocks have stored theirs".into(),
            ),
            _ => obstacle.reason(graph, &name),
        };
        let is_part = matches!(obstacle, Obstacle::NotInOneBlock(_) | Obstacle::NotTiled(_));
        let alone = match obstacle {
            Obstacle::NotInOneBlock(_) => "and the small tasks after it do not share one block",
            Obstacle::NotTiled(Untiled::NoGain | Untiled::Alone(_)) => {
                "and the stencils after it are not tiled"
            }
            Obstacle::NotTiled(_) => "is not tiled with the tasks before it",
            Obstacle::NoStage(_) => "shares no block with its neighbours",
            _ => "has a kernel of its own",
        };
        let Some(reason) = reason.filter(|_| is_kernel || is_part || earlier.is_some()) else {
            continue;
        };
        let place =
            *places.entry((name(task), earlier.map(name), reason)).or_insert_with_key(|key| {
                let verb = earlier.map_or(alone.to_owned(), |earlier| {
                    format!("does not join the kernel of #{earlier} {}", name(earlier))
                });
                sentences.push((format!("#{task} {} {verb}: {}", key.0, key.2), 0));
                sentences.len() - 1
            });
        sentences[place].1 += 1;
    }
    let count = |(sentence, count)| match count {
        1 => sentence,
        count => format!("{sentence} ({count} tasks are like this)"),
    };
    sentences.into_iter().map(count).collect()
}

/// A reduction's further tasks follow its own at once.
fn combines_shares_of(graph: &Graph, task: u32, earlier: u32) -> bool {
    let kernel = |task: u32| graph.kernel_of(&graph.tasks[task as usize]);
    let mut before = (task.saturating_sub(2)..task).filter(|&it| it <= earlier);
    before.any(|it| {
        let finish = kernel(it).and_then(|it| Some((it.0.reductions.as_ref()?.finish)().id()));
        finish.is_some() && finish == kernel(task).map(Kernel::id)
    })
}

impl Obstacle {
    fn reason(self, graph: &Graph, name: &dyn Fn(u32) -> String) -> Option<String> {
        let argument = |(task, access): Argument| {
            let parameter = graph.argument_name(&graph.tasks[task as usize], access);
            format!("`{}` of {}", parameter.escape_debug(), name(task))
        };
        Some(match self {
            Self::Call | Self::Tiled => return None,
            Self::NotTiled(Untiled::Untraced(Untraced::Fails)) => "one of its checks is sure to fail".into(),
            Self::NotTiled(Untiled::Untraced(Untraced::Unsupported)) => "it uses a thread's place in its block, or an atomic's result".into(),
            Self::NotTiled(Untiled::Untraced(Untraced::TooIrregular)) => "its threads go too many different ways".into(),
            Self::NotTiled(Untiled::LongLoop) => "it has a loop that may take over 32 iterations, which halos would repeat".into(),
            Self::NotTiled(Untiled::OffGrid) => "its threads do not each stand for a cell of one grid; store at the thread's row and column".into(),
            Self::NotTiled(Untiled::OutOfOrder) => "a thread stores several cells, and reads one of them too early; give each a kernel".into(),
            Self::NotTiled(Untiled::Unbounded(access)) => format!(
                "{} is also written, and is not known to be read within {MAX_DISTANCE} cells of the thread's own; index it by the thread's row and column and fixed distances, not by memory or a `Param`",
                argument(access)
            ),
            Self::NotTiled(Untiled::Critical(access)) => format!(
                "{} is also written, and a loop's end or a check depends on its values, as for an index, an integer's divisor or a `clamp`'s bounds",
                argument(access)
            ),
            Self::NotTiled(Untiled::Output(access)) => format!("{} is written elsewhere than at a thread's own cell, and used again", argument(access)),
            Self::NotTiled(Untiled::NoGain) => "tiles would not fit a block, or their halos would cost more than they save".into(),
            Self::NotTiled(Untiled::Alone(next)) => format!(
                "they overwrite a field that they read, which takes two tiled launches; {}, or end in another buffer",
                next.map_or("record more steps together".into(), |it| format!("put more steps before {}, which tiles do not span", name(it)))
            ),
            Self::NotTiled(Untiled::TooManyKinds) => "the graph has too many different stencils".into(),
            Self::Foreign => "only the accesses of a `#[kernel]` are known".into(),
            Self::Marked => "it is marked `unfused`".into(),
            Self::SideEffect => "it prints, which a fused kernel could repeat or leave out".into(),
            Self::Table => "it takes a table of slices; pass each slice by itself".into(),
            Self::FurtherMemory => "it declares memory with `.reads` or `.writes`".into(),
            Self::Tall => "it has more than 65,535 blocks along y or z".into(),
            Self::Transfer => {
                "a fill or a copy must be of device memory, with gaps only between rows, in elements of up to 64 bytes".into()
            }
            Self::NoNeighbour => "no task right before or after it is free to join it".into(),
            Self::TooManyKernels => {
                format!("a graph gets {MAX_RECIPES} fused kernels at most, and others save more launches")
            }
            Self::Crossing([first, second]) => format!(
                "{} and {} meet at an element in two different threads; each thread would have to keep to its own",
                argument(first),
                argument(second)
            ),
            Self::UnknownIndex([unknown, other]) => format!(
                "{} is the memory of {}, and it is not known which thread reaches which element; index it by the thread's position in the grid",
                argument(unknown),
                argument(other)
            ),
            Self::BlockLevel(read) => {
                format!("{} is read by a block's own code; read it within a closure", argument(read))
            }
            Self::Shapes => "the threads of neither launch can run those of the other; launch both with one shape".into(),
            Self::TooLongToRepeat(task) => {
                format!("each block would have to run {} again for its result, which takes longer than a launch", name(task))
            }
            Self::NotInOneBlock(Some([within, alone])) => format!(
                "they would take about {within:.1} µs in turn, and gain too little over {alone:.1} µs as launches; a `.cost()` corrects that estimate"
            ),
            Self::NotInOneBlock(None) => "loops with data-dependent trip counts that can overlap would run in turn".into(),
            Self::NoStage(Unfit::TooLong(time, 1)) => {
                format!("its kernel would take about {time:.1} µs on one multiprocessor, which saves nothing; launch no more threads than it needs")
            }
            Self::NoStage(Unfit::TooLong(time, passes)) => {
                format!("its blocks would take {passes} turns there, and about {time:.1} µs; give it fewer and fuller blocks")
            }
            Self::NoStage(Unfit::UnknownLength) => {
                "a loop's length is not known, so it must have few threads and no atomics".into()
            }
            Self::NoStage(Unfit::PartialWarps) => "a block with a reduction or a warp operation must be a multiple of 32 threads".into(),
            Self::NoStage(Unfit::TooLarge) => "its kernel has too many tasks, too large a block or too large arrays".into(),
            Self::NoStage(Unfit::TooMuchCode) => "the graph's other small parts save more launches for their code".into(),
            Self::Slower(delay) if delay > 1000.0 => {
                "work that can overlap would run in turn, and a loop's length is not known; a `.cost()` can give it".into()
            }
            Self::Slower(delay) => format!(
                "work that can overlap would run in turn, and end about {delay:.0} µs later; a `.cost()` corrects that estimate"
            ),
            Self::TooLarge => "one kernel would have too much code, too many arguments, too large arrays or too much scratch".into(),
        })
    }
}
