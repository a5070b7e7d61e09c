//! Keeps the most recently used compilations, up to a number of bytes.

use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;

use super::Spirv;
use crate::backend::includes::Fingerprint;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub device_id: u32,
    pub options: Vec<String>,
    pub text: String,
    pub included: Fingerprint,
}

pub(super) struct Cache {
    max_bytes: usize,
    entries: Mutex<LruCache<Key, Arc<Spirv>>>,
}

impl Cache {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, entries: Mutex::new(LruCache::unbounded()) }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Spirv>> {
        self.entries.lock().get(key).cloned()
    }

    /// The new entry is kept even if it alone is over the limit.
    pub fn insert(&self, key: Key, spirv: Arc<Spirv>) {
        let size = |(key, spirv): (&Key, &Arc<Spirv>)| {
            key.options.iter().chain([&key.text]).map(String::len).sum::<usize>()
                + spirv.bytes().len()
        };
        let mut entries = self.entries.lock();
        entries.put(key, spirv);
        while entries.len() > 1 && entries.iter().map(size).sum::<usize>() > self.max_bytes {
            entries.pop_lru();
        }
    }
}
