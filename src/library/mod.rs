//! What most programs need, written as users' own kernels are, so that it runs and fuses on every back end.

mod offset;
mod prefix_sum;
mod random;

pub use prefix_sum::{exclusive_prefix_sum, prefix_sum};
pub use random::{Random, philox};
