"""The programs of this benchmark in JAX and in PyTorch, on CUDA GPU 0.

    python3 benches/programs/frameworks.py [FILTER ...] [--framework jax|torch] [--json] [--device cpu]

Each framework compiles a program in several forms, and the fastest counts:

    whole   The run is unrolled and compiled as one, so that fusion may cross steps and drop dead sums.
    steps   Fusion stays inside a step, which PyTorch does in place.
    loop    JAX keeps the run as a `fori_loop`.

`paths` and `mlp` are also written in two ways each, since the better one depends on the compiler.

JAX is given its state by donation, and PyTorch replays a run as one CUDA graph. As in the Rust
benchmark, `us` is the median time of a run from submission to completion, after an untimed reset, and
the table shows µs a step. The data are the same too, so `sum` should be close to what `--verify`
prints there. All forms must agree on the result. `--device cpu` is for checking this script.
"""

import argparse
import json
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

WARM_UP_RUNS, RUNS, TOLERANCE = 8, 48, 1e-4

Array = Any  # It may be NumPy's, JAX's or PyTorch's.
Arrays = Sequence[Array]
Step = Callable[..., Arrays]  # It takes a `Framework`, the state and inputs, and gives the next state.


class Framework(NamedTuple):
    """What lets a program be written once for both frameworks and all forms."""

    xp: Any
    pad: Callable[[Array, tuple[int, int]], Array]
    apply: Callable[..., Arrays] = lambda step, *arguments: step(*arguments)
    loop: Callable[..., Arrays] | None = None

    def repeat(self, count: int, body: Callable[[Any, Arrays], Arrays], state: Arrays) -> Arrays:
        if self.loop:
            return self.loop(0, count, body, state)
        for turn in range(count):
            state = body(turn, state)
        return state


class Program(NamedTuple):
    steps: int
    state: Arrays
    inputs: Arrays
    ways: dict[str, Step]  # Each does a whole run.
    result: slice = slice(1)
    forms: tuple[str, ...] = ("whole", "steps", "loop")


def random_fractions(count: int) -> Array:
    x: Array = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return (x ^ (x >> 31)).astype(np.float32) / np.float32(2.0**64)


def adam(n: int) -> Program:
    steps, shift = 32, 32

    def step(fw: Framework, state: Arrays, other: Array, first: Array, second: Array) -> Arrays:
        # A gradient of zero leaves the last parameters as they are, so no update is of a slice.
        (p, m, v), gradient = state, fw.pad(other[shift:], (0, shift))
        m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient * gradient
        return p - 0.001 * (m * first) / (fw.xp.sqrt(v * second) + 1e-8), m, v

    def run(fw: Framework, state: Arrays) -> Arrays:
        def both_sets(turn: Any, state: Arrays) -> Arrays:
            corrections = [1 / (1 - decay ** (turn + 1)) for decay in (0.9, 0.999)]
            even = fw.apply(step, fw, state[:3], state[3], *corrections)
            return *even, *fw.apply(step, fw, state[3:], even[0], *corrections)

        return fw.repeat(steps // 2, both_sets, state)

    values, zeros = random_fractions(n + shift) + 0.5, np.zeros(n + shift, np.float32)
    return Program(steps, (values, zeros, zeros) * 2, (), {"plain": run}, slice(3, 4))


def cg(side: int) -> Program:
    steps, n = 48, side * side

    def step(fw: Framework, state: Arrays, columns: Array, values: Array, inverse: Array) -> Arrays:
        x, r, p, _, old = state
        q = sum(values[k] * p[columns[k]] for k in range(len(columns)))
        alpha = old / (p * q).sum()
        x, r = x + alpha * p, r - alpha * q
        z = inverse * r
        # These keep an axis, as `torch.compile` can lose a write to a float64 tensor that has none.
        new = (r * z).sum()[None]
        return x, r, z + new / old * p, (r * r).sum()[None], new

    def run(fw: Framework, state: Arrays, *inputs: Array) -> Arrays:
        return fw.repeat(steps, lambda _, state: fw.apply(step, fw, state, *inputs), state)

    # The matrix stays data, but with rows padded to one length (ELL): neither compiler fuses CSR.
    i, b = np.arange(n, dtype=np.int32), random_fractions(n).astype(np.float64)
    present = np.stack([i >= side, i % side > 0, i >= 0, i % side < side - 1, i < n - side])
    columns = np.where(present, np.stack([i - side, i - 1, i, i + 1, i + side]), i)
    values = np.where(present, np.where(columns == i, 4.0, -1.0), 0.0)
    state = np.zeros(n), b, b / 4, np.zeros(1), np.array([b @ b / 4])
    return Program(steps, state, (columns, values, np.full(n, 0.25)), {"ell": run})


def paths(n: int) -> Program:
    steps, spot, strike, drift, spread = 64, 100.0, 105.0, 0.03 / 64, 0.025

    # PyTorch has little arithmetic on uint32, so these get the same bits from int32.
    def shift(x: Array, bits: int) -> Array:
        return (x >> bits) & ((1 << (32 - bits)) - 1)

    def mix(x: Array) -> Array:
        x = (x ^ shift(x, 16)) * 0x7FEB352D
        x = (x ^ shift(x, 15)) * (0x846CA68B - 2**32)
        return x ^ shift(x, 16)

    def growth(xp: Any, seed: Array) -> Array:
        first = mix(seed)
        second = mix(first + (0x9E3779B9 - 2**32))
        u, angle = (shift(first, 8) + 1) * 2.0**-24, shift(second, 8) * (math.tau / 2**24)
        return drift + spread * (xp.sqrt(-2.0 * xp.log(u)) * xp.cos(angle))

    def in_turn(fw: Framework, _: Arrays, path: Array, _times: Array) -> Arrays:
        seed, zeros = mix(path), fw.xp.zeros_like(path, dtype=fw.xp.float32)

        def step(turn: Any, state: Arrays) -> Arrays:
            price = state[0] * fw.xp.exp(growth(fw.xp, seed + turn))
            return price, state[1] + price / steps

        mean = fw.repeat(steps, step, (zeros + spot, zeros))[1]
        return ((mean - strike).clip(min=0).mean(),)

    # Drawing for all times at once fills a GPU that a few thousand paths would leave idle.
    def at_once(fw: Framework, _: Arrays, path: Array, times: Array) -> Arrays:
        prices = spot * fw.xp.exp(growth(fw.xp, mix(path)[:, None] + times).cumsum(1))
        return ((prices.mean(1) - strike).clip(min=0).mean(),)

    # The indices are inputs, so that no compiler can work out the price ahead of the run.
    inputs = np.arange(n, dtype=np.int32), np.arange(steps, dtype=np.int32)
    ways: dict[str, Step] = {"in_turn": in_turn, "at_once": at_once}
    return Program(1, (np.zeros((), np.float32),), inputs, ways, forms=("whole", "loop"))


def mlp(batch: int) -> Program:
    steps, widths, layers = 8, (32, 64, 64, 10), 3

    def step(fw: Framework, state: Arrays, x: Array, target: Array, fused: bool) -> Arrays:
        def product(a: Array, b: Array) -> Array:
            # A sum of products can fuse with its neighbours, which a library's product cannot.
            return (a[:, :, None] * b).sum(1) if fused else a @ b

        values, speeds, outputs = state[1 : 1 + 2 * layers], state[1 + 2 * layers :], [x]
        for layer in range(layers):
            y = product(outputs[-1], values[2 * layer]) + values[2 * layer + 1]
            outputs.append(y.clip(min=0) if layer + 1 < layers else y)
        error = outputs[-1] - target
        slope = error * (2 / (batch * widths[-1]))
        gradients: Arrays = []
        for layer in reversed(range(layers)):
            gradients = [product(outputs[layer].T, slope), slope.sum(0), *gradients]
            if layer > 0:
                slope = fw.xp.where(outputs[layer] > 0, product(slope, values[2 * layer].T), 0.0)
        speeds = [0.9 * speed + gradient for speed, gradient in zip(speeds, gradients)]
        return (error * error).mean(), *[it - 0.01 * by for it, by in zip(values, speeds)], *speeds

    def run(fused: bool, fw: Framework, state: Arrays, *inputs: Array) -> Arrays:
        return fw.repeat(steps, lambda _, state: fw.apply(step, fw, state, *inputs, fused), state)

    def noise(scale: float, *shape: int) -> Array:
        return (random_fractions(math.prod(shape)).reshape(shape) - 0.5) * scale

    values = [it for a, b in zip(widths, widths[1:]) for it in (noise(0.5, a, b), noise(0.1, b))]
    state = np.zeros((), np.float32), *values, *map(np.zeros_like, values)
    inputs = noise(2.0, batch, widths[0]), noise(2.0, batch, widths[-1])
    ways: dict[str, Step] = {"matmul": partial(run, False), "sums": partial(run, True)}
    return Program(steps, state, inputs, ways, slice(2))


CASES: dict[str, Callable[[], Program]] = {
    **{f"adam-{name}": partial(adam, 2**k) for name, k in [("16k", 14), ("1m", 20), ("32m", 25)]},
    **{f"cg-{side}": partial(cg, side) for side in (32, 100, 300, 2048)},
    **{f"paths-{name}": partial(paths, 2**k) for name, k in [("4k", 12), ("1m", 20)]},
    "mlp": partial(mlp, 64),
}


def median_us(reset: Callable[[], None], run: Callable[[], None]) -> float:
    """Both functions must wait for the device."""
    samples = []
    for _ in range(WARM_UP_RUNS + RUNS):
        reset()
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples[WARM_UP_RUNS:]) * 1e6


def time_jax(program: Program, way: Step, form: str, device: str) -> tuple[float, Arrays]:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", program.state[0].dtype == np.float64)
    jax.config.update("jax_default_matmul_precision", "highest")  # The default would be TF32.
    fw = Framework(jnp, jnp.pad, loop=jax.lax.fori_loop if form == "loop" else None)
    if form == "steps":
        fw = fw._replace(apply=lambda step, *rest: jax.lax.optimization_barrier(step(*rest)))
    first, inputs = jax.device_put((program.state, program.inputs), jax.devices(device)[0])
    state = jax.tree.map(jnp.copy, first)
    jit = partial(jax.jit, donate_argnums=0, keep_unused=True)
    compiled = jit(partial(way, fw)).lower(state, *inputs).compile()
    # The reset keeps the state's addresses, or XLA would have to update its CUDA graph in each run.
    restore = jit(lambda _, first: jax.tree.map(jnp.copy, first))

    def reset() -> None:
        nonlocal state
        state = jax.block_until_ready(restore(state, first))

    def run() -> None:
        nonlocal state
        state = compiled(state, *inputs)
        state[0].block_until_ready()  # All results of one call are ready together.

    return median_us(reset, run), [np.array(it) for it in state[program.result]]


def time_torch(program: Program, way: Step, form: str, device: str) -> tuple[float, Arrays]:
    import torch

    def in_place(step: Step, fw: Framework, state: Arrays, *inputs: Array) -> Arrays:
        for old, new in zip(state, step(fw, state, *inputs)):
            old.copy_(new)
        return state

    torch.compiler.reset()
    torch._dynamo.config.recompile_limit = 64  # Each of Adam's corrections gets its own kernel.
    on_gpu = device == "cuda"
    options = {"assert_indirect_indexing": False, "max_autotune": on_gpu}
    options["coordinate_descent_tuning"] = on_gpu
    jit: Any = partial(torch.compile, fullgraph=True, dynamic=False, options=options)
    fw = Framework(torch, torch.nn.functional.pad)
    fw, compiled = (fw._replace(apply=jit(in_place)), way) if form == "steps" else (fw, jit(way))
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
        # JAX's threads may call CUDA meanwhile. Replays write to the tensors that end up in `last`.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            record()
        submit = graph.replay

    def run() -> None:
        submit()
        wait()

    return median_us(reset, run), [it.cpu().numpy() for it in last[program.result]]


def device_name(framework: str, device: str) -> str:
    """Raises an error if the framework or the device is missing."""
    if framework == "jax":
        # JAX would otherwise take most of the GPU's memory and leave PyTorch short.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        import jax

        return str(jax.devices(device)[0].device_kind)
    import torch

    return torch.cuda.get_device_name() if device == "cuda" else device


def measure(case: str, names: dict[str, str], device: str, as_json: bool) -> None:
    program, expected = CASES[case](), None
    for framework, name in names.items():
        variant, timer = ("jax", time_jax) if framework == "jax" else ("pytorch", time_torch)
        times = {}
        for form in (it for it in program.forms if it != "loop" or framework == "jax"):
            for label, way in program.ways.items():
                times[f"{label}/{form}"], result = timer(program, way, form, device)
                found = np.concatenate([it.ravel() for it in result], dtype=np.float64)
                expected = found if expected is None else expected
                error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
                if not error <= TOLERANCE:
                    raise ValueError(f"the result of {variant}, {label}/{form} is off by {error:.1e}")
        us, best = min((us, form) for form, us in times.items())
        per_step, total = us / program.steps, found.sum()
        row = {"case": case, "variant": variant, "device": name, "us": us, "us_per_step": per_step}
        row |= {"sum": total, "form": best, "forms_us": times}
        line = f"{case:10}{variant:9}{per_step:12.3f}{total:14.6e}  {best:15}{name}"
        print(json.dumps(row) if as_json else line, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("filter", nargs="*", help="run only the cases whose names contain one of these")
    parser.add_argument("--framework", choices=["jax", "torch"], help="run only this one")
    parser.add_argument("--json", action="store_true", help="print a JSON object a line")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    arguments = parser.parse_args()
    cases = [case for case in CASES if any(it in case for it in arguments.filter or [""])]
    if not cases:
        parser.error(f"no case matches; the cases are {', '.join(CASES)}")
    names, failed = {}, False
    for framework in [arguments.framework] if arguments.framework else ["jax", "torch"]:
        try:
            names[framework] = device_name(framework, arguments.device)
        except (ImportError, RuntimeError, AssertionError) as error:
            sys.exit(f"error: {framework} cannot run on {arguments.device}: {error}")
    if not arguments.json:
        print(f"{'case':10}{'variant':9}{'µs a step':>12}{'sum':>14}  {'form':15}device")
    for case in cases:
        try:
            measure(case, names, arguments.device, arguments.json)
        except Exception as error:  # One failure should not hide the other results.
            print(f"error: {case}: {error}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
