//! Finds by the clock whether a chain of short tasks is faster with a team or alone.
//!
//! Their own times cannot tell, since data that moves between cores also slows the tasks that are not divided.

/// The first run of a trial wakes the team or moves the data, so the second counts.
const TRIAL_RUNS: u32 = 2;
/// Trials that lose take about this part of all the time.
const OVERHEAD: f32 = 0.01;
const LEAST_PAUSE: f32 = 16.0;
const LONGEST_PAUSE: f32 = 4096.0;
/// One slow run raises the kept time by no more than this factor.
const MOST_RISE: f32 = 1.1;

pub(super) struct Trials {
    keeps_team: bool,
    kept_time: f32,
    /// The last [`TRIAL_RUNS`] of these try the other way.
    runs_left: u32,
}

impl Trials {
    pub fn new() -> Self {
        Self { keeps_team: true, kept_time: f32::INFINITY, runs_left: 2 * TRIAL_RUNS }
    }

    /// Returns whether the next run should call the team.
    pub fn wants_team(&self) -> bool {
        self.keeps_team == (self.runs_left > TRIAL_RUNS)
    }

    /// Takes the time of a run that has followed [`Self::wants_team`].
    pub fn note(&mut self, time: f32) {
        if self.runs_left > TRIAL_RUNS {
            self.kept_time = time.min(self.kept_time * MOST_RISE);
        }
        self.runs_left -= 1;
        if self.runs_left == 0 {
            // One run can mislead, so a win is soon put to the test again, against a time of its own.
            let pause = if time < self.kept_time {
                (self.keeps_team, self.kept_time) = (!self.keeps_team, f32::INFINITY);
                0.0
            } else {
                TRIAL_RUNS as f32 * (time / self.kept_time - 1.0) / OVERHEAD
            };
            self.runs_left = (LEAST_PAUSE + pause).min(LONGEST_PAUSE) as u32 + TRIAL_RUNS;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the mean time of so many runs.
    fn mean(trials: &mut Trials, runs: u16, [alone, with_team]: [f32; 2]) -> f32 {
        let run = |_| {
            let time = if trials.wants_team() { with_team } else { alone };
            trials.note(time);
            time
        };
        (0..runs).map(run).sum::<f32>() / f32::from(runs)
    }

    #[test]
    fn the_faster_way_is_kept_and_trials_cost_little() {
        for times in [[100.0, 130.0], [100.0, 500.0], [130.0, 100.0], [800.0, 100.0]] {
            let mean = mean(&mut Trials::new(), 5000, times);
            assert!(mean < 102.0, "{times:?} took {mean}");
        }
    }

    #[test]
    fn one_short_run_does_not_keep_the_slower_way() {
        for before in 0..8 {
            let mut trials = Trials::new();
            mean(&mut trials, before, [400.0, 100.0]);
            trials.note(0.1);
            assert!(mean(&mut trials, 5000, [400.0, 100.0]) < 103.0, "after {before}");
        }
    }

    #[test]
    fn a_change_of_the_machines_load_is_followed() {
        let mut trials = Trials::new();
        for times in [[200.0, 100.0], [100.0, 200.0], [200.0, 100.0]] {
            mean(&mut trials, 500, times);
            assert!(mean(&mut trials, 2000, times) < 102.0, "{times:?}");
        }
    }
}
