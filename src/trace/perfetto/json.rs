//! JSON that Perfetto can read.

use std::io::{self, Write};
use std::mem::take;

use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};

pub(super) fn write_json(value: &impl Serialize, out: impl Write) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, LastBackslash::default()))?)
}

/// Writes a backslash that ends a string by its number. Perfetto 52 would take the quote after
/// `\\` for an escaped one, and refuse the file.
#[derive(Default)]
struct LastBackslash {
    is_held: bool,
}

impl LastBackslash {
    fn release<W: ?Sized + Write>(&mut self, out: &mut W, spelling: &[u8]) -> io::Result<()> {
        if take(&mut self.is_held) { out.write_all(spelling) } else { Ok(()) }
    }
}

impl Formatter for LastBackslash {
    fn write_char_escape<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        self.release(out, br"\\")?;
        self.is_held = matches!(escape, CharEscape::ReverseSolidus);
        if self.is_held { Ok(()) } else { CompactFormatter.write_char_escape(out, escape) }
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        self.release(out, br"\\")?;
        out.write_all(text.as_bytes())
    }

    fn end_string<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.release(out, br"\u005c")?;
        out.write_all(b"\"")
    }
}
