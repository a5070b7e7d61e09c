//! What slices and views have in common.

use std::ops::{Deref, DerefMut};

use super::{View, Window};
use crate::graph::{Arg, Element, Extent, Slice};

/// A [`Slice`] or a [`View`], or anything that dereferences to one, such as a buffer.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a buffer, a slice or a view")]
pub trait Elements: sealed::Sealed {
    /// The type of each.
    type Element: Element;

    /// A read of them, with no shape among the task's scalars.
    #[doc(hidden)]
    fn __read(&self) -> Arg<'_>;
}

/// [`Elements`] that can be written.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a writable buffer, slice or view")]
pub trait ElementsMut: Elements + sealed::Writable {}

mod sealed {
    pub trait Sealed {}

    impl<T> Sealed for crate::Slice<T> {}
    impl<T, const N: usize> Sealed for crate::View<T, N> {}
    impl<D: std::ops::Deref<Target: Sealed>> Sealed for D {}

    pub trait Writable {}

    impl<T> Writable for crate::Slice<T> {}
    impl<T, const N: usize> Writable for crate::View<T, N> {}
    impl<D: std::ops::DerefMut<Target: Writable>> Writable for D {}
}

impl<T: Element> Elements for Slice<T> {
    type Element = T;

    #[inline]
    fn __read(&self) -> Arg<'_> {
        Arg::read(self)
    }
}

impl<T: Element, const N: usize> Elements for View<T, N> {
    type Element = T;

    #[inline]
    fn __read(&self) -> Arg<'_> {
        Arg::read_box(self)
    }
}

#[diagnostic::do_not_recommend]
impl<D: Deref<Target: Elements>> Elements for D {
    type Element = <D::Target as Elements>::Element;

    #[inline]
    fn __read(&self) -> Arg<'_> {
        (**self).__read()
    }
}

impl<T: Element> ElementsMut for Slice<T> {}

impl<T: Element, const N: usize> ElementsMut for View<T, N> {}

#[diagnostic::do_not_recommend]
impl<D: DerefMut<Target: ElementsMut>> ElementsMut for D {}

/// A launch gets a thread for each element.
impl<E: Elements + ?Sized> From<&E> for Extent {
    #[inline]
    fn from(elements: &E) -> Self {
        let all = elements.__read();
        all.window().map_or_else(|| all.len().into(), Window::extent)
    }
}
