//! Compiles OpenCL C to SPIR-V with Intel's `libocloc`.

mod cache;
mod input;
mod library;
#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use super::spirv::Spirv;
use crate::backend::disk_cache::{self, DiskCache};
use crate::backend::includes;
use cache::{Cache, Key};
pub(super) use input::driver_options;
use input::{FILE_NAME, Input};
pub(super) use library::CompileError;
use library::Output;

const CACHE_BYTES: usize = 32 << 20;
/// The status for a device that this `libocloc` does not know.
const INVALID_DEVICE: i32 = -33;
/// For OpenCL C 3.0 on a device with no images, version 22.43 fails in its own header without these.
const IMAGE_FEATURES: &str = "-cl-ext=+__opencl_c_images,+__opencl_c_read_write_images,\
                              +__opencl_c_3d_image_writes,+cl_khr_3d_image_writes";
/// The starts of lines that say nothing about the source.
const CHATTER: [&str; 3] = ["Auto-detected target", "Build failed with error code", "Command was:"];

/// Compiles for the GPU with this PCI device id. The log calls the text `kernel.cl`.
///
/// The SPIR-V does not record how to round divisions and square roots: for results like CUDA's, the
/// driver too must be given `-cl-fp32-correctly-rounded-divide-sqrt`.
///
/// Results are kept for the process, unless it cannot be told which files they come of.
pub(super) fn compile(
    text: &str,
    options: &[String],
    device_id: u32,
) -> Result<Arc<Spirv>, CompileError> {
    static CACHE: LazyLock<Cache> = LazyLock::new(|| Cache::new(CACHE_BYTES));
    // Threads that ask for the same code at once wait for one compilation.
    static COMPILING: Mutex<()> = Mutex::new(());

    let Some(included) = includes::fingerprint(text, options) else {
        let _compiling = COMPILING.lock();
        return invoke(text, options, device_id).map(Arc::new);
    };
    let key = Key { device_id, options: options.to_vec(), text: text.to_owned(), included };
    if let Some(spirv) = CACHE.get(&key) {
        return Ok(spirv);
    }
    let _compiling = COMPILING.lock();
    if let Some(spirv) = CACHE.get(&key) {
        return Ok(spirv);
    }
    let compiler = library::version().map(|version| format!("libocloc {version} for {device_id}"));
    let disk = DiskCache::of_user()
        .zip(compiler.map(|it| disk_cache::Key::new(&it, text, options, included)));
    if let Some(spirv) = disk.as_ref().and_then(|(cache, key)| Spirv::parse(&cache.get(key)?).ok())
    {
        let spirv = Arc::new(spirv);
        CACHE.insert(key, spirv.clone());
        return Ok(spirv);
    }
    let spirv = Arc::new(invoke(text, options, device_id)?);
    // A header may have been saved meanwhile.
    if includes::fingerprint(text, options) == Some(included) {
        disk.iter().for_each(|(cache, key)| cache.put(key, spirv.bytes()));
        CACHE.insert(key, spirv.clone());
    }
    Ok(spirv)
}

fn invoke(text: &str, options: &[String], device_id: u32) -> Result<Spirv, CompileError> {
    let _span =
        tracing::debug_span!(target: "kernweave::device", "compile_opencl_c", pci_id = device_id)
            .entered();
    let input = Input::new(text, options).map_err(|log| CompileError::Failed { log })?;
    let device = format!("{device_id:#06x}");
    let mut arguments = vec!["ocloc", "compile", "-q", "-spv_only", "-file", FILE_NAME];
    arguments.extend(["-device", &device, "-options", &input.options]);
    let invoke = |extensions: &[&str]| {
        let internal = extensions.join(" ");
        let further = if internal.is_empty() { &[][..] } else { &["-internal_options", &internal] };
        library::invoke(&[&arguments, further].concat(), &input.source)
    };
    let mut extensions = Vec::from_iter(input.extensions.iter().map(String::as_str));
    let mut output = invoke(&extensions)?;
    if output.log.lines().any(|line| line.contains("opencl-c.h:") && line.contains("_c_images")) {
        extensions.push(IMAGE_FEATURES);
        output = invoke(&extensions)?;
    }
    interpret(output, &device)
}

fn interpret(output: Output, device: &str) -> Result<Spirv, CompileError> {
    let is_chatter = |line: &str| CHATTER.iter().any(|start| line.starts_with(start));
    let log = Vec::from_iter(output.log.lines().filter(|line| !is_chatter(line))).join("\n");
    let log = log.trim().to_owned();
    if log.lines().any(reports_f64) {
        return Err(CompileError::NeedsF64);
    }
    match (output.status, output.spirv) {
        (0, Some(bytes)) => {
            if !log.is_empty() {
                tracing::debug!(log, "libocloc warned");
            }
            Spirv::parse(&bytes).map_err(|problem| CompileError::Failed {
                log: format!("its SPIR-V was refused: {problem}\n{log}").trim_end().to_owned(),
            })
        }
        (INVALID_DEVICE, _) => Err(CompileError::Unavailable(format!(
            "this libocloc does not know the device {device}; install the one that comes with \
             the GPU's driver, or give the kernel as SPIR-V"
        ))),
        (status, _) if log.is_empty() => {
            Err(CompileError::Failed { log: format!("it gave status {status} and no SPIR-V") })
        }
        _ => Err(CompileError::Failed { log }),
    }
}

/// A double constant is only a warning to the compiler, which then rounds it to a float.
fn reports_f64(line: &str) -> bool {
    let Some((_, message)) = line.split_once(": error: ").or(line.split_once(": warning: ")) else {
        return false;
    };
    let is_undeclared = ["unknown type", "use of undeclared", "implicit declaration"]
        .iter()
        .any(|start| message.starts_with(start));
    let name = message.split('\'').nth(1).unwrap_or_default();
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    message.contains("requires cl_khr_fp64")
        || is_undeclared && matches!(stem, "double" | "convert_double" | "as_double")
}
