"""As loops/fluids.rs."""

from typing import Any

from libraries import INNER, Array, Library, State, at, neighbours

DT, NU = 0.05, 0.1
CX = [0, 1, 0, -1, 0, 1, -1, -1, 1]
CY = [0, 0, 1, 0, -1, 1, 1, -1, -1]


def d_dx(a: Array) -> Array:
    return (a[1:-1, 2:] - a[1:-1, :-2]) * 0.5


def d_dy(a: Array) -> Array:
    return (a[2:, 1:-1] - a[:-2, 1:-1]) * 0.5


def divergence(_: Library, u: Array, v: Array) -> Array:
    ux, uy, vx, vy = d_dx(u), d_dy(u), d_dx(v), d_dy(v)
    return (ux + vy) / DT - ux * ux - uy * vx * 2 - vy * vy


def pressure_sweep(lib: Library, _: Any, p: Array, b: Array) -> State:
    p = lib.put(p, INNER, (neighbours(p) - b) * 0.25)
    p = lib.put(p, at[:, -1], p[:, -2])
    p = lib.put(p, 0, p[1])
    p = lib.put(p, at[:, 0], p[:, 1])
    return (lib.put(p, -1, 0.0),)


def velocities(lib: Library, u: Array, v: Array, p: Array) -> State:
    def advanced(a: Array, push: Array) -> Array:
        carried = u[INNER] * (a[INNER] - a[1:-1, :-2]) + v[INNER] * (
            a[INNER] - a[:-2, 1:-1]
        )
        return a[INNER] + ((neighbours(a) - a[INNER] * 4) * NU - carried - push) * DT

    def bounded(a: Array, new: Array, lid: float) -> Array:
        a = lib.put(lib.put(a, INNER, new), 0, 0.0)
        a = lib.put(lib.put(a, at[:, 0], 0.0), at[:, -1], 0.0)
        return lib.put(a, -1, lid)

    new_u, new_v = advanced(u, d_dx(p)), advanced(v, d_dy(p))
    return bounded(u, new_u, 1.0), bounded(v, new_v, 0.0)


def cavity(lib: Library, turns: int, u: Array, v: Array, p: Array) -> State:
    for _ in range(turns):
        (p,) = lib.repeat(pressure_sweep, 20, (p,), lib.call(divergence, u, v))
        u, v = lib.call(velocities, u, v, p)
    return u, v, p


def lattice_step(lib: Library, _: Any, f: Array, *fixed: Array) -> State:
    cx, cy, w, opposite, is_solid = fixed
    rho = f.sum(0)
    ux, uy = (f * cx).sum(0) / rho, (f * cy).sum(0) / rho
    cu = (cx * ux + cy * uy) * 3
    equilibrium = rho * w * (1 + cu + cu * cu * 0.5 - (ux * ux + uy * uy) * 1.5)
    out = lib.np.where(is_solid, f[opposite], f - (f - equilibrium) * 1.2)
    return (
        lib.np.stack([lib.np.roll(out[i], (CX[i], CY[i]), (0, 1)) for i in range(9)]),
    )


def lattice_boltzmann(lib: Library, turns: int, noise: Array, ground: Array) -> State:
    weights = [own / 36 for own in (16, 4, 4, 4, 4, 1, 1, 1, 1)]
    cx, cy, w = lib.np.asarray([CX, CY, weights]).reshape(3, 9, 1, 1)
    opposite = lib.np.asarray([0, 3, 4, 1, 2, 7, 8, 5, 6])
    start = w * (noise * 0.1 + 1)
    return lib.repeat(lattice_step, turns, (start,), cx, cy, w, opposite, ground < 0.05)


def shallow_step(lib: Library, _: Any, h: Array, hu: Array, hv: Array) -> State:
    def advanced(q: Array, fx: Array, fy: Array) -> Array:
        along_x, along_y = fx[2:, 1:-1] - fx[:-2, 1:-1], fy[1:-1, 2:] - fy[1:-1, :-2]
        return neighbours(q) * 0.25 - (along_x + along_y) * 0.05

    def bounded(q: Array, new: Array, across_x: int, across_y: int) -> Array:
        q = lib.put(q, INNER, new)
        q = lib.put(q, 0, q[1] * across_x)
        q = lib.put(q, -1, q[-2] * across_x)
        q = lib.put(q, at[:, 0], q[:, 1] * across_y)
        return lib.put(q, at[:, -1], q[:, -2] * across_y)

    pressure, shear = h * h * 4.9, hu * hv / h
    new_h = advanced(h, hu, hv)
    new_hu = advanced(hu, hu * hu / h + pressure, shear)
    new_hv = advanced(hv, shear, hv * hv / h + pressure)
    return (
        bounded(h, new_h, 1, 1),
        bounded(hu, new_hu, -1, 1),
        bounded(hv, new_hv, 1, -1),
    )


def shallow_water(lib: Library, turns: int, noise: Array) -> State:
    start = noise * 0.1 + 1, lib.np.zeros_like(noise), lib.np.zeros_like(noise)
    return lib.repeat(shallow_step, turns, start)
