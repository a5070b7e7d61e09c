//! Turns a kernel with `Sum`, `Min` and such parameters into two of the block form.
//!
//! In the first, each block stores its **share** of each result. The second combines shares, and is itself a
//! kernel with those parameters. The recorder puts scratch between the two.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Expr, FnArg, ItemFn, Result, Token, Type};

use super::signature::{Form, binding, position, refuse};
use crate::launcher::{label, unwrapped, wrapper};
use crate::tokens::{code, ends_in_accessor, hygienic, is_punct};

/// Each is a type's name, the block's method, the neutral value's name, and whether an index goes along.
const KINDS: [(&str, &str, &str, bool); 5] = [
    ("Sum", "sum", "NEUTRAL_FOR_ADD", false),
    ("Min", "min", "NEUTRAL_FOR_MIN", false),
    ("Max", "max", "NEUTRAL_FOR_MAX", false),
    ("ArgMin", "min", "NEUTRAL_FOR_MIN", true),
    ("ArgMax", "max", "NEUTRAL_FOR_MAX", true),
];

pub struct Reduction<'a> {
    name: Ident,
    /// The parameter's whole type, and that of its number.
    declared: &'a Type,
    number: &'a Type,
    method: Ident,
    neutral: Ident,
    has_index: bool,
}

/// A kernel of the block form whose results are shares.
pub struct Sharing {
    pub item: ItemFn,
    /// The shares have these positions among the parameters that callers see.
    pub results: Vec<usize>,
    /// It takes the shares and then the results.
    pub finish: ItemFn,
}

impl<'a> Reduction<'a> {
    pub fn of(input: &'a FnArg) -> Result<Option<Self>> {
        let FnArg::Typed(input) = input else { return Ok(None) };
        let Some((name, Some(number))) = wrapper(unwrapped(&input.ty)) else { return Ok(None) };
        let Some(&(_, method, neutral, has_index)) = KINDS.iter().find(|it| name == it.0) else {
            return Ok(None);
        };
        if let Type::Array(_) = number {
            return refuse(number, "a reduction is of one number: take a parameter for each");
        }
        let Some(name) = binding(&input.pat)?.name else {
            return refuse(&input.pat, "a reduction needs a name to add to");
        };
        let [method, neutral] = [method, neutral].map(|it| Ident::new(it, hygienic(name.span())));
        Ok(Some(Self { name, declared: &input.ty, number, method, neutral, has_index }))
    }

    /// The user's code cannot see this name.
    fn hidden(&self, suffix: &str) -> Ident {
        format_ident!("{}_{suffix}", label(&self.name), span = hygienic(self.name.span()))
    }

    fn parameters(&self) -> Vec<TokenStream> {
        let (Self { name, number, .. }, index) = (self, self.hidden("index"));
        let index = self.has_index.then(|| code!(#index: Out<::core::primitive::usize>));
        [code!(#name: Out<#number>)].into_iter().chain(index).collect()
    }

    fn declare(&self) -> TokenStream {
        let (Self { number, neutral, .. }, own, own_index) =
            (self, self.hidden("own"), self.hidden("own_index"));
        let neutral =
            code!(at number => <#number as ::kernweave::__kernel::host::Number>::#neutral);
        let index = self.has_index.then(
            || code!(let mut #own_index = __block.per_thread(::core::primitive::usize::MAX);),
        );
        code!(let mut #own = __block.per_thread(#neutral); #index)
    }

    fn add(&self, thread: &Ident, call: &Group) -> Result<TokenStream> {
        let Self { name, number, method, .. } = self;
        let (own, own_index) = (self.hidden("own"), self.hidden("own_index"));
        let arguments = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(call.stream())?;
        Ok(match (&Vec::from_iter(arguments)[..], self.has_index) {
            ([value], false) if method == "sum" => {
                code!({ let __value: #number = #value; #own[#thread] += __value; })
            }
            ([value], false) => {
                code!({ let __value: #number = #value; #own[#thread] = #own[#thread].#method(__value); })
            }
            ([value, index], true) => code!({
                let __value: #number = #value;
                let __index: ::core::primitive::usize = #index;
                let __best = #own[#thread].#method(__value);
                if __value == __best && (#own[#thread] != __best || __index < #own_index[#thread]) {
                    #own_index[#thread] = __index;
                }
                #own[#thread] = __best;
            }),
            (_, false) => return refuse(call, format!("`{name}.add` takes one number")),
            (_, true) => return refuse(call, format!("`{name}.add` takes a number and its index")),
        })
    }

    fn store(&self) -> TokenStream {
        let Self { name, method, .. } = self;
        let [own, own_index, share, index] =
            ["own", "own_index", "share", "index"].map(|it| self.hidden(it));
        let index = self.has_index.then(|| {
            code!(#index[__block.index()] = __block.min(|__t| {
                if #own[__t] == #share { #own_index[__t] } else { ::core::primitive::usize::MAX }
            });)
        });
        code!(let #share = __block.#method(|__t| #own[__t]); #name[__block.index()] = #share; #index)
    }
}

/// `None` if the kernel has no reduction.
pub fn split(item: &ItemFn) -> Result<Option<Sharing>> {
    let inputs = item.sig.inputs.iter().skip(1).map(|it| Ok((it, Reduction::of(it)?)));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let reductions = Vec::from_iter(inputs.iter().filter_map(|it| it.1.as_ref()));
    let first = item.sig.inputs.first().map(position).transpose()?.flatten();
    let (Some(reduction), Some(first)) = (reductions.first(), first) else { return Ok(None) };
    if first.form == Form::Block {
        return refuse(
            reduction.declared,
            "only a kernel of a `Thread` can have this: take `at: Thread`, or use `block.sum`",
        );
    }
    let (mut parameters, mut results) = (Vec::new(), Vec::new());
    for (input, reduction) in &inputs {
        let start = parameters.len();
        parameters.extend(
            reduction.as_ref().map_or(vec![input.to_token_stream()], Reduction::parameters),
        );
        results.extend((start..parameters.len()).filter(|_| reduction.is_some()));
    }
    let thread = first.binding.name.unwrap_or_else(|| Ident::new("__thread", Span::mixed_site()));
    let (thread_type, body) =
        (first.ty, replace_adds(item.block.to_token_stream(), &thread, &reductions)?);
    let (declarations, stores) =
        (reductions.iter().map(|it| it.declare()), reductions.iter().map(|it| it.store()));
    let mut sharing = item.clone();
    sharing.sig.inputs = Punctuated::parse_terminated
        .parse2(code!(__block: ::kernweave::Block, #(#parameters),*))?;
    sharing.block = syn::parse2(code!({
        #(#declarations)*
        __block.threads(|#thread: #thread_type| #body);
        #(#stores)*
    }))?;
    Ok(Some(Sharing { item: sharing, results, finish: finish(&item.sig, &reductions)? }))
}

fn finish(kernel: &syn::Signature, reductions: &[&Reduction<'_>]) -> Result<ItemFn> {
    let (mut shares, mut results, mut adds) = (Vec::new(), Vec::new(), Vec::new());
    for reduction in reductions {
        let Reduction { name, declared, number, has_index, .. } = reduction;
        let (values, indices) = (reduction.hidden("shares"), reduction.hidden("indices"));
        shares.push(code!(#values: &[#number]));
        shares.extend(has_index.then(|| code!(#indices: &[::core::primitive::usize])));
        results.push(code!(#name: #declared));
        let index = has_index.then(|| code!(, #indices[__k]));
        adds.push(code!(#name.add(#values[__k] #index);));
    }
    let (name, first) = (
        format_ident!("finish_{}", label(&kernel.ident), span = Span::mixed_site()),
        reductions[0].hidden("shares"),
    );
    let (generics, clause) = (&kernel.generics, &kernel.generics.where_clause);
    syn::parse2(code! {
        fn #name #generics(__thread: ::kernweave::Thread, #(#shares,)* #(#results),*) #clause {
            for __k in (__thread.index()..#first.len()).step_by(__thread.count()) { #(#adds)* }
        }
    })
}

fn replace_adds(
    tokens: TokenStream,
    thread: &Ident,
    reductions: &[&Reduction<'_>],
) -> Result<TokenStream> {
    let (trees, mut replaced, mut next) = (Vec::from_iter(tokens), TokenStream::new(), 0);
    let within = |group: &Group| -> Result<Group> {
        let mut rebuilt =
            Group::new(group.delimiter(), replace_adds(group.stream(), thread, reductions)?);
        rebuilt.set_span(group.span());
        Ok(rebuilt)
    };
    while let Some((tree, rest)) = trees[next..].split_first() {
        let is_variable = !ends_in_accessor(&trees[..next]);
        let named = |ident: &Ident| {
            reductions.iter().find(|it| is_variable && label(&it.name) == label(ident))
        };
        next += 1;
        match (tree, rest) {
            (TokenTree::Group(group), _) => {
                replaced.extend([TokenTree::from(within(group)?)]);
            }
            (
                TokenTree::Ident(ident),
                [dot, TokenTree::Ident(method), TokenTree::Group(call), ..],
            ) if let Some(reduction) = named(ident)
                && is_punct(dot, '.')
                && method == "add"
                && call.delimiter() == Delimiter::Parenthesis =>
            {
                replaced.extend(reduction.add(thread, &within(call)?)?);
                next += 3;
            }
            (TokenTree::Ident(ident), _) if named(ident).is_some() => {
                let message = format!(
                    "a kernel can only add to a reduction, as in `{ident}.add(…)`; a later kernel can read it"
                );
                return refuse(ident, message);
            }
            _ => replaced.extend([tree.clone()]),
        }
    }
    Ok(replaced)
}
