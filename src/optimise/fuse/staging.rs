//! Chooses the buffers that a kernel of one block keeps in shared memory. Those that it only reads stay in the cache.

use std::any::TypeId;
use std::ops::Range;

use rangemap::RangeSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::legality::Uses;
use super::registers::overwritten_first;
use crate::graph::{Access, Graph, SharedArray};

/// An array's size is rounded up to this. The device's limits leave room for any further padding.
const ALIGNMENT: usize = 8;

/// What a kernel does with a buffer that it reaches in memory.
pub(super) struct Reached {
    pub buffer: u32,
    pub accesses: Vec<Access>,
    /// These go from the first stage that uses it to the last.
    pub stages: Range<usize>,
    pub element_type: Option<TypeId>,
}

#[derive(Default)]
pub(super) struct Staging {
    /// Each has its home's buffer, in the place of a pointer's number.
    pub arrays: Vec<SharedArray>,
    pub by_buffer: FxHashMap<u32, usize>,
}

impl Reached {
    pub fn hull(&self) -> Range<usize> {
        let ranges = self.accesses.iter().map(Access::range);
        ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }

    /// Other tasks may be using any bytes that this one does not declare as written.
    fn owns_hull(&self) -> bool {
        let written =
            self.accesses.iter().filter(|it| it.writes() && !it.is_empty() && !it.has_gaps());
        RangeSet::from_iter(written.map(Access::range)).gaps(&self.hull()).next().is_none()
    }
}

/// `uses` are all of the kernel's, in order. `live` has the ids of the scratch that any launch reads from memory.
pub(super) fn choose(
    graph: &Graph,
    (reached, uses): (&[Reached], &Uses<'_>),
    live: &FxHashSet<u64>,
    mut room: usize,
) -> Staging {
    let storage = |it: &Reached| &graph.buffers[it.buffer as usize];
    let is_dead = |it: &Reached| storage(it).is_scratch() && !live.contains(&storage(it).id);
    let mut candidates = Vec::from_iter(reached.iter().filter(|it| {
        let uses = &uses[&it.buffer];
        uses.iter().any(|it| it.touch.writes)
            && !uses.iter().any(|it| it.is_atomic())
            && !it.hull().is_empty()
            && (is_dead(it) || (it.stages.len() > 1 && it.owns_hull()))
    }));
    // Dead scratch comes first, since it then needs neither copies nor a pointer, and repeats become alike.
    candidates.sort_by_cached_key(|it| {
        (!is_dead(it), it.hull().len() / if is_dead(it) { 1 } else { uses[&it.buffer].len() })
    });
    let (mut staging, mut reusable) =
        (Staging::default(), FxHashMap::<_, Vec<(usize, usize)>>::default());
    for it in candidates {
        let (hull, size) = (it.hull(), storage(it).description.element_size);
        let alike = reusable.entry((it.element_type, size, hull.len())).or_default();
        if let Some((number, end)) =
            alike.iter_mut().find(|slot| is_dead(it) && slot.1 <= it.stages.start)
        {
            *end = it.stages.end;
            staging.by_buffer.insert(it.buffer, *number);
        } else if let Some(left) = room.checked_sub(hull.len().next_multiple_of(ALIGNMENT)) {
            let (uses, number) = (&uses[&it.buffer], staging.arrays.len());
            let is_overwritten =
                overwritten_first(uses).is_some_and(|it| it.covers(hull.clone().into()));
            staging.arrays.push(SharedArray {
                len: hull.len() / size,
                home: (!is_dead(it)).then_some(it.buffer as usize),
                is_loaded: !is_dead(it) && !is_overwritten,
            });
            staging.by_buffer.insert(it.buffer, number);
            alike.extend(is_dead(it).then_some((number, it.stages.end)));
            room = left;
        }
    }
    staging
}
