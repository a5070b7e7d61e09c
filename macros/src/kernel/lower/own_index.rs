//! Finds what each thread does at its own index or coordinates, which is what lets the host vectorise.
//!
//! Memory safety does not rest on this: the host takes those from the thread itself.

use syn::BinOp;

use super::Lowering;
use super::place::Usage;
use crate::kernel::ast::{Expr, Kind, Origin, Own, Place, Root, VariableId};

impl Lowering<'_> {
    pub(super) fn own(&self, expr: &Expr) -> Option<Own> {
        match &expr.kind {
            Kind::Position(position) => position.own,
            Kind::Read(place) => self.variables[place.whole()?].own,
            _ => None,
        }
    }

    pub(super) fn follows_x(&self, expr: &Expr) -> bool {
        match &expr.kind {
            Kind::Position(position) => matches!(position.own, Some(Own::Index | Own::X)),
            Kind::Read(place) => place.whole().is_some_and(|id| self.variables[id].follows_x),
            Kind::Cast(_, operand, _) => self.follows_x(operand),
            Kind::Binary(operation, left, right) => {
                matches!(operation.operator.variant, "Add" | "Subtract")
                    && (self.follows_x(left) || self.follows_x(right))
            }
            _ => false,
        }
    }

    pub(super) fn origin(&self, expr: &Expr) -> Option<Origin> {
        let first_of_closure = self.closure_start()?;
        match &expr.kind {
            Kind::Position(position) => (position.own == Some(Own::Index)).then_some(Origin::Grid),
            Kind::Read(place) => self.variables[place.whole()?].origin,
            Kind::Binary(operation, left, right) if operation.operator.variant == "Add" => {
                match (&left.kind, &right.kind) {
                    (Kind::Read(place), Kind::Position(position))
                    | (Kind::Position(position), Kind::Read(place))
                        if position.method == "local" =>
                    {
                        place.whole().filter(|&id| id < first_of_closure).map(Origin::Variable)
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// A closure keeps the limits of the first index that it meets.
    fn note_limit(&mut self, index: &Expr, limit: VariableId) {
        if let Some(origin) = self.origin(index)
            && self.closure_start().is_some_and(|first| limit < first)
            && *self.limits.origin.get_or_insert(origin) == origin
            && !self.limits.variables.contains(&limit)
        {
            self.limits.variables.push(limit);
        }
    }

    pub(super) fn note_access(&mut self, place: &Place, usage: Usage) {
        let Root::Variable(id) = place.root else { return };
        let own_place = Own::place(self.variables[id].axes);
        for (index, &own) in place.indices.iter().zip(own_place) {
            if self.variables[id].storage.slice_levels() > 0 && self.variables[id].axes == 0 {
                self.note_limit(&index.value, id);
            }
            let is_own = self.own(&index.value) == Some(own);
            self.variables[id].is_contended |= !is_own || usage == Usage::Atomic;
        }
    }

    /// Notes guards such as `i < n` and `i >= x.len()`.
    pub(super) fn note_comparison(&mut self, operator: BinOp, left: &Expr, right: &Expr) {
        let (index, limit) = match operator {
            BinOp::Lt(_) | BinOp::Ge(_) => (left, right),
            BinOp::Gt(_) | BinOp::Le(_) => (right, left),
            _ => return,
        };
        if let Some(limit) = self.limit(limit) {
            self.note_limit(index, limit);
        }
    }

    fn limit(&self, expr: &Expr) -> Option<VariableId> {
        let is_slice = |&id: &VariableId| self.variables[id].storage.slice_levels() > 0;
        match &expr.kind {
            Kind::Cast(_, operand, _) => self.limit(operand),
            Kind::Read(place) => place.whole(),
            Kind::Len(place) => place.whole().filter(is_slice),
            _ => None,
        }
    }
}
