//! A kernel's parameters, declared and taken by slot so that an unfit type is reported once.

use smallvec::SmallVec;

use super::host::Stored;
use super::value::Slot;
use crate::{Element, HostCall, HostView, Parameter, Scalar, Slice};

pub fn scalar<T: Scalar>(_: Slot<T>, name: &'static str) -> Parameter {
    Parameter::scalar::<T>(name)
}

pub fn read<T: Element>(_: Slot<T>, name: &'static str) -> Parameter {
    Parameter::read::<T>(name)
}

pub fn read_write<T: Element>(_: Slot<T>, name: &'static str) -> Parameter {
    Parameter::read_write::<T>(name)
}

pub fn out<T: Element>(_: Slot<T>, name: &'static str) -> Parameter {
    Parameter::out::<T>(name)
}

pub fn table<T: Element>(_: Slot<T>, name: &'static str) -> Parameter {
    Parameter::table::<T>(name)
}

pub fn take_scalar<T: Scalar>(_: Slot<T>, call: &mut HostCall<'_>) -> T {
    call.scalar()
}

/// Other threads may be writing elements that this part of the launch does not read.
///
/// # Safety
///
/// The cells may only be read, and only by the body of the call's kernel.
#[inline(always)]
pub unsafe fn take_slice<'a, T: Element + Stored>(
    _: Slot<T>,
    call: &mut HostCall<'a>,
) -> &'a [T::Cells] {
    // SAFETY: `Stored` promises the layout, and the caller the rest.
    unsafe { call.shared_slice::<T, _>() }
}

/// # Safety
///
/// The argument must be writable, and only the body of the call's kernel may use it.
#[inline(always)]
pub unsafe fn take_slice_mut<'a, T: Element + Stored>(
    _: Slot<T>,
    call: &mut HostCall<'a>,
) -> &'a [T::Atoms] {
    // SAFETY: `Stored` promises the layout, and the caller the rest.
    unsafe { call.shared_slice::<T, _>() }
}

/// # Safety
///
/// The caller must keep the contract of [`take_slice`].
#[inline(always)]
pub unsafe fn take_view<'a, T: Element + Stored, const N: usize>(
    _: Slot<T>,
    call: &mut HostCall<'a>,
) -> HostView<'a, T::Cells, N> {
    // SAFETY: `Stored` promises the layout, and the caller the rest.
    unsafe { call.shared_view::<T, N>().cast() }
}

/// # Safety
///
/// The caller must keep the contract of [`take_slice_mut`].
#[inline(always)]
pub unsafe fn take_view_mut<'a, T: Element + Stored, const N: usize>(
    _: Slot<T>,
    call: &mut HostCall<'a>,
) -> HostView<'a, T::Atoms, N> {
    // SAFETY: `Stored` promises the layout, and the caller the rest.
    unsafe { call.shared_view::<T, N>().cast() }
}

pub fn take_table<'a, T: Element>(_: Slot<T>, call: &mut HostCall<'a>) -> Vec<&'a [T]> {
    call.table()
}

/// The iterator is the user's code, so it must end before the recorder is entered. It is
/// followed only until the recording is sure to refuse it.
#[inline]
pub fn collect_table<'a, T: Element>(
    slices: impl IntoIterator<Item = &'a Slice<T>>,
) -> SmallVec<[&'a Slice<T>; 8]> {
    slices.into_iter().take(crate::graph::MAX_ACCESSES + 1).collect()
}
