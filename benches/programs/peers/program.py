"""What a program provides, and what it may use of a framework."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

Array = Any  # It may be NumPy's, JAX's or PyTorch's.
Arrays = Sequence[Array]
Step = Callable[..., Arrays]  # It takes a `Framework`, the state and inputs, and gives the next state.


def call(step: Step, *arguments: Any) -> Arrays:
    return step(*arguments)


class Framework(NamedTuple):
    """What lets a program be written once for both frameworks and all forms."""

    xp: Any
    arange: Callable[[int], Array]
    # It takes a pair of widths for each axis, and then `mode` or `constant_values` as NumPy does.
    pad: Callable[..., Array]
    # It asks the compiler to store these arrays, and not to compute them again for each reader.
    store: Callable[[Arrays], Arrays]
    # It calls a step as one piece, which nothing outside it is fused with.
    apply: Callable[..., Arrays] = call
    steps_a_piece: int = 1
    scan: Callable[..., tuple[Arrays, None]] | None = None

    def repeat(
        self, count: int, step: Step, state: Arrays, *inputs: Array, rows: Array | None = None
    ) -> Arrays:
        """Takes `count` steps. Each gets its own of the `rows`, if there are any, as a last input."""
        if self.scan:

            def turn(state: Arrays, row: Array | None) -> tuple[Arrays, None]:
                return take(self, state, step, 1, None if row is None else row[None], *inputs), None

            return self.scan(turn, tuple(state), rows, length=count)[0]
        for first in range(0, count, self.steps_a_piece):
            length = min(self.steps_a_piece, count - first)
            own = None if rows is None else rows[first : first + length]
            state = self.apply(take, self, state, step, length, own, *inputs)
        return state


def take(
    fw: Framework, state: Arrays, step: Step, count: int, rows: Array | None, *inputs: Array
) -> Arrays:
    for k in range(count):
        state = step(fw, state, *inputs) if rows is None else step(fw, state, *inputs, rows[k])
    return tuple(state)


class Program(NamedTuple):
    steps: int
    state: Arrays
    inputs: Arrays
    ways: dict[str, Step]  # Each does a whole run.
    result: slice = slice(1)
    # It turns an array of the result into what the Rust program has, after the run.
    finish: Callable[[Array], Array] = np.asarray


def random_fractions(count: int) -> Array:
    x: Array = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return (x ^ (x >> 31)).astype(np.float32) / np.float32(2.0**64)


def scalars_by_step(*columns: Array) -> Array:
    """Makes `rows` of numbers that change from step to step, which as constants would each cost a compile.

    A row has 16 bytes, since PyTorch copies an input that is aligned to less.
    """
    return np.pad(np.stack(columns, 1), ((0, 0), (0, 4 - len(columns)))).astype(np.float32)
