"""The programs on grids. Each has the data and the result of the Rust file of its name.

Boundaries are written as padding and masks, which fuse, and not as updates of slices, which would each
be a kernel.
"""

from functools import partial

import numpy as np

from .program import Array, Arrays, Framework, Program, Step, random_fractions, scalars_by_step


def beside(fw: Framework, a: Array, axis: int, outside: Array) -> tuple[Array, Array]:
    """Gives each cell's neighbours before and after it along an axis, with `outside` beyond the ends."""
    axis %= a.ndim
    length, lead, rest = a.shape[axis], (slice(None),) * axis, a.ndim - 1 - axis
    place = fw.arange(length).reshape((length,) + (1,) * rest)
    padded = fw.pad(a, ((0, 0),) * axis + ((1, 1),) + ((0, 0),) * rest)
    before = fw.xp.where(place > 0, padded[(*lead, slice(None, -2))], outside)
    return before, fw.xp.where(place < length - 1, padded[(*lead, slice(2, None))], outside)


def fdtd(n: int) -> Program:
    steps, row, column = 96, n // 2, n // 3

    def step(fw: Framework, state: Arrays, source: Array) -> Arrays:
        ex, ey, hz = state
        ey = ey - 0.5 * fw.pad(hz[1:] - hz[:-1], ((1, 0), (0, 0)))
        ex = ex - 0.5 * fw.pad(hz[:, 1:] - hz[:, :-1], ((0, 0), (1, 0)))
        curl = ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]
        hz = hz - 0.7 * fw.pad(curl, ((0, 1), (0, 1)))
        is_source = (fw.arange(n)[:, None] == row) & (fw.arange(n) == column)
        return ex, ey, fw.xp.where(is_source, hz + source[0], hz)

    def run(fw: Framework, state: Arrays, source: Array) -> Arrays:
        return fw.repeat(steps, step, state, rows=source)

    zeros: Array = np.zeros((n, n), np.float32)
    source = scalars_by_step(np.sin(0.3 * np.arange(steps)))
    state = zeros, zeros, random_fractions(n * n).reshape(n, n)
    return Program(steps, state, (source,), {"plain": run}, slice(2, 3))


def burgers(n: int) -> Program:
    steps, dt, viscosity, inflow = 96, 0.2, 0.05, 1.0

    def moved(u: Array, v: Array, c: Array, up: Array, down: Array, left: Array, right: Array) -> Array:
        carried = u * (c - left) + v * (c - up)
        return c + dt * (viscosity * (left + right + up + down - 4.0 * c) - carried)

    def advance(_: Framework, state: Arrays) -> Arrays:
        u, v = state[0][1:-1, 1:-1], state[1][1:-1, 1:-1]
        return [
            moved(u, v, a[1:-1, 1:-1], a[:-2, 1:-1], a[2:, 1:-1], a[1:-1, :-2], a[1:-1, 2:])
            for a in state
        ]

    def bound(fw: Framework, state: Arrays) -> Arrays:
        state = [fw.pad(it, ((0, 1), (0, 1)), mode="edge") for it in state]
        return [fw.pad(it, ((1, 0), (1, 0)), constant_values=inflow) for it in state]

    def whole_step(fw: Framework, state: Arrays) -> Arrays:
        return bound(fw, advance(fw, state))

    def interior_step(fw: Framework, state: Arrays) -> Arrays:
        def neighbours(a: Array, axis: int) -> Arrays:
            return beside(fw, a, axis, inflow)[0], beside(fw, a, axis, a)[1]

        return [moved(state[0], state[1], a, *neighbours(a, 0), *neighbours(a, 1)) for a in state]

    def padded(fw: Framework, state: Arrays) -> Arrays:
        return fw.repeat(steps, whole_step, state)

    # After the first step the boundary follows from the interior, so only the last step must store it.
    def masked(fw: Framework, state: Arrays) -> Arrays:
        return fw.apply(bound, fw, fw.repeat(steps - 1, interior_step, fw.apply(advance, fw, state)))

    state = tuple(random_fractions(2 * n * n).reshape(2, n, n) + 0.5)
    return Program(steps, state, (), {"padded": padded, "masked": masked}, slice(2))


def multigrid(n: int) -> Program:
    cycles, coarsest = 4, 4

    # A mask stands in for the ghost cells, which saves their kernels.
    def around(fw: Framework, u: Array) -> Arrays:
        return *beside(fw, u, 0, -u), *beside(fw, u, 1, -u)

    def laplacian(fw: Framework, u: Array) -> Array:
        up, down, left, right = around(fw, u)
        return (up - u) + (down - u) + (left - u) + (right - u)

    def cycle(fw: Framework, stride: int | None, area: float, f: Array, u: Array | None) -> Array:
        """A guess of `None` is zero. The result of one sweep in `stride` is stored, or else the compiler chooses."""

        def kept(a: Array, sweep: int = 0) -> Array:
            return fw.store([a])[0] if stride and sweep % stride == 0 else a

        def smooth(u: Array | None, sweeps: int) -> Array:
            for sweep in range(1, sweeps + 1):
                if u is None:
                    u = -0.2 * area * f
                else:
                    u = kept(u + 0.2 * (laplacian(fw, u) - area * f), sweep)
            return u

        side, half = f.shape[0], f.shape[0] // 2
        if side <= coarsest:
            return smooth(u, 8)
        u = smooth(u, 2)
        r = f - laplacian(fw, u) / area
        coarse_f = kept(0.25 * ((r[::2, ::2] + r[::2, 1::2]) + (r[1::2, ::2] + r[1::2, 1::2])))
        error = cycle(fw, stride, 4 * area, coarse_f, None)
        # Once each coarse cell is repeated, the mean of four neighbours is the prolongation.
        error = fw.xp.broadcast_to(error[:, None, :, None], (half, 2, half, 2)).reshape(side, side)
        up, down, left, right = around(fw, error)
        return smooth(kept(u + 0.25 * (up + down + left + right)), 2)

    def step(fw: Framework, state: Arrays, f: Array, stride: int | None) -> Arrays:
        return (cycle(fw, stride, 1.0, f, state[0]),)

    def run(stride: int | None, fw: Framework, state: Arrays, f: Array) -> Arrays:
        return fw.repeat(cycles, step, state, f, stride)

    def with_ghosts(u: Array) -> Array:
        whole = np.pad(u, 1)
        whole[[0, -1], 1:-1], whole[1:-1, [0, -1]] = -u[[0, -1]], -u[:, [0, -1]]
        return whole

    f = random_fractions(n * n).reshape(n, n) - 0.5
    strides = {"plain": None, "all_stored": 1, "pairs_stored": 2}
    ways: dict[str, Step] = {name: partial(run, stride) for name, stride in strides.items()}
    return Program(cycles, (np.zeros_like(f),), (f,), ways, finish=with_ghosts)


def corners(width: int, height: int) -> Program:
    frames = 4

    def padded(fw: Framework, image: Array) -> Arrays:
        """Gives the image as seen from each place in a window of three by three, row by row."""
        image = fw.pad(image, ((0, 0), (1, 1), (1, 1)), mode="edge")
        return [image[:, y : y + height, x : x + width] for y in range(3) for x in range(3)]

    def masked(fw: Framework, image: Array) -> Arrays:
        def three(a: Array, axis: int) -> Arrays:
            before, after = beside(fw, a, axis, a)
            return before, a, after

        return [it for row in three(image, 1) for it in three(row, 2)]

    # The frames are one batch, so that each kernel is launched once.
    def run(window: Step, stores: bool, fw: Framework, _: Arrays, colours: Array) -> Arrays:
        grey = 0.299 * colours[..., 0] + 0.587 * colours[..., 1] + 0.114 * colours[..., 2]
        w = window(fw, fw.store([grey])[0] if stores else grey)
        dx = (w[2] - w[0]) + 2.0 * (w[5] - w[3]) + (w[8] - w[6])
        dy = (w[6] - w[0]) + 2.0 * (w[7] - w[1]) + (w[8] - w[2])
        dx, dy = fw.store([dx, dy]) if stores else (dx, dy)
        # Products of the neighbours need two arrays in memory, where neighbours of products need three.
        wx, wy = window(fw, dx), window(fw, dy)
        xx, yy, xy = [sum(p * q for p, q in zip(a, b)) for a, b in ((wx, wx), (wy, wy), (wx, wy))]
        return (xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy),)

    colours = random_fractions(frames * height * width * 3).reshape(frames, height, width, 3)
    ways: dict[str, Step] = {
        "padded": partial(run, padded, False),
        "padded_stored": partial(run, padded, True),
        "masked_stored": partial(run, masked, True),
    }
    return Program(frames, (np.zeros(colours.shape[:3], np.float32),), (colours,), ways)


def lbm(n: int) -> Program:
    steps, omega = 32, 1.2
    cx, cy = (0, 1, 0, -1, 0, 1, -1, -1, 1), (0, 0, 1, 0, -1, 1, 1, -1, -1)
    opposite, weights = (0, 3, 4, 1, 2, 7, 8, 5, 6), (4 / 9,) + (1 / 9,) * 4 + (1 / 36,) * 4

    def equilibrium(k: int, density: Array, ux: Array, uy: Array) -> Array:
        along = cx[k] * ux + cy[k] * uy
        return weights[k] * density * (1 + 3 * along + 4.5 * along * along - 1.5 * (ux * ux + uy * uy))

    # Each direction is an array of its own, so that its sums fuse as plain arithmetic.
    def collide(fw: Framework, f: Arrays, solid: Array) -> Arrays:
        density = sum(f[1:], f[0])
        ux = (f[1] - f[3] + f[5] - f[6] - f[7] + f[8]) / density
        uy = (f[2] - f[4] + f[5] + f[6] - f[7] - f[8]) / density
        relaxed = [f[k] + omega * (equilibrium(k, density, ux, uy) - f[k]) for k in range(9)]
        return [fw.xp.where(solid, old, new) for old, new in zip(f, relaxed)]

    def stream_and_bounce(fw: Framework, f: Arrays, solid: Array) -> Arrays:
        f = [fw.xp.roll(f[k], (cy[k], cx[k]), (0, 1)) for k in range(9)]
        return [fw.xp.where(solid, f[opposite[k]], f[k]) for k in range(9)]

    def push_step(fw: Framework, f: Arrays, solid: Array) -> Arrays:
        return stream_and_bounce(fw, collide(fw, f, solid), solid)

    def pull_step(fw: Framework, f: Arrays, solid: Array) -> Arrays:
        return collide(fw, stream_and_bounce(fw, f, solid), solid)

    def push(fw: Framework, f: Arrays, solid: Array) -> Arrays:
        return fw.repeat(steps, push_step, f, solid)

    # A step that begins with streaming reads its neighbours first, and so can be one kernel.
    def pull(fw: Framework, f: Arrays, solid: Array) -> Arrays:
        f = fw.repeat(steps - 1, pull_step, fw.apply(collide, fw, f, solid), solid)
        return fw.apply(stream_and_bounce, fw, f, solid)

    y, x = np.ogrid[:n, :n]
    solid = (y - n // 2) ** 2 + (x - n // 4) ** 2 < (n // 10) ** 2
    density = 1.0 + 0.1 * random_fractions(n * n).reshape(n, n)
    state = tuple(equilibrium(k, density, 0.1, 0.0) for k in range(9))
    return Program(steps, state, (solid,), {"push": push, "pull": pull}, slice(9))


def heat(n: int) -> Program:
    steps, rate = 32, 0.125

    def step(fw: Framework, state: Arrays) -> Arrays:
        (t,), m = state, slice(1, -1)
        around = t[:-2, m, m] + t[2:, m, m] + t[m, :-2, m] + t[m, 2:, m] + t[m, m, :-2] + t[m, m, 2:]
        return (t + fw.pad(rate * (around - 6.0 * t[m, m, m]), ((1, 1),) * 3),)

    def run(fw: Framework, state: Arrays) -> Arrays:
        return fw.repeat(steps, step, state)

    return Program(steps, (random_fractions(n**3).reshape(n, n, n),), (), {"plain": run})
