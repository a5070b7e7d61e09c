//! Counts what a launch does for each cell, whatever the shape of its tiles.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use super::draft::{Draft, Field, Kind, hull};
use crate::graph::Cells;
use crate::graph::tiling::{CellRoute, Exchange, tile_stages};

/// Near an edge, a statement tests its cell and the kernel's own conditions with about so many instructions.
const EDGE_INSTRUCTIONS: f64 = 6.0;
/// A load from the cache takes as long as so many instructions that depend on one another.
const INPUT_INSTRUCTIONS: f64 = 15.0;

/// All of it is over the whole launch, unless it is said to be of the code.
#[derive(Default)]
pub(super) struct Work {
    pub instructions: f64,
    /// These are spent once for a strip, on statements that few strips have.
    pub tests: f64,
    /// These count words of shared memory or of the cache: for each cell, and for each strip.
    pub words: [f64; 2],
    /// A cell that takes part in each statement waits for so many instructions.
    pub path: f64,
    pub stages: f64,
    /// The code has so many instructions for each cell of a strip, and so many stages.
    pub code: f64,
    pub code_stages: usize,
    /// No stage exchanges more arrays of each kind.
    pub slots: FxHashMap<Kind, usize>,
    pub exchanges: Vec<Exchange>,
}

impl Draft<'_> {
    pub fn share(&self, cells: &Cells) -> f64 {
        cells.count() as f64 / self.grid.cells().count() as f64
    }

    pub fn work(&self, is_interior: bool) -> Work {
        let within = &if is_interior { self.interior.clone() } else { self.grid.cells() };
        let (mut work, mut pieces) = (Work::default(), &self.pieces[..]);
        for repetition in &self.repeats {
            let times = repetition.times as f64;
            let statements =
                repetition.steps.iter().flat_map(|it| &it.0.stencil).flat_map(|it| &it.statements);
            for (statement, (piece, _)) in
                statements.clone().zip(pieces).filter(|it| it.0.cells.meets(within))
            {
                let count = |is_counted: fn(&CellRoute) -> bool| {
                    statement.routes.iter().filter(|it| is_counted(it)).count() as f64
                };
                let (direct, all) = (
                    count(|it| matches!(it, CellRoute::Input | CellRoute::Output)),
                    count(|it| *it != CellRoute::Nowhere),
                );
                let at_edge = if is_interior { 0.0 } else { EDGE_INSTRUCTIONS };
                let (own, share) = (
                    f64::from(piece.slice.instructions) + 2.0 * direct + 0.5 * all + at_edge,
                    self.share(&statement.cells),
                );
                work.instructions += times * own * share;
                work.tests += times * EDGE_INSTRUCTIONS * (1.0 - share);
                work.words[0] += times * 1.5 * direct * share;
                work.path += times * (own + INPUT_INSTRUCTIONS * direct.min(1.0));
                work.code += own + piece.slice.inlined_code as f64;
            }
            pieces = &pieces[statements.count() * repetition.times..];
            for stage in tile_stages(&repetition.steps, &self.grid, within)
                .into_iter()
                .filter(|it| !it.exchanges.is_empty())
            {
                for exchange in &stage.exchanges {
                    let loads = stage
                        .statements
                        .iter()
                        .flat_map(|it| it.1.arrays())
                        .filter(|it| it.0 == exchange.array)
                        .count() as i64;
                    let spans = exchange.reach.map(|[before, after]| before + after);
                    let columns =
                        (spans[..self.grid.axes - 1].iter().map(|it| it + 1).product::<i64>() - 1)
                            .min(loads) as f64;
                    let words = times * self.arrays[exchange.array].words() as f64;
                    let kind = self.arrays[exchange.array].kind;
                    let (count, slots) = (
                        stage
                            .exchanges
                            .iter()
                            .filter(|it| self.arrays[it.array].kind == kind)
                            .count(),
                        work.slots.entry(kind).or_default(),
                    );
                    *slots = count.max(*slots);
                    work.words[0] += words
                        * if exchange.ends(self.grid.axes).is_some() { 0.0 } else { 1.0 + columns };
                    work.words[1] += words * 2.0 * spans[self.grid.axes - 1] as f64;
                    work.code += 1.0 + columns;
                }
                work.stages += times;
                work.code_stages += 1;
                work.exchanges.extend(stage.exchanges);
            }
        }
        work
    }

    /// What the launch overwrites first, the next one is likely to as well.
    fn is_likely_stored(&self, field: &Field) -> bool {
        let is_last = self.tasks.end == self.run.first_task + self.run.tasks.len();
        !field.is_dead && (is_last || self.share(&field.unread()) < 0.5)
    }

    /// Gives the most words of one cell that are needed at once.
    pub fn live_words(&self) -> i64 {
        let (mut is_live, whole) = (
            Vec::from_iter(self.fields.iter().map(|it| self.is_likely_stored(it))),
            self.grid.cells(),
        );
        let live = self.pieces.iter().rev().map(|(piece, fields)| {
            for (used, field) in piece
                .uses
                .iter()
                .zip(fields)
                .rev()
                .filter_map(|(used, field)| Some((used, (*field)?)))
            {
                let is_replaced = used.field.as_ref().is_some_and(|it| it.overwritten == whole);
                is_live[field] = !used.writes || (is_live[field] && !is_replaced);
            }
            let live = self.fields.iter().zip(&is_live).filter(|it| *it.1).map(|it| it.0.array);
            FxHashSet::from_iter(live).into_iter().map(|it| self.arrays[it].words()).sum()
        });
        live.max().unwrap_or(0)
    }

    /// Gives the bytes of a cell that are loaded, and those that are stored.
    pub fn traffic(&self, context: &Context<'_>) -> [f64; 2] {
        let bytes = |area: usize| context.areas.all[area].element_size as f64;
        let direct = self.direct.iter().map(|&it| {
            let range = &context.areas.all[it].range;
            bytes(it)
                * ((range.end - range.start) as f64 / self.grid.cells().count() as f64).min(16.0)
        });
        let loaded = self.fields.iter().map(|it| {
            bytes(it.area) * it.exposed.iter().map(|it| self.share(it)).sum::<f64>().min(1.0)
        });
        let stored = self.fields.iter().filter(|it| self.is_likely_stored(it));
        [
            direct.chain(loaded).sum(),
            stored.map(|it| bytes(it.area) * self.share(&hull(&it.written))).sum(),
        ]
    }
}
