//! Arguments, on their way into a recording.

use std::any::TypeId;

use super::param::ParamCell;
use super::recording::Recording;
use super::slice::Span;
use super::task::Mode;
use super::{Element, Param, Parameter, Scalar, Slice};

/// One argument of [`Kernel::launch`](crate::Kernel::launch).
#[derive(Clone, Copy, Debug)]
pub struct Arg<'a> {
    value: Value<'a>,
    /// Of the scalar, or of one element.
    type_id: TypeId,
    size: usize,
}

#[derive(Clone, Copy, Debug)]
enum Value<'a> {
    Scalar(&'a [u8]),
    Param(&'a ParamCell),
    Slice(Span, Mode),
    Absent,
}

impl<'a> Arg<'a> {
    #[inline]
    fn new<T: 'static>(value: Value<'a>) -> Self {
        Self { value, type_id: TypeId::of::<T>(), size: size_of::<T>() }
    }

    /// A value.
    #[inline]
    pub fn scalar<T: Scalar>(value: &'a T) -> Self {
        Self::new::<T>(Value::Scalar(bytemuck::bytes_of(value)))
    }

    /// A value that can change between runs.
    #[inline]
    pub fn param<T: Scalar>(param: &'a Param<T>) -> Self {
        Self::new::<T>(Value::Param(&param.cell))
    }

    /// A buffer for a [`Parameter::read`].
    #[inline]
    pub fn read<T: Element>(slice: &'a Slice<T>) -> Self {
        Self::new::<T>(Value::Slice(slice.span(), Mode::READ))
    }

    /// A buffer for a [`Parameter::read_write`].
    #[inline]
    pub fn read_write<T: Element>(slice: &'a mut Slice<T>) -> Self {
        Self::new::<T>(Value::Slice(slice.span(), Mode::READ | Mode::WRITE))
    }

    /// A buffer for a [`Parameter::out`].
    #[inline]
    pub fn out<T: Element>(slice: &'a mut Slice<T>) -> Self {
        Self::new::<T>(Value::Slice(slice.span(), Mode::WRITE))
    }

    /// No buffer, for an optional parameter.
    #[inline]
    pub fn absent<T: Element>() -> Self {
        Self::new::<T>(Value::Absent)
    }

    /// Whether two slices may overlap. `kernels!` asks this of each pair with a written one, which is
    /// much quicker than the full check.
    #[doc(hidden)]
    #[inline(always)]
    pub fn __meets(self, other: Arg<'_>) -> bool {
        matches!((self.value, other.value), (Value::Slice(ours, _), Value::Slice(theirs, _)) if ours.meets(theirs))
    }

    pub(super) fn fits(&self, parameter: &Parameter) -> bool {
        self.type_id == parameter.type_id
            && match self.value {
                Value::Scalar(_) | Value::Param(_) => parameter.mode.is_none(),
                Value::Slice(_, mode) => parameter.mode == Some(mode),
                Value::Absent => parameter.optional,
            }
    }
}

/// Takes the arguments of the task being recorded, in order.
#[doc(hidden)]
#[expect(missing_debug_implementations, reason = "only generated code meets it")]
pub struct Arguments<'a>(pub(super) &'a mut Recording);

impl Arguments<'_> {
    /// Inlined, so that each argument of a declared kernel comes down to a few stores.
    #[inline(always)]
    pub fn push(&mut self, argument: Arg<'_>) {
        match argument.value {
            Value::Scalar(bytes) => self.0.push_scalar(bytes),
            Value::Param(cell) => self.0.push_param(cell, argument.size),
            Value::Slice(span, mode) => self.0.push_access(span, mode, argument.size),
            Value::Absent => self.0.push_absent(),
        }
    }

    /// Stands for a table, whose slices are pushed after all parameters.
    #[inline(always)]
    pub fn push_table_len(&mut self, slices: usize) {
        // More than this would also be too many accesses.
        self.0.push_scalar(&(slices as u32).to_ne_bytes());
    }

    /// Refuses the task if two of its arguments overlap and one is written.
    #[inline(always)]
    pub fn check_overlap(&mut self) {
        self.0.check_overlap();
    }
}
