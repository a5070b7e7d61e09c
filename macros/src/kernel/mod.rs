//! `#[kernel]` and `#[helper]`.
//!
//! `reduction` rewrites a kernel that has one. `signature` and `lower` check a function and turn it into the `ast`. From that, `host` writes the
//! Rust that the host runs and `tree` writes the code that describes it to the GPU back ends.
//! `expand` and `helper` put the two into items, `methods` and `traits` do so for an `impl` and a trait, and `derive` describes a type.

mod ast;
mod derive;
mod expand;
mod helper;
mod host;
mod lower;
mod methods;
mod operation;
mod reduction;
mod signature;
mod traits;
mod tree;

pub use derive::expand_derive;
pub use host::named;
use proc_macro2::TokenStream;
use syn::parse::Parser;
use syn::{Error, ItemFn, Result};

use self::reduction::Sharing;
use self::signature::Signature;
use crate::launcher::placeholder;
use crate::tokens::{code, keep_precedence};

pub fn expand_kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(item, "kernel", |item| {
        let arguments = keep_precedence(arguments);
        let Some(Sharing { item, results, finish }) = reduction::split(item)? else {
            return write_kernel(arguments, item, None);
        };
        let (_, is_unfused) = signature::settings.parse2(arguments.clone())?;
        // The recorder gives the second kernel's shares no further kernel of their own.
        let finish = reduction::split(&finish)?.expect("it has the same reductions").item;
        let settings = if is_unfused { code!(unfused) } else { code!() };
        let (name, items) = (&finish.sig.ident, write_kernel(settings, &finish, None)?);
        let generics = signature::generic_arguments(&finish.sig.generics);
        let reducing = code! {
            let __finish: fn() -> &'static ::kernweave::Kernel = { #items #name::__kernel::<#(#generics),*> };
            let __builder = unsafe { ::kernweave::__kernel::reducing(__builder, &[#(#results),*], __finish) };
        };
        write_kernel(arguments, &item, Some(reducing))
    })
}

/// The `further` statements come before the builder is finished.
fn write_kernel(
    arguments: TokenStream,
    item: &ItemFn,
    further: Option<TokenStream>,
) -> Result<TokenStream> {
    let signature = Signature::of_kernel(arguments, item)?;
    Ok(expand::kernel(&signature, &lower::body(&signature, &item.block)?, further))
}

pub fn expand_helper(arguments: TokenStream, item: TokenStream) -> TokenStream {
    if let Ok(block) = syn::parse2(keep_precedence(item.clone())) {
        return methods::expand(&arguments, block);
    } else if let Ok(declaration) = syn::parse2(keep_precedence(item.clone())) {
        return traits::expand(declaration);
    }
    expand(item, "helper", |item| {
        let signature = Signature::of_helper(arguments, item)?;
        Ok(helper::helper(&signature, &lower::body(&signature, &item.block)?))
    })
}

fn expand(
    item: TokenStream,
    attribute: &str,
    write: impl FnOnce(&ItemFn) -> Result<TokenStream>,
) -> TokenStream {
    let Ok(function) = syn::parse2::<ItemFn>(keep_precedence(item.clone())) else {
        let message = format!("`#[{attribute}]` goes on a function with a body");
        let error = Error::new(proc_macro2::Span::call_site(), message).into_compile_error();
        return code!(#error #item);
    };
    write(&function).unwrap_or_else(|error| {
        // The name stays, as a value and as a type, so that its users report nothing further.
        let name = &function.sig.ident;
        let (value, error) = (placeholder(&error, name), error.to_compile_error());
        code!(#value #[allow(non_camel_case_types)] pub type #name = [(); #error];)
    })
}
