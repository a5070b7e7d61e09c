//! Pictures of a square field, as text and as PNG. Both are scaled to the field's largest magnitude.

use std::io::Write;

use png::{ColorType, Compression, Encoder, EncodingError};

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
pub fn write_png(field: &[f32], size: usize, to: impl Write) -> Result<(), EncodingError> {
    let troughs = (0..127).map(|it| [2 * it, 2 * it, 255]);
    let crests = (0..127).rev().map(|it| [255, 2 * it, 2 * it]);
    let mut encoder = Encoder::new(to, size as u32, size as u32);
    encoder.set_color(ColorType::Indexed);
    encoder.set_palette(Vec::from_iter(troughs.chain([[255; 3]]).chain(crests).flatten()));
    encoder.set_compression(Compression::Fast);

    let scaled = scale(field);
    let pixels = Vec::from_iter(field.iter().map(|&it| (127.0 + 127.0 * scaled(it)).round() as u8));
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()
}
