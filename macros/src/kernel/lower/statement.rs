//! Blocks and `let`.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{ExprMethodCall, Item, ItemConst, Local, Pat, Result, Stmt, Type};

use super::call::{arguments, needs_a_let};
use super::{Lowering, Meaning, bare};
use crate::kernel::ast::{
    Binding, Block, Expr, Kind, Place, Root, Slot, Statement, Storage, VariableId,
};
use crate::kernel::operation::collective;
use crate::kernel::signature::{Form, binding, check_type, refuse};

impl Lowering<'_> {
    pub(super) fn block(&mut self, block: &syn::Block) -> Result<Block> {
        self.scoped(|this| {
            let mut statements = Vec::new();
            for statement in &block.stmts {
                if let Stmt::Item(Item::Const(item)) = statement {
                    this.constant_item(item, block)?;
                } else {
                    this.statement(statement, &mut statements)?;
                }
            }
            Ok(finished(statements, block.brace_token.span.join()))
        })
    }

    pub(super) fn statement(&mut self, statement: &Stmt, all: &mut Vec<Statement>) -> Result<()> {
        match statement {
            Stmt::Local(local) => return self.local_statement(local, all),
            Stmt::Expr(syn::Expr::Verbatim(stray), _) if stray.is_empty() => {}
            Stmt::Expr(expr, semicolon) => all.push(Statement::Expr(self.expr(expr)?, *semicolon)),
            Stmt::Macro(call) => {
                let (span, kind) = (call.mac.bang_token.span, self.macro_call(&call.mac)?);
                all.push(Statement::Expr(Expr { span, kind }, call.semi_token));
            }
            Stmt::Item(item) => {
                return refuse(item, "a kernel's only items are `const`s: move this outside it");
            }
        }
        Ok(())
    }

    /// The item moves to the start of the body, where it must hide nothing.
    fn constant_item(&mut self, item: &ItemConst, block: &syn::Block) -> Result<()> {
        fn count(tokens: TokenStream, name: &str) -> usize {
            let each = tokens.into_iter().map(|tree| match tree {
                TokenTree::Group(group) => count(group.stream(), name),
                tree => usize::from(tree.to_string() == name),
            });
            each.sum()
        }
        let (name, signature) = (item.ident.to_string(), self.signature);
        let mut outside = signature.whole.to_token_stream();
        outside.extend(signature.block_size.to_token_stream());
        if count(outside.clone(), &name) + count(outside, "!") > 0
            || count(self.source.to_token_stream(), &name) > count(block.to_token_stream(), &name)
        {
            return refuse(
                &item.ident,
                "the rest of the function may mean something else by this name: choose another, or move the constant outside",
            );
        }
        // A closure's body is lowered at each call.
        let item = item.to_token_stream();
        if self.items.iter().all(|it| it.to_string() != item.to_string()) {
            self.items.push(item);
        }
        Ok(())
    }

    fn local_statement(&mut self, local: &Local, all: &mut Vec<Statement>) -> Result<()> {
        let Some(init) = &local.init else {
            let (binding, ty) = typed_binding(&local.pat)?;
            let id = self.declare_typed(binding, ty)?;
            all.push(Statement::Let(id, None));
            return Ok(());
        };
        match &init.diverge {
            Some((_, otherwise)) => self.let_else(&local.pat, &init.expr, otherwise, all),
            None => self.take_apart(&local.pat, &init.expr, all),
        }
    }

    fn declare_typed(&mut self, binding: Binding, ty: Option<&Type>) -> Result<VariableId> {
        ty.map(check_type).transpose()?;
        let slot = self.slot_of(ty);
        let id = self.declare(binding, Storage::Value, slot);
        self.variables[id].is_plain = ty.is_some_and(|ty| self.signature.is_plain(ty));
        Ok(id)
    }

    /// Gives the block and the call, if the `value` is one that needs a `let` of its own.
    pub(super) fn allocation<'e>(
        &mut self,
        value: &'e syn::Expr,
    ) -> Option<(Ident, &'e ExprMethodCall)> {
        let syn::Expr::MethodCall(call) = bare(value) else { return None };
        let (block, Meaning::Position(Form::Block)) = self.local(&call.receiver)? else {
            return None;
        };
        needs_a_let(&call.method.to_string()).then_some((block, call))
    }

    /// Gives one name to a value, or to anything else that `let` can name. `slot` is for a value without a type.
    pub(super) fn name(
        &mut self,
        (binding, ty): (Binding, Option<&Type>),
        value: &syn::Expr,
        slot: Option<Slot>,
        all: &mut Vec<Statement>,
    ) -> Result<()> {
        if let Some((block, call)) = self.allocation(value) {
            if self.closure_start().is_some() {
                let message = "this belongs to the whole block: declare it before the closure";
                return refuse(&call.method, message);
            }
            let value = match collective(&call.method.to_string()) {
                Some(collective) => self.warp_operation(block.clone(), collective, call)?,
                None => self.expr(arguments::<1>(call)?[0])?,
            };
            let variable = self.declare_typed(binding, ty)?;
            self.variables[variable].is_plain |= self.is_plain(&value);
            self.variables[variable].storage =
                if call.method == "shared" { Storage::Shared } else { Storage::PerThread };
            all.push(Statement::Allocate { variable, block, value });
        } else if let syn::Expr::Closure(closure) = bare(value) {
            let closure = self.closure(closure)?;
            self.bind(&binding, Meaning::Closure(closure));
        } else if let Some((_, closure @ Meaning::Closure(_))) = self.local(value) {
            self.bind(&binding, closure);
        } else if self.is_slice(value) {
            self.name_slice(binding, value, all)?;
        } else if self.is_mutable_reference(value) {
            let reference = self.pin(value, all)?;
            self.bind(&binding, Meaning::Reference(reference));
        } else {
            // A shared reference is a copy of what it refers to.
            let ty = ty.map(|ty| if let Type::Reference(it) = ty { &*it.elem } else { ty });
            ty.map(check_type).transpose()?;
            let value = self.expr(value)?;
            let slot = slot.filter(|_| ty.is_none()).unwrap_or_else(|| self.slot_of(ty));
            let id = self.declare_holding(binding, slot, &value);
            self.variables[id].is_plain |= ty.is_some_and(|ty| self.signature.is_plain(ty));
            all.push(Statement::Let(id, Some(value)));
        }
        Ok(())
    }

    /// Puts a value in a hidden variable, and reads that.
    pub(super) fn hold(&mut self, value: Expr, slot: Slot, all: &mut Vec<Statement>) -> Expr {
        let (span, name) = (value.span, Some(self.hidden(value.span)));
        let id = self.declare_holding(Binding { mutability: None, name }, slot, &value);
        all.push(Statement::Let(id, Some(value)));
        Expr { span, kind: Kind::Read(Place::new(Root::Variable(id), span)) }
    }

    pub(super) fn declare_holding(
        &mut self,
        binding: Binding,
        slot: Slot,
        value: &Expr,
    ) -> VariableId {
        let is_fixed = binding.mutability.is_none();
        let id = self.declare(binding, Storage::Value, slot);
        self.variables[id].is_plain = self.is_plain(value);
        if is_fixed {
            self.variables[id].follows_x = self.follows_x(value);
            self.variables[id].origin = self.origin(value);
            self.variables[id].own = self.own(value);
        }
        id
    }
}

/// A last expression without a semicolon becomes the block's value.
pub(super) fn finished(mut statements: Vec<Statement>, braces: proc_macro2::Span) -> Block {
    let tail = match statements.pop_if(|last| matches!(last, Statement::Expr(_, None))) {
        Some(Statement::Expr(tail, _)) => Some(Box::new(tail)),
        _ => None,
    };
    Block { unsafety: None, braces, statements, tail }
}

pub fn typed_binding(pattern: &Pat) -> Result<(Binding, Option<&Type>)> {
    match pattern {
        Pat::Type(typed) => Ok((binding(&typed.pat)?, Some(&typed.ty))),
        _ => Ok((binding(pattern)?, None)),
    }
}
