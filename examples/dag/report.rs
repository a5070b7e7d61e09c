//! The result, as text and as JSON.

use std::fmt;

use kernweave::{Counts, Device};
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    device: String,
    tasks: usize,
    edges: usize,
    reduced_edges: usize,
    depth: usize,
    work: f64,
    critical_path: f64,
    checksum: u32,
}

impl Report {
    pub fn new(device: &Device, counts: Counts, checksum: u32) -> Self {
        let Counts { tasks, edges, reduced_edges, depth, work, critical_path, .. } = counts;
        let device = device.name().to_owned();
        Self { device, tasks, edges, reduced_edges, depth, work, critical_path, checksum }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "device         {}", self.device)?;
        writeln!(f, "tasks          {}", self.tasks)?;
        writeln!(f, "edges          {}", self.edges)?;
        writeln!(f, "reduced_edges  {}", self.reduced_edges)?;
        writeln!(f, "depth          {}", self.depth)?;
        writeln!(f, "work           {:.4}", self.work)?;
        writeln!(f, "critical_path  {:.4}", self.critical_path)?;
        write!(f, "checksum       {}", self.checksum)
    }
}
