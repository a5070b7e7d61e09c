//! Calls of methods and helpers.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{ExprCall, ExprMethodCall, Path, Result};

use super::place::Usage;
use super::refusal::unknown_method;
use super::{Lowering, Meaning, bare};
use crate::kernel::ast::{Callee, Expr, Kind, MethodCall, Own, Place, Position, Site};
use crate::kernel::operation::{Combine, Method};
use crate::kernel::signature::{Form, refuse};
use crate::tokens::code;

const NUMBER_TYPES: [&str; 14] = [
    "u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize", "f16", "bf16", "f32",
    "f64",
];

impl Lowering<'_> {
    pub(super) fn method_call(&mut self, call: &ExprMethodCall) -> Result<Kind> {
        if let Some((receiver, Meaning::Position(form))) = self.local(&call.receiver) {
            return self.method_of_position(receiver, form, call);
        }
        match call.method.to_string().as_str() {
            "len" => self.measured(call).map(Kind::Len),
            "is_empty" => self.measured(call).map(Kind::IsEmpty),
            "planes" | "rows" | "columns" => self.extent(call),
            "atomic_add" => self.atomic(Combine::Add, call),
            "atomic_min" => self.atomic(Combine::Min, call),
            "atomic_max" => self.atomic(Combine::Max, call),
            "get_unchecked" | "get_unchecked_mut" => {
                refuse(call, "a kernel has no references: put `*` before this")
            }
            _ => {
                let Some(method) = Method::named(&call.method) else {
                    return unknown_method(call);
                };
                let receiver = self.expr(&call.receiver)?;
                check_arguments(call, method.argument_count)?;
                let arguments = [receiver].into_iter().chain(self.all(&call.args)?).collect();
                Ok(self.built_in(method, &call.method, None, arguments, call))
            }
        }
    }

    fn measured(&mut self, call: &ExprMethodCall) -> Result<Place> {
        check_arguments(call, 0)?;
        self.place(&call.receiver, Usage::Measure)
    }

    fn atomic(&mut self, combine: Combine, call: &ExprMethodCall) -> Result<Kind> {
        let [index, operand] = arguments(call)?;
        let place = self.atomic_place(call, index)?;
        Ok(Kind::Atomic(combine, place, self.boxed(operand)?))
    }

    fn built_in(
        &mut self,
        method: &'static Method,
        name: &Ident,
        owner: Option<Path>,
        arguments: Vec<Expr>,
        source: &dyn ToTokens,
    ) -> Kind {
        let site = Site::new(method.problem.unwrap_or("the call failed"), source, name.span());
        let (slot, name) = (self.slot_of(None), name.clone());
        Kind::Method(Box::new(MethodCall { slot, name, method, owner, arguments, site }))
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
        let path = match bare(&call.func) {
            syn::Expr::Path(it) if it.qself.is_none() && self.local(&call.func).is_none() => {
                &it.path
            }
            callee => return refuse(callee, "a kernel can call only a `#[helper]`, by its name"),
        };
        if let Some(generic) = path.segments.iter().find(|segment| !segment.arguments.is_none()) {
            let message = "a kernel cannot call generic functions: use a constant or a `#[helper]`";
            return refuse(generic, message);
        }
        if let [.., owner, function] = path.segments.iter().collect::<Vec<_>>()[..]
            && NUMBER_TYPES.iter().any(|name| owner.ident == name)
        {
            return self.constructor(path, &function.ident, call);
        }
        if self.signature.position.is_none() && path.is_ident(self.signature.name) {
            return refuse(path, "a helper cannot call itself: write a loop");
        }
        let mut arguments = Vec::new();
        for argument in &call.args {
            arguments.push(self.helper_argument(argument, &arguments)?);
        }
        self.callees.push(path.clone());
        let callee = Callee(self.callees.len() - 1, path.span());
        Ok(Kind::Call(self.slot_of(None), callee, arguments))
    }

    fn constructor(&mut self, path: &Path, name: &Ident, call: &ExprCall) -> Result<Kind> {
        let Some(method) = Method::constructor(name) else {
            return match Method::named(name) {
                Some(_) => refuse(path, format!("call this as a method: `x.{name}(...)`")),
                None => refuse(
                    path,
                    "a kernel converts numbers with `as`, `from_bits`, `f16::from_f32` and `bf16::from_f32`",
                ),
            };
        };
        if call.args.len() != method.argument_count {
            return refuse(name, format!("`{name}` takes 1 argument"));
        }
        let segments = path.segments.iter().take(path.segments.len() - 1).cloned().collect();
        let owner = Path { leading_colon: path.leading_colon, segments };
        let arguments = self.all(&call.args)?;
        Ok(self.built_in(method, name, Some(owner), arguments, call))
    }

    fn helper_argument(&mut self, argument: &syn::Expr, earlier: &[Expr]) -> Result<Expr> {
        let id = match self.local(argument) {
            Some((_, Meaning::Variable(id))) if self.variables[id].storage.slice_levels() > 0 => id,
            _ => return self.expr(argument),
        };
        let is_repeated =
            earlier.iter().any(|it| matches!(it.kind, Kind::Pass(other) if other == id));
        if is_repeated && self.variables[id].storage.is_written_slice() {
            return refuse(argument, "a call can take a writable slice only once");
        }
        self.variables[id].is_contended = true;
        Ok(Expr { span: argument.span(), kind: Kind::Pass(id) })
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
