//! A kernel's code for each kind of GPU.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

/// Code that is read or compiled takes many times its size in memory, so it has a limit.
const MAX_BYTES: usize = 64 << 20;

/// A kernel's code for CUDA devices.
#[derive(Clone, Debug)]
#[must_use]
pub struct CudaCode {
    pub(crate) form: CudaForm,
    pub(crate) is_cooperative: bool,
    pub(crate) entry: Option<Cow<'static, str>>,
}

#[derive(Clone, Debug)]
pub(crate) enum CudaForm {
    Image(CudaImage),
    Loaded(LoadedFunction),
}

/// A function of the program's, by the addresses of the driver's handles.
#[derive(Clone, Debug)]
pub(crate) struct LoadedFunction {
    pub function: usize,
    pub context: usize,
    /// Keeps both alive.
    pub owner: Arc<dyn Any + Send + Sync>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CudaImage {
    Source { text: Cow<'static, str>, options: Vec<String> },
    Ptx(Cow<'static, str>),
    Cubin(Cow<'static, [u8]>),
}

fn check_size(form: &str, bytes: usize) -> Result<(), String> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    Err(format!("its {form} has {bytes} bytes, and the limit is {MAX_BYTES}"))
}

impl CudaCode {
    pub(crate) fn check_size(&self) -> Result<(), String> {
        match &self.form {
            CudaForm::Image(CudaImage::Source { text, .. }) => check_size("CUDA C", text.len()),
            CudaForm::Image(CudaImage::Ptx(text)) => check_size("PTX", text.len()),
            CudaForm::Image(CudaImage::Cubin(_)) | CudaForm::Loaded(_) => Ok(()),
        }
    }

    fn of(image: CudaImage) -> Self {
        Self { form: CudaForm::Image(image), is_cooperative: false, entry: None }
    }

    /// CUDA C, compiled by NVRTC with these options, such as `--fmad=false` or `-DTILE=16`.
    pub fn source(text: impl Into<Cow<'static, str>>, options: &[&str]) -> Self {
        let options = options.iter().map(|&option| option.to_owned()).collect();
        Self::of(CudaImage::Source { text: text.into(), options })
    }

    /// PTX text.
    pub fn ptx(text: impl Into<Cow<'static, str>>) -> Self {
        Self::of(CudaImage::Ptx(text.into()))
    }

    /// A cubin or fatbin. Machine code cannot be rewritten, so it is never launched early.
    pub fn cubin(bytes: impl Into<Cow<'static, [u8]>>) -> Self {
        Self::of(CudaImage::Cubin(bytes.into()))
    }

    /// Launches it cooperatively, so that its blocks can wait for one another. A grid that does not fit the device at
    /// once is then refused. CUDA C and PTX that call `this_grid().sync()` get that without asking.
    pub fn cooperative(mut self, is_cooperative: bool) -> Self {
        self.is_cooperative = is_cooperative;
        self
    }

    /// The function's name in the code, where it is not the kernel's name. This may be a C++ name such as `scale<float>`,
    /// or `add(int*)` among overloads. An instance of a template that CUDA C does not have yet is compiled apart, with its
    /// own copy of the source's variables.
    pub fn entry(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        self.entry = Some(name.into());
        self
    }
}

/// A kernel's code for Level Zero devices.
///
/// A block is a work-group. Buffers are `global` pointers, and dynamic shared memory is one more
/// parameter after the declared ones: a `local` pointer.
#[derive(Clone, Debug)]
#[must_use]
pub struct LevelZeroCode {
    pub(crate) image: LevelZeroImage,
    pub(crate) entry: Option<Cow<'static, str>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LevelZeroImage {
    Source { text: Cow<'static, str>, options: Vec<String> },
    Spirv(Cow<'static, [u8]>),
}

impl LevelZeroCode {
    pub(crate) fn check_size(&self) -> Result<(), String> {
        match &self.image {
            LevelZeroImage::Source { text, .. } => check_size("OpenCL C", text.len()),
            LevelZeroImage::Spirv(bytes) => check_size("SPIR-V", bytes.len()),
        }
    }

    /// OpenCL C, compiled by Intel's `libocloc` with these options, such as `-cl-std=CL2.0` or
    /// `-DTILE=16`.
    pub fn source(text: impl Into<Cow<'static, str>>, options: &[&str]) -> Self {
        let options = options.iter().map(|&option| option.to_owned()).collect();
        Self { image: LevelZeroImage::Source { text: text.into(), options }, entry: None }
    }

    /// A SPIR-V module of kernels with 64-bit addresses.
    pub fn spirv(bytes: impl Into<Cow<'static, [u8]>>) -> Self {
        Self { image: LevelZeroImage::Spirv(bytes.into()), entry: None }
    }

    /// The function's name in the code, where it is not the kernel's name.
    pub fn entry(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        self.entry = Some(name.into());
        self
    }
}
