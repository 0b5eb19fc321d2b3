"""As loops/algebra.rs.

Neither compiler takes slices that shrink. So JAX masks the whole matrix, and PyTorch runs such a
loop once with masks and compiled, and once with slices and eagerly.
"""

from typing import Any

from libraries import Array, Library, State, Torch, neighbours

EPSILON = 0.05


def cg_step(lib: Library, _: Any, x: Array, r: Array, p: Array, rr: Array) -> State:
    ap = p * 4 - neighbours(lib.pad(p))
    alpha = rr / (p * ap).sum()
    x, r = x + alpha * p, r - alpha * ap
    new = (r * r).sum()
    return x, r, r + new / rr * p, new


def cg(lib: Library, turns: int, r: Array) -> State:
    start = lib.np.zeros_like(r), r, lib.copy(r), (r * r).sum()
    return lib.repeat(cg_step, turns, start)[:1]


def bicgstab_step(lib: Library, _: Any, *arrays: Array) -> State:
    def apply(u: Array) -> Array:
        framed = lib.pad(u)
        return u * 4.7 - neighbours(framed) - framed[1:-1, :-2] * 0.5

    x, r, p, rho, b = arrays
    v = apply(p)
    alpha = rho / (b * v).sum()
    s = r - alpha * v
    t = apply(s)
    omega = (t * s).sum() / (t * t).sum()
    x, r = x + (alpha * p + omega * s), s - omega * t
    new = (b * r).sum()
    return x, r, r + new / rho * (alpha / omega) * (p - omega * v), new


def bicgstab(lib: Library, turns: int, b: Array) -> State:
    start = lib.np.zeros_like(b), lib.copy(b), lib.copy(b), (b * b).sum()
    return lib.repeat(bicgstab_step, turns, start, b)[:1]


def row(a: Array, k: Any) -> Array:
    """An index that is an array of one element keeps PyTorch from waiting for it."""
    return a[k[None]][0]


def cholesky_step(lib: Library, k: Any, a: Array) -> State:
    index = lib.np.arange(len(a))
    column = row(a.T, k)
    column = lib.np.where(index >= k, column / lib.np.sqrt(row(column, k)), 0)
    return (
        lib.np.where(
            index == k, column[:, None], a - column[:, None] * column * (index > k)
        ),
    )


def cholesky(lib: Library, turns: int, noise: Array) -> State:
    a = noise + noise.T + lib.np.eye(len(noise)) * len(noise)
    if type(lib) is not Torch:
        return (lib.np.tril(lib.repeat(cholesky_step, turns, (a,))[0]),)
    for k in range(turns):
        column = a[k + 1 :, k].div_(a[k, k].sqrt_())
        a[k + 1 :, k + 1 :].addr_(column, column, alpha=-1)
    return (a.tril(),)


def lu_step(lib: Library, k: Any, a: Array) -> State:
    index, where = lib.np.arange(len(a)), lib.np.where
    pivot = where(index >= k, abs(row(a.T, k)), -1).argmax()
    pair = lib.np.stack([k, pivot])
    a = lib.put(a, pair, a[lib.np.stack([pivot, k])])
    column, top = row(a.T, k), row(a, k)
    factors = where(index > k, column / row(top, k), 0)
    rest = a - factors[:, None] * where(index > k, top, 0)
    return (where(index == k, where(index > k, factors, column)[:, None], rest),)


def lu(lib: Library, turns: int, a: Array) -> State:
    if type(lib) is not Torch:
        return lib.repeat(lu_step, turns, (a,))
    for k in range(turns):
        pivot = k + int(a[k:, k].abs().argmax())
        own = a[k].clone()
        a[k], a[pivot] = a[pivot], own
        factors = a[k + 1 :, k].div_(a[k, k])
        a[k + 1 :, k + 1 :].addr_(factors, a[k, k + 1 :], alpha=-1)
    return (a,)


def sinkhorn_step(lib: Library, _: Any, f: Array, g: Array, cost: Array) -> State:
    def soft_minimum(m: Array, axis: int) -> Array:
        least = lib.np.amin(m, axis=axis, keepdims=True)
        mean = lib.np.exp((least - m) / EPSILON).mean(axis=axis, keepdims=True)
        return least - lib.np.log(mean) * EPSILON

    f = soft_minimum(cost - g, 1)
    return f, soft_minimum(cost - f, 0)


def sinkhorn(lib: Library, turns: int, cost: Array) -> State:
    start = lib.np.zeros((len(cost), 1)), lib.np.zeros((1, len(cost)))
    return lib.repeat(sinkhorn_step, turns, start, cost)


def floyd_step(lib: Library, k: Any, distance: Array) -> State:
    return (lib.np.minimum(distance, row(distance.T, k)[:, None] + row(distance, k)),)


def floyd_warshall(lib: Library, turns: int, distance: Array) -> State:
    return lib.repeat(floyd_step, turns, (distance,))
