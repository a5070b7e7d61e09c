//! The ranges of `for` loops.

use std::iter::{Fuse, StepBy};
use std::marker::PhantomData;
use std::ops::Range;

use super::number::methods;
use super::{Integer, Outcome, fail};
use crate::__kernel::syntax::Site;

/// The optimiser cannot count the iterations of a `RangeInclusive` in time to vectorise the loop around it.
pub struct Inclusive<T>(Range<i128>, PhantomData<T>);

impl<T: Integer> Iterator for Inclusive<T> {
    type Item = T;

    methods! {
        fn next(&mut self) -> Option<T> = self.0.next().map(T::narrow);
        fn nth(&mut self, skipped: usize) -> Option<T> = self.0.nth(skipped).map(T::narrow);
        fn size_hint(&self) -> (usize, Option<usize>) = self.0.size_hint();
    }
}

impl<T: Integer> DoubleEndedIterator for Inclusive<T> {
    methods! {
        fn next_back(&mut self) -> Option<T> = self.0.next_back().map(T::narrow);
        fn nth_back(&mut self, skipped: usize) -> Option<T> = self.0.nth_back(skipped).map(T::narrow);
    }
}

#[inline(always)]
pub fn range<T: Integer>(start: T, end: T) -> Range<T> {
    start..end
}

#[inline(always)]
pub fn inclusive_range<T: Integer>(start: T, end: T) -> Inclusive<T> {
    Inclusive(start.widen()..end.widen() + 1, PhantomData)
}

/// Fusing keeps `step_by` from counting its steps first, which is a division in each thread.
#[inline(always)]
pub fn step_by<I: Iterator>(
    range: I,
    step: usize,
    site: &'static Site,
) -> Outcome<StepBy<Fuse<I>>> {
    if step == 0 { fail(site) } else { Ok(range.fuse().step_by(step)) }
}
