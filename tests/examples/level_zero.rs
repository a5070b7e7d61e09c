//! The host's checks again, on the examples' OpenCL C.

use crate::{cholesky, dag, data, soak, solve, wave};

#[test]
#[ignore = "needs a Level Zero device with f64, and KERNWEAVE_DATA"]
fn matrices_solve_as_in_scipy() {
    data::check_matrices("level-zero");
}

#[test]
#[ignore = "needs a Level Zero device and KERNWEAVE_DATA"]
fn graphs_match_networkx() {
    data::check_graphs("level-zero");
}

#[test]
#[ignore = "needs a Level Zero device with f64"]
fn poisson_gives_all_ones_and_the_same_bits_twice() {
    solve::check_poisson("level-zero", 130, 273);
}

#[test]
#[ignore = "needs a Level Zero device with f64"]
fn the_iteration_limit_is_exact() {
    solve::check_iteration_limit("level-zero");
}

#[test]
#[ignore = "needs a Level Zero device with f64"]
fn indefinite_and_overflowing_matrices_are_refused() {
    solve::check_breakdowns("level-zero");
}

#[test]
#[ignore = "needs a Level Zero device"]
fn graphs_may_be_empty_wide_or_long() {
    dag::check_empty("level-zero");
    dag::check_wide_fan_in("level-zero");
    dag::check_long_chain("level-zero");
}

#[test]
#[ignore = "needs a Level Zero device"]
fn a_stream_of_tasks_verifies_and_leaks_no_event() {
    soak::check_streams("level-zero", &[0, 1, 100_000]);
}

#[test]
#[ignore = "needs a Level Zero device with f64, and KERNWEAVE_DATA"]
fn determinants_match_scipy() {
    data::check_determinants("level-zero", data::ROWS_FOR_A_CPU);
}

#[test]
#[ignore = "needs a Level Zero device with f64"]
fn cholesky_takes_any_tile_and_refuses_what_it_cannot_factorise() {
    cholesky::check_tiles("level-zero");
    cholesky::check_refusals("level-zero");
}

#[test]
#[ignore = "needs a Level Zero device"]
fn waves_have_the_bits_of_plain_rust() {
    wave::check_checksums("level-zero");
}
