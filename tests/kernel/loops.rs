//! Every form of loop, also at the limits of its type, where C's `for` overflows.

use crate::expressions::combinations;

/// A hash of the first values of each range, in their order.
macro_rules! ranges {
    ($name:ident($a:ident, $b:ident): $t:ident, $($range:expr),+) => {
        expressions! {
            fn $name($a: $t, $b: $t) -> u64, on combinations(&[
                $t::MIN, $t::MIN + 1, $t::MIN + 7, !0, 0, 1, 6, $t::MAX - 7, $t::MAX - 1, $t::MAX,
            ]);
            $({
                let mut hash = 0u64;
                let mut turns = 0;
                for i in $range {
                    hash = hash.wrapping_mul(31).wrapping_add(i as u64 ^ 0x55);
                    turns += 1;
                    if turns == 300 {
                        break;
                    }
                }
                hash
            }),+
        }
    };
    ($($name:ident: $t:ident),+) => {
        $(ranges!(
            $name(a, b): $t,
            a..b,
            a..=b,
            (a..b).rev(),
            (a..=b).rev(),
            (a..b).step_by(3),
            (a..=b).step_by(7),
            (a..b).rev().step_by(3),
            (a..=b).rev().step_by(7),
            // Steps that the type cannot hold, and one that is not a constant.
            (a..=b).step_by(255),
            (a..b).step_by(256),
            (a..b).rev().step_by((1 << 32) + 1),
            (a..=b).step_by(usize::MAX),
            (a..b).step_by(b as usize / 2 + 1)
        );)+
    };
}

ranges!(over_u8: u8, over_i8: i8, over_i16: i16, over_u32: u32, over_i32: i32);
ranges!(over_i64: i64, over_usize: usize);

expressions! {
    fn control_flow(a: u32, b: u32) -> u64, on combinations(&[0, 1, 2, 5, 9]);
    { let mut x = 0; for _ in 0..a { x += b; } x },
    { let mut x = 0u32; for i in 250..=255u8 { if i % 2 == 1 { continue; } x += i as u32; } x },
    { let mut x = 0; for i in (0..=a).rev() { if i < b { continue; } x = x * 2 + i; } x },
    { let mut x = 0; for i in (0..20).step_by(3) { if i == a * 3 { continue } x += i; } x },
    // A range is evaluated once, from left to right, and does not see its variable change.
    { let mut end = a; let mut x = 0; for i in 0..end { end += 1; x += i; } x + end },
    { let mut s = 1; let mut x = 0; for i in (0..a).step_by(s) { s += 1; x += i; } x },
    { let mut x = 0; for mut i in 0..a { i += b; x += i; } x },
    { let mut n = a; let mut x = 0; for i in n..({ n += b; n }) { x += i; } x },

    { let mut x = a; while x < b { x += 2; } x },
    { let mut x = 0; let mut n = 0; while n < a { n += 1; if n == b { continue; } x += n; } x },
    { let mut x = 0; let mut n = 0; while { n += 1; n < a } { if n == b { continue; } x += n; } x },
    { let v = [1, 2, 5]; let mut i = 0; while i < v.len() && v[i] != a { i += 1; } i },
    { let mut x = a; loop { x += 3; if x % 4 == 0 { break; } } x },
    { let mut x = 0; loop { x += 1; if x < a { continue; } if x > b { break } } x },
    { let mut x = 0; for i in 0..9 { x += if i == a { break } else { i }; } x },
    { let mut x = 0; for i in 0..9 { let y = if i != b { i } else { continue }; x += y; } x },

    {
        let mut x = 0;
        'rows: for i in 0..6 {
            for j in 0..6 {
                if j == a { continue 'rows; }
                if i == b { break 'rows; }
                x += i * 10 + j;
            }
            x += 1000;
        }
        x
    },
    {
        let mut x = 0;
        let mut n = 0;
        'outer: while n < 7 {
            n += 1;
            'middle: for j in (0..=4).rev() {
                let mut k = 0;
                loop {
                    k += 1;
                    x += j;
                    if k == a { continue 'middle; }
                    if j == b { continue 'outer; }
                    if n == a + 1 { break 'middle; }
                    if x > 150 { break 'outer; }
                    if k == 3 { break; }
                }
                x += 7;
            }
            x += 1;
        }
        x * 10 + n
    },
    {
        let mut x = 0;
        'same: for i in 0..4 {
            'inner: for j in 0..4 {
                if j == a { break 'inner; }
                x += 1;
            }
            if i == b { break 'same; }
        }
        'same: loop { loop { x += 100; break 'same; } }
        x
    },
}
