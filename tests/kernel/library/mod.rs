//! Random numbers, prefix sums, shaped buffers, counted loops and parts at a `Param`.

mod matmul;

use kernweave::prelude::*;
use kernweave::{Error, Number, Random, Result, exclusive_prefix_sum, philox, prefix_sum};

use crate::harness::{assert_same, host, noise, run_once};

on_every_back_end!(
    philox_gives_its_published_answers,
    a_stream_of_f32_has_the_hosts_bits,
    a_stream_of_f64_has_the_hosts_bits,
    prefix_sums_of_any_length_are_exact,
    prefix_sums_of_floats_have_the_hosts_bits,
    a_shaped_buffer_sizes_its_launches_in_a_counted_loop,
    a_part_follows_its_param,
);

compiles_under_nvrtc!(encrypt, draw<f64>, add_row);

#[kernel]
fn encrypt(at: Thread, inputs: &[[u32; 6]], words: Out<[u32; 4]>) {
    if let Some([a, b, c, d, low, high]) = inputs.get(at.index()) {
        words[at.index()] = philox([a, b, c, d], [low, high]);
    }
}

/// They are from `tests/kat_vectors` of D. E. Shaw Research's Random123.
fn philox_gives_its_published_answers(device: &Device) -> Result<()> {
    let digits = [0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344, 0xa409_3822, 0x299f_31d0];
    let (inputs, mut words) = (device.upload(&[[0; 6], [u32::MAX; 6], digits])?, device.zeros(3)?);
    run_once(device, || encrypt(&inputs, &mut words).over(&words))?;
    let answers = [
        [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8],
        [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd],
        [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1],
    ];
    assert_eq!(words.to_vec()?, answers);
    let mut random = Random::new(2 << 32 | 1, 4 << 32 | 3, 5);
    let drawn = [(); 8].map(|()| random.next_u32());
    assert_eq!(drawn, [0, 1].map(|block| philox([block, 5, 3, 4], [1, 2])).as_flattened());
    Ok(())
}

#[kernel]
fn draw<F: Float>(at: Thread, seed: u64, numbers: Out<[F; 6]>) {
    if at.index() < numbers.len() {
        let mut random = Random::new(seed, at.index() as u64, 9);
        numbers[at.index()] =
            std::array::from_fn(|k| if k % 2 == 0 { random.uniform() } else { random.normal() });
    }
}

fn a_stream_has_the_hosts_bits<F: Float>(device: &Device) -> Result<()> {
    let mut numbers = device.zeros::<[F; 6]>(20_000)?;
    run_once(device, || draw(77, &mut numbers).over(&numbers))?;
    let expected = (0..20_000).map(|stream| {
        let mut random = Random::new(77, stream, 9);
        std::array::from_fn(|k| if k % 2 == 0 { random.uniform() } else { random.normal() })
    });
    assert_same("numbers", &numbers.to_vec()?, &Vec::from_iter(expected));
    Ok(())
}

fn a_stream_of_f32_has_the_hosts_bits(device: &Device) -> Result<()> {
    a_stream_has_the_hosts_bits::<f32>(device)
}

fn a_stream_of_f64_has_the_hosts_bits(device: &Device) -> Result<()> {
    a_stream_has_the_hosts_bits::<f64>(device)
}

#[test]
fn normal_numbers_are_box_and_mullers() {
    fn worst<F: Float>() -> f64 {
        let errors = (0..20_000).map(|stream| {
            let (mut whole, mut parts) = (Random::new(1, stream, 0), Random::new(1, stream, 0));
            let bits = match F::EPSILON.to_f64() > 1e-10 {
                true => u64::from(parts.next_u32()) << 32 | 1 << 31,
                false => parts.next_u64() | 1,
            };
            let angle = (parts.uniform::<F>().to_f64() - 0.5) * std::f64::consts::PI;
            let square = -2.0 * (bits as f64 / 2_f64.powi(64)).ln() * angle.sin().powi(2);
            let found = whole.normal::<F>().to_f64();
            (found * found.abs() - square.copysign(angle)).abs() / square.max(1.0)
        });
        errors.fold(0.0, f64::max) / F::EPSILON.to_f64()
    }
    assert!(
        worst::<f32>() < 10.0 && worst::<f64>() < 10.0,
        "{} {}",
        worst::<f32>(),
        worst::<f64>()
    );
    let mut random = Random::new(5, 0, 0);
    let numbers = Vec::from_iter((0..200_000).map(|_| f64::from(random.normal::<f32>())));
    for (power, expected, within) in [(1, 0.0, 0.01), (2, 1.0, 0.015), (4, 3.0, 0.1)] {
        let moment = numbers.iter().map(|it| it.powi(power)).sum::<f64>() / numbers.len() as f64;
        assert!((moment - expected).abs() < within, "moment {power} is {moment}");
    }
}

fn both_sums<T: Number>(device: &Device, values: &[T]) -> Result<[Vec<T>; 2]> {
    let from = device.upload(values)?;
    let (mut inclusive, mut exclusive) = (device.zeros(from.len())?, device.zeros(from.len())?);
    run_once(device, || {
        prefix_sum(&from, &mut inclusive);
        let mut between = scratch(from.len());
        exclusive_prefix_sum(&from, &mut between);
        copy(&between, &mut exclusive);
    })?;
    Ok([inclusive.to_vec()?, exclusive.to_vec()?])
}

fn prefix_sums_of_any_length_are_exact(device: &Device) -> Result<()> {
    for len in [0, 1, 100, 1792, 1793, 20_000] {
        let values = Vec::from_iter(noise(len).map(|it| it as u32));
        let mut sums = vec![0_u32];
        values.iter().for_each(|it| sums.push(sums[sums.len() - 1].wrapping_add(*it)));
        let [inclusive, exclusive] = both_sums(device, &values)?;
        assert_same("inclusive", &inclusive, &sums[1..]);
        assert_same("exclusive", &exclusive, &sums[..len]);
    }
    let (from, mut to) = (device.zeros::<u32>(3)?, device.zeros(4)?);
    let refusal = device.compile(|| prefix_sum(&from, &mut to)).unwrap_err();
    assert!(matches!(refusal, Error::InvalidArguments { .. }), "{refusal}");
    assert!(
        refusal.to_string().contains("3 elements have as many sums, but there is room for 4"),
        "{refusal}"
    );
    Ok(())
}

fn prefix_sums_of_floats_have_the_hosts_bits(device: &Device) -> Result<()> {
    let values = Vec::from_iter(noise(9000).map(|it| it as i16 as f32 / 7.0));
    let found = both_sums(device, &values)?;
    assert_eq!(found, both_sums(&host()?, &values)?);
    let total = values.iter().map(|&it| f64::from(it)).sum::<f64>();
    assert!((f64::from(found[0][8999]) - total).abs() < 1.0, "{} is not {total}", found[0][8999]);
    Ok(())
}

#[kernel]
fn add_row(at: Thread, from: &View<u32>, to: &mut View<u32>) {
    if at.y() < to.rows() && at.x() < to.columns() {
        to[[at.y(), at.x()]] += from[[at.y(), at.x()]] + at.y() as u32;
    }
}

fn a_shaped_buffer_sizes_its_launches_in_a_counted_loop(device: &Device) -> Result<()> {
    let (mut grid, steps) = (device.zeros_shaped([40, 3])?.named("grid"), Param::new(3));
    let mut executable = device.compile(|| {
        repeat(&steps).each(|| {
            let mut rows = scratch_shaped(grid.shape());
            add_row(&grid, &mut rows).over(&rows);
            copy(rows.flat(), grid.flat_mut());
        });
    })?;
    for count in [3, 0, 4] {
        steps.set(count);
        executable.run()?;
    }
    assert_same("grid", &grid.flat().to_vec()?, &Vec::from_iter((0..120).map(|i| i / 3 * 7)));
    let wrong = device.zeros(5)?.shaped([2, 3]);
    let refusal = device.compile(|| add_row(&wrong, &mut grid).over(&grid)).unwrap_err();
    assert!(matches!(refusal, Error::InvalidView { .. }), "{refusal}");
    assert!(device.zeros_shaped::<u8, 2>([usize::MAX, 2]).is_err());
    Ok(())
}

fn a_part_follows_its_param(device: &Device) -> Result<()> {
    let (from, mut to) = (device.upload(&Vec::from_iter(0..1000))?, device.zeros(1000)?);
    let (source, destination) = (Param::new(0), Param::new(0));
    let mut executable =
        device.compile(|| to.write_at(&destination, &from.read_at(&source, 300)))?;
    for (first, second) in [(700, 0), (5, 700)] {
        source.set(first);
        destination.set(second);
        executable.run()?;
    }
    assert_same("to", &to.to_vec()?, &Vec::from_iter((700..1000).chain([0; 400]).chain(5..305)));
    for beyond in [701, usize::MAX] {
        source.set(beyond);
        let error = executable.run()?.wait().unwrap_err();
        assert!(matches!(error, Error::KernelFailed { .. }), "{error}");
        assert!(error.to_string().contains("the offset puts the part beyond"), "{error}");
    }
    Ok(())
}
