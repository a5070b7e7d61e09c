//! The `dag` example on graphs whose answers are known.

use serde_json::{Value, json};

use crate::example::{Outcome, command, file, run, run_on};

/// Each task costs its position in the list.
pub fn dagbench(tasks: &[impl AsRef<str>], edges: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
    let tasks =
        tasks.iter().zip(1..).map(|(name, cost)| json!({"name": name.as_ref(), "cost": cost}));
    let edges =
        edges.iter().map(|(from, to)| json!({"source": from.as_ref(), "target": to.as_ref()}));
    let (tasks, edges): (Value, Value) = (tasks.collect(), edges.collect());
    json!({"task_graph": {"tasks": tasks, "dependencies": edges}}).to_string()
}

/// Out of order, with one edge repeated and one implied by others.
pub fn diamond() -> String {
    let edges = [("b", "d"), ("a", "b"), ("a", "c"), ("c", "d"), ("a", "d"), ("b", "d")];
    dagbench(&["d", "b", "a", "c"], &edges)
}

fn dag(device: &str, contents: impl AsRef<[u8]>) -> Outcome {
    run_on(device, "dag", file(contents).path(), &[])
}

fn names(count: u32) -> Vec<String> {
    (1..=count).map(|position| format!("t{position}")).collect()
}

#[track_caller]
fn assert_counts(report: &Value, expected: [u32; 4]) {
    let found = ["tasks", "edges", "depth", "checksum"].map(|key| report[key].clone());
    assert_eq!(found, expected.map(Value::from));
}

pub fn check_empty(device: &str) {
    let empty = r#"{"task_graph": {"tasks": [], "dependencies": []}}"#;
    assert_counts(&dag(device, empty).report(), [0; 4]);
}

pub fn check_wide_fan_in(device: &str) {
    let tasks = names(5001);
    let edges: Vec<_> = tasks[1..].iter().map(|parent| (parent, &tasks[0])).collect();
    let parents: u32 = (2..=5001).sum();
    let report = dag(device, dagbench(&tasks, &edges)).report();
    assert_counts(&report, [5001, 5000, 2, parents + 1 + 31 * parents]);
}

pub fn check_long_chain(device: &str) {
    let tasks = names(100_000);
    let edges: Vec<_> = tasks[1..].iter().zip(&tasks).collect();
    let (mut value, mut checksum) = (0u32, 0u32);
    for position in (1..=100_000).rev() {
        value = value.wrapping_mul(31).wrapping_add(position);
        checksum = checksum.wrapping_add(value);
    }
    let report = dag(device, dagbench(&tasks, &edges)).report();
    assert_counts(&report, [100_000, 99_999, 100_000, checksum]);
}

#[test]
fn a_diamond_gives_its_counts_and_checksum() {
    let a = 3;
    let (b, c) = (2 + 31 * a, 4 + 31 * a);
    let d = 1 + 31 * (a + b + c);
    let expected = json!({
        "device": "host", "tasks": 4, "edges": 5, "reduced_edges": 4, "depth": 3,
        "work": 10.0, "critical_path": 8.0, "checksum": a + b + c + d,
    });
    assert_eq!(dag("host", diamond()).report(), expected);
    assert_eq!(dag("host", format!("\u{feff}{}", diamond())).report(), expected);
}

#[test]
fn text_has_a_line_for_each_count() {
    let outcome = run(command("dag").arg(file(diamond()).path()).args(["--device", "host"]));
    let words = outcome.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(
        words,
        "device host tasks 4 edges 5 reduced_edges 4 depth 3 work 10.0000 critical_path 8.0000 \
         checksum 6241"
    );
}

#[test]
fn no_tasks_is_a_valid_graph() {
    check_empty("host");
}

#[test]
fn a_task_may_have_thousands_of_parents() {
    check_wide_fan_in("host");
}

#[test]
fn a_chain_may_be_very_long() {
    check_long_chain("host");
}

#[test]
fn a_cycle_is_named_without_the_tasks_around_it() {
    let edges = [("before", "a"), ("a", "b"), ("b", "c"), ("c", "a"), ("c", "after")];
    let outcome = dag("host", dagbench(&["after", "a", "b", "c", "before"], &edges));
    for part in ["cycle", "`a` -> `b`", "`b` -> `c`", "`c` -> `a`"] {
        outcome.assert_refused(part);
    }
    assert!(!outcome.stderr.contains("`before`") && !outcome.stderr.contains("`after`"));
    dag("host", dagbench(&["a"], &[("a", "a")])).assert_refused("cycle: `a` -> `a`");
}

#[test]
fn a_long_cycle_is_cut_short() {
    let tasks = names(1000);
    let edges: Vec<_> = tasks.iter().zip(tasks.iter().cycle().skip(1)).collect();
    dag("host", dagbench(&tasks, &edges)).assert_refused("(950 more)");
}

#[test]
fn bad_files_are_refused_with_the_cause() {
    for (contents, cause) in [
        (dagbench(&["a"], &[("a", "ghost")]), "unknown task `ghost`"),
        (dagbench(&["a"], &[("ghost", "a")]), "unknown task `ghost`"),
        (dagbench(&["a", "b", "a"], &[("a", "b")]), "duplicate task name `a`"),
        (diamond().replace(r#""cost":2"#, r#""cost":-2"#), "the cost of task `b` is -2"),
        (diamond().replace("dependencies", "edges"), "missing field `dependencies`"),
        (diamond()[..40].to_owned(), "line 1 column 40"),
    ] {
        dag("host", contents).assert_refused(cause);
    }
}
