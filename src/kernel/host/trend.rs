//! How an integer or a `bool` changes along a run of threads that differ only in x.

use crate::__kernel::helper::Callee;
use crate::__kernel::value::{Slot, Value};

/// It is a constant wherever a body is inlined.
///
/// A known value follows from the launch's scalars and lengths, constants and the thread's position, and never from
/// memory, a float or a variable that changes. It is the same in all the threads of a run, unless it **moves**: then it is
/// more by its **slope** in each, and wraps. Memory safety rests on this much. Whether it has a size or a position only steers guesses.
#[derive(Clone, Copy, Debug)]
pub struct Trend(pub(super) u8);

const SIZE: u8 = 1;
const POSITION: u8 = 2;
const UNKNOWN: u8 = 4;
/// The slope has the bits from this one on.
const SLOPE: u8 = 8;

impl Trend {
    pub(super) const BITS: u32 = u8::BITS;

    pub const CONSTANT: Self = Self(0);
    pub const SIZE: Self = Self(SIZE);
    /// This is the trend of y and z.
    pub const ACROSS: Self = Self(POSITION);
    pub const UNKNOWN: Self = Self(UNKNOWN);

    /// Gives the trend of x and of the index, in a run whose threads are so far apart.
    #[inline(always)]
    pub(super) fn along(stride: u8) -> Self {
        Self(POSITION | (SLOPE * stride))
    }

    /// Keeps the trend of a value of this type, unless that holds floats.
    #[inline(always)]
    pub fn typed<T: Value>(self, _: Slot<T>) -> Self {
        if T::IS_DISCRETE { self } else { Self::UNKNOWN }
    }

    /// Keeps the trend of an operator's or a method's result, unless that is a helper's.
    #[inline(always)]
    pub fn if_built_in<C: Callee>(self, _: Slot<C>) -> Self {
        if C::TREE.is_none() { self } else { Self::UNKNOWN }
    }

    #[inline(always)]
    pub fn of_constant<T: Value>(_: T) -> Self {
        if T::IS_DISCRETE { Self::CONSTANT } else { Self::UNKNOWN }
    }

    /// Gives the trend of a sum, and of a choice that is [guessed](super::Guess) to take whichever operand moves.
    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        if self.slope() == 0 || other.slope() == 0 { Self(self.0 | other.0) } else { Self::UNKNOWN }
    }

    /// Gives the trend of an `if` with these arms, whose condition is the same in the whole run.
    #[inline(always)]
    pub fn either(self, other: Self) -> Self {
        if self.slope() == other.slope() { Self(self.0 | other.0) } else { self.plus(other) }
    }

    #[inline(always)]
    pub fn times(self, factor: u8) -> Self {
        match (self.slope() * SLOPE).checked_mul(factor) {
            Some(slope) => Self((self.0 % SLOPE) | slope),
            None => Self::UNKNOWN,
        }
    }

    /// Gives the trend of a quotient by two. The dividend must [not wrap](super::Mode::unwrapped).
    #[inline(always)]
    pub fn halved(self) -> Self {
        match self.slope() {
            slope @ 2.. if slope % 2 == 0 => Self(self.0 - slope / 2 * SLOPE),
            _ => self.mixed(),
        }
    }

    /// Works like [`Self::halved`], for the remainder.
    #[inline(always)]
    pub fn parity(self) -> Self {
        Self(self.0 % (2 * SLOPE)).mixed()
    }

    /// Gives the trend of an operand that must not move, such as a factor.
    #[inline(always)]
    pub fn fixed(self) -> Self {
        if self.slope() == 0 { self } else { Self::UNKNOWN }
    }

    /// Works like [`Self::fixed`], for an operation that leaves no position to guess at, as `y & 1` does.
    #[inline(always)]
    pub fn mixed(self) -> Self {
        Self(self.fixed().0 & !POSITION | if self.has_position() { SIZE } else { 0 })
    }

    /// Gives the trend of a comparison that is guessed, from that of its operands' sum.
    #[inline(always)]
    pub fn settled(self) -> Self {
        Self(self.0 & UNKNOWN)
    }

    /// Gives the trend of a remainder. Only a size is taken for the period of an index.
    #[inline(always)]
    pub fn modulo(self, divisor: Self) -> Self {
        (if divisor.has_size() { self } else { self.mixed() }).plus(divisor.fixed())
    }

    #[inline(always)]
    pub(super) fn is_known(self) -> bool {
        self.0 & UNKNOWN == 0
    }

    #[inline(always)]
    pub(super) fn is_constant(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub(super) fn moves(self) -> bool {
        self.is_known() && self.slope() > 0
    }

    #[inline(always)]
    pub(super) fn slope(self) -> u8 {
        self.0 / SLOPE
    }

    #[inline(always)]
    pub(super) fn has_size(self) -> bool {
        self.0 & SIZE != 0
    }

    #[inline(always)]
    pub(super) fn has_position(self) -> bool {
        self.0 & POSITION != 0
    }
}
