//! Writes the expressions that give a value's `Trend` on the host, and the guesses that go with them.
//!
//! The host drops checks on the strength of these. So a trend may count on a guess only if the same
//! expression makes that guess, and anything that is not listed here is unknown.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;

use super::{Host, operate, support};
use crate::kernel::ast::{
    Block, Call, Expr, Kind, Operation, Own, Owner, Place, Root, Scaling, Slot, Statement, Storage,
    VariableId, numbered,
};
use crate::kernel::tree::optional;
use crate::tokens::{code, hygienic};

/// `None` is unknown whatever the types and the arguments are.
type Trend = Option<TokenStream>;

/// How a built-in method's trend follows from its receiver's and its other arguments'.
#[derive(Clone, Copy)]
enum Rule {
    Plus,
    Modulo,
    PlusFixed,
    Fixed,
}

/// An index is followed through the methods that have a rule.
fn rule_of(call: &Call) -> Option<Rule> {
    Some(match &*call.name.to_string() {
        _ if matches!(call.owner, Owner::Module(_)) => return None,
        "wrapping_add" | "min" | "max" => Rule::Plus,
        "rem_euclid" => Rule::Modulo,
        "wrapping_sub" | "saturating_sub" | "clamp" => Rule::PlusFixed,
        "neg" | "not" | "div_ceil" => Rule::Fixed,
        _ => return None,
    })
}

fn named(name: &str) -> TokenStream {
    let (trend, name) = (support("Trend", Span::call_site()), Ident::new(name, Span::mixed_site()));
    code!(#trend::#name)
}

pub(super) fn or_unknown(trend: Trend) -> TokenStream {
    trend.unwrap_or_else(|| named("UNKNOWN"))
}

fn local(id: VariableId) -> Ident {
    numbered("trend", id, Span::call_site())
}

fn if_built_in(callee: Option<Slot>, trend: TokenStream) -> TokenStream {
    let callee = callee.iter();
    code!(#trend #(.if_built_in(#callee))*)
}

fn guess([left, right]: [Trend; 2], likely: Option<bool>) -> Option<TokenStream> {
    let (left, right, likely) = (left?, right?, optional(likely.map(|it| code!(#it))));
    Some(code!(__mode.guess(#left, #right, #likely)))
}

impl Host<'_> {
    /// Gives a variable that never changes a local with its trend.
    pub(super) fn declare_trend(&self, id: VariableId, trend: Trend) -> Option<TokenStream> {
        let variable = &self.body.variables[id];
        let trend = trend.filter(|_| variable.binding.mutability.is_none() && self.has_trends)?;
        self.known.borrow_mut().push(id);
        let name = local(id);
        Some(code!(let #name = #trend;))
    }

    pub(super) fn parameter_trends(&self, count: usize) -> TokenStream {
        // A slice has the trend of its length.
        let values = (0..count).filter(|&id| self.body.variables[id].storage != Storage::Lent);
        let trends = values.map(|id| {
            let (size, slot, position) = (named("SIZE"), self.body.variables[id].slot, id as u32);
            let trend = if self.is_kernel && self.body.variables[id].storage != Storage::Value {
                size
            } else if self.is_kernel {
                code!(#size.typed(#slot))
            } else {
                code!(__mode.argument(#position))
            };
            self.declare_trend(id, Some(trend))
        });
        code!(#(#trends)*)
    }

    pub(super) fn trend(&self, expr: &Expr) -> Trend {
        let constant = self.has_trends.then(|| named("CONSTANT"))?;
        Some(match &expr.kind {
            Kind::Literal(slot, _) => code!(#constant.typed(#slot)),
            &Kind::Constant(index, _) => {
                let (of, value) = (named("of_constant"), numbered("constant", index, expr.span));
                code!(#of(#value()))
            }
            Kind::Len(place) => self.length_trend(place)?,
            Kind::Slice(slice) => {
                let ends = slice.cuts.iter().flat_map(|it| [&it.start].into_iter().chain(&it.end));
                let (whole, ends) = (self.length_trend(&slice.place)?, self.fixed(ends)?);
                code!(#whole.plus(#ends))
            }
            Kind::Struct(_, _, fields, base) => {
                self.fixed(fields.iter().map(|it| &it.1).chain(base.as_deref()))?
            }
            Kind::Extent(..) => named("SIZE"),
            Kind::Position(position) => match position.own? {
                Own::Index | Own::X => code!(__mode.along()),
                Own::Y | Own::Z => named("ACROSS"),
            },
            Kind::Read(place) => {
                let whole = match &place.root {
                    &Root::Variable(id) if self.body.variables[id].storage == Storage::Value => {
                        self.known(id)?
                    }
                    Root::Temporary(array) => self.trend(array)?,
                    _ => return None,
                };
                let indices = self.fixed(place.indices.iter().map(|it| &it.value))?;
                let (indices, slot) =
                    ((!place.indices.is_empty()).then_some(indices).into_iter(), place.slot.iter());
                code!(#whole #(.plus(#indices))* #(.typed(#slot))*)
            }
            Kind::Array(_, items) => self.fixed(items)?,
            Kind::Negate(operand) | Kind::Not(operand) => self.fixed([&**operand])?,
            Kind::Cast(slot, operand, _) => {
                let operand = self.trend(operand)?;
                code!(#operand.typed(#slot))
            }
            Kind::Binary(operation, left, right)
                if let Some((scaling, operand)) = Scaling::of(operation, [left, right]) =>
            {
                let operand = self.trend(operand)?;
                if_built_in(
                    operation.callee,
                    match scaling {
                        Scaling::Times(factor) => code!(#operand.times(#factor)),
                        Scaling::Half => code!(#operand.halved()),
                        Scaling::Parity => code!(#operand.parity()),
                    },
                )
            }
            Kind::Binary(operation, left, right) => {
                let (left, right) = (self.trend(left)?, self.trend(right)?);
                if_built_in(
                    operation.callee,
                    match (operation.operator.variant, operation.operator.host) {
                        (_, Some(("Comparable" | "Equatable", _))) => {
                            code!(#left.plus(#right).settled())
                        }
                        ("Add", _) => code!(#left.plus(#right)),
                        ("Subtract", _) => code!(#left.plus(#right.fixed())),
                        ("Remainder", _) => code!(#left.modulo(#right)),
                        ("Multiply", _) => code!(#left.fixed().plus(#right.fixed())),
                        _ => code!(#left.mixed().plus(#right.mixed())),
                    },
                )
            }
            Kind::Call(call) if let Some(rule) = rule_of(call) => {
                if_built_in(Some(call.callee), self.method_trend(rule, call)?)
            }
            Kind::Call(call) => {
                let arguments = call.arguments.iter().rev().map(|it| self.trend(it));
                let (arguments, Call { callee, slot, .. }) =
                    (arguments.collect::<Option<Vec<_>>>()?, &**call);
                code!(__mode.call() #(.with(#arguments))* .result(#callee).typed(#slot))
            }
            Kind::Block(block) => self.tail_trend(block)?,
            Kind::If(condition, then, Some(otherwise)) => {
                let (condition, then) = (self.trend(condition)?, self.tail_trend(then)?);
                let otherwise = self.trend(otherwise)?;
                code!(#then.either(#otherwise).plus(#condition.settled()))
            }
            _ => return None,
        })
    }

    /// The trend of anything that is made of these, if none of them moves.
    pub(super) fn fixed<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Trend {
        exprs.into_iter().try_fold(named("CONSTANT"), |all, expr| {
            let trend = self.trend(expr)?;
            Some(code!(#all.plus(#trend.fixed())))
        })
    }

    /// The block's own locals are out of scope, so their trends are declared again.
    pub(super) fn tail_trend(&self, block: &Block) -> Trend {
        let tail = block.tail.as_ref()?;
        let locals = Vec::from_iter(block.statements.iter().filter_map(|it| match it {
            Statement::Let(id, Some(value)) => self.declare_trend(*id, self.trend(value)),
            _ => None,
        }));
        let tail = self.trend(tail)?;
        Some(if locals.is_empty() { tail } else { code!(({ #(#locals)* #tail })) })
    }

    fn known(&self, id: VariableId) -> Trend {
        self.known.borrow().contains(&id).then(|| local(id).into_token_stream())
    }

    /// Gives the trend of the length of a slice, a row or an array.
    pub(super) fn length_trend(&self, place: &Place) -> Trend {
        let Root::Variable(id) = place.root else { return Some(named("CONSTANT")) };
        let variable = &self.body.variables[id];
        match (variable.storage.slice_levels().max(variable.axes), place.indices.len()) {
            (levels, indices) if indices >= levels => Some(named("CONSTANT")),
            (_, 0) => self.known(id),
            _ => (variable.axes > 0).then(|| named("SIZE")),
        }
    }

    /// What is built in makes the guesses that these count on.
    fn method_trend(&self, rule: Rule, call: &Call) -> Trend {
        let (receiver, rest) = call.arguments.split_first()?;
        let left = self.trend(receiver)?;
        Some(match (rule, rest) {
            (Rule::Plus, [right]) => {
                let right = self.trend(right)?;
                code!(#left.plus(#right))
            }
            (Rule::Modulo, [right]) => {
                let right = self.trend(right)?;
                code!(#left.modulo(#right))
            }
            (Rule::PlusFixed, _) => {
                let right = self.fixed(rest)?;
                code!(#left.plus(#right))
            }
            (Rule::Fixed, _) => self.fixed(&call.arguments)?,
            _ => return None,
        })
    }

    /// `likely` is what the `&&` or `||` around it suggests of its value.
    pub(super) fn binary(
        &self,
        operation: &Operation,
        operands: [&Expr; 2],
        span: Span,
        likely: Option<bool>,
    ) -> TokenStream {
        let operator = operation.operator;
        let [left, right] = operands.map(|operand| match &operand.kind {
            Kind::Binary(inner, left, right) if operator.host.is_none() => {
                self.binary(inner, [left, right], operand.span, Some(operator.variant == "And"))
            }
            _ => self.expr(operand),
        });
        match operator.host {
            _ if Scaling::halves(operation, operands) => self.operator(
                operation,
                Some(operands),
                [&self.unwrapped(operands[0], left), &right],
                span,
            ),
            _ if operation.callee.is_some() => {
                self.operator(operation, Some(operands), [&left, &right], span)
            }
            None => operate(operation, span, &left, &self.under(operands[0], &right, span)),
            Some(("Comparable" | "Equatable", method) | (_, method @ "remainder"))
                if let Some(guess) = guess(operands.map(|it| self.trend(it)), likely) =>
            {
                let (method, site) = (Ident::new(method, hygienic(span)), operation.site.iter());
                code!(at span => #guess.#method(#left, #right #(, &#site)*)?)
            }
            _ => operate(operation, span, &left, &right),
        }
    }

    pub(super) fn branch(
        &self,
        condition: &Expr,
        then: &Block,
        otherwise: Option<&Expr>,
        span: Span,
    ) -> TokenStream {
        let mut taken = self.expr(condition);
        let arms = [self.tail_trend(then), otherwise.and_then(|it| self.trend(it))];
        if let Some(guess) = guess(arms, None) {
            let guess = self.under(condition, &guess, span);
            taken = code!(at span => (#guess).pick(#taken)?);
        }
        let then = self.under(condition, &self.block(then), then.braces);
        let otherwise =
            otherwise.into_iter().map(|it| self.under(condition, &self.expr(it), it.span));
        code!(at span => if (#taken) #then #(else #otherwise)*)
    }

    /// Makes a block of `code` that runs only as the `condition` decides.
    fn under(&self, condition: &Expr, code: &TokenStream, span: Span) -> TokenStream {
        let trend = or_unknown(self.trend(condition));
        code!(at span => { let __mode = __mode.under(#trend); #code })
    }

    /// A cast or a half keeps the trend of its `operand`, which has this `value`, only while that does not wrap.
    pub(super) fn unwrapped(&self, operand: &Expr, value: TokenStream) -> TokenStream {
        match self.trend(operand) {
            // A literal takes its type from the cast.
            Some(trend) if !matches!(operand.kind, Kind::Literal(..)) => {
                code!(at operand.span => __mode.unwrapped(#trend, #value))
            }
            _ => value,
        }
    }
}
