//! What the examples have in common.

use std::process::Command;

use crate::example::{command, file, run, run_on};
use crate::{dag, solve};

/// Calls `check` with each example's command on good input.
fn for_each_example(check: impl Fn(&mut Command)) {
    for (example, input) in [
        ("solve", file(solve::SMALL)),
        ("cholesky", file(solve::SMALL)),
        ("dag", file(dag::diamond())),
    ] {
        check(command(example).arg(input.path()).arg("--json"));
    }
    check(command("soak").args(["--tasks", "100", "--json"]));
    check(command("wave").args(["--size", "16", "--steps", "3", "--json"]));
}

#[test]
fn an_absent_device_is_an_error() {
    for_each_example(|example| {
        run(example.args(["--device", "level-zero:99"])).assert_refused("Level Zero");
    });
}

#[test]
fn the_environment_chooses_the_device_unless_the_option_does() {
    for_each_example(|example| {
        run(example.env("KERNWEAVE_DEVICE", "abacus")).assert_refused("KERNWEAVE_DEVICE");
        assert_eq!(run(example.args(["--device", "host"])).report()["device"], "host");
    });
}

#[test]
fn logs_stay_out_of_the_json() {
    for_each_example(|example| {
        let outcome = run(example.args(["--device", "host"]).env("RUST_LOG", "kernweave=debug"));
        assert!(outcome.report().is_object());
        assert!(outcome.stderr.contains("kernweave::"), "{outcome:#?}");
    });
}

#[test]
fn closed_pipes_are_no_failure() {
    for_each_example(|example| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        example.args(["--device", "host"]).stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(example.status().unwrap().code(), Some(0));
    });
}

#[test]
fn a_missing_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for example in ["solve", "cholesky", "dag"] {
        run_on("host", example, &folder.path().join("absent"), &[]).assert_refused("absent: ");
    }
}

#[test]
fn the_help_offers_level_zero() {
    for_each_example(|example| {
        assert!(run(example.arg("--help")).stdout.contains("`level-zero`, `level-zero:N`"));
    });
}

#[test]
fn the_help_offers_the_simulator_and_it_works() {
    for_each_example(|example| {
        let report = run(example.args(["--device", "sim"])).report();
        assert!(report["device"].as_str().unwrap().starts_with("sim"), "{report}");
        assert!(run(example.arg("--help")).stdout.contains("`sim`"));
    });
}
