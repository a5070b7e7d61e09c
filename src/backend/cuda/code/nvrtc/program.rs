//! One compilation by NVRTC. An `Err` is a text for the user.

use std::ffi::{CStr, CString, c_int};
use std::ptr;

use super::library::{Getter, Handle, Nvrtc};

pub(super) struct Program<'a> {
    nvrtc: &'a Nvrtc,
    handle: Handle,
}

impl<'a> Program<'a> {
    pub fn new(nvrtc: &'a Nvrtc, name: &CStr, source: &CStr) -> Result<Self, String> {
        let (mut this, none) = (Self { nvrtc, handle: ptr::null_mut() }, ptr::null());
        // SAFETY: both strings are terminated, and NVRTC copies them.
        let status = unsafe {
            (nvrtc.create)(&mut this.handle, source.as_ptr(), name.as_ptr(), 0, none, none)
        };
        this.check(status).map(|()| this)
    }

    fn check(&self, status: c_int) -> Result<(), String> {
        // SAFETY: NVRTC gives a constant string for any status.
        let text = || unsafe { CStr::from_ptr((self.nvrtc.describe)(status)) };
        if status == 0 { Ok(()) } else { Err(text().to_string_lossy().into_owned()) }
    }

    fn text(&self, (size_of, copy): Getter) -> Result<String, String> {
        let mut size = 0;
        // SAFETY: the program is live, and the call writes only to `size`.
        self.check(unsafe { size_of(self.handle, &mut size) })?;
        let mut bytes = vec![0; size + 1];
        // SAFETY: there is room for as much as NVRTC has said.
        self.check(unsafe { copy(self.handle, bytes.as_mut_ptr()) })?;
        Ok(CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned())
    }

    pub fn add_name_expression(&self, expression: &CStr) -> Result<(), String> {
        // SAFETY: the program is live and the string is terminated.
        self.check(unsafe { (self.nvrtc.add_name)(self.handle, expression.as_ptr()) })
    }

    /// Returns the PTX.
    pub fn compile(&self, options: &[CString]) -> Result<String, String> {
        let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
        // SAFETY: the program is live, and the array has as many terminated strings as stated.
        let status =
            unsafe { (self.nvrtc.compile)(self.handle, options.len() as c_int, options.as_ptr()) };
        if let Err(status) = self.check(status) {
            let log = self.text(self.nvrtc.log)?;
            return Err(if log.trim().is_empty() { status } else { log.trim_end().to_owned() });
        }
        let ptx = self.text(self.nvrtc.ptx)?;
        if ptx.is_empty() { Err("these options produce no PTX".to_owned()) } else { Ok(ptx) }
    }

    pub fn lowered_name(&self, expression: &CStr) -> Result<String, String> {
        let mut name = ptr::null();
        // SAFETY: the program is live, the string is terminated and `name` can be written.
        self.check(unsafe {
            (self.nvrtc.lowered_name)(self.handle, expression.as_ptr(), &mut name)
        })?;
        if name.is_null() {
            return Err(format!("{expression:?} does not name a kernel"));
        }
        // SAFETY: NVRTC returned a terminated string that lives as long as the program.
        Ok(unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned())
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is not used again. NVRTC refuses a null handle.
        unsafe { (self.nvrtc.destroy)(&mut self.handle) };
    }
}
