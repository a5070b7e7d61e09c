//! What the tests may expect of the CUDA GPU.

/// Returns whether it has programmatic dependent launch and clusters, and does not imitate a GPU that lacks them.
pub fn is_hopper_or_later() -> bool {
    let (major, _) = cudarc::driver::CudaContext::new(0).unwrap().compute_capability().unwrap();
    let imitated = std::env::var("KERNWEAVE_CUDA_IMITATE").unwrap_or_default();
    major >= 9 && !["7.", "8."].iter().any(|it| imitated.contains(it))
}
