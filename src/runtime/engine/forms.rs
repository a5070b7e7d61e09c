//! The fused forms of recent calls of `Device::run`.

use std::hash::BuildHasher;
use std::num::NonZeroUsize;
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use super::optimising::FusedForm;
use crate::error::Result;
use crate::graph::{Graph, Operation};
use crate::optimise::Instance;
use crate::plan::Depth;

const MAX_FORMS: NonZeroUsize = NonZeroUsize::new(64).unwrap();
/// A form keeps a copy of its graph's tasks, so a larger graph gets none.
const MAX_TASKS: usize = 1 << 14;
/// Finding a form costs as much as several calls. So many must lack one first, and twice as many each time.
const FIRST_PRICE: u32 = 3;

pub(super) struct Forms(Mutex<LruCache<u64, Entry, FxBuildHasher>>);

#[derive(Default)]
struct Entry {
    form: Option<Arc<FusedForm>>,
    misses: u32,
    searches: u32,
}

impl Default for Forms {
    fn default() -> Self {
        Self(Mutex::new(LruCache::with_hasher(MAX_FORMS, FxBuildHasher)))
    }
}

/// It is equal for graphs that one form serves, and mostly differs for others.
fn key(graph: &Graph) -> u64 {
    let tasks = graph.tasks.iter().map(|task| {
        let kernel = if let Operation::Kernel(it) = task.operation {
            graph.kernels[it as usize].id()
        } else {
            0
        };
        let body = graph.call_of(task).and_then(|it| it.control()).map(|it| key(&it.body));
        FxBuildHasher.hash_one((kernel, body, task.geometry, std::ptr::from_ref(task.location)))
    });
    let accesses =
        graph.accesses.iter().map(|it| FxBuildHasher.hash_one((it.buffer, it.range().len())));
    tasks.chain(accesses).fold(0, |all, next| FxBuildHasher.hash_one((all, next)))
}

impl Forms {
    /// Gives the form that serves the graph. It calls `search` for one if graphs like this keep coming.
    pub fn find(
        &self,
        (graph, depth): (&Graph, Depth),
        search: impl FnOnce() -> Result<(Arc<FusedForm>, Instance)>,
    ) -> Result<Option<(Arc<FusedForm>, Instance)>> {
        if graph.len_within() > MAX_TASKS {
            return Ok(None);
        }
        let key = FxBuildHasher.hash_one((key(graph), depth));
        let known = self.0.lock().get(&key).and_then(|it| it.form.clone());
        if let Some(found) =
            known.and_then(|form| form.rewrite.instantiate(graph).map(|it| (form, it)))
        {
            return Ok(Some(found));
        }
        let mut entries = self.0.lock();
        let entry = entries.get_or_insert_mut(key, Entry::default);
        entry.misses += 1;
        if entry.misses < FIRST_PRICE << entry.searches.min(10) {
            return Ok(None);
        }
        (entry.misses, entry.searches) = (0, entry.searches.saturating_add(1));
        drop(entries);
        let (form, instance) = search()?;
        self.0.lock().get_or_insert_mut(key, Entry::default).form = Some(form.clone());
        Ok(Some((form, instance)))
    }
}
