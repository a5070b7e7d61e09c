//! What a schedule promises about time, as a graph of moments.

use std::ops::Range;

use crate::graph::Graph;
use crate::plan::{Action, Lanes, Schedule};

/// Moments are numbered in an order that time could take.
pub(super) type Moment = u32;

#[derive(Default)]
pub(super) struct Order {
    /// By moment. Moments on one thread of time follow one another in the order of their numbers.
    pub threads: Vec<u32>,
    /// `(before, after)`.
    pub edges: Vec<(Moment, Moment)>,
    /// By task, its start and its end. They are one moment where nothing can come between them.
    pub tasks: Vec<Range<Moment>>,
    /// When the host has seen every host-visible event.
    pub completion: Moment,
}

#[derive(Clone, Default)]
struct Lane {
    latest: Option<Moment>,
    /// The ends of tasks that have started, and that the lane has not waited for.
    running: Vec<Moment>,
}

impl Order {
    /// The schedule must have passed the structural check.
    pub fn of(graph: &Graph, schedule: &Schedule, kind: Lanes) -> Self {
        let mut order = Self { tasks: vec![0..0; graph.len()], ..Self::default() };
        let mut lanes = vec![Lane::default(); schedule.lanes.len()];
        let mut signals = vec![0; schedule.events.len()];
        let mut seen_by_host = Vec::new();
        // Lanes are the first threads; a moment that lies on no lane gets one of its own.
        let mut threads = schedule.lanes.len() as u32..;
        let mut moment_apart = |order: &mut Self, after: &[Moment]| {
            order.moment(threads.next().unwrap_or(u32::MAX), after.iter().copied())
        };

        for batch in &schedule.batches {
            for step in schedule.steps_of(batch) {
                let lane = &mut lanes[step.lane as usize];
                let ended = if step.action == Action::Barrier {
                    std::mem::take(&mut lane.running)
                } else {
                    Vec::new()
                };
                let awaited = schedule.waits_of(step).iter().map(|event| signals[event.index()]);
                let start = order.moment(step.lane, awaited.chain(lane.latest).chain(ended));
                lane.latest = Some(start);
                let mut end = start;
                if let Action::Task(task) = step.action {
                    if matches!(kind, Lanes::OutOfOrder(_)) {
                        end = moment_apart(&mut order, &[start]);
                        lane.running.push(end);
                    }
                    order.tasks[task as usize] = start..end;
                }
                if let Some(event) = step.signal {
                    signals[event.index()] = end;
                }
            }
            if let Some(event) = batch.completion {
                let mut used: Vec<_> =
                    schedule.steps_of(batch).iter().map(|step| step.lane as usize).collect();
                used.sort_unstable();
                used.dedup();
                let so_far =
                    |lane: usize| lanes[lane].running.iter().copied().chain(lanes[lane].latest);
                let ended: Vec<_> = used.into_iter().flat_map(so_far).collect();
                signals[event.index()] = moment_apart(&mut order, &ended);
                seen_by_host.push(signals[event.index()]);
            }
        }
        order.completion = moment_apart(&mut order, &seen_by_host);
        order
    }

    fn moment(&mut self, thread: u32, after: impl Iterator<Item = Moment>) -> Moment {
        let moment = self.threads.len() as Moment;
        self.threads.push(thread);
        self.edges.extend(after.map(|before| (before, moment)));
        moment
    }

    /// The same order with time running backwards.
    pub fn mirrored(&self) -> Self {
        let flip = |moment: Moment| self.threads.len() as Moment - 1 - moment;
        Self {
            threads: self.threads.iter().rev().copied().collect(),
            edges: self.edges.iter().map(|&(before, after)| (flip(after), flip(before))).collect(),
            tasks: self.tasks.iter().map(|task| flip(task.end)..flip(task.start)).collect(),
            completion: flip(self.completion),
        }
    }
}
