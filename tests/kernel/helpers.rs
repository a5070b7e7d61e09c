//! Functions that kernels call.

use kernweave::Result;
use kernweave::prelude::*;

use crate::expressions::combinations;
use crate::harness::{assert_same, run_once};

on_every_back_end!(take_the_kernels_slices);
compiles_under_nvrtc!(add_window_sums);

#[helper]
fn digits(tens: i32, ones: i32) -> i32 {
    tens * 10 + ones
}

#[helper]
fn nested(a: i32, b: i32) -> i32 {
    digits(digits(a, b), digits(b, a))
}

#[helper]
fn doubled(mut value: u8) -> u8 {
    value *= 2;
    value
}

#[helper]
fn first_multiple(of: i32, from: i32) -> i32 {
    if of == 0 {
        return -1;
    }
    for candidate in from..from + 5 {
        if candidate % of == 0 {
            return candidate;
        }
    }
    -2
}

#[helper]
fn swapped(mut pair: [i32; 2]) -> [i32; 2] {
    let first = pair[0];
    pair[0] = pair[1];
    pair[1] = first;
    pair
}

#[helper]
fn is_odd(value: i32) -> bool {
    value & 1 == 1
}

#[helper]
fn seven() -> u64 {
    7
}

mod other {
    #[kernweave::helper]
    pub fn digits(tens: i32, ones: i32) -> i32 {
        tens * 16 + ones
    }
}

expressions! {
    fn take_and_return_values(a: i32, b: i32) -> i64, on combinations(&[-7, -1, 0, 1, 3, 100]);
    digits(a, b) => a * 10 + b,
    nested(a, b) => (a * 10 + b) * 10 + b * 10 + a,
    other::digits(a, b) - digits(a, b) => a * 6,
    { let x = a as u8; doubled(x) ^ x } => (a as u8).wrapping_mul(2) ^ a as u8,
    doubled(200) => 144,
    first_multiple(a, b) => if a == 0 { -1 } else { (b..b + 5).find(|c| c % a == 0).unwrap_or(-2) },
    swapped([a, b])[0] => b,
    { let v = [a, b]; let w = swapped(v); digits(v[0], w[0]) } => a * 10 + b,
    { let mut v = [a, b]; v = swapped(swapped(swapped(v))); v[1] } => a,
    is_odd(a) && !is_odd(b) => a % 2 != 0 && b % 2 == 0,
    seven() << 40 => 7i64 << 40,
    { let mut x = a; digits(x, { x = b; x }) } => a * 10 + b,
    { let mut x = a; digits({ x += 1; x }, { x *= 2; x }) } => (a + 1) * 12,
    { let digits = digits(a, b); digits + 1 } => a * 10 + b + 1,
}

#[test]
fn are_ordinary_functions_that_wrap_in_every_profile() {
    assert_eq!((nested(1, 2), doubled(200), swapped([1, 2])), (141, 144, [2, 1]));
}

#[helper]
fn get_or_zero(x: &[u32], i: usize) -> u32 {
    if i < x.len() { x[i] } else { 0 }
}

#[helper]
fn window_sum(x: &[u32], i: usize) -> u32 {
    get_or_zero(x, i - 1) + x[i] + get_or_zero(x, i + 1)
}

#[helper]
fn add_to(y: &mut [u32], i: usize, value: u32) -> u32 {
    y[i] += value;
    y[i]
}

#[kernel]
fn add_window_sums(at: Thread, x: &[u32], y: &mut [u32], order: Out<u32>) {
    let i = at.index();
    if i < x.len() {
        add_to(y, i, window_sum(x, i));
        order[i] = y[i] + 1000 * add_to(y, i, 1) - add_to(y, i, 2) + get_or_zero(y, i);
    }
}

fn take_the_kernels_slices(device: &Device) -> Result<()> {
    let values = Vec::from_iter((0..300).map(|i| i * i));
    let (x, mut y) = (device.upload(&values)?, device.upload(&[5; 300])?);
    let mut order = device.zeros(300)?;
    run_once(device, || add_window_sums(&x, &mut y, &mut order).over(300))?;

    let padded = [&[0], &values[..], &[0]].concat();
    let sums = padded.windows(3).map(|window| 5 + window.iter().sum::<u32>());
    assert_same("y", &y.to_vec()?, &Vec::from_iter(sums.clone().map(|sum| sum + 3)));
    assert_same("order", &order.to_vec()?, &Vec::from_iter(sums.map(|sum| sum + 1000 * (sum + 1))));
    Ok(())
}
