//! `#[graph]`.

mod ast;
mod expand;
mod valid;

use proc_macro2::TokenStream;

use crate::tokens::keep_precedence;

pub fn expand(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = keep_precedence(item);
    let function = ast::Function::parse(item.clone()).and_then(|function| {
        valid::check(&arguments, &function)?;
        Ok(function)
    });
    match function {
        Ok(function) => expand::function(&function),
        // The item stays, so that its users report nothing further.
        Err(error) => TokenStream::from_iter([error.into_compile_error(), item]),
    }
}
