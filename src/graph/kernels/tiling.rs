//! How a fused kernel runs stencils on overlapped tiles of a grid.
//!
//! A block holds a **window** of each field: its tile and the **halo** around that. Each thread keeps a **strip** of
//! the window's cells in registers, along the last axis, and for each of them runs the task's thread that stores
//! it. Values reach other threads through shared memory. The window's rim goes stale with each step, and the halo
//! is so wide that this never reaches the tile.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::cells::Cells;
use super::recipe::{ElementType, Operand, Step};
use super::specialisation::Assumptions;

/// No statement reads a field further from its cell, along any axis.
pub(crate) const MAX_DISTANCE: i64 = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tiling {
    pub grid: Grid,
    pub shape: TileShape,
    /// A window has so many cells before its tile and after it, along each axis.
    pub halo: [[i64; 2]; 3],
    /// A window within these cells runs a copy of the code that knows nothing of the grid's edges.
    pub interior: Option<Cells>,
    /// The C compiler is asked to leave registers for so many blocks on a multiprocessor.
    pub resident_blocks: usize,
    /// Each holds a window of one field, or of one dead field after another.
    pub arrays: Vec<ElementType>,
    pub loads: Vec<Port>,
    pub stores: Vec<Port>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Grid {
    pub axes: usize,
    pub size: [i64; 3],
    /// A window that passes an end of such an axis goes on at the other.
    pub is_periodic: [bool; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TileShape {
    pub threads: [i64; 3],
    pub strip: i64,
    /// Stages take turns at so many sets of shared arrays. With two, none waits for the readers of the last.
    pub banks: usize,
}

/// Where an array is loaded from at the start, or its tile stored to at the end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Port {
    pub array: usize,
    pub pointer: usize,
    /// A cell's element lies so far from the pointer.
    pub element: Form,
    pub cells: Cells,
    /// These are overwritten before anything reads them.
    pub except: Cells,
}

/// A linear function of three coordinates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Form {
    pub start: i64,
    pub factors: [i64; 3],
}

/// What a task does within a window.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stencil {
    /// The task's code is specialised on these, and its loops are unrolled, before its accesses are numbered.
    pub assumptions: Arc<Assumptions>,
    pub statements: Vec<Statement>,
}

/// Those stores of a task that put a thread's values in one cell, and all that they depend on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Statement {
    /// One of the task's threads runs for the first of these, and one for each that is a multiple of `steps` further.
    pub cells: Cells,
    pub steps: [i64; 3],
    /// These give that thread's position along each axis of its launch, by how many steps its cell is from the first.
    pub thread: [Form; 3],
    /// Each access to a buffer has one.
    pub routes: Vec<CellRoute>,
    /// Each comparison has its result here if that is the same for all threads, and then for those in the interior.
    pub decisions: [Vec<Option<bool>>; 2],
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CellRoute {
    /// The statement does not make this access.
    Nowhere,
    /// It is a load from memory that the kernel never writes.
    Input,
    /// It writes memory that the kernel never reads, and so only for cells of the tile.
    Output,
    Array(ArrayAccess),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ArrayAccess {
    pub array: usize,
    /// A load reaches so far from the statement's cell along each axis. A store has no pieces.
    pub distances: [Distances; 3],
    /// Only the checker needs these two: the position of one of the task's accesses, and where in that each cell of
    /// the array belongs.
    pub access: usize,
    pub element: Form,
}

/// Each piece has a range of the statement's cells along one axis, and the distance for those. They are in order.
pub(crate) type Distances = Vec<(Range<i64>, i64)>;

/// The values of some arrays that a stage's statements take from other threads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Exchange {
    pub array: usize,
    /// They reach so far before their cells and after them, along each axis.
    pub reach: [[i64; 2]; 3],
    /// Some distance depends on the cell.
    pub varies: bool,
}

/// Statements that read nothing of one another's at a distance, and so need no barrier between them.
#[derive(Default)]
pub(crate) struct TileStage<'a> {
    pub exchanges: Vec<Exchange>,
    /// Each comes with the position of its step.
    pub statements: Vec<(usize, &'a Statement)>,
}

impl Form {
    pub fn along(axis: usize) -> Self {
        Self { start: 0, factors: std::array::from_fn(|it| (it == axis).into()) }
    }

    pub fn at(&self, place: [i64; 3]) -> i64 {
        self.start + (0..3).map(|it| self.factors[it] * place[it]).sum::<i64>()
    }
}

impl Grid {
    pub fn cells(&self) -> Cells {
        Cells::of_size(self.size)
    }
}

impl TileShape {
    pub fn window(&self, axes: usize) -> [i64; 3] {
        std::array::from_fn(|it| self.threads[it] * if it + 1 == axes { self.strip } else { 1 })
    }

    pub fn thread_count(&self) -> i64 {
        self.threads.iter().product()
    }
}

impl Tiling {
    pub fn window(&self) -> [i64; 3] {
        self.shape.window(self.grid.axes)
    }

    pub fn tile(&self) -> [i64; 3] {
        std::array::from_fn(|it| self.window()[it] - self.halo[it][0] - self.halo[it][1])
    }

    pub fn blocks(&self) -> [i64; 3] {
        std::array::from_fn(|it| (self.grid.size[it] - 1) / self.tile()[it] + 1)
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |size: [i64; 3]| {
            Vec::from_iter(size[..self.grid.axes].iter().map(i64::to_string)).join("×")
        };
        let [grid, blocks, tile, window] =
            [self.grid.size, self.blocks(), self.tile(), self.window()].map(text);
        write!(
            f,
            "cuts {grid} cells into {blocks} tiles of {tile}, which are {window} with their halos"
        )
    }
}

impl Statement {
    /// Gives each array that it uses, with the distances. Those that it stores in have none.
    pub fn arrays(&self) -> impl Iterator<Item = (usize, &[Distances; 3])> {
        self.routes.iter().filter_map(|route| match route {
            CellRoute::Array(it) => Some((it.array, &it.distances)),
            _ => None,
        })
    }

    pub fn stored(&self) -> impl Iterator<Item = usize> {
        self.arrays().filter(|it| it.1[0].is_empty()).map(|it| it.0)
    }

    /// Whether it may load any of these `cells` of an array for another cell.
    fn reads_from_others(&self, array: usize, cells: &Cells, grid: &Grid) -> bool {
        let meets = |axis: usize, (own, distance): &(Range<i64>, i64)| {
            let laps = if grid.is_periodic[axis] { -1..=1 } else { 0..=0 };
            laps.map(|it| distance + it * grid.size[axis])
                .any(|it| own.start + it < cells.0[axis].end && cells.0[axis].start < own.end + it)
        };
        let mut loads =
            self.arrays().filter(|it| it.0 == array && it.1.iter().flatten().any(|it| it.1 != 0));
        loads.any(|(_, distances)| {
            (0..3).all(|axis| distances[axis].iter().any(|it| meets(axis, it)))
        })
    }

    /// Gives an exchange for each load that reaches another cell from any of those `within`.
    fn exchanges(&self, within: &Cells) -> impl Iterator<Item = Exchange> {
        self.arrays().filter_map(move |(array, distances)| {
            let ends = [0, 1, 2].map(|axis| distance_range(&distances[axis], &within.0[axis]));
            let reach = ends.map(|[least, most]| [-least.min(0), most.max(0)]);
            let varies = ends.iter().any(|[least, most]| least != most);
            (reach != [[0; 2]; 3]).then_some(Exchange { array, reach, varies })
        })
    }
}

/// Gives the pieces that meet these `cells`.
pub(crate) fn distances_within<'a>(
    distances: &'a Distances,
    cells: &'a Range<i64>,
) -> impl Iterator<Item = &'a (Range<i64>, i64)> + Clone {
    distances.iter().filter(|it| it.0.start < cells.end && cells.start < it.0.end)
}

fn distance_range(distances: &Distances, cells: &Range<i64>) -> [i64; 2] {
    let all = distances_within(distances, cells).map(|it| it.1);
    [all.clone().min(), all.max()].map(Option::unwrap_or_default)
}

impl Exchange {
    /// Gives the cells at the start of a strip and at its end that other threads read. `None` if they read all.
    pub fn ends(&self, axes: usize) -> Option<[i64; 2]> {
        let [before, after] = self.reach[axes - 1];
        (!self.varies && self.reach[..axes - 1].iter().all(|it| *it == [0; 2]))
            .then_some([after, before])
    }
}

/// Gives the cells by which the index of a neighbour can pass the ends of a shared array, once its last axis is wrapped.
pub(crate) fn padding(
    exchanges: impl Iterator<Item = Exchange>,
    axes: usize,
    window: [i64; 3],
) -> i64 {
    let furthest = |it: Exchange| {
        (0..axes - 1)
            .rfold(0, |outer, axis| outer * window[axis] + it.reach[axis][0].max(it.reach[axis][1]))
    };
    exchanges.map(furthest).max().unwrap_or(0)
}

/// Cuts the statements that have cells `within` a box into stages.
pub(crate) fn tile_stages<'a>(
    steps: &'a [(Step, Vec<Operand>)],
    grid: &Grid,
    within: &Cells,
) -> Vec<TileStage<'a>> {
    let stencils =
        steps.iter().enumerate().filter_map(|(place, it)| Some((place, it.0.stencil.as_ref()?)));
    let statements =
        stencils.flat_map(|(place, it)| it.statements.iter().map(move |it| (place, it)));
    let (mut stages, mut changed) = (vec![TileStage::default()], Vec::new());
    for (place, statement) in statements.filter(|it| it.1.cells.meets(within)) {
        if changed.iter().any(|&(array, cells)| statement.reads_from_others(array, cells, grid)) {
            changed.clear();
            stages.push(TileStage::default());
        }
        let stage = stages.last_mut().expect("there is one from the start");
        for new in statement.exchanges(within) {
            match stage.exchanges.iter_mut().find(|it| it.array == new.array) {
                Some(old) => {
                    old.reach = [0, 1, 2].map(|axis| {
                        [0, 1].map(|side| old.reach[axis][side].max(new.reach[axis][side]))
                    });
                    old.varies |= new.varies;
                }
                None => stage.exchanges.push(new),
            }
        }
        changed.extend(statement.stored().map(|it| (it, &statement.cells)));
        stage.statements.push((place, statement));
    }
    stages
}
