//! Finds what an integer is made of, from which the host guesses how a stencil's guards fall.
//!
//! No result depends on this.

use proc_macro2::TokenStream;
use quote::ToTokens;

use super::ast::{Expr, Kind, Root, Variable};
use crate::tokens::code;

/// The host's mode has room for so many of a helper's arguments.
pub const MAX_ARGUMENTS: usize = 21;

const INTEGERS: [&str; 6] = ["usize", "isize", "u64", "i64", "u32", "i32"];

#[derive(Clone, Copy)]
pub struct Trend {
    has_size: bool,
    has_position: bool,
    is_unknown: bool,
    /// It has a bit for each of a helper's parameters, whose trends only the caller knows.
    parameters: u32,
}

impl Trend {
    pub const UNKNOWN: Self =
        Self { has_size: false, has_position: false, is_unknown: true, parameters: 0 };
    const CONSTANT: Self = Self { is_unknown: false, ..Self::UNKNOWN };
    pub const SIZE: Self = Self { has_size: true, ..Self::CONSTANT };

    pub fn of_helper_parameter(position: usize) -> Self {
        match position {
            ..MAX_ARGUMENTS => Self { parameters: 1 << position, ..Self::CONSTANT },
            _ => Self::UNKNOWN,
        }
    }

    pub fn of(expr: &Expr, variables: &[Variable]) -> Self {
        let of = |expr| Self::of(expr, variables);
        match &expr.kind {
            Kind::Literal(..) | Kind::Constant(..) => Self::CONSTANT,
            Kind::Len(_) | Kind::Extent(..) => Self::SIZE,
            Kind::Position(it) if it.own.is_some() => Self { has_position: true, ..Self::CONSTANT },
            Kind::Position(it) if it.method == "count" => Self::SIZE,
            Kind::Read(place) => {
                let whole = match &place.root {
                    Root::Variable(id) => variables[*id].trend,
                    Root::Temporary(array) => of(array),
                    Root::PerThread(..) => Self::UNKNOWN,
                };
                place.indices.iter().map(|it| of(&it.value).as_uniform()).fold(whole, Self::and)
            }
            Kind::Array(_, items) => items.iter().map(of).fold(Self::CONSTANT, Self::and),
            Kind::Negate(operand) => of(operand),
            Kind::Cast(_, operand, ty) if INTEGERS.contains(&&*ty.to_token_stream().to_string()) => {
                of(operand)
            }
            Kind::Binary(operation, left, right) => match operation.operator.variant {
                "Add" | "Subtract" | "Multiply" => of(left).and(of(right)),
                _ => of(left).and(of(right)).as_uniform(),
            },
            Kind::Method(call) => {
                let all = call.arguments.iter().map(of).fold(Self::CONSTANT, Self::and);
                let is_shift = ["wrapping_add", "wrapping_sub", "saturating_sub", "min", "max"];
                if is_shift.iter().any(|it| call.name == it) { all } else { all.as_uniform() }
            }
            _ => Self::UNKNOWN,
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            has_size: self.has_size || other.has_size,
            has_position: self.has_position || other.has_position,
            is_unknown: self.is_unknown || other.is_unknown,
            parameters: self.parameters | other.parameters,
        }
    }

    /// Most operations leave nothing of a position that grows with the thread.
    fn as_uniform(self) -> Self {
        if self.may_be_position() { Self::UNKNOWN } else { self }
    }

    pub fn may_be_position(self) -> bool {
        !self.is_unknown && (self.has_position || self.parameters != 0)
    }
}

impl ToTokens for Trend {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let name = match (self.is_unknown, self.has_size, self.has_position) {
            (true, ..) => code!(UNKNOWN),
            (_, true, true) => code!(SIZE_AND_POSITION),
            (_, true, false) => code!(SIZE),
            (_, false, true) => code!(POSITION),
            (_, false, false) => code!(CONSTANT),
        };
        let positions = (0..u32::BITS).filter(|it| !self.is_unknown && self.parameters >> it & 1 == 1);
        tokens.extend(positions.fold(
            code!(::kernweave::__kernel::host::Trend::#name),
            |trend, position| code!(__mode.and_argument(#trend, #position)),
        ));
    }
}
