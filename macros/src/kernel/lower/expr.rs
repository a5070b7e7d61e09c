//! Expressions that compute a value.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{ExprBinary, ExprCast, ExprUnary, Lit, Result, Stmt, UnOp};

use super::matching::is_variant;
use super::place::Usage;
use super::refusal::outside_the_language;
use super::statement::finished;
use super::{Lowering, Meaning, bare};
use crate::kernel::ast::{Block, Expr, Kind, Operation, Owner, Scaling, Site, Statement};
use crate::kernel::operation::Operator;
use crate::kernel::signature::{NO_TEXT, TOO_WIDE, check_type, refuse};
use crate::tokens::{code, hygienic};

impl Lowering<'_> {
    pub(super) fn expr(&mut self, expr: &syn::Expr) -> Result<Expr> {
        use syn::Expr as E;
        let expr = bare(expr);
        let kind = match expr {
            E::Lit(literal) => {
                check_literal(&literal.lit)?;
                Kind::Literal(self.slot_of(None), literal.to_token_stream())
            }
            E::Path(path) if self.local(expr).is_none() && is_variant(&path.path, "None") => {
                Kind::Known(self.slot_of(None), path.to_token_stream())
            }
            E::Path(_) if let Some((name, Meaning::Prepared(index))) = self.local(expr) => self
                .prepared[index]
                .take()
                .map_or_else(|| refuse(name, "this name is the macro's own"), Ok)?,
            E::Path(path) if self.is_mutable_reference(expr) => {
                return refuse(
                    path,
                    "a `&mut` is not a value in a kernel: put `*` before this to copy what it refers to",
                );
            }
            E::Reference(it) if it.mutability.is_none() => return self.expr(&it.expr),
            E::Tuple(tuple) if tuple.elems.is_empty() => Kind::Known(self.slot_of(None), code!(())),
            E::Tuple(tuple) => {
                let fields = self
                    .all(&tuple.elems)?
                    .into_iter()
                    .enumerate()
                    .map(|(index, it)| (index.into(), it));
                Kind::Struct(self.slot_of(None), None, fields.collect(), None)
            }
            E::Struct(it) if it.qself.is_none() => {
                let fields = it
                    .fields
                    .iter()
                    .map(|field| Ok((field.member.clone(), self.expr(&field.expr)?)));
                let fields = fields.collect::<Result<_>>()?;
                let base = it.rest.as_ref().map(|base| self.boxed(base)).transpose()?;
                Kind::Struct(self.slot_of(None), Some(it.path.clone()), fields, base)
            }
            E::Match(it) => self.matching(it)?,
            E::Try(it) => self.question_mark(it)?,
            E::Macro(call) => self.macro_call(&call.mac)?,
            E::Assign(it) if matches!(*it.left, E::Tuple(_) | E::Array(_)) => {
                self.assign_parts(it)?
            }
            E::Path(path) if self.local(expr).is_none() => {
                self.constants.push(path.clone());
                let last = path.path.segments.last().expect("a path has a segment");
                Kind::Constant(self.constants.len() - 1, last.ident.clone())
            }
            E::Path(_)
            | E::Index(_)
            | E::Field(_)
            | E::Unary(ExprUnary { op: UnOp::Deref(_), .. }) => {
                Kind::Read(self.place(expr, Usage::Read)?)
            }
            E::Unary(unary) => self.unary(unary)?,
            E::Binary(binary) => self.binary(binary)?,
            E::Assign(assign) => {
                let value = self.boxed(&assign.right)?;
                Kind::Assign(self.place(&assign.left, Usage::Write)?, None, value)
            }
            E::Cast(cast) => self.cast(cast)?,
            E::Array(array) if array.elems.is_empty() => {
                return refuse(array, "a kernel's arrays have at least one element");
            }
            E::Array(array) => Kind::Array(self.slot_of(None), self.all(&array.elems)?),
            E::Repeat(repeat) => {
                Kind::Repeat(self.slot_of(None), self.boxed(&repeat.expr)?, repeat.len.clone())
            }
            E::Call(call) => self.call(call)?,
            E::MethodCall(call) => self.method_call(call)?,
            E::Block(block) => match &block.label {
                Some(label) => self.labelled(label, &block.block)?,
                None => Kind::Block(self.block(&block.block)?),
            },
            E::Unsafe(block) => self.scoped(|this| {
                this.is_unsafe = true;
                let unsafety = Some(block.unsafe_token);
                Ok(Kind::Block(Block { unsafety, ..this.block(&block.block)? }))
            })?,
            E::If(branch) => self.branch(branch)?,
            E::ForLoop(for_loop) => self.for_loop(for_loop)?,
            E::While(it) => self.while_loop(it.label.as_ref(), Some(&it.cond), &it.body)?,
            E::Loop(it) => self.while_loop(it.label.as_ref(), None, &it.body)?,
            E::Break(it) => self.leave(expr, it.label.as_ref(), it.expr.as_deref())?,
            E::Continue(it) => Kind::Continue(self.jump(expr, it.label.as_ref())?.0),
            E::Return(it) => self.give_back(it.expr.as_deref())?,
            _ => return outside_the_language(expr),
        };
        let span = match expr {
            E::Binary(binary) => binary.op.span(),
            E::MethodCall(call) => call.method.span(),
            _ => expr.span(),
        };
        Ok(Expr { span, kind })
    }

    pub(super) fn boxed(&mut self, expr: &syn::Expr) -> Result<Box<Expr>> {
        self.expr(expr).map(Box::new)
    }

    pub(super) fn all<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e syn::Expr>,
    ) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn unary(&mut self, unary: &ExprUnary) -> Result<Kind> {
        let operand = self.boxed(&unary.expr)?;
        Ok(match (unary.op, bare(&unary.expr), &operand.kind) {
            // `-128i8` is in range only as a whole.
            (UnOp::Neg(minus), syn::Expr::Lit(literal), &Kind::Literal(slot, _)) => {
                Kind::Literal(slot, code!(#minus #literal))
            }
            (operator, ..) if !self.is_plain(&operand) => {
                let name = if let UnOp::Neg(_) = operator { "neg" } else { "not" };
                self.function(
                    Owner::Receiver,
                    Ident::new(name, hygienic(operator.span())),
                    vec![*operand],
                    unary,
                )
                .into()
            }
            (UnOp::Neg(_), ..) => Kind::Negate(operand),
            _ => Kind::Not(operand),
        })
    }

    fn binary(&mut self, binary: &ExprBinary) -> Result<Kind> {
        let Some((operator, assigns)) = Operator::of(binary.op) else {
            return refuse(binary.op, "a kernel does not have this operator");
        };
        let site = operator.problem.map(|problem| Site::new(problem, binary, binary.op.span()));
        if assigns {
            let (first, value) = (self.touches.len(), self.boxed(&binary.right)?);
            let (second, place) = (self.touches.len(), self.place(&binary.left, Usage::Update)?);
            let callee = (!self.holds_numbers(&place)).then(|| self.slot_of(None));
            // Rust finds the place first unless both sides are primitive, which only rustc knows. The last touch is the place's own.
            let sides = [first..second, second..self.touches.len() - 1];
            let mut all = if callee.is_some() {
                self.in_either_order(sides, &binary.op)?
            } else {
                Vec::new()
            };
            let (span, kind) = (
                binary.op.span(),
                Kind::Assign(place, Some(Operation { operator, site, callee }), value),
            );
            if all.is_empty() {
                return Ok(kind);
            }
            all.push(Statement::Expr(Expr { span, kind }, None));
            return Ok(Kind::Block(finished(all, span)));
        }
        let (left, right) = (self.boxed(&binary.left)?, self.boxed(&binary.right)?);
        let is_open =
            operator.overload.is_some() && !(self.is_plain(&left) && self.is_plain(&right));
        let operation = Operation { operator, site, callee: is_open.then(|| self.slot_of(None)) };
        self.note_comparison(binary.op, &left, &right);
        self.has_pairs |= Scaling::halves(&operation, [&left, &right]) && self.follows_x(&left);
        Ok(Kind::Binary(operation, left, right))
    }

    fn cast(&mut self, cast: &ExprCast) -> Result<Kind> {
        check_type(&cast.ty)?;
        let slot = self.slot_of(Some(&cast.ty));
        // rustc gives the literal in `3000000000 as u64` the type of the cast, unless it is wrapped.
        if let Some(literal) = literal_within(&cast.expr) {
            check_literal(literal)?;
            return Ok(Kind::Literal(slot, cast.to_token_stream()));
        }
        Ok(Kind::Cast(slot, self.boxed(&cast.expr)?, cast.ty.clone()))
    }
}

/// The literal that `expr` is, but for signs and brackets.
fn literal_within(expr: &syn::Expr) -> Option<&Lit> {
    match bare(expr) {
        syn::Expr::Lit(literal) => Some(&literal.lit),
        syn::Expr::Unary(ExprUnary { op: UnOp::Neg(_) | UnOp::Not(_), expr, .. }) => {
            literal_within(expr)
        }
        syn::Expr::Block(block) => match &block.block.stmts[..] {
            [Stmt::Expr(tail, None)] => literal_within(tail),
            _ => None,
        },
        _ => None,
    }
}

fn check_literal(literal: &Lit) -> Result<()> {
    match literal {
        Lit::Int(integer) if matches!(integer.suffix(), "u128" | "i128") => {
            refuse(literal, TOO_WIDE)
        }
        Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) | Lit::Byte(_) => Ok(()),
        _ => refuse(literal, NO_TEXT),
    }
}
