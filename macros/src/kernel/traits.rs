//! `#[helper]` on a trait, which lets generic kernels call its methods through a bound.
//!
//! Each method becomes a supertrait, which a `#[helper] impl` meets. Its values pass as one tuple, so that the two need
//! share no name but the method's.

use proc_macro2::{Span, TokenStream};
use quote::format_ident;
use syn::{Error, Generics, ItemFn, ItemTrait, Result, TraitItem, TraitItemFn, TypeParamBound};

use super::ast::{Storage, numbered};
use super::host::named;
use super::methods::{without_receiver, without_self};
use super::signature::{Signature, generic_arguments, refuse};
use crate::launcher::label;
use crate::tokens::code;

pub fn expand(mut item: ItemTrait) -> TokenStream {
    let mut further = TokenStream::new();
    for method in item.items.clone() {
        let TraitItem::Fn(method) = method else { continue };
        match declaration(&item, &method) {
            Ok((bound, items)) => {
                item.supertraits.push(bound);
                further.extend(items);
            }
            Err(error) => further.extend(Error::into_compile_error(error)),
        }
    }
    item.supertraits.push(syn::parse_quote!(::kernweave::KernelType));
    item.colon_token = Some(<_>::default());
    code!(#item #further)
}

fn takes_only_values(signature: &Signature<'_>) -> bool {
    signature.unsafety.is_none()
        && signature.parameters.iter().all(|it| it.storage.slice_levels() == 0)
}

/// Gives the supertrait, and the items by which a kernel's call of the method reaches that.
fn declaration(item: &ItemTrait, method: &TraitItemFn) -> Result<(TypeParamBound, TokenStream)> {
    let (name, function) = (&method.sig.ident, without_receiver(&method.sig)?);
    let function: ItemFn = syn::parse2(without_self(code!(#function {}), &[], &code!(__Owner)))?;
    let signature = Signature::of_helper(TokenStream::new(), &function)?;
    if let Some(body) = &method.default {
        return refuse(
            body,
            "a `#[helper]` trait has no provided methods: write this as a generic `#[helper]` function",
        );
    } else if !takes_only_values(&signature) || !method.sig.generics.params.is_empty() {
        return refuse(
            &method.sig,
            "a method of a `#[helper]` trait is safe, has no generics of its own, and takes no slices: pass values or arrays",
        );
    }
    let (support, caller) =
        (code!(::kernweave::__kernel), format_ident!("__{}_{}", label(&item.ident), label(name)));
    let names = Vec::from_iter(
        (0..signature.parameters.len()).map(|it| numbered("argument", it, Span::call_site())),
    );
    let (mut inputs, mut values, mut returns) = (Vec::new(), Vec::new(), Vec::new());
    for (position, (parameter, name)) in signature.parameters.iter().zip(&names).enumerate() {
        let (ty, position) = (parameter.ty, syn::Index::from(position));
        if parameter.storage == Storage::Lent {
            inputs.push(code!(#name: &mut #ty));
            values.push(code!(*#name));
            returns.push(code!(*#name = __all.#position;));
        } else {
            inputs.push(code!(#name: impl #support::helper::Shown<#ty>));
            values.push(code!(#support::helper::Shown::<#ty>::shown(#name)));
        }
    }
    let (types, output) = (signature.parameters.iter().map(|it| it.ty), &signature.output);
    let forwards = code!(#support::method::Forwards<(#(#types,)*), #output>);
    let mut generics = item.generics.clone();
    generics.params.insert(0, syn::parse_quote!(__Owner: ::core::marker::Copy));
    let (ItemTrait { vis, .. }, arguments, clause) =
        (item, generic_arguments(&item.generics), &item.generics.where_clause);
    let mut blanket = generics.clone();
    blanket.params.insert(0, syn::parse_quote!(__Instance: #forwards));
    let (blanket, hash) = (blanket.split_for_impl().0, named(&label(name)));
    let items = code! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, clippy::too_many_arguments)]
        #vis trait #caller #generics: #forwards + ::core::marker::Sized #clause {
            #[inline(always)]
            fn #name(self, #(#inputs),*) -> #support::host::Outcome<#output> {
                let mut __all = (#(#values,)*);
                let __outcome = #support::method::Forwards::forward(self, &mut __all);
                #(#returns)*
                __outcome
            }
        }

        impl #blanket #caller<__Owner, #(#arguments),*> for __Instance #clause {}
    };
    let bound = code!(#support::method::Method<#hash, Finder: #support::method::Finds<Instance: #caller<Self, #(#arguments),*>>>);
    Ok((syn::parse2(bound)?, items))
}

/// Gives what a method's `__Finder` and `__Instance` need for such a supertrait, unless no trait could ask for it.
pub fn implementation(
    signature: &Signature<'_>,
    call: &TokenStream,
    own: &Generics,
) -> Option<TokenStream> {
    let (support, output) = (code!(::kernweave::__kernel), &signature.output);
    let (declared, arguments, clause) = signature.generics.split_for_impl();
    let types = Vec::from_iter(signature.parameters.iter().map(|it| it.ty));
    let values = signature.parameters.iter().enumerate().map(|(position, parameter)| {
        let (lent, position) =
            ((parameter.storage == Storage::Lent).then(|| code!(&mut)), syn::Index::from(position));
        code!(#lent __all.#position)
    });
    (takes_only_values(signature) && own.params.is_empty()).then(|| code! {
        impl #declared #support::method::Finds for __Finder #arguments #clause {
            type Instance = __Instance #arguments;

            #[inline(always)]
            fn __instance(self, context: #support::helper::Context) -> Self::Instance {
                __Instance(context, ::core::marker::PhantomData)
            }
        }

        impl #declared #support::method::Forwards<(#(#types,)*), #output> for __Instance #arguments #clause {
            #[inline(always)]
            fn forward(self, __all: &mut (#(#types,)*)) -> #support::host::Outcome<#output> {
                self.#call(#(#values),*)
            }
        }
    })
}
