//! Indexing, and the two ways in which many threads write one slice.
//!
//! No thread ever holds a `&mut` to a buffer, or a `&` to anything in it but cells and atoms, since other
//! threads may be writing other elements meanwhile. A slice that each thread touches only at its own index
//! is a [`Partitioned`]. Any other that is written is a slice of [`Atom`]s, on which a race gives unspecified
//! values and nothing worse. Where no race is possible, the [`Mode`] makes their accesses plain.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use bytemuck::{Pod, Zeroable, cast};
use half::{bf16, f16};

use super::number::methods;
use super::{Mode, Outcome, Trend, fail};
use crate::__kernel::syntax::Site;
use crate::__kernel::value::{Slot, Value};
use crate::Thread;

#[diagnostic::on_unimplemented(message = "`{Self}` is not an array or a slice")]
pub trait Indexed {
    type Item;

    fn items(&self) -> &[Self::Item];
}

#[diagnostic::do_not_recommend]
impl<T, const N: usize> Indexed for [T; N] {
    type Item = T;

    methods!(fn items(&self) -> &[T] = self;);
}

#[diagnostic::do_not_recommend]
impl<T> Indexed for &[T] {
    type Item = T;

    methods!(fn items(&self) -> &[T] = self;);
}

/// A plain mismatch would have rustc suggest `try_into`, which a kernel does not have.
#[diagnostic::on_unimplemented(
    message = "an index must be a `usize`, not `{Self}`",
    label = "add `as usize`"
)]
pub trait Subscript: Value {
    fn get(self) -> usize;
}

#[diagnostic::do_not_recommend]
impl Subscript for usize {
    methods!(fn get(self) -> usize = self;);
}

#[inline(always)]
pub fn len(items: &impl Indexed) -> usize {
    items.items().len()
}

#[inline(always)]
pub fn at<'a, A: Indexed>(items: &'a A, index: usize, site: &'static Site) -> Outcome<&'a A::Item> {
    let items = items.items();
    if index < items.len() { Ok(&items[index]) } else { fail(site) }
}

/// The `trend` must be unknown unless the slice's length is the same in all threads.
#[inline(always)]
pub fn at_in_slice<'a, A>(
    items: &'a [A],
    index: usize,
    mode: Mode,
    trend: Trend,
    site: &'static Site,
) -> Outcome<&'a A> {
    if mode.holds(trend, index, items.len()) {
        // SAFETY: it has just been checked, or a probe has checked it for this thread's run.
        Ok(unsafe { items.get_unchecked(index) })
    } else {
        fail(site)
    }
}

#[inline(always)]
pub fn at_mut<'a, T, const N: usize>(
    items: &'a mut [T; N],
    index: usize,
    site: &'static Site,
) -> Outcome<&'a mut T> {
    if index < N { Ok(&mut items[index]) } else { fail(site) }
}

/// # Safety
///
/// The index must be in range, except in a probe, which makes up what it reads.
#[inline(always)]
pub unsafe fn at_unchecked<A: Indexed>(items: &A, index: usize, mode: Mode) -> Outcome<&A::Item> {
    mode.expect(index < len(items))?;
    // SAFETY: the caller's promise.
    Ok(unsafe { items.items().get_unchecked(index) })
}

/// # Safety
///
/// The index must be in range, except in a probe.
#[inline(always)]
pub unsafe fn at_unchecked_mut<T, const N: usize>(
    items: &mut [T; N],
    index: usize,
    mode: Mode,
) -> Outcome<&mut T> {
    mode.expect(index < N)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { items.get_unchecked_mut(index) })
}

/// An element of a slice, or a part of one.
pub trait Load {
    type Value;

    fn zero() -> Self::Value;
    fn load(&self, mode: Mode) -> Self::Value;
}

/// Gives a value of the place's type without reading it.
#[inline(always)]
pub fn blank<L: Load>(_: &L) -> L::Value {
    L::zero()
}

pub trait Store: Load {
    fn store(&self, value: Self::Value, mode: Mode);
}

/// # Safety
///
/// `Atoms` and `Cells` must have the size and alignment of `Self`, and hold only valid values of it.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take a slice of `{Self}`",
    label = "not a type that a buffer can hold",
    note = "use a number, an array, or a `#[repr(C)]` struct with `#[derive(KernelType)]`; write `u8` for `bool`"
)]
pub unsafe trait Stored: Value + Pod + Load<Value = Self> {
    /// Two types that have the same one have the same alignment.
    type Alignment;
    /// `Self`, as for [`Value::Checked`].
    type CheckedElement;
    type Atoms: Store<Value = Self> + Sync;
    type Cells: Store<Value = Self>;
}

/// A number in the atomic integer `A` of its size.
#[repr(transparent)]
pub struct Atom<T, A>(pub(super) A, PhantomData<T>);

macro_rules! stored {
    ($($atomic:ty: $($ty:ty),*;)*) => {$($(
        // SAFETY: both wrappers are transparent, every bit pattern is a number, and the assertion
        // compares the layouts.
        #[diagnostic::do_not_recommend]
        unsafe impl Stored for $ty {
            type CheckedElement = Self;
            type Alignment = [(); align_of::<$ty>()];
            type Atoms = Atom<$ty, $atomic>;
            type Cells = Cell<$ty>;
        }

        const _: () = assert!(
            size_of::<$ty>() == size_of::<$atomic>() && align_of::<$ty>() == align_of::<$atomic>()
        );

        impl Load for $ty {
            type Value = $ty;

            methods! {
                fn zero() -> $ty = Zeroable::zeroed();
                fn load(&self, _mode: Mode) -> $ty = *self;
            }
        }

        impl Load for Atom<$ty, $atomic> {
            type Value = $ty;

            methods!(fn zero() -> $ty = Zeroable::zeroed(););

            #[inline(always)]
            fn load(&self, mode: Mode) -> $ty {
                if !mode.is_plain() {
                    return cast(self.0.load(Relaxed));
                }
                // SAFETY: in this mode no other thread writes it.
                unsafe { *self.0.as_ptr().cast() }
            }
        }

        impl Store for Atom<$ty, $atomic> {
            #[inline(always)]
            fn store(&self, value: $ty, mode: Mode) {
                if !mode.is_plain() {
                    return self.0.store(cast(value), Relaxed);
                }
                // SAFETY: in this mode no other thread uses it.
                unsafe { *self.0.as_ptr().cast() = value };
            }
        }
    )*)*};
}

stored! {
    AtomicU8: u8, i8;
    AtomicU16: u16, i16, f16, bf16;
    AtomicU32: u32, i32, f32;
    AtomicU64: u64, i64, usize, isize, f64;
}

// SAFETY: arrays of items with one layout have one layout.
#[diagnostic::do_not_recommend]
unsafe impl<T: Stored, const N: usize> Stored for [T; N] {
    type CheckedElement = Self;
    type Alignment = T::Alignment;
    type Atoms = [T::Atoms; N];
    type Cells = [T::Cells; N];
}

impl<T: Copy + Zeroable> Load for Cell<T> {
    type Value = T;

    methods! {
        fn zero() -> T = T::zeroed();
        fn load(&self, _mode: Mode) -> T = self.get();
    }
}

impl<T: Copy + Zeroable> Store for Cell<T> {
    #[inline(always)]
    fn store(&self, value: T, _: Mode) {
        self.set(value);
    }
}

impl<L: Load, const N: usize> Load for [L; N] {
    type Value = [L::Value; N];

    methods! {
        fn zero() -> Self::Value = std::array::from_fn(|_| L::zero());
        fn load(&self, mode: Mode) -> Self::Value = std::array::from_fn(|index| self[index].load(mode));
    }
}

impl<S: Store, const N: usize> Store for [S; N] {
    #[inline(always)]
    fn store(&self, values: Self::Value, mode: Mode) {
        self.iter().zip(values).for_each(|(item, value)| item.store(value, mode));
    }
}

#[inline(always)]
pub fn atoms<T: Stored>(slice: &mut [T]) -> &[T::Atoms] {
    // SAFETY: `Stored` promises the layout, and the exclusive borrow keeps other accesses away.
    unsafe { std::slice::from_raw_parts(slice.as_mut_ptr().cast(), slice.len()) }
}

/// A slice of which each thread can reach only the element at its own index.
#[derive(Clone, Copy)]
pub struct Partitioned<'a, T> {
    start: NonNull<T>,
    len: usize,
    borrow: PhantomData<&'a Cell<T>>,
}

impl<'a, T: Stored> Partitioned<'a, T> {
    /// # Safety
    ///
    /// All the [`Thread`]s that it is used with must come from one run of one launch.
    #[inline(always)]
    pub unsafe fn new(_: Slot<T>, slice: &'a [T::Atoms]) -> Self {
        Self { len: slice.len(), start: NonNull::from(slice).cast(), borrow: PhantomData }
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.len
    }

    /// `index` is what the kernel wrote. Only the thread is trusted.
    #[inline(always)]
    pub fn at(
        self,
        thread: Thread,
        index: usize,
        mode: Mode,
        site: &'static Site,
    ) -> Outcome<&'a T::Cells> {
        if mode.holds(mode.along(), thread.index(), self.len) {
            // SAFETY: it has just been checked, or a probe has checked it for this thread's run.
            unsafe { self.at_unchecked(thread, index, Mode::ATOMIC) }
        } else {
            fail(site)
        }
    }

    /// # Safety
    ///
    /// The thread's index must be in range, except in a probe.
    #[inline(always)]
    pub unsafe fn at_unchecked(
        self,
        thread: Thread,
        index: usize,
        mode: Mode,
    ) -> Outcome<&'a T::Cells> {
        debug_assert_eq!(index, thread.index());
        mode.expect(thread.index() < self.len)?;
        // SAFETY: it is in range and `Stored` promises the layout. No other thread of the launch has
        // this index, and a reference to cells cannot leave this thread of the host.
        Ok(unsafe { self.start.add(thread.index()).cast().as_ref() })
    }
}
