//! Prints on the host, with Rust's own formatting.

use proc_macro2::{Span, TokenStream};

use super::{Host, support};
use crate::kernel::ast::{Piece, Print};
use crate::tokens::code;

impl Host<'_> {
    pub(super) fn print(
        &self,
        Print { is_error, pieces, arguments }: &Print,
        span: Span,
    ) -> TokenStream {
        let format = String::from_iter(pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.replace('{', "{{").replace('}', "}}"),
            Piece::Value { argument, precision, is_debug } => {
                let precision = precision.map_or(String::new(), |it| format!(".{it}"));
                format!("{{{argument}:{precision}{}}}", if *is_debug { "?" } else { "" })
            }
        }));
        let arguments = arguments.iter().map(|it| {
            let (showable, value) = (support("Showable", it.span), self.expr(it));
            code!(at it.span => #showable::shown(#value))
        });
        let print = support("print", span);
        code!(at span => #print(__mode, #is_error, ::core::format_args!(#format #(, #arguments)*)))
    }
}
