//! Lowers operators and methods, with the checks that they need.

use super::{Lowering, Values};
use crate::__kernel::ir::{Binary, Id, Op, Primitive, Type};
use crate::__kernel::syntax::{Operator, Site};

impl Lowering<'_> {
    pub(super) fn binary(&mut self, operator: Operator, [a, b]: [Id; 2]) -> Id {
        let (a, binary, mut b) = match operator {
            Operator::Add => (a, Binary::Add, b),
            Operator::Subtract => (a, Binary::Subtract, b),
            Operator::Multiply => (a, Binary::Multiply, b),
            Operator::Divide(_) => (a, Binary::Divide, b),
            Operator::Remainder(_) => (a, Binary::Remainder, b),
            Operator::BitAnd | Operator::And => (a, Binary::And, b),
            Operator::BitOr | Operator::Or => (a, Binary::Or, b),
            Operator::BitXor => (a, Binary::Xor, b),
            Operator::ShiftLeft => (a, Binary::ShiftLeft, b),
            Operator::ShiftRight => (a, Binary::ShiftRight, b),
            Operator::Equal => (a, Binary::Equal, b),
            Operator::NotEqual => (a, Binary::NotEqual, b),
            Operator::Less => (a, Binary::Less, b),
            Operator::LessOrEqual => (a, Binary::LessOrEqual, b),
            Operator::Greater => (b, Binary::Less, a),
            Operator::GreaterOrEqual => (b, Binary::LessOrEqual, a),
        };
        let ty = self.function[a].ty.innermost();
        if ty.is_half() {
            let [a, b] = [a, b].map(|it| self.convert(it, Primitive::F32));
            let wide = self.build().binary(a, binary, b);
            return if binary.is_comparison() { wide } else { self.convert(wide, ty) };
        }
        if binary.is_shift() {
            b = self.build().with_constant(b, Binary::And, (ty.bits() - 1).into());
        } else if let Operator::Divide(site) | Operator::Remainder(site) = operator
            && ty.is_integer()
        {
            b = self.safe_divisor([a, b], site);
        }
        self.build().binary(a, binary, b)
    }

    /// Compares two tuples or `Option`s.
    pub(super) fn equality(&mut self, operator: Operator, [left, right]: [Values; 2]) -> Id {
        let each = Vec::from_iter(
            left.into_iter().zip(right).map(|(a, b)| self.binary(Operator::Equal, [a, b])),
        );
        let all = self.build().all(each);
        if operator == Operator::Equal { all } else { self.build().like(Op::Not, &[all]) }
    }

    pub(super) fn negate(&mut self, value: Id) -> Id {
        let ty = self.function[value].ty.innermost();
        let wide = if ty.is_half() { self.convert(value, Primitive::F32) } else { value };
        let negated = self.build().like(Op::Negate, &[wide]);
        self.convert(negated, ty)
    }

    /// Works like `as`, and takes `f16` and `bf16` through `f32`.
    fn convert(&mut self, value: Id, to: Primitive) -> Id {
        match (self.function[value].op, self.function[value].ty.innermost()) {
            (_, from) if from == to => value,
            (_, from) if from.is_half() => {
                let wide = self.build().node(Op::Method("to_f32"), Primitive::F32.into(), &[value]);
                self.convert(wide, to)
            }
            _ if to.is_half() => {
                let wide = self.convert(value, Primitive::F32);
                self.build().node(Op::Method("from_f32"), to.into(), &[wide])
            }
            // Generic code's literals are `f64`s, which many GPUs lack.
            (Op::Constant(bits), Primitive::F64) if to == Primitive::F32 => {
                let bits = (f64::from_bits(bits) as f32).to_bits();
                self.function.leaf(Op::Constant(bits.into()), to.into())
            }
            _ => self.build().cast(value, to),
        }
    }

    /// Checks a division, and gives a divisor with which it is defined.
    fn safe_divisor(&mut self, [dividend, divisor]: [Id; 2], site: Site) -> Id {
        let (ty, mut build) = (self.function[divisor].ty.innermost(), self.build());
        let mut is_defined = build.with_constant(divisor, Binary::NotEqual, 0);
        if ty.is_signed() {
            let is_not_lowest = build.with_constant(dividend, Binary::NotEqual, ty.lowest());
            let is_not_negation = build.with_constant(divisor, Binary::NotEqual, -1);
            let fits = build.binary(is_not_lowest, Binary::Or, is_not_negation);
            is_defined = build.binary(is_defined, Binary::And, fits);
        }
        self.or_one(is_defined, divisor, site)
    }

    /// Gives `value` if it passes the check, and else 1.
    pub(super) fn or_one(&mut self, is_valid: Id, value: Id, site: Site) -> Id {
        self.check(is_valid, site);
        let one = self.function.integer(self.function[value].ty.innermost(), 1);
        self.build().select(is_valid, value, one)
    }

    pub(super) fn method(
        &mut self,
        name: &'static str,
        mut operands: Vec<Id>,
        result: Primitive,
        site: Site,
    ) -> Id {
        let ty = self.function[operands[0]].ty.innermost();
        match (name, &operands[..]) {
            (
                "cast" | "cast_signed" | "cast_unsigned" | "from" | "into" | "from_f32"
                | "from_f64" | "to_f32" | "to_f64",
                &[a],
            ) => {
                return self.convert(a, result);
            }
            _ if ty.is_half() && name != "to_bits" => {
                let mut widened = |it: Id| match self.function[it].ty == ty.into() {
                    true => self.convert(it, Primitive::F32),
                    false => it,
                };
                let operands = operands.iter().map(|&it| widened(it)).collect();
                let wide = self.method(
                    name,
                    operands,
                    if result == ty { Primitive::F32 } else { result },
                    site,
                );
                return self.convert(wide, result);
            }
            ("wrapping_add" | "wrapping_add_signed" | "wrapping_add_unsigned", &[a, b]) => {
                let b = self.convert(b, ty);
                return self.binary(Operator::Add, [a, b]);
            }
            ("wrapping_sub", &[a, b]) => return self.binary(Operator::Subtract, [a, b]),
            ("wrapping_mul", &[a, b]) => return self.binary(Operator::Multiply, [a, b]),
            ("wrapping_neg" | "neg", &[a]) => return self.negate(a),
            ("not", _) => return self.build().like(Op::Not, &operands),
            ("unsigned_abs", _) => {
                let size = self.method("abs", operands, ty, site);
                return self.convert(size, result);
            }
            ("div_ceil" | "div_euclid" | "rem_euclid", &[a, b]) if ty.is_integer() => {
                operands[1] = self.safe_divisor([a, b], site);
            }
            ("clamp", &[_, low, high]) => {
                let is_in_order = self.build().binary(low, Binary::LessOrEqual, high);
                self.check(is_in_order, site);
            }
            _ => {}
        }
        self.build().node(Op::Method(name), result.into(), &operands)
    }

    /// `operands` has the leaves of the `Option`, and then those of any argument.
    pub(super) fn option_method(
        &mut self,
        name: &str,
        operands: &[Id],
        result: &Type,
        site: Site,
    ) -> Values {
        let (is_some, len) = (operands[0], result.leaves().len());
        match name {
            "is_some" => [is_some].into(),
            "is_none" => [self.build().like(Op::Not, &[is_some])].into(),
            "unwrap_or" | "or" => {
                let (own, other) = operands[operands.len() - 2 * len..].split_at(len);
                own.iter().zip(other).map(|(&a, &b)| self.build().select(is_some, a, b)).collect()
            }
            _ => {
                if name == "unwrap" {
                    self.check(is_some, site);
                }
                operands[1..].into()
            }
        }
    }
}
