//! The operators and methods of floats.

use half::{bf16, f16};

use super::number::{comparable, methods};
use super::{Cast, Comparable, Equatable, Number, Outcome, Signed, Wide, fail};
use crate::__kernel::syntax::Site;
use crate::__kernel::value::Value;

/// Declares the trait, and implements each method by the inherent one of the same name.
macro_rules! float_methods {
    ($($($name:ident)+: $parameters:tt -> $output:ty;)*) => {
        #[diagnostic::on_unimplemented(
            message = "this needs a float, not `{Self}`",
            note = "cast an integer with `as`"
        )]
        pub trait Float: Value {
            $($(float_methods!(@declare $name $parameters $output);)+)*
        }

        #[diagnostic::do_not_recommend]
        impl Float for f32 {
            $($(float_methods!(@forward $name $parameters $output);)+)*
        }

        #[diagnostic::do_not_recommend]
        impl Float for f64 {
            $($(float_methods!(@forward $name $parameters $output);)+)*
        }

        #[diagnostic::do_not_recommend]
        impl Float for f16 {
            $($(float_methods!(@widen $name $parameters $output);)+)*
        }

        #[diagnostic::do_not_recommend]
        impl Float for bf16 {
            $($(float_methods!(@widen $name $parameters $output);)+)*
        }
    };
    (@declare $name:ident ($($parameter:ident: $ty:ty),*) $output:ty) => {
        fn $name(self, $($parameter: $ty),*) -> $output;
    };
    (@widen $name:ident ($($parameter:ident: $ty:ty),*) $output:ty) => {
        methods!(fn $name(self, $($parameter: $ty),*) -> $output =
            convert(self.to_f32().$name($(convert($parameter)),*)););
    };
    (@forward $name:ident ($($parameter:ident: $ty:ty),*) $output:ty) => {
        methods!(fn $name(self, $($parameter: $ty),*) -> $output = self.$name($($parameter),*););
    };
}

float_methods! {
    sqrt cbrt exp exp2 exp_m1 ln ln_1p log2 log10 recip: () -> Self;
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh: () -> Self;
    floor ceil round round_ties_even trunc fract: () -> Self;
    is_nan is_finite is_infinite: () -> bool;
    powf atan2 hypot copysign: (other: Self) -> Self;
    powi: (exponent: i32) -> Self;
    mul_add: (factor: Self, addend: Self) -> Self;
}

#[diagnostic::on_unimplemented(
    message = "this needs a float, not `{Self}`",
    note = "cast an integer with `as`"
)]
pub trait Encoded: Value {
    type Bits;

    fn to_bits(self) -> Self::Bits;
    fn from_bits(bits: Self::Bits) -> Self;
}

#[inline(always)]
pub fn convert<T: Cast>(value: impl Cast) -> T {
    T::of_wide(value.to_wide())
}

macro_rules! encoded {
    ($($ty:ty: $bits:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Encoded for $ty {
            type Bits = $bits;

            methods! {
                fn to_bits(self) -> $bits = self.to_bits();
                fn from_bits(bits: $bits) -> Self = Self::from_bits(bits);
            }
        }
    )*};
}

/// They compute in `f32`, and round each result.
macro_rules! halves {
    ($($ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Cast for $ty {
            type Same = Self;

            methods! {
                fn to_wide(self) -> Wide = Wide::Single(self.to_f32());
                fn of_wide(wide: Wide) -> Self = Self::from_f32(f32::of_wide(wide));
            }
        }

        #[diagnostic::do_not_recommend]
        impl Number for $ty {
            const NEUTRAL_FOR_ADD: Self = Self::NEG_ZERO;
            const NEUTRAL_FOR_MIN: Self = Self::NAN;
            const NEUTRAL_FOR_MAX: Self = Self::NAN;

            halves!(@exact add subtract multiply min max);
            halves!(@failing divide(other) remainder(other) try_clamp(min, max) try_div_euclid(other) try_rem_euclid(other));
        }

        #[diagnostic::do_not_recommend]
        impl Signed for $ty {
            methods! {
                fn negate(self) -> Self = -self;
                fn abs(self) -> Self = convert(self.to_f32().abs());
                fn signum(self) -> Self = convert(self.to_f32().signum());
            }
        }
    )*};
    (@exact $($name:ident)*) => {
        methods!($(fn $name(self, other: Self) -> Self = convert(Number::$name(self.to_f32(), other.to_f32()));)*);
    };
    (@failing $($name:ident($($operand:ident),*))*) => {
        methods!($(fn $name(self, $($operand: Self,)* site: &'static Site) -> Outcome<Self> =
            Ok(convert(Number::$name(self.to_f32(), $($operand.to_f32(),)* site)?));)*);
    };
}

macro_rules! floats {
    ($($ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Number for $ty {
            const NEUTRAL_FOR_ADD: Self = -0.0;
            const NEUTRAL_FOR_MIN: Self = Self::NAN;
            const NEUTRAL_FOR_MAX: Self = Self::NAN;

            methods! {
                fn add(self, other: Self) -> Self = self + other;
                fn subtract(self, other: Self) -> Self = self - other;
                fn multiply(self, other: Self) -> Self = self * other;
                fn divide(self, other: Self, _: &'static Site) -> Outcome<Self> = Ok(self / other);
                fn remainder(self, other: Self, _: &'static Site) -> Outcome<Self> = Ok(self % other);
                fn min(self, other: Self) -> Self = self.min(other);
                fn max(self, other: Self) -> Self = self.max(other);
                fn try_div_euclid(self, other: Self, _: &'static Site) -> Outcome<Self> = Ok(self.div_euclid(other));
                fn try_rem_euclid(self, other: Self, _: &'static Site) -> Outcome<Self> = Ok(self.rem_euclid(other));
                fn try_clamp(self, min: Self, max: Self, site: &'static Site) -> Outcome<Self> =
                    match min <= max {
                        true if self < min => Ok(min),
                        true if self > max => Ok(max),
                        true => Ok(self),
                        false => fail(site),
                    };
            }
        }

        #[diagnostic::do_not_recommend]
        impl Signed for $ty {
            methods! {
                fn negate(self) -> Self = -self;
                fn abs(self) -> Self = self.abs();
                fn signum(self) -> Self = self.signum();
            }
        }
    )*};
}

encoded!(f16: u16, bf16: u16, f32: u32, f64: u64);
comparable!(f16, bf16, f32, f64);
halves!(f16, bf16);
floats!(f32, f64);
