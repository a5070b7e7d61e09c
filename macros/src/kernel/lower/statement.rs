//! Blocks and `let`.

use syn::{Local, LocalInit, Pat, Result, Stmt, Type};

use super::pattern::has_parts;
use super::refusal::NO_MACROS;
use super::{Lowering, Meaning, bare};
use crate::kernel::ast::{Binding, Block, Expr, Slot, Statement, Storage, VariableId};
use crate::kernel::signature::{Form, binding, check_type, refuse};

impl Lowering<'_> {
    pub(super) fn block(&mut self, block: &syn::Block) -> Result<Block> {
        self.scoped(|this| {
            let is_stray_semicolon = |statement: &&Stmt| {
                matches!(statement, Stmt::Expr(syn::Expr::Verbatim(tokens), _) if tokens.is_empty())
            };
            let written = block.stmts.iter().filter(|statement| !is_stray_semicolon(statement));
            let mut statements = Vec::new();
            for statement in written {
                match statement {
                    Stmt::Local(Local { pat, init: Some(LocalInit { expr, diverge: None, .. }), .. }) if has_parts(pat) => {
                        statements.extend(this.take_apart(pat, expr)?);
                    }
                    _ => statements.push(this.statement(statement)?),
                }
            }
            let tail = match statements.pop_if(|last| matches!(last, Statement::Expr(_, None))) {
                Some(Statement::Expr(tail, _)) => Some(Box::new(tail)),
                _ => None,
            };
            Ok(Block { unsafety: None, braces: block.brace_token.span.join(), statements, tail })
        })
    }

    fn statement(&mut self, statement: &Stmt) -> Result<Statement> {
        match statement {
            Stmt::Local(local) => self.declaration(local),
            Stmt::Expr(expr, semicolon) => Ok(Statement::Expr(self.expr(expr)?, *semicolon)),
            Stmt::Macro(call) => refuse(&call.mac.path, NO_MACROS),
            Stmt::Item(item) => refuse(item, "a kernel cannot hold items: move this outside it"),
        }
    }

    fn declaration(&mut self, local: &Local) -> Result<Statement> {
        let (binding, ty) = typed_binding(&local.pat)?;
        ty.map(check_type).transpose()?;
        let slot = self.slot_of(ty);
        let Some(init) = &local.init else {
            return Ok(Statement::Let(self.declare(binding, Storage::Value, slot), None));
        };
        if let Some((token, _)) = &init.diverge {
            return refuse(token, "a kernel has no `let ... else`: use `if`");
        }
        if let syn::Expr::MethodCall(call) = bare(&init.expr)
            && let Some((block, Meaning::Position(Form::Block))) = self.local(&call.receiver)
            && (call.method == "shared" || call.method == "per_thread")
        {
            if self.closure_start().is_some() {
                let message = "this belongs to the whole block: declare it before the closure";
                return refuse(&call.method, message);
            }
            let [value] = super::call::arguments(call)?;
            let value = self.expr(value)?;
            let storage =
                if call.method == "shared" { Storage::Shared } else { Storage::PerThread };
            let variable = self.declare(binding, storage, slot);
            return Ok(Statement::Allocate { variable, block, value });
        }
        let value = self.expr(&init.expr)?;
        Ok(Statement::Let(self.declare_holding(binding, slot, &value), Some(value)))
    }

    pub(super) fn declare_holding(
        &mut self,
        binding: Binding,
        slot: Slot,
        value: &Expr,
    ) -> VariableId {
        let own = self.own(value).filter(|_| binding.mutability.is_none());
        let origin = self.origin(value).filter(|_| binding.mutability.is_none());
        let follows_x = self.follows_x(value) && binding.mutability.is_none();
        let variable = self.declare(binding, Storage::Value, slot);
        self.variables[variable].follows_x = follows_x;
        self.variables[variable].origin = origin;
        self.variables[variable].own = own;
        variable
    }
}

pub fn typed_binding(pattern: &Pat) -> Result<(Binding, Option<&Type>)> {
    match pattern {
        Pat::Type(typed) => Ok((binding(&typed.pat)?, Some(&typed.ty))),
        _ => Ok((binding(pattern)?, None)),
    }
}
