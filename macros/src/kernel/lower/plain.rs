//! Tells which values hold only numbers, as far as the syntax shows.
//!
//! Their operators are built in, so rustc need not choose. That compiles sooner, and gives plainer errors.

use syn::{ExprPath, Type};

use super::Lowering;
use crate::kernel::ast::{Block, Expr, Kind, Place, Root};

impl Lowering<'_> {
    pub(super) fn is_plain(&self, expr: &Expr) -> bool {
        match &expr.kind {
            Kind::Literal(..)
            | Kind::Len(_)
            | Kind::IsEmpty(_)
            | Kind::Extent(..)
            | Kind::Position(_)
            | Kind::Negate(_)
            | Kind::Not(_)
            | Kind::Cast(..)
            | Kind::Atomic(..)
            | Kind::Parallel(_) => true,
            &Kind::Constant(index, _) => {
                owner_of(&self.constants[index]).is_some_and(|it| self.signature.is_plain(&it))
            }
            Kind::Read(place) => self.holds_numbers(place),
            Kind::Slice(slice) => self.holds_numbers(&slice.place),
            Kind::Binary(operation, ..) => operation.callee.is_none(),
            Kind::Call(call) => call.is_plain,
            Kind::Array(_, items) => self.is_plain(&items[0]),
            Kind::Repeat(_, item, _) => self.is_plain(item),
            Kind::Block(block) | Kind::If(_, block, _) => self.ends_plainly(block),
            _ => false,
        }
    }

    pub(super) fn holds_numbers(&self, place: &Place) -> bool {
        match &place.root {
            &(Root::Variable(id) | Root::PerThread(id, _)) => self.variables[id].is_plain,
            Root::Temporary(value) => self.is_plain(value),
        }
    }

    fn ends_plainly(&self, block: &Block) -> bool {
        block.tail.as_ref().is_some_and(|tail| self.is_plain(tail))
    }
}

/// What comes before a path's last name, as a type. It may be a module.
pub(super) fn owner_of(path: &ExprPath) -> Option<Type> {
    if let Some(qualified) = &path.qself {
        return Some((*qualified.ty).clone());
    }
    let ExprPath { path, .. } = path;
    let segments = path.segments.iter().take(path.segments.len() - 1).cloned().collect();
    let path = syn::Path { leading_colon: path.leading_colon, segments };
    (!path.segments.is_empty()).then(|| syn::parse_quote!(#path))
}
