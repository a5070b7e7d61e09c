//! What the host's copy of a kernel calls.
//!
//! The macro turns every operator, method and index into a call of something here. The bounds keep
//! a kernel inside the language, and a failure is returned, never unwound.

mod atomic;
mod blocks;
mod call;
mod fields;
mod float;
mod guess;
mod limits;
mod memory;
mod mode;
mod number;
mod prefetch;
mod print;
mod ranges;
mod slices;
mod threads;
mod trend;
mod view;
mod warps;

use std::cell::Cell;

pub use atomic::*;
pub use blocks::*;
pub use call::Call;
use call::thread_count;
pub use fields::*;
pub use float::*;
pub use guess::*;
pub use limits::*;
pub use memory::*;
pub use mode::Mode;
pub(crate) use number::methods;
pub use number::*;
pub use prefetch::{Stream, stream};
pub use print::*;
pub use ranges::*;
pub use slices::*;
pub use threads::*;
pub use trend::Trend;
pub use view::*;
pub use warps::*;

use super::helper::Context;
use super::syntax::Site;

pub type Outcome<T = ()> = Result<T, Failed>;

/// It holds nothing, since a pointer would share its bytes with a struct's floats and keep those out of registers.
pub struct Failed(());

thread_local! {
    static LATEST_FAILURE: Cell<&'static Site> = const { Cell::new(Context::ORDINARY.site) };
}

impl Failed {
    /// Nothing else may have failed on this thread since.
    pub fn site(self) -> &'static Site {
        LATEST_FAILURE.get()
    }
}

/// A probe has made up what it reads, so it passes on. Each thread of its run checks for itself.
#[inline(always)]
pub fn assert(condition: bool, mode: Mode, site: &'static Site) -> Outcome {
    if condition || mode.is_probe() { Ok(()) } else { fail(site) }
}

/// Without the hint, loops full of checks seem short, and lose their registers to other code.
#[inline(always)]
pub fn fail<T>(site: &'static Site) -> Outcome<T> {
    std::hint::cold_path();
    LATEST_FAILURE.set(site);
    Err(Failed(()))
}

#[inline(always)]
pub(super) fn or_fail<T>(value: Option<T>, site: &'static Site) -> Outcome<T> {
    match value {
        Some(value) => Ok(value),
        None => fail(site),
    }
}
