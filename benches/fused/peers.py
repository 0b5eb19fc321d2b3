"""Times rows of `cargo bench --bench fused` in PyTorch, torch.compile and JAX, on the first GPU.

For each name of a row on its input, it prints a line with the median seconds of each peer.
"""

import math
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

# JAX would otherwise take most of the GPU's memory from PyTorch.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]

BATCHES = 9
BATCH_SECONDS = 0.04
SIDE = 16384
RATE, VOLATILITY = 0.02, 0.3


class Functions(NamedTuple):
    sqrt: Callable[[Any], Any]
    log: Callable[[Any], Any]
    exp: Callable[[Any], Any]
    erf: Callable[[Any], Any]
    row_max: Callable[[Any], Any]


TORCH = Functions(
    torch.sqrt, torch.log, torch.exp, torch.erf, lambda x: x.amax(1, keepdim=True)
)
JAX = Functions(
    jax.lax.sqrt,
    jax.lax.log,
    jax.lax.exp,
    jax.lax.erf,
    lambda x: x.max(1, keepdims=True),
)


def black_scholes(f: Functions, spot: Any, strike: Any, years: Any) -> Any:
    spread = f.sqrt(years) * VOLATILITY
    d1 = (f.log(spot / strike) + years * (RATE + VOLATILITY**2 / 2)) / spread
    discounted = strike * f.exp(years * -RATE)
    n1, n2 = (f.erf(d * math.sqrt(0.5)) * 0.5 + 0.5 for d in (d1, d1 - spread))
    return spot * n1 - discounted * n2, spot * (n1 - 1) - discounted * (n2 - 1)


def stencil5(_: Functions, u: Any) -> Any:
    return (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) * 0.25


def softmax(f: Functions, x: Any) -> Any:
    weights = f.exp(x - f.row_max(x))
    return weights / weights.sum(1)[:, None]


def layer_norm(f: Functions, x: Any, gain: Any, bias: Any) -> Any:
    centred = x - x.mean(1)[:, None]
    return centred / f.sqrt((centred * centred).mean(1)[:, None] + 1e-5) * gain + bias


def standardise(_: Functions, x: Any) -> Any:
    return (x - x.mean(0)) / x.std(0, correction=0)


def cg_step(_: Functions, x: Any, r: Any, p: Any, ap: Any, old: Any) -> Any:
    alpha = old / (p * ap).sum()
    x, r = x + alpha * p, r - alpha * ap
    new = (r * r).sum()
    return x, r, r + new / old * p, new


def kmeans_assign(_: Functions, points: Any, centres: Any) -> Any:
    return ((points[:, None] - centres) ** 2).sum(2).argmin(1)


class Row(NamedTuple):
    work: Callable[..., Any]
    shapes: list[tuple[int, ...]]
    # Of each input, where they are not from -1 to 1.
    ranges: tuple[tuple[float, float], ...] = ()


VECTOR, SQUARE, TALL, WIDE = (1 << 28,), (SIDE, SIDE), (1 << 24, 16), (32768, 4096)

ROWS = {
    "triad": Row(lambda _, a, b: a + b * 2.0, [VECTOR] * 2),
    "black_scholes": Row(
        black_scholes, [(1 << 26,)] * 3, ((5, 30), (1, 100), (0.25, 10))
    ),
    "add_transposed": Row(lambda _, a, b: a + b.T, [SQUARE] * 2),
    "stencil5": Row(stencil5, [SQUARE]),
    "dot": Row(lambda _, a, b: a @ b, [VECTOR] * 2),
    "sum_sq_diff": Row(lambda _, a, b: ((a - b) ** 2).sum(), [VECTOR] * 2),
    "argmax": Row(lambda _, a: a.argmax(), [VECTOR]),
    "sum_axis0": Row(lambda _, m: m.sum(0), [SQUARE]),
    "sum_axis1": Row(lambda _, m: m.sum(1), [SQUARE]),
    "tall_axis0": Row(lambda _, m: m.sum(0), [TALL]),
    "tall_axis1": Row(lambda _, m: m.sum(1), [TALL]),
    "gemv_n": Row(lambda _, m, x: m @ x, [SQUARE, (SIDE,)]),
    "gemv_t": Row(lambda _, m, x: m.T @ x, [SQUARE, (SIDE,)]),
    "cumsum": Row(lambda _, a: a.cumsum(0), [VECTOR]),
    "softmax": Row(softmax, [WIDE]),
    "layer_norm": Row(layer_norm, [WIDE, WIDE[1:], WIDE[1:]]),
    "standardise": Row(standardise, [(1 << 20, 256)]),
    "cg_step": Row(cg_step, [(1 << 26,)] * 4 + [()]),
    "kmeans_assign": Row(kmeans_assign, [(1 << 20, 16), (64, 16)]),
}


def median_seconds(call: Callable[[], Any], finish: Callable[[Any], Any]) -> float:
    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls - 1):
            call()
        finish(call())
        return (time.perf_counter() - start) / calls

    batch(2)
    calls = math.ceil(BATCH_SECONDS / batch(4))
    return statistics.median(batch(calls) for _ in range(BATCHES))


def time_peers(row: Row) -> list[float]:
    ranges = row.ranges or [(-1, 1)] * len(row.shapes)
    inputs = [
        torch.empty(shape, device="cuda").uniform_(*ends)
        for shape, ends in zip(row.shapes, ranges, strict=True)
    ]
    torch.cuda.synchronize()
    shared = [jax.dlpack.from_dlpack(tensor) for tensor in inputs]
    compiled = torch.compile(row.work, dynamic=False)
    jitted = jax.jit(row.work, static_argnums=0)
    return [
        median_seconds(
            lambda: row.work(TORCH, *inputs), lambda _: torch.cuda.synchronize()
        ),
        median_seconds(
            lambda: compiled(TORCH, *inputs), lambda _: torch.cuda.synchronize()
        ),
        median_seconds(lambda: jitted(JAX, *shared), jax.block_until_ready),
    ]


if __name__ == "__main__":
    for name in sys.stdin:
        print(*time_peers(ROWS[name.strip()]))
        torch.cuda.empty_cache()
