//! Chooses the elements that a fused kernel keeps in registers, and finds the scratch that is dead outside it.

use std::any::TypeId;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::Frame;
use super::legality::{Use, Uses};
use super::meeting::strides;
use super::member::MAX_ELEMENT_BYTES;
use crate::graph::{Affine, Graph, Region, uncovered};

/// A buffer of which a thread has more elements stays in memory.
pub(super) const MAX_PER_BUFFER: usize = 16;
/// Elements that are stored at the kernel's end hold their registers until then, so they may take only so much.
const MAX_STORED_BYTES: usize = 160;

#[derive(Clone, Copy)]
pub(super) struct Assigned {
    /// The element is loaded from this buffer and stored there, unless it is dead.
    pub home: Option<u32>,
    pub is_replicated: bool,
}

#[derive(Default)]
pub(super) struct Assignment {
    pub registers: Vec<Assigned>,
    /// A task's access map has its register here, if it has one.
    pub by_map: FxHashMap<(u32, usize), usize>,
}

/// The parts of a buffer that have been overwritten. It forgets those that would make it slow.
#[derive(Default)]
pub(super) struct Overwritten(Vec<Region>);

impl Overwritten {
    const MAX_REGIONS: usize = 32;

    pub fn add(&mut self, region: Region) {
        let adjoins = |it: &&mut Region| {
            !it.has_gaps()
                && !region.has_gaps()
                && it.start <= region.end()
                && region.start <= it.end()
        };
        if let Some(it) = self.0.iter_mut().find(adjoins) {
            *it = (it.start.min(region.start)..it.end().max(region.end())).into();
        } else if self.0.len() < Self::MAX_REGIONS && !self.0.contains(&region) {
            self.0.push(region);
        }
    }

    pub fn covers(&self, region: Region) -> bool {
        uncovered(region, &self.0).is_some_and(|it| it.is_empty())
    }
}

/// Gives what a group overwrites of a buffer, unless it may read what was there before. The uses are all of the
/// group's, in order.
pub(super) fn overwritten_first(uses: &[Use<'_>]) -> Option<Overwritten> {
    let mut written = Overwritten::default();
    for of_task in uses.chunk_by(|a, b| a.task == b.task) {
        let mut reads = of_task.iter().filter(|it| it.touch.reads).flat_map(|it| &it.touch.reach);
        reads.all(|&it| written.covers(it)).then_some(())?;
        of_task.iter().flat_map(|it| &it.touch.overwritten).for_each(|&it| written.add(it));
    }
    Some(written)
}

/// `live` has the ids of the scratch buffers that some task reads from memory. `type_of` gives the type of a
/// buffer's elements, where a kernel names it.
pub(super) fn assign(
    graph: &Graph,
    (frame, all): (&Frame, &Uses<'_>),
    live: &FxHashSet<u64>,
    type_of: impl Fn(u32) -> Option<TypeId>,
) -> Assignment {
    let mut buffers =
        Vec::from_iter(all.iter().filter(|(_, uses)| uses.iter().any(|it| it.touch.writes)));
    buffers.sort_by_key(|(_, uses)| (uses[0].task, uses[0].map));
    let (mut assignment, mut stored_bytes) = (Assignment::default(), 0);
    // A dead element's register serves the next, so that steps with fresh scratch are alike.
    let mut reusable = Vec::<(usize, _, u32)>::new();
    for (&buffer, uses) in buffers {
        let storage = &graph.buffers[buffer as usize];
        let (size, is_dead) =
            (storage.description.element_size, storage.is_scratch() && !live.contains(&storage.id));
        let (first, last) = (uses[0].task, uses[uses.len() - 1].task);
        let is_replicated = uses.iter().any(|it| it.is_replicated && it.touch.writes);
        let keys = match is_replicated {
            true => uses.iter().map(Use::constant).collect(),
            false if size <= MAX_ELEMENT_BYTES && (is_dead || first < last) => {
                own_elements(frame, uses)
            }
            false => None,
        };
        let Some(keys) = keys else { continue };
        let written = uses.iter().zip(&keys).filter(|(it, _)| it.touch.writes);
        let mut registers = BTreeMap::from_iter(written.map(|(_, &key)| (key, 0)));
        let bytes = if is_dead { 0 } else { registers.len() * size.max(size_of::<u32>()) };
        if !is_replicated
            && (registers.len() > MAX_PER_BUFFER || stored_bytes + bytes > MAX_STORED_BYTES)
        {
            continue;
        }
        stored_bytes += bytes;
        for register in registers.values_mut() {
            let kind = (type_of(buffer), size, is_replicated);
            let free = reusable.iter_mut().find(|it| is_dead && it.1 == kind && it.2 < first);
            if let Some((number, _, until)) = free {
                (*register, *until) = (*number, last);
                continue;
            }
            *register = assignment.registers.len();
            assignment
                .registers
                .push(Assigned { home: (!is_dead).then_some(buffer), is_replicated });
            reusable.extend(is_dead.then_some((*register, kind, last)));
        }
        let maps = uses.iter().zip(keys);
        assignment
            .by_map
            .extend(maps.filter_map(|(it, key)| Some(((it.task, it.map), *registers.get(&key)?))));
    }
    assignment
}

/// Gives each use a number that is the same just where the element is, if each thread has a few to itself.
fn own_elements(frame: &Frame, uses: &[Use<'_>]) -> Option<Vec<i128>> {
    let is_one = |it: &Affine| it.iterations.iter().all(|term| term.factor == 0);
    let elements = uses.iter().map(|it| {
        it.element(frame)
            .filter(|element| is_one(element) && !it.is_atomic() && !it.touch.is_per_block)
    });
    let elements = elements.collect::<Option<Vec<_>>>()?;
    let strides = strides(elements.iter());
    let keys = elements.iter().map(|it| Some(it.with_strides(strides)?.start)).collect();
    // Grouping has not looked within a task, whose threads may race or meet at a barrier.
    let mut unlike = Vec::<&Use<'_>>::new();
    for used in uses {
        if !unlike.iter().any(|it| it.is_like(used)) {
            unlike.push(used);
            (unlike.len() <= 8 * MAX_PER_BUFFER).then_some(())?;
            unlike.iter().try_for_each(|it| it.keeps_to_own(used, frame)).ok()?;
        }
    }
    keys
}
