//! Arguments, on their way into a recording.

use std::any::TypeId;

use super::recording::Recording;
use super::slice::Span;
use crate::graph::{
    Bytes, Element, Mode, Param, ParamCell, Parameter, Scalar, Slice, View, Window,
};

/// One argument of [`Kernel::launch`](crate::Kernel::launch).
#[derive(Clone, Copy, Debug)]
pub struct Arg<'a> {
    value: Value<'a>,
    /// This is the type of the scalar, or of one element.
    type_id: TypeId,
    size: usize,
}

#[derive(Clone, Copy, Debug)]
enum Value<'a> {
    Scalar(Bytes<'a>),
    Param(&'a ParamCell),
    Slice(Span, Mode),
    /// A view for a kernel's parameter.
    View(&'a Window, Mode),
    /// A view of which only the memory matters.
    Box(&'a Window, Mode),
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
        Self::new::<T>(Value::Scalar(value.__bytes()))
    }

    /// A value that can change between runs.
    #[inline]
    pub fn param<T: Scalar>(param: &'a Param<T>) -> Self {
        Self { size: T::__SIZE, ..Self::new::<T>(Value::Param(&param.cell)) }
    }

    pub(in crate::graph) fn param_cell(self) -> Option<&'a ParamCell> {
        if let Value::Param(cell) = self.value { Some(cell) } else { None }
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

    /// A view for a [`Parameter::read`] that is a [`view`](Parameter::view).
    #[inline]
    pub fn read_view<T: Element, const N: usize>(view: &'a View<T, N>) -> Self {
        Self::new::<T>(Value::View(view.window(), Mode::READ))
    }

    /// A view for a [`Parameter::read_write`] that is a [`view`](Parameter::view).
    #[inline]
    pub fn read_write_view<T: Element, const N: usize>(view: &'a mut View<T, N>) -> Self {
        Self::new::<T>(Value::View(view.window(), Mode::READ | Mode::WRITE))
    }

    /// A view for a [`Parameter::out`] that is a [`view`](Parameter::view).
    #[inline]
    pub fn out_view<T: Element, const N: usize>(view: &'a mut View<T, N>) -> Self {
        Self::new::<T>(Value::View(view.window(), Mode::WRITE))
    }

    #[inline]
    pub(in crate::graph) fn read_box<T: Element, const N: usize>(view: &'a View<T, N>) -> Self {
        Self::new::<T>(Value::Box(view.window(), Mode::READ))
    }

    /// The same memory, for a task that overwrites it.
    #[inline]
    pub(in crate::graph) fn overwritten(self) -> Self {
        self.in_mode(Mode::WRITE)
    }

    #[inline]
    pub(in crate::graph) fn in_mode(mut self, new: Mode) -> Self {
        if let Value::Slice(_, mode) | Value::View(_, mode) | Value::Box(_, mode) = &mut self.value
        {
            *mode = new;
        }
        self
    }

    #[inline]
    pub(in crate::graph) fn window(self) -> Option<&'a Window> {
        match self.value {
            Value::View(window, _) | Value::Box(window, _) => Some(window),
            _ => None,
        }
    }

    /// The slice, or the one that the view is of.
    #[inline]
    pub(in crate::graph) fn span(self) -> Span {
        match self.value {
            Value::Slice(span, _) => span,
            _ => self.window().map_or(Span::NOWHERE, |window| window.whole),
        }
    }

    /// The elements of a slice or a view.
    #[inline]
    pub(in crate::graph) fn len(self) -> usize {
        self.window().map_or_else(|| self.span().range().len(), Window::len)
    }

    /// No buffer, for an optional parameter.
    #[inline]
    pub fn absent<T: Element>() -> Self {
        Self::new::<T>(Value::Absent)
    }

    /// Returns whether two buffers may overlap. `kernels!` asks this of each pair with a written one,
    /// which is much quicker than the full check.
    #[doc(hidden)]
    #[inline(always)]
    pub fn __meets(self, other: Arg<'_>) -> bool {
        self.span().meets(other.span())
    }

    pub(in crate::graph) fn fits(&self, parameter: &Parameter) -> bool {
        self.type_id == parameter.type_id
            && match self.value {
                Value::Scalar(_) | Value::Param(_) => parameter.mode.is_none(),
                Value::Slice(_, mode) => parameter.mode == Some(mode) && parameter.axes == 0,
                Value::View(window, mode) => {
                    parameter.mode == Some(mode) && parameter.axes == window.axes
                }
                Value::Box(..) => false,
                Value::Absent => parameter.optional,
            }
    }
}

/// Takes the arguments of the task being recorded, in order.
#[doc(hidden)]
#[expect(missing_debug_implementations, reason = "only generated code meets it")]
pub struct Arguments<'a>(pub(in crate::graph) &'a mut Recording);

impl Arguments<'_> {
    /// This is inlined, so that each argument of a declared kernel comes down to a few stores.
    #[inline(always)]
    pub fn push(&mut self, argument: Arg<'_>) {
        match argument.value {
            Value::Scalar(bytes) => bytes.with(
                #[inline(always)]
                |bytes| self.0.push_scalar(bytes),
            ),
            Value::Param(cell) => self.0.push_param(cell, argument.size),
            Value::Slice(span, mode) => self.0.push_access(span, mode, argument.size),
            Value::View(window, mode) => {
                self.0.push_view(window, mode, argument.size);
                self.0.push_layout(window);
            }
            Value::Box(window, mode) => self.0.push_view(window, mode, argument.size),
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
