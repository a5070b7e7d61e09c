//! Refuses launches whose size is certainly wrong for their kernel.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHasher;

use super::linear::count;
use super::threads::{Grid, Side};
use super::{AccessMap, Condition, Launched, Symbol, deciding_words, uncovered};
use crate::graph::{Abi, DeviceArguments, Geometry, Kernel, Mode, Region, Source};

/// An index can lag behind its thread by this much, as in `out[i - 1]`.
const MARGIN: i128 = 64;

/// What is checked of each launch of one kernel.
#[derive(Debug)]
pub(crate) struct LaunchChecks {
    /// These are the words of the `Out`s that a launch can fall short of.
    outs: Vec<usize>,
    stores_reductions: bool,
    /// The verdict follows from these and the geometry.
    inputs: Vec<Source>,
    /// Launches with these hashes have passed. One that is mistaken for them only goes unchecked.
    passed: [AtomicU64; 32],
}

impl LaunchChecks {
    /// `None` if no launch can be wrong.
    pub fn new(abi: &Abi, maps: &[AccessMap]) -> Option<Self> {
        let follows_threads = |map: &AccessMap| {
            let mut has_position = false;
            map.each_symbol(&mut |symbol| has_position |= matches!(symbol, Symbol::Position(_)));
            has_position && map.must != Condition::Never
        };
        let is_out = |map: &&AccessMap| {
            abi.parameters[map.word].mode == Some(Mode::WRITE) && follows_threads(map)
        };
        let mut outs = Vec::from_iter(maps.iter().filter(is_out).map(|map| map.word));
        outs.sort_unstable();
        outs.dedup();
        let words = deciding_words(
            maps.iter().filter(|map| outs.contains(&map.word) || map.stores_a_reduction()),
        );
        let inputs = Vec::from_iter(words.iter().map(|&word| abi.words[word].source));
        let stores_reductions = maps.iter().any(|map| map.stores_a_reduction());
        (!inputs.is_empty()).then(|| Self {
            outs,
            stores_reductions,
            inputs,
            passed: <_>::default(),
        })
    }

    /// Most launches need no more of a check than this.
    #[inline(always)]
    pub fn is_plainly_right(
        &self,
        kernel: &Kernel,
        arguments: DeviceArguments<'_>,
        threads: &[usize; 3],
    ) -> bool {
        let is_covered =
            |&word: &usize| kernel.covers(arguments, threads, |cover| cover.word == word);
        !self.stores_reductions && self.outs.iter().all(is_covered)
    }

    /// The error says what is wrong, and what to write.
    pub fn check(
        &self,
        kernel: &Kernel,
        arguments: DeviceArguments<'_>,
        geometry: Geometry,
    ) -> Result<(), String> {
        let mut hasher = FxHasher::default();
        geometry.hash(&mut hasher);
        self.inputs
            .iter()
            .for_each(|&source| hasher.write_u64(arguments.fixed(source).unwrap_or(u64::MAX)));
        let hash = hasher.finish();
        let slot = &self.passed[hash as usize % self.passed.len()];
        if slot.load(Relaxed) == hash {
            return Ok(());
        }
        let launch = Launched::new(kernel, arguments, geometry).expect("checks come of maps");
        launch
            .maps
            .iter()
            .filter(|map| map.stores_a_reduction())
            .try_for_each(|map| launch.check_reduction(map))?;
        let mut is_excused = false;
        for shortfall in self.outs.iter().filter_map(|&word| launch.shortfall(word)) {
            is_excused = true;
            shortfall?;
        }
        // The same launch on another buffer may be wrong.
        slot.store(if is_excused { 0 } else { hash }, Relaxed);
        Ok(())
    }
}

impl Launched<'_> {
    /// Refuses to let blocks overwrite one another's reductions.
    fn check_reduction(&self, map: &AccessMap) -> Result<(), String> {
        let grid = Grid::new(self, map);
        let rivals = grid.select(&map.must, Side::Inner).into_iter().filter_map(|threads| {
            let indices = map.indices.iter().map(|index| grid.linear(index.as_ref()?, &threads));
            let indices = indices.collect::<Option<Vec<_>>>()?;
            let axes = (0..3).filter(|&axis| {
                map.differs_along[axis] && indices.iter().all(|it| it.factors[axis] == 0)
            });
            Some(axes.map(|axis| count(&threads[axis])).fold(1, i128::saturating_mul))
        });
        let Some(rivals) = rivals.max().filter(|&rivals| rivals > 1) else { return Ok(()) };
        let name = &self.abi.parameters[map.word].name;
        Err(format!(
            "{rivals} blocks each store their own result in the same element of `{name}`, and only one would \
             remain; give each block an element, as in `{name}[block.index()]`, or zero a `&mut` `{name}` and use \
             `{name}.atomic_add`, or have one block loop over all the input and launch `.grid(1)`"
        ))
    }

    /// The size of a launch that would write into the gaps, and the grid of a map that says so.
    fn size_to_fill(&self, word: usize, gaps: &[Region]) -> Option<([i128; 3], Grid<'_>)> {
        let (enough, mut needed, mut at_fault) =
            (self.shape(word).iter().product::<i128>() + MARGIN, [1; 3], None);
        for map in self.maps.iter().filter(|map| map.word == word) {
            let (mut grid, mut is_at_fault) = (Grid::new(self, map), false);
            for axis in 0..grid.axes {
                grid.threads[axis] +=
                    enough * if grid.groups_are_blocks { grid.group[axis] } else { 1 };
            }
            for threads in grid.select(&map.must, Side::Inner) {
                let image = self.image(map, &grid, &threads, Side::Inner);
                is_at_fault |= image.is_some_and(|it| gaps.iter().any(|gap| gap.meets(&it)));
                for axis in (0..3)
                    .filter(|&axis| image.is_some() && threads[axis].end < grid.groups()[axis])
                {
                    needed[axis] = needed[axis].max(grid.thread(axis).ends(&threads)?[1] + 1);
                }
            }
            at_fault = is_at_fault.then_some(grid).or(at_fault);
        }
        Some((needed, at_fault?))
    }

    /// Finds elements of an `Out` that only the want of threads leaves unwritten.
    ///
    /// Those of scratch are zero, so there it is a mistake only if the threads are enough but in the wrong shape.
    fn shortfall(&self, word: usize) -> Option<Result<(), String>> {
        let (access, shape) = (self.access(word), self.shape(word));
        if access.is_empty() || access.is_absent() {
            return None;
        }
        let gaps = uncovered(access.region(), &self.may_write(word)).filter(|it| !it.is_empty())?;
        let (mut needed, grid) = self.size_to_fill(word, &gaps)?;
        let (unit, method, given) = match grid.groups_are_blocks {
            true => ("block", "grid", self.geometry.grid()),
            false => ("thread", "over", self.geometry.threads()),
        };
        let blocks =
            [0, 1, 2].map(|axis| (needed[axis] - 1) / self.geometry.block()[axis] as i128 + 1);
        let has_blocks_to_spare =
            (0..3).any(|axis| i128::from(self.geometry.grid[axis]) > blocks[axis]);
        needed = if grid.groups_are_blocks { blocks } else { needed };
        let given = given.map(|size| size as i128);
        let [has, needs] =
            [given, needed].map(|sizes| sizes.into_iter().fold(1, i128::saturating_mul));
        let is_misshapen = has >= needs && has_blocks_to_spare;
        if self.arguments.graph.buffers[access.buffer as usize].is_scratch() && !is_misshapen {
            return Some(Ok(()));
        }
        let text = |sizes: [i128; 3], least_axes: usize| match sizes
            .iter()
            .rposition(|&size| size > 1)
            .map_or(1, |last| last + 1)
            .max(least_axes)
        {
            1 => sizes[0].to_string(),
            axes => format!("{:?}", &sizes[..axes]),
        };
        let (name, plural) = (&self.abi.parameters[word].name, if has == 1 { "" } else { "s" });
        let (what, advice) = match shape[..] {
            [len] => (format!("{len} elements"), String::new()),
            _ if shape.iter().rev().eq(&needed[..shape.len()]) => {
                (format!("shape {shape:?}"), format!("`.{method}({name}.extent())`, which is "))
            }
            _ => (format!("shape {shape:?}"), String::new()),
        };
        let rounded = if grid.groups_are_blocks { "" } else { ", in whole blocks," };
        let otherwise = if is_misshapen {
            ""
        } else {
            ", or declare it `&mut` if the rest is to stay as it is"
        };
        Some(Err(format!(
            "{} {unit}{plural}{rounded} would leave part of `{name}` unwritten, which is an `Out` of {what}; launch \
             {advice}`.{method}({})`{otherwise}",
            text(given, 1),
            text(needed, grid.axes),
        )))
    }
}
