//! A call's `&mut` arguments. Each place is copied to a variable before the call, and back after it.
//!
//! rustc sees only the copies, so this module looks for the overlaps that its borrow checker would find.

use std::ops::Range;

use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Member, Result, parse_quote};

use super::place::Usage;
use super::statement::finished;
use super::{Lowering, bare};
use crate::kernel::ast::{
    Binding, Call, Expr, Kind, Owner, Place, Root, Slot, Statement, Storage, VariableId,
};
use crate::kernel::signature::refuse;
use crate::tokens::code;

/// One use of a variable, or of these fields of it.
#[derive(Clone)]
pub(super) struct Touch {
    variable: VariableId,
    fields: Vec<Member>,
    writes: bool,
    /// It writes only if this callee takes `&mut self`.
    callee: Option<Slot>,
}

impl Touch {
    pub(super) fn of(place: &Place, writes: bool) -> Option<Self> {
        let (Root::Variable(variable) | Root::PerThread(variable, _)) = place.root else {
            return None;
        };
        Some(Self { variable, fields: place.fields.clone(), writes, callee: None })
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.variable == other.variable
            && self.fields.iter().zip(&other.fields).all(|(a, b)| a == b)
    }
}

/// A place that a call may change, and the variable that stands for it.
struct Loan {
    reference: usize,
    copy: VariableId,
}

/// What a call needs around it.
#[derive(Default)]
pub(super) struct Loans {
    before: Vec<Statement>,
    /// The range is that of its touches.
    receiver: Option<(Loan, Range<usize>)>,
    others: Vec<Loan>,
    meddling: Meddling,
}

/// What a call's arguments do to its receiver.
#[derive(Clone, Copy, Default, PartialEq)]
enum Meddling {
    #[default]
    Nothing,
    /// They may have changed it since it was copied.
    Changes,
    /// One borrows some of it for writing.
    Borrows,
}

enum Argument<'a> {
    Given(Expr),
    Lent(usize, &'a syn::Expr),
}

impl Lowering<'_> {
    /// Only rustc knows whether a method takes `&mut self`, so a receiver that it could change is lent.
    pub(super) fn receiver(&mut self, source: &syn::Expr, loans: &mut Loans) -> Result<Expr> {
        let place = self.path_to(source, Usage::Read)?;
        let may_change = match place.root {
            Root::Variable(id) | Root::PerThread(id, _) => {
                let variable = &self.variables[id];
                let is_shared_array =
                    variable.storage == Storage::Shared && place.whole().is_some();
                (variable.binding.mutability.is_some() && !is_shared_array)
                    || matches!(variable.storage, Storage::Lent | Storage::SliceMut)
            }
            // As in `Random::new(seed, i).uniform()`. Others stay values, which keeps what is known of an index.
            Root::Temporary(ref value) => match &value.kind {
                Kind::Call(call) => matches!(call.owner, Owner::Type(_)),
                kind => matches!(kind, Kind::Struct(..)),
            },
        };
        if may_change
            && !self.holds_numbers(&place)
            && (matches!(place.root, Root::Temporary(_))
                || self.objection(&place, Usage::Update).is_none())
        {
            let (first, span) = (self.touches.len(), place.span);
            let reference = self.pin_place(place, source, &mut loans.before)?;
            let loan = self.lend(reference, source, &mut loans.before)?;
            let kind = Kind::Lend(loan.copy);
            loans.receiver = Some((loan, first..self.touches.len()));
            return Ok(Expr { span, kind });
        }
        Ok(match place {
            Place { root: Root::Temporary(value), fields, indices, .. }
                if fields.is_empty() && indices.is_empty() =>
            {
                *value
            }
            _ => Expr {
                span: place.span,
                kind: Kind::Read(self.finish(place, Usage::Read, source)?),
            },
        })
    }

    pub(super) fn arguments<'e>(
        &mut self,
        receiver: Option<Expr>,
        written: impl IntoIterator<Item = &'e syn::Expr>,
        loans: &mut Loans,
    ) -> Result<Vec<Expr>> {
        let first = self.touches.len();
        let mut all = Vec::from_iter(receiver.map(|it| (Argument::Given(it), Vec::new())));
        for source in written {
            let mut before = Vec::new();
            let argument = if self.is_slice(source) {
                Argument::Given(self.slice(source)?)
            } else if self.is_mutable_reference(source) {
                Argument::Lent(self.pin(source, &mut before)?, source)
            } else if let syn::Expr::Closure(_) = bare(source) {
                return refuse(
                    source,
                    "a helper cannot take a closure: call the closure here, and pass its value",
                );
            } else {
                Argument::Given(self.expr(source)?)
            };
            if all.iter().any(|(earlier, _)| self.clash(earlier, &argument)) {
                return refuse(
                    source,
                    "a call can take a place that is writable only once: pass `&*name` to only read it",
                );
            }
            all.push((argument, before));
        }
        if let Some(receiver) = loans.receiver.as_ref().and_then(|it| self.lent(it.0.reference)) {
            let is_written = |it: &Touch| it.writes && it.overlaps(&receiver);
            let borrows = all.iter().any(|(it, _)| {
                matches!(it, &Argument::Lent(it, _) if self.lent(it).is_some_and(|it| is_written(&it)))
            });
            loans.meddling = match self.touches[first..].iter().any(is_written) {
                _ if borrows => Meddling::Borrows,
                true => Meddling::Changes,
                false => Meddling::Nothing,
            };
        }
        // The places are copied last, so they have whatever the arguments did to them.
        let is_early = loans.meddling == Meddling::Changes
            || all.iter().any(|it| matches!(it.0, Argument::Lent(..)));
        let mut evaluated = Vec::new();
        for (argument, before) in all {
            loans.before.extend(before);
            evaluated.push(match argument {
                Argument::Given(value) if is_early => {
                    Argument::Given(self.evaluate_early(value, &mut loans.before)?)
                }
                argument => argument,
            });
        }
        let lend = |argument| match argument {
            Argument::Given(value) => Ok(value),
            Argument::Lent(reference, source) => {
                let loan = self.lend(reference, source, &mut loans.before)?;
                let kind = Kind::Lend(loan.copy);
                loans.others.push(loan);
                Ok(Expr { span: source.span(), kind })
            }
        };
        evaluated.into_iter().map(lend).collect()
    }

    fn lent(&self, reference: usize) -> Option<Touch> {
        Touch::of(&self.references[reference].place(Span::call_site()), true)
    }

    /// Two parts of one slice do not clash, since they are not copied.
    fn clash(&self, first: &Argument<'_>, second: &Argument<'_>) -> bool {
        let borrowed = |argument: &Argument<'_>| match argument {
            &Argument::Lent(reference, _) => self.lent(reference),
            Argument::Given(Expr { kind: Kind::Slice(it), .. }) => {
                Touch::of(&it.place, true).filter(|_| it.storage.is_written_slice())
            }
            Argument::Given(_) => None,
        };
        let may_overlap = matches!((first, second), (Argument::Given(a), Argument::Given(b)) if !(is_whole(a) && is_whole(b)));
        !may_overlap && borrowed(first).zip(borrowed(second)).is_some_and(|(a, b)| a.overlaps(&b))
    }

    fn evaluate_early(&mut self, value: Expr, all: &mut Vec<Statement>) -> Result<Expr> {
        match &value.kind {
            Kind::Lend(_) => Ok(value),
            _ if is_whole(&value) => Ok(value),
            Kind::Slice(it) => {
                let (name, storage) = (self.hidden(value.span), it.storage);
                self.declare_slice(
                    Binding { mutability: None, name: Some(name.clone()) },
                    value,
                    storage,
                    all,
                );
                self.slice(&parse_quote!(#name))
            }
            _ => {
                let slot = self.slot_of(None);
                Ok(self.hold(value, slot, all))
            }
        }
    }

    fn lend(
        &mut self,
        reference: usize,
        source: &syn::Expr,
        all: &mut Vec<Statement>,
    ) -> Result<Loan> {
        let span = source.span();
        let whole = self.references[reference].place(span).whole();
        if self.closure_start().is_some()
            && whole.is_some_and(|id| self.variables[id].storage == Storage::Shared)
        {
            return refuse(
                source,
                "each thread would write all of this shared array: lend one element, or index it here",
            );
        }
        let place = self.finish(self.references[reference].place(span), Usage::Update, source)?;
        let (value, slot) = (Expr { span, kind: Kind::Read(place) }, self.slot_of(None));
        let binding =
            Binding { mutability: Some(parse_quote!(mut)), name: Some(self.hidden(span)) };
        let copy = self.declare_holding(binding, slot, &value);
        all.push(Statement::Let(copy, Some(value)));
        Ok(Loan { reference, copy })
    }

    /// Puts the call between the copies. The receiver goes back only if the callee changes it.
    pub(super) fn settle(&mut self, call: Call, loans: Loans) -> Kind {
        let Loans { before: mut all, receiver, others, meddling } = loans;
        if receiver.is_none() && others.is_empty() {
            return call.into();
        }
        let (span, callee, slot) = (call.name.span(), call.callee, call.slot);
        let expr = |kind| Expr { span, kind };
        let assign = |to, from| expr(Kind::Assign(to, None, Box::new(expr(Kind::Read(from)))));
        let if_changed = |assignment| {
            let then = finished(vec![Statement::Expr(assignment, None)], span);
            expr(Kind::If(Box::new(expr(Kind::ChangesReceiver(callee))), then, None))
        };
        let places = |this: &Self, loan: &Loan| {
            (
                this.references[loan.reference].place(span),
                Place::new(Root::Variable(loan.copy), span),
            )
        };
        let mut returns = Vec::new();
        if let Some((loan, touches)) = receiver {
            self.touches[touches].iter_mut().for_each(|it| it.callee = Some(callee));
            if meddling == Meddling::Borrows {
                all.push(keeps_receiver(callee, span));
            } else if meddling == Meddling::Changes {
                let (place, copy) = places(self, &loan);
                all.push(Statement::Quiet(if_changed(assign(copy, place))));
            }
            let (place, copy) = places(self, &loan);
            returns.push(if_changed(assign(place, copy)));
        }
        returns.extend(
            others.iter().map(|loan| places(self, loan)).map(|(place, copy)| assign(place, copy)),
        );
        let result = self.hold(expr(call.into()), slot, &mut all);
        all.extend(returns.into_iter().map(Statement::Quiet));
        all.push(Statement::Expr(result, None));
        Kind::Block(finished(all, span))
    }

    /// Gives what makes sure that it does not matter in which order two ranges of touches happen.
    pub(super) fn in_either_order(
        &self,
        [first, second]: [Range<usize>; 2],
        source: &syn::BinOp,
    ) -> Result<Vec<Statement>> {
        let changes = |own: Range<usize>, other: Range<usize>| {
            let other = &self.touches[other];
            self.touches[own]
                .iter()
                .filter(move |it| it.writes && other.iter().any(|used| used.overlaps(it)))
        };
        let all = changes(first.clone(), second.clone()).chain(changes(second, first));
        all.map(|touch| match touch.callee {
            Some(callee) => Ok(keeps_receiver(callee, source.span())),
            None => refuse(
                source,
                "one side of this changes what the other uses: evaluate it in a `let` first",
            ),
        })
        .collect()
    }
}

fn is_whole(slice: &Expr) -> bool {
    matches!(&slice.kind, Kind::Slice(it) if it.cuts.is_empty() && it.place.whole().is_some())
}

fn keeps_receiver(callee: Slot, span: Span) -> Statement {
    let kind =
        Kind::Checked(code!(at span => ::kernweave::__kernel::helper::keeps_receiver(#callee)));
    Statement::Expr(Expr { span, kind }, Some(parse_quote!(;)))
}
