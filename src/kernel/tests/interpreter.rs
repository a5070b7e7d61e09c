//! Runs the integer code of a kernel of threads, one thread after another. It panics where C's behaviour
//! would be undefined.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::__kernel::ir::{
    Access, Binary, Coordinate, Function, Id, Label, Op, Position, Space, Statement, Table,
    VariableId,
};

/// A thread that takes more steps than this is given up.
const FUEL: u32 = 40_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    /// Each buffer is under the position of its address in the ABI.
    pub buffers: BTreeMap<usize, Vec<i128>>,
    /// These pairs are a buffer and an offset in it.
    pub read: BTreeSet<(usize, usize)>,
    pub written: BTreeSet<(usize, usize)>,
}

pub struct Launch<'a> {
    pub function: &'a Function,
    pub words: &'a [u64],
    pub grid: [usize; 3],
    pub block: [usize; 3],
    /// Its loops are C's, whose counters must not overflow.
    pub is_finished: bool,
}

pub struct OutOfFuel;

struct Thread<'a> {
    launch: &'a Launch<'a>,
    in_grid: [usize; 3],
    memory: &'a mut Memory,
    values: Table<i128>,
    variables: HashMap<VariableId, i128>,
    failure: Option<usize>,
    fuel: u32,
}

fn points([x, y, z]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..x * y * z).map(move |index| [index % x, index / x % y, index / x / y])
}

impl Launch<'_> {
    /// Gives the site of the first thread's first failure. All threads run, as on a GPU.
    pub fn run(&self, memory: &mut Memory) -> Result<Option<usize>, OutOfFuel> {
        self.threads()
            .try_fold(None, |failure, in_grid| Ok(failure.or(self.run_thread(in_grid, memory)?)))
    }

    pub fn threads(&self) -> impl Iterator<Item = [usize; 3]> {
        points([0, 1, 2].map(|axis| self.grid[axis] * self.block[axis]))
    }

    pub fn run_thread(
        &self,
        in_grid: [usize; 3],
        memory: &mut Memory,
    ) -> Result<Option<usize>, OutOfFuel> {
        let (values, variables) = (Table::new(self.function, 0), HashMap::new());
        let mut thread =
            Thread { launch: self, in_grid, memory, values, variables, failure: None, fuel: FUEL };
        self.function.leaves().for_each(|leaf| thread.compute(leaf));
        thread.block(&self.function.body)?;
        Ok(thread.failure)
    }
}

impl Thread<'_> {
    /// Gives the label that it breaks to.
    fn block(&mut self, block: &[Statement]) -> Result<Option<Label>, OutOfFuel> {
        for statement in block {
            let jump = match statement {
                &Statement::Node(id) => {
                    self.compute(id);
                    None
                }
                Statement::If { condition, then, otherwise } => {
                    self.block(if self.values[*condition] == 1 { then } else { otherwise })?
                }
                Statement::Scope { body, .. } => self.block(body)?,
                Statement::Loop(it) => self.repeat(it.counter, &it.body)?,
                Statement::Break(label) => Some(*label),
            };
            if jump.is_some() && jump != statement.label() {
                return Ok(jump);
            }
        }
        Ok(None)
    }

    fn repeat(
        &mut self,
        counter: Option<Id>,
        body: &[Statement],
    ) -> Result<Option<Label>, OutOfFuel> {
        let node = counter.map(|counter| &self.launch.function[counter]);
        let [mut value, end, step] =
            node.map_or([0, 1, 0], |it| it.first().map(|id| self.values[id]));
        let is_inclusive = node.is_some_and(|it| it.op == Op::Counter { is_inclusive: true });
        while value < end + i128::from(is_inclusive) {
            self.fuel = self.fuel.checked_sub(1 + body.len() as u32).ok_or(OutOfFuel)?;
            counter.iter().for_each(|&counter| self.values[counter] = value);
            if let Some(label) = self.block(body)? {
                return Ok(Some(label));
            }
            value += step;
            let overflows = node.is_some_and(|it| value > it.ty.innermost().highest());
            assert!(!(overflows && self.launch.is_finished), "a counter overflows");
        }
        Ok(None)
    }

    fn compute(&mut self, id: Id) {
        let node = &self.launch.function[id];
        let (ty, operands) =
            (node.ty.innermost(), Vec::from_iter(node.operands.iter().map(|&it| self.values[it])));
        let value = match (node.op, &operands[..]) {
            _ if let Some(access) = node.access() => self.access(access),
            (Op::Constant(bits), _) => bits.into(),
            (Op::Argument(word) | Op::Length(word), _) => self.launch.words[word].into(),
            (Op::Position(position), _) => self.position(position) as i128,
            (Op::Coordinate(coordinate, axis), _) => match coordinate {
                Coordinate::ThreadInBlock => {
                    self.position(Position::ThreadInBlock(Some(axis))) as i128
                }
                Coordinate::BlockInGrid => self.position(Position::BlockInGrid(Some(axis))) as i128,
                Coordinate::ThreadsInBlock => self.launch.block[axis] as i128,
                Coordinate::BlocksInGrid => self.launch.grid[axis] as i128,
            },
            (Op::Negate, &[a]) => -a,
            (Op::Not, &[a]) => {
                if ty.is_integer() {
                    !a
                } else {
                    1 - a
                }
            }
            (Op::Cast, &[a]) => a,
            (Op::Select, &[condition, a, b]) => {
                if condition == 1 {
                    a
                } else {
                    b
                }
            }
            (Op::Binary(operator) | Op::Exact(operator), &[a, b]) => {
                assert!(
                    !operator.is_shift() || (0..ty.bits().into()).contains(&b),
                    "a shift is too long"
                );
                let value = binary(operator, a, b);
                let may_wrap = node.op == Op::Binary(operator) && operator != Binary::Divide;
                assert!(
                    may_wrap || (ty.lowest()..=ty.highest()).contains(&value),
                    "{node:?} overflows"
                );
                value
            }
            (Op::Method("min"), &[a, b]) => a.min(b),
            (Op::Method("max"), &[a, b]) => a.max(b),
            (Op::Method("clamp"), &[a, low, high]) => {
                if a < low {
                    low
                } else {
                    a.min(high)
                }
            }
            (Op::Method("abs"), &[a]) => a.abs(),
            (Op::Method("rem_euclid"), &[a, b]) => a.rem_euclid(b),
            (Op::Method("div_ceil"), &[a, b]) => (a + b - 1) / b,
            (Op::Method("saturating_add"), &[a, b]) => (a + b).clamp(ty.lowest(), ty.highest()),
            (Op::Method("saturating_sub"), &[a, b]) => (a - b).clamp(ty.lowest(), ty.highest()),
            (Op::Declare(variable), value) => {
                *self.variables.entry(variable).insert_entry(value.iter().sum()).get()
            }
            (Op::Check(site), &[holds]) => {
                self.failure = self.failure.or((holds == 0).then_some(site));
                0
            }
            (Op::Failed, _) => self.failure.is_some().into(),
            (Op::Poll | Op::KeepLoop, _) => 0,
            _ => unreachable!("the programs have no {node:?}"),
        };
        self.values[id] = ty.integer(value as u64);
    }

    fn position(&self, position: Position) -> usize {
        let (&Launch { grid, block, .. }, at) = (self.launch, self.in_grid);
        let each = |of: &dyn Fn(usize) -> usize| [0, 1, 2].map(of);
        let along = |axis: Option<usize>, [x, y, z]: [usize; 3], [width, height, _]: [usize; 3]| {
            axis.map_or(x + width * (y + height * z), |axis| [x, y, z][axis])
        };
        let threads = each(&|axis| grid[axis] * block[axis]);
        match position {
            Position::ThreadInGrid(axis) => along(axis, at, threads),
            Position::ThreadInBlock(axis) => {
                along(axis, each(&|axis| at[axis] % block[axis]), block)
            }
            Position::BlockInGrid(axis) => along(axis, each(&|axis| at[axis] / block[axis]), grid),
            Position::ThreadsInGrid => threads.iter().product(),
            Position::ThreadsInBlock => block.iter().product(),
            Position::BlocksInGrid => grid.iter().product(),
        }
    }

    fn access(&mut self, Access { variable, guard, indices, value }: Access<'_>) -> i128 {
        if self.values[guard] == 0 {
            return 0;
        }
        let element = match &self.launch.function[variable].space {
            Space::Buffer { parameter, pitches, .. } => {
                let pitches = pitches.iter().map(|&pitch| self.values[pitch]).chain([1]);
                let offset: i128 = indices
                    .iter()
                    .zip(pitches)
                    .map(|(&index, pitch)| self.values[index] * pitch)
                    .sum();
                let place = (*parameter, usize::try_from(offset).expect("an index is negative"));
                (if value.is_some() { &mut self.memory.written } else { &mut self.memory.read })
                    .insert(place);
                self.memory
                    .buffers
                    .get_mut(parameter)
                    .unwrap()
                    .get_mut(place.1)
                    .expect("an index is out of range")
            }
            _ => self.variables.get_mut(&variable).unwrap(),
        };
        value.iter().for_each(|&value| *element = self.values[value]);
        *element
    }
}

fn binary(operator: Binary, a: i128, b: i128) -> i128 {
    match operator {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a.wrapping_mul(b),
        Binary::Divide => a / b,
        Binary::Remainder => a % b,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::ShiftLeft => a << b,
        Binary::ShiftRight => a >> b,
        Binary::Equal => (a == b).into(),
        Binary::NotEqual => (a != b).into(),
        Binary::Less => (a < b).into(),
        Binary::LessOrEqual => (a <= b).into(),
    }
}
