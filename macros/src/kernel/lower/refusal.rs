//! What to write instead of the Rust that a kernel cannot hold.

use proc_macro2::{TokenStream, TokenTree};
use syn::{Expr, Result};

use crate::kernel::signature::refuse;

pub fn outside_the_language<T>(expr: &Expr) -> Result<T> {
    let message = match expr {
        Expr::Closure(_) => {
            "a closure is not a value in a kernel: give it a name with `let`, and call that"
        }
        Expr::Reference(_) | Expr::RawAddr(_) => {
            "a `&mut` is not a value in a kernel: give it a name with `let`, or pass it to a helper"
        }
        Expr::Range(_) => "a range is not a value in a kernel: write it where it is used",
        Expr::Const(it) => {
            return refuse(
                it.const_token,
                "give this constant a name in a `const` item, and use that",
            );
        }
        Expr::Infer(_) => "write `let _ = ...` to drop a value",
        _ => "a kernel cannot hold this kind of expression",
    };
    refuse(expr, message)
}

/// A `#[cfg]` would otherwise be ignored without a word.
pub fn check_for_attributes(tokens: TokenStream) -> Result<()> {
    tokens.into_iter().try_for_each(|tree| match tree {
        TokenTree::Group(group) => check_for_attributes(group.stream()),
        TokenTree::Punct(punct) if punct.as_char() == '#' => refuse(
            punct,
            "a kernel's body takes no attributes or doc comments: put it on the function, or test a constant with `if`",
        ),
        _ => Ok(()),
    })
}
