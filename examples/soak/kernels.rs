//! The kernels' declarations, and their code for the host.

use kernweave::{Geometry, kernels};

kernels! {
    #[cuda(source = include_str!("kernels.cu"))]
    #[level_zero(source = include_str!("kernels.cl"))]
    #[args(count = chain.len())]
    #[requires(launch.threads()[0] >= chain.len())]
    unsafe extern {
        /// Has each value of `chain` absorb `salt`.
        #[host(advance_on_host)]
        pub safe fn advance(count: u32, salt: u32, chain: &mut [u32]);

        /// Has each value of `chain` absorb the one at the same index in `other`.
        #[level_zero(entry = "mix_chains")]
        #[host(mix_on_host)]
        #[requires(other.len() == chain.len())]
        pub safe fn mix(count: u32, other: &[u32], chain: &mut [u32]);
    }
}

/// The order of inputs matters, and each step can be undone, so an early error never fades.
pub fn absorb(value: u32, input: u32) -> u32 {
    value.wrapping_mul(0x9e37_79b1).wrapping_add(input).rotate_left(13)
}

fn advance_on_host(_: &Geometry, _count: u32, salt: u32, chain: &mut [u32]) {
    chain.iter_mut().for_each(|value| *value = absorb(*value, salt));
}

fn mix_on_host(_: &Geometry, _count: u32, other: &[u32], chain: &mut [u32]) {
    chain.iter_mut().zip(other).for_each(|(value, &input)| *value = absorb(*value, input));
}
