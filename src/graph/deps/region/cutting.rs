//! What two regions share and what is left of one, as boxes again.

use std::mem;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::{Region, divide};

/// Planes, rows and bytes of a row, counted from a region's start.
type Part = [Range<usize>; 3];
/// A hole in a plane leaves four.
type Parts = SmallVec<[Part; 4]>;
type Regions = SmallVec<[Region; 3]>;

impl Region {
    /// Bytes that both have: a box where that is plain to see, and otherwise the first few.
    pub fn some_shared(&self, other: &Self) -> Option<Self> {
        let holds = |a: &Self, b: &Self| !a.has_gaps() && a.start <= b.start && b.end() <= a.end();
        if self.row_pitch > 0 && self.has_pitches_of(other) {
            self.parts_under(other).next().map(|part| self.part(&part))
        } else if other.row_pitch > 0 && holds(self, other) {
            Some(*other)
        } else if self.row_pitch > 0 && holds(other, self) {
            Some(*self)
        } else {
            self.first_shared(other).map(Self::from)
        }
    }

    /// Its bytes that `other` does not have, as ranges or with the pitches of one of the two. Returns
    /// `None` if the pitches of neither suit the other.
    pub fn without(&self, other: &Self) -> Option<Vec<Self>> {
        if self == other {
            return Some(Vec::new());
        }
        if self.row_pitch == 0 && other.row_pitch == 0 {
            let sides =
                [self.start..self.end().min(other.start), self.start.max(other.end())..self.end()];
            return Some(sides.into_iter().filter(|it| !it.is_empty()).map(Self::from).collect());
        }
        let mut grids = [self, other].into_iter().filter(|grid| grid.row_pitch > 0);
        let (ours, theirs) = grids.find_map(|grid| self.on(grid).zip(other.on(grid)))?;
        let mut left = Vec::new();
        for piece in ours {
            let mut parts: Parts = smallvec![[0..piece.planes, 0..piece.rows, 0..piece.width]];
            for hole in theirs.iter().flat_map(|their| piece.parts_under(their)) {
                mem::take(&mut parts)
                    .into_iter()
                    .for_each(|part| push_around(&mut parts, part, &hole));
            }
            left.extend(parts.iter().map(|part| piece.part(part)));
        }
        Some(left)
    }

    pub(super) fn has_pitches_of(&self, other: &Self) -> bool {
        (self.row_pitch, self.plane_pitch) == (other.row_pitch, other.plane_pitch)
    }

    fn part(&self, [planes, rows, bytes]: &Part) -> Self {
        let start = self.row_start(planes.start, rows.start) + bytes.start;
        Self { start, width: bytes.len(), rows: rows.len(), planes: planes.len(), ..*self }
    }

    /// The same bytes, as boxes with the pitches of `grid`.
    fn on(&self, grid: &Self) -> Option<Regions> {
        if self.has_pitches_of(grid) {
            return Some(smallvec![*self]);
        }
        let Self { start, width, rows, row_pitch, planes, .. } = self.simplified();
        let boxed =
            |start, [planes, rows, width]: [usize; 3]| Self { start, width, rows, planes, ..*grid };
        let rows_a_plane = grid.plane_pitch / grid.row_pitch;
        let stack = |rows, width| -> Regions {
            let (planes, rest) = divide(rows, rows_a_plane);
            let after = start + planes * grid.plane_pitch;
            smallvec![boxed(start, [planes, rows_a_plane, width]), boxed(after, [1, rest, width])]
        };
        let (whole_rows, rest) = divide(width, grid.row_pitch);
        let tail = |planes| boxed(start + width - rest, [planes, 1, rest]);
        let mut pieces = match (planes, rows) {
            (1, 1) => stack(whole_rows, grid.row_pitch).into_iter().chain([tail(1)]).collect(),
            (1, _) if row_pitch == grid.row_pitch => stack(rows, width),
            (1, _) if row_pitch == grid.plane_pitch => {
                smallvec![boxed(start, [rows, whole_rows, grid.row_pitch]), tail(rows)]
            }
            _ => return None,
        };
        pieces.retain(|piece| piece.bytes() > 0);
        Some(pieces)
    }

    /// Where `other`, which has the same pitches, covers it. Seen from here, the other's rows may run
    /// on into the next row and its planes into the next plane, so there can be four parts.
    fn parts_under(&self, other: &Self) -> impl Iterator<Item = Part> {
        let pitch = self.row_pitch as i128;
        let distance = other.start as i128 - self.start as i128;
        let places = |distance: i128, pitch: i128| match pitch {
            0 => [Some((0, distance)), None],
            _ => [0, 1].map(|carry| {
                Some((
                    distance.div_euclid(pitch) + carry,
                    distance.rem_euclid(pitch) - carry * pitch,
                ))
            }),
        };
        let clip = |first: i128, count: usize, limit: usize| {
            let [start, end] = [first, first + count as i128].map(|it| it.clamp(0, limit as i128));
            start as usize..end as usize
        };
        let corners = places(distance, pitch).into_iter().flatten().flat_map(move |(row, byte)| {
            let planes = places(row, self.plane_pitch as i128 / pitch).into_iter().flatten();
            planes.map(move |(plane, row)| (plane, row, byte))
        });
        let parts = corners.map(move |(plane, row, byte)| {
            [
                clip(plane, other.planes, self.planes),
                clip(row, other.rows, self.rows),
                clip(byte, other.width, self.width),
            ]
        });
        parts.filter(|part| !part.iter().any(Range::is_empty))
    }
}

/// Adds the parts of `part` that are outside `hole`.
fn push_around(all: &mut Parts, mut part: Part, hole: &Part) {
    if part.iter().zip(hole).any(|(a, b)| a.end <= b.start || b.end <= a.start) {
        return all.push(part);
    }
    for (axis, hole) in hole.iter().enumerate() {
        let Range { start, end } = part[axis];
        for side in [start..hole.start, hole.end..end].into_iter().filter(|it| !it.is_empty()) {
            let mut outside = part.clone();
            outside[axis] = side;
            all.push(outside);
        }
        part[axis] = start.max(hole.start)..end.min(hole.end);
    }
}
