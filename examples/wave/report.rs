//! The result, as text and as JSON.

use std::fmt;
use std::time::Duration;

use kernweave::{Counts, Device};
use serde::Serialize;

use crate::picture;

#[derive(Serialize)]
pub struct Report {
    device: String,
    size: usize,
    steps: u64,
    /// This is in hexadecimal, since many readers of JSON would round a number of 64 bits.
    checksum: String,
    /// This and the launches are those of the graph that is replayed.
    tasks: usize,
    launches: usize,
    us_per_step: Option<f64>,
    #[serde(skip)]
    hardware: String,
    #[serde(skip)]
    plan: Counts,
    #[serde(skip)]
    elapsed: Duration,
    #[serde(skip)]
    picture: String,
}

impl Report {
    pub fn new(
        device: &Device,
        plan: Counts,
        size: usize,
        steps: u64,
        heights: &[f32],
        elapsed: Duration,
    ) -> Self {
        Self {
            device: device.name().to_owned(),
            size,
            steps,
            checksum: format!("{:016x}", checksum(heights)),
            tasks: plan.tasks,
            launches: plan.launches,
            us_per_step: (steps > 0).then(|| elapsed.as_secs_f64() * 1e6 / steps as f64),
            hardware: device.to_string(),
            plan,
            elapsed,
            picture: picture::text(heights, size),
        }
    }
}

/// This is the FNV-1a hash of the values' little-endian bytes.
fn checksum(field: &[f32]) -> u64 {
    let bytes = field.iter().flat_map(|it| it.to_le_bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, it| {
        (hash ^ u64::from(it)).wrapping_mul(0x100_0000_01b3)
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { picture, hardware, plan, size, steps, checksum, elapsed, .. } = self;
        writeln!(f, "{picture}")?;
        writeln!(f, "device    {hardware}")?;
        writeln!(f, "plan      {plan}")?;
        writeln!(f, "size      {size} × {size}")?;
        writeln!(f, "steps     {steps}")?;
        writeln!(f, "checksum  {checksum}")?;
        write!(f, "time      {elapsed:.1?}")?;
        self.us_per_step.map_or(Ok(()), |us| write!(f, " ({us:.2} µs a step)"))
    }
}
