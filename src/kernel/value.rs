//! The types that a kernel can hold, and how generated code learns which one rustc chose.

use std::marker::PhantomData;

use half::{bf16, f16};

use super::host::Stored;
use super::syntax::{Primitive, Type};

mod sealed {
    pub trait Sealed {}
}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot hold a `{Self}`",
    label = "not a number, a `bool` or an array of them",
    note = "use `bool`, an integer of up to 64 bits, `f32`, `f64`, `f16`, `bf16` or an array, and give each field of a struct a variable of its own"
)]
pub trait Value: sealed::Sealed + Copy + Send + Sync + 'static {
    /// `Self`. Where the trait is missing rustc cannot tell, and so reports no further errors.
    type Checked;

    /// It holds no float.
    const IS_DISCRETE: bool = false;

    fn checked(self) -> Self::Checked;

    fn ty() -> Type;

    /// Visits the bits of each primitive, in the order of memory.
    fn each_bits(self, visit: &mut impl FnMut(u64));
}

macro_rules! primitives {
    ($($ty:ty: $name:ident, $bits:expr;)*) => {$(
        impl sealed::Sealed for $ty {}

        #[diagnostic::do_not_recommend]
        impl Value for $ty {
            type Checked = Self;

            const IS_DISCRETE: bool = !matches!(Primitive::$name, Primitive::F16 | Primitive::Bf16 | Primitive::F32 | Primitive::F64);

            #[inline(always)]
            fn checked(self) -> Self {
                self
            }

            fn ty() -> Type {
                Type::Primitive(Primitive::$name)
            }

            #[inline(always)]
            fn each_bits(self, visit: &mut impl FnMut(u64)) {
                visit($bits(self) as u64);
            }
        }
    )*};
}

primitives! {
    bool: Bool, u8::from;
    u8: U8, u8::from;
    u16: U16, u16::from;
    u32: U32, u32::from;
    u64: U64, u64::from;
    usize: Usize, usize::from;
    i8: I8, i8::cast_unsigned;
    i16: I16, i16::cast_unsigned;
    i32: I32, i32::cast_unsigned;
    i64: I64, i64::cast_unsigned;
    isize: Isize, isize::cast_unsigned;
    f16: F16, f16::to_bits;
    bf16: Bf16, bf16::to_bits;
    f32: F32, f32::to_bits;
    f64: F64, f64::to_bits;
}

impl sealed::Sealed for () {}

#[diagnostic::do_not_recommend]
impl Value for () {
    type Checked = ();

    fn checked(self) {}

    fn ty() -> Type {
        Type::Unit
    }

    fn each_bits(self, _: &mut impl FnMut(u64)) {}
}

impl<T: Value, const N: usize> sealed::Sealed for [T; N] {}

#[diagnostic::do_not_recommend]
impl<T: Value, const N: usize> Value for [T; N] {
    type Checked = Self;

    const IS_DISCRETE: bool = T::IS_DISCRETE;

    #[inline(always)]
    fn checked(self) -> Self {
        self
    }

    fn ty() -> Type {
        Type::Array(Box::new(T::ty()), N)
    }

    fn each_bits(self, visit: &mut impl FnMut(u64)) {
        self.into_iter().for_each(|item| item.each_bits(visit));
    }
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

impl<T> Slot<T> {
    #[inline(always)]
    pub fn see(self, value: T) -> T {
        value
    }

    #[inline(always)]
    pub fn see_boxed(self, value: Box<T>) -> Box<T> {
        value
    }
}
