//! Operators that choose, with a guess at what they choose in the interior of a grid.
//!
//! There a thread's position is above any small constant and below any size. A wrong guess ends a
//! [probe](super::Mode), which costs only speed.

use super::{Comparable, Integer, Mode, Number, Outcome, limit};
use crate::__kernel::syntax::Site;
use crate::__kernel::value::Value;

/// A larger constant is taken for a size, and not for the width of a border.
const WIDEST_BORDER: isize = 16;

/// What a number is made of besides constants, as a set of the flags below.
#[derive(Clone, Copy, Debug)]
pub struct Trend(pub(super) u8);

impl Trend {
    pub(super) const BITS: u32 = 3;

    pub const CONSTANT: Self = Self(0);
    /// It is the same for all threads of a launch.
    pub const SIZE: Self = Self(1);
    pub const POSITION: Self = Self(2);
    pub const SIZE_AND_POSITION: Self = Self(3);
    pub const UNKNOWN: Self = Self(7);

    #[inline(always)]
    pub(super) fn is_constant(self) -> bool {
        self.0 == Self::CONSTANT.0
    }

    #[inline(always)]
    fn is_uniform(self) -> bool {
        self.0 <= Self::SIZE.0
    }

    #[inline(always)]
    fn is_position(self) -> bool {
        self.0 | Self::SIZE.0 == Self::SIZE_AND_POSITION.0
    }
}

/// What is known of an operator's two operands.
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
        Self { likely: if let Some(likely) = self.likely { Some(!likely) } else { None }, ..self }
    }

    /// Returns whether it is a probe that meets a position and its bound.
    #[inline(always)]
    fn applies(self) -> bool {
        let Self { mode, left, right, .. } = self;
        mode.is_probe()
            && (left.is_position() && right.is_uniform() || right.is_position() && left.is_uniform())
    }

    /// Ends a probe unless the operands are in the order that they have in the interior.
    #[inline(always)]
    fn expect_order<T: Value + PartialOrd>(self, left: T, right: T) -> Outcome {
        if !self.applies() {
            return Ok(());
        }
        let is_left = self.left.is_position();
        let (bound, trend) = if is_left { (right, self.right) } else { (left, self.left) };
        let is_less = match self.likely {
            Some(likely) if !trend.is_constant() => likely,
            _ => is_left != (trend.is_constant() && limit(bound) as isize <= WIDEST_BORDER),
        };
        // The compiler cannot count the iterations up to and including a bound that may be the type's last.
        self.mode.expect(match is_less {
            true => left < right,
            false if is_left => left >= right,
            false => left > right,
        })
    }

    #[inline(always)]
    pub fn less<T: Comparable>(self, left: T, right: T) -> Outcome<bool> {
        self.expect_order(left, right)?;
        Ok(left.less(right))
    }

    #[inline(always)]
    pub fn greater<T: Comparable>(self, left: T, right: T) -> Outcome<bool> {
        self.swapped().less(right, left)
    }

    #[inline(always)]
    pub fn greater_or_equal<T: Comparable>(self, left: T, right: T) -> Outcome<bool> {
        self.negated().expect_order(left, right)?;
        Ok(left.greater_or_equal(right))
    }

    #[inline(always)]
    pub fn less_or_equal<T: Comparable>(self, left: T, right: T) -> Outcome<bool> {
        self.swapped().greater_or_equal(right, left)
    }

    #[inline(always)]
    pub fn not_equal<T: Comparable>(self, left: T, right: T) -> Outcome<bool> {
        let differ = left.not_equal(right);
        self.mode.expect(differ || !self.applies())?;
        Ok(differ)
    }

    #[inline(always)]
    pub fn equal<T: Comparable>(self, left: T, right: T) -> Outcome<bool> {
        Ok(!self.not_equal(left, right)?)
    }

    #[inline(always)]
    pub fn min<T: Number>(self, left: T, right: T) -> Outcome<T> {
        self.expect_order(left, right)?;
        Ok(left.min(right))
    }

    #[inline(always)]
    pub fn max<T: Number>(self, left: T, right: T) -> Outcome<T> {
        self.expect_order(left, right)?;
        Ok(left.max(right))
    }

    #[inline(always)]
    pub fn clamp<T: Number>(self, value: T, min: T, max: T, site: &'static Site) -> Outcome<T> {
        self.mode.expect(!self.applies() || (min <= value && value < max))?;
        value.clamp(min, max, site)
    }

    #[inline(always)]
    pub fn saturating_sub<T: Integer>(self, left: T, right: T) -> Outcome<T> {
        self.mode.expect(!self.applies() || left >= right)?;
        Ok(left.saturating_sub(right))
    }

    #[inline(always)]
    pub fn remainder<T: Number>(self, left: T, right: T, site: &'static Site) -> Outcome<T> {
        if let Some(it) = self.wrapped(left, right)? { Ok(it) } else { left.remainder(right, site) }
    }

    #[inline(always)]
    pub fn rem_euclid<T: Integer>(self, left: T, right: T, site: &'static Site) -> Outcome<T> {
        if let Some(it) = self.wrapped(left, right)? { Ok(it) } else { left.rem_euclid(right, site) }
    }

    /// Finds a periodic index such as `(j + 1) % n` or `(j + n - 1) % n` without a division, if it can.
    #[inline(always)]
    fn wrapped<T: Number>(self, index: T, period: T) -> Outcome<Option<T>> {
        if !self.left.is_position() || self.right.0 != Trend::SIZE.0 {
            return Ok(None);
        }
        let has_period = self.left.0 == Trend::SIZE_AND_POSITION.0;
        let within = if has_period { index.subtract(period) } else { index };
        // The first comparison rules out that the subtraction has wrapped into range.
        let is_right =
            period < period.add(period) && T::NEUTRAL_FOR_ADD <= within && within < period;
        self.mode.expect(is_right)?;
        Ok(if is_right { Some(within) } else { None })
    }
}
