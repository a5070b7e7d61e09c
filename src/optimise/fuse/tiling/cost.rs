//! Estimates a launch's time with each shape of tile, and that of its tasks without tiles.
//!
//! The constants are fitted to some 500 shapes and depths of six programs on an H100, whose times they give to about 10%.

use super::Context;
use super::draft::Draft;
use super::work::Work;
use crate::__kernel::MAX_PARAMETER_BYTES;
use crate::graph::WARP;
use crate::graph::tiling::{TileShape, Tiling, padding};

/// Times count a multiprocessor's cycles.
const LAUNCH: f64 = 300.0;
/// A block waits this long for its first loads and its last stores.
const MEMORY_LATENCY: f64 = 1230.0;
/// A stage waits this long for its barrier and for shared memory, and so much longer for each warp.
const EXCHANGE_LATENCY: [f64; 2] = [94.0, 1.8];
/// With one bank, a stage also waits for the readers of the last.
const ONE_BANK: f64 = 1.35;
/// An instruction takes this long in a strip's first cell, and in each further one.
const INSTRUCTION_LATENCY: [f64; 2] = [1.75, 1.5];
/// It takes this long to fetch for the first time.
const FETCH: f64 = 1.55;
/// The C compiler saves this share of the counted instructions and words, mostly between the cells of a strip.
const SAVED: f64 = 0.5;
/// A multiprocessor issues so many warps' instructions in a cycle, and one warp's word of shared memory.
const ISSUED: f64 = 4.0;
/// Moving a word between a window and memory takes so many instructions.
const PORT_INSTRUCTIONS: f64 = 3.8;
/// A multiprocessor moves so many bytes in a cycle, from memory and from the cache, and has this share of the cache.
const BANDWIDTHS: [f64; 2] = [13.25, 15.4];
const CACHE_BYTES: f64 = 250e3;
/// Rows that are shorter than a warp waste part of each line of the cache.
const NARROW_ROWS: f64 = 1.22;
const REGISTERS: i64 = 64 << 10;
const MAX_REGISTERS: i64 = 128;
/// Besides its strips a thread needs so many registers. It is never held to fewer than the least.
const SPARE_REGISTERS: i64 = 28;
const LEAST_REGISTERS: i64 = 56;
/// A longer loop misses the instruction cache, and takes so much longer.
const CACHED_CODE: f64 = 3000.0;
const UNCACHED: f64 = 1.3;
/// The C compiler takes about a second for so many instructions, and the passes for so many nodes.
const MAX_CODE: f64 = 9000.0;
const MAX_NODES: usize = 8000;
/// A shared array may begin so many bytes after the last one's end.
const ALIGNMENT: i64 = 16;
const MAX_BLOCKS_ACROSS: i64 = 65_535;

/// What the time follows from, besides the shape.
struct Facts {
    /// The second is that of the interior.
    works: [Work; 2],
    halo: [[i64; 2]; 3],
    traffic: [f64; 2],
    bandwidth: f64,
    live_words: i64,
    /// A bank of shared arrays takes so many bytes for each cell.
    bank_bytes: i64,
}

/// A way to tile a draft.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub time: f64,
    shape: TileShape,
    halo: [[i64; 2]; 3],
    has_interior: bool,
    resident_blocks: usize,
}

fn shapes(axes: usize) -> impl Iterator<Item = TileShape> {
    // Along x, strips of an odd length keep a warp's threads to different banks.
    let (widths, heights, depths, strips): (&[i64], &[i64], &[i64], &[i64]) = match axes {
        1 => (&[128, 256, 512, 1024], &[1], &[1], &[1, 3, 7]),
        2 => (&[16, 32, 64, 128], &[2, 4, 8, 16, 32], &[1], &[1, 2, 3, 4, 6, 8, 12, 16]),
        _ => (&[16, 32, 64], &[8, 12, 16, 24, 32], &[1, 2, 4], &[2, 4, 6, 8, 12, 16]),
    };
    let blocks = widths.iter().flat_map(move |&x| {
        heights.iter().flat_map(move |&y| depths.iter().map(move |&z| [x, y, z]))
    });
    let shapes = blocks.flat_map(move |threads| {
        strips
            .iter()
            .flat_map(move |&strip| [2, 1].map(|banks| TileShape { threads, strip, banks }))
    });
    shapes.filter(|it| it.thread_count() >= 128)
}

/// Gives the time of two things of which so many `ways` can overlap.
fn overlapped(a: f64, b: f64, ways: f64) -> f64 {
    a.max(b) + a.min(b) / ways
}

impl Draft<'_> {
    /// Gives the bytes that all multiprocessors move in a cycle.
    fn bandwidth(&self, context: &Context<'_>) -> f64 {
        let bytes = self.arrays.iter().map(|it| it.kind.1 as f64).sum::<f64>()
            * self.grid.cells().count() as f64;
        let multiprocessors = context.limits.multiprocessors as f64;
        BANDWIDTHS[usize::from(bytes < CACHE_BYTES * multiprocessors)] * multiprocessors
    }

    /// Tasks that keep to their own cells would be fused vertically, and so need no launch and half the traffic.
    pub fn untiled_time(&self, context: &Context<'_>) -> f64 {
        let (cells, bandwidth) = (self.grid.cells().count() as f64, self.bandwidth(context));
        let (mut time, mut follows_stencil) = (0.0, true);
        for placed in &self.run.tasks[self.tasks.start - self.run.first_task..][..self.tasks.len()]
        {
            let uses =
                placed.pieces.iter().flat_map(|piece| piece.uses.iter().map(move |it| (piece, it)));
            let is_apart = placed.is_stencil()
                || placed.pieces.iter().any(|it| self.share(&it.statement.cells) < 0.5);
            let streams = uses.map(|(piece, it)| {
                (
                    (it.access, it.field.as_ref().map(|it| it.part), it.writes),
                    self.share(&piece.statement.cells),
                )
            });
            let words = std::collections::BTreeMap::from_iter(streams).values().sum::<f64>();
            let memory =
                words * self.arrays.iter().map(|it| it.kind.1).max().unwrap_or(4) as f64 * cells
                    / bandwidth;
            let instructions = placed
                .pieces
                .iter()
                .map(|it| f64::from(it.slice.instructions) * self.share(&it.statement.cells))
                .sum::<f64>();
            let multiprocessors = context.limits.multiprocessors as f64;
            let issue = instructions * cells / WARP as f64 / ISSUED / multiprocessors;
            let threads =
                placed.pieces.iter().map(|it| it.statement.cells.count()).max().unwrap_or(0) as f64;
            let waiting = (threads / (context.limits.resident_threads as f64) / multiprocessors)
                .ceil()
                * MEMORY_LATENCY;
            time += if is_apart || follows_stencil {
                LAUNCH + overlapped(memory.max(issue), waiting, 2.0)
            } else {
                (memory / 2.0).max(issue)
            };
            follows_stencil = is_apart;
        }
        time
    }

    /// `None` if no shape fits the device, or the tasks exchange nothing.
    pub fn estimate(&self, context: &Context<'_>) -> Option<Estimate> {
        let statements = self
            .repeats
            .iter()
            .flat_map(|it| &it.steps)
            .flat_map(|it| &it.0.stencil)
            .map(|it| it.statements.len())
            .sum::<usize>();
        let nodes = self.pieces.iter().map(|it| it.0.slice.nodes).sum::<usize>() * statements
            / self.pieces.len();
        let pointers = self.pointers.len()
            + 2 * rustc_hash::FxHashSet::from_iter(self.fields.iter().map(|it| it.area)).len();
        (nodes <= MAX_NODES
            && 16 * (pointers + 1) + self.words.bytes.len() + 4 * (self.words.count + 1)
                <= MAX_PARAMETER_BYTES)
            .then_some(())?;
        let works = [false, true].map(|it| self.work(it));
        let slots = works[0]
            .slots
            .iter()
            .map(|(kind, &count)| kind.1 * count.max(works[1].slots.get(kind).map_or(0, |&it| it)));
        let facts = Facts {
            bank_bytes: slots.sum::<usize>() as i64,
            works,
            halo: self.estimate_halo(),
            traffic: self.traffic(context),
            bandwidth: self.bandwidth(context),
            live_words: self.live_words(),
        };
        (facts.works[0].stages > 0.0).then_some(())?;
        let shapes =
            shapes(self.grid.axes).filter(|it| it.thread_count() <= context.limits.threads as i64);
        shapes
            .filter_map(|it| self.time(context, it, &facts))
            .min_by(|a, b| a.time.total_cmp(&b.time))
    }

    fn time(&self, context: &Context<'_>, shape: TileShape, facts: &Facts) -> Option<Estimate> {
        let &Facts { ref works, halo, traffic, bandwidth, live_words, bank_bytes } = facts;
        let (grid, window, threads, multiprocessors) = (
            &self.grid,
            shape.window(self.grid.axes),
            shape.thread_count(),
            context.limits.multiprocessors as f64,
        );
        let halo = [0, 1, 2].map(|it| {
            if window[it] >= grid.size[it] && !grid.is_periodic[it] { [0; 2] } else { halo[it] }
        });
        let tile = [0, 1, 2].map(|it| window[it] - halo[it][0] - halo[it][1]);
        (0..3)
            .all(|it| {
                4 * tile[it] >= window[it]
                    && (it == 0 || grid.size[it] <= MAX_BLOCKS_ACROSS * tile[it])
            })
            .then_some(())?;
        let across = [0, 1, 2].map(|it| (grid.size[it] - 1) / tile[it] + 1);
        let (blocks, cells, strip) =
            (across.iter().product::<i64>() as f64, threads * shape.strip, shape.strip as f64);
        let padding = padding(works[0].exchanges.iter().copied(), grid.axes, window);
        let shared_bytes = (cells + 2 * padding + ALIGNMENT)
            * bank_bytes
            * shape.banks.min(works[0].code_stages.max(works[1].code_stages)) as i64;
        let registers = (SPARE_REGISTERS + shape.strip * live_words).max(LEAST_REGISTERS);
        (shared_bytes <= context.limits.tile_shared_bytes as i64
            && registers <= MAX_REGISTERS.min(REGISTERS / threads))
        .then_some(())?;

        let inner = (0..grid.axes).map(|it| (across[it] - 2).max(0) as f64).product::<f64>();
        let has_interior = blocks > multiprocessors && 2.0 * inner > blocks;
        let code = strip * (works[0].code + if has_interior { works[1].code } else { 0.0 });
        (code <= MAX_CODE).then_some(())?;
        let resident = (((REGISTERS / registers).min(context.limits.resident_threads as i64)
            / threads) as f64)
            .min(context.limits.resident_shared_bytes as f64 / shared_bytes as f64)
            .floor();
        let (own, warps, moved) = (
            (blocks / multiprocessors).ceil(),
            threads as f64 / WARP as f64,
            (traffic[0] + traffic[1]) / 4.0,
        );
        // This gives the time for which a block keeps its multiprocessor busy, and that from its start to its end.
        let of_block = |work: &Work| {
            let words = work.words[0] + work.words[1] / strip + moved;
            let instructions = SAVED * work.instructions + words + PORT_INSTRUCTIONS * moved;
            let stage = (EXCHANGE_LATENCY[0] + EXCHANGE_LATENCY[1] * warps)
                * if shape.banks == 1 { ONE_BANK } else { 1.0 };
            let path = INSTRUCTION_LATENCY[0] * work.path
                + INSTRUCTION_LATENCY[1] * (strip - 1.0) * instructions;
            let fetching = if strip * work.code > CACHED_CODE { UNCACHED } else { 1.0 };
            [
                fetching
                    * warps
                    * strip
                    * ((instructions + work.tests / strip) / ISSUED).max(SAVED * words),
                MEMORY_LATENCY + work.stages * stage + path,
            ]
        };
        let ([edge, interior], share) =
            (works.each_ref().map(of_block), if has_interior { inner / blocks } else { 0.0 });
        let [busy, latency] = [0, 1].map(|it| share * interior[it] + (1.0 - share) * edge[it]);
        let compute = overlapped(
            own * busy,
            (own / resident - 1.0).max(0.0) * latency,
            1.0 + resident.min(own),
        );
        // Neighbours find half of their halos in the cache.
        let whole = grid.cells().count() as f64;
        let bytes = traffic[0] * (whole + blocks * cells as f64) / 2.0 + traffic[1] * whole;
        let memory =
            bytes / bandwidth * if shape.threads[0] < WARP as i64 { NARROW_ROWS } else { 1.0 };
        let time = LAUNCH + edge[1] + FETCH * code + overlapped(compute, memory, 1.0 + resident);
        Some(Estimate {
            time,
            shape,
            halo,
            has_interior,
            resident_blocks: resident.min(own) as usize,
        })
    }

    /// Its ports are still to come.
    pub fn tiling(
        &self,
        Estimate { shape, halo, has_interior, resident_blocks, .. }: Estimate,
    ) -> Option<Tiling> {
        let window = shape.window(self.grid.axes);
        let [x, y, z] = [0, 1, 2].map(|it| self.exact_halo(it, window[it], halo[it]));
        let (interior, arrays) = (
            has_interior.then(|| self.interior.clone()),
            self.arrays.iter().map(|it| it.element.clone()).collect(),
        );
        let tiling = Tiling {
            grid: self.grid,
            shape,
            halo: [x?, y?, z?],
            interior,
            resident_blocks,
            arrays,
            loads: Vec::new(),
            stores: Vec::new(),
        };
        tiling.blocks()[1..].iter().all(|&it| it <= MAX_BLOCKS_ACROSS).then_some(tiling)
    }
}
