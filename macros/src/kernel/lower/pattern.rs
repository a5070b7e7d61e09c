//! Patterns, as tests of a value and `let`s of its parts.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{ExprRange, Pat, RangeLimits, Result, Type, parse_quote};

use super::matching::is_variant;
use super::statement::typed_binding;
use super::{Lowering, bare, same_hygiene};
use crate::kernel::ast::{Binding, Kind, Slot, Statement};
use crate::kernel::signature::refuse;
use crate::tokens::{code, is_punct};

/// What it takes to match a pattern.
#[derive(Default)]
pub(super) struct Parts {
    pub tests: Vec<TokenStream>,
    pub bindings: Vec<TokenStream>,
    names: Vec<Ident>,
}

impl Lowering<'_> {
    /// Binds patterns that cannot fail. Each value goes into a hidden variable before any name is bound, so
    /// `let (a, b) = (b, a);` swaps. The parts of a tuple that is written out stay apart, so each keeps what is known of it.
    pub(super) fn take_apart(
        &mut self,
        pattern: &Pat,
        value: &syn::Expr,
        all: &mut Vec<Statement>,
    ) -> Result<()> {
        if let Ok(binding) = typed_binding(pattern) {
            return self.name(binding, value, None, all);
        }
        let mut parts = Parts::default();
        self.evaluate((pattern, None), value, None, &mut parts, all)?;
        self.bind_parts(parts, all)
    }

    pub(super) fn bind_parts(&mut self, parts: Parts, all: &mut Vec<Statement>) -> Result<()> {
        // rustc sees separate `let`s, and would take the second name to shadow the first.
        for (count, name) in parts.names.iter().enumerate() {
            let mut alike = parts.names[..count].iter().filter(|it| it.unraw() == name.unraw());
            if alike.any(|it| same_hygiene(it.span(), name.span())) {
                return refuse(name, format!("`{name}` is bound twice in this pattern"));
            }
        }
        self.statements(parts.bindings.into_iter().collect(), all)
    }

    pub(super) fn statements(
        &mut self,
        simpler: TokenStream,
        all: &mut Vec<Statement>,
    ) -> Result<()> {
        syn::Block::parse_within.parse2(simpler)?.iter().try_for_each(|it| self.statement(it, all))
    }

    pub(super) fn evaluate(
        &mut self,
        (pattern, ty): (&Pat, Option<&Type>),
        value: &syn::Expr,
        slot: Option<Slot>,
        parts: &mut Parts,
        all: &mut Vec<Statement>,
    ) -> Result<()> {
        match (pattern, bare(value)) {
            (Pat::Type(it), _) => self.evaluate((&it.pat, Some(&it.ty)), value, slot, parts, all),
            (Pat::Paren(it), _) => self.evaluate((&it.pat, ty), value, slot, parts, all),
            (Pat::Reference(it), _) => {
                let ty = ty.map(|ty| if let Type::Reference(it) = ty { &*it.elem } else { ty });
                let value =
                    if self.is_mutable_reference(value) { &parse_quote!(*#value) } else { value };
                self.evaluate((&it.pat, ty), value, slot, parts, all)
            }
            (Pat::Tuple(tuple), syn::Expr::Tuple(values))
                if tuple.elems.len() == values.elems.len() && !tuple.elems.iter().any(is_rest) =>
            {
                let types = match ty {
                    None | Some(Type::Infer(_)) => vec![None; tuple.elems.len()],
                    Some(Type::Tuple(it)) if it.elems.len() == tuple.elems.len() => {
                        it.elems.iter().map(Some).collect()
                    }
                    Some(ty) => {
                        return refuse(ty, "write a type for each part, as in `(usize, f32)`");
                    }
                };
                let mut each = tuple.elems.iter().zip(types).zip(&values.elems);
                each.try_for_each(|(pattern, value)| {
                    self.evaluate(pattern, value, None, parts, all)
                })
            }
            // As an expression it is refused, with what to write.
            _ if self.allocation(value).is_some() => self.expr(value).map(drop),
            _ => {
                let held = self.hidden(value.span());
                self.name(
                    (Binding { mutability: None, name: Some(held.clone()) }, ty),
                    value,
                    slot,
                    all,
                )?;
                if !matches!(pattern, Pat::Ident(_) | Pat::Wild(_)) {
                    self.check_subject(value)?;
                    let check = self.checked(&held, [(pattern, false)]);
                    self.statements(check, all)?;
                }
                parts.add(pattern, &held.into_token_stream(), false)
            }
        }
    }

    /// Rust would bind references to the parts of a `&mut`.
    pub(super) fn check_subject(&self, value: &syn::Expr) -> Result<()> {
        if self.is_mutable_reference(value) && !self.is_slice(value) {
            return refuse(
                value,
                "a kernel's patterns copy, so they cannot take a `&mut` apart: match a copy with `*`, or give the whole a name and write to that",
            );
        }
        Ok(())
    }

    /// Gives a statement in which rustc checks that the patterns fit the value, and cover it unless they have guards.
    pub(super) fn checked<'p>(
        &mut self,
        value: &Ident,
        patterns: impl IntoIterator<Item = (&'p Pat, bool)>,
    ) -> TokenStream {
        let arms = patterns.into_iter().map(|(pattern, has_guard)| {
            let (pattern, guard) =
                (by_value(pattern.to_token_stream()), has_guard.then(|| code!(if false)));
            code!(#pattern #guard => {})
        });
        let check = code!(at value => #[allow(unused_variables, non_snake_case)] match #value { #(#arms)* });
        let name = self.prepare(Kind::Checked(check), value.span());
        code!(#name;)
    }
}

impl Parts {
    /// In a pattern that `may_fail`, a name with a capital letter is taken for a constant.
    pub(super) fn add(&mut self, pattern: &Pat, value: &TokenStream, may_fail: bool) -> Result<()> {
        let span = pattern.span();
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => {}
            Pat::Paren(it) => self.add(&it.pat, value, may_fail)?,
            Pat::Reference(it) => self.add(&it.pat, value, may_fail)?,
            Pat::Ident(it) if it.by_ref.is_some() && it.mutability.is_some() => {
                return refuse(
                    it,
                    "a pattern copies its parts in a kernel: take `&mut` of the field in a `let`",
                );
            }
            Pat::Ident(it)
                if may_fail
                    && it.subpat.is_none()
                    && it.ident.unraw().to_string().starts_with(char::is_uppercase) =>
            {
                self.constant(&it.ident.clone().into(), value);
            }
            Pat::Ident(it) => {
                if let Some((_, inner)) = &it.subpat {
                    if is_rest(inner) {
                        return refuse(
                            it,
                            "a kernel cannot name the rest of an array: use `..` alone, or index it",
                        );
                    }
                    self.add(inner, value, may_fail)?;
                }
                let (mutability, name) = (it.mutability, &it.ident);
                self.bindings.push(code!(let #mutability #name = #value;));
                self.names.push(name.clone());
            }
            Pat::Path(it) if it.qself.is_none() => self.constant(&it.path, value),
            Pat::Path(_) | Pat::Lit(_) => self.tests.push(code!(at span => #value == #pattern)),
            Pat::Range(ExprRange { start, end, limits, .. }) => {
                self.tests.extend(start.iter().map(|start| code!(at span => #start <= #value)));
                self.tests.extend(end.iter().map(|end| match limits {
                    RangeLimits::Closed(_) => code!(at span => #value <= #end),
                    RangeLimits::HalfOpen(_) => code!(at span => #value < #end),
                }));
            }
            Pat::Or(it) => {
                let mut cases = Vec::new();
                for case in &it.cases {
                    let mut parts = Self::default();
                    parts.add(case, value, true)?;
                    if let Some(name) = parts.names.first() {
                        return refuse(
                            name,
                            "a kernel cannot bind a name within `|`: write an arm for each case",
                        );
                    }
                    cases.push(all_of(&parts.tests));
                }
                self.tests.push(code!(#((#cases))||*));
            }
            Pat::TupleStruct(it) if is_variant(&it.path, "Some") => {
                self.tests.push(code!(at span => #value.is_some()));
                it.elems.iter().try_for_each(|it| {
                    self.add(it, &code!(at span => #value.__value()), may_fail)
                })?;
            }
            Pat::Tuple(syn::PatTuple { elems, .. })
            | Pat::TupleStruct(syn::PatTupleStruct { elems, .. }) => {
                if let Some(rest) = elems.iter().rev().skip(1).find(|it| is_rest(it)) {
                    return refuse(
                        rest,
                        "`..` goes only at the end of a tuple in a kernel: write `_` for each part",
                    );
                }
                for (index, part) in elems.iter().enumerate() {
                    let field = syn::Index { index: index as u32, span: part.span() };
                    self.add(part, &code!(at span => #value.#field), may_fail)?;
                }
            }
            Pat::Struct(it) => {
                for syn::FieldPat { member, pat, .. } in &it.fields {
                    self.add(pat, &code!(at span => #value.#member), may_fail)?;
                }
            }
            Pat::Slice(it) => {
                let len = it.elems.iter().filter(|it| !is_rest(it)).count();
                self.tests.push(match len < it.elems.len() {
                    true => code!(at span => #value.len() >= #len),
                    false => code!(at span => #value.len() == #len),
                });
                for (index, part) in it.elems.iter().enumerate() {
                    let from_end = it.elems.len() - index;
                    let index = match it.elems.iter().take(index).any(is_rest) {
                        true => code!(#value.len() - #from_end),
                        false => code!(#index),
                    };
                    self.add(part, &code!(at span => #value[#index]), may_fail)?;
                }
            }
            _ => return refuse(pattern, "a kernel cannot hold this kind of pattern"),
        }
        Ok(())
    }

    fn constant(&mut self, path: &syn::Path, value: &TokenStream) {
        self.tests.push(match is_variant(path, "None") {
            true => code!(at path => #value.is_none()),
            false => code!(at path => #value == #path),
        });
    }
}

pub(super) fn all_of(tests: &[TokenStream]) -> TokenStream {
    if tests.is_empty() { code!(true) } else { code!(#((#tests))&&*) }
}

fn is_rest(pattern: &Pat) -> bool {
    matches!(pattern, Pat::Rest(_))
}

/// A kernel holds copies where Rust would hold references.
fn by_value(pattern: TokenStream) -> TokenStream {
    let is_dropped = |tree: &TokenTree| {
        is_punct(tree, '&') || matches!(tree, TokenTree::Ident(it) if it == "ref" || it == "mut")
    };
    let trees = pattern.into_iter().filter(|it| !is_dropped(it)).map(|tree| match tree {
        TokenTree::Group(group) => {
            let mut rebuilt = Group::new(group.delimiter(), by_value(group.stream()));
            rebuilt.set_span(group.span());
            rebuilt.into()
        }
        tree => tree,
    });
    trees.collect()
}
