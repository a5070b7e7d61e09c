//! The `wave` example against the same scheme in plain Rust, and its pictures and refusals.

use std::io::Cursor;

use crate::example::{Outcome, command, run};

fn wave(options: &str) -> Outcome {
    run(command("wave").args(options.split(' ')))
}

fn serial_heights(n: usize, steps: usize) -> Vec<f32> {
    let bump = |c: usize| {
        let square = (c / n).abs_diff(n * 2 / 5).pow(2) + (c % n).abs_diff(n / 3).pow(2);
        let nearness = (1.0 - square as f32 / n.div_ceil(16).pow(2) as f32).max(0.0);
        nearness * nearness
    };
    let reflect = |h: &mut [f32]| {
        for k in 1..n - 1 {
            let (bottom, right) = ((n - 1) * n + k, k * n + n - 1);
            (h[k], h[bottom]) = (h[n + k], h[bottom - n]);
            (h[k * n], h[right]) = (h[k * n + 1], h[right - 1]);
        }
    };
    let inner = || (1..n - 1).flat_map(|i| i * n + 1..(i + 1) * n - 1);
    let (mut h, mut momentum) = (Vec::from_iter((0..n * n).map(bump)), vec![0.0; n * n]);
    reflect(&mut h);
    for _ in 0..steps {
        for c in inner() {
            let force = h[c - n] + h[c + n] + h[c - 1] + h[c + 1] - 4.0 * h[c];
            momentum[c] = 0.9995 * (momentum[c] + force);
        }
        inner().for_each(|c| h[c] += momentum[c] / 4.0);
        reflect(&mut h);
    }
    h
}

fn fnv_1a(field: &[f32]) -> String {
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    for byte in field.iter().flat_map(|it| it.to_le_bytes()) {
        hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    }
    format!("{hash:016x}")
}

/// The steps are none, less than a graph's, exactly a graph's, and several graphs' with some left over.
pub fn check_checksums(device: &str) {
    for (size, steps) in [(3, 5), (20, 0), (37, 7), (64, 96), (77, 203)] {
        let expected = fnv_1a(&serial_heights(size, steps));
        let options = format!("--device {device} --size {size} --steps {steps} --json");
        for fusion in ["auto", "off"] {
            let mut command = command("wave");
            let report =
                run(command.env("KERNWEAVE_FUSION", fusion).args(options.split(' '))).report();
            assert!(report["device"].as_str().unwrap().starts_with(device), "{report}");
            assert_eq!(report["checksum"], expected, "fusion {fusion} gave {report}");
        }
    }
}

#[test]
fn the_host_gives_the_bits_of_plain_rust() {
    check_checksums("host");
}

#[test]
fn the_simulator_gives_the_bits_of_plain_rust() {
    check_checksums("sim");
}

#[test]
fn json_has_exactly_these_keys_and_a_graph_holds_many_steps() {
    let report = wave("--device host --size 8 --steps 1000 --json").report();
    let mut keys = Vec::from_iter(report.as_object().unwrap().keys());
    keys.sort();
    assert_eq!(keys, ["checksum", "device", "launches", "size", "steps", "tasks", "us_per_step"]);
    assert_eq!([&report["size"], &report["steps"], &report["tasks"]], [8, 1000, 3 * 96]);
}

#[test]
fn the_text_shows_the_splash_where_it_is() {
    let text = wave("--device host --size 320 --steps 0").stdout;
    let rows =
        Vec::from_iter(text.lines().filter_map(|it| it.strip_prefix('|')?.strip_suffix('|')));
    assert_eq!(Vec::from_iter(rows.iter().map(|it| it.len())), [64; 32], "{text}");
    assert_eq!(&rows[12][21..=21], "#", "{text}");
    assert!(rows[..10].iter().chain(&rows[16..]).all(|it| it.trim().is_empty()), "{text}");
    assert!(text.contains(&format!("checksum  {}", fnv_1a(&serial_heights(320, 0)))), "{text}");
}

#[test]
fn the_png_has_a_pixel_for_each_cell() {
    let folder = tempfile::tempdir().unwrap();
    let (path, options) =
        (folder.path().join("pond.png"), "--device host --size 45 --steps 30 --json");
    run(command("wave").args(options.split(' ')).arg("--picture").arg(&path)).report();

    let mut decoder = png::Decoder::new(Cursor::new(std::fs::read(path).unwrap()));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut pixels = vec![0; 45 * 45 * 3];
    let frame = decoder.read_info().unwrap().next_frame(&mut pixels).unwrap();
    assert_eq!((frame.width, frame.height, frame.color_type), (45, 45, png::ColorType::Rgb));

    let heights = serial_heights(45, 30);
    let largest = heights.iter().map(|it| it.abs()).fold(0.0, f32::max);
    for (&[red, _, blue], height) in pixels.as_chunks().0.iter().zip(heights) {
        let shown = (f32::from(red) - f32::from(blue)) / 255.0;
        assert!((shown - height / largest).abs() < 0.01, "{height} is shown as {shown}");
    }
}

#[test]
fn the_plan_names_the_kernels_and_stays_out_of_the_json() {
    let outcome = wave("--device host --size 16 --steps 2 --plan --json");
    assert_eq!(outcome.report()["tasks"], 6);
    for kernel in ["pull", "rise", "reflect"] {
        assert!(outcome.stderr.contains(kernel), "{outcome:#?}");
    }
}

#[test]
fn bad_arguments_are_refused_by_name() {
    for option in ["--size=2", "--size=16385", "--size=wide", "--steps=-1", "--steps=1.5"] {
        let (outcome, (name, _)) = (wave(option), option.split_once('=').unwrap());
        assert_eq!((outcome.code, &*outcome.stdout), (Some(2), ""), "{outcome:#?}");
        assert!(outcome.stderr.contains(name), "{outcome:#?}");
    }
}

#[test]
fn a_picture_that_cannot_be_written_is_refused_before_the_run() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["absent/pond.png", "pond.jpg"] {
        let path = folder.path().join(name);
        let outcome = run(command("wave").args(["--device", "host", "--picture"]).arg(&path));
        outcome.assert_refused(&format!("{name}: "));
        assert!(!outcome.stderr.contains("Simulating") && !path.exists(), "{outcome:#?}");
    }
}
