//! The bytes that one launch may read, may write and is sure to overwrite.

use smallvec::SmallVec;

use super::linear::{Linear, ThreadBox, count};
use super::threads::{Grid, Side};
use super::{AccessMap, Condition};
use crate::graph::{Abi, Access, DeviceArguments, Geometry, Kernel, Region, Source};

/// No more pieces of a region are kept track of.
const MAX_PIECES: usize = 256;

pub(crate) type Regions = SmallVec<[Region; 2]>;

/// A launch of a `#[kernel]`.
pub(crate) struct Launched<'a> {
    pub(super) abi: &'a Abi,
    pub(super) maps: &'a [AccessMap],
    pub(super) arguments: DeviceArguments<'a>,
    /// This is what the kernel's body sees.
    pub(super) geometry: Geometry,
}

impl<'a> Launched<'a> {
    /// `None` if the kernel has no maps.
    pub fn new(
        kernel: &'a Kernel,
        arguments: DeviceArguments<'a>,
        geometry: Geometry,
    ) -> Option<Self> {
        let maps = &kernel
            .0
            .translation
            .as_ref()
            .filter(|it| it.ir.is_some() && it.recipe.is_none())?
            .maps;
        Some(Self {
            abi: &kernel.0.abi,
            maps,
            arguments,
            geometry: kernel.geometry_within(geometry),
        })
    }

    /// The position in the ABI of the address of the task's `index`th access, unless that is no parameter.
    pub fn word_of(&self, index: usize) -> Option<usize> {
        self.abi
            .words
            .iter()
            .position(|it| matches!(it.source, Source::Address { access } if access == index))
    }

    pub fn may_read(&self, word: usize) -> Regions {
        self.regions(word, Side::Outer, |map| map.reads.then_some(&map.may))
    }

    pub fn may_write(&self, word: usize) -> Regions {
        self.regions(word, Side::Outer, |map| map.writes.then_some(&map.may))
    }

    pub fn must_write(&self, word: usize) -> Regions {
        self.regions(word, Side::Inner, |map| Some(&map.must))
    }

    fn regions(
        &self,
        word: usize,
        side: Side,
        condition: impl Fn(&AccessMap) -> Option<&Condition>,
    ) -> Regions {
        let mut regions = Regions::new();
        for map in self.maps.iter().filter(|map| map.word == word) {
            let Some(condition) = condition(map).filter(|it| **it != Condition::Never) else {
                continue;
            };
            let grid = Grid::new(self, map);
            regions.extend(
                grid.select(condition, side)
                    .iter()
                    .filter_map(|it| self.image(map, &grid, it, side)),
            );
        }
        regions
    }

    pub(super) fn integer(&self, word: usize, is_signed: bool) -> Option<i128> {
        let bits = self.arguments.fixed(self.abi.words[word].source)?;
        Some(self.abi.parameters[word].integer(bits, is_signed))
    }

    pub(super) fn access(&self, word: usize) -> &Access {
        let Source::Address { access } = self.abi.words[word].source else {
            unreachable!("a map is of a buffer")
        };
        self.arguments.access(access)
    }

    /// The lengths of the buffer's axes, outermost first.
    pub(super) fn shape(&self, word: usize) -> SmallVec<[i128; 3]> {
        let lengths = word + 1..=word + self.abi.parameters[word].axes.max(1);
        lengths.map(|word| self.integer(word, false).expect("no `Param` is a length")).collect()
    }

    /// The bytes that these threads touch. `None` if there are none, or none for sure.
    pub(super) fn image(
        &self,
        map: &AccessMap,
        grid: &Grid<'_>,
        threads: &ThreadBox,
        side: Side,
    ) -> Option<Region> {
        let (whole, size) = (self.access(map.word).region(), self.abi.parameters[map.word].size);
        // The offset in bytes is known if each index is known and in range.
        let (mut spans, mut offset) = ([[0, 0]; 3], Some(Linear::from(whole.start as i128)));
        let (first, pitches) = (3 - map.indices.len(), [whole.plane_pitch, whole.row_pitch, size]);
        for (axis, (index, len)) in (first..).zip(map.indices.iter().zip(self.shape(map.word))) {
            let linear = index.as_ref().and_then(|index| grid.linear(index, threads));
            // An index beyond these may have wrapped back into range.
            let ends = linear
                .and_then(|it| it.ends(threads))
                .filter(|ends| ends.iter().all(|&end| i64::try_from(end).is_ok()));
            let [low, high] = ends.unwrap_or([-1, len]);
            spans[axis] = [low.max(0), high.min(len - 1)];
            if spans[axis][0] > spans[axis][1] {
                return None;
            }
            let linear = linear.filter(|_| spans[axis] == [low, high]);
            offset = offset.and_then(|offset| offset.plus(&linear?, pitches[axis] as i128));
        }
        let [[plane, planes], [row, rows], [column, columns]] =
            spans.map(|[low, high]| [low as usize, (high - low + 1) as usize]);
        let start = whole.start + plane * whole.plane_pitch + row * whole.row_pitch + column * size;
        let hull = Region { start, width: columns * size, rows, planes, ..whole };
        // The hull has the pitches of the view, which those of other accesses are likely to suit.
        let exact = offset.and_then(|offset| strided(size, &offset, threads));
        let exact = exact.map(|it| if it.bytes() == hull.bytes() { hull } else { it });
        exact.or((side == Side::Outer).then_some(hull))
    }
}

/// The elements of this size at these offsets, if they form a box.
fn strided(size: usize, offset: &Linear, threads: &ThreadBox) -> Option<Region> {
    let start = offset.ends(threads)?[0] as usize;
    let step = |axis: usize| {
        (offset.factors[axis].unsigned_abs() as usize, count(&threads[axis]) as usize)
    };
    let mut steps = SmallVec::<[_; 3]>::from_iter(offset.axes(threads).map(step));
    steps.sort_unstable();
    let mut it = Region::from(start..start + size);
    for (pitch, count) in steps {
        let rows_span = it.rows * it.row_pitch;
        match (it.rows, it.planes) {
            (1, 1) if pitch <= it.width => it.width += pitch * (count - 1),
            (1, 1) if u32::try_from(pitch).is_ok() => (it.rows, it.row_pitch) = (count, pitch),
            (2.., 1) if pitch == rows_span => it.rows *= count,
            (2.., 1)
                if pitch > rows_span
                    && pitch % it.row_pitch == 0
                    && u32::try_from(pitch / it.row_pitch).is_ok() =>
            {
                (it.planes, it.plane_pitch) = (count, pitch);
            }
            (2.., 2..) if pitch == it.planes * it.plane_pitch => it.planes *= count,
            _ => return None,
        }
    }
    Some(it)
}

/// What is left of `region` without all of `covers`. `None` if that is not a few boxes.
pub(crate) fn uncovered(region: Region, covers: &[Region]) -> Option<Vec<Region>> {
    if covers.contains(&region) {
        return Some(Vec::new());
    }
    covers.iter().try_fold(vec![region], |pieces, cover| {
        let rest = |piece: Region| {
            if piece.meets(cover) { piece.without(cover) } else { Some(vec![piece]) }
        };
        let left = pieces.into_iter().map(rest).collect::<Option<Vec<_>>>()?.concat();
        (left.len() <= MAX_PIECES).then_some(left)
    })
}
