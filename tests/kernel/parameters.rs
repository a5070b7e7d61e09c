//! Each kind of parameter reaches the kernel.

use kernweave::Result;
use kernweave::prelude::*;

use crate::harness::{assert_same, run_once};

on_every_back_end!(
    scalars_and_arrays_arrive_by_value,
    doubles_arrive_by_value,
    a_param_changes_between_runs,
    narrow_writes_leave_their_neighbours,
    tables_hold_any_number_of_slices,
    a_table_follows_updates_and_its_slices_writers,
    unchecked_indexing_reads_and_writes,
);
compiles_under_nvrtc!(echo, echo_doubles, scale, negate, gather, reverse, add_unguarded);

#[kernel(block = 1)]
fn echo(
    _: Thread,
    a: u8,
    b: i64,
    c: bool,
    d: i16,
    bytes: [u8; 3],
    e: f32,
    f: i8,
    grid: [[i32; 2]; 2],
    g: usize,
    h: u16,
    mut i: u32,
    seen: Out<[i64; 12]>,
) {
    i += 1;
    seen[0] = [
        a as i64,
        b,
        c as i64,
        d as i64,
        bytes[0] as i64,
        bytes[2] as i64,
        e.to_bits() as i64,
        f as i64,
        grid[1][0] as i64,
        g as i64,
        h as i64,
        i as i64,
    ];
}

fn scalars_and_arrays_arrive_by_value(device: &Device) -> Result<()> {
    let (bytes, grid, mut seen) = ([1, 2, 250], [[3, 4], [-5, 6]], device.zeros(1)?);
    for flag in [false, true] {
        run_once(device, || {
            echo(255, i64::MIN, flag, -2, bytes, -0.0, -128, grid, 1 << 40, 65_535, 8, &mut seen)
                .over(1);
        })?;
        let flag = i64::from(flag);
        let expected = [255, i64::MIN, flag, -2, 1, 250, 1 << 31, -128, -5, 1 << 40, 65_535, 9];
        assert_eq!(seen.to_vec()?, [expected]);
    }
    Ok(())
}

#[kernel(block = 1)]
fn echo_doubles(_: Thread, index: u8, a: f64, pair: [f64; 2], seen: &mut [[f64; 2]]) {
    seen[0] = pair;
    seen[1][index as usize] = a;
}

fn doubles_arrive_by_value(device: &Device) -> Result<()> {
    let mut seen = device.zeros(2)?;
    run_once(device, || echo_doubles(1, 0.1, [f64::MAX, 5e-324], &mut seen).over(1))?;
    assert_eq!(seen.to_vec()?, [[f64::MAX, 5e-324], [0.0, 0.1]]);
    Ok(())
}

#[kernel]
fn scale(at: Thread, is_on: bool, factor: u32, x: &mut [u32]) {
    if is_on && at.index() < x.len() {
        x[at.index()] *= factor;
    }
}

fn a_param_changes_between_runs(device: &Device) -> Result<()> {
    let (is_on, factor, mut x) = (Param::new(true), Param::new(2), device.upload(&[1, 10])?);
    let mut exe = device.compile(|| scale(&is_on, &factor, &mut x).over(2))?;
    for (on, by) in [(true, 3), (false, 5), (true, 7)] {
        is_on.set(on);
        factor.set(by);
        exe.run()?;
    }
    assert_eq!(x.to_vec()?, [21, 210]);
    Ok(())
}

#[kernel]
fn negate(at: Thread, x: &[i8], bytes: Out<i8>, words: &mut [i16], triples: &mut [[u8; 3]]) {
    let i = at.index();
    if !x.is_empty() && i < bytes.len() {
        bytes[i] = -x[i];
        words[i] -= x[i] as i16;
        triples[i][1] = triples[i].len() as u8 + x[i] as u8;
    }
}

/// The slices start at odd places in their buffers.
fn narrow_writes_leave_their_neighbours(device: &Device) -> Result<()> {
    let (x, mut bytes) = (device.upload(&[0, 1, -128, 127])?, device.upload(&[9; 7])?);
    let (mut words, mut triples) = (device.upload(&[9; 5])?, device.upload(&[[9; 3]; 5])?);
    run_once(device, || {
        negate(&x[1..], &mut bytes[3..6], &mut words[1..4], &mut triples[1..4]).over(3);
        negate(&x[..0], &mut bytes[..0], &mut words, &mut triples).over(3);
    })?;
    assert_eq!(bytes.to_vec()?, [9, 9, 9, -1, -128, -127, 9]);
    assert_eq!(words.to_vec()?, [9, 8, 137, -118, 9]);
    assert_eq!(triples.to_vec()?, [9, 4, 131, 130, 9].map(|middle| [9, middle, 9]));
    Ok(())
}

/// Gives the length and the weighted sum of each row, and then of all pairs together.
#[kernel]
fn gather(at: Thread, rows: &[&[u32]], weight: u32, pairs: &[&[[u8; 2]]], sums: Out<[u32; 2]>) {
    let k = at.index();
    let mut sum = 0;
    if k < rows.len() {
        for i in 0..rows[k].len() {
            sum += weight * rows[k][i];
        }
        sums[k] = [rows[k].len() as u32, sum];
    } else if k == rows.len() {
        for j in 0..pairs.len() {
            sum += pairs[j][0][1] as u32;
        }
        sums[k] = [pairs.len() as u32, sum];
    }
}

fn tables_hold_any_number_of_slices(device: &Device) -> Result<()> {
    let values = Vec::from_iter(1..=2000);
    let (x, pairs) = (device.upload(&values)?, device.upload(&[[1, 2], [3, 4]])?);
    for count in [0, 1, 2, 33, 1500] {
        // Some are empty, and most overlap.
        let ranges = (0..count).map(|k| k..k + (k + 2) % 5);
        let mut sums = device.zeros(count + 1)?;
        run_once(device, || {
            let rows = ranges.clone().map(|range| &x[range]);
            gather(rows, 3, [&pairs[1..], &pairs[..]], &mut sums).over(count + 1);
        })?;
        let rows = ranges.map(|range| [range.len() as u32, 3 * values[range].iter().sum::<u32>()]);
        let expected = Vec::from_iter(rows.chain([[2, 4 + 2]]));
        assert_same(&format!("{count} slices"), &sums.to_vec()?, &expected);
    }
    Ok(())
}

fn a_table_follows_updates_and_its_slices_writers(device: &Device) -> Result<()> {
    let (mut x, mut y) = (device.upload(&[1, 2])?, device.upload(&[10, 20, 30])?);
    let mut sums = device.zeros(3)?;
    let mut record = |start: usize, sums: &mut Slice<[u32; 2]>| {
        scale(true, 2, &mut x).over(2);
        scale(true, 3, &mut y).over(3);
        gather([&x[start..], &y[start..]], 1, [], sums).over(3);
    };
    let mut exe = device.compile(|| record(0, &mut sums))?;
    assert_eq!(exe.plan().counts().edges, 2);
    exe.run()?;
    assert_eq!(sums.to_vec()?, [[2, 6], [3, 180], [0, 0]]);
    exe.update(|| record(1, &mut sums))?;
    exe.run()?;
    assert_eq!(sums.to_vec()?, [[1, 8], [2, 450], [0, 0]]);
    device.queue()?.submit(|| record(2, &mut sums))?;
    assert_eq!(sums.to_vec()?, [[0, 0], [1, 810], [0, 0]]);
    Ok(())
}

#[kernel]
fn reverse(at: Thread, x: &[u32], y: &mut [u32]) {
    let i = at.index();
    if i < x.len() && x.len() == y.len() {
        // SAFETY: both indices are below the length of both slices.
        unsafe {
            *y.get_unchecked_mut(i) = *x.get_unchecked(x.len() - 1 - i);
            *y.get_unchecked_mut(i) *= 10;
        }
        // SAFETY: as above.
        y[i] += unsafe { *x.get_unchecked(i) };
    }
}

/// # Safety
///
/// `y` must have an element for each thread.
#[kernel(block = 3)]
unsafe fn add_unguarded(at: Thread, y: &mut [u32]) {
    // SAFETY: the caller has promised it.
    unsafe { *y.get_unchecked_mut(at.index()) += 100 };
}

fn unchecked_indexing_reads_and_writes(device: &Device) -> Result<()> {
    let (x, mut y) = (device.upload(&[1, 2, 3])?, device.zeros(3)?);
    run_once(device, || {
        reverse(&x, &mut y).over(3);
        // SAFETY: one block has as many threads as `y` has elements.
        unsafe { add_unguarded(&mut y) }.grid(1);
    })?;
    assert_eq!(y.to_vec()?, [131, 122, 113]);
    Ok(())
}
