//! Builds modules from SPIR-V, which OpenCL C is compiled to first.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::{Arc, Weak};

use level_zero_sys::*;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128;

use super::context::{Context, Owned, call};
use super::ocloc::{self, CompileError};
use super::properties::Properties;
use super::spirv::Spirv;
use crate::backend::LoadError;
use crate::error::{Error, Result};
use crate::graph::LevelZeroImage;

const NO_F64: LoadError = LoadError::Unsupported { feature: "`f64` arithmetic" };

pub(super) struct Module {
    pub module: Owned<_ze_module_handle_t>,
    pub spirv: Arc<Spirv>,
}

/// Kernels with the same code share a module, and so its variables. The number is a hash of what a source compiles
/// to, which changes with its headers.
#[derive(Default)]
pub(super) struct Modules(Mutex<HashMap<(LevelZeroImage, u128), Weak<Module>>>);

impl Modules {
    pub fn get(
        &self,
        context: &Arc<Context>,
        device: &Properties,
        image: &LevelZeroImage,
    ) -> Result<Arc<Module>, LoadError> {
        let (compiled, options) = match image {
            LevelZeroImage::Source { text, options } => {
                (Some(compile(text, options, device)?), &options[..])
            }
            LevelZeroImage::Spirv(_) => (None, &[][..]),
        };
        let key = (image.clone(), compiled.as_ref().map_or(0, |it| xxh3_128(it.bytes())));
        if let Some(module) = self.0.lock().get(&key).and_then(Weak::upgrade) {
            return Ok(module);
        }
        let _span = tracing::debug_span!(target: "kernweave::device", "load_module").entered();
        let spirv = match (compiled, image) {
            (None, LevelZeroImage::Spirv(bytes)) => {
                Arc::new(Spirv::parse(bytes).map_err(|log| LoadError::Build { log })?)
            }
            (compiled, _) => compiled.expect("a source has been compiled"),
        };
        if spirv.uses_f64() && !device.has_f64 {
            return Err(NO_F64);
        }
        let module = Arc::new(Module { module: build(context, device, &spirv, options)?, spirv });
        // No lock is held while it builds, so that nobody waits for another's compile.
        let mut loaded = self.0.lock();
        if let Some(first) = loaded.get(&key).and_then(Weak::upgrade) {
            return Ok(first);
        }
        loaded.retain(|_, module| module.strong_count() > 0);
        loaded.insert(key, Arc::downgrade(&module));
        Ok(module)
    }
}

fn compile(text: &str, options: &[String], device: &Properties) -> Result<Arc<Spirv>, LoadError> {
    let mut options = options.to_vec();
    // `libocloc` prints as it fails, so it is let succeed, and the SPIR-V shows whether `f64` is used.
    if !device.has_f64 && text.contains("double") {
        let unadvertised =
            ["-cl-ext=+cl_khr_fp64,+__opencl_c_fp64", "-Ucl_khr_fp64", "-U__opencl_c_fp64"];
        options.extend(unadvertised.map(str::to_owned));
    }
    ocloc::compile(text, &options, device.device.deviceId).map_err(|error| match error {
        CompileError::NeedsF64 => NO_F64,
        CompileError::Unavailable(log) | CompileError::Failed { log } => LoadError::Build { log },
    })
}

fn build(
    context: &Arc<Context>,
    device: &Properties,
    spirv: &Spirv,
    options: &[String],
) -> Result<Owned<_ze_module_handle_t>, LoadError> {
    let flags =
        CString::new(ocloc::driver_options(options)).expect("compiling refuses options with a NUL");
    let description = ze_module_desc_t {
        stype: ZE_STRUCTURE_TYPE_MODULE_DESC,
        format: ZE_MODULE_FORMAT_IL_SPIRV,
        inputSize: spirv.bytes().len(),
        pInputModule: spirv.bytes().as_ptr(),
        pBuildFlags: flags.as_ptr(),
        ..<_>::default()
    };
    let (raw, gpu, mut log) = (context.raw.0, context.device.0, ptr::null_mut());
    let _pass = crate::exit::long_pass();
    // SAFETY: the call makes a module, from SPIR-V whose structure has been checked.
    let built = unsafe {
        Owned::create(context, Api::zeModuleDestroy, |module| {
            call!(context, zeModuleCreate(raw, gpu, &description, module, &mut log))
        })
    };
    // SAFETY: the driver has just made the log, if there is one.
    let mut log = unsafe { take_log(context, log) };
    built.map_err(|error| match error {
        Error::Driver { .. } => {
            let (version, supported) = (spirv.version(), device.spirv_version);
            if version > supported {
                let [version, supported] = [version, supported].map(|(a, b)| format!("{a}.{b}"));
                log +=
                    &format!("\nthe module is SPIR-V {version}, and the driver claims {supported}");
            }
            LoadError::Build { log: format!("{error}\n{log}").trim_end().to_owned() }
        }
        other => other.into(),
    })
}

/// # Safety
///
/// `log` must be null, or a build log that nothing else owns.
unsafe fn take_log(context: &Context, log: ze_module_build_log_handle_t) -> String {
    if log.is_null() {
        return String::new();
    }
    let read = || -> Result<String> {
        let mut size = 0;
        // SAFETY: without a buffer the call writes only the size.
        unsafe { call!(context, zeModuleBuildLogGetString(log, &mut size, ptr::null_mut())) }?;
        let mut text = vec![0u8; size + 1];
        // SAFETY: the buffer has that size.
        unsafe {
            call!(context, zeModuleBuildLogGetString(log, &mut size, text.as_mut_ptr().cast()))
        }?;
        Ok(CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned())
    };
    let text = read().unwrap_or_else(|error| format!("there is no build log: {error}"));
    // SAFETY: the caller hands the log over.
    context.destroy(|api| unsafe { api.zeModuleBuildLogDestroy(log) });
    text
}
