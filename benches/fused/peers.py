"""Times a row of `cargo bench --bench fused` in PyTorch, torch.compile and JAX, on the first GPU.

Usage: python3 peers.py ROW
Prints the median seconds of each peer.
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
CALLS_PER_BATCH = 40
SIDE = 16384
RATE, VOLATILITY = 0.02, 0.3


class Functions(NamedTuple):
    sqrt: Callable[[Any], Any]
    log: Callable[[Any], Any]
    exp: Callable[[Any], Any]
    erf: Callable[[Any], Any]


TORCH = Functions(torch.sqrt, torch.log, torch.exp, torch.erf)
JAX = Functions(jax.lax.sqrt, jax.lax.log, jax.lax.exp, jax.lax.erf)


def triad(_: Functions, a: Any, b: Any) -> Any:
    return a + b * 2.0


def black_scholes(f: Functions, spot: Any, strike: Any, years: Any) -> Any:
    spread = f.sqrt(years) * VOLATILITY
    d1 = (f.log(spot / strike) + years * (RATE + VOLATILITY**2 / 2)) / spread
    discounted = strike * f.exp(years * -RATE)
    n1, n2 = (f.erf(d * math.sqrt(0.5)) * 0.5 + 0.5 for d in (d1, d1 - spread))
    return spot * n1 - discounted * n2, spot * (n1 - 1) - discounted * (n2 - 1)


def add_transposed(_: Functions, a: Any, b: Any) -> Any:
    return a + b.T


def stencil5(_: Functions, u: Any) -> Any:
    return (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) * 0.25


class Row(NamedTuple):
    work: Callable[..., Any]
    shape: tuple[int, ...]
    input_ranges: list[tuple[float, float]]


ROWS = {
    "triad": Row(triad, (1 << 28,), [(-1, 1)] * 2),
    "black_scholes": Row(black_scholes, (1 << 26,), [(5, 30), (1, 100), (0.25, 10)]),
    "add_transposed": Row(add_transposed, (SIDE, SIDE), [(-1, 1)] * 2),
    "stencil5": Row(stencil5, (SIDE, SIDE), [(-1, 1)]),
}


def median_seconds(call: Callable[[], Any], finish: Callable[[Any], Any]) -> float:
    def batch() -> float:
        start = time.perf_counter()
        for _ in range(CALLS_PER_BATCH - 1):
            call()
        finish(call())
        return (time.perf_counter() - start) / CALLS_PER_BATCH

    batch()
    return statistics.median(batch() for _ in range(BATCHES))


def time_peers(row: Row) -> list[float]:
    inputs = [
        torch.empty(row.shape, device="cuda").uniform_(*ends)
        for ends in row.input_ranges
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
    print(*time_peers(ROWS[sys.argv[1]]))
