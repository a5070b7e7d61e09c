//! Passes the values of a strip to other threads, through shared memory.

use rustc_hash::FxHashMap;

use super::window::{ANYWHERE, Cell, Window, exact, limits, number};
use crate::__kernel::ir::{Binary, Builder, Id, Op, Space, Statement, Type, VariableId};
use crate::__kernel::passes::concatenate::stage;
use crate::graph::tiling::{Distances, Exchange, MAX_DISTANCE, distances_within};

/// The shared arrays, which the exchanges of one stage after another use.
pub(super) struct Slots {
    /// Each has so many further cells at both ends, so that only the last axis of an index needs wrapping.
    padding: i64,
    /// They go by their bank, their type and their place among the stage's exchanges of that.
    all: FxHashMap<(usize, Type, usize), VariableId>,
    in_order: Vec<VariableId>,
    stages: usize,
    /// The current stage finds each of its arrays here.
    current: FxHashMap<usize, VariableId>,
}

impl Slots {
    pub fn new(padding: i64) -> Self {
        let (all, in_order, stages, current) = <_>::default();
        Self { padding, all, in_order, stages, current }
    }

    pub fn restart(&mut self) {
        self.stages = 0;
    }

    fn index(&self, build: &mut Builder<'_>, window: &Window<'_>, place: [Id; 3]) -> Id {
        let size = window.tiling.window();
        let index = (0..window.strip_axis()).rfold(place[window.strip_axis()], |outer, axis| {
            let start = exact(build, outer, Binary::Multiply, size[axis]);
            build.like(Op::Exact(Binary::Add), &[start, place[axis]])
        });
        exact(build, index, Binary::Add, self.padding)
    }

    /// Begins a stage. `strips` has the variable of each array.
    pub fn publish(
        &mut self,
        build: &mut Builder<'_>,
        window: &Window<'_>,
        exchanges: &[Exchange],
        strips: &[VariableId],
    ) {
        let (tiling, yes) = (window.tiling, build.function.boolean(true));
        let (bank, len) = (
            self.stages % tiling.shape.banks,
            tiling.window().iter().product::<i64>() + 2 * self.padding,
        );
        self.stages += usize::from(!exchanges.is_empty());
        self.current.clear();
        let mut counts = FxHashMap::<_, usize>::default();
        for exchange in exchanges {
            let strip = strips[exchange.array];
            let ty = build.function[strip].ty.as_array().expect("it holds a strip").0.clone();
            let count = counts.entry(ty.clone()).or_default();
            let slot = *self.all.entry((bank, ty.clone(), *count)).or_insert_with(|| {
                let array = Type::Array(Box::new(ty.clone()), len as usize);
                *self.in_order.push_mut(build.function.add_variable(
                    "exchange",
                    array,
                    Space::Shared,
                ))
            });
            *count += 1;
            self.current.insert(exchange.array, slot);
            window.for_each_cell(build, &window.bounds, |build, cell| {
                let is_read = exchange.ends(tiling.grid.axes).map_or(yes, |[first, last]| {
                    let inner = limits(
                        build,
                        cell.row,
                        &(first..tiling.shape.strip - last),
                        &(0..tiling.shape.strip),
                    );
                    let is_inner = build.all(inner);
                    build.like(Op::Not, &[is_inner])
                });
                let (value, index) = (
                    build.node(Op::Load(strip), ty, &[yes, cell.row]),
                    self.index(build, window, cell.in_window),
                );
                build.effect(Op::Store(slot), &[is_read, index, value]);
            });
        }
    }

    /// Only stale cells read the padding, but they should not find it uninitialised.
    pub fn clear_padding(&self, build: &mut Builder<'_>) {
        stage::for_each_number(build, self.padding as usize, |build, index| {
            for &slot in &self.in_order {
                let ty = build.function[slot].ty.clone();
                let ((element, len), yes) =
                    (ty.as_array().expect("it holds a window"), build.function.boolean(true));
                let zero = build.declare("zero", element, None);
                let (zero, after) = (
                    build.load(zero),
                    build.with_constant(index, Binary::Add, len as i128 - i128::from(self.padding)),
                );
                [index, after]
                    .into_iter()
                    .for_each(|it| build.effect(Op::Store(slot), &[yes, it, zero]));
            }
        });
    }

    /// Appends a load `id` that has become one of an `array` at these `distances` from the cell.
    pub fn load(
        &self,
        build: &mut Builder<'_>,
        (window, cell): (&Window<'_>, &Cell),
        (array, strip): (usize, VariableId),
        distances: &[Distances; 3],
        id: Id,
    ) {
        let (node, last, tiling) = (build.function[id].clone(), window.strip_axis(), window.tiling);
        let distances = [0, 1, 2].map(|axis| {
            let mut pieces = distances_within(&distances[axis], &window.bounds.0[axis]).peekable();
            let first = number(build, pieces.peek().map_or(0, |it| it.1));
            pieces.fold(first, |before, (cells, distance)| {
                let [start, distance] = [cells.start, *distance].map(|it| number(build, it));
                let is_before = build.binary(cell.in_grid[axis], Binary::Less, start);
                if before == distance { before } else { build.select(is_before, before, distance) }
            })
        });
        let known = distances.map(|it| build.function.constant(it));
        let read = |build: &mut Builder<'_>, variable, index| {
            let operands = [&[node.operands[0], index], &node.operands[2..]].concat();
            build.node(Op::Load(variable), node.ty.clone(), &operands)
        };
        let value = build.declare(build.function[strip].name, &node.ty, None);
        let row = build.like(Op::Exact(Binary::Add), &[cell.row, distances[last]]);
        let sides = limits(build, row, &(0..tiling.shape.strip), &ANYWHERE);
        let is_in_strip = build.all(sides);
        let from_strip = build.apart(|build| {
            let own = read(build, strip, row);
            build.store(value, own);
        });
        if known == [Some(0); 3] {
            build.block.extend(from_strip);
        } else {
            let otherwise = build.apart(|build| {
                let mut place = [0, 1, 2].map(|it| {
                    build.like(Op::Exact(Binary::Add), &[cell.in_window[it], distances[it]])
                });
                // Beyond the window any value will do, and the row at its other end has been published.
                let len = tiling.window()[last];
                let wrapped =
                    exact(build, place[last], Binary::Add, (MAX_DISTANCE / len + 1) * len);
                let wrapped = build.with_constant(wrapped, Binary::Remainder, len.into());
                place[last] = if known[last].is_some() {
                    build.select(is_in_strip, place[last], wrapped)
                } else {
                    wrapped
                };
                let index = self.index(build, window, place);
                let theirs = read(build, self.current[&array], index);
                build.store(value, theirs);
            });
            match known[last].is_some() && known[..last].iter().all(|&it| it == Some(0)) {
                true => build.push(Statement::If {
                    condition: is_in_strip,
                    then: from_strip,
                    otherwise,
                }),
                false => build.block.extend(otherwise),
            }
        }
        let yes = build.function.boolean(true);
        (build.function[id].op, build.function[id].operands) = (Op::Load(value), [yes][..].into());
        build.push(Statement::Node(id));
    }
}
