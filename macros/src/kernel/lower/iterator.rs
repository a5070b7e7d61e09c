//! Chains of iterators, each as one counted loop.

use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream};
use syn::spanned::Spanned;
use syn::{ExprForLoop, ExprMethodCall, ExprRange, Label, RangeLimits, Result};

use super::call::arguments;
use super::control::{Ends, counted};
use super::shorthand::is_simple;
use super::{Lowering, bare};
use crate::kernel::ast::Kind;
use crate::kernel::signature::refuse;
use crate::tokens::code;

pub(super) const SOURCES: [&str; 8] = [
    "iter",
    "iter_mut",
    "into_iter",
    "chunks",
    "chunks_mut",
    "chunks_exact",
    "chunks_exact_mut",
    "windows",
];
/// These take the items as they come. The other adapters need to find an item by its position.
const IN_PASSING: [&str; 7] =
    ["map", "filter", "filter_map", "take_while", "enumerate", "copied", "cloned"];
const BY_POSITION: [&str; 5] = ["zip", "rev", "skip", "take", "step_by"];

/// What one iteration does on the way to its item.
enum Step {
    Statement(TokenStream),
    /// The rest happens only under this condition.
    Guard(TokenStream),
}

/// It takes a position, and gives an item that can be evaluated more than once.
type Item = Rc<dyn Fn(&TokenStream, &mut Vec<Step>) -> TokenStream>;

struct Chain {
    /// These statements come before the loop.
    setup: TokenStream,
    extent: Extent,
    item: Item,
    /// It is set to the adapter after which the positions are no longer the items'.
    skips: Option<Ident>,
    /// A `map` may have effects, which Rust has even for the items that are then passed over.
    is_mapped: bool,
    /// A `take` or a `zip` has left out items after a `map`, and `rev` would pass over them.
    is_cut: bool,
}

impl Chain {
    fn new(setup: TokenStream, extent: Extent, item: Item) -> Self {
        Self { setup, extent, item, skips: None, is_mapped: false, is_cut: false }
    }
}

enum Extent {
    /// The positions count from zero up to this variable.
    Count(Ident),
    /// The loop goes through this range, whose values stand for the positions.
    Range(TokenStream),
    Endless,
}

/// The loop of a whole chain.
struct Pass {
    setup: TokenStream,
    head: TokenStream,
    steps: Vec<Step>,
}

impl Pass {
    /// Gives the statements that run the `body` for each item.
    fn around(&self, label: Option<&Label>, body: TokenStream) -> TokenStream {
        let Self { setup, head, steps } = self;
        let body = steps.iter().rfold(body, |inner, step| match step {
            Step::Statement(statement) => code!(#statement #inner),
            Step::Guard(condition) => code!(if (#condition) { #inner }),
        });
        code!(#setup #label #head { #body };)
    }
}

fn is_among(name: &Ident, names: &[&str]) -> bool {
    names.iter().any(|it| name == it)
}

fn is_iterator(expr: &syn::Expr) -> bool {
    match bare(expr) {
        syn::Expr::MethodCall(call) if is_among(&call.method, &SOURCES) => true,
        syn::Expr::MethodCall(call) => is_adapter(call) && is_iterator(&call.receiver),
        expr => matches!(expr, syn::Expr::Range(_)),
    }
}

fn is_adapter(call: &ExprMethodCall) -> bool {
    is_among(&call.method, &IN_PASSING) || is_among(&call.method, &BY_POSITION)
}

impl Lowering<'_> {
    pub(super) fn iterate(&mut self, it: &ExprForLoop) -> Result<Kind> {
        let ExprForLoop { label, pat, expr, body, .. } = it;
        let (pass, item) = self.pass(expr)?;
        let whole = pass.around(label.as_ref(), code!(let #pat = #item; #body));
        self.rewritten(code!({ #whole }))
    }

    /// `None` unless the call makes or takes an iterator.
    pub(super) fn consumer(&mut self, call: &ExprMethodCall) -> Result<Option<Kind>> {
        let (name, span) = (call.method.to_string(), call.method.span());
        let is_range = matches!(bare(&call.receiver), syn::Expr::Range(_));
        if is_among(&call.method, &SOURCES) || (is_adapter(call) && is_iterator(&call.receiver)) {
            return refuse(
                &call.method,
                "an iterator is not a value in a kernel: use it up at once, in a `for` or with a method such as `sum`",
            );
        } else if !is_iterator(&call.receiver) || (is_range && name == "contains") {
            return Ok(None);
        }
        let (mut pass, item) = self.pass(&call.receiver)?;
        let [result, held, count] = [(); 3].map(|()| self.hidden(span));
        let (some, none) =
            (code!(::core::option::Option::Some), code!(::core::option::Option::None));
        let ty = call
            .turbofish
            .as_ref()
            .map_or(code!(_), |it| quote::ToTokens::to_token_stream(&it.args));
        let mut number = |value: TokenStream| {
            let literal = Kind::Literal(self.slot_of(None), value);
            let literal = self.prepare(literal, span);
            code!(#literal)
        };
        let host = code!(at span => ::kernweave::__kernel::host);
        let (start, body) = match (&*name, &Vec::from_iter(&call.args)[..]) {
            ("sum", []) => (
                number(code!(at span => <#ty as #host::Number>::NEUTRAL_FOR_ADD)),
                code!(at span => #result += *#item;),
            ),
            ("product", []) => (
                number(code!(at span => #host::convert::<#ty>(1_u8))),
                code!(at span => #result *= *#item;),
            ),
            ("count", []) => (code!(0_usize), code!(#result += 1;)),
            ("fold", [start, next]) => {
                (code!(#start), code!(at span => #result = (#next)(#result, #item);))
            }
            ("for_each", [each]) => {
                let whole = pass.around(None, code!(at span => (#each)(#item);));
                return self.rewritten(code!({ #whole })).map(Some);
            }
            ("any", [test]) => {
                (code!(false), code!(at span => if (#test)(#item) { #result = true; break; }))
            }
            ("all", [test]) => {
                (code!(true), code!(at span => if !(#test)(#item) { #result = false; break; }))
            }
            ("find", [test]) => {
                (none, code!(at span => if (#test)(#item) { #result = #some(#item); break; }))
            }
            ("position", [test]) => (
                code!(#none; let mut #count = 0_usize),
                code!(at span => if (#test)(#item) { #result = #some(#count); break; } #count += 1;),
            ),
            ("reduce", [next]) => (
                none,
                code! { at span =>
                    let #held = #item;
                    #result = if #result.is_none() { #some(#held) } else { #some((#next)(#result.unwrap_or(#held), #held)) };
                },
            ),
            ("min" | "max", []) => {
                let method = &call.method;
                (
                    none,
                    code! { at span =>
                        let #held = #item;
                        #result = #some(#held.#method(#result.unwrap_or(#held)));
                    },
                )
            }
            _ => {
                let message = format!(
                    "a kernel's iterators have no such `{name}`: use `sum`, `product`, `count`, `fold`, `reduce`, `any`, `all`, `find`, `position`, `min`, `max`, `for_each` or a `for`"
                );
                return refuse(&call.method, message);
            }
        };
        pass.setup.extend(code!(at span => let mut #result = #start;));
        let whole = pass.around(None, body);
        self.rewritten(code!(at span => { #whole #result })).map(Some)
    }

    /// Also gives the item of an iteration.
    fn pass(&mut self, iterator: &syn::Expr) -> Result<(Pass, TokenStream)> {
        let Chain { setup, extent, item, .. } = self.chain(iterator, false)?;
        let range = match extent {
            Extent::Count(count) => code!(0..#count),
            Extent::Range(range) => range,
            Extent::Endless => {
                return refuse(
                    iterator,
                    "a range needs both its ends, unless `zip` or `take` ends it",
                );
            }
        };
        let (position, mut steps) = (self.hidden(iterator.span()), Vec::new());
        let item = item(&code!(#position), &mut steps);
        Ok((Pass { setup, head: code!(for #position in #range), steps }, item))
    }

    /// With `by_position`, the positions must count from zero.
    fn chain(&mut self, expr: &syn::Expr, by_position: bool) -> Result<Chain> {
        let span = expr.span();
        match bare(expr) {
            _ if !by_position
                && let Some((Ends { start, end, limits }, rev, step_by)) = counted(expr) =>
            {
                // These come before a consumer's own arguments.
                let [first, last, step] = [(); 3].map(|()| self.hidden(span));
                let mut setup = code!(let (#first, #last) = (#start, #end););
                let mut range = code!((#first #limits #last));
                range.extend(rev.map(|it| {
                    let (name, arguments) = (&it.method, &it.args);
                    code!(.#name(#arguments))
                }));
                if let Some(call) = step_by {
                    let ([size], name) = (arguments(call)?, &call.method);
                    setup.extend(code!(let #step: usize = #size;));
                    range.extend(code!(.#name(#step)));
                }
                Ok(Chain::new(setup, Extent::Range(range), Rc::new(|position, _| position.clone())))
            }
            syn::Expr::Range(range) => self.range(range),
            syn::Expr::MethodCall(call)
                if call.method == "into_iter" && is_iterator(&call.receiver) =>
            {
                self.chain(&call.receiver, by_position)
            }
            syn::Expr::MethodCall(call) if is_among(&call.method, &SOURCES) => self.source(call),
            syn::Expr::MethodCall(call) if is_iterator(expr) => self.adapter(call, by_position),
            syn::Expr::MethodCall(call) if is_iterator(&call.receiver) => {
                let known = [&IN_PASSING[..], &BY_POSITION].concat().join("`, `");
                refuse(
                    &call.method,
                    format!("a kernel's iterators have no `{}`: they have `{known}`", call.method),
                )
            }
            syn::Expr::Reference(it) => {
                Ok(self.elements(&it.expr, Some(it.mutability.is_some()), span).0)
            }
            _ => Ok(self.elements(expr, None, span).0),
        }
    }

    fn range(&mut self, range: &ExprRange) -> Result<Chain> {
        let Some(start) = &range.start else { return refuse(range, "a range needs its start") };
        let span = range.span();
        let [first, last, count, value] = [(); 4].map(|()| self.hidden(span));
        // The difference of the casts is exact, whatever the type.
        let distance = code!(at span => (#last.max(#first) as usize).wrapping_sub(#first as usize));
        let (setup, extent) = match (&range.end, range.limits) {
            (None, _) => (code!(let #first = #start;), Extent::Endless),
            (Some(end), limits) => {
                let all = match limits {
                    RangeLimits::HalfOpen(_) => distance,
                    RangeLimits::Closed(_) => {
                        code!(at span => if #first <= #last { #distance.saturating_add(1) } else { 0 })
                    }
                };
                (
                    code!(let (#first, #last) = (#start, #end); let #count = #all;),
                    Extent::Count(count),
                )
            }
        };
        let item = Rc::new(move |position: &TokenStream, steps: &mut Vec<Step>| {
            steps.push(Step::Statement(
                code!(at span => let #value = #first.wrapping_add(#position as _);),
            ));
            code!(#value)
        });
        Ok(Chain::new(setup, extent, item))
    }

    /// `is_mutable` is `None` where the elements are taken by value. Also gives a name for all of them.
    fn elements(
        &mut self,
        all: &syn::Expr,
        is_mutable: Option<bool>,
        span: Span,
    ) -> (Chain, TokenStream) {
        let [held, count, value] = [(); 3].map(|()| self.hidden(span));
        let variable = self.variable(all).map(|id| &self.variables[id]);
        let is_borrowed =
            is_mutable.is_some() || self.is_slice(all) || self.is_mutable_reference(all);
        let is_copied = !is_borrowed && variable.is_none_or(|it| it.binding.mutability.is_some());
        let is_written = || {
            variable.is_some_and(|it| it.storage.is_written_slice())
                || self.is_mutable_reference(all)
        };
        let mutability = is_mutable.unwrap_or_else(is_written).then(|| code!(mut));
        let (hold, all) = match is_simple(all) && !is_copied {
            true => (None, code!(#all)),
            false => (Some(code!(at span => let #held = &#mutability #all;)), code!(#held)),
        };
        let (setup, name) = (code!(at span => #hold let #count = #all.len();), all.clone());
        let item = Rc::new(move |position: &TokenStream, steps: &mut Vec<Step>| {
            steps.push(Step::Statement(
                code!(at span => let #value = &#mutability #all[#position];),
            ));
            code!(#value)
        });
        (Chain::new(setup, Extent::Count(count), item), name)
    }

    fn source(&mut self, call: &ExprMethodCall) -> Result<Chain> {
        let (name, span) = (call.method.to_string(), call.method.span());
        let is_mutable = (name != "into_iter").then(|| name.ends_with("_mut"));
        let (mut chain, all) = self.elements(&call.receiver, is_mutable, span);
        if name.contains("iter") {
            return arguments::<0>(call).map(|_| chain);
        }
        let ([size], [len, count, start, part]) =
            (arguments(call)?, [(); 4].map(|()| self.hidden(span)));
        let (parts, first, end) = match name.trim_end_matches("_mut") {
            "windows" => {
                (code!(#all.len().saturating_sub(#len - 1)), code!(), code!(#start + #len))
            }
            "chunks" => (
                code!(#all.len().div_ceil(#len)),
                code!(* #len),
                code!(#start + #len.min(#all.len() - #start)),
            ),
            _ => (code!(#all.len() / #len), code!(* #len), code!(#start + #len)),
        };
        chain.setup.extend(code!(at span => let #len: usize = #size; assert!((#len) != 0, "the size of a part is zero"); let #count = #parts;));
        let mutability = (is_mutable == Some(true)).then(|| code!(mut));
        let item = Rc::new(move |position: &TokenStream, steps: &mut Vec<Step>| {
            steps.push(Step::Statement(code!(at span => let #start = #position #first; let #part = &#mutability #all[#start..#end];)));
            code!(#part)
        });
        Ok(Chain { extent: Extent::Count(count), item, ..chain })
    }

    fn adapter(&mut self, call: &ExprMethodCall, by_position: bool) -> Result<Chain> {
        let (name, span) = (call.method.to_string(), call.method.span());
        let needs_positions = is_among(&call.method, &BY_POSITION);
        let mut chain = self.chain(&call.receiver, by_position || needs_positions)?;
        let [held, value, count] = [(); 3].map(|()| self.hidden(span));
        let argument = match &*name {
            "enumerate" | "copied" | "cloned" | "rev" => arguments::<0>(call).map(|_| None)?,
            _ => arguments(call).map(|[it]| Some(it.clone()))?,
        };
        // A `filter` drops the same items from either end.
        if let Some(earlier) = chain.skips.as_ref().filter(|&it| {
            needs_positions && !(name == "rev" && it.to_string().starts_with("filter"))
        }) {
            return refuse(
                &call.method,
                format!(
                    "in a kernel, `{name}` cannot follow `{earlier}`: write a `for` with a counter"
                ),
            );
        }
        if chain.is_mapped && (name == "skip" || name == "step_by") || chain.is_cut && name == "rev"
        {
            return refuse(&call.method, format!("in a kernel, `{name}` goes before `map`"));
        }
        chain.is_mapped |= name == "map";
        chain.is_cut |= chain.is_mapped && name == "take";
        let inner = chain.item.clone();
        if !needs_positions {
            let has_counter = name == "enumerate"
                && (chain.skips.is_some() || matches!(chain.extent, Extent::Range(_)));
            chain.setup.extend(has_counter.then(|| code!(let mut #count = 0_usize;)));
            if has_counter
                || name.starts_with("filter") && chain.skips.is_none()
                || name == "take_while"
            {
                chain.skips = Some(call.method.clone());
            }
            chain.item = Rc::new(move |position, steps| {
                let item = inner(position, steps);
                let called = code!(at span => (#argument)(#item));
                let (statement, guard, item) = match &*name {
                    "map" => (code!(let #value = #called;), None, code!(#value)),
                    "filter" => (code!(), Some(called), item),
                    "filter_map" => (
                        code!(let #value = #called;),
                        Some(code!(at span => #value.is_some())),
                        code!(at span => #value.__value()),
                    ),
                    "take_while" => (code!(if !#called { break; }), None, item),
                    "enumerate" if has_counter => {
                        (code!(let #value = #count; #count += 1;), None, code!((#value, #item)))
                    }
                    "enumerate" => (code!(), None, code!((#position, #item))),
                    _ => (code!(), None, item),
                };
                steps
                    .extend([Step::Statement(statement)].into_iter().chain(guard.map(Step::Guard)));
                item
            });
            return Ok(chain);
        }
        let old = if let Extent::Count(old) = &chain.extent { Some(old.clone()) } else { None };
        if let ("zip", Some(other)) = (&*name, &argument) {
            let other = self.chain(other, true)?;
            if let Some(adapter) = other.skips {
                return refuse(
                    adapter,
                    "in a kernel, `zip` cannot take an iterator that skips: write a `for` with a counter",
                );
            }
            chain.setup.extend(other.setup);
            chain.is_mapped |= other.is_mapped;
            chain.is_cut = chain.is_mapped;
            if let (Some(old), Extent::Count(other)) = (&old, &other.extent) {
                chain.setup.extend(code!(at span => let #count = #old.min(#other);));
                chain.extent = Extent::Count(count);
            } else if old.is_none() {
                chain.extent = other.extent;
            }
            chain.item = Rc::new(move |position, steps| {
                let (left, right) = (inner(position, steps), (other.item)(position, steps));
                code!((#left, #right))
            });
            return Ok(chain);
        }
        let (new, [before, after]) = match (&*name, &old) {
            ("rev", None) => {
                return refuse(&call.method, "a range without an end cannot be reversed");
            }
            ("rev", Some(old)) => (Some(code!(#old)), [code!(#old - 1 -), code!()]),
            ("take", _) => {
                (Some(old.map_or(code!(#held), |old| code!(#old.min(#held)))), [code!(), code!()])
            }
            ("skip", _) => {
                (old.map(|old| code!(#old.saturating_sub(#held))), [code!(), code!(+ #held)])
            }
            _ => (old.map(|old| code!(#old.div_ceil(#held))), [code!(), code!(* #held)]),
        };
        chain.setup.extend(argument.map(|it| code!(at span => let #held: usize = #it;)));
        chain.setup.extend(
            (name == "step_by").then(|| code!(at span => assert!(#held != 0, "the step is zero");)),
        );
        if let Some(new) = new {
            chain.setup.extend(code!(let #count = #new;));
            chain.extent = Extent::Count(count);
        }
        chain.item = Rc::new(move |position, steps| {
            steps.push(Step::Statement(code!(let #value = #before #position #after;)));
            inner(&code!(#value), steps)
        });
        Ok(chain)
    }
}
