//! What stands for Rust's references: parts of slices, and places whose indices are held.

use proc_macro2::{Ident, Span};
use syn::spanned::Spanned;
use syn::{ExprRange, Member, RangeLimits, Result, parse_quote};

use super::loans::Touch;
use super::place::Usage;
use super::{Lowering, Meaning, bare};
use crate::kernel::ast::{
    Binding, Cut, Expr, Index, Kind, Place, Root, Site, Slice, Statement, Storage, VariableId,
};
use crate::kernel::signature::refuse;

/// A `&mut` to a place, which each use finds again.
pub(super) struct Pinned {
    variable: VariableId,
    thread: Option<Ident>,
    fields: Vec<Member>,
    indices: Vec<(VariableId, Option<Site>, Vec<Member>)>,
}

impl Pinned {
    pub(super) fn place(&self, span: Span) -> Place {
        let root = self
            .thread
            .clone()
            .map_or(Root::Variable(self.variable), |it| Root::PerThread(self.variable, it));
        let indices = self.indices.iter().cloned().map(|(id, check, fields)| Index {
            value: Expr { span, kind: Kind::Read(Place::new(Root::Variable(id), span)) },
            check,
            fields,
        });
        Place { fields: self.fields.clone(), indices: indices.collect(), ..Place::new(root, span) }
    }
}

/// Takes any `&` or `&mut` off, and says which it was.
fn referent(expr: &syn::Expr) -> (&syn::Expr, Option<bool>) {
    match bare(expr) {
        syn::Expr::Reference(it) => (referent(&it.expr).0, Some(it.mutability.is_some())),
        expr => (expr, None),
    }
}

impl Lowering<'_> {
    pub(super) fn variable(&self, expr: &syn::Expr) -> Option<VariableId> {
        if let (_, Meaning::Variable(id)) = self.local(expr)? { Some(id) } else { None }
    }

    pub(super) fn is_mutable_reference(&self, expr: &syn::Expr) -> bool {
        referent(expr).1 == Some(true)
            || matches!(self.local(expr), Some((_, Meaning::Reference(_))))
            || self.variable(expr).is_some_and(|id| self.variables[id].storage == Storage::Lent)
    }

    pub(super) fn pin(&mut self, reference: &syn::Expr, all: &mut Vec<Statement>) -> Result<usize> {
        let place = self.path_to(referent(reference).0, Usage::Write)?;
        self.pin_place(place, reference, all)
    }

    pub(super) fn pin_place(
        &mut self,
        place: Place,
        source: &syn::Expr,
        all: &mut Vec<Statement>,
    ) -> Result<usize> {
        let Place { span, root, fields, indices, .. } = place;
        let mut declare = |value: Expr, mutability| {
            let (name, slot) = (Some(self.hidden(span)), self.slot_of(None));
            let id = self.declare_holding(Binding { mutability, name }, slot, &value);
            all.push(Statement::Let(id, Some(value)));
            id
        };
        let (variable, thread) = match root {
            Root::Variable(id) => (id, None),
            Root::PerThread(id, thread) => (id, Some(thread)),
            Root::Temporary(value) => (declare(*value, Some(parse_quote!(mut))), None),
        };
        let indices =
            indices.into_iter().map(|it| (declare(it.value, None), it.check, it.fields)).collect();
        let pinned = Pinned { variable, thread, fields, indices };
        // Rust checks the indices where the reference is taken, even if it is never used.
        let place = self.finish(pinned.place(span), Usage::Write, source)?;
        if !place.indices.is_empty() {
            all.push(Statement::Expr(
                Expr { span, kind: Kind::Locate(place) },
                Some(parse_quote!(;)),
            ));
        }
        self.references.push(pinned);
        Ok(self.references.len() - 1)
    }

    /// Whether it is a slice, a view, a table or a part of one.
    pub(super) fn is_slice(&self, expr: &syn::Expr) -> bool {
        let levels =
            |expr| self.variable(expr).map_or(0, |id| self.variables[id].storage.slice_levels());
        match referent(expr).0 {
            syn::Expr::Index(it) => {
                matches!(bare(&it.index), syn::Expr::Range(_)) || levels(&it.expr) == 2
            }
            syn::Expr::MethodCall(it) => self.is_row(it),
            expr => levels(expr) > 0,
        }
    }

    fn is_row(&self, call: &syn::ExprMethodCall) -> bool {
        (call.method == "row" || call.method == "row_mut")
            && self.variable(&call.receiver).is_some_and(|id| self.variables[id].axes > 0)
    }

    pub(super) fn slice(&mut self, whole: &syn::Expr) -> Result<Expr> {
        let ((mut expr, mut is_mutable), mut ranges) = (referent(whole), Vec::new());
        while let syn::Expr::Index(it) = expr
            && let syn::Expr::Range(range) = bare(&it.index)
        {
            ranges.push((range, it));
            expr = referent(&it.expr).0;
        }
        let place = match expr {
            syn::Expr::MethodCall(call) if self.is_row(call) => {
                is_mutable = is_mutable.or(Some(call.method == "row_mut"));
                self.row(call)?
            }
            _ => self.path_to(expr, Usage::Measure)?,
        };
        let (Root::Variable(id) | Root::PerThread(id, _)) = place.root else {
            return refuse(expr, "only a variable has parts: give this a name with `let` first");
        };
        let variable = &mut self.variables[id];
        let is_whole = place.whole().is_some() && ranges.is_empty();
        let storage = match (variable.storage, is_mutable) {
            (storage, None) | (storage @ Storage::Table, _) if is_whole => storage,
            (storage @ (Storage::SliceMut | Storage::Out), Some(true)) => storage,
            (_, Some(true)) => {
                return refuse(
                    whole,
                    "only a `&mut [T]`, an `Out` or their views have parts that can be written",
                );
            }
            (Storage::Out, _) => {
                return refuse(whole, "an `Out` is never read: take this part with `&mut`");
            }
            _ => Storage::Slice,
        };
        if !is_whole
            && place.indices.is_empty()
            && (variable.axes > 0 || variable.storage == Storage::Table)
        {
            return refuse(
                whole,
                "a range goes only on a slice or an array: take a view's `row(i)` or a table's `[k]` first",
            );
        }
        variable.is_contended = true;
        let (axes, mut cuts) = (if is_whole { variable.axes } else { 0 }, Vec::new());
        for (ExprRange { start, end, limits, .. }, source) in ranges.into_iter().rev() {
            let start = self.expr(start.as_deref().unwrap_or(&parse_quote!(0)))?;
            let end = end.as_deref().map(|end| match limits {
                RangeLimits::HalfOpen(_) => self.expr(end),
                RangeLimits::Closed(_) => {
                    self.expr(&parse_quote!(::core::primitive::usize::saturating_add(#end, 1)))
                }
            });
            let site =
                Site::new("the range does not fit", source, source.bracket_token.span.open());
            cuts.push(Cut { start, end: end.transpose()?, site });
        }
        self.touches.extend(Touch::of(&place, storage.is_written_slice()));
        Ok(Expr {
            span: whole.span(),
            kind: Kind::Slice(Box::new(Slice { place, cuts, storage, axes })),
        })
    }

    pub(super) fn name_slice(
        &mut self,
        binding: Binding,
        source: &syn::Expr,
        all: &mut Vec<Statement>,
    ) -> Result<()> {
        let value = self.slice(source)?;
        let Kind::Slice(slice) = &value.kind else { unreachable!("it has just been made") };
        if let Some(token) = binding.mutability {
            return refuse(token, "a slice's name cannot be assigned to: remove this `mut`");
        } else if slice.axes > 0 || slice.storage == Storage::Table {
            return refuse(
                source,
                "a view or a table has only its own name: use that, or take a slice of it",
            );
        }
        let storage = slice.storage;
        self.declare_slice(binding, value, storage, all);
        Ok(())
    }

    pub(super) fn declare_slice(
        &mut self,
        binding: Binding,
        value: Expr,
        storage: Storage,
        all: &mut Vec<Statement>,
    ) {
        let slot = self.slot_of(None);
        let id = self.declare_holding(binding, slot, &value);
        (self.variables[id].storage, self.variables[id].is_contended) = (storage, true);
        all.push(Statement::Let(id, Some(value)));
    }
}
