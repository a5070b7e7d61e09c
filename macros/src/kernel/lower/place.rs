//! Variables and their elements, and what may be done with each.

use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{ExprMethodCall, ExprReference, ExprUnary, Result, UnOp};

use super::call::arguments;
use super::loans::Touch;
use super::{Lowering, Meaning, bare};
use crate::kernel::ast::{Index, Place, Root, Site, Storage};
use crate::kernel::signature::{Form, refuse};

const OUT_OF_RANGE: &str = "the index is out of range";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Read,
    Write,
    /// Read and then written, as by `+=`.
    Update,
    Atomic,
    /// Only its length is taken.
    Measure,
}

impl Usage {
    fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Update | Self::Atomic)
    }
}

impl Lowering<'_> {
    pub(super) fn place(&mut self, expr: &syn::Expr, usage: Usage) -> Result<Place> {
        if usage.writes() && unchecked_call(expr).is_some() {
            return refuse(expr, "put `*` before this");
        }
        let place = self.path_to(expr, usage)?;
        self.finish(place, usage, expr)
    }

    /// The element that `receiver.atomic_add(index, ...)` changes.
    pub(super) fn atomic_place(
        &mut self,
        call: &ExprMethodCall,
        index: &syn::Expr,
    ) -> Result<Place> {
        let mut place = self.path_to(&call.receiver, Usage::Atomic)?;
        self.index(&mut place, index, || Some(Site::new(OUT_OF_RANGE, call, call.method.span())))?;
        self.finish(place, Usage::Atomic, &call.receiver)
    }

    pub(super) fn path_to(&mut self, expr: &syn::Expr, usage: Usage) -> Result<Place> {
        let expr = bare(expr);
        if let Some(call) = unchecked_call(expr) {
            return self.unchecked(call, usage);
        }
        let root = match (expr, self.local(expr)) {
            (syn::Expr::Index(indexed), _) => match self.per_thread(indexed)? {
                Some(root) => root,
                None => {
                    let mut place = self.path_to(&indexed.expr, usage)?;
                    let span = indexed.bracket_token.span.open();
                    let check = || Some(Site::new(OUT_OF_RANGE, expr, span));
                    self.index(&mut place, &indexed.index, check)?;
                    return Ok(place);
                }
            },
            (syn::Expr::Field(field), _) => {
                let mut place = self.path_to(&field.base, usage)?;
                place
                    .indices
                    .last_mut()
                    .map_or(&mut place.fields, |it| &mut it.fields)
                    .push(field.member.clone());
                return Ok(place);
            }
            (
                syn::Expr::Unary(ExprUnary { op: UnOp::Deref(_), expr, .. })
                | syn::Expr::Reference(ExprReference { expr, .. }),
                _,
            ) => {
                return self.path_to(expr, usage);
            }
            (_, Some((_, Meaning::Reference(index)))) => {
                return Ok(self.references[index].place(expr.span()));
            }
            (_, Some((name, Meaning::Closure(_)))) => {
                return refuse(
                    expr,
                    format!("a closure is not a value in a kernel: call it, as in `{name}(x)`"),
                );
            }
            (_, Some((name, Meaning::Position(_)))) => {
                let message =
                    format!("`{name}` is not a value: use its methods, as in `{name}.index()`");
                return refuse(expr, message);
            }
            (_, Some((name, Meaning::Variable(id)))) => {
                if self.variables[id].storage == Storage::PerThread {
                    return refuse(expr, per_thread_usage(&name));
                }
                Root::Variable(id)
            }
            (_, None | Some((_, Meaning::Prepared(_)))) => Root::Temporary(self.boxed(expr)?),
        };
        Ok(Place::new(root, expr.span()))
    }

    fn per_thread(&self, indexed: &syn::ExprIndex) -> Result<Option<Root>> {
        let Some((name, Meaning::Variable(id))) = self.local(&indexed.expr) else {
            return Ok(None);
        };
        match (self.variables[id].storage, self.local(&indexed.index)) {
            (Storage::PerThread, Some((thread, Meaning::Position(Form::Thread)))) => {
                Ok(Some(Root::PerThread(id, thread)))
            }
            (Storage::PerThread, _) => refuse(&indexed.index, per_thread_usage(&name)),
            _ => Ok(None),
        }
    }

    fn unchecked(&mut self, call: &ExprMethodCall, usage: Usage) -> Result<Place> {
        let name = &call.method;
        if !self.is_unsafe {
            let message =
                format!("`{name}` needs an `unsafe` block: write one, or index with `[...]`");
            return refuse(name, message);
        }
        if usage.writes() && name == "get_unchecked" {
            return refuse(name, "this is written, so use `get_unchecked_mut`");
        }
        let [index] = arguments(call)?;
        let mut place = self.path_to(&call.receiver, usage)?;
        self.index(&mut place, index, || None)?;
        Ok(place)
    }

    fn index(
        &mut self,
        place: &mut Place,
        index: &syn::Expr,
        check: impl Fn() -> Option<Site>,
    ) -> Result<()> {
        for value in self.coordinates(place, index)? {
            place.indices.push(Index {
                value: self.expr(value)?,
                check: check(),
                fields: Vec::new(),
            });
        }
        Ok(())
    }

    pub(super) fn finish(
        &mut self,
        mut place: Place,
        usage: Usage,
        source: &dyn ToTokens,
    ) -> Result<Place> {
        match self.objection(&place, usage) {
            Some(message) => refuse(source, message),
            None => {
                self.note_access(&place, usage);
                self.touches
                    .extend(Touch::of(&place, usage.writes()).filter(|_| usage != Usage::Measure));
                let has_field = !place.fields.is_empty()
                    || place.indices.iter().any(|it| !it.fields.is_empty());
                place.slot = (has_field && usage == Usage::Read).then(|| self.slot_of(None));
                Ok(place)
            }
        }
    }

    pub(super) fn objection(&self, place: &Place, usage: Usage) -> Option<String> {
        let (Root::Variable(id) | Root::PerThread(id, _)) = place.root else {
            return usage
                .writes()
                .then(|| "only a variable, its fields or its elements can be written".into());
        };
        let variable = &self.variables[id];
        let name = variable.binding.name.as_ref()?;
        let is_part_of_slice = place.indices.len() < variable.storage.slice_levels();
        let is_the_blocks = self.closure_start().is_some_and(|first| id < first);
        Some(match (variable.storage, usage) {
            (_, Usage::Measure) if is_part_of_slice && variable.axes > 0 => {
                format!(
                    "a view has a length for each axis: use `{name}.rows()` or `{name}.columns()`"
                )
            }
            (_, Usage::Measure) => return None,
            _ if is_part_of_slice && variable.axes > 0 => {
                format!("a view is not a value: index it, or pass `{name}` to a helper")
            }
            (Storage::Slice, _) if usage.writes() && variable.axes > 0 => {
                format!(
                    "`{name}` is only read: declare it `&mut View<T>` or `Out<View<T>>` to write it"
                )
            }
            (Storage::Out, Usage::Read | Usage::Update | Usage::Atomic) if variable.axes > 0 => {
                format!("`{name}` is an `Out`, which is never read: declare it `&mut View<T>`")
            }
            (Storage::Table, _) if is_part_of_slice => {
                format!("a table's slices are not values: use `{name}[k][i]` or `{name}[k].len()`")
            }
            _ if is_part_of_slice => {
                format!("a slice is not a value: use `{name}[i]`, or pass `{name}` to a helper")
            }
            (Storage::Slice, _) if usage.writes() => {
                format!("`{name}` is only read: declare it `&mut [T]` or `Out<T>` to write it")
            }
            (Storage::Table, _) if usage.writes() => {
                "a table is only read: write to a `&mut [T]` parameter".into()
            }
            (Storage::Out, Usage::Read | Usage::Update | Usage::Atomic) => {
                format!("`{name}` is an `Out`, which is never read: declare it `&mut [T]`")
            }
            (Storage::Value | Storage::Lent | Storage::PerThread, Usage::Atomic) => {
                "atomics work on a `&mut [T]` or a shared array: use `+=`, `min` or `max` here"
                    .into()
            }
            (Storage::Value, _) if usage.writes() && is_the_blocks => format!(
                "`{name}` belongs to the block, so its threads cannot assign to it: use `block.sum`, `block.per_thread` or `block.shared`"
            ),
            _ => return None,
        })
    }
}

fn unchecked_call(expr: &syn::Expr) -> Option<&ExprMethodCall> {
    let syn::Expr::MethodCall(call) = bare(expr) else { return None };
    (call.method == "get_unchecked" || call.method == "get_unchecked_mut").then_some(call)
}

fn per_thread_usage(name: &syn::Ident) -> String {
    format!(
        "a thread reaches only its own value, `{name}[t]` with `t` the closure's parameter: use `block.shared` for values that others read"
    )
}
