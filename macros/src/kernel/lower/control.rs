//! Branches, loops and a block's parallel parts.

use proc_macro2::{Ident, Span, TokenStream};
use syn::{
    ExprForLoop, ExprIf, ExprMethodCall, ExprRange, Label, Lifetime, RangeLimits, Result,
    ReturnType, parse_quote,
};

use super::call::arguments;
use super::matching::has_pattern;
use super::statement::typed_binding;
use super::{Enclosing, Lowering, Meaning, bare};
use crate::kernel::ast::{
    Block, Expr, Gathering, Jump, Kind, Parallel, Range, Site, Storage, Target,
};
use crate::kernel::signature::{Form, binding, check_type, refuse};
use crate::tokens::code;

impl Lowering<'_> {
    pub(super) fn branch(&mut self, branch: &ExprIf) -> Result<Kind> {
        if has_pattern(&branch.cond) {
            return self.if_let(branch);
        }
        let (condition, then) = (self.boxed(&branch.cond)?, self.block(&branch.then_branch)?);
        let otherwise =
            branch.else_branch.as_ref().map(|(_, expr)| self.boxed(expr)).transpose()?;
        Ok(Kind::If(condition, then, otherwise))
    }

    pub(super) fn for_loop(&mut self, for_loop: &ExprForLoop) -> Result<Kind> {
        let Some((Ends { start, end, limits }, rev, step_by)) = counted(&for_loop.expr) else {
            return self.iterate(for_loop);
        };
        let Ok(counter) = binding(&for_loop.pat) else { return self.iterate(for_loop) };
        rev.map(arguments::<0>).transpose()?;
        let (start, end) = (self.expr(start)?, self.expr(end)?);
        let step = match step_by {
            Some(call) => {
                let [step] = arguments(call)?;
                Some((self.expr(step)?, Site::new("the step is zero", call, call.method.span())))
            }
            None => None,
        };
        self.scoped(|this| {
            let slot = this.slot_of(None);
            let variable = this.declare(counter, Storage::Value, slot);
            this.variables[variable].is_plain = true;
            let is_inclusive = matches!(limits, RangeLimits::Closed(_));
            let range =
                Range { variable, start, end, is_inclusive, is_reversed: rev.is_some(), step };
            let (target, body) = this.loop_body(for_loop.label.as_ref(), &for_loop.body)?;
            Ok(Kind::For(target, Box::new(range), body))
        })
    }

    pub(super) fn while_loop(
        &mut self,
        label: Option<&Label>,
        condition: Option<&syn::Expr>,
        body: &syn::Block,
    ) -> Result<Kind> {
        if let Some(condition) = condition.filter(|it| has_pattern(it)) {
            return self.rewritten(code!(#label loop { if #condition #body else { break } }));
        }
        let condition = self.scoped(|this| {
            this.enclosing.push(Enclosing::LoopCondition);
            condition.map(|condition| this.boxed(condition)).transpose()
        })?;
        let (target, body) = self.loop_body(label, body)?;
        Ok(Kind::While(target, condition, body))
    }

    fn loop_body(&mut self, label: Option<&Label>, body: &syn::Block) -> Result<(Target, Block)> {
        self.within(
            |it| Enclosing::Loop(label.map(|it| it.name.clone()), it),
            |this| this.block(body),
        )
    }

    pub(super) fn labelled(&mut self, label: &Label, body: &syn::Block) -> Result<Kind> {
        let (mut target, block) =
            self.within(|it| Enclosing::Block(label.name.clone(), it), |this| this.block(body))?;
        target.slot = target.slot.or_else(|| block.tail.is_some().then(|| self.slot_of(None)));
        Ok(Kind::Labelled(target, Box::new(Expr { span: block.braces, kind: Kind::Block(block) })))
    }

    /// Lowers what jumps can leave.
    pub(super) fn within<T>(
        &mut self,
        enclosing: impl FnOnce(Target) -> Enclosing,
        lower: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Target, T)> {
        let label =
            Lifetime { apostrophe: Span::mixed_site(), ident: self.hidden(Span::call_site()) };
        self.scoped(|this| {
            this.enclosing.push(enclosing(Target { label, slot: None }));
            let lowered = lower(this)?;
            Ok((this.target(0).clone(), lowered))
        })
    }

    fn target(&mut self, passed: usize) -> &mut Target {
        match self.enclosing.iter_mut().nth_back(passed) {
            Some(Enclosing::Loop(_, it) | Enclosing::Block(_, it) | Enclosing::Inlined(it)) => it,
            _ => unreachable!("it has just been found"),
        }
    }

    pub(super) fn leave(
        &mut self,
        jump: &syn::Expr,
        wanted: Option<&Lifetime>,
        value: Option<&syn::Expr>,
    ) -> Result<Kind> {
        let jump = self.jump(jump, wanted)?;
        self.with_value(jump, value, value.is_some())
    }

    /// Lowers `return`.
    pub(super) fn give_back(&mut self, value: Option<&syn::Expr>) -> Result<Kind> {
        let is_function =
            |it: &Enclosing| matches!(it, Enclosing::Inlined(_) | Enclosing::Parallel { .. });
        let passed = self.enclosing.iter().rev().position(is_function);
        match passed.zip(self.enclosing.iter().rfind(|it| is_function(it))) {
            Some((passed, Enclosing::Inlined(_))) => {
                let jump = self.jump_over(passed);
                self.with_value(jump, value, true)
            }
            _ => {
                self.has_return = true;
                Ok(Kind::Return(value.map(|it| self.boxed(it)).transpose()?))
            }
        }
    }

    fn with_value(
        &mut self,
        (jump, passed): (Jump, usize),
        value: Option<&syn::Expr>,
        is_typed: bool,
    ) -> Result<Kind> {
        if is_typed && self.target(passed).slot.is_none() {
            self.target(passed).slot = Some(self.slot_of(None));
        }
        Ok(Kind::Break(jump, value.map(|it| self.boxed(it)).transpose()?))
    }

    /// Also gives back how many of the enclosing things it passes.
    fn jump_over(&mut self, passed: usize) -> (Jump, usize) {
        let targets = self
            .enclosing
            .iter()
            .rev()
            .take(passed)
            .filter(|it| !matches!(it, Enclosing::LoopCondition));
        (Jump { targets_passed: targets.count(), label: self.target(passed).label.clone() }, passed)
    }

    pub(super) fn jump(
        &mut self,
        jump: &syn::Expr,
        wanted: Option<&Lifetime>,
    ) -> Result<(Jump, usize)> {
        for (passed, enclosing) in self.enclosing.iter().rev().enumerate() {
            let message = match enclosing {
                Enclosing::Loop(label, _) if wanted.is_none() || label.as_ref() == wanted => {
                    return Ok(self.jump_over(passed));
                }
                Enclosing::Block(label, _) if Some(label) == wanted => {
                    return Ok(self.jump_over(passed));
                }
                Enclosing::Loop(..) | Enclosing::Block(..) => continue,
                Enclosing::LoopCondition => {
                    "this cannot leave a loop's condition: move it to the body"
                }
                Enclosing::Inlined(_) => "this cannot leave a closure: `return` ends it",
                Enclosing::Parallel { .. } => {
                    "one thread cannot leave the block's loop: `return` ends its part"
                }
            };
            return refuse(jump, message);
        }
        refuse(jump, "there is no such loop around this: `return` leaves the function")
    }

    pub(super) fn warp_operation(
        &mut self,
        block: Ident,
        collective: TokenStream,
        call: &ExprMethodCall,
    ) -> Result<Expr> {
        let (span, mut lane) = (call.method.span(), None);
        if call.method == "warp_broadcast" {
            let [number, _] = arguments(call)?;
            if let syn::Expr::Closure(_) = bare(number) {
                return refuse(number, "the lane comes first: `warp_broadcast(lane, |t| ...)`");
            }
            let site =
                Site::new("a warp has no such lane", &code!(warp_broadcast(#number, ..)), span);
            lane = Some((self.boxed(number)?, site));
        }
        Ok(Expr { span, kind: self.parallel(block, Gathering::Warp(collective, lane), call)? })
    }

    pub(super) fn parallel(
        &mut self,
        block: Ident,
        gathering: Gathering,
        call: &ExprMethodCall,
    ) -> Result<Kind> {
        if self.closure_start().is_some() {
            let message = "parallel parts cannot nest: end the outer closure first, and keep each thread's values in `block.per_thread(...)`";
            return refuse(&call.method, message);
        }
        let argument = match gathering {
            Gathering::Warp(_, Some(_)) => arguments::<2>(call)?[1],
            _ => arguments::<1>(call)?[0],
        };
        let closure = match bare(argument) {
            syn::Expr::Closure(it) if it.inputs.len() == 1 && it.asyncness.is_none() => it,
            _ => return refuse(argument, "expected a closure that takes the thread: `|t| ...`"),
        };
        if let Some(token) = closure.capture {
            return refuse(token, "the threads work on the block's own variables: remove `move`");
        }
        let (thread, thread_type) = typed_binding(&closure.inputs[0])?;
        let output = match (&closure.output, &gathering) {
            (_, Gathering::Nothing) => self.slot_of(Some(&parse_quote!(()))),
            (ReturnType::Default, _) => self.slot_of(None),
            (ReturnType::Type(_, ty), _) => check_type(ty).map(|()| self.slot_of(Some(ty)))?,
        };
        let body = self.scoped(|this| {
            this.enclosing.push(Enclosing::Parallel { first_variable: this.variables.len() });
            this.bind(&thread, Meaning::Position(Form::Thread));
            this.expr(&closure.body)
        })?;
        let (thread_type, limits) = (thread_type.cloned(), std::mem::take(&mut self.limits));
        let parallel = Parallel { block, gathering, thread, thread_type, output, body, limits };
        Ok(Kind::Parallel(Box::new(parallel)))
    }
}

pub(super) struct Ends<'a> {
    pub start: &'a syn::Expr,
    pub end: &'a syn::Expr,
    pub limits: &'a RangeLimits,
}

/// Takes apart a range with `.rev()` and then `.step_by(n)` at most, which a loop can count through.
pub(super) fn counted(
    expr: &syn::Expr,
) -> Option<(Ends<'_>, Option<&ExprMethodCall>, Option<&ExprMethodCall>)> {
    let (range, step_by) = without_call(expr, "step_by");
    let (range, rev) = without_call(range, "rev");
    let syn::Expr::Range(ExprRange { start: Some(start), end: Some(end), limits, .. }) = range
    else {
        return None;
    };
    Some((Ends { start, end, limits }, rev, step_by))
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
