//! What `#[derive(KernelType)]` makes of a struct that buffers hold.
//!
//! The derive writes a twin with the same fields, each wrapped in atoms or in cells, so that a body can name one field
//! of an element.

use super::{Store, Stored};

/// # Safety
///
/// `Of<T>` must have the layout of `T`.
pub unsafe trait Wrapping {
    type Of<T: Stored>: Store<Value = T>;
}

pub struct InAtoms;

pub struct InCells;

// SAFETY: `Stored` promises the layout.
unsafe impl Wrapping for InAtoms {
    type Of<T: Stored> = T::Atoms;
}

// SAFETY: as above.
unsafe impl Wrapping for InCells {
    type Of<T: Stored> = T::Cells;
}

/// A `#[repr(C)]` struct whose fields all have one alignment has no padding. Of a generic one, no more can be proven.
#[diagnostic::on_unimplemented(
    message = "the fields of a generic struct that buffers hold must all have one alignment",
    note = "give all fields the struct's own number type, or remove `#[repr(C)]` if no buffer holds it"
)]
pub trait SameAlignment<Other> {}

impl<T> SameAlignment<T> for T {}
