//! Calls of methods and helpers.

use std::mem;

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{ExprCall, ExprMethodCall, PathArguments, Result, parse_quote};

use super::macros::message_of;
use super::matching::is_variant;
use super::place::Usage;
use super::plain::owner_of;
use super::statement::finished;
use super::{Lowering, Meaning, bare};
use crate::kernel::ast::{
    Binding, Call, Expr, Kind, Own, Owner, Place, Position, Root, Site, Statement, Storage,
    VariableId,
};
use crate::kernel::operation::{Atomic, Combine, problem_of};
use crate::kernel::signature::{Form, refuse};
use crate::tokens::code;

/// A kernel gives these its own meaning on any value, so no method of a struct can have their names.
pub const RESERVED: [&str; 13] = [
    "len",
    "is_empty",
    "iter",
    "iter_mut",
    "into_iter",
    "map",
    "fill",
    "swap",
    "clone",
    "cloned",
    "copied",
    "get_unchecked",
    "get_unchecked_mut",
];

/// The places that a call may change. Each is copied to a variable before it, and back afterwards.
#[derive(Default)]
struct Loans {
    before: Vec<Statement>,
    places: Vec<(usize, VariableId)>,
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

    /// Only rustc knows whether the method takes `&mut self`, so a receiver that it could change is lent.
    fn on_receiver(&mut self, call: &ExprMethodCall) -> Result<Kind> {
        let (place, mut loans) = (self.path_to(&call.receiver, Usage::Read)?, Loans::default());
        let may_change = match place.root {
            Root::Variable(id) | Root::PerThread(id, _) => {
                let variable = &self.variables[id];
                let is_shared_array =
                    variable.storage == Storage::Shared && place.whole().is_some();
                (variable.binding.mutability.is_some() && !is_shared_array)
                    || matches!(variable.storage, Storage::Lent | Storage::SliceMut)
            }
            Root::Temporary(_) => false,
        };
        let is_lent = may_change
            && !self.holds_numbers(&place)
            && self.objection(&place, Usage::Update).is_none();
        let receiver = match place {
            _ if is_lent => {
                let reference = self.pin_place(place, &call.receiver, &mut loans.before)?;
                self.lend(reference, &call.receiver, &mut loans)?
            }
            Place { root: Root::Temporary(value), fields, indices, .. }
                if fields.is_empty() && indices.is_empty() =>
            {
                *value
            }
            _ => Expr {
                span: place.span,
                kind: Kind::Read(self.finish(place, Usage::Read, &call.receiver)?),
            },
        };
        let arguments = self.arguments(vec![receiver], &call.args, &mut loans)?;
        let function = self.function(Owner::Receiver, call.method.clone(), arguments, call);
        Ok(self.settle(Call { turbofish: call.turbofish.clone(), ..function }, loans, is_lent))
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

    fn lend(&mut self, reference: usize, source: &syn::Expr, loans: &mut Loans) -> Result<Expr> {
        let span = source.span();
        let whole = self.references[reference].place(span).whole();
        if self.closure_start().is_some()
            && whole.is_some_and(|id| self.variables[id].storage == Storage::Shared)
        {
            return refuse(
                source,
                "each thread would write all of this shared array: lend one element, or index it here",
            );
        }
        let place = self.finish(self.references[reference].place(span), Usage::Update, source)?;
        let (value, slot) = (Expr { span, kind: Kind::Read(place) }, self.slot_of(None));
        let binding =
            Binding { mutability: Some(parse_quote!(mut)), name: Some(self.hidden(span)) };
        let id = self.declare_holding(binding, slot, &value);
        loans.before.push(Statement::Let(id, Some(value)));
        loans.places.push((reference, id));
        Ok(Expr { span, kind: Kind::Lend(id) })
    }

    /// With `is_receiver_lent`, the first loan is copied back only if the callee changes it.
    fn settle(
        &mut self,
        call: Call,
        Loans { before: mut all, places }: Loans,
        is_receiver_lent: bool,
    ) -> Kind {
        if places.is_empty() {
            return call.into();
        }
        let (span, callee, slot) = (call.name.span(), call.callee, call.slot);
        let expr = |kind| Expr { span, kind };
        let result = self.hold(expr(call.into()), slot, &mut all);
        for (position, (reference, id)) in places.into_iter().enumerate() {
            let value = expr(Kind::Read(Place::new(Root::Variable(id), span)));
            let mut kind =
                Kind::Assign(self.references[reference].place(span), None, Box::new(value));
            if is_receiver_lent && position == 0 {
                let then = finished(vec![Statement::Expr(expr(kind), None)], span);
                kind = Kind::If(Box::new(expr(Kind::ChangesReceiver(callee))), then, None);
            }
            all.push(Statement::Quiet(expr(kind)));
        }
        all.push(Statement::Expr(result, None));
        Kind::Block(finished(all, span))
    }

    fn arguments<'e>(
        &mut self,
        mut all: Vec<Expr>,
        written: impl IntoIterator<Item = &'e syn::Expr>,
        loans: &mut Loans,
    ) -> Result<Vec<Expr>> {
        let written_slice = |expr: &Expr| match &expr.kind {
            Kind::Slice(it) if it.storage.is_written_slice() && it.cuts.is_empty() => {
                it.place.whole()
            }
            _ => None,
        };
        for argument in written {
            let lowered = if self.is_slice(argument) {
                self.slice(argument)?
            } else if self.is_mutable_reference(argument) {
                // The earlier arguments are evaluated before this one is copied.
                for earlier in
                    all.iter_mut().filter(|it| !matches!(it.kind, Kind::Slice(_) | Kind::Lend(_)))
                {
                    let (value, slot) = (
                        mem::replace(earlier, Expr { span: earlier.span, kind: Kind::Lend(0) }),
                        self.slot_of(None),
                    );
                    *earlier = self.hold(value, slot, &mut loans.before);
                }
                let reference = self.pin(argument, &mut loans.before)?;
                self.lend(reference, argument, loans)?
            } else if let syn::Expr::Closure(_) = bare(argument) {
                return refuse(
                    argument,
                    "a helper cannot take a closure: call the closure here, and pass its value",
                );
            } else {
                self.expr(argument)?
            };
            if written_slice(&lowered)
                .is_some_and(|id| all.iter().any(|it| written_slice(it) == Some(id)))
            {
                return refuse(argument, "a call can take a writable slice only once");
            }
            all.push(lowered);
        }
        Ok(all)
    }

    fn method_of_position(
        &mut self,
        receiver: Ident,
        form: Form,
        call: &ExprMethodCall,
    ) -> Result<Kind> {
        let name = call.method.to_string();
        if let Some(variant) = position(form, &name) {
            check_arguments(call, 0)?;
            let own = Own::given_by(&name).filter(|_| form == Form::Thread);
            let method = call.method.clone();
            return Ok(Kind::Position(Position { receiver, method, variant, own }));
        }
        let message = match (form, name.as_str()) {
            (Form::Block, "threads") => return self.parallel(receiver, None, call),
            (Form::Block, "sum") => return self.parallel(receiver, Some(Combine::Add), call),
            (Form::Block, "min") => return self.parallel(receiver, Some(Combine::Min), call),
            (Form::Block, "max") => return self.parallel(receiver, Some(Combine::Max), call),
            (Form::Block, "shared" | "per_thread") => {
                format!("this needs a `let` of its own: `let mut name = {receiver}.{name}(...);`")
            }
            (Form::Block, _) => format!(
                "a `Block` has no `{name}`: it has `index`, `count`, `x`, `y`, `z`, `size`, `threads`, `sum`, `min`, `max`, `shared` and `per_thread`"
            ),
            (Form::Thread, "threads" | "sum" | "min" | "max" | "shared" | "per_thread") => format!(
                "only a `Block` has `{name}`: make the kernel's first parameter `block: Block`, and call it on that"
            ),
            (Form::Thread, _) => format!(
                "a `Thread` has no `{name}`: it has `index`, `count`, `x`, `y`, `z`, `local`, `local_x`, `local_y` and `local_z`"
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
        let arguments = self.arguments(Vec::new(), written, &mut loans)?;
        let function = Call { turbofish, is_plain, ..self.function(owner, name, arguments, call) };
        Ok(self.settle(function, loans, false))
    }
}

fn position(form: Form, method: &str) -> Option<TokenStream> {
    let axis = |name: &str| match ["x", "y", "z"].iter().position(|&axis| axis == name) {
        Some(axis) => code!(::core::option::Option::Some(#axis)),
        None => code!(::core::option::Option::None),
    };
    let axis = axis(method.trim_start_matches("local_"));
    Some(match (form, method) {
        (Form::Thread, "index" | "x" | "y" | "z") => code!(ThreadInGrid(#axis)),
        (Form::Thread, "local" | "local_x" | "local_y" | "local_z") => code!(ThreadInBlock(#axis)),
        (Form::Thread, "count") => code!(ThreadsInGrid),
        (Form::Block, "index" | "x" | "y" | "z") => code!(BlockInGrid(#axis)),
        (Form::Block, "count") => code!(BlocksInGrid),
        (Form::Block, "size") => code!(ThreadsInBlock),
        _ => return None,
    })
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
