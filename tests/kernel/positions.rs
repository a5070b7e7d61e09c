//! Where threads and blocks are, in one to three dimensions.

use kernweave::Result;
use kernweave::prelude::*;

use crate::harness::{assert_same, run_once};

on_every_back_end!(
    threads_know_their_place_in_any_launch,
    a_size_is_rounded_up_to_whole_blocks,
    longer_rows_keep_the_threads_of_the_default_block,
    blocks_know_their_place,
    a_large_launch_runs_each_thread_once,
    any_one_axis_may_have_more_than_65_535_blocks,
);
compiles_under_nvrtc!(
    locate_threads,
    locate_blocks,
    locate_tall_blocks,
    count_visits,
    locate_in_grid
);

const BLOCK: [usize; 3] = [3, 5, 2];

/// Every point below `size`, with x the fastest.
fn points([width, height, depth]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

fn flatten([x, y, z]: [usize; 3], [width, height, _]: [usize; 3]) -> usize {
    x + width * (y + height * z)
}

fn along_each(axis: impl FnMut(usize) -> usize) -> [usize; 3] {
    std::array::from_fn(axis)
}

/// What each thread of a launch should see, in the order of their indices.
fn thread_places(grid: [usize; 3], block: [usize; 3]) -> Vec<[usize; 8]> {
    let size = along_each(|axis| grid[axis] * block[axis]);
    let place = |point: [usize; 3]| {
        let local = along_each(|axis| point[axis] % block[axis]);
        let ([x, y, z], [local_x, local_y, local_z]) = (point, local);
        [size.iter().product(), x, y, z, flatten(local, block), local_x, local_y, local_z]
    };
    points(size).map(place).collect()
}

#[kernel]
fn locate_threads(t: Thread, places: Out<[usize; 8]>) {
    places[t.index()] =
        [t.count(), t.x(), t.y(), t.z(), t.local(), t.local_x(), t.local_y(), t.local_z()];
}

fn threads_know_their_place_in_any_launch(device: &Device) -> Result<()> {
    for grid in [[1, 1, 1], [5, 1, 1], [1, 3, 1], [2, 3, 4]] {
        for block in [[1, 1, 1], [33, 1, 1], [4, 7, 1], [1, 1, 6], BLOCK] {
            let expected = thread_places(grid, block);
            let mut places = device.zeros(expected.len())?;
            run_once(device, || locate_threads(&mut places).block(block).grid(grid))?;
            assert_same(&format!("{grid:?} blocks of {block:?}"), &places.to_vec()?, &expected);
        }
    }
    Ok(())
}

fn a_size_is_rounded_up_to_whole_blocks(device: &Device) -> Result<()> {
    let expected = [
        thread_places([2, 1, 1], [256, 1, 1]),
        thread_places([2, 3, 1], [16, 16, 1]),
        thread_places([1, 2, 2], [8, 8, 4]),
    ];
    let mut line = device.zeros(expected[0].len())?;
    let mut plane = device.zeros(expected[1].len())?;
    let mut volume = device.zeros(expected[2].len())?;
    run_once(device, || {
        locate_threads(&mut line).over(257);
        locate_threads(&mut plane).over([17, 48]);
        locate_threads(&mut volume).over([1, 9, 5]);
    })?;
    assert_same("1-D", &line.to_vec()?, &expected[0]);
    assert_same("2-D", &plane.to_vec()?, &expected[1]);
    assert_same("3-D", &volume.to_vec()?, &expected[2]);
    Ok(())
}

#[kernel(block = [BLOCK[0], BLOCK[1], BLOCK[2]])]
fn locate_blocks(b: Block, blocks: Out<[usize; 5]>, threads: Out<[usize; 8]>, owners: Out<usize>) {
    blocks[b.index()] = [b.count(), b.x(), b.y(), b.z(), b.size()];
    b.threads(|t| {
        threads[t.index()] =
            [t.count(), t.x(), t.y(), t.z(), t.local(), t.local_x(), t.local_y(), t.local_z()];
        owners[t.index()] = b.index();
    });
}

fn blocks_know_their_place(device: &Device) -> Result<()> {
    for grid in [[1, 1, 1], [7, 1, 1], [2, 3, 1], [4, 2, 3]] {
        let (count, places) = (grid.iter().product(), thread_places(grid, BLOCK));
        let (mut blocks, mut threads) = (device.zeros(count)?, device.zeros(places.len())?);
        let mut owners = device.zeros(places.len())?;
        run_once(device, || locate_blocks(&mut blocks, &mut threads, &mut owners).grid(grid))?;

        let of_blocks = points(grid).map(|[x, y, z]| [count, x, y, z, BLOCK.iter().product()]);
        let owner = |place: &[usize; 8]| flatten(along_each(|i| place[1 + i] / BLOCK[i]), grid);
        assert_same(&format!("blocks of {grid:?}"), &blocks.to_vec()?, &Vec::from_iter(of_blocks));
        assert_same(&format!("threads of {grid:?}"), &threads.to_vec()?, &places);
        let expected = Vec::from_iter(places.iter().map(owner));
        assert_same(&format!("owners in {grid:?}"), &owners.to_vec()?, &expected);
    }
    Ok(())
}

#[kernel(block = [1, 2, 1])]
fn locate_tall_blocks(b: Block, blocks: Out<[usize; 4]>) {
    blocks[b.index()] = [b.count(), b.x(), b.y(), b.z()];
}

fn any_one_axis_may_have_more_than_65_535_blocks(device: &Device) -> Result<()> {
    for (grid, block) in [([2, 65_536, 1], [1, 2, 1]), ([1, 2, 65_537], [2, 1, 1])] {
        let (count, expected) = (grid.iter().product(), thread_places(grid, block));
        let (mut places, mut blocks) = (device.zeros(expected.len())?, device.zeros(count)?);
        run_once(device, || {
            locate_threads(&mut places).block(block).grid(grid);
            locate_tall_blocks(&mut blocks).grid(grid);
        })?;
        assert_same(&format!("threads of {grid:?}"), &places.to_vec()?, &expected);
        let expected = Vec::from_iter(points(grid).map(|[x, y, z]| [count, x, y, z]));
        assert_same(&format!("blocks of {grid:?}"), &blocks.to_vec()?, &expected);
    }
    Ok(())
}

#[kernel(block = 96)]
fn count_visits(at: Thread, own: &mut [u32], strided: &mut [u32]) {
    for i in (at.index()..strided.len()).step_by(at.count()) {
        strided[i] += i as u32;
    }
    let i = at.index();
    if i >= own.len() {
        return;
    }
    own[i] += i as u32;
}

/// Large enough for the host to share it out, with slices shorter and longer than the launch.
fn a_large_launch_runs_each_thread_once(device: &Device) -> Result<()> {
    const THREADS: usize = 96 * 3001;
    for len in [0, 1, THREADS / 2, THREADS - 1, THREADS, THREADS * 2 + 5] {
        let (mut own, mut strided) = (device.upload(&vec![1; len])?, device.upload(&vec![1; len])?);
        run_once(device, || count_visits(&mut own, &mut strided).over(THREADS))?;
        let up_to = |end| Vec::from_iter((0..len).map(|i| if i < end { i as u32 + 1 } else { 1 }));
        assert_same(&format!("own elements of {len}"), &own.to_vec()?, &up_to(THREADS));
        assert_same(&format!("strided elements of {len}"), &strided.to_vec()?, &up_to(len));
    }
    Ok(())
}

#[kernel]
fn locate_in_grid(t: Thread, places: Out<[usize; 4]>) {
    places[t.index()] = [t.x(), t.y(), t.z(), t.count()];
}

fn longer_rows_keep_the_threads_of_the_default_block(device: &Device) -> Result<()> {
    for width in [8_usize, 13, 24, 30, 48, 64] {
        let size = [width.next_multiple_of(8), 16, 4];
        let count = size.iter().product();
        let mut places = device.zeros(count)?;
        run_once(device, || locate_in_grid(&mut places).over([width, 9, 3]))?;
        let expected = Vec::from_iter(points(size).map(|[x, y, z]| [x, y, z, count]));
        assert_same("places", &places.to_vec()?, &expected);
    }
    Ok(())
}
