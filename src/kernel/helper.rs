//! How kernels find and call a `#[helper]`.

use super::host::{Load, Mode, Outcome, Stored, Trend, methods};
use super::syntax::{Function, Site, Tree, Type};
use super::value::Slot;

/// The type that `#[helper]` gives the same name as the function.
#[diagnostic::on_unimplemented(
    message = "a kernel can call only functions that are marked `#[helper]`",
    label = "not a `#[helper]`",
    note = "put `#[helper]` on the function, so that it is translated for GPUs too"
)]
pub trait Helper {
    /// `Self`. Where the trait is missing rustc cannot tell, and so reports no further errors.
    type Checked;

    /// Its `__instance` gives the [`Callee`].
    const FINDER: Self::Checked;
}

/// A helper with all its generic arguments, or something that is built in.
///
/// # Safety
///
/// Devices run the tree, and the host drops checks on the strength of the trend, so both must be those that the macro built.
pub unsafe trait Callee {
    /// What is built in has none.
    const TREE: Option<Tree>;
    /// It takes `&mut self`.
    const CHANGES_RECEIVER: bool;

    /// A helper gives the type of its result here without building its tree, which might call it again.
    fn output() -> Type {
        Type::Unit
    }

    /// Gives the trend of its result, for a call in this mode.
    #[inline(always)]
    fn trend(_: Mode) -> Trend {
        Trend::UNKNOWN
    }
}

/// What a call tells its callee, beside the arguments.
#[derive(Clone, Copy)]
pub struct Context {
    pub mode: Mode,
    pub site: &'static Site,
}

impl Context {
    /// Ordinary Rust makes the call.
    pub const ORDINARY: Self = Self {
        mode: Mode::ATOMIC,
        site: &Site { problem: "the call failed", file: file!(), line: line!() },
    };
}

/// An argument that is only read. A kernel copies what Rust would borrow, but passes a `&mut` on as it is.
#[diagnostic::on_unimplemented(message = "this must be a `{T}`, not `{Self}`")]
pub trait Shown<T> {
    fn shown(self) -> T;
}

#[diagnostic::do_not_recommend]
impl<T> Shown<T> for T {
    methods!(fn shown(self) -> T = self;);
}

#[diagnostic::do_not_recommend]
impl<T: Copy> Shown<T> for &mut T {
    methods!(fn shown(self) -> T = *self;);
}

#[inline(always)]
pub fn changes_receiver<C: Callee>(_: Slot<C>) -> bool {
    C::CHANGES_RECEIVER
}

/// Stops the build where the order of a method's change and another use would matter.
///
/// ```compile_fail,E0080
/// # use kernweave::prelude::*;
/// # #[derive(Clone, Copy, KernelType)]
/// # struct Cursor(usize);
/// # #[helper]
/// # impl Cursor {
/// #     fn advance(&mut self) -> usize { self.0 += 1; self.0 }
/// # }
/// #[kernel]
/// fn count(_: Thread) {
///     let (mut all, mut at) = ([Cursor(0); 3], Cursor(0));
///     all[at.advance()].0 += at.advance();
/// }
/// # fn main() { let _ = count(); }
/// ```
pub fn keeps_receiver<C: Callee>(_: Slot<C>) {
    const {
        assert!(
            !C::CHANGES_RECEIVER,
            "this method changes what the rest of the expression uses: evaluate one of them in a `let` first"
        );
    }
}

/// What a called name means as a type, when `#[helper]` has not made it one.
pub struct OrdinaryFunction;

impl OrdinaryFunction {
    pub const HELPERS_CANNOT_RECURSE: () = ();
}

#[inline(always)]
pub fn find_helper<H: Helper>(_: Slot<H>) -> H::Checked {
    H::FINDER
}

/// Picks a helper's host code, its tree or the trend of its result. They share slots, so one function must hold both.
pub trait Request<Arguments, Output> {
    type Answer;

    fn answer(
        self,
        run: impl FnOnce(Mode, Arguments) -> Outcome<Output>,
        describe: impl FnOnce() -> Function,
        foresee: impl FnOnce(Mode) -> Trend,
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
        _: impl FnOnce(Mode) -> Trend,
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
        _: impl FnOnce(Mode) -> Trend,
    ) -> Function {
        describe()
    }
}

pub struct Foresee(pub Mode);

impl<Arguments, Output> Request<Arguments, Output> for Foresee {
    type Answer = Trend;

    #[inline(always)]
    fn answer(
        self,
        _: impl FnOnce(Mode, Arguments) -> Outcome<Output>,
        _: impl FnOnce() -> Function,
        foresee: impl FnOnce(Mode) -> Trend,
    ) -> Trend {
        foresee(self.0)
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
impl<T: Stored, const N: usize> Readable<T> for [T; N] {
    type Item = T;

    methods!(fn items(&self) -> &[T] = self;);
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
impl<T: Stored<Atoms = A>, A: Load<Value = T>> Writable<T> for ReadWrite<'_, A> {
    #[inline(always)]
    fn atoms(&self) -> &[T::Atoms] {
        self.0
    }
}

#[diagnostic::do_not_recommend]
impl<T: Stored<Atoms = A>, A: Load<Value = T>> Writable<T> for WriteOnly<'_, A> {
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
impl<T: Stored<Atoms = A>, A: Load<Value = T>> Updatable<T> for ReadWrite<'_, A> {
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
        Err(failed) => panic!("{}", failed.site()),
    }
}
