//! Methods and functions of the standard library that are short for simpler Rust.

use syn::spanned::Spanned;
use syn::{ExprMethodCall, ExprRange, Path, RangeLimits, Result};

use super::pattern::all_of;
use super::{Lowering, Meaning, bare};
use crate::kernel::ast::{Binding, Expr, Kind, Storage};
use crate::tokens::code;

/// Whether it is a name, a literal or a field of one, which can be evaluated twice.
pub(super) fn is_simple(expr: &syn::Expr) -> bool {
    match bare(expr) {
        syn::Expr::Field(syn::ExprField { base: inner, .. })
        | syn::Expr::Reference(syn::ExprReference { expr: inner, .. })
        | syn::Expr::Unary(syn::ExprUnary { expr: inner, op: syn::UnOp::Deref(_), .. }) => {
            is_simple(inner)
        }
        expr => matches!(expr, syn::Expr::Path(_) | syn::Expr::Lit(_)),
    }
}

impl Lowering<'_> {
    /// `None` unless it is such a method.
    pub(super) fn shorthand(&mut self, call: &ExprMethodCall) -> Result<Option<Kind>> {
        let (this, span) = (&call.receiver, call.method.span());
        let [held, index, other] = [(); 3].map(|()| self.hidden(span));
        let (some, none) =
            (code!(::core::option::Option::Some), code!(::core::option::Option::None));
        // Other arrays have these methods as helpers, which take a copy.
        let is_shared =
            self.variable(this).is_some_and(|id| self.variables[id].storage == Storage::Shared);
        let has_elements = self.is_slice(this) || is_shared;
        let (shared, unique) = match is_simple(this) {
            true => ((code!(), code!(#this)), (code!(), code!(#this))),
            false => (
                (code!(let #held = &#this;), code!(#held)),
                (code!(let #held = &mut #this;), code!(#held)),
            ),
        };
        let ((borrow, all), (borrow_mut, all_mut)) = (shared, unique);
        let option = |some_arm, none_arm| code!(at span => match (#this) { #some(#held) => #some_arm, _ => #none_arm });
        let simpler = match (&*call.method.to_string(), &Vec::from_iter(&call.args)[..]) {
            ("clone" | "cloned" | "copied", []) => code!(at span => *#this),
            ("map", [change]) => return self.map(this, change).map(Some),
            ("contains", [value])
                if let syn::Expr::Range(ExprRange { start, end, limits, .. }) = bare(this) =>
            {
                let below = if let RangeLimits::Closed(_) = limits { code!(<=) } else { code!(<) };
                let (start, end) = (Vec::from_iter(start), Vec::from_iter(end));
                let low = start.iter().map(|_| code!(at span => #index <= #held));
                let high = end.iter().map(|_| code!(at span => #held #below #other));
                let within = all_of(&Vec::from_iter(low.chain(high)));
                code!({ #(let #index = #start;)* #(let #other = #end;)* let #held = #value; #within })
            }
            ("contains", [value]) if has_elements => {
                code!(at span => { let #other = #value; #this.iter().any(|#index| #index == #other) })
            }
            ("get", [at]) if has_elements => code! { at span => {
                #borrow
                let #index = #at;
                if #index < #all.len() { #some(#all[#index]) } else { #none }
            } },
            ("first", []) if has_elements => code!(at span => #this.get(0)),
            ("last", []) if has_elements => {
                code!(at span => { #borrow #all.get(#all.len().wrapping_sub(1)) })
            }
            ("swap", [a, b]) => code! { at span => {
                #borrow_mut
                let (#index, #other) = (#a, #b);
                (#all_mut[#index], #all_mut[#other]) = (#all_mut[#other], #all_mut[#index]);
            } },
            ("fill", [value]) => code! { at span => {
                #borrow_mut
                let #other = #value;
                for #index in 0..#all_mut.len() { #all_mut[#index] = #other; }
            } },
            ("copy_from_slice", [source]) => code! { at span => {
                #borrow_mut
                let #other = &#source;
                assert!(#all_mut.len() == #other.len(), "the lengths differ");
                for #index in 0..#other.len() { #all_mut[#index] = #other[#index]; }
            } },
            ("then", [make]) if self.is_function(make) => {
                code!(at span => if (#this) { #some((#make)()) } else { #none })
            }
            ("then_some", [value]) => {
                code!(at span => { let (#held, #other) = (#this, #value); if #held { #some(#other) } else { #none } })
            }
            ("and_then", [next]) if self.is_function(next) => {
                option(code!((#next)(#held)), none.clone())
            }
            ("filter", [test]) if self.is_function(test) => {
                option(code!(if (#test)(#held) { #some(#held) } else { #none }), none.clone())
            }
            ("is_some_and", [test]) if self.is_function(test) => {
                option(code!((#test)(#held)), code!(false))
            }
            ("is_none_or", [test]) if self.is_function(test) => {
                option(code!((#test)(#held)), code!(true))
            }
            ("unwrap_or_else", [make]) if self.is_function(make) => {
                option(code!(#held), code!((#make)()))
            }
            ("map_or", [default, change]) if self.is_function(change) => code!(at span => {
                let (#index, #other) = (#this, #default);
                match #index { #some(#held) => (#change)(#held), _ => #other }
            }),
            _ => return Ok(None),
        };
        self.rewritten(simpler).map(Some)
    }

    /// A struct's own method takes no function, so this tells it from one of these with the same name.
    fn is_function(&self, expr: &syn::Expr) -> bool {
        match (bare(expr), self.local(expr)) {
            (syn::Expr::Closure(_), _) | (_, Some((_, Meaning::Closure(_)))) => true,
            (syn::Expr::Path(it), None) => it.path.segments.last().is_some_and(|it| {
                it.ident == "Some" || it.ident.to_string().starts_with(char::is_lowercase)
            }),
            _ => false,
        }
    }

    fn map(&mut self, source: &syn::Expr, change: &syn::Expr) -> Result<Kind> {
        let (source, span) = (self.boxed(source)?, change.span());
        self.scoped(|this| {
            let (name, slot) = (this.hidden(span), this.slot_of(None));
            let id = this.declare(
                Binding { mutability: None, name: Some(name.clone()) },
                Storage::Value,
                slot,
            );
            this.variables[id].is_plain = this.is_plain(&source);
            let body = Expr { span, kind: this.rewritten(code!(at span => (#change)(#name)))? };
            Ok(Kind::Map(this.slot_of(None), source, id, Box::new(body)))
        })
    }

    /// `None` unless it is such a function.
    pub(super) fn standard_function(
        &mut self,
        path: &Path,
        arguments: &[&syn::Expr],
    ) -> Result<Option<Kind>> {
        let names = Vec::from_iter(path.segments.iter().map(|it| it.ident.to_string()));
        let (names, span) = (Vec::from_iter(names.iter().map(String::as_str)), path.span());
        let [first, second] = [(); 2].map(|()| self.hidden(span));
        let simpler = match (&names[..], arguments) {
            ([.., "array", "from_fn"] | ["from_fn"], [make]) if self.is_function(make) => {
                let zeros = Kind::Known(
                    self.slot_of(None),
                    code!(at span => ::kernweave::__kernel::value::zero::<[_; _]>()),
                );
                let zeros = self.prepare(zeros, span);
                code!(at span => {
                    let mut #first = #zeros;
                    for #second in 0..#first.len() { #first[#second] = (#make)(#second); }
                    #first
                })
            }
            (["std" | "core", "mem", "swap"], [a, b]) => code!(at span => {
                let (#first, #second) = (#a, #b);
                (*#first, *#second) = (*#second, *#first);
            }),
            (["std" | "core", "cmp", "min"], [a, b]) => code!(at span => (#a).min(#b)),
            (["std" | "core", "cmp", "max"], [a, b]) => code!(at span => (#a).max(#b)),
            _ => return Ok(None),
        };
        // rustc finds out whether there is such a function, and counts its import as used.
        let (root, names) = (path.leading_colon, path.segments.iter().map(|it| &it.ident));
        let import = self.prepare(
            Kind::Checked(code!(#[allow(unused_imports)] use #root #(#names)::* as _;)),
            span,
        );
        self.rewritten(code!({ #import; #simpler })).map(Some)
    }
}
