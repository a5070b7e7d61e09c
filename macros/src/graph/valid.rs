//! What `#[graph]` refuses.

use proc_macro2::TokenStream;
use syn::{Error, Result};

use super::ast::Function;

pub fn check(arguments: &TokenStream, function: &Function) -> Result<()> {
    if !arguments.is_empty() {
        return Err(Error::new_spanned(arguments, "`#[graph]` takes no arguments"));
    }
    if let Some(token) = function.signature.asyncness {
        let message =
            "a `#[graph]` function cannot be `async`: it is recorded in one go, on one thread";
        return Err(Error::new(token.span, message));
    }
    if let Some(token) = function.signature.constness {
        let message = "a `#[graph]` function cannot be `const`: it is recorded at run time";
        return Err(Error::new(token.span, message));
    }
    Ok(())
}
