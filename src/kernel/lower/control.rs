//! Lowers branches, loops and jumps.

use super::place::Leaf;
use super::{Exit, Lowered, Lowering, Stop, Values};
use crate::__kernel::ir::{
    BOOL, Binary, Block, Id, Label, Op, Primitive, Statement, Threads, Type, USIZE, VariableId,
};
use crate::__kernel::syntax::{Expr, Kind, Range};

/// A longer chain of `else if` is lowered flat, since the passes and the C compilers recurse into branches.
const MAX_NESTED_ARMS: usize = 16;

impl Lowering<'_> {
    /// Lowers `expr`, and stores its value in `result`.
    pub(super) fn store_value(&mut self, result: &[VariableId], expr: &Expr) -> Lowered<()> {
        let values = self.value(expr)?;
        result.iter().zip(values).for_each(|(&result, value)| self.build().store(result, value));
        Ok(())
    }

    /// Declares a variable for each leaf of a value.
    pub(super) fn result(&mut self, name: &'static str, ty: &Type) -> Vec<VariableId> {
        let leaves = ty.leaves().into_iter();
        leaves.map(|(field, ty)| self.build().declare(field.unwrap_or(name), &ty, None)).collect()
    }

    pub(super) fn load_all(&mut self, variables: &[VariableId]) -> Values {
        variables.iter().map(|&it| self.build().load(it)).collect()
    }

    pub(super) fn branch(
        &mut self,
        ty: &Type,
        condition: &Expr,
        then: &Expr,
        otherwise: Option<&Expr>,
    ) -> Lowered<Values> {
        let (mut arms, mut last) = (vec![(condition, then)], otherwise);
        while let Some(Expr { kind: Kind::If(condition, then, otherwise), .. }) = last {
            arms.push((condition, then));
            last = otherwise.as_deref();
        }
        let result = &self.result("chosen", ty);
        if arms.len() > MAX_NESTED_ARMS {
            let label = self.function.add_label();
            self.scope(label, Threads::Same, |it| {
                for (condition, then) in arms {
                    let condition = it.operand(condition)?;
                    let (then, _) = it.nested(|it| {
                        it.store_value(result, then).and_then(|()| it.jump::<()>(label))
                    })?;
                    it.statements.push(Statement::when(condition, then));
                }
                it.nest(result, &[], last)
            })?;
        } else {
            self.nest(result, &arms, last)?;
        }
        let flags = Vec::from_iter(result.iter().map(|&it| self.chosen_flag(it)));
        Ok(flags
            .into_iter()
            .zip(result)
            .map(|(flag, &it)| flag.unwrap_or_else(|| self.build().load(it)))
            .collect())
    }

    /// Gives the last branch's condition if the variable only repeats it, as in `if c { Some(x) } else { None }`.
    /// Access maps then see through a test of that `Option`.
    fn chosen_flag(&self, variable: VariableId) -> Option<Id> {
        let Statement::If { condition, then, otherwise } = self.statements.last()? else {
            return None;
        };
        let stored = |arm: &Block| {
            let mut nodes = arm.iter().filter_map(Statement::node).map(|id| &self.function[id]);
            self.function.constant(nodes.find(|it| it.op == Op::Store(variable))?.access()?.value?)
        };
        (self.function[variable].ty == BOOL && [then, otherwise].map(stored) == [Some(1), Some(0)])
            .then_some(*condition)
    }

    /// Puts each of the arms in the `else` of the one before.
    fn nest(
        &mut self,
        result: &[VariableId],
        arms: &[(&Expr, &Expr)],
        last: Option<&Expr>,
    ) -> Lowered<()> {
        let [(condition, then), later @ ..] = arms else {
            return last.map_or(Ok(()), |expr| self.store_value(result, expr));
        };
        let condition = self.operand(condition)?;
        let (then, then_ends) = self.nested(|it| it.store_value(result, then))?;
        let (otherwise, otherwise_ends) = self.nested(|it| it.nest(result, later, last))?;
        self.statements.push(Statement::If { condition, then, otherwise });
        then_ends.or(otherwise_ends).ok_or(Stop::Diverged)
    }

    /// The result is a plain `&` or `|` of both sides, so that a branch on it knows of both.
    pub(super) fn short_circuit(&mut self, is_and: bool, left: &Expr, right: &Expr) -> Lowered<Id> {
        let left = self.operand(left)?;
        let (mut block, right) = self.nested(|it| it.operand(right))?;
        let is_pure = |statement: &Statement| matches!(statement, &Statement::Node(id) if self.function[id].op.is_pure());
        let right = match right {
            Some(right) if block.iter().all(is_pure) => {
                self.statements.append(&mut block);
                right
            }
            _ => {
                let holds = self.build().declare("holds", &BOOL, None);
                right.iter().for_each(|&it| self.function.build(&mut block).store(holds, it));
                let goes_on = if is_and { left } else { self.build().like(Op::Not, &[left]) };
                self.statements.push(Statement::when(goes_on, block));
                self.build().load(holds)
            }
        };
        Ok(self.build().binary(left, if is_and { Binary::And } else { Binary::Or }, right))
    }

    pub(super) fn for_loop(&mut self, range: &Range, body: &Expr) -> Lowered<()> {
        let (start, end) = (self.operand(&range.start)?, self.operand(&range.end)?);
        let step = match &range.step {
            Some((step, site)) => {
                let step = self.operand(step)?;
                let is_valid = self.build().with_constant(step, Binary::NotEqual, 0);
                self.or_one(is_valid, step, *site)
            }
            None => self.function.integer(Primitive::Usize, 1),
        };
        let (op, ty) = (Op::Counter { is_inclusive: range.is_inclusive }, &self.function[start].ty);
        let counter = self.function.add_node(op, ty.clone(), &[start, end, step]);
        let label = self.function.add_label();
        let (body, _) = self.nested(|it| {
            let mut value = counter;
            if range.is_reversed {
                let mut build = it.build();
                let last = build.with_constant(end, Binary::Subtract, (!range.is_inclusive).into());
                let distance = build.binary(counter, Binary::Subtract, start);
                value = build.binary(last, Binary::Subtract, distance);
            }
            it.bind(range.variable, &[value]);
            it.iteration(Exit { label, result: Vec::new() }, body)
        })?;
        self.statements.push(Statement::repeat(label, Some(counter), body));
        Ok(())
    }

    pub(super) fn while_loop(
        &mut self,
        ty: &Type,
        test: Option<&Expr>,
        body: &Expr,
    ) -> Lowered<Values> {
        let (result, label) = (self.result("result", ty), self.function.add_label());
        let (body, _) = self.nested(|it| {
            if let Some(test) = test {
                let goes_on = it.operand(test)?;
                let ends = it.build().like(Op::Not, &[goes_on]);
                it.statements.push(Statement::when(ends, Block::from([Statement::Break(label)])));
            }
            it.iteration(Exit { label, result: result.clone() }, body)
        })?;
        self.statements.push(Statement::repeat(label, None, body));
        Ok(self.load_all(&result))
    }

    /// The body of the loop with this `exit`. `continue` breaks out of a scope around it.
    fn iteration(&mut self, exit: Exit, body: &Expr) -> Lowered<()> {
        let scope = self.function.add_label();
        self.frame.targets.push((exit, scope));
        self.scope(scope, Threads::Same, |it| it.value(body).map(drop))?;
        self.frame.targets.pop();
        Ok(())
    }

    pub(super) fn labelled(&mut self, ty: &Type, body: &Expr) -> Lowered<Values> {
        let (result, label) = (self.result("result", ty), self.function.add_label());
        self.frame.targets.push((Exit { label, result: result.clone() }, label));
        self.scope(label, Threads::Same, |it| it.store_value(&result, body))?;
        self.frame.targets.pop();
        Ok(self.load_all(&result))
    }

    pub(super) fn map(
        &mut self,
        ty: &Type,
        source: &Expr,
        variable: usize,
        body: &Expr,
    ) -> Lowered<Values> {
        let (mut from, result) = (self.temporary(source)?, self.result("mapped", ty));
        let Some((element, _)) = ty.as_array() else {
            let values = self.load(&from);
            let (then, _) = self.nested(|it| {
                it.bind(variable, &values[1..]);
                it.store_value(&result[1..], body)
            })?;
            self.statements.push(Statement::when(values[0], then));
            self.build().store(result[0], values[0]);
            return Ok(self.load_all(&result));
        };
        let mut to = self.in_leaves(ty, result.iter().copied().map(Leaf::Variable).collect());
        let range = [self.count(0), self.length(&from), self.count(1)];
        let counter = self.function.add_node(Op::Counter { is_inclusive: false }, USIZE, &range);
        let (block, _) = self.nested(|it| {
            [&mut from, &mut to].into_iter().for_each(|place| it.index(place, counter));
            let old = it.load(&from);
            it.bind(variable, &old);
            let new = it.expect(body, element)?;
            it.store(&to, &new)
        })?;
        let label = self.function.add_label();
        self.statements.push(Statement::repeat(label, Some(counter), block));
        Ok(self.load_all(&result))
    }

    pub(super) fn target(&self, outward: usize) -> &(Exit, Label) {
        self.frame.targets.iter().nth_back(outward).expect("rustc found the loop")
    }

    pub(super) fn jump<T>(&mut self, label: Label) -> Lowered<T> {
        self.statements.push(Statement::Break(label));
        Err(Stop::Diverged)
    }

    /// Lowers `return` and `break`.
    pub(super) fn leave(&mut self, exit: Exit, value: Option<&Expr>) -> Lowered<()> {
        value.iter().try_for_each(|value| self.store_value(&exit.result, value))?;
        self.jump(exit.label)
    }
}
