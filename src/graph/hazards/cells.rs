//! Cuts each buffer into cells at the ends of its accesses, so that an access is a run of cells.

use std::ops::Range;

use crate::graph::Access;

pub(super) struct Cells {
    /// By access. Empty for the ones that take no part.
    pub runs: Vec<Range<u32>>,
    /// By buffer.
    pub buffers: Vec<BufferCells>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct BufferCells {
    pub count: u32,
    pub longest_run: u32,
}

impl Cells {
    pub fn cut(accesses: &[Access], buffer_count: usize, tracked: impl Fn(u32) -> bool) -> Self {
        let counted = || {
            let all = accesses.iter().enumerate();
            all.filter(|(_, access)| !access.is_empty() && tracked(access.buffer))
        };

        // A counting sort groups the accesses by buffer.
        let mut starts = vec![0u32; buffer_count + 1];
        for (_, access) in counted() {
            starts[access.buffer as usize + 1] += 1;
        }
        for buffer in 0..buffer_count {
            starts[buffer + 1] += starts[buffer];
        }
        let mut grouped = vec![0u32; starts[buffer_count] as usize];
        let mut next = starts.clone();
        for (index, access) in counted() {
            let next = &mut next[access.buffer as usize];
            grouped[*next as usize] = index as u32;
            *next += 1;
        }

        let mut runs = vec![0..0; accesses.len()];
        let mut cuts = Cuts::default();
        let buffers = starts
            .windows(2)
            .map(|group| {
                let group = &grouped[group[0] as usize..group[1] as usize];
                cuts.collect(group.iter().map(|&index| &accesses[index as usize]));
                let (mut longest_run, mut first) = (0, 0);
                for &index in group {
                    let access = &accesses[index as usize];
                    first = cuts.position(access.start, first);
                    let end = cuts.position(access.end, first + 1);
                    longest_run = longest_run.max((end - first) as u32);
                    runs[index as usize] = first as u32..end as u32;
                }
                BufferCells { count: cuts.sorted.len().saturating_sub(1) as u32, longest_run }
            })
            .collect();
        Self { runs, buffers }
    }
}

/// The distinct ends of one buffer's accesses.
#[derive(Default)]
struct Cuts {
    sorted: Vec<usize>,
}

impl Cuts {
    fn collect<'a>(&mut self, accesses: impl Iterator<Item = &'a Access>) {
        // Neighbouring tasks repeat each other's ends; dropping recent repeats shortens the sort.
        let mut recent = [usize::MAX; 256];
        self.sorted.clear();
        for cut in accesses.flat_map(|access| [access.start, access.end]) {
            let seen = &mut recent[cut.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56];
            if std::mem::replace(seen, cut) != cut {
                self.sorted.push(cut);
            }
        }
        self.sorted.sort_unstable();
        self.sorted.dedup();
    }

    /// Gallops from `near`, because consecutive accesses tend to lie close together.
    #[inline]
    fn position(&self, cut: usize, near: usize) -> usize {
        let sorted = &self.sorted;
        let (mut low, mut high, mut stride) = (near, near, 1);
        while sorted[low] > cut {
            high = low;
            low = low.saturating_sub(stride);
            stride *= 2;
        }
        while sorted[high] < cut {
            low = high;
            high = (high + stride).min(sorted.len() - 1);
            stride *= 2;
        }
        low + sorted[low..high].partition_point(|&other| other < cut)
    }
}
