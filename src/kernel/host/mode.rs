//! The three ways in which a body runs.
//!
//! A stencil's guards and checks keep a compiler from vectorising it, though in the interior they all go one way. So one
//! thread is **probed**: it goes through the body without touching memory. At each check and [guess](Guess) whose
//! operands have a known [`Trend`], the probe ends if that goes the wrong way, and else works out for how many threads it will
//! not. That **run** of threads then goes through a **plain** copy of the body, which has none of those.
//!
//! A thread of the run must not trust what the probe has not seen. So nothing is trusted under a condition of unknown
//! trend, and a probe ends at any jump, and at any loop but a short one of constant length.

use std::cell::Cell;
use std::ptr;

use super::{Failed, Guess, Load, Outcome, Store, Trend, limit};
use crate::__kernel::helper::Callee;
use crate::__kernel::value::{Slot, Value};

/// A longer loop is not unrolled, and so keeps the loop around it from being vectorised.
const LONGEST_UNROLLED: usize = 32;
/// A trend is followed through so many nested calls. A method may call itself where no thread gets to.
const DEEPEST_CALL: u8 = 8;

/// It is a constant wherever a body is inlined.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    kind: Kind,
    /// The probe has been here if any thread of its run gets here.
    is_steady: bool,
    /// A helper finds the [`Trend`] of each argument here, in a code that makes zero the unknown one.
    arguments: u128,
    /// So many calls lie around the one whose trend is asked for.
    depth: u8,
    /// The threads of a run are so far apart.
    stride: u8,
    /// A probe keeps the length of its run here.
    run: *const Cell<usize>,
}

// SAFETY: only a probe has a pointer, and only generated code has a probe, which it passes to nothing but helpers.
unsafe impl Send for Mode {}
// SAFETY: as above.
unsafe impl Sync for Mode {}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Atomic,
    Probe,
    Plain,
}

impl Mode {
    /// It trusts nothing, and other threads of the host may use the same atoms.
    pub const ATOMIC: Self = Self {
        kind: Kind::Atomic,
        is_steady: false,
        arguments: 0,
        depth: 0,
        stride: 1,
        run: ptr::null(),
    };

    /// # Safety
    ///
    /// `run` must outlast the mode.
    #[inline(always)]
    pub(super) unsafe fn probe(run: &Cell<usize>, stride: u8) -> Self {
        Self { kind: Kind::Probe, is_steady: true, arguments: 0, depth: 0, stride, run }
    }

    /// # Safety
    ///
    /// The thread must be in the run of a probe with this `stride` that has not ended early. No other thread of the host may write
    /// an atom that it reads, or use one that it writes.
    #[inline(always)]
    pub(super) unsafe fn plain(stride: u8) -> Self {
        Self { kind: Kind::Plain, is_steady: true, stride, ..Self::ATOMIC }
    }

    #[inline(always)]
    pub(super) fn is_plain(self) -> bool {
        matches!(self.kind, Kind::Plain)
    }

    #[inline(always)]
    pub(super) fn is_probe(self) -> bool {
        matches!(self.kind, Kind::Probe)
    }

    /// Gives the trend of x and of the index.
    #[inline(always)]
    pub fn along(self) -> Trend {
        Trend::along(self.stride)
    }

    /// Gives the mode of code that runs only under a condition.
    #[inline(always)]
    pub fn under(self, condition: Trend) -> Self {
        Self { is_steady: self.trusts(condition), ..self }
    }

    #[inline(always)]
    pub(super) fn trusts(self, trend: Trend) -> bool {
        self.is_steady && trend.is_known()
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
        // Nobody asks where a probe has ended.
        if self.is_probe() && !condition {
            std::hint::cold_path();
            return Err(Failed(()));
        }
        Ok(())
    }

    /// Ends a probe at a loop that is long, or whose length the compiler cannot know.
    #[inline(always)]
    pub fn iterate(self, length: Trend, range: &impl Iterator) -> Outcome {
        self.expect(length.is_constant() && range.size_hint().0 <= LONGEST_UNROLLED)
    }

    /// Ends a probe's run before a `value` that moves gets to the `bound`.
    #[inline(always)]
    pub(super) fn stop_at<T: Value>(self, trend: Trend, value: T, bound: T) {
        self.shorten(trend, distance(value, bound));
    }

    /// Ends a probe's run before a `value` that moves passes the `bound`.
    #[inline(always)]
    pub(super) fn stop_after<T: Value>(self, trend: Trend, value: T, bound: T) {
        self.shorten(trend, distance(value, bound).saturating_add(1));
    }

    /// Ends a probe's run before a `value` that moves wraps, whether or not it has a sign.
    #[inline(always)]
    pub fn unwrapped<T: Value>(self, trend: Trend, value: T) -> T {
        self.shorten(trend, (!limit(value) & mask::<T>() >> 1) + 1);
        value
    }

    #[inline(always)]
    fn shorten(self, trend: Trend, distance: usize) {
        if self.is_probe() && self.is_steady && trend.moves() {
            // SAFETY: a probe's cell outlasts it.
            let run = unsafe { &*self.run };
            run.set(Ord::min(run.get(), distance.div_ceil(trend.slope().into())));
        }
    }

    /// Returns whether the index is in range. `len` must be the same in all threads, unless the `trend` is unknown.
    #[inline(always)]
    pub(super) fn holds(self, trend: Trend, index: usize, len: usize) -> bool {
        self.stop_at(trend, index, len);
        (self.is_plain() && self.trusts(trend)) || index < len
    }

    #[inline(always)]
    pub fn guess(self, left: Trend, right: Trend, likely: Option<bool>) -> Guess {
        Guess { mode: self.under(left.plus(right)), left, right, likely }
    }

    /// Starts a helper's mode, to which the arguments are added from the last to the first.
    #[inline(always)]
    pub fn call(self) -> Self {
        Self { arguments: 0, ..self }
    }

    #[inline(always)]
    pub fn with(self, argument: Trend) -> Self {
        Self {
            arguments: self.arguments << Trend::BITS | u128::from(argument.0 ^ Trend::UNKNOWN.0),
            ..self
        }
    }

    /// Gives the trend of a call in this mode.
    #[inline(always)]
    pub fn result<C: Callee>(self, _: Slot<C>) -> Trend {
        if self.is_steady && self.depth < DEEPEST_CALL {
            C::trend(Self { depth: self.depth + 1, ..self })
        } else {
            Trend::UNKNOWN
        }
    }

    #[inline(always)]
    pub fn argument(self, position: u32) -> Trend {
        Trend(self.arguments.unbounded_shr(position * Trend::BITS) as u8 ^ Trend::UNKNOWN.0)
    }
}

#[inline(always)]
fn distance<T: Value>(from: T, to: T) -> usize {
    limit(to).wrapping_sub(limit(from)) & mask::<T>()
}

/// Has as many ones as an integer of this type has bits.
#[inline(always)]
fn mask<T>() -> usize {
    const { usize::MAX.unbounded_shr(usize::BITS.saturating_sub(8 * size_of::<T>() as u32)) }
}
