//! Closures, whose bodies are lowered again at each call.

use std::mem;

use syn::spanned::Spanned;
use syn::{ExprClosure, Result, ReturnType};

use super::statement::finished;
use super::{Enclosing, Lowering, Meaning};
use crate::kernel::ast::{Expr, Kind, Slot, Statement};
use crate::kernel::signature::{check_type, refuse};

#[derive(Clone)]
pub(super) struct Closure {
    syntax: ExprClosure,
    /// These were in scope where it was written.
    names: Vec<(proc_macro2::Ident, Meaning)>,
    /// All calls agree on the types of the parameters, as in Rust.
    slots: Vec<Slot>,
}

impl Lowering<'_> {
    pub(super) fn closure(&mut self, syntax: &ExprClosure) -> Result<usize> {
        if let Some(token) = syntax.capture {
            return refuse(token, "a kernel's closures are called in place: remove `move`");
        } else if let Some(token) = syntax.asyncness {
            return refuse(token, "a kernel's closures cannot be `async`");
        }
        self.closures.push(Closure {
            syntax: syntax.clone(),
            names: self.names.clone(),
            slots: Vec::new(),
        });
        Ok(self.closures.len() - 1)
    }

    pub(super) fn call_closure(
        &mut self,
        index: usize,
        arguments: &[&syn::Expr],
        call: &dyn quote::ToTokens,
    ) -> Result<Kind> {
        let Closure { syntax, mut names, slots } = self.closures[index].clone();
        if syntax.inputs.len() != arguments.len() {
            return refuse(
                call,
                format!(
                    "this closure takes {} arguments, and is given {}",
                    syntax.inputs.len(),
                    arguments.len()
                ),
            );
        }
        self.scoped(|this| {
            let (outer, mut statements, mut parts) = (this.names.len(), Vec::new(), <_>::default());
            let mut found = Vec::new();
            for (position, (pattern, argument)) in syntax.inputs.iter().zip(arguments).enumerate() {
                let before = statements.len();
                this.evaluate(
                    (pattern, None),
                    argument,
                    slots.get(position).copied(),
                    &mut parts,
                    &mut statements,
                )?;
                found.extend(match &statements[before..] {
                    [Statement::Let(id, _)] if this.variables[*id].storage.slice_levels() == 0 => {
                        Some(this.variables[*id].slot)
                    }
                    _ => None,
                });
            }
            if slots.is_empty() && found.len() == arguments.len() {
                this.closures[index].slots = found;
            }
            names.extend_from_slice(&this.names[outer..]);
            let callers = mem::replace(&mut this.names, names);
            let lowered = this.within(Enclosing::Inlined, |this| {
                this.bind_parts(parts, &mut statements)?;
                this.expr(&syntax.body)
            });
            this.names = callers;
            let (target, mut body) = lowered?;
            let span = syntax.body.span();
            if target.slot.is_some() {
                body = Expr { span, kind: Kind::Labelled(target, Box::new(body)) };
            }
            if let ReturnType::Type(_, ty) = &syntax.output {
                check_type(ty)?;
                let slot = this.slot_of(Some(ty));
                body = this.hold(body, slot, &mut statements);
            }
            statements.push(Statement::Expr(body, None));
            Ok(Kind::Block(finished(statements, span)))
        })
    }
}
