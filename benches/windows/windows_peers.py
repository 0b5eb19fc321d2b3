"""Times the rows of `cargo bench --bench windows`: in PyTorch, and in SciPy or CuPy.

Its arguments are a device, a side and the rows. It prints the best median of each row.
"""

import ast
import importlib
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

TIMINGS = 5


def median_seconds(work: Callable[[], Any], finish: Callable[[], Any]) -> float:
    def seconds() -> float:
        finish()
        start = time.perf_counter()
        work()
        finish()
        return time.perf_counter() - start

    work()
    return statistics.median(seconds() for _ in range(TIMINGS))


def in_torch(torch: Any, work: str, x: Any, weights: Any) -> Any:
    """Its maximum has no edges to reflect, which can only favour it."""
    rank, window = x.dim(), list(weights.shape)
    name = {"Maximum": "max_pool", "Mean": "avg_pool"}.get(work, "conv")
    function = getattr(torch.nn.functional, f"{name}{rank}d")
    second = weights[None, None] if name == "conv" else window
    return function(x[None, None], second, stride=1, padding=[k // 2 for k in window])


def in_ndimage(ndimage: Any, work: str, x: Any, weights: Any) -> Any:
    if work == "Maximum":
        return ndimage.maximum_filter(x, weights.shape, mode="mirror")
    if work == "Mean":
        return ndimage.uniform_filter(x, weights.shape, mode="constant")
    return ndimage.correlate(x, weights, mode="constant")


def main(device: str, side: str, rows: str) -> None:
    is_cpu = device == "cpu"
    names = ("numpy", "scipy.ndimage") if is_cpu else ("cupy", "cupyx.scipy.ndimage")
    torch, xp, ndimage = map(importlib.import_module, ("torch", *names))
    torch.backends.cudnn.benchmark = True
    finish = tuple if is_cpu else torch.cuda.synchronize
    for work, window in ast.literal_eval(rows):
        shape = [int(side)] * 2 if len(window) == 2 else [int(side) ** 2]
        tensors = [
            torch.rand(own, device="cpu" if is_cpu else "cuda")
            for own in (shape, window)
        ]
        peers = (
            partial(in_torch, torch, work, *tensors),
            partial(in_ndimage, ndimage, work, *map(xp.asarray, tensors)),
        )
        print(min(median_seconds(peer, finish) for peer in peers))


if __name__ == "__main__":
    main(*sys.argv[1:])
