//! Runs the built examples as a user would.
//!
//! `cargo test` builds them. `cargo test --test examples` does not, so run `cargo build --examples`
//! before that.

mod cholesky;
mod cuda;
mod dag;
mod data;
mod example;
mod existing_cuda;
mod intel;
mod level_zero;
mod libraries;
mod matrix_market;
mod options;
mod soak;
mod solve;
mod wave;
