//! The blocks as they were written. Parsing is lenient, so that `valid` can name the mistake.

use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Abi, Attribute, Result, Safety, Signature, Token, Visibility, braced, token};

pub struct Block {
    pub attributes: Vec<Attribute>,
    pub unsafety: Option<Token![unsafe]>,
    pub abi: Abi,
    pub declarations: Vec<Declaration>,
}

pub struct Declaration {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub is_safe: bool,
    pub signature: Signature,
    pub body: Option<token::Brace>,
}

pub fn parse(input: TokenStream) -> Result<Vec<Block>> {
    parse_to_end.parse2(input)
}

fn parse_to_end<T: Parse>(input: ParseStream<'_>) -> Result<Vec<T>> {
    std::iter::from_fn(|| (!input.is_empty()).then(|| input.parse())).collect()
}

impl Parse for Block {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let unsafety = input.parse()?;
        if !input.peek(Token![extern]) {
            return Err(input.error("kernels are declared inside `unsafe extern { ... }`"));
        }
        let abi = input.parse()?;
        let content;
        braced!(content in input);
        Ok(Self { attributes, unsafety, abi, declarations: parse_to_end(&content)? })
    }
}

impl Parse for Declaration {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        let safety = input.call(Safety::parse_safe_or_unsafe)?;
        let signature: Signature = input.parse()?;
        if let (Safety::Safe(_), Safety::Unsafe(token)) = (&safety, &signature.safety) {
            return Err(syn::Error::new(token.span, "a kernel is either `safe` or `unsafe`"));
        }
        let body = if input.peek(token::Brace) {
            let content;
            let braces = braced!(content in input);
            content.parse::<TokenStream>()?;
            Some(braces)
        } else if input.parse::<Option<Token![;]>>()?.is_some() {
            None
        } else {
            return Err(syn::Error::new(
                signature.paren_token.span.close(),
                "expected `;` after this declaration",
            ));
        };
        Ok(Self {
            attributes,
            visibility,
            is_safe: matches!(safety, Safety::Safe(_)),
            signature,
            body,
        })
    }
}

/// The names that input which does not parse was meant to declare.
pub fn function_names(input: TokenStream) -> Vec<Ident> {
    let mut names = Vec::new();
    let mut follows_fn = false;
    for tree in input {
        match &tree {
            TokenTree::Ident(name) if follows_fn => names.push(name.clone()),
            TokenTree::Group(group) => names.extend(function_names(group.stream())),
            _ => {}
        }
        follows_fn = matches!(&tree, TokenTree::Ident(word) if word == "fn");
    }
    names
}
