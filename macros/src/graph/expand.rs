//! The code that `#[graph]` writes.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;

use super::ast::Function;

pub fn function(function: &Function) -> TokenStream {
    let Function { attributes, visibility, signature, braces, inner_attributes, statements } =
        function;
    let name = signature.ident.unraw().to_string();
    let mut output = quote! {
        #[deny(unused_must_use)]
        #(#attributes)*
        #visibility #signature
    };
    braces.surround(&mut output, |body| {
        body.extend(quote_spanned! {Span::mixed_site()=>
            #(#inner_attributes)*
            let _scope = ::kernweave::Scope::enter(#name);
            #statements
        });
    });
    output
}
