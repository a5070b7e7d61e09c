"""Compiles one form of a program. A process does this once, and imports only the framework it needs."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .program import Array, Arrays, Framework, Program, Step


class Form(NamedTuple):
    way: str
    pieces: str
    is_tuned: bool

    @staticmethod
    def parse(name: str) -> "Form":
        way, pieces, *rest = name.split("/")
        return Form(way, pieces, rest == ["tuned"])

    def cut(self, fw: Framework, apply: Callable[..., Arrays]) -> Framework:
        """Makes `fw` take its steps in pieces, each through `apply`, if this form has pieces."""
        if not self.pieces.startswith("by-"):
            return fw
        return fw._replace(apply=apply, steps_a_piece=int(self.pieces.removeprefix("by-")))


class Compiled(NamedTuple):
    """Each function waits for the device."""

    device: str
    reset: Callable[[], None]
    run: Callable[[], None]
    result: Callable[[], Arrays]


def compile_jax(program: Program, form: Form, device: str) -> Compiled:
    # JAX would otherwise take most of the GPU's memory and leave the other workers short.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import jax.numpy as jnp

    def apply(step: Step, *arguments: Any) -> Arrays:
        return store(step(*arguments))

    def store(arrays: Arrays) -> Arrays:
        return tuple(jax.lax.optimization_barrier(arrays))

    jax.config.update("jax_enable_x64", program.state[0].dtype == np.float64)
    jax.config.update("jax_default_matmul_precision", "highest")  # The default would be TF32.
    fw = form.cut(Framework(jnp, jnp.arange, jnp.pad, store), apply)
    if form.pieces == "loop":
        # With two steps in a turn, XLA can go between two buffers and need not copy back.
        fw = fw._replace(scan=partial(jax.lax.scan, unroll=2))
    target = jax.devices(device)[0]
    first, inputs = jax.device_put((tuple(program.state), program.inputs), target)
    state = jax.tree.map(jnp.copy, first)
    jit = partial(jax.jit, donate_argnums=0, keep_unused=True)
    way = program.ways[form.way]
    compiled = jit(lambda *arguments: tuple(way(fw, *arguments))).lower(state, *inputs).compile()
    # The reset keeps the state's addresses, or XLA would have to update its CUDA graph in each run.
    restore = jit(lambda _, first: jax.tree.map(jnp.copy, first))

    def reset() -> None:
        nonlocal state
        state = jax.block_until_ready(restore(state, first))

    def run() -> None:
        nonlocal state
        state = compiled(state, *inputs)
        state[0].block_until_ready()  # All results of one call are ready together.

    def result() -> Arrays:
        return [np.array(it) for it in state[program.result]]

    return Compiled(str(target.device_kind), reset, run, result)


def compile_torch(program: Program, form: Form, device: str) -> Compiled:
    # The workers fill the cores already, and a pool for each would take seconds to start.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    import torch

    def arange(length: int) -> Array:
        return torch.arange(length, dtype=torch.int32, device=device)

    def pad(
        a: Array, widths: Sequence[tuple[int, int]], mode: str = "constant", constant_values: float = 0
    ) -> Array:
        flat = [width for pair in reversed(widths) for width in pair]
        if mode == "edge":
            # PyTorch repeats the edges of the last two axes only if there is an axis before them.
            return torch.nn.functional.pad(a[None], flat[:4], mode="replicate")[0]
        return torch.nn.functional.pad(a, flat, value=constant_values)

    def piece(step: Step, *arguments: Any) -> Arrays:
        return tuple(step(*arguments))

    on_gpu = device == "cuda"
    name = torch.cuda.get_device_name() if on_gpu else device
    tunes = on_gpu and form.is_tuned
    options = {"assert_indirect_indexing": False, "max_autotune": tunes}
    options["coordinate_descent_tuning"] = tunes
    jit: Any = partial(torch.compile, fullgraph=True, dynamic=False, options=options)
    fw, way = form.cut(Framework(torch, arange, pad, tuple), jit(piece)), program.ways[form.way]
    compiled = jit(way) if form.pieces == "whole" else way
    first, state, inputs = (
        tuple(torch.tensor(it, device=device) for it in arrays)
        for arrays in (program.state, program.state, program.inputs)
    )
    wait, last = torch.cuda.synchronize if on_gpu else torch.cpu.synchronize, list(state)

    def reset() -> None:
        for now, then in zip(state, first):
            now.copy_(then)
        wait()

    def record() -> None:
        last[:] = compiled(fw, state, *inputs)

    submit = record
    if on_gpu:
        # Compiling, tuning and cuBLAS's set-up cannot be captured, so they come first, on that stream.
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        wait()
        with torch.cuda.stream(stream):
            for _ in range(3):
                record()
        wait()
        # Replays write to the tensors that end up in `last`.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            record()
        submit = graph.replay

    def run() -> None:
        submit()
        wait()

    def result() -> Arrays:
        return [it.cpu().numpy() for it in last[program.result]]

    return Compiled(name, reset, run, result)


COMPILERS = {"jax": compile_jax, "torch": compile_torch}
