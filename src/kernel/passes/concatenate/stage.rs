//! Runs the code of a whole launch in one block, which has one dimension.

use std::mem;

use rustc_hash::FxHashMap;

use super::constant;
use super::signature::Signature;
use crate::__kernel::ir::{
    self, Binary, Block, Builder, Id, Op, Position, Primitive, Statement, Threads, USIZE, Variable,
};
use crate::__kernel::passes::positions;
use crate::graph::Stage;

/// Appends the `body`, in which positions are those of the stage's own launch.
pub(super) fn run(build: &mut Builder<'_>, stage: &Stage, mut body: Block) {
    let Some(workers) = stage.workers else {
        return for_each_number(build, stage.threads.iter().product(), |build, number| {
            let thread = count_out(build, number, stage.threads);
            let launch = [thread, stage.threads.map(|it| constant(build, it))];
            // Each step has worked out its own blocks from these.
            move_to(build, &mut body, [launch; 3]);
        });
    };
    let block = stage.thread_map.block.map(|it| it as usize);
    let grid = [0, 1, 2].map(|axis| stage.threads[axis] / block[axis]);
    let [width, blocks] = [block, grid].map(|it| it.iter().product::<usize>());
    for_each_step(build, blocks, workers, |build, first| {
        let own = own_number(build);
        let [slot, local] = [Binary::Divide, Binary::Remainder]
            .map(|it| build.with_constant(own, it, width as i128));
        let mut last = constant(build, workers - 1);
        if blocks % workers != 0 {
            let highest = constant(build, blocks - 1);
            let left = build.binary(highest, Binary::Subtract, first);
            last = build.like(Op::Method("min"), &[last, left]);
        }
        // Spare threads follow the last worker through its block's own code, and skip the parts.
        let takes_part = build.binary(slot, Binary::LessOrEqual, last);
        let worker = build.select(takes_part, slot, last);
        let start = build.with_constant(worker, Binary::Multiply, width as i128);
        let segment = [build.cast(start, Primitive::U32), constant(build, width)];
        let is_first = build.binary(own, Binary::Equal, start);
        ir::visit_mut(&mut body, &mut |statement| match statement {
            Statement::Scope {
                threads: threads @ (Threads::Each | Threads::First), body, ..
            } => {
                let runs = if mem::replace(threads, Threads::Each) == Threads::First {
                    is_first
                } else {
                    takes_part
                };
                *body = vec![Statement::when(runs, mem::take(body))];
            }
            &mut Statement::Node(id) if matches!(build.function[id].op, Op::Reduce(..)) => {
                build.function[id].operands.extend(segment);
            }
            _ => {}
        });
        let number = build.binary(first, Binary::Add, worker);
        let [in_block, of_block] = [(local, block), (number, grid)].map(|(number, size)| {
            [count_out(build, number, size), size.map(|it| constant(build, it))]
        });
        let thread = [0, 1, 2].map(|axis| {
            positions::multiply_add(build, of_block[0][axis], in_block[1][axis], in_block[0][axis])
        });
        let in_grid = [thread, stage.threads.map(|it| constant(build, it))];
        move_to(build, &mut body, [in_grid, in_block, of_block]);
    });
}

/// Appends the copies of the shared arrays from their homes, or else to them.
pub(super) fn transfer(build: &mut Builder<'_>, signature: &mut Signature, is_inward: bool) {
    for (array, variable) in signature.arrays.clone() {
        let Some((home, shared)) =
            array.home.zip(variable).filter(|_| array.is_loaded || !is_inward)
        else {
            continue;
        };
        let like = build.function[shared].clone();
        let ty = like.ty.as_array().expect("it holds a range").0.clone();
        let buffer = signature.pointer(build.function, home, &Variable { ty: ty.clone(), ..like });
        let [from, to] = if is_inward { [buffer, shared] } else { [shared, buffer] };
        for_each_number(build, array.len, |build, index| {
            let yes = build.function.boolean(true);
            let value = build.node(Op::Load(from), ty, &[yes, index]);
            build.effect(Op::Store(to), &[yes, index, value]);
        });
    }
}

pub(super) fn own_number(build: &mut Builder<'_>) -> Id {
    build.function.leaf(Op::Position(Position::ThreadInBlock(Some(0))), USIZE)
}

/// Appends a part in which the block's threads take turns at the numbers below `count`.
pub(super) fn for_each_number(
    build: &mut Builder<'_>,
    count: usize,
    write: impl FnOnce(&mut Builder<'_>, Id),
) {
    let [threads, ..] = build.function.block.expect("a fused kernel has its block");
    super::for_each_thread(build, |build| {
        for_each_step(build, count, threads, |build, first| {
            let (own, mut then) = (own_number(build), Block::new());
            let number = build.binary(first, Binary::Add, own);
            let exists = build.with_constant(number, Binary::Less, count as i128);
            write(&mut build.function.build(&mut then), number);
            build.push(Statement::when(exists, then));
        });
    });
}

/// Appends a loop over the multiples of `step` below `end`, or just its body if there is one.
fn for_each_step(
    build: &mut Builder<'_>,
    end: usize,
    step: usize,
    write: impl FnOnce(&mut Builder<'_>, Id),
) {
    let bounds = [0, end.div_ceil(step), 1].map(|it| constant(build, it));
    if end <= step {
        return write(build, bounds[0]);
    }
    let pass = build.function.add_node(Op::Counter { is_inclusive: false }, USIZE, &bounds);
    build.function[pass].name = Some("pass");
    let (label, mut body) = (build.function.add_label(), Block::new());
    let within = &mut build.function.build(&mut body);
    let first = within.with_constant(pass, Binary::Multiply, step as i128);
    write(within, first);
    build.push(Statement::repeat(label, Some(pass), body));
}

pub(super) fn count_out(build: &mut Builder<'_>, mut number: Id, size: [usize; 3]) -> [Id; 3] {
    size.map(|len| {
        let coordinate = build.with_constant(number, Binary::Remainder, len.max(1) as i128);
        number = build.with_constant(number, Binary::Divide, len.max(1) as i128);
        coordinate
    })
}

/// Appends the `body`, with the positions that these `levels` give.
fn move_to(build: &mut Builder<'_>, body: &mut Block, levels: [[[Id; 3]; 2]; 3]) {
    let mut values = FxHashMap::default();
    for id in ir::nodes(body) {
        for (place, operand) in build.function[id].operands.clone().into_iter().enumerate() {
            if let Op::Position(position) = build.function[operand].op {
                build.function[id].operands[place] = *values
                    .entry(operand)
                    .or_insert_with(|| positions::of_levels(build, position, levels));
            }
        }
    }
    build.block.append(body);
}
