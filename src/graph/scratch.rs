//! Memory that lives for one run.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::recorder;
use super::slice::{Span, deref_to_slice};
use super::storage::{Description, Element, Place, Storage};

/// A temporary buffer, made by [`scratch`]. It dereferences to a [`Slice`](crate::Slice).
pub struct Scratch<T> {
    /// Missing only when the recording has already failed.
    storage: Option<Arc<Storage>>,
    element: PhantomData<T>,
}

/// A temporary buffer of `len` elements for the graph being recorded. Each run finds it zeroed.
///
/// The executable allocates it once. Zeroing is skipped wherever a task overwrites the memory
/// first, as a copy, a fill or an `Out` argument does.
#[track_caller]
pub fn scratch<T: Element>(len: usize) -> Scratch<T> {
    let storage = recorder::create_scratch(Description::of::<T>(Place::Scratch, len));
    Scratch { storage, element: PhantomData }
}

impl<T> Scratch<T> {
    /// Gives the buffer a name for plans and errors.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        if let Some(storage) = &self.storage {
            storage.set_name(name);
        }
        self
    }

    fn span(&self) -> Span {
        self.storage.as_deref().map_or(Span::NOWHERE, Span::whole)
    }
}

deref_to_slice!(Scratch);

/// The bytes of a scratch buffer that no task has written yet, as `start → end`.
#[derive(Debug)]
pub(super) struct Unwritten(BTreeMap<usize, usize>);

impl Unwritten {
    pub fn all(bytes: usize) -> Self {
        Self((bytes > 0).then_some((0, bytes)).into_iter().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn last_overlap(&self, range: &Range<usize>) -> Option<Range<usize>> {
        let (&start, &end) = self.0.range(..range.end).next_back()?;
        (!range.is_empty() && end > range.start).then_some(start..end)
    }

    pub fn remove(&mut self, range: &Range<usize>) {
        while let Some(gap) = self.last_overlap(range) {
            self.0.remove(&gap.start);
            if gap.start < range.start {
                self.0.insert(gap.start, range.start);
            }
            if range.end < gap.end {
                self.0.insert(range.end, gap.end);
            }
        }
    }

    /// Removes a whole gap that touches `range`, so that one fill serves the later reads of it too.
    pub fn take_gap(&mut self, range: &Range<usize>) -> Option<Range<usize>> {
        let gap = self.last_overlap(range)?;
        self.0.remove(&gap.start);
        Some(gap)
    }
}
