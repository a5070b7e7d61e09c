//! What kernels print, as another process reads it.

#[expect(dead_code, reason = "these tests all need the child's output")]
#[path = "../conformance/child.rs"]
mod child;

use kernweave::prelude::*;
use kernweave::{CompileOptions, DeviceKind, Number, Result, bf16, f16};

use crate::harness::{assert_same, run_once};

on_every_back_end!(
    values_read_as_in_rust,
    floats_without_a_precision_keep_their_values,
    text_stays_text,
    each_thread_that_gets_there_prints_once,
    a_blocks_own_code_prints_once_a_block,
    neither_fusing_nor_tuning_repeats_or_drops_a_print,
    tasks_that_share_a_launch_each_print,
);
compiles_under_nvrtc!(
    show_integer<i64>,
    show_others,
    show_floats,
    show_text,
    greet,
    report_some,
    count_off,
    smooth,
    smooth_aloud,
    step_aloud
);

/// The tests' lines start with this, and the harness's do not.
const MARK: &str = "> ";

/// Runs `body` in another process, and has `check` look at the marked lines, in sorted order.
fn with_output(
    test: &str,
    device: &Device,
    body: impl FnOnce(&Device) -> Result<()>,
    check: impl FnOnce(&[&str]),
) {
    let back_end = match device.kind() {
        DeviceKind::Host => "host",
        DeviceKind::Cuda => "cuda",
        _ => "level_zero",
    };
    let output = child::output_of_child(&format!("prints::{test}::{back_end}"), &[], || {
        // The harness has begun a line.
        println!();
        body(device).unwrap();
    });
    // The child has only run the body.
    if let Some(output) = output {
        let mut lines = Vec::from_iter(output.lines().filter_map(|line| line.strip_prefix(MARK)));
        lines.sort_unstable();
        check(&lines);
    }
}

fn assert_prints(
    test: &str,
    device: &Device,
    body: impl FnOnce(&Device) -> Result<()>,
    expected: impl IntoIterator<Item = String>,
) {
    let mut expected = Vec::from_iter(expected);
    expected.sort_unstable();
    with_output(test, device, body, |lines| assert_eq!(lines, expected));
}

#[kernel(block = 1)]
fn show_integer<T: Number>(_: Thread, low: T, high: T) {
    println!("> {low} {:?} {high:.2} {}", high, low + T::ONE);
}

const ANSWER: u8 = 42;

#[kernel(block = 1)]
fn show_others(_: Thread, flag: bool, x: f32, half: f16, brain: bf16, calls: &mut [u32]) {
    eprintln!("> {flag} {:?} {flag:.2} {ANSWER} {}", !flag, -1);
    println!("> {x:.0} {x:.3} {:.10?} {:.2} {:.2}", -x, half, brain);
    println!(
        "> {1} {0} {0} {last}",
        calls.atomic_add(0, 1),
        calls.atomic_add(0, 1),
        last = calls[0]
    );
    print!("> one ");
    print!("line");
    println!();
}

fn values_read_as_in_rust(device: &Device) -> Result<()> {
    macro_rules! with_integers {
        ($($ty:ty),*) => {(
            || { $(show_integer::<$ty>(<$ty>::MIN, <$ty>::MAX).over(1);)* },
            [$(format!("{0} {1} {1} {2}", <$ty>::MIN, <$ty>::MAX, <$ty>::MIN + 1)),*],
        )};
    }
    let (record, integers) = with_integers!(u8, i8, i16, u32, i32, u64, i64, usize);
    let body = |device: &Device| {
        let (mut calls, half, brain) =
            (device.zeros(1)?, f16::from_f32(0.75), bf16::from_f32(-3.5));
        run_once(device, record)?;
        run_once(device, || show_others(true, 1234.5677, half, brain, &mut calls).over(1))
    };
    let others =
        ["true false tr 42 -1", "1235 1234.568 -1234.5677490234 0.75 -3.50", "1 0 0 2", "one line"];
    assert_prints(
        "values_read_as_in_rust",
        device,
        body,
        integers.into_iter().chain(others.map(String::from)),
    );
    Ok(())
}

#[kernel(block = 1)]
fn show_floats(at: Thread, singles: &[f32], doubles: &[f64]) {
    println!("> {} {} {:?}", at.index(), singles[at.index()], doubles[at.index()]);
}

fn floats_without_a_precision_keep_their_values(device: &Device) -> Result<()> {
    let singles =
        [0.1, -0.0, 16_777_215.0, f32::MAX, f32::MIN_POSITIVE, f32::NEG_INFINITY, f32::NAN];
    let doubles = [0.1, -0.0, 1.0 / 3.0, f64::MAX, f64::MIN_POSITIVE, f64::INFINITY, f64::NAN];
    let body = |device: &Device| {
        let (singles, doubles) = (device.upload(&singles)?, device.upload(&doubles)?);
        run_once(device, || show_floats(&singles, &doubles).over(singles.len()))
    };
    with_output("floats_without_a_precision_keep_their_values", device, body, |lines| {
        let found = lines.iter().map(|line| {
            let words = Vec::from_iter(line.split(' '));
            format!("{:?}", (words[1].parse::<f32>().unwrap(), words[2].parse::<f64>().unwrap()))
        });
        let expected = singles.iter().zip(doubles).map(|it| format!("{it:?}"));
        assert_same("the values", &Vec::from_iter(found), &Vec::from_iter(expected));
    });
    Ok(())
}

#[kernel(block = 1)]
fn show_text(at: Thread) {
    println!(
        "> 100% %d %s %n %% \"); \\ \\n ??/ ??= /* // {{{}}} $T @add( é→😀1 \t7 f64",
        at.index()
    );
    println!("> first\n> #include <second>\n> R\"===( )===\" \\");
}

fn text_stays_text(device: &Device) -> Result<()> {
    let expected = [
        "100% %d %s %n %% \"); \\ \\n ??/ ??= /* // {0} $T @add( é→😀1 \t7 f64",
        "first",
        "#include <second>",
        "R\"===( )===\" \\",
    ];
    assert!(!show_text::opencl_source().contains("cl_khr_fp64"));
    let body = |device: &Device| run_once(device, || show_text().over(1));
    assert_prints("text_stays_text", device, body, expected.map(String::from));
    Ok(())
}

/// Its threads cannot tell one another apart.
#[kernel]
fn greet(_: Thread) {
    println!("> hello");
}

#[helper]
fn noted(step: usize, value: u32) -> u32 {
    println!("> {step}: {value}");
    value
}

/// The host probes it, nothing uses the helper's result, and the last threads write nothing.
#[kernel]
fn report_some(at: Thread, x: &[u32], y: Out<u32>) {
    let i = at.index();
    if i < y.len() {
        y[i] = x[i];
        for step in 0..2 {
            noted(step, x[i]);
        }
    } else if i < y.len() + 3 {
        println!("> spare {i}");
    }
}

fn each_thread_that_gets_there_prints_once(device: &Device) -> Result<()> {
    let body = |device: &Device| {
        let (x, mut y) = (device.upload(&Vec::from_iter(100..150))?, device.zeros(50)?);
        run_once(device, || {
            greet().block(5).grid(2);
            report_some(&x, &mut y).over(50);
        })
    };
    let steps = (100..150).flat_map(|value| [0, 1].map(|step| format!("{step}: {value}")));
    let expected =
        steps.chain((50..53).map(|i| format!("spare {i}"))).chain(vec!["hello".into(); 10]);
    assert_prints("each_thread_that_gets_there_prints_once", device, body, expected);
    Ok(())
}

#[kernel(block = 40)]
fn count_off(block: Block) {
    for turn in 0..2 {
        let total = block.sum(|t| noted_if(t.lane() == 1, t.index() as u32));
        println!("> block {} has {total}", block.index());
        noted(turn, 7);
    }
}

#[helper]
fn noted_if(is_wanted: bool, value: u32) -> u32 {
    if is_wanted { noted(9, value) } else { 0 }
}

fn a_blocks_own_code_prints_once_a_block(device: &Device) -> Result<()> {
    let expected = (0..3).flat_map(|block| [(block, 0), (block, 1)]).flat_map(|(block, turn)| {
        let [a, b] = [40 * block + 1, 40 * block + 33];
        [
            format!("9: {a}"),
            format!("9: {b}"),
            format!("block {block} has {}", a + b),
            format!("{turn}: 7"),
        ]
    });
    let body = |device: &Device| run_once(device, || count_off().grid(3));
    assert_prints("a_blocks_own_code_prints_once_a_block", device, body, expected);
    Ok(())
}

#[helper]
fn mean_around(x: &[u32], i: usize) -> u32 {
    (x[i - 1] + x[i + 1]) / 2
}

#[kernel]
fn smooth(at: Thread, x: &[u32], y: &mut [u32]) {
    let i = at.index() + 1;
    if i + 1 < y.len() {
        y[i] = mean_around(x, i);
    }
}

#[kernel]
fn smooth_aloud(at: Thread, x: &[u32], y: &mut [u32]) {
    let i = at.index() + 1;
    if i + 1 < y.len() {
        y[i] = mean_around(x, i);
        if (250..262).contains(&i) {
            println!("> {i} has {}", y[i]);
        }
    }
}

fn neither_fusing_nor_tuning_repeats_or_drops_a_print(device: &Device) -> Result<()> {
    const LEN: usize = 1000;
    let body = |device: &Device| {
        let ramp = Vec::from_iter(0..LEN as u32);
        let [mut x, mut y] = [device.upload(&ramp)?, device.upload(&ramp)?];
        let mut exe = device.compile(|| {
            for _ in 0..2 {
                smooth(&x, &mut y).over(LEN);
                smooth_aloud(&y, &mut x).over(LEN);
            }
            // Nothing reads what this one writes.
            smooth_aloud(&x, &mut scratch(LEN)).over(LEN);
        })?;
        let plan = exe.plan().to_string();
        assert_eq!(plan.contains("it prints"), device.kind() != DeviceKind::Host, "{plan}");
        exe.tune()?;
        exe.run()?.wait()
    };
    let expected = (250..262).flat_map(|i| vec![format!("{i} has {i}"); 3]);
    assert_prints("neither_fusing_nor_tuning_repeats_or_drops_a_print", device, body, expected);
    Ok(())
}

#[kernel(block = 3)]
fn step_aloud(at: Thread, y: &mut [u32]) {
    let value = y[at.index()];
    println!("> {value} {}", value % 2 == 0);
    y[at.index()] = value + 100;
}

fn tasks_that_share_a_launch_each_print(device: &Device) -> Result<()> {
    let body = |device: &Device| {
        let mut y = device.upload(&Vec::from_iter(0..24))?;
        for fusion in ["levels", "bands"] {
            let mut exe =
                device.compile_with(CompileOptions::default().fusion(fusion.parse()?), || {
                    for part in y.chunks_mut(3) {
                        (0..2).for_each(|_| step_aloud(part).grid(1));
                    }
                })?;
            exe.run()?.wait()?;
        }
        Ok(())
    };
    let values = (0..4).flat_map(|step| 100 * step..100 * step + 24);
    let expected = values.map(|value| format!("{value} {}", value % 2 == 0));
    assert_prints("tasks_that_share_a_launch_each_print", device, body, expected);
    Ok(())
}
