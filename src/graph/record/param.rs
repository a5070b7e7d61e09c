//! Scalars that change between runs without recording again.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use parking_lot::Mutex;

use super::recorder;
use crate::graph::{Arg, ParamCell, Scalar, ScalarBytes};

/// A scalar argument that is set directly, at a cost that follows the tasks that use it.
///
/// Pass `&param` where a kernel takes a `T`. Each run uses the value that the parameter has when
/// the run is queued. Clones share one value.
///
/// A scalar that a kernel's `#[requires]` or `#[args]` mentions cannot be a parameter, because
/// those are evaluated while recording.
#[derive(Clone)]
pub struct Param<T> {
    pub(super) cell: ParamCell,
    value: PhantomData<T>,
}

impl<T: Scalar> Param<T> {
    /// A parameter that starts at `value`.
    pub fn new(value: T) -> Self {
        let bytes = value.__bytes().with(ScalarBytes::from_slice);
        Self { cell: Arc::new(Mutex::new(bytes)), value: PhantomData }
    }

    /// Sets the value for runs queued from now on.
    ///
    /// All the tasks of a run get one value. So changing it inside a recording that has already used
    /// it fails that recording with [`Error::ParamChanged`](crate::Error::ParamChanged).
    #[track_caller]
    pub fn set(&self, value: T) {
        let (mut held, new) = (self.cell.lock(), value.__bytes().with(ScalarBytes::from_slice));
        if *held != new {
            *held = new;
            drop(held);
            recorder::note_param_change(&self.cell, Location::caller());
        }
    }

    /// The current value.
    pub fn get(&self) -> T {
        T::__read(&self.cell.lock())
    }
}

impl<T: Scalar + fmt::Debug> fmt::Debug for Param<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Param").field(&self.get()).finish()
    }
}

/// What a kernel accepts for a scalar of type `T`: a `T`, or a [`&Param<T>`](Param).
#[diagnostic::on_unimplemented(
    message = "this kernel argument must be `{T}` or `&Param<{T}>`, not `{Self}`",
    label = "expected `{T}`"
)]
pub trait ScalarArg<T>: sealed::Sealed<T> {
    #[doc(hidden)]
    fn as_arg(&self) -> Arg<'_>;
}

#[diagnostic::do_not_recommend]
impl<T: Scalar> ScalarArg<T> for T {
    #[inline]
    fn as_arg(&self) -> Arg<'_> {
        Arg::scalar(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Scalar> ScalarArg<T> for &Param<T> {
    #[inline]
    fn as_arg(&self) -> Arg<'_> {
        Arg::param(self)
    }
}

mod sealed {
    pub trait Sealed<T> {}
    impl<T> Sealed<T> for T {}
    impl<T> Sealed<T> for &super::Param<T> {}
}
