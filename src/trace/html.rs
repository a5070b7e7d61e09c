//! Inlines the page's style, scripts and data into one file.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::model::Model;
use super::page::scripts::SCRIPTS;

const PAGE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");

/// Only the template is searched for placeholders, never what is put into it.
pub(super) fn write(model: &Model, out: &mut impl Write) -> io::Result<()> {
    for piece in PAGE.split_inclusive("*/") {
        if let Some(before) = piece.strip_suffix("/*STYLE*/") {
            write!(out, "{before}{STYLE}")?;
        } else if let Some(before) = piece.strip_suffix("/*SCRIPT*/") {
            write!(out, "{before}{}", SCRIPTS.join("\n"))?;
        } else if let Some(before) = piece.strip_suffix("/*DATA*/") {
            out.write_all(before.as_bytes())?;
            model.serialize(&mut Serializer::with_formatter(&mut *out, InScript))?;
        } else {
            out.write_all(piece.as_bytes())?;
        }
    }
    Ok(())
}

/// JSON that cannot end the `<script>` that holds it.
struct InScript;

impl Formatter for InScript {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let mut written = 0;
        for (at, found) in text.char_indices() {
            if matches!(found, '<' | '\u{2028}' | '\u{2029}') {
                write!(out, "{}\\u{:04x}", &text[written..at], u32::from(found))?;
                written = at + found.len_utf8();
            }
        }
        out.write_all(&text.as_bytes()[written..])
    }
}
