//! Keeps what compilers have made of source text, from one process to the next.
//!
//! An entry is a checksum, its whole key and then its value, so one that is damaged or belongs to another key is
//! never used. It appears by renaming, so other processes see all of it or none. Whatever goes wrong here only
//! costs a compile.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use etcetera::BaseStrategy;
use xxhash_rust::xxh3::xxh3_128;

use super::includes::Fingerprint;

const VARIABLE: &str = "KERNWEAVE_CACHE";
const MAX_BYTES: u64 = 256 << 20;
/// The folder is measured when a process first writes, and again after so large a part of the limit.
const TRIMS: u64 = 16;
/// No other file of the folder is ever removed.
const SUFFIX: &str = ".kernweave-code";

pub(crate) struct DiskCache {
    folder: PathBuf,
    max_bytes: u64,
    untrimmed_bytes: AtomicU64,
}

/// All that a compiler's output depends on.
pub(crate) struct Key(Vec<u8>);

impl Key {
    pub fn new(compiler: &str, source: &str, options: &[String], included: Fingerprint) -> Self {
        let mut bytes = included.to_le_bytes().to_vec();
        let options = options.iter().map(String::as_str);
        for text in [env!("CARGO_PKG_VERSION"), compiler, source].into_iter().chain(options) {
            bytes.extend((text.len() as u64).to_le_bytes());
            bytes.extend(text.as_bytes());
        }
        Self(bytes)
    }
}

impl DiskCache {
    /// `None` if it is switched off, or if the user has no home.
    pub fn of_user() -> Option<&'static Self> {
        static CACHE: LazyLock<Option<DiskCache>> = LazyLock::new(|| {
            let folder = match std::env::var_os(VARIABLE).filter(|it| !it.is_empty()) {
                Some(folder) => Some(folder).filter(|it| it != "off")?.into(),
                None => {
                    etcetera::choose_base_strategy().ok()?.cache_dir().join("kernweave/kernels")
                }
            };
            Some(DiskCache::new(folder, MAX_BYTES))
        });
        CACHE.as_ref()
    }

    fn new(folder: PathBuf, max_bytes: u64) -> Self {
        Self { folder, max_bytes, untrimmed_bytes: max_bytes.into() }
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(format!("{:032x}{SUFFIX}", xxh3_128(&key.0)))
    }

    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let path = self.path(key);
        fs::metadata(&path).ok().filter(|it| it.is_file() && it.len() <= self.max_bytes)?;
        let entry = fs::read(&path).ok()?;
        let (checksum, rest) = entry.split_first_chunk()?;
        let (length, rest) =
            (xxh3_128(rest).to_le_bytes() == *checksum).then_some(rest)?.split_first_chunk()?;
        let value = rest
            .strip_prefix(&key.0[..])
            .filter(|_| u64::from_le_bytes(*length) == key.0.len() as u64)?;
        // The entries that were used longest ago go first.
        _ = File::options()
            .write(true)
            .open(&path)
            .and_then(|it| it.set_modified(SystemTime::now()));
        Some(value.to_vec())
    }

    pub fn put(&self, key: &Key, value: &[u8]) {
        let rest = [&(key.0.len() as u64).to_le_bytes(), &key.0[..], value].concat();
        if rest.len() as u64 <= self.max_bytes / TRIMS
            && let Err(error) = self.write(key, &rest)
        {
            tracing::debug!(%error, folder = %self.folder.display(), "a compiled kernel is not kept");
        }
    }

    fn write(&self, key: &Key, rest: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        file.write_all(&[&xxh3_128(rest).to_le_bytes(), rest].concat())?;
        file.persist(self.path(key))?;
        if self.untrimmed_bytes.fetch_add(rest.len() as u64, Ordering::Relaxed)
            >= self.max_bytes / TRIMS
        {
            self.untrimmed_bytes.store(0, Ordering::Relaxed);
            self.trim()?;
        }
        Ok(())
    }

    /// Leaves room for what is written until the next time.
    fn trim(&self) -> io::Result<()> {
        let entries = fs::read_dir(&self.folder)?.filter_map(|entry| {
            let entry =
                entry.ok().filter(|it| it.file_name().to_string_lossy().ends_with(SUFFIX))?;
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        });
        let (mut entries, mut bytes) = (Vec::from_iter(entries), 0);
        entries.sort();
        for (_, len, path) in entries.into_iter().rev() {
            bytes += len;
            if bytes > self.max_bytes - 2 * (self.max_bytes / TRIMS) {
                // Another process may have been quicker.
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> Key {
        Key::new("compiler 1", text, &[], 0)
    }

    #[test]
    fn a_damaged_or_foreign_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache::new(folder.path().join("new"), 1 << 20);
        assert_eq!(cache.get(&key("a")), None);
        cache.put(&key("a"), b"code");
        assert_eq!(cache.get(&key("a")).unwrap(), b"code");
        assert_eq!(cache.get(&Key::new("compiler 2", "a", &[], 0)), None);
        assert_eq!(cache.get(&Key::new("compiler 1", "a", &[], 1)), None);
        let entry = fs::read(cache.path(&key("a"))).unwrap();
        fs::write(cache.path(&key("b")), &entry).unwrap();
        assert_eq!(cache.get(&key("b")), None);
        for place in 0..entry.len() {
            let mut flipped = entry.clone();
            flipped[place] ^= 4;
            for damaged in [&entry[..place], &flipped] {
                fs::write(cache.path(&key("a")), damaged).unwrap();
                assert_eq!(cache.get(&key("a")), None);
            }
        }
        cache.put(&key("a"), b"code");
        assert_eq!(cache.get(&key("a")).unwrap(), b"code");
    }

    #[test]
    fn several_writers_stay_near_the_limit_and_read_only_whole_entries() {
        const LIMIT: u64 = 64 << 10;
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("notes.txt"), "kept").unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let cache = DiskCache::new(folder.path().into(), LIMIT);
                    for number in 0..200_u8 {
                        let (key, value) = (key(&number.to_string()), [number; 1000]);
                        assert!(cache.get(&key).is_none_or(|it| it == value));
                        cache.put(&key, &value);
                    }
                });
            }
        });
        let sizes =
            fs::read_dir(folder.path()).unwrap().map(|it| it.unwrap().metadata().unwrap().len());
        assert!((LIMIT / 2..LIMIT + LIMIT / 4).contains(&sizes.sum()));
        assert!(folder.path().join("notes.txt").exists());
    }

    #[test]
    fn a_folder_that_cannot_be_made_keeps_nothing() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = DiskCache::new(file.path().join("below"), 1 << 20);
        cache.put(&key("a"), b"code");
        assert_eq!(cache.get(&key("a")), None);
    }
}
