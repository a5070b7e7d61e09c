//! The result, as text and as JSON.

use std::fmt;
use std::time::Duration;

use kernweave::Stats;
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    device: String,
    tasks: u64,
    batches: u64,
    host_visible_signals: u64,
    peak_live_events: u64,
    events_created: u64,
    events_destroyed: u64,
    /// `None` where the system does not tell.
    peak_memory_kib: Option<u64>,
    /// `None` without tasks.
    us_per_task: Option<f64>,
    verified: bool,
}

impl Report {
    pub fn new(device: String, stats: Stats, elapsed: Duration, verified: bool) -> Self {
        Self {
            device,
            tasks: stats.tasks,
            batches: stats.batches,
            host_visible_signals: stats.host_visible_signals,
            peak_live_events: stats.peak_live_events,
            events_created: stats.events_created,
            events_destroyed: stats.events_destroyed,
            peak_memory_kib: peak_memory_kib(),
            us_per_task: (stats.tasks > 0)
                .then(|| elapsed.as_secs_f64() * 1e6 / stats.tasks as f64),
            verified,
        }
    }
}

/// The most memory that this process has had resident.
fn peak_memory_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let amount = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    amount.split_whitespace().next()?.parse().ok()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "device                {}", self.device)?;
        writeln!(f, "tasks                 {}", self.tasks)?;
        writeln!(f, "batches               {}", self.batches)?;
        writeln!(f, "host_visible_signals  {}", self.host_visible_signals)?;
        writeln!(f, "peak_live_events      {}", self.peak_live_events)?;
        writeln!(f, "events_created        {}", self.events_created)?;
        writeln!(f, "events_destroyed      {}", self.events_destroyed)?;
        if let Some(peak_memory_kib) = self.peak_memory_kib {
            writeln!(f, "peak_memory_kib       {peak_memory_kib}")?;
        }
        if let Some(us_per_task) = self.us_per_task {
            writeln!(f, "us_per_task           {us_per_task:.3}")?;
        }
        write!(f, "verified              {}", self.verified)
    }
}
