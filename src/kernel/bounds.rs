//! The traits that generic kernels and helpers name.

use std::fmt::{Debug, Display};
use std::iter::{Product, Sum};
use std::ops::{
    Add, AddAssign, BitAnd, BitOr, BitXor, Div, DivAssign, Mul, MulAssign, Neg, Not, Rem, Sub,
    SubAssign,
};

use super::host::{self, Stored};
use super::value::Value;
use crate::Element;

/// A type that a kernel can hold: a number, `bool`, an array, a tuple, an `Option`, or a struct or an enum with
/// [`#[derive(KernelType)]`](macro@crate::KernelType).
pub trait KernelType: Value<Checked = Self> {}

impl<T: Value<Checked = T>> KernelType for T {}

/// A type that a kernel's slices and views can hold: a number, an array, or a `#[repr(C)]` struct with
/// [`#[derive(KernelType)]`](macro@crate::KernelType).
pub trait KernelElement: KernelType + Element + Stored<CheckedElement = Self> {}

impl<T: KernelType + Element + Stored<CheckedElement = T>> KernelElement for T {}

/// An integer of up to 64 bits, `f32` or `f64`.
///
/// A kernel can use its operators, `min`, `max`, `clamp`, `div_euclid` and `rem_euclid`, and can reduce it.
pub trait Number:
    KernelElement
    + host::Reducible
    + Debug
    + Display
    + Default
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + Sum
    + Product
{
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// The lowest finite value.
    const MIN: Self;
    /// The highest finite value.
    const MAX: Self;

    /// Converts any number or `bool` as `as` does. Generic code writes its literals so: `F::cast(0.5)`.
    #[inline(always)]
    fn cast(value: impl host::Cast) -> Self {
        host::convert(value)
    }

    /// Works like [`cast`](Self::cast).
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        Self::cast(value)
    }

    /// Converts it as `as` does.
    #[inline(always)]
    fn to_f64(self) -> f64 {
        f64::cast(self)
    }
}

/// An integer of up to 64 bits. A kernel can use the operators and methods that signed and unsigned integers share.
pub trait Integer:
    Number
    + host::Integer
    + host::Bitwise
    + Eq
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    /// Its size in bits.
    const BITS: u32;
}

/// `f32` or `f64`, so that one kernel serves both. A kernel can use all the operators and methods of floats, and
/// atomics.
///
/// ```
/// use kernweave::prelude::*;
///
/// #[kernel]
/// fn average<F: Float>(at: Thread, x: &[F], y: &mut [F]) {
///     let i = at.index();
///     if i < y.len() {
///         y[i] = F::cast(0.5) * (x[i] + y[i]);
///     }
/// }
///
/// let device = Device::host()?;
/// let (x, mut y) = (device.upload(&[1.0f64])?, device.upload(&[2.0])?);
/// device.compile(|| average(&x, &mut y).over(1))?.run()?;
/// assert_eq!(y.to_vec()?, [1.5]);
/// assert!(average::cuda_source::<f32>().contains("0.5f"));
/// # Ok::<(), kernweave::Error>(())
/// ```
pub trait Float: Number + host::Float + host::Signed + host::Atomic + Neg<Output = Self> {
    /// The distance from 1 to the next value.
    const EPSILON: Self;
    /// The least normal value above zero.
    const MIN_POSITIVE: Self;
    /// ∞.
    const INFINITY: Self;
    /// −∞.
    const NEG_INFINITY: Self;
    /// A quiet NaN.
    const NAN: Self;
    /// π.
    const PI: Self;
}

macro_rules! numbers {
    ($($ty:ident),*) => {$(
        impl Number for $ty {
            const ZERO: Self = 0 as Self;
            const ONE: Self = 1 as Self;
            const MIN: Self = <$ty>::MIN;
            const MAX: Self = <$ty>::MAX;
        }
    )*};
}

macro_rules! integers {
    ($($ty:ident),*) => {$(
        numbers!($ty);

        impl Integer for $ty {
            const BITS: u32 = <$ty>::BITS;
        }
    )*};
}

macro_rules! floats {
    ($($ty:ident),*) => {$(
        numbers!($ty);

        impl Float for $ty {
            const EPSILON: Self = <$ty>::EPSILON;
            const MIN_POSITIVE: Self = <$ty>::MIN_POSITIVE;
            const INFINITY: Self = <$ty>::INFINITY;
            const NEG_INFINITY: Self = <$ty>::NEG_INFINITY;
            const NAN: Self = <$ty>::NAN;
            const PI: Self = std::$ty::consts::PI;
        }
    )*};
}

integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
floats!(f32, f64);
