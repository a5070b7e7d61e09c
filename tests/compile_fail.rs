//! Mistakes that must not compile, and what rustc says about each.
//!
//! After a change, rewrite the snapshots with `TRYBUILD=overwrite` and read them.

#[test]
fn each_mistake_gives_one_clear_error() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
