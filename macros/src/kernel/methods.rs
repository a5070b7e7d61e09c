//! `#[helper]` on an `impl`, each of whose functions becomes a helper that its type and its name lead to.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{
    Error, FnArg, ImplItem, ImplItemFn, ItemFn, ItemImpl, PathArguments, Result, Type, parse_quote,
};

use super::ast::RECEIVER;
use super::operation::is_overload;
use super::signature::{Signature, refuse};
use super::{helper, host, lower, traits};
use crate::launcher::{label, unwrapped};
use crate::tokens::{code, is_punct};

pub fn expand(arguments: &TokenStream, mut block: ItemImpl) -> TokenStream {
    // kernweave's own helpers are methods of numbers, which ordinary Rust has already.
    let is_built_in = arguments.to_string() == "built_in";
    let (original, mut helpers) = (block.clone(), Vec::new());
    if !arguments.is_empty() && !is_built_in {
        helpers.push(
            Error::new_spanned(arguments, "`#[helper]` takes no arguments").into_compile_error(),
        );
    }
    for item in &mut block.items {
        let ImplItem::Fn(function) = item else { continue };
        helpers.push(
            method(&original, function, is_built_in).unwrap_or_else(Error::into_compile_error),
        );
    }
    let block = (!is_built_in).then_some(block);
    code!(#block #(#helpers)*)
}

/// Gives the items that kernels use, and makes the `function` itself call them.
fn method(block: &ItemImpl, function: &mut ImplItemFn, is_built_in: bool) -> Result<TokenStream> {
    let (name, text) = (function.sig.ident.clone(), label(&function.sig.ident));
    if lower::is_reserved(&text) {
        return refuse(
            name,
            format!(
                "`{text}` has a meaning of its own in kernels: rename this, or move it to an `impl` without `#[helper]`"
            ),
        );
    }
    let owner = owner(block)?;
    let (item, own) = as_function(block, function, &owner)?;
    let signature =
        Signature { is_method: true, ..Signature::of_helper(TokenStream::new(), &item)? };
    let (body, call) = (lower::body(&signature, &item.block)?, name.into_token_stream());
    let instance = helper::instance(&signature, &body, (&call, &own), is_built_in);

    let named = host::named(&text);
    let found_by = match &signature.parameters[..] {
        [_, right] if block.trait_.is_some() && is_overload(&text) => {
            let right = right.ty;
            code!(Operator<#named, #right>)
        }
        [source] if text == "from" => {
            let source = source.ty;
            code!(Operator<#named, #source>)
        }
        _ => code!(Method<#named>),
    };
    let found_by = code!(::kernweave::__kernel::method::#found_by);
    let forward = instance.forward(&signature, &code!(<Self as #found_by>::FINDER), &call, &own);
    let mut inputs =
        instance.inputs.iter().map(|it| syn::parse2(it.clone())).collect::<Result<Vec<FnArg>>>()?;
    let mut receiver = None;
    if let Some(FnArg::Receiver(it)) = function.sig.inputs.first() {
        let (input, this) = (inputs.remove(0), it.self_token);
        receiver = Some(code!(let #input = #this;));
        let borrow = if let syn::ReceiverKind::Value = it.kind { code!(#this) } else { code!(#it) };
        inputs.insert(0, syn::parse2(borrow)?);
    }
    // Constants can call only the body as it is written.
    if function.sig.constness.is_none() {
        function.sig.inputs = inputs.into_iter().collect();
        function.block = parse_quote!({ #receiver #forward });
    }
    function.attrs =
        signature.outer_attributes().cloned().chain([parse_quote!(#[allow(dead_code)])]).collect();

    let (declared, arguments, clause) = block.generics.split_for_impl();
    let bounded =
        block.trait_.as_ref().and_then(|_| traits::implementation(&signature, &call, &own));
    let helper::Instance { items, constructor, .. } = instance;
    let (finder, conditions) = (
        helper::marker(&code!(__Finder), &block.generics, &code!(())),
        item.attrs.iter().filter(|it| it.path().is_ident("cfg")),
    );
    Ok(code! {
        #(#conditions)*
        const _: () = {
            #items
            #finder
            #bounded

            #[allow(dead_code, private_bounds)]
            impl #declared __Finder #arguments #clause { #constructor }

            #[diagnostic::do_not_recommend]
            impl #declared #found_by for #owner #clause {
                type Finder = __Finder #arguments;

                const FINDER: Self::Finder = __Finder((), ::core::marker::PhantomData);
            }
        };
    })
}

/// Gives the type in a form that also serves in expressions and patterns.
fn owner(block: &ItemImpl) -> Result<TokenStream> {
    if let array @ Type::Array(_) = unwrapped(&block.self_ty) {
        return Ok(array.into_token_stream());
    }
    let Type::Path(ty) = unwrapped(&block.self_ty) else {
        return refuse(
            &block.self_ty,
            "a kernel takes operands by value: write this `impl` for the struct itself",
        );
    };
    let mut ty = ty.clone();
    for segment in &mut ty.path.segments {
        if let PathArguments::AngleBracketed(it) = &mut segment.arguments {
            it.colon2_token = Some(parse_quote!(::));
        }
    }
    Ok(ty.into_token_stream())
}

/// Gives a free function with the generics of both the `impl` and the method, and the method's own apart.
fn as_function(
    block: &ItemImpl,
    function: &ImplItemFn,
    owner: &TokenStream,
) -> Result<(ItemFn, syn::Generics)> {
    let ImplItemFn { attrs, sig, block: body, .. } = function;
    let sig = without_receiver(sig)?;
    let mut item: ItemFn =
        syn::parse2(without_self(code!(#(#attrs)* #sig #body), &block.items, owner))?;
    let (own, generics) = (item.sig.generics.clone(), &mut item.sig.generics);
    generics.params = block.generics.params.iter().chain(&own.params).cloned().collect();
    generics
        .make_where_clause()
        .predicates
        .extend(block.generics.where_clause.iter().flat_map(|it| it.predicates.clone()));
    Ok((item, own))
}

/// Makes an ordinary parameter of `self`.
pub fn without_receiver(method: &syn::Signature) -> Result<syn::Signature> {
    let mut function = syn::Signature { constness: None, ..method.clone() };
    if let Some(FnArg::Receiver(it)) = method.inputs.first() {
        let (mutability, this) = (it.mutability, Ident::new(RECEIVER, it.self_token.span));
        function.inputs[0] = syn::parse2(match &it.kind {
            syn::ReceiverKind::Reference(_, _, mutability) => code!(#this: &#mutability Self),
            syn::ReceiverKind::Typed(_, ty) => code!(#mutability #this: #ty),
            _ => code!(#mutability #this: Self),
        })?;
    }
    Ok(function)
}

/// Spells out `self`, `Self` and the `impl`'s associated types.
pub fn without_self(tokens: TokenStream, items: &[ImplItem], owner: &TokenStream) -> TokenStream {
    let (trees, mut spelt, mut next) = (Vec::from_iter(tokens), TokenStream::new(), 0);
    let associated = |name: &Ident| {
        items.iter().find_map(|it| {
            if let ImplItem::Type(it) = it
                && it.ident == *name
            {
                Some(&it.ty)
            } else {
                None
            }
        })
    };
    while let Some((tree, rest)) = trees[next..].split_first() {
        next += 1;
        let is_path = matches!(rest, [a, b, ..] if is_punct(a, ':') && is_punct(b, ':'));
        spelt.extend(match tree {
            TokenTree::Group(group) => {
                let mut rebuilt =
                    Group::new(group.delimiter(), without_self(group.stream(), items, owner));
                rebuilt.set_span(group.span());
                rebuilt.into_token_stream()
            }
            TokenTree::Ident(it) if it == "self" && !is_path => {
                Ident::new(RECEIVER, it.span()).into_token_stream()
            }
            TokenTree::Ident(it) if it == "Self" => match rest {
                [_, _, TokenTree::Ident(name), ..]
                    if is_path && let Some(ty) = associated(name) =>
                {
                    next += 3;
                    without_self(ty.to_token_stream(), items, owner)
                }
                // A tuple struct's constructor infers its generics.
                [TokenTree::Group(call), ..] if call.delimiter() == Delimiter::Parenthesis => {
                    let path = Vec::from_iter(
                        owner.clone().into_iter().take_while(|it| !is_punct(it, '<')),
                    );
                    let name =
                        path.iter().rposition(|it| !is_punct(it, ':')).map_or(0, |last| last + 1);
                    placed(&path[..name].iter().cloned().collect(), it.span())
                }
                _ => placed(owner, it.span()),
            },
            tree => tree.into_token_stream(),
        });
    }
    spelt
}

fn placed(tokens: &TokenStream, place: Span) -> TokenStream {
    let trees = tokens.clone().into_iter().map(|mut tree| {
        tree.set_span(tree.span().located_at(place));
        tree
    });
    trees.collect()
}
