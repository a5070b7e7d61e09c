//! The standard headers that a source may include, as under nvcc.

use std::{fs, io};

use tempfile::TempDir;

const OWN: &str = include_str!("standard_headers.h");
/// libcu++ spells some of the same macros otherwise, and a warning for each would bury the errors in a log.
const OPENING: &str = "#pragma once\n#pragma nv_diag_suppress 47\n";

/// Gives each header's name and text.
pub(super) fn all() -> impl Iterator<Item = (&'static str, String)> {
    OWN.split("\n//// ").skip(1).flat_map(|section| {
        let (names, text) = section.split_once('\n').expect("a header's names end with their line");
        let first = names.split_whitespace().next().unwrap_or_default();
        names.split_whitespace().map(move |name| match name == first {
            true => (name, format!("{OPENING}{text}\n")),
            false => (name, format!("#include <{first}>\n")),
        })
    })
}

/// They have to be files. NVRTC would prefer headers in memory to those of the same names that the user and libcu++ have.
pub(super) fn write() -> io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("kernweave-headers").tempdir()?;
    fs::create_dir(folder.path().join("sys"))?;
    all().try_for_each(|(name, text)| fs::write(folder.path().join(name), text))?;
    Ok(folder)
}

/// This changes when the headers do.
pub(super) fn identity() -> u64 {
    xxhash_rust::xxh3::xxh3_64(OWN.as_bytes())
}
