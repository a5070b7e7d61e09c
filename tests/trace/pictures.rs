//! DOT and Mermaid.

use kernweave::trace::{Format, Trace};
use kernweave::{Graph, Plan, Target};

use crate::harness::{on_sim, text, traced, untimed};
use crate::programs::{buffers, diamond, queue_with_barrier, run_diamond, stream};

/// Graphs are numbered across the process, so that depends on which tests came before.
fn without_ids(mut picture: String) -> String {
    for kind in ["\"executable ", "\"queue ", "\"plan "] {
        if let Some((before, after)) = picture.split_once(kind) {
            picture = format!("{before}{kind}N{}", after.trim_start_matches(char::is_numeric));
        }
    }
    picture
}

pub fn small_graphs() -> Trace {
    on_sim(untimed(), |device| {
        run_diamond(device, 1)?;
        queue_with_barrier(device)
    })
}

#[test]
fn dot_of_small_graphs() {
    insta::assert_snapshot!(without_ids(text(&small_graphs(), Format::Dot)));
}

#[test]
fn mermaid_of_small_graphs() {
    insta::assert_snapshot!(without_ids(text(&small_graphs(), Format::Mermaid)));
}

#[test]
fn a_native_graph_is_one_batch_around_its_lanes() {
    let trace = on_sim(untimed(), |device| {
        let [mut x, mut y, mut z] = buffers(device, ["x", "y", "z"]);
        Plan::new(Graph::record(|| diamond(&mut x, &mut y, &mut z))?, &Target::native_graph());
        Ok(())
    });
    let dot = text(&trace, Format::Dot);
    let places = ["\"batch 0", "\"lane 0", "\"lane 1"].map(|label| dot.find(label).unwrap());
    assert!(places.is_sorted() && dot.matches("\"batch ").count() == 1, "{dot}");
}

#[test]
fn a_long_queue_is_cut_and_leaves_room_for_a_small_graph() {
    let trace = on_sim(untimed(), |device| {
        stream(device, 2000)?;
        run_diamond(device, 1)
    });
    let [dot, mermaid] = [Format::Dot, Format::Mermaid].map(|format| text(&trace, format));
    for picture in [&dot, &mermaid] {
        assert!(picture.contains("later tasks not drawn") && picture.contains("leaves out"));
        assert!(picture.contains("g1n3"), "the diamond is whole");
    }
    assert!((400..=1000).contains(&dot.matches("[label=\"#").count()));
    let links =
        mermaid.lines().filter(|line| ["-->", "==>", "-.-"].iter().any(|l| line.contains(l)));
    assert!((200..500).contains(&links.count()) && mermaid.len() <= 50_000);
}

#[test]
fn graphs_beyond_a_dozen_are_counted() {
    let trace = on_sim(untimed(), |device| (0..15).try_for_each(|_| run_diamond(device, 0)));
    assert!(text(&trace, Format::Dot).contains("leaves out 12 of 60 tasks and 3 whole graphs"));
}

#[test]
fn an_empty_picture_says_why() {
    let trace = traced(untimed(), |_| Ok(()));
    for format in crate::harness::FORMATS {
        assert!(text(&trace, format).contains("No graph was recorded"), "{format:?}");
    }
}
