//! Branches and `return`.

use super::code::Code;
use super::writer::{Lines, Writer, braced};
use crate::__kernel::ir::{Expr, Form, Operator, Type};

impl Writer<'_> {
    /// The statements and the value of code that runs only if `condition` holds.
    fn given<T>(&mut self, condition: &Code, write: impl FnOnce(&mut Self) -> T) -> (Lines, T) {
        self.nested(|writer| {
            writer.facts.extend(condition.implies.iter().cloned());
            write(writer)
        })
    }

    pub(super) fn branch(&mut self, condition: &Expr, then: &Expr, otherwise: Option<&Expr>) {
        let condition = self.value(condition);
        let (then, ()) = self.given(&condition, |writer| writer.statement(then));
        let (otherwise, _) = self.nested(|writer| otherwise.map(|it| writer.statement(it)));
        self.if_else(&condition, then, otherwise);
    }

    fn if_else(&mut self, condition: &Code, then: Lines, mut otherwise: Lines) {
        self.braces(&format!("if ({condition})"), then);
        let Some((first, rest)) = otherwise.split_first() else { return };
        let is_one_if = first.starts_with("if (")
            && first.ends_with('{')
            && rest.iter().all(|line| line.starts_with([' ', '}']));
        if is_one_if {
            otherwise[0].insert_str(0, "} else ");
        } else {
            otherwise = braced("} else", otherwise);
        }
        self.lines.pop();
        self.lines.extend(otherwise);
    }

    /// An `if` that has a value.
    pub(super) fn choice(&mut self, ty: &Type, test: &Expr, then: &Expr, otherwise: &Expr) -> Code {
        let condition = self.value(test);
        let name = self.names.claim("chosen");
        let then = self.given(&condition, |writer| writer.value(then));
        let otherwise = self.nested(|writer| writer.value(otherwise));
        if then.0.is_empty() && otherwise.0.is_empty() && ty.as_primitive().is_some() {
            return condition.choose(&then.1, &otherwise.1);
        }
        let [then, otherwise] = [then, otherwise].map(|(mut lines, value)| {
            lines.extend((!value.is_nothing()).then(|| format!("{name} = {value};")));
            lines
        });
        self.declare_zeroed(&name, ty);
        self.if_else(&condition, then, otherwise);
        Code::fixed(name)
    }

    pub(super) fn short_circuit(&mut self, operator: Operator, left: &Expr, right: &Expr) -> Code {
        let left = self.value(left);
        let name = Code::fixed(self.names.claim("holds"));
        let (goes_on, known) = match operator {
            Operator::And => (name.clone(), left.clone()),
            _ => (name.prefixed("!"), Code::nothing()),
        };
        let (mut lines, right) = self.given(&known, |writer| writer.value(right));
        if lines.is_empty() {
            return left.binary(operator.symbol(), &right);
        }
        lines.push(format!("{name} = {right};"));
        self.line(format!("bool {name} = {left};"));
        self.only_if(Some(goes_on), lines);
        name
    }

    /// `return`.
    pub(super) fn leave(&mut self, value: Option<&Expr>) {
        let code = value.map_or_else(Code::nothing, |value| self.value(value));
        if self.part.is_some() {
            self.leave_part(&code);
        } else if self.function.form != Form::Helper {
            self.report();
            self.line("return;");
        } else if !code.is_nothing() {
            self.line(format!("return {code};"));
        } else if self.function.body.ty == Type::Unit {
            self.line("return;");
        }
    }

    /// A block's own code leaves if any of its threads has failed.
    pub(super) fn leave_if_failed(&mut self) {
        let has_failed = if self.is_block_level() && self.program.can_fail {
            Code::variable(self.vote())
        } else if self.has_not_failed().is_some() {
            self.failed()
        } else {
            return;
        };
        let (lines, ()) = self.nested(|writer| {
            if writer.function.form == Form::Helper && writer.function.body.ty != Type::Unit {
                writer.return_unspecified();
            } else {
                writer.leave(None);
            }
        });
        self.only_if(Some(has_failed), lines);
    }

    /// From a helper that has a value.
    pub(super) fn return_unspecified(&mut self) {
        let name = self.names.claim("unspecified");
        self.declare_zeroed(&name, &self.function.body.ty);
        self.line(format!("return {name};"));
    }
}
