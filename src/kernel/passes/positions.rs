//! Computes positions in the launch from the hardware's coordinates.

use rustc_hash::FxHashMap;

use crate::__kernel::ir::{
    Binary, Builder, Coordinate, Function, Id, Op, Position, Primitive, Statement, USIZE,
};

/// The hardware's grid has x and `swapped_axis` in each other's places.
pub(super) fn run(function: &mut Function, swapped_axis: usize) {
    function.grid.iter_mut().for_each(|grid| grid.swap(0, swapped_axis));
    let (mut block, mut replacements) = (Vec::new(), FxHashMap::default());
    for leaf in Vec::from_iter(function.leaves()) {
        if let Op::Position(position) = function[leaf].op {
            let value = compute(&mut function.build(&mut block), position, swapped_axis);
            function[value].name = function[leaf].name;
            replacements.insert(leaf, value);
        }
    }
    function.substitute(&replacements);
    function.body.splice(..0, block);
}

fn compute(build: &mut Builder<'_>, position: Position, swapped_axis: usize) -> Id {
    let mut grid_axes = [0, 1, 2];
    grid_axes.swap(0, swapped_axis);
    let mut along = |coordinate, axes: [usize; 3]| {
        axes.map(|axis| {
            let leaf = build.function.leaf(Op::Coordinate(coordinate, axis), Primitive::U32.into());
            build.cast(leaf, Primitive::Usize)
        })
    };
    let [local, size] =
        [Coordinate::ThreadInBlock, Coordinate::ThreadsInBlock].map(|it| along(it, [0, 1, 2]));
    let [block, blocks] =
        [Coordinate::BlockInGrid, Coordinate::BlocksInGrid].map(|it| along(it, grid_axes));
    let thread = [0, 1, 2].map(|axis| multiply_add(build, block[axis], size[axis], local[axis]));
    let threads = [0, 1, 2].map(|axis| build.binary(blocks[axis], Binary::Multiply, size[axis]));
    // Most launches have one dimension, and the other two would take some thirty instructions.
    if position == Position::ThreadInGrid(None) && build.function.block.is_none() {
        let index = build.declare("index", &USIZE, Some(thread[0]));
        let across =
            [size[1], size[2], blocks[1], blocks[2]].map(|it| build.cast(it, Primitive::U32));
        let across =
            across[1..].iter().fold(across[0], |all, &it| build.binary(all, Binary::Or, it));
        let (is_wide, mut then) = (build.with_constant(across, Binary::NotEqual, 1), Vec::new());
        let within = &mut build.function.build(&mut then);
        let flat = flatten(within, thread, threads);
        within.store(index, flat);
        build.push(Statement::when(is_wide, then));
        return build.load(index);
    }
    of_levels(build, position, [[thread, threads], [local, size], [block, blocks]])
}

/// Each level is a place and the counts around it: of a thread in the grid, of one in its block, and of a block.
pub(super) fn of_levels(
    build: &mut Builder<'_>,
    position: Position,
    [in_grid, in_block, of_block]: [[[Id; 3]; 2]; 3],
) -> Id {
    let [place, counts] = match position {
        Position::ThreadInGrid(_) | Position::ThreadsInGrid => in_grid,
        Position::ThreadInBlock(_) | Position::ThreadsInBlock => in_block,
        Position::BlockInGrid(_) | Position::BlocksInGrid => of_block,
    };
    match position {
        Position::ThreadInGrid(axis)
        | Position::ThreadInBlock(axis)
        | Position::BlockInGrid(axis) => {
            axis.map_or_else(|| flatten(build, place, counts), |axis| place[axis])
        }
        _ => {
            let area = build.binary(counts[0], Binary::Multiply, counts[1]);
            build.binary(area, Binary::Multiply, counts[2])
        }
    }
}

pub(super) fn flatten(
    build: &mut Builder<'_>,
    [x, y, z]: [Id; 3],
    [width, height, _]: [Id; 3],
) -> Id {
    let row = multiply_add(build, z, height, y);
    multiply_add(build, row, width, x)
}

pub(super) fn multiply_add(build: &mut Builder<'_>, a: Id, b: Id, c: Id) -> Id {
    let product = build.binary(a, Binary::Multiply, b);
    build.binary(product, Binary::Add, c)
}
