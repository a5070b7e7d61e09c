//! Stencils that run on tiles give the bits and the failures of a serial run.

#[path = "kernels.rs"]
mod kernels;
mod programs;

use kernels::*;
use kernweave::prelude::*;
use kernweave::{CompileOptions, DeviceKind, Element, Error, Executable, Fusion, Result};
use programs::{Failure, Memory, Program};

use crate::harness::{assert_same, noise, seeds, until};

on_every_back_end!(
    random_programs_match_a_serial_run,
    grids_of_one_and_three_axes_are_tiled,
    planes_components_and_arrays_are_fields,
    floats_keep_their_bits_in_the_interior_of_a_large_grid,
    flat_tasks_may_begin_and_end_within_a_row,
    windows_shifted_parts_probes_and_atomics_are_tiled,
    the_body_of_a_loop_is_tiled,
    a_tiled_body_can_be_queued,
    stale_values_in_a_halo_fail_no_check,
    twins_that_do_not_fit_are_done_without,
    a_field_that_a_failure_has_left_can_be_written_again,
    calls_and_submits_are_tiled_once_their_kernels_have_come,
);
compiles_under_nvrtc!(
    five_point,
    lopsided,
    clamped,
    mirrored,
    periodic,
    push,
    red_black,
    ghost_rows,
    ghost_columns,
    source,
    probe,
    blend,
    weigh,
    compare,
    count_odd,
    restrict,
    prolong,
    total,
    careless,
    three_point,
    seven_point,
    stream,
    stream_arrays,
    ripple,
    count_down,
    mark,
    window,
    four_sides
);

#[kernel]
fn ripple(at: Thread, speed: f32, u: &View<f32>, before: &mut View<f32>) {
    let (i, j) = (at.y() + 1, at.x() + 1);
    if i + 1 < u.rows() && j + 1 < u.columns() {
        let around = u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]];
        before[[i, j]] = 2.0 * u[[i, j]] - before[[i, j]] + speed * (around - 4.0 * u[[i, j]]);
    }
}

#[kernel(block = 1)]
fn count_down(_: Thread, flag: &mut [u32]) {
    flag[0] -= 1;
}

fn serial() -> CompileOptions {
    CompileOptions::default().fusion(Fusion::OFF)
}

fn is_tiled(exe: &Executable) -> bool {
    exe.plan().fused_kernels().iter().any(|it| it.name().starts_with("tiled("))
}

fn words(len: usize) -> Vec<u32> {
    noise(len).map(|it| (it >> 32) as u32).collect()
}

/// Holds two runs on two fields against unfused ones, and returns the plan. A GPU must tile them.
fn compare_with_unfused<T: Element>(
    device: &Device,
    values: &[T],
    record: impl Fn(&mut Slice<T>, &mut Slice<T>),
) -> Result<String> {
    let mut outcomes = Vec::new();
    for options in [CompileOptions::default(), serial()] {
        let (mut u, mut v) =
            (device.upload(values)?, device.upload(&Vec::from_iter(values.iter().rev().copied()))?);
        let mut exe = device.compile_with(options, || record(&mut u, &mut v))?;
        exe.run()?;
        exe.run()?;
        let bits: Vec<u32> = bytemuck::pod_collect_to_vec(&[u.to_vec()?, v.to_vec()?].concat());
        outcomes.push((bits, exe.plan().to_string(), is_tiled(&exe)));
    }
    let (found, plan, is_tiled) = outcomes.swap_remove(0);
    assert_same(&plan, &found, &outcomes[0].0);
    assert_eq!(is_tiled, device.kind() != DeviceKind::Host, "{plan}");
    Ok(plan)
}

fn random_programs_match_a_serial_run(device: &Device) -> Result<()> {
    let (host, mut tiled) = (Device::host_with_threads(1)?, 0);
    let seeds = seeds(if device.kind() == DeviceKind::LevelZero { 0..20 } else { 0..60 });
    for seed in seeds.clone() {
        let (first, sides) =
            (Program::new(seed), [(device, CompileOptions::default()), (&host, serial())]);
        let mut both = Vec::new();
        for (device, options) in sides {
            let mut memory = Memory::new(device, &first)?;
            both.push((device.compile_with(options, || first.record(&mut memory))?, memory));
        }
        tiled += usize::from(is_tiled(&both[0].0));
        for (number, program) in (0..).zip([first, Program { salt: 77, ..first }]) {
            for (exe, memory) in &mut both {
                exe.update(|| program.record(memory))?;
                memory.param.set(number + 9);
                exe.run()?;
            }
            let what = format!("{program:?}\n{}", both[0].0.plan());
            for (found, expected) in both[0].1.contents()?.iter().zip(&both[1].1.contents()?) {
                assert_same(&what, found, expected);
            }
        }
        let Some(failure) = [Failure::OfData, Failure::OfPosition].get(seed as usize % 4) else {
            continue;
        };
        let program = Program { failure: Some(*failure), ..first };
        let errors = [0, 1].map(|side| {
            let exe =
                sides[side].0.compile_with(sides[side].1, || program.record(&mut both[side].1));
            exe.unwrap().run().and_then(|run| run.wait()).unwrap_err()
        });
        assert!(matches!(errors[0], Error::KernelFailed { .. }), "{}", errors[0]);
        assert_eq!(errors[0].to_string(), errors[1].to_string(), "{program:?}");
    }
    assert_eq!(3 * tiled >= seeds.count(), device.kind() != DeviceKind::Host, "{tiled} are tiled");
    Ok(())
}

fn grids_of_one_and_three_axes_are_tiled(device: &Device) -> Result<()> {
    compare_with_unfused(device, &words(5003), |u, v| {
        for _ in 0..21 {
            three_point(u, v).over(5003);
            copy(v, u);
        }
    })?;
    let (shape, size) = ([29, 37, 43], [41, 35, 27]);
    compare_with_unfused(device, &words(shape.iter().product()), |u, v| {
        for _ in 0..4 {
            seven_point(&u.view(shape), &mut v.view_mut(shape)).over(size);
            blend(3, v, u).over(v.len());
        }
    })
    .map(drop)
}

fn planes_components_and_arrays_are_fields(device: &Device) -> Result<()> {
    let [rows, columns] = [45, 67];
    let values = words(3 * rows * columns);
    for stride in [rows * columns, 1] {
        compare_with_unfused(device, &values, |f, next| {
            for _ in 0..6 {
                stream(rows, columns, stride, f, next).over([columns, rows]);
                blend(3, next, f).over(values.len());
            }
        })?;
    }
    compare_with_unfused(device, bytemuck::cast_slice::<_, [u32; 3]>(&values), |f, next| {
        for _ in 0..6 {
            stream_arrays(&f.view([rows, columns]), &mut next.view_mut([rows, columns]))
                .over([columns, rows]);
            copy(next, f);
        }
    })
    .map(drop)
}

fn floats_keep_their_bits_in_the_interior_of_a_large_grid(device: &Device) -> Result<()> {
    let shape = if device.kind() == DeviceKind::Cuda { [1501, 1203] } else { [501, 603] };
    let values = Vec::from_iter(words(shape[0] * shape[1]).into_iter().map(|it| it as f32 / 1e9));
    let plan = compare_with_unfused(device, &values, |u, v| {
        for _ in 0..6 {
            ripple(0.3, &u.view(shape), &mut v.view_mut(shape)).over([shape[1] - 2, shape[0] - 2]);
            ripple(0.3, &v.view(shape), &mut u.view_mut(shape)).over([shape[1] - 2, shape[0] - 2]);
        }
    })?;
    assert_eq!(
        plan.contains(&format!("cuts {}×{} cells into", shape[1], shape[0])),
        device.kind() != DeviceKind::Host,
        "{plan}"
    );
    Ok(())
}

fn flat_tasks_may_begin_and_end_within_a_row(device: &Device) -> Result<()> {
    const INNER: std::ops::Range<usize> = 81..6319;
    type Task = fn(&mut Slice<u32>, &mut Slice<u32>);
    let tasks: [Task; 4] = [
        |u, v| copy(&u[INNER], &mut v[INNER]),
        |_, v| fill(&mut v[..167], 3),
        |u, v| blend(3, &u[5..], &mut v[5..]).over(6395),
        |u, v| blend(3, u, v).over(1024),
    ];
    for task in tasks {
        compare_with_unfused(device, &words(6400), |u, v| {
            for _ in 0..4 {
                five_point(&u.view([80, 80]), &mut v.view_mut([80, 80])).over([78, 78]);
                task(u, v);
                five_point(&v.view([80, 80]), &mut u.view_mut([80, 80])).over([78, 78]);
            }
        })?;
    }
    Ok(())
}

fn windows_shifted_parts_probes_and_atomics_are_tiled(device: &Device) -> Result<()> {
    let (shape, len) = ([70, 90], 70 * 90);
    type Step = fn(&mut View<u32>, &mut View<u32>, &mut Slice<u32>);
    let steps: [Step; 3] = [
        |u, v, _| window(u, v).over([90, 70]),
        |u, v, _| shifted(u, v),
        |u, v, results| {
            five_point(u, v).over([88, 68]);
            count_odd(v, results).over([90, 70]);
        },
    ];
    let mut plans = Vec::new();
    for step in steps {
        plans.push(compare_with_unfused(device, &words(len + 100), |u, v| {
            let (u, results) = u.split_at_mut(len);
            let (mut u, mut v) = (u.view_mut(shape), v[..len].view_mut(shape));
            for _ in 0..12 {
                step(&mut u, &mut v, results);
                std::mem::swap(&mut u, &mut v);
            }
        })?);
    }
    plans.push(compare_with_unfused(device, &words(len + 100), |u, v| {
        let (u, results) = u.split_at_mut(len);
        for step in 0..48 {
            five_point(&u.view(shape), &mut v[..len].view_mut(shape)).over([88, 68]);
            copy(&v[..len], u);
            probe(1234, step, u, results).over(1);
        }
    })?);
    plans.iter().for_each(|it| assert!(!it.contains("not tiled"), "{it}"));
    Ok(())
}

fn in_a_loop(u: &mut Slice<u32>, v: &mut Slice<u32>) {
    let (shape, size, mut flag) = ([97, 101], [101, 97], scratch(1));
    fill(&mut flag, 3);
    repeat(10).while_set(&mut flag, |flag| {
        for _ in 0..8 {
            let mut between = scratch(97 * 101);
            clamped(1, &u.view(shape), &mut between.view_mut(shape)).over(size);
            five_point(&between.view(shape), &mut u.view_mut(shape)).over(size);
            blend(5, u, v).over(97 * 101);
        }
        count_down(flag).over(1);
    });
}

fn the_body_of_a_loop_is_tiled(device: &Device) -> Result<()> {
    compare_with_unfused(device, &words(97 * 101), in_a_loop).map(drop)
}

fn a_tiled_body_can_be_queued(device: &Device) -> Result<()> {
    let (values, queue) = (words(97 * 101), device.queue()?);
    let (mut u, mut v) = (device.upload(&values)?, device.upload(&values)?);
    device.compile_with(serial(), || in_a_loop(&mut u, &mut v))?.run()?;
    // This loads the kernels, which the third submit then finds.
    let (expected, exe) = (u.to_vec()?, device.compile(|| in_a_loop(&mut u, &mut v))?);
    assert_eq!(is_tiled(&exe), device.kind() != DeviceKind::Host);
    for _ in 0..5 {
        u.copy_from(&values)?;
        queue.submit(|| in_a_loop(&mut u, &mut v))?;
        assert_same("the field", &u.to_vec()?, &expected);
    }
    Ok(())
}

fn stale_values_in_a_halo_fail_no_check(device: &Device) -> Result<()> {
    let (shape, size, len) = ([70, 90], [90, 70], 70 * 90);
    compare_with_unfused(device, &words(len), |u, v| {
        let (mut a, mut b) = (scratch(len), scratch(len));
        for _ in 0..3 {
            // Two ways round give the same values, but go stale on different sides.
            for (order, to) in [([1, -1], &mut a), ([-1, 1], &mut b)] {
                let mut between = scratch(len);
                fill(to, 0);
                lopsided(70, 90, 0, order[0], u, &mut between).over(size);
                lopsided(70, 90, 0, order[1], &between, to).over(size);
                fill(&mut to.view_mut(shape).part_mut((0..70, 0..1)), 0);
                fill(&mut to.view_mut(shape).part_mut((0..70, 89..90)), 0);
            }
            compare(&a, &b, v).over(len);
            clamped(1, &v.view(shape), &mut u.view_mut(shape)).over(size);
        }
    })
    .map(drop)
}

fn smooth(u: &mut Slice<u32>, v: &mut Slice<u32>) {
    for _ in 0..8 {
        five_point(&u.view([80, 80]), &mut v.view_mut([80, 80])).over([78, 78]);
        blend(3, v, u).over(80 * 80);
        blend(5, u, v).over(80 * 80);
    }
}

fn twins_that_do_not_fit_are_done_without(device: &Device) -> Result<()> {
    let mut outcomes = Vec::new();
    for options in [CompileOptions::default(), CompileOptions::default().memory_budget(1000)] {
        let (mut u, mut v) = (device.upload(&words(6400))?, device.zeros(6400)?);
        let mut exe = device.compile_with(options, || smooth(&mut u, &mut v))?;
        exe.run()?;
        outcomes.push((u.to_vec()?, exe.plan().counts(), exe.plan().to_string()));
    }
    let [(expected, tiled, _), (found, untiled, plan)] = &outcomes[..] else { unreachable!() };
    assert_same(plan, found, expected);
    let facts = [
        tiled.scratch_bytes >= 4 * 6400,
        untiled.fused_tasks > 0,
        plan.contains("no stencils are tiled: their twins would not fit"),
    ];
    assert_eq!(facts, [device.kind() != DeviceKind::Host; 3], "{plan}");
    Ok(())
}

fn a_field_that_a_failure_has_left_can_be_written_again(device: &Device) -> Result<()> {
    let (mut u, mut v, zeros) = (device.zeros(6400)?, device.zeros(6400)?, device.zeros(6400)?);
    let failure = device.compile(|| {
        weigh(&zeros, &zeros[..0], &mut u).over(6400);
        smooth(&mut u, &mut v);
    });
    assert!(
        failure?.run().and_then(|it| it.wait()).is_err()
            && u.to_vec().is_err()
            && v.to_vec().is_err()
    );
    let mut outcomes = Vec::new();
    for options in [CompileOptions::default(), serial()] {
        let exe = device.compile_with(options, || {
            fill(&mut u, 1);
            fill(&mut v, 2);
            smooth(&mut u, &mut v);
        });
        exe?.run()?;
        outcomes.push([u.to_vec()?, v.to_vec()?].concat());
    }
    assert_same("the fields", &outcomes[0], &outcomes[1]);
    Ok(())
}

fn calls_and_submits_are_tiled_once_their_kernels_have_come(device: &Device) -> Result<()> {
    let (queue, values, zeros) = (device.queue()?, words(6400), device.zeros(6400)?);
    let (mut u, mut v) = (device.upload(&values)?, device.upload(&values)?);
    let table = device.zeros(1)?;
    let record = |kinds: &Slice<u32>, u: &mut Slice<u32>, v: &mut Slice<u32>| {
        smooth(u, v);
        weigh(kinds, &table, u).over(6400);
        smooth(u, v);
    };
    let mut exe =
        device.compile_with(serial(), || (0..2).for_each(|_| record(&zeros, &mut u, &mut v)))?;
    exe.run()?;
    let (expected, wrong_kinds) = (u.to_vec()?, device.upload(&values)?);
    for is_queued in [true, false] {
        let submit =
            |body: &mut dyn FnMut()| if is_queued { queue.submit(body) } else { device.run(body) };
        until(|| {
            u.copy_from(&values)?;
            v.copy_from(&values)?;
            let before = device.stats().tasks;
            (0..2).try_for_each(|_| submit(&mut || record(&zeros, &mut u, &mut v)).map(drop))?;
            assert_same("the field", &u.to_vec()?, &expected);
            Ok(device.kind() == DeviceKind::Host || device.stats().tasks - before < 20)
        })?;
        let error =
            submit(&mut || record(&wrong_kinds, &mut u, &mut v))?.wait().unwrap_err().to_string();
        assert!(
            error.contains("`weigh`") && error.contains("table[") && !error.contains("tiled("),
            "{error}"
        );
        assert_eq!(device.synchronize().is_err(), is_queued);
    }
    Ok(())
}
