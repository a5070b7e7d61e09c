//! Lets rustc choose what a method or an operator means, since a macro sees no types.
//!
//! `#[helper]` on an `impl` implements [`Method`] for each of its functions. This module does so for what is built in.

use std::marker::PhantomData;

use kernweave_macros::named;

use super::helper::{Callee, Context, Shown};
use super::host::{
    Bitwise, Cast, Encoded, Float, Guess, Integer, Number, Outcome, Signed, Unsigned, convert,
    or_fail,
};
use super::syntax::Tree;
use super::value::{Slot, Value, zero};

#[diagnostic::on_unimplemented(
    message = "a kernel cannot call this method of `{Self}`",
    label = "not built in, and not a `#[helper]`",
    note = "put `#[helper]` on the `impl` that has it, or use the methods that the book lists for numbers and `Option`s"
)]
pub trait Method<const NAME: u64> {
    type Finder;

    /// Its `__instance` gives the [`Callee`].
    const FINDER: Self::Finder;
}

/// This is a [`Method`] that a type can have once for each right operand. `from` is one too.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot do this with `{Self}` and `{Right}`",
    label = "not built in, and not a `#[helper]`",
    note = "cast numbers to one type with `as`, or put `#[helper]` on the `impl` of this operator"
)]
pub trait Operator<const NAME: u64, Right> {
    type Finder;

    const FINDER: Self::Finder;
}

/// The finder of a trait's method, which generic code reaches through a bound.
pub trait Finds {
    type Instance: Callee;

    fn __instance(self, context: Context) -> Self::Instance;
}

/// The instance of such a method. It leaves the new values of what was lent among the `arguments`.
pub trait Forwards<Arguments, Output> {
    fn forward(self, arguments: &mut Arguments) -> Outcome<Output>;
}

#[inline(always)]
pub fn find<const NAME: u64, T: Method<NAME>>(_: Slot<T>) -> T::Finder {
    T::FINDER
}

#[inline(always)]
pub fn find_operator<const NAME: u64, T: Operator<NAME, Right>, Right>(
    _: Slot<T>,
    _: Slot<Right>,
) -> T::Finder {
    T::FINDER
}

/// It has all that is built in for `T`.
pub struct BuiltIn<T>(Context, PhantomData<T>);

// SAFETY: lowering knows each of the methods by its name.
unsafe impl<T> Callee for BuiltIn<T> {
    const TREE: Option<Tree> = None;
    const CHANGES_RECEIVER: bool = false;
}

impl<T> BuiltIn<T> {
    const FINDER: Self = Self(Context::ORDINARY, PhantomData);

    #[inline(always)]
    pub fn __instance(self, context: Context) -> Self {
        Self(context, PhantomData)
    }

    /// The trends of the result count on this.
    #[inline(always)]
    fn guess(&self, bounds: u32) -> Guess {
        let mode = self.0.mode;
        let right = if bounds == 1 {
            mode.argument(1)
        } else {
            mode.argument(1).fixed().plus(mode.argument(2).fixed())
        };
        mode.guess(mode.argument(0), right, None)
    }
}

/// Each entry says which `T` have the methods, what they need of it, and the receiver's type.
macro_rules! built_in {
    ($($having:ident $bound:tt $owner:ty { $($($name:ident)+: $signature:tt -> $output:ty = $body:tt;)* })*) => {
        $($($(built_in!(@one $having $bound $owner, $name $signature $output, $body);)+)*)*
    };
    // Any number has the method, so that rustc reports a wrong kind of number once, in the words of that kind's trait.
    (@one $having:ident $bound:tt $owner:ty, $name:ident $signature:tt $output:ty, $body:tt) => {
        #[diagnostic::do_not_recommend]
        impl<T: $having> Method<{ named!($name) }> for $owner {
            type Finder = BuiltIn<Self>;

            const FINDER: BuiltIn<Self> = BuiltIn::FINDER;
        }

        impl<T> BuiltIn<$owner> {
            built_in!(@function $bound $owner, $name $signature $output, $body);
        }
    };
    (@function $bound:tt $owner:ty, $name:ident ($($parameter:ident: $ty:ty),*) $output:ty, forward) => {
        built_in!(@function $bound $owner, $name ($($parameter: $ty),*) $output, (|_it, this| Ok(this.$name($($parameter),*))));
    };
    (@function [$($bound:tt)*] $owner:ty, $name:ident ($($parameter:ident: $ty:ty),*) $output:ty, (|$it:ident, $this:ident| $body:expr)) => {
        #[cfg_attr(debug_assertions, inline)]
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name(self, this: impl Shown<$owner>, $($parameter: $ty),*) -> Outcome<$output>
        where
            T: $($bound)*,
        {
            let ($it, $this) = (self, this.shown());
            $body
        }
    };
    (@function [$($bound:tt)*] $owner:ty, $name:ident ($parameter:ident: $ty:ty) $output:ty, {$body:expr}) => {
        #[cfg_attr(debug_assertions, inline)]
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name(self, $parameter: $ty) -> Outcome<$output>
        where
            T: $($bound)*,
        {
            Ok($body)
        }
    };
}

built_in! {
    Cast [Float] T {
        sqrt cbrt exp exp2 exp_m1 ln ln_1p log2 log10 recip: () -> T = forward;
        sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh: () -> T = forward;
        floor ceil round round_ties_even trunc fract: () -> T = forward;
        is_nan is_finite is_infinite: () -> bool = forward;
        powf atan2 hypot copysign: (other: T) -> T = forward;
        powi: (exponent: i32) -> T = forward;
        mul_add: (factor: T, addend: T) -> T = forward;
    }
    Cast [Number] T {
        to_f32: () -> f32 = (|_it, this| Ok(convert(this)));
        to_f64: () -> f64 = (|_it, this| Ok(convert(this)));
        from_f32: (value: f32) -> T = { convert(value) };
        from_f64: (value: f64) -> T = { convert(value) };
    }
    Cast [Encoded] T {
        to_bits: () -> T::Bits = forward;
        from_bits: (bits: T::Bits) -> T = { T::from_bits(bits) };
    }
    Cast [Signed] T {
        abs signum: () -> T = forward;
        neg: () -> T = (|_it, this| Ok(this.negate()));
    }
    Cast [Bitwise] T {
        not: () -> T = forward;
    }
    Cast [Number] T {
        cast: (value: impl Cast) -> T = { convert(value) };
        min: (other: T) -> T = (|it, this| it.guess(1).min(this, other));
        max: (other: T) -> T = (|it, this| it.guess(1).max(this, other));
        clamp: (min: T, max: T) -> T = (|it, this| it.guess(2).clamp(this, min, max, it.0.site));
        rem_euclid: (other: T) -> T = (|it, this| it.guess(1).rem_euclid(this, other, it.0.site));
        div_euclid: (other: T) -> T = (|it, this| this.try_div_euclid(other, it.0.site));
    }
    Cast [Integer] T {
        wrapping_neg: () -> T = forward;
        count_ones leading_zeros trailing_zeros: () -> u32 = forward;
        wrapping_add wrapping_sub wrapping_mul saturating_add: (other: T) -> T = forward;
        saturating_sub: (other: T) -> T = (|it, this| it.guess(1).saturating_sub(this, other));
        abs_diff: (other: T) -> T::Unsigned = forward;
        pow rotate_left rotate_right: (count: u32) -> T = forward;
        cast_unsigned: () -> T::Unsigned = (|_it, this| Ok(convert(this)));
        cast_signed: () -> T::Signed = (|_it, this| Ok(convert(this)));
    }
    Cast [Integer + Signed] T {
        unsigned_abs: () -> T::Unsigned = (|_it, this| Ok(convert(this.abs())));
        wrapping_add_unsigned: (other: T::Unsigned) -> T = (|_it, this| Ok(this.add(convert(other))));
    }
    Cast [Integer + Unsigned] T {
        div_ceil: (other: T) -> T = (|it, this| this.div_ceil(other, it.0.site));
        wrapping_add_signed: (other: T::Signed) -> T = (|_it, this| Ok(this.add(convert(other))));
    }
    Value [Value] Option<T> {
        is_some is_none: () -> bool = forward;
        unwrap: () -> T = (|it, this| or_fail(this, it.0.site));
        unwrap_or: (other: T) -> T = forward;
        or: (other: Option<T>) -> Option<T> = forward;
        // A pattern that has matched takes this.
        __value: () -> T = (|_it, this| Ok(this.unwrap_or_else(zero)));
    }
    Value [Cast] Option<T> {
        unwrap_or_default: () -> T = (|_it, this| Ok(this.unwrap_or_else(zero)));
    }
}

/// Each entry has the generics, the right operand's type, and then the operators with their assigning forms.
macro_rules! operators {
    ($([$($bound:tt)*] $right:ty { $($name:ident $assigning:ident |$it:ident, $a:ident, $b:ident| $body:expr;)* })*) => {$(
        operators!(@each [$($bound)*] $right, $($name $assigning |$it, $a, $b| $body;)*);
    )*};
    (@each $bound:tt $right:ty, $($name:ident $assigning:ident |$it:ident, $a:ident, $b:ident| $body:expr;)*) => {$(
        operators!(@one $bound $right, $name $assigning |$it, $a, $b| $body);
    )*};
    (@one [$bound:ident $(, $other:ident)?] $right:ty, $name:ident $assigning:ident |$it:ident, $a:ident, $b:ident| $body:expr) => {
        #[diagnostic::do_not_recommend]
        impl<T: $bound $(, $other: Integer)?> Operator<{ named!($name) }, $right> for T {
            type Finder = BuiltIn<<T as Cast>::Same>;

            const FINDER: BuiltIn<T> = BuiltIn::FINDER;
        }

        #[diagnostic::do_not_recommend]
        impl<T: $bound $(, $other: Integer)?> Operator<{ named!($assigning) }, $right> for T {
            type Finder = BuiltIn<<T as Cast>::Same>;

            const FINDER: BuiltIn<T> = BuiltIn::FINDER;
        }

        impl<T: $bound> BuiltIn<T> {
            #[cfg_attr(debug_assertions, inline)]
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn $name$(<$other: Integer>)?(self, $a: T, $b: $right) -> Outcome<T> {
                let $it = self;
                $body
            }

            #[cfg_attr(debug_assertions, inline)]
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn $assigning$(<$other: Integer>)?(self, place: &mut T, right: $right) -> Outcome {
                *place = self.$name(*place, right)?;
                Ok(())
            }
        }
    };
}

operators! {
    [Number] T {
        add add_assign |_it, a, b| Ok(a.add(b));
        sub sub_assign |_it, a, b| Ok(a.subtract(b));
        mul mul_assign |_it, a, b| Ok(a.multiply(b));
        div div_assign |it, a, b| a.divide(b, it.0.site);
        rem rem_assign |it, a, b| it.guess(1).remainder(a, b, it.0.site);
    }
    [Bitwise] T {
        bitand bitand_assign |_it, a, b| Ok(a.bit_and(b));
        bitor bitor_assign |_it, a, b| Ok(a.bit_or(b));
        bitxor bitxor_assign |_it, a, b| Ok(a.bit_xor(b));
    }
    [Integer, Count] Count {
        shl shl_assign |_it, a, b| Ok(a.shift_left(b));
        shr shr_assign |_it, a, b| Ok(a.shift_right(b));
    }
}

#[diagnostic::do_not_recommend]
impl<T: Cast + From<U>, U: Cast> Operator<{ named!(from) }, U> for T {
    type Finder = BuiltIn<T>;

    const FINDER: BuiltIn<T> = BuiltIn::FINDER;
}

#[diagnostic::do_not_recommend]
impl<T: Cast> Method<{ named!(into) }> for T {
    type Finder = BuiltIn<T>;

    const FINDER: BuiltIn<T> = BuiltIn::FINDER;
}

impl<T: Cast> BuiltIn<T> {
    #[inline(always)]
    pub fn from<U: Cast>(self, value: U) -> Outcome<T> {
        Ok(convert(value))
    }

    #[inline(always)]
    pub fn into<U: Cast + From<T>>(self, this: impl Shown<T>) -> Outcome<U> {
        Ok(convert(this.shown()))
    }
}
