//! `f16` and `bf16`: every bit pattern, and every place where rounding changes.

use kernweave::prelude::*;
use kernweave::{Result, bf16, f16};

use crate::expressions::combinations;
use crate::harness::{assert_same, run_once};

on_every_back_end!(moving_keeps_every_bit, each_byte_of_a_result_can_be_stored);
compiles_under_nvrtc!(move_halves, split);

macro_rules! half {
    ($t:ident, $widening:ident, $rounding:ident, $arithmetic:ident) => {
        expressions! {
            fn $arithmetic(a: $t, b: $t) -> f32, on combinations(&edges().map($t::from_f32));
            (a + b).to_f32(), (a - b).to_f32(), (a * b + a).to_f32(), (a / b).to_f32(), (a % b).to_f32(), (-a).to_f32(),
            { let mut c = a; c *= b; f32::from(c) },
            (a < b) as u8, (a == b) as u8, (a >= b) as u8, a.is_nan() as u8,
            a.abs().sqrt().to_f32() => $t::from_f32(a.to_f32().abs().sqrt()).to_f32(),
            a.max(b).to_f32() + 0.0 => a.to_f32().max(b.to_f32()) + 0.0,
            a.clamp($t::NEG_ONE, $t::ONE).to_f32(),
        }

        expressions! {
            fn $widening(a: $t) -> f32, on [Vec::from_iter((0..=u16::MAX).map($t::from_bits))];
            a.to_f32(),
            a.to_bits(),
            $t::from_bits(!a.to_bits()).to_f32(),
            $t::MAX.to_f32(),
        }

        expressions! {
            fn $rounding(a: f32) -> f32, on [around(|bits| $t::from_bits(bits).to_f32())];
            $t::from_f32(a).to_f32(),
            if a.is_nan() { 0 } else { $t::from_f32(a).to_bits() },
        }
    };
}

half!(f16, f16_widens_exactly, f16_rounds_to_even, f16_rounds_each_operation);
half!(bf16, bf16_widens_exactly, bf16_rounds_to_even, bf16_rounds_each_operation);

fn edges() -> [f32; 14] {
    [
        0.0,
        -0.0,
        6e-8,
        0.1,
        1.0,
        -1.001,
        3.0,
        255.5,
        2049.0,
        -65504.0,
        3e38,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::NAN,
    ]
}

/// Each value of a type, the ties beside it and their neighbours, and what lies beyond its range.
fn around(widen: fn(u16) -> f32) -> Vec<f32> {
    let mut values = vec![f32::MAX, f32::MIN, f32::from_bits(1), 65536.0, 1e10, -1e-30];
    // These NaNs become infinities if their low bits are just cut off, and zeros if rounded up.
    values.extend([0x7f80_0001, 0xff80_0001, 0x7fff_ffff, 0xffff_ffff].map(f32::from_bits));
    for bits in 0..=u16::MAX {
        let value = widen(bits);
        let half_step = (value - widen(bits ^ 1)) / 2.0;
        values.push(value);
        for tie in [value - half_step, value + half_step] {
            values.extend([tie.next_down(), tie, tie.next_up()]);
        }
    }
    values
}

#[kernel]
fn move_halves(at: Thread, first: f16, second: bf16, x: &mut [[f16; 2]], y: &mut [[bf16; 2]]) {
    let i = at.index();
    let old_x = x[i];
    let old_y = y[i][0];
    x[i] = [first, old_x[0]];
    y[i][1] = old_y;
    y[i][0] = second;
}

fn moving_keeps_every_bit(device: &Device) -> Result<()> {
    let patterns = Vec::from_iter((0..=u16::MAX).map(|bits| [bits, 0]));
    let mut x = device.upload(bytemuck::cast_slice(&patterns))?;
    let mut y = device.upload(bytemuck::cast_slice(&patterns))?;
    let (first, second) = (f16::from_f32(-1.5), bf16::from_f32(3e30));
    run_once(device, || move_halves(first, second, &mut x, &mut y).over(patterns.len()))?;

    let after = |scalar| Vec::from_iter((0..=u16::MAX).map(|bits| [scalar, bits]));
    assert_same("f16", bytemuck::cast_slice(&x.to_vec()?), &after(first.to_bits()));
    assert_same("bf16", bytemuck::cast_slice(&y.to_vec()?), &after(second.to_bits()));
    Ok(())
}

#[kernel]
fn split(at: Thread, x: &[f32], low: Out<u8>, high: Out<u8>) {
    let i = at.index();
    if i < x.len() {
        let bits = f16::from_f32(x[i]).to_bits();
        (low[i], high[i]) = (bits as u8, (bits >> 8) as u8);
    }
}

fn each_byte_of_a_result_can_be_stored(device: &Device) -> Result<()> {
    let values = &edges()[..13];
    let (x, mut low, mut high) = (device.upload(values)?, device.zeros(13)?, device.zeros(13)?);
    run_once(device, || split(&x, &mut low, &mut high).over(&x))?;
    let found = low.to_vec()?.into_iter().zip(high.to_vec()?).map(<[u8; 2]>::from);
    let expected = values.iter().map(|&it| f16::from_f32(it).to_le_bytes());
    assert_same("bytes", &Vec::from_iter(found), &Vec::from_iter(expected));
    Ok(())
}
