//! Compiles CUDA C++ to PTX with NVRTC.

mod headers;
mod library;
mod program;
#[cfg(test)]
mod tests;

use std::ffi::CString;
use std::io;
use std::path::PathBuf;

use library::{INSTALLING, Nvrtc};
use program::Program;
use tempfile::TempDir;

use crate::backend::disk_cache::{DiskCache, Key};
use crate::backend::includes;

#[derive(Clone, Debug)]
pub(crate) struct Compiled {
    pub(crate) ptx: String,
    /// The name in the PTX of each name expression, in the order given.
    pub(crate) entries: Vec<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum NvrtcError {
    #[error("{0}")]
    Missing(String),
    #[error("NVRTC could not compile the source:\n{log}")]
    Failed { log: String },
}

impl From<String> for NvrtcError {
    fn from(log: String) -> Self {
        Self::Failed { log }
    }
}

/// Compiles `source`, which diagnostics call `name`, for a device of the given compute capability.
///
/// `entries` are C++ name expressions such as `scale<float>`; naming a template instantiates it.
pub(crate) fn compile(
    name: &str,
    source: &str,
    options: &[String],
    entries: &[String],
    capability: (u32, u32),
) -> Result<Compiled, NvrtcError> {
    let (c_name, c_source) = (c_string("the name", name)?, c_string("the source", source)?);
    let expressions = c_strings("an entry name", entries)?;
    let mut all_options = c_strings("an option", options)?;
    let _pass = crate::exit::long_pass();
    let nvrtc = Nvrtc::get(capability).map_err(NvrtcError::Missing)?;
    let Nvrtc { version, architecture, headers: folders, .. } = &*nvrtc;
    let compiler = format!(
        "NVRTC {version:?} for {architecture}, {folders:?}, {}, {name}, {entries:?}",
        headers::identity()
    );
    let included = includes::fingerprint(source, options);
    let cache =
        DiskCache::of_user().zip(included.map(|it| Key::new(&compiler, source, options, it)));
    if let Some(text) =
        cache.as_ref().and_then(|(cache, key)| String::from_utf8(cache.get(key)?).ok())
    {
        let mut lines = Vec::from_iter(text.splitn(entries.len() + 1, '\n').map(str::to_owned));
        return Ok(Compiled { ptx: lines.pop().unwrap_or_default(), entries: lines });
    }

    let _span = tracing::debug_span!(target: "kernweave::device", "compile_cuda_c").entered();
    if !options.iter().any(|option| names_architecture(option)) {
        all_options
            .push(c_string("an option", &format!("--gpu-architecture=compute_{architecture}"))?);
    }
    // These come last, so that the user's own directories are searched first.
    let standard = includes::may_include(source, options).then(headers::write).transpose();
    for folder in
        standard.iter().flatten().map(TempDir::path).chain(folders.iter().map(PathBuf::as_path))
    {
        all_options
            .push(c_string("the toolkit's path", &format!("--include-path={}", folder.display()))?);
    }
    let program = Program::new(&nvrtc, &c_name, &c_source)?;
    expressions.iter().try_for_each(|it| program.add_name_expression(it))?;
    let ptx = program
        .compile(&all_options)
        .map_err(|log| with_advice(log, &nvrtc, standard.as_ref().err()))?;
    // Line information must not have the folder's random name, since modules can be told apart by their PTX.
    let folder = standard.iter().flatten().find_map(|it| it.path().file_name()?.to_str());
    let ptx = if let Some(it) = folder { ptx.replace(it, "kernweave-headers") } else { ptx };
    let entries: Vec<_> =
        expressions.iter().map(|it| program.lowered_name(it)).collect::<Result<_, _>>()?;
    // A header may have been saved meanwhile.
    if let Some((cache, key)) = cache.filter(|_| includes::fingerprint(source, options) == included)
    {
        cache.put(&key, [&entries[..], std::slice::from_ref(&ptx)].concat().join("\n").as_bytes());
    }
    Ok(Compiled { ptx, entries })
}

fn with_advice(log: String, nvrtc: &Nvrtc, unwritten: Option<&io::Error>) -> String {
    const HOST_CODE: &str =
        "Put host code, and the headers that only it needs, within `#ifndef __CUDACC_RTC__`.";
    if let Some(error) = unwritten {
        format!("{log}\nThe standard headers could not be written to a temporary folder: {error}")
    } else if log.contains("open source file") {
        let folders = &nvrtc.headers;
        format!(
            "{log}\nName the folder of a header of your own with the option `-IFOLDER`. {HOST_CODE} CUDA's headers were \
             looked for in {folders:?}, and come with {INSTALLING}."
        )
    } else if log.contains("host functions are not allowed")
        || log.contains("host variables are not allowed")
    {
        format!("{log}\n{HOST_CODE}")
    } else {
        log
    }
}

fn names_architecture(option: &str) -> bool {
    let flag = option.trim_start().split(['=', ' ']).next();
    matches!(flag, Some("-arch" | "--gpu-architecture"))
}

fn c_string(what: &str, text: &str) -> Result<CString, String> {
    CString::new(text)
        .map_err(|error| format!("{what} has a NUL byte at offset {}", error.nul_position()))
}

fn c_strings(what: &str, texts: &[String]) -> Result<Vec<CString>, String> {
    texts.iter().map(|text| c_string(what, text)).collect()
}
