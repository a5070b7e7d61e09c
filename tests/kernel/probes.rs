//! The host drops a run of threads' checks after a probe of the first. These are the places where a run must end.

use kernweave::prelude::*;
use kernweave::{Error, Result};

use crate::harness::{assert_same, run_once};

on_every_back_end!(
    indices_and_guards_may_wrap_within_a_row,
    a_check_that_memory_leads_to_is_kept,
    a_check_fails_at_the_first_thread_beyond_it,
    a_trait_in_scope_changes_no_shape_or_slice,
    namesakes_of_other_hygiene_keep_their_own_values,
);

compiles_under_nvrtc!(flagged, neighbour, measured, namesakes);

const LEN: usize = 1000;

macro_rules! cases {
    ($name:ident($i:ident, $k:ident, $n:ident, $x:ident): $($value:expr),* $(,)?) => {
        mod $name {
            use super::*;

            compiles_under_nvrtc!(evaluate);

            #[kernel]
            pub fn evaluate(
                at: Thread,
                case: usize,
                $k: i32,
                $n: usize,
                $x: &[usize],
                y: &mut [usize],
            ) {
                let $i = at.index();
                if $i < y.len() {
                    // Each case would end the runs of the others, so a launch takes one.
                    let first = 0;
                    $(if case == first { y[$i] = $value; } let first = first + 1;)*
                    let _ = first;
                }
            }

            pub fn expected($i: usize, $k: i32, $n: usize, $x: &[usize]) -> Vec<usize> {
                vec![$($value),*]
            }
        }
    };
}

cases! { wrapping(i, k, n, x):
    x[(i as u8).wrapping_add(k as u8) as usize],
    x[(i as i8 as i32 + 128) as usize],
    if (i as i32).wrapping_add(k) < 3 { 1 } else { 2 },
    if (i as i32).wrapping_add(k) >= 3 && n > i { 1 } else { 2 },
    if 3 < (i as u8).wrapping_add(k as u8) { x[i] } else { 2 },
    if i <= n { x[i + LEN - 1 - n] } else if (i as i8) > k as i8 { 2 } else { 3 },
    if i as i32 == k || n <= i { 1 } else { x[i] },
    x[(i as i32).wrapping_add(k).clamp(0, 700) as usize],
    x[(i as i32).wrapping_add(k).rem_euclid(n as i32) as usize],
    x[(i + n + n - 1) % n] + x[(i + 7) % n],
    ((i as i32).wrapping_add(k) % n as i32) as usize,
    (i as i32).saturating_sub(k) as usize / 3,
    x[i.saturating_sub(n)] + x[n.min(i)] + x[n.max(i)],
    x[if i < n { n } else { i }] + x[if i > 5 { i - 5 } else { 9 }],
    if 3 * i + 1 < n { x[i * 3 + LEN - n] } else { 1 },
    if (i << 2) <= n || 7 * i == n + 300 { 1 } else { x[(i * 5) as u8 as usize] },
    x[(2 * i).min(n)] + x[(40 * i) % n],
}

cases! { through_blocks(i, k, n, x):
    x[{ let next = i + 1; let last = LEN - 1; next.min(last) }],
    { let around = |by: usize| (i + by) % n; x[around(1)] + x[around(n - 1)] },
    if (3..n).contains(&i) { x[i - 3 + LEN - n] } else { 5 },
    x[match i { 0 => n - 1, 1..=40 => i - 1, _ => 7 }],
    x[{ let mut moved = i; moved = moved * 7 % LEN; let held = moved; held / 3 }],
    x[{ let (low, high) = (i.min(n), x[i] % LEN); if k < 0 { low } else { high } }],
    x['found: { let early = i + 2; if i % 5 == 3 { break 'found 0; } early % LEN }],
}

#[derive(Clone, Copy, KernelType)]
struct Ring(usize);

#[helper]
impl Ring {
    fn after(&self, i: usize) -> usize {
        if i + 1 >= self.0 { 0 } else { i + 1 }
    }

    #[allow(unreachable_code)]
    fn again(self, i: usize) -> usize {
        if i < LEN {
            i
        } else {
            panic!();
            self.again(i)
        }
    }

    fn min(self, i: usize) -> usize {
        i * i % self.0
    }
}

#[helper]
fn wrapped(i: usize, n: usize) -> usize {
    let ahead = i + n - 1;
    ahead % n
}

#[helper]
fn leaves_early(i: usize) -> usize {
    if i % 7 == 3 {
        return 5 * LEN;
    }
    i
}

#[helper]
fn looked_up(x: &[usize], i: usize) -> usize {
    x[i] % 11 * 200
}

#[helper]
fn changed(mut i: usize) -> usize {
    i *= i % 3;
    i
}

cases! { through_helpers(i, k, n, x):
    x[wrapped(i, n)] + x[wrapped(wrapped(i + 3, n), x.len())],
    x[Ring(n).after(i)] + x[Ring(n).min(i)],
    x[Ring(n).again(i)],
    if wrapped(i, n) < 5 { 1 } else { 2 },
    if leaves_early(i) < LEN { 1 } else { 2 },
    if looked_up(x, i) < LEN { 1 } else { 2 },
    if changed(i) < n { 1 } else { 2 },
    if i.abs_diff(n) < 40 || (i + 1).next_multiple_of(8) == 64 { 1 } else { k as usize },
    if i.checked_sub(n).unwrap_or(9) > 20 && i.is_multiple_of(2) { 1 } else { 2 },
}

cases! { in_pairs(i, k, n, x):
    x[i / 2] + x[if i % 2 == 1 { i / 2 + 1 } else { i / 2 }],
    if i & 1 == 1 && (i >> 1) < n { x[(i >> 1) + LEN - n] } else { 4 },
    if (i as i32).wrapping_add(k) / 2 < 3 { 1 } else { 2 },
    if (i as i32).wrapping_add(k) % 2 == -1 { 1 } else { x[i] },
    if (i as u8).wrapping_add(k as u8) / 2 > 100 { 1 } else { 2 },
    if i / 2 / 2 < n / 4 && i % 4 != 1 { 1 } else { 2 },
    x[(i + n - 1) % n] + x[(3 * i / 2).min(n)],
}

type Launcher =
    fn(usize, i32, usize, &Slice<usize>, &mut Slice<usize>) -> kernweave::Launch<'static>;

fn indices_and_guards_may_wrap_within_a_row(device: &Device) -> Result<()> {
    let values = Vec::from_iter((0..LEN).map(|it| it * 3));
    let (x, mut y) = (device.upload(&values)?, device.zeros(LEN)?);
    for (k, n) in [(0, 1), (-300, 450), (77, 999), (i32::MAX - 500, 13), (i32::MIN + 500, 256)] {
        let mut check =
            |launch: Launcher, expected: fn(usize, i32, usize, &[usize]) -> Vec<usize>| {
                let all = Vec::from_iter((0..LEN).map(|i| expected(i, k, n, &values)));
                for case in 0..all[0].len() {
                    run_once(device, || launch(case, k, n, &x, &mut y).over(LEN))?;
                    let column = Vec::from_iter(all.iter().map(|it| it[case]));
                    assert_same(&format!("case {case} of {k} and {n}"), &y.to_vec()?, &column);
                }
                Result::<()>::Ok(())
            };
        check(wrapping::evaluate, wrapping::expected)?;
        check(through_blocks::evaluate, through_blocks::expected)?;
        check(through_helpers::evaluate, through_helpers::expected)?;
        check(in_pairs::evaluate, in_pairs::expected)?;
    }
    Ok(())
}

#[helper]
fn ahead(x: &[u32], flags: &[u32], i: usize, distance: usize) -> u32 {
    if flags[i] == 0 {
        return 0;
    }
    x[i + distance]
}

/// Each case reads `x[i + distance]` only where the flag is set.
#[kernel]
fn flagged(at: Thread, case: u32, distance: usize, flags: &[u32], x: &[u32], y: &mut [u32]) {
    let i = at.index();
    if i >= y.len() {
        return;
    }
    if case == 0 && flags[i] != 0 {
        y[i] = x[i + distance];
    } else if case == 1 {
        y[i] = (flags[i] != 0 && x[i + distance] > 0) as u32;
    }
    if case == 2 {
        y[i] = ahead(x, flags, i, distance);
    }
    if case == 3 {
        for k in 0..2 {
            y[i] = x[i + k * distance];
            if flags[i] == 0 {
                break;
            }
        }
    }
    if case == 4 {
        let mut far = i;
        if flags[i] != 0 {
            far += distance;
        }
        y[i] = x[far];
    }
}

fn a_check_that_memory_leads_to_is_kept(device: &Device) -> Result<()> {
    let flags = device.upload(&Vec::from_iter((0..LEN).map(|i| u32::from(i == 600))))?;
    let x = device.zeros(LEN)?;
    for case in 0..5 {
        let mut y = device.zeros(LEN)?;
        run_once(device, || flagged(case, 399, &flags, &x, &mut y).over(LEN))?;
        let outcome = run_once(device, || flagged(case, 400, &flags, &x, &mut y).over(LEN));
        assert!(matches!(outcome, Err(Error::KernelFailed { .. })), "case {case}: {outcome:?}");
    }
    Ok(())
}

#[kernel]
fn neighbour(at: Thread, n: usize, u: &View<u32>, y: &mut [u32]) {
    if at.x() < n && at.y() < 2 {
        y[at.y() * n + at.x()] = u[[at.y(), at.x() + 1]];
    }
}

fn a_check_fails_at_the_first_thread_beyond_it(device: &Device) -> Result<()> {
    let u = device.zeros(2 * LEN)?;
    for (n, len, is_right) in
        [(LEN - 1, 2 * LEN - 2, true), (LEN, 2 * LEN, false), (LEN - 1, 2 * LEN - 3, false)]
    {
        let mut y = device.zeros(len)?;
        let outcome = run_once(device, || neighbour(n, &u.view([2, LEN]), &mut y).over([n, 2]));
        assert_eq!(outcome.is_ok(), is_right, "{n} and {len}: {outcome:?}");
    }
    Ok(())
}

/// These methods take `self` by value, so a call with a dot would prefer them to kernweave's.
mod with_a_trait {
    use kernweave::prelude::*;

    #[expect(dead_code, reason = "generated code must not call it")]
    trait Rival: Sized {
        fn shape(self) -> [usize; 2] {
            [super::LEN; 2]
        }

        fn items(self) {}

        fn atoms(self) {}
    }

    impl<T> Rival for T {}

    #[helper]
    fn add_to(u: &View<u32>, x: &[[u32; 3]], v: &mut View<u32>, y: &mut [u32], i: usize) {
        v[[0, i]] += (u.rows() + v.rows() + x[i].len()) as u32;
        y[i] += v[[0, i]] + x[u.rows()][1];
    }

    #[kernel]
    pub fn measured(at: Thread, u: &View<u32>, x: &[[u32; 3]], v: &mut View<u32>, y: &mut [u32]) {
        if at.index() < u.columns() {
            add_to(u, x, v, y, at.index());
        }
    }
}
use with_a_trait::measured;

fn a_trait_in_scope_changes_no_shape_or_slice(device: &Device) -> Result<()> {
    let (u, x) = (device.zeros(2 * LEN)?, device.upload(&[[0, 10, 0]; LEN])?);
    let (mut v, mut y) = (device.zeros(LEN)?, device.zeros(LEN)?);
    run_once(device, || {
        measured(&u.view([2, LEN]), &x, &mut v.view_mut([1, LEN]), &mut y).over(LEN);
    })?;
    assert_same("the sums", &y.to_vec()?, &[16; LEN]);
    Ok(())
}

macro_rules! namesakes {
    ($i:ident) => {
        #[kernel]
        fn namesakes(at: Thread, x: &[usize], y: &mut [usize]) {
            let i = at.index();
            let $i = i / 2;
            if i < y.len() {
                y[i] = x[i] + x[$i];
                for i in 0..2 {
                    let mut $i = $i + i;
                    $i /= 2;
                    y[at.index()] += x[$i];
                }
            }
        }
    };
}

namesakes!(i);

fn namesakes_of_other_hygiene_keep_their_own_values(device: &Device) -> Result<()> {
    let (x, mut y) = (device.upload(&Vec::from_iter(0..LEN))?, device.zeros(LEN)?);
    run_once(device, || namesakes(&x, &mut y).over(LEN))?;
    assert_same("the sums", &y.to_vec()?, &Vec::from_iter((0..LEN).map(|i| i + i / 2 * 2)));
    Ok(())
}
