//! Integers that are linear over a box of threads, and the cuts that make them so.

use std::rc::Rc;

use crate::__kernel::ir::{Binary, Op, Primitive, Type};
use crate::graph::{Linear, ThreadBox};

/// A quotient that takes more values than this within a box is no reason to cut it.
const MAX_QUOTIENTS: i128 = 3;
/// A flat launch is not counted out in shorter rows.
const SHORTEST_ROW: i128 = 4;

#[derive(Clone, Default)]
pub(super) enum Value {
    #[default]
    Unknown,
    /// A `bool` is 0 or 1.
    Number(Linear),
    Array(Rc<[Self]>),
}

/// What must happen before a value is linear.
pub(super) enum Demand {
    /// The box must be cut into these.
    Parts(Vec<ThreadBox>),
    /// This axis of a flat launch must become two, of which the first has this length.
    Rows(usize, i128),
}

/// The threads for which values are worked out.
pub(super) struct Within<'a> {
    pub threads: &'a ThreadBox,
    pub may_reshape: bool,
}

type Found<T> = Result<Option<T>, Demand>;

impl Value {
    pub fn of_bits(ty: &Type, bits: &[u64]) -> Self {
        match (ty.as_array(), ty.as_discrete(), bits) {
            (Some((element, len @ 1..)), ..) if !bits.is_empty() => Self::Array(
                bits.chunks(bits.len() / len).map(|it| Self::of_bits(element, it)).collect(),
            ),
            (_, Some(ty), &[bits]) => Self::Number(ty.integer(bits).into()),
            _ => Self::Unknown,
        }
    }

    pub fn number(&self) -> Option<Linear> {
        if let Self::Number(it) = self { Some(*it) } else { None }
    }

    pub fn truth(&self) -> Option<bool> {
        Some(self.number()?.constant != 0)
    }
}

impl Within<'_> {
    pub fn point(&self, value: &Linear) -> Option<i128> {
        value.ends(self.threads).filter(|[low, high]| low == high).map(|it| it[0])
    }

    /// Whether the value is at least zero. `None` if the threads for which it is do not form boxes.
    fn is_natural(&self, value: Option<Linear>) -> Found<bool> {
        let Some((value, [low, high])) = value.and_then(|it| Some((it, it.ends(self.threads)?)))
        else {
            return Ok(None);
        };
        if low >= 0 || high < 0 {
            return Ok(Some(low >= 0));
        }
        let sides = [Some(value), Linear::from(-1).plus(&value, -1)]
            .map(|it| it?.cut(self.threads.clone()));
        match sides {
            [Some(a), Some(b)] => Err(Demand::Parts(a.into_iter().chain(b).collect())),
            _ => Ok(None),
        }
    }

    fn is_below(&self, a: Linear, b: Linear, margin: i128) -> Found<bool> {
        self.is_natural(b.plus(&a, -1).and_then(|it| it.plus(&margin.into(), -1)))
    }

    /// Gives the quotient, rounded down, and the remainder.
    fn divide(&self, value: Linear, divisor: i128) -> Found<[Linear; 2]> {
        let mut quotient = Linear { constant: 0, factors: value.factors.map(|it| it / divisor) };
        let Some((rest, ends)) =
            value.plus(&quotient, -divisor).and_then(|it| Some((it, it.ends(self.threads)?)))
        else {
            return Ok(None);
        };
        let [low, high] = ends.map(|it| it.div_euclid(divisor));
        if high - low >= MAX_QUOTIENTS {
            let axis = rest.axes(self.threads).max_by_key(|&it| rest.factors[it]);
            let rows = axis
                .filter(|&it| self.may_reshape && divisor % rest.factors[it] == 0)
                .map(|it| (it, divisor / rest.factors[it]));
            return rows
                .filter(|it| it.1 >= SHORTEST_ROW)
                .map_or(Ok(None), |(axis, len)| Err(Demand::Rows(axis, len)));
        } else if low < high {
            return self.is_natural(rest.plus(&high.into(), -divisor)).map(|_| None);
        }
        quotient.constant = low;
        Ok(value.plus(&quotient, -divisor).map(|rest| [quotient, rest]))
    }

    /// Takes the value modulo the size of the type.
    fn wrap(&self, value: Option<Linear>, ty: Primitive) -> Found<Linear> {
        let Some(value) = value.and_then(|it| it.plus(&ty.lowest().into(), -1)) else {
            return Ok(None);
        };
        let parts = Self { may_reshape: false, ..*self }.divide(value, 1 << ty.bits())?;
        Ok(parts.and_then(|[_, rest]| rest.plus(&ty.lowest().into(), 1)))
    }

    fn least(&self, a: Linear, b: Linear) -> Found<Linear> {
        Ok(self.is_below(a, b, 0)?.map(|it| if it { a } else { b }))
    }

    fn greatest(&self, a: Linear, b: Linear) -> Found<Linear> {
        Ok(self.is_below(b, a, 0)?.map(|it| if it { a } else { b }))
    }

    fn clamp(&self, value: Option<Linear>, low: Linear, high: Linear) -> Found<Linear> {
        value
            .map_or(Ok(None), |it| self.greatest(it, low))?
            .map_or(Ok(None), |it| self.least(it, high))
    }

    fn compare(&self, operator: Binary, a: Linear, b: Linear) -> Found<bool> {
        if let Binary::Less | Binary::LessOrEqual = operator {
            return self.is_below(a, b, (operator == Binary::Less).into());
        }
        let sides = [self.is_below(a, b, 1)?, self.is_below(b, a, 1)?];
        let differ = if sides.contains(&Some(true)) { Some(true) } else { sides[0].and(sides[1]) };
        Ok(differ.map(|it| it == (operator == Binary::NotEqual)))
    }

    /// Works out a pure node whose result has the type `ty`.
    pub fn apply(&self, op: Op, ty: Primitive, operands: &[Option<Linear>]) -> Found<Linear> {
        use Binary::{
            Add, And, Divide, Multiply, Or, Remainder, ShiftLeft, ShiftRight, Subtract, Xor,
        };

        let truth = |it: Option<bool>| it.map(|it| i128::from(it).into());
        if let (Op::Binary(operator @ (And | Or)), Primitive::Bool) = (op, ty) {
            let (truths, decisive) =
                ([0, 1].map(|it| operands[it].map(|it| it.constant != 0)), operator == Or);
            return Ok(truth(if truths.contains(&Some(decisive)) {
                Some(decisive)
            } else {
                truths[0].and(truths[1])
            }));
        }
        let Some(operands) = operands.iter().copied().collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let (times, point) = (
            |it: &Linear, factor| Linear::default().plus(it, factor),
            |it: &Linear| self.point(it),
        );
        let divide = |value: Linear, divisor: Option<i128>, part: usize| {
            Ok(divisor
                .filter(|&it| it > 0)
                .map_or(Ok(None), |it| self.divide(value, it))?
                .map(|it| it[part]))
        };
        let power =
            |count: &Linear| point(count).filter(|it| (0..64).contains(it)).map(|it| 1 << it);
        let exact = match (op, &operands[..]) {
            (Op::Binary(operator), &[a, b]) if operator.is_comparison() => {
                return self.compare(operator, a, b).map(truth);
            }
            (Op::Not, [a]) if ty == Primitive::Bool => return Ok(Linear::from(1).plus(a, -1)),
            _ if ty == Primitive::Bool => None,
            (Op::Cast, &[a]) => Some(a),
            (Op::Negate, [a]) => times(a, -1),
            (Op::Binary(Add) | Op::Method("wrapping_add"), [a, b]) => a.plus(b, 1),
            (Op::Binary(Subtract) | Op::Method("wrapping_sub"), [a, b]) => a.plus(b, -1),
            // A constant goes first, so that a thin box keeps the other's stride.
            (Op::Binary(Multiply) | Op::Method("wrapping_mul"), [a, b]) => {
                let factors =
                    [(a, b.as_constant()), (b, a.as_constant()), (a, point(b)), (b, point(a))];
                factors.into_iter().find_map(|(it, factor)| times(it, factor?))
            }
            (Op::Binary(ShiftLeft), [a, b]) => power(b).and_then(|it| times(a, it)),
            (Op::Binary(ShiftRight), [a, b]) => divide(*a, power(b), 0)?,
            (Op::Binary(operator @ (Divide | Remainder)), &[a, b]) => {
                match self.is_natural(Some(a))? {
                    Some(true) => divide(a, point(&b), usize::from(operator == Remainder))?,
                    _ => None,
                }
            }
            (Op::Method("rem_euclid"), [a, b]) => divide(*a, point(b), 1)?,
            (Op::Binary(operator @ (And | Or | Xor)), [a, b])
                if let (Some(a), Some(b)) = (point(a), point(b)) =>
            {
                Some(
                    if operator == And {
                        a & b
                    } else if operator == Or {
                        a | b
                    } else {
                        a ^ b
                    }
                    .into(),
                )
            }
            (Op::Binary(And), [a, mask]) => {
                divide(*a, point(mask).filter(|it| it & (it + 1) == 0).map(|it| it + 1), 1)?
            }
            (Op::Method("min"), &[a, b]) => self.least(a, b)?,
            (Op::Method("max"), &[a, b]) => self.greatest(a, b)?,
            (Op::Method("abs"), &[a]) => {
                times(&a, -1).map_or(Ok(None), |it| self.greatest(a, it))?
            }
            (Op::Method("clamp"), &[a, low, high])
                if self.is_below(low, high, 0)? == Some(true) =>
            {
                self.clamp(Some(a), low, high)?
            }
            (Op::Method(name @ ("saturating_add" | "saturating_sub")), [a, b]) => self.clamp(
                a.plus(b, if name == "saturating_add" { 1 } else { -1 }),
                ty.lowest().into(),
                ty.highest().into(),
            )?,
            _ => None,
        };
        self.wrap(exact, ty)
    }
}
