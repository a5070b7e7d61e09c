//! The methods of numbers and arrays that are written once, in the language of kernels, for the host and for GPUs.

use super::bounds::{Float, Integer, KernelType};
use super::host::{Equatable, Signed, Unsigned};
use crate::helper;

#[helper(built_in)]
impl<T: KernelType, const N: usize> [T; N] {
    fn get(self, index: usize) -> Option<T> {
        (index < N).then(|| self[index])
    }

    fn first(self) -> Option<T> {
        self.get(0)
    }

    fn last(self) -> Option<T> {
        self.get(N.wrapping_sub(1))
    }
}

#[helper(built_in)]
impl<T: KernelType + Equatable, const N: usize> [T; N] {
    fn contains(self, value: T) -> bool {
        self.iter().any(|it| it == value)
    }
}

#[helper(built_in)]
impl<F: Float> F {
    fn sin_cos(self) -> (F, F) {
        (self.sin(), self.cos())
    }

    fn log(self, base: F) -> F {
        self.ln() / base.ln()
    }

    fn to_degrees(self) -> F {
        self * F::cast(57.295_779_513_082_32)
    }

    fn to_radians(self) -> F {
        self * (F::PI / F::cast(180))
    }

    fn is_sign_negative(self) -> bool {
        F::ONE.copysign(self) < F::ZERO
    }

    fn is_sign_positive(self) -> bool {
        !self.is_sign_negative()
    }

    fn is_normal(self) -> bool {
        self.is_finite() && self.abs() >= F::MIN_POSITIVE
    }
}

#[helper(built_in)]
impl<T: Integer> T {
    fn overflowing_add(self, other: T) -> (T, bool) {
        (self + other, (self + other < self) != (other < T::ZERO))
    }

    fn overflowing_sub(self, other: T) -> (T, bool) {
        (self - other, (self - other > self) != (other < T::ZERO))
    }

    fn overflowing_mul(self, other: T) -> (T, bool) {
        let product = self * other;
        let overflows = match T::BITS {
            ..=32 => i64::cast(self) * i64::cast(other) != i64::cast(product),
            _ => self != T::ZERO && product.checked_div(self) != Some(other),
        };
        (product, overflows)
    }

    fn checked_add(self, other: T) -> Option<T> {
        let (sum, overflows) = self.overflowing_add(other);
        (!overflows).then_some(sum)
    }

    fn checked_sub(self, other: T) -> Option<T> {
        let (difference, overflows) = self.overflowing_sub(other);
        (!overflows).then_some(difference)
    }

    fn checked_mul(self, other: T) -> Option<T> {
        let (product, overflows) = self.overflowing_mul(other);
        (!overflows).then_some(product)
    }

    fn checked_div(self, other: T) -> Option<T> {
        let overflows = T::MIN < T::ZERO && self == T::MIN && other == !T::ZERO;
        (other != T::ZERO && !overflows).then(|| self / other)
    }

    fn checked_rem(self, other: T) -> Option<T> {
        Some(self - self.checked_div(other)? * other)
    }

    fn saturating_mul(self, other: T) -> T {
        let is_negative = (self < T::ZERO) != (other < T::ZERO);
        self.checked_mul(other).unwrap_or(if is_negative { T::MIN } else { T::MAX })
    }

    fn wrapping_shl(self, count: u32) -> T {
        self << count
    }

    fn wrapping_shr(self, count: u32) -> T {
        self >> count
    }

    fn wrapping_pow(self, exponent: u32) -> T {
        self.pow(exponent)
    }

    fn count_zeros(self) -> u32 {
        (!self).count_ones()
    }

    fn leading_ones(self) -> u32 {
        (!self).leading_zeros()
    }

    fn trailing_ones(self) -> u32 {
        (!self).trailing_zeros()
    }

    fn swap_bytes(self) -> T {
        let mut bits = u64::cast(self).rotate_left(32);
        bits = ((bits & 0x0000_ffff_0000_ffff) << 16) | ((bits >> 16) & 0x0000_ffff_0000_ffff);
        bits = ((bits & 0x00ff_00ff_00ff_00ff) << 8) | ((bits >> 8) & 0x00ff_00ff_00ff_00ff);
        T::cast(bits >> (64 - T::BITS))
    }

    fn reverse_bits(self) -> T {
        let mut bits = self.swap_bytes();
        for (distance, mask) in [(4, 0x0f), (2, 0x33), (1, 0x55)] {
            let mask = T::cast(mask * 0x0101_0101_0101_0101_u64);
            bits = ((bits & mask) << distance) | ((bits >> distance) & mask);
        }
        bits
    }

    fn ilog2(self) -> u32 {
        assert!(self > T::ZERO);
        T::BITS - 1 - self.leading_zeros()
    }

    fn isqrt(self) -> T {
        assert!(self >= T::ZERO);
        let mut root = 0_u64;
        for bit in (0..T::BITS / 2).rev() {
            let larger = root | (1 << bit);
            if larger * larger <= u64::cast(self) {
                root = larger;
            }
        }
        T::cast(root)
    }
}

#[helper(built_in)]
impl<T: Integer + Signed> T {
    fn is_positive(self) -> bool {
        self > T::ZERO
    }

    fn is_negative(self) -> bool {
        self < T::ZERO
    }

    fn wrapping_abs(self) -> T {
        self.abs()
    }
}

#[helper(built_in)]
impl<T: Integer + Unsigned> T {
    fn is_power_of_two(self) -> bool {
        self.count_ones() == 1
    }

    fn next_power_of_two(self) -> T {
        if self <= T::ONE { T::ONE } else { (T::MAX >> (self - T::ONE).leading_zeros()) + T::ONE }
    }

    fn is_multiple_of(self, other: T) -> bool {
        if other == T::ZERO { self == T::ZERO } else { self % other == T::ZERO }
    }

    fn next_multiple_of(self, other: T) -> T {
        self.div_ceil(other) * other
    }

    fn checked_add_signed(self, other: T::Signed) -> Option<T> {
        let sum = self.wrapping_add_signed(other);
        ((sum < self) == (i64::cast(other) < 0)).then_some(sum)
    }
}
