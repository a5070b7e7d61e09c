//! The kernels' declarations, and their code for the host.

use kernweave::{Geometry, kernels};

kernels! {
    #[cuda(source = include_str!("kernels.cu"))]
    #[level_zero(source = include_str!("kernels.cl"))]
    unsafe extern {
        /// Computes one task's value from its parents', of which there may be any number.
        ///
        /// # Safety
        ///
        /// `values` must be a buffer's address, and the launch must declare that it reads the
        /// element at each index in `parents`.
        #[host(evaluate_on_host)]
        #[block(32)]
        #[args(count = parents.len())]
        #[requires(value.len() == 1, launch.grid() == [1, 1, 1])]
        pub fn evaluate(position: u32, values: u64, count: u32, parents: &[u32], value: Out<u32>);

        /// Adds the values to `total`.
        #[host(add_up_on_host)]
        #[args(count = values.len())]
        #[requires(total.len() == 1)]
        pub safe fn add_up(count: u32, values: &[u32], total: &mut [u32]);
    }
}

/// # Safety
///
/// As for [`evaluate`].
unsafe fn evaluate_on_host(
    _: &Geometry,
    position: u32,
    values: u64,
    _count: u32,
    parents: &[u32],
    value: &mut [u32],
) {
    let values = std::ptr::with_exposed_provenance::<u32>(values as usize);
    // SAFETY: the launch declared these reads, so the elements exist and no task is writing them.
    let inputs = parents.iter().map(|&parent| unsafe { values.add(parent as usize).read() });
    value[0] = inputs.fold(0, u32::wrapping_add).wrapping_mul(31).wrapping_add(position);
}

fn add_up_on_host(_: &Geometry, _count: u32, values: &[u32], total: &mut [u32]) {
    total[0] = values.iter().copied().fold(total[0], u32::wrapping_add);
}
