//! Each operator, method and cast of `f32` and `f64`.
//!
//! No case adds to a product, which a GPU may do with one rounding.

use crate::expressions::combinations;
use crate::harness::noise;

macro_rules! float {
    ($t:ident, $bits:ident, $inputs:ident, $values:ident, $three:ident, $integers:ident) => {
        mod $inputs {
            use std::$t::consts::{E, FRAC_PI_2, PI};

            use super::*;

            fn with_both_signs(values: &[$t]) -> Vec<$t> {
                values.iter().flat_map(|&value| [value, -value]).collect()
            }

            pub fn special() -> Vec<$t> {
                let (least, normal) = ($t::from_bits(1), $t::MIN_POSITIVE);
                let above_one = 1.0 + $t::EPSILON;
                let finite = [0.0, least, normal.next_down(), normal, 0.1, 1.0, above_one, $t::MAX];
                with_both_signs(&[&finite[..], &[$t::INFINITY, $t::NAN]].concat())
            }

            /// Also ties, the limits of integers, and where functions overflow or lose digits.
            pub fn edges() -> Vec<$t> {
                let mut values = vec![0.5, $t::next_down(0.5), 1.5, 2.0, 2.5, 3.0, 10.0, 27.0];
                values.extend([1e-20, 1e-5, $t::next_down(1.0), FRAC_PI_2, PI, E, 1e10, 1e22]);
                values.extend([88.5, 100.0, 127.5, 128.0, 255.5, 256.0, 709.5, 740.0, 32768.5]);
                values.extend([65536.0, 0.5 / $t::EPSILON + 0.5, 1.0 / $t::EPSILON + 1.0]);
                for limit in [31, 32, 63, 64].map(|bits| (1u128 << bits) as $t) {
                    values.extend([limit.next_down(), limit, limit.next_up()]);
                }
                values.extend(noise(12).map(|bits| $t::from_bits(bits as $bits)));
                [special(), with_both_signs(&values)].concat()
            }

            /// Every pair of edges, and then ordinary values, where rounding errors show.
            pub fn pairs() -> [Vec<$t>; 2] {
                let [mut first, mut second] = combinations(&edges());
                let ordinary = |bits: u32| bits as i32 as $t / (1u32 << (26 + bits % 6)) as $t;
                first.extend(noise(4000).map(|bits| ordinary(bits as u32)));
                second.extend(noise(4000).map(|bits| ordinary((bits >> 32) as u32)));
                [first, second]
            }
        }

        expressions! {
            fn $values(a: $t, b: $t) -> $t, on $inputs::pairs();
            a + b, a - b, a * b, a / b, a % b, -a, a / 3.0, a * 0.1,
            a + 0.0, 0.0 - a, a * 0.0, a - a, a / a, (a + b) - b,
            { let mut c = a; c += b; c },
            { let mut c = a; c -= b; c },
            { let mut c = a; c *= b; c },
            { let mut c = a; c /= b; c },
            { let mut c = a; c %= b; c },

            a.abs(), a.signum(), a.copysign(b), a.recip(), a.sqrt(), a.cbrt(), a.hypot(b),
            a.floor(), a.ceil(), a.round(), a.round_ties_even(), a.trunc(), a.fract(),
            a.exp(), a.exp2(), a.exp_m1(), a.ln(), a.ln_1p(), a.log2(), a.log10(),
            a.powf(b), a.powi(b as i32), a.powi(2), a.powi(-3),
            a.sin(), a.cos(), a.tan(), a.asin(), a.acos(), a.atan(), a.atan2(b),
            a.sinh(), a.cosh(), a.tanh(), a.sin_cos().0, a.sin_cos().1,
            // Rust's own lose digits or overflow near the ends of their domains.
            a.clamp(-1e9, 1e9).asinh(), a.abs().clamp(1.5, 1e9).acosh(), a.clamp(-0.5, 0.5).atanh(),
            a.rem_euclid(b), a.div_euclid(b), a.to_degrees(), a.to_radians(), a.log(b),
            (a.is_normal() as u8 + 2 * (!a.is_nan() && a.is_sign_negative()) as u8) as $t,
            // Rust leaves open which of two zeros these give.
            a.min(b) + 0.0, a.max(b) + 0.0,
            $t::from_bits(a.to_bits() ^ 1),

            $t::MAX, $t::MIN, $t::MIN_POSITIVE, $t::EPSILON, $t::INFINITY, $t::NEG_INFINITY, $t::NAN,
            std::$t::consts::PI, -0.0 as $t, 0.1 as $t,
        }

        expressions! {
            fn $three(a: $t, b: $t, c: $t) -> $t, on combinations(&$inputs::special());
            a.mul_add(b, c),
            a.mul_add(b, -(a * b)),
            if b <= c { a.clamp(b, c) } else { 0.0 },
        }

        expressions! {
            fn $integers(a: $t, b: $t) -> i64, on combinations(&$inputs::edges());
            a == b, a != b, a < b, a <= b, a > b, a >= b, !(a < b), !(a >= b), a != a,
            a.is_nan(), a.is_finite(), a.is_infinite(), a.to_bits(),
            a as u8, a as u16, a as u32, a as u64, a as usize,
            a as i8, a as i16, a as i32, a as i64, a as isize,
        }
    };
}

float!(f32, u32, singles, of_f32, of_three_f32, from_f32_to_integers);
float!(f64, u64, doubles, of_f64, of_three_f64, from_f64_to_integers);

/// Each `f32` edge, the tie above it and both neighbours of that, and the `f64` edges.
fn between_singles() -> Vec<f64> {
    let around = singles::edges().into_iter().flat_map(|single| {
        let tie = f64::from(single).midpoint(single.next_up().into());
        [single.into(), tie.next_down(), tie, tie.next_up()]
    });
    around.chain(doubles::edges()).collect()
}

expressions! {
    fn between_widths(a: f64) -> f64, on [between_singles()];
    a as f32, a as f32 as f64 - a, a as f32 * 0.1, a * 0.1,
    // With nothing else to go by, a literal is an `f64`.
    { let tenth = 0.1; tenth }, 0.1f32, 16_777_217.0, 1e308, 5e-324, (1.0 / 3.0) as f32,
}
