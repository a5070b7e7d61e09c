//! Finds the files that a source may include, so that code is compiled again when one of them changes.

use std::collections::BTreeSet;
use std::fs;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3;

/// Reading more would take as long as compiling.
const MAX_BYTES: u64 = 16 << 20;
/// These options name a folder to search, and a file to include first.
const SEARCHING: [&str; 2] = ["--include-path", "-I"];
const FORCING: [&str; 2] = ["--pre-include", "-include"];

/// A hash of the files' names and contents.
pub(crate) type Fingerprint = u128;

/// It covers each place where the compiler may look, but for its own folders. `None` if only a preprocessor could
/// tell the files, as when a macro names one.
pub(crate) fn fingerprint(text: &str, options: &[String]) -> Option<Fingerprint> {
    let folders = Vec::from_iter(values_of(options, SEARCHING).chain([""]).map(PathBuf::from));
    let forced = values_of(options, FORCING);
    let mut pending = Vec::from_iter(
        named_files(text)?.into_iter().chain(forced).map(|name| (PathBuf::new(), name.to_owned())),
    );
    let (mut hasher, mut seen, mut room) = (Xxh3::new(), BTreeSet::new(), MAX_BYTES);
    while let Some((own_folder, name)) = pending.pop() {
        for path in folders.iter().chain([&own_folder]).map(|folder| folder.join(&name)) {
            let Some(file) = path.canonicalize().ok().filter(|it| it.is_file()) else { continue };
            // A file that is reached by a link looks beside that link.
            let folder =
                path.parent().and_then(|it| Path::new(".").join(it).canonicalize().ok())?;
            (&name, &file).hash(&mut hasher);
            if seen.insert((folder.clone(), file.clone())) {
                room = room.checked_sub(file.metadata().ok()?.len())?;
                let bytes = fs::read(&file).ok()?;
                bytes.hash(&mut hasher);
                let text = String::from_utf8_lossy(&bytes);
                pending
                    .extend(named_files(&text)?.iter().map(|&it| (folder.clone(), it.to_owned())));
            }
        }
    }
    Some(hasher.digest128())
}

pub(crate) fn may_include(text: &str, options: &[String]) -> bool {
    named_files(text).is_none_or(|it| !it.is_empty())
        || values_of(options, FORCING).next().is_some()
}

/// An option may hold its value or precede it, and may be several words. All readings are given.
fn values_of<'a>(options: &'a [String], flags: [&'a str; 2]) -> impl Iterator<Item = &'a str> {
    let words = Vec::from_iter(options.iter().flat_map(|it| it.split_whitespace()));
    let readings = [words, options.iter().map(|it| it.trim()).collect()];
    readings.into_iter().flat_map(move |parts| {
        (0..parts.len()).filter_map(move |index| {
            let value = flags.iter().find_map(|flag| parts[index].strip_prefix(flag))?;
            let value = if value.is_empty() { parts.get(index + 1)? } else { value };
            Some(value.trim_start_matches(['=', ' ']).trim_matches('"'))
        })
    })
}

/// Conditions are ignored, which only adds files.
fn named_files(text: &str) -> Option<Vec<&str>> {
    let words =
        ["include", "import", "embed"].into_iter().flat_map(|word| text.match_indices(word));
    let is_directive = |&(at, word): &(usize, &str)| {
        if text[..at].ends_with("__has_") {
            return text[at + word.len()..]
                .trim_start_matches("_next")
                .trim_start()
                .starts_with('(');
        }
        let before = text[..at].trim_end_matches([' ', '\t', '\\', '\r', '\n']);
        let line = before.rsplit('\n').next().unwrap_or_default();
        let is_in_comment = line.contains("//") && !line.contains("*/");
        !is_in_comment
            && (line.ends_with('#')
                || line.ends_with("%:")
                || line.ends_with("*/") && line.contains('#'))
    };
    let name = |(at, word): (usize, &str)| {
        let rest = text[at + word.len()..].trim_start_matches("_next");
        let rest = rest.trim_start_matches([' ', '\t', '(']).strip_prefix(['"', '<'])?;
        Some(rest.split_once(['"', '>'])?.0)
    };
    words.filter(is_directive).map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_reach_a_file_sees_it_change() {
        let root = tempfile::Builder::new().prefix("two words").tempdir().unwrap();
        fs::create_dir(root.path().join("deep")).unwrap();
        fs::write(root.path().join("deep/outer.h"), "#include \"../a.h\"\n#include \"outer.h\"")
            .unwrap();
        let (folder, file) = (root.path().display(), root.path().join("a.h"));
        let cases = [
            ("#include <a.h>".to_owned(), vec![format!("-I{folder}")]),
            ("#  include \"a.h\"".into(), vec![format!("--include-path={folder}")]),
            ("#/**/include\"a.h\"".into(), vec!["-I".into(), folder.to_string()]),
            ("#if __has_include(<a.h>)".into(), vec![format!("-I {folder}")]),
            ("#include <outer.h>".into(), vec![format!("-I{folder}/deep")]),
            (format!("#include \"{}\"", file.display()), vec![]),
            (String::new(), vec![format!("--pre-include={}", file.display())]),
        ];
        for (text, options) in cases {
            let mut found = BTreeSet::from([fingerprint(&text, &options).unwrap()]);
            for contents in [&b"1"[..], b"2", b"\xff", b"2"] {
                fs::write(&file, contents).unwrap();
                found.insert(fingerprint(&text, &options).unwrap());
            }
            assert_eq!(found.len(), 4, "{text} {options:?}");
            fs::remove_file(&file).unwrap();
        }
    }

    #[test]
    fn only_a_directive_names_a_file() {
        assert_eq!(
            named_files("// #include all\n#if defined(__has_include)\nvoid embed(int included);"),
            Some(vec![])
        );
        assert_eq!(fingerprint("#include HEADER", &[]), None);
    }
}
