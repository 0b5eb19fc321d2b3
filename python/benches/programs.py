"""Times the nine standard programs of `cargo bench --bench programs`, written for NumPy.

The same functions run on our arrays, and on CuPy's on a GPU or NumPy's on the CPU.
"""

import argparse
import importlib
import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import ndexpr

Array = Any
INNER = (slice(1, -1), slice(1, -1))
MIN_RUNS, SECONDS = 3, 0.4


def neighbours(u: Array) -> Array:
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]


def jacobi(xp: Any, turns: int, u: Array, other: Array, f: Array) -> list[Array]:
    for _ in range(turns):
        other[INNER] = (neighbours(u) + f[INNER] * 1e-3) * 0.25
        u, other = other, u
    return [u]


def heat(xp: Any, turns: int, u: Array) -> list[Array]:
    for _ in range(turns):
        u[1:-1, 1:-1, 1:-1] += (
            u[:-2, 1:-1, 1:-1]
            + u[2:, 1:-1, 1:-1]
            + u[1:-1, :-2, 1:-1]
            + u[1:-1, 2:, 1:-1]
            + u[1:-1, 1:-1, :-2]
            + u[1:-1, 1:-1, 2:]
            - u[1:-1, 1:-1, 1:-1] * 6
        ) * 0.1
    return [u]


def cavity(xp: Any, turns: int, u: Array, v: Array, p: Array) -> list[Array]:
    dt, nu = 0.05, 0.1

    def d_dx(a: Array) -> Array:
        return (a[1:-1, 2:] - a[1:-1, :-2]) * 0.5

    def d_dy(a: Array) -> Array:
        return (a[2:, 1:-1] - a[:-2, 1:-1]) * 0.5

    def advanced(a: Array, push: Array) -> Array:
        carried = u[INNER] * (a[INNER] - a[1:-1, :-2]) + v[INNER] * (
            a[INNER] - a[:-2, 1:-1]
        )
        return a[INNER] + ((neighbours(a) - a[INNER] * 4) * nu - carried - push) * dt

    for _ in range(turns):
        ux, uy, vx, vy = d_dx(u), d_dy(u), d_dx(v), d_dy(v)
        b = (ux + vy) / dt - ux * ux - uy * vx * 2 - vy * vy
        for _ in range(20):
            p[INNER] = (neighbours(p) - b) * 0.25
            p[:, -1] = p[:, -2]
            p[0] = p[1]
            p[:, 0] = p[:, 1]
            p[-1] = 0
        u[INNER], v[INNER] = advanced(u, d_dx(p)), advanced(v, d_dy(p))
        for field, lid in (u, 1), (v, 0):
            field[0] = field[:, 0] = field[:, -1] = 0
            field[-1] = lid
    return [u, v, p]


def lattice_boltzmann(xp: Any, turns: int, noise: Array, ground: Array) -> list[Array]:
    across, down = [0, 1, 0, -1, 0, 1, -1, -1, 1], [0, 0, 1, 0, -1, 1, 1, -1, -1]
    weights = [own / 36 for own in (16, 4, 4, 4, 4, 1, 1, 1, 1)]
    cx, cy, w = (
        xp.asarray(own, dtype=float).reshape(9, 1, 1) for own in (across, down, weights)
    )
    opposite, is_solid = xp.asarray([0, 3, 4, 1, 2, 7, 8, 5, 6]), ground < 0.05
    f = w * (noise * 0.1 + 1)
    for _ in range(turns):
        rho = f.sum(0)
        ux, uy = (f * cx).sum(0) / rho, (f * cy).sum(0) / rho
        cu = (cx * ux + cy * uy) * 3
        equilibrium = rho * w * (1 + cu + cu * cu * 0.5 - (ux * ux + uy * uy) * 1.5)
        out = xp.where(is_solid, f[opposite], f - (f - equilibrium) * 1.2)
        f = xp.stack([xp.roll(out[i], (across[i], down[i]), (0, 1)) for i in range(9)])
    return [f]


def v_cycle(xp: Any, u: Array, f: Array, h: float) -> Array:
    def smooth() -> None:
        for _ in range(2):
            u[INNER] = (
                u[INNER] * 0.2 + (neighbours(u) + f[INNER] * (h * h)) * 0.25 * 0.8
            )

    n = len(f)
    smooth()
    if n > 3:
        r, coarse, fine = (
            xp.zeros_like(u),
            xp.zeros((n // 2 + 1, n // 2 + 1)),
            xp.zeros_like(u),
        )
        r[INNER] = f[INNER] + (neighbours(u) - u[INNER] * 4) / (h * h)
        around = (
            r[1:-3:2, 2:-2:2]
            + r[3:-1:2, 2:-2:2]
            + r[2:-2:2, 1:-3:2]
            + r[2:-2:2, 3:-1:2]
        )
        coarse[INNER] = r[2:-2:2, 2:-2:2] * 0.5 + around * 0.125
        e = v_cycle(xp, xp.zeros_like(coarse), coarse, 2 * h)
        fine[::2, ::2] = e
        fine[1::2, ::2] = (e[:-1] + e[1:]) * 0.5
        fine[:, 1::2] = (fine[:, :-2:2] + fine[:, 2::2]) * 0.5
        u += fine
    smooth()
    return u


def multigrid(xp: Any, turns: int, f: Array) -> list[Array]:
    u = xp.zeros_like(f)
    for _ in range(turns):
        u = v_cycle(xp, u, f, 1 / (len(f) - 1))
    return [u]


def n_body(
    xp: Any, turns: int, position: Array, velocity: Array, mass: Array
) -> list[Array]:
    for _ in range(turns):
        apart = position[None] - position[:, None]
        squared = (apart * apart).sum(-1) + 0.01
        pull = mass / (squared * xp.sqrt(squared))
        velocity += (apart * pull[..., None]).sum(1) * 1e-5
        position += velocity * 1e-3
    return [position, velocity]


def rk4(xp: Any, turns: int, *start: Array) -> list[Array]:
    def lorenz(x: Array, y: Array, z: Array) -> list[Array]:
        return [(y - x) * 10, x * (28 - z) - y, x * y - z * (8 / 3)]

    def moved(slope: list[Array], by: float) -> list[Array]:
        return [own + change * by for own, change in zip(state, slope)]

    state, dt = list(start), 0.01
    for _ in range(turns):
        k1 = lorenz(*state)
        k2 = lorenz(*moved(k1, dt / 2))
        k3 = lorenz(*moved(k2, dt / 2))
        k4 = lorenz(*moved(k3, dt))
        state = moved(
            [a + b * 2 + c * 2 + d for a, b, c, d in zip(k1, k2, k3, k4)], dt / 6
        )
    return state


def cg(xp: Any, turns: int, r: Array) -> list[Array]:
    x, p, squares = xp.zeros_like(r), r.copy(), (r * r).sum()
    for _ in range(turns):
        image = p * 4 - neighbours(xp.pad(p, 1))
        alpha = squares / (p * image).sum()
        x += alpha * p
        r -= alpha * image
        old, squares = squares, (r * r).sum()
        p = r + squares / old * p
    return [x]


def cholesky(xp: Any, turns: int, noise: Array) -> list[Array]:
    a = noise + noise.T + xp.eye(turns) * turns
    for k in range(turns):
        a[k, k] = xp.sqrt(a[k, k])
        column = a[k + 1 :, k]
        column /= a[k, k]
        a[k + 1 :, k + 1 :] -= xp.outer(column, column)
    return [xp.tril(a)]


Shapes = Callable[[int], list[tuple[int, ...]]]
# Each has the shapes of its inputs, and its side and turns: small, large on a CPU, and large on a GPU.
PROGRAMS: list[tuple[Callable[..., list[Array]], Shapes, list[tuple[int, int]]]] = [
    (jacobi, lambda n: [(n, n)] * 3, [(128, 400), (2048, 20), (8192, 40)]),
    (heat, lambda n: [(n, n, n)], [(32, 200), (160, 20), (384, 20)]),
    (cavity, lambda n: [(n, n)] * 3, [(64, 20), (1024, 5), (4096, 5)]),
    (
        lattice_boltzmann,
        lambda n: [(9, n, n), (n, n)],
        [(64, 100), (640, 20), (2048, 20)],
    ),
    (multigrid, lambda n: [(n, n)], [(129, 10), (2049, 3), (8193, 3)]),
    (n_body, lambda n: [(n, 3), (n, 3), (n,)], [(256, 100), (2048, 10), (8192, 10)]),
    (rk4, lambda n: [(n,)] * 3, [(1024, 200), (1 << 20, 50), (1 << 24, 50)]),
    (cg, lambda n: [(n, n)], [(128, 100), (1536, 20), (4096, 50)]),
    (cholesky, lambda n: [(n, n)], [(128, 128), (1024, 1024), (4096, 4096)]),
]


def noise(xp: Any, shape: tuple[int, ...], seed: int) -> Array:
    index = xp.arange(math.prod(shape)) + seed * 7919
    return ((index * 48_271 % 65_537) * (index % 65_521 + 1) % 65_537 / 65_537).reshape(
        shape
    )


def finish(xp: Any, arrays: list[Array]) -> None:
    if xp is ndexpr:
        ndexpr.eval(*arrays)
        arrays[0].device.synchronize()
    elif xp.__name__ == "cupy":
        xp.cuda.runtime.deviceSynchronize()


def measure(
    xp: Any, program: Callable[..., list[Array]], shapes: list[tuple[int, ...]]
) -> tuple[float, float]:
    """The median seconds of the runs after the first, and a number that stands for the results."""
    times: list[float] = []
    while len(times) <= MIN_RUNS or sum(times[1:]) < SECONDS:
        inputs = [noise(xp, shape, seed).copy() for seed, shape in enumerate(shapes, 1)]
        finish(xp, inputs)
        start = time.perf_counter()
        results = program(*inputs)
        # As in Rust, an input that is not a result need not be stored at the end.
        del inputs
        finish(xp, results)
        times.append(time.perf_counter() - start)
        checksum = sum(float((own * own).mean()) for own in results)
        del results
    return statistics.median(times[1:]), checksum


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the programs to run; all by default")
    parser.add_argument("--small", action="store_true", help="run the small sizes")
    parser.add_argument("--no-peers", action="store_true", help="time only our own")
    options, device = parser.parse_args(), ndexpr.Device()
    is_on_cpu = str(device) == "cpu"
    peer = (
        None
        if options.no_peers
        else importlib.import_module("numpy" if is_on_cpu else "cupy")
    )
    print(
        f"{device} ({device.model})\n| program | side | turns | ms | peer ms | speed-up |"
    )
    for program, shapes, sizes in PROGRAMS:
        if options.names and program.__name__ not in options.names:
            continue
        side, turns = sizes[0 if options.small else 1 if is_on_cpu else 2]
        ours, checksum = measure(ndexpr, partial(program, ndexpr, turns), shapes(side))
        theirs, expected = (
            measure(peer, partial(program, peer, turns), shapes(side))
            if peer
            else (math.nan, checksum)
        )
        assert math.isclose(checksum, expected, rel_tol=1e-6), (
            program.__name__,
            checksum,
            expected,
        )
        print(
            f"| {program.__name__} | {side} | {turns} | {ours * 1e3:.2f} | {theirs * 1e3:.2f} | {theirs / ours:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
