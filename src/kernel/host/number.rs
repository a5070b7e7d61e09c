//! Operators and integer methods, with the meaning that they have in a release build.

use super::{Outcome, fail};
use crate::__kernel::syntax::Site;
use crate::__kernel::value::Value;

#[diagnostic::on_unimplemented(
    message = "a kernel cannot compare values of type `{Self}`",
    note = "convert an `f16` or a `bf16` with `.to_f32()`, and compare arrays element by element"
)]
pub trait Comparable: Value + PartialOrd {
    #[inline(always)]
    fn equal(self, other: Self) -> bool {
        self == other
    }

    #[inline(always)]
    fn not_equal(self, other: Self) -> bool {
        self != other
    }

    #[inline(always)]
    fn less(self, other: Self) -> bool {
        self < other
    }

    #[inline(always)]
    fn less_or_equal(self, other: Self) -> bool {
        self <= other
    }

    #[inline(always)]
    fn greater(self, other: Self) -> bool {
        self > other
    }

    #[inline(always)]
    fn greater_or_equal(self, other: Self) -> bool {
        self >= other
    }
}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot do arithmetic on `{Self}`",
    note = "`f16` and `bf16` are only stored: compute with `.to_f32()`, and convert back with `from_f32`",
    note = "cast a `bool` with `as`, and work on an array element by element"
)]
pub trait Number: Value + PartialOrd {
    /// What `add`, `min` and `max` leave any value unchanged by.
    const NEUTRAL_FOR_ADD: Self;
    const NEUTRAL_FOR_MIN: Self;
    const NEUTRAL_FOR_MAX: Self;

    fn add(self, other: Self) -> Self;
    fn subtract(self, other: Self) -> Self;
    fn multiply(self, other: Self) -> Self;
    fn divide(self, other: Self, site: &'static Site) -> Outcome<Self>;
    fn remainder(self, other: Self, site: &'static Site) -> Outcome<Self>;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn clamp(self, min: Self, max: Self, site: &'static Site) -> Outcome<Self>;
}

#[diagnostic::on_unimplemented(
    message = "this needs a signed integer, an `f32` or an `f64`, not `{Self}`",
    note = "use `.wrapping_neg()` on an unsigned integer, and `.to_f32()` on an `f16` or a `bf16`"
)]
pub trait Signed: Value {
    fn negate(self) -> Self;
    fn abs(self) -> Self;
}

#[diagnostic::on_unimplemented(
    message = "this needs an integer or a `bool`, not `{Self}`",
    note = "`.to_bits()` gives the bits of a float"
)]
pub trait Bitwise: Value {
    fn not(self) -> Self;
    fn bit_and(self, other: Self) -> Self;
    fn bit_or(self, other: Self) -> Self;
    fn bit_xor(self, other: Self) -> Self;
}

#[diagnostic::on_unimplemented(
    message = "this needs an integer, not `{Self}`",
    note = "cast with `as`; floats have `powi` and `powf`"
)]
pub trait Integer: Number {
    type Unsigned;

    fn widen(self) -> i128;
    fn narrow(wide: i128) -> Self;
    fn low_bits(self) -> u32;
    fn shift_left(self, count: impl Integer) -> Self;
    fn shift_right(self, count: impl Integer) -> Self;
    fn wrapping_add(self, other: Self) -> Self;
    fn wrapping_sub(self, other: Self) -> Self;
    fn wrapping_mul(self, other: Self) -> Self;
    fn wrapping_neg(self) -> Self;
    fn saturating_add(self, other: Self) -> Self;
    fn saturating_sub(self, other: Self) -> Self;
    fn abs_diff(self, other: Self) -> Self::Unsigned;
    fn pow(self, exponent: u32) -> Self;
    fn rem_euclid(self, other: Self, site: &'static Site) -> Outcome<Self>;
    fn rotate_left(self, count: u32) -> Self;
    fn rotate_right(self, count: u32) -> Self;
    fn count_ones(self) -> u32;
    fn leading_zeros(self) -> u32;
    fn trailing_zeros(self) -> u32;
}

#[diagnostic::on_unimplemented(
    message = "this needs an unsigned integer, not `{Self}`",
    note = "cast with `as`"
)]
pub trait Unsigned: Value {
    fn div_ceil(self, other: Self, site: &'static Site) -> Outcome<Self>;
}

/// Writes methods whose bodies are single expressions.
macro_rules! methods {
    ($(fn $name:ident $parameters:tt -> $output:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name $parameters -> $output {
            $body
        }
    )*};
}
pub(super) use methods;

macro_rules! bitwise {
    ($($ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Comparable for $ty {}

        #[diagnostic::do_not_recommend]
        impl Bitwise for $ty {
            methods! {
                fn not(self) -> Self = !self;
                fn bit_and(self, other: Self) -> Self = self & other;
                fn bit_or(self, other: Self) -> Self = self | other;
                fn bit_xor(self, other: Self) -> Self = self ^ other;
            }
        }
    )*};
}

macro_rules! integer {
    ($ty:ty, $unsigned:ty) => {
        #[diagnostic::do_not_recommend]
        impl Number for $ty {
            const NEUTRAL_FOR_ADD: Self = 0;
            const NEUTRAL_FOR_MIN: Self = Self::MAX;
            const NEUTRAL_FOR_MAX: Self = Self::MIN;

            methods! {
                fn add(self, other: Self) -> Self = self.wrapping_add(other);
                fn subtract(self, other: Self) -> Self = self.wrapping_sub(other);
                fn multiply(self, other: Self) -> Self = self.wrapping_mul(other);
                fn divide(self, other: Self, site: &'static Site) -> Outcome<Self> =
                    self.checked_div(other).ok_or(site);
                fn remainder(self, other: Self, site: &'static Site) -> Outcome<Self> =
                    self.checked_rem(other).ok_or(site);
                fn min(self, other: Self) -> Self = Ord::min(self, other);
                fn max(self, other: Self) -> Self = Ord::max(self, other);
                // A function that may panic, as `Ord::clamp` may, is not inlined into code with more features.
                fn clamp(self, min: Self, max: Self, site: &'static Site) -> Outcome<Self> =
                    if min <= max { Ok(Ord::min(Ord::max(self, min), max)) } else { fail(site) };
            }
        }

        #[diagnostic::do_not_recommend]
        impl Integer for $ty {
            type Unsigned = $unsigned;

            methods! {
                fn widen(self) -> i128 = self as i128;
                fn narrow(wide: i128) -> Self = wide as Self;
                fn low_bits(self) -> u32 = self as u32;
                fn shift_left(self, count: impl Integer) -> Self = self.wrapping_shl(count.low_bits());
                fn shift_right(self, count: impl Integer) -> Self = self.wrapping_shr(count.low_bits());
                fn wrapping_add(self, other: Self) -> Self = self.wrapping_add(other);
                fn wrapping_sub(self, other: Self) -> Self = self.wrapping_sub(other);
                fn wrapping_mul(self, other: Self) -> Self = self.wrapping_mul(other);
                fn wrapping_neg(self) -> Self = self.wrapping_neg();
                fn saturating_add(self, other: Self) -> Self = self.saturating_add(other);
                fn saturating_sub(self, other: Self) -> Self = self.saturating_sub(other);
                fn abs_diff(self, other: Self) -> $unsigned = self.abs_diff(other);
                fn pow(self, exponent: u32) -> Self = self.wrapping_pow(exponent);
                fn rem_euclid(self, other: Self, site: &'static Site) -> Outcome<Self> =
                    self.checked_rem_euclid(other).ok_or(site);
                fn rotate_left(self, count: u32) -> Self = self.rotate_left(count);
                fn rotate_right(self, count: u32) -> Self = self.rotate_right(count);
                fn count_ones(self) -> u32 = self.count_ones();
                fn leading_zeros(self) -> u32 = self.leading_zeros();
                fn trailing_zeros(self) -> u32 = self.trailing_zeros();
            }
        }
    };
}

macro_rules! integers {
    ($($signed:ty, $unsigned:ty;)*) => {$(
        bitwise!($signed, $unsigned);
        integer!($signed, $unsigned);
        integer!($unsigned, $unsigned);

        #[diagnostic::do_not_recommend]
        impl Signed for $signed {
            methods! {
                fn negate(self) -> Self = self.wrapping_neg();
                fn abs(self) -> Self = self.wrapping_abs();
            }
        }

        #[diagnostic::do_not_recommend]
        impl Unsigned for $unsigned {
            methods! {
                fn div_ceil(self, other: Self, site: &'static Site) -> Outcome<Self> =
                    if other == 0 { fail(site) } else { Ok(self.div_ceil(other)) };
            }
        }
    )*};
}

bitwise!(bool);
integers! {
    i8, u8;
    i16, u16;
    i32, u32;
    i64, u64;
    isize, usize;
}
