//! All the memory that a piece of work uses, for ordering it against other work.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::{Graph, Storage};

/// Bytes of the buffer with this id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Region {
    buffer: u64,
    start: usize,
    end: usize,
}

/// Both lists are sorted and disjoint.
#[derive(Debug)]
struct Regions {
    used: Vec<Region>,
    written: Vec<Region>,
}

/// A replay must not walk its buffers, so the regions are gathered only when there is other work
/// to compare with, and the verdicts are remembered.
#[derive(Debug)]
pub(crate) struct Footprint {
    id: u64,
    graph: Option<Arc<Graph>>,
    regions: OnceLock<Regions>,
    verdicts: Mutex<VecDeque<(u64, bool)>>,
}

const REMEMBERED_VERDICTS: usize = 64;

impl Footprint {
    fn new(graph: Option<Arc<Graph>>, regions: OnceLock<Regions>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            graph,
            regions,
            verdicts: Mutex::default(),
        }
    }

    pub fn of_graph(graph: Arc<Graph>) -> Self {
        Self::new(Some(graph), OnceLock::new())
    }

    pub fn of_range(buffer: &Storage, bytes: Range<usize>, writes: bool) -> Self {
        let used = merged(vec![Region { buffer: buffer.id, start: bytes.start, end: bytes.end }]);
        let written = if writes { used.clone() } else { Vec::new() };
        Self::new(None, Regions { used, written }.into())
    }

    fn regions(&self) -> &Regions {
        self.regions.get_or_init(|| {
            let (mut used, mut written) = (Vec::new(), Vec::new());
            if let Some(graph) = &self.graph {
                for access in graph.accesses.iter().filter(|access| !access.is_empty()) {
                    let buffer = graph.buffers[access.buffer as usize].id;
                    let region = Region { buffer, start: access.start, end: access.end };
                    used.push(region);
                    if access.writes() {
                        written.push(region);
                    }
                }
            }
            Regions { used: merged(used), written: merged(written) }
        })
    }

    /// Whether either writes memory that the other uses.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let mut verdicts = self.verdicts.lock();
        if let Some(&(_, verdict)) = verdicts.iter().find(|(id, _)| *id == other.id) {
            return verdict;
        }
        let (ours, theirs) = (self.regions(), other.regions());
        let verdict =
            intersect(&ours.written, &theirs.used) || intersect(&ours.used, &theirs.written);
        verdicts.truncate(REMEMBERED_VERDICTS - 1);
        verdicts.push_front((other.id, verdict));
        verdict
    }
}

fn merged(mut regions: Vec<Region>) -> Vec<Region> {
    regions.retain(|region| region.start < region.end);
    regions.sort_unstable();
    regions.dedup_by(|next, kept| {
        let touches = next.buffer == kept.buffer && next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    regions
}

fn intersect(a: &[Region], b: &[Region]) -> bool {
    let (few, many) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    few.iter().any(|region| {
        let after = many
            .partition_point(|other| (other.buffer, other.end) <= (region.buffer, region.start));
        many.get(after)
            .is_some_and(|other| other.buffer == region.buffer && other.start < region.end)
    })
}
