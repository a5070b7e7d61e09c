//! `match`, `if let`, `let ... else` and `?`, as branches.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{
    BinOp, ExprAssign, ExprIf, ExprMatch, ExprTry, Lifetime, Pat, Path, Result, parse_quote,
};

use super::call::arguments;
use super::pattern::{Parts, all_of};
use super::shorthand::is_simple;
use super::{Lowering, bare};
use crate::kernel::ast::{Expr, Kind, Statement};
use crate::tokens::code;

/// One step on the way into an arm.
enum Clause {
    Test(TokenStream),
    Statement(TokenStream),
}

/// Whether the path names this variant of `Option`.
pub(super) fn is_variant(path: &Path, name: &str) -> bool {
    let mut names = path.segments.iter().rev().map(|it| &it.ident);
    names.next().is_some_and(|it| it == name) && names.next().is_none_or(|it| it == "Option")
}

pub(super) fn has_pattern(condition: &syn::Expr) -> bool {
    conjuncts(condition).iter().any(|it| matches!(it, syn::Expr::Let(_)))
}

fn conjuncts(condition: &syn::Expr) -> Vec<&syn::Expr> {
    match condition {
        syn::Expr::Binary(it) if matches!(it.op, BinOp::And(_)) => {
            [conjuncts(&it.left), conjuncts(&it.right)].concat()
        }
        _ => vec![condition],
    }
}

impl Parts {
    fn into_clauses(self) -> Vec<Clause> {
        self.tests
            .into_iter()
            .map(Clause::Test)
            .chain(self.bindings.into_iter().map(Clause::Statement))
            .collect()
    }
}

fn nested(clauses: &[Clause], innermost: TokenStream) -> TokenStream {
    clauses.iter().rfold(innermost, |inner, clause| match clause {
        Clause::Test(test) => code!(if (#test) { #inner }),
        Clause::Statement(statement) => code!(#statement #inner),
    })
}

impl Lowering<'_> {
    pub(super) fn matching(&mut self, it: &ExprMatch) -> Result<Kind> {
        self.check_subject(&it.expr)?;
        let (value, held) = (&it.expr, self.hidden(it.expr.span()));
        let arms = Vec::from_iter(it.arms.iter().map(|arm| match &arm.pat {
            Pat::Guard(it) => (&*it.pat, Some(&*it.guard), &arm.body),
            pattern => (pattern, None, &arm.body),
        }));
        let check = self.checked(&held, arms.iter().map(|it| (it.0, it.1.is_some())));
        // rustc checks that the arms cover all values, so the last one without a guard needs no test.
        let last = arms.iter().rposition(|it| it.1.is_none()).map_or(0, |last| last + 1);
        let mut rest = None;
        for &(pattern, guard, body) in arms[..last].iter().rev() {
            let mut parts = Parts::default();
            parts.add(pattern, &held.to_token_stream(), true)?;
            let mut clauses = parts.into_clauses();
            if let Some(guard) = guard {
                clauses.extend(self.condition(guard)?);
            }
            rest = Some(match rest {
                Some(rest) => self.arm(&clauses, body, Some(rest)),
                None => {
                    clauses.retain(|it| matches!(it, Clause::Statement(_)));
                    let body = nested(&clauses, body.to_token_stream());
                    code!({ #body })
                }
            });
        }
        self.rewritten(code!({ let #held = #value; #check #rest }))
    }

    pub(super) fn if_let(&mut self, branch: &ExprIf) -> Result<Kind> {
        let mut clauses = self.condition(&branch.cond)?;
        // The first value is held outside, so that a single pattern needs only an `if`.
        let held = if let syn::Expr::Let(_) = conjuncts(&branch.cond)[0] { 1 } else { 0 };
        let first = Vec::from_iter(clauses.drain(..held));
        let otherwise = branch.else_branch.as_ref().map(|it| it.1.to_token_stream());
        let whole = nested(&first, self.arm(&clauses, &branch.then_branch, otherwise));
        self.rewritten(code!({ #whole }))
    }

    fn condition(&mut self, condition: &syn::Expr) -> Result<Vec<Clause>> {
        let mut all = Vec::new();
        for conjunct in conjuncts(condition) {
            let syn::Expr::Let(it) = conjunct else {
                all.push(Clause::Test(conjunct.to_token_stream()));
                continue;
            };
            let (hold, parts) = self.attempt(&it.pat, &it.expr)?;
            all.push(Clause::Statement(hold));
            all.extend(parts.into_clauses());
        }
        Ok(all)
    }

    /// Gives the statements that hold the value, and what it takes to match that.
    fn attempt(&mut self, pattern: &Pat, value: &syn::Expr) -> Result<(TokenStream, Parts)> {
        let (pattern, ty) =
            if let Pat::Type(it) = pattern { (&*it.pat, Some(&it.ty)) } else { (pattern, None) };
        let (held, ty, mut parts) = (self.hidden(value.span()), ty.iter(), Parts::default());
        // No `Option` can hold a `&mut`, so this one is never made.
        if let (Pat::TupleStruct(some), syn::Expr::MethodCall(call)) = (pattern, bare(value))
            && call.method == "get_mut"
            && is_variant(&some.path, "Some")
            && is_simple(&call.receiver)
        {
            let ([index], all, inner) = (arguments(call)?, &call.receiver, &some.elems);
            parts.tests.push(code!(at call => #held < #all.len()));
            parts.bindings.push(code!(at call => let #inner = &mut #all[#held];));
            return Ok((code!(let #held = #index;), parts));
        }
        self.check_subject(value)?;
        let check = self.checked(&held, [(pattern, true), (&parse_quote!(_), false)]);
        parts.add(pattern, &held.to_token_stream(), true)?;
        Ok((code!(let #held #(: #ty)* = #value; #check), parts))
    }

    /// Gives an `if` or a block, which is also what `otherwise` must be.
    fn arm(
        &mut self,
        clauses: &[Clause],
        body: &impl ToTokens,
        otherwise: Option<TokenStream>,
    ) -> TokenStream {
        let tests = Vec::from_iter(clauses.iter().map_while(|it| match it {
            Clause::Test(test) => Some(test.clone()),
            Clause::Statement(_) => None,
        }));
        let rest = &clauses[tests.len()..];
        match otherwise {
            Some(otherwise) if rest.iter().any(|it| matches!(it, Clause::Test(_))) => {
                let label = Lifetime {
                    apostrophe: Span::mixed_site(),
                    ident: self.hidden(Span::call_site()),
                };
                let attempt = nested(clauses, code!(break #label (#body);));
                code!({ #label: { { #attempt }; #otherwise } })
            }
            otherwise => {
                let (test, body, otherwise) =
                    (all_of(&tests), nested(rest, body.to_token_stream()), otherwise.iter());
                code!(if #test { #body } #(else #otherwise)*)
            }
        }
    }

    pub(super) fn let_else(
        &mut self,
        pattern: &Pat,
        value: &syn::Expr,
        otherwise: &syn::Expr,
        all: &mut Vec<Statement>,
    ) -> Result<()> {
        let (hold, parts) = self.attempt(pattern, value)?;
        self.statements(hold, all)?;
        let kind =
            Kind::Unless(self.boxed(&syn::parse2(all_of(&parts.tests))?)?, self.boxed(otherwise)?);
        all.push(Statement::Expr(Expr { span: otherwise.span(), kind }, Some(parse_quote!(;))));
        self.bind_parts(parts, all)
    }

    pub(super) fn question_mark(&mut self, it: &ExprTry) -> Result<Kind> {
        let (value, inner) = (&it.expr, self.hidden(it.span()));
        self.rewritten(code! { at it.question_token =>
            match (#value) {
                ::core::option::Option::Some(#inner) => #inner,
                _ => return ::core::option::Option::None,
            }
        })
    }

    /// Lowers `(a, b) = (b, a)`.
    pub(super) fn assign_parts(&mut self, it: &ExprAssign) -> Result<Kind> {
        fn pattern(
            this: &mut Lowering<'_>,
            left: &syn::Expr,
            assignments: &mut Vec<TokenStream>,
        ) -> TokenStream {
            let mut each = |parts: &mut dyn Iterator<Item = &syn::Expr>| {
                Vec::from_iter(parts.map(|it| pattern(this, it, assignments)))
            };
            match bare(left) {
                syn::Expr::Tuple(it) => {
                    let parts = each(&mut it.elems.iter());
                    code!((#(#parts,)*))
                }
                syn::Expr::Array(it) => {
                    let parts = each(&mut it.elems.iter());
                    code!([#(#parts),*])
                }
                syn::Expr::Infer(_) | syn::Expr::Range(_) => left.to_token_stream(),
                place => {
                    let name = this.hidden(place.span());
                    assignments.push(code!(at place => #place = #name;));
                    name.into_token_stream()
                }
            }
        }
        let (value, mut assignments) = (&it.right, Vec::new());
        let pattern = pattern(self, &it.left, &mut assignments);
        self.rewritten(code!({ let #pattern = #value; #(#assignments)* }))
    }
}
