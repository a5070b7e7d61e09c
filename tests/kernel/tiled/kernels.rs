//! Stencils in the forms that people write. They work on integers, in which any stale or misplaced value shows.

use kernweave::prelude::*;

#[helper]
pub fn mix(a: u32, b: u32) -> u32 {
    (a ^ (a >> 7)).wrapping_mul(2_654_435_761).wrapping_add(b)
}

/// It is launched over the interior.
#[kernel]
pub fn five_point(at: Thread, u: &View<u32>, next: &mut View<u32>) {
    let (i, j) = (at.y() + 1, at.x() + 1);
    if i + 1 < u.rows() && j + 1 < u.columns() {
        next[[i, j]] = mix(
            mix(mix(u[[i - 1, j]], u[[i + 1, j]]), u[[i, j - 1]]),
            u[[i, j + 1]] + 3 * u[[i, j]],
        );
    }
}

#[kernel]
pub fn lopsided(
    at: Thread,
    rows: usize,
    columns: usize,
    down: i32,
    right: i32,
    u: &[u32],
    sum: &mut [u32],
) {
    let (i, j) = (at.y() as i32 + down, at.x() as i32 + right);
    if at.y() < rows
        && at.x() < columns
        && i >= 0
        && j >= 0
        && i < rows as i32
        && j < columns as i32
    {
        let own = at.y() * columns + at.x();
        sum[own] = mix(sum[own], u[i as usize * columns + j as usize]);
    }
}

#[kernel]
pub fn clamped(at: Thread, radius: i32, u: &View<u32>, next: Out<View<u32>>) {
    if at.y() < u.rows() && at.x() < u.columns() {
        let near =
            |own: usize, by: i32, len: usize| (own as i32 + by).clamp(0, len as i32 - 1) as usize;
        let sum = (-radius..=radius).map(|down| near(at.y(), down, u.rows())).fold(0, |sum, i| {
            let row = u.row(i);
            [-1, 0, 1].iter().fold(sum, |sum, &right| mix(sum, row[near(at.x(), right, row.len())]))
        });
        next[[at.y(), at.x()]] = sum;
    }
}

#[helper]
fn reflect(i: i32, len: i32) -> usize {
    if i < 0 {
        return -i as usize;
    }
    (if i >= len { 2 * len - 2 - i } else { i }) as usize
}

#[kernel]
pub fn mirrored(at: Thread, u: &View<u32>, next: Out<View<u32>>) {
    let (i, j) = (at.y(), at.x());
    if i >= u.rows() || j >= u.columns() {
        return;
    }
    next[[i, j]] = mix(
        u[[reflect(i as i32 - 2, u.rows() as i32), j]],
        u[[i, reflect(j as i32 + 3, u.columns() as i32)]],
    );
}

/// It has a flat launch.
#[kernel]
pub fn periodic(at: Thread, columns: usize, u: &[u32], next: Out<u32>) {
    let (k, rows) = (at.index(), u.len() / columns);
    if k < u.len() {
        let (i, j) = (k / columns, k % columns);
        let left = if j == 0 { columns - 1 } else { j - 1 };
        next[k] = mix(
            mix(u[(i + 1) % rows * columns + j], u[i * columns + left]),
            u[(i + rows - 1) % rows * columns + (j + 1) % columns],
        );
    }
}

#[kernel]
pub fn push(at: Thread, u: &View<u32>, next: &mut View<u32>) {
    if at.y() < u.rows() && at.x() < u.columns() {
        next[[
            (at.y() + 1) % u.rows(),
            (at.x() as i32 - 1).rem_euclid(u.columns() as i32) as usize,
        ]] = mix(u[[at.y(), at.x()]], 1);
    }
}

#[kernel]
pub fn red_black(at: Thread, colour: usize, u: &mut View<u32>) {
    let (i, j) = (at.y(), at.x());
    if i > 0 && j > 0 && i < u.rows() - 1 && j < u.columns() - 1 && (i + j) % 2 == colour {
        u[[i, j]] = mix(u[[i - 1, j]] + u[[i, j + 1]], u[[i + 1, j]] ^ u[[i, j - 1]]);
    }
}

#[kernel]
pub fn ghost_rows(at: Thread, is_periodic: bool, u: &mut View<u32>) {
    let (j, last) = (at.x(), u.rows() - 1);
    if j < u.columns() {
        u[[0, j]] = u[[if is_periodic { last - 1 } else { 1 }, j]];
        u[[last, j]] = u[[if is_periodic { 1 } else { last - 1 }, j]] + 1;
    }
}

#[kernel]
pub fn ghost_columns(at: Thread, columns: usize, u: &mut [u32]) {
    let first = at.index() * columns;
    if first < u.len() {
        u[first] = u[first + 2];
        u[first + columns - 1] ^= u[first + columns - 2];
    }
}

#[kernel(block = 1)]
pub fn source(_: Thread, place: usize, value: u32, u: &mut [u32]) {
    u[place] += value;
}

#[kernel(block = 1)]
pub fn probe(_: Thread, place: usize, step: usize, u: &[u32], record: &mut [u32]) {
    record[step] = u[place];
}

#[kernel]
pub fn blend(at: Thread, factor: u32, x: &[u32], y: &mut [u32]) {
    let i = at.index();
    if i < y.len() && x[i] % 3 != 0 {
        y[i] = mix(y[i], factor * x[i]);
    }
}

/// It fails where a kind is not in the table.
#[kernel]
pub fn weigh(at: Thread, kinds: &[u32], table: &[u32], u: &mut [u32]) {
    let i = at.index();
    if i < u.len() {
        u[i] = mix(u[i], table[kinds[i] as usize]);
    }
}

/// Its check would fail on a stale value.
#[kernel]
pub fn compare(at: Thread, a: &[u32], b: &[u32], y: &mut [u32]) {
    let i = at.index();
    if i < y.len() {
        y[i + (a[i] - b[i]) as usize] += 1;
    }
}

#[kernel]
pub fn count_odd(at: Thread, u: &View<u32>, count: &mut [u32]) {
    let (i, j) = (at.y(), at.x());
    if i + 1 < u.rows() && j < u.columns() {
        count.atomic_add(j % 4, (u[[i, j]] ^ u[[i + 1, j]]) & 1);
    }
}

#[kernel]
pub fn restrict(at: Thread, fine: &View<u32>, coarse: Out<View<u32>>) {
    let (i, j) = (at.y(), at.x());
    if i < coarse.rows() && j < coarse.columns() {
        coarse[[i, j]] = mix(
            fine[[2 * i, 2 * j]] + fine[[2 * i + 1, 2 * j + 1]],
            fine[[2 * i, 2 * j + 1]] ^ fine[[2 * i + 1, 2 * j]],
        );
    }
}

#[kernel]
pub fn prolong(at: Thread, coarse: &View<u32>, fine: &mut View<u32>) {
    let (i, j) = (at.y(), at.x());
    if i < coarse.rows() && j < coarse.columns() {
        for k in 0..4 {
            fine[[2 * i + k / 2, 2 * j + k % 2]] += coarse[[i, j]] >> k;
        }
    }
}

#[kernel]
pub fn total(at: Thread, u: &[u32], sum: Sum<u32>) {
    if at.index() < u.len() {
        sum.add(u[at.index()]);
    }
}

/// Its last row reads past the end.
#[kernel]
pub fn careless(at: Thread, u: &View<u32>, next: Out<View<u32>>) {
    if at.y() < u.rows() && at.x() < u.columns() {
        next[[at.y(), at.x()]] = u[[at.y() + 1, at.x()]];
    }
}

#[kernel]
pub fn three_point(at: Thread, u: &[u32], next: Out<u32>) {
    let i = at.index();
    if i < u.len() {
        next[i] = mix(u[i.saturating_sub(2)], u[(i + 1) % u.len()]);
    }
}

#[kernel]
pub fn seven_point(at: Thread, u: &View<u32, 3>, next: &mut View<u32, 3>) {
    let (k, i, j) = (at.z() + 1, at.y() + 1, at.x() + 1);
    if k + 1 < u.planes() && i + 1 < u.rows() && j + 1 < u.columns() {
        let across = mix(u[[k, i - 1, j]] + u[[k, i, j + 1]], u[[k, i + 1, j]] ^ u[[k, i, j - 1]]);
        next[[k, i, j]] = mix(across, u[[k - 1, i, j]] + 3 * u[[k + 1, i, j]]);
    }
}

const DIRECTIONS: [[i32; 2]; 3] = [[0, 0], [1, -1], [0, 1]];

/// The directions are planes if their `stride` is that of a whole grid, and components if it is one.
#[kernel]
pub fn stream(at: Thread, rows: usize, columns: usize, stride: usize, f: &[u32], next: Out<u32>) {
    let (i, j, cell) = (at.y(), at.x(), if stride == 1 { 3 } else { 1 });
    if i < rows && j < columns {
        for k in 0..3 {
            let [down, right] = DIRECTIONS[k];
            let from = (i as i32 + down).rem_euclid(rows as i32) as usize * columns
                + (j as i32 + right).rem_euclid(columns as i32) as usize;
            next[(i * columns + j) * cell + k * stride] =
                mix(f[from * cell + k * stride], f[(i * columns + j) * cell]);
        }
    }
}

#[kernel]
pub fn stream_arrays(at: Thread, f: &View<[u32; 3]>, next: &mut View<[u32; 3]>) {
    let (i, j) = (at.y(), at.x());
    if i + 1 < f.rows() && j < f.columns() {
        let below = f[[i + 1, j]];
        next[[i, j]][1] = mix(below[0], below[2]);
        next[[i, j]][(below[1] % 3) as usize] += f[[i, j.saturating_sub(1)]][1];
    }
}

#[kernel]
pub fn mark(at: Thread, u: &mut [u32], marks: Out<u32>) {
    let i = at.index();
    if i < marks.len() {
        u[i] = mix(u[i], 1);
        marks[i] = u[i];
    }
}

/// Its loops' bounds come from the thread's position, and one is cut off at the edges.
#[kernel]
pub fn window(at: Thread, u: &View<u32>, next: &mut View<u32>) {
    let (i, j) = (at.y(), at.x());
    if i < u.rows() && j > 0 && j + 1 < u.columns() {
        let mut sum = 0;
        for row in i.saturating_sub(2)..=(i + 1).min(u.rows() - 1) {
            for column in j - 1..j + 2 {
                sum = mix(sum, u[[row, column]]);
            }
        }
        next[[i, j]] = sum;
    }
}

#[kernel]
pub fn four_sides(
    at: Thread,
    above: &View<u32>,
    below: &View<u32>,
    left: &View<u32>,
    right: &View<u32>,
    next: Out<View<u32>>,
) {
    let (i, j) = (at.y(), at.x());
    if i < next.rows() && j < next.columns() {
        next[[i, j]] = mix(mix(above[[i, j]], below[[i, j]]), mix(left[[i, j]], right[[i, j]]));
    }
}

/// It is a stencil as NumPy has it, on shifted parts. None of those has the grid's corners.
pub fn shifted(u: &View<u32>, next: &mut View<u32>) {
    let [rows, columns] = u.shape().map(|it| it - 2);
    let part = |i: usize, j: usize| u.part((i..i + rows, j..j + columns));
    four_sides(
        &part(0, 1),
        &part(2, 1),
        &part(1, 0),
        &part(1, 2),
        &mut next.part_mut((1..=rows, 1..=columns)),
    )
    .over([columns, rows]);
}
