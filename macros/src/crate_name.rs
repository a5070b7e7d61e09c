//! Makes an expansion name kernweave as the user's `Cargo.toml` does.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Group, Ident, Spacing, TokenStream, TokenTree};

const PACKAGE: &str = "kernweave";

pub fn as_renamed(expansion: TokenStream) -> TokenStream {
    // Without a manifest, as under another build system, the usual name is the best guess.
    match crate_name(PACKAGE) {
        Ok(FoundCrate::Name(name)) if name != PACKAGE => rename(expansion, &name),
        _ => expansion,
    }
}

/// Renames the crate in each path that begins with `::kernweave::`.
fn rename(tokens: TokenStream, name: &str) -> TokenStream {
    let mut trees = Vec::from_iter(tokens);
    let is_separator = |trees: &[TokenTree]| {
        matches!(trees, [TokenTree::Punct(first), TokenTree::Punct(second), ..]
            if (first.as_char(), first.spacing(), second.as_char()) == (':', Spacing::Joint, ':'))
    };
    for index in 0..trees.len() {
        trees[index] = match &trees[index] {
            TokenTree::Group(group) => {
                let mut rebuilt = Group::new(group.delimiter(), rename(group.stream(), name));
                rebuilt.set_span(group.span());
                rebuilt.into()
            }
            TokenTree::Ident(ident)
                if ident == PACKAGE
                    && index >= 2
                    && is_separator(&trees[index - 2..])
                    && is_separator(&trees[index + 1..])
                    && !ends_in_a_segment(&trees[..index - 2]) =>
            {
                Ident::new_raw(name, ident.span()).into()
            }
            _ => continue,
        };
    }
    trees.into_iter().collect()
}

/// As `crate` is before the user's own module `kernweave`.
fn ends_in_a_segment(trees: &[TokenTree]) -> bool {
    match trees {
        [.., TokenTree::Punct(tick), _] if tick.as_char() == '\'' => false,
        [.., last @ TokenTree::Ident(_)] => syn::parse2::<syn::Path>(last.clone().into()).is_ok(),
        _ => false,
    }
}
