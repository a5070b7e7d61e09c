//! Atomic operations on a slice's atoms, and their plain forms on a shared array.

use std::sync::atomic::Ordering::Relaxed;

use bytemuck::cast;

use super::{Bitwise, Integer, Load, Number, Stored, methods};

/// Each method gives the old value.
#[diagnostic::on_unimplemented(
    message = "there are no atomic operations on `{Self}`",
    note = "use `u32`, `i32`, `u64`, `i64`, `usize`, `f32` or `f64`"
)]
pub trait Atomic: Number + Stored {
    fn add_to(atom: &Self::Atoms, operand: Self) -> Self;
    fn update(atom: &Self::Atoms, change: impl Fn(Self) -> Self) -> Self;
    fn has_bits_of(self, other: Self) -> bool;
}

macro_rules! atomic {
    ($($ty:ty),* => |$atom:ident, $operand:ident| $add:expr) => {$(
        #[diagnostic::do_not_recommend]
        impl Atomic for $ty {
            methods! {
                fn add_to($atom: &Self::Atoms, $operand: Self) -> Self = $add;
                fn has_bits_of(self, other: Self) -> bool = self.to_ne_bytes() == other.to_ne_bytes();
            }

            #[inline(always)]
            fn update(atom: &Self::Atoms, change: impl Fn(Self) -> Self) -> Self {
                // Most minima and maxima change nothing, and then need not take the cache line.
                let changed = |old| Some(cast(change(cast(old)))).filter(|&new| new != old);
                let (Ok(old) | Err(old)) = atom.0.fetch_update(Relaxed, Relaxed, changed);
                cast(old)
            }
        }
    )*};
}

atomic!(u32, i32, u64, i64, usize => |atom, operand| cast(atom.0.fetch_add(cast(operand), Relaxed)));
atomic!(f32, f64 => |atom, operand| Self::update(atom, |old| old + operand));

/// An element that atomics work on.
pub trait Target<T> {
    fn apply(self, change: impl Fn(T) -> T) -> T
    where
        T: Atomic;
    fn add(self, operand: T) -> T
    where
        T: Atomic;
}

impl<T, A: Load<Value = T>> Target<T> for &A
where
    T: Stored<Atoms = A>,
{
    #[inline(always)]
    fn apply(self, change: impl Fn(T) -> T) -> T
    where
        T: Atomic,
    {
        T::update(self, change)
    }

    #[inline(always)]
    fn add(self, operand: T) -> T
    where
        T: Atomic,
    {
        T::add_to(self, operand)
    }
}

/// One thread of the host has a shared array to itself.
impl<T> Target<T> for &mut T {
    #[inline(always)]
    fn apply(self, change: impl Fn(T) -> T) -> T
    where
        T: Atomic,
    {
        std::mem::replace(self, change(*self))
    }

    #[inline(always)]
    fn add(self, operand: T) -> T
    where
        T: Atomic,
    {
        self.apply(|old| old.add(operand))
    }
}

#[inline(always)]
pub fn atomic_add<T: Atomic>(target: impl Target<T>, operand: T) -> T {
    target.add(operand)
}

macro_rules! updates {
    ($($name:ident: [$($bound:tt)*] |$old:pat_param, $($operand:ident),+| $new:expr;)*) => {$(
        #[inline(always)]
        pub fn $name<T: $($bound)*>(target: impl Target<T>, $($operand: T),+) -> T {
            target.apply(|$old| $new)
        }
    )*};
}

updates! {
    atomic_min: [Atomic] |old, operand| old.min(operand);
    atomic_max: [Atomic] |old, operand| old.max(operand);
    atomic_and: [Atomic + Integer + Bitwise] |old, operand| old.bit_and(operand);
    atomic_or: [Atomic + Integer + Bitwise] |old, operand| old.bit_or(operand);
    atomic_xor: [Atomic + Integer + Bitwise] |old, operand| old.bit_xor(operand);
    atomic_exchange: [Atomic] |_, new| new;
    atomic_compare_exchange: [Atomic] |old, expected, new| if old.has_bits_of(expected) { new } else { old };
}
