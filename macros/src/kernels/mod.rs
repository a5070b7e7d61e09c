//! `kernels!`.

mod ast;
mod attr;
mod expand;
mod gpu;
mod valid;

use proc_macro2::TokenStream;

use crate::launcher::placeholder;
use crate::tokens::keep_precedence;

pub fn expand(input: TokenStream) -> TokenStream {
    let input = keep_precedence(input);
    let blocks = match ast::parse(input.clone()) {
        Ok(blocks) => blocks,
        Err(error) => return expand::failure(&error, &ast::function_names(input)),
    };
    let mut output = TokenStream::new();
    for block in &blocks {
        let defaults = valid::block(block);
        if let Err(error) = &defaults {
            output.extend(error.to_compile_error());
        }
        for declaration in &block.declarations {
            let kernel = defaults
                .as_ref()
                .map_err(Clone::clone)
                .and_then(|defaults| valid::kernel(declaration, defaults));
            output.extend(match kernel {
                Ok(kernel) => expand::kernel(&kernel),
                Err(error) => placeholder(&error, &declaration.signature.ident),
            });
        }
    }
    output
}
