//! Gathers the tasks of each level that can share a launch.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{Group, Groups, LARGEST_TABLE};
use crate::plan::launches::estimate::Length;
use crate::plan::launches::fits::{Fit, NARROW_BLOCKS};
use crate::plan::launches::{Facts, Form, Planner, TABLE_HEADER_BYTES};

/// Tasks with up to this many blocks are all of one size.
const FEW_BLOCKS: u64 = 4;
/// Wide tasks whose shared memory differs by less are alike in it.
const SHARED_STEP: u32 = 2 << 10;
/// A task that fills the device this many times over gains nothing.
const MAX_FILLS: f32 = 2.0;

/// A time, under several arbitrary guesses at the lengths that are unknown. Two nodes that agree
/// under all of them almost surely wait for equally long work.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Moment([u64; 4]);

impl Moment {
    fn later_of(self, other: Self) -> Self {
        Self(std::array::from_fn(|guess| self.0[guess].max(other.0[guess])))
    }

    fn after(self, length: Length, node: u32) -> Self {
        let class = match length {
            Length::Brief => return self,
            Length::Class(class) => class,
            Length::Long => u64::from(node) + 1,
        };
        let scrambled = (class ^ class >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self(std::array::from_fn(|guess| self.0[guess] + 1 + (scrambled >> (16 * guess) & 0xffff)))
    }
}

/// Tasks that agree in this can be fused horizontally.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Likeness {
    level: u32,
    pool: u32,
    /// A launch is as wide as its widest task, and the spare blocks cost a little.
    size: u32,
    /// Every block gets the shared memory of the greediest, which limits how many an SM holds.
    shared: u32,
    /// Where it is set, they become ready together and take equally long, so none holds another up.
    timing: Option<(Moment, Length)>,
}

#[derive(Default)]
struct Gathering {
    nodes: SmallVec<[u32; 2]>,
    pool: u32,
    blocks: u64,
    /// Every row is as long as the longest.
    row_bytes: u32,
}

impl Planner<'_> {
    pub(super) fn fuse_horizontally(&self, groups: &mut Groups, is_cautious: bool) {
        let starts = if is_cautious { self.starts() } else { Vec::new() };
        self.gather(groups, is_cautious, &starts, None);
        // Whatever their lengths, tasks hold nothing up if the same ones wait for them all.
        if !starts.is_empty() {
            let mut dependents = vec![0_u64; starts.len()];
            for node in self.nodes() {
                for &parent in self.dag.parents(node) {
                    dependents[parent as usize] =
                        FxBuildHasher.hash_one((dependents[parent as usize], node));
                }
            }
            self.gather(groups, is_cautious, &starts, Some(&dependents));
        }
    }

    /// With a hash of each node's `dependents`, it goes by those and not by the tasks' lengths.
    fn gather(
        &self,
        groups: &mut Groups,
        is_cautious: bool,
        starts: &[Moment],
        dependents: Option<&[u64]>,
    ) {
        let Facts { estimates, resident_threads, hardware, .. } = self.facts;
        let (mut gatherings, mut open) = (Vec::<Gathering>::new(), FxHashMap::default());
        // Neighbours are mostly alike, which spares the search.
        let mut latest = None;
        for node in self.nodes().filter(|&node| !groups.has(node)) {
            let (Some(task), Some(fit @ Fit { horizontal_pool: Some(pool), .. })) =
                (self.task_at(node), self.fits[node as usize])
            else {
                continue;
            };
            if fit.blocks as f32 * fit.member.threads() as f32 > MAX_FILLS * resident_threads {
                continue;
            }
            let length = dependents
                .map_or(estimates[task as usize].length, |it| Length::Class(it[node as usize]));
            let likeness = Likeness {
                level: self.levels[node as usize],
                pool,
                size: fit.blocks.max(FEW_BLOCKS).next_power_of_two().ilog2(),
                shared: match fit.blocks > NARROW_BLOCKS {
                    true => fit.needs.shared_bytes.div_ceil(SHARED_STEP),
                    false => 0,
                },
                timing: is_cautious
                    .then(|| (starts.get(node as usize).copied().unwrap_or_default(), length)),
            };
            let has_room = |&number: &usize| {
                let it = &gatherings[number];
                let rows = it.row_bytes.max(fit.row_bytes) * (it.nodes.len() as u32 + 1);
                // Long blocks that queue for an SM would leave others idle at each level's end.
                let has_sms = (it.blocks + fit.blocks) as f32 * hardware.threads_per_sm as f32
                    <= resident_threads;
                TABLE_HEADER_BYTES + rows <= LARGEST_TABLE.min(hardware.parameter_bytes)
                    && (has_sms || !is_cautious || length == Length::Brief || dependents.is_some())
            };
            let found = match latest {
                Some((other, number)) if other == likeness => Some(number),
                _ => open.get(&likeness).copied(),
            };
            let number = found.filter(has_room).unwrap_or_else(|| {
                open.insert(likeness, gatherings.len());
                gatherings.push(Gathering { pool, ..Gathering::default() });
                gatherings.len() - 1
            });
            latest = Some((likeness, number));
            let gathering = &mut gatherings[number];
            gathering.nodes.push(node);
            gathering.blocks += fit.blocks;
            gathering.row_bytes = gathering.row_bytes.max(fit.row_bytes);
        }
        for Gathering { nodes, pool, .. } in gatherings.into_iter().filter(|it| it.nodes.len() > 1)
        {
            groups.add(Group { nodes, form: Some((Form::Horizontal, pool)) });
        }
    }

    /// Returns when each node starts. The list is empty where all tasks are brief.
    fn starts(&self) -> Vec<Moment> {
        let length_at = |node| {
            self.task_at(node).map_or(Length::Brief, |it| self.facts.estimates[it as usize].length)
        };
        let mut starts = Vec::<Moment>::new();
        if self.nodes().any(|node| length_at(node) != Length::Brief) {
            for node in self.nodes() {
                let ends = self.dag.parents(node).iter();
                let ends = ends.map(|&it| starts[it as usize].after(length_at(it), it));
                starts.push(ends.fold(Moment::default(), Moment::later_of));
            }
        }
        starts
    }
}
