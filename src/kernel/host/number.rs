//! Operators and integer methods, with the meaning that they have in a release build.

use super::{Outcome, fail, or_fail};
use crate::__kernel::syntax::Site;
use crate::__kernel::value::Value;

#[diagnostic::on_unimplemented(
    message = "a kernel cannot test values of type `{Self}` for equality",
    note = "compare a struct field by field, and an array element by element"
)]
pub trait Equatable: Value {
    fn equal(self, other: Self) -> bool;

    #[inline(always)]
    fn not_equal(self, other: Self) -> bool {
        !self.equal(other)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Equatable> Equatable for Option<T> {
    #[inline(always)]
    fn equal(self, other: Self) -> bool {
        match (self, other) {
            (Some(a), Some(b)) => a.equal(b),
            (a, b) => a.is_none() && b.is_none(),
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot order values of type `{Self}`",
    note = "compare numbers: a struct's fields, an array's elements, or an enum `as i32`"
)]
pub trait Comparable: Equatable + PartialOrd {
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
    note = "cast a `bool` with `as`, work on an array element by element, and put `#[helper]` on a struct's `impl` of the operator"
)]
pub trait Number: Comparable + Cast<Same = Self> {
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
    fn try_clamp(self, min: Self, max: Self, site: &'static Site) -> Outcome<Self>;
    fn try_div_euclid(self, other: Self, site: &'static Site) -> Outcome<Self>;
    fn try_rem_euclid(self, other: Self, site: &'static Site) -> Outcome<Self>;
}

#[diagnostic::on_unimplemented(
    message = "a block or a launch cannot combine values of type `{Self}`",
    note = "use an integer, `f32` or `f64`"
)]
pub trait Reducible: Number {}

/// A number or a `bool`, in a type that holds it exactly.
pub enum Wide {
    Signed(i64),
    Unsigned(u64),
    Single(f32),
    Double(f64),
}

/// Converts as `as` does, between types that generic code cannot name.
#[diagnostic::on_unimplemented(message = "this needs a number or a `bool`, not `{Self}`")]
pub trait Cast: Value {
    /// `Self`, as for [`Value::Checked`].
    type Same;

    fn to_wide(self) -> Wide;
    fn of_wide(wide: Wide) -> Self;
}

macro_rules! casts {
    ($($wide:ident: $($ty:ty),*;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl Cast for $ty {
            type Same = Self;

            methods! {
                fn to_wide(self) -> Wide = Wide::$wide(self as _);
                fn of_wide(wide: Wide) -> Self = match wide {
                    Wide::Signed(it) => it as Self,
                    Wide::Unsigned(it) => it as Self,
                    Wide::Single(it) => it as Self,
                    Wide::Double(it) => it as Self,
                };
            }
        }

        #[diagnostic::do_not_recommend]
        impl Reducible for $ty {}
    )*)*};
}

#[diagnostic::on_unimplemented(
    message = "this needs a signed integer or a float, not `{Self}`",
    note = "use `.wrapping_neg()` on an unsigned integer"
)]
pub trait Signed: Value {
    fn negate(self) -> Self;
    fn abs(self) -> Self;
    fn signum(self) -> Self;
}

#[diagnostic::on_unimplemented(
    message = "this needs an integer or a `bool`, not `{Self}`",
    note = "`.to_bits()` gives the bits of a float"
)]
pub trait Bitwise: Cast<Same = Self> {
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
    type Unsigned: Number<Checked = Self::Unsigned>;
    type Signed: Number<Checked = Self::Signed>;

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
pub(crate) use methods;

macro_rules! comparable {
    ($($ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Equatable for $ty {
            methods!(fn equal(self, other: Self) -> bool = self == other;);
        }

        #[diagnostic::do_not_recommend]
        impl Comparable for $ty {}
    )*};
}
pub(super) use comparable;

macro_rules! bitwise {
    ($($ty:ty),*) => {$(
        comparable!($ty);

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
    ($ty:ty, $signed:ty, $unsigned:ty) => {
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
                    or_fail(self.checked_div(other), site);
                fn remainder(self, other: Self, site: &'static Site) -> Outcome<Self> =
                    or_fail(self.checked_rem(other), site);
                fn min(self, other: Self) -> Self = Ord::min(self, other);
                fn max(self, other: Self) -> Self = Ord::max(self, other);
                // A function that may panic, as `Ord::clamp` may, is not inlined into code with more features.
                fn try_clamp(self, min: Self, max: Self, site: &'static Site) -> Outcome<Self> =
                    if min <= max { Ok(Ord::min(Ord::max(self, min), max)) } else { fail(site) };
                fn try_div_euclid(self, other: Self, site: &'static Site) -> Outcome<Self> =
                    or_fail(self.checked_div_euclid(other), site);
                fn try_rem_euclid(self, other: Self, site: &'static Site) -> Outcome<Self> =
                    or_fail(self.checked_rem_euclid(other), site);
            }
        }

        #[diagnostic::do_not_recommend]
        impl Integer for $ty {
            type Unsigned = $unsigned;
            type Signed = $signed;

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
        integer!($signed, $signed, $unsigned);
        integer!($unsigned, $signed, $unsigned);

        #[diagnostic::do_not_recommend]
        impl Signed for $signed {
            methods! {
                fn negate(self) -> Self = self.wrapping_neg();
                fn abs(self) -> Self = self.wrapping_abs();
                fn signum(self) -> Self = self.signum();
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

#[diagnostic::do_not_recommend]
impl Cast for bool {
    type Same = Self;

    methods! {
        fn to_wide(self) -> Wide = Wide::Unsigned(self.into());
        fn of_wide(wide: Wide) -> Self = u8::of_wide(wide) != 0;
    }
}

casts! {
    Signed: i8, i16, i32, i64, isize;
    Unsigned: u8, u16, u32, u64, usize;
    Single: f32;
    Double: f64;
}
bitwise!(bool);
integers! {
    i8, u8;
    i16, u16;
    i32, u32;
    i64, u64;
    isize, usize;
}
