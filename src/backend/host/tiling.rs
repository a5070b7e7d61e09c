//! Finds which slabs of consecutive tasks one thread can run by itself, band by band while their data is in its cache.
//!
//! A **tile** has a range of each task's slabs, which conflict with no slab of an earlier task outside the tile.
//! So tiles can run at once. They shrink from task to task, and the **gaps** between them run afterwards, a task
//! at a time. No slab runs twice, and any two that conflict keep their order.

use std::ops::Range;

use smallvec::SmallVec;

use super::division::Division;
use crate::graph::{Strip, absorb, common};

/// A core's own cache holds about so much, so less gains nothing from bands.
const CACHED_BYTES: f32 = (768 << 10) as f32;
/// A band covers about so much of all the tasks' memory.
const BAND_BYTES: f32 = (256 << 10) as f32;
/// It covers at least so much of an average array, since memory is slow to begin a stream.
const STREAM_BYTES: f32 = (64 << 10) as f32;
/// The last task trails the first by no more than this.
const MOST_LAG_BYTES: f32 = (1536 << 10) as f32;
/// The gaps take no more than this part of a large task.
const MOST_IN_GAPS: f32 = 1.0 / 3.0;
/// A task is small, like one on a boundary, if the first has so many times its work, or if it cannot be divided.
const SMALL: f32 = 24.0;
pub(super) const MAX_TASKS: usize = 48;

/// A task whose strips count from the address zero.
pub(super) struct Member<'a> {
    pub division: &'a Division,
    pub strips: Vec<Strip>,
    pub is_separable: bool,
}

pub(super) struct Tiling {
    pub tasks: Vec<Tiled>,
    pub tiles: usize,
    bands: i64,
}

pub(super) struct Tiled {
    strips: Vec<Strip>,
    /// Each tile has a range, and they ascend.
    slabs: Vec<Range<i64>>,
    /// The gap before each tile, and the one after the last.
    pub gaps: Vec<Range<usize>>,
    pub work: f32,
}

/// The memory of slabs that have yet to run.
#[derive(Clone, Default)]
struct Pending {
    read: Ranges,
    written: Ranges,
}

type Ranges = SmallVec<[Range<i64>; 16]>;

fn insert(ranges: &mut Ranges, mut new: Range<i64>) {
    ranges.retain(|old| !absorb(&mut new, old, 0));
    ranges.push(new);
}

fn len(range: &Range<i64>) -> i64 {
    range.end - range.start
}

fn unsigned(range: Range<i64>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Pending {
    fn add(&mut self, strips: &[Strip], slabs: &Range<i64>) {
        for strip in strips {
            if let Some(bytes) = strip.reach(slabs) {
                insert(if strip.writes { &mut self.written } else { &mut self.read }, bytes);
            }
        }
    }

    /// Those of the `slabs` that have to wait for it.
    fn blocked(&self, strips: &[Strip], slabs: &Range<i64>) -> impl Iterator<Item = Range<i64>> {
        strips.iter().flat_map(move |strip| {
            let all = self.written.iter().chain(self.read.iter().filter(|_| strip.writes));
            let own = common(&strip.slabs, slabs);
            let reach = strip.reach(&own).unwrap_or(0..0);
            let near = all.filter(move |bytes| !common(bytes, &reach).is_empty());
            near.map(move |bytes| strip.meeting(bytes, &own)).filter(|it| !it.is_empty())
        })
    }

    /// Gives a tile the longest run of the `offered` slabs that need not wait, and leaves the rest pending.
    fn take(&mut self, member: &Member<'_>, offered: Range<i64>) -> Range<i64> {
        let mut blocked = Ranges::from_iter(self.blocked(&member.strips, &offered));
        blocked.push(offered.end..offered.end);
        blocked.sort_unstable_by_key(|it| it.start);
        let (mut longest, mut start) = (offered.start..offered.start, offered.start);
        for range in blocked.iter().filter(|_| member.is_separable) {
            if range.start - start > len(&longest) {
                longest = start..range.start;
            }
            start = start.max(range.end);
        }
        self.add(&member.strips, &(0..longest.start));
        self.add(&member.strips, &(longest.end..member.division.slabs as i64));
        longest
    }
}

impl Tiling {
    /// Tiles as many of the first `members` as gain from it, if that is several.
    pub fn new<'a>(members: impl Iterator<Item = Member<'a>>, seats: usize) -> Option<Self> {
        // In a single tile, a task that joins the two ends of a grid would hold up all the bands after it.
        let tiles = seats.max(2);
        let (mut tasks, mut pending) = (Vec::<Tiled>::new(), vec![Pending::default(); tiles]);
        let mut memory = Ranges::new();
        let (mut large, mut kept, mut kept_bytes, mut streams) = (0, 0, 0.0, 0.0);
        for member in members.take(MAX_TASKS) {
            let (division, work) = (member.division, member.division.work?);
            let (all, first_work) =
                (0..division.slabs as i64, tasks.first().map_or(work, |it| it.work));
            let is_large = work * SMALL > first_work && division.units() > 1;
            let offer = |number, taken: i64| match is_large {
                true => {
                    let share = division.share(&(0..division.slabs), number, tiles);
                    share.start as i64..share.end as i64
                }
                false => taken..all.end,
            };
            let (mut slabs, mut gaps, mut taken) = (Vec::new(), Vec::new(), 0);
            for (number, pending) in pending.iter_mut().enumerate() {
                let own = pending.take(&member, offer(number, taken));
                gaps.push(unsigned(taken..own.start));
                taken = own.end;
                slabs.push(own);
            }
            gaps.push(unsigned(taken..all.end));
            let lag = offer(0, 0).end - slabs[0].end;
            member
                .strips
                .iter()
                .filter_map(|it| it.reach(&all))
                .for_each(|it| insert(&mut memory, it));
            let bytes = memory.iter().map(|it| len(it) as f32).sum::<f32>();
            if is_large {
                let in_gaps = gaps.iter().map(Range::len).sum::<usize>() as f32 / all.end as f32;
                // What is in the cache anyway gains only where the threads meet less often.
                let most = if bytes / tiles as f32 > CACHED_BYTES { MOST_IN_GAPS } else { 0.0 };
                let trails = lag as f32 / all.end as f32 * bytes > MOST_LAG_BYTES;
                if in_gaps > most || trails || division.slabs < tiles {
                    break;
                }
                let reaches = member.strips.iter().filter_map(|it| it.reach(&all));
                streams += reaches.map(|it| len(&it)).max().unwrap_or(0) as f32 / tiles as f32;
                (large, kept, kept_bytes) = (large + 1, tasks.len() + 1, bytes / tiles as f32);
            }
            tasks.push(Tiled { strips: member.strips, slabs, gaps, work });
        }
        tasks.truncate(kept);
        let bands = (kept_bytes / BAND_BYTES).min(streams / large as f32 / STREAM_BYTES);
        let bands = if kept_bytes > CACHED_BYTES { (bands as i64).max(1) } else { 1 };
        (large > 1 && (seats > 1 || bands > 1)).then_some(Self { tasks, tiles, bands })
    }

    /// Gives `run` all of the tile's slabs, with the position of their task, in an order that keeps their meaning.
    pub fn sweep(&self, tile: usize, mut run: impl FnMut(usize, Range<usize>)) {
        let mut rests = SmallVec::<[_; MAX_TASKS]>::from_iter(
            self.tasks.iter().map(|it| it.slabs[tile].clone()),
        );
        for bands_left in (0..self.bands).rev() {
            let mut pending = Pending::default();
            for (position, (task, rest)) in self.tasks.iter().zip(&mut rests).enumerate() {
                let later = i128::from(len(&task.slabs[tile])) * i128::from(bands_left)
                    / i128::from(self.bands);
                let due = rest.start..rest.end - later as i64;
                let end =
                    pending.blocked(&task.strips, &due).map(|it| it.start).min().unwrap_or(due.end);
                if end > rest.start {
                    run(position, unsigned(rest.start..end));
                    rest.start = end;
                }
                pending.add(&task.strips, rest);
            }
        }
    }
}
