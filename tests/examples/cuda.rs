//! The host's checks again, on the examples' CUDA kernels.

use crate::example::{command, run};
use crate::{cholesky, dag, data, soak, solve, wave};

#[test]
#[ignore = "needs a CUDA GPU and KERNWEAVE_DATA"]
fn matrices_solve_as_in_scipy() {
    data::check_matrices("cuda");
}

#[test]
#[ignore = "needs a CUDA GPU and KERNWEAVE_DATA"]
fn graphs_match_networkx() {
    data::check_graphs("cuda");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn more_rows_than_threads_give_all_ones_and_the_same_bits_twice() {
    solve::check_poisson("cuda", 600, 1174);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn the_iteration_limit_is_exact() {
    solve::check_iteration_limit("cuda");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn indefinite_and_overflowing_matrices_are_refused() {
    solve::check_breakdowns("cuda");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn graphs_may_be_empty_wide_or_long() {
    dag::check_empty("cuda");
    dag::check_wide_fan_in("cuda");
    dag::check_long_chain("cuda");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_stream_of_tasks_verifies_and_leaks_no_event() {
    soak::check_both_wait_modes("cuda");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn memory_levels_off() {
    soak::check_memory_levels_off("cuda");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn existing_cuda_c_and_ptx_run() {
    let outcome = run(&mut command("existing_cuda"));
    assert_eq!(outcome.code, Some(0), "{outcome:#?}");
    assert_eq!(outcome.stdout.lines().next(), Some("[10.0, 20.0, 30.0, 40.0]"));
}

#[test]
#[ignore = "needs a CUDA GPU and KERNWEAVE_DATA"]
fn determinants_match_scipy() {
    data::check_determinants("cuda", u64::MAX);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cholesky_takes_any_tile_and_refuses_what_it_cannot_factorise() {
    cholesky::check_tiles("cuda");
    cholesky::check_refusals("cuda");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn waves_have_the_bits_of_plain_rust() {
    wave::check_checksums("cuda");
}
