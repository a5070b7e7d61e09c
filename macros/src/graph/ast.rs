//! A function whose statements stay unparsed, so that rustc alone judges them.

use proc_macro2::{Span, TokenStream};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Result, Signature, Visibility, braced, token};

pub struct Function {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub signature: Signature,
    pub braces: token::Brace,
    pub inner_attributes: Vec<Attribute>,
    pub statements: TokenStream,
}

impl Function {
    pub fn parse(item: TokenStream) -> Result<Self> {
        // rustc has parsed the item already, so a failure means that it is of another kind.
        Self::parse_parts.parse2(item).map_err(|_| {
            Error::new(Span::call_site(), "`#[graph]` goes on a function or method that has a body")
        })
    }

    fn parse_parts(input: ParseStream<'_>) -> Result<Self> {
        let body;
        Ok(Self {
            attributes: input.call(Attribute::parse_outer)?,
            visibility: input.parse()?,
            signature: input.parse()?,
            braces: braced!(body in input),
            inner_attributes: body.call(Attribute::parse_inner)?,
            statements: body.parse()?,
        })
    }
}
