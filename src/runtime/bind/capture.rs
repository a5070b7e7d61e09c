//! Finds out which library tasks the device can replay by itself.

use rustc_hash::FxHashMap;

use super::Binder;
use crate::backend::Captured;
use crate::error::Result;
use crate::graph::{Capture, Graph};

impl Binder {
    /// Captures the library tasks of `graph` and of its bodies, and puts those that cannot be captured
    /// between batches. `addresses` are by buffer.
    pub fn capture(&self, graph: &Graph, addresses: &[u64], is_body: bool) -> Result<()> {
        for (number, task) in graph.library_tasks().filter(|(_, task)| !task.is_between_batches()) {
            let record = &graph.tasks[number as usize];
            let (ranges, kind) = (
                graph.library_ranges(record, addresses),
                task.closure_type.map(|it| (it, is_body)),
            );
            if kind.is_some_and(|it| task.library.uncapturable.lock().contains(&it)) {
                task.put_between_batches();
                continue;
            } else if task.capture.lock().as_ref().is_some_and(|capture| capture.ranges == ranges) {
                continue;
            }
            match self.tracker.observe(self.driver.libraries()?.capture(task, &ranges, is_body))? {
                Captured::Later => {}
                Captured::As(work) => *task.capture.lock() = Some(Capture { ranges, work }),
                Captured::Failed(error) => return Err(error.of(graph.name_of(record))),
                Captured::Never(reason) => {
                    tracing::info!(reason, "{} runs between batches", graph.plain_name_of(record));
                    task.library.uncapturable.lock().extend(kind);
                    task.put_between_batches();
                }
            }
        }
        let has_tasks = |graph: &Graph| graph.library_tasks().next().is_some();
        for (_, control) in graph.controls().filter(|(_, it)| it.body.any_within(&has_tasks)) {
            let by_id: FxHashMap<_, _> =
                graph.buffers.iter().map(|it| it.id).zip(addresses).collect();
            // A buffer that is missing is named only by empty launches.
            let inner =
                control.body.buffers.iter().map(|it| by_id.get(&it.id).map_or(0, |at| **at));
            self.capture(&control.body, &Vec::from_iter(inner), true)?;
        }
        Ok(())
    }
}
