//! The parts of a launching function that `kernels!` and `#[kernel]` both write.

mod parameter;

use proc_macro2::{Ident, TokenStream};
use syn::Error;
use syn::ext::IdentExt;

pub use self::parameter::{
    Access, Kind, Parameter, classify, is_slice_or_view, unwrapped, wrapper,
};
use crate::tokens::{code, hygienic};

/// Reports `error` in the type of a constant. rustc accepts any use of a value whose type is in
/// error, so the kernel's callers add nothing, and it prints identical errors once.
pub fn placeholder(error: &Error, name: &Ident) -> TokenStream {
    let error = error.to_compile_error();
    code!(pub const #name: [(); #error] = #error;)
}

pub fn local(name: &Ident) -> Ident {
    let mut local = name.clone();
    local.set_span(hygienic(name.span()));
    local
}

pub fn label(name: &Ident) -> String {
    name.unraw().to_string()
}

pub fn optionally(optional: bool, ty: TokenStream) -> TokenStream {
    if optional { code!(at ty => ::core::option::Option<#ty>) } else { ty }
}

pub fn mutability(access: Access) -> Option<TokenStream> {
    (access != Access::Read).then(|| code!(mut))
}

/// A scalar that `is_plain` cannot be a `Param`.
pub fn input(parameter: &Parameter, is_plain: bool) -> TokenStream {
    let (name, ty) = (local(&parameter.name), &parameter.ty);
    match parameter.kind {
        Kind::Scalar if is_plain => code!(at name => #name: #ty),
        Kind::Scalar => code!(at name => #name: impl ::kernweave::ScalarArg<#ty>),
        Kind::Buffer { access, optional } => {
            let mutability = mutability(access);
            let slice = code!(at name => &#mutability ::kernweave::Slice<#ty>);
            let ty = optionally(optional, slice);
            code!(at name => #name: #ty)
        }
        Kind::View { access, axes } => {
            let mutability = mutability(access);
            code!(at name => #name: &#mutability ::kernweave::View<#ty, #axes>)
        }
    }
}

/// Asks for the full check only if a written buffer meets another one.
pub fn overlap_check(parameters: &[Parameter], slots: &[Ident]) -> Option<TokenStream> {
    let buffers: Vec<_> = parameters
        .iter()
        .zip(slots)
        .filter_map(|(parameter, slot)| match parameter.kind {
            Kind::Scalar => None,
            Kind::Buffer { access, .. } | Kind::View { access, .. } => {
                Some((slot, access != Access::Read))
            }
        })
        .collect();
    let mut pairs = Vec::new();
    for (index, &(later, writes)) in buffers.iter().enumerate() {
        let at_odds = buffers[..index].iter().filter(|&&(_, other_writes)| writes || other_writes);
        pairs.extend(at_odds.map(|(earlier, _)| code!(#earlier.__meets(#later))));
    }
    (!pairs.is_empty()).then(|| code!(if #(#pairs)||* { __to.check_overlap(); }))
}

pub fn argument(parameter: &Parameter, is_plain: bool) -> TokenStream {
    let (name, ty) = (local(&parameter.name), &parameter.ty);
    match parameter.kind {
        Kind::Scalar if is_plain => {
            code!(::kernweave::Arg::scalar::<#ty>(&#name))
        }
        Kind::Scalar => code!(::kernweave::ScalarArg::<#ty>::as_arg(&#name)),
        Kind::Buffer { access, optional } => {
            let constructor = constructor(access);
            let present = code!(::kernweave::Arg::#constructor::<#ty>);
            let reborrow = (access != Access::Read).then(|| code!(.as_deref_mut()));
            if optional {
                code!(#name #reborrow.map_or_else(::kernweave::Arg::absent::<#ty>, #present))
            } else {
                code!(#present(#name))
            }
        }
        Kind::View { access, axes } => {
            let constructor = match access {
                Access::Read => code!(read_view),
                Access::ReadWrite => code!(read_write_view),
                Access::Out => code!(out_view),
            };
            code!(::kernweave::Arg::#constructor::<#ty, #axes>(#name))
        }
    }
}

/// `Parameter` and `Arg` name their constructors alike.
pub fn constructor(access: Access) -> TokenStream {
    match access {
        Access::Read => code!(read),
        Access::ReadWrite => code!(read_write),
        Access::Out => code!(out),
    }
}
