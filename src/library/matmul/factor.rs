//! A matrix that may be transposed.

use std::ops::{Deref, Range};

use crate::{View, ViewRef};

/// A factor of [`matmul`](crate::matmul): a reference to a view, or what [`View::t`] gives.
#[derive(Debug)]
pub struct Factor<'a, T> {
    pub(super) view: ViewRef<'a, T>,
    pub(super) is_transposed: bool,
}

impl<T> View<T> {
    /// Its transpose, for [`matmul`](crate::matmul). Nothing is copied.
    pub fn t(&self) -> Factor<'_, T> {
        self.part((.., ..)).t()
    }
}

impl<'a, T> ViewRef<'a, T> {
    /// Returns what [`View::t`] does, for as long as the buffer is borrowed.
    pub fn t(&self) -> Factor<'a, T> {
        Factor { view: *self, is_transposed: true }
    }
}

/// Turns a pair for a view's axes into one for its factor's, or back.
pub(super) fn orient<A>(is_transposed: bool, [first, second]: [A; 2]) -> [A; 2] {
    if is_transposed { [second, first] } else { [first, second] }
}

impl<T> Factor<'_, T> {
    pub(super) fn shape(self) -> [usize; 2] {
        orient(self.is_transposed, self.view.shape())
    }

    pub(super) fn part(self, ranges: [Range<usize>; 2]) -> Self {
        let [rows, columns] = orient(self.is_transposed, ranges);
        Self { view: self.view.part((rows, columns)), ..self }
    }
}

impl<'a, T> From<&'a View<T>> for Factor<'a, T> {
    fn from(view: &'a View<T>) -> Self {
        Self { view: view.part((.., ..)), is_transposed: false }
    }
}

impl<'a, T, V: Deref<Target = View<T>>> From<&'a V> for Factor<'a, T> {
    fn from(view: &'a V) -> Self {
        Self::from(&**view)
    }
}

impl<'a, T> From<&Factor<'a, T>> for Factor<'a, T> {
    fn from(factor: &Self) -> Self {
        *factor
    }
}

impl<T> Clone for Factor<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Factor<'_, T> {}
