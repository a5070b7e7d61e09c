//! Arguments for kernels built at run time.

use std::any::TypeId;

use super::param::ParamCell;
use super::slice::Span;
use super::{Element, Param, Scalar, Slice};

/// One argument of [`Kernel::launch`](crate::Kernel::launch).
#[derive(Debug)]
pub struct Arg<'a> {
    pub(super) value: Value<'a>,
    /// Of the scalar, or of one element.
    pub(super) type_id: TypeId,
}

#[derive(Debug)]
pub(super) enum Value<'a> {
    Scalar(&'a [u8]),
    Param(&'a ParamCell),
    Slice { span: Span, writable: bool },
    Absent,
}

impl<'a> Arg<'a> {
    #[inline]
    fn new<T: 'static>(value: Value<'a>) -> Self {
        Self { value, type_id: TypeId::of::<T>() }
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

    /// A buffer to read.
    #[inline]
    pub fn slice<T: Element>(slice: &'a Slice<T>) -> Self {
        Self::new::<T>(Value::Slice { span: slice.span(), writable: false })
    }

    /// A buffer to write.
    #[inline]
    pub fn slice_mut<T: Element>(slice: &'a mut Slice<T>) -> Self {
        Self::new::<T>(Value::Slice { span: slice.span(), writable: true })
    }

    /// No buffer, for an optional parameter.
    #[inline]
    pub fn absent<T: Element>() -> Self {
        Self::new::<T>(Value::Absent)
    }
}
