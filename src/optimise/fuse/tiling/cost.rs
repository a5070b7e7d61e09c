//! Estimates a launch's time with each shape of tile, and that of its tasks without tiles.

use super::draft::{Draft, hull};
use super::Context;
use crate::__kernel::MAX_PARAMETER_BYTES;
use crate::graph::Cells;
use crate::graph::tiling::{CellRoute, Exchange, TileShape, Tiling, padding, tile_stages};
use crate::optimise::work::WARP;

/// Times count a multiprocessor's cycles.
const LAUNCH: f64 = 1600.0;
/// A block waits this long for its first loads and its last stores.
const MEMORY_LATENCY: f64 = 1400.0;
/// A stage waits this long for its barrier and for shared memory.
const EXCHANGE_LATENCY: f64 = 90.0;
const INPUT_LATENCY: f64 = 60.0;
const INSTRUCTION_LATENCY: f64 = 4.0;
/// A multiprocessor gets through so many warps' instructions in a cycle, and one warp's word of shared memory.
const ISSUED: f64 = 3.0;
/// It moves so many bytes in a cycle, from memory and from the cache, and has this share of the cache.
const BANDWIDTHS: [f64; 2] = [12.0, 22.0];
const CACHE_BYTES: f64 = 250e3;
const RESIDENT_THREADS: i64 = 2048;
const REGISTERS: i64 = 64 << 10;
const RESIDENT_SHARED_BYTES: i64 = 200 << 10;
const MAX_REGISTERS: i64 = 128;
const SPARE_REGISTERS: i64 = 28;
/// A statement tests its cell and the kernel's own conditions with about so many instructions, near an edge.
const EDGE_INSTRUCTIONS: f64 = 6.0;
/// The C compiler takes about a second for so many instructions, and the passes for so many nodes.
const MAX_CODE: f64 = 7000.0;
const MAX_NODES: usize = 8000;
const MAX_BLOCKS_ACROSS: i64 = 65_535;

/// What one cell costs, over all of a launch's steps.
#[derive(Default)]
struct Work {
    instructions: f64,
    /// These are spent once for a strip, on statements that few strips have.
    tests: f64,
    /// These count words of shared memory or of the cache: for each cell, and for each strip.
    words: [f64; 2],
    latency: f64,
    stages: f64,
    code: f64,
    /// Each stage's exchanges need at most so many bytes for a cell.
    shared_bytes: i64,
    exchanges: Vec<Exchange>,
}

/// A way to tile a draft.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub time: f64,
    shape: TileShape,
    halo: [[i64; 2]; 3],
    has_interior: bool,
}

fn shapes(axes: usize) -> impl Iterator<Item = TileShape> {
    // Along x, strips of an odd length keep a warp's threads to different banks.
    let (widths, heights, depths, strips): (&[i64], &[i64], &[i64], &[i64]) = match axes {
        1 => (&[128, 256, 512, 1024], &[1], &[1], &[1, 3, 7]),
        2 => (&[16, 32, 64, 128], &[2, 4, 8, 16, 32], &[1], &[1, 2, 3, 4, 6, 8, 12, 16]),
        _ => (&[16, 32, 64], &[8, 16, 32], &[1, 2, 4], &[2, 4, 6, 8, 12, 16, 24]),
    };
    let blocks = widths.iter().flat_map(move |&x| heights.iter().flat_map(move |&y| depths.iter().map(move |&z| [x, y, z])));
    let shapes = blocks.flat_map(move |threads| strips.iter().flat_map(move |&strip| [2, 1].map(|banks| TileShape { threads, strip, banks })));
    shapes.filter(|it| it.thread_count() >= 128)
}

/// Gives the time of two things of which so many `ways` can overlap.
fn overlapped(a: f64, b: f64, ways: f64) -> f64 {
    a.max(b) + a.min(b) / ways
}

impl Draft<'_> {
    fn share(&self, cells: &Cells) -> f64 {
        cells.count() as f64 / self.grid.cells().count() as f64
    }

    fn work(&self, within: &Cells) -> Work {
        let (mut work, mut pieces) = (Work::default(), &self.pieces[..]);
        for repetition in &self.repeats {
            let times = repetition.times as f64;
            let statements = repetition.steps.iter().flat_map(|it| &it.0.stencil).flat_map(|it| &it.statements);
            for (statement, (piece, _)) in statements.clone().zip(pieces).filter(|it| it.0.cells.meets(within)) {
                let count = |is_counted: fn(&CellRoute) -> bool| statement.routes.iter().filter(|it| is_counted(it)).count() as f64;
                let (direct, all) = (count(|it| matches!(it, CellRoute::Input | CellRoute::Output)), count(|it| *it != CellRoute::Nowhere));
                let at_edge = if *within == self.interior { 0.0 } else { EDGE_INSTRUCTIONS };
                let (own, share) = (f64::from(piece.slice.instructions) + 2.0 * direct + 0.5 * all + at_edge, self.share(&statement.cells));
                work.instructions += times * own * share;
                work.tests += times * EDGE_INSTRUCTIONS * (1.0 - share);
                work.words[0] += times * 1.5 * direct * share;
                work.latency += times * (INSTRUCTION_LATENCY * own + INPUT_LATENCY * direct.min(1.0));
                work.code += own;
            }
            pieces = &pieces[statements.count() * repetition.times..];
            for stage in tile_stages(&repetition.steps, within).into_iter().filter(|it| !it.exchanges.is_empty()) {
                for exchange in &stage.exchanges {
                    let loads = stage.statements.iter().flat_map(|it| it.1.arrays()).filter(|it| it.0 == exchange.array).count() as i64;
                    let spans = exchange.reach.map(|[before, after]| before + after);
                    let columns = (spans[..self.grid.axes - 1].iter().map(|it| it + 1).product::<i64>() - 1).min(loads) as f64;
                    let words = times * self.arrays[exchange.array].1.div_ceil(4) as f64;
                    work.words[0] += words * if exchange.ends(self.grid.axes).is_some() { 0.0 } else { 1.0 + columns };
                    work.words[1] += words * 2.0 * spans[self.grid.axes - 1] as f64;
                    work.code += 1.0 + columns;
                }
                work.shared_bytes = work.shared_bytes.max(stage.exchanges.iter().map(|it| self.arrays[it.array].1 as i64).sum());
                work.stages += times;
                work.exchanges.extend(stage.exchanges);
            }
        }
        work
    }

    /// Gives the bytes of a cell that are loaded, and those that are stored.
    fn traffic(&self, context: &Context<'_>) -> [f64; 2] {
        let bytes = |area: usize| context.areas.all[area].element_size as f64;
        let direct = self.direct.iter().map(|&it| {
            let range = &context.areas.all[it].range;
            bytes(it) * ((range.end - range.start) as f64 / self.grid.cells().count() as f64).min(16.0)
        });
        let loaded = self.fields.iter().map(|it| bytes(it.area) * it.exposed.iter().map(|it| self.share(it)).sum::<f64>().min(1.0));
        // What the launch overwrites first, the next one is likely to as well.
        let is_last = self.tasks.end == self.run.first_task + self.run.tasks.len();
        let stored = self.fields.iter().filter(|it| !it.is_dead && (is_last || self.share(&it.unread()) < 0.5));
        [direct.chain(loaded).sum(), stored.map(|it| bytes(it.area) * self.share(&hull(&it.written))).sum()]
    }

    /// Gives the bytes that all multiprocessors move in a cycle.
    fn bandwidth(&self, context: &Context<'_>) -> f64 {
        let bytes = self.arrays.iter().map(|it| it.1 as f64).sum::<f64>() * self.grid.cells().count() as f64;
        let multiprocessors = context.limits.multiprocessors as f64;
        BANDWIDTHS[usize::from(bytes < CACHE_BYTES * multiprocessors)] * multiprocessors
    }

    /// Tasks that keep to their own cells would be fused vertically, and so need no launch and half the traffic.
    pub fn untiled_time(&self, context: &Context<'_>) -> f64 {
        let (cells, bandwidth) = (self.grid.cells().count() as f64, self.bandwidth(context));
        let (mut time, mut follows_stencil) = (0.0, true);
        for placed in &self.run.tasks[self.tasks.start - self.run.first_task..][..self.tasks.len()] {
            let uses = placed.pieces.iter().flat_map(|piece| piece.uses.iter().map(move |it| (piece, it)));
            let is_stencil = uses.clone().any(|it| it.1.field.iter().flat_map(|it| it.distances.iter().flatten()).any(|it| it.1 != 0));
            let is_apart = is_stencil || placed.pieces.iter().any(|it| self.share(&it.statement.cells) < 0.5);
            let streams = uses.map(|(piece, it)| ((it.access, it.field.as_ref().map(|it| it.part), it.writes), self.share(&piece.statement.cells)));
            let words = std::collections::BTreeMap::from_iter(streams).values().sum::<f64>();
            let memory = words * self.arrays.iter().map(|it| it.1).max().unwrap_or(4) as f64 * cells / bandwidth;
            let instructions = placed.pieces.iter().map(|it| f64::from(it.slice.instructions) * self.share(&it.statement.cells)).sum::<f64>();
            let issue = instructions * cells / WARP as f64 / ISSUED / context.limits.multiprocessors as f64;
            time += if is_apart || follows_stencil { LAUNCH + memory.max(issue) } else { (memory / 2.0).max(issue) };
            follows_stencil = is_apart;
        }
        time
    }

    /// `None` if no shape fits the device, or the tasks exchange nothing.
    pub fn estimate(&self, context: &Context<'_>) -> Option<Estimate> {
        let statements = self.repeats.iter().flat_map(|it| &it.steps).flat_map(|it| &it.0.stencil).map(|it| it.statements.len()).sum::<usize>();
        let nodes = self.pieces.iter().map(|it| it.0.slice.nodes).sum::<usize>() * statements / self.pieces.len();
        let pointers = self.direct.len() + 2 * rustc_hash::FxHashSet::from_iter(self.fields.iter().map(|it| it.area)).len();
        (nodes <= MAX_NODES && 16 * (pointers + 1) + self.words.bytes.len() + 4 * (self.words.count + 1) <= MAX_PARAMETER_BYTES).then_some(())?;
        let (works, halo) = ([self.work(&self.grid.cells()), self.work(&self.interior)], self.estimate_halo());
        let facts = (&works, self.traffic(context), self.bandwidth(context));
        let shapes = shapes(self.grid.axes).filter(|it| it.thread_count() <= context.limits.threads as i64 && works[0].stages > 0.0);
        let forced = super::forced();
        let shapes = shapes.filter(|it| forced.len() < 6 || [it.threads[0], it.threads[1], it.threads[2], it.strip, it.banks as i64] == forced[1..6]);
        shapes.filter_map(|it| self.time(context, it, halo, facts)).min_by(|a, b| a.time.total_cmp(&b.time))
    }

    fn time(&self, context: &Context<'_>, shape: TileShape, halo: [[i64; 2]; 3], (works, traffic, bandwidth): (&[Work; 2], [f64; 2], f64)) -> Option<Estimate> {
        let (grid, window, threads, multiprocessors) = (&self.grid, shape.window(self.grid.axes), shape.thread_count(), context.limits.multiprocessors as f64);
        let halo = [0, 1, 2].map(|it| if window[it] >= grid.size[it] && !grid.is_periodic[it] { [0; 2] } else { halo[it] });
        let tile = [0, 1, 2].map(|it| window[it] - halo[it][0] - halo[it][1]);
        (0..3).all(|it| 4 * tile[it] >= window[it] && (it == 0 || grid.size[it] <= MAX_BLOCKS_ACROSS * tile[it])).then_some(())?;
        let across = [0, 1, 2].map(|it| (grid.size[it] - 1) / tile[it] + 1);
        let (blocks, cells, strip) = (across.iter().product::<i64>() as f64, threads * shape.strip, shape.strip as f64);
        let padding = padding(works[0].exchanges.iter().copied(), grid.axes, window);
        let shared_bytes = (cells + 2 * padding + 4) * works[0].shared_bytes * shape.banks as i64;
        let registers = SPARE_REGISTERS + shape.strip * self.arrays.iter().map(|it| it.1.div_ceil(4) as i64).sum::<i64>();
        (shared_bytes <= context.limits.tile_shared_bytes as i64 && registers <= MAX_REGISTERS.min(REGISTERS / threads)).then_some(())?;

        let inner = (0..grid.axes).map(|it| (across[it] - 2).max(0) as f64).product::<f64>();
        let has_interior = blocks > multiprocessors && 2.0 * inner > blocks;
        (strip * (works[0].code + if has_interior { works[1].code } else { 0.0 }) <= MAX_CODE).then_some(())?;
        let resident = (RESIDENT_THREADS / threads).min(REGISTERS / threads / registers).min(RESIDENT_SHARED_BYTES / shared_bytes) as f64;
        let own = (blocks / multiprocessors).ceil();
        let of_block = |work: &Work| {
            let words = work.words[0] + work.words[1] / strip + (traffic[0] + traffic[1]) / 4.0;
            let issue = (work.instructions + work.tests / strip + words + 10.0) / ISSUED;
            let barriers = if shape.banks == 1 { 1.3 } else { 1.0 };
            [(cells / WARP as i64) as f64 * issue.max(words), MEMORY_LATENCY + work.stages * barriers * EXCHANGE_LATENCY + work.latency]
        };
        let ([edge, interior], share) = (works.each_ref().map(of_block), if has_interior { inner / blocks } else { 0.0 });
        let [busy, waiting] = [0, 1].map(|it| share * interior[it] + (1.0 - share) * edge[it]);
        let compute = overlapped(own * busy, (own / resident).ceil() * waiting, resident.min(own));
        // Neighbours find much of their halos in the cache.
        let whole = grid.cells().count() as f64;
        let memory = (traffic[0] * (whole + blocks * cells as f64) / 2.0 + traffic[1] * whole) / bandwidth;
        Some(Estimate { time: LAUNCH + overlapped(compute, memory, 1.0 + resident), shape, halo, has_interior })
    }

    /// Its ports are still to come.
    pub fn tiling(&self, Estimate { shape, halo, has_interior, .. }: Estimate) -> Option<Tiling> {
        let window = shape.window(self.grid.axes);
        let [x, y, z] = [0, 1, 2].map(|it| self.exact_halo(it, window[it], halo[it]));
        let (interior, arrays) = (has_interior.then(|| self.interior.clone()), self.arrays.iter().map(|it| it.0.clone()).collect());
        let tiling = Tiling { grid: self.grid, shape, halo: [x?, y?, z?], interior, arrays, loads: Vec::new(), stores: Vec::new() };
        tiling.blocks()[1..].iter().all(|&it| it <= MAX_BLOCKS_ACROSS).then_some(tiling)
    }
}
