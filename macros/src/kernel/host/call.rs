//! Calls on the host, of helpers and of what is built in, between which rustc chooses.

use proc_macro2::{Ident, Span, TokenStream};

use super::trend::or_unknown;
use super::{Host, operate, see, support};
use crate::kernel::ast::{Call, Expr, Kind, Operation, Owner, Root, Site, Slice, Slot, Storage};
use crate::kernel::tree::{optional, with_callee};
use crate::launcher::label;
use crate::tokens::{code, hygienic};

/// A constant parameter cannot be text, so a method's name is its FNV-1a hash. Only a literal matches a supertrait's.
pub fn named(name: &str) -> TokenStream {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = name.bytes().fold(0xcbf2_9ce4_8422_2325, step);
    code!(#hash)
}

fn type_of(value: &TokenStream, span: Span) -> TokenStream {
    code!(at span => ::kernweave::__kernel::value::type_of(&#value))
}

fn finder(name: &str, owner: &TokenStream, right: Option<TokenStream>, span: Span) -> TokenStream {
    let (name, module) = (named(name), code!(at span => ::kernweave::__kernel::method));
    match right {
        Some(right) => code!(at span => #module::find_operator::<#name, _, _>(#owner, #right)),
        None => code!(at span => #module::find::<#name, _>(#owner)),
    }
}

fn instance(
    callee: Slot,
    finder: &TokenStream,
    turbofish: &TokenStream,
    (mode, site): (TokenStream, Option<&Site>),
    span: Span,
) -> TokenStream {
    let context = code!(at span => ::kernweave::__kernel::helper::Context);
    let site = site.map_or_else(|| code!(#context::ORDINARY.site), |site| code!(&#site));
    see(
        callee,
        span,
        &code!(at span => {
            #[allow(unused_imports)]
            use ::kernweave::__kernel::method::Finds as _;
            #finder.__instance #turbofish(#context { mode: #mode, site: #site })
        }),
    )
}

impl Host<'_> {
    pub(super) fn call(&self, call: &Call, span: Span) -> TokenStream {
        let Call { slot, callee, owner, name, turbofish, arguments, site, .. } = call;
        let (mut values, text) = (self.all(arguments), label(name));
        let is_keyed = text == "from" && values.len() == 1;
        let held =
            matches!(owner, Owner::Receiver) || (is_keyed && matches!(owner, Owner::Type(_)));
        let first =
            held.then(|| std::mem::replace(&mut values[0], code!(at arguments[0].span => __first)));
        let first_type = || {
            let is_lent = matches!(arguments[0].kind, Kind::Lend(_));
            type_of(&if is_lent { code!(*__first) } else { code!(__first) }, span)
        };
        let (finder, function) = match owner {
            Owner::Module(path) => {
                let find = |ty: &Ident| {
                    code! { at ty => {
                        #[allow(unused_imports)]
                        use ::kernweave::__kernel::value::Named as _;
                        ::kernweave::__kernel::helper::find_helper(#ty::__slot())
                    } }
                };
                (with_callee(path, find), Ident::new("__call", hygienic(span)))
            }
            Owner::Receiver => (finder(&text, &first_type(), None, span), name.clone()),
            Owner::Type(ty) => (finder(&text, ty, is_keyed.then(first_type), span), name.clone()),
        };
        let context = (self.helper_mode(&Vec::from_iter(arguments)), Some(site));
        let (callee, first) =
            (instance(*callee, &finder, &code!(#turbofish), context, span), first.iter());
        see(
            *slot,
            span,
            &code!(at span => { #(let __first = #first;)* #callee.#function(#(#values),*)? }),
        )
    }

    /// Without the `operands` it assigns, and gives the new value.
    pub(super) fn operator(
        &self,
        operation: &Operation,
        operands: Option<[&Expr; 2]>,
        [left, right]: [&TokenStream; 2],
        span: Span,
    ) -> TokenStream {
        let (Some(callee), Some(name)) = (operation.callee, operation.operator.overload) else {
            return operate(operation, span, left, right);
        };
        let name = if operands.is_some() { name.to_owned() } else { format!("{name}_assign") };
        let finder = finder(
            &name,
            &type_of(&code!(__left), span),
            Some(type_of(&code!(__right), span)),
            span,
        );
        let context =
            (self.helper_mode(operands.as_ref().map_or(&[], |it| it)), operation.site.as_ref());
        let (callee, name) =
            (instance(callee, &finder, &code!(), context, span), Ident::new(&name, hygienic(span)));
        match operands {
            Some(_) => {
                code!(at span => ({ let (__left, __right) = (#left, #right); #callee.#name(__left, __right)? }))
            }
            None => {
                code!(at span => ({ let (mut __left, __right) = (#left, #right); #callee.#name(&mut __left, __right)?; __left }))
            }
        }
    }

    /// The mode that tells a callee the trends of its `arguments`.
    fn helper_mode(&self, arguments: &[&Expr]) -> TokenStream {
        let trends = arguments
            .iter()
            .rev()
            .map(|it| self.trend(it))
            .skip_while(Option::is_none)
            .map(or_unknown);
        code!(__mode.call() #(.with(#trends))*)
    }

    /// Gives a slice to a helper, in a type that says what that may do with it.
    pub(super) fn pass(&self, slice: &Slice, span: Span) -> TokenStream {
        let (value, axes) = (self.slice(slice, span), slice.axes);
        match slice.storage {
            storage if storage.is_written_slice() && axes > 0 => {
                let (written, can_be_read) = (support("Written", span), storage != Storage::Out);
                code!(at span => #written::<_, #axes, #can_be_read>(#value))
            }
            Storage::SliceMut => code!(at span => ::kernweave::__kernel::helper::ReadWrite(#value)),
            Storage::Out => code!(at span => ::kernweave::__kernel::helper::WriteOnly(#value)),
            _ => value,
        }
    }

    pub(super) fn slice(&self, Slice { place, cuts, .. }: &Slice, span: Span) -> TokenStream {
        let whole = match place.root {
            Root::Variable(id)
                if place.indices.is_empty()
                    && self.body.variables[id].storage.slice_levels() > 0 =>
            {
                self.name(id, span)
            }
            Root::Variable(id) if place.indices.len() + 1 == self.body.variables[id].axes => {
                let (row_of, name, site) =
                    (support("row_of", span), self.name(id, span), &place.indices[0].check);
                let values = place.indices.iter().map(|it| self.expr(&it.value));
                let trends = place.indices.iter().map(|it| or_unknown(self.trend(&it.value)));
                code!(at span => #row_of(#name, [#(#values),*], __mode, [#(#trends),*], &#site)?)
            }
            _ => {
                let (as_slice, operands) = (support("as_slice", span), self.operands(place));
                let reference = self.reference(place, place.indices.len(), false);
                code!(at span => { #operands #as_slice(#reference) })
            }
        };
        cuts.iter().fold(whole, |outer, cut| {
            let (sub_slice, site) = (support("sub_slice", span), &cut.site);
            let (start, end) =
                (self.expr(&cut.start), optional(cut.end.as_ref().map(|it| self.expr(it))));
            code!(at span => #sub_slice(#outer, #start, #end, &#site)?)
        })
    }
}
