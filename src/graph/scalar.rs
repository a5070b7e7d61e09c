//! The values that tasks take beside their buffers.

use std::fmt;
use std::sync::Arc;

use bytemuck::{CheckedBitPattern, NoUninit};
use parking_lot::Mutex;
use smallvec::SmallVec;

/// A type that kernels take by value: a number, `bool`, a struct or an enum that derives
/// [`KernelType`](macro@crate::KernelType), or a `#[repr(C)]` struct that derives [`bytemuck::Pod`].
///
/// # Safety
///
/// Only kernweave and its derive may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel by value",
    note = "use a number, `bool`, an array of those, or a struct or an enum that derives `KernelType`"
)]
pub unsafe trait Scalar: Copy + Send + Sync + 'static {
    /// A task holds it in so many bytes.
    #[doc(hidden)]
    const __SIZE: usize;

    #[doc(hidden)]
    fn __bytes(&self) -> Bytes<'_>;

    #[doc(hidden)]
    fn __read(bytes: &[u8]) -> Self;
}

// SAFETY: the size is that of the bytes.
#[diagnostic::do_not_recommend]
unsafe impl<T: NoUninit + CheckedBitPattern + Send + Sync> Scalar for T {
    const __SIZE: usize = size_of::<T>();

    #[inline(always)]
    fn __bytes(&self) -> Bytes<'_> {
        Bytes::Plain(bytemuck::bytes_of(self))
    }

    #[inline(always)]
    fn __read(bytes: &[u8]) -> Self {
        bytemuck::checked::pod_read_unaligned(bytes)
    }
}

/// A scalar on its way to a task.
#[derive(Clone, Copy)]
pub enum Bytes<'a> {
    /// It is held as it lies in memory.
    Plain(&'a [u8]),
    /// It may have padding, so its numbers are copied one after another.
    Packed(&'a (dyn Pack + Sync)),
}

/// Gives a value's numbers in the order of their declaration.
pub trait Pack {
    /// Appends their bytes.
    fn pack(&self, bytes: &mut ScalarBytes);
}

impl Bytes<'_> {
    #[inline(always)]
    pub(crate) fn with<R>(self, take: impl FnOnce(&[u8]) -> R) -> R {
        match self {
            Self::Plain(bytes) => take(bytes),
            Self::Packed(value) => {
                let mut bytes = ScalarBytes::new();
                value.pack(&mut bytes);
                take(&bytes)
            }
        }
    }
}

impl fmt::Debug for Bytes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with(|bytes| bytes.fmt(f))
    }
}

pub(crate) type ScalarBytes = SmallVec<[u8; 16]>;
pub(crate) type ParamCell = Arc<Mutex<ScalarBytes>>;
