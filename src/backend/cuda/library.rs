//! Whether NVIDIA's libraries can be loaded. cudarc panics on the first call into a missing one.
//!
//! cudarc has its own test only when it loads at run time. Where the application links the
//! libraries instead, the glob imports below find no such test, and this one answers.

#![allow(dead_code, unused_imports, reason = "cudarc's features decide which test is used")]

unsafe fn is_culib_present() -> bool {
    true
}

pub(super) fn has_driver() -> bool {
    use cudarc::driver::sys::*;
    // SAFETY: it only loads the vendor's library, whose initialisers have no preconditions.
    unsafe { is_culib_present() }
}

pub(super) fn has_nvrtc() -> bool {
    use cudarc::nvrtc::sys::*;
    // SAFETY: it only loads the vendor's library, whose initialisers have no preconditions.
    unsafe { is_culib_present() }
}
