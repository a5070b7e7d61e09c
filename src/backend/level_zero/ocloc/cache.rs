//! Keeps the most recently used compilations, up to a number of bytes.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Spirv;

#[derive(PartialEq, Eq)]
pub(super) struct Key {
    pub device_id: u32,
    pub options: Vec<String>,
    pub text: String,
}

pub(super) struct Cache {
    max_bytes: usize,
    /// The most recently used is first. A search costs nothing beside loading the module.
    entries: Mutex<VecDeque<(Key, Arc<Spirv>)>>,
}

impl Cache {
    pub const fn new(max_bytes: usize) -> Self {
        Self { max_bytes, entries: Mutex::new(VecDeque::new()) }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Spirv>> {
        let mut entries = self.entries.lock();
        let index = entries.iter().position(|(other, _)| other == key)?;
        let entry = entries.remove(index)?;
        let spirv = entry.1.clone();
        entries.push_front(entry);
        Some(spirv)
    }

    /// The new entry is kept even if it alone is over the limit.
    pub fn insert(&self, key: Key, spirv: Arc<Spirv>) {
        let mut entries = self.entries.lock();
        entries.push_front((key, spirv));
        let mut bytes = 0;
        let fitting = entries.iter().take_while(|(key, spirv)| {
            bytes += key.options.iter().map(String::len).sum::<usize>();
            bytes += key.text.len() + spirv.bytes().len();
            bytes <= self.max_bytes
        });
        let kept = fitting.count().max(1);
        entries.truncate(kept);
    }
}
