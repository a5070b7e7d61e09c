//! What tiling has to know of a task's code: the element that each thread reaches through each access.
//!
//! An access map holds for all launches, and so gives up at a branch, a table or a loop that decides an index. Here
//! the launch is known, so the code is specialised and unrolled, and then run on whole boxes of threads.

mod trace;
mod value;

use std::sync::Arc;

pub(crate) use trace::{Case, Trace, Untraced, Walk};

use super::analysis::cost;
use super::analysis::dependence::{Dependents, steering};
use super::ir::{self, Combine, Function, Id, Op, Space, Statement, Table};
use super::passes;
use crate::graph::{Assumptions, Kernel, StepWork};

/// A task's code, in which accesses and comparisons go by their numbers.
pub(crate) struct Unrolled {
    pub(super) function: Function,
    pub(super) accesses: Vec<Id>,
    pub(super) comparisons: Vec<Id>,
    /// Each of both kinds has its number here.
    numbers: Table<Option<usize>>,
    pub assumptions: Arc<Assumptions>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum AccessKind {
    Load,
    Store,
    Atomic(Combine),
}

/// The part of the code that some of its stores need.
pub(crate) struct Slice {
    /// These are the numbers of its accesses, in order.
    pub accesses: Vec<usize>,
    /// This leaves out accesses and what decides their indices.
    pub instructions: f32,
    pub nodes: usize,
    pub inlined_code: usize,
}

impl Unrolled {
    pub fn new(work: &StepWork, assumptions: Arc<Assumptions>) -> Self {
        let mut function = passes::function_of(work);
        passes::straighten(&mut function, &assumptions);
        let nodes = ir::nodes(&function.body);
        let is_access = |id: &Id| {
            function[*id]
                .access()
                .is_some_and(|it| matches!(function[it.variable].space, Space::Buffer { .. }))
        };
        let is_comparison = |id: &Id| {
            matches!(function[*id].op, Op::Binary(it) if it.is_comparison())
                && function[function[*id].operands[0]].ty.as_discrete().is_some()
        };
        let accesses = Vec::from_iter(nodes.iter().copied().filter(is_access));
        let comparisons = Vec::from_iter(nodes.iter().copied().filter(is_comparison));
        let mut numbers = Table::new(&function, None);
        for (number, &id) in accesses.iter().enumerate().chain(comparisons.iter().enumerate()) {
            numbers[id] = Some(number);
        }
        Self { function, accesses, comparisons, numbers, assumptions }
    }

    pub fn has_loop(&self) -> bool {
        ir::has_loop(&self.function.body)
    }

    pub fn access_count(&self) -> usize {
        self.accesses.len()
    }

    /// Gives the position of an access's buffer among those of the task, and what it does there.
    pub fn access(&self, number: usize) -> (usize, AccessKind) {
        let node = &self.function[self.accesses[number]];
        let variable = node.access().expect("it was listed as one").variable;
        let kind = match node.op {
            Op::Store(_) => AccessKind::Store,
            Op::Atomic(combine, _) => AccessKind::Atomic(combine),
            _ => AccessKind::Load,
        };
        (
            buffers(&self.function).position(|it| it == variable).expect("a buffer is a parameter"),
            kind,
        )
    }

    /// Gives the code without the writes to buffers that `is_kept` refuses.
    pub(super) fn sliced(&self, is_kept: impl Fn(usize) -> bool) -> Function {
        let mut function = self.function.clone();
        function.rewrite(|build, statement| match statement {
            Statement::Node(id)
                if build.function[id].op.writes().is_some()
                    && self.numbers[id].is_some_and(|it| !is_kept(it)) => {}
            _ => build.push(statement),
        });
        passes::prune(&mut function);
        function
    }

    pub fn slice(&self, stores: &[usize]) -> Slice {
        let function = self.sliced(|it| stores.contains(&it));
        let (mut nodes, steers) = (ir::nodes(&function.body), steering(&function));
        let is_data = |id: &&Id| {
            function[**id].access().is_none()
                && (!steers[**id] || function[**id].ty.innermost().is_float())
        };
        let instructions =
            nodes.iter().filter(is_data).map(|&it| cost::issue_slots(&function, it)).sum();
        nodes.sort_unstable();
        let accesses = (0..self.accesses.len())
            .filter(|&it| nodes.binary_search(&self.accesses[it]).is_ok())
            .collect();
        Slice {
            accesses,
            instructions,
            nodes: nodes.len(),
            inlined_code: cost::inlined_code(&function),
        }
    }
}

fn buffers(function: &Function) -> impl Iterator<Item = ir::VariableId> {
    function.parameters.iter().filter_map(|it| {
        if let ir::ParameterKind::Pointer(variable) = it.kind { Some(variable) } else { None }
    })
}

/// Finds the words of a `#[kernel]` that decide which thread reaches which element. The others, such as the number
/// of a time step, need not be known. The `field` is the position of the largest of its buffers.
pub(crate) fn placing_words(kernel: &Kernel, field: usize) -> Vec<usize> {
    let function = &kernel.0.prepared().expect("only a `#[kernel]` is tiled").function;
    let (steers, nodes) = (steering(function), ir::nodes(&function.body));
    let of_position = Dependents::of(function, |id| matches!(function[id].op, Op::Position(_)));
    let places = |word: &Dependents<'_>, id: Id| match function[id].op {
        Op::Counter { .. } => word.nodes[id],
        _ if let Some(access) = function[id].access() => {
            buffers(function).nth(field) == Some(access.variable)
                && access.indices.iter().any(|&it| word.nodes[it])
        }
        Op::Binary(operator) if function[id].ty == ir::BOOL && !operator.is_comparison() => false,
        op => op.is_pure() && steers[id] && word.nodes[id] && of_position.nodes[id],
    };
    let words = function.leaves().filter_map(|leaf| match function[leaf].op {
        Op::Argument(word) if steers[leaf] && function[leaf].ty.as_discrete().is_some() => {
            let dependents = Dependents::of(function, |it| it == leaf);
            (function[leaf].ty == ir::BOOL || nodes.iter().any(|&it| places(&dependents, it)))
                .then_some(word)
        }
        _ => None,
    });
    words.collect()
}
