//! The `wave` example's kernels. `tests/examples` runs them.

#[path = "../../../examples/wave/kernels.rs"]
mod kernels;

use kernels::{pull, reflect, rise, splash};

compiles_under_nvrtc!(pull, reflect, rise, splash);
