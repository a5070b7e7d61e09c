//! Operators that choose, with a guess at what they choose in the interior of a grid.
//!
//! There a thread's position is above any small constant and below any size. A wrong guess ends a
//! [probe](super::Mode), which costs only speed. Each operator here must guess whenever one of its operands
//! moves and all are known, because the [`Trend`] of its result counts on that.

use super::{Comparable, Equatable, Integer, Mode, Number, Outcome, Trend, limit};
use crate::__kernel::syntax::Site;
use crate::__kernel::value::Value;

/// A larger constant is taken for a size, and not for the width of a border.
const WIDEST_BORDER: usize = 16;

/// What is known of an operator's operands.
#[derive(Clone, Copy, Debug)]
pub struct Guess {
    pub(super) mode: Mode,
    pub(super) left: Trend,
    pub(super) right: Trend,
    /// An operand of `&&` is likely to be true, and one of `||` to be false.
    pub(super) likely: Option<bool>,
}

impl Guess {
    #[inline(always)]
    fn swapped(self) -> Self {
        Self { left: self.right, right: self.left, ..self }
    }

    #[inline(always)]
    fn negated(self) -> Self {
        Self { likely: self.likely.map(|likely| !likely), ..self }
    }

    #[inline(always)]
    fn left_moves(self) -> bool {
        self.mode.trusts(self.left) && self.left.moves()
    }

    /// Returns whether the left operand is a position, and the right one its bound.
    #[inline(always)]
    fn is_bounded(self) -> bool {
        let is_across = self.left.has_position() && !self.right.has_position();
        self.left_moves() || (self.mode.trusts(self.left) && is_across)
    }

    /// Makes sure that `left < right` has the `expected` value in the whole run.
    #[inline(always)]
    fn expect_less<T: Value + PartialOrd>(
        self,
        left: T,
        right: T,
        expected: bool,
    ) -> Outcome<bool> {
        self.mode.expect((left < right) == expected)?;
        if expected {
            self.mode.stop_at(self.left, left, right);
            self.mode.unwrapped(self.right, right);
        } else {
            self.mode.unwrapped(self.left, left);
            self.mode.stop_after(self.right, right, left);
        }
        Ok(expected)
    }

    #[inline(always)]
    pub fn less<T: Comparable>(self, left: T, right: T) -> Outcome<bool> {
        let is_left = self.is_bounded();
        if !is_left && !self.swapped().is_bounded() {
            return Ok(left.less(right));
        }
        let (bound, trend) = if is_left { (right, self.right) } else { (left, self.left) };
        let is_border = limit(bound) <= WIDEST_BORDER || limit(bound) as i32 == -1;
        let expected = match self.likely {
            Some(likely) if !trend.is_constant() => likely,
            _ => is_left != (trend.is_constant() && is_border),
        };
        self.expect_less(left, right, expected)
    }

    #[inline(always)]
    pub fn greater<T: Comparable>(self, left: T, right: T) -> Outcome<bool> {
        self.swapped().less(right, left)
    }

    #[inline(always)]
    pub fn greater_or_equal<T: Comparable>(self, left: T, right: T) -> Outcome<bool> {
        Ok(if T::IS_DISCRETE { !self.negated().less(left, right)? } else { left >= right })
    }

    #[inline(always)]
    pub fn less_or_equal<T: Comparable>(self, left: T, right: T) -> Outcome<bool> {
        self.swapped().greater_or_equal(right, left)
    }

    #[inline(always)]
    pub fn not_equal<T: Equatable>(self, left: T, right: T) -> Outcome<bool> {
        if !self.is_bounded() && !self.swapped().is_bounded() {
            return Ok(left.not_equal(right));
        }
        self.mode.expect(left.not_equal(right))?;
        self.mode.stop_at(self.left, left, right);
        self.mode.stop_at(self.right, right, left);
        Ok(true)
    }

    #[inline(always)]
    pub fn equal<T: Equatable>(self, left: T, right: T) -> Outcome<bool> {
        Ok(!self.not_equal(left, right)?)
    }

    /// Takes the condition of an `if` whose arms are the operands, and expects it to pick the one that moves.
    #[inline(always)]
    pub fn pick(self, condition: bool) -> Outcome<bool> {
        if !self.left_moves() && !self.swapped().left_moves() {
            return Ok(condition);
        }
        self.mode.expect(condition == self.left_moves())?;
        Ok(self.left_moves())
    }

    #[inline(always)]
    pub fn min<T: Number>(self, left: T, right: T) -> Outcome<T> {
        if !self.left_moves() && !self.swapped().left_moves() {
            return Ok(left.min(right));
        }
        let (it, moving, bound) =
            if self.left_moves() { (self, left, right) } else { (self.swapped(), right, left) };
        it.expect_less(moving, bound, true)?;
        Ok(moving)
    }

    #[inline(always)]
    pub fn max<T: Number>(self, left: T, right: T) -> Outcome<T> {
        if !self.left_moves() && !self.swapped().left_moves() {
            return Ok(left.max(right));
        }
        let (it, moving, bound) =
            if self.left_moves() { (self, left, right) } else { (self.swapped(), right, left) };
        it.expect_less(moving, bound, false)?;
        Ok(moving)
    }

    /// The right operand's trend is that of both bounds.
    #[inline(always)]
    pub fn clamp<T: Number>(self, value: T, min: T, max: T, site: &'static Site) -> Outcome<T> {
        if self.left_moves() {
            return self.min(self.max(value, min)?, max);
        }
        self.passed(value.try_clamp(min, max, site))
    }

    #[inline(always)]
    pub fn saturating_sub<T: Integer>(self, left: T, right: T) -> Outcome<T> {
        let difference = left.saturating_sub(right);
        if !self.left_moves() {
            return Ok(difference);
        }
        self.expect_less(left, right, false)?;
        self.mode.expect(difference == left.subtract(right))?;
        Ok(self.mode.unwrapped(self.left, left.subtract(right)))
    }

    #[inline(always)]
    pub fn remainder<T: Number>(self, left: T, right: T, site: &'static Site) -> Outcome<T> {
        if self.is_periodic() {
            self.wrap(left, right)
        } else {
            self.passed(left.remainder(right, site))
        }
    }

    #[inline(always)]
    pub fn rem_euclid<T: Number>(self, left: T, right: T, site: &'static Site) -> Outcome<T> {
        if self.is_periodic() {
            self.wrap(left, right)
        } else {
            self.passed(left.try_rem_euclid(right, site))
        }
    }

    /// Drops the check of an operation whose operands are those that the probe had.
    #[inline(always)]
    fn passed<T>(self, outcome: Outcome<T>) -> Outcome<T> {
        if self.mode.is_plain() && self.mode.trusts(self.left.plus(self.right).fixed()) {
            // SAFETY: the probe has been here with the same operands, and did not fail.
            return Ok(unsafe { outcome.unwrap_unchecked() });
        }
        outcome
    }

    #[inline(always)]
    fn is_periodic(self) -> bool {
        self.left_moves() && self.right.has_size()
    }

    /// Finds an index such as `(j + 1) % n` or `(j + n - 1) % n` without a division.
    #[inline(always)]
    fn wrap<T: Number>(self, index: T, period: T) -> Outcome<T> {
        let mut within = index;
        if self.left.has_size() {
            self.expect_less(index, period, false)?;
            within = index.subtract(period);
        }
        self.mode.expect(T::NEUTRAL_FOR_ADD <= within)?;
        self.expect_less(within, period, true)?;
        Ok(within)
    }
}
