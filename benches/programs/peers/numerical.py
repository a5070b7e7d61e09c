"""The programs that are not on grids. Each has the data and the result of the Rust file of its name."""

import math
from functools import partial
from typing import Any

import numpy as np

from .program import Array, Arrays, Framework, Program, Step, random_fractions, scalars_by_step


def adam(n: int) -> Program:
    steps, shift = 32, 32

    def step(fw: Framework, state: Arrays, corrections: Array) -> Arrays:
        """The two sets change places after each step."""
        # A gradient of zero leaves the last parameters as they are, so no update is of a slice.
        (p, m, v), gradient = state[:3], fw.pad(state[3][shift:], ((0, shift),))
        m, v = 0.9 * m + 0.1 * gradient, 0.999 * v + 0.001 * gradient * gradient
        p = p - 0.001 * (m * corrections[0]) / (fw.xp.sqrt(v * corrections[1]) + 1e-8)
        return *state[3:], p, m, v

    # Only PyTorch can say this. XLA decides for itself where a result goes.
    def step_in_place(fw: Framework, state: Arrays, corrections: Array) -> Arrays:
        for old, new in zip(state, step(fw, state, corrections)[3:]):
            old.copy_(new)
        return *state[3:], *state[:3]

    def run(step: Step, fw: Framework, state: Arrays, corrections: Array) -> Arrays:
        return fw.repeat(steps, step, state, rows=corrections)

    turns = np.arange(steps) // 2 + 1
    corrections = scalars_by_step(1 / (1 - 0.9**turns), 1 / (1 - 0.999**turns))
    values = random_fractions(n + shift) + 0.5
    zeros = np.zeros_like(values)
    ways: dict[str, Step] = {"plain": partial(run, step), "in_place": partial(run, step_in_place)}
    return Program(steps, (values, zeros, zeros) * 2, (corrections,), ways, slice(3, 4))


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
        return fw.repeat(steps, step, state, *inputs)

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

    def begin(fw: Framework, path: Array) -> Arrays:
        zeros = fw.xp.zeros_like(path, dtype=fw.xp.float32)
        return mix(path), zeros + spot, zeros

    def step(fw: Framework, state: Arrays) -> Arrays:
        seed, price, mean = state
        price = price * fw.xp.exp(growth(fw.xp, seed))
        return seed + 1, price, mean + price / steps

    def pay_off(mean: Array) -> Arrays:
        return ((mean - strike).clip(min=0).mean(),)

    def in_turn(fw: Framework, _: Arrays, path: Array, _times: Array) -> Arrays:
        return fw.apply(pay_off, fw.repeat(steps, step, fw.apply(begin, fw, path))[2])

    # Drawing for all times at once fills a GPU that a few thousand paths would leave idle.
    def at_once(fw: Framework, _: Arrays, path: Array, times: Array) -> Arrays:
        prices = spot * fw.xp.exp(growth(fw.xp, mix(path)[:, None] + times).cumsum(1))
        return pay_off(prices.mean(1))

    # The indices are inputs, so that no compiler can work out the price ahead of the run.
    inputs = np.arange(n, dtype=np.int32), np.arange(steps, dtype=np.int32)
    ways: dict[str, Step] = {"in_turn": in_turn, "at_once": at_once}
    return Program(1, (np.zeros((), np.float32),), inputs, ways)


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
        return fw.repeat(steps, step, state, *inputs, fused)

    def noise(scale: float, *shape: int) -> Array:
        return (random_fractions(math.prod(shape)).reshape(shape) - 0.5) * scale

    values = [it for a, b in zip(widths, widths[1:]) for it in (noise(0.5, a, b), noise(0.1, b))]
    state: Arrays = np.zeros((), np.float32), *values, *map(np.zeros_like, values)
    inputs = noise(2.0, batch, widths[0]), noise(2.0, batch, widths[-1])
    ways: dict[str, Step] = {"matmul": partial(run, False), "sums": partial(run, True)}
    return Program(steps, state, inputs, ways, slice(2))
