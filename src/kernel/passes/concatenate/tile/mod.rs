//! Makes the function of a recipe that has a [`Tiling`].

mod exchange;
mod window;

use exchange::Slots;
use rustc_hash::FxHashMap;
use window::{Cell, Window, evaluate, exact};

use super::arguments::{self, Arguments};
use super::member::variable_like;
use super::signature::{Iteration, Signature};
use super::{constant, repeat};
use crate::__kernel::ir::{
    self, Binary, Builder, Function, Id, Op, Position, Space, Type, VariableId,
};
use crate::__kernel::passes::positions;
use crate::__kernel::stencil::Unrolled;
use crate::graph::tiling::{ArrayAccess, CellRoute, Port, Statement, Tiling, padding, tile_stages};
use crate::graph::{Assumptions, Operand, Recipe, Step, StepWork};

struct Tile<'a> {
    recipe: &'a Recipe,
    /// Each kind of task has its code here, and the number of its first site.
    code: &'a FxHashMap<(&'a StepWork, &'a Assumptions), (Unrolled, usize)>,
    signature: Signature,
    strips: Vec<VariableId>,
    slots: Slots,
}

fn key(step: &Step) -> (&StepWork, &Assumptions) {
    (&step.work, &step.stencil.as_ref().expect("each step of a tiled kernel has one").assumptions)
}

pub(super) fn run(
    function: &mut Function,
    (recipe, tiling): (&Recipe, &Tiling),
    first_site: impl Fn(&StepWork) -> usize,
) -> Signature {
    (function.is_block_form, function.resident_blocks) = (true, Some(tiling.resident_blocks));
    function.grid = Some(tiling.blocks().map(|it| it as usize));
    #[expect(clippy::mutable_key_type, reason = "a step hashes only the id of its kernel")]
    let mut code = FxHashMap::default();
    for (work, assumptions) in recipe.steps().map(key) {
        code.entry((work, assumptions))
            .or_insert_with(|| (Unrolled::new(work, assumptions.clone().into()), first_site(work)));
    }
    let stages = recipe
        .repeats
        .iter()
        .flat_map(|it| tile_stages(&it.steps, &tiling.grid, &tiling.grid.cells()));
    let slots =
        Slots::new(padding(stages.flat_map(|it| it.exchanges), tiling.grid.axes, tiling.window()));
    let mut tile =
        Tile { recipe, code: &code, signature: Signature::new(recipe), strips: Vec::new(), slots };
    let mut body = Vec::new();
    let build = &mut function.build(&mut body);
    let window = Window::new(build, tiling);
    let mut work = build.apart(|build| tile.window(build, &window));
    if let Some(interior) = &tiling.interior {
        let (condition, window) = window.within(build, interior);
        let then = build.apart(|build| tile.window(build, &window));
        work = vec![ir::Statement::If { condition, then, otherwise: work }];
    }
    tile.slots.clear_padding(build);
    function.body = [body, work].concat();
    tile.signature
}

impl Tile<'_> {
    fn window(&mut self, build: &mut Builder<'_>, window: &Window<'_>) {
        let tiling = window.tiling;
        self.slots.restart();
        self.strips = Vec::from_iter(tiling.arrays.iter().map(variable_like).map(|it| {
            build.declare(it.name, &Type::Array(Box::new(it.ty), tiling.shape.strip as usize), None)
        }));
        tiling.loads.iter().for_each(|it| self.transfer(build, window, it, true));
        // This orders the padding, for which the first stage would otherwise wait in each iteration.
        build.effect(Op::Barrier, &[]);
        let mut first_member = 0;
        for repetition in &self.recipe.repeats {
            repeat(build, (repetition, first_member), false, |build, first, iteration| {
                for stage in tile_stages(&repetition.steps, &tiling.grid, &window.bounds) {
                    self.slots.publish(build, window, &stage.exchanges, &self.strips);
                    for (place, statement) in stage.statements {
                        let member = build.with_constant(first, Binary::Add, place as i128);
                        window.for_each_cell(build, &statement.cells, |build, cell| {
                            self.statement(
                                build,
                                (window, cell),
                                (&repetition.steps[place], statement),
                                (member, iteration),
                            );
                        });
                    }
                }
            });
            first_member += repetition.steps.len() * repetition.times;
        }
        tiling.stores.iter().for_each(|it| self.transfer(build, window, it, false));
    }

    fn transfer(
        &mut self,
        build: &mut Builder<'_>,
        window: &Window<'_>,
        port: &Port,
        is_inward: bool,
    ) {
        let like = variable_like(&window.tiling.arrays[port.array]);
        let (memory, strip) =
            (self.signature.pointer(build.function, port.pointer, &like), self.strips[port.array]);
        window.for_each_cell(build, &port.cells, |build, cell| {
            let (yes, is_left_out) =
                (build.function.boolean(true), window.is_among(build, cell, &port.except));
            let conditions = [
                build.like(Op::Not, &[is_left_out]),
                if is_inward { yes } else { window.is_in_tile(build, cell) },
            ];
            let is_moved = build.all(conditions);
            build.when(is_moved, |build| {
                let places =
                    [(memory, evaluate(build, &port.element, cell.in_grid)), (strip, cell.row)];
                let [from, to] = if is_inward { places } else { [places[1], places[0]] };
                let value = build.node(Op::Load(from.0), like.ty, &[yes, from.1]);
                build.effect(Op::Store(to.0), &[yes, to.1, value]);
            });
        });
    }

    /// Appends what the task's thread for one cell does of a statement.
    fn statement(
        &mut self,
        build: &mut Builder<'_>,
        (window, cell): (&Window<'_>, &Cell),
        ((step, operands), statement): (&(Step, Vec<Operand>), &Statement),
        (member, iteration): (Id, Iteration),
    ) {
        let (code, first_site) = &self.code[&key(step)];
        let source = &code.sliced(|it| statement.routes[it] != CellRoute::Nowhere);
        let Arguments { mut copier, homes } = arguments::bind(
            build,
            &mut self.signature,
            (source, step),
            operands.iter().copied(),
            iteration,
        );
        for (id, it) in source
            .variables()
            .filter(|it| matches!(it.1.space, Space::Private | Space::Constant(_)))
        {
            copier
                .variables
                .insert(id, build.function.add_variable(it.name, it.ty.clone(), it.space.clone()));
        }
        let (thread, has_thread) = thread_of(build, statement, cell);
        let threads = [0, 1, 2].map(|axis| {
            constant(
                build,
                source.grid.zip(source.block).map_or(1, |(grid, block)| grid[axis] * block[axis]),
            )
        });
        for leaf in source.leaves() {
            if let Op::Position(position @ Position::ThreadInGrid(_)) = source[leaf].op {
                copier
                    .nodes
                    .insert(leaf, positions::of_levels(build, position, [[thread, threads]; 3]));
            }
        }
        for (&comparison, truth) in
            code.comparisons.iter().zip(&statement.decisions[usize::from(window.is_interior)])
        {
            copier.nodes.extend(truth.map(|it| (comparison, build.function.boolean(it))));
        }
        let mut body =
            arguments::copy_member(build, &mut copier, &source.body, (member, *first_site));
        let routes = code.accesses.iter().zip(&statement.routes);
        let routes = FxHashMap::from_iter(routes.filter_map(|(id, route)| {
            Some((*copier.nodes.get(id)?, (route, homes[&source[*id].access()?.variable].1)))
        }));
        build.function.rewrite_block(&mut body, &mut |build, statement| match statement {
            ir::Statement::Node(id) if let Some(&route) = routes.get(&id) => {
                self.access(build, (window, cell), id, route)
            }
            _ => build.push(statement),
        });
        build.push(ir::Statement::when(has_thread, body));
    }

    /// Appends an access to a buffer, which begins at the `offset` from its pointer.
    fn access(
        &self,
        build: &mut Builder<'_>,
        (window, cell): (&Window<'_>, &Cell),
        id: Id,
        (route, offset): (&CellRoute, Id),
    ) {
        let mut node = build.function[id].clone();
        match route {
            CellRoute::Nowhere => {
                let unused = build.declare("unused", &node.ty, None);
                (node.op, node.operands) =
                    (Op::Load(unused), [build.function.boolean(true)][..].into());
            }
            CellRoute::Input | CellRoute::Output => {
                node.operands[1] = build.binary(offset, Binary::Add, node.operands[1]);
                if *route == CellRoute::Output {
                    let is_own = window.is_in_tile(build, cell);
                    node.operands[0] = build.binary(node.operands[0], Binary::And, is_own);
                }
            }
            &CellRoute::Array(ArrayAccess { array, .. }) if node.op.writes().is_some() => {
                (node.op, node.operands[1]) = (Op::Store(self.strips[array]), cell.row)
            }
            &CellRoute::Array(ArrayAccess { array, ref distances, .. }) => {
                return self.slots.load(
                    build,
                    (window, cell),
                    (array, self.strips[array]),
                    distances,
                    id,
                );
            }
        }
        build.function[id] = node;
        build.push(ir::Statement::Node(id));
    }
}

/// Gives the position of the task's thread for a cell, and whether there is one.
fn thread_of(build: &mut Builder<'_>, statement: &Statement, cell: &Cell) -> ([Id; 3], Id) {
    let mut conditions = Vec::new();
    let place = [0, 1, 2].map(|axis| {
        let distance =
            exact(build, cell.in_grid[axis], Binary::Subtract, statement.cells.0[axis].start);
        if statement.steps[axis] == 1 {
            return distance;
        }
        let [steps, rest] = [Binary::Divide, Binary::Remainder]
            .map(|it| build.with_constant(distance, it, statement.steps[axis].into()));
        conditions.push(build.with_constant(rest, Binary::Equal, 0));
        steps
    });
    (statement.thread.each_ref().map(|it| evaluate(build, it, place)), build.all(conditions))
}
