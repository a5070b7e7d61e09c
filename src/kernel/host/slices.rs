//! Parts of slices, rows of views, and `map` on arrays and `Option`s.

use super::{Indexed, Mode, Outcome, Shaped, Trend, fail, or_fail};
use crate::__kernel::syntax::Site;
use crate::__kernel::value::{Value, zero};
use crate::HostView;

#[inline(always)]
pub fn as_slice<A: Indexed>(items: &A) -> &[A::Item] {
    items.items()
}

/// Without an `end` it goes to that of the slice.
#[inline(always)]
pub fn sub_slice<'a, A>(
    items: &'a [A],
    start: usize,
    end: Option<usize>,
    site: &'static Site,
) -> Outcome<&'a [A]> {
    or_fail(items.get(start..end.unwrap_or(items.len())), site)
}

/// `at` has an index for each axis but the last.
#[inline(always)]
pub fn row_of<'a, A, const N: usize, const M: usize>(
    view: HostView<'a, A, N>,
    at: [usize; M],
    mode: Mode,
    trends: [Trend; M],
    site: &'static Site,
) -> Outcome<&'a [A]> {
    let shape = Shaped::shape(view);
    if !(mode.holds(trends[0], at[0], shape[0])
        && (M == 1 || mode.holds(trends[M - 1], at[M - 1], shape[M - 1])))
    {
        return fail(site);
    }
    // SAFETY: it has just been checked, or a probe has checked it for this thread's run.
    Ok(unsafe { view.row_unchecked(at) })
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `map` in a kernel",
    note = "arrays, `Option`s and iterators have it"
)]
pub trait Mapped {
    type Item;
    type Of<U>;

    fn map<U: Value>(self, change: impl FnMut(Self::Item) -> Outcome<U>) -> Outcome<Self::Of<U>>;
}

#[diagnostic::do_not_recommend]
impl<T> Mapped for Option<T> {
    type Item = T;
    type Of<U> = Option<U>;

    #[inline(always)]
    fn map<U: Value>(self, mut change: impl FnMut(T) -> Outcome<U>) -> Outcome<Option<U>> {
        Ok(match self {
            Some(value) => Some(change(value)?),
            None => None,
        })
    }
}

#[diagnostic::do_not_recommend]
impl<T: Copy, const N: usize> Mapped for [T; N] {
    type Item = T;
    type Of<U> = [U; N];

    #[inline(always)]
    fn map<U: Value>(self, mut change: impl FnMut(T) -> Outcome<U>) -> Outcome<[U; N]> {
        let mut all = [zero(); N];
        for index in 0..N {
            all[index] = change(self[index])?;
        }
        Ok(all)
    }
}
