"""The cases, and the forms in which each framework compiles them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .numerical import adam, cg, mlp, paths
from .program import Program
from .stencils import burgers, corners, fdtd, heat, lbm, multigrid


class Case(NamedTuple):
    make: Callable[[], Program]
    # Each framework's forms begin with one that is quick to compile and likely to be near the best.
    jax: str
    torch: str


class Job(NamedTuple):
    case: str
    framework: str
    form: str  # It is `WAY/PIECES`, or `WAY/PIECES/tuned`.


def sizes(
    name: str, make: Callable[[int], Program], by_label: dict[str, int], jax: str, torch: str
) -> dict[str, Case]:
    return {f"{name}-{it}": Case(partial(make, n), jax, torch) for it, n in by_label.items()}


def sides(*lengths: int) -> dict[str, int]:
    return {str(it): it for it in lengths}


# The cases that are slowest to compile come first, so that they do not end up running alone.
#
# PyTorch takes minutes to compile dozens of steps as one. A few steps to a piece show what fusion across
# steps can gain, and its CUDA graph replays the pieces at no further cost.
CASES: dict[str, Case] = {
    **sizes(
        "multigrid",
        multigrid,
        sides(2048, 128),
        jax="all_stored/by-1 pairs_stored/by-1 plain/by-1",
        torch="plain/by-1 plain/by-1/tuned",
    ),
    "mlp": Case(
        partial(mlp, 64),
        jax="sums/whole matmul/whole sums/by-1 matmul/by-1",
        torch="sums/by-1 matmul/by-1 sums/by-1/tuned matmul/by-1/tuned",
    ),
    **sizes(
        "lbm",
        lbm,
        sides(2048, 256),
        jax="pull/by-1 push/by-1 push/by-4",
        torch="pull/by-1 pull/by-1/tuned push/by-4",
    ),
    **sizes(
        "cg",
        cg,
        sides(2048, 300, 100, 32),
        jax="ell/by-1 ell/whole",
        torch="ell/by-1 ell/by-1/tuned ell/by-4",
    ),
    "corners-1080p": Case(
        partial(corners, 1920, 1080),
        jax="padded/whole masked_stored/whole padded_stored/whole",
        torch="padded/whole padded/whole/tuned",
    ),
    **sizes(
        "paths",
        paths,
        {"1m": 2**20, "4k": 2**12},
        jax="in_turn/whole at_once/whole in_turn/loop",
        torch="at_once/whole at_once/whole/tuned in_turn/by-16",
    ),
    **sizes(
        "burgers",
        burgers,
        sides(2048, 128),
        jax="masked/by-1 padded/by-1 masked/by-2",
        torch="masked/by-1 padded/by-1/tuned masked/by-1/tuned",
    ),
    **sizes(
        "fdtd",
        fdtd,
        sides(4096, 512, 128),
        jax="plain/by-1 plain/by-4 plain/whole",
        torch="plain/by-1 plain/by-1/tuned plain/by-4",
    ),
    "heat-3d-256": Case(
        partial(heat, 256),
        jax="plain/by-1 plain/by-2 plain/loop",
        torch="plain/by-1 plain/by-1/tuned",
    ),
    **sizes(
        "adam",
        adam,
        {"32m": 2**25, "1m": 2**20, "16k": 2**14},
        jax="plain/by-1 plain/whole plain/by-4",
        torch="in_place/by-1 in_place/by-1/tuned plain/by-4",
    ),
}


def jobs(cases: list[str], frameworks: list[str]) -> list[Job]:
    """Every case's first form comes before any second one, so that a deadline costs the least."""
    ranked = [
        (rank, Job(case, framework, form))
        for case in cases
        for framework in frameworks
        for rank, form in enumerate(getattr(CASES[case], framework).split())
    ]
    return [job for _, job in sorted(ranked, key=lambda it: it[0])]
