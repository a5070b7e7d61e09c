//! `println!` and its like, with the formats that C's `printf` has too.

use proc_macro2::Ident;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{ExprLit, Lit, LitStr, Macro, Result, Token, parse_quote};

use super::{Lowering, bare};
use crate::kernel::ast::{Kind, Piece, Print};
use crate::kernel::signature::refuse;

/// CUDA's `printf` takes no more.
const MAX_VALUES: usize = 32;
/// A device's `printf` has little room for one number.
const MAX_PRECISION: usize = 32;

/// What a format can name.
struct Arguments<'a> {
    format: &'a LitStr,
    /// Those that are written come first, and then the variables that the format captures.
    all: Vec<(Option<Ident>, syn::Expr)>,
    written: usize,
    /// The next `{}` takes this one.
    next: usize,
}

impl Lowering<'_> {
    pub(super) fn print(&mut self, name: &str, call: &Macro) -> Result<Kind> {
        let mut written =
            call.parse_body_with(Punctuated::<syn::Expr, Token![,]>::parse_terminated)?.into_iter();
        let first = written.next().unwrap_or_else(|| parse_quote!(""));
        let syn::Expr::Lit(ExprLit { lit: Lit::Str(format), .. }) = bare(&first) else {
            return refuse(
                first,
                "a kernel's format is text that is written out, as in \"x is {}\"",
            );
        };
        let all = Vec::from_iter(written.map(with_name));
        let mut arguments = Arguments { format, written: all.len(), all, next: 0 };
        let mut pieces = arguments.pieces()?;
        let values = Vec::from_iter(pieces.iter().filter_map(|piece| match *piece {
            Piece::Value { argument, .. } => Some(argument),
            Piece::Text(_) => None,
        }));
        if let Some(unused) = (0..arguments.written).find(|it| !values.contains(it)) {
            return refuse(
                &arguments.all[unused].1,
                "the format has no place for this: add a `{}`",
            );
        } else if values.len() > MAX_VALUES {
            return refuse(
                format,
                format!("a GPU prints at most {MAX_VALUES} values at once: split this"),
            );
        }
        pieces.extend(name.ends_with("ln").then(|| Piece::Text("\n".into())));
        let arguments = self.all(arguments.all.iter().map(|it| &it.1))?;
        Ok(Kind::Print(Print { is_error: name.starts_with('e'), pieces, arguments }))
    }
}

/// Takes `name = value` apart.
fn with_name(argument: syn::Expr) -> (Option<Ident>, syn::Expr) {
    if let syn::Expr::Assign(it) = &argument
        && let syn::Expr::Path(left) = bare(&it.left)
        && let Some(name) = left.path.get_ident()
    {
        return (Some(name.unraw()), (*it.right).clone());
    }
    (None, argument)
}

impl Arguments<'_> {
    fn pieces(&mut self) -> Result<Vec<Piece>> {
        let (text, mut pieces) = (self.format.value(), Vec::new());
        if text.contains('\0') {
            return refuse(self.format, "a NUL would end the text on a GPU: remove it");
        }
        let mut rest = text.as_str();
        while let Some(brace) = rest.find(['{', '}']) {
            let (before, from) = rest.split_at(brace);
            if from.starts_with("{{") || from.starts_with("}}") {
                pieces.push(Piece::Text(rest[..=brace].into()));
                rest = &from[2..];
            } else if let Some((within, after)) =
                from.strip_prefix('{').and_then(|it| it.split_once('}'))
            {
                pieces.extend([Piece::Text(before.into()), self.value(within)?]);
                rest = after;
            } else {
                return refuse(
                    self.format,
                    "a brace has no partner: write `{{` or `}}` to print one",
                );
            }
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(pieces)
    }

    /// Reads what stands `within` a pair of braces.
    fn value(&mut self, within: &str) -> Result<Piece> {
        let (name, style) = within.split_once(':').unwrap_or((within, ""));
        let (digits, is_debug) = style.strip_suffix('?').map_or((style, false), |it| (it, true));
        let precision = digits.strip_prefix('.').and_then(number).filter(|&it| it <= MAX_PRECISION);
        if precision.is_none() && !digits.is_empty() {
            let message = format!(
                "a kernel cannot print `{{{within}}}`: write `{{}}`, `{{:?}}`, or `{{:.3}}` with up to {MAX_PRECISION} digits"
            );
            return refuse(self.format, message);
        }
        match self.position(name) {
            Some(argument) => Ok(Piece::Value { argument, precision, is_debug }),
            None => refuse(
                self.format,
                format!(
                    "`{{{within}}}` has no value: name a variable in it, or pass one after the format"
                ),
            ),
        }
    }

    fn position(&mut self, name: &str) -> Option<usize> {
        if name.is_empty() {
            self.next += 1;
            return (self.next <= self.written).then_some(self.next - 1);
        } else if let Some(position) = number(name) {
            return (position < self.written).then_some(position);
        }
        let mut name = syn::parse_str::<Ident>(name).ok()?;
        self.all.iter().position(|it| it.0.as_ref() == Some(&name)).or_else(|| {
            // As in Rust, the name means what it would where the format was written.
            name.set_span(self.format.span());
            self.all.push((Some(name.clone()), parse_quote!(#name)));
            Some(self.all.len() - 1)
        })
    }
}

/// It takes no sign.
fn number(digits: &str) -> Option<usize> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}
