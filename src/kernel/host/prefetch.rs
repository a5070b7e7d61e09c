//! Fetches what the next block is likely to read, while this one reduces.
//!
//! A reduction's threads usually take elements a block's width apart, which suits a GPU and hides the
//! stream from a CPU's own prefetcher. The guess is that block k reads the k-th share of each slice.

const CACHE_LINE: usize = 64;
/// A smaller slice is likely to be in the cache already.
const FEWEST_BYTES: usize = 1 << 20;
/// Bounds what a wrong guess costs, and what a right one evicts.
const LARGEST_SHARE: usize = 32 << 10;

/// The addresses of a slice that a kernel only reads. They are hints, and are never read through.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stream {
    start: usize,
    len: usize,
}

#[inline(always)]
pub fn stream<T>(slice: &[T]) -> Stream {
    Stream { start: slice.as_ptr().addr(), len: size_of_val(slice) }
}

impl Stream {
    /// Each block's share of the first few `streams` that are worth fetching, by the block's index.
    pub(super) fn shares<const N: usize>(
        streams: &[Self],
        blocks: usize,
    ) -> impl Fn(usize) -> [Self; N] {
        let mut shares = (streams.iter().filter(|stream| stream.len >= FEWEST_BYTES))
            .map(|stream| Self { len: stream.len.div_ceil(blocks), ..*stream })
            .filter(|share| share.len <= LARGEST_SHARE);
        let first: [Self; N] = std::array::from_fn(|_| shares.next().unwrap_or_default());
        move |block| first.map(|Self { start, len }| Self { start: start + block * len, len })
    }

    /// A part at a time, because a burst of prefetches stalls the processor.
    #[inline(always)]
    pub(super) fn prefetch_part(self, part: usize, parts: usize) {
        let lines = self.len.div_ceil(CACHE_LINE * parts);
        for line in part * lines..(part + 1) * lines {
            prefetch(self.start + line * CACHE_LINE);
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn prefetch(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has SSE, and a prefetch of any address is harmless.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address)) };
}

/// Stable Rust has no way to ask other processors.
#[cfg(not(target_arch = "x86_64"))]
fn prefetch(_: usize) {}
