//! The bytes of a scratch buffer that no task has written yet.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use crate::graph::Region;

type Gaps = SmallVec<[Region; 2]>;

/// Past this many gaps to look through for one view, it is cheaper to zero some than to keep them.
const MAX_GAPS: usize = 256;

/// Its gaps are disjoint.
#[derive(Debug)]
pub(in crate::graph) struct Unwritten {
    /// Maps each range's start to its end.
    ranges: BTreeMap<usize, usize>,
    /// What views have left of ranges.
    boxes: Vec<Region>,
}

impl Unwritten {
    pub fn all(bytes: usize) -> Self {
        Self { ranges: (bytes > 0).then_some((0, bytes)).into_iter().collect(), boxes: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && self.boxes.is_empty()
    }

    /// Removes each whole gap that meets `region`, so that one fill serves the later reads of it too.
    /// Very many ranges between its rows go with them.
    pub fn take_gaps(&mut self, region: &Region) -> Gaps {
        let hull = region.hull();
        let near = self.ranges.range(..hull.end).rev().take_while(|&(_, &end)| end > hull.start);
        let are_too_many = near.clone().nth(MAX_GAPS).is_some();
        let mut gaps: Gaps = near
            .map(|(&start, &end)| Region::from(start..end))
            .filter(|gap| are_too_many || gap.meets(region))
            .collect();
        gaps.iter().for_each(|gap| _ = self.ranges.remove(&gap.start));
        gaps.extend(self.boxes.extract_if(.., |gap| gap.meets(region)));
        gaps
    }

    /// Removes `written`. A gap of which no few boxes would be left goes whole, and is returned.
    pub fn remove(&mut self, written: &Region) -> Gaps {
        let mut whole = Gaps::new();
        for gap in self.take_gaps(written) {
            if !gap.has_gaps() && !written.has_gaps() {
                self.add_range(gap.start..written.start);
                self.add_range(written.end()..gap.end());
            } else if gap.meets(written)
                && let Some(left) = gap.without(written)
                && (left.len() <= 1 || self.boxes.len() < MAX_GAPS)
            {
                for piece in left {
                    if piece.has_gaps() {
                        self.boxes.push(piece)
                    } else {
                        self.add_range(piece.hull())
                    }
                }
            } else {
                whole.push(gap);
            }
        }
        whole
    }

    fn add_range(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.ranges.insert(range.start, range.end);
        }
    }
}
