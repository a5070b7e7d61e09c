//! How an integer or a `bool` changes along a run of threads that differ only in x.

use crate::__kernel::value::{Slot, Value};

/// It is a constant wherever a body is inlined.
///
/// A known value follows from the launch's scalars and lengths, constants and the thread's position, and never from
/// memory, a float or a variable that changes. It is the same in all the threads of a run, unless it **moves**: then it is
/// one more in each, and wraps. Memory safety rests on this much. Whether it has a size or a position only steers guesses.
#[derive(Clone, Copy, Debug)]
pub struct Trend(pub(super) u8);

const SIZE: u8 = 1;
const POSITION: u8 = 2;
const MOVES: u8 = 4;
const UNKNOWN: u8 = 8;

impl Trend {
    pub(super) const BITS: u32 = 4;

    pub const CONSTANT: Self = Self(0);
    pub const SIZE: Self = Self(SIZE);
    /// This is the trend of y and z.
    pub const ACROSS: Self = Self(POSITION);
    /// This is the trend of x and of the index.
    pub const ALONG: Self = Self(POSITION | MOVES);
    pub const UNKNOWN: Self = Self(UNKNOWN);

    /// Keeps the trend of a value of this type, unless that holds floats.
    #[inline(always)]
    pub fn typed<T: Value>(self, _: Slot<T>) -> Self {
        if T::IS_DISCRETE { self } else { Self::UNKNOWN }
    }

    #[inline(always)]
    pub fn of_constant<T: Value>(_: T) -> Self {
        if T::IS_DISCRETE { Self::CONSTANT } else { Self::UNKNOWN }
    }

    /// Gives the trend of a sum, and of a choice that is [guessed](super::Guess) to take whichever operand moves.
    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        if self.0 & other.0 & MOVES == 0 { Self(self.0 | other.0) } else { Self::UNKNOWN }
    }

    /// Gives the trend of an operand that must not move, such as a factor.
    #[inline(always)]
    pub fn fixed(self) -> Self {
        if self.0 & MOVES == 0 { self } else { Self::UNKNOWN }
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
        self.0 & (MOVES | UNKNOWN) == MOVES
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
