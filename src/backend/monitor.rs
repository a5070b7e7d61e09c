//! Stops the loops of work that follows a failure, when no thread is there to find that failure.
//!
//! The tracker hears of a failure by asking the driver for an event. Freeing memory or loading a module waits for
//! all running kernels, and keeps other threads out of the driver meanwhile. So a kernel that loops on what a
//! failure left could hold up the very call that would stop it. This thread only reads and writes reports.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Outcome;

const INTERVAL: Duration = Duration::from_millis(50);

/// This has the work that is new to the thread, for as long as that runs.
static ARRIVALS: Mutex<Option<Vec<Weak<Outcome>>>> = Mutex::new(None);

pub(super) fn add(work: &Arc<Outcome>) {
    let mut arrivals = ARRIVALS.lock();
    // Without a thread the tracker still stops the work, and the next call tries again.
    if arrivals.is_none()
        && thread::Builder::new().name("kernweave-monitor".into()).spawn(run).is_ok()
    {
        *arrivals = Some(Vec::new());
    }
    arrivals.iter_mut().for_each(|it| it.push(Arc::downgrade(work)));
}

fn run() {
    let mut monitored = Vec::new();
    loop {
        thread::sleep(INTERVAL);
        let mut arrivals = ARRIVALS.lock();
        monitored.extend(arrivals.replace(Vec::new()).into_iter().flatten());
        if monitored.is_empty() {
            return *arrivals = None;
        }
        drop(arrivals);
        // A driver unmaps the reports as the process ends.
        #[cfg(any(feature = "cuda-driver", feature = "level-zero"))]
        let _pass = crate::exit::pass();
        monitored = stop_doomed(monitored.iter().filter_map(Weak::upgrade).collect());
    }
}

/// Returns the work that follows some which may yet fail.
fn stop_doomed(monitored: Vec<Arc<Outcome>>) -> Vec<Weak<Outcome>> {
    let (mut all, mut open) = (FxHashMap::default(), monitored.clone());
    while let Some(work) = open.pop() {
        all.entry(work.queued_at()).or_insert_with(|| {
            let glimpse = work.glimpse();
            open.extend(glimpse.iter().flat_map(|it| it.earlier.clone()));
            (work, glimpse)
        });
    }
    let mut in_order = Vec::from_iter(all.values());
    in_order.sort_unstable_by_key(|it| it.0.queued_at());
    let mut errors = FxHashMap::default();
    for (work, glimpse) in in_order {
        let Some(glimpse) = glimpse else { continue };
        let inherited = glimpse.earlier.iter().find_map(|earlier| match earlier.peek() {
            Ok(()) => errors.get(&earlier.queued_at()).cloned(),
            Err(error) => work.would_inherit(earlier).then_some(error),
        });
        inherited.iter().for_each(|error| work.try_to_abandon(error));
        errors.extend(inherited.or(glimpse.reported.clone()).map(|it| (work.queued_at(), it)));
    }
    let is_open = |work: &&Arc<Outcome>| {
        let glimpse = all[&work.queued_at()].1.as_ref();
        glimpse
            .is_none_or(|it| it.reported.is_none() && it.earlier.iter().any(|it| !it.is_settled()))
    };
    monitored.iter().filter(is_open).map(Arc::downgrade).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::report::Report;
    use crate::backend::{Watch, host_memory};
    use crate::error::Error;
    use crate::graph::Graph;

    #[test]
    fn only_the_work_that_follows_a_failure_is_stopped() {
        let graph = Arc::new(Graph::default());
        let queue = |awaited: &[&Arc<Outcome>]| {
            let report = Report::new(host_memory::allocate(Report::bytes_for(1)).unwrap(), None);
            let (work, claim) = (Arc::new(Outcome::pending(None)), report.share(&graph));
            let awaited = awaited.iter().copied().cloned().collect();
            work.watch(Watch { claim: Some(claim.clone()), awaited, preceding: None });
            (work, claim)
        };
        let (failing, sound) = (queue(&[]), queue(&[]));
        let between = queue(&[&failing.0]);
        let (doomed, spared) = (queue(&[&sound.0, &between.0]), queue(&[&sound.0]));
        let look = || stop_doomed(vec![doomed.0.clone(), spared.0.clone()]).len();
        assert_eq!((look(), doomed.1.failure().is_some()), (2, false));

        // The slot is written, and no thread has asked for the outcome.
        failing.1.abandon(&Error::QueuedWhileRecording);
        look();
        assert!(matches!(doomed.1.failure(), Some(Error::QueuedWhileRecording)));
        assert!(spared.1.failure().is_none() && sound.1.failure().is_none());
        sound.0.settle();
        assert_eq!(look(), 0);
    }
}
