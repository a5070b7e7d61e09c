//! cuBLAS's matrix product.

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::ptr;
use std::sync::{Arc, OnceLock};

use libloading::Library;

use super::LibraryStream;
use crate::backend::Memory;
use crate::backend::cuda::driver::{Raw, driver_version};
use crate::backend::cuda::sys;
use crate::backend::cuda::toolkit;
use crate::error::{Error, Result};
use crate::exit;

/// The major versions that are known to have these signatures, newest first.
const VERSIONS: [i32; 2] = [13, 12];

type Handle = *mut c_void;

/// The arguments are the handle, two transposes, m, n, k, alpha, A, lda, B, ldb, beta, C and ldc.
type GemmFunction<F> = unsafe extern "C" fn(
    Handle,
    c_int,
    c_int,
    c_int,
    c_int,
    c_int,
    *const F,
    u64,
    c_int,
    u64,
    c_int,
    *const F,
    u64,
    c_int,
) -> c_int;

/// Each function returns a status.
pub(crate) struct CublasApi {
    create: unsafe extern "C" fn(*mut Handle) -> c_int,
    destroy: unsafe extern "C" fn(Handle) -> c_int,
    set_stream: unsafe extern "C" fn(Handle, sys::CUstream) -> c_int,
    set_workspace: unsafe extern "C" fn(Handle, u64, usize) -> c_int,
    sgemm: GemmFunction<f32>,
    dgemm: GemmFunction<f64>,
    _library: Library,
}

impl CublasApi {
    /// Finds the newest that the driver can run, which stays loaded. The driver must be present.
    pub fn get() -> Option<&'static Self> {
        static API: OnceLock<Option<CublasApi>> = OnceLock::new();
        let find = || {
            let _pass = exit::long_pass();
            let versions = VERSIONS.into_iter().filter(|it| it * 1000 <= driver_version());
            let names = Vec::from_iter(versions.map(|version| match cfg!(windows) {
                true => format!("cublas64_{version}.dll"),
                false => format!("libcublas.so.{version}"),
            }));
            toolkit::places().iter().flat_map(|place| place.libraries(&names)).find_map(|file| {
                let report = |error: &_| tracing::info!(%error, ?file, "cuBLAS did not load");
                Self::load(&file).inspect_err(report).ok()
            })
        };
        API.get_or_init(find).as_ref()
    }

    fn load(file: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the vendor's initialisers have no preconditions. The types are those of `cublas_api.h`, with
        // a `u64` for each address on the device, and the library stays with its functions.
        unsafe {
            let library = Library::new(file)?;
            Ok(Self {
                create: *library.get("cublasCreate_v2")?,
                destroy: *library.get("cublasDestroy_v2")?,
                set_stream: *library.get("cublasSetStream_v2")?,
                set_workspace: *library.get("cublasSetWorkspace_v2")?,
                sgemm: *library.get("cublasSgemm_v2")?,
                dgemm: *library.get("cublasDgemm_v2")?,
                _library: library,
            })
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{call} failed with the status {status}{}", meaning(*.status))]
pub(crate) struct CublasError {
    call: &'static str,
    status: c_int,
}

fn meaning(status: c_int) -> &'static str {
    match status {
        1 => " (the CUDA runtime did not start)",
        3 => " (out of memory)",
        8 => " (the GPU is too old)",
        13 => " (a launch failed)",
        15 => " (not supported)",
        _ => "",
    }
}

fn check(call: &'static str, status: c_int) -> Result<(), CublasError> {
    if status == 0 { Ok(()) } else { Err(CublasError { call, status }) }
}

/// The layout of `c = a b` for row-major matrices, where `c` is `m` × `n`. Pitches count elements.
#[derive(Clone, Copy)]
pub(crate) struct Gemm {
    pub m: c_int,
    pub n: c_int,
    pub k: c_int,
    pub a: GemmInput,
    pub b: GemmInput,
    pub c_pitch: c_int,
}

#[derive(Clone, Copy)]
pub(crate) struct GemmInput {
    pub pitch: c_int,
    pub is_transposed: bool,
}

/// A handle in its default modes, which use neither TF32 nor atomics.
pub(crate) struct Cublas {
    api: &'static CublasApi,
    handle: Raw<c_void>,
    has_multiplied: bool,
    /// Without one, a captured call allocates, which a child graph cannot.
    workspace: Memory,
    lane: Arc<LibraryStream>,
}

impl Cublas {
    /// cuBLAS recommends this from Hopper on, and less before.
    pub const WORKSPACE_BYTES: usize = 32 << 20;

    /// # Safety
    ///
    /// The `workspace` must be memory of the lane's device that nothing else uses.
    pub unsafe fn open(
        api: &'static CublasApi,
        lane: &Arc<LibraryStream>,
        workspace: Memory,
    ) -> Result<Self> {
        let _pass = exit::long_pass();
        // SAFETY: the context is current, and the handle keeps the stream and the workspace.
        let open = || unsafe {
            let mut raw = ptr::null_mut();
            check("cublasCreate", (api.create)(&mut raw))?;
            let (handle, lane) = (Raw(raw), lane.clone());
            let it = Self { api, handle, has_multiplied: false, workspace, lane };
            // This comes first, because it resets the workspace.
            check("cublasSetStream", (api.set_stream)(raw, it.lane.raw()))?;
            let Memory { address, bytes, .. } = it.workspace;
            check("cublasSetWorkspace", (api.set_workspace)(raw, address, bytes)).map(|()| it)
        };
        lane.run(open)?.map_err(|cause| Error::LibraryUnavailable { cause: Arc::new(cause) })
    }

    /// Puts a product of `f64`s, or else of `f32`s, on the stream. It writes all of `c`, and reads none of it.
    ///
    /// # Safety
    ///
    /// The lane's context must be current. Whenever the work runs, the addresses must hold such matrices, and
    /// no other work may use them in conflict or use the workspace.
    pub unsafe fn multiply(
        &mut self,
        is_double: bool,
        gemm: Gemm,
        addresses: [u64; 3],
    ) -> Result<(), CublasError> {
        // The first product loads cuBLAS's kernels.
        let _pass = (!std::mem::replace(&mut self.has_multiplied, true)).then(exit::long_pass);
        // SAFETY: the caller gives the same promises.
        unsafe {
            match is_double {
                true => check("cublasDgemm", self.call(self.api.dgemm, gemm, addresses)),
                false => check("cublasSgemm", self.call(self.api.sgemm, gemm, addresses)),
            }
        }
    }

    /// cuBLAS counts by columns and so sees each matrix transposed. It is therefore asked for `cᵀ = bᵀ aᵀ`.
    ///
    /// # Safety
    ///
    /// The caller must keep the contract of [`Self::multiply`].
    unsafe fn call<F: From<u8>>(
        &self,
        function: GemmFunction<F>,
        Gemm { m, n, k, a, b, c_pitch }: Gemm,
        [at_a, at_b, at_c]: [u64; 3],
    ) -> c_int {
        // `CUBLAS_OP_N` is 0, and `CUBLAS_OP_T` is 1.
        let [op_a, op_b] = [a, b].map(|it| c_int::from(it.is_transposed));
        let (raw, alpha, beta) = (self.handle.0, &F::from(1), &F::from(0));
        // SAFETY: the caller vouches for the matrices, and the two scalars are read before the call returns.
        unsafe {
            function(
                raw, op_b, op_a, n, m, k, alpha, at_b, b.pitch, at_a, a.pitch, beta, at_c, c_pitch,
            )
        }
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the handle, and work in flight would still hold its library.
        self.lane.close(|| _ = unsafe { (self.api.destroy)(self.handle.0) });
    }
}
