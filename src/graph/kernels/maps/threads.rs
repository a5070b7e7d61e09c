//! Finds the threads of a launch that meet a condition, as boxes.

use std::cell::Cell;

use smallvec::smallvec;

use super::linear::{Boxes, INNER, ITERATIONS, Linear, ThreadBox};
use super::{
    AccessMap, Comparison, Condition, Derivation, Derived, Launched, Polynomial, Position, Symbol,
};

/// A condition that takes more boxes than this counts as unknown.
const MAX_BOXES: usize = 64;
/// So does one that takes more steps, since boxes can multiply with each of its parts.
const MAX_STEPS: u32 = 512;
/// No loop gets through so many iterations.
const ENDLESS: i128 = 1 << 62;

/// Which way to err where something is unknown.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Inner,
    Outer,
}

/// The threads that can make one access.
pub(super) struct Grid<'a> {
    launch: &'a Launched<'a>,
    map: &'a AccessMap,
    pub threads: [i128; 3],
    /// The threads in a group along each axis: a block's, or else what the map divides their number by.
    pub group: [i128; 3],
    pub groups_are_blocks: bool,
    /// The map tells threads apart along so many axes. The one number over all three counts as x.
    pub axes: usize,
    steps: Cell<u32>,
}

impl<'a> Grid<'a> {
    pub fn new(launch: &'a Launched<'a>, map: &'a AccessMap) -> Self {
        let threads = launch.geometry.threads().map(|count| count as i128);
        let groups_are_blocks = map.is_per_block || map.stores_a_reduction();
        let mut grid = Self {
            launch,
            map,
            threads,
            group: [1; 3],
            groups_are_blocks,
            axes: 1,
            steps: 0.into(),
        };
        let mut group = [1; 3];
        map.each_symbol(&mut |symbol| match symbol {
            Symbol::Position(Position::ThreadInGrid(axis)) => {
                grid.axes = grid.axes.max(axis.unwrap_or(0) + 1)
            }
            Symbol::Position(Position::BlockInGrid(axis) | Position::ThreadInBlock(axis)) => {
                (grid.groups_are_blocks, grid.axes) = (true, grid.axes.max(axis.unwrap_or(0) + 1));
            }
            Symbol::Derived(number)
                if let Some((axis, divisor)) = grid.division(&map.derived[number]) =>
            {
                group[axis] = divisor;
            }
            _ => {}
        });
        grid.group = if grid.groups_are_blocks {
            launch.geometry.block().map(|it| it as i128)
        } else {
            group
        };
        grid
    }

    /// The axis whose position it divides, and the divisor.
    fn division(&self, derived: &Derived) -> Option<(usize, i128)> {
        let [dividend, divisor] = &derived.operands;
        let axis = dividend.atoms().find_map(|atom| match (atom, &derived.derivation) {
            (
                Symbol::Position(Position::ThreadInGrid(axis)),
                Derivation::Quotient | Derivation::Remainder,
            ) => Some(axis.unwrap_or(0)),
            _ => None,
        })?;
        let divisor = self.exact(divisor, derived.within, &self.hull())?.as_constant()?;
        (divisor > 0).then_some((axis, divisor))
    }

    pub fn groups(&self) -> [i128; 3] {
        [0, 1, 2].map(|axis| (self.threads[axis] + self.group[axis] - 1) / self.group[axis])
    }

    /// Its last groups may reach beyond the grid.
    fn hull(&self) -> ThreadBox {
        let groups = self.groups();
        std::array::from_fn(|axis| match axis {
            ..INNER => 0..groups[axis],
            INNER..ITERATIONS if self.map.is_per_block => 0..1,
            INNER..ITERATIONS => 0..self.group[axis - INNER],
            _ => 0..ENDLESS,
        })
    }

    pub fn thread(&self, axis: usize) -> Linear {
        let mut linear = Linear::along(INNER + axis);
        linear.factors[axis] = self.group[axis];
        linear
    }

    /// The polynomial's value within the box, before any wrapping.
    pub fn linear(&self, polynomial: &Polynomial<Symbol>, within: &ThreadBox) -> Option<Linear> {
        polynomial.terms().try_fold(
            Linear::from(polynomial.constant()),
            |sum, (symbols, mut factor)| {
                let mut varying = None;
                for &symbol in symbols {
                    let value = self.symbol(symbol, within)?;
                    match value.as_constant() {
                        Some(constant) => factor = factor.checked_mul(constant)?,
                        None if varying.is_some() => return None,
                        None => varying = Some(value),
                    }
                }
                sum.plus(&varying.unwrap_or(1.into()), factor)
            },
        )
    }

    /// `None` also if the value may pass the ends of its type, and so have wrapped.
    fn exact(
        &self,
        polynomial: &Polynomial<Symbol>,
        [lowest, highest]: [i128; 2],
        within: &ThreadBox,
    ) -> Option<Linear> {
        let linear = self.linear(polynomial, within)?;
        linear
            .ends(within)
            .filter(|&[low, high]| lowest <= low && high <= highest)
            .and(Some(linear))
    }

    pub fn symbol(&self, symbol: Symbol, within: &ThreadBox) -> Option<Linear> {
        match symbol {
            Symbol::Argument { word, is_signed } => {
                self.launch.integer(word, is_signed).map(Linear::from)
            }
            Symbol::Position(position) => self.position(position),
            Symbol::Iteration(depth) => Some(Linear::along(ITERATIONS + depth)),
            Symbol::Derived(number) => self.derived(&self.map.derived[number], within),
        }
    }

    fn position(&self, position: Position) -> Option<Linear> {
        let block = self.launch.geometry.block().map(|it| it as i128);
        let blocks = || [0, 1, 2].map(|axis| self.threads[axis] / block[axis]);
        let product =
            |sizes: [i128; 3]| sizes.into_iter().try_fold(1, i128::checked_mul).map(Linear::from);
        let number =
            |axis: Option<usize>, sizes: [i128; 3], along: &dyn Fn(usize) -> Linear| match axis {
                Some(axis) => Some(along(axis)),
                None => along(0).plus(&along(1).plus(&along(2), sizes[1])?, sizes[0]),
            };
        match position {
            Position::ThreadInGrid(axis) => number(axis, self.threads, &|axis| self.thread(axis)),
            Position::ThreadInBlock(axis) => {
                number(axis, block, &|axis| Linear::along(INNER + axis))
            }
            Position::BlockInGrid(axis) => number(axis, blocks(), &Linear::along),
            Position::ThreadsInGrid => product(self.threads),
            Position::ThreadsInBlock => product(block),
            Position::BlocksInGrid => product(blocks()),
        }
    }

    fn derived(&self, derived: &Derived, within: &ThreadBox) -> Option<Linear> {
        let operand = |number: usize| self.exact(&derived.operands[number], derived.within, within);
        let division = || operand(0)?.divide(operand(1)?.as_constant()?, within);
        match &derived.derivation {
            Derivation::Quotient => division().map(|[quotient, _]| quotient),
            Derivation::Remainder => division().map(|[_, remainder]| remainder),
            Derivation::Choice(when) => operand(self.chosen(when, within)?),
        }
    }

    /// The operand that a choice takes throughout the box, if there is one.
    pub fn chosen(&self, when: &Condition, within: &ThreadBox) -> Option<usize> {
        let passing = |side| self.select_within(when, within.clone(), side);
        match passing(Side::Inner).contains(within) {
            true => Some(0),
            false => passing(Side::Outer).is_empty().then_some(1),
        }
    }

    /// Gives the next question all of its steps.
    pub fn restart(&self) {
        self.steps.set(0);
    }

    pub fn select(&self, condition: &Condition, side: Side) -> Boxes {
        self.restart();
        let mut boxes: Boxes = smallvec![self.hull()];
        for axis in (0..3).filter(|&axis| self.threads[axis] % self.group[axis] != 0) {
            let room = Linear::from(self.threads[axis] - 1).plus(&self.thread(axis), -1);
            let cut = |part| room.and_then(|room| room.cut(part)).expect("groups do not overlap");
            boxes = boxes.into_iter().flat_map(cut).collect();
        }
        boxes.into_iter().flat_map(|part| self.select_within(condition, part, side)).collect()
    }

    fn select_within(&self, condition: &Condition, within: ThreadBox, side: Side) -> Boxes {
        self.steps.update(|steps| steps + 1);
        let boxes: Option<Boxes> = match condition {
            Condition::Always => return smallvec![within],
            Condition::Never => return Boxes::new(),
            Condition::Unknown => None,
            _ if self.steps.get() > MAX_STEPS => None,
            Condition::Compare(comparison) => self.cut(comparison, &within),
            Condition::And(both, _) => {
                let first = self.select_within(&both[0], within.clone(), side);
                Some(
                    first
                        .into_iter()
                        .flat_map(|part| self.select_within(&both[1], part, side))
                        .collect(),
                )
            }
            Condition::Or(both, _) => {
                let mut all = self.select_within(&both[0], within.clone(), side);
                if !all.contains(&within) {
                    let second = self.select_within(&both[1], within.clone(), side);
                    all.retain(|part| !second.contains(part) && !second.contains(&within));
                    all.extend(second);
                }
                Some(all)
            }
        };
        let if_unknown = || (side == Side::Outer).then_some(within).into_iter().collect();
        boxes.filter(|boxes| boxes.len() <= MAX_BOXES).unwrap_or_else(if_unknown)
    }

    fn cut(&self, comparison: &Comparison, within: &ThreadBox) -> Option<Boxes> {
        let [left, right] =
            comparison.sides.each_ref().map(|side| self.exact(side, comparison.within, within));
        right?.plus(&left?, -1)?.plus(&comparison.margin.into(), -1)?.cut(within.clone())
    }
}
