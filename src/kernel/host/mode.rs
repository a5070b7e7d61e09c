//! The three ways in which a body runs.
//!
//! A compiler vectorises a loop only if it can tell beforehand where the loop ends, and a stencil's guards
//! hide that. So the fast loop first **probes** each thread: it goes through the body without touching memory,
//! and ends at a check that fails or a [guess](Guess) that is wrong. The optimiser reduces the probe to the
//! loop's bounds, and drops from the real run whatever the probe has decided. No result depends on a probe.

use super::{Guess, Load, Outcome, Store, Trend, fail};
use crate::__kernel::syntax::Site;

/// A longer loop is not unrolled, and so keeps the loop around it from being vectorised.
const LONGEST_UNROLLED: usize = 32;

/// It is a constant wherever a body is inlined.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    kind: Kind,
    /// A helper finds the [`Trend`] of each argument here.
    arguments: u64,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Atomic,
    Probe,
    Plain,
}

impl Mode {
    /// Other threads of the host may use the same atoms.
    pub const ATOMIC: Self = Self { kind: Kind::Atomic, arguments: 0 };
    pub(super) const PROBE: Self = Self { kind: Kind::Probe, ..Self::ATOMIC };

    /// # Safety
    ///
    /// No other thread of the host may write an atom that is read in this mode, or use one that is written.
    #[inline(always)]
    pub(super) unsafe fn plain() -> Self {
        Self { kind: Kind::Plain, ..Self::ATOMIC }
    }

    #[inline(always)]
    pub(super) fn is_plain(self) -> bool {
        matches!(self.kind, Kind::Plain)
    }

    #[inline(always)]
    pub(super) fn is_probe(self) -> bool {
        matches!(self.kind, Kind::Probe)
    }

    /// A probe sees zeros.
    #[inline(always)]
    pub fn load<L: Load>(self, place: &L) -> L::Value {
        if self.is_probe() { L::zero() } else { place.load(self) }
    }

    #[inline(always)]
    pub fn store<S: Store>(self, place: &S, value: S::Value) {
        if !self.is_probe() {
            place.store(value, self);
        }
    }

    /// Ends a probe unless the `condition` holds.
    #[inline(always)]
    pub fn expect(self, condition: bool) -> Outcome {
        const UNEXPECTED: Site = Site { problem: "a probe ended", file: file!(), line: line!() };
        if self.is_probe() && !condition { fail(&UNEXPECTED) } else { Ok(()) }
    }

    /// Ends a probe at a loop that is long, or whose length the compiler cannot know.
    #[inline(always)]
    pub fn iterate<I: Iterator>(self, length: Trend, range: I) -> Outcome<I> {
        self.expect(length.is_constant() && range.size_hint().0 <= LONGEST_UNROLLED)?;
        Ok(range)
    }

    #[inline(always)]
    pub fn guess(self, left: Trend, right: Trend, likely: Option<bool>) -> Guess {
        Guess { mode: self, left, right, likely }
    }

    /// Starts a helper's mode, to which the arguments are added from the last to the first.
    #[inline(always)]
    pub fn call(self) -> Self {
        Self { arguments: 0, ..self }
    }

    #[inline(always)]
    pub fn with(self, argument: Trend) -> Self {
        Self { arguments: self.arguments << Trend::BITS | u64::from(argument.0), ..self }
    }

    /// Mixes `trend` with that of the helper's argument at `position`.
    #[inline(always)]
    pub fn and_argument(self, trend: Trend, position: u32) -> Trend {
        Trend(trend.0 | (self.arguments >> (position * Trend::BITS)) as u8 % (1 << Trend::BITS))
    }
}
