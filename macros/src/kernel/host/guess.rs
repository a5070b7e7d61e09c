//! Sends the operators that may compare a position with its bound through the host's `Guess`.

use proc_macro2::{Ident, Span, TokenStream};

use super::{Host, operate};
use crate::kernel::ast::{Expr, Kind, MethodCall, Operation};
use crate::kernel::tree::optional;
use crate::kernel::trend::{MAX_ARGUMENTS, Trend};
use crate::tokens::{code, hygienic};

const METHODS: [&str; 5] = ["min", "max", "clamp", "saturating_sub", "rem_euclid"];

impl Host<'_> {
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
            Some(("Comparable", method) | (_, method @ "remainder"))
                if let Some(guess) = self.guess(operands, likely) =>
            {
                let (method, site) = (Ident::new(method, hygienic(span)), operation.site.iter());
                code!(at span => #guess.#method(#left, #right #(, &#site)*)?)
            }
            _ => operate(operation, span, &left, &right),
        }
    }

    pub(super) fn method_guess(&self, call: &MethodCall) -> Option<TokenStream> {
        let [first, .., last] = &call.arguments[..] else { return None };
        self.guess([first, last], None).filter(|_| METHODS.iter().any(|it| call.name == it))
    }

    /// The mode that tells a helper the trends of its `arguments`.
    pub(super) fn helper_mode(&self, arguments: &[Expr]) -> TokenStream {
        let trends = arguments.iter().take(MAX_ARGUMENTS).rev().map(|it| self.trend(it));
        code!(__mode.call() #(.with(#trends))*)
    }

    fn guess(&self, operands: [&Expr; 2], likely: Option<bool>) -> Option<TokenStream> {
        let [left, right] = operands.map(|operand| self.trend(operand));
        let likely = optional(likely.map(|it| code!(#it)));
        left.and(right).may_be_position().then(|| code!(__mode.guess(#left, #right, #likely)))
    }

    fn trend(&self, expr: &Expr) -> Trend {
        Trend::of(expr, &self.body.variables)
    }
}
