//! Calls of methods and helpers.

use std::mem;

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::{ExprCall, ExprMethodCall, PathArguments, Result};

use super::iterator::SOURCES;
use super::loans::Loans;
use super::macros::message_of;
use super::matching::is_variant;
use super::place::Usage;
use super::plain::owner_of;
use super::{Lowering, Meaning, bare};
use crate::kernel::ast::{Call, Expr, Gathering, Kind, Own, Owner, Place, Position, Site};
use crate::kernel::operation::{Atomic, Combine, collective, is_overload, problem_of};
use crate::kernel::signature::{Form, refuse};
use crate::tokens::code;

/// A kernel gives some names its own meaning on any value, so no method of a struct can have them.
pub fn is_reserved(name: &str) -> bool {
    let of_slices = [
        "len",
        "is_empty",
        "fill",
        "swap",
        "copy_from_slice",
        "get_mut",
        "get_unchecked",
        "get_unchecked_mut",
    ];
    let others = ["map", "clone", "cloned", "copied", "then_some", "expect"];
    [&SOURCES[..], &of_slices, &others].concat().contains(&name) || Atomic::named(name).is_some()
}

/// Whether a method of a `Block` gives what only a variable can stand for.
pub(super) fn needs_a_let(method: &str) -> bool {
    matches!(method, "shared" | "per_thread") || collective(method).is_some()
}

impl From<Call> for Kind {
    fn from(call: Call) -> Self {
        Self::Call(Box::new(call))
    }
}

impl Lowering<'_> {
    pub(super) fn method_call(&mut self, call: &ExprMethodCall) -> Result<Kind> {
        if let Some((receiver, Meaning::Position(form))) = self.local(&call.receiver) {
            return self.method_of_position(receiver, form, call);
        } else if let Some(kind) = self.consumer(call)? {
            return Ok(kind);
        } else if let Some(kind) = self.shorthand(call)? {
            return Ok(kind);
        }
        let is_view = self.variable(&call.receiver).is_some_and(|id| self.variables[id].axes > 0);
        match call.method.to_string().as_str() {
            "len" => self.measured(call).map(Kind::Len),
            "is_empty" => self.measured(call).map(Kind::IsEmpty),
            "planes" | "rows" | "columns" if self.is_slice(&call.receiver) => self.extent(call),
            "shape" | "extent" if is_view => {
                refuse(&call.method, "use `rows()` and `columns()`, and `planes()` with three axes")
            }
            "row" | "row_mut" if is_view => {
                refuse(call, "a row is not a value: give it a name with `let`, or iterate over it")
            }
            name if let Some(atomic) = Atomic::named(name) => {
                check_arguments(call, 1 + atomic.operands)?;
                let place = self.atomic_place(call, &call.args[0])?;
                Ok(Kind::Atomic(atomic, place, self.all(call.args.iter().skip(1))?))
            }
            "get_mut" => refuse(
                &call.method,
                "`get_mut` goes only in `if let Some(name) = x.get_mut(i)`, or the same with `let ... else`",
            ),
            "get_unchecked" | "get_unchecked_mut" => refuse(call, "put `*` before this"),
            "expect" => {
                let [message] = arguments(call)?;
                let (receiver, name) =
                    (self.expr(&call.receiver)?, Ident::new("unwrap", call.method.span()));
                let site = Site::new(&message_of(message)?, &call.receiver, name.span());
                Ok(Call { site, ..self.function(Owner::Receiver, name, vec![receiver], call) }
                    .into())
            }
            name if self.is_slice(&call.receiver) => refuse(
                &call.method,
                format!("a kernel's slices have no `{name}`: index it, or use its `iter()`"),
            ),
            _ => self.on_receiver(call),
        }
    }

    fn measured(&mut self, call: &ExprMethodCall) -> Result<Place> {
        check_arguments(call, 0)?;
        self.place(&call.receiver, Usage::Measure)
    }

    fn on_receiver(&mut self, call: &ExprMethodCall) -> Result<Kind> {
        let mut loans = Loans::default();
        let receiver = self.receiver(&call.receiver, &mut loans)?;
        let arguments = self.arguments(Some(receiver), &call.args, &mut loans)?;
        let function = self.function(Owner::Receiver, call.method.clone(), arguments, call);
        Ok(self.settle(Call { turbofish: call.turbofish.clone(), ..function }, loans))
    }

    pub(super) fn function(
        &mut self,
        owner: Owner,
        name: Ident,
        arguments: Vec<Expr>,
        source: &dyn ToTokens,
    ) -> Call {
        let site = Site::new(problem_of(&name.to_string()), source, name.span());
        let is_plain = matches!(owner, Owner::Receiver) && self.is_plain(&arguments[0]);
        Call {
            slot: self.slot_of(None),
            callee: self.slot_of(None),
            owner,
            name,
            turbofish: None,
            arguments,
            site,
            is_plain,
        }
    }

    fn method_of_position(
        &mut self,
        receiver: Ident,
        form: Form,
        call: &ExprMethodCall,
    ) -> Result<Kind> {
        let name = call.method.to_string();
        if let Some(tree) = position(form, &name) {
            check_arguments(call, 0)?;
            let own = Own::given_by(&name).filter(|_| form == Form::Thread);
            let method = call.method.clone();
            return Ok(Kind::Position(Position { receiver, method, tree, own }));
        }
        let message = match (form, name.as_str()) {
            (Form::Block, "threads") => return self.parallel(receiver, Gathering::Nothing, call),
            (Form::Block, "sum") => {
                return self.parallel(receiver, Gathering::Block(Combine::Add), call);
            }
            (Form::Block, "min") => {
                return self.parallel(receiver, Gathering::Block(Combine::Min), call);
            }
            (Form::Block, "max") => {
                return self.parallel(receiver, Gathering::Block(Combine::Max), call);
            }
            (Form::Block, _) if needs_a_let(&name) => {
                format!("this needs a `let` of its own: `let mut name = {receiver}.{name}(...);`")
            }
            (Form::Block, _) => format!(
                "a `Block` has no `{name}`: it has `index`, `count`, `x`, `y`, `z`, `size`, `threads`, `sum`, `min`, `max`, `shared`, `per_thread`, `warp_sum`, `warp_min`, `warp_max`, `warp_prefix_sum`, `warp_exclusive_prefix_sum` and `warp_broadcast`"
            ),
            (Form::Thread, it)
                if matches!(it, "threads" | "sum" | "min" | "max") || needs_a_let(it) =>
            {
                let advice = match self.closure_start() {
                    Some(_) => {
                        "end this closure, and call it on the block with a closure of its own"
                    }
                    None => "make the kernel's first parameter `block: Block`, and call it on that",
                };
                format!("only a `Block` has `{name}`: {advice}")
            }
            (Form::Thread, _) => format!(
                "a `Thread` has no `{name}`: it has `index`, `count`, `x`, `y`, `z`, `local`, `local_x`, `local_y`, `local_z`, `warp` and `lane`"
            ),
        };
        refuse(&call.method, message)
    }

    pub(super) fn call(&mut self, call: &ExprCall) -> Result<Kind> {
        let written = Vec::from_iter(&call.args);
        let path = match (bare(&call.func), self.local(&call.func)) {
            (_, Some((_, Meaning::Closure(index)))) => {
                return self.call_closure(index, &written, call);
            }
            (syn::Expr::Closure(closure), _) => {
                let index = self.closure(closure)?;
                return self.call_closure(index, &written, closure);
            }
            (syn::Expr::Path(path), None) => path,
            (callee, _) => {
                return refuse(
                    callee,
                    "a kernel can call only a `#[helper]` or a closure, by its name",
                );
            }
        };
        if let ([value], true) = (&written[..], is_variant(&path.path, "Some")) {
            return Ok(Kind::Some(self.slot_of(None), self.boxed(value)?));
        } else if let Some(kind) = self.standard_function(&path.path, &written)? {
            return Ok(kind);
        }
        let mut plain_path = path.path.clone();
        let last = plain_path.segments.last_mut().expect("a path has a segment");
        let (name, turbofish) = match mem::take(&mut last.arguments) {
            PathArguments::AngleBracketed(it) => (last.ident.clone(), Some(it)),
            _ => (last.ident.clone(), None),
        };
        let ty = owner_of(path);
        let is_plain = ty.as_ref().is_some_and(|it| self.signature.is_plain(it));
        let is_type = path
            .path
            .segments
            .iter()
            .nth_back(1)
            .is_some_and(|it| it.ident.to_string().starts_with(char::is_uppercase));
        let is_trait = |name: &Ident| {
            ["Default", "From", "Into", "Neg"].iter().any(|it| name == it)
                || is_overload(&name.to_string().to_lowercase())
        };
        if path.qself.is_none()
            && path
                .path
                .segments
                .iter()
                .nth_back(1)
                .is_some_and(|it| is_type && is_trait(&it.ident))
        {
            return refuse(
                path,
                format!(
                    "a kernel needs the type in place of the trait, as in `Type::{name}`, or a closure for an operator"
                ),
            );
        }
        let owner = match ty {
            Some(ty) if is_plain || path.qself.is_some() => {
                Owner::Type(code!(at ty => ::kernweave::__kernel::value::inferred::<#ty>()))
            }
            Some(ty) if is_type => Owner::Type(
                code!(at ty => { use ::kernweave::__kernel::value::Named as _; #ty::__slot() }),
            ),
            _ if self.signature.position.is_none()
                && !self.signature.is_method
                && plain_path.is_ident(self.signature.name) =>
            {
                return refuse(path, "a helper cannot call itself: write a loop");
            }
            _ => {
                // A tuple struct may be generic, and calls nothing.
                if !name.to_string().starts_with(char::is_uppercase) {
                    self.callees.push(plain_path.clone());
                }
                Owner::Module(plain_path)
            }
        };
        let mut loans = Loans::default();
        let arguments = self.arguments(None, written, &mut loans)?;
        let function = Call { turbofish, is_plain, ..self.function(owner, name, arguments, call) };
        Ok(self.settle(function, loans))
    }
}

fn position(form: Form, method: &str) -> Option<TokenStream> {
    let axis = |name: &str| match ["x", "y", "z"].iter().position(|&axis| axis == name) {
        Some(axis) => code!(::core::option::Option::Some(#axis)),
        None => code!(::core::option::Option::None),
    };
    let axis = axis(method.trim_start_matches("local_"));
    let variant = match (form, method) {
        (Form::Thread, "warp") => return Some(code!(warp())),
        (Form::Thread, "lane") => return Some(code!(lane())),
        (Form::Thread, "index" | "x" | "y" | "z") => code!(ThreadInGrid(#axis)),
        (Form::Thread, "local" | "local_x" | "local_y" | "local_z") => code!(ThreadInBlock(#axis)),
        (Form::Thread, "count") => code!(ThreadsInGrid),
        (Form::Block, "index" | "x" | "y" | "z") => code!(BlockInGrid(#axis)),
        (Form::Block, "count") => code!(BlocksInGrid),
        (Form::Block, "size") => code!(ThreadsInBlock),
        _ => return None,
    };
    Some(code!(position(__syntax::Position::#variant)))
}

pub fn arguments<const N: usize>(call: &ExprMethodCall) -> Result<[&syn::Expr; N]> {
    check_arguments(call, N)?;
    Ok(std::array::from_fn(|index| &call.args[index]))
}

fn check_arguments(call: &ExprMethodCall, count: usize) -> Result<()> {
    let (name, plural) = (&call.method, if count == 1 { "" } else { "s" });
    if let Some(turbofish) = &call.turbofish {
        refuse(turbofish, format!("`{name}` takes no types: give the type in a `let`"))
    } else if call.args.len() != count {
        refuse(name, format!("`{name}` takes {count} argument{plural}"))
    } else {
        Ok(())
    }
}
