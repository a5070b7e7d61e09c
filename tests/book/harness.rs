//! Runs the book's programs, and compares what they give with the files that the book shows.

use std::fmt::Debug;
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use kernweave::trace::{Format, Options};
use parking_lot::Mutex;
use tracing_subscriber::prelude::*;

/// This is set in the process that runs one test alone.
const ALONE: &str = "KERNWEAVE_BOOK_ALONE";
/// Has the files written, and not compared.
const REDRAW: &str = "KERNWEAVE_BOOK_REDRAW";

static PRINTED: Mutex<String> = Mutex::new(String::new());

pub fn print(text: &str) {
    PRINTED.lock().push_str(text);
}

/// Runs the calling test in a process and an empty folder of its own, as a reader would run a program.
/// So it can set the global subscriber, and its executables and plans are numbered from 1.
pub fn alone(test: impl FnOnce()) {
    if env::var_os(ALONE).is_some() {
        return test();
    }
    let folder = tempfile::tempdir().unwrap();
    let child = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .envs([(ALONE, "1"), ("KERNWEAVE_DEVICE", "host")])
        .current_dir(&folder)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&[child.stdout, child.stderr].concat()).into_owned();
    assert!(child.status.success() && report.contains(" 1 passed"), "{report}");
}

/// Asserts that `program` prints `output/NAME.txt`.
pub fn assert_prints<E: Debug>(name: &str, program: impl FnOnce() -> Result<(), E>) {
    alone(|| {
        program().unwrap();
        assert_file_holds(&format!("tests/book/output/{name}.txt"), &PRINTED.lock());
    });
}

/// Asserts that the trace of `program` is the book's `pictures/NAME.dot`.
pub fn assert_draws<E: Debug>(name: &str, program: impl FnOnce() -> Result<(), E>) {
    alone(|| {
        let (layer, trace) = Options::default().timing(false).layer();
        tracing_subscriber::registry().with(layer).init();
        program().unwrap();
        let mut dot = Vec::new();
        trace.write(Format::Dot, &mut dot).unwrap();
        assert_file_holds(&format!("book/src/pictures/{name}.dot"), str::from_utf8(&dot).unwrap());
    });
}

fn assert_file_holds(path: &str, text: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if env::var_os(REDRAW).is_some() {
        fs::write(&file, text).unwrap();
    }
    let shown = fs::read_to_string(file).unwrap_or_default();
    assert!(shown == text, "{path} is stale: run scripts/draw-pictures. It would hold:\n{text}");
}

/// The cells of each table row under `heading`, up to the next heading, that starts with code.
pub fn rows<'a>(page: &'a str, heading: &str) -> Vec<Vec<&'a str>> {
    let section = page.lines().skip_while(|&line| line != heading).skip(1);
    let rows: Vec<Vec<_>> = section
        .take_while(|line| !line.starts_with("## "))
        .filter(|line| line.starts_with("| `"))
        .map(|row| row.trim_matches('|').split('|').map(str::trim).collect())
        .collect();
    assert!(!rows.is_empty(), "there is no table under {heading}");
    rows
}

/// The pieces of `text` that are set as code.
pub fn code_in(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// The tests on CUDA take turns, since cudarc cannot synchronise a context while a library task is captured in it.
pub static GPU: Mutex<()> = Mutex::new(());
