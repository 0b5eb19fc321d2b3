"""Times rows of `cargo bench --bench ordering`: in NumPy, or on a GPU in PyTorch and CuPy.

For each name of a row and its checksum on the input, it prints the best median, in seconds.
"""

import importlib
import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy

MANY = 1 << 20
TIMINGS = 5

Rows = dict[str, Callable[[], Any]]


def vocabularies(x: Any) -> Any:
    return x[: (len(x) >> 16) * 50257].reshape(-1, 50257)


def numpy_rows(xp: Any, x: Any, weights: Any, table: Any) -> Rows:
    """These serve CuPy too."""
    few, many = ((x * end).astype("int64") for end in (64, MANY))
    narrow = many.astype("int32")

    def sort_with_indices(length: int) -> Any:
        rows = x.reshape(-1, length)
        return xp.take_along_axis(rows, xp.argsort(rows, 1), 1)

    def top(rows: Any, k: int) -> Any:
        best = xp.take_along_axis(rows, xp.argpartition(rows, -k, -1)[..., -k:], -1)
        return xp.take_along_axis(best, xp.argsort(-best, -1), -1)

    def scatter_add(indices: Any, length: int) -> Any:
        return xp.bincount(indices, weights, length)

    rows: Rows = {
        "sort": lambda: xp.sort(x),
        "argsort": lambda: xp.argsort(x),
        "sort_rows_64": lambda: sort_with_indices(64),
        "sort_rows_4096": lambda: sort_with_indices(4096),
        "sort_rows_1m": lambda: sort_with_indices(MANY),
        "top_100": lambda: top(x, 100),
        "top_50_of_rows": lambda: top(vocabularies(x), 50),
        "median": lambda: xp.median(x),
        "median_rows_64": lambda: xp.median(x.reshape(-1, 64), 1),
        "extract": lambda: x[x > 0.5],
        "histogram": lambda: xp.histogram(x, 256, (0, 1))[0],
        "searchsorted": lambda: xp.searchsorted(table, x),
        "unique": lambda: xp.unique(narrow),
    }
    if xp is numpy:
        rows["scatter_add_64"] = lambda: scatter_add(few, 64)
        rows["scatter_add_1m"] = lambda: scatter_add(many, MANY)
    return rows


def torch_rows(torch: Any, x: Any, weights: Any, table: Any) -> Rows:
    few, many = ((x * end).long() for end in (64, MANY))
    narrow = many.int()

    def scatter_add(indices: Any, length: int, is_repeatable: bool) -> Any:
        torch.use_deterministic_algorithms(is_repeatable)
        sums = x.new_zeros(length).scatter_add_(0, indices, weights)
        torch.use_deterministic_algorithms(False)
        return sums

    return {
        "sort": lambda: x.sort()[0],
        "argsort": lambda: x.argsort(),
        "sort_rows_64": lambda: x.view(-1, 64).sort(1)[0],
        "sort_rows_4096": lambda: x.view(-1, 4096).sort(1)[0],
        "sort_rows_1m": lambda: x.view(-1, MANY).sort(1)[0],
        "top_100": lambda: x.topk(100)[0],
        "top_50_of_rows": lambda: vocabularies(x).topk(50)[0],
        "median": x.median,
        "median_rows_64": lambda: x.view(-1, 64).median(1)[0],
        "extract": lambda: x[x > 0.5],
        "histogram": lambda: x.histc(256, 0, 1),
        "searchsorted": lambda: torch.searchsorted(table, x),
        "unique": lambda: narrow.unique(),
        "scatter_add_64": lambda: scatter_add(few, 64, False),
        "scatter_add_1m": lambda: scatter_add(many, MANY, True),
    }


def median_seconds(work: Callable[[], Any], finish: Callable[[], Any]) -> float:
    def seconds() -> float:
        finish()
        start = time.perf_counter()
        work()
        finish()
        return time.perf_counter() - start

    return statistics.median(seconds() for _ in range(TIMINGS))


def expect_checksum(result: Any, checksum: float) -> None:
    flat = result.ravel().astype("float64")
    own = float((flat * (numpy.arange(len(flat)) % 7 + 1)).sum())
    # An unstable sort orders ties in its own way.
    assert math.isclose(own, checksum, rel_tol=1e-3), (own, checksum)


def main(device: str, path: str) -> None:
    inputs = [numpy.load(path)[name] for name in ("x", "weights", "table")]
    peers: list[tuple[Rows, Callable[[Any], Any]]] = []
    finish: Callable[[], Any] = tuple
    if device == "cpu":
        peers.append((numpy_rows(numpy, *inputs), numpy.asarray))
    else:
        torch, cupy = map(importlib.import_module, ("torch", "cupy"))
        tensors = [torch.from_numpy(own).cuda() for own in inputs]
        peers.append((torch_rows(torch, *tensors), lambda own: own.cpu().numpy()))
        peers.append((numpy_rows(cupy, *map(cupy.asarray, inputs)), cupy.asnumpy))
        finish = torch.cuda.synchronize
    print(0)
    for name, checksum in map(str.split, sys.stdin):
        times = []
        for rows, to_host in peers:
            if name in rows:
                result = rows[name]()
                # PyTorch's median is the lower of the middle two, not their mean.
                if name != "median_rows_64" or not hasattr(result, "cpu"):
                    expect_checksum(to_host(result), float(checksum))
                times.append(median_seconds(rows[name], finish))
        print(min(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
