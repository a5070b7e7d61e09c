//! cuBLAS on the raw driver's stream, in its default modes and with a workspace of its own.

use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::{result, sys};
use kernweave::Buffer;

use crate::case::Case;
use crate::common::Result;
use crate::comparison::Gpu;

const WORKSPACE_BYTES: usize = 32 << 20;

pub struct Cublas {
    handle: sys::cublasHandle_t,
    workspace: Buffer<u8>,
}

impl Cublas {
    pub fn open(gpu: &Gpu) -> Result<Self> {
        // SAFETY: it only loads the vendor's library. cudarc would panic if that is missing.
        if !unsafe { sys::is_culib_present() } {
            return Err("this benchmark needs cuBLAS on the library search path".into());
        }
        let workspace = gpu.device.zeros(WORKSPACE_BYTES)?;
        let it = Self { handle: result::create_handle()?, workspace };
        // SAFETY: the stream lasts until the process ends, and the workspace as long as the handle.
        unsafe {
            result::set_stream(it.handle, gpu.stream.raw().cast())?;
            sys::cublasSetWorkspace_v2(it.handle, it.workspace.address()? as _, WORKSPACE_BYTES)
                .result()?;
        }
        Ok(it)
    }

    /// cuBLAS counts by columns, so it is asked for `cᵀ = bᵀ aᵀ`.
    ///
    /// # Safety
    ///
    /// Whenever the work runs, the addresses must hold the case's matrices, in no conflicting use.
    pub unsafe fn multiply(&self, case: Case, [a, b, c]: [u64; 3]) -> Result<()> {
        let [m, n, k] = case.sizes.map(|it| it as i32);
        let [lda, ldb] = case.shapes().map(|[_, columns]| columns as i32);
        let [op_a, op_b] = case.transposes.map(|it| if it { CUBLAS_OP_T } else { CUBLAS_OP_N });
        macro_rules! call {
            ($gemm:path) => {{
                let (handle, a, b, c) = (self.handle, a as _, b as _, c as _);
                $gemm(handle, op_b, op_a, n, m, k, &1.0, b, ldb, a, lda, &0.0, c, n)
            }};
        }
        // SAFETY: the caller vouches for the matrices.
        Ok(unsafe { if case.is_double { call!(result::dgemm) } else { call!(result::sgemm) } }?)
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the handle, and its work has ended.
        _ = unsafe { result::destroy_handle(self.handle) };
    }
}
