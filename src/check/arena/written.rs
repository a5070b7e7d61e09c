//! An exact set of bytes, in which a view costs the same however many rows it has.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::graph::Region;

#[derive(Default)]
pub(in crate::check) struct Written {
    stretches: Stretches,
    /// Each pitch has its own.
    grids: BTreeMap<usize, Bands>,
}

/// From each offset to the next, the columns that all rows have. Rows begin at multiples of the pitch.
type Bands = BTreeMap<usize, Stretches>;

impl Written {
    pub fn add(&mut self, region: Region) {
        if self.has_hull_of(region) {
            return;
        }
        for plane in planes(region) {
            let (Region { start, width, row_pitch: pitch, .. }, end) = (plane, plane.end());
            self.stretches.add(start..start + width);
            if plane.rows == 1 {
                continue;
            }
            self.stretches.add(end - width..end);
            let (rows, column) =
                (start.next_multiple_of(pitch)..end / pitch * pitch, start % pitch);
            if rows.is_empty() {
                continue;
            }
            let bands = self.grids.entry(pitch).or_default();
            for edge in [rows.start, rows.end] {
                let around = bands.range(..=edge).next_back().map(|(_, columns)| columns.clone());
                bands.insert(edge, around.unwrap_or_default());
            }
            for (_, columns) in bands.range_mut(rows) {
                // Three rows' worth, so that the middle one has what wraps into it and out of it.
                let ends =
                    [0, pitch, 2 * pitch].map(|shift| column + shift..column + shift + width);
                ends.into_iter().for_each(|it| columns.add(it));
            }
        }
    }

    pub fn covers(&mut self, region: Region) -> bool {
        let is_covered =
            self.has_hull_of(region) || planes(region).all(|plane| self.covers_plane(plane));
        if is_covered && !region.has_gaps() {
            self.stretches.add(region.hull());
        }
        is_covered
    }

    fn has_hull_of(&self, region: Region) -> bool {
        self.stretches.end_from(region.start) >= region.end()
    }

    fn covers_plane(&self, Region { start, width, rows, row_pitch: pitch, .. }: Region) -> bool {
        let mut row = 0;
        while row < rows {
            let first = start + row * pitch;
            let mut offset = first;
            while offset < first + width {
                let ends = self.grids.keys().map(|&pitch| self.in_grid(pitch, offset).0);
                match ends.fold(self.stretches.end_from(offset), usize::max) {
                    end if end == offset => return false,
                    end => offset = end,
                }
            }
            // The later rows of a band fare as this one does.
            let (end, band_end) = self.in_grid(pitch, first);
            let cleared = if end >= first + width { offset.max(band_end) } else { offset };
            row = (cleared - width - start) / pitch.max(1) + 1;
        }
        true
    }

    /// How far the grid has every byte from `offset` on, at least, and where that offset's band ends.
    fn in_grid(&self, pitch: usize, offset: usize) -> (usize, usize) {
        let found = self.grids.get(&pitch).and_then(|bands| {
            let (_, columns) = bands.range(..=offset).next_back()?;
            let (&band_end, _) = bands.range(offset + 1..).next()?;
            let column = offset % pitch + pitch;
            let run = columns.end_from(column) - column;
            Some((if run >= pitch { band_end } else { band_end.min(offset + run) }, band_end))
        });
        found.unwrap_or((offset, offset))
    }
}

/// A box with far more planes than rows is cut the other way, so that there are few.
fn planes(region: Region) -> impl Iterator<Item = Region> {
    let mut simple = region.simplified();
    if simple.planes / simple.rows > simple.rows {
        (simple.planes, simple.rows) = (simple.rows, simple.planes);
        (simple.plane_pitch, simple.row_pitch) = (simple.row_pitch, simple.plane_pitch);
    }
    (0..simple.planes).map(move |plane| Region {
        start: simple.start + plane * simple.plane_pitch,
        planes: 1,
        ..simple
    })
}

/// Ranges that do not touch, as `start → end`.
#[derive(Clone, Default)]
struct Stretches(BTreeMap<usize, usize>);

impl Stretches {
    fn add(&mut self, mut bytes: Range<usize>) {
        while let Some((&start, &end)) = self.0.range(..=bytes.end).next_back()
            && end >= bytes.start
        {
            self.0.remove(&start);
            bytes = bytes.start.min(start)..bytes.end.max(end);
        }
        self.0.insert(bytes.start, bytes.end);
    }

    /// The first byte from `offset` on that it lacks.
    fn end_from(&self, offset: usize) -> usize {
        self.0.range(..=offset).next_back().map_or(offset, |(_, &end)| end.max(offset))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_covers_exactly_the_bytes_that_were_added(
            steps in prop::collection::vec([Region::samples(), Region::samples()], 1..12),
        ) {
            let (mut written, mut bytes) = (Written::default(), std::collections::BTreeSet::new());
            for [added, asked] in steps {
                written.add(added);
                bytes.extend(added.byte_set());
                let moved = Region { start: added.start + added.row_pitch, ..added };
                for asked in [added, moved, added.hull().into(), asked] {
                    let expected = asked.byte_set().iter().all(|byte| bytes.contains(byte));
                    prop_assert_eq!(written.covers(asked), expected);
                }
            }
        }
    }

    #[test]
    fn planes_are_not_unrolled() {
        const PLANES: usize = 1 << 40;
        let pillar = |start| Region {
            start,
            width: 2,
            rows: 2,
            row_pitch: 4,
            planes: PLANES,
            plane_pitch: 16,
        };
        let mut written = Written::default();
        for start in [2, 8, 0, 10] {
            assert!(!written.covers((0..16 * PLANES).into()) && !written.covers(pillar(start)));
            written.add(pillar(start));
            assert!(written.covers(pillar(start)));
        }
        assert!(written.covers((0..16 * PLANES).into()) && written.covers(pillar(5)));
    }

    #[test]
    fn rows_are_not_unrolled() {
        const ROWS: usize = 1 << 40;
        let column = |start| Region { rows: ROWS, row_pitch: 4, ..Region::from(start..start + 1) };
        let mut written = Written::default();
        for start in [2, 0, 3, 1] {
            assert!(!written.covers((0..4 * ROWS).into()) && !written.covers(column(start)));
            written.add(column(start));
            assert!(written.covers(column(start)));
        }
        assert!(written.covers((0..4 * ROWS).into()));
    }
}
