//! An expression as a person would write it. `stringify!` gives `launch.threads() [0]`.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

const KEYWORDS: [&str; 8] = ["as", "else", "if", "in", "let", "match", "move", "mut"];

pub fn readable(tokens: TokenStream) -> String {
    let mut printer = Printer::default();
    let mut operator = String::new();
    for tree in tokens {
        match tree {
            TokenTree::Punct(punct) => {
                operator.push(punct.as_char());
                if punct.spacing() == Spacing::Alone {
                    printer.operator(&std::mem::take(&mut operator));
                }
            }
            TokenTree::Ident(word) if KEYWORDS.iter().any(|keyword| word == keyword) => {
                printer.keyword(&word.to_string());
            }
            TokenTree::Group(group) => {
                let inner = readable(group.stream());
                printer.operand(&match group.delimiter() {
                    Delimiter::Parenthesis => format!("({inner})"),
                    Delimiter::Bracket => format!("[{inner}]"),
                    Delimiter::Brace => format!(" {{ {inner} }}"),
                    Delimiter::None => inner,
                });
            }
            word => printer.operand(&word.to_string()),
        }
    }
    printer.text.trim().to_owned()
}

#[derive(Default)]
struct Printer {
    text: String,
    /// Tells a binary operator from a unary one.
    follows_operand: bool,
    open_generics: usize,
    in_closure_parameters: bool,
}

impl Printer {
    fn operand(&mut self, text: &str) {
        self.text.push_str(if self.text.ends_with(' ') { text.trim_start() } else { text });
        self.follows_operand = true;
    }

    fn keyword(&mut self, word: &str) {
        let before = if self.follows_operand { " " } else { "" };
        self.text.extend([before, word, " "]);
        self.follows_operand = false;
    }

    fn operator(&mut self, operator: &str) {
        let (before, after, ends_operand) = match operator {
            "." | "::" | ".." | "..=" | "!" => ("", "", false),
            "?" => ("", "", true),
            "," | ";" | ":" => ("", " ", false),
            "<" if !self.follows_operand || self.open_generics > 0 => {
                self.open_generics += 1;
                ("", "", false)
            }
            ">" if self.open_generics > 0 => {
                self.open_generics -= 1;
                ("", "", true)
            }
            "|" if !self.follows_operand || self.in_closure_parameters => {
                self.in_closure_parameters = !self.in_closure_parameters;
                ("", if self.in_closure_parameters { "" } else { " " }, false)
            }
            "||" if !self.follows_operand => ("", " ", false),
            _ if self.follows_operand => (" ", " ", false),
            _ => ("", "", false),
        };
        self.text.extend([before, operator, after]);
        self.follows_operand = ends_operand;
    }
}

#[cfg(test)]
mod tests {
    use quote::ToTokens;

    #[test]
    fn conditions_read_as_rustfmt_writes_them() {
        for written in [
            "launch.threads()[0] <= out.len()",
            "launch.shared_bytes() >= size_of::<Pair<f32>>() * (n as usize + 1)",
            "bias.is_none_or(|bias| bias.len() == x.len()) && !x.is_empty()",
            "(1..=8).contains(&k) || -a * *b < 0.5",
            "matches!(launch.block(), [_, 1, 1]) | (n > u32::MAX >> 1)",
            "if wide { n >= 2 } else { n != 0 }",
        ] {
            let parsed: syn::Expr = syn::parse_str(written).unwrap();
            assert_eq!(super::readable(parsed.into_token_stream()), written);
        }
    }
}
