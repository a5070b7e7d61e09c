//! Lowers each kind of expression.

use super::place::Leaf;
use super::{Lowered, Lowering, Stop, Values};
use crate::__kernel::ir::{Id, Op, Primitive, Space, Type, USIZE, has_loop};
use crate::__kernel::syntax::{Expr, Kind, Operator, Storage};

impl Lowering<'_> {
    pub(super) fn value(&mut self, expr: &Expr) -> Lowered<Values> {
        let ty = &expr.ty;
        let number = match &expr.kind {
            Kind::Constant(bits, name) => {
                let leaves = self.constant(ty, bits, *name);
                let whole = self.in_leaves(ty, leaves);
                return Ok(self.load(&whole));
            }
            Kind::Read(place) => return self.read(place),
            Kind::Len(place) => {
                let (place, _) = self.locate(place, &[])?;
                self.length(&place)
            }
            &Kind::Extent(view, axis) => {
                self.frame.bindings[view].as_ref().expect("a view is a parameter").lengths[axis]
            }
            Kind::Position(position) => self.function.leaf(Op::Position(*position), USIZE),
            Kind::Negate(operand) => self.operand(operand).map(|it| self.negate(it))?,
            Kind::Not(operand) => {
                self.operand(operand).map(|it| self.build().like(Op::Not, &[it]))?
            }
            Kind::Binary(operator @ (Operator::And | Operator::Or), left, right) => {
                self.short_circuit(*operator == Operator::And, left, right)?
            }
            Kind::Binary(operator @ (Operator::Equal | Operator::NotEqual), left, right)
                if left.ty.has_struct() =>
            {
                let sides = [self.expect(left, &left.ty)?, self.expect(right, &left.ty)?];
                self.equality(*operator, sides)
            }
            Kind::Binary(operator, left, right) => {
                let operands = [self.operand(left)?, self.operand(right)?];
                self.binary(*operator, operands)
            }
            Kind::Cast(operand) => {
                let operand = self.operand(operand)?;
                self.build().cast(operand, ty.innermost())
            }
            Kind::Method(name, operands, site) => {
                let mut values = Vec::new();
                for operand in operands {
                    values.extend(self.expect(operand, &operand.ty)?);
                }
                return Ok(match operands[0].ty {
                    Type::Struct(_) => self.option_method(name, &values, ty, *site),
                    _ => [self.method(name, values, ty.innermost(), *site)].into(),
                });
            }
            Kind::Call(callee, arguments, site) => return self.call(callee(), arguments, *site),
            Kind::Struct(fields, base) => return self.fields(ty, fields, base.as_deref()),
            Kind::Map(source, variable, body) => return self.map(ty, source, *variable, body),
            Kind::Array(elements) => {
                let (element, _) = ty.as_array().expect("it is an array");
                let all = elements
                    .iter()
                    .map(|it| self.expect(it, element))
                    .collect::<Lowered<Vec<_>>>()?;
                let leaves = ty.leaves().into_iter().enumerate().map(|(leaf, (_, ty))| {
                    self.build().node(Op::Array, ty, &Vec::from_iter(all.iter().map(|it| it[leaf])))
                });
                return Ok(leaves.collect());
            }
            Kind::Repeat(_) => {
                let array = self.filled("array", Space::Private, expr)?;
                return Ok(self.load(&array));
            }
            Kind::Atomic(combine, place, operands) => {
                return self.atomic(*combine, place, operands);
            }
            Kind::Sequence(all) => {
                let last = all.iter().try_fold(Values::new(), |_, expr| self.value(expr))?;
                return Ok(if *ty == Type::Unit { Values::new() } else { last });
            }
            Kind::If(condition, then, otherwise) => {
                return self.branch(ty, condition, then, otherwise.as_deref());
            }
            Kind::While(condition, body) => return self.while_loop(ty, condition.as_deref(), body),
            Kind::Labelled(body) => return self.labelled(ty, body),
            Kind::Reduce(combine, body) => self.reduce(*combine, ty, body)?,
            Kind::Warp(collective, lane, body) => {
                self.across_warps(*collective, lane.as_deref(), ty, body)?
            }
            _ => return self.statement(expr).map(|()| Values::new()),
        };
        Ok([number].into())
    }

    fn statement(&mut self, expr: &Expr) -> Lowered<()> {
        match &expr.kind {
            Kind::Let(id, value) => self.declare(*id, value.as_deref()),
            Kind::Assign(place, None, value) => {
                let values = self.value(value)?;
                self.write(place, |_, _| Ok(values))
            }
            &Kind::Assign(ref place, Some(operator), ref value) => {
                let value = self.operand(value)?;
                self.write(place, |it, place| {
                    let old = it.load(place)[0];
                    Ok([it.binary(operator, [old, value])].into())
                })
            }
            Kind::Update(place, helper, value) => {
                let values = self.expect(value, &value.ty)?;
                self.write(place, |it, place| it.update(helper(), place, values))
            }
            Kind::Assert(condition, site) => {
                self.operand(condition).map(|it| self.check(it, *site))
            }
            Kind::Print(pieces, arguments) => {
                let operands = self.operands(arguments)?;
                let print = |it: &mut Self| {
                    it.build().effect(Op::Print(pieces), &operands);
                    Ok(Values::new())
                };
                self.once_a_block(print).map(drop)
            }
            Kind::For(range, body) => self.for_loop(range, body),
            Kind::Break(outward, value) => {
                self.leave(self.target(*outward).0.clone(), value.as_deref())
            }
            Kind::Continue(outward) => self.jump(self.target(*outward).1),
            Kind::Return(value) => self.leave(self.frame.exit.clone(), value.as_deref()),
            Kind::Threads(body) => self.each_thread(Vec::new(), body),
            _ => unreachable!("the other expressions have values"),
        }
    }

    /// An expression can lack the value that it needs only after an endless loop, which a failure has ended.
    pub(super) fn expect(&mut self, expr: &Expr, ty: &Type) -> Lowered<Values> {
        let start = self.statements.len();
        match self.value(expr)? {
            values if values.len() == ty.leaves().len() => Ok(values),
            _ if has_loop(&self.statements[start..]) => self.jump(self.frame.exit.label),
            _ => Err(Stop::Refused("a kernel cannot compute with `()`".into())),
        }
    }

    /// Lowers a number.
    pub(super) fn operand(&mut self, expr: &Expr) -> Lowered<Id> {
        Ok(self.expect(expr, &USIZE)?[0])
    }

    pub(super) fn operands(&mut self, all: &[Expr]) -> Lowered<Vec<Id>> {
        all.iter().map(|expr| self.operand(expr)).collect()
    }

    fn fields(
        &mut self,
        ty: &Type,
        fields: &[(&'static str, Expr)],
        base: Option<&Expr>,
    ) -> Lowered<Values> {
        let mut leaves = vec![None; ty.leaves().len()];
        for (name, field) in fields {
            let (before, ty) = ty.field(name);
            let own = leaves.iter_mut().skip(before.leaves().len());
            own.zip(self.expect(field, ty)?).for_each(|(leaf, value)| *leaf = Some(value));
        }
        let base = base.map(|base| self.expect(base, ty)).transpose()?.unwrap_or_default();
        Ok(leaves
            .iter()
            .enumerate()
            .map(|(number, it)| it.unwrap_or_else(|| base[number]))
            .collect())
    }

    /// An array becomes a table, unless it has an infinity or a NaN, which C cannot spell outside a function.
    pub(super) fn constant(
        &mut self,
        ty: &Type,
        bits: &[u64],
        name: Option<&'static str>,
    ) -> Vec<Leaf> {
        let leaves = ty.leaves();
        let mut dealt = vec![Vec::new(); leaves.len()];
        ty.deal(&mut bits.iter().copied(), &mut dealt);
        let leaf = |((_, ty), bits): ((_, Type), Vec<u64>)| {
            let number = ty.innermost();
            let is_finite = |&bits: &u64| match number {
                Primitive::F32 => f32::from_bits(bits as u32).is_finite(),
                Primitive::F64 => f64::from_bits(bits).is_finite(),
                _ => true,
            };
            if ty.as_array().is_some() && bits.iter().all(is_finite) {
                let space = Space::Constant(bits.into());
                return Leaf::Variable(self.common_variable(
                    name.unwrap_or("table"),
                    &ty,
                    space,
                    0,
                ));
            }
            let numbers =
                bits.into_iter().map(|it| self.function.leaf(Op::Constant(it), number.into()));
            let numbers = Vec::from_iter(numbers);
            Leaf::Value(self.gather(&ty, &numbers))
        };
        leaves.into_iter().zip(dealt).map(leaf).collect()
    }

    fn declare(&mut self, id: usize, value: Option<&Expr>) -> Lowered<()> {
        let variable = &self.frame.syntax.variables[id];
        let space =
            if variable.storage == Storage::Shared { Space::Shared } else { Space::Private };
        match value {
            Some(value) if variable.slice_levels() > 0 => {
                self.frame.bindings[id] = Some(self.slice(value)?)
            }
            Some(value) if space == Space::Shared || matches!(value.kind, Kind::Repeat(_)) => {
                self.frame.bindings[id] = Some(self.filled(variable.name, space, value)?);
            }
            _ => {
                let values = value.map(|value| self.value(value)).transpose()?;
                self.bind(id, &values.unwrap_or_default());
            }
        }
        Ok(())
    }
}
