//! Each operator, method and cast of each integer type.

use crate::expressions::combinations;
use crate::harness::noise;

/// Cut down to any type, these hold its limits and their neighbours, and shift counts around its
/// width.
fn edges() -> Vec<i128> {
    let mut edges = vec![0, 1, 2, 3, 10, -1, -2, -3, -10];
    for bits in [8, 16, 32, 64] {
        let half = 1 << (bits - 1);
        edges.extend([bits - 1, bits, bits + 1, -bits, half - 2, half - 1, half, half + 1]);
        edges.extend([(1 << bits) - 1, 1 << bits, -half, -half - 1]);
    }
    // Ties and near ties for `as f32` and `as f64`. The last two go wrong if rounded twice.
    edges.extend([(1 << 24) + 1, (1 << 24) + 3, (1 << 53) + 1, (1 << 53) + 3]);
    edges.extend([(1 << 60) + (1 << 36) + 1, (1 << 63) + (1 << 39) + 1]);
    edges.extend(noise(6).map(i128::from));
    edges
}

macro_rules! edges_of {
    ($integer:ident) => {{
        let mut values: Vec<_> = edges().into_iter().map(|edge| edge as $integer).collect();
        values.sort_unstable();
        values.dedup();
        values
    }};
}

macro_rules! any_integer {
    ($name:ident, $t:ident, $a:ident, $b:ident, undivisible: $undivisible:expr, $($more:tt)*) => {
        expressions! {
            fn $name($a: $t, $b: $t) -> i64, on combinations(&edges_of!($t));
            $a + $b => $a.wrapping_add($b),
            $a - $b => $a.wrapping_sub($b),
            $a * $b => $a.wrapping_mul($b),
            if $undivisible { 0 } else { $a / $b } => $a.checked_div($b).unwrap_or(0),
            if $undivisible { 0 } else { $a % $b } => $a.checked_rem($b).unwrap_or(0),
            $a / 7, $a % 7, $a / 8, $a % 8,
            $a & $b, $a | $b, $a ^ $b, !$a,
            $a == $b, $a != $b, $a < $b, $a <= $b, $a > $b, $a >= $b,

            $a << $b => $a.wrapping_shl($b as u32),
            $a >> $b => $a.wrapping_shr($b as u32),
            $a << ($b as i8) => $a.wrapping_shl($b as u32),
            $a >> ($b as u64) => $a.wrapping_shr($b as u32),
            $a << 7, $a >> 7,

            $a.checked_add($b).unwrap_or(77), $a.checked_sub($b).unwrap_or(77), $a.checked_mul($b).unwrap_or(77),
            $a.checked_div($b).unwrap_or(77), $a.checked_rem($b).unwrap_or(77), $a.saturating_mul($b),
            $a.overflowing_add($b).0, $a.overflowing_sub($b).0, $a.overflowing_mul($b).0,
            if $undivisible { 0 } else { $a.div_euclid($b) },
            $a.wrapping_shl($b as u32), $a.wrapping_shr($b as u32), $a.wrapping_pow($b as u32),
            $a.count_zeros(), $a.leading_ones(), $a.trailing_ones(), $a.swap_bytes(), $a.reverse_bits(),
            $a.max(1).ilog2(), $a.max(0).isqrt(), $t::min($a, $b),

            // C would widen these intermediate values, or assume that they do not overflow.
            ($a + $b) / 2 => $a.wrapping_add($b) / 2,
            ($a * $b) >> 1 => $a.wrapping_mul($b) >> 1,
            ($a << 4) >> 4, !$a >> 1, !$a == $b,
            $a + 1 > $a => $a != $t::MAX,
            $a - $b < $a => $a.wrapping_sub($b) < $a,
            $a * 2 / 2 => $a.wrapping_mul(2) / 2,

            { let mut c = $a; c += $b; c } => $a.wrapping_add($b),
            { let mut c = $a; c -= $b; c } => $a.wrapping_sub($b),
            { let mut c = $a; c *= $b; c } => $a.wrapping_mul($b),
            { let mut c = $a; if !$undivisible { c /= $b; } c },
            { let mut c = $a; if !$undivisible { c %= $b; } c },
            { let mut c = $a; c &= $b; c },
            { let mut c = $a; c |= $b; c },
            { let mut c = $a; c ^= $b; c },
            { let mut c = $a; c <<= $b; c } => $a.wrapping_shl($b as u32),
            { let mut c = $a; c >>= $b; c } => $a.wrapping_shr($b as u32),

            $a.wrapping_add($b), $a.wrapping_sub($b), $a.wrapping_mul($b), $a.wrapping_neg(),
            $a.saturating_add($b), $a.saturating_sub($b),
            $a.min($b), $a.max($b), $a.abs_diff($b),
            $a.clamp($b.min(9), $b.max(9)), $a.clamp($b, $b),
            $a.pow($b as u32) => $a.wrapping_pow($b as u32),
            $a.pow(2) => $a.wrapping_mul($a),
            if $undivisible { 0 } else { $a.rem_euclid($b) },
            $a.rotate_left($b as u32), $a.rotate_right($b as u32),
            $a.count_ones(), $a.leading_zeros(), $a.trailing_zeros(),

            $a as u8, $a as u16, $a as u32, $a as u64, $a as usize,
            $a as i8, $a as i16, $a as i32, $a as i64, $a as isize,
            ($a as f32).to_bits(), ($a < $b) as $t,
            $t::MIN, $t::MAX, $t::BITS, $a == $t::MIN, $a < $t::MAX,
            $($more)*
        }
    };
}

macro_rules! unsigned {
    ($($name:ident: $t:ident),+) => {
        $(any_integer! {
            $name, $t, a, b, undivisible: b == 0,
            if b == 0 { 0 } else { a.div_ceil(b) },
            a.is_power_of_two(), (a / 2).next_power_of_two(), a.is_multiple_of(b), (a / 2).next_multiple_of(b / 2 + 1),
            a.wrapping_add_signed(b.cast_signed()), a.checked_add_signed(b.cast_signed()).unwrap_or(77),
        })+
    };
}

macro_rules! signed {
    ($($name:ident: $t:ident),+) => {
        $(any_integer! {
            $name, $t, a, b, undivisible: b == 0 || a == $t::MIN && b == -1,
            -a => a.wrapping_neg(),
            -a < 0 => a.wrapping_neg() < 0,
            a.abs() => a.wrapping_abs(),
            a.abs() < 0 => a == $t::MIN,
            // A compiler turns each of these into a negation.
            a * -1 => a.wrapping_neg(),
            0 - a => a.wrapping_neg(),
            !a + 1 => a.wrapping_neg(),
            (0 - a as i64) as $t => a.wrapping_neg(),
            (a as u16).wrapping_neg() as i16, a.abs_diff(0) as $t,
            if a < 0 { -a } else { a } => a.wrapping_abs(),
            a.signum(), a.unsigned_abs(), a.is_positive(), a.is_negative(), a.wrapping_abs(),
            a.wrapping_add_unsigned(b.cast_unsigned()),
            a / -7, a % -7, a.rem_euclid(-7),
        })+
    };
}

unsigned!(of_u8: u8, of_u16: u16, of_u32: u32, of_u64: u64, of_usize: usize);
signed!(of_i8: i8, of_i16: i16, of_i32: i32, of_i64: i64, of_isize: isize);

expressions! {
    fn as_f64(a: u64) -> f64, on [edges_of!(u64)];
    a as u8, a as u16, a as u32, a, a as usize,
    a as i8, a as i16, a as i32, a as i64, a as isize,
}
