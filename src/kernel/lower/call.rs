//! Inlines helpers.

use std::{mem, ptr};

use super::limits::MAX_NODES;
use super::place::Located;
use super::{Exit, Frame, Lowered, Lowering, Stop, Values};
use crate::__kernel::ir::{Op, Statement, Threads, any, has_loop};
use crate::__kernel::syntax::{Expr, Form, Function, Kind, Site, Storage};

enum Passed {
    Values(Values),
    Slice(Located),
}

impl<'a> Lowering<'a> {
    pub(super) fn call(
        &mut self,
        callee: &'a Function,
        arguments: &[Expr],
        site: Site,
    ) -> Lowered<Values> {
        let mut passed = Vec::new();
        for (argument, parameter) in arguments.iter().zip(&callee.variables) {
            passed.push(match parameter.slice_levels() {
                0 => Passed::Values(self.expect(argument, &parameter.ty)?),
                _ => Passed::Slice(self.slice(argument)?),
            });
        }
        let blamed = self.blamed;
        self.blamed = blamed.or((callee.form == Form::BuiltIn).then_some(site));
        let mut values = self.run(callee, passed)?;
        self.blamed = blamed;
        for (argument, parameter) in arguments.iter().zip(&callee.variables).rev() {
            if let (Kind::Read(place), Storage::Lent) = (&argument.kind, parameter.storage) {
                let own = values.drain(values.len() - parameter.ty.leaves().len()..).collect();
                self.write(place, |_, _| Ok(own))?;
            }
        }
        Ok(values)
    }

    /// Gives what an assigning operator makes of the place.
    pub(super) fn update(
        &mut self,
        operator: &'a Function,
        place: &Located,
        right: Values,
    ) -> Lowered<Values> {
        let old = self.load(place);
        self.run(operator, vec![Passed::Values(old), Passed::Values(right)])
    }

    /// Gives the result, and then the new values of what was lent.
    fn run(&mut self, callee: &'a Function, passed: Vec<Passed>) -> Lowered<Values> {
        let name = callee.name;
        if self.callers.iter().chain([&self.frame.syntax]).any(|&caller| ptr::eq(caller, callee)) {
            return Err(Stop::Refused(format!(
                "the helper `{name}` calls itself, directly or through others, and a GPU has no \
                 stack for that; write a loop"
            )));
        } else if self.function.node_count() > MAX_NODES {
            return Err(Stop::Refused(format!(
                "with its helpers inlined it has more than {MAX_NODES} operations; call `{name}` \
                 or its callers from a loop"
            )));
        }
        let is_block_level = mem::replace(&mut self.is_block_level, false);
        let (body, value) = self.nested(|it| it.inline(callee, passed))?;
        let value = value.expect("a helper's scope ends");
        self.is_block_level = is_block_level;
        let needs_one_thread = |op: Op| {
            let memory = op.reads().or(op.writes());
            op == Op::Failed
                || op.has_side_effect()
                || memory.is_some_and(|it| self.function[it].space.is_contended())
        };
        // A block's own loops would take a barrier for each iteration.
        if is_block_level && (has_loop(&body) || self.function.has_op(&body, needs_one_thread)) {
            return Ok(self.first_thread(body, &value));
        }
        self.statements.extend(body);
        Ok(value)
    }

    fn inline(&mut self, callee: &'a Function, passed: Vec<Passed>) -> Lowered<Values> {
        let result = self.result("result", &callee.body.ty);
        let label = self.function.add_label();
        let frame = Frame::new(callee, Exit { label, result: result.clone() });
        let caller = mem::replace(&mut self.frame, frame);
        self.callers.push(caller.syntax);
        for (id, argument) in passed.into_iter().enumerate() {
            match argument {
                Passed::Values(values) => self.bind(id, &values),
                Passed::Slice(slice) => self.frame.bindings[id] = Some(slice),
            }
        }
        let (mut body, values) = self.nested(|it| it.value(&callee.body))?;
        self.callers.pop();
        let bindings = mem::replace(&mut self.frame, caller).bindings;

        let mut values = values.filter(|it| it.len() == result.len()).unwrap_or_default();
        let returns = any(&body, &|it| matches!(it, &Statement::Break(target) if target == label));
        if !returns && !values.is_empty() {
            self.statements.append(&mut body);
        } else {
            result
                .iter()
                .zip(values)
                .for_each(|(&to, value)| self.function.build(&mut body).store(to, value));
            self.statements.push(Statement::Scope { label, threads: Threads::Same, body });
            values = self.load_all(&result);
        }
        let lent =
            bindings.iter().zip(&callee.variables).filter(|it| it.1.storage == Storage::Lent);
        values.extend(lent.filter_map(|it| it.0.as_ref()).flat_map(|it| self.load(it)));
        Ok(values)
    }
}
