//! Finds and loads an NVRTC that can compile for a GPU.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::{c_char, c_int, c_void};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use libloading::Library;
use parking_lot::Mutex;

use crate::backend::cuda::toolkit::{self, Place};

const FILES: &[&str] = match cfg!(windows) {
    true => &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll"],
    false => &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"],
};

pub(super) const INSTALLING: &str = "`pip install nvidia-cuda-nvrtc-cu12 nvidia-cuda-runtime-cu12 \
     nvidia-cuda-cccl-cu12 nvidia-cuda-nvcc-cu12` or `conda install -c conda-forge cuda-nvrtc cuda-cudart-dev`";

pub(super) type Handle = *mut c_void;
type Texts = *const *const c_char;
/// These two give a text's size with its NUL, and then the text.
pub(super) type Getter = (
    unsafe extern "C" fn(Handle, *mut usize) -> c_int,
    unsafe extern "C" fn(Handle, *mut u8) -> c_int,
);

/// Each function returns a status.
pub(super) struct Nvrtc {
    pub version: (c_int, c_int),
    /// PTX runs on later devices too, so this is the newest that both NVRTC and the device have.
    pub architecture: u32,
    pub headers: Vec<PathBuf>,
    pub create: unsafe extern "C" fn(
        *mut Handle,
        *const c_char,
        *const c_char,
        c_int,
        Texts,
        Texts,
    ) -> c_int,
    pub destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    pub add_name: unsafe extern "C" fn(Handle, *const c_char) -> c_int,
    pub lowered_name: unsafe extern "C" fn(Handle, *const c_char, *mut *const c_char) -> c_int,
    pub compile: unsafe extern "C" fn(Handle, c_int, Texts) -> c_int,
    pub describe: unsafe extern "C" fn(c_int) -> *const c_char,
    pub log: Getter,
    pub ptx: Getter,
    _libraries: (Library, Option<Library>),
}

impl Nvrtc {
    /// Takes the first that suits, which stays loaded. The error says where it has looked.
    pub fn get(capability: (u32, u32)) -> Result<Arc<Self>, String> {
        type Found = BTreeMap<(u32, u32), Result<Arc<Nvrtc>, String>>;
        static FOUND: Mutex<Found> = Mutex::new(BTreeMap::new());
        let find = || Self::find(&toolkit::places(), capability).map(Arc::new);
        FOUND.lock().entry(capability).or_insert_with(find).clone()
    }

    pub(super) fn find(places: &[Place], capability: (u32, u32)) -> Result<Self, String> {
        let mut report = String::new();
        for place in places {
            let name = place.path().unwrap_or(Path::new("the system's libraries"));
            _ = write!(report, "\n  {}", name.display());
            for file in place.libraries(FILES) {
                match Self::load(&file, capability) {
                    Ok(mut nvrtc) => {
                        nvrtc.headers = toolkit::headers(nvrtc.version.0, place, places);
                        tracing::debug!(?file, version = ?nvrtc.version, headers = ?nvrtc.headers, "NVRTC is loaded");
                        return Ok(nvrtc);
                    }
                    Err(error) if file.is_absolute() || !error.is::<libloading::Error>() => {
                        _ = write!(
                            report,
                            "\n    {}: {}",
                            file.display(),
                            error.source().unwrap_or(&*error)
                        )
                    }
                    Err(_) => {}
                }
            }
        }
        Err(format!(
            "NVRTC 11.2 or later was not found. Install it with {INSTALLING}, or set CUDA_HOME to where it is. \
             KERNWEAVE_DEVICE=host runs without it. It was looked for as {} in:{report}",
            FILES.join(", ")
        ))
    }

    fn load(file: &Path, capability: (u32, u32)) -> Result<Self, Box<dyn Error>> {
        type Query = unsafe extern "C" fn(*mut c_int) -> c_int;
        // SAFETY: the vendor's initialisers have no preconditions. The types are those of `nvrtc.h`, each call has
        // room for what it writes, and the library stays with its functions.
        unsafe {
            let (library, mut version, mut count) = (Library::new(file)?, (0, 0), 0);
            library.get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("nvrtcVersion")?(
                &mut version.0,
                &mut version.1,
            );
            library.get::<Query>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut supported = vec![0; count.try_into()?];
            library.get::<Query>("nvrtcGetSupportedArchs")?(supported.as_mut_ptr());
            let ((major, minor), (own_major, own_minor)) = (capability, version);
            let architecture = architecture(&supported, capability).ok_or_else(|| {
                format!("NVRTC {own_major}.{own_minor} is too new for compute capability {major}.{minor}")
            })?;
            // NVRTC opens this by its name alone, which finds one that is loaded already.
            let builtins = file.with_file_name(match cfg!(windows) {
                true => format!("nvrtc-builtins64_{own_major}{own_minor}.dll"),
                false => format!("libnvrtc-builtins.so.{own_major}.{own_minor}"),
            });
            Ok(Self {
                version,
                architecture,
                headers: Vec::new(),
                create: *library.get("nvrtcCreateProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                add_name: *library.get("nvrtcAddNameExpression")?,
                lowered_name: *library.get("nvrtcGetLoweredName")?,
                compile: *library.get("nvrtcCompileProgram")?,
                describe: *library.get("nvrtcGetErrorString")?,
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                ptx: (*library.get("nvrtcGetPTXSize")?, *library.get("nvrtcGetPTX")?),
                _libraries: (library, Library::new(builtins).ok()),
            })
        }
    }
}

pub(super) fn architecture(supported: &[c_int], capability: (u32, u32)) -> Option<u32> {
    let numbers = supported.iter().filter_map(|&number| u32::try_from(number).ok());
    numbers.filter(|number| (number / 10, number % 10) <= capability).max()
}
