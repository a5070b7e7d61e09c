//! Reads and writes on the host.
//!
//! Indices go into locals first, because they may use the variable that is then borrowed.

use proc_macro2::{Span, TokenStream};

use super::trend::or_unknown;
use super::{Host, is_partitioned, see, support};
use crate::kernel::ast::{Expr, Index, Operation, Place, Root, Storage, VariableId, numbered};
use crate::kernel::operation::Atomic;
use crate::tokens::code;

impl Host<'_> {
    pub(super) fn read(&self, place: &Place) -> TokenStream {
        let span = place.span;
        if let Some((_, name)) = self.plain_variable(place) {
            return code!(#name);
        }
        let operands = self.operands(place);
        let levels = self.storage(place).slice_levels();
        if levels == 0 {
            let reference = self.reference(place, place.indices.len(), false);
            let value = code!(at span => { #operands *#reference });
            place.slot.map_or_else(|| value.clone(), |slot| see(slot, span, &value))
        } else {
            let reference = self.element_part(place, &code!(at span => __mode.load));
            let value = code!(at span => { #operands __mode.load(#reference) });
            place.slot.map_or_else(|| value.clone(), |slot| see(slot, span, &value))
        }
    }

    pub(super) fn len(&self, place: &Place) -> TokenStream {
        let span = place.span;
        match place.root {
            Root::Variable(id) if place.indices.is_empty() && self.is_partitioned(id) => {
                let name = self.name(id, span);
                code!(at span => #name.size())
            }
            _ => {
                let (operands, len) = (self.operands(place), support("len", span));
                // No access map has a load here, so another thread may be writing the element.
                let reference = self.element_part(place, &support("blank", span));
                code!(at span => { #operands #len(#reference) })
            }
        }
    }

    pub(super) fn locate(&self, place: &Place) -> TokenStream {
        let (operands, reference) =
            (self.operands(place), self.reference(place, place.indices.len(), false));
        code!(at place.span => { #operands let _ = #reference; })
    }

    pub(super) fn assign(
        &self,
        place: &Place,
        operation: Option<&Operation>,
        value: &Expr,
        span: Span,
    ) -> TokenStream {
        let (given, value) = (code!(at value.span => __value), self.expr(value));
        let new = |old: TokenStream| match operation {
            Some(operation) => self.operator(operation, None, [&old, &given], span),
            None => given.clone(),
        };
        if let Some((id, name)) = self.plain_variable(place) {
            let new = see(self.body.variables[id].slot, span, &new(code!(#name)));
            return code!(at span => { let __value = #value; #name = #new; });
        }
        let is_in_slice = self.storage(place).slice_levels() > 0;
        let (operands, reference) =
            (self.operands(place), self.reference(place, place.indices.len(), !is_in_slice));
        let write = if is_in_slice {
            let new = new(code!(at place.span => __mode.load(__place)));
            code!(at span => __mode.store(__place, #new))
        } else {
            let new = new(code!(at place.span => *__place));
            code!(at span => *__place = #new)
        };
        code!(at span => { let __value = #value; #operands let __place = #reference; #write; })
    }

    pub(super) fn atomic(
        &self,
        atomic: &Atomic,
        place: &Place,
        operands: &[Expr],
        span: Span,
    ) -> TokenStream {
        let is_shared = self.storage(place) == Storage::Shared;
        let (indices, reference) =
            (self.operands(place), self.reference(place, place.indices.len(), is_shared));
        let names = Vec::from_iter(
            operands.iter().enumerate().map(|(number, it)| numbered("value", number, it.span)),
        );
        let (function, values) = (support(atomic.method, span), self.all(operands));
        code!(at span => { __mode.expect(false)?; #indices let (#(#names,)*) = (#(#values,)*); #function(#reference, #(#names),*) })
    }

    fn is_partitioned(&self, id: VariableId) -> bool {
        self.is_kernel && is_partitioned(self.body, id)
    }

    fn storage(&self, place: &Place) -> Storage {
        match place.root {
            Root::Variable(id) | Root::PerThread(id, _) => self.body.variables[id].storage,
            Root::Temporary(_) => Storage::Value,
        }
    }

    fn axes(&self, place: &Place) -> usize {
        if let Root::Variable(id) = place.root { self.body.variables[id].axes } else { 0 }
    }

    fn plain_variable(&self, place: &Place) -> Option<(VariableId, TokenStream)> {
        let id = place
            .whole()
            .filter(|_| matches!(self.storage(place), Storage::Value | Storage::Lent))?;
        Some((id, self.name(id, place.span)))
    }

    pub(super) fn operands(&self, place: &Place) -> TokenStream {
        let temporary = match &place.root {
            Root::Temporary(array) => Some(self.expr(array)),
            _ => None,
        };
        let temporary = temporary.iter();
        let indices = place.indices.iter().enumerate().map(|(level, index)| {
            let (name, value) =
                (numbered("index", level, index.value.span), self.expr(&index.value));
            let check = support("Subscript", index.value.span);
            code!(at index.value.span => let #name = #check::get(#value);)
        });
        code!(#(let __array = #temporary;)* #(#indices)*)
    }

    /// A shared reference to the place. A helper does not know whether a `&[T]` of its caller's
    /// holds atomics, so it makes a `copy` of an element before it looks inside.
    fn element_part(&self, place: &Place, copy: &TokenStream) -> TokenStream {
        let (span, depth) = (place.span, place.indices.len());
        if self.is_kernel || self.storage(place) != Storage::Slice || depth == 0 {
            return self.reference(place, depth, false);
        }
        let levels = self.axes(place).max(1);
        let element = self.element(place, levels, false);
        let copy = within(code!(at span => &#copy(#element)), place, levels, false);
        (levels..depth).fold(copy, |outer, level| {
            within(index_into(&outer, place, level, false), place, level + 1, false)
        })
    }

    /// A reference to what the first `depth` indices and their fields lead to.
    pub(super) fn reference(&self, place: &Place, depth: usize, is_mutable: bool) -> TokenStream {
        within(self.element(place, depth, is_mutable), place, depth, is_mutable)
    }

    /// Works like [`Self::reference`], without the fields after the last index.
    fn element(&self, place: &Place, depth: usize, is_mutable: bool) -> TokenStream {
        let span = place.span;
        let borrow = if is_mutable { code!(at span => &mut) } else { code!(at span => &) };
        let (root, levels_done) = match place.root {
            Root::Temporary(_) => (code!(at span => &__array), 0),
            Root::PerThread(id, ref thread) => {
                let name = self.name(id, span);
                (code!(at span => #borrow #name[#thread.local()]), 0)
            }
            Root::Variable(id) if self.axes(place) > 0 => {
                let (name, axes) = (self.name(id, span), self.axes(place));
                let indices = (0..axes).map(|level| numbered("index", level, span));
                let element = match &place.indices[0].check {
                    Some(site) if self.is_partitioned(id) => {
                        code!(at span => #name.at(__position, [#(#indices),*], __mode, &#site)?)
                    }
                    None if self.is_partitioned(id) => {
                        code!(at span => #name.at_unchecked(__position, [#(#indices),*], __mode)?)
                    }
                    Some(site) => {
                        let at = support("at_in_view", span);
                        let trends = place.indices[..axes]
                            .iter()
                            .map(|it| or_unknown(self.trend(&it.value)));
                        code!(at span => #at(#name, [#(#indices),*], __mode, [#(#trends),*], &#site)?)
                    }
                    None => {
                        let at = support("at_in_view_unchecked", span);
                        code!(at span => #at(#name, [#(#indices),*], __mode)?)
                    }
                };
                (element, axes)
            }
            Root::Variable(id) if self.is_partitioned(id) => {
                let (name, index) = (self.name(id, span), numbered("index", 0, span));
                match &place.indices[0].check {
                    Some(site) => {
                        (code!(at span => #name.at(__position, #index, __mode, &#site)?), 1)
                    }
                    None => (code!(at span => #name.at_unchecked(__position, #index, __mode)?), 1),
                }
            }
            Root::Variable(id)
                if self.storage(place).slice_levels() == 1
                    && let [Index { value, check: Some(site), .. }, ..] =
                        &place.indices[..depth] =>
            {
                let (at, name) = (support("at_in_slice", span), self.name(id, span));
                let length = self.length_trend(&Place::new(Root::Variable(id), span));
                let trend = self
                    .trend(value)
                    .zip(length)
                    .map(|(index, length)| code!(#index.plus(#length.settled())));
                let (index, trend) = (numbered("index", 0, span), or_unknown(trend));
                (code!(at span => #at(#name, #index, __mode, #trend, &#site)?), 1)
            }
            Root::Variable(id) => {
                let unbox = (self.storage(place) == Storage::Shared).then(|| code!(at span => *));
                let name = self.name(id, span);
                (code!(at span => #borrow #unbox #name), 0)
            }
        };
        (levels_done..depth).fold(root, |outer, level| {
            index_into(&within(outer, place, level, is_mutable), place, level, is_mutable)
        })
    }
}

/// Goes on to the fields that follow so many indices.
fn within(outer: TokenStream, place: &Place, indices: usize, is_mutable: bool) -> TokenStream {
    let fields = indices.checked_sub(1).map_or(&place.fields, |last| &place.indices[last].fields);
    let mutability = is_mutable.then(|| code!(mut));
    if fields.is_empty() {
        outer
    } else {
        code!(at place.span => &#mutability (*#outer) #(.#fields)*)
    }
}

fn index_into(outer: &TokenStream, place: &Place, level: usize, is_mutable: bool) -> TokenStream {
    let (span, suffix) = (place.span, if is_mutable { "_mut" } else { "" });
    let index = numbered("index", level, span);
    match &place.indices[level].check {
        Some(site) => {
            let at = support(&format!("at{suffix}"), span);
            code!(at span => #at(#outer, #index, &#site)?)
        }
        None => {
            let at = support(&format!("at_unchecked{suffix}"), span);
            code!(at span => #at(#outer, #index, __mode)?)
        }
    }
}
