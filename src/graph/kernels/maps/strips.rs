//! The bytes that any range of a launch's slabs can reach.
//!
//! A **slab** is all the threads that have one position along an axis, or for the block form all such blocks.

use std::ops::Range;

use super::linear::{AXES, ITERATIONS, Linear, ThreadBox, count};
use super::threads::{Grid, Side};
use super::{AccessMap, Derivation, Derived, Launched, Polynomial, Symbol};
use crate::graph::Source;

/// A map's threads are halved so often at most, which finds both edges of a large grid.
const MAX_HALVINGS: usize = 128;
const SHORT_LOOP: i128 = 32;
/// Sums of a few such offsets and an address fit in an `i64`.
const MAX_OFFSET: i128 = 1 << 58;

/// Each of the `slabs` stays within the `bytes`, moved by `stride` times its number.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Strip {
    /// This is the buffer's position among the task's accesses, from whose start the bytes count.
    pub access: usize,
    pub writes: bool,
    pub slabs: Range<i64>,
    pub bytes: Range<i64>,
    pub stride: i64,
}

/// Returns what two ranges share, which may be empty.
pub(crate) fn common(a: &Range<i64>, b: &Range<i64>) -> Range<i64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// Widens `range` over `other`, if no more than `gap` lies between them.
pub(crate) fn absorb(range: &mut Range<i64>, other: &Range<i64>, gap: i64) -> bool {
    let is_near = range.start <= other.end + gap && other.start <= range.end + gap;
    if is_near {
        *range = range.start.min(other.start)..range.end.max(other.end);
    }
    is_near
}

impl Strip {
    /// The bytes that those of its slabs reach which are among these.
    pub fn reach(&self, slabs: &Range<i64>) -> Option<Range<i64>> {
        let slabs = Some(common(&self.slabs, slabs)).filter(|it| !it.is_empty())?;
        let [first, last] = [slabs.start, slabs.end - 1].map(|slab| slab * self.stride);
        Some(self.bytes.start + first.min(last)..self.bytes.end + first.max(last))
    }

    /// Those of the `slabs` that would reach into the `bytes`, whether or not they are its own.
    pub fn meeting(&self, bytes: &Range<i64>, slabs: &Range<i64>) -> Range<i64> {
        // A slab's shift must lie strictly between these.
        let (low, high) = (bytes.start - self.bytes.end, bytes.end - self.bytes.start);
        let between =
            |low: i64, high: i64, step| low.div_euclid(step) + 1..(high - 1).div_euclid(step) + 1;
        let all = match self.stride {
            0 if low < 0 && 0 < high => return slabs.clone(),
            0 => 0..0,
            1.. => between(low, high, self.stride),
            _ => between(-high, -low, -self.stride),
        };
        common(&all, slabs)
    }

    /// Returns whether one of its slabs may conflict with another slab of `other`.
    pub fn crosses(&self, other: &Self) -> bool {
        if self.access != other.access || !(self.writes || other.writes) {
            return false;
        }
        let is_single = |it: &Self| it.slabs.end - it.slabs.start == 1;
        let (ours, theirs) = if is_single(other) { (other, self) } else { (self, other) };
        let (met, allowed) = if ours.stride == theirs.stride && !is_single(ours) {
            let distances =
                theirs.slabs.start - ours.slabs.end + 1..theirs.slabs.end - ours.slabs.start;
            (theirs.meeting(&ours.bytes, &distances), 0..1)
        } else {
            let bytes = ours.reach(&ours.slabs).expect("a strip has slabs");
            let allowed = if is_single(ours) { ours.slabs.clone() } else { 0..0 };
            (theirs.meeting(&bytes, &theirs.slabs), allowed)
        };
        !met.is_empty() && met != allowed
    }

    /// Takes in a strip that runs alongside it, such as that of a stencil's next row.
    fn absorb(&mut self, other: &Self) -> bool {
        let mut wider = self.clone();
        let is_alike = (self.access, self.writes, self.stride)
            == (other.access, other.writes, other.stride)
            && absorb(&mut wider.slabs, &other.slabs, 0)
            && absorb(&mut wider.bytes, &other.bytes, self.stride.abs());
        if is_alike {
            *self = wider;
        }
        is_alike
    }
}

/// A number that lies between the `ends`, once `stride` times the slab's number is taken from it.
#[derive(Clone, Copy, Default)]
struct Band {
    stride: i128,
    ends: [i128; 2],
}

impl Band {
    fn level(ends: [i128; 2], scale: i128) -> Option<Self> {
        let [a, b] = [ends[0].checked_mul(scale)?, ends[1].checked_mul(scale)?];
        Some(Self { stride: 0, ends: [a.min(b), a.max(b)] })
    }

    fn plus(self, other: Self) -> Option<Self> {
        let end = |side: usize| self.ends[side].checked_add(other.ends[side]);
        Some(Self { stride: self.stride.checked_add(other.stride)?, ends: [end(0)?, end(1)?] })
    }

    fn width(self) -> i128 {
        self.ends[1] - self.ends[0] + 1
    }
}

/// Bounds one map's indices.
struct Slabs<'a> {
    launch: &'a Launched<'a>,
    map: &'a AccessMap,
    grid: Grid<'a>,
    axis: usize,
    number: Linear,
}

impl Launched<'_> {
    /// The strips of these `maps` of its kernel, for slabs along `axis`. `None` if the launch is too vast.
    pub fn strips(&self, maps: &[AccessMap], axis: usize, of_blocks: bool) -> Option<Vec<Strip>> {
        let mut strips = Vec::<Strip>::new();
        for map in maps {
            let Source::Address { access } = self.abi.words[map.word].source else { continue };
            let mut grid = Grid::new(self, map);
            if of_blocks {
                (grid.groups_are_blocks, grid.group) =
                    (true, self.geometry.block().map(|it| it as i128));
            }
            let number = if of_blocks { Linear::along(axis) } else { grid.thread(axis) };
            let (mut boxes, mut halvings) = (grid.select(&map.may, Side::Outer), 0);
            let slabs = Slabs { launch: self, map, grid, axis, number };
            while let Some(threads) = boxes.pop() {
                let band = slabs.bytes(&threads)?;
                if halvings < MAX_HALVINGS
                    && let Some(halves) = slabs.halves(&threads, band)
                {
                    boxes.extend(halves);
                    halvings += 1;
                    continue;
                }
                let [first, last] = number.ends(&threads)?;
                let fit = |it: i128| (it.abs() < MAX_OFFSET).then_some(it as i64);
                fit(band.stride.checked_mul(self.geometry.threads()[axis] as i128)?)?;
                let mut strip = Strip {
                    access,
                    writes: map.writes,
                    slabs: fit(first)?..fit(last)? + 1,
                    bytes: fit(band.ends[0])?..fit(band.ends[1])? + 1,
                    stride: band.stride as i64,
                };
                strips.retain(|other| !strip.absorb(other));
                strips.push(strip);
            }
        }
        Some(strips)
    }
}

impl Slabs<'_> {
    /// Halving sets apart the edges, away from which a clamped or periodic index is linear, and the iterations
    /// of a short loop, which may go through an array for each component.
    fn halves(&self, threads: &ThreadBox, band: Band) -> Option<[ThreadBox; 2]> {
        let loops = (ITERATIONS..AXES).filter(|&axis| count(&threads[axis]) <= SHORT_LOOP);
        loops.chain([self.axis]).filter(|&axis| count(&threads[axis]) > 1).find_map(|axis| {
            let (all, middle) = (&threads[axis], threads[axis].start + count(&threads[axis]) / 2);
            let part = |range| {
                let mut part = threads.clone();
                part[axis] = range;
                part
            };
            let is_loose = band.width() > 2 * self.bytes(&part(middle..middle + 1))?.width();
            is_loose.then(|| [part(all.start..middle), part(middle..all.end)])
        })
    }

    fn bytes(&self, within: &ThreadBox) -> Option<Band> {
        let Self { launch, map, .. } = self;
        let (whole, size) =
            (launch.access(map.word).region(), launch.abi.parameters[map.word].size);
        let pitches = &[whole.plane_pitch, whole.row_pitch, size][3 - map.indices.len()..];
        let mut axes = map.indices.iter().zip(launch.shape(map.word)).zip(pitches);
        axes.try_fold(
            Band::level([0, size.max(1) as i128 - 1], 1)?,
            |sum, ((index, len), &pitch)| {
                self.grid.restart();
                let all = Band::level([0, (len - 1).max(0)], pitch as i128)?;
                // An index beyond these may have wrapped back into range.
                let known = index.as_ref().filter(|it| {
                    self.ends(it, [i64::MIN.into(), i64::MAX.into()], within).is_some()
                });
                let known = known.and_then(|index| self.band(index, pitch as i128, within));
                sum.plus(known.filter(|it| it.width() <= all.width()).unwrap_or(all))
            },
        )
    }

    /// The polynomial's least and greatest value, unless they may pass the `limits`.
    fn ends(
        &self,
        polynomial: &Polynomial<Symbol>,
        limits: [i128; 2],
        within: &ThreadBox,
    ) -> Option<[i128; 2]> {
        let ends = match self.grid.linear(polynomial, within) {
            Some(linear) => linear.ends(within)?,
            None => self.levelled(self.band(polynomial, 1, within)?, within)?.ends,
        };
        (limits[0] <= ends[0] && ends[1] <= limits[1]).then_some(ends)
    }

    fn levelled(&self, band: Band, within: &ThreadBox) -> Option<Band> {
        Band::level(self.number.ends(within)?, band.stride)?.plus(Band { stride: 0, ..band })
    }

    /// Bounds `scale` times the polynomial.
    fn band(
        &self,
        polynomial: &Polynomial<Symbol>,
        scale: i128,
        within: &ThreadBox,
    ) -> Option<Band> {
        let (mut linear, mut rest) = (Linear::from(polynomial.constant()), Band::default());
        for (symbols, mut factor) in polynomial.terms() {
            let mut varying = None;
            for &symbol in symbols {
                let value = self.grid.symbol(symbol, within);
                match value.and_then(|it| it.as_constant()) {
                    Some(constant) => factor = factor.checked_mul(constant)?,
                    None if varying.is_some() => return None,
                    None => varying = Some(value.ok_or(symbol)),
                }
            }
            match varying.unwrap_or(Ok(1.into())) {
                Ok(value) => linear = linear.plus(&value, factor)?,
                Err(Symbol::Derived(number)) => {
                    let scale = factor.checked_mul(scale)?;
                    rest = rest.plus(self.derived(&self.map.derived[number], scale, within)?)?;
                }
                Err(_) => return None,
            }
        }
        let linear = Linear::default().plus(&linear, scale)?;
        // Any stride is right, since the ends are those of what it leaves.
        let stride = linear.factors[self.axis] / self.number.factors[self.axis];
        rest.plus(Band { stride, ends: linear.plus(&self.number, -stride)?.ends(within)? })
    }

    /// Bounds `scale` times a symbol that is not linear.
    fn derived(&self, derived: &Derived, scale: i128, within: &ThreadBox) -> Option<Band> {
        let ends = |number: usize| self.ends(&derived.operands[number], derived.within, within);
        let divisor = || ends(1).filter(|&[low, high]| 0 < low && low == high).map(|it| it[0]);
        match &derived.derivation {
            Derivation::Quotient => {
                let divisor = divisor()?;
                Band::level(ends(0)?.map(|end| end / divisor), scale)
            }
            Derivation::Remainder => {
                let most = divisor()? - 1;
                let may_be_negative = derived.within[0] < 0 && ends(0).is_none_or(|it| it[0] < 0);
                Band::level([if may_be_negative { -most } else { 0 }, most], scale)
            }
            Derivation::Choice(when) => {
                // An index is only right modulo 2⁶⁴ anyway, so an operand of that size may wrap.
                let is_wide = derived.within[1] - derived.within[0] == u64::MAX.into();
                let operand = |number: usize| {
                    (is_wide || ends(number).is_some()).then_some(())?;
                    self.band(&derived.operands[number], scale, within)
                };
                if let Some(number) = self.grid.chosen(when, within) {
                    return operand(number);
                }
                let [mut a, mut b] = [operand(0)?, operand(1)?];
                if a.stride != b.stride {
                    [a, b] = [self.levelled(a, within)?, self.levelled(b, within)?];
                }
                Some(Band { ends: [a.ends[0].min(b.ends[0]), a.ends[1].max(b.ends[1])], ..a })
            }
        }
    }
}
