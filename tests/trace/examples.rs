//! The examples' `--trace`.

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;

use crate::harness::{list, model_in};

/// `words` are the example's name and its arguments.
pub fn example(words: &[&str]) -> Command {
    let name = format!("../examples/{}{}", words[0], std::env::consts::EXE_SUFFIX);
    let path = std::env::current_exe().unwrap().with_file_name(name);
    assert!(path.is_file(), "run `cargo build --examples` first");
    let mut command = Command::new(path);
    command.args(&words[1..]).env("KERNWEAVE_DEVICE", "host").env_remove("RUST_LOG");
    command
}

fn traced(command: &mut Command) -> (Output, Value) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.html");
    let output = command.arg("--trace").arg(&path).output().unwrap();
    (output, model_in(&fs::read_to_string(path).unwrap()))
}

#[test]
fn the_trace_holds_all_the_work_beside_the_log() {
    let (output, model) =
        traced(example(&["soak", "--tasks", "1500"]).env("RUST_LOG", "kernweave=debug"));
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("planned"));
    assert_eq!((&model["program"], list(&model["notes"])), (&"soak".into(), &[][..]));
    assert_eq!(list(&model["graphs"][0]["runs"][0]["times"]).len(), 1500);
}

#[test]
fn an_example_that_fails_is_traced_too() {
    let (output, model) = traced(&mut example(&["solve", "--grid", "20", "--max-iterations", "1"]));
    assert_eq!(output.status.code(), Some(1));
    assert!(!list(&model["graphs"][0]["runs"]).is_empty());
}

#[test]
fn an_unknown_format_is_refused_before_any_work() {
    let output = example(&["soak", "--tasks", "10", "--trace", "run.png"]).output().unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(1), &[][..]));
    assert!(output.stderr.starts_with(b"error: run.png names no trace format"), "{output:?}");
}
