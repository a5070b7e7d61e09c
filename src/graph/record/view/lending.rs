//! Views as the arguments of host tasks.

use std::marker::PhantomData;

use super::{HostView, HostViewMut, RawView, View, ViewMut, ViewRef};
use crate::graph::calls::host_task::Lend;
use crate::graph::record::argument::Arguments;
use crate::graph::{Arg, Element, HostArg, HostArguments, Loans, Mode};

const PUSHED: &str = "such a view was pushed";

#[doc(hidden)]
#[derive(Debug)]
pub struct ReadView<T, const N: usize>(PhantomData<T>);

#[doc(hidden)]
#[derive(Debug)]
pub struct WrittenView<T, const N: usize>(PhantomData<T>);

/// The next view of `axes` axes, and its layout.
fn next<'a>(loans: &mut Loans<'a>, axes: usize) -> (RawView<'a>, &'a [u8]) {
    let layout;
    (layout, loans.scalars) = loans.scalars.split_at((2 * axes - 1) * size_of::<usize>());
    match loans.slices.next() {
        Some(HostArg::View(view)) => (view, layout),
        // The access of an empty view looks like a slice's.
        _ => (RawView::empty(), layout),
    }
}

impl<T: Element, const N: usize> Lend for ReadView<T, N> {
    type Lent<'a> = HostView<'a, T, N>;

    fn take<'a>(loans: &mut Loans<'a>) -> Self::Lent<'a> {
        let (view, layout) = next(loans, N);
        view.shared(layout).expect(PUSHED)
    }
}

impl<T: Element, const N: usize> Lend for WrittenView<T, N> {
    type Lent<'a> = HostViewMut<'a, T, N>;

    fn take<'a>(loans: &mut Loans<'a>) -> Self::Lent<'a> {
        let (view, layout) = next(loans, N);
        view.exclusive(layout).expect(PUSHED)
    }
}

macro_rules! host_arguments {
    ($kind:ident, $mode:expr; $($reference:ty),*) => {$(
        impl<T: Element, const N: usize> HostArguments for $reference {
            type Kind = $kind<T, N>;

            fn push(&self, to: &mut Arguments<'_>) {
                to.push(Arg::read_view::<T, N>(self).in_mode($mode));
            }
        }
    )*};
}
host_arguments!(ReadView, Mode::READ; &View<T, N>, &ViewRef<'_, T, N>, &ViewMut<'_, T, N>);
host_arguments!(WrittenView, Mode::READ | Mode::WRITE; &mut View<T, N>, &mut ViewMut<'_, T, N>);
