//! Which values depend on which.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::__kernel::ir::{self, Binary, Function, Id, Label, Op, Statement, Table, VariableId};

/// What may depend on some nodes, by its value or through a branch.
pub(crate) struct Dependents<'a> {
    function: &'a Function,
    pub nodes: Table<bool>,
    /// The loops and scopes whose ends may come sooner or later.
    pub labels: FxHashSet<Label>,
    variables: FxHashSet<VariableId>,
    /// How deeply each private variable is declared.
    depths: FxHashMap<VariableId, usize>,
    /// The enclosing labels, with their depths.
    enclosing: Vec<(Label, usize)>,
}

impl<'a> Dependents<'a> {
    pub fn of(function: &'a Function, is_source: impl Fn(Id) -> bool) -> Self {
        let (labels, variables, depths, enclosing) = <_>::default();
        let nodes = Table::new(function, false);
        let mut it = Self { function, nodes, labels, variables, depths, enclosing };
        let all = function.leaves().chain(ir::nodes(&function.body));
        all.for_each(|id| it.nodes[id] = is_source(id));
        loop {
            let known = it.labels.len() + it.variables.len();
            it.block(&function.body, 1, 0);
            if it.labels.len() + it.variables.len() == known {
                return it;
            }
        }
    }

    /// `steered` is the depth of the innermost block that may or may not run for the sources' sake.
    fn block(&mut self, block: &[Statement], depth: usize, steered: usize) {
        for statement in block {
            let has_input = self.function.inputs(statement).iter().any(|&id| self.nodes[id]);
            if let Some(id) = statement.node() {
                self.node(id, has_input, depth, steered);
            }
            if let Statement::Break(target) = statement {
                let left = self.enclosing.iter().skip_while(|(label, _)| label != target);
                self.labels
                    .extend(left.filter(|(_, depth)| *depth < steered).map(|(label, _)| label));
            }
            let label = statement.label();
            self.labels.extend(label.filter(|_| has_input));
            let steers = has_input || label.is_some_and(|label| self.labels.contains(&label));
            self.enclosing.extend(label.map(|label| (label, depth)));
            for inner in statement.blocks() {
                self.block(inner, depth + 1, if steers { depth + 1 } else { steered });
            }
            self.enclosing.truncate(self.enclosing.len() - usize::from(label.is_some()));
        }
    }

    fn node(&mut self, id: Id, has_input: bool, depth: usize, steered: usize) {
        let op = self.function[id].op;
        if let Op::Declare(variable) | Op::Fill(variable) = op {
            self.depths.insert(variable, depth);
        }
        // A reduction's partials are new each time.
        let (reads, writes) =
            if let Op::Reduce(..) = op { (None, None) } else { (op.reads(), op.writes()) };
        self.nodes[id] |= has_input || reads.is_some_and(|it| self.variables.contains(&it));
        let outlives_branch =
            |variable: &VariableId| self.depths.get(variable).copied().unwrap_or(0) < steered;
        let written = writes.filter(|variable| has_input || outlives_branch(variable));
        self.variables.extend(written);
    }
}

/// The nodes that can reach an index, a divisor, a condition or a loop's range, within their thread.
pub(crate) fn steering(function: &Function) -> Table<bool> {
    let (mut left, mut stored) = (Vec::new(), FxHashMap::<_, Vec<Id>>::default());
    ir::visit(&function.body, &mut |statement| {
        let inputs = function.inputs(statement);
        let &Statement::Node(id) = statement else { return left.extend(inputs) };
        let node = &function[id];
        if let Some(variable) = node.op.writes().filter(|&it| function[it].space.is_private()) {
            stored.entry(variable).or_default().extend(inputs);
        }
        match node.op {
            _ if let Some(access) = node.access() => left.extend(&inputs[..=access.indices.len()]),
            Op::Check(_) => left.extend(inputs),
            Op::Binary(Binary::Divide | Binary::Remainder)
            | Op::Method("div_ceil" | "div_euclid" | "rem_euclid")
                if node.ty.as_discrete().is_some() =>
            {
                left.push(inputs[1]);
            }
            _ => {}
        }
    });
    let mut steers = Table::new(function, false);
    while let Some(id) = left.pop() {
        let node = &function[id];
        // A reduction's value comes out of shared memory, after a barrier.
        if !std::mem::replace(&mut steers[id], true) && !matches!(node.op, Op::Reduce(..)) {
            left.extend(&node.operands);
            left.extend(node.op.reads().and_then(|it| stored.remove(&it)).into_iter().flatten());
        }
    }
    steers
}
