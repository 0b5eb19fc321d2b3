"""Times the rows of `cargo bench --bench fft`, in PyTorch on a GPU or SciPy on the CPU.

Its arguments are the rows and our device. For each row it prints the median, and the
total of the results. `main.rs` has the same works.
"""

import ast
import importlib
import math
import os
import sys
from functools import partial
from typing import Any

from peer_timing import Work, median_seconds

IS_ON_CPU = sys.argv[2] == "cpu"
xp = importlib.import_module("numpy" if IS_ON_CPU else "torch")
fft = importlib.import_module("scipy.fft" if IS_ON_CPU else "torch.fft")


def finish() -> None:
    if not IS_ON_CPU:
        xp.cuda.synchronize()


def noise(dtype: Any, shape: list[int], seed: int) -> Any:
    index = (
        xp.arange(math.prod(shape), device="cpu" if IS_ON_CPU else "cuda") + seed * 7919
    )
    mixed = (index * 48_271 % 65_537) * (index % 65_521 + 1) % 65_537
    return (xp.asarray(mixed, dtype=dtype) / 65_536 - 0.5).reshape(shape)


def prepare(work: str, dtype: Any, shape: list[int]) -> Work:
    whole = list(range(len(shape)))
    axes = {"whole": whole, "real": whole, "filter": whole, "columns": [0]}.get(
        work, whole[-1:]
    )
    x = noise(dtype, shape, 1)
    if work in ("rows", "columns", "whole"):
        return partial(fft.fftn, x + 1j * noise(dtype, shape, 2), None, axes)
    if work in ("real", "real_rows"):
        return partial(fft.rfftn, x, None, axes)
    if work == "cosine_rows":
        return partial(fft.dct, x)
    if work == "power":
        window = noise(dtype, shape[-1:], 2)
        return lambda: abs(fft.rfft(x * window)) ** 2
    h = noise(dtype, [*shape[axes[0] : -1], shape[-1] // 2 + 1], 2) + 0j
    return lambda: fft.irfftn(fft.rfftn(x, None, axes) * h, shape[axes[0] :], axes)


def main(rows: str) -> None:
    for work, dtype, shape in ast.literal_eval(rows):
        peer = prepare(work, getattr(xp, dtype.replace("f", "float")), shape)
        results = abs(xp.asarray(peer().real, dtype=xp.float64))
        total = (results * (noise(xp.float64, results.shape, 0) + 1)).sum().item()
        print(median_seconds(peer, finish), total)


if __name__ == "__main__":
    if IS_ON_CPU:
        with fft.set_workers(len(os.sched_getaffinity(0))):
            main(sys.argv[1])
    else:
        main(sys.argv[1])
