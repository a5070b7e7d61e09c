//! What a schedule orders, by carrying whole sets of ended tasks from step to step.

use super::programs::Program;
use crate::plan::{Action, Lanes, Schedule};

/// A bit for each task.
type Tasks = u128;

/// Whether every conflict is ordered, and the host is told only after every task.
pub fn is_correct(program: &Program, schedule: &Schedule, lanes: Lanes) -> bool {
    let mut ended_before: Vec<Tasks> = vec![0; program.0.len()];
    let mut known_ended: Vec<Tasks> = vec![0; schedule.lanes.len()];
    let mut started: Vec<Tasks> = vec![0; schedule.lanes.len()];
    let mut events: Vec<Tasks> = vec![0; schedule.events.len()];
    let mut seen_by_host = 0;
    for batch in &schedule.batches {
        for step in schedule.steps_of(batch) {
            let lane = step.lane as usize;
            for event in schedule.waits_of(step) {
                known_ended[lane] |= events[event.index()];
            }
            if step.action == Action::Barrier || !matches!(lanes, Lanes::OutOfOrder(_)) {
                known_ended[lane] |= started[lane];
            }
            let mut news = known_ended[lane];
            if let Action::Task(task) = step.action {
                ended_before[task as usize] = known_ended[lane];
                started[lane] |= 1 << task;
                news |= 1 << task;
            }
            if let Some(event) = step.signal {
                events[event.index()] = news;
            }
        }
        for step in schedule.steps_of(batch).iter().filter(|_| batch.completion.is_some()) {
            seen_by_host |= known_ended[step.lane as usize] | started[step.lane as usize];
        }
    }
    seen_by_host.count_ones() as usize == program.0.len()
        && program.conflicts().all(|(earlier, later)| ended_before[later] >> earlier & 1 == 1)
}
