//! Prefix sums. Each block adds up a tile, those totals get prefix sums of their own, and each block then goes through its
//! tile from there.

use crate::{Block, Error, Number, Slice, kernel, scratch};

/// A block has so many teams of so many threads.
const TEAM: usize = 16;
const THREADS: usize = TEAM * TEAM;
/// Each thread takes so many neighbouring elements. An odd number keeps a warp's in different banks of shared memory.
const RUN: usize = 7;
const TILE: usize = THREADS * RUN;

/// Records tasks that set `to[i]` to the sum of `from[..=i]`. The two must have one length.
///
/// ```
/// use kernweave::{Device, prefix_sum};
///
/// let device = Device::host()?;
/// let (counts, mut ends) = (device.upload(&[2, 0, 3])?, device.zeros(3)?);
/// device.compile(|| prefix_sum(&counts, &mut ends))?.run()?;
/// assert_eq!(ends.to_vec()?, [2, 2, 5]);
/// # Ok::<(), kernweave::Error>(())
/// ```
///
/// Integers wrap. Floats are added in an order that follows from the length alone, so all devices give the same bits.
/// That order is not a serial loop's, so by rounding a sum of positive floats can be less than the one before it.
#[track_caller]
pub fn prefix_sum<T: Number>(from: &Slice<T>, to: &mut Slice<T>) {
    record(true, from, to);
}

/// Works like [`prefix_sum`], with the sum of `from[..i]`.
#[track_caller]
pub fn exclusive_prefix_sum<T: Number>(from: &Slice<T>, to: &mut Slice<T>) {
    record(false, from, to);
}

#[track_caller]
fn record<T: Number>(is_inclusive: bool, from: &Slice<T>, to: &mut Slice<T>) {
    if from.len() != to.len() {
        let problem = format!(
            "{} elements have as many sums, but there is room for {}",
            from.len(),
            to.len()
        );
        let launch = prefix_sums(is_inclusive, from, from, to);
        return launch.fail(|task| Error::InvalidArguments { task, problem });
    }
    let tiles = from.len().div_ceil(TILE);
    let mut starts = scratch(if tiles > 1 { tiles } else { 0 }).named("tile starts");
    if tiles > 1 {
        let mut totals = scratch(tiles).named("tile totals");
        add_tiles(from, &mut totals).grid(tiles);
        record(false, &totals, &mut starts);
    }
    prefix_sums(is_inclusive, from, &starts, to).grid(tiles);
}

#[kernel(block = THREADS)]
fn add_tiles<T: Number>(block: Block, from: &[T], totals: Out<T>) {
    let first = block.index() * TILE;
    totals[block.index()] = block.sum(|t| {
        (0..RUN)
            .map(|k| first + k * THREADS + t.local())
            .filter(|&i| i < from.len())
            .map(|i| from[i])
            .sum::<T>()
    });
}

/// A single tile has no start.
#[kernel(block = THREADS)]
fn prefix_sums<T: Number>(block: Block, is_inclusive: bool, from: &[T], starts: &[T], to: Out<T>) {
    let first = block.index() * TILE;
    let mut tile = block.shared([T::ZERO; TILE]);
    let mut runs = block.shared([T::ZERO; THREADS]);
    let mut teams = block.shared([T::ZERO; TEAM]);
    block.threads(|t| {
        for k in (0..RUN).map(|k| k * THREADS + t.local()).filter(|&k| first + k < from.len()) {
            tile[k] = from[first + k];
        }
    });
    block.threads(|t| runs[t.local()] = tile[t.local() * RUN..][..RUN].iter().sum::<T>());
    block.threads(|t| {
        if t.local() < TEAM {
            let mut sum = T::ZERO;
            for k in (0..TEAM).map(|k| t.local() * TEAM + k) {
                (runs[k], sum) = (sum, sum + runs[k]);
            }
            teams[t.local()] = sum;
        }
    });
    block.threads(|t| {
        if t.local() == 0 {
            let mut sum = starts.get(block.index()).unwrap_or(T::ZERO);
            for team in 0..TEAM {
                (teams[team], sum) = (sum, sum + teams[team]);
            }
        }
    });
    block.threads(|t| {
        let mut sum = teams[t.local() / TEAM] + runs[t.local()];
        for k in (0..RUN).map(|k| t.local() * RUN + k) {
            let next = sum + tile[k];
            (tile[k], sum) = (if is_inclusive { next } else { sum }, next);
        }
    });
    block.threads(|t| {
        for k in (0..RUN).map(|k| k * THREADS + t.local()).filter(|&k| first + k < to.len()) {
            to[first + k] = tile[k];
        }
    });
}
