//! The coordinates of a block's window, and of the cells in a thread's strip.

use std::ops::Range;

use crate::__kernel::ir::{Binary, Builder, Id, Loop, Op, Position, Primitive, Statement, USIZE};
use crate::__kernel::passes::concatenate::{for_each_thread, stage};
use crate::graph::Cells;
use crate::graph::tiling::{Form, Tiling};

/// All coordinates are `i32`s.
pub(super) struct Window<'a> {
    pub tiling: &'a Tiling,
    origin: [Id; 3],
    /// The cells of the window are known to lie within these, once they have been wrapped.
    pub bounds: Cells,
    pub is_interior: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Cell {
    /// This is its place in the strip.
    pub row: Id,
    pub in_window: [Id; 3],
    pub in_grid: [Id; 3],
}

pub(super) fn number(build: &mut Builder<'_>, value: i64) -> Id {
    build.function.integer(Primitive::I32, value.into())
}

/// The planner's limits keep it from overflowing, and knowing that lets the C compiler fold it into an address.
pub(super) fn exact(build: &mut Builder<'_>, left: Id, operator: Binary, right: i64) -> Id {
    let right = number(build, right);
    build.like(Op::Exact(operator), &[left, right])
}

/// Gives the comparisons by which a value that lies within the `bounds` is also in the `range`.
pub(super) fn limits(
    build: &mut Builder<'_>,
    value: Id,
    range: &Range<i64>,
    bounds: &Range<i64>,
) -> Vec<Id> {
    let [start, end] = [range.start, range.end].map(|it| number(build, it));
    let low = (range.start > bounds.start).then(|| build.binary(start, Binary::LessOrEqual, value));
    let high = (range.end < bounds.end).then(|| build.binary(value, Binary::Less, end));
    low.into_iter().chain(high).collect()
}

/// Gives the value of a `form` as a `usize`.
pub(super) fn evaluate(build: &mut Builder<'_>, form: &Form, place: [Id; 3]) -> Id {
    let start = build.function.integer(Primitive::Usize, form.start.into());
    place.into_iter().zip(form.factors).filter(|it| it.1 != 0).fold(
        start,
        |sum, (coordinate, factor)| {
            let coordinate = build.cast(coordinate, Primitive::Usize);
            let term = build.with_constant(coordinate, Binary::Multiply, factor.into());
            build.binary(term, Binary::Add, sum)
        },
    )
}

pub(super) const ANYWHERE: Range<i64> = -1 << 40..1 << 40;

impl<'a> Window<'a> {
    pub fn new(build: &mut Builder<'_>, tiling: &'a Tiling) -> Self {
        let origin = [0, 1, 2].map(|axis| {
            let block = build.function.leaf(Op::Position(Position::BlockInGrid(Some(axis))), USIZE);
            let block = build.cast(block, Primitive::I32);
            let tile = exact(build, block, Binary::Multiply, tiling.tile()[axis]);
            let origin = exact(build, tile, Binary::Subtract, tiling.halo[axis][0]);
            build.function[origin].name = Some(["left", "top", "front"][axis]);
            origin
        });
        let grid = &tiling.grid;
        let bounds = Cells::by_axis(|it| {
            if it < grid.axes && !grid.is_periodic[it] { ANYWHERE } else { 0..grid.size[it] }
        });
        Self { tiling, origin, bounds, is_interior: false }
    }

    /// Gives whether it lies within the `interior`, and what it is then.
    pub fn within(&self, build: &mut Builder<'_>, interior: &Cells) -> (Id, Self) {
        let sides = (0..self.tiling.grid.axes).flat_map(|axis| {
            let Range { start, end } = interior.0[axis];
            limits(
                build,
                self.origin[axis],
                &(start..end - self.tiling.window()[axis] + 1),
                &ANYWHERE,
            )
        });
        let sides = Vec::from_iter(sides);
        (build.all(sides), Self { bounds: interior.clone(), is_interior: true, ..*self })
    }

    pub fn strip_axis(&self) -> usize {
        self.tiling.grid.axes - 1
    }

    fn wraps(&self, axis: usize) -> bool {
        self.tiling.grid.is_periodic[axis] && !self.is_interior
    }

    fn unwrapped(&self, build: &mut Builder<'_>, axis: usize, in_window: Id) -> Id {
        build.like(Op::Exact(Binary::Add), &[self.origin[axis], in_window])
    }

    fn in_grid(&self, build: &mut Builder<'_>, axis: usize, in_window: Id) -> Id {
        let (place, size) = (self.unwrapped(build, axis, in_window), self.tiling.grid.size[axis]);
        if !self.wraps(axis) {
            return place;
        }
        let natural =
            exact(build, place, Binary::Add, (self.tiling.halo[axis][0] / size + 1) * size);
        build.with_constant(natural, Binary::Remainder, size.into())
    }

    /// Gives whether a cell is the block's own, and not in its halo.
    pub fn is_in_tile(&self, build: &mut Builder<'_>, cell: &Cell) -> Id {
        let (tiling, mut sides) = (self.tiling, Vec::new());
        for axis in 0..tiling.grid.axes {
            let first = tiling.halo[axis][0];
            sides.extend(limits(
                build,
                cell.in_window[axis],
                &(first..first + tiling.tile()[axis]),
                &(0..tiling.window()[axis]),
            ));
            if self.wraps(axis) {
                let place = self.unwrapped(build, axis, cell.in_window[axis]);
                sides.extend(limits(build, place, &(0..tiling.grid.size[axis]), &(0..i64::MAX)));
            }
        }
        build.all(sides)
    }

    pub fn is_among(&self, build: &mut Builder<'_>, cell: &Cell, cells: &Cells) -> Id {
        if !cells.meets(&self.bounds) {
            return build.function.boolean(false);
        }
        let sides = Vec::from_iter(
            (0..3).flat_map(|it| limits(build, cell.in_grid[it], &cells.0[it], &self.bounds.0[it])),
        );
        build.all(sides)
    }

    /// Appends a part in which each thread does what `write` appends for those of the `cells` that are in its strip.
    pub fn for_each_cell(
        &self,
        build: &mut Builder<'_>,
        cells: &Cells,
        write: impl FnOnce(&mut Builder<'_>, &Cell),
    ) {
        let (shape, last) = (&self.tiling.shape, self.strip_axis());
        for_each_thread(build, |build| {
            let own = stage::own_number(build);
            let mut in_window = stage::count_out(build, own, shape.threads.map(|it| it as usize))
                .map(|it| build.cast(it, Primitive::I32));
            in_window[last] = exact(build, in_window[last], Binary::Multiply, shape.strip);
            let mut in_grid = [0, 1, 2].map(|axis| self.in_grid(build, axis, in_window[axis]));
            let mut sides = Vec::from_iter(
                (0..last)
                    .flat_map(|it| limits(build, in_grid[it], &cells.0[it], &self.bounds.0[it])),
            );
            // Most strips miss a line, and one test tells them so.
            if shape.strip > 1 && cells.size()[last] < shape.strip && !self.wraps(last) {
                let Range { start, end } = cells.0[last];
                sides.extend(limits(
                    build,
                    in_grid[last],
                    &(start + 1 - shape.strip..end),
                    &ANYWHERE,
                ));
            }
            let takes_part = build.all(sides);
            build.when(takes_part, |build| {
                let bounds = [
                    number(build, 0),
                    number(build, shape.strip),
                    build.function.integer(Primitive::Usize, 1),
                ];
                let counter = (shape.strip > 1).then(|| {
                    build.function.add_node(
                        Op::Counter { is_inclusive: false },
                        Primitive::I32.into(),
                        &bounds,
                    )
                });
                let mut body = build.apart(|build| {
                    let row = counter.unwrap_or(bounds[0]);
                    in_window[last] = build.like(Op::Exact(Binary::Add), &[in_window[last], row]);
                    in_grid[last] = self.in_grid(build, last, in_window[last]);
                    let sides = limits(build, in_grid[last], &cells.0[last], &self.bounds.0[last]);
                    let is_among = build.all(sides);
                    build.when(is_among, |build| write(build, &Cell { row, in_window, in_grid }));
                });
                let Some(row) = counter else { return build.block.append(&mut body) };
                // Only a loop that is unrolled in full leaves the strip in registers.
                let (label, unroll) = (build.function.add_label(), Some(shape.strip as u32));
                build.function[row].name = Some("row");
                build.push(Statement::Loop(Loop { label, counter, unroll, body }));
            });
        });
    }
}
