//! Branches, loops and a block's parallel parts.

use proc_macro2::Ident;
use syn::{
    ExprForLoop, ExprIf, ExprMethodCall, ExprRange, Label, Lifetime, RangeLimits, Result,
    ReturnType, parse_quote,
};

use super::call::arguments;
use super::statement::typed_binding;
use super::{Enclosing, Lowering, Meaning, bare};
use crate::kernel::ast::{Block, Jump, Kind, Parallel, Range, Site, Storage};
use crate::kernel::operation::Combine;
use crate::kernel::signature::{Form, binding, check_type, refuse};

impl Lowering<'_> {
    pub(super) fn branch(&mut self, branch: &ExprIf) -> Result<Kind> {
        let (condition, then) = (self.boxed(&branch.cond)?, self.block(&branch.then_branch)?);
        let otherwise =
            branch.else_branch.as_ref().map(|(_, expr)| self.boxed(expr)).transpose()?;
        Ok(Kind::If(condition, then, otherwise))
    }

    pub(super) fn for_loop(&mut self, for_loop: &ExprForLoop) -> Result<Kind> {
        let (range, step_by) = without_call(&for_loop.expr, "step_by");
        let (range, rev) = without_call(range, "rev");
        rev.map(arguments::<0>).transpose()?;
        let (start, end, limits) = match range {
            syn::Expr::Range(ExprRange { start: Some(start), end: Some(end), limits, .. }) => {
                (self.expr(start)?, self.expr(end)?, limits)
            }
            syn::Expr::Range(_) => return refuse(range, "a range needs both its ends"),
            syn::Expr::MethodCall(call) if call.method == "step_by" && rev.is_some() => {
                let message =
                    "`.rev()` goes first in a kernel: write `(a..=last).rev().step_by(n)`";
                return refuse(&call.method, message);
            }
            _ => {
                let message = "a kernel's `for` goes over a range, with `.rev()` and `.step_by(n)` at most: write `for i in 0..x.len()` and use `x[i]`";
                return refuse(range, message);
            }
        };
        let step = match step_by {
            Some(call) => {
                let [step] = arguments(call)?;
                Some((self.expr(step)?, Site::new("the step is zero", call, call.method.span())))
            }
            None => None,
        };
        let label = for_loop.label.as_ref().map(|label| label.name.clone());
        self.scoped(|this| {
            let slot = this.slot_of(None);
            let variable = this.declare(binding(&for_loop.pat)?, Storage::Value, slot);
            let is_inclusive = matches!(limits, RangeLimits::Closed(_));
            let range =
                Range { variable, start, end, is_inclusive, is_reversed: rev.is_some(), step };
            let body = this.loop_body(label.clone(), &for_loop.body)?;
            Ok(Kind::For(label, Box::new(range), body))
        })
    }

    pub(super) fn while_loop(
        &mut self,
        label: Option<&Label>,
        condition: Option<&syn::Expr>,
        body: &syn::Block,
    ) -> Result<Kind> {
        let condition = self.scoped(|this| {
            this.enclosing.push(Enclosing::LoopCondition);
            condition.map(|condition| this.boxed(condition)).transpose()
        })?;
        let label = label.map(|label| label.name.clone());
        Ok(Kind::While(label.clone(), condition, self.loop_body(label, body)?))
    }

    fn loop_body(&mut self, label: Option<Lifetime>, body: &syn::Block) -> Result<Block> {
        self.scoped(|this| {
            this.enclosing.push(Enclosing::Loop(label));
            this.block(body)
        })
    }

    pub(super) fn jump(&self, jump: &syn::Expr, wanted: &Option<Lifetime>) -> Result<Jump> {
        for (loops_passed, enclosing) in self.enclosing.iter().rev().enumerate() {
            match enclosing {
                Enclosing::Loop(_) if wanted.is_none() => {
                    return Ok(Jump { label: None, loops_passed });
                }
                Enclosing::Loop(label) if label == wanted => {
                    return Ok(Jump { label: label.clone(), loops_passed });
                }
                Enclosing::Loop(_) => {}
                Enclosing::LoopCondition => {
                    return refuse(
                        jump,
                        "this cannot leave a loop's condition: move it to the body",
                    );
                }
                Enclosing::Closure { .. } => {
                    let message =
                        "one thread cannot leave the block's loop: `return` ends its part";
                    return refuse(jump, message);
                }
            }
        }
        refuse(jump, "there is no such loop around this: `return` leaves the function")
    }

    pub(super) fn parallel(
        &mut self,
        block: Ident,
        combine: Option<Combine>,
        call: &ExprMethodCall,
    ) -> Result<Kind> {
        if self.closure_start().is_some() {
            let message = "parallel parts cannot nest: end the outer closure first, and keep each thread's values in `block.per_thread(...)`";
            return refuse(&call.method, message);
        }
        let [argument] = arguments(call)?;
        let closure = match bare(argument) {
            syn::Expr::Closure(it) if it.inputs.len() == 1 && it.asyncness.is_none() => it,
            _ => return refuse(argument, "expected a closure that takes the thread: `|t| ...`"),
        };
        if let Some(token) = closure.capture {
            return refuse(token, "the threads work on the block's own variables: remove `move`");
        }
        let (thread, thread_type) = typed_binding(&closure.inputs[0])?;
        let output = match (&closure.output, combine) {
            (_, None) => self.slot_of(Some(&parse_quote!(()))),
            (ReturnType::Default, _) => self.slot_of(None),
            (ReturnType::Type(_, ty), _) => check_type(ty).map(|()| self.slot_of(Some(ty)))?,
        };
        let body = self.scoped(|this| {
            this.enclosing.push(Enclosing::Closure { first_variable: this.variables.len() });
            this.bind(&thread, Meaning::Position(Form::Thread));
            this.expr(&closure.body)
        })?;
        let (thread_type, limits) = (thread_type.cloned(), std::mem::take(&mut self.limits));
        let parallel = Parallel { block, combine, thread, thread_type, output, body, limits };
        Ok(Kind::Parallel(Box::new(parallel)))
    }
}

/// Takes a last call of `method` off `expr`, if it ends in one.
fn without_call<'a>(
    expr: &'a syn::Expr,
    method: &str,
) -> (&'a syn::Expr, Option<&'a ExprMethodCall>) {
    match bare(expr) {
        syn::Expr::MethodCall(call) if call.method == method => (bare(&call.receiver), Some(call)),
        expr => (expr, None),
    }
}
