//! Code that the driver has loaded, and the kernels and variables in it.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::Arc;

use super::names;
use crate::backend::LoadError;
use crate::backend::cuda::driver::{Context, Raw, call};
use crate::backend::cuda::sys;
use crate::error::Result;
use crate::exit;
use crate::ptx::{self, PdlEntries, Refusal};

pub(crate) struct Module {
    context: Arc<Context>,
    raw: Raw<sys::CUmod_st>,
    /// The text as it was given or compiled, before any rewriting.
    pub ptx: Option<String>,
    pub pdl_entries: HashMap<String, Result<PdlEntries, Refusal>>,
}

/// Makes a binary of `ptx`. Unlike loading, that waits for no kernel and holds up no launch.
pub(crate) fn assemble(context: &Context, ptx: &str) -> Result<Vec<u8>> {
    let _pass = exit::long_pass();
    let (current, mut text) = (context.enter()?, [ptx.as_bytes(), b"\0"].concat());
    let (mut link, mut binary, mut len) = (ptr::null_mut(), ptr::null_mut(), 0);
    let (kind, name) = (sys::CU_JIT_INPUT_PTX, c"kernel.ptx".as_ptr());
    let (options, values, data) = (ptr::null_mut(), ptr::null_mut(), text.as_mut_ptr().cast());
    // SAFETY: the text is terminated and as long as stated, and the binary is copied before its link goes.
    unsafe {
        call!(current, cuLinkCreate_v2(0, options, values, &mut link))?;
        let added = call!(
            current,
            cuLinkAddData_v2(link, kind, data, text.len(), name, 0, options, values)
        );
        let linked =
            added.and_then(|()| call!(current, cuLinkComplete(link, &mut binary, &mut len)));
        let copied = linked.map(|()| std::slice::from_raw_parts(binary.cast(), len).to_vec());
        call!(current, cuLinkDestroy(link)).and(copied)
    }
}

impl Module {
    /// `code` is PTX, or a binary that is as long as its headers say.
    pub fn load(context: &Arc<Context>, code: &[u8]) -> Result<Self, LoadError> {
        // Words align a binary, and the spare one ends text.
        let mut words = vec![0u64; code.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut words)[..code.len()].copy_from_slice(code);
        let mut log = vec![0u8; 16 << 10];
        let mut options = [sys::CU_JIT_ERROR_LOG_BUFFER, sys::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values =
            [log.as_mut_ptr().cast::<c_void>(), ptr::without_provenance_mut(log.len() - 1)];
        let mut raw = ptr::null_mut();
        let (current, _pass) = (context.enter()?, exit::long_pass());
        // SAFETY: the image is terminated or complete, and the log's buffer is as long as stated.
        let loaded = unsafe {
            call!(
                current,
                cuModuleLoadDataEx(
                    &mut raw,
                    words.as_ptr().cast(),
                    2,
                    options.as_mut_ptr(),
                    values.as_mut_ptr()
                )
            )
        };
        match loaded {
            Ok(()) => Ok(Self {
                context: context.clone(),
                raw: Raw(raw),
                ptx: None,
                pdl_entries: HashMap::new(),
            }),
            Err(error @ crate::Error::Driver { .. }) => {
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                Err(LoadError::Build { log: format!("{error}\n{log}").trim_end().to_owned() })
            }
            Err(error) => Err(error.into()),
        }
    }

    pub fn function(&self, entry: &str) -> Result<Option<Raw<sys::CUfunc_st>>> {
        let Ok(entry) = CString::new(entry) else { return Ok(None) };
        let current = self.context.enter()?;
        let mut function = ptr::null_mut();
        // SAFETY: the module is alive and the name is terminated.
        match unsafe { sys::cuModuleGetFunction(&mut function, self.raw.0, entry.as_ptr()) } {
            sys::CUDA_ERROR_NOT_FOUND => Ok(None),
            status => current.check("cuModuleGetFunction", status).map(|()| Some(Raw(function))),
        }
    }

    /// Returns the names of its kernels as they were given, without their variants.
    pub fn kernels(&self) -> Result<Vec<String>> {
        let (current, mut count) = (self.context.enter()?, 0);
        // SAFETY: the module is alive, and the call writes only to `count`.
        unsafe { call!(current, cuModuleGetFunctionCount(&mut count, self.raw.0)) }?;
        let mut functions = vec![ptr::null_mut(); count as usize];
        if count > 0 {
            // SAFETY: the array has room for `count` functions.
            unsafe {
                call!(
                    current,
                    cuModuleEnumerateFunctions(functions.as_mut_ptr(), count, self.raw.0)
                )
            }?;
        }
        let name_of = |function| {
            let mut name = ptr::null();
            // SAFETY: the function is the module's, which keeps its terminated name.
            unsafe {
                call!(current, cuFuncGetName(&mut name, function))?;
                Ok(CStr::from_ptr(name).to_string_lossy().into_owned())
            }
        };
        let mut names = functions.into_iter().map(name_of).collect::<Result<Vec<_>>>()?;
        names.retain(|name| self.pdl_entries.is_empty() || self.pdl_entries.contains_key(name));
        names.sort();
        Ok(names)
    }

    /// Returns the address and the bytes of the variable that the code calls `name`, or would in C++.
    pub fn variable(&self, name: &str) -> Result<(u64, usize), LoadError> {
        let parsed = self.ptx.as_deref().and_then(|text| ptx::Module::parse(text).ok());
        let symbols = parsed.map(|it| it.variable_names()).unwrap_or_default();
        let found = names::find(name, &symbols, "variable");
        let symbol = CString::new(*found.as_ref().unwrap_or(&name)).unwrap_or_default();
        let (current, mut address, mut bytes) = (self.context.enter()?, 0, 0);
        // SAFETY: the module is alive, the name is terminated, and the call writes only the two numbers.
        match unsafe {
            sys::cuModuleGetGlobal_v2(&mut address, &mut bytes, self.raw.0, symbol.as_ptr())
        } {
            sys::CUDA_ERROR_NOT_FOUND | sys::CUDA_ERROR_INVALID_VALUE => {
                let log = found.err().unwrap_or_else(|| {
                    format!("the driver has dropped `{name}`, which nothing uses")
                });
                Err(LoadError::Build { log })
            }
            status => Ok(current.check("cuModuleGetGlobal", status).map(|()| (address, bytes))?),
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is alive, and work in flight would still hold it through its program.
        self.context.release(|current| unsafe { call!(current, cuModuleUnload(self.raw.0)) });
    }
}
