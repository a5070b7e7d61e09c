//! The bounds below which a block's threads get a loop without comparisons.

use crate::__kernel::value::Value;

/// The numbers that a body compares its index with, in guards and bounds checks.
///
/// They are nested pairs because the optimiser deletes a loop over an array that only assumes.
pub trait Limits: Copy {
    const IS_EMPTY: bool = false;

    fn lowest(self) -> usize;

    /// # Safety
    ///
    /// `index` must be below the lowest.
    unsafe fn assume_above(self, index: usize);
}

impl Limits for () {
    const IS_EMPTY: bool = true;

    #[inline(always)]
    fn lowest(self) -> usize {
        usize::MAX
    }

    #[inline(always)]
    unsafe fn assume_above(self, _: usize) {}
}

impl<Rest: Limits> Limits for (usize, Rest) {
    #[inline(always)]
    fn lowest(self) -> usize {
        self.0.min(self.1.lowest())
    }

    #[inline(always)]
    unsafe fn assume_above(self, index: usize) {
        // SAFETY: what is below the lowest is below each.
        unsafe {
            std::hint::assert_unchecked(index < self.0);
            self.1.assume_above(index);
        }
    }
}

/// An integer parameter as a limit. For any other value it is arbitrary, which only costs speed.
#[inline(always)]
pub fn limit(value: impl Value) -> usize {
    let mut limit = usize::MAX;
    value.each_bits(&mut |bits, _| limit = bits as usize);
    limit
}
