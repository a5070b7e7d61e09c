//! The macros of the standard library that a kernel knows by their names.

use proc_macro2::TokenStream;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{ExprLit, Lit, Macro, Result, Token, parse_quote};

use super::Lowering;
use crate::kernel::ast::{Kind, Site};
use crate::kernel::signature::refuse;
use crate::tokens::{code, is_punct};

impl Lowering<'_> {
    pub(super) fn macro_call(&mut self, call: &Macro) -> Result<Kind> {
        let name = &call.path.segments.last().expect("a path has a segment").ident;
        let (problem, operands) = match &*name.to_string() {
            "assert" => ("the assertion fails", 1),
            "assert_eq" | "assert_ne" => ("the assertion fails", 2),
            "panic" | "todo" | "unimplemented" | "unreachable" => ("the kernel gives up", 0),
            // A kernel means what it does in a release build.
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                return self.rewritten(code!({}));
            }
            "print" | "println" | "eprint" | "eprintln" => {
                return self.print(&name.to_string(), call);
            }
            "matches" => {
                let arm = call.parse_body_with(|input: ParseStream<'_>| {
                    let (value, _) = (input.parse::<syn::Expr>()?, input.parse::<Token![,]>()?);
                    let mut pattern = Vec::from_iter(input.parse::<TokenStream>()?);
                    pattern.pop_if(|last| is_punct(last, ','));
                    Ok(code!(match (#value) { #(#pattern)* => true, _ => false }))
                });
                return self.rewritten(arm?);
            }
            _ => {
                let message = "a kernel's only macros are `assert!`, `panic!`, `println!`, `matches!` and their like: write the code out, or call a `#[helper]`";
                return refuse(&call.path, message);
            }
        };
        let arguments = Vec::from_iter(
            call.parse_body_with(Punctuated::<syn::Expr, Token![,]>::parse_terminated)?,
        );
        let Some((operands, message)) = arguments.split_at_checked(operands) else {
            return refuse(call, "this has too few arguments");
        };
        let condition: Option<syn::Expr> = match operands {
            [left, right] if name == "assert_eq" => Some(parse_quote!((#left) == (#right))),
            [left, right] => Some(parse_quote!((#left) != (#right))),
            _ => operands.first().cloned(),
        };
        let problem =
            message.first().map(message_of).transpose()?.unwrap_or_else(|| problem.into());
        let site = Site::new(&problem, &code!(#name!(#(#operands),*)), call.span());
        Ok(Kind::Assert(condition.map(|it| self.boxed(&it)).transpose()?, site))
    }
}

pub(super) fn message_of(message: &syn::Expr) -> Result<String> {
    match super::bare(message) {
        syn::Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Ok(text.value()),
        _ => refuse(
            message,
            "a kernel's message is text that is written out, as in \"the step is too long\"",
        ),
    }
}
