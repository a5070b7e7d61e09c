//! Linear functions over a box of threads and iterations.

use std::ops::Range;

use smallvec::SmallVec;

/// Each axis of the grid is split in two: it counts groups of threads, and the axis `INNER` further on counts
/// within a group. The iterations of nested loops follow.
pub(super) const INNER: usize = 3;
pub(super) const ITERATIONS: usize = 6;
pub(crate) const MAX_LOOP_DEPTH: usize = 2;
pub(super) const AXES: usize = ITERATIONS + MAX_LOOP_DEPTH;

/// No range is empty.
pub(crate) type ThreadBox = [Range<i128>; AXES];
pub(crate) type Boxes = SmallVec<[ThreadBox; 1]>;

pub(super) fn count(range: &Range<i128>) -> i128 {
    range.end - range.start
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Linear {
    pub constant: i128,
    pub factors: [i128; AXES],
}

impl From<i128> for Linear {
    fn from(constant: i128) -> Self {
        Self { constant, ..Self::default() }
    }
}

impl Linear {
    pub fn along(axis: usize) -> Self {
        Self { constant: 0, factors: std::array::from_fn(|it| (it == axis).into()) }
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.factors.iter().all(|&it| it == 0).then_some(self.constant)
    }

    /// The axes along which it changes within the box.
    pub fn axes(&self, within: &ThreadBox) -> impl Iterator<Item = usize> {
        (0..AXES).filter(|&axis| self.factors[axis] != 0 && count(&within[axis]) > 1)
    }

    /// Its least and its greatest value within the box.
    pub fn ends(&self, within: &ThreadBox) -> Option<[i128; 2]> {
        let mut terms = self.factors.iter().zip(within).filter(|(factor, _)| **factor != 0);
        terms.try_fold([self.constant; 2], |[low, high], (&factor, range)| {
            let [first, last] =
                [factor.checked_mul(range.start)?, factor.checked_mul(range.end - 1)?];
            Some([low.checked_add(first.min(last))?, high.checked_add(first.max(last))?])
        })
    }

    pub fn plus(mut self, other: &Self, times: i128) -> Option<Self> {
        let ours = self.factors.iter_mut().chain([&mut self.constant]);
        let theirs = other.factors.iter().chain([&other.constant]);
        for (ours, theirs) in ours.zip(theirs).filter(|(_, theirs)| **theirs != 0) {
            *ours = ours.checked_add(theirs.checked_mul(times)?)?;
        }
        Some(self)
    }

    /// The quotient and the remainder, if both are linear within the box.
    pub fn divide(&self, divisor: i128, within: &ThreadBox) -> Option<[Self; 2]> {
        if divisor <= 0 || self.ends(within)?[0] < 0 {
            return None;
        }
        let mut quotient = Self { constant: 0, factors: self.factors.map(|it| it / divisor) };
        let [low, high] =
            self.plus(&quotient, -divisor)?.ends(within)?.map(|it| it.div_euclid(divisor));
        quotient.constant = (low == high).then_some(low)?;
        Some([quotient, self.plus(&quotient, -divisor)?])
    }

    /// The parts of the box in which it is not negative. `None` if their edge is a slope.
    pub fn cut(&self, within: ThreadBox) -> Option<Boxes> {
        let [least, most] = self.ends(&within)?;
        if least >= 0 || most < 0 {
            return Some((least >= 0).then_some(within).into_iter().collect());
        }
        let axis = self.axes(&within).max_by_key(|&axis| self.factors[axis].unsigned_abs())?;
        let (range, step) = (&within[axis], self.factors[axis].checked_abs()?);
        // From the axis's better end come layers that pass whole, and then those that pass in part.
        let within_a_layer = most.checked_sub(least)? - step * (count(range) - 1);
        let [whole, any] = [most - within_a_layer, most]
            .map(|slack| (slack.div_euclid(step) + 1).clamp(0, count(range)));
        let layers = |first: i128, end: i128| {
            let mut part = within.clone();
            part[axis] = match self.factors[axis] > 0 {
                true => range.end - end..range.end - first,
                false => range.start + first..range.start + end,
            };
            part
        };
        let mut boxes = match any - whole {
            0 => Boxes::new(),
            1 => self.cut(layers(whole, any))?,
            _ => return None,
        };
        boxes.extend((whole > 0).then(|| layers(0, whole)));
        Some(boxes)
    }
}
