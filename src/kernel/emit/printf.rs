//! Spells a print as one call of `printf`, so that the lines of different threads stay apart.

use super::code::Code;
use super::program::Program;
use crate::__kernel::ir::{Piece, Primitive};

impl Program {
    pub(super) fn printf(&mut self, pieces: &[Piece], operands: &[(Code, Primitive)]) -> Code {
        let (mut format, mut arguments) = (String::new(), Vec::new());
        for piece in pieces {
            match *piece {
                Piece::Text(text) => format += &text.replace('%', "%%"),
                Piece::Value(operand, precision) => {
                    let (conversion, argument) = self.conversion(&operands[operand], precision);
                    format += &conversion;
                    arguments.push(argument);
                }
            }
        }
        arguments.insert(0, string_literal(&format));
        Code::call("printf", &arguments)
    }

    /// Gives a value's place in the format, and an argument of just the type that this asks for.
    fn conversion(
        &mut self,
        (value, ty): &(Code, Primitive),
        precision: Option<usize>,
    ) -> (String, Code) {
        match ty {
            Primitive::Bool => {
                // In Rust a precision cuts the word short, and does nothing to an integer.
                let cut = |word: &str| {
                    string_literal(&word[..word.len().min(precision.unwrap_or(usize::MAX))])
                };
                ("%s".into(), value.choose(&cut("true"), &cut("false")))
            }
            Primitive::F16 | Primitive::Bf16 => {
                let wide = self.method("to_f32", *ty, std::slice::from_ref(value));
                self.conversion(&(wide, Primitive::F32), precision)
            }
            Primitive::F32 | Primitive::F64 => {
                // So many digits tell any two values apart.
                let digits = if *ty == Primitive::F32 { 9 } else { 17 };
                (precision.map_or(format!("%.{digits}g"), |it| format!("%.{it}f")), value.clone())
            }
            _ => {
                let long = if ty.bits() == 64 { self.dialect.long.1 } else { "" };
                let (letter, wide) = match (ty.is_signed(), ty.bits()) {
                    (true, 64) => ('d', Primitive::I64),
                    (true, _) => ('d', Primitive::I32),
                    (false, _) => ('u', ty.wrapping()),
                };
                (format!("%{long}{letter}"), value.cast(wide.name()))
            }
        }
    }
}

/// No byte of the text can end the literal, or be taken for a trigraph, a directive or a comment.
fn string_literal(text: &str) -> Code {
    let spell = |byte: u8| match byte {
        b'\n' => "\\n".into(),
        b' '..=b'~' if !br#""\?#/"#.contains(&byte) => char::from(byte).to_string(),
        // An octal escape ends after three digits, whatever follows it.
        _ => format!("\\{byte:03o}"),
    };
    Code::atom(format!("\"{}\"", String::from_iter(text.bytes().map(spell))))
}
