//! Pictures of a square field, as text and as PNG. Both are scaled to the field's largest magnitude.

use std::io::{self, Write};

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};

/// A character is about twice as high as it is wide.
const COLUMNS: usize = 64;
const ROWS: usize = COLUMNS / 2;
/// These run from the deepest trough to the highest crest, and level water is blank.
const SHADES: &[u8] = b"=~-. +o*#";

/// Returns what maps the field's values to the range from -1 to 1.
fn scale(field: &[f32]) -> impl Fn(f32) -> f32 {
    let largest = field.iter().fold(f32::MIN_POSITIVE, |largest, it| largest.max(it.abs()));
    move |value| value / largest
}

/// Each character shows the cell at its centre.
pub fn text(field: &[f32], size: usize) -> String {
    let (scaled, level) = (scale(field), (SHADES.len() / 2) as f32);
    let cell = |place: usize, places: usize| (2 * place + 1) * size / (2 * places);
    let border = format!("+{}+", "-".repeat(COLUMNS));
    let mut text = format!("{border}\n");
    for row in 0..ROWS {
        let values = (0..COLUMNS).map(|it| field[cell(row, ROWS) * size + cell(it, COLUMNS)]);
        let shades = values.map(|it| SHADES[(level + level * scaled(it)).round() as usize]);
        text.push('|');
        text.extend(shades.map(char::from));
        text.push_str("|\n");
    }
    text + &border
}

/// Troughs are blue, level water is white, and crests are red.
pub fn png(field: &[f32], size: usize) -> io::Result<Vec<u8>> {
    const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
    /// This says that a pixel is one byte, which indexes the palette, and that rows are not interlaced.
    const FORMAT: [u8; 5] = [8, 3, 0, 0, 0];
    const NO_FILTER: u8 = 0;

    let (scaled, side) = (scale(field), (size as u32).to_be_bytes());
    let troughs = (0..127).map(|it| [2 * it, 2 * it, 255]);
    let crests = (0..127).rev().map(|it| [255, 2 * it, 2 * it]);
    let palette = Vec::from_iter(troughs.chain([[255; 3]]).chain(crests).flatten());
    let mut pixels = ZlibEncoder::new(Vec::new(), Compression::fast());
    for row in field.chunks(size) {
        let indices = row.iter().map(|&it| (127.0 + 127.0 * scaled(it)).round() as u8);
        pixels.write_all(&Vec::from_iter([NO_FILTER].into_iter().chain(indices)))?;
    }

    let mut png = SIGNATURE.to_vec();
    append_chunk(&mut png, b"IHDR", &[&side[..], &side, &FORMAT].concat());
    append_chunk(&mut png, b"PLTE", &palette);
    append_chunk(&mut png, b"IDAT", &pixels.finish()?);
    append_chunk(&mut png, b"IEND", &[]);
    Ok(png)
}

fn append_chunk(png: &mut Vec<u8>, kind: &[u8; 4], data: &[u8]) {
    let mut crc = Crc::new();
    png.extend((data.len() as u32).to_be_bytes());
    for part in [kind, data] {
        crc.update(part);
        png.extend(part);
    }
    png.extend(crc.sum().to_be_bytes());
}
