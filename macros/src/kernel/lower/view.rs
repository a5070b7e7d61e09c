//! A view's indices and the lengths of its axes.

use syn::{ExprMethodCall, Result};

use super::call::arguments;
use super::{Lowering, Meaning, bare};
use crate::kernel::ast::{Index, Kind, Place, Root, Site};
use crate::kernel::signature::refuse;

const AXES: [&str; 3] = ["planes", "rows", "columns"];

impl Lowering<'_> {
    /// What `index` is made of: a number for each axis if `place` is a whole view, and else itself.
    pub(super) fn coordinates<'e>(
        &self,
        place: &Place,
        index: &'e syn::Expr,
    ) -> Result<Vec<&'e syn::Expr>> {
        let axes = match place.root {
            Root::Variable(id) if place.indices.is_empty() => self.variables[id].axes,
            _ => 0,
        };
        match (axes, bare(index)) {
            (_, syn::Expr::Range(_)) => refuse(
                index,
                "a part of a slice is not a value: give it a name, as in `let part = &x[a..b];`",
            ),
            (0, _) => Ok(vec![index]),
            (_, syn::Expr::Array(array)) if array.elems.len() == axes => {
                Ok(array.elems.iter().collect())
            }
            (2, _) => {
                refuse(index, "this view's index is written `[row, column]`, as in `a[[i, j]]`")
            }
            _ => refuse(
                index,
                "this view's index is written `[plane, row, column]`, as in `a[[i, j, k]]`",
            ),
        }
    }

    /// Lowers `view.row(i)`, or `view.row([plane, row])`.
    pub(super) fn row(&mut self, call: &ExprMethodCall) -> Result<Place> {
        let ([index], id) =
            (arguments(call)?, self.variable(&call.receiver).expect("it is a view"));
        let coordinates = match (bare(index), self.variables[id].axes) {
            (syn::Expr::Array(it), axes) if it.elems.len() + 1 == axes => it.elems.iter().collect(),
            (_, 2) => vec![index],
            _ => return refuse(index, "this view's rows are written `row([plane, row])`"),
        };
        let site = Site::new("the row is out of range", call, call.method.span());
        let indices = self.all(coordinates)?.into_iter().map(|value| Index {
            value,
            check: Some(site.clone()),
            fields: Vec::new(),
        });
        Ok(Place {
            indices: indices.collect(),
            ..Place::new(Root::Variable(id), call.method.span())
        })
    }

    /// A call of a method that is named for an axis.
    pub(super) fn extent(&self, call: &ExprMethodCall) -> Result<Kind> {
        let ([], name) = (arguments(call)?, &call.method);
        let id = match self.local(&call.receiver) {
            Some((_, Meaning::Variable(id))) if self.variables[id].axes > 0 => id,
            _ => return refuse(name, format!("only a view has `{name}`")),
        };
        match AXES[AXES.len() - self.variables[id].axes..].iter().position(|axis| name == axis) {
            Some(axis) => Ok(Kind::Extent(id, axis)),
            None => refuse(name, "only a view of three axes has `planes`"),
        }
    }
}
