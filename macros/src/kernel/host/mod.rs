//! Writes the copy of a body that the host runs, and from which rustc infers the slots.
//!
//! It has no `unsafe` block but the user's own. A failure leaves by `?`.
//!
//! A trait of the user's can take over a call of a method that borrows `self`, so such methods are called by their paths.

mod call;
mod place;
mod print;
mod trend;

use std::cell::RefCell;

pub use call::named;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote_spanned};

use super::ast::{
    Binding, Block, Body, Expr, Gathering, Kind, Limits, Operation, Origin, Parallel, Range, Slot,
    Statement, Storage, Target, VariableId, numbered,
};
use super::lower::located;
use super::signature::{Form, Signature};
use crate::tokens::{code, hygienic};

/// The statements of a function that returns an `Outcome`.
pub fn body(signature: &Signature<'_>, body: &Body) -> TokenStream {
    let form = signature.position.as_ref().map(|it| it.form);
    let (is_kernel, has_trends) = (form.is_some(), form != Some(Form::Block));
    let host = Host { body, is_kernel, has_trends, known: RefCell::default() };
    let trends = host.parameter_trends(signature.parameters.len());
    let result = outcome(body.output, body.block.braces, &host.block(&body.block));
    code!(#trends #result)
}

/// The statements that give the trend of a helper's result.
pub fn result_trend(signature: &Signature<'_>, body: &Body) -> TokenStream {
    let host = Host { body, is_kernel: false, has_trends: true, known: RefCell::default() };
    let parameters = host.parameter_trends(signature.parameters.len());
    let result = host.tail_trend(&body.block).filter(|_| !body.has_return);
    trend::or_unknown(result.map(|result| code!(#parameters #result)))
}

/// Whether a slice or view is handed out element by element, as opposed to being shared as atomics.
pub fn is_partitioned(body: &Body, id: VariableId) -> bool {
    body.variables[id].storage.is_written_slice() && !body.variables[id].is_contended
}

/// An item of the host's support.
fn support(name: &str, span: Span) -> TokenStream {
    let name = Ident::new(name, hygienic(span));
    code!(at span => ::kernweave::__kernel::host::#name)
}

fn see(slot: Slot, span: Span, value: &TokenStream) -> TokenStream {
    let slot = slot.at(span);
    code!(at span => #slot.see(#value))
}

fn left_by(target: &Target, span: Span, value: &TokenStream) -> TokenStream {
    target.slot.map_or_else(|| value.clone(), |slot| see(slot, span, value))
}

/// The value may end in `return`, and then the rest is out of reach through no fault of the user's.
fn outcome(output: Slot, span: Span, value: &TokenStream) -> TokenStream {
    let seen = see(output, span, &code!(at span => __result));
    code! { at span =>
        let __result = #value;
        #[allow(unreachable_code)]
        return ::core::result::Result::Ok(#seen);
    }
}

struct Host<'a> {
    body: &'a Body,
    is_kernel: bool,
    /// The block form is never probed.
    has_trends: bool,
    /// These variables have a local with their trend.
    known: RefCell<Vec<VariableId>>,
}

impl Host<'_> {
    fn name(&self, id: VariableId, span: Span) -> TokenStream {
        let name = located(&self.binding(id).name.expect("it was found by name"), span);
        if self.body.variables[id].storage == Storage::Lent {
            code!(at span => (*#name))
        } else {
            code!(#name)
        }
    }

    /// Trends and access maps are wrong unless rustc takes each name for the variable that the macro took it for.
    fn binding(&self, id: VariableId) -> Binding {
        let variable = &self.body.variables[id];
        let mut binding = variable.binding.clone();
        if let Some(name) = binding.name.as_mut().filter(|_| variable.has_namesake) {
            *name = format_ident!("{}_{id}", name, span = hygienic(name.span()));
        }
        binding
    }

    fn block(&self, block: &Block) -> TokenStream {
        let statements = Vec::from_iter(block.statements.iter().map(|it| self.statement(it)));
        let tail = block.tail.as_ref().map(|tail| self.expr(tail));
        match block.unsafety {
            // The user's spans, so that lints about `unsafe` apply.
            Some(token) => quote_spanned!(block.braces=> #token { #(#statements)* #tail }),
            None => code!(at block.braces => { #(#statements)* #tail }),
        }
    }

    fn statement(&self, statement: &Statement) -> TokenStream {
        match statement {
            Statement::Let(id, value) => {
                let variable = &self.body.variables[*id];
                let binding = self.binding(*id);
                let trend = self.declare_trend(*id, value.as_ref().and_then(|it| self.trend(it)));
                let value = value.as_ref().map(|it| match &it.kind {
                    Kind::Slice(slice) => {
                        let (slot, slice) = (variable.slot.at(it.span), self.slice(slice, it.span));
                        code!(at it.span => #slot.see_elements(#slice))
                    }
                    _ => see(variable.slot, it.span, &self.expr(it)),
                });
                let value = value.iter();
                code!(#trend let #binding #(= #value)*;)
            }
            Statement::Allocate { variable, block, value } => {
                self.allocate(*variable, block, value)
            }
            // What was written with braces may have become a call.
            Statement::Expr(expr, None) => {
                let (span, expr) = (expr.span, self.expr(expr));
                code!(at span => { #expr })
            }
            Statement::Expr(expr, semicolon) => {
                let expr = self.expr(expr);
                code!(#expr #semicolon)
            }
            Statement::Quiet(expr) => {
                let expr = self.expr(expr);
                code!(#[allow(unused_assignments)] { #expr };)
            }
        }
    }

    fn allocate(&self, id: VariableId, block: &Ident, value: &Expr) -> TokenStream {
        let (variable, span) = (&self.body.variables[id], value.span);
        let (binding, slot) = (self.binding(id), variable.slot);
        let storage = match &value.kind {
            _ if variable.storage == Storage::PerThread => {
                let (room, make) = (support("room", span), support("per_thread", span));
                let values = match &value.kind {
                    Kind::Parallel(it) if matches!(it.gathering, Gathering::Warp(..)) => {
                        self.expr(value)
                    }
                    _ => {
                        let value = see(slot, span, &self.expr(value));
                        code!(at span => #make(#block, #value, &mut __room))
                    }
                };
                return code! { at span =>
                    let mut __room = #room(#slot);
                    let #binding = #values;
                };
            }
            Kind::Repeat(array, item, len) => {
                let (make, item) = (support("shared_repeat", span), self.expr(item));
                code!(at span => #slot.see_boxed(#array.see_boxed(#make::<_, { #len }>(#block, #item))))
            }
            _ => {
                let (make, value) = (support("shared", span), self.expr(value));
                code!(at span => #slot.see_boxed(#make(#block, #value)))
            }
        };
        code!(let #binding = #storage;)
    }

    fn expr(&self, expr: &Expr) -> TokenStream {
        let span = expr.span;
        match &expr.kind {
            Kind::Literal(slot, literal) | Kind::Known(slot, literal) => see(*slot, span, literal),
            Kind::Checked(tokens) => code!(at span => { #tokens }),
            Kind::Slice(slice) => self.pass(slice, span),
            &Kind::Lend(id) => {
                let name = self.name(id, span);
                code!(at span => &mut #name)
            }
            Kind::ChangesReceiver(callee) => {
                code!(at span => ::kernweave::__kernel::helper::changes_receiver(#callee))
            }
            Kind::Locate(place) => self.locate(place),
            &Kind::Constant(index, _) => {
                let constant = numbered("constant", index, span);
                code!(at span => #constant())
            }
            Kind::Read(place) => self.read(place),
            Kind::Len(place) => self.len(place),
            &Kind::Extent(id, axis) => {
                let (name, shape) = (self.name(id, span), support("Shaped", span));
                code!(at span => #shape::shape(#name)[#axis])
            }
            Kind::IsEmpty(place) => {
                let len = self.len(place);
                code!(at span => (#len == 0))
            }
            Kind::Position(position) => {
                let (receiver, method) = (&position.receiver, &position.method);
                code!(at span => #receiver.#method())
            }
            Kind::Negate(operand) => {
                let (signed, operand) = (support("Signed", span), self.expr(operand));
                code!(at span => #signed::negate(#operand))
            }
            Kind::Not(operand) => {
                let (bitwise, operand) = (support("Bitwise", span), self.expr(operand));
                code!(at span => #bitwise::not(#operand))
            }
            Kind::Binary(operation, left, right) => {
                self.binary(operation, [left, right], span, None)
            }
            Kind::Cast(slot, operand, ty) => {
                let operand = self.unwrapped(operand, self.expr(operand));
                see(*slot, span, &code!(at span => (#operand) as #ty))
            }
            Kind::Call(call) => self.call(call, span),
            Kind::Struct(slot, None, fields, _) => {
                let parts = fields.iter().map(|it| self.expr(&it.1));
                see(*slot, span, &code!(at span => (#(#parts,)*)))
            }
            Kind::Struct(slot, Some(path), fields, base) => {
                let (members, values) =
                    (fields.iter().map(|it| &it.0), fields.iter().map(|it| self.expr(&it.1)));
                let base = base.iter().map(|it| self.expr(it));
                see(*slot, span, &code!(at span => #path { #(#members: #values,)* #(..#base)* }))
            }
            Kind::Some(slot, value) => {
                let value = self.expr(value);
                see(*slot, span, &code!(at span => ::core::option::Option::Some(#value)))
            }
            &Kind::Map(slot, ref source, id, ref body) => {
                let (mapped, name, source) =
                    (support("Mapped", span), self.binding(id), self.expr(source));
                let item = see(self.body.variables[id].slot, span, &code!(#name));
                let (unknown, body) = (trend::or_unknown(None), self.expr(body));
                see(
                    slot,
                    span,
                    &code! { at span =>
                        #mapped::map(#source, #[inline(always)] |#name| {
                            let (#name, __mode) = (#item, __mode.under(#unknown));
                            ::core::result::Result::Ok(#body)
                        })?
                    },
                )
            }
            Kind::Assert(condition, site) => {
                let fail = support("fail", span);
                match condition.as_ref().map(|it| self.expr(it)) {
                    Some(condition) => {
                        code!(at span => ::kernweave::__kernel::host::assert(#condition, __mode, &#site)?)
                    }
                    None => code!(at span => return #fail(&#site)),
                }
            }
            Kind::Print(print) => self.print(print, span),
            Kind::Unless(condition, otherwise) => {
                let (test, otherwise) = (self.expr(condition), self.expr(otherwise));
                code!(at span => { let true = (#test) else { __mode.expect(false)?; #otherwise }; })
            }
            Kind::Labelled(target, body) => {
                let (label, body) = (&target.label, self.expr(body));
                left_by(target, span, &code!(at span => (#label: { #body })))
            }
            Kind::Array(slot, items) => {
                let items = self.all(items);
                see(*slot, span, &code!(at span => [#(#items),*]))
            }
            Kind::Repeat(slot, item, len) => {
                let item = self.expr(item);
                see(*slot, span, &code!(at span => [#item; #len]))
            }
            Kind::Atomic(atomic, place, operands) => self.atomic(atomic, place, operands, span),
            Kind::Block(block) => self.block(block),
            Kind::Assign(place, operation, value) => {
                self.assign(place, operation.as_ref(), value, span)
            }
            Kind::If(condition, then, otherwise) => {
                self.branch(condition, then, otherwise.as_deref(), span)
            }
            Kind::For(Target { label, .. }, range, body) => {
                let binding = self.binding(range.variable);
                let ends = [&range.start, &range.end]
                    .into_iter()
                    .chain(range.step.as_ref().map(|it| &it.0));
                let length = self.fixed(ends);
                let (trend, length) =
                    (self.declare_trend(range.variable, length.clone()), trend::or_unknown(length));
                let (range, body) = (self.range(range), self.block(body));
                code! { at span => {
                    #trend
                    let __range = #range;
                    __mode.iterate(#length, &__range)?;
                    #label: for #binding in __range #body
                } }
            }
            Kind::While(target, condition, body) => {
                let (label, body) = (&target.label, self.block(body));
                let repeated = match condition.as_ref().map(|condition| self.expr(condition)) {
                    Some(condition) => code!(at span => #label: while (#condition) #body),
                    None => code!(at span => #label: loop #body),
                };
                left_by(target, span, &code!(at span => { __mode.expect(false)?; #repeated }))
            }
            Kind::Break(jump, value) => {
                let (label, value) = (&jump.label, value.iter().map(|it| self.expr(it)));
                code!(at span => { __mode.expect(false)?; break #label #((#value))* })
            }
            Kind::Continue(jump) => {
                let label = &jump.label;
                code!(at span => { __mode.expect(false)?; continue #label })
            }
            Kind::Return(value) => {
                let value = value.as_ref().map_or_else(|| code!(at span => ()), |it| self.expr(it));
                code!(at span => { __mode.expect(false)?; return ::core::result::Result::Ok(#value) })
            }
            Kind::Parallel(parallel) => self.parallel(parallel, span),
        }
    }

    fn all(&self, exprs: &[Expr]) -> Vec<TokenStream> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    fn range(&self, range: &Range) -> TokenStream {
        let (slot, span) = (self.body.variables[range.variable].slot, range.start.span);
        let (start, end) = (see(slot, span, &self.expr(&range.start)), self.expr(&range.end));
        let make = support(if range.is_inclusive { "inclusive_range" } else { "range" }, span);
        let mut iterator = code!(at span => #make(#start, #end));
        if range.is_reversed {
            iterator = code!(at span => ::core::iter::Iterator::rev(#iterator));
        }
        if let Some((step, site)) = &range.step {
            let (step_by, step) = (support("step_by", span), self.expr(step));
            iterator = code!(at span => #step_by(#iterator, #step, &#site)?);
        }
        iterator
    }

    fn parallel(&self, parallel: &Parallel, span: Span) -> TokenStream {
        let Parallel { block, gathering, thread, thread_type, output, body, limits } = parallel;
        let (name, further) = match gathering {
            Gathering::Nothing => ("threads".into(), None),
            Gathering::Block(combine) => (format!("reduce_{}", combine.verb()), None),
            Gathering::Warp(collective, lane) => {
                let lane = lane.as_ref().map_or(code!(0), |(lane, site)| {
                    let (check, lane) = (support("checked_lane", span), self.expr(lane));
                    code!(at span => #check(#block, #lane, &#site)?)
                });
                // The `let` around it has declared the room.
                ("across_warps".into(), Some(code!(at span => (#collective, #lane), &mut __room,)))
            }
        };
        let (run, ty) = (support(&name, span), thread_type.iter());
        let body = outcome(*output, body.span, &self.expr(body));
        let first = match limits.origin {
            Some(Origin::Variable(id)) => {
                let name = self.name(id, span);
                code!(at span => #name)
            }
            _ => code!(at span => _),
        };
        let limits = self.limits(limits, span);
        code! { at span =>
            #run(#block, #further #limits, #[inline(always)] |__position, #first| {
                let #thread #(: #ty)* = __position;
                #body
            })?
        }
    }

    fn limits(&self, limits: &Limits, span: Span) -> TokenStream {
        let limit = |id: VariableId| {
            let name = self.name(id, span);
            match self.body.variables[id].storage {
                Storage::Value => {
                    let limit = support("limit", span);
                    code!(at span => #limit(#name))
                }
                _ if is_partitioned(self.body, id) => code!(at span => #name.size()),
                _ => code!(at span => #name.len()),
            }
        };
        // As it is, so that it must be a `usize`: the closure uses only its parameter of that name.
        let first = match limits.origin {
            Some(Origin::Variable(id)) => Some(self.name(id, span)),
            _ => None,
        };
        let first = super::tree::optional(first);
        let all = limits.variables.iter().map(|&id| limit(id));
        let all = all.fold(code!(()), |rest, limit| code!((#limit, #rest)));
        code!(at span => (#first, #all))
    }
}

fn operate(
    operation: &Operation,
    span: Span,
    left: &TokenStream,
    right: &TokenStream,
) -> TokenStream {
    let Some((host_trait, method)) = operation.operator.host else {
        return match operation.operator.variant {
            "And" => code!(at span => ((#left) && (#right))),
            _ => code!(at span => ((#left) || (#right))),
        };
    };
    let (host_trait, method) = (support(host_trait, span), Ident::new(method, hygienic(span)));
    match &operation.site {
        Some(site) => code!(at span => #host_trait::#method(#left, #right, &#site)?),
        None => code!(at span => #host_trait::#method(#left, #right)),
    }
}
