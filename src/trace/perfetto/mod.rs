//! Writes the timeline in Chrome's trace event format.

mod device;
mod events;
mod json;
mod rows;

use std::io::{self, Write};

use events::{Events, Slice, Track};
use json::write_json;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::model::Model;

const HOST: usize = 1;

pub(super) fn write(model: &Model, out: &mut impl Write) -> io::Result<()> {
    let about = json!({"program": model.program, "notes": model.notes, "dropped": model.dropped});
    out.write_all(br#"{"displayTimeUnit":"ns","otherData":"#)?;
    write_json(&about, &mut *out)?;
    out.write_all(br#","traceEvents":["#)?;
    let mut events = Events::new(out);
    events.process(HOST, &format!("{} (host)", model.program))?;
    write_notes(model, &mut events)?;
    write_spans(model, &mut events)?;
    for device in 0..model.devices.len() {
        device::write(model, device, HOST + 1 + device, &mut events)?;
    }
    writeln!(out, "\n]}}")
}

/// Viewers hide `otherData`, so each note is also a slice as long as the trace.
fn write_notes(model: &Model, events: &mut Events<'_>) -> io::Result<()> {
    let runs = model.graphs.iter().flat_map(|graph| &graph.runs);
    let ends = model.spans.iter().map(|span| span.start + span.duration);
    let end = ends.chain(runs.filter_map(|run| run.completed)).fold(1.0, f64::max);
    for note in &model.notes {
        let track = events.track(HOST, "note")?;
        events.slice(Slice::new(track, 0.0, end), "note", note, &json!({}))?;
    }
    Ok(())
}

fn write_spans(model: &Model, events: &mut Events<'_>) -> io::Result<()> {
    let mut tracks: FxHashMap<&str, Track> = FxHashMap::default();
    for span in &model.spans {
        let track = match tracks.get(&*span.thread) {
            Some(&track) => track,
            None => *tracks.entry(&span.thread).or_insert(events.track(HOST, &span.thread)?),
        };
        events.slice(
            Slice::new(track, span.start, span.duration),
            "host",
            span.name,
            &json!({}),
        )?;
    }
    Ok(())
}
