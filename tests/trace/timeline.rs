//! The Perfetto trace.

use std::collections::BTreeMap;

use kernweave::trace::{Format, Options, Trace};
use serde_json::Value;

use crate::events;
use crate::harness::{list, on_host, on_sim, text, traced};
use crate::programs::{run_diamond, stream};

pub fn events_of(trace: &Trace) -> Vec<Value> {
    let file: Value = serde_json::from_str(&text(trace, Format::Perfetto)).unwrap();
    list(&file["traceEvents"]).to_vec()
}

fn names(events: &[Value], of: &str) -> Vec<String> {
    let named = events.iter().filter(|event| event["name"] == of);
    named.map(|event| event["args"]["name"].as_str().unwrap().to_owned()).collect()
}

/// Two tasks on each lane, which overlap.
pub fn overlapping(lanes: u64) -> Trace {
    traced(Options::default(), |_| {
        events::planned(1, 2 * lanes, 0);
        (0..2 * lanes).for_each(|task| events::task(1, task, task / 2));
        events::queued(1, 1, 0);
        (0..2 * lanes).for_each(|task| events::ran(1, task, 1000 + 500 * (task as i64 % 2), 1000));
        Ok(())
    })
}

#[test]
fn tasks_spans_waits_and_counters_are_there() {
    let events = events_of(&on_sim(Options::default(), |device| run_diamond(device, 2)));
    let with =
        |key: &str, value: &str| events.iter().filter(|e| e[key] == value).collect::<Vec<_>>();
    assert_eq!(names(&events, "process_name")[1], "sim:1 (simulated)");
    assert_eq!((with("cat", "kernel").len(), with("cat", "fill").len()), (6, 2));
    let args = &with("cat", "fill")[1]["args"];
    assert_eq!(
        (&args["name"], &args["run"], &args["lane"]),
        (&"fill".into(), &2.into(), &0.into())
    );
    assert!(args["source"].as_str().unwrap().starts_with("tests/trace/programs.rs:"));
    assert_eq!((with("ph", "s").len(), with("ph", "f").len()), (4, 4));
    assert_eq!(with("name", "compile").len(), 1);
    assert!(!with("name", "live host-visible events").is_empty());
}

#[test]
fn the_tasks_of_one_track_never_overlap() {
    for trace in [overlapping(3), on_host(Options::default(), |device| stream(device, 300))] {
        let mut ends = BTreeMap::new();
        for task in events_of(&trace).iter().filter(|event| event["cat"] == "kernel") {
            let [start, duration] =
                ["ts", "dur"].map(|key| (task[key].as_f64().unwrap() * 1e3).round());
            let previous = ends.insert(task["tid"].as_u64(), start + duration);
            assert!(previous.is_none_or(|end| end <= start), "{task}");
        }
        assert!(!ends.is_empty());
    }
}

#[test]
fn overlaps_take_more_tracks_and_high_lanes_share_theirs() {
    let tracks = names(&events_of(&overlapping(200)), "thread_name");
    for track in ["lane 0", "lane 0 (overlap 1)", "lane 63", "lanes 64 and up"] {
        assert!(tracks.iter().any(|name| name == track), "{track}");
    }
    assert!(!tracks.iter().any(|name| name == "lane 0 (overlap 2)" || name == "lane 64"));
}
