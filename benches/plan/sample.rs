//! One measurement. Each gets a process of its own, so that small graphs pay for their page faults
//! as large ones do, and the peak of memory is the case's alone.

use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use kernweave::{Device, Graph, Plan};
use serde::{Deserialize, Serialize};

use crate::Case;
use crate::common::{Result, median};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MEMORY_LIMIT_MIB: f64 = 4096.0;

#[derive(Serialize, Deserialize)]
pub struct Sample {
    pub tasks: usize,
    pub edges: usize,
    pub record_us_per_task: f64,
    pub plan_us_per_task: f64,
    pub us_per_task: f64,
    /// The peak before recording, which the buffers account for. `None` outside Linux.
    pub setup_mib: Option<f64>,
    /// The peak of the whole process, setup included. `None` outside Linux.
    pub peak_mib: Option<f64>,
}

impl Sample {
    pub fn in_child_process(case: &Case, tasks: usize) -> Result<Self> {
        let output = Command::new(env::current_exe()?)
            .args(["--once", &case.to_string(), "--tasks", &tasks.to_string()])
            .stderr(Stdio::inherit())
            .output()?;
        if !output.status.success() {
            return Err(format!("the sample of {tasks} tasks ended with {}", output.status).into());
        }
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    pub fn in_this_process(case: &Case, tasks: usize) -> Result<Self> {
        thread::spawn(enforce_limits);
        let mut body = (case.shape.prepare)(&Device::host_with_threads(1)?, tasks)?;
        let setup_mib = peak_resident_mib();

        let start = Instant::now();
        // Borrowed, so that the buffers are not dropped on the clock.
        let graph = Graph::record(&mut body)?;
        let recorded = Instant::now();
        let plan = Plan::new(graph, &case.target);
        let planned = Instant::now();

        let counts = plan.counts();
        let per_task = |time: Duration| time.as_secs_f64() * 1e6 / counts.tasks as f64;
        Ok(Self {
            tasks: counts.tasks,
            edges: counts.edges,
            record_us_per_task: per_task(recorded - start),
            plan_us_per_task: per_task(planned - recorded),
            us_per_task: per_task(planned - start),
            setup_mib,
            peak_mib: peak_resident_mib(),
        })
    }

    /// Field by field, so recording and planning need not add up to the total exactly.
    pub fn median(samples: &[Self]) -> Self {
        let time = |field: fn(&Self) -> f64| median(samples.iter().map(field));
        let memory = |field: fn(&Self) -> Option<f64>| {
            samples.iter().map(field).collect::<Option<Vec<_>>>().map(median)
        };
        Self {
            record_us_per_task: time(|sample| sample.record_us_per_task),
            plan_us_per_task: time(|sample| sample.plan_us_per_task),
            us_per_task: time(|sample| sample.us_per_task),
            setup_mib: memory(|sample| sample.setup_mib),
            peak_mib: memory(|sample| sample.peak_mib),
            ..samples[0]
        }
    }

    pub fn seconds(&self) -> f64 {
        self.us_per_task * self.tasks as f64 / 1e6
    }
}

fn peak_resident_mib() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kibibytes: f64 = peak.trim().strip_suffix(" kB")?.parse().ok()?;
    Some(kibibytes / 1024.0)
}

/// A quadratic case should fail the benchmark, not run for days or exhaust the machine.
fn enforce_limits() {
    let start = Instant::now();
    while start.elapsed() < TIME_LIMIT
        && peak_resident_mib().is_none_or(|peak| peak < MEMORY_LIMIT_MIB)
    {
        thread::sleep(Duration::from_millis(500));
    }
    eprintln!(
        "error: gave up after {:.0?}; a sample may take {TIME_LIMIT:?} and {MEMORY_LIMIT_MIB} MiB",
        start.elapsed()
    );
    process::exit(1);
}
