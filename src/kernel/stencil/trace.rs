//! Runs a kernel on boxes of threads, and cuts a box wherever its threads would part ways.

use rustc_hash::FxHashMap;

use super::Unrolled;
use super::value::{Demand, Value, Within};
use crate::__kernel::analysis::dependence::steering;
use crate::__kernel::analysis::effects::Effects;
use crate::__kernel::ir::{
    Combine, Function, Id, Label, Op, Position, Space, Statement, Table, VariableId,
};
use crate::graph::tiling::Form;
use crate::graph::{Cells, Linear, ThreadBox};

/// All runs of one trace work out at most so many nodes.
const MAX_STEPS: usize = 1 << 20;
const MAX_CASES: usize = 512;
/// Within this no index overflows.
const HUGE: i128 = 1 << 42;

/// A way to count through some of a launch's threads, in three coordinates.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Walk {
    pub size: [i64; 3],
    /// These give a thread's position along each axis of the launch.
    pub thread: [Form; 3],
}

pub(crate) struct Trace {
    pub walks: Vec<Walk>,
    pub cases: Vec<Case>,
    /// The task's buffers with these bits decide whether it fails or ends, so it must never see stale values there.
    pub critical: u64,
}

/// Threads that go the same way, as far as their positions decide it.
pub(crate) struct Case {
    pub walk: usize,
    pub threads: Cells,
    /// Each access has one, unless these threads never make it.
    pub reaches: Vec<Option<Reach>>,
    /// Each comparison that they may come to has its result, if that is known.
    pub decisions: Vec<Option<Option<bool>>>,
    pub may_fail: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Reach {
    /// It counts from the start of the task's access.
    pub element: Option<Form>,
    /// Each thread makes the access, and to a whole element.
    pub is_certain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Untraced {
    Fails,
    /// It uses a thread's place in its block, or an atomic's result.
    Unsupported,
    TooIrregular,
}

enum Stop {
    Demand(Demand),
    Refusal(Untraced),
}

/// A value, and the bits of the buffers on whose contents it depends.
#[derive(Clone, Default)]
struct Tainted(Value, u64);

struct Run<'a> {
    code: &'a Unrolled,
    function: &'a Function,
    steers: &'a Table<bool>,
    within: Within<'a>,
    nodes: Table<Tainted>,
    /// Each comes with the epoch in which it was declared.
    variables: FxHashMap<VariableId, (Tainted, u32)>,
    /// Code of one epoch is run by the same threads, and that of the first by all.
    epoch: u32,
    epochs: u32,
    /// These buffers decide whether the current code runs.
    control: u64,
    /// Some threads have left for the ends of these.
    left: Vec<Label>,
    case: Case,
    critical: u64,
}

impl Walk {
    /// Counts through a launch of one axis in rows and planes of these sizes.
    fn flat(size: [i64; 3]) -> Self {
        let number = Form { start: 0, factors: [1, size[0], size[0] * size[1]] };
        Self { size, thread: [number, Form::default(), Form::default()] }
    }

    /// Gives the boxes whose threads lie below the `extent`.
    fn boxes(&self, extent: [i64; 3]) -> Option<Vec<ThreadBox>> {
        let mut boxes =
            vec![std::array::from_fn(|it| 0..self.size.get(it).map_or(1, |&it| it.into()))];
        for (thread, end) in self.thread.iter().map(linear).zip(extent) {
            for side in [thread, Linear::from(i128::from(end) - 1).plus(&thread, -1)?] {
                boxes =
                    boxes.into_iter().map(|it| side.cut(it)).collect::<Option<Vec<_>>>()?.concat();
            }
        }
        Some(boxes)
    }
}

fn linear(form: &Form) -> Linear {
    Linear {
        constant: form.start.into(),
        factors: std::array::from_fn(|it| form.factors.get(it).map_or(0, |&it| it.into())),
    }
}

impl Unrolled {
    /// No thread from the `extent` on does anything. Without `walks`, the threads are counted as they are launched, or
    /// as the code of a flat launch divides them.
    pub fn trace(&self, extent: [i64; 3], walks: Option<Vec<Walk>>) -> Result<Trace, Untraced> {
        let (function, is_flat) = (&self.function, walks.is_none() && extent[1..] == [1, 1]);
        let (uses, steers) = (function.use_counts(), steering(function));
        let is_unsupported = |id: Id| {
            // The tasks of a tile do their atomics in any order.
            matches!(function[id].op, Op::Atomic(Combine::Exchange | Combine::CompareExchange, _))
                || uses[id] > 0
                    && matches!(
                        function[id].op,
                        Op::Atomic(..)
                            | Op::Position(Position::ThreadInBlock(_) | Position::BlockInGrid(_))
                    )
        };
        if function.leaves().chain(self.accesses.iter().copied()).any(is_unsupported) {
            return Err(Untraced::Unsupported);
        }
        let mut walks = walks
            .unwrap_or_else(|| vec![Walk { size: extent, thread: [0, 1, 2].map(Form::along) }]);
        let mut steps = 0;
        'reshaped: loop {
            let (mut cases, mut critical) = (Vec::new(), 0);
            for (number, walk) in walks.iter().enumerate() {
                let mut boxes = walk.boxes(extent).ok_or(Untraced::TooIrregular)?;
                while let Some(threads) = boxes.pop() {
                    steps += function.node_count();
                    if steps > MAX_STEPS || cases.len() > MAX_CASES {
                        return Err(Untraced::TooIrregular);
                    }
                    let within =
                        Within { threads: &threads, may_reshape: is_flat && walk.size[2] == 1 };
                    let mut run = Run::new(self, &steers, within, (number, walk));
                    match run.block(&function.body) {
                        Ok(_) => (critical, _) = (critical | run.critical, cases.push(run.case)),
                        Err(Stop::Refusal(reason)) => return Err(reason),
                        Err(Stop::Demand(Demand::Parts(parts))) => boxes.extend(parts),
                        Err(Stop::Demand(Demand::Rows(axis, len))) => {
                            let (mut size, len) = (walk.size.to_vec(), len as i64);
                            // Rows that do not fill a plane would make its threads twice.
                            if size[axis + 1] > 1 && size[axis] % len != 0 {
                                return Err(Untraced::TooIrregular);
                            }
                            size.splice(axis..=axis, [len, (size[axis] - 1) / len + 1]);
                            walks = vec![Walk::flat([size[0], size[1], size[2]])];
                            continue 'reshaped;
                        }
                    }
                }
            }
            return Ok(Trace { walks, cases, critical });
        }
    }
}

impl<'a> Run<'a> {
    fn new(
        code: &'a Unrolled,
        steers: &'a Table<bool>,
        within: Within<'a>,
        (number, walk): (usize, &Walk),
    ) -> Self {
        let (function, thread) = (&code.function, walk.thread.each_ref().map(linear));
        let mut nodes = Table::new(function, Tainted::default());
        let threads = function
            .grid
            .zip(function.block)
            .map(|(grid, block)| [0, 1].map(|it| (grid[it] * block[it]) as i128));
        for leaf in function.leaves() {
            let value = match function[leaf].op {
                Op::Position(Position::ThreadInGrid(Some(axis))) => Some(thread[axis]),
                Op::Position(Position::ThreadInGrid(None)) => {
                    threads.and_then(|[width, height]| {
                        thread[0].plus(&thread[1].plus(&thread[2], height)?, width)
                    })
                }
                _ => function.constant(leaf).map(Linear::from),
            };
            nodes[leaf].0 = value.map_or(Value::Unknown, Value::Number);
        }
        let case = Case {
            walk: number,
            threads: Cells::by_axis(|it| {
                within.threads[it].start as i64..within.threads[it].end as i64
            }),
            reaches: vec![None; code.accesses.len()],
            decisions: vec![None; code.comparisons.len()],
            may_fail: false,
        };
        let (variables, epoch, epochs, control, left, critical) = <_>::default();
        Self {
            code,
            function,
            steers,
            within,
            nodes,
            variables,
            epoch,
            epochs,
            control,
            left,
            case,
            critical,
        }
    }

    /// Begins code that only some of the threads may run, as the buffers of the `taint` decide.
    fn doubt(&mut self, taint: u64) {
        self.epochs += 1;
        (self.epoch, self.control) = (self.epochs, self.control | taint);
    }

    /// Runs `inner`, after which the same threads go on as before it, unless some have left for further out.
    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T, Stop>) -> Result<T, Stop> {
        let (before, left) = ((self.epoch, self.control), self.left.len());
        let result = inner(self)?;
        if self.left.len() == left {
            (self.epoch, self.control) = before;
        } else {
            self.doubt(0);
        }
        Ok(result)
    }

    /// Returns the label for which all threads that are still there leave.
    fn block(&mut self, block: &[Statement]) -> Result<Option<Label>, Stop> {
        for statement in block {
            let jump = match statement {
                &Statement::Node(id) => self.node(id).map(|()| None)?,
                &Statement::Break(label) => Some(label),
                Statement::If { condition, then, otherwise } => {
                    match self.nodes[*condition].clone() {
                        Tainted(value, _) if let Some(truth) = value.truth() => {
                            self.block(if truth { then } else { otherwise })?
                        }
                        Tainted(_, taint) => self
                            .nested(|it| {
                                [then, otherwise]
                                    .into_iter()
                                    .try_for_each(|arm| it.perhaps(arm, taint))
                            })
                            .map(|()| None)?,
                    }
                }
                Statement::Scope { label, body, .. } => self.nested(|it| {
                    let mut jump = it.block(body)?.filter(|it| it != label);
                    if it.left.contains(label) {
                        it.left.retain(|it| it != label);
                        it.left.extend(jump.take());
                    }
                    Ok(jump)
                })?,
                Statement::Loop(it) => self.nested(|run| {
                    for variable in Effects::of(run.function, statement).writes {
                        run.variables
                            .entry(variable)
                            .and_modify(|it| it.0 = Tainted(Value::Unknown, u64::MAX));
                    }
                    let bounds = it.counter.map_or(u64::MAX, |counter| run.taint(counter));
                    // What an iteration leaves in a variable may keep the next from running.
                    run.critical |= bounds;
                    run.perhaps(&it.body, u64::MAX)?;
                    run.left.retain(|label| *label != it.label);
                    Ok(None)
                })?,
            };
            if jump.is_some() {
                return Ok(jump);
            }
        }
        Ok(None)
    }

    fn perhaps(&mut self, block: &[Statement], taint: u64) -> Result<(), Stop> {
        self.doubt(taint);
        let jump = self.block(block)?;
        self.left.extend(jump);
        Ok(())
    }

    fn taint(&self, id: Id) -> u64 {
        self.function[id].operands.iter().fold(0, |all, &it| all | self.nodes[it].1)
    }

    fn node(&mut self, id: Id) -> Result<(), Stop> {
        let (node, taint) = (&self.function[id], self.taint(id));
        let operand = |place: usize| self.nodes[node.operands[place]].0.clone();
        let value = match node.op {
            _ if node.access().is_some() => return self.access(id),
            Op::Declare(variable) | Op::Fill(variable) => {
                let value = match node.op {
                    Op::Fill(_) => Value::Unknown,
                    _ if node.operands.is_empty() => {
                        Value::of_bits(&self.function[variable].ty.innermost().into(), &[0])
                    }
                    _ => operand(0),
                };
                self.variables.insert(variable, (Tainted(value, taint), self.epoch));
                Value::Unknown
            }
            Op::Check(_) => {
                match operand(0).truth() {
                    Some(true) => {}
                    Some(false) if self.epoch == 0 => return Err(Stop::Refusal(Untraced::Fails)),
                    _ => {
                        (self.case.may_fail, self.critical) =
                            (true, self.critical | taint | self.control)
                    }
                }
                Value::Unknown
            }
            // Nothing is asked of the results after a failure.
            Op::Failed => Value::Number(0.into()),
            _ if !self.steers[id] => Value::Unknown,
            Op::Array => Value::Array((0..node.operands.len()).map(operand).collect()),
            Op::Select => {
                operand(0).truth().map_or(Value::Unknown, |it| operand(2 - usize::from(it)))
            }
            op if let Some(ty) = node.ty.as_discrete() => {
                let operands =
                    Vec::from_iter((0..node.operands.len()).map(|it| operand(it).number()));
                self.within
                    .apply(op, ty, &operands)
                    .map_err(Stop::Demand)?
                    .map_or(Value::Unknown, Value::Number)
            }
            _ => Value::Unknown,
        };
        if let Some(number) = self.code.numbers[id] {
            self.case.decisions[number] = Some(value.truth());
        }
        self.nodes[id] =
            if let Value::Number(_) = value { Tainted(value, 0) } else { Tainted(value, taint) };
        Ok(())
    }

    fn access(&mut self, id: Id) -> Result<(), Stop> {
        let access = self.function[id].access().expect("it was asked for one");
        let (variable, guard, mut taint) =
            (&self.function[access.variable], self.nodes[access.guard].0.truth(), self.taint(id));
        let content = match &variable.space {
            Space::Buffer { .. } => {
                let number = self.code.numbers[id].expect("all are listed");
                let element =
                    self.nodes[access.indices[0]].0.number().and_then(|it| self.form(&it));
                let is_certain = guard == Some(true) && self.epoch == 0;
                self.case.reaches[number] = (guard != Some(false)).then_some(Reach {
                    element,
                    is_certain: is_certain && access.indices.len() == 1,
                });
                // An unchecked index is in range only for true values.
                if self.is_unchecked(access.guard) {
                    self.critical |= self.control
                        | access.indices.iter().fold(0, |all, &it| all | self.nodes[it].1);
                }
                taint |= 1 << self.code.access(number).0.min(63);
                Value::Unknown
            }
            Space::Constant(bits) if self.steers[id] => Value::of_bits(&variable.ty, bits),
            _ => self.variables.get(&access.variable).map_or(
                Value::Unknown,
                |(Tainted(value, own), _)| {
                    taint |= own;
                    value.clone()
                },
            ),
        };
        if !variable.space.is_contended() && self.is_unchecked(access.guard) {
            self.critical |= self.control | taint;
        }
        if let (Some(value), Some((held, epoch))) =
            (access.value, self.variables.get_mut(&access.variable))
        {
            *held = match *epoch == self.epoch && guard == Some(true) && access.indices.is_empty() {
                true => self.nodes[value].clone(),
                false => Tainted(Value::Unknown, taint | self.control),
            };
        }
        let element = access.indices.iter().try_fold(content, |content, &index| match content {
            Value::Array(all) => all
                .get(usize::try_from(self.within.point(&self.nodes[index].0.number()?)?).ok()?)
                .cloned(),
            _ => None,
        });
        self.nodes[id] = Tainted(
            element
                .filter(|_| guard == Some(true) && !self.is_unchecked(access.guard))
                .unwrap_or_default(),
            taint,
        );
        Ok(())
    }

    fn is_unchecked(&self, guard: Id) -> bool {
        let node = &self.function[guard];
        node.op == Op::Failed
            || (node.op.is_pure()
                && node
                    .operands
                    .iter()
                    .any(|&it| self.function[it].ty == node.ty && self.is_unchecked(it)))
    }

    fn form(&self, index: &Linear) -> Option<Form> {
        let numbers = index
            .factors
            .iter()
            .copied()
            .chain([index.constant])
            .chain(index.ends(self.within.threads)?);
        let form = Form {
            start: index.constant as i64,
            factors: [0, 1, 2].map(|it| index.factors[it] as i64),
        };
        numbers.into_iter().all(|it| it.abs() < HUGE).then_some(form)
    }
}
