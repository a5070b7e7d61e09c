//! Where a GPU's `#[kernel]`s say that they have failed.
//!
//! A report is pinned memory, so reading it takes no call. Its first word chooses one of the slots that
//! follow, and the first thread to fail writes its task and its site there. A kernel's arguments are
//! the same in every run of an executable, so that word is what tells the runs apart.
//!
//! Long loops stop when they find their slot written. The host writes it if the work fails in
//! another way, or depends on a failure in another slot or report.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::{Memory, Outcome};
use crate::error::Error;
use crate::graph::{Graph, Kernel};

/// In a slot, it stands for no task and no site.
const ABANDONED: u64 = u64::MAX;

/// Reports that are not in use, with one slot each.
pub(crate) type SpareReports = Arc<Mutex<Vec<Memory>>>;

#[derive(Debug)]
pub(crate) struct Report {
    memory: Memory,
    /// The slot that was claimed last, and by which work.
    latest: Mutex<(u32, Option<Arc<Outcome>>)>,
    /// The reason why a slot was last abandoned, for other work that shares it.
    abandoned_for: Mutex<Option<Error>>,
    home: Option<SpareReports>,
}

/// One work's place in a report.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    report: Arc<Report>,
    graph: Arc<Graph>,
    slot: u32,
}

impl Report {
    pub const fn bytes_for(slots: usize) -> usize {
        (1 + slots) * size_of::<u64>()
    }

    /// `memory` is pinned, and goes `home` afterwards.
    pub fn new(memory: Memory, home: Option<SpareReports>) -> Arc<Self> {
        let report =
            Self { memory, latest: Mutex::default(), abandoned_for: Mutex::default(), home };
        (0..2).for_each(|word| report.word(word).store(0, Ordering::Release));
        Arc::new(report)
    }

    pub fn address(&self) -> u64 {
        self.memory.address
    }

    fn word(&self, index: u32) -> &AtomicU64 {
        assert!((index as usize) < self.memory.bytes / size_of::<u64>());
        let first = ptr::with_exposed_provenance_mut::<u64>(self.address() as usize);
        // SAFETY: the word lies in pinned memory that this owns, and a GPU writes it in one piece.
        unsafe { AtomicU64::from_ptr(first.add(index as usize)) }
    }

    fn after(&self, slot: u32) -> u32 {
        (slot + 1) % (self.memory.bytes / size_of::<u64>() - 1) as u32
    }

    /// Returns a claim on the one slot, which all users of this report share.
    pub fn share(self: &Arc<Self>, graph: &Arc<Graph>) -> Claim {
        Claim { report: self.clone(), graph: graph.clone(), slot: 0 }
    }

    /// A clear slot for the next run, and whether that is chosen already. If not, the run before is in
    /// flight, and the device has to choose it in between.
    ///
    /// # Safety
    ///
    /// Runs must follow one another, fewer than there are slots may be in flight, and all of those must
    /// have been [started](Claim::note_started).
    pub unsafe fn claim(self: &Arc<Self>, graph: &Arc<Graph>) -> (Claim, bool) {
        let latest = self.latest.lock();
        let (slot, is_idle) =
            (self.after(latest.0), latest.1.as_ref().is_none_or(|run| run.is_settled()));
        // No run in flight has this slot, and the first word is written only if there is none.
        self.word(1 + slot).store(0, Ordering::Release);
        if is_idle {
            self.word(0).store(slot.into(), Ordering::Release);
        }
        (Claim { slot, ..self.share(graph) }, is_idle)
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        self.home.iter().for_each(|home| home.lock().push(self.memory.clone()));
    }
}

impl Claim {
    pub fn note_started(&self, run: &Arc<Outcome>) {
        *self.report.latest.lock() = (self.slot, Some(run.clone()));
    }

    /// Returns where the device stores a `u32` to choose a slot, and the values for this run and the next.
    pub fn choice(&self) -> (u64, [u32; 2]) {
        (self.report.address(), [self.slot, self.report.after(self.slot)])
    }

    /// Returns whether the work could go on for ever, on what a failure has left.
    pub(super) fn may_loop_on_data(&self) -> bool {
        let polls = |kernel: &Kernel| kernel.0.translation.as_ref().is_some_and(|it| it.polls);
        let has_control = |graph: &Graph| graph.calls.iter().any(|it| it.control().is_some());
        has_control(&self.graph) || self.graph.kernels.iter().any(polls)
    }

    /// Stops the long loops of work in flight that has met or inherited `error`.
    pub(super) fn abandon(&self, error: &Error) {
        let slot = self.report.word(1 + self.slot);
        if slot.load(Ordering::Relaxed) == 0 {
            *self.report.abandoned_for.lock() = Some(error.clone());
            slot.store(ABANDONED, Ordering::Release);
        }
    }

    /// It is certain only for tasks that have ended.
    pub(super) fn failure(&self) -> Option<Error> {
        let word = self.report.word(1 + self.slot).load(Ordering::Acquire);
        if word == ABANDONED {
            return self.report.abandoned_for.lock().clone();
        }
        let (task, site) = (word >> 32, (word as u32).checked_sub(1)?);
        let (graph, task) = self.graph.task_within(task as usize)?;
        let sites = &graph.kernel_of(task)?.0.translation.as_ref()?.sites;
        let member = (site as usize).checked_div(sites.len())?;
        let task = graph.name_of_member(task, member)?;
        Some(Error::KernelFailed { task, problem: sites[site as usize % sites.len()].to_string() })
    }
}
