//! What most programs need, for every back end. All but large matrix products are written as users' own kernels are,
//! and so can fuse.

mod matmul;
mod offset;
mod prefix_sum;
mod random;

pub use matmul::{Factor, matmul};
pub use prefix_sum::{exclusive_prefix_sum, prefix_sum};
pub use random::{Random, philox};
