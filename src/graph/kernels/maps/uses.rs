//! What a launch does to the bytes of one buffer, remembered because a step is recorded many times.

use lru::LruCache;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::reach::Regions;
use super::{AccessMap, Launched, deciding_words, uncovered};
use crate::graph::{Geometry, Region};

/// Filling between rows that are so close together is slower than filling them too, ahead of their task.
const FINE_PITCH: usize = 32;
/// A multigrid cycle launches one kernel on a dozen sizes, each with several buffers.
const MAX_REMEMBERED: usize = 128;

/// What a task does to the bytes of one of its accesses.
#[derive(Clone, Debug, Default)]
pub(crate) struct Use {
    /// These must hold their values beforehand: the task may read them, or may leave them as they are.
    pub exposed: Regions,
    pub overwritten: Regions,
    /// All the bytes are overwritten.
    pub is_total: bool,
}

/// A word of the ABI, its bytes, and all else that the maps can see of a launch.
type Key = (usize, Region, Geometry, SmallVec<[Option<u64>; 12]>);

/// The latest uses by one kernel.
#[derive(Debug)]
pub(crate) struct RecentUses {
    /// These are the words of the integers that the maps depend on.
    inputs: Vec<usize>,
    remembered: Mutex<LruCache<Key, Use, FxBuildHasher>>,
}

impl RecentUses {
    pub fn new(maps: &[AccessMap]) -> Self {
        let inputs = deciding_words(maps.iter());
        Self { inputs, remembered: Mutex::new(LruCache::unbounded_with_hasher(FxBuildHasher)) }
    }

    pub fn of(&self, launch: &Launched<'_>, word: usize) -> Use {
        let value = |&word: &usize| launch.arguments.fixed(launch.abi.words[word].source);
        let values = self.inputs.iter().map(value).collect();
        let key = (word, launch.access(word).region(), launch.geometry, values);
        if let Some(used) = self.remembered.lock().get(&key) {
            return used.clone();
        }
        // Other threads may record the kernel meanwhile.
        let used = launch.use_of(word);
        let mut remembered = self.remembered.lock();
        remembered.put(key, used.clone());
        if remembered.len() > MAX_REMEMBERED {
            remembered.pop_lru();
        }
        used
    }
}

impl Use {
    /// The task treats all of the `region` alike.
    pub fn whole(region: Region, overwrites: bool) -> Self {
        let mut used = Self { is_total: overwrites, ..Self::default() };
        if overwrites { &mut used.overwritten } else { &mut used.exposed }.push(region);
        used
    }
}

impl Launched<'_> {
    fn use_of(&self, word: usize) -> Use {
        let (mut exposed, mut overwritten) = (self.may_read(word), self.must_write(word));
        let is_total =
            uncovered(self.access(word).region(), &overwritten).is_some_and(|it| it.is_empty());
        if !is_total {
            overwritten.retain(|it| !it.has_gaps() || it.rows == 1 || it.row_pitch > FINE_PITCH);
            // A later fill would destroy what the task may have written.
            let doubtful = |region| uncovered(region, &overwritten).unwrap_or_else(|| vec![region]);
            exposed.extend(self.may_write(word).into_iter().flat_map(doubtful));
        }
        Use { exposed, overwritten, is_total }
    }
}
