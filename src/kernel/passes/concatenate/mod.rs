//! Makes one function of the steps of a [`Recipe`].
//!
//! Each step's code has been contracted already, so no product joins a sum of the next step.

mod arguments;
mod device_loop;
mod member;
mod signature;
mod stage;
mod tile;

use std::mem;

use arguments::Arguments;
use member::Member;
use rustc_hash::FxHashMap;
use signature::{Iteration, Signature};

use super::forward::Forwarded;
use super::positions;
use crate::__kernel::ir::{
    self, Binary, Block, Builder, Function, Id, Loop, Op, Position, Primitive, Space, Statement,
    Threads, Type, USIZE, VariableId,
};
use crate::graph::{
    Operand, Parameter, Placement, Recipe, Repetition, Route, Step, StepWork, ThreadMap,
};

/// A repeat with no more nodes than this is unrolled a few times, so that its loads go together.
const SHORT_BODY: usize = 256;

struct Concatenation<'a> {
    /// This is the recipe's, or that of the current stage.
    thread_map: &'a ThreadMap,
    is_one_block: bool,
    /// Each kind of work has its code here, and the number of its first site.
    members: &'a FxHashMap<&'a StepWork, (Member, usize)>,
    signature: Signature,
    /// The registers are declared here.
    prologue: Block,
    registers: Vec<Option<Forwarded>>,
    /// An access that has become one to a pointer has its offset here, and its register if it has one.
    accesses: FxHashMap<Id, (Id, Option<Forwarded>)>,
    /// In one block, the steps of one kernel use the same shared arrays.
    shared: FxHashMap<(&'a StepWork, VariableId), VariableId>,
    /// There, a few partials of each type take turns, so that a reduction need not wait for the last one's readers.
    partials: FxHashMap<Type, [VariableId; 4]>,
}

/// Also returns the parameters that the function's kernel declares.
pub(super) fn run(recipe: &Recipe) -> (Function, Vec<Parameter>) {
    let (mut function, mut members) = (Function::default(), FxHashMap::default());
    (function.name, function.block) =
        (recipe.to_string(), Some(recipe.thread_map.block.map(|it| it as usize)));
    let is_one_block = recipe.is_one_block();
    (function.is_fused, function.is_block_form) = (true, is_one_block);
    function.grid = is_one_block.then_some([1; 3]);
    for step in recipe.steps() {
        members.entry(&step.work).or_insert_with(|| {
            let (member, first_site) = (Member::of(&step.work), function.sites.len());
            function.sites.extend(&member.function.sites);
            function.is_block_form |= member.function.is_block_form;
            function.resident_blocks = function
                .resident_blocks
                .or(member.function.resident_blocks.filter(|_| !recipe.is_large));
            (member, first_site)
        });
    }
    if let Some(tiling) = &recipe.tiling {
        let signature = tile::run(&mut function, (recipe, tiling), |work| members[work].1);
        let parameters = signature.finish(&mut function);
        return (function, parameters);
    }
    let mut all = Concatenation {
        thread_map: &recipe.thread_map,
        is_one_block,
        members: &members,
        signature: Signature::new(recipe),
        prologue: Block::new(),
        registers: vec![None; recipe.thread_map.registers.len()],
        accesses: FxHashMap::default(),
        shared: FxHashMap::default(),
        partials: FxHashMap::default(),
    };
    let (mut body, mut first_member) = (Block::new(), 0);
    let build = &mut function.build(&mut body);
    for repetition in &recipe.repeats {
        all.repeat(build, repetition, first_member);
        first_member += repetition.steps.len() * repetition.times;
    }
    if is_one_block {
        if let Some(flag) = recipe.flag {
            device_loop::wrap(build, &mut all.signature, flag, recipe.word_count - 1);
        }
        stage::transfer(build, &mut all.signature, false);
        stage::transfer(&mut function.build(&mut all.prologue), &mut all.signature, true);
    } else {
        for_each_thread(build, |build| all.store_back(build));
    }
    function.body = [all.prologue, body].concat();
    function.rewrite(|build, statement| {
        let Some((id, &(offset, register))) =
            statement.node().and_then(|id| Some((id, all.accesses.get(&id)?)))
        else {
            return build.push(statement);
        };
        let index = build.function[id].operands[1];
        build.function[id].operands[1] = build.binary(offset, Binary::Add, index);
        match register {
            Some(register) => register.replace(build, id),
            None => build.push(statement),
        }
    });
    let parameters = all.signature.finish(&mut function);
    (function, parameters)
}

/// In the block form, what `write` appends becomes a part.
fn for_each_thread(build: &mut Builder<'_>, write: impl FnOnce(&mut Builder<'_>)) {
    if !build.function.is_block_form {
        return write(build);
    }
    let (label, mut body) = (build.function.add_label(), Block::new());
    write(&mut build.function.build(&mut body));
    build.push(Statement::Scope { label, threads: Threads::Each, body });
}

/// Gives what a position is in a launch of one block.
fn within_one_block(position: Position) -> Op {
    match position {
        Position::ThreadInGrid(axis) => Op::Position(Position::ThreadInBlock(axis)),
        Position::ThreadsInGrid => Op::Position(Position::ThreadsInBlock),
        Position::BlockInGrid(_) => Op::Constant(0),
        Position::BlocksInGrid => Op::Constant(1),
        _ => Op::Position(position),
    }
}

fn constant(build: &mut Builder<'_>, value: usize) -> Id {
    build.function.integer(Primitive::Usize, value as i128)
}

/// Appends the loop of a repetition. `write` appends its body, and is told the position of the iteration's first task
/// among all that the kernel runs.
fn repeat(
    build: &mut Builder<'_>,
    (&Repetition { ref steps, times }, first_member): (&Repetition, usize),
    may_unroll: bool,
    write: impl FnOnce(&mut Builder<'_>, Id, Iteration),
) {
    let bounds = [0, times, 1].map(|it| constant(build, it));
    let counter = (times > 1)
        .then(|| build.function.add_node(Op::Counter { is_inclusive: false }, USIZE, &bounds));
    let iteration = Iteration { number: counter.unwrap_or(bounds[0]), times };
    let mut body = build.apart(|build| {
        let first = build.with_constant(iteration.number, Binary::Multiply, steps.len() as i128);
        let first = build.with_constant(first, Binary::Add, first_member as i128);
        write(build, first, iteration);
    });
    let Some(counter) = counter else { return build.block.append(&mut body) };
    build.function[counter].name = Some("repeat");
    let is_short = may_unroll && ir::nodes(&body).len() <= SHORT_BODY;
    let (label, unroll) = (build.function.add_label(), Some(if is_short { 4 } else { 1 }));
    build.push(Statement::Loop(Loop { label, counter: Some(counter), unroll, body }));
}

/// Gives the code of a step, as it is when it runs alone.
pub(in crate::__kernel) fn function_of(work: &StepWork) -> Function {
    Member::of(work).function
}

impl<'a> Concatenation<'a> {
    fn repeat(&mut self, build: &mut Builder<'_>, repetition: &'a Repetition, first_member: usize) {
        let steps = &repetition.steps;
        let (first, axes) = (&steps[0], self.thread_map.extent_axes(&steps[0].0));
        let is_fixed = |it: &Operand| !matches!(it, Operand::Stepping(_) | Operand::Table(_));
        let has_one_branch = !self.is_one_block
            && first.1[..axes].iter().all(is_fixed)
            && steps.iter().all(|it| self.shares_branch(first, it));
        if !has_one_branch {
            return self.repeat_apart(build, repetition, first_member);
        }
        // A branch within the loop would keep the C compiler from hoisting what is invariant, and from overlapping iterations.
        for_each_thread(build, |build| {
            let once = Iteration { number: constant(build, 0), times: 1 };
            let (thread, takes_part) = self.place(build, first, once);
            build.when(takes_part, |build| {
                repeat(build, (repetition, first_member), true, |within, first, iteration| {
                    self.in_turn(within, steps, (thread, first), iteration)
                });
            });
        });
    }

    /// Each iteration finds out which threads take part in its steps.
    fn repeat_apart(
        &mut self,
        build: &mut Builder<'_>,
        repetition: &'a Repetition,
        first_member: usize,
    ) {
        let (steps, may_unroll) = (&repetition.steps, !self.is_one_block);
        repeat(build, (repetition, first_member), may_unroll, |within, mut first, iteration| {
            for steps in steps.chunk_by(|_, next| next.0.opens.is_none()) {
                if let Some(stage) = &steps[0].0.opens {
                    (self.thread_map, self.registers) =
                        (&stage.thread_map, vec![None; stage.thread_map.registers.len()]);
                    within.function.is_block_form = stage.workers.is_some();
                    let mut launch = Block::new();
                    let build = &mut within.function.build(&mut launch);
                    self.steps(build, steps, first, iteration);
                    for_each_thread(build, |build| self.store_back(build));
                    within.function.is_block_form = true;
                    stage::run(within, stage, [mem::take(&mut self.prologue), launch].concat());
                } else {
                    self.steps(within, steps, first, iteration);
                }
                first = within.with_constant(first, Binary::Add, steps.len() as i128);
            }
        });
    }

    /// `first` is the position of the first step's task among all that the kernel runs.
    fn steps(
        &mut self,
        build: &mut Builder<'_>,
        steps: &'a [(Step, Vec<Operand>)],
        mut first: Id,
        iteration: Iteration,
    ) {
        for run in Vec::from_iter(steps.chunk_by(|a, b| self.shares_branch(a, b))) {
            let is_block_form = self.is_block_form(&run[0].0);
            let mut write = |build: &mut Builder<'_>| {
                let (thread, takes_part) = self.place(build, &run[0], iteration);
                let runs = if is_block_form { build.function.boolean(true) } else { takes_part };
                build.when(runs, |build| self.in_turn(build, run, (thread, first), iteration));
            };
            if is_block_form {
                write(build)
            } else {
                for_each_thread(build, write)
            }
            first = build.with_constant(first, Binary::Add, run.len() as i128);
        }
    }

    fn is_block_form(&self, step: &Step) -> bool {
        self.members[&step.work].0.function.is_block_form
    }

    /// Whether two steps run on the same threads.
    fn shares_branch(&self, a: &(Step, Vec<Operand>), b: &(Step, Vec<Operand>)) -> bool {
        let axes = self.thread_map.extent_axes(&a.0);
        (a.0.placement == b.0.placement && a.1[..axes] == b.1[..axes])
            && !(self.is_block_form(&a.0) || self.is_block_form(&b.0))
    }

    /// Appends steps that share a branch.
    fn in_turn(
        &mut self,
        build: &mut Builder<'_>,
        steps: &'a [(Step, Vec<Operand>)],
        (thread, first): ([Id; 3], Id),
        iteration: Iteration,
    ) {
        for (step, number) in steps.iter().zip(0..) {
            let member = build.with_constant(first, Binary::Add, number);
            self.step(build, step, (thread, member), iteration);
        }
    }

    /// Gives the coordinates of the step's thread that this one runs, and whether there is such a thread.
    fn place(
        &mut self,
        build: &mut Builder<'_>,
        (step, operands): &(Step, Vec<Operand>),
        iteration: Iteration,
    ) -> ([Id; 3], Id) {
        let (own, zero) = (self.coordinates(build), constant(build, 0));
        let extent = operands[..self.thread_map.extent_axes(step)].iter();
        let extent = Vec::from_iter(
            extent.map(|&it| self.signature.value(build, it, ("extent", &USIZE), iteration)),
        );
        let (thread, limits) = match (step.placement, self.rows(build)) {
            (Placement::Replicated, _) => ([zero; 3], Vec::new()),
            (Placement::Flat, _) if self.thread_map.is_flat => {
                let number =
                    build.function.leaf(Op::Position(Position::ThreadInGrid(Some(0))), USIZE);
                ([number, zero, zero], vec![(number, extent[0])])
            }
            (Placement::Flat, Some([width, height])) => {
                let number = positions::flatten(build, own, [width, height, zero]);
                let rows = own.into_iter().zip([width, height]).take(self.thread_map.axes - 1);
                ([number, zero, zero], rows.chain([(number, extent[0])]).collect())
            }
            _ => (own, own.into_iter().zip(extent).collect()),
        };
        let yes = build.function.boolean(true);
        let takes_part = limits.into_iter().fold(yes, |all, (position, limit)| {
            let is_within = build.binary(position, Binary::Less, limit);
            build.binary(all, Binary::And, is_within)
        });
        (thread, takes_part)
    }

    fn coordinates(&mut self, build: &mut Builder<'_>) -> [Id; 3] {
        let (zero, &ThreadMap { axes, is_flat, .. }) = (constant(build, 0), self.thread_map);
        let mut own = [0, 1, 2].map(|axis| match axis < axes && (axis == 0 || !is_flat) {
            true => build.function.leaf(Op::Position(Position::ThreadInGrid(Some(axis))), USIZE),
            false => zero,
        });
        for (axis, count) in
            self.rows(build).into_iter().flatten().enumerate().take(axes - 1).filter(|_| is_flat)
        {
            own[axis + 1] = build.binary(own[axis], Binary::Divide, count);
            own[axis] = build.binary(own[axis], Binary::Remainder, count);
        }
        own
    }

    fn rows(&mut self, build: &mut Builder<'_>) -> Option<[Id; 2]> {
        let once = Iteration { number: constant(build, 0), times: 1 };
        Some(self.thread_map.rows?.map(|it| self.signature.value(build, it, ("row", &USIZE), once)))
    }

    /// `member` is the task's position among all that the kernel runs.
    fn step(
        &mut self,
        build: &mut Builder<'_>,
        (step, operands): &'a (Step, Vec<Operand>),
        (thread, member): ([Id; 3], Id),
        iteration: Iteration,
    ) {
        let (Member { function: source, maps }, first_site) = &self.members[&step.work];
        let mut operands = operands[self.thread_map.extent_axes(step)..].iter().copied();
        let levels = step.block.map(|block| {
            let threads = [(); 3].map(|()| {
                let operand = operands.next().expect("a step with a block has its threads");
                self.signature.value(build, operand, ("threads", &USIZE), iteration)
            });
            let block = block.map(|it| constant(build, it as usize));
            let mut by_block = |all: [Id; 3], operator| {
                [0, 1, 2].map(|it| build.binary(all[it], operator, block[it]))
            };
            let of_block = [thread, threads].map(|it| by_block(it, Binary::Divide));
            [[thread, threads], [by_block(thread, Binary::Remainder), block], of_block]
        });

        let is_replicated = step.placement == Placement::Replicated;
        let Arguments { mut copier, homes } =
            arguments::bind(build, &mut self.signature, (source, step), operands, iteration);
        for (id, it) in source.variables() {
            let mut copy = || build.function.add_variable(it.name, it.ty.clone(), it.space.clone());
            let variable = match it.space {
                Space::Argument(_) | Space::Buffer { .. } => continue,
                Space::Shared if self.is_one_block => {
                    *self.shared.entry((&step.work, id)).or_insert_with(copy)
                }
                Space::Partials if self.is_one_block => {
                    let all = self
                        .partials
                        .entry(it.ty.clone())
                        .or_insert_with(|| [(); 4].map(|()| copy()));
                    all.rotate_left(1);
                    all[0]
                }
                _ => copy(),
            };
            copier.variables.insert(id, variable);
        }
        for leaf in source.leaves() {
            let value = match (source[leaf].op, levels) {
                (Op::Position(position), _) if source.is_block_form => {
                    let is_line = self.thread_map.axes == 1 || self.thread_map.is_flat;
                    let position = match position {
                        Position::ThreadInGrid(None) if is_line && !is_replicated => {
                            Position::ThreadInGrid(Some(0))
                        }
                        Position::BlockInGrid(None) if is_line => Position::BlockInGrid(Some(0)),
                        _ => position,
                    };
                    let op = if is_replicated {
                        within_one_block(position)
                    } else {
                        Op::Position(position)
                    };
                    build.function.leaf(op, USIZE)
                }
                (Op::Position(position), Some(levels)) => {
                    positions::of_levels(build, position, levels)
                }
                (Op::Position(Position::ThreadInGrid(axis)), None) => thread[axis.unwrap_or(0)],
                // It has its value already, or no statement uses it.
                _ => continue,
            };
            copier.nodes.insert(leaf, value);
        }

        let mut body = source.body.clone();
        ir::visit_mut(&mut body, &mut |statement| {
            let stores_to_buffer = |op: Op| op.writes().is_some_and(|it| homes.contains_key(&it));
            // What one thread stored for its block goes to the register of each.
            if let Statement::Scope { threads: threads @ Threads::First, body, .. } = statement
                && is_replicated
                && source.has_op(body, stores_to_buffer)
            {
                *threads = Threads::Each;
            }
        });
        let body = arguments::copy_member(build, &mut copier, &body, (member, *first_site));
        build.block.extend(body);
        for id in ir::nodes(&source.body) {
            let copy = copier.get(id);
            if let Some((access, &map)) = source[id].access().zip(maps.get(&id)) {
                let ((pointer, offset), like) = (homes[&access.variable], &source[access.variable]);
                let prologue = &mut build.function.build(&mut self.prologue);
                let mut declare = |home| Forwarded::declare(prologue, like.name, &like.ty, home);
                let register = match step.routes[map] {
                    Route::Register(it) => Some(*self.registers[it].get_or_insert_with(|| {
                        declare(self.thread_map.registers[it].home.and(pointer))
                    })),
                    Route::Memory => None,
                    // Any place will do then, and an atomic can be a load.
                    Route::Nowhere => {
                        let unused = declare(None);
                        let node = &mut build.function[copy];
                        if let Op::Atomic(_, buffer) = node.op {
                            (node.op, _) = (Op::Load(buffer), node.operands.pop());
                        }
                        Some(unused)
                    }
                };
                self.accesses.insert(copy, (offset, register));
            }
        }
    }

    fn store_back(&mut self, build: &mut Builder<'_>) {
        let [x, y, z] = self.coordinates(build);
        let any = [y, z].into_iter().fold(x, |all, it| build.binary(all, Binary::Or, it));
        let (is_first, yes) =
            (build.with_constant(any, Binary::Equal, 0), build.function.boolean(true));
        for (register, claim) in
            mem::take(&mut self.registers).into_iter().zip(&self.thread_map.registers)
        {
            let condition = if claim.is_replicated { is_first } else { yes };
            register.into_iter().for_each(|it| it.store_back(build, condition));
        }
    }
}
