//! Fused runs against unfused ones, bit for bit. These tests need a CUDA GPU:
//!
//! ```text
//! cargo test --test fusion -- --ignored
//! ```
//!
//! `KERNWEAVE_TEST_REPLAYS=N` sets the replays of the longest tests, which are 1,000 by default.
//! `PROPTEST_CASES=N` generates that many programs in place of 64, and `PROPTEST_RNG_SEED=N` other ones.

mod corpus;
mod harness;
#[path = "../common/hopper.rs"]
mod hopper;
mod programs;

#[path = "."]
mod cuda {
    mod choosing;
    mod costs;
    mod differential;
    mod loops;
    mod queues;
    mod rewriting;
    mod transfers;
    mod tuning;
    mod updates;
}
