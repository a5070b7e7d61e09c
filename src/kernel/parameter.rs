//! A kernel's parameters, declared and taken by slot so that an unfit type is reported once.

use smallvec::SmallVec;

use super::host::Stored;
use super::ir::{Primitive, Type};
use super::value::{Slot, Value};
use crate::{Element, HostCall, HostView, Parameter, Scalar, Slice};

pub fn scalar<T: Scalar + Value>(_: Slot<T>, name: &'static str) -> Parameter {
    let (whole, ty) = (Parameter::scalar::<T>(name), T::ty());
    let part = |(name, ty): (String, Type)| of_type(name, &ty.in_memory());
    // An enum has the type of its discriminant.
    let is_plain = !ty.has_struct()
        && (ty.as_primitive().is_none() || of_type(String::new(), &ty).type_id == whole.type_id);
    Parameter {
        parts: (!is_plain).then(|| ty.parts(name).into_iter().map(part).collect()),
        ..whole
    }
}

/// Describes a word of the ABI that has this type in the IR.
pub(super) fn of_type(name: String, ty: &Type) -> Parameter {
    macro_rules! among {
        ($($primitive:ident: $rust:ty),*) => {
            match ty.as_primitive() {
                $(Some(Primitive::$primitive) => Parameter::scalar::<$rust>(name),)*
                _ => Parameter { size: ty.bytes(), ..Parameter::scalar::<[u8; 1]>(name) },
            }
        };
    }
    among!(
        Bool: bool, U8: u8, U16: u16, U32: u32, U64: u64, Usize: usize, I8: i8, I16: i16, I32: i32,
        I64: i64, Isize: isize, F16: half::f16, Bf16: half::bf16, F32: f32, F64: f64
    )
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
