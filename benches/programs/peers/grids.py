"""As loops/grids.rs."""

from typing import Any

from libraries import INNER, Array, Library, State, at, neighbours


def jacobi_sweeps(lib: Library, _: Any, u: Array, other: Array, f: Array) -> State:
    """Two sweeps, so that each buffer stays where it is."""
    other = lib.put(other, INNER, (neighbours(u) + f[INNER] * 1e-3) * 0.25)
    return lib.put(u, INNER, (neighbours(other) + f[INNER] * 1e-3) * 0.25), other


def jacobi(lib: Library, turns: int, u: Array, other: Array, f: Array) -> State:
    return lib.repeat(jacobi_sweeps, turns // 2, (u, other), f)[:1]


def heat_step(lib: Library, _: Any, u: Array) -> State:
    old = u[1:-1, 1:-1, 1:-1]
    around = u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1] + u[1:-1, :-2, 1:-1]
    around = around + u[1:-1, 2:, 1:-1] + u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:]
    return (lib.put(u, at[1:-1, 1:-1, 1:-1], old + (around - old * 6) * 0.1),)


def heat(lib: Library, turns: int, u: Array) -> State:
    return lib.repeat(heat_step, turns, (u,))


def smooth(lib: Library, u: Array, f: Array, h: float) -> Array:
    for _ in range(2):
        mean = (neighbours(u) + f[INNER] * (h * h)) * 0.25
        u = lib.put(u, INNER, u[INNER] * 0.2 + mean * 0.8)
    return u


def v_cycle(lib: Library, u: Array, f: Array, h: float) -> Array:
    n = f.shape[0]
    u = smooth(lib, u, f, h)
    if n > 3:
        laplacian = (neighbours(u) - u[INNER] * 4) / (h * h)
        r = lib.put(lib.np.zeros_like(u), INNER, f[INNER] + laplacian)
        around = (
            r[1:-3:2, 2:-2:2]
            + r[3:-1:2, 2:-2:2]
            + r[2:-2:2, 1:-3:2]
            + r[2:-2:2, 3:-1:2]
        )
        coarse = lib.np.zeros((n // 2 + 1, n // 2 + 1))
        coarse = lib.put(coarse, INNER, r[2:-2:2, 2:-2:2] * 0.5 + around * 0.125)
        e = v_cycle(lib, lib.np.zeros_like(coarse), coarse, 2 * h)
        fine = lib.put(lib.np.zeros_like(u), at[::2, ::2], e)
        fine = lib.put(fine, at[1::2, ::2], (e[:-1] + e[1:]) * 0.5)
        u = u + lib.put(fine, at[:, 1::2], (fine[:, :-2:2] + fine[:, 2::2]) * 0.5)
    return smooth(lib, u, f, h)


def multigrid_step(lib: Library, _: Any, u: Array, f: Array) -> State:
    return (v_cycle(lib, u, f, 1 / (f.shape[0] - 1)),)


def multigrid(lib: Library, turns: int, f: Array) -> State:
    return lib.repeat(multigrid_step, turns, (lib.np.zeros_like(f),), f)


def fdtd_step(lib: Library, _: Any, *fields: Array) -> State:
    def add(field: Array, index: Any, change: Array) -> Array:
        return lib.put(field, index, field[index] + change)

    ex, ey, ez, hx, hy, hz = fields
    curl = (ez[:, 1:, :-1] - ez[:, :-1, :-1]) - (ey[:, :-1, 1:] - ey[:, :-1, :-1])
    hx = add(hx, at[:, :-1, :-1], curl * -0.5)
    curl = (ex[:-1, :, 1:] - ex[:-1, :, :-1]) - (ez[1:, :, :-1] - ez[:-1, :, :-1])
    hy = add(hy, at[:-1, :, :-1], curl * -0.5)
    curl = (ey[1:, :-1] - ey[:-1, :-1]) - (ex[:-1, 1:] - ex[:-1, :-1])
    hz = add(hz, at[:-1, :-1], curl * -0.5)
    curl = (hz[:, 1:, 1:] - hz[:, :-1, 1:]) - (hy[:, 1:, 1:] - hy[:, 1:, :-1])
    ex = add(ex, at[:, 1:, 1:], curl * 0.5)
    curl = (hx[1:, :, 1:] - hx[1:, :, :-1]) - (hz[1:, :, 1:] - hz[:-1, :, 1:])
    ey = add(ey, at[1:, :, 1:], curl * 0.5)
    curl = (hy[1:, 1:] - hy[:-1, 1:]) - (hx[1:, 1:] - hx[1:, :-1])
    return ex, ey, add(ez, at[1:, 1:], curl * 0.5), hx, hy, hz


def fdtd(lib: Library, turns: int, *fields: Array) -> State:
    return lib.repeat(fdtd_step, turns, fields)


def gray_scott_step(lib: Library, _: Any, u: Array, v: Array) -> State:
    def laplacian(a: Array) -> Array:
        roll = lib.np.roll
        return roll(a, 1, 0) + roll(a, -1, 0) + roll(a, 1, 1) + roll(a, -1, 1) - a * 4

    reaction = u * v * v
    return (
        u + (laplacian(u) * 0.16 - reaction + (1 - u) * 0.035),
        v + (laplacian(v) * 0.08 + reaction - v * 0.1),
    )


def gray_scott(lib: Library, turns: int, u: Array, v: Array) -> State:
    return lib.repeat(gray_scott_step, turns, (u, v))
