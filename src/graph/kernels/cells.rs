//! Boxes of a grid's cells, or of a launch's threads.

use std::ops::Range;

/// The axes are x, y and z. A grid that lacks one has `0..1` there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Cells(pub [Range<i64>; 3]);

impl Cells {
    pub fn of_size(size: [i64; 3]) -> Self {
        Self(size.map(|len| 0..len))
    }

    pub fn by_axis(range: impl FnMut(usize) -> Range<i64>) -> Self {
        Self(std::array::from_fn(range))
    }

    pub fn first(&self) -> [i64; 3] {
        self.0.each_ref().map(|it| it.start)
    }

    pub fn size(&self) -> [i64; 3] {
        self.0.each_ref().map(|it| (it.end - it.start).max(0))
    }

    pub fn count(&self) -> i64 {
        self.size().into_iter().fold(1, i64::saturating_mul)
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().any(Range::is_empty)
    }

    pub fn common(&self, other: &Self) -> Self {
        Self::by_axis(|it| {
            self.0[it].start.max(other.0[it].start)..self.0[it].end.min(other.0[it].end)
        })
    }

    pub fn meets(&self, other: &Self) -> bool {
        !self.common(other).is_empty()
    }

    pub fn contains(&self, other: &Self) -> bool {
        other.is_empty() || self.common(other) == *other
    }

    /// Gives the smallest box that holds both.
    pub fn hull(&self, other: &Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other.clone(),
            (_, true) => self.clone(),
            _ => Self::by_axis(|it| {
                self.0[it].start.min(other.0[it].start)..self.0[it].end.max(other.0[it].end)
            }),
        }
    }

    /// Gives the cells that none of the `holes` has, as boxes that do not meet.
    pub fn without<'a>(&self, holes: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let mut parts = Vec::from_iter((!self.is_empty()).then(|| self.clone()));
        for hole in holes {
            for mut part in Vec::from_iter(parts.extract_if(.., |it| it.meets(hole))) {
                for (axis, kept) in part.common(hole).0.into_iter().enumerate().rev() {
                    let sides = [part.0[axis].start..kept.start, kept.end..part.0[axis].end];
                    for side in sides.into_iter().filter(|it| !it.is_empty()) {
                        parts.push_mut(part.clone()).0[axis] = side;
                    }
                    part.0[axis] = kept;
                }
            }
        }
        parts
    }
}
