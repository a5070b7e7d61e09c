//! Whole programs, in which kernels pass their results to one another through a graph.

mod cholesky;
mod dag;
mod decode;
mod existing_cuda;
mod libraries;
mod soak;
mod solve;
mod textbook;
mod wave;
