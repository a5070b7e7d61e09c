//! Runs a test's body in a process of its own. Several other suites include this.

use std::io::{self, Read, Seek, Write};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

const CASE: &str = "KERNWEAVE_TEST_CASE";
/// A body that ends the process prints this first.
pub const FINISHED: &str = "the child's body has finished";
/// What the Level Zero loader's checkers and the test driver print, though the process succeeds.
const REPORTS: [&str; 3] = ["LEAK =", "Warning:", "VIOLATION:"];
/// This only ends a hang. In a debug build, recording up to a limit can take five minutes.
const TIMEOUT: Duration = Duration::from_secs(1200);

/// Starts this executable again for the test named `test`, where this call then runs `body`. The
/// child has `environment`, which tells the calls of one test apart, and no other choice of device.
#[track_caller]
pub fn in_child(test: &str, environment: &[(&str, &str)], body: impl FnOnce()) {
    output_of_child(test, environment, body);
}

/// Works like [`in_child`], and gives the parent all that the child has printed.
#[track_caller]
pub fn output_of_child(
    test: &str,
    environment: &[(&str, &str)],
    body: impl FnOnce(),
) -> Option<String> {
    let case = format!("{test} with {environment:?}");
    match env::var(CASE) {
        Ok(chosen) if chosen == case => {
            body();
            println!("{FINISHED}");
            None
        }
        Ok(_) => None,
        Err(_) => Some(supervise(test, &case, environment)),
    }
}

#[track_caller]
fn supervise(test: &str, case: &str, environment: &[(&str, &str)]) -> String {
    let mut log = tempfile::tempfile().unwrap();
    let mut child = Command::new(env::current_exe().unwrap())
        .args(["--exact", test, "--include-ignored", "--nocapture"])
        .env_remove("KERNWEAVE_DEVICE")
        .envs(environment.iter().copied())
        .env(CASE, case)
        .stdout(log.try_clone().unwrap())
        .stderr(log.try_clone().unwrap())
        .spawn()
        .unwrap();
    let deadline = Instant::now() + TIMEOUT;
    while child.try_wait().unwrap().is_none() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(5));
    }
    // This ends a child that hangs, and does nothing to one that has exited.
    child.kill().unwrap();
    let (status, mut output) = (child.wait().unwrap(), String::new());
    log.rewind().and_then(|()| log.read_to_string(&mut output)).unwrap();
    assert!(status.success() && output.contains(FINISHED), "{case}: {status}\n{output}");
    // The test bed's script judges these. The test harness would capture an `eprintln!`.
    for line in output.lines().filter(|line| REPORTS.iter().any(|report| line.contains(report))) {
        io::stderr().write_all(format!("{case}: {line}\n").as_bytes()).unwrap();
    }
    output
}
