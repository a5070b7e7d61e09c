//! The types that a kernel can hold, and how generated code learns which one rustc chose.

use std::convert::identity;
use std::marker::PhantomData;

use half::{bf16, f16};

use super::host::{Equatable, Load, Stored, methods};
use super::syntax::{Primitive, Type};
use crate::graph::{Pack, ScalarBytes};

/// # Safety
///
/// Devices hold it as its type says, so all of the items must agree with that.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot hold a `{Self}`",
    label = "not a type of kernels",
    note = "use `bool`, a number of up to 64 bits, an array, a tuple, an `Option`, or a struct or an enum with `#[derive(KernelType)]`"
)]
pub unsafe trait Value: Copy + Send + Sync + 'static {
    /// `Self`. Where the trait is missing rustc cannot tell, and so reports no further errors.
    type Checked;

    /// It is no float and no array of floats. A struct's fields each answer for themselves.
    const IS_DISCRETE: bool = true;
    /// Its numbers take so many bytes together.
    const PACKED_SIZE: usize;

    fn checked(self) -> Self::Checked;

    fn ty() -> Type;

    /// Visits the bits and the size of each number, in the order of their declaration.
    fn each_bits(self, visit: &mut impl FnMut(u64, usize));

    /// Reverses [`Self::each_bits`]. `next` is told each size.
    fn of_each_bits(next: &mut impl FnMut(usize) -> u64) -> Self;
}

/// An expression reaches a type's slot through this, by a path that leaves its generic arguments to be inferred.
pub trait Named: Sized {
    #[inline(always)]
    fn __slot() -> Slot<Self> {
        inferred()
    }
}

impl<T> Named for T {}

macro_rules! primitives {
    ($($ty:ty: $name:ident, $bits:expr, $of_bits:expr;)*) => {$(
        // SAFETY: it is the primitive of that name.
        #[diagnostic::do_not_recommend]
        unsafe impl Value for $ty {
            type Checked = Self;

            const IS_DISCRETE: bool = !matches!(Primitive::$name, Primitive::F16 | Primitive::Bf16 | Primitive::F32 | Primitive::F64);
            const PACKED_SIZE: usize = size_of::<Self>();

            methods! {
                fn checked(self) -> Self = self;
                fn ty() -> Type = Type::Primitive(Primitive::$name);
                fn each_bits(self, visit: &mut impl FnMut(u64, usize)) -> () = visit($bits(self) as u64, size_of::<Self>());
                fn of_each_bits(next: &mut impl FnMut(usize) -> u64) -> Self = $of_bits(next(size_of::<Self>()) as _);
            }
        }
    )*};
}

primitives! {
    bool: Bool, u8::from, |bits: u8| bits != 0;
    u8: U8, u8::from, identity::<u8>;
    u16: U16, u16::from, identity::<u16>;
    u32: U32, u32::from, identity::<u32>;
    u64: U64, u64::from, identity::<u64>;
    usize: Usize, usize::from, identity::<usize>;
    i8: I8, i8::cast_unsigned, u8::cast_signed;
    i16: I16, i16::cast_unsigned, u16::cast_signed;
    i32: I32, i32::cast_unsigned, u32::cast_signed;
    i64: I64, i64::cast_unsigned, u64::cast_signed;
    isize: Isize, isize::cast_unsigned, usize::cast_signed;
    f16: F16, f16::to_bits, f16::from_bits;
    bf16: Bf16, bf16::to_bits, bf16::from_bits;
    f32: F32, f32::to_bits, f32::from_bits;
    f64: F64, f64::to_bits, f64::from_bits;
}

// SAFETY: it has no numbers.
#[diagnostic::do_not_recommend]
unsafe impl Value for () {
    type Checked = ();

    const PACKED_SIZE: usize = 0;

    fn checked(self) {}

    fn ty() -> Type {
        Type::Unit
    }

    fn each_bits(self, _: &mut impl FnMut(u64, usize)) {}

    fn of_each_bits(_: &mut impl FnMut(usize) -> u64) {}
}

// SAFETY: each item goes through the elements in order.
#[diagnostic::do_not_recommend]
unsafe impl<T: Value, const N: usize> Value for [T; N] {
    type Checked = Self;

    const IS_DISCRETE: bool = T::IS_DISCRETE;
    const PACKED_SIZE: usize = N * T::PACKED_SIZE;

    methods! {
        fn checked(self) -> Self = self;
        fn ty() -> Type = Type::Array(Box::new(T::ty()), N);
        fn each_bits(self, visit: &mut impl FnMut(u64, usize)) -> () =
            self.into_iter().for_each(|item| item.each_bits(visit));
        fn of_each_bits(next: &mut impl FnMut(usize) -> u64) -> Self =
            std::array::from_fn(|_| T::of_each_bits(next));
    }
}

// SAFETY: each item has the flag and then a value. That is all zeros for `None`, so that two compare field by field.
#[diagnostic::do_not_recommend]
unsafe impl<T: Value> Value for Option<T> {
    type Checked = Self;

    const PACKED_SIZE: usize = 1 + T::PACKED_SIZE;

    methods! {
        fn checked(self) -> Self = self;
        fn ty() -> Type = Type::Struct([("is_some", bool::ty()), ("value", T::ty())].into());
    }

    #[inline(always)]
    fn each_bits(self, visit: &mut impl FnMut(u64, usize)) {
        self.is_some().each_bits(visit);
        match self {
            Some(value) => value.each_bits(visit),
            None => {
                T::of_each_bits(&mut |size| {
                    visit(0, size);
                    0
                });
            }
        }
    }

    #[inline(always)]
    fn of_each_bits(next: &mut impl FnMut(usize) -> u64) -> Self {
        bool::of_each_bits(next).then_some(T::of_each_bits(next))
    }
}

macro_rules! tuples {
    ($($($part:ident $field:tt)+;)*) => {$(
        // SAFETY: each item goes through the fields in order.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($part: Value),+> Value for ($($part,)+) {
            type Checked = Self;

            const PACKED_SIZE: usize = 0 $(+ $part::PACKED_SIZE)+;

            methods! {
                fn checked(self) -> Self = self;
                fn ty() -> Type = Type::Struct([$((stringify!($field), $part::ty())),+].into());
                fn each_bits(self, visit: &mut impl FnMut(u64, usize)) -> () = { $(self.$field.each_bits(visit);)+ };
                fn of_each_bits(next: &mut impl FnMut(usize) -> u64) -> Self = ($($part::of_each_bits(next),)+);
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($part: Equatable),+> Equatable for ($($part,)+) {
            methods!(fn equal(self, other: Self) -> bool = $(self.$field.equal(other.$field))&+;);
        }
    )*};
}

tuples! {
    A 0;
    A 0 B 1;
    A 0 B 1 C 2;
    A 0 B 1 C 2 D 3;
    A 0 B 1 C 2 D 3 E 4;
    A 0 B 1 C 2 D 3 E 4 F 5;
    A 0 B 1 C 2 D 3 E 4 F 5 G 6;
    A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7;
}

/// An enum gives its first variant if none has this discriminant.
#[inline(always)]
pub fn zero<T: Value>() -> T {
    T::of_each_bits(&mut |_| 0)
}

impl<T: Value> Pack for T {
    fn pack(&self, bytes: &mut ScalarBytes) {
        self.each_bits(&mut |bits, size| bytes.extend_from_slice(&bits.to_le_bytes()[..size]));
    }
}

#[inline]
pub fn unpack<T: Value>(mut bytes: &[u8]) -> T {
    assert_eq!(bytes.len(), T::PACKED_SIZE, "the next argument is not such a scalar");
    T::of_each_bits(&mut |size| {
        let mut bits = [0; size_of::<u64>()];
        bits[..size].copy_from_slice(bytes.split_off(..size).expect("the sizes add up"));
        u64::from_le_bytes(bits)
    })
}

/// Stands for the type of one variable or expression.
///
/// A macro sees no types. So the host's copy of a body passes its values through slots, rustc infers
/// each slot's `T`, and the code that builds the tree asks the same slots.
pub struct Slot<T>(PhantomData<fn(T) -> T>);

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slot<T> {}

#[inline(always)]
pub fn inferred<T>() -> Slot<T> {
    Slot(PhantomData)
}

#[inline(always)]
pub fn of_value<T: Value>(_: Slot<T>) -> Slot<T::Checked> {
    inferred()
}

#[inline(always)]
pub fn of_element<T: Stored>(_: Slot<T>) -> Slot<T::CheckedElement> {
    inferred()
}

#[inline(always)]
pub fn type_of<T>(_: &T) -> Slot<T> {
    inferred()
}

impl<T> Slot<T> {
    #[inline(always)]
    pub fn see_elements<L: Load<Value = T>>(self, slice: &[L]) -> &[L] {
        slice
    }

    #[inline(always)]
    pub fn see(self, value: T) -> T {
        value
    }

    #[inline(always)]
    pub fn see_boxed(self, value: Box<T>) -> Box<T> {
        value
    }
}
