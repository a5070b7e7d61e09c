//! All the memory that a piece of work uses, for ordering it against other work.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::{Access, Graph, Storage};

/// Bytes of the buffer with this id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Region {
    buffer: u64,
    start: usize,
    end: usize,
}

impl Region {
    fn of(graph: &Graph, access: &Access) -> Self {
        Self {
            buffer: graph.buffers[access.buffer as usize].id,
            start: access.start,
            end: access.end,
        }
    }
}

/// Both lists are sorted and disjoint.
#[derive(Debug, Default)]
struct Regions {
    used: Vec<Region>,
    written: Vec<Region>,
}

impl Regions {
    fn of<'a>(graph: &Graph, accesses: impl Iterator<Item = &'a Access>) -> Self {
        let (mut used, mut written) = (Vec::new(), Vec::new());
        for access in accesses.filter(|access| !access.is_empty()) {
            used.push(Region::of(graph, access));
            if access.writes() {
                written.push(Region::of(graph, access));
            }
        }
        Self { used: merged(used), written: merged(written) }
    }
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

    /// Gathered at once, by whoever calls this, to spare the thread that submits.
    pub fn of_tasks(graph: &Graph, tasks: impl Iterator<Item = u32>) -> Self {
        let accesses = tasks.flat_map(|task| graph.accesses_of(&graph.tasks[task as usize]));
        Self::new(None, Regions::of(graph, accesses).into())
    }

    pub fn empty() -> Self {
        Self::new(None, OnceLock::new())
    }

    fn regions(&self) -> &Regions {
        let gather = |graph: &Arc<Graph>| Regions::of(graph, graph.accesses.iter());
        self.regions.get_or_init(|| self.graph.as_ref().map(gather).unwrap_or_default())
    }

    /// As [`Self::conflicts_with`], for a graph that is still growing.
    pub fn conflicts_with_graph(&self, graph: &Graph) -> bool {
        self.conflicts_with_accesses(graph, &graph.accesses)
    }

    pub fn conflicts_with_accesses(&self, graph: &Graph, accesses: &[Access]) -> bool {
        let ours = self.regions();
        accesses.iter().filter(|access| !access.is_empty()).any(|access| {
            let at_odds = if access.writes() { &ours.used } else { &ours.written };
            intersect(&[Region::of(graph, access)], at_odds)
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
