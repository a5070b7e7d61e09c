//! Writes the expressions that give a value's `Trend` on the host, and the guesses that go with them.
//!
//! The host drops checks on the strength of these. So a trend may count on a guess only if the same
//! expression makes that guess, and anything that is not listed here is unknown.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;

use super::{Host, operate, support};
use crate::kernel::ast::{
    Block, Expr, Kind, MethodCall, Operation, Own, Place, Root, Scaling, Storage, VariableId,
    numbered,
};
use crate::kernel::tree::optional;
use crate::tokens::{code, hygienic};

/// `None` is unknown whatever the types and the arguments are.
type Trend = Option<TokenStream>;

/// These methods choose, and the host's `Guess` has them.
const GUESSED: [&str; 5] = ["min", "max", "clamp", "saturating_sub", "rem_euclid"];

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
        let values = (0..count).filter(|&id| self.body.variables[id].storage == Storage::Value);
        let trends = values.map(|id| {
            let (size, slot, position) = (named("SIZE"), self.body.variables[id].slot, id as u32);
            let trend = if self.is_kernel {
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
            Kind::Len(Place { root: Root::Variable(_), indices, .. }) if indices.is_empty() => {
                named("SIZE")
            }
            Kind::Extent(..) => named("SIZE"),
            Kind::Position(position) => match position.own? {
                Own::Index | Own::X => code!(__mode.along()),
                Own::Y | Own::Z => named("ACROSS"),
            },
            Kind::Read(place) => {
                let whole = match &place.root {
                    &Root::Variable(id) if self.known.borrow().contains(&id) => {
                        local(id).into_token_stream()
                    }
                    Root::Temporary(array) => self.trend(array)?,
                    _ => return None,
                };
                let indices = self.fixed(place.indices.iter().map(|it| &it.value))?;
                if place.indices.is_empty() { whole } else { code!(#whole.plus(#indices)) }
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
                match scaling {
                    Scaling::Times(factor) => code!(#operand.times(#factor)),
                    Scaling::Half => code!(#operand.halved()),
                    Scaling::Parity => code!(#operand.parity()),
                }
            }
            Kind::Binary(operation, left, right) => {
                let (left, right) = (self.trend(left)?, self.trend(right)?);
                match (operation.operator.variant, operation.operator.host) {
                    (_, Some(("Comparable", _))) => code!(#left.plus(#right).settled()),
                    ("Add", _) => code!(#left.plus(#right)),
                    ("Subtract", _) => code!(#left.plus(#right.fixed())),
                    ("Remainder", _) => code!(#left.modulo(#right)),
                    ("Multiply", _) => code!(#left.fixed().plus(#right.fixed())),
                    _ => code!(#left.mixed().plus(#right.mixed())),
                }
            }
            Kind::Method(call) => {
                let [left, right] = self.operand_trends(call)?;
                let (left, right) = (left?, right?);
                match &*call.name.to_string() {
                    "wrapping_add" | "min" | "max" => code!(#left.plus(#right)),
                    "wrapping_sub" | "saturating_sub" | "clamp" => {
                        code!(#left.plus(#right.fixed()))
                    }
                    "rem_euclid" => code!(#left.modulo(#right)),
                    _ => return None,
                }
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

    fn tail_trend(&self, block: &Block) -> Trend {
        self.trend(block.tail.as_ref().filter(|_| block.statements.is_empty())?)
    }

    /// Gives the trend of the receiver, and that of the other arguments together.
    fn operand_trends(&self, call: &MethodCall) -> Option<[Trend; 2]> {
        match &call.arguments[..] {
            [left, right] => Some([self.trend(left), self.trend(right)]),
            [value, bounds @ ..] if !bounds.is_empty() => {
                Some([self.trend(value), self.fixed(bounds)])
            }
            _ => None,
        }
    }

    pub(super) fn method_guess(&self, call: &MethodCall) -> Option<TokenStream> {
        GUESSED.iter().find(|it| call.name == it)?;
        guess(self.operand_trends(call)?, None)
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
            _ if Scaling::halves(operation, operands) => {
                operate(operation, span, &self.unwrapped(operands[0], left), &right)
            }
            None => operate(operation, span, &left, &self.under(operands[0], &right, span)),
            Some(("Comparable", method) | (_, method @ "remainder"))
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

    /// The mode that tells a helper the trends of its `arguments`.
    pub(super) fn helper_mode(&self, arguments: &[Expr]) -> TokenStream {
        let trends = arguments.iter().rev().map(|it| or_unknown(self.trend(it)));
        code!(__mode.call() #(.with(#trends))*)
    }
}
