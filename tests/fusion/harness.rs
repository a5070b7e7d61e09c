//! Runs one graph in every way that it can be fused.

use std::time::{Duration, Instant};

use kernweave::prelude::*;
use kernweave::{CompileOptions, Fusion, Result};

use crate::corpus::{LARGEST_BLOCK, Specimen};

pub fn gpu() -> Device {
    let device = Device::cuda(0).unwrap_or_else(|error| panic!("{error}"));
    // Whatever the environment says.
    device.set_fusion(Fusion::AUTO);
    device
}

pub fn named(name: &str) -> Fusion {
    name.parse().unwrap()
}

pub fn with(fusion: Fusion) -> CompileOptions {
    CompileOptions::default().fusion(fusion)
}

/// The candidates under which each task keeps its own kernel.
pub fn launch_candidates() -> impl Iterator<Item = Fusion> {
    let merging =
        ["auto", "kernels", "vertical", "untiled", "shallow-tiles", "deep-tiles"].map(named);
    Fusion::candidates().filter(move |it| !merging.contains(it))
}

/// Returns whether tasks share a launch, in a body too.
pub fn is_fused(exe: &Executable) -> bool {
    let plan = exe.plan().to_string();
    [": horizontal fusion", ": a persistent kernel", " fused as "]
        .iter()
        .any(|it| plan.contains(it))
}

pub fn lacks_kernels(exe: &Executable) -> bool {
    exe.plan().to_string().contains("not compiled yet")
}

pub fn replays() -> usize {
    let chosen = std::env::var("KERNWEAVE_TEST_REPLAYS");
    chosen.map_or(1000, |text| text.parse().expect("KERNWEAVE_TEST_REPLAYS must be a number"))
}

/// Two buffers, which a graph's levels take turns at.
pub struct Pair(pub Buffer<u32>, pub Buffer<u32>);

impl Pair {
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        let noise = |seed: u32| {
            let hash = |index: u32| (index ^ seed).wrapping_mul(0x9e37_79b9).rotate_left(13);
            device.upload(&Vec::from_iter((0..len as u32).map(|index| hash(hash(index)))))
        };
        Ok(Self(noise(0x1234_5678)?, noise(0x9abc_def0)?))
    }

    pub fn contents(&self) -> Result<Vec<u32>> {
        Ok([self.0.to_vec()?, self.1.to_vec()?].concat())
    }
}

/// Levels of tasks. Each task has a cell of its own to write.
#[derive(Clone, Copy)]
pub struct Mesh {
    pub width: usize,
    pub levels: usize,
    pub max_blocks: usize,
    /// A task reads the next column's cell in place of its own, every other level.
    pub is_woven: bool,
}

impl Mesh {
    pub fn len(self) -> usize {
        self.width * self.max_blocks * LARGEST_BLOCK
    }

    /// `task` gives the kernel and the blocks for a level and a column.
    pub fn record(
        self,
        pair: &mut Pair,
        task: impl Fn(usize, usize) -> (&'static Specimen, usize),
    ) {
        let (mut from, mut to, cell) = (&mut pair.0, &mut pair.1, self.len() / self.width);
        for level in 0..self.levels {
            for (column, own) in to.chunks_mut(cell).enumerate() {
                let source = (column + usize::from(self.is_woven) * (level % 2)) % self.width;
                let (specimen, blocks) = task(level, column);
                specimen.launch(&from[source * cell..], own, blocks);
            }
            (from, to) = (to, from);
        }
    }
}

#[track_caller]
pub fn assert_same(found: &[u32], expected: &[u32], context: impl std::fmt::Display) {
    assert_eq!(found.len(), expected.len());
    if let Some(index) = found.iter().zip(expected).position(|(found, expected)| found != expected)
    {
        panic!("element {index} is {}, not {}, with {context}", found[index], expected[index]);
    }
}

/// Calls `run` until it returns true, which waits on a compiler. Returns how often it was called.
#[track_caller]
pub fn runs_until(mut run: impl FnMut() -> Result<bool>) -> Result<usize> {
    let (start, mut runs) = (Instant::now(), 1);
    while !run()? {
        assert!(start.elapsed() < Duration::from_secs(300), "nothing was fused in {runs} runs");
        runs += 1;
    }
    Ok(runs)
}

/// Holds `pair` against a new one on which the graph has run so many times, unfused.
#[track_caller]
pub fn assert_as_unfused(
    device: &Device,
    pair: &Pair,
    runs: usize,
    record: fn(&mut Pair),
) -> Result<()> {
    let mut expected = Pair::new(device, pair.0.len())?;
    let mut exe = device.compile_with(with(Fusion::OFF), || record(&mut expected))?;
    (0..runs).try_for_each(|_| exe.run().map(drop))?;
    assert_same(&pair.contents()?, &expected.contents()?, "a late kernel");
    Ok(())
}

/// Replays the graph with each candidate, holds the results against the unfused ones, and returns the
/// executables. None may have fallen back for a failure to load.
#[track_caller]
pub fn compare_all(
    device: &Device,
    (len, replays): (usize, usize),
    record: impl Fn(&mut Pair),
) -> Result<Vec<Executable>> {
    let (mut expected, mut executables) = (None, Vec::new());
    for fusion in Fusion::candidates() {
        let mut pair = Pair::new(device, len)?;
        let mut exe = device.compile_with(with(fusion), || record(&mut pair))?;
        let plan = format!("{fusion}:\n{}", exe.plan());
        assert!(!plan.contains("did not load"), "{plan}");
        assert_eq!(exe.plan().check(), Ok(()), "{plan}");
        (0..replays).try_for_each(|_| exe.run().map(drop))?;
        let found = pair.contents()?;
        assert_same(&found, expected.get_or_insert_with(|| found.clone()), plan);
        executables.push(exe);
    }
    Ok(executables)
}

/// The text of the plan that was made with this candidate.
pub fn plan_of(executables: &[Executable], name: &str) -> String {
    let plans = executables.iter().map(Executable::plan);
    plans.filter(|plan| plan.fusion() == named(name)).map(ToString::to_string).collect()
}
