//! How kernels find and call a `#[helper]`.

use super::host::{Load, Mode, Outcome, Stored};
use super::syntax::Function;

/// The type that `#[helper]` gives the same name as the function.
///
/// # Safety
///
/// Devices run the tree, so it must be the one that the macro built.
#[diagnostic::on_unimplemented(
    message = "a kernel can call only functions that are marked `#[helper]`",
    label = "not a `#[helper]`",
    note = "put `#[helper]` on the function, so that it is translated for GPUs too"
)]
pub unsafe trait Helper {
    /// `Self`. Where the trait is missing rustc cannot tell, and so reports no further errors.
    type Checked;

    const INSTANCE: Self::Checked;

    fn tree() -> &'static Function;
}

/// What a called name means as a type, when `#[helper]` has not made it one.
pub struct OrdinaryFunction;

impl OrdinaryFunction {
    pub const HELPERS_CANNOT_RECURSE: () = ();
}

#[inline(always)]
pub fn find_helper<H: Helper>() -> H::Checked {
    H::INSTANCE
}

pub fn tree_of<H: Helper>(_: H) -> fn() -> &'static Function {
    H::tree
}

/// Picks a helper's host code or its tree. They share slots, so one function must hold both.
pub trait Request<Arguments, Output> {
    type Answer;

    fn answer(
        self,
        run: impl FnOnce(Mode, Arguments) -> Outcome<Output>,
        describe: impl FnOnce() -> Function,
    ) -> Self::Answer;
}

pub struct Run<Arguments>(pub Mode, pub Arguments);

impl<Arguments, Output> Request<Arguments, Output> for Run<Arguments> {
    type Answer = Outcome<Output>;

    #[inline(always)]
    fn answer(
        self,
        run: impl FnOnce(Mode, Arguments) -> Outcome<Output>,
        _: impl FnOnce() -> Function,
    ) -> Outcome<Output> {
        run(self.0, self.1)
    }
}

pub struct Describe;

impl<Arguments, Output> Request<Arguments, Output> for Describe {
    type Answer = Function;

    fn answer(
        self,
        _: impl FnOnce(Mode, Arguments) -> Outcome<Output>,
        describe: impl FnOnce() -> Function,
    ) -> Function {
        describe()
    }
}

/// A `&mut [T]` on its way to a helper.
pub struct ReadWrite<'a, A>(pub &'a [A]);

/// An `Out<T>` on its way to a helper.
pub struct WriteOnly<'a, A>(pub &'a [A]);

#[diagnostic::on_unimplemented(
    message = "the helper reads this argument, so it must be a `&[{T}]` or a `&mut [{T}]`",
    label = "not a slice of `{T}` that can be read"
)]
pub trait Readable<T> {
    type Item: Load<Value = T>;

    fn items(&self) -> &[Self::Item];
}

#[diagnostic::do_not_recommend]
impl<T, L: Load<Value = T>> Readable<T> for &[L] {
    type Item = L;

    #[inline(always)]
    fn items(&self) -> &[L] {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T, L: Load<Value = T>> Readable<T> for ReadWrite<'_, L> {
    type Item = L;

    #[inline(always)]
    fn items(&self) -> &[L] {
        self.0
    }
}

#[diagnostic::on_unimplemented(
    message = "the helper writes this argument, so it must be a `&mut [{T}]` or an `Out<{T}>`",
    label = "not a slice of `{T}` that can be written"
)]
pub trait Writable<T: Stored> {
    fn atoms(&self) -> &[T::Atoms];
}

#[diagnostic::do_not_recommend]
impl<T: Stored> Writable<T> for ReadWrite<'_, T::Atoms> {
    #[inline(always)]
    fn atoms(&self) -> &[T::Atoms] {
        self.0
    }
}

#[diagnostic::do_not_recommend]
impl<T: Stored> Writable<T> for WriteOnly<'_, T::Atoms> {
    #[inline(always)]
    fn atoms(&self) -> &[T::Atoms] {
        self.0
    }
}

#[diagnostic::on_unimplemented(
    message = "the helper reads and writes this argument, so it must be a `&mut [{T}]`",
    label = "not a `&mut [{T}]`"
)]
pub trait Updatable<T: Stored> {
    fn atoms(&self) -> &[T::Atoms];
}

#[diagnostic::do_not_recommend]
impl<T: Stored> Updatable<T> for ReadWrite<'_, T::Atoms> {
    #[inline(always)]
    fn atoms(&self) -> &[T::Atoms] {
        self.0
    }
}

/// Turns a failure into a panic, where ordinary Rust calls a helper.
#[track_caller]
#[inline]
pub fn or_panic<T>(outcome: Outcome<T>) -> T {
    match outcome {
        Ok(value) => value,
        Err(site) => panic!("{site}"),
    }
}
