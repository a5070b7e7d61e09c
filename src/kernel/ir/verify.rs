//! Checks that a function is well formed. Debug builds do so after each pass.

use rustc_hash::FxHashSet;

use super::{
    Access, BOOL, Binary, Collective, Function, Id, Label, Op, Primitive, Space, Statement, Table,
    Type, USIZE, VariableId,
};

struct Verifier<'a> {
    function: &'a Function,
    /// `None` until a node's statement, and false after its block.
    is_in_scope: Table<Option<bool>>,
    declared: FxHashSet<VariableId>,
    labels: FxHashSet<Label>,
    /// The labels that a `Break` may name here.
    targets: Vec<Label>,
    is_block_level: bool,
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

impl Function {
    /// The error is the rule that the function breaks.
    pub fn verify(&self) -> Result<(), String> {
        let (declared, labels, targets) = <_>::default();
        let (is_in_scope, is_block_level) = (Table::new(self, None), self.is_block_form);
        Verifier { function: self, is_in_scope, declared, labels, targets, is_block_level }
            .block(&self.body)
    }
}

impl Verifier<'_> {
    fn block(&mut self, block: &[Statement]) -> Result<(), String> {
        block.iter().try_for_each(|statement| self.statement(statement))?;
        for id in block.iter().filter_map(Statement::node) {
            self.is_in_scope[id] = Some(false);
            if let Op::Declare(variable) | Op::Fill(variable) = self.function[id].op {
                self.declared.remove(&variable);
            }
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), String> {
        let function = self.function;
        let is_known = |&id: &Id| function[id].op.is_leaf() || self.is_in_scope[id] == Some(true);
        require(function.inputs(statement).iter().all(is_known), "a value is used in its scope")?;
        if let Some(id) = statement.node() {
            let is_counter = matches!(function[id].op, Op::Counter { .. });
            require(is_counter == statement.label().is_some(), "only a loop has a counter")?;
            require(self.is_in_scope[id].replace(true).is_none(), "a node is computed once")?;
            self.node(id).map_err(|rule| format!("{rule}, unlike {:?}", function[id]))?;
        }
        match statement {
            Statement::If { condition, .. } => {
                require(function[*condition].ty == BOOL, "a condition is a `bool`")?;
            }
            Statement::Break(label) => {
                require(self.targets.contains(label), "a break stays within its part")?;
            }
            _ => {}
        }
        let (targets, is_block_level) = (self.targets.clone(), self.is_block_level);
        if statement.is_part() {
            require(is_block_level, "only a block's own code has parts")?;
            (self.targets, self.is_block_level) = (Vec::new(), false);
        }
        if let Some(label) = statement.label() {
            require(self.labels.insert(label), "a label names one statement")?;
            self.targets.push(label);
        }
        statement.blocks().try_for_each(|inner| self.block(inner))?;
        (self.targets, self.is_block_level) = (targets, is_block_level);
        if let Statement::Loop(it) = statement {
            it.counter.iter().for_each(|&counter| self.is_in_scope[counter] = Some(false));
        }
        Ok(())
    }

    fn node(&mut self, id: Id) -> Result<(), String> {
        let (function, node) = (self.function, &self.function[id]);
        if let Op::Declare(variable) | Op::Fill(variable) = node.op {
            self.declared.insert(variable);
        }
        if let Some(access) = node.access() {
            let stored = access.value.filter(|_| matches!(node.op, Op::Store(_)));
            return self.access(access, stored.map_or(&node.ty, |value| &function[value].ty));
        }
        let (ty, types) =
            (&node.ty, Vec::from_iter(node.operands.iter().map(|&it| &function[it].ty)));
        let fits = match (node.op, &types[..]) {
            (Op::Binary(operator), [a, b]) if operator.is_comparison() => a == b && *ty == BOOL,
            (Op::Binary(operator), [a, b]) => *a == ty && (a == b || operator.is_shift()),
            (Op::Exact(Binary::Add | Binary::Subtract | Binary::Multiply), [a, b]) => {
                *a == ty && a == b && ty.innermost().is_signed()
            }
            (Op::Negate | Op::Not, [a]) => *a == ty,
            (Op::Cast, [a]) => a.as_primitive().and(ty.as_primitive()).is_some(),
            (Op::Select, [condition, a, b]) => **condition == BOOL && *a == ty && a == b,
            (Op::Method(_), [_, ..]) | (Op::Declare(_), []) | (Op::Fill(_) | Op::Poll, [_]) => true,
            (Op::Array, _) => {
                ty.as_array().is_some_and(|(element, len)| types == vec![element; len])
            }
            (Op::Counter { .. }, [start, end, step]) => {
                *start == ty && start == end && **step == USIZE
            }
            (Op::Declare(variable), [value]) => function[variable].ty == **value,
            (Op::Reduce(..), [value] | [value, _, _]) => *value == ty,
            (Op::Warp(Collective::Broadcast), [value, lane]) => {
                *value == ty && **lane == Primitive::U32.into()
            }
            (Op::Warp(collective), [value]) => *value == ty && collective != Collective::Broadcast,
            (Op::Contribute(..), [_] | [_, _, _]) | (Op::Collect(..), [] | [_, _]) => true,
            (Op::Check(site), [condition] | [condition, _]) => {
                **condition == BOOL && site < function.sites.len()
            }
            (Op::Print(_), all) => all.iter().all(|it| it.as_primitive().is_some()),
            (Op::Barrier | Op::Failed | Op::ShareFailure | Op::KeepLoop, []) => true,
            _ => false,
        };
        require(fits, "operands fit their operation")?;
        require(!(node.op.has_side_effect() && self.is_block_level), "a side effect happens once")?;
        let is_barrier = matches!(
            node.op,
            Op::Reduce(..) | Op::Contribute(..) | Op::Warp(_) | Op::Barrier | Op::ShareFailure
        );
        require(!is_barrier || self.is_block_level, "all threads of a block reach a barrier")
    }

    fn access(&self, access: Access<'_>, used: &Type) -> Result<(), String> {
        let (function, variable) = (self.function, &self.function[access.variable]);
        let is_declared =
            variable.space != Space::Private || self.declared.contains(&access.variable);
        require(is_declared, "a variable is used in its scope")?;
        let is_integer = |&index: &Id| function[index].ty.innermost().is_integer();
        require(access.indices.iter().all(is_integer), "an index is an integer")?;
        require(function[access.guard].ty == BOOL, "a guard is a `bool`")?;
        let is_writable = variable.space == Space::Private || variable.space.is_contended();
        require(access.value.is_none() || is_writable, "read-only memory is not written")?;
        // Barriers keep writes away from a block's own loads.
        let is_uniform = !variable.space.is_contended() || access.value.is_none();
        require(is_uniform || !self.is_block_level, "a block's own code does not race")?;
        let found = match access.indices.len().checked_sub(variable.space.axes()) {
            Some(depth) => (0..depth).try_fold(&variable.ty, |ty, _| Some(ty.as_array()?.0)),
            None => matches!(variable.space, Space::Table { .. }).then_some(&USIZE),
        };
        require(found == Some(used), "an access has the type of its place")
    }
}
