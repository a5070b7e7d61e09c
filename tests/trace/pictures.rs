//! DOT and Mermaid.

use kernweave::trace::{Format, Trace};
use kernweave::{Graph, Plan, Target};

use crate::harness::{on_sim, text, traced, untimed};
use crate::programs::{
    add, buffers, diamond, eager_queue, mix, queue_with_barrier, run_diamond, stream,
};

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

/// The dotted lines of the first graph, such as "n0 b0" from node 0 to barrier 0.
fn barrier_links(trace: &Trace) -> Vec<String> {
    let dot = text(trace, Format::Dot);
    let links = dot.lines().filter_map(|line| Some(line.split_once(" [style=dotted")?.0.trim()));
    let mut links: Vec<_> = links.map(|link| link.replace("g0", "").replace(" ->", "")).collect();
    links.sort();
    links
}

#[test]
fn a_barrier_is_linked_to_every_task_that_it_parts() {
    let trace = on_sim(untimed(), |device| {
        let [mut x, mut y, mut z] = buffers(device, ["x", "y", "z"]);
        Plan::new(Graph::record(|| diamond(&mut x, &mut y, &mut z))?, &Target::out_of_order(1));
        Ok(())
    });
    assert_eq!(barrier_links(&trace), ["b0 n1", "b0 n2", "b1 n3", "n0 b0", "n1 b1", "n2 b1"]);
}

#[test]
fn a_barrier_after_runs_hides_no_task_from_the_next_barrier() {
    let trace = on_sim(untimed(), |device| {
        let (queue, [mut x, mut y, mut z]) = (eager_queue(device)?, buffers(device, ["x"; 3]));
        let first = queue.submit(|| add(1, &mut x).over(4))?;
        queue.submit(|| add(1, &mut y).over(4))?;
        queue.barrier_after([&first])?;
        queue.submit(|| add(1, &mut z).over(4))?;
        queue.barrier()?;
        queue.submit(|| add(1, &mut x).over(4))?.wait()
    });
    let links = barrier_links(&trace);
    let into_last = ["n0", "n1", "n2"].map(|task| links.iter().any(|link| link.starts_with(task)));
    assert_eq!(into_last, [true; 3], "{links:?}");
}

#[test]
fn a_wide_fan_has_one_label_and_tooltips() {
    let trace = on_sim(untimed(), |device| {
        let (mut x, mut y) = (device.zeros(1)?.named("x"), device.zeros(12)?.named("y"));
        device.compile(|| {
            add(1, &mut x).over(1);
            y.chunks_mut(1).for_each(|y| mix(&x, y).over(1));
            mix(&y, &mut x).over(1);
        })?;
        Ok(())
    });
    let dot = text(&trace, Format::Dot);
    let labelled: Vec<_> =
        dot.lines().filter(|line| line.contains(" -> ") && line.contains("label=")).collect();
    assert_eq!((labelled.len(), dot.matches("tooltip=").count()), (2, 22), "{dot}");
    assert!(labelled.iter().all(|line| line.contains("1 of 12") && line.contains("penwidth")));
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
fn an_empty_graph_has_something_in_its_box() {
    let trace = on_sim(untimed(), |device| device.compile(|| {}).map(drop));
    assert!(text(&trace, Format::Dot).contains(r#"g0rest [label="no tasks""#));
}

#[test]
fn an_empty_picture_says_why() {
    let trace = traced(untimed(), |_| Ok(()));
    for format in crate::harness::FORMATS {
        assert!(text(&trace, format).contains("No graph was recorded"), "{format:?}");
    }
}
