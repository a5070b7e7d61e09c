//! A call of a `#[kernel]`'s body, for one part of a launch.

use super::{Outcome, or_fail};
use crate::__kernel::syntax::Site;
use crate::{Geometry, HostCall};

pub struct Call<'a, 'b> {
    pub(super) call: &'a mut HostCall<'b>,
    pub(super) has_atoms: bool,
}

impl<'a, 'b> Call<'a, 'b> {
    /// # Safety
    ///
    /// The body must be what the macro wrote for the call's kernel. It may use no atoms but the call's arguments, and none
    /// at all unless it `has_atoms`.
    #[inline(always)]
    pub unsafe fn new(call: &'a mut HostCall<'b>, has_atoms: bool) -> Self {
        Self { call, has_atoms }
    }
}

/// The number must fit, so that no two threads share an index.
pub(super) fn thread_count(geometry: Geometry) -> Outcome<usize> {
    const TOO_MANY: Site =
        Site { problem: "a `usize` cannot count the threads", file: file!(), line: line!() };
    or_fail(geometry.threads().into_iter().try_fold(1, usize::checked_mul), &TOO_MANY)
}
