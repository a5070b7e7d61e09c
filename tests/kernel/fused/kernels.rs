//! Kernels with every kind of access that fusion has to tell apart. None has a race of its own.

use kernweave::prelude::*;

pub const BLOCK: usize = 32;

#[kernel]
pub fn affine(at: Thread, a: u32, x: &[u32], y: Out<u32>) {
    let i = at.index();
    if i < y.len() {
        y[i] = x[i].wrapping_mul(a).wrapping_add(i as u32);
    }
}

#[kernel]
pub fn accumulate(at: Thread, x: &[u32], y: &mut [u32]) {
    let i = at.index();
    if i >= y.len() {
        return;
    }
    y[i] = y[i].rotate_left(1) ^ x[i];
}

#[kernel]
pub fn shift(at: Thread, by: usize, x: &[u32], y: Out<u32>) {
    let i = at.index();
    if i < y.len() {
        y[i] = x[(i + by).min(x.len() - 1)];
    }
}

#[kernel]
pub fn reverse(at: Thread, x: &[u32], y: Out<u32>) {
    let i = at.index();
    if i < y.len() {
        y[y.len() - 1 - i] = x[i];
    }
}

#[kernel]
pub fn where_even(at: Thread, x: &[u32], y: &mut [u32]) {
    let i = at.index();
    if i < y.len() && x[i] & 1 == 0 {
        y[i] = x[i] / 2;
    }
}

#[kernel]
pub fn pairs(at: Thread, x: &[u32], y: &mut [u32]) {
    let i = at.index();
    if i < y.len() / 2 {
        let first = y[2 * i];
        y[2 * i] = y[2 * i + 1].wrapping_add(x[i]);
        y[2 * i + 1] = first;
    }
}

#[kernel]
pub fn thirds(at: Thread, x: &[u32], y: &mut [u32]) {
    let (i, n) = (at.index(), y.len() / 3);
    if i < n {
        for column in 0..3 {
            y[column * n + i] ^= x[i] >> column;
        }
    }
}

#[kernel]
pub fn gather(at: Thread, x: &[u32], y: &mut [u32]) {
    let i = at.index();
    if i < y.len() {
        y[i] = x[y[i] as usize % x.len()];
    }
}

#[kernel]
pub fn histogram(at: Thread, x: &[u32], y: &mut [u32]) {
    let i = at.index();
    if i < x.len() {
        y.atomic_add(x[i] as usize % y.len(), 1);
    }
}

#[kernel]
pub fn positions(at: Thread, y: &mut [u32]) {
    let i = at.index();
    if i < y.len() {
        y[i] ^= (at.local() * 7 + at.count() * 1009 + at.y()) as u32;
    }
}

#[kernel]
pub fn bias(at: Thread, width: usize, x: &[u32], y: &mut [u32]) {
    let i = at.index();
    if i < y.len() {
        y[i] = y[i].wrapping_add(x[i % width]);
    }
}

#[kernel]
pub fn row_sums(at: Thread, x: &View<u32>, y: Out<u32>) {
    let i = at.index();
    if i < y.len() {
        let mut sum = 0_u32;
        for k in 0..x.columns() {
            sum = sum.wrapping_add(x[[i, k]]);
        }
        y[i] = sum;
    }
}

#[kernel]
pub fn cells(at: Thread, transposes: bool, x: &View<u32>, y: &mut View<u32>) {
    let (i, j) = (at.y(), at.x());
    if i < y.rows() && j < y.columns() {
        y[[i, j]] ^= if transposes { x[[j % x.rows(), i % x.columns()]] } else { x[[i, j]] >> 1 };
    }
}

#[kernel]
pub fn interior(at: Thread, x: &View<u32>, y: &mut View<u32>) {
    let (i, j) = (at.y() + 1, at.x() + 1);
    if i + 1 < y.rows() && j + 1 < y.columns() {
        y[[i, j]] = x[[i - 1, j]].wrapping_add(x[[i, j + 1]]);
    }
}

/// All of its threads do the same.
#[kernel]
pub fn derive(_: Thread, x: &[u32], y: Out<u32>) {
    y[0] = x[0].wrapping_mul(3) | 1;
}

#[kernel]
pub fn bump(at: Thread, y: &mut [u32]) {
    if at.index() == 0 {
        y[0] = y[0].wrapping_add(2);
    }
}

#[kernel]
pub fn scale(at: Thread, x: &[u32], y: &mut [u32]) {
    let (i, factor) = (at.index(), x[0]);
    if i < y.len() {
        y[i] = y[i].wrapping_mul(factor | 1);
    }
}

#[kernel(block = BLOCK)]
pub fn block_sums(block: Block, x: &[u32], y: Out<u32>) {
    y[block.index()] = block.sum(|t| if t.index() < x.len() { x[t.index()] >> 8 } else { 0 });
}

#[kernel(block = BLOCK)]
pub fn mirror(block: Block, x: &[u32], y: Out<u32>) {
    let mut tile = block.shared([0; BLOCK]);
    let first = block.index() as u32;
    block.threads(|t| tile[t.local()] = if t.index() < x.len() { x[t.index()] } else { first });
    block.threads(|t| {
        if t.index() < y.len() {
            y[t.index()] = tile[BLOCK - 1 - t.local()];
        }
    });
}

#[kernel(block = BLOCK)]
pub fn across_lanes(block: Block, lane: usize, x: &[u32], y: Out<u32>) {
    let before = block.warp_exclusive_prefix_sum(|t| x.get(t.index()).unwrap_or(1));
    let most = block.warp_max(|t| before[t]);
    let chosen = block.warp_broadcast(lane, |t| before[t]);
    block.threads(|t| {
        if t.index() < y.len() {
            y[t.index()] = before[t] ^ most[t].wrapping_add(chosen[t]);
        }
    });
}

#[kernel(block = [8, 4])]
pub fn tile_sum(block: Block, x: &[u32], y: Out<u32>) {
    y[0] = block.sum(|t| if t.local() < x.len() { x[t.local()] >> 8 } else { 0 });
}

/// The block's own code reads the factor.
#[kernel(block = BLOCK)]
pub fn block_scale(block: Block, x: &[u32], y: &mut [u32]) {
    let factor = x[0] | 1;
    block.threads(|t| {
        if t.index() < y.len() {
            y[t.index()] = y[t.index()].wrapping_mul(factor);
        }
    });
}

/// No register can stand for what it writes.
#[kernel]
pub fn each_row(at: Thread, x: &View<u32>, y: Out<View<u32>>) {
    let i = at.index();
    if i < y.rows() {
        for k in 0..y.columns() {
            y[[i, k]] = x[[i, k]] + 1;
        }
    }
}

#[kernel]
pub fn total(at: Thread, x: &[u32], y: Sum<u32>) {
    if at.index() < x.len() {
        y.add(x[at.index()]);
    }
}

/// It fails at element `bad`, if there is one.
#[kernel]
pub fn fragile(at: Thread, bad: u32, y: &mut [u32]) {
    let i = at.index();
    if i < y.len() {
        y[i] /= (i as u32 ^ bad).min(1);
    }
}

#[derive(Clone, Copy, KernelType)]
pub enum Mixing {
    Add,
    Rotate,
}

#[derive(Clone, Copy, KernelType)]
pub struct Recipe {
    pub mixing: Mixing,
    pub factor: u32,
    pub reach: Option<usize>,
}

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub struct Halves {
    low: u16,
    high: i16,
    whole: f32,
}

#[helper]
impl Halves {
    fn turn(&mut self, by: u32) -> u32 {
        (self.low, self.high) = (self.high.cast_unsigned(), (self.low ^ by as u16).cast_signed());
        self.whole as u32
    }
}

#[kernel]
pub fn split(at: Thread, recipe: Recipe, x: &[u32], y: Out<Halves>) {
    let Some(value) = x.get(at.index()) else { return };
    let near = |reach| x[at.index()..].iter().take(reach).fold(0, |all, it| all ^ it);
    let value = match recipe {
        Recipe { reach: Some(reach @ 1..), .. } => near(reach),
        Recipe { mixing: Mixing::Add, factor, .. } => value + factor,
        Recipe { factor, .. } => value.rotate_left(factor),
    };
    y[at.index()] = Halves { low: value as u16, high: (value >> 16) as i16, whole: value as f32 };
}

#[kernel]
pub fn join<const N: usize>(at: Thread, x: &mut [Halves], y: &mut [u32]) {
    if let Some(old) = y.get(at.index()) {
        let own = &mut x[at.index()];
        let turns = (0..N as u32).map(|k| own.turn(old >> k)).sum::<u32>();
        y[at.index()] = turns.checked_add(own.low.into()).unwrap_or(own.high as u32);
    }
}

#[kernel]
pub fn claim(at: Thread, x: &[u32], y: &mut [u32]) {
    if let Some(value) = x.get(at.index()) {
        y.atomic_exchange(at.index(), value);
        y.atomic_compare_exchange(at.index(), value & !1, 5);
        y.atomic_xor(at.index(), 9);
    }
}
