//! Fetches what the next block is likely to read.
//!
//! A block's threads usually take elements a block's width apart, which suits a GPU and hides the
//! stream from a CPU's own prefetcher. The guess is that block k reads the k-th share of each slice.

const CACHE_LINE: usize = 64;
/// A smaller slice is likely to be in the cache already.
const FEWEST_BYTES: usize = 1 << 20;
/// Bounds what a wrong guess costs, and what a right one evicts.
const LARGEST_SHARE: usize = 16 << 10;

/// The bytes of a slice that a kernel only reads.
#[derive(Clone, Copy)]
pub struct Stream<'a>(&'a [u8]);

#[inline(always)]
pub fn stream<T: bytemuck::Pod>(slice: &[T]) -> Stream<'_> {
    Stream(bytemuck::cast_slice(slice))
}

impl Stream<'_> {
    #[inline]
    pub(super) fn prefetch_share(self, block: usize, blocks: usize) {
        if self.0.len() < FEWEST_BYTES {
            return;
        }
        let share = self.0.len().div_ceil(blocks);
        if share <= LARGEST_SHARE {
            let rest = self.0.get(block * share..).unwrap_or_default();
            let lines = rest[..share.min(rest.len())].iter().step_by(CACHE_LINE);
            // Real loads: a burst of prefetch instructions measured slower, and is not portable.
            std::hint::black_box(lines.fold(0, |seen, byte| seen | byte));
        }
    }
}
